//! Init scripts that depend on the clock, on the server's settings, or on files that change.

use std::fs;

use rightsize::modules::{Postgres, PostgresBuilder};
use rightsize::{Container, Wait};

use crate::modules::{Outcome, sql};
use crate::support::{assert_mentions, unique};

const TOKEN: &str = "create table token as select random();";

/// Whether a second start has run the scripts again.
async fn are_repeated(builder: PostgresBuilder) -> Outcome<bool> {
    let token = async || sql(&builder.clone().start().await?.url(), "table token").await;
    Ok(token().await? != token().await?)
}

/// No earlier run has cached them.
fn scripts(script: &str) -> PostgresBuilder {
    Postgres::builder()
        .with_init_sql(format!("-- {}\n{TOKEN}", unique("run")))
        .with_init_sql(script)
}

#[rightsize::test]
async fn scripts_that_read_the_clock_run_at_each_start() -> Outcome {
    for script in [
        "create table t as select now() + interval '15 s'",
        "create table t (id int, at timestamptz default current_timestamp); insert into t values (1)",
        "create table t (day date); insert into t values ('Tomorrow')",
        "create table t as select 1 as id; alter table t add year int default extract(year from now())",
        "create table t (at timestamptz);
         create function stamp() returns trigger language plpgsql as
             $$ begin new.at = clock_timestamp(); return new; exception when others then return new; end $$;
         create trigger stamp before insert on t for each row execute function stamp();
         insert into t values (null)",
        "\\set ON_ERROR_STOP off\ncreate table t (at timestamptz default now()); insert into t default values",
        "create function try(text) returns date language plpgsql as
             $$ begin return $1::date; exception when others then return null; end $$;
         create table t as select try('today')",
        "\\set second `date +%s`\ncreate table t as select :second",
    ] {
        assert!(are_repeated(scripts(script)).await?, "{script}");
    }
    Ok(())
}

#[rightsize::test]
async fn scripts_that_only_mention_the_clock_start_warm() -> Outcome {
    let script = "
        -- Create extension for UUIDs
        create role app; create extension pgcrypto; create extension moddatetime;
        create table program as select age(date '2020-01-01', date '2010-01-01'); table program;
        create type due as enum ('today', 'later');
        create table t (
            id uuid primary key default gen_random_uuid(), note varchar(7), due due, age int,
            created timestamptz not null default now(), updated timestamp default current_timestamp(3)
        );
        create function touch() returns trigger language plpgsql as
            $$ begin new.updated = now(); return new; end $$;
        create trigger touch before update on t for each row execute function touch();
        create view recent as select * from t where created > current_date - 7;
        insert into t (note, due, created, updated) values ('buy now', 'today', '2020-01-01', null);
        create table empty (); alter table empty add at timestamptz default now()";
    assert!(!are_repeated(scripts(script)).await?);
    Ok(())
}

#[rightsize::test]
async fn a_script_that_the_image_runs_is_held_to_the_same() -> Outcome {
    let declares = "create table t (id int, at timestamptz default now());";
    for (name, script, own, is_repeated) in [
        ("1.sql", "create table t as select 1;", "", false),
        ("1.sql", "create table t as select now();", "", true),
        ("1.sql", declares, "insert into t values (1)", true),
        ("1.sh", "date >/tmp/day", "", true),
    ] {
        let builder =
            scripts(own).with_copy_content(script, format!("/docker-entrypoint-initdb.d/{name}"));
        assert_eq!(are_repeated(builder).await?, is_repeated, "{script}");
    }
    Ok(())
}

#[rightsize::test]
async fn alter_system_applies_whether_the_state_is_cached_or_not() -> Outcome {
    let builder = scripts(
        "alter system set wal_level = logical; ALTER SYSTEM SET max_connections TO 20;
         alter system set work_mem = '7MB'",
    );
    let seeded = builder.clone().seed(async |postgres: Postgres| {
        sql(&postgres.url(), "alter system set max_wal_senders = 3").await.map(drop)
    });
    let never_cached = builder.clone().with_mapped_ports(|builder, _| builder);
    for (builder, senders) in
        [(never_cached, 10), (builder.clone(), 10), (builder, 10), (seeded, 3)]
    {
        let fork = builder.start().await?.fork().start().await?;
        let show =
            "show wal_level; show max_connections; show work_mem; show fsync; show max_wal_senders";
        assert_eq!(sql(&fork.url(), show).await?, format!("logical,20,7MB,off,{senders}"));
    }
    Ok(())
}

#[rightsize::test]
async fn a_setting_that_ours_would_override_applies_or_is_refused() -> Outcome {
    let file = "listen_addresses = '*'\nmax_connections = 31";
    let configured = Postgres::builder().with_copy_content(file, "/etc/own.conf");
    let postgres = configured.with_command(["-c", "config_file=/etc/own.conf"]).start().await?;
    assert_eq!(sql(&postgres.url(), "show max_connections").await?, "31");

    let seeded = Postgres::builder().seed(async |postgres: Postgres| {
        sql(&postgres.url(), "alter system set max_connections = 20").await.map(drop)
    });
    assert_mentions(seeded.start().await.unwrap_err(), ["`max_connections=20`", "with_command"]);
    Ok(())
}

#[rightsize::test]
async fn the_script_that_is_hashed_is_the_one_that_runs() -> Outcome {
    let file = tempfile::NamedTempFile::new()?;
    let script = |name: &str| format!("-- {}\ncreate table t as select '{name}'", unique("run"));
    fs::write(&file, script("hashed"))?;
    let (path, edit) = (file.path().to_owned(), script("edited"));
    let edit = Wait::for_condition("the edit", move |_: Container| {
        let written = fs::write(&path, &edit);
        async { Ok(written.map(|()| true)?) }
    });
    let builder = Postgres::builder().with_init_path(&file).waiting_for(edit);
    assert_eq!(sql(&builder.clone().start().await?.url(), "table t").await?, "hashed");
    assert_eq!(sql(&builder.start().await?.url(), "table t").await?, "edited");
    Ok(())
}
