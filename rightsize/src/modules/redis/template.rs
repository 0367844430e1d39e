//! What the seeds have left in database 0, which each fork gets a copy of.
//!
//! It waits in a file until the first fork. Among the server's keys it would show to tests that use no
//! forks, and their `FLUSHALL` would lose it.

use std::io;

use super::client::Client;
use crate::{BoxError, Container, Exec, Result};

/// Packs each key with its value and the time that it has left.
const PACK: &str = "
    local entries = {}
    for _, key in ipairs(redis.call('keys', '*')) do
        local value = redis.call('dump', key)
        if value then entries[#entries + 1] = {key, math.max(redis.call('pttl', key), 0), value} end
    end
    return cmsgpack.pack(entries)";

/// The server takes no longer string.
const SIZE_LIMIT: u64 = 512 << 20;

/// A packed list or, after a `-`, the reason why there is none. `None` if the database is empty.
pub(super) async fn capture(client: &mut Client) -> io::Result<Option<Vec<u8>>> {
    if client.text(&["dbsize"]).await? == "0" {
        return Ok(None);
    }
    Ok(Some(pack(client).await.unwrap_or_else(|reason| format!("-{reason}").into())))
}

/// False if the image has no shell, or nowhere to write.
pub(super) async fn write(server: &Container, template: &[u8]) -> Result<bool> {
    let write = Exec::new(["sh", "-c", r#"cat >"$0""#, &path(server)]).with_stdin(template);
    Ok(server.exec_with(write).await?.exit_code() == 0)
}

async fn pack(client: &mut Client) -> Result<Vec<u8>, BoxError> {
    let memory = client.text(&["info", "memory"]).await?;
    let used = memory.lines().find_map(|line| line.strip_prefix("used_memory:")?.parse().ok());
    if used > Some(SIZE_LIMIT) {
        return Err(format!("they take more than {} MiB", SIZE_LIMIT >> 20).into());
    }
    Ok(client.values(&["eval", PACK, "0"]).await?.concat())
}

/// Empty if the seeds have left nothing.
pub(super) async fn read(server: &Container) -> Result<Vec<u8>> {
    let output = server.exec(["cat", &path(server)]).await?;
    Ok(if output.exit_code() == 0 { output.stdout_bytes().to_vec() } else { Vec::new() })
}

/// A checkpoint brings the file of the server that it was taken from.
fn path(server: &Container) -> String {
    format!("/tmp/rightsize-template-{}", server.name())
}
