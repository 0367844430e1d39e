//! `with_sqlx_migrations` and `with_diesel_migrations`. The `services` pass has those tools judge them.

use rightsize::modules::Postgres;

use super::scripts::folder;
use super::{Outcome, sql};
use crate::support::{assert_mentions, unique};

#[rightsize::test]
async fn they_start_warm_until_one_changes_or_reads_the_clock() -> Outcome {
    let mark = unique("run");
    let token = async |value: &str| {
        let text = format!(
            "-- {mark}\ncreate table t as select {value}; create table u (at date default now())"
        );
        let dir = folder(&[("1_t.sql", &text)]);
        let server = Postgres::builder().with_sqlx_migrations(&dir).start().await?;
        sql(&server.url(), "table t").await
    };
    let first = token("random()").await?;
    assert_eq!(token("random()").await?, first);
    assert_ne!(token("random() ").await?, first);
    assert_ne!(token("now()").await?, token("now()").await?);
    Ok(())
}

#[rightsize::test]
async fn what_a_dump_has_applied_is_left_out() -> Outcome {
    let dir = folder(&[
        ("1_a/up.sql", "create table t (n int)"),
        ("2_b/up.sql", "insert into t values (2)"),
    ]);
    let dump = "create table t (n int);
                create table __diesel_schema_migrations (version varchar(50), run_on timestamp);
                insert into __diesel_schema_migrations values ('1')";
    let server =
        Postgres::builder().with_init_sql(dump).with_diesel_migrations(&dir).start().await?;
    assert_eq!(sql(&server.url(), "table t; table __diesel_schema_migrations").await?, "2,1,2");

    let [before, after] = ["select 1", "select 2"].map(|text| folder(&[("1_a.sql", text)]));
    let both = Postgres::builder().with_sqlx_migrations(&before).with_sqlx_migrations(&after);
    assert_mentions(
        both.start().await.unwrap_err(),
        ["1_a.sql` was applied before with another text"],
    );
    Ok(())
}

#[rightsize::test]
async fn a_failure_names_the_file_the_line_and_the_tools_remedy() {
    let index = "create table t (n int);\ncreate index concurrently on t (n)";
    let dir = folder(&[("1_a/up.sql", index)]);
    let error = Postgres::builder().with_diesel_migrations(&dir).start().await.unwrap_err();
    assert_mentions(error, ["up.sql` failed: line 2:", "`run_in_transaction = false`"]);

    for (text, facts) in [
        (index, ["line 3:", "a migration of its own"]),
        ("begin; create table t ()", ["1_a.sql` leaves a transaction open", "commit"]),
        ("create table t (); copy t from stdin", ["1_a.sql` failed", "from stdin"]),
    ] {
        let dir = folder(&[("1_a.sql", &format!("-- no-transaction\n{text}"))]);
        assert_mentions(
            Postgres::builder().with_sqlx_migrations(&dir).start().await.unwrap_err(),
            facts,
        );
    }
}
