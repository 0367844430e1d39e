//! MySQL and MariaDB. sqlx is built without TLS and RSA, as it is by default.

mod recycling;

use anyhow::Result;
use futures_util::{StreamExt, TryStreamExt, stream};
use rightsize::modules::{Database, MariaDb, MySql};
use rightsize::{Error, Network, containers};
use sqlx::{AssertSqlSafe, Connection, MySqlConnection, Row};

use crate::{assert_reachable, new_seed_key};

const MIGRATIONS: &str = "tests/services/mysql/migrations";

/// The first column of the rows, joined by commas.
pub(crate) async fn sql(url: &str, sql: &str) -> Result<String> {
    let mut connection = MySqlConnection::connect(url).await?;
    let rows = sqlx::raw_sql(AssertSqlSafe(sql)).fetch_all(&mut connection).await?;
    Ok(rows.iter().map(|row| row.get_unchecked::<&str, _>(0)).collect::<Vec<_>>().join(","))
}

/// The tests that hold for both servers.
macro_rules! suite {
    ($Server:ident) => {
        use super::*;

        containers! {
            #[shared]
            Net: Network = Network::new();

            #[shared]
            Server(net: &Net): $Server = $Server::builder()
                .with_network(net)
                .with_init_path(MIGRATIONS)
                .seed(async |server: $Server| {
                    sql(&server.url(), "insert into orders (product) values (1)").await?;
                    Ok(())
                });

            Db(server: &Server): Database = server.fork();
            Other(server: &Server): Database = server.fork();
        }

        #[rightsize::test]
        async fn a_fork_is_a_whole_and_private_copy(db: &Db, other: &Other) -> Result<()> {
            sql(&db.url(), "insert into orders (product) values (1)").await?;
            for (query, ours, theirs) in [
                ("select concat(id, note) from orders", "1stamped,2stamped", "1stamped"),
                ("select name from sold", "thé 🍵,thé 🍵", "thé 🍵"),
                ("select order_count()", "2", "1"),
                ("select hex(photo) from products", "00FF270A5C", "00FF270A5C"),
                ("select @@collation_database", "utf8mb4_bin", "utf8mb4_bin"),
            ] {
                assert_eq!(sql(&db.url(), query).await?, ours);
                assert_eq!(sql(&other.url(), query).await?, theirs);
            }
            let orphan = sql(&db.url(), "insert into orders (product) values (7)").await;
            assert!(orphan.unwrap_err().to_string().contains("foreign key"));
            Ok(())
        }

        #[rightsize::test]
        async fn a_tests_own_sql_runs_in_its_fork(db: &Db, other: &Other) -> Result<()> {
            assert!(db.url().contains(&format!("{}:{}@{}:{}", db.username(), db.password(), db.host(), db.port())));
            db.execute("insert into orders (product) values (1); do 0").await?;
            db.execute_path("tests/services/mysql/birds/main.sql").await?;
            assert_eq!(sql(&db.url(), "select order_count() union all select count(*) > 0 from birds").await?, "2,1");
            assert_eq!(sql(&other.url(), "select order_count()").await?, "1");
            let error = db.execute("do 0;\ndo nope").await.unwrap_err().to_string();
            assert!(error.contains("at line 2") && error.contains(db.name()), "{error}");
            Ok(())
        }

        #[rightsize::test]
        async fn later_writes_reach_no_fork(net: &Net, server: &Server) -> Result<()> {
            sql(&server.url(), "insert into orders (product) values (1)").await?;
            let fork = server.fork().start().await?;
            assert_eq!(sql(&fork.url(), "select order_count()").await?, "1");
            assert_reachable(net, &server.url(), &server.internal_url()?).await?;
            assert_reachable(net, &fork.url(), &fork.internal_url()?).await
        }

        #[rightsize::test]
        async fn the_last_drop_removes_a_fork_in_mid_transaction(server: &Server) -> Result<()> {
            let fork = server.fork().start().await?;
            let exists = format!("show databases like '{}'", fork.name());
            let mut busy = MySqlConnection::connect(&fork.url()).await?;
            sqlx::raw_sql("begin; delete from orders").execute(&mut busy).await?;
            drop(fork.clone());
            assert_eq!(sql(&server.url(), &exists).await?, fork.name());
            drop(fork);
            assert_eq!(sql(&server.url(), &exists).await?, "");
            Ok(())
        }

        #[rightsize::test]
        async fn forks_are_made_side_by_side(server: &Server) -> Result<()> {
            let use_one = async |n| {
                let fork = server.fork().start().await?;
                let script = format!("update orders set note = {n}; select note from orders");
                assert_eq!(sql(&fork.url(), &script).await?, format!("{n}"));
                anyhow::Ok(())
            };
            stream::iter(0..8).map(use_one).buffer_unordered(8).try_collect().await
        }

        #[rightsize::test]
        async fn a_warm_start_has_the_login_the_seed_and_the_template() -> Result<()> {
            let key = new_seed_key();
            for order in ["tea", "coffee"] {
                let seed = move |server: $Server| async move {
                    sql(&server.url(), &format!("insert into t values ('{order}')")).await?;
                    Ok(())
                };
                let server = $Server::builder()
                    .with_username("ann@shop")
                    .with_password("p:a/s%s #$1")
                    .with_database("my-shop")
                    .with_command(["--max-connections=77"])
                    .with_init_sql("create table t (name text)")
                    .seed(seed)
                    .with_seed_key(&key)
                    .start()
                    .await?;
                let about = "select name from t; select database(); select @@max_connections";
                assert_eq!(sql(&server.url(), about).await?, "tea,my-shop,77");
                let fork = server.fork().start().await?;
                assert_eq!(sql(&fork.url(), "select name from t").await?, "tea");
                assert!(sql(&server.url().replace("p%3A", "q"), "do 1").await.is_err());
            }
            Ok(())
        }

        #[rightsize::test]
        async fn an_option_file_is_honoured_or_refused() -> Result<()> {
            let file = "[mysqld]\r\nmax_connections = 33\r\nperformance_schema = 0\r\nwait_timeout = 99\r\n";
            let builder = $Server::builder().with_copy_content(file, "/etc/mysql/my.cnf");
            let error = format!("{:#}", anyhow::Error::from(builder.clone().start().await.unwrap_err()));
            assert!(error.contains(r#"add ["--max_connections=33"] to the words"#), "{error}");
            let server = builder.with_command(["--max_connections=33"]).start().await?;
            let settings = "select @@max_connections; select @@wait_timeout";
            assert_eq!(sql(&server.url(), settings).await?, "33,99");
            Ok(())
        }

        #[rightsize::test]
        async fn a_routine_that_names_the_database_works_on_its_fork() -> Result<()> {
            let script = "create table t (note text); create table audit (note text);
                create trigger log after insert on t for each row insert into `test`.audit values ('test.t');
                create procedure fill() insert into test.`t` values ('a@test.t')";
            let server = $Server::builder().with_init_sql(script).start().await?;
            let (fork, rows) = (server.fork().start().await?, "select * from t; select * from audit");
            sql(&fork.url(), "call fill()").await?;
            assert_eq!(sql(&fork.url(), rows).await?, "a@test.t,test.t");
            assert_eq!(sql(&server.url(), rows).await?, "");
            Ok(())
        }

        #[rightsize::test]
        async fn a_script_brings_its_files_and_a_password_may_come_from_one() -> Result<()> {
            let server = $Server::builder()
                .with_init_path("tests/services/mysql/birds/main.sql")
                .with_copy_content("from a file\n", "/run/secrets/password")
                .with_env("MYSQL_PASSWORD_FILE", "/run/secrets/password");
            let fork = server.start().await?.fork().start().await?;
            assert!(fork.url().contains(":from%20a%20file@"));
            assert_eq!(sql(&fork.url(), "select name from birds").await?, "owl,wren");
            Ok(())
        }

        #[rightsize::test]
        async fn work_that_would_be_lost_is_an_error() {
            for (script, complaint) in [
                ("create table t (n int); begin; insert into t values (1)", "a transaction open"),
                ("create database shop; use shop; create table t (n int)", "database `shop`"),
            ] {
                let error = $Server::builder().with_init_sql(script).start().await.unwrap_err();
                assert!(error.to_string().contains(complaint), "{error}");
            }
        }

        #[rightsize::test]
        async fn a_failed_script_is_named_with_its_line() {
            let builder = $Server::builder().with_username("root").with_init_sql("do 1");
            let error =
                builder.with_init_sql("do 1;\ndrop table missing").start().await.unwrap_err();
            let message = error.to_string();
            assert!(
                message.contains("init script 2 failed: ERROR 1051 (42S02) at line 2"),
                "{message}"
            );
        }
    };
}

mod on_mysql {
    suite!(MySql);

    #[rightsize::test]
    async fn a_login_that_the_image_would_misread_is_refused() {
        for builder in [
            MySql::builder().with_password("secret'; drop user root; --"),
            MySql::builder().with_password(""),
            MySql::builder().with_env("MYSQL_ROOT_PASSWORD", "secret\\"),
            MySql::builder().with_username("ann\n"),
            MySql::builder().with_database("a`b"),
            MySql::builder().with_database("--all-databases"),
        ] {
            let error = builder.start().await.unwrap_err();
            assert!(matches!(error, Error::InvalidInput { .. }), "{error}");
            assert!(!error.to_string().contains("secret"), "{error}");
        }
    }
}

mod on_mariadb {
    suite!(MariaDb);

    #[rightsize::test]
    async fn a_restored_server_forks_with_sequences_of_its_own() -> Result<()> {
        let original = MariaDb::builder()
            .with_username("root")
            .with_env("MARIADB_PASSWORD", "other")
            .with_init_sql("create sequence s; create table t (id int default nextval(s))")
            .start()
            .await?;
        let checkpoint = original.checkpoint().await?;
        let restored = MariaDb::builder_from(&checkpoint).start().await?;
        assert!(restored.url().starts_with("mysql://root:other@"));
        for _ in 0..2 {
            let fork = restored.fork().start().await?;
            assert_eq!(sql(&fork.url(), "insert into t values (); select id from t").await?, "1");
        }
        Ok(())
    }
}
