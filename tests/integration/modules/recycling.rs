//! A Postgres fork that is made of a used one cannot be told from a new copy.

use std::time::Duration;

use rightsize::block_on;
use rightsize::modules::{Database, Postgres};

use super::{Outcome, connect, sql};
use crate::support::eventually;

const SCHEMA: &str = "
    create role clerk;
    create type mood as enum ('glad', 'sad');
    create table parents (id serial primary key, name text unique, mood mood default 'glad');
    create table children (id int generated always as identity, parent int references parents on delete cascade);
    create table audit (note text);
    create table documents (body text);
    create unlogged table scratch (n int primary key);
    create table events (n int) partition by range (n);
    create table early_events partition of events for values from (0) to (100);
    create sequence tickets cache 10;
    create function note() returns trigger language plpgsql as
        $$ begin insert into audit values (tg_op); return null; end $$;
    create trigger noted after insert or update on children for each row execute function note();
    insert into parents (name) select 'parent ' || n from generate_series(1, 300) n;
    insert into children (parent) select id from parents where id % 3 = 0;
    update parents set mood = 'sad' where id % 7 = 0;
    insert into documents select string_agg(md5(n::text), '') from generate_series(1, 2000) n;
    insert into scratch values (2), (1);
    insert into events values (5), (3);
    create materialized view counts as select count(*) from parents;
    select lo_from_bytea(7000, 'large');
    grant select on parents to clerk;
    alter database test set work_mem = '5MB'";

/// `{db}` stands for the fork's name. Some fail after others, which is a trace of its own.
const DEEDS: &[&str] = &[
    "insert into parents (name) values (random()::text)",
    "insert into children (parent) values (1)",
    "update parents set name = name where id < 50",
    "delete from parents where id % 2 = 0",
    "select from parents for update",
    "begin; insert into parents (name) select n::text from generate_series(1, 2000) n; rollback",
    "begin; create table gone as select 1; truncate parents cascade; rollback",
    "set track_counts = off; update documents set body = body || 'x'",
    "delete from events; select pg_stat_reset()",
    "set session_replication_role = replica; delete from children",
    "set synchronous_commit = off; update scratch set n = n + 10",
    "select nextval('tickets')",
    "select setval('parents_id_seq', 1)",
    "alter sequence tickets restart 50",
    "select lo_put(7000, 0, 'small')",
    "select lo_unlink(7000), lo_create(7001)",
    "truncate audit, scratch",
    "vacuum full parents",
    "vacuum (freeze, analyze)",
    "vacuum full pg_class",
    "cluster parents using parents_name_key",
    "reindex database {db}",
    "refresh materialized view counts",
    "alter table parents add column extra int default 3",
    "alter table scratch set logged",
    "alter table children disable trigger noted",
    "alter table events detach partition early_events",
    "alter type mood add value 'calm'",
    "create temporary table parents as select 1",
    "create table more (id serial); grant all on more to clerk; insert into more default values",
    "create or replace function note() returns trigger language plpgsql as 'begin return null; end'",
    "revoke all on parents from clerk; alter table audit owner to clerk",
    "drop table documents",
    "drop schema public cascade",
    "alter database {db} set search_path = nowhere; alter database {db} reset work_mem",
    "alter role clerk in database {db} set work_mem = '9MB'",
    "alter database {db} owner to clerk; comment on database {db} is 'used'",
    "revoke connect on database {db} from public; alter database {db} connection limit 50",
    "checkpoint",
];

/// Rows with their places, and what a dump leaves out. It writes too, to show where new rows and values go.
const LOOK: &str = "
    select string_agg(concat(relname, n_tup_ins, n_tup_del), ' ' order by relname) from pg_stat_user_tables;
    select concat(ctid, parents) from parents; select concat(ctid, children) from children;
    select concat(ctid, scratch) from scratch; select concat(ctid, events) from events;
    select concat(ctid, relname, relfilenode, relpages, relfrozenxid) from pg_class;
    select concat(sequencename, last_value) from pg_sequences;
    select concat(datdba, datacl, datconnlimit, datfrozenxid, shobj_description(oid, 'pg_database'),
        array(select concat(setrole, setconfig) from pg_db_role_setting where setdatabase = db.oid),
        array(select concat(classid, nullif(objid, db.oid), refobjid, deptype) from pg_shdepend
              where db.oid in (dbid, objid) order by 1))
    from pg_database db where datname = current_database()";

const WRITE: &str =
    "insert into parents (name) values ('next') returning concat(ctid, id, nextval('tickets'))";

async fn describe(postgres: &Postgres, fork: &Database) -> Outcome<String> {
    let look = sql(&fork.url(), LOOK).await?;
    let dump = postgres.exec(["pg_dump", "--username=test", fork.name()]).await?.check()?;
    // Such a line has a random key.
    let lines = dump.lines().filter(|line| !line.contains("restrict "));
    Ok(lines.chain(look.split(',')).collect::<Vec<_>>().join("\n"))
}

