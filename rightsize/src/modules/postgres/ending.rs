//! How scripts have ended, and why one has failed.

use super::client::identifier;
use super::queries::Refusal;
use crate::modules::scripts::{Dialect, Script, count_lines, statement_start};
use crate::{BoxError, Error};

/// What comes before the number of a line in a complaint, as `psql` words it.
pub(super) const LINE_MARKER: &str = "psql:<stdin>:";

pub(super) struct Ending<'a> {
    /// The last that has begun.
    pub(super) script: &'a Script,
    pub(super) has_failed: bool,
    pub(super) complaint: String,
}

impl<'a> Ending<'a> {
    pub(super) fn success(script: &'a Script) -> Self {
        Self { script, has_failed: false, complaint: String::new() }
    }

    pub(super) fn failure(script: &'a Script, complaint: String) -> Self {
        Self { script, has_failed: true, complaint }
    }

    /// For a script whose text was sent as one query.
    pub(super) fn refused(script: &'a Script, refusal: &Refusal) -> Self {
        let sql = &script.sql;
        let mut characters = (0..sql.len()).filter(|&index| !is_continuation(sql[index]));
        let place = match refusal.character {
            Some(character) => {
                characters.nth(character.saturating_sub(1)).or(Some(sql.trim_ascii_end().len()))
            }
            None => statement_start(sql, refusal.statements_done, Dialect::Postgres),
        };
        let line = place.map(|at| format!("{LINE_MARKER}{}: ", count_lines(&sql[..at]) + 1));
        Self::failure(script, line.unwrap_or_default() + &refusal.message)
    }

    pub(super) fn check(self, database: &str) -> Result<(), BoxError> {
        let (script, complaint) = (self.script, self.complaint.trim());
        if !self.has_failed {
            return Ok(());
        }
        if complaint.contains("DISCARD ALL") && !complaint.contains(LINE_MARKER) {
            return Err(script.uncommitted().into());
        }
        let problem =
            script.failure(&complaint.replace(LINE_MARKER, "\0"), "\0").replace('\0', "line ");
        Err(match remedy(complaint, database).or_else(|| remedy_for_our_part(script, complaint)) {
            Some(hint) => Error::invalid(problem, hint).into(),
            None => problem.into(),
        })
    }
}

/// Whether a byte of UTF-8 is not the first of its character.
fn is_continuation(byte: u8) -> bool {
    byte & 0b1100_0000 == 0b1000_0000
}

/// For what a dump expects of the server that it came from.
fn remedy(complaint: &str, database: &str) -> Option<String> {
    let role = complaint.split_once("role \"").and_then(|it| it.1.split_once("\" does not exist"));
    if let Some((role, _)) = role {
        let create = format!("create role {}", identifier(role));
        return Some(format!(
            "add `with_init_sql({create:?})` before it, or dump with `--no-owner --no-privileges`"
        ));
    }
    if complaint.contains(&format!("database \"{database}\" already exists")) {
        return Some("leave its `create database` out, or dump with `--clean`".to_owned());
    }
    let signs_of_age = ["unrecognized configuration parameter", "invalid command \\restrict"];
    let may_be_newer = signs_of_age.iter().any(|sign| complaint.contains(sign));
    may_be_newer
        .then(|| "if it is for a newer PostgreSQL, choose that with `with_image`".to_owned())
}

/// For what goes wrong because of the way in which we run a script.
fn remedy_for_our_part(script: &Script, complaint: &str) -> Option<String> {
    let history = script.history();
    if history.is_none() && complaint.contains("No such file or directory") {
        let hint = "it was looked for in the container; to take it from this machine, name it with no \
                    variable or `\\cd`, by its path from the script or from the working directory";
        return Some(hint.to_owned());
    }
    let signs = ["transaction", "pending trigger events", "unsafe use of new value"];
    if !signs.iter().any(|sign| complaint.contains(sign)) {
        return None;
    }
    if script.runs_in_transaction() {
        let opt_out =
            history.map_or("its first line is `-- no-transaction`", |it| it.transaction_opt_out);
        return Some(format!("a migration runs in a transaction, unless {opt_out}"));
    }
    let hint =
        "its tool sends a migration as one query, so give this statement a migration of its own";
    history.map(|_| hint.to_owned())
}
