//! What the server holds in memory. It saves collections and users, but no parameters or fail points.

use super::PORT;
use super::wire::{fields, find, int, run};
use crate::modules::support::{address, connect};
use crate::{BoxError, Container};

/// The commands that are known to leave nothing in memory alone.
const HARMLESS: &str = "abortTransaction aggregate buildInfo bulkWrite collMod collStats \
    commitTransaction connectionStatus count create createIndexes createRole createUser dbStats \
    delete distinct drop dropDatabase dropIndexes endSessions find findAndModify getCmdLineOpts \
    getLog getMore getParameter grantRolesToUser hello insert isMaster killCursors listCollections \
    listDatabases listIndexes ping renameCollection replSetGetStatus replSetInitiate serverStatus \
    update updateUser voteCommitIndexBuild whatsmyuri";

/// Fails unless all that it has been told is on disk. There is then nothing more to describe.
pub(super) async fn describe(server: Container) -> Result<String, BoxError> {
    let status = run(&mut connect(&address(&server, PORT)).await?, int("serverStatus", 1)).await?;
    let counters = find(&status, "metrics").and_then(|metrics| find(metrics, "commands"));
    let is_used =
        |counts| find(counts, "total").is_some_and(|total| total.iter().any(|&it| it != 0));
    let commands = fields(counters.ok_or("it does not say which commands it has run")?);
    // The server sends itself those.
    let mut commands = commands.filter(|(name, _)| !name.starts_with('_'));
    match commands
        .find(|&(name, counts)| is_used(counts) && !HARMLESS.split(' ').any(|it| it == name))
    {
        Some((name, _)) => {
            Err(format!("a seed has used `{name}`, whose effect may not be saved").into())
        }
        None => Ok(String::new()),
    }
}
