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

/// `/tmp` comes second, since it may be a tmpfs, which a restart empties.
const WRITE: &str = r#"mkdir -p /var/tmp; cat >"/var/tmp/$0" || cat >"/tmp/$0""#;
const READ: &str =
    r#"for file in "/var/tmp/$0" "/tmp/$0"; do [ ! -e "$file" ] || exec cat "$file"; done"#;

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
pub(super) async fn write(server: &Container, template: &[u8]) -> bool {
    let write = Exec::new(["sh", "-c", WRITE, &file_name(server)]).with_stdin(template);
    server.exec_with(write).await.is_ok_and(|output| output.exit_code() == 0)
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
    let output = server.exec(["sh", "-c", READ, &file_name(server)]).await?;
    let template = output.stdout_bytes().to_vec();
    match output.exit_code() {
        // Without a shell, none has been written.
        126 | 127 => Ok(Vec::new()),
        _ => output.check().map(|_| template),
    }
}

/// A checkpoint brings the file of the server that it was taken from.
fn file_name(server: &Container) -> String {
    format!("rightsize-template-{}", server.name())
}
