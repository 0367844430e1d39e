use anyhow::Result;
use testcontainers::runners::AsyncRunner;

async fn test() -> Result<()> {
    let container = with_testcontainers::redis().start().await?;
    work::ping(container.get_host_port_ipv4(6379).await?).await
}

seq_macro::seq!(N in 0..50 {
    #[tokio::test]
    async fn test_~N() -> Result<()> {
        test().await
    }
});
