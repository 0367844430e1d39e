use anyhow::{Context, Result};
use testcontainers::core::ExecCommand;
use testcontainers::runners::AsyncRunner;
use testcontainers::{ContainerAsync, GenericImage};
use work::Contender;

struct Server {
    container: ContainerAsync<GenericImage>,
    port: u16,
}

impl Contender for Server {
    async fn start() -> Result<Self> {
        let container = with_testcontainers::redis().start().await?;
        Ok(Self { port: container.get_host_port_ipv4(6379).await?, container })
    }

    fn port(&self) -> u16 {
        self.port
    }

    /// Reading to the end of the output is quicker than its wait for an exit code, which polls.
    async fn exec_true(&self) -> Result<i64> {
        let mut exec = self.container.exec(ExecCommand::new(["true"])).await?;
        exec.stdout_to_vec().await?;
        exec.exit_code().await?.context("`true` is still running")
    }

    async fn remove(self) -> Result<()> {
        Ok(self.container.rm().await?)
    }
}

fn main() -> Result<()> {
    work::serve::<Server>()
}
