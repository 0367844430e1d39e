//! What one session of the server's client runs: a file, with all that it includes.
//!
//! The includes are put into its text, so that one text can be hashed, checked and rehearsed.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use super::file_use::FileUse;
use super::migrations::{History, Migration};
use super::outline::{Outline, Stance};
use super::statements::{Dialect, Piece, Statements};
use super::{marks, sha256, text};
use crate::modules::support::random_hex;
use crate::{BoxError, Container, Error, Exec, Result};

/// Far more than any schema has, so only a file that includes itself gets there.
const DEPTH_LIMIT: usize = 32;
const INCLUDE_LIMIT: usize = 100_000;

const ROWS_PREFIX: &str = "/tmp/rightsize-rows-";

#[derive(Default)]
pub(in crate::modules) struct Script {
    /// What errors call it.
    pub(in crate::modules) origin: String,
    /// With the text of each included file in the place of its command.
    pub(in crate::modules) sql: Vec<u8>,
    /// What must follow the text before a further statement can.
    pub(in crate::modules) ending: Vec<u8>,
    pub(in crate::modules) outline: Outline,
    /// Whether it is a migration whose tool would run it in a transaction.
    pub(super) wants_transaction: bool,
    /// Set if it runs as its tool would run it, with the text as it is.
    pub(in crate::modules) migration: Option<Migration>,
    pub(super) is_file: bool,
    /// The canonical paths of the files that it includes or takes rows from.
    pub(super) files_used: BTreeSet<PathBuf>,
    /// Those of them that it names by an absolute path, which the container may have too.
    pub(super) absolute_names: BTreeSet<String>,
    rows: Vec<Rows>,
    passages: Vec<Passage>,
    digest: OnceLock<String>,
}

/// A file of rows, which goes into the container.
pub(in crate::modules) struct Rows {
    pub(in crate::modules) content: Vec<u8>,
    path: String,
    /// Where the script's text has that path.
    start: usize,
}

/// A stretch of the text that comes from one file.
struct Passage {
    origin: String,
    /// Where it starts in the script's text.
    start: usize,
    /// How many lines of its file come before it.
    lines_before: usize,
    /// How many lines its file has. The `;` that we may add comes after them.
    line_count: usize,
}

/// One of the texts that make up a script.
struct Part<'a> {
    origin: &'a str,
    /// Where its file is, if it has one.
    folder: Option<&'a Path>,
    /// That of the outermost file, from which a user may have run it.
    top_folder: Option<&'a Path>,
    depth: usize,
    dialect: Dialect,
}

impl Script {
    pub(super) fn from_text(origin: String, sql: &str, dialect: Dialect) -> Result<Self> {
        let mut script = Self::default();
        let part = Part { origin: &origin, folder: None, top_folder: None, depth: 0, dialect };
        script.append(&part, sql.as_bytes())?;
        Ok(Self { origin, ..script })
    }

    /// `files` run one after the other. The script is named after `main`, which is one of them.
    pub(super) fn from_files(main: &Path, files: &[&Path], dialect: Dialect) -> Result<Self> {
        let mut script = Self { origin: text::quoted(main), is_file: true, ..Self::default() };
        for file in files {
            let (origin, folder) = (text::quoted(file), file.parent());
            let part = Part { origin: &origin, folder, top_folder: folder, depth: 0, dialect };
            script.sql.append(&mut script.ending);
            script.append(&part, &text::read(file)?)?;
        }
        Ok(script)
    }

    pub(super) fn from_migration(
        file: &Path,
        text: &str,
        wants_transaction: bool,
        migration: Migration,
    ) -> Result<Self> {
        let origin = text::quoted(file);
        let sql = text::sql(&origin, text.as_bytes())?.into_owned();
        Ok(Self { origin, sql, wants_transaction, migration: Some(migration), ..Self::default() })
    }

    /// With paths for its files of rows that no other test's script has. They are as long as before, so
    /// that nothing else in the text moves.
    pub(super) fn with_private_rows(mut self) -> Self {
        for Rows { path, start, .. } in &mut self.rows {
            let prefix = format!("/tmp/rz-{}", random_hex());
            path.replace_range(..ROWS_PREFIX.len(), &prefix[..ROWS_PREFIX.len()]);
            self.sql[*start..][..path.len()].copy_from_slice(path.as_bytes());
        }
        self
    }

    /// The table in which its tool lists it.
    pub(in crate::modules) fn history(&self) -> Option<&Arc<History>> {
        self.migration.as_ref().map(|migration| &migration.history)
    }

    /// Whether both are migrations of one folder, which share a session.
    pub(in crate::modules) fn migrates_with(&self, other: &Self) -> bool {
        self.history().zip(other.history()).is_some_and(|(one, other)| Arc::ptr_eq(one, other))
    }

    pub(in crate::modules) fn runs_in_transaction(&self) -> bool {
        self.wants_transaction && matches!(self.outline.stance, Stance::Indifferent | Stance::Needs)
    }

