//! A numbered database for each test.

use std::collections::HashSet;
use std::time::Duration;

use futures_util::future::try_join_all;
use redis::{Commands, Connection, FromRedisValue, RedisResult};
use rightsize::modules::{Redis, RedisDatabase};
use rightsize::{Container, Network, Wait, containers};

use super::Outcome;
use crate::support::{REDIS, assert_mentions, assert_omits, unique};

const PASSWORD: &str = "--a \"b\" @:/é";

containers! {
    #[shared]
    Net: Network = Network::new();

    #[shared]
    Keys(net: &Net): Redis = Redis::builder().with_network(net).with_password(PASSWORD).seed(seed);

    Cache(keys: &Keys): RedisDatabase = keys.fork();
    Other(keys: &Keys): RedisDatabase = keys.fork();

    #[shared]
    Nodes: [Redis; 3] = std::array::from_fn(|_| Redis::builder());
}

async fn seed(redis: Redis) -> Outcome {
    connect(&redis.url())?.set::<_, _, ()>(b"\xff\0", b"\r\n\0\xfe")?;
    for command in ["set n 10", "rpush list a b", "setex token 1000 t"] {
        ask::<()>(&redis.url(), command)?;
    }
    Ok(())
}

fn connect(url: &str) -> RedisResult<Connection> {
    redis::Client::open(url)?.get_connection()
}

fn ask<T: FromRedisValue>(url: &str, command: &str) -> RedisResult<T> {
    let words: Vec<_> = command.split(' ').collect();
    redis::cmd(words[0]).arg(&words[1..]).query(&mut connect(url)?)
}

#[rightsize::test]
async fn each_is_a_private_copy_of_what_the_seeds_left(
    keys: &Keys,
    cache: &Cache,
    other: &Other,
) -> Outcome {
    assert_eq!(ask::<u32>(&cache.url(), "incr n")?, 11);
    assert_eq!(ask::<u32>(&other.url(), "incr n")?, 11);
    assert_eq!(ask::<Vec<String>>(&cache.url(), "lrange list 0 -1")?, ["a", "b"]);
    assert_eq!(connect(&cache.url())?.get::<_, Vec<u8>>(b"\xff\0")?, b"\r\n\0\xfe");
    assert!((1..=1000).contains(&ask::<i64>(&cache.url(), "ttl token")?));
    assert_eq!(ask::<i64>(&cache.url(), "ttl n")?, -1);
    assert!(cache.url().ends_with(&format!(
        "@{}:{}/{}",
        cache.host(),
        cache.port(),
        cache.number()
    )));

    ask::<()>(&keys.url(), "set later 1")?;
    assert_eq!(ask::<u32>(&keys.fork().start().await?.url(), "dbsize")?, 4);
    Ok(())
}

#[rightsize::test]
fn none_can_wipe_its_neighbours(cache: &Cache, other: &Other) -> Outcome {
    let swap = format!("swapdb {} {}", cache.number(), other.number());
    for command in ["flushall", "FLUSHALL async", &swap, "eval redis.call('flushall') 0"] {
        assert!(ask::<()>(&cache.url(), command).is_err(), "{command}");
    }
    ask::<()>(&cache.url(), "flushdb")?;
    assert_eq!(ask::<u32>(&other.url(), "dbsize")?, 4);
    Ok(())
}

#[rightsize::test]
async fn members_of_its_network_reach_it_with_the_password(
    net: &Net,
    keys: &Keys,
    cache: &Cache,
) -> Outcome {
    let client = Container::builder(REDIS)
        .with_network(net)
        .with_command(["redis-cli", "--no-auth-warning", "-u", &cache.internal_url()?, "incr", "n"])
        .waiting_for(Wait::for_exit());
    assert_eq!(client.start().await?.logs().await?, "11\n");
    assert!(ask::<()>(&format!("redis://{}", keys.mapped_addr(6379)?), "get n").is_err());
    assert_eq!(keys.exec(["redis-cli", "get", "n"]).await?.check()?, "10\n");
    assert_omits(format!("{:?} {:?} {:?}", **keys, **cache, keys.fork()), ["é", "%C3"]);
    Ok(())
}

