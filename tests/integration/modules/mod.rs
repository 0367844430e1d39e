//! The built-in modules against their real servers, and modules as users write them.

mod custom;
mod execute;
mod forks;
mod migrations;
mod postgres;
mod recycling;
mod redis;
mod redis_forks;
mod scripts;

use rightsize::BoxError;
use tokio_postgres::{Client, NoTls, SimpleQueryMessage};

pub(crate) type Outcome<T = ()> = Result<T, BoxError>;

pub(crate) async fn connect(url: &str) -> Outcome<Client> {
    let (client, connection) = tokio_postgres::connect(url, NoTls).await?;
    tokio::spawn(connection);
    Ok(client)
}

/// The first column of the rows, joined by commas.
pub(crate) async fn sql(url: &str, sql: &str) -> Outcome<String> {
    let messages = connect(url).await?.simple_query(sql).await?;
    let values = messages.iter().filter_map(|message| match message {
        SimpleQueryMessage::Row(row) => row.get(0),
        _ => None,
    });
    Ok(values.collect::<Vec<_>>().join(","))
}
