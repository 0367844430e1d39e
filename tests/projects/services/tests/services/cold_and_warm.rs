//! Every module, over many kinds of set-up: a start that may be warm shows what a cold one does.

use std::sync::Arc;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result};
use async_nats::jetstream::{self, consumer, stream};
use futures_util::TryStreamExt;
use lapin::options::BasicGetOptions;
use mongodb::bson::{Document, doc};
use object_store::{ObjectStore, ObjectStoreExt};
use rightsize::modules::{
    MariaDb, Memcached, Minio, MongoDb, MySql, Nats, Postgres, RabbitMq, Redis, Valkey,
};
use rightsize::{Container, ContainerBuilder, Module};

use self::Expected::{Cold, Warm};
use crate::{minio, mongodb as mongo, mysql, new_seed_key, rabbitmq};

/// How the last start of a case is to go.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Expected {
    Warm,
    Cold,
}

/// Starts it cold, then so as to fill the cache, and then again. `observe` also gets the time at
/// which the start began, in seconds.
async fn compare<M: Module>(
    case: &str,
    builder: ContainerBuilder<M>,
    expected: Expected,
    observe: impl AsyncFn(&M::Handle, f64) -> Result<String>,
) -> Result<()> {
    let set_ups = Arc::new(AtomicU8::new(0));
    let counter = Arc::clone(&set_ups);
    let count = |_| async move {
        counter.fetch_add(1, Relaxed);
        Ok(())
    };
    let builder = builder.seed(count).with_seed_key(new_seed_key());
    let start = async |builder: ContainerBuilder<M>| {
        let (began, before) =
            (SystemTime::now().duration_since(UNIX_EPOCH)?, set_ups.load(Relaxed));
        let seen = observe(&builder.start().await?, began.as_secs_f64()).await;
        anyhow::Ok((
            seen.context(case.to_owned())?,
            if set_ups.load(Relaxed) == before { Warm } else { Cold },
        ))
    };
    // No key can stand for this setting, so nothing is cached or halted.
    let (cold, _) = start(builder.clone().with_mapped_ports(|builder, _| builder)).await?;
    assert!(!cold.is_empty(), "{case}");
    assert_eq!(start(builder.clone()).await?, (cold.clone(), Cold), "{case}, as it is cached");
    assert_eq!(start(builder).await?, (cold, expected), "{case}");
    Ok(())
}

async fn sh(container: &Container, script: &str) -> Result<String> {
    Ok(container.exec(["sh", "-ec", script]).await?.check()?)
}

