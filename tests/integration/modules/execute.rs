//! A test's own SQL in its fork.

use futures_util::future::try_join_all;
use rightsize::modules::{Database, Postgres};
use rightsize::{Error, containers};

use super::scripts::folder;
use super::{Outcome, connect, sql};
use crate::support::assert_mentions;

const PASSWORD: &str = "p@ss/w:rd é%20";

containers! {
    #[shared]
    Pg: Postgres = Postgres::builder()
        .with_username("app user")
        .with_password(PASSWORD)
        .with_init_sql("create table t (n int primary key); create schema other");

    Db(pg: &Pg): Database = pg.fork();
}

async fn rows(db: &Database) -> Outcome<String> {
    sql(&db.url(), "select n from t order by n").await
}

#[rightsize::test]
async fn its_parts_lead_to_it(db: &Db) -> Outcome {
    assert_eq!((db.username(), db.password()), ("app user", PASSWORD));
    let mut config = tokio_postgres::Config::new();
    config.host(db.host()).port(db.port()).user(db.username()).password(db.password());
    assert!(config.dbname(db.name()).connect(tokio_postgres::NoTls).await.is_ok());
    Ok(())
}

#[rightsize::test(start_paused = true)]
async fn any_number_of_statements_run(db: &Db) -> Outcome {
    for script in [
        "",
        "-- nothing",
        "insert into t values (1); select repeat('x', 3000000); do $$ begin raise notice ';'; end $$",
        "begin; insert into t values (2); commit; begin; insert into t values (9); rollback",
        "insert into t values (3); create index concurrently on t (n); vacuum t",
        "create type mood as enum (); alter type mood add value 'ok'; select 'ok'::mood",
    ] {
        db.execute(script).await?;
    }
    tokio::time::resume();
    assert_eq!(rows(db).await?, "1,2,3");
    Ok(())
}

#[rightsize::test]
async fn no_call_sees_the_session_of_another(db: &Db) -> Outcome {
    db.execute("create temp table t (n int); set search_path = other; select pg_advisory_lock(1)")
        .await?;
    sql(&db.url(), "set lock_timeout = '60s'; select pg_advisory_lock(1)").await?;
    db.execute("insert into t values (1)").await?;

    let error = db.execute("begin; insert into t values (2)").await.unwrap_err();
    assert_mentions(error, ["leaves a transaction open"]);
    db.execute("select").await?;
    let others = "select pg_terminate_backend(pid) from pg_stat_activity
                  where datname = current_database() and pid <> pg_backend_pid()";
    connect(&db.url()).await?.batch_execute(others).await?;
    db.execute("insert into t values (3)").await?;
    assert_eq!(rows(db).await?, "1,3");
    Ok(())
}

#[rightsize::test]
async fn each_call_is_as_a_new_session_would_be(db: &Db) -> Outcome {
    let tenant_or = |number| {
        format!(
            "insert into t values (coalesce(current_setting('app.tenant', true)::int, {number}))"
        )
    };
    db.execute("select set_config('app.tenant', '9', false)").await?;
    db.execute(tenant_or(1)).await?;
    sql(&db.url(), &format!("alter database {} set app.tenant = 2", db.name())).await?;
    db.execute(tenant_or(9)).await?;

    db.execute("create function stray() returns void language sql as 'set search_path = other'")
        .await?;
    db.execute("select stray(), pg_advisory_lock(1); create temp table t (n int)").await?;
    db.execute("insert into t values (3)").await?;
    db.execute("begin isolation level serializable; insert into t values (4); commit").await?;
    assert_eq!(sql(&db.url(), "select pg_try_advisory_lock(1)").await?, "t");
    assert_eq!(rows(db).await?, "1,2,3,4");
    Ok(())
}

#[rightsize::test]
async fn a_fork_can_be_copied_after_a_call(pg: &Pg, db: &Db) -> Outcome {
    db.execute("select").await?;
    sql(&pg.url(), &format!("create database copy template {}", db.name())).await.map(drop)
}

#[rightsize::test]
async fn a_file_is_read_as_an_init_script_is(db: &Db) -> Outcome {
    let dir = folder(&[
        ("saved.sql", "\u{feff}insert into t values (1);\r\n\r\n\\ir parts/more.sql\r\n"),
        ("parts/more.sql", "insert into t values (2)"),
        ("dump.sql.gz", "\\restrict a\ncopy t from stdin;\n3\n\\.\n\\unrestrict a\n"),
        ("many/2.sql", "insert into t select max(n) + 1 from t"),
        ("many/1.sql", "insert into t values (10)"),
    ]);
    for name in ["saved.sql", "dump.sql.gz", "many"] {
        db.execute_path(dir.path().join(name)).await?;
    }
    for number in [20, 21] {
        std::fs::write(dir.path().join("edited.sql"), format!("insert into t values ({number})"))?;
        db.execute_path(dir.path().join("edited.sql")).await?;
    }
    assert_eq!(rows(db).await?, "1,2,3,10,11,20,21");
    Ok(())
}

#[rightsize::test]
async fn forks_load_their_own_rows_at_once(pg: &Pg) -> Outcome {
    let load = async |number: u32| {
        let dir = folder(&[("a.sql", "\\copy t from a.csv"), ("a.csv", &number.to_string())]);
        let db = pg.fork().start().await?;
        db.execute_path(dir.path().join("a.sql")).await?;
        rows(&db).await
    };
    assert_eq!(try_join_all((0..4).map(load)).await?, ["0", "1", "2", "3"]);
    Ok(())
}

#[rightsize::test]
async fn a_failure_names_the_file_and_the_line(db: &Db) -> Outcome {
    let dir = folder(&[
        ("typo.sql", "select 'ééééééééé';\nselect\nnope;\nselect 1;"),
        ("twice.sql", "insert into t values (1);\n\n-- again\ninsert into t values (1);"),
    ]);
    db.execute("create table u (n int references t deferrable initially deferred)").await?;
    let deferred = db.execute("insert into u values (7);\nselect").await.unwrap_err();
    assert_mentions(deferred, ["the script failed: ERROR:", "(n)=(7)"]);
    assert!(db.execute("select 'a").await.unwrap_err().to_string().ends_with("\"'a\""));
    let failure = async |name| {
        db.execute("select").await.unwrap();
        db.execute_path(dir.path().join(name)).await.unwrap_err()
    };
    assert_mentions(
        failure("typo.sql").await,
        ["typo.sql` failed: line 3:", "\"nope\"", db.name()],
    );
    assert_mentions(failure("twice.sql").await, ["twice.sql` failed: line 4:", "(n)=(1)"]);
    assert!(matches!(failure("missing.sql").await, Error::Io { .. }));
    assert_eq!(rows(db).await?, "");
    Ok(())
}

#[rightsize::test]
async fn it_logs_in_as_the_server_asks() -> Outcome {
    for method in ["md5", "scram-sha-256"] {
        let rehash =
            format!("set password_encryption = '{method}'; alter role test password 'test'");
        let server = Postgres::builder().with_env("POSTGRES_HOST_AUTH_METHOD", method);
        let server = server.with_init_sql(rehash).start().await?;
        let db = server.fork().start().await?;
        db.execute("create table t as select 7 n").await?;
        assert_eq!(rows(&db).await?, "7");
        server.stop().await?;
        assert!(matches!(db.execute("").await, Err(Error::NotRunning { .. })));
    }
    Ok(())
}
