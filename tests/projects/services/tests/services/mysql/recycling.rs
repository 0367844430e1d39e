//! A fork that is made of a used one cannot be told from a new copy.

use anyhow::Result;
use rightsize::modules::{Database, Fork, MariaDb, MySql};
use rightsize::{Container, Exec};
use sqlx::{AssertSqlSafe, Connection, MySqlConnection};

use super::sql;

const SCHEMA: &str = "
    create table parents (id int auto_increment primary key, name varchar(20) unique, weight float);
    create table children (parent int, foreign key (parent) references parents (id) on delete cascade);
    create table audit (note text);
    create table heap (n int) engine MyISAM;
    create table texts (id int primary key, body text, fulltext (body));
    create table large (id int primary key, filler text);
    create table larger like large;
    create table events (n int) partition by hash (n) partitions 2;
    create trigger noted after insert on children for each row insert into audit values ('child');
    create view names as select name from parents;
    create function answer() returns int deterministic return 42;
    insert into parents (name, weight) values ('b', 1.5), ('a', 2.5), (null, 16777216);
    insert into children values (2), (1);
    insert into heap values (3), (1), (2);
    insert into texts values (1, 'green tea'), (2, 'black coffee');
    insert into large values (1, 'same'), (2, repeat('x', 60000));
    insert into large select id + 2, filler from large; insert into large select id + 4, filler from large;
    insert into large select id + 8, filler from large; insert into large select id + 16, filler from large;
    insert into large select id + 32, filler from large;
    insert into larger select * from large; insert into larger values (99, 'more');
    insert into events values (1), (2)";

/// What is put right in a used fork. Some fail after others, which is a trace of its own.
const MENDED: &[&str] = &[
    "insert into parents (name) values ('c')",
    "insert into children values (1)",
    "delete from parents where id = 1",
    "update parents set name = 'NULL' where name is null",
    "update parents set weight = 16777218 where id = 3",
    "begin; insert into parents (name) values ('d'); rollback",
    "delete from children where parent = 2; insert into children values (2); delete from audit limit 1",
    "delete from heap where n = 3",
    "insert into texts values (3, 'tea tea'); delete from texts where id = 3",
    "set timestamp = 1; update large set filler = 'other' where id = 63",
    "rename table large to swapped, larger to large, swapped to larger",
    "truncate events",
    "insert into audit select filler from large; analyze table audit; delete from audit",
    "begin; insert into children select 1 from large, larger; rollback",
    "flush tables with read lock",
    "alter table parents auto_increment = 50",
    "alter table audit add column extra int",
    "create index more on heap (n)",
    "select table_rows, auto_increment from information_schema.tables where table_schema = database()",
];

/// What has it dropped.
const NOT_MENDED: &[&str] = &[
    "create table more (n int)",
    "drop table audit",
    "drop trigger noted",
    "alter algorithm = temptable definer = test view names as select name from parents",
    "drop function answer; create function answer() returns int deterministic return 7",
    "create event later on schedule every 1 hour do delete from parents",
    "alter database collate utf8mb4_bin",
];

const LOOK: &str = "
    select concat_ws(' ', table_name, table_rows, data_length) from information_schema.tables
        where table_schema = database() and table_name in ('audit', 'children') order by table_name;
    select concat_ws(' ', id, quote(name), weight + 0e0) from parents; select * from children; select * from audit;
    select * from events; select round(match (body) against ('tea'), 5) from texts; select @@collation_database;
    insert into parents (name) values ('next'); select last_insert_id(); insert into heap values (9); select * from heap;
    select auto_increment from information_schema.tables where table_schema = database() and table_name = 'parents'";

/// Unlike `name`, this does not keep it from being recycled.
fn name_in_url(fork: &Database) -> String {
    fork.url().rsplit('/').next().unwrap().to_owned()
}

async fn dump(server: &Container, program: &str, fork: &Database) -> Result<String> {
    let command =
        [program, "--user=test", "--routines", "--events", "--skip-comments", &name_in_url(fork)];
    let output = server.exec_with(Exec::new(command).with_env("MYSQL_PWD", "test")).await?;
    Ok(output.check()?)
}

async fn each_next_fork_equals_a_new_copy(
    server: &Container,
    forks: Fork,
    program: &str,
) -> Result<()> {
    let mut fork = forks.clone().start().await?;
    let (expected_dump, expected_look) =
        (dump(server, program, &fork).await?, sql(&fork.url(), LOOK).await?);

    let mut random = fastrand::Rng::with_seed(1);
    let mut deeds = [MENDED, NOT_MENDED].concat();
    random.shuffle(&mut deeds);
    while !deeds.is_empty() {
        // The look has written to it.
        drop(fork);
        fork = forks.clone().start().await?;
        let last = deeds.pop().unwrap();
        let done: Vec<_> = [last]
            .into_iter()
            .chain(deeds.pop_if(|it| MENDED.contains(it) && random.bool()))
            .collect();
        let (url, name) = (fork.url(), name_in_url(&fork));
        let mut lingering = MySqlConnection::connect(&url).await?;
        for deed in done.iter().chain(&["begin; delete from large"]) {
            let outcome = sqlx::raw_sql(AssertSqlSafe(*deed)).execute(&mut lingering).await;
            assert!(outcome.is_ok() || *deed != last, "{deed}: {outcome:?}");
        }
        drop(fork);

        fork = forks.clone().start().await?;
        assert_eq!(name_in_url(&fork) == name, MENDED.contains(&last), "{done:#?}");
        assert!(sqlx::raw_sql("commit").execute(&mut lingering).await.is_err());
        assert!(sql(&url, "do 0").await.is_err());
        assert!(
            dump(server, program, &fork).await? == expected_dump,
            "another dump after {done:#?}"
        );
        assert_eq!(sql(&fork.url(), LOOK).await?, expected_look, "after {done:#?}");
    }
    Ok(())
}