    pub(in crate::modules) fn rows(&self) -> &[Rows] {
        &self.rows
    }

    pub(super) fn digest(&self) -> &str {
        let contents = [&self.sql].into_iter().chain(self.rows.iter().map(|rows| &rows.content));
        self.digest.get_or_init(|| contents.map(|content| sha256(content)).collect())
    }

    /// Has its files of rows in the container while `run` runs.
    pub(in crate::modules) async fn with_rows_in<T>(
        &self,
        server: &Container,
        run: impl Future<Output = Result<T, BoxError>>,
    ) -> Result<T, BoxError> {
        for Rows { path, content, .. } in &self.rows {
            // A copy would be root's, which the image's user may be unable to remove.
            let write = Exec::new(["sh", "-c", r#"umask 022; cat >"$0""#, path]);
            server.exec_with(write.with_stdin(&**content)).await?.check()?;
        }
        let outcome = run.await?;
        if !self.rows.is_empty() {
            let paths: Vec<&str> = self.rows.iter().map(|rows| &*rows.path).collect();
            server.exec([&["rm"], &*paths].concat()).await?.check()?;
        }
        Ok(outcome)
    }

    /// Words a client's complaint, in which a line's number follows `marker`, with that line's own
    /// file and number.
    pub(in crate::modules) fn failure(&self, complaint: &str, marker: &str) -> String {
        let (mut origin, mut parts) = (&self.origin, complaint.split(marker));
        let mut reason = parts.next().unwrap_or_default().to_owned();
        for part in parts {
            let rest = part.trim_start_matches(|it: char| it.is_ascii_digit());
            reason += marker;
            match part[..part.len() - rest.len()].parse() {
                Ok(line) => {
                    let line_in_file;
                    (origin, line_in_file) = self.locate(line);
                    reason += &format!("{line_in_file}{rest}");
                }
                Err(_) => reason += part,
            }
        }
        format!("{origin} failed: {reason}")
    }

    /// For a script that has begun a transaction and not ended it.
    pub(in crate::modules) fn uncommitted(&self) -> Error {
        let problem = format!("{} leaves a transaction open, so its work is lost", self.origin);
        Error::invalid(problem, "end it with `commit;`")
    }

    fn locate(&self, line: usize) -> (&String, usize) {
        let lines = self.sql.split_inclusive(|&byte| byte == b'\n');
        let line_end: usize = lines.take(line).map(<[u8]>::len).sum();
        match self.passages.iter().rfind(|passage| passage.start < line_end) {
            Some(Passage { origin, start, lines_before, line_count }) => {
                (origin, (lines_before + line - count_lines(&self.sql[..*start])).min(*line_count))
            }
            None => (&self.origin, line),
        }
    }

    fn append(&mut self, part: &Part, bytes: &[u8]) -> Result<()> {
        let sql = marks::upward_part(&text::sql(part.origin, bytes)?);
        let mut last_start = None;
        let (mut statements, mut copied) = (Statements::new(&sql, part.dialect), 0);
        let (mut lines_before, line_count) = (0, count_lines(sql.trim_ascii_end()) + 1);
        self.begin_passage(part, lines_before, line_count);
        for piece in statements.by_ref() {
            if matches!(&piece, Piece::Command { name, .. } if name.is("\\q") || name.is("\\quit"))
                && part.depth > 0
            {
                let problem = format!("{} is included, and has a `\\quit`", part.origin);
                return Err(Error::invalid(problem, "use `\\if` and `\\else` in its place"));
            }
            if let Some(previous) = last_start.replace(piece.start()) {
                marks::refuse_way_down(part.origin, &sql[previous..piece.start()], &piece)?;
            }
            let Some(file_use) = FileUse::of(&piece, part.dialect) else {
                self.outline.add(&piece, part.dialect);
                continue;
            };
            let file = part.find(&file_use)?;
            if !(file_use.is_include && file.is_some()) {
                self.outline.add(&piece, part.dialect);
            }
            let Some(file) = file else { continue };
            self.sql.extend_from_slice(&sql[copied..file_use.span.start]);
            lines_before += count_lines(&sql[copied..file_use.span.end]);
            copied = file_use.span.end;
            self.files_used.insert(file.canonicalize().map_err(Error::io("read", &file))?);
            if Path::new(&file_use.name).is_absolute() {
                self.absolute_names.insert(file_use.name);
            }
            if file_use.is_include {
                self.include(part, &file)?;
                self.begin_passage(part, lines_before, line_count);
            } else {
                self.attach_rows(&file)?;
            }
        }
        self.sql.extend_from_slice(&sql[copied..]);
        self.ending = statements.ending();
        text::check_size(part.origin, self.sql.len())
    }

    fn include(&mut self, outer: &Part, file: &Path) -> Result<()> {
        let origin = text::quoted(file);
        if outer.depth == DEPTH_LIMIT || self.passages.len() > 2 * INCLUDE_LIMIT {
            let problem = format!("{} includes {origin} without end", outer.origin);
            return Err(Error::invalid(problem, "let no file include itself"));
        }
        let part =
            Part { origin: &origin, folder: file.parent(), depth: outer.depth + 1, ..*outer };
        self.append(&part, &text::read(file)?)?;
        self.sql.append(&mut self.ending);
        Ok(())
    }

    fn attach_rows(&mut self, file: &Path) -> Result<()> {
        let (path, start) = (format!("{ROWS_PREFIX}{}", self.rows.len()), self.sql.len() + 1);
        self.sql.extend(format!("'{path}'").bytes());
        self.rows.push(Rows {
            content: text::without_mark(&text::read(file)?).to_vec(),
            path,
            start,
        });
        text::check_size(&text::quoted(file), self.rows.iter().map(|it| it.content.len()).sum())
    }

    fn begin_passage(&mut self, part: &Part, lines_before: usize, line_count: usize) {
        let (origin, start) = (part.origin.to_owned(), self.sql.len());
        self.passages.push(Passage { origin, start, lines_before, line_count });
    }
}

impl Part<'_> {
    /// The file of this machine that the text names. Any other is left for the client to find in the
    /// container.
    ///
    /// A client goes by its working directory, which may have been the script's or the project's.
    fn find(&self, FileUse { name, is_beside_script, .. }: &FileUse) -> Result<Option<PathBuf>> {
        let folders = match self.folder {
            Some(folder) if *is_beside_script => vec![folder],
            _ => {
                [self.top_folder, self.folder, Some(Path::new(""))].into_iter().flatten().collect()
            }
        };
        let mut found = folders.into_iter().map(|it| it.join(name)).filter(|it| it.is_file());
        let Some(first) = found.next() else { return Ok(None) };
        match found.find(|other| other.canonicalize().ok() != first.canonicalize().ok()) {
            None => Ok(Some(first)),
            Some(other) => {
                let (first, other) = (text::quoted(&first), text::quoted(&other));
                let problem = format!("`{name}` in {} may be {first} or {other}", self.origin);
                Err(Error::invalid(problem, "rename one of them"))
            }
        }
    }
}

pub(in crate::modules) fn count_lines(text: &[u8]) -> usize {
    text.iter().filter(|&&byte| byte == b'\n').count()
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    fn read(files: &[(&str, &str)]) -> Result<Script> {
        let dir = tempfile::tempdir().unwrap();
        fs::create_dir(dir.path().join("parts")).unwrap();
        files.iter().for_each(|(name, text)| fs::write(dir.path().join(name), text).unwrap());
        let main = dir.path().join(files[0].0);
        Script::from_files(&main, &[&main], Dialect::Postgres)
    }

    #[test]
    fn each_line_is_traced_to_its_own_file() {
        let script = read(&[
            ("main.sql", "one;\n\\ir parts/a.sql\nfive;\n"),
            ("parts/a.sql", "\u{feff}two;\r\n\\copy t from rows.csv csv\r\n\\ir b.sql\r\nfour"),
            ("parts/b.sql", "three"),
            ("parts/rows.csv", "1"),
        ])
        .unwrap();
        let sql = String::from_utf8(script.sql.clone()).unwrap();
        assert!(sql.contains("\\copy t from '/tmp/rightsize-rows-0' csv"), "{sql}");
        for (word, place) in [
            ("one", "main.sql` failed: at 1"),
            ("two", "a.sql` failed: at 1"),
            ("three", "b.sql` failed: at 1"),
            ("four", "a.sql` failed: at 4"),
            ("five", "main.sql` failed: at 3"),
        ] {
            let line = 1 + sql.lines().position(|line| line.contains(word)).unwrap();
            let failure = script.failure(&format!("at {line}"), "at ");
            assert!(failure.ends_with(place), "{word}: {failure}");
        }
        let added_end = 1 + sql.lines().position(|line| line == ";").unwrap();
        assert!(script.failure(&format!("at {added_end}"), "at ").ends_with("b.sql` failed: at 1"));
    }

    #[test]
    fn only_the_files_that_it_uses_count_in_its_digest() {
        let digest = |[part, rows, other]: [&str; 3]| {
            let main = ("main.sql", "\\i parts/a.sql\ncopy t from 'rows.csv'");
            let files = [main, ("parts/a.sql", part), ("rows.csv", rows), ("other.sql", other)];
            read(&files).unwrap().digest().to_owned()
        };
        let first = digest(["a", "b", "c"]);
        assert_ne!(digest(["changed", "b", "c"]), first);
        assert_ne!(digest(["a", "changed", "c"]), first);
        assert_eq!(digest(["a", "b", "changed"]), first);
    }

    #[test]
    fn a_file_that_includes_itself_is_refused() {
        let error = read(&[("main.sql", "\\ir main.sql\n\\ir main.sql")]).err().unwrap();
        assert!(error.to_string().contains("main.sql` without end"), "{error}");
    }
}
