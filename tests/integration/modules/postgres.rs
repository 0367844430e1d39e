use std::fs;

use rightsize::modules::Postgres;
use rightsize::{Container, Network, Wait};

use super::{Outcome, connect, sql};
use crate::support::{POSTGRES, assert_mentions, assert_omits, unique};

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
    let client = Container::builder(POSTGRES)
        .with_network(&network)
        .with_command(["psql", "-Atc", "select current_database()", &fork.internal_url()?])
        .waiting_for(Wait::for_exit());
    assert_eq!(client.start().await?.logs().await?.trim(), fork.name());
    Ok(())
}

#[rightsize::test]
async fn a_wait_for_a_line_of_the_set_up_passes_each_time() -> Outcome {
    let wait = Wait::for_log_message("ready to accept connections").times(2);
    for _ in 0..2 {
        let builder = Postgres::builder().with_env("POSTGRES_INITDB_ARGS", "--auth=scram-sha-256");
        let builder = builder.with_database("postgres").with_init_sql("select 1");
        let postgres = builder.waiting_for(wait.clone()).start().await?;
        assert_eq!(sql(&postgres.url(), "select 1").await?, "1");
    }
    Ok(())
}

#[rightsize::test]
async fn a_login_may_come_from_files() -> Outcome {
    let secrets = tempfile::tempdir()?;
    fs::write(secrets.path().join("user"), "ann\n")?;
    let builder = Postgres::builder()
        .with_copy_file(&secrets, "/run/secrets")
        .with_env("POSTGRES_USER_FILE", "/run/secrets/user")
        .with_env("POSTGRES_PASSWORD_FILE", "/password");
    let absent = builder.clone().start().await.unwrap_err();
    assert_mentions(absent, ["`POSTGRES_PASSWORD_FILE` names `/password`", "hint: "]);

    let builder = builder.with_copy_content("\u{feff}s3cret\r\n", "/password");
    let clash = builder.clone().with_password("other").start().await.unwrap_err();
    assert_mentions(&clash, ["both `POSTGRES_PASSWORD` and"]);
    assert_omits(clash, ["s3cret"]);

    let fork = builder.start().await?.fork().start().await?;
    assert!(fork.url().starts_with("postgres://ann:s3cret@"));
    assert_eq!(sql(&fork.url(), "select current_user").await?, "ann");
    Ok(())
}

#[rightsize::test]
async fn a_parallel_join_is_not_held_to_the_size_of_dev_shm() -> Outcome {
    let join =
        "create table t as select n, repeat('x', 200) as pad from generate_series(1, 400000) n;
        analyze t; set work_mem = '256MB'; set parallel_setup_cost = 0; set parallel_tuple_cost = 0;
        set enable_mergejoin = off;
        select count(*) from t one join t other using (n) where one.pad = other.pad";
    assert_eq!(sql(&Postgres::builder().start().await?.url(), join).await?, "400000");
    Ok(())
}

/// It has the image's own settings, and so asks for SCRAM.
#[rightsize::test]
async fn the_data_of_a_plain_containers_checkpoint_is_served() -> Outcome {
    let plain = Container::builder(POSTGRES)
        .with_env("POSTGRES_USER", "test")
        .with_env("POSTGRES_PASSWORD", "pâss")
        .with_env("POSTGRES_INITDB_ARGS", "--no-sync --auth-host=scram-sha-256")
        .with_copy_content("create table t as select 7", "/docker-entrypoint-initdb.d/t.sql")
        .with_exposed_port(5432);
    let restored =
        Postgres::builder_from(&plain.start().await?.checkpoint().await?).start().await?;
    assert_eq!(sql(&restored.fork().start().await?.url(), "table t").await?, "7");
    Ok(())
}
