//! Running a tool's migrations as it does: in one session, and each file as one query. So a routine
//! needs no `DELIMITER`.

use std::sync::Arc;

use super::client::{CHECK_COMMITTED, Client, IN_TRANSACTION, LINE_MARKER};
use crate::BoxError;
use crate::modules::scripts::{History, Script, count_lines};
use crate::modules::support::random_hex;

/// `prelude` is a statement that starts each of its connections.
pub(super) async fn run(
    client: &Client,
    history: &History,
    scripts: &[Arc<Script>],
    prelude: &str,
) -> Result<(), BoxError> {
    let History { opening, list_applied, .. } = history;
    let applied = client.run(format!("{opening}; {list_applied}")).await;
    let applied =
        applied.map_err(|it| format!("cannot make the table of applied migrations: {it}"))?;

    // The client sends all that comes before a delimiter at once, and no file has this one.
    let delimiter = format!("//{}", &random_hex()[..12]);
    let mut input = format!("{opening};\ndelimiter {delimiter}\n").into_bytes();
    let (mut first_lines, mut next_line) = (Vec::new(), count_lines(&input) + 1);
    for (script, migration) in History::pending(scripts, &applied)? {
        let (begin, end) = if script.runs_in_transaction() {
            ("begin", "commit")
        } else {
            ("do 0", CHECK_COMMITTED)
        };
        let before = format!("{begin} {delimiter}\n");
        let after = format!("\n{delimiter}\n{}; {end} {delimiter}\n", migration.record);
        let queries = [before.as_bytes(), &script.sql, after.as_bytes()].concat();
        first_lines.push((next_line, script));
        next_line += count_lines(&queries);
        input.extend(queries);
    }
    let Err(error) = client.run_verbatim(prelude, input).await else { return Ok(()) };
    Err(failure(&error.to_string(), &first_lines))
}

/// The client's line says only in which query the fault is.
fn failure(complaint: &str, first_lines: &[(usize, &Script)]) -> BoxError {
    let blamed = complaint.split_once(LINE_MARKER).and_then(|(code, rest)| {
        let (line, reason) = rest.split_once(':')?;
        let line: usize = line.parse().ok()?;
        let (_, script) = first_lines.iter().rfind(|(first, _)| *first <= line)?;
        Some((script, format!("{code}):{reason}")))
    });
    match blamed {
        Some((script, reason)) if reason.starts_with(IN_TRANSACTION) => script.uncommitted().into(),
        Some((script, reason)) => format!("{} failed: {reason}", script.origin).into(),
        None => complaint.into(),
    }
}