#[rightsize::test]
async fn postgres() -> Result<()> {
    let cases = [
        ("create table t as select n, md5(n::text) from generate_series(1, 9999) n; delete from t where n % 3 = 0;
          update t set md5 = '' where n < 9; create index on t (n); analyze t", "table t", Warm),
        ("create unlogged table t (id serial); insert into t select from generate_series(1, 5);
          create sequence s cache 20; select nextval('s'), lo_from_bytea(7, 'blob')",
         "select nextval('s'), nextval('t_id_seq'), count(*) from t", Warm),
        ("create role app; create database other owner app; alter database test set work_mem = '9MB';
          alter system set wal_level = logical; alter system set max_connections = 20", "show work_mem", Warm),
        ("set allow_in_place_tablespaces = on; create tablespace near location '';
          create table t tablespace near as select 1; copy t to '/tmp/file'",
         "select *, pg_read_file('/tmp/file') from t", Warm),
        ("create table t (at timestamptz default now()); insert into t values ('2020-01-01')", "table t", Warm),
        ("\\! mkdir -m 700 /tmp/far; chown postgres /tmp/far
          create tablespace far location '/tmp/far'; create table t tablespace far as select 1", "table t", Cold),
        ("create table t (at timestamptz default now()); insert into t default values",
         "update t set at = 'epoch' where at > to_timestamp(BEGAN)", Cold),
    ];
    for (script, query, expected) in cases {
        let observe = async |postgres: &Postgres, began: f64| {
            let query = query.replace("BEGAN", &began.to_string());
            let all = format!(
                r#"export PGUSER=test; psql -Atc "{query}" -c "select name, setting from pg_settings" \
                   -c "select * from pg_stats where schemaname = 'public'" \
                   -c "select relname, reltuples, relpages from pg_class where relname = 't'"
                   pg_dumpall | grep -v 'restrict '"#
            );
            sh(postgres, &all).await
        };
        compare(script, Postgres::builder().with_init_sql(script), expected, observe).await?;
    }
    Ok(())
}

macro_rules! sql_server {
    ($name:ident, $Server:ident, $dump:literal, $($more:expr),*) => {
        #[rightsize::test]
        async fn $name() -> Result<()> {
            let cases = [
                ("create table t (id int auto_increment key, at timestamp(6) default now(6), luck double);
                  insert into t (at, luck) values ('2020-01-01', rand()), ('2021-01-01', rand());
                  update t set luck = 0; delete from t where id = 2", "insert into t (at) values (null)", Warm),
                ("create table t (at timestamp(6) null default now(6)); insert into t values ()",
                 "update t set at = null where at > from_unixtime(BEGAN)", Cold),
                $($more),*
            ];
            for (script, query, expected) in cases {
                let observe = async |server: &$Server, began: f64| {
                    let answer = mysql::sql(&server.url(), &query.replace("BEGAN", &began.to_string())).await?;
                    Ok(answer + &sh(server, concat!($dump, " -utest -ptest --skip-comments test")).await?)
                };
                compare(script, $Server::builder().with_init_sql(script), expected, observe).await?;
            }
            Ok(())
        }
    };
}

sql_server!(my_sql, MySql, "mysqldump",);
sql_server!(
    maria_db,
    MariaDb,
    "mariadb-dump",
    (
        "create table t (id int key, k int, key (k)); insert into t select seq, seq % 5 from seq_1_to_900",
        "select table_rows from information_schema.tables where table_name = 't'",
        Warm
    ),
    ("create table t engine memory select 1", "do 1", Cold),
    ("set global max_connections = 21", "select @@max_connections", Cold),
    ("create sequence s; do nextval(s)", "select nextval(s)", Cold)
);

/// The answers to commands, a line for each.
fn ask_redis(url: String, commands: &str) -> Result<String> {
    let mut connection = redis::Client::open(url)?.get_connection()?;
    let mut ask = |line: &str| {
        let words: Vec<_> = line.split(' ').collect();
        anyhow::Ok(format!(
            "{:?}\n",
            redis::cmd(words[0]).arg(&words[1..]).query::<redis::Value>(&mut connection)?
        ))
    };
    commands.split("; ").map(&mut ask).collect()
}

macro_rules! key_value_server {
    ($name:ident, $Server:ident) => {
        #[rightsize::test]
        async fn $name() -> Result<()> {
            for (seed, question, expected) in [
                (
                    "set a 1; rpush b 2 3; select 4; zadd c 5 x",
                    "get a; lrange b 0 -1; select 4; zrange c 0 -1",
                    Warm,
                ),
                (
                    "xadd s 1-1 a b; xgroup create s g 0; xreadgroup group g c streams s >",
                    "xpending s g",
                    Warm,
                ),
                ("config set maxmemory 9mb", "config get maxmemory", Cold),
                ("acl setuser app on", "acl users", Cold),
                (
                    "eval return(1) 0",
                    "script exists 930269f31393d0be681588b6ab08dccee7d6bb67",
                    Cold,
                ),
                ("setex a 100 b", "persist a", Cold),
            ] {
                let builder = $Server::builder().seed(move |server: $Server| async move {
                    Ok(ask_redis(server.url(), seed).map(drop)?)
                });
                compare(seed, builder, expected, async |server, _| {
                    ask_redis(server.url(), question)
                })
                .await?;
            }
            Ok(())
        }
    };
}

key_value_server!(redis_server, Redis);
key_value_server!(valkey, Valkey);

#[rightsize::test]
async fn memcached() -> Result<()> {
    let builder = Memcached::builder()
        .seed(async |server: Memcached| Ok(memcache::connect(server.url())?.set("a", "b", 0)?));
    let observe = async |server: &Memcached, _| {
        Ok(format!("{:?}", memcache::connect(server.url())?.get::<String>("a")?))
    };
    compare("a key", builder, Cold, observe).await
}

#[rightsize::test]
async fn mongo_db() -> Result<()> {
    let index = doc! { "createIndexes": "orders", "indexes": [{ "key": { "n": 1 }, "name": "n" }] };
    for (command, expected) in [(index, Warm), (doc! { "profile": 2 }, Cold)] {
        let case = command.to_string();
        let builder = MongoDb::builder().seed(|server: MongoDb| async move {
            let orders = mongo::orders(&server).await?;
            orders.insert_many([doc! { "_id": 2, "n": 1 }, doc! { "_id": 1, "n": 2 }]).await?;
            Ok(orders.client().database("test").run_command(command).await.map(drop)?)
        });
        let observe = async |server: &MongoDb, _| {
            let orders = mongo::orders(server).await?;
            let documents: Vec<Document> = orders.find(doc! {}).await?.try_collect().await?;
            let profile =
                orders.client().database("test").run_command(doc! { "profile": -1 }).await?;
            Ok(format!(
                "{documents:?} {:?} {:?}",
                orders.list_index_names().await?,
                profile.get("was")
            ))
        };
        compare(&case, builder, expected, observe).await?;
    }
    Ok(())
}

#[rightsize::test]
async fn nats() -> Result<()> {
    for (storage, expected) in
        [(stream::StorageType::File, Warm), (stream::StorageType::Memory, Cold)]
    {
        let builder = Nats::builder().seed(move |server: Nats| async move {
            let streams = jetstream::new(async_nats::connect(server.url()).await?);
            let config = stream::Config { name: "orders".into(), storage, ..Default::default() };
            let durable =
                consumer::pull::Config { durable_name: Some("shop".into()), ..Default::default() };
            streams.create_stream(config).await?.create_consumer(durable).await?;
            Ok(streams.publish("orders", "tea".into()).await?.await.map(drop)?)
        });
        let observe = async |server: &Nats, _| {
            let orders = jetstream::new(async_nats::connect(server.url()).await?)
                .get_stream("orders")
                .await?;
            let pending = orders.consumer_info("shop").await?.num_pending;
            Ok(format!("{:?} {pending}", orders.get_raw_message(1).await?.payload))
        };
        compare(&format!("{storage:?}"), builder, expected, observe).await?;
    }
    Ok(())
}

#[rightsize::test]
async fn min_io() -> Result<()> {
    let builder = Minio::builder().with_bucket("orders").seed(async |server: Minio| {
        let bucket = minio::bucket(&server, "orders")?;
        for name in ["kept", "deleted"] {
            bucket.put(&name.into(), name.into()).await?;
        }
        Ok(bucket.delete(&"deleted".into()).await?)
    });
    let observe = async |server: &Minio, _| {
        let objects: Vec<_> = minio::bucket(server, "orders")?.list(None).try_collect().await?;
        Ok(objects.iter().map(|it| format!("{} {:?}\n", it.location, it.e_tag)).collect())
    };
    compare("objects", builder, Warm, observe).await
}

#[rightsize::test]
async fn rabbit_mq() -> Result<()> {
    let channel = async |server: &RabbitMq| {
        let connection = lapin::Connection::connect(&server.url(), Default::default()).await?;
        anyhow::Ok((connection.create_channel().await?, connection))
    };
    for (has_transient_message, expected) in [(false, Warm), (true, Cold)] {
        let builder = RabbitMq::builder().seed(move |server: RabbitMq| async move {
            rabbitmq::send(&server, "tea").await?;
            if has_transient_message {
                let (channel, _connection) = channel(&server).await?;
                channel.confirm_select(Default::default()).await?;
                let (options, properties) = Default::default();
                channel
                    .basic_publish("".into(), "orders".into(), options, b"ice", properties)
                    .await?
                    .await?;
            }
            Ok(())
        });
        let observe = async |server: &RabbitMq, _| {
            let ((channel, _connection), mut seen) = (channel(server).await?, String::new());
            while let Some(message) =
                channel.basic_get("orders".into(), BasicGetOptions { no_ack: true }).await?
            {
                seen += &format!("{:?} {}\n", message.delivery.data, message.delivery.redelivered);
            }
            Ok(seen)
        };
        compare(&format!("transient: {has_transient_message}"), builder, expected, observe).await?;
    }
    Ok(())
}
