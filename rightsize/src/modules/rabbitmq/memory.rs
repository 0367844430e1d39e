//! What the server holds in memory. It saves only durable queues, and persistent messages in them.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::{MANAGEMENT_PORT, PASSWORD, USER};
use crate::modules::support::{address, connect, escaped, variable};
use crate::{BoxError, Container};

/// Without statistics it asks the queues themselves, and so is up to date.
const LIVE_LENGTH: &str = "disable_stats=true&enable_queue_totals=true";

/// All that has been declared, and each queue's length. Fails if any of it is set to expire.
pub(super) async fn describe(server: Container) -> Result<String, BoxError> {
    let definitions = get(&server, "definitions").await?;
    let lists = definitions.as_object().into_iter().flat_map(|it| it.values());
    let mut items: Vec<_> =
        lists.filter_map(Value::as_array).flatten().map(Value::to_string).collect();
    // The list of all queues can be empty for a while after a start.
    for queue in definitions["queues"].as_array().into_iter().flatten() {
        let [vhost, name] =
            ["vhost", "name"].map(|it| escaped(queue[it].as_str().unwrap_or_default()));
        let state = get(&server, &format!("queues/{vhost}/{name}?{LIVE_LENGTH}")).await?;
        let length = state["messages"].as_u64().ok_or("it does not say how long a queue is")?;
        items.push(format!("{vhost} {name} {length}"));
    }
    if items.iter().any(|item| item.contains(r#"message-ttl":"#) || item.contains(r#"expires":"#)) {
        return Err("a seed has left a queue or messages that expire".into());
    }
    items.sort();
    Ok(items.join("\n"))
}

/// Asks the management API. In HTTP/1.0, an answer's body is all that follows its head.
async fn get(server: &Container, path: &str) -> Result<Value, BoxError> {
    let login = BASE64_STANDARD.encode([USER, PASSWORD].map(|it| variable(server, it)).join(":"));
    let (mut stream, mut answer) =
        (connect(&address(server, MANAGEMENT_PORT)).await?, String::new());
    let request = format!("GET /api/{path} HTTP/1.0\r\nAuthorization: Basic {login}\r\n\r\n");
    stream.write_all(request.as_bytes()).await?;
    stream.read_to_string(&mut answer).await?;
    match answer.split_once("\r\n\r\n") {
        Some((head, body)) if head.split(' ').nth(1) == Some("200") => {
            Ok(serde_json::from_str(body)?)
        }
        _ => Err("its management API does not say what it holds".into()),
    }
}
