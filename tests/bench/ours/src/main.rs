use anyhow::Result;
use rightsize::modules::Redis;
use work::Contender;

struct Server {
    redis: Redis,
    port: u16,
}

impl Contender for Server {
    async fn start() -> Result<Self> {
        let redis = Redis::builder().start().await?;
        Ok(Self { port: redis.mapped_port(6379)?, redis })
    }

    fn port(&self) -> u16 {
        self.port
    }

    async fn exec_true(&self) -> Result<i64> {
        Ok(self.redis.exec(["true"]).await?.exit_code().into())
    }

    async fn remove(self) -> Result<()> {
        Ok(self.redis.stop().await?)
    }
}

fn main() -> Result<()> {
    work::serve::<Server>()
}
