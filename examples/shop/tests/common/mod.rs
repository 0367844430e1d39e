//! The fixtures of every test file, under `cargo test` and `cargo nextest run` alike.

#![allow(dead_code, reason = "each test file uses only some of this")]

use std::path::Path;

use anyhow::Result;
use reqwest::{Client, Method, RequestBuilder, StatusCode};
use rightsize::modules::{Database, Postgres, Redis};
use rightsize::{BoxError, Container, Image, Network, Wait, containers};
use serde_json::{Value, json};
use sqlx::migrate::Migrator;
use sqlx::{Connection, PgConnection};

const MIGRATIONS: &str = "migrations";

containers! {
    #[shared]
    pub Net: Network = Network::new();

    /// One server for the whole run. Later runs start from its state, until a migration changes.
    #[shared]
    pub Pg(net: &Net): Postgres = Postgres::builder()
        .with_network(net)
        .seed(migrate)
        .with_seed_files(MIGRATIONS);

    /// A private copy of the migrated database for each test.
    pub Db(pg: &Pg): Database = pg.fork();

    pub Cache(net: &Net): Redis = Redis::builder().with_network(net);

    /// The service that cargo has just built.
    pub App(net: &Net, db: &Db, cache: &Cache): Container =
        Container::builder(Image::from_binary(env!("CARGO_BIN_EXE_shop")))
            .with_network(net)
            .with_env("DATABASE_URL", db.internal_url()?)
            .with_env("REDIS_URL", cache.internal_url()?)
            .with_exposed_port(8080)
            .waiting_for(Wait::for_http("/health"));
}

async fn migrate(pg: Postgres) -> Result<(), BoxError> {
    let mut connection = PgConnection::connect(&pg.url()).await?;
    Migrator::new(Path::new(MIGRATIONS)).await?.run(&mut connection).await?;
    Ok(connection.close().await?)
}

impl App {
    pub async fn get(&self, path: &str) -> Result<Value> {
        Ok(self.request(Method::GET, path)?.send().await?.error_for_status()?.json().await?)
    }

    pub async fn order(&self, sku: &str, quantity: i32) -> Result<StatusCode> {
        let order = json!({ "sku": sku, "quantity": quantity });
        Ok(self.request(Method::POST, "/orders")?.json(&order).send().await?.status())
    }

    fn request(&self, method: Method, path: &str) -> Result<RequestBuilder> {
        let url = format!("http://{}:{}{path}", self.host(), self.mapped_port(8080)?);
        Ok(Client::builder().no_proxy().build()?.request(method, url))
    }
}

impl Db {
    pub async fn connect(&self) -> Result<PgConnection> {
        Ok(PgConnection::connect(&self.url()).await?)
    }
}
