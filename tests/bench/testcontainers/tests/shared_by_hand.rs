//! The best that can be done by hand: one server in a static, tuned for speed, and a copy of a
//! template for each test. The server is never dropped, so the benchmark removes it, untimed.

use std::{env, mem};

use anyhow::Result;
use testcontainers::ImageExt;
use testcontainers::core::Mount;
use testcontainers::runners::AsyncRunner;
use tokio::sync::OnceCell;
use with_testcontainers::{postgres, url};

static PORT: OnceCell<u16> = OnceCell::const_new();

async fn start_server() -> Result<u16> {
    let container = postgres()
        .with_container_name(env::var("BENCH_CONTAINER")?)
        .with_mount(Mount::tmpfs_mount("/var/lib/postgresql/data"))
        .with_env_var("POSTGRES_HOST_AUTH_METHOD", "trust")
        .with_env_var("POSTGRES_INITDB_ARGS", "--no-sync")
        .with_env_var("POSTGRES_DB", "migrated")
        .with_cmd(["-cfsync=off", "-csynchronous_commit=off", "-cfull_page_writes=off"])
        .start()
        .await?;
    let port = container.get_host_port_ipv4(5432).await?;
    mem::forget(container);
    work::connect(&url(port, "migrated")).await?.batch_execute(work::MIGRATION).await?;
    Ok(port)
}

async fn order(number: i32) -> Result<()> {
    let port = *PORT.get_or_try_init(start_server).await?;
    let name = format!("test_{number}");
    let copy = format!("create database {name} template migrated strategy file_copy");
    work::connect(&url(port, "postgres")).await?.batch_execute(&copy).await?;
    work::place_and_read_order(work::connect(&url(port, &name)).await?, number).await
}

seq_macro::seq!(N in 0..50 {
    #[tokio::test]
    async fn order_~N() -> Result<()> {
        order(N).await
    }
});
