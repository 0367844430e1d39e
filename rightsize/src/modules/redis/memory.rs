//! What the server holds in memory. It saves keys and functions, but no settings, users or scripts.

use std::io;

use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::PORT;
use crate::modules::support::{address, connect};
use crate::{BoxError, Container};

/// Beside the commands that read or write keys, these are known to leave nothing in memory alone.
const HARMLESS: &str = "acl|cat bgsave client|getname client|id client|setinfo client|setname command \
    command|count command|docs command|info config|get discard echo exec hello info lastsave multi \
    ping publish quit save select time unwatch wait watch";

/// How many keys each database has. Fails unless that is all there is to it.
pub(super) async fn describe(server: Container) -> Result<String, BoxError> {
    let used = ask(&server, "INFO commandstats").await?;
    let on_keys = ask(&server, "ACL CAT read\r\nACL CAT write").await?;
    let is_safe =
        |command: &str| on_keys.lines().chain(HARMLESS.split(' ')).any(|it| it == command);
    let mut commands =
        used.lines().filter_map(|line| line.strip_prefix("cmdstat_")?.split(':').next());
    if let Some(command) = commands.find(|command| !is_safe(command)) {
        return Err(format!("a seed has used `{command}`, whose effect may not be saved").into());
    }
    if let Some(refusal) = used.lines().find(|line| line.starts_with('-')) {
        return Err(format!("it answers `{refusal}`").into());
    }
    let keyspace = ask(&server, "INFO keyspace").await?;
    // Each figure after the first is about keys or fields that expire.
    if !keyspace.lines().flat_map(|line| line.split(',').skip(1)).all(|it| it.ends_with("=0")) {
        return Err("a seed has left something that expires".into());
    }
    Ok(keyspace)
}

async fn ask(server: &Container, commands: &str) -> io::Result<String> {
    let (mut stream, mut answers) = (connect(&address(server, PORT)).await?, String::new());
    stream.write_all(format!("{commands}\r\nQUIT\r\n").as_bytes()).await?;
    stream.read_to_string(&mut answers).await.map(|_| answers)
}
