//! Init scripts as tools write them and people save them.

use std::fs;
use std::io::Write;

use flate2::write::GzEncoder;
use rightsize::Error;
use rightsize::modules::{Postgres, PostgresBuilder};
use tempfile::TempDir;

use super::{Outcome, sql};
use crate::support::assert_mentions;

pub(super) fn folder(files: &[(&str, &str)]) -> TempDir {
    let dir = TempDir::new().unwrap();
    for (name, text) in files {
        let path = dir.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        if name.ends_with(".gz") {
            let mut packer = GzEncoder::new(fs::File::create(path).unwrap(), Default::default());
            packer.write_all(text.as_bytes()).unwrap();
        } else {
            fs::write(path, text).unwrap();
        }
    }
    dir
}

fn with_folder(dir: &TempDir) -> PostgresBuilder {
    Postgres::builder().with_init_path(dir)
}

async fn in_a_fork(builder: PostgresBuilder, query: &str) -> Outcome<String> {
    sql(&builder.start().await?.fork().start().await?.url(), query).await
}

async fn refusal(files: &[(&str, &str)]) -> Error {
    with_folder(&folder(files)).start().await.unwrap_err()
}

#[rightsize::test]
async fn migrations_run_in_order_however_they_were_saved() -> Outcome {
    let dir = tempfile::tempdir()?;
    fs::write(dir.path().join("1_table.sql"), "\u{feff}create table steps (n text);\r\n\r\n")?;
    fs::write(dir.path().join("2_rows.up.SQL"), "copy steps from stdin;\r\né\r\n\\.")?;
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
async fn each_of_many_scripts_has_its_own_session_and_its_own_text() -> Outcome {
    let dir = folder(&[("0.sql", "create table t (n serial, word text); select 1")]);
    let text = "'; $(exit) `exit` \\n %s \"é";
    for n in 1..=205 {
        let script = format!(
            "create temp table own (); insert into t (word) values ($${text}$$); set search_path = ''"
        );
        fs::write(dir.path().join(format!("{n}_step.sql")), script)?;
    }
    let postgres = with_folder(&dir).start().await?;
    let rows = sql(&postgres.url(), "select count(*) || word from t group by word").await?;
    assert_eq!(rows, format!("205{text}"));
    assert_eq!(postgres.exec(["ls", "/tmp"]).await?.check()?, "");

    for (broken, complaint) in [
        ("\nselect 'unended", "2.sql` failed: line 2"),
        ("begin; select 1", "2.sql` leaves a transaction open"),
    ] {
        let files = [("1.sql", "select 1"), ("2.sql", broken), ("3.sql", "select 3 -- '")];
        assert_mentions(refusal(&files).await, [complaint]);
    }
    Ok(())
}

#[rightsize::test]
async fn diesels_migrations_run_in_its_order_and_its_transactions() -> Outcome {
    let dir = folder(&[
        ("20160304050607_a/up.sql", "create table t (step text)"),
        ("20160304050607_a/down.sql", "drop table t"),
        ("2019-08-09-101112_b/up.sql", "lock table t; insert into t values ('b')"),
        ("2020-01-01-000000-0000_c/up.sql", "create index concurrently on t (step)"),
        ("2020-01-01-000000-0000_c/metadata.toml", "run_in_transaction = false"),
        ("backfill.sql", "select from gone"),
    ]);
    assert_eq!(in_a_fork(with_folder(&dir), "table t").await?, "b");
    Ok(())
}

#[rightsize::test]
async fn flyways_callbacks_run_in_their_places() -> Outcome {
    let dir = folder(&[
        ("afterMigrate.sql", "grant select on all tables in schema public to app"),
        ("beforeMigrate.sql", "create role app; create role maker superuser"),
        ("beforeEachMigrate.sql", "set local role maker"),
        ("tables/V1__one.sql", "create table one ()"),
        ("more/V1_1__two.sql", "create table two () inherits (one)"),
    ]);
    let rights = "select relowner::regrole || ' ' || has_table_privilege('app', oid, 'select')
                  from pg_class where relname = 'two'";
    assert_eq!(in_a_fork(with_folder(&dir), rights).await?, "maker true");
    Ok(())
}

#[rightsize::test]
async fn a_file_brings_what_it_includes_and_copies_and_they_count_in_the_key() -> Outcome {
    let dir = folder(&[
        ("db/main.sql", "\\ir parts/birds.sql\r\n\\copy birds from 'rows/some birds.csv' csv\r\n"),
        ("db/parts/birds.sql", "\u{feff}create table birds (name text);\n\\ir ../../more.sql.gz"),
        ("more.sql.gz", "insert into birds values ('owl')"),
        ("db/rows/some birds.csv", "\u{feff}wren\r\n"),
        ("db/secret.sh", "never sent"),
    ]);
    let builder = || Postgres::builder().with_init_path(dir.path().join("db/main.sql"));
    assert_eq!(in_a_fork(builder(), "table birds").await?, "owl,wren");

    fs::write(dir.path().join("db/rows/some birds.csv"), "tit")?;
    let postgres = builder().start().await?;
    assert_eq!(sql(&postgres.url(), "table birds").await?, "owl,tit");
    assert_eq!(postgres.exec(["ls", "/tmp"]).await?.check()?, "");

    fs::write(dir.path().join("db/parts/birds.sql"), "\n\nselect from missing;")?;
    assert_mentions(builder().start().await.unwrap_err(), ["birds.sql` failed: line 3"]);
    Ok(())
}

#[rightsize::test]
async fn a_file_that_is_missing_or_ambiguous_is_named() -> Outcome {
    let missing = [("a.sql", "\\set dir parts\n\\ir :dir/b.inc"), ("parts/b.inc", "select 1")];
    assert_mentions(refusal(&missing).await, ["b.inc", "looked for in the container"]);

    let dir = folder(&[("here.csv", "here"), ("there.csv", "there")]);
    let here = dir.path().join("here.csv").display().to_string();
    let script = format!("create table t (word text); copy t from '{here}'");
    let with = |copy| {
        Postgres::builder().with_init_sql(&script).with_copy_file(dir.path().join(copy), &here)
    };
    assert_mentions(with("there.csv").start().await.unwrap_err(), [&*here, "or the container's"]);
    assert_eq!(in_a_fork(with("here.csv"), "table t").await?, "here");
    Ok(())
}

#[rightsize::test]
async fn a_migration_that_its_transaction_breaks_says_so_warm_or_cold() -> Outcome {
    let script = "create table a (n int primary key);
                  create table b (n int references a initially deferred);
                  insert into a values (1); insert into b values (1); create index on b (n);";
    let dir = folder(&[("1_init.sql", script)]);
    Postgres::builder().with_init_path(dir.path().join("1_init.sql")).start().await?;
    assert_mentions(with_folder(&dir).start().await.unwrap_err(), ["`-- no-transaction`"]);
    let dir = folder(&[("1_init.sql", &format!("-- no-transaction\n{script}"))]);
    assert_eq!(in_a_fork(with_folder(&dir), "table b").await?, "1");
    Ok(())
}

#[rightsize::test]
async fn packed_scripts_run_and_other_set_up_is_named() -> Outcome {
    let mut files = vec![
        ("1.sql", "create table t (n int); create table scratch (); drop table scratch"),
        ("2.sql.gz", "insert into t values (2)"),
        ("README.md", "# Migrations"),
    ];
    assert_eq!(in_a_fork(with_folder(&folder(&files)), "table t").await?, "2");
    files.push(("3.sh", "psql"));
    assert_mentions(refusal(&files).await, ["3.sh`", "in a seed"]);
    Ok(())
}

#[rightsize::test]
async fn work_that_is_undone_or_uncommitted_is_an_error_that_names_the_file() {
    let undone = [("up/t.sql", "create table t ()"), ("withdraw/t.sql", "drop table t")];
    assert_mentions(refusal(&undone).await, ["none of the tables", "withdraw/t.sql`", "a seed"]);
    let in_one = [("1_t.sql", "create table t ();\n-- and back\ndrop schema public cascade;")];
    assert_mentions(refusal(&in_one).await, ["none of the tables", "1_t.sql`"]);
    let down_first = [("001_init.sql", "create table t ()"), ("001_init_down.sql", "drop table t")];
    assert_mentions(
        refusal(&down_first).await,
        ["001_init_down.sql` is named as a way down", "a seed"],
    );
    let by_variable = [("a.sql", "\\set db postgres\n\\c :db\ncreate table t ()")];
    assert_mentions(refusal(&by_variable).await, ["none of the tables", "a.sql`"]);
    for text in ["begin; create table t ()", "\\set AUTOCOMMIT off\ncreate table t ();"] {
        assert_mentions(
            refusal(&[("1_t.sql", text)]).await,
            ["1_t.sql` leaves a transaction open"],
        );
    }
}

#[rightsize::test]
async fn a_dump_of_another_database_names_it_and_loads_as_the_hint_says() -> Outcome {
    let source = Postgres::builder().with_database("my shop");
    let source = source.with_init_sql("create table t as select 7").start().await?;
    for option in ["--no-comments", "--clean"] {
        let dump = source.exec(["pg_dump", "-U", "test", "--create", option, "my shop"]).await?;
        let dir = folder(&[("dump.sql", &dump.check()?)]);
        let error = with_folder(&dir).start().await.unwrap_err();
        assert_mentions(error, ["dump.sql`", r#"`with_database("my shop")`"#]);
        let builder = Postgres::builder().with_database("my shop").with_init_sql("create role a");
        assert_eq!(in_a_fork(builder.with_init_path(&dir), "table t").await?, "7");
    }
    let not_entered = [("a.sql", "create database test; create table t ()")];
    let not_empty = [("a.sql", "create table t ()"), ("b.sql", "create database test;\n\\c test")];
    for files in [&not_entered[..], &not_empty] {
        assert_mentions(refusal(files).await, ["already exists", "`create database` out"]);
    }
    let both = "create table t (); create database b;\n\\connect b\ncreate table t ()";
    assert_eq!(in_a_fork(with_folder(&folder(&[("both.sql", both)])), "table t").await?, "");
    Ok(())
}

#[rightsize::test]
async fn a_missing_role_has_a_remedy_and_a_default_role_does_no_harm() -> Outcome {
    let dump = folder(&[("dump.sql", "create table t (); alter table t owner to postgres")]);
    let error = with_folder(&dump).start().await.unwrap_err();
    assert_mentions(error, [r#"`with_init_sql("create role \"postgres\"")`"#, "--no-owner"]);

    let builder = Postgres::builder().with_init_sql("create role \"postgres\"");
    let builder = builder
        .with_init_path(&dump)
        .with_init_sql("create role app; alter role test set role = app");
    assert_eq!(in_a_fork(builder, "select current_user").await?, "app");
    Ok(())
}
