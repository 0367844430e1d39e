use std::sync::Arc;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;

use rightsize::modules::Redis;
use rightsize::{Container, Files, Network, Wait};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;

use super::Outcome;
use crate::support::{REDIS, assert_mentions, assert_omits, unique};

/// The first line of the answer.
async fn ask(redis: &Redis, command: &str) -> Outcome<String> {
    let mut stream = TcpStream::connect(redis.url().strip_prefix("redis://").unwrap()).await?;
    stream.write_all(format!("{command}\r\n").as_bytes()).await?;
    Ok(BufReader::new(stream).lines().next_line().await?.unwrap_or_default())
}

#[rightsize::test]
async fn it_answers_at_both_its_urls() -> Outcome {
    let network = Network::new();
    let redis = Redis::builder().with_network(&network).start().await?;
    assert_eq!(ask(&redis, "incr visits").await?, ":1");
    let client = Container::builder(REDIS)
        .with_network(&network)
        .with_command(["redis-cli", "-u", &redis.internal_url()?, "incr", "visits"])
        .waiting_for(Wait::for_exit());
    assert_eq!(client.start().await?.logs().await?, "2\n");
    Ok(())
}

#[rightsize::test]
async fn a_server_that_wants_a_password_is_ready() -> Outcome {
    let redis =
        Redis::builder().with_command(["redis-server", "--requirepass", "x"]).start().await?;
    assert_eq!(ask(&redis, "auth x").await?, "+OK");
    assert!(redis.internal_url().unwrap_err().to_string().contains("with_network"));
    Ok(())
}

#[rightsize::test]
async fn a_keyed_seed_runs_once() -> Outcome {
    let key = unique("seed");
    for amount in [10, 20] {
        let seed = move |redis: Redis| async move {
            ask(&redis, &format!("incrby n {amount}")).await.map(drop)
        };
        let redis = Redis::builder().seed(seed).with_seed_key(&key).start().await?;
        assert_eq!(ask(&redis, "incr n").await?, ":11");
    }
    Ok(())
}

#[rightsize::test]
async fn a_keyed_seed_that_files_cannot_hold_runs_each_time() -> Outcome {
    for (command, question, answer) in
        [("acl setuser app on >x +ping", "auth app x", "+OK"), ("setex k 100 v", "persist k", ":1")]
    {
        let runs = Arc::new(AtomicU8::new(0));
        let counter = Arc::clone(&runs);
        let seed = move |redis: Redis| async move {
            counter.fetch_add(1, Relaxed);
            ask(&redis, command).await.map(drop)
        };
        let builder = Redis::builder().seed(seed).with_seed_key(unique("seed"));
        for _ in 0..2 {
            assert_eq!(ask(&builder.clone().start().await?, question).await?, answer);
        }
        assert_eq!(runs.load(Relaxed), 2);
    }
    Ok(())
}

#[rightsize::test]
async fn a_server_that_cannot_save_keeps_its_seed() -> Outcome {
    let seed = async |redis: Redis| ask(&redis, "set n 10").await.map(drop);
    let builder = Redis::builder().with_user("1234").seed(seed).with_seed_key(unique("seed"));
    for _ in 0..2 {
        assert_eq!(ask(&builder.clone().start().await?, "exists n").await?, ":1");
    }
    Ok(())
}

#[rightsize::test]
async fn a_copy_that_the_image_must_own_has_to_be_writable() -> Outcome {
    let source = Redis::builder().start().await?;
    assert_eq!([ask(&source, "incr visits").await?, ask(&source, "save").await?], [":1", "+OK"]);
    let dump = Files::from_bytes(source.exec(["cat", "/data/dump.rdb"]).await?.stdout_bytes());
    let with = |dump| Redis::builder().with_copy(dump, "/data/dump.rdb").start();

    let error = with(dump.clone()).await.unwrap_err();
    assert_mentions(&error, ["`/data/dump.rdb` is read-only", "`Files::writable`"]);
    assert_omits(error, ["pasta"]);
    assert_eq!(ask(&with(dump.writable()).await?, "incr visits").await?, ":2");
    Ok(())
}
