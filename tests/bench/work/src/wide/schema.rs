use std::env;

use super::{COLUMNS, CREATED, SEEDED_ROWS, SEEDED_TABLES, TABLES};

/// What `BENCH_BALLAST_MB` asks for.
pub fn ballast_megabytes() -> u64 {
    env::var("BENCH_BALLAST_MB").map_or(0, |it| it.parse().expect("the ballast is a number"))
}

/// With the ballast that the environment asks for.
pub fn postgres_schema() -> String {
    let tables = (0..TABLES).map(|table| {
        format!(
            "create table t{table} (
    id serial primary key,
    parent integer not null references t{parent},
    name text not null unique,
    quantity integer not null,
    created timestamp not null
);
create index on t{table} (parent);
create index on t{table} (created);\n",
            parent = parent(table)
        )
    });
    let rows = (0..SEEDED_TABLES).map(|table| {
        format!(
            "insert into t{table} {COLUMNS}
select n, 'row ' || n, n, {CREATED} from generate_series(1, {SEEDED_ROWS}) n;\n"
        )
    });
    tables.chain(rows).chain(ballast(ballast_megabytes())).collect()
}

/// A Postgres table that no test touches. Its rows are too short to be compressed, and eight fill
/// a page.
pub fn ballast(megabytes: u64) -> Option<String> {
    let rows = megabytes * 1_000_000 / 1024;
    (rows > 0).then(|| {
        format!(
            "create table ballast as
select n, repeat(md5(n::text), 30) as filler from generate_series(1, {rows}) n;\n"
        )
    })
}

pub fn mysql_schema() -> String {
    let tables = (0..TABLES).map(|table| {
        format!(
            "create table t{table} (
    id integer auto_increment primary key,
    parent integer not null,
    name varchar(100) not null unique,
    quantity integer not null,
    created datetime not null,
    index (parent),
    index (created),
    foreign key (parent) references t{parent} (id)
);\n",
            parent = parent(table)
        )
    });
    // An `insert … select` would leave a gap after the last id.
    let values = (1..=SEEDED_ROWS).map(|n| format!("({n}, 'row {n}', {n}, {CREATED})"));
    let values = values.collect::<Vec<_>>().join(",\n");
    let rows = (0..SEEDED_TABLES)
        .map(|table| format!("insert into t{table} {COLUMNS} values {values};\n"));
    tables.chain(rows).collect()
}

/// A seeded table, so that a test can insert anywhere. The first refers to itself.
fn parent(table: u32) -> u32 {
    table.saturating_sub(1) % SEEDED_TABLES
}
