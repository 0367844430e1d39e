//! Whether the server itself listens. An engine's forwarder accepts connections long before that.

use std::io;
use std::time::Duration;

use rightsize_backends::{Protocol, Socket};
use tokio::io::AsyncReadExt;
use tokio::net::TcpStream;
use tokio::time::timeout;

use super::Verdict;
use crate::Container;
use crate::container::Instance;
use crate::host::scale_timeout;

/// A forwarder with nothing behind it hangs up within this time.
const SILENCE: Duration = Duration::from_millis(200);

pub(super) async fn probe(container: &Container, port: u16) -> Verdict {
    match socket(container.instance(), port).await {
        Socket::Listening => Ok(()),
        Socket::LoopbackOnly => Err("it listens on the container's loopback only".to_owned()),
        Socket::Closed => Err("nothing listens there".to_owned()),
        Socket::Unknown => {
            let mut stream = connect(container, port).await.map_err(|error| error.to_string())?;
            match timeout(scale_timeout(SILENCE), stream.read_u8()).await {
                Ok(Err(_)) => Err("connections are closed at once".to_owned()),
                Ok(Ok(_)) | Err(_) => Ok(()),
            }
        }
    }
}

pub(super) async fn hint(instance: &Instance, port: Option<u16>) -> Option<String> {
    let socket = timeout(Duration::from_secs(2), socket(instance, port?)).await;
    (socket == Ok(Socket::LoopbackOnly)).then(|| "make the server listen on 0.0.0.0".to_owned())
}

/// Connects to an exposed port.
pub(super) async fn connect(container: &Container, port: u16) -> io::Result<TcpStream> {
    let port = container.host_port(Protocol::Tcp, port).map_err(io::Error::other)?;
    let stream = TcpStream::connect((container.host(), port)).await?;
    stream.set_nodelay(true)?;
    Ok(stream)
}

async fn socket(instance: &Instance, port: u16) -> Socket {
    instance.backend().socket(&instance.spec.name, port).await.unwrap_or(Socket::Unknown)
}
