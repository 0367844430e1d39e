//! Init scripts: finding them, ordering them and hashing them.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::{fs, io};

use sha2::{Digest, Sha256};

use crate::{Error, Result};

/// Far deeper than any layout of migrations, so only a loop of links gets there.
const DEPTH_LIMIT: usize = 16;

#[derive(Clone)]
pub(super) enum Init {
    Sql(String),
    Path(PathBuf),
}

pub(super) struct Script {
    /// What errors call it.
    pub(super) origin: String,
    pub(super) sql: Vec<u8>,
}

pub(super) fn digest(init: &[Init]) -> Result<String> {
    let sha256 = |bytes: &[u8]| hex::encode(Sha256::digest(bytes));
    let digests: String = load(init)?.iter().map(|script| sha256(&script.sql)).collect();
    Ok(sha256(digests.as_bytes()))
}

pub(super) fn load(init: &[Init]) -> Result<Vec<Script>> {
    let mut scripts = Vec::new();
    for (index, init) in init.iter().enumerate() {
        match init {
            Init::Sql(sql) => {
                scripts.push(script(format!("init script {}", index + 1), sql.as_bytes())?)
            }
            Init::Path(path) => {
                for file in files(path)? {
                    let sql = fs::read(&file).map_err(Error::io("read", &file))?;
                    scripts.push(script(format!("`{}`", file.display()), &sql)?);
                }
            }
        }
    }
    Ok(scripts)
}

fn script(origin: String, sql: &[u8]) -> Result<Script> {
    if sql.contains(&0) {
        return Err(Error::invalid(format!("{origin} is not UTF-8 text"), "save it as UTF-8 SQL"));
    }
    Ok(Script { origin, sql: upward_part(sql.strip_prefix("\u{feff}".as_bytes()).unwrap_or(sql)) })
}

/// dbmate, goose and sql-migrate keep the way down in the same file, under a comment.
fn upward_part(sql: &[u8]) -> Vec<u8> {
    let (mut kept, mut is_down) = (Vec::new(), false);
    for line in sql.split_inclusive(|&byte| byte == b'\n' || byte == b'\r') {
        if let Some(comment) = line.trim_ascii().strip_prefix(b"--") {
            let comment = String::from_utf8_lossy(comment).to_lowercase();
            match comment.split_whitespace().collect::<Vec<_>>()[..] {
                ["migrate:up", ..] | ["+goose" | "+migrate", "up", ..] => is_down = false,
                ["migrate:down", ..] | ["+goose" | "+migrate", "down", ..] => is_down = true,
                _ => {}
            }
        }
        // Its end stays, so that errors give the file's line numbers.
        kept.extend(line.iter().filter(|&&byte| !is_down || byte == b'\n'));
    }
    kept
}

fn files(path: &Path) -> Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let mut files = Vec::new();
    collect(path, 0, &mut files).map_err(Error::io("read", path))?;
    // Flyway's repeatable migrations come after all the versioned ones.
    files.sort_by_key(|it| {
        it.file_name().is_some_and(|it| it.as_encoded_bytes().starts_with(b"R__"))
    });
    if files.is_empty() {
        let problem = format!("`{}` holds no `.sql` file", path.display());
        return Err(Error::invalid(problem, "name the folder of migrations"));
    }
    Ok(files)
}

fn collect(directory: &Path, depth: usize, files: &mut Vec<PathBuf>) -> io::Result<()> {
    if depth == DEPTH_LIMIT {
        return Err(io::Error::other(format!("it is over {DEPTH_LIMIT} folders deep")));
    }
    let mut names =
        fs::read_dir(directory)?.map(|it| Ok(it?.file_name())).collect::<io::Result<Vec<_>>>()?;
    names.sort_by_cached_key(|name| (natural_order(name), name.clone()));
    for name in names {
        let (path, name) = (directory.join(&name), name.to_string_lossy().to_lowercase());
        if name.starts_with('.') || undoes(&name) {
            continue;
        }
        if path.is_dir() {
            collect(&path, depth + 1, files)?;
        } else if name.ends_with(".sql") {
            files.push(path);
        }
    }
    Ok(())
}

/// As diesel, sqlx and Flyway name the way down.
fn undoes(name: &str) -> bool {
    let version = name.strip_prefix('u').and_then(|rest| rest.split_once("__"));
    name == "down.sql"
        || name.ends_with(".down.sql")
        || version.is_some_and(|(version, _)| version.starts_with(|it: char| it.is_ascii_digit()))
}

/// A key that puts `2_b` before `10_a`: each number is preceded by its length.
fn natural_order(name: &OsStr) -> Vec<u8> {
    let name = name.as_encoded_bytes().to_ascii_lowercase();
    let mut key = Vec::new();
    for run in name.chunk_by(|one, next| one.is_ascii_digit() == next.is_ascii_digit()) {
        if run[0].is_ascii_digit() {
            let digits = &run[run.iter().take_while(|&&digit| digit == b'0').count()..];
            key.extend([b'0', digits.len() as u8].iter().chain(digits));
        } else {
            // A name's own end, at `_`, comes before a further part of its version, at `.`.
            key.extend(run.iter().map(|&byte| if byte == b'_' { 1 } else { byte }));
        }
    }
    key
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_ordered_by_value() {
        let mut rng = fastrand::Rng::with_seed(4);
        for _ in 0..2000 {
            let versions = [(); 2].map(|()| (rng.u64(..) >> rng.u32(..64), rng.u8(..12)));
            let [one, other] = versions.map(|(major, minor)| {
                let (padding, prefix) = (rng.usize(..24), rng.choice(['v', 'V']).unwrap());
                let minor = if minor == 0 { String::new() } else { format!(".{minor}") };
                natural_order(format!("{prefix}{major:0padding$}{minor}__x.sql").as_ref())
            });
            assert_eq!(one.cmp(&other), versions[0].cmp(&versions[1]), "{versions:?}");
        }
    }

    #[test]
    fn the_way_down_within_a_file_is_left_out() {
        for [up, down] in
            [["-- migrate:up", "--migrate:down x"], ["-- +goose Up", " -- +goose DOWN"]]
        {
            let sql = format!("{up}\r\ncreate;\r\n{down}\r\ndrop;\r\n{up}\nagain;");
            let expected = format!("{up}\r\ncreate;\r\n\n\n{up}\nagain;");
            assert_eq!(String::from_utf8(upward_part(sql.as_bytes())).unwrap(), expected);
        }
    }

    #[test]
    fn a_folder_gives_only_the_scripts_that_go_up() {
        let dir = tempfile::tempdir().unwrap();
        let names = [
            "1_a/up.sql",
            "2_b.up.sql",
            "10_c.SQL",
            "users__all.sql",
            "V1__d.sql",
            "R__views.sql",
            "U1__d.sql",
            "1_a/down.sql",
            "2_b.down.sql",
            "._x.sql",
            "a.md",
        ];
        fs::create_dir(dir.path().join("1_a")).unwrap();
        names.iter().for_each(|name| fs::write(dir.path().join(name), "").unwrap());
        assert_eq!(
            files(dir.path()).unwrap(),
            names[..6].iter().map(|it| dir.path().join(it)).collect::<Vec<_>>()
        );
    }
}
