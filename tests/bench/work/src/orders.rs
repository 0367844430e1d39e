use anyhow::{Result, ensure};
use tokio_postgres::{Client, NoTls};

pub const MIGRATION: &str = "
    create table customers (id serial primary key, email text not null unique);
    create table orders (
        id serial primary key,
        customer integer not null references customers,
        total_cents integer not null check (total_cents > 0)
    );
    create index on orders (customer);
    insert into customers (email) values ('first@example.com');";

pub async fn connect(url: &str) -> Result<Client> {
    let (client, connection) = tokio_postgres::connect(url, NoTls).await?;
    tokio::spawn(connection);
    Ok(client)
}

/// One test of the suite. It fails unless the database is migrated, and its own.
pub async fn place_and_read_order(client: Client, number: i32) -> Result<()> {
    let total = 100 + number;
    client.execute("insert into orders (customer, total_cents) values (1, $1)", &[&total]).await?;
    let rows = client.query("select total_cents from orders", &[]).await?;
    let totals: Vec<i32> = rows.iter().map(|row| row.get(0)).collect();
    ensure!(totals == [total], "the database is not this test's own: {totals:?}");
    Ok(())
}
