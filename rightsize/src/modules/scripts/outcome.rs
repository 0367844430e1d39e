//! Scripts can succeed and still leave the tests with an empty or wrong database. That is made an error.

use std::fs;
use std::sync::Arc;

use super::marks::WAY_DOWN_HINT;
use super::{Script, sha256};
use crate::{BoxError, Container, Error, Result};

/// Refuses a file whose work is all in other databases than the one that forks copy.
pub(in crate::modules) fn check_database(scripts: &[Arc<Script>], database: &str) -> Result<()> {
    let mut files = scripts.iter().filter(|script| script.is_file);
    files.find_map(|script| misplaced(script, database)).map_or(Ok(()), Err)
}

/// Refuses an absolute path that leads to one file on this machine and to another in the container.
pub(in crate::modules) async fn check_files(
    scripts: &[Arc<Script>],
    server: &Container,
) -> Result<()> {
    for script in scripts {
        for name in &script.absolute_names {
            let hash_if_there = ["sh", "-c", r#"[ ! -f "$0" ] || sha256sum <"$0""#, name];
            let theirs = server.exec(hash_if_there).await?.check()?;
            let ours = || fs::read(name).map_err(Error::io("read", name.as_ref()));
            if !theirs.is_empty() && !theirs.starts_with(&sha256(&ours()?)) {
                return Err(Error::invalid(
                    format!(
                        "`{name}` in {} may be this machine's or the container's",
                        script.origin
                    ),
                    "give one of the two files another path",
                ));
            }
        }
    }
    Ok(())
}

/// Awaits `run`, and fails if the scripts have then left none of the tables that they made.
///
/// `tables` gives the names of those in the database.
pub(in crate::modules) async fn check_tables(
    scripts: &[Arc<Script>],
    database: &str,
    tables: impl AsyncFn() -> Result<String, BoxError>,
    run: impl Future<Output = Result<(), BoxError>>,
) -> Result<(), BoxError> {
    let makers = || scripts.iter().filter(|script| !script.outline.tables_made.is_empty());
    let Some(last_maker) = makers().next_back() else { return run.await };
    let problem =
        format!("the init scripts leave none of the tables that they made in `{database}`");
    let suspicion = makers().find_map(|script| misplaced(script, database)).or_else(|| {
        let undoer = scripts.iter().rfind(|script| script.outline.undoes)?;
        Some(Error::invalid(
            format!("{problem}: {} undoes their work", undoer.origin),
            format!("{WAY_DOWN_HINT}; make a scratch table `temporary`"),
        ))
    });

    // Telling the image's own tables from theirs costs a query.
    let before = if suspicion.is_some() { tables().await? } else { String::new() };
    run.await?;
    let is_theirs = |table: &str| {
        !before.lines().any(|it| it == table)
            || makers().any(|script| script.outline.tables_made.contains(&table.to_lowercase()))
    };
    if tables().await?.lines().any(is_theirs) {
        return Ok(());
    }
    let hint = "name their database with `with_database`, or fill a second one in a seed";
    let unexplained = || Error::invalid(format!("{problem}: see {}", last_maker.origin), hint);
    Err(suspicion.unwrap_or_else(unexplained).into())
}

/// For two files of one version, of which the second drops all that the first has made.
pub(super) fn check_pair(first: &Script, second: &Script) -> Result<()> {
    let (made, later) = (&first.outline.tables_made, &second.outline);
    if !made.is_empty() && made.is_subset(&later.tables_dropped) && later.tables_made.is_empty() {
        let problem = format!("{} drops all the tables of {}", second.origin, first.origin);
        return Err(Error::invalid(problem, WAY_DOWN_HINT));
    }
    Ok(())
}

fn misplaced(script: &Script, database: &str) -> Option<Error> {
    let filled =
        || script.outline.databases_filled.iter().map(|it| it.as_deref().unwrap_or(database));
    let other = filled().next().filter(|_| filled().all(|it| it != database))?;
    Some(Error::invalid(
        format!(
            "{} does its work in database `{other}`, but the tests and their forks get `{database}`",
            script.origin
        ),
        format!("use `with_database({other:?})`, or fill a second database in a seed"),
    ))
}
