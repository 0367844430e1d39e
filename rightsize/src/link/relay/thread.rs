//! The thread on which a relay runs, as its link's handles see it.

use std::io;
use std::net::{SocketAddr, ToSocketAddrs};
use std::sync::{Mutex, PoisonError, mpsc};
use std::thread::{self, JoinHandle};

use mio::Waker;
use tokio::sync::oneshot;

use super::{Order, Relay};
use crate::link::fault::Fault;
use crate::{Error, Result, Timeline};

/// Dropping it ends the thread, and waits for that.
pub(in crate::link) struct RelayThread {
    port: u16,
    orders: mpsc::Sender<Order>,
    waker: Waker,
    thread: Mutex<Option<JoinHandle<()>>>,
    /// The thread's own clone is gone by the time that a panic drops this one.
    _timeline: Timeline,
}

impl RelayThread {
    pub(in crate::link) fn start(server: Vec<SocketAddr>, timeline: Timeline) -> Result<Self> {
        let (relay, waker) = Relay::open(server, timeline.clone()).map_err(cannot_start)?;
        let (port, (orders, inbox)) = (relay.entrance.port, mpsc::channel());
        let thread = spawn(move || relay.run(&inbox)).map_err(cannot_start)?;
        Ok(Self { port, orders, waker, thread: Mutex::new(Some(thread)), _timeline: timeline })
    }

    pub(in crate::link) fn port(&self) -> u16 {
        self.port
    }

    /// Returns once the fault is in force. After [`stop`](Self::stop) it does nothing.
    pub(in crate::link) fn apply(&self, fault: Fault) {
        let (done, until_done) = mpsc::channel();
        self.send(Order::Apply { fault, done });
        let _ = until_done.recv();
    }

    pub(in crate::link) fn stop(&self) {
        if let Some(thread) = self.thread.lock().unwrap_or_else(PoisonError::into_inner).take() {
            self.send(Order::Stop);
            let _ = thread.join();
        }
    }

    fn send(&self, order: Order) {
        if self.orders.send(order).is_ok() {
            self.waker.wake().expect("a waker works for as long as it exists");
        }
    }
}

impl Drop for RelayThread {
    fn drop(&mut self) {
        self.stop();
    }
}

/// On a thread, since a look-up blocks and the caller need not have a Tokio runtime.
pub(in crate::link) async fn look_up(server: String) -> io::Result<Vec<SocketAddr>> {
    if let Ok(address) = server.parse() {
        return Ok(vec![address]);
    }
    let (sender, answer) = oneshot::channel();
    spawn(move || _ = sender.send(server.to_socket_addrs().map(Vec::from_iter)))?;
    answer.await.expect("the thread answers")
}

fn spawn(work: impl FnOnce() + Send + 'static) -> io::Result<JoinHandle<()>> {
    thread::Builder::new().name("rightsize-link".to_owned()).spawn(work)
}

fn cannot_start(error: io::Error) -> Error {
    Error::invalid(
        format!("cannot start a link: {error}"),
        "check this process's limits on open files and threads (`ulimit -a`)",
    )
}
