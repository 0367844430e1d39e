use anyhow::Result;
use rightsize::Network;
use rightsize::modules::Memcached;

use crate::assert_reachable;

#[rightsize::test]
async fn it_keeps_a_value() -> Result<()> {
    let network = Network::new();
    let memcached = Memcached::builder().with_network(&network).start().await?;
    let client = memcache::connect(memcached.url())?;
    client.set("visits", 41, 0)?;
    assert_eq!(client.increment("visits", 1)?, 42);
    assert_reachable(&network, &memcached.url(), &memcached.internal_url()?).await
}

#[rightsize::test]
async fn a_server_that_wants_a_password_is_ready() -> Result<()> {
    let memcached = Memcached::builder()
        .with_copy_content("user:secret\n", "/etc/logins")
        .with_command(["--auth-file=/etc/logins"])
        .start()
        .await?;
    assert!(memcached.is_running().await?);
    Ok(())
}