/// It stays the same if the fork's files are another's.
async fn inode_of(postgres: &Postgres, fork: &Database) -> Outcome<String> {
    let id =
        sql(&fork.url(), "select oid from pg_database where datname = current_database()").await?;
    let stat = format!("stat -c %i $PGDATA/base/{id}");
    Ok(postgres.exec(["sh", "-c", &stat]).await?.check()?)
}

/// Drops a fork, and tells whether it has been kept for recycling.
fn is_kept(postgres: &Postgres, fork: Database) -> bool {
    let count = |names: &str| {
        block_on(sql(
            &postgres.url(),
            &format!("select count(*) from pg_database where datname ~ '{names}'"),
        ))
        .unwrap()
    };
    let name = fork.name().to_owned();
    drop(fork);
    eventually(Duration::from_secs(60), || {
        (count(&name) == "0").then_some(()).ok_or(format!("{name} is there"))
    });
    count("^rz_used_") != "0"
}

#[rightsize::test]
fn whatever_a_test_does_the_next_fork_equals_a_new_copy() -> Outcome {
    let postgres = block_on(Postgres::builder().with_init_sql(SCHEMA).start())?;
    let new_copy = block_on(postgres.fork().start())?;
    let expected = block_on(describe(&postgres, &new_copy))?;
    let first_write = block_on(sql(&new_copy.url(), WRITE))?;

    let mut random = fastrand::Rng::with_seed(1);
    let mut deeds = DEEDS.repeat(2);
    random.shuffle(&mut deeds);
    let mut fork = block_on(postgres.fork().start())?;
    while !deeds.is_empty() {
        let inode = block_on(inode_of(&postgres, &fork))?;
        let done = deeds.split_off(deeds.len().saturating_sub(random.usize(1..=4)));
        let client = block_on(connect(&fork.url()))?;
        for (index, deed) in done.iter().enumerate() {
            let outcome = block_on(client.batch_execute(&deed.replace("{db}", fork.name())));
            assert!(outcome.is_ok() || index > 0, "{deed}: {outcome:?}");
        }
        // The session stays, perhaps in the middle of a transaction.
        if random.bool() {
            let _ = block_on(client.batch_execute("begin; delete from parents"));
        }
        assert!(is_kept(&postgres, fork), "{done:#?}");

        fork = block_on(postgres.fork().start())?;
        assert_eq!(block_on(inode_of(&postgres, &fork))?, inode, "not recycled after {done:#?}");
        let actual = block_on(describe(&postgres, &fork))?;
        let difference =
            actual.lines().zip(expected.lines()).find(|(actual, expected)| actual != expected);
        assert!(actual == expected, "{difference:?} after {done:#?}");
        if random.bool() {
            assert_eq!(block_on(sql(&fork.url(), WRITE))?, first_write, "after {done:#?}");
        }
    }
    Ok(())
}

#[rightsize::test]
fn neither_an_old_url_nor_an_old_connection_reaches_the_next_fork() -> Outcome {
    let init = "create table t (n int)";
    let postgres = block_on(Postgres::builder().with_init_sql(init).start())?;
    let first = block_on(postgres.fork().start())?;
    let (url, lingering) = (first.url(), block_on(connect(&first.url()))?);
    block_on(sql(&url, "create role visitor; grant all on t to visitor"))?;
    assert!(is_kept(&postgres, first));
    // What waits to be recycled has no claim on a role.
    block_on(sql(&postgres.url(), "drop role visitor"))?;

    let next = block_on(postgres.fork().start())?;
    let refusal = format!("{:?}", block_on(connect(&url)).unwrap_err());
    assert!(refusal.contains("does not exist"), "{refusal}");
    assert!(block_on(lingering.batch_execute("insert into t values (1)")).is_err());
    assert_eq!(block_on(sql(&next.url(), "select count(*) from t"))?, "0");
    Ok(())
}

#[rightsize::test]
fn a_used_fork_is_whole_after_a_restart_and_outdated_by_a_new_seed() -> Outcome {
    let init = "create table t as select 1 n";
    let postgres = block_on(Postgres::builder().with_init_sql(init).start())?;
    let use_one = || -> Outcome {
        let fork = block_on(postgres.fork().start())?;
        assert_eq!(block_on(sql(&fork.url(), "table t; update t set n = 2"))?, "1");
        assert!(is_kept(&postgres, fork));
        Ok(())
    };
    use_one()?;
    block_on(postgres.restart())?;
    use_one()?;

    let checkpoint = block_on(postgres.checkpoint())?;
    let seeded = Postgres::builder_from(&checkpoint).with_init_sql("create table u as select 3");
    let fork = block_on(block_on(seeded.start())?.fork().start())?;
    assert_eq!(block_on(sql(&fork.url(), "table t; table u"))?, "1,3");
    Ok(())
}

#[rightsize::test]
fn no_fork_is_recycled_while_a_replica_could_miss_that() -> Outcome {
    let postgres = block_on(Postgres::builder().start())?;
    block_on(sql(&postgres.url(), "select pg_create_physical_replication_slot('replica')"))?;
    assert!(!is_kept(&postgres, block_on(postgres.fork().start())?));
    block_on(sql(&postgres.url(), "select pg_drop_replication_slot('replica')"))?;
    assert!(is_kept(&postgres, block_on(postgres.fork().start())?));
    Ok(())
}
