//! The optional modules, each against its real server and with the client that its users use.
//!
//! No client here retries its first request, so each test also shows that `start` waits long
//! enough.

mod cold_and_warm;
mod command;
mod memcached;
mod migrators;
mod minio;
mod mongodb;
mod mysql;
mod nats;
mod newer;
mod rabbitmq;
mod valkey;

use anyhow::{Context, Result};
use rightsize::{Container, Network, Wait};

/// A key that no earlier run has cached a state under.
fn new_seed_key() -> String {
    fastrand::u128(..).to_string()
}

/// Checks that `internal` is `url` with another address, at which a member of `network` connects.
async fn assert_reachable(network: &Network, url: &str, internal: &str) -> Result<()> {
    let address = address_of(internal)?;
    assert_eq!(url.replace(address_of(url)?, address), internal);
    let (host, port) = address.split_once(':').context("the URL has no port")?;
    let neighbour = Container::builder("busybox:1.36")
        .with_network(network)
        .with_command(["nc", host, port, "-e", "true"])
        .waiting_for(Wait::for_exit());
    assert_eq!(neighbour.start().await?.wait_for_exit().await?, 0, "{address} is out of reach");
    Ok(())
}

fn address_of(url: &str) -> Result<&str> {
    url.split('/').nth(2).and_then(|it| it.rsplit('@').next()).context("the URL has no address")
}

/// reqwest is built with no TLS provider, and wants one even for plain HTTP.
#[allow(deprecated, reason = "`ring` is the quickest to build, and nothing here is encrypted")]
fn choose_tls_provider() {
    let _ = rustls::crypto::ring::default_provider().install_default();
}
