//! Running a tool's migrations as it does: in one session, and each file as one query.
//!
//! They go over the wire, since `psql` would split a file.

use std::borrow::Cow;
use std::sync::Arc;

use super::client::{Client, Login};
use super::ending::Ending;
use super::queries::Outcome;
use crate::modules::scripts::{History, Script};
use crate::{BoxError, Container};

/// `prepare` gives what is to run in the place of a migration's text.
pub(super) async fn run<'a>(
    server: &Container,
    database: &str,
    history: &History,
    scripts: &'a [Arc<Script>],
    prepare: fn(&[u8]) -> Cow<[u8]>,
) -> Result<Ending<'a>, BoxError> {
    let mut client = Client::connect_as_user(&Login::of(server), database).await?;
    let applied = client.query(&format!("{}; {}", history.opening, history.list_applied)).await;
    let applied =
        applied.map_err(|it| format!("cannot make the table of applied migrations: {it}"))?;
    for (script, migration) in History::pending(scripts, &applied.join("\n"))? {
        let (begin, commit) =
            if script.runs_in_transaction() { ("begin", "commit") } else { ("", "") };
        client.query(begin).await?;
        if let Outcome::Refused(refusal) = client.run(&[&prepare(&script.sql)]).await? {
            return Ok(Ending::refused(script, &refusal));
        }
        match client.run(&[format!("{}; {commit}", migration.record).as_bytes()]).await? {
            Outcome::Done => {}
            Outcome::InTransaction => return Err(script.uncommitted().into()),
            Outcome::Refused(refusal) => return Ok(Ending::failure(script, refusal.message)),
        }
    }
    Ok(Ending::success(&scripts[scripts.len() - 1]))
}
