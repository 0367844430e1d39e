//! What the server holds in memory. It saves keys and functions, but no settings, users or scripts.

use super::client::Client;
use crate::{BoxError, Container};

/// Beside the commands that read or write keys, these are known to leave nothing in memory alone.
const HARMLESS: &str = "acl|cat auth bgsave client|getname client|id client|setinfo client|setname command \
    command|count command|docs command|info config|get discard echo exec hello info lastsave multi \
    ping publish quit save select time unwatch wait watch";

/// How many keys each database has. Fails unless that is all there is to it.
pub(super) async fn describe(server: Container) -> Result<String, BoxError> {
    let mut client = Client::connect(&server).await?;
    let used = client.text(&["info", "commandstats"]).await?;
    let on_keys = client.text(&["acl", "cat", "read"]).await?
        + "\n"
        + &client.text(&["acl", "cat", "write"]).await?;
    let is_safe =
        |command: &str| on_keys.lines().chain(HARMLESS.split(' ')).any(|it| it == command);
    let mut commands =
        used.lines().filter_map(|line| line.strip_prefix("cmdstat_")?.split(':').next());
    if let Some(command) = commands.find(|command| !is_safe(command)) {
        return Err(format!("a seed has used `{command}`, whose effect may not be saved").into());
    }
    let keyspace = client.text(&["info", "keyspace"]).await?;
    // Each figure after the first is about keys or fields that expire.
    if !keyspace.lines().flat_map(|line| line.split(',').skip(1)).all(|it| it.ends_with("=0")) {
        return Err("a seed has left something that expires".into());
    }
    Ok(keyspace)
}
