//! sqlx's and Diesel's own migrators as the judges of ours. Each must find nothing to do in a fork, and
//! must itself make the same of an empty database.

use std::fs;
use std::path::Path;

use anyhow::{Result, anyhow};
use diesel::backend::Backend;
use diesel::{Connection as _, MysqlConnection};
use diesel_migrations::{FileBasedMigrations, MigrationHarness};
use rightsize::modules::{MariaDb, MySql, Postgres};
use rightsize::{Container, Exec};
use sqlx::migrate::{Migrator, ResolveConfig, ResolveWith};
use sqlx::{Connection as _, MySqlConnection, PgConnection};
use tempfile::TempDir;

use crate::mysql::sql;

fn folder(files: &[(&str, &str)]) -> Result<TempDir> {
    let dir = TempDir::new()?;
    for (name, text) in files {
        let path = dir.path().join(name);
        fs::create_dir_all(path.parent().unwrap_or(dir.path()))?;
        fs::write(path, text)?;
    }
    Ok(dir)
}

/// How many migrations Diesel has found to run.
fn run_diesel<Db: Backend>(mut connection: impl MigrationHarness<Db>, dir: &Path) -> Result<usize> {
    let migrations = FileBasedMigrations::from_path(dir)?;
    Ok(connection.run_pending_migrations(migrations).map_err(|error| anyhow!(error))?.len())
}

fn beside(url: &str, database: &str) -> String {
    format!("{}/{database}", url.rsplit_once('/').unwrap_or_default().0)
}

/// All that a database holds, once `forget` has made the times equal.
async fn pg_dump(server: &Container, database: &str, forget: &str) -> Result<String> {
    let script = r#"psql -U test -qc "$1" "$0" && pg_dump -U test "$0" | grep -v 'restrict '"#;
    Ok(server.exec(["sh", "-c", script, database, forget]).await?.check()?)
}

async fn with_empty_twin(
    builder: rightsize::modules::PostgresBuilder,
) -> Result<(Postgres, String)> {
    let server = builder.with_init_sql("create database theirs").start().await?;
    let url = beside(&server.url(), "theirs");
    Ok((server, url))
}

#[rightsize::test]
async fn sqlx_on_postgres() -> Result<()> {
    let dir = folder(&[
        ("01_it's_a_\\_table.up.sql", "create table t (n int, zone text);\r\n-- é\r\n"),
        ("01_it's_a_\\_table.down.sql", "drop table t"),
        ("2_index.sql", "-- no-transaction\ncreate index concurrently on t (n)"),
        ("3_path.sql", "create schema app; set search_path = app, public; lock t"),
        ("4_empty.sql", ""),
        (
            "5_own_commit.sql",
            "begin; insert into t select count(*), current_setting('timezone') from _sqlx_migrations; commit;",
        ),
        (
            "10_in_app.sql",
            "create table u as select (array[1, 2])[1:ON_ERROR_STOP] from (select 2 on_error_stop) it",
        ),
        ("old/0_retired.sql", "nonsense"),
    ])?;
    let builder = Postgres::builder().with_env("TZ", "Asia/Tokyo").with_sqlx_migrations(&dir);
    let (server, theirs) = with_empty_twin(builder).await?;
    let (fork, migrator) = (server.fork().start().await?, Migrator::new(dir.path()).await?);
    let forget = "update _sqlx_migrations set installed_on = 'epoch', execution_time = 0";
    let ours = pg_dump(&server, fork.name(), forget).await?;
    for (url, database) in [(fork.url(), fork.name()), (theirs, "theirs")] {
        migrator.run(&mut PgConnection::connect(&url).await?).await?;
        assert_eq!(pg_dump(&server, database, forget).await?, ours);
    }
    assert!(ours.contains("CREATE TABLE app.u"), "{ours}");
    Ok(())
}

#[rightsize::test]
async fn sqlx_with_its_settings() -> Result<()> {
    let settings = "[migrate]\r\ncreate-schemas = ['app']\r\ntable-name = 'app.applied'\r\n\
                    ignored-chars = [\r\n\"\\r\", \"\\uFEFF\"]";
    let migration = ("db/migrations/1_t.sql", "\u{feff}create table app.t (n int);\r\n");
    let dir = folder(&[("sqlx.toml", settings), migration])?;
    let migrations = dir.path().join("db/migrations");
    let server = Postgres::builder().with_sqlx_migrations(&migrations).start().await?;

    let mut config = ResolveConfig::new();
    config.ignore_chars(['\r', '\u{feff}']);
    let mut migrator = Migrator::new(ResolveWith(migrations, config)).await?;
    migrator.dangerous_set_table_name("app.applied");
    Ok(migrator.run(&mut PgConnection::connect(&server.url()).await?).await?)
}

