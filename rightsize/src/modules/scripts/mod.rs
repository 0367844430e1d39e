//! Init scripts: reading them and hashing them.

pub(super) mod entrypoint;
mod folder;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use sha2::{Digest, Sha256};

use crate::{Error, Result};

/// A module's init scripts, in order.
#[derive(Clone, Default)]
pub(super) struct Scripts(Vec<Source>);

#[derive(Clone)]
enum Source {
    Sql(String),
    Path(PathBuf),
    Read(Arc<Script>),
}

pub(super) struct Script {
    /// What errors call it.
    pub(super) origin: String,
    pub(super) sql: Vec<u8>,
}

impl Scripts {
    pub(super) fn add_sql(&mut self, sql: &str) {
        self.0.push(Source::Sql(sql.to_owned()));
    }

    pub(super) fn add_path(&mut self, path: &Path) {
        self.0.push(Source::Path(path.to_owned()));
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// A copy that no edit of a file changes.
    pub(super) fn load(&self) -> Result<Self> {
        Ok(Self(self.read()?.into_iter().map(Source::Read).collect()))
    }

    pub(super) fn digest(&self) -> Result<String> {
        let sha256 = |bytes: &[u8]| hex::encode(Sha256::digest(bytes));
        let digests: String = self.read()?.iter().map(|script| sha256(&script.sql)).collect();
        Ok(sha256(digests.as_bytes()))
    }

    pub(super) fn read(&self) -> Result<Vec<Arc<Script>>> {
        let mut scripts = Vec::new();
        for (index, source) in self.0.iter().enumerate() {
            match source {
                Source::Read(script) => scripts.push(Arc::clone(script)),
                Source::Sql(sql) => scripts
                    .push(script(format!("init script {}", index + 1), sql.as_bytes())?.into()),
                Source::Path(path) => {
                    for file in folder::files(path)? {
                        let sql = fs::read(&file).map_err(Error::io("read", &file))?;
                        scripts.push(script(format!("`{}`", file.display()), &sql)?.into());
                    }
                }
            }
        }
        Ok(scripts)
    }
}

/// SQL cut into words and the text between them. Strings and comments are cut too, since a string
/// may hold a function's body.
pub(super) fn pieces(sql: &[u8]) -> impl Iterator<Item = &[u8]> {
    sql.chunk_by(|&one, &next| is_in_word(one) == is_in_word(next))
}

/// In lower case.
pub(super) fn words(sql: &[u8]) -> impl Iterator<Item = String> {
    let words = pieces(sql).filter(|piece| is_in_word(piece[0]));
    words.map(|word| String::from_utf8_lossy(word).to_lowercase())
}

/// Without the lines that are only a comment, whose prose may look like SQL.
pub(super) fn without_comments(sql: &[u8]) -> Vec<u8> {
    let lines = sql.split_inclusive(|&byte| byte == b'\n');
    lines.filter(|line| !line.trim_ascii_start().starts_with(b"--")).collect::<Vec<_>>().concat()
}

fn is_in_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || !byte.is_ascii()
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

#[cfg(test)]
mod tests {
    use super::*;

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
}
