//! Whether init scripts give the same result whenever they run.
//!
//! Nearly every schema mentions the clock, which is harmless until it is read. So the scripts are
//! run once more on a twin, with each mention replaced by something that fails when it is evaluated.

use super::client::Login;
use super::psql;
use crate::modules::scripts::entrypoint::{self, Clock};
use crate::modules::scripts::{Scripts, pieces, words};
use crate::{BoxError, Container, Twins};

/// The functions that read the clock, with their arguments and result.
const FUNCTIONS: [(&str, &str, &str); 10] = [
    ("now", "", "timestamptz"),
    ("clock_timestamp", "", "timestamptz"),
    ("statement_timestamp", "", "timestamptz"),
    ("transaction_timestamp", "", "timestamptz"),
    ("pg_postmaster_start_time", "", "timestamptz"),
    ("pg_conf_load_time", "", "timestamptz"),
    ("timeofday", "", "text"),
    ("age", "timestamptz", "interval"),
    ("age", "timestamptz, timestamptz", "interval"),
    ("uuidv7", "interval default null", "uuid"),
];

/// The keywords that do, with their result. They may be given a precision.
const KEYWORDS: [(&str, &str); 5] = [
    ("current_timestamp", "timestamptz"),
    ("localtimestamp", "timestamp"),
    ("current_date", "date"),
    ("current_time", "timetz"),
    ("localtime", "time"),
];

/// The words that do in a literal of a date or time.
const LITERALS: [&str; 4] = ["now", "today", "tomorrow", "yesterday"];

/// The extensions whose own code is known to read neither the clock nor anything outside the server.
const PLAIN_EXTENSIONS: &str = "amcheck bloom btree_gin btree_gist citext cube dict_int dict_xsyn \
    earthdistance fuzzystrmatch hstore intarray isn lo ltree pg_buffercache pg_stat_statements \
    pg_trgm pgcrypto pgstattuple plpgsql postgis postgis_raster postgis_topology seg tablefunc \
    tsm_system_rows unaccent uuid vector";

const READS_THE_CLOCK: &str = "reads the clock";

/// Succeeds if the scripts' result may be kept.
pub(super) async fn rehearse(
    scripts: Scripts,
    server: Container,
    twins: Twins,
) -> Result<(), BoxError> {
    let scripts = scripts.read()?;
    if let Some(script) = scripts.iter().find(|script| reaches_outside(&script.sql)) {
        let origin = &script.origin;
        return Err(
            format!("{origin} uses a program, a file or an extension that no key holds").into()
        );
    }
    if examine_entrypoint(&server).await? == Clock::Declared {
        return Err(entrypoint::MAY_DIFFER.into());
    }
    if !scripts.iter().any(|script| mentions_clock(&script.sql)) {
        return Ok(());
    }
    let (twin, database) = (twins.start().await?, Login::of(&server).database);
    // New databases are copies of the second.
    for database in [&database, "template1"] {
        psql::run(&twin, database, tripwires().as_bytes()).await??;
    }
    for script in scripts {
        if let Err(error) = psql::run(&twin, &database, &with_tripwires(&script.sql)).await? {
            let verdict = if error.contains(READS_THE_CLOCK) {
                READS_THE_CLOCK
            } else {
                "may read the clock"
            };
            return Err(format!("{} {verdict}", script.origin).into());
        }
    }
    Ok(())
}

pub(super) async fn examine_entrypoint(server: &Container) -> Result<Clock, BoxError> {
    entrypoint::examine(server, mentions_clock, reaches_outside).await
}

fn mentions_clock(sql: &[u8]) -> bool {
    with_tripwires(sql) != sql
}

/// Volatile, so that each is called only for a row that needs it. `when others` cannot catch them.
fn tripwires() -> String {
    let keywords = KEYWORDS.map(|(name, result)| (name, "integer default 0", result));
    let create = |(name, arguments, result)| {
        format!(
            "create or replace function pg_catalog.rz_{name}({arguments}) returns {result} volatile
             language plpgsql
             as $$ begin raise query_canceled using message = '{READS_THE_CLOCK}'; end $$;"
        )
    };
    FUNCTIONS.into_iter().chain(keywords).map(create).collect()
}