#[rightsize::test]
async fn diesel_on_postgres() -> Result<()> {
    let dir = folder(&[
        ("00000000000000_setup/up.sql", "create table t (n int); create schema app; lock t"),
        ("00000000000000_setup/down.sql", "drop table t"),
        ("2019-08-09-101112_path/up.sql", "set search_path = app; create table u ()"),
        ("20200101000000_index/up.sql", "create index concurrently on t (n)"),
        ("20200101000000_index/metadata.toml", "run_in_transaction = false"),
        (
            "2025-01-01-000000-0000_after/up.sql",
            "create table v as select current_setting('timezone')",
        ),
        ("9_it's_last/up.sql", "alter table v add n int"),
        ("one_off.sql", "nonsense"),
    ])?;
    let builder = Postgres::builder().with_env("TZ", "Asia/Tokyo").with_diesel_migrations(&dir);
    let (server, theirs) = with_empty_twin(builder).await?;
    let fork = server.fork().start().await?;
    assert_eq!(run_diesel(diesel::PgConnection::establish(&fork.url())?, dir.path())?, 0);
    assert_eq!(run_diesel(diesel::PgConnection::establish(&theirs)?, dir.path())?, 5);
    let forget = "update __diesel_schema_migrations set run_on = 'epoch'";
    assert_eq!(
        pg_dump(&server, fork.name(), forget).await?,
        pg_dump(&server, "theirs", forget).await?
    );
    Ok(())
}

/// One server for both tools, since a start takes seconds.
macro_rules! both_tools_on {
    ($name:ident, $Server:ident, $dump:literal) => {
        #[rightsize::test]
        async fn $name() -> Result<()> {
            let trigger = "create table t (n int, note text);\r\n\
                           create trigger noted before insert on t for each row begin\r\n\
                           set new.note = 'a;\r\n' || @carried; -- a comment\r\n end; -- and a last";
            let sqlx = folder(&[
                ("1_it's_é.sql", trigger),
                ("2_set.sql", "-- no-transaction\nset @carried = 'b'"),
                ("10_row.sql", "insert into t (n) values (1);\n"),
            ])?;
            let diesel = folder(&[("2020-01-01_u/up.sql", "create table u (n int); insert into u values (2)")])?;
            let server = $Server::builder().with_sqlx_migrations(&sqlx).with_diesel_migrations(&diesel);
            let server = server.start().await?;
            let (fork, theirs) = (server.fork().start().await?, beside(&server.url(), "theirs"));
            sql(&server.url(), "create database theirs").await?;

            let mut dumps = Vec::new();
            for (url, database, pending) in [(fork.url(), fork.name(), 0), (theirs, "theirs", 1)] {
                Migrator::new(sqlx.path()).await?.run(&mut MySqlConnection::connect(&url).await?).await?;
                assert_eq!(run_diesel(MysqlConnection::establish(&url)?, diesel.path())?, pending);
                let forget = "update _sqlx_migrations set installed_on = '2000-01-01', execution_time = 0;
                              update __diesel_schema_migrations set run_on = '2000-01-01'";
                sql(&url, forget).await?;
                let dump = Exec::new([$dump, "--user=test", "--skip-comments", "--hex-blob", database]);
                let dump = server.exec_with(dump.with_env("MYSQL_PWD", "test")).await?.check()?;
                dumps.push(dump.replace(database, ""));
            }
            assert_eq!(dumps[0], dumps[1]);
            assert!(dumps[0].contains(r"(1,'a;\r\nb')"), "{}", dumps[0]);

            let broken = folder(&[("1_a.sql", "do 1;\ndo 2;\n"), ("2_b.sql", "\n\ndo 1; do nope"), ("3_c.sql", "do 1")])?;
            let error = $Server::builder().with_sqlx_migrations(&broken).start().await.unwrap_err().to_string();
            assert!(error.contains("2_b.sql` failed") && error.contains("'nope'"), "{error}");
            Ok(())
        }
    };
}

both_tools_on!(both_on_mysql, MySql, "mysqldump");
both_tools_on!(both_on_mariadb, MariaDb, "mariadb-dump");
