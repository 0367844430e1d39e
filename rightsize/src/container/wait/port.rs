//! Whether the server itself listens. An engine's forwarder accepts connections long before that.

use std::io;
use std::time::Duration;

use rightsize_backends::{Protocol, Socket};
use tokio::io::AsyncReadExt;
use tokio::net::TcpStream;
use tokio::time::timeout;

use super::Verdict;
use crate::container::Instance;
use crate::host::{runtime, scale_timeout};
use crate::{Container, Exec};

/// A forwarder with nothing behind it hangs up within this time.
const SILENCE: Duration = Duration::from_millis(200);

impl Container {
    /// Whether its server listens on this TCP port for others than itself. The port need not be exposed.
    ///
    /// For one that is not, some backends ask the image's `cat`, and give `false` without that.
    #[doc(hidden)]
    pub async fn listens_on(&self, port: u16) -> bool {
        let container = self.clone();
        runtime::run_cancellable(async move {
            if container.host_port(Protocol::Tcp, port).is_ok() {
                return probe(&container, port).await.is_ok();
            }
            let socket = match socket(container.instance(), port).await {
                Socket::Unknown => {
                    let read = Exec::new(["cat", "/proc/net/tcp", "/proc/net/tcp6"]);
                    let tables = container.probe_with(read).await;
                    tables.map_or(Socket::Unknown, |it| Socket::in_table(it.stdout(), port))
                }
                known => known,
            };
            socket == Socket::Listening
        })
        .await
    }
}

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
