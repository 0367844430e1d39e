use anyhow::Result;
use testcontainers::runners::AsyncRunner;
use with_testcontainers::{postgres, url};

async fn order(number: i32) -> Result<()> {
    let container = postgres().start().await?;
    let client = work::connect(&url(container.get_host_port_ipv4(5432).await?, "postgres")).await?;
    client.batch_execute(work::MIGRATION).await?;
    work::place_and_read_order(client, number).await
}

seq_macro::seq!(N in 0..50 {
    #[tokio::test]
    async fn order_~N() -> Result<()> {
        order(N).await
    }
});
