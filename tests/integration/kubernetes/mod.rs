//! What is particular to the Kubernetes backend. These need the cluster of
//! `tests/environment/with-kubernetes`, so only `cargo xtask test --pass kubernetes` runs them.

mod cleanup;
mod cluster;
mod connection;
mod disruptions;
mod failures;
mod networks;
mod ports;
mod process;
mod rights;
mod sharing;

use std::fmt::Debug;
use std::sync::Arc;
use std::time::Duration;

use rightsize::{Container, ContainerBuilder};
use rightsize_backends::{Backend, Driver};

use crate::support::{BUSYBOX, shell};

type Outcome<T = ()> = anyhow::Result<T>;

/// For what is promised no deadline. It only keeps a hang from lasting.
const PATIENCE: Duration = Duration::from_secs(120);

/// The driver itself, with none of the policy above it.
async fn backend() -> Outcome<Arc<dyn Backend>> {
    assert!(cluster::file("tester.kubeconfig").exists(), "no other cluster is ever used");
    Ok(Driver::all().find(|driver| driver.name() == "kubernetes").unwrap().connect().await?)
}

fn idle() -> ContainerBuilder {
    shell("sleep 3600")
}

/// Serves `page` on port 80.
fn web(page: &str) -> ContainerBuilder {
    shell(&format!("printf {page} >/www/index.html; httpd -f -h /www")).with_exposed_port(80)
}

/// Both streams of a script.
async fn sh(container: &Container, script: &str) -> Outcome<String> {
    let output = container.exec(["sh", "-c", script]).await?;
    Ok(format!("{}{}", output.stdout(), output.stderr()).trim().to_owned())
}

/// An error with its causes.
#[track_caller]
fn failure<T: Debug>(result: rightsize::Result<T>) -> String {
    format!("{:#}", anyhow::Error::new(result.unwrap_err()))
}