fn with_tripwires(sql: &[u8]) -> Vec<u8> {
    let (mut changed, mut pieces) = (Vec::with_capacity(sql.len()), pieces(sql).peekable());
    while let Some(piece) = pieces.next() {
        let is = |word: &str| piece.eq_ignore_ascii_case(word.as_bytes());
        // A dump may quote a function's name.
        let is_called = pieces.peek().is_some_and(|after| {
            after.strip_prefix(b"\"").unwrap_or(after).trim_ascii_start().starts_with(b"(")
        });
        if KEYWORDS.iter().any(|(name, _)| is(name)) {
            let call: &[u8] = if is_called { b"" } else { b"()" };
            changed.extend([b"rz_", piece, call].concat());
        } else if is_called && FUNCTIONS.iter().any(|(name, ..)| is(name)) {
            changed.extend([b"rz_", piece].concat());
        } else if LITERALS.into_iter().any(is) {
            // No date any more, but as text or a name it is as good as before, and as long.
            changed.extend([&piece[..1], b"_", &piece[2..]].concat());
        } else {
            changed.extend(piece);
        }
    }
    changed
}

/// Whether it may take its result from anything but its own text.
fn reaches_outside(sql: &[u8]) -> bool {
    let runs_or_includes = |line: &[u8]| {
        let mut commands = line.split(|&byte| byte == b'\\').skip(1);
        commands.any(|command| {
            match command.split(u8::is_ascii_whitespace).next().unwrap_or_default() {
                b"i" | b"ir" | b"include" | b"include_relative" | b"getenv" => true,
                b"set" => command.contains(&b'`'),
                name => name.starts_with(b"!"),
            }
        })
    };
    let mut previous = [String::new(), String::new()];
    let mut words = words(sql).filter(|word| !matches!(&**word, "if" | "not" | "exists"));
    sql.split(|&byte| byte == b'\n').any(runs_or_includes)
        || words.any(|word| {
            let reaches = match [&*previous[0], &*previous[1], &*word] {
                ["create", "extension", name] => !PLAIN_EXTENSIONS.split(' ').any(|it| it == name),
                [_, "from" | "to", "program"] | [_, "create", "subscription"] => true,
                [.., name] => {
                    matches!(name, "pg_read_file" | "pg_read_binary_file" | "inet_server_addr")
                }
            };
            previous = [std::mem::take(&mut previous[1]), word];
            reaches
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_way_to_the_clock_gets_a_tripwire() {
        for (sql, expected) in [
            ("pg_catalog.NOW ()", "pg_catalog.rz_NOW ()"),
            (r#"default "now"()"#, r#"default "rz_now"()"#),
            ("current_date+1, current_time(3)", "rz_current_date()+1, rz_current_time(3)"),
            ("'Today 10:00'::timestamp", "'T_day 10:00'::timestamp"),
            ("age int, known(), nowhere, é", "age int, known(), nowhere, é"),
        ] {
            assert_eq!(String::from_utf8(with_tripwires(sql.as_bytes())).unwrap(), expected);
        }
    }

    #[test]
    fn what_lies_outside_a_script_is_noticed() {
        for sql in [
            "\\set day `date`",
            "select 1; \\ir other.sql",
            "\\!date",
            "COPY t FROM\nPROGRAM 'date'",
            "create extension if not exists dblink",
        ] {
            assert!(reaches_outside(sql.as_bytes()), "{sql}");
        }
        for sql in ["create extension \"uuid-ossp\"", "-- `code`\n\\set a 1", "1\t\\N\n\\."] {
            assert!(!reaches_outside(sql.as_bytes()), "{sql}");
        }
    }

    #[test]
    fn tripwires_keep_every_line_and_leave_no_way_to_the_clock() {
        let mut rng = fastrand::Rng::with_seed(13);
        let parts = ["now", "(", ")", " ", "\n", "'", "\"", "x", "localtime", "today", "é"];
        for _ in 0..3000 {
            let sql: String = (0..rng.usize(..10)).map(|_| rng.choice(parts).unwrap()).collect();
            let changed = with_tripwires(sql.as_bytes());
            assert!(!mentions_clock(&changed), "{sql}");
            assert_eq!(changed.split(|&it| it == b'\n').count(), sql.split('\n').count());
        }
    }
}
