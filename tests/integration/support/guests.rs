//! Small containers, and scripts in them.

use anyhow::{Result, ensure};
use rightsize::{Container, ContainerBuilder};

use super::BUSYBOX;

pub(crate) fn shell(script: &str) -> ContainerBuilder {
    Container::builder(BUSYBOX).with_command(["sh", "-c", script])
}

pub(crate) fn idle() -> ContainerBuilder {
    Container::builder(BUSYBOX).with_command(["sleep", "6000"])
}

/// The trimmed output of a script that must succeed.
pub(crate) async fn sh(container: &Container, script: &str) -> Result<String> {
    let output = container.exec(["sh", "-ec", script]).await?;
    ensure!(output.exit_code() == 0, "`{script}` failed: {}", output.stderr());
    Ok(output.stdout().trim().to_owned())
}
