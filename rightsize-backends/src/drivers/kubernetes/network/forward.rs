//! Published ports. Each connection gets a port forward of its own, so none holds up another.

use std::fs;
use std::io::ErrorKind;
use std::net::Ipv4Addr;
use std::path::PathBuf;
use std::pin::pin;
use std::time::Duration;

use futures_util::future::FusedFuture;
use futures_util::{FutureExt, StreamExt};
use tokio::io::AsyncWriteExt;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use crate::drivers::kubernetes::cluster::api::{Api, Kind, answer};
use crate::drivers::kubernetes::cluster::channel;
use crate::host::{self, Lock};
use crate::{Failure, FailureKind, Port, Result};

const DATA: u8 = 0;
/// Each channel begins with the number of its port.
const PREAMBLE: usize = 2;

/// A forward cannot be half closed. So once the client has finished, this much silence ends it.
const LINGER: Duration = Duration::from_secs(1);

/// A pod's ports, served by this process.
pub(crate) struct Publication {
    listeners: JoinSet<()>,
    claim: (PathBuf, Lock),
}

impl Publication {
    /// `None` if a relay serves these very ports already.
    pub(crate) async fn open(api: &Api, pod: &str, ports: &[Port]) -> Result<Option<Self>> {
        let path = host::cache_dir().join("relays").join(format!("{pod}.{}", ports[0].host));
        let Some(lock) = Lock::try_acquire(&path)? else { return Ok(None) };
        let mut publication = Self { listeners: JoinSet::new(), claim: (path, lock) };
        for port in ports {
            let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port.host)).await;
            let listener = listener.map_err(|error| match error.kind() {
                ErrorKind::AddrInUse => {
                    Failure::new(FailureKind::PortInUse, format!("port {} is taken", port.host))
                }
                _ => error.into(),
            })?;
            publication.listeners.spawn(serve(listener, api.clone(), pod.to_owned(), port.guest));
        }
        Ok(Some(publication))
    }

    /// Returns once the ports are free.
    pub(crate) async fn close(mut self) {
        self.listeners.shutdown().await;
    }
}

impl Drop for Publication {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.claim.0);
    }
}

async fn serve(listener: TcpListener, api: Api, pod: String, port: u16) {
    let mut connections = JoinSet::new();
    loop {
        match listener.accept().await {
            Ok((client, _)) => {
                _ = connections.spawn(forward(client, api.clone(), pod.clone(), port))
            }
            // Out of descriptors, until a connection ends.
            Err(_) => sleep(Duration::from_millis(50)).await,
        }
        while connections.try_join_next().is_some() {}
    }
}

/// A failure closes the connection, which is all that its client can be told.
async fn forward(mut client: TcpStream, api: Api, pod: String, port: u16) -> Result<()> {
    client.set_nodelay(true)?;
    let request = api.requests(Kind::Pod).portforward(&pod, &[port])?;
    let (mut sender, mut receiver) = channel::split(answer(api.client.connect(request)).await?);
    let (from_client, mut to_client) = client.split();
    let mut upload = pin!(sender.send(from_client).fuse());
    let mut preamble = PREAMBLE;
    loop {
        let message = if upload.is_terminated() {
            timeout(crate::host::scale_timeout(LINGER), receiver.next()).await.unwrap_or_default()
        } else {
            tokio::select! { _ = &mut upload => continue, message = receiver.next() => message }
        };
        match message {
            Some((DATA, bytes)) => {
                let skipped = preamble.min(bytes.len());
                preamble -= skipped;
                // The client may not read until it has written, so the upload goes on meanwhile.
                let mut delivery = pin!(to_client.write_all(&bytes[skipped..]));
                tokio::select! {
                    _ = &mut upload => delivery.await?,
                    delivered = &mut delivery => delivered?,
                }
            }
            Some(_) => {}
            None => return Ok(()),
        }
    }
}
