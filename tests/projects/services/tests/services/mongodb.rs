use anyhow::{Context, Result};
use futures_util::TryStreamExt;
use mongodb::bson::{Document, doc};
use mongodb::{Client, Collection};
use rightsize::Network;
use rightsize::modules::MongoDb;

use crate::{assert_reachable, new_seed_key};

/// A direct connection takes any member, so a write fails unless the election is over.
pub(crate) async fn orders(mongo: &MongoDb) -> Result<Collection<Document>> {
    let client = Client::with_uri_str(mongo.url() + "&retryWrites=false").await?;
    Ok(client.default_database().context("the URL names no database")?.collection("orders"))
}

#[rightsize::test]
async fn it_has_transactions_and_change_streams() -> Result<()> {
    let network = Network::new();
    let mongo = MongoDb::builder().with_network(&network).start().await?;
    let orders = orders(&mongo).await?;
    orders.insert_one(doc! { "_id": 1 }).await?;
    let mut changes = orders.watch().await?;

    let mut session = orders.client().start_session().await?;
    session.start_transaction().await?;
    orders.insert_one(doc! { "_id": 2 }).session(&mut session).await?;
    assert_eq!(orders.count_documents(doc! {}).await?, 1);
    session.commit_transaction().await?;

    let change = changes.try_next().await?.context("the stream has ended")?;
    assert_eq!(change.full_document, Some(doc! { "_id": 2 }));
    assert_reachable(&network, &mongo.url(), &mongo.internal_url()?).await
}

#[rightsize::test]
async fn a_keyed_seed_runs_once() -> Result<()> {
    let key = new_seed_key();
    for order in ["tea", "coffee"] {
        let seed = move |mongo| async move {
            orders(&mongo).await?.insert_one(doc! { "_id": order }).await?;
            Ok(())
        };
        let mongo = MongoDb::builder().seed(seed).with_seed_key(&key).start().await?;
        let taken = orders(&mongo).await?.find_one_and_delete(doc! {}).await?;
        assert_eq!(taken, Some(doc! { "_id": "tea" }));
    }
    Ok(())
}

#[rightsize::test]
async fn a_command_may_name_another_set_or_none() -> Result<()> {
    for (command, set) in [(&["--replSet", "shop"][..], Some("shop")), (&["mongod"], None)] {
        let mongo = MongoDb::builder().with_command(command).start().await?;
        let admin = orders(&mongo).await?.client().database("admin");
        let hello = admin.run_command(doc! { "hello": 1 }).await?;
        assert_eq!(
            (hello.get_str("setName").ok(), hello.get_bool("isWritablePrimary")?),
            (set, true)
        );
    }
    Ok(())
}

#[rightsize::test]
async fn a_script_of_the_images_can_write_before_the_replica_set_exists() -> Result<()> {
    // The stand-in has no shell for MongoDB, so the script sends an `OP_MSG` itself.
    let insert = doc! { "insert": "orders", "documents": [{ "_id": "tea" }], "$db": "test" };
    let body = mongodb::bson::to_vec(&insert)?;
    let header = [body.len() as u32 + 21, 1, 0, 2013, 0].map(u32::to_le_bytes).concat();
    let script = "{ cat /insert; sleep 1; } | nc 127.0.0.1 27017 >/dev/null";
    let mongo = MongoDb::builder()
        .with_copy_content([header, vec![0], body].concat(), "/insert")
        .with_copy_content(script, "/docker-entrypoint-initdb.d/orders.sh");
    let mongo = mongo.start().await?;
    assert_eq!(orders(&mongo).await?.find_one(doc! {}).await?, Some(doc! { "_id": "tea" }));
    assert_eq!(mongo.env("GLIBC_TUNABLES"), Some("glibc.pthread.rseq=1"));
    Ok(())
}
