//! The comments by which tools part the way up from the way down within one file.

use super::statements::Piece;
use crate::{Error, Result};

pub(super) const WAY_DOWN_HINT: &str =
    "leave the way down out or, if your tool needs it there, run that tool in a seed";

const DOWN: [&str; 5] = ["down", "downgrade", "downs", "rollback", "undo"];

/// dbmate, goose, sql-migrate and tern keep the way down in the same file, under a comment.
pub(super) fn upward_part(sql: &[u8]) -> Vec<u8> {
    let (mut kept, mut is_down) = (Vec::with_capacity(sql.len()), false);
    for line in sql.split_inclusive(|&byte| byte == b'\n' || byte == b'\r') {
        if let Some(comment) = line.trim_ascii().strip_prefix(b"--") {
            let comment = String::from_utf8_lossy(comment).to_lowercase();
            match comment.split_whitespace().collect::<Vec<_>>()[..] {
                ["migrate:up", ..] | ["+goose" | "+migrate", "up", ..] => is_down = false,
                ["migrate:down", ..]
                | ["+goose" | "+migrate", "down", ..]
                | [_, "create", "above", "/", "drop", "below", _] => is_down = true,
                _ => {}
            }
        }
        if !is_down {
            kept.extend_from_slice(line);
        } else if line.ends_with(b"\n") {
            // So that errors give the file's line numbers.
            kept.push(b'\n');
        }
    }
    kept
}

/// Fails if `piece` stands under a comment that only says "down", as those of further tools do.
///
/// `before` is the text between the start of the previous piece and its own.
pub(super) fn refuse_way_down(origin: &str, before: &[u8], piece: &Piece) -> Result<()> {
    let lines = before.rsplit(|&byte| byte == b'\n' || byte == b'\r').map(<[u8]>::trim_ascii);
    let mut comments = (lines.filter(|line| !line.is_empty()))
        .take_while(|line| line.starts_with(b"--") || line.starts_with(b"#"))
        .map(String::from_utf8_lossy);
    // Above a commit, `-- rollback` is the statement that was used for a trial.
    match comments.find(|comment| says_down(comment)) {
        Some(comment) if !piece.first_token().is("commit") => Err(Error::invalid(
            format!("{origin} has a way down, under `{comment}`"),
            format!("{WAY_DOWN_HINT}; if it is no way down, reword that comment"),
        )),
        _ => Ok(()),
    }
}

fn says_down(comment: &str) -> bool {
    let text = comment.to_lowercase();
    let words = text.split(|it: char| !it.is_alphanumeric() && it != ';');
    let words: Vec<_> = words.filter(|word| !["", "migration"].contains(word)).collect();
    matches!(words[..], [word] if DOWN.contains(&word))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::modules::scripts::{Dialect, Script};

    fn refusal(sql: &str) -> Option<String> {
        let script = Script::from_text("it".to_owned(), sql, Dialect::MySql);
        script.err().map(|error| error.to_string())
    }

    #[test]
    fn the_way_down_within_a_file_is_left_out() {
        for [up, down] in [
            ["-- migrate:up", "--migrate:down x"],
            ["-- +goose Up", " -- +goose DOWN"],
            ["-- migrate:up", "---- create above / drop below ----"],
        ] {
            let sql = format!("{up}\r\ncreate;\r\n{down}\r\ndrop;\r\n{up}\nagain;");
            let expected = format!("{up}\r\ncreate;\r\n\n\n{up}\nagain;");
            assert_eq!(String::from_utf8(upward_part(sql.as_bytes())).unwrap(), expected);
        }
    }

    #[test]
    fn the_way_down_of_any_other_tool_is_refused() {
        for mark in
            ["-- Down Migration", "-- //@UNDO", "# --- !Downs", "--DOWN", "-- == Rollback =="]
        {
            let sql = format!(
                "alter table t add n int;\r\n{mark}\r\n-- SQL\r\n\r\nalter table t drop n;"
            );
            for sql in ["\r\n", "\n", "\r"].map(|line_end| sql.replace("\r\n", line_end)) {
                assert!(refusal(&sql).unwrap().contains(&format!("under `{mark}`")), "{sql:?}");
            }
        }
    }

    #[test]
    fn a_comment_may_say_down_for_another_reason() {
        for sql in [
            "-- Rollback\ndrop table t;",
            "create table t (n int);\n-- Down Migration\n-- drop table t;\n",
            "create table t (n int);\n--rollback drop table t;\ncreate table u (n int);",
            "begin; insert into t values (1);\n-- rollback\ncommit;",
            "insert into t values (1);\n-- ROLLBACK;\ndrop table u;",
            "insert into ways values ('up'),\n-- down\n('down');\ndrop table u;",
            "do 1; -- down\ndrop table u;",
        ] {
            assert_eq!(refusal(sql), None, "{sql}");
        }
    }
}
