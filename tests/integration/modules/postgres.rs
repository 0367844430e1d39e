use std::fs;

use rightsize::modules::Postgres;
use rightsize::{Error, Network};

use super::{Outcome, connect, sql};
use crate::support::{POSTGRES, unique};

#[rightsize::test]
async fn awkward_names_stay_text_and_a_wrong_password_is_refused() -> Outcome {
    let (user, password) = ("Shop owner@eu", r#"p@ss:/?#'"\ é"#);
    let builder = Postgres::builder().with_username(user).with_password(password);
    let postgres =
        builder.with_database("my-Shop").with_init_sql("create table t ()").start().await?;
    let who =
        "select current_user || '/' || current_database() union all select count(*)::text from t";
    assert_eq!(sql(&postgres.url(), who).await?, format!("{user}/my-Shop,0"));
    let fork = postgres.fork().start().await?;
    assert_eq!(sql(&fork.url(), "select current_user").await?, user);
    assert!(!format!("{postgres:?} {fork:?} {:?}", postgres.fork()).contains("p@ss"));

    let refusal = connect(&postgres.url().replace('@', "x@")).await.unwrap_err();
    assert!(format!("{refusal:?}").contains("password authentication failed"), "{refusal:?}");
    Ok(())
}

#[rightsize::test]
async fn the_users_settings_win_and_forks_still_work() -> Outcome {
    let postgres = Postgres::builder()
        .with_database("postgres")
        .with_env("POSTGRES_HOST_AUTH_METHOD", "scram-sha-256")
        .with_command(["postgres", "-c", "max_connections=33"])
        .with_init_sql("create schema shop; alter database postgres set search_path = shop")
        .start()
        .await?;
    let fork = postgres.fork().start().await?;
    let settings = "show max_connections; show fsync; show search_path";
    assert_eq!(sql(&fork.url(), settings).await?, "33,off,shop");
    Ok(())
}

#[rightsize::test]
async fn migrations_run_in_order_however_they_were_saved() -> Outcome {
    let dir = tempfile::tempdir()?;
    fs::write(dir.path().join("1_table.sql"), "\u{feff}create table steps (n text);\r\n\r\n")?;
    fs::write(dir.path().join("2_rows.up.SQL"), "copy steps from stdin;\r\né\r\n\\.\r\n")?;
    fs::write(dir.path().join("2_rows.down.sql"), "drop table steps")?;
    fs::write(
        dir.path().join("10_index.sql"),
        "create index concurrently on steps (n);\ninsert into steps values ('10')",
    )?;
    let postgres = Postgres::builder().with_init_path(dir.path()).start().await?;
    assert_eq!(sql(&postgres.url(), "select n from steps").await?, "é,10");
    Ok(())
}

#[rightsize::test]
async fn a_failing_script_is_named_with_its_line() -> Outcome {
    let dir = tempfile::tempdir()?;
    let empty = Postgres::builder().with_init_path(dir.path()).start().await.unwrap_err();
    assert!(empty.to_string().contains("holds no `.sql` file"), "{empty}");
    fs::write(dir.path().join("1_bad.sql"), "select 1;\nselect * from missing;")?;
    let error = Postgres::builder().with_init_path(dir.path()).start().await.unwrap_err();
    assert!(matches!(error, Error::Seed { .. }), "{error}");
    for fact in ["1_bad.sql", "line 2", "\"missing\" does not exist"] {
        assert!(error.to_string().contains(fact), "{error}");
    }
    Ok(())
}

#[rightsize::test]
async fn a_later_server_starts_from_the_cached_state_without_anothers_writes() -> Outcome {
    let dir = tempfile::tempdir()?;
    let migrate = |comment: &str| {
        let script = format!("-- {comment}\ncreate table made as select random() as token;");
        fs::write(dir.path().join("1.sql"), script)
    };
    let token = async || -> Outcome<String> {
        let seed = |postgres: Postgres| async move {
            sql(&postgres.url(), "create table seeded ()").await.map(drop)
        };
        let postgres = Postgres::builder().with_init_path(dir.path()).seed(seed).start().await?;
        sql(&postgres.url(), "create table mine ()").await?;
        let fork = postgres.fork().start().await?;
        sql(&fork.url(), "select from seeded; create table mine (); select token from made").await
    };
    migrate(&unique("first"))?;
    let first = token().await?;
    assert_eq!(token().await?, first, "the script ran again");
    migrate(&unique("second"))?;
    assert_ne!(token().await?, first, "a changed script was not run");
    Ok(())
}

#[rightsize::test]
async fn members_of_its_network_reach_a_fork_by_its_internal_url() -> Outcome {
    let network = Network::new();
    let postgres = Postgres::builder().with_network(&network).start().await?;
    let fork = postgres.fork().start().await?;
    let client = rightsize::Container::builder(POSTGRES)
        .with_network(&network)
        .with_command(["psql", "-Atc", "select current_database()", &fork.internal_url()?])
        .waiting_for(rightsize::Wait::for_exit());
    assert_eq!(client.start().await?.logs().await?.trim(), fork.name());
    Ok(())
}

#[rightsize::test]
async fn a_wait_for_a_line_of_the_set_up_passes_each_time() -> Outcome {
    let wait = rightsize::Wait::for_log_message("ready to accept connections").times(2);
    for _ in 0..2 {
        let builder = Postgres::builder().with_env("POSTGRES_INITDB_ARGS", "--auth=scram-sha-256");
        let builder = builder.with_database("postgres").with_init_sql("select 1");
        let postgres = builder.waiting_for(wait.clone()).start().await?;
        assert_eq!(sql(&postgres.url(), "select 1").await?, "1");
    }
    Ok(())
}
