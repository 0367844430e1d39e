use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt, stream};
use rightsize::modules::{Database, Postgres};
use rightsize::{Error, Wait, block_on, containers};

use super::{Outcome, connect, sql};
use crate::support::eventually;

const COUNT_FORKS: &str = "select count(*) from pg_database where datname like 'rz_fork_%'";

containers! {
    #[shared]
    Pg: Postgres = Postgres::builder()
        .with_init_sql("create table orders (id int)")
        .seed(async |postgres: Postgres| {
            let client = connect(&postgres.url()).await?;
            client.batch_execute("insert into orders values (1)").await?;
            // As a pool that is never closed would.
            std::mem::forget(client);
            Ok(())
        });

    Db(pg: &Pg): Database = pg.fork();
    Other(pg: &Pg): Database = pg.fork();
}

#[rightsize::test]
async fn each_fork_is_a_private_copy_of_the_seeded_database(db: &Db, other: &Other) -> Outcome {
    assert_eq!(sql(&db.url(), "insert into orders values (2); table orders").await?, "1,2");
    assert_eq!(sql(&other.url(), "table orders").await?, "1");
    Ok(())
}

#[rightsize::test]
async fn the_template_is_frozen_and_never_busy(pg: &Pg) -> Outcome {
    let busy = connect(&pg.url()).await?;
    busy.batch_execute("insert into orders values (9)").await?;
    assert_eq!(sql(&pg.fork().start().await?.url(), "table orders").await?, "1");
    let template = format!("{}/rightsize_template", pg.url().rsplit_once('/').unwrap().0);
    let refusal = connect(&template).await.unwrap_err();
    assert!(format!("{refusal:?}").contains("not currently accepting connections"), "{refusal:?}");
    Ok(())
}

#[rightsize::test]
fn the_last_drop_removes_a_fork_that_is_still_in_use(pg: &Pg) -> Outcome {
    let fork = block_on(pg.fork().start())?;
    let exists = format!("select count(*) from pg_database where datname = '{}'", fork.name());
    let (clone, _client) = (fork.clone(), block_on(connect(&fork.url()))?);
    drop(fork);
    assert_eq!(block_on(sql(&clone.url(), &exists))?, "1");
    drop(clone);
    eventually(Duration::from_secs(60), || match block_on(sql(&pg.url(), &exists)).unwrap() {
        count if count == "0" => Ok(()),
        _ => Err("the fork is still there".to_owned()),
    });
    Ok(())
}

#[rightsize::test]
async fn forks_survive_a_restart_and_need_a_running_server() -> Outcome {
    let postgres = Postgres::builder().start().await?;
    let before = postgres.fork().start().await?;
    sql(&before.url(), "create table kept as select 7").await?;
    postgres.halt().await?;
    assert!(matches!(postgres.fork().start().await, Err(Error::NotRunning { .. })));
    postgres.resume().await?;
    assert_eq!(sql(&before.url(), "table kept").await?, "7");
    assert_eq!(sql(&postgres.fork().start().await?.url(), "select 1").await?, "1");
    Ok(())
}

#[rightsize::test]
fn a_thousand_forks_64_at_a_time_neither_fail_nor_pile_up() -> Outcome {
    let postgres = block_on(Postgres::builder().with_init_sql("create table t (n int)").start())?;
    let use_one = async |n| -> Outcome<usize> {
        let fork = postgres.fork().start().await?;
        let answer =
            sql(&fork.url(), &format!("insert into t values ({n}); table t; {COUNT_FORKS}"))
                .await?;
        let (rows, forks) = answer.rsplit_once(',').unwrap();
        assert_eq!(rows, format!("{n}"));
        Ok(forks.parse()?)
    };
    let counts: Vec<usize> =
        block_on(stream::iter(0..1000).map(use_one).buffer_unordered(64).try_collect())?;
    let most = counts.into_iter().max().unwrap();
    assert!(most <= 128, "{most} forks existed at once");
    eventually(Duration::from_secs(60), || {
        match block_on(sql(&postgres.url(), COUNT_FORKS)).unwrap() {
            count if count.parse::<usize>().unwrap() <= 16 => Ok(()),
            count => Err(format!("{count} forks are left")),
        }
    });
    Ok(())
}

#[rightsize::test]
async fn a_fork_has_all_that_belongs_to_its_database() -> Outcome {
    let init = "create role app; create role guest; alter database test owner to app;
                revoke connect on database test from public; grant temp on database test to guest;
                comment on database test is 'the shop'; alter database test connection limit 9";
    let postgres = Postgres::builder().with_init_sql(init).start().await?;
    let about = "select concat_ws(' ', datdba::regrole, datacl, datconnlimit, shobj_description(oid, 'pg_database'),
                     array(select refobjid::regrole || deptype::text from pg_shdepend where objid = oid order by 1))
                 from pg_database where datname = current_database()";
    let of_fork = sql(&postgres.fork().start().await?.url(), about).await?;
    assert_eq!(of_fork, "app {=T/app,app=CTc/app,guest=T/app} 9 the shop {appo,guesta}");
    assert_eq!(of_fork, sql(&postgres.url(), about).await?);
    Ok(())
}

#[rightsize::test]
async fn after_a_crash_a_fork_has_its_rows_or_is_refused() -> Outcome {
    for (kind, is_refused) in [("unlogged", true), ("", false)] {
        let init = format!("create {kind} table t as select 7");
        let postgres = Postgres::builder().with_init_sql(init).start().await?;
        postgres.restart().await?;
        let fork = postgres.fork().start().await?;
        assert_eq!(sql(&fork.url(), "table t").await?, "7");

        sql(&fork.url(), "copy (select) to program 'kill -9 $PPID'").await.unwrap_err();
        postgres.wait_for(Wait::for_log_message("automatic recovery in progress")).await?;
        postgres.wait_for(Wait::for_command(["pg_isready"])).await?;
        match postgres.fork().start().await {
            Ok(fork) => assert!(!is_refused && sql(&fork.url(), "table t").await? == "7"),
            Err(error) => assert!(is_refused && error.to_string().contains("unlogged"), "{error}"),
        }
    }
    Ok(())
}

#[rightsize::test]
fn a_fork_goes_whatever_is_still_going_on_in_it() -> Outcome {
    let options = ["-c", "wal_level=logical", "-c", "max_prepared_transactions=2"];
    let postgres = block_on(Postgres::builder().with_command(options).start())?;
    let count =
        |of: &str| block_on(sql(&postgres.url(), &format!("select count(*) from {of}"))).unwrap();
    let reaches = |of: &str, expected: &str| {
        eventually(Duration::from_secs(60), || {
            (count(of) == expected).then_some(()).ok_or(format!("{of} is not at {expected}"))
        })
    };
    let fork = block_on(postgres.fork().start())?;
    let (name, url) = (fork.name().to_owned(), fork.url());
    // It connects again whenever it loses its connection.
    let stream =
        "pg_recvlogical -U test -d $0 --slot=changes --create-slot --start -f - >/dev/null 2>&1 &";
    block_on(postgres.exec(["sh", "-c", stream, &name]))?.check()?;
    reaches("pg_replication_slots where active and confirmed_flush_lsn is not null", "1");
    block_on(sql(&url, "begin; create table t (); prepare transaction 'half done'"))?;
    block_on(sql(
        &url,
        "create subscription s connection '' publication p with (connect = false)",
    ))?;
    drop(fork);
    reaches(&format!("pg_database where datname = '{name}'"), "0");
    assert_eq!(count("pg_replication_slots"), "0");
    Ok(())
}
