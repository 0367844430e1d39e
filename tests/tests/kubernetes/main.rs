//! What is particular to the Kubernetes backend. These run inside `tests/with-kubernetes`.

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

use std::fmt::{Debug, Display};
use std::sync::Arc;
use std::time::Duration;

use rightsize::{Container, ContainerBuilder};
use rightsize_backends::{Backend, Driver};
use rightsize_tests::BUSYBOX;

type Outcome<T = ()> = anyhow::Result<T>;

/// For what is promised no deadline. It only keeps a hang from lasting.
const PATIENCE: Duration = Duration::from_secs(120);

/// The driver itself, with none of the policy above it.
async fn backend() -> Outcome<Arc<dyn Backend>> {
    Ok(Driver::all().find(|driver| driver.name() == "kubernetes").unwrap().connect().await?)
}

fn shell(script: &str) -> ContainerBuilder {
    Container::builder(BUSYBOX).with_command(["sh", "-c", script])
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

#[track_caller]
fn assert_mentions(text: impl Display, facts: &[&str]) {
    let text = text.to_string();
    for fact in facts {
        assert!(text.contains(fact), "`{fact}` is missing from:\n{text}");
    }
}

/// An error with its causes.
#[track_caller]
fn failure<T: Debug>(result: rightsize::Result<T>) -> String {
    format!("{:#}", anyhow::Error::new(result.unwrap_err()))
}
