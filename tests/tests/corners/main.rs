//! Corners of copies and checkpoints that lie beyond the contract.

mod checkpoints;
mod copies;

use rightsize::{Container, ContainerBuilder};

fn idle() -> ContainerBuilder {
    Container::builder(rightsize_tests::BUSYBOX).with_command(["sleep", "600"])
}

async fn sh(container: &Container, script: &str) -> anyhow::Result<String> {
    let output = container.exec(["sh", "-ec", script]).await?;
    anyhow::ensure!(output.exit_code() == 0, "`{script}` failed: {}", output.stderr());
    Ok(output.stdout().trim().to_owned())
}
