use std::io::{Read, Write};
use std::net::TcpStream;

use rightsize::modules::{Database, Postgres, Redis, RedisDatabase};
use rightsize::{BoxError, Container, Wait, containers};
use scenarios::{await_notes, note, script};

containers! {
    #[shared]
    Pg: Postgres = Postgres::builder();
    Db(pg: &Pg): Database = pg.fork();

    #[shared]
    Keys: [Redis; 2] = [Redis::builder(), Redis::builder()];
    Cache(keys: &Keys): RedisDatabase = keys[1].fork();

    Talker: Container =
        script("echo on stdout; echo on stderr >&2").waiting_for(Wait::for_log_message("on stderr"));

    Held(pg: &Pg): (Database, NoteOnDrop) = async { (pg.fork().start().await?, NoteOnDrop) };

    Noisy: () = async {
        println!("a value speaks");
        tokio::spawn(async { panic!("a handler's panic") }).await.unwrap_err();
    };
    Panicking: () = async { panic!("a value's panic") };
    Holder: Container = async { script("echo held by a value").start().await? };
}

struct NoteOnDrop;

impl Drop for NoteOnDrop {
    fn drop(&mut self) {
        note("drops", "a value");
    }
}

async fn log(db: &Database, text: &str, count: u32) -> rightsize::Result<()> {
    db.execute(format!(
        "do $$ begin for i in 1..{count} loop raise log E'{text}'; end loop; end $$"
    ))
    .await
}

#[rightsize::test]
async fn forks_fails(
    #[fixture(Held)] (db, _): &(Database, NoteOnDrop),
    cache: &Cache,
) -> Result<(), BoxError> {
    log(db, r"own line\nown second line", 1).await?;
    db.execute("create table t as select 'left by the test'").await?;
    let mut redis = TcpStream::connect((cache.host(), cache.port()))?;
    write!(redis, "select {}\r\nset left kept\r\nquit\r\n", cache.number())?;
    redis.read_to_end(&mut Vec::new())?;
    note("caches", cache.url());
    await_notes("bystanders", 1);
    Err("the test's own message".into())
}

#[rightsize::test]
async fn forks_passes(db: &Db, cache: &Cache) -> rightsize::Result<()> {
    await_notes("caches", 1);
    log(db, r"bystander\nbystander again", 200).await?;
    note("caches", cache.url());
    note("bystanders", "done");
    Ok(())
}

#[rightsize::test]
async fn has_a_noisy_value(_: &Noisy, _: &Holder) {
    panic!("the test's own message");
}

#[rightsize::test]
#[should_panic]
fn has_a_panicking_value(_: &Panicking) {}

#[rightsize::test]
async fn starts_a_fixture_itself() -> Result<(), BoxError> {
    let _talker = rightsize::start::<Talker>().await?;
    Err("the test's own message".into())
}

#[test]
fn starts_a_fixture_with_no_macro() {
    let _talker = rightsize::block_on(rightsize::start::<Talker>()).unwrap();
    panic!("the test's own message");
}

#[rightsize::test]
async fn talks_twice(talker: &Talker) -> rightsize::Result<()> {
    talker.signal(rightsize::Signal::Kill).await?;
    talker.wait_for_exit().await?;
    talker.resume().await?;
    talker.exec(["sh", "-c", "echo last words >/proc/1/fd/1"]).await?.check()?;
    talker.wait_for(Wait::for_log_message("last words")).await
}
