//! Lets containers call this machine's loopback, by relaying from their network's gateway.

use std::collections::HashMap;
use std::io::{self, ErrorKind};
use std::net::{Ipv4Addr, SocketAddrV4};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Duration;

use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::task::AbortHandle;

use super::bridge::network_of;
use super::splice::splice;
use crate::drivers::docker::Docker;
use crate::host::reset::prepare_reset;
use crate::{ContainerSpec, HOST_ALIAS, Result};

/// This process's relays. Each lasts as long as a container that asked for it.
#[derive(Default)]
pub(crate) struct Relays(Mutex<Table>);

#[derive(Default)]
struct Table {
    by_address: HashMap<SocketAddrV4, Weak<Relay>>,
    by_container: HashMap<String, Vec<Arc<Relay>>>,
}

struct Relay(AbortHandle);

impl Drop for Relay {
    fn drop(&mut self) {
        self.0.abort();
    }
}

impl Docker {
    /// Opens the container's relays, and gives its entry for the hosts file.
    pub(crate) async fn open_host_access(&self, spec: &ContainerSpec) -> Result<Option<String>> {
        if spec.host_access.is_empty() {
            return Ok(None);
        }
        // An engine in a virtual machine has its gateway there, and forwards to our loopback
        // itself.
        let forwarded = Some(format!("{HOST_ALIAS}:host-gateway"));
        let Some(gateway) = self.gateway(network_of(spec).as_deref()).await? else {
            return Ok(forwarded);
        };
        // Podman makes a network's bridge only when its first member starts.
        let early = self.is_podman;
        for &port in &spec.host_access {
            match self.relays.open(&spec.name, SocketAddrV4::new(gateway, port), early) {
                Err(error) if error.kind() == ErrorKind::AddrNotAvailable => return Ok(forwarded),
                // The server listens on every address, the gateway included.
                Err(error) if error.kind() == ErrorKind::AddrInUse => {}
                result => result?,
            }
        }
        Ok(Some(format!("{HOST_ALIAS}:{gateway}")))
    }
}

impl Relays {
    fn open(&self, container: &str, address: SocketAddrV4, early: bool) -> io::Result<()> {
        let mut table = self.table();
        let relay = match table.by_address.get(&address).and_then(Weak::upgrade) {
            Some(relay) => relay,
            None => Arc::new(Relay(
                tokio::spawn(serve(listen(address, early)?, address.port())).abort_handle(),
            )),
        };
        table.by_address.insert(address, Arc::downgrade(&relay));
        table.by_container.entry(container.to_owned()).or_default().push(relay);
        Ok(())
    }

    pub(crate) fn close(&self, container: &str) {
        let mut table = self.table();
        table.by_container.remove(container);
        table.by_address.retain(|_, relay| relay.strong_count() > 0);
    }

    fn table(&self) -> MutexGuard<'_, Table> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// With `early`, this machine need not have the address yet.
#[cfg_attr(not(target_os = "linux"), expect(unused_variables))]
fn listen(address: SocketAddrV4, early: bool) -> io::Result<TcpListener> {
    let socket = TcpSocket::new_v4()?;
    socket.set_reuseaddr(true)?;
    // Every process that shares the container relays, since any of them may be the last.
    #[cfg(target_os = "linux")]
    socket.set_reuseport(true)?;
    #[cfg(target_os = "linux")]
    socket2::SockRef::from(&socket).set_freebind_v4(early)?;
    socket.bind(address.into())?;
    socket.listen(1024)
}

async fn serve(listener: TcpListener, port: u16) {
    loop {
        match listener.accept().await {
            Ok((guest, _)) => drop(tokio::spawn(forward(guest, port))),
            // Out of descriptors, most likely, until a connection closes.
            Err(_) => tokio::time::sleep(Duration::from_millis(10)).await,
        }
    }
}

async fn forward(guest: TcpStream, port: u16) -> io::Result<()> {
    let server = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).await;
    let server = server.inspect_err(|_| prepare_reset((&guest).into()))?;
    splice(guest, server).await
}
