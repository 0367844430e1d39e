//! Whether a server listens, by the kernel's own table. A forwarded port accepts in any case.

use std::collections::HashMap;
use std::sync::Mutex;

use futures_util::StreamExt;

use crate::drivers::kubernetes::cluster::api::Api;
use crate::drivers::kubernetes::cluster::channel::{Receiver, Sender};
use crate::drivers::kubernetes::exec::command::{Command, STDOUT};
use crate::drivers::kubernetes::lock;
use crate::drivers::kubernetes::pod::manifest::SIDECAR;
use crate::{Failure, Result, Socket};

/// Answers each line with the tables and a NUL, so that a wait of any length takes one API call.
const REPORTER: &str = r"while read -r _; do cat /proc/net/tcp /proc/net/tcp6; printf '\0'; done";

type Reporter = (Sender, Receiver);

/// By pod and port: the reporter of a wait that is not over, or why the last look failed.
#[derive(Default)]
pub(crate) struct Sockets(Mutex<HashMap<(String, u16), Result<Reporter>>>);

impl Sockets {
    /// Never [`Unknown`](Socket::Unknown), for then the relay would be taken for the server.
    pub(crate) async fn look_up(&self, api: &Api, pod: &str, port: u16) -> Socket {
        let key = (pod.to_owned(), port);
        let idle = lock(&self.0).remove(&key);
        let (socket, reporter) = match report(api, pod, idle.and_then(Result::ok)).await {
            Ok((table, reporter)) => (Socket::in_table(&table, port), Ok(reporter)),
            Err(failure) => (Socket::Closed, Err(failure)),
        };
        if socket != Socket::Listening {
            lock(&self.0).insert(key, reporter);
        }
        socket
    }

    pub(crate) fn obstacle(&self, pod: &str) -> Option<String> {
        lock(&self.0).iter().filter(|((name, _), _)| name == pod).find_map(|(_, reporter)| {
            reporter.as_ref().err().map(|failure| format!("its ports cannot be seen: {failure}"))
        })
    }

    pub(crate) fn forget(&self, pod: &str) {
        lock(&self.0).retain(|(name, _), _| name != pod);
    }
}

async fn report(api: &Api, pod: &str, idle: Option<Reporter>) -> Result<(String, Reporter)> {
    let (mut sender, mut receiver) = match idle {
        Some(reporter) => reporter,
        None => api.spawn(&Command::script(pod, SIDECAR, REPORTER), true).await?,
    };
    sender.send(&b"\n"[..]).await?;
    let mut table = String::new();
    while !table.ends_with('\0') {
        match receiver.next().await {
            Some((STDOUT, bytes)) => table += &String::from_utf8_lossy(&bytes),
            Some(_) => {}
            None => return Err(Failure::other("the sidecar does not answer")),
        }
    }
    Ok((table, (sender, receiver)))
}
