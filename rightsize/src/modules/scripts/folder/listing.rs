//! The files of a folder, and what their names say of them.

use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use super::order::natural_order;
use crate::{Error, Result};

/// Far deeper than any layout of migrations, so only a loop of links gets there.
const DEPTH_LIMIT: usize = 16;

/// Endings of dumps and scripts, which only a client can tell from SQL.
const MAYBE_SQL: &str = "backup ddl dml dmp dump gz mysql pgdump pgsql plpgsql psql";

/// Endings of files that are set-up whatever the rest of their name is.
const SET_UP: &str = "7z bash bat bz2 cjs cmd cts exs groovy js lz4 mjs mts php pl ps1 py rar rb sh \
                      tar tgz ts xz zip zst";

/// Endings of files that are set-up if they are named as a migration is.
const SOURCES: &str = "clj cs ex go java kt rs scala xml yaml yml";

/// Folders of migrations that are kept only for the record.
const ARCHIVES: &str = "archive archived backup backups deprecated disabled obsolete old squashed";

/// Endings that switch a script off, or mark what only accompanies one.
const SET_ASIDE: &str = "bak conf disabled example md off old orig rej sample skip swp";

pub(super) struct File {
    pub(super) path: PathBuf,
    pub(super) kind: Kind,
    /// The names from the folder down to the file, in lower case.
    pub(super) names: Vec<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Sql,
    /// It runs only where it is named or included.
    MaybeSql,
    /// A shell script, an archive, or a migration in another language.
    OtherSetUp,
    /// The way down, a README, rows, or a tool's own settings.
    NoSetUp,
}

impl File {
    /// In lower case.
    pub(super) fn name(&self) -> &str {
        self.names.last().expect("a file has a name")
    }

    /// In lower case, and without `.sql` or `.sql.gz`.
    pub(super) fn stem(&self) -> &str {
        self.name().trim_end_matches(".gz").trim_end_matches(".sql")
    }

    pub(super) fn depth(&self) -> usize {
        self.names.len()
    }

    pub(super) fn is_numbered(&self) -> bool {
        is_numbered(self.name())
    }

    pub(super) fn is_archived(&self) -> bool {
        self.depth() > 1 && is_among(self.names[0].trim_matches('_'), ARCHIVES)
    }

    /// The numbers with which its name begins, if any.
    pub(super) fn version(&self) -> Option<&str> {
        let name = self.name().trim_start_matches('v');
        let end = name.find(|it: char| it.is_alphabetic()).unwrap_or(name.len());
        Some(name[..end].trim_end_matches(['_', '-', '.'])).filter(|version| !version.is_empty())
    }

    pub(super) fn has_version_of(&self, other: &Self) -> bool {
        self.version().is_some() && self.version() == other.version()
    }
}

/// All but the hidden ones, in the order of their paths, with numbers compared by value.
pub(super) fn files(folder: &Path) -> Result<Vec<File>> {
    let mut files = Vec::new();
    collect(folder, &[], &mut files).map_err(Error::io("read", folder))?;
    Ok(files)
}

fn collect(directory: &Path, parents: &[String], files: &mut Vec<File>) -> io::Result<()> {
    if parents.len() == DEPTH_LIMIT {
        return Err(io::Error::other(format!("it is over {DEPTH_LIMIT} folders deep")));
    }
    let mut paths =
        fs::read_dir(directory)?.map(|it| Ok(it?.path())).collect::<io::Result<Vec<_>>>()?;
    paths.retain(|path| !name_of(path).starts_with('.'));
    paths.sort_by_cached_key(|path| (natural_order(&name_of(path)), path.clone()));
    for path in paths {
        let names = [parents, &[name_of(&path)]].concat();
        if path.is_dir() {
            collect(&path, &names, files)?;
        } else {
            files.push(File { kind: kind_of(&path), path, names });
        }
    }
    Ok(())
}

fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().to_lowercase()
}

pub(super) fn kind_of(path: &Path) -> Kind {
    let name = name_of(path);
    if let Some(stem) = name.strip_suffix(".sql").or(name.strip_suffix(".sql.gz")) {
        // As Diesel and sqlx name the way down.
        return if stem == "down" || stem.ends_with(".down") { Kind::NoSetUp } else { Kind::Sql };
    }
    let ending = name.rsplit_once('.').map_or("", |(_, ending)| ending);
    let ends_as = |endings| is_among(ending, endings);
    // The last two are Flyway's repeatable migrations, and Liquibase's list of all.
    let is_migration = is_numbered(&name) && (ends_as(SOURCES) || ending.is_empty())
        || (name.starts_with("r__") || name.contains("changelog")) && ends_as(SOURCES);
    if ends_as(SET_UP) || is_migration || ending.is_empty() && has_shebang(path) {
        return Kind::OtherSetUp;
    }
    let is_renamed = name.contains(".sql.") && !ends_as(SET_ASIDE) && !name.ends_with('~');
    if ends_as(MAYBE_SQL) || is_renamed { Kind::MaybeSql } else { Kind::NoSetUp }
}

fn has_shebang(path: &Path) -> bool {
    let mut start = [0; 2];
    // Opening a pipe would wait for its writer.
    path.is_file()
        && fs::File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
        && start == *b"#!"
}

pub(super) fn is_among(word: &str, words: &str) -> bool {
    words.split(' ').any(|it| it == word)
}

fn is_numbered(name: &str) -> bool {
    name.strip_prefix(['v', 'm']).unwrap_or(name).starts_with(char::is_numeric)
}