#[rightsize::test]
async fn a_thousand_at_once_and_each_is_free_again_when_dropped() -> Outcome {
    let server = Redis::builder().seed(seed).start().await?;
    // Before the first fork the server is as any other, and this loses nothing.
    ask::<()>(&server.url(), "flushall")?;
    let mut forks = try_join_all((0..1024).map(|_| server.fork().start())).await?;
    assert_eq!(forks.iter().map(RedisDatabase::number).collect::<HashSet<_>>().len(), 1024);
    assert_mentions(server.fork().start().await.unwrap_err(), ["is free", "`--databases`"]);

    let used = forks.pop().unwrap();
    let (number, mut lingering) = (used.number(), connect(&used.url())?);
    lingering.set::<_, _, ()>("n", 0)?;
    drop(used);
    let next = server.fork().start().await?;
    assert!(lingering.set::<_, _, ()>("n", 0).is_err());
    assert_eq!((next.number(), ask::<u32>(&next.url(), "get n")?), (number, 10));
    Ok(())
}

#[rightsize::test]
async fn a_server_of_the_users_own_making_has_the_forks_that_fit() -> Outcome {
    let server = Redis::builder()
        .with_copy_content("databases 4\n", "/redis.conf")
        .with_command(["redis-server", "/redis.conf"])
        .with_password("x")
        .start()
        .await?;
    ask::<()>(&format!("{}/1", server.url()), "set mine 1")?;
    let fork = server.fork().start().await?;
    assert_eq!(fork.number(), 2);
    assert_mentions(server.fork().start().await.unwrap_err(), ["4 databases"]);

    let unknown =
        Redis::builder().with_command(["sh", "-c", "exec redis-server"]).with_password("x");
    assert_mentions(unknown.start().await.unwrap_err(), ["`with_password` needs"]);
    Ok(())
}

#[rightsize::test]
async fn forks_are_the_same_after_a_warm_start_and_a_restart() -> Outcome {
    let key = unique("seed");
    for amount in [10, 20] {
        let seed = move |redis: Redis| async move {
            Ok(ask::<()>(&redis.url(), &format!("set n {amount}"))?)
        };
        let server =
            Redis::builder().with_password("x").seed(seed).with_seed_key(&key).start().await?;
        let first = server.fork().start().await?;
        server.restart().await?;
        let second = server.fork().start().await?;
        assert_ne!(first.number(), second.number());
        assert_eq!(ask::<u32>(&second.url(), "get n")?, 10);
        assert!(ask::<()>(&second.url(), "flushall").is_err());
    }
    Ok(())
}

#[rightsize::test]
async fn a_server_that_saves_nothing_still_has_its_seeds_and_gives_no_number_twice() -> Outcome {
    let server =
        Redis::builder().with_command(["--save", ""]).with_tmpfs("/tmp").seed(seed).start().await?;
    let first = server.fork().start().await?;
    server.restart().await?;
    let second = server.fork().start().await?;
    assert_ne!(first.number(), second.number());
    assert_eq!(ask::<u32>(&second.url(), "get n")?, 10);
    Ok(())
}

#[rightsize::test]
async fn a_server_that_has_evicted_keys_has_no_more_forks() -> Outcome {
    let cache =
        Redis::builder().with_command(["--maxmemory", "4mb", "--maxmemory-policy", "allkeys-lru"]);
    let server = cache.start().await?;
    let greedy = server.fork().start().await?;
    let mut connection = connect(&greedy.url())?;
    (0..100).try_for_each(|key| connection.set::<_, _, ()>(key, "x".repeat(100_000)))?;
    assert_mentions(server.fork().start().await.unwrap_err(), ["evicted", "`maxmemory`"]);
    Ok(())
}

#[rightsize::test]
fn an_expiry_is_announced_promptly_among_so_many_databases(nodes: &Nodes) -> Outcome {
    let url = nodes[0].url();
    ask::<()>(&url, "config set notify-keyspace-events Ex")?;
    let mut connection = connect(&url)?;
    let mut events = connection.as_pubsub();
    events.subscribe("__keyevent@0__:expired")?;
    // At its usual pace, this version would take 6.5 s for each.
    events.set_read_timeout(Some(Duration::from_secs(5)))?;
    for key in ["first", "second"] {
        ask::<()>(&url, &format!("psetex {key} 1 x"))?;
        assert_eq!(events.get_message()?.get_payload::<String>()?, key);
    }
    Ok(())
}

#[rightsize::test]
async fn each_member_of_an_array_is_a_server_of_its_own(nodes: &Nodes) -> Outcome {
    for node in nodes.iter() {
        assert_eq!(ask::<u32>(&node.url(), "incr visits")?, 1);
    }
    assert_mentions(nodes[2].stop().await.unwrap_err(), ["`Nodes[2]`, which other tests share"]);
    Ok(())
}