#[rightsize::test]
async fn whatever_a_test_does_on_mysql_the_next_fork_equals_a_new_copy() -> Result<()> {
    let server = MySql::builder().with_init_sql(SCHEMA).start().await?;
    each_next_fork_equals_a_new_copy(&server, server.fork(), "mysqldump").await
}

#[rightsize::test]
async fn whatever_a_test_does_on_mariadb_the_next_fork_equals_a_new_copy() -> Result<()> {
    let own = "create sequence tickets; create table history (n int) with system versioning";
    let server = MariaDb::builder().with_init_sql(SCHEMA).with_init_sql(own).start().await?;
    each_next_fork_equals_a_new_copy(&server, server.fork(), "mariadb-dump").await?;
    let deed = "select nextval(tickets); select count(*) from history for system_time all;
                insert into history values (1); delete from history";
    for _ in 0..2 {
        assert_eq!(sql(&server.fork().start().await?.url(), deed).await?, "1,0");
    }
    Ok(())
}

#[rightsize::test]
async fn a_fork_that_another_login_could_reach_is_not_recycled() -> Result<()> {
    let server = MySql::builder().with_init_sql("create table t (n int)").start().await?;
    let forks = "show databases like 'rz_fork_%'";
    let named = server.fork().start().await?;
    assert_eq!(sql(&server.url(), forks).await?, named.name());
    drop(named);
    assert_eq!(sql(&server.url(), forks).await?, "");

    let visited = server.fork().start().await?;
    let url = format!("{}/{}", server.url().rsplit_once('/').unwrap().0, name_in_url(&visited));
    let _stranger = MySqlConnection::connect(&url).await?;
    drop(visited);
    assert_eq!(sql(&server.url(), forks).await?, "");
    assert_eq!(sql(&server.url(), "select user from mysql.user where user like 'rz%'").await?, "");
    Ok(())
}

#[rightsize::test]
async fn a_fork_is_recycled_though_its_last_session_takes_a_while_to_roll_back() -> Result<()> {
    let init = "create table t (n int)";
    let mysql = MySql::builder().with_init_sql(init).start().await?;
    let mariadb = MariaDb::builder().with_init_sql(init).start().await?;
    let work = "begin; insert into t values (0);".to_owned()
        + &"insert into t select n from t;".repeat(16);
    for forks in [mysql.fork(), mariadb.fork()] {
        let used = forks.clone().start().await?;
        let (name, mut session) =
            (name_in_url(&used), MySqlConnection::connect(&used.url()).await?);
        sqlx::raw_sql(AssertSqlSafe(&*work)).execute(&mut session).await?;
        drop(used);
        let next = forks.start().await?;
        assert_eq!(name_in_url(&next), name);
        assert_eq!(sql(&next.url(), "select count(*) from t").await?, "0");
    }
    Ok(())
}

#[rightsize::test]
async fn a_prepared_transaction_that_a_test_leaves_holds_no_later_one_up() -> Result<()> {
    let server = MySql::builder().with_init_sql("create table t (n int)").start().await?;
    let prepare = "xa start 'left'; insert into t values (1); xa end 'left'; xa prepare 'left'";
    sql(&server.fork().start().await?.url(), prepare).await?;
    let next = server.fork().start().await?;
    sql(&server.url(), "xa commit 'left'").await?;
    assert_eq!(sql(&next.url(), "select count(*) from t").await?, "0");
    Ok(())
}

#[rightsize::test]
async fn a_user_who_cannot_make_accounts_gets_forks_that_are_dropped() -> Result<()> {
    let init = "create table t (n int); revoke create user, insert, delete on *.* from test";
    let server = MariaDb::builder().with_init_sql(init).start().await?;
    let fork = server.fork().start().await?;
    assert_eq!(fork.username(), "test");
    drop(fork);
    assert_eq!(sql(&server.url(), "show databases like 'rz_fork_%'").await?, "");
    Ok(())
}

#[rightsize::test]
async fn forks_and_their_logins_survive_a_restart() -> Result<()> {
    let init = "create table t (n int); insert into t values (1)";
    let server = MySql::builder().with_init_sql(init).start().await?;
    let (held, used) = (server.fork().start().await?, server.fork().start().await?);
    let name = name_in_url(&used);
    sql(&used.url(), "update t set n = 2").await?;
    drop(used);
    server.restart().await?;
    assert_eq!(sql(&held.url(), "select n from t").await?, "1");
    assert_eq!(
        sql(&server.fork().start().await?.url(), "select n from t; select database()").await?,
        format!("1,{name}")
    );
    Ok(())
}
