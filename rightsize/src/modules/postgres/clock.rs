//! Whether init scripts give the same result whenever they run.
//!
//! Nearly every schema mentions the clock, which is harmless until it is read. So the scripts are
//! run once more on a twin, with each mention replaced by something that fails when it is evaluated.
//!
//! Running them twice and comparing would take random values for the clock, and miss
//! `current_date`.

use std::sync::Arc;

use super::client::Login;
use super::ending::Ending;
use super::outside::outside_source;
use super::{batch, psql};
use crate::modules::scripts::{Script, Scripts, entrypoint, pieces, words};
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
    ("moddatetime", "", "trigger"),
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

const READS_THE_CLOCK: &str = "reads the clock";

/// The defaults, functions and views that are in a database, but for those of extensions.
const DECLARATIONS: &str = "
    select pg_get_expr(adbin, adrelid) from pg_attrdef
    union all select typdefault from pg_type where oid >= 16384
    union all select definition from pg_views where schemaname !~ '^(pg_|information_schema$)'
    union all select prosrc from pg_proc where oid >= 16384
        and oid not in (select objid from pg_depend where deptype = 'e')";

/// Succeeds if the scripts' result may be kept.
pub(super) async fn rehearse(
    scripts: Scripts,
    server: Container,
    twins: Twins,
) -> Result<(), BoxError> {
    let (scripts, database) = (scripts.read()?, Login::of(&server).database);
    for script in &scripts {
        if let Some(source) = outside_source(&script.sql) {
            return Err(
                format!("{} uses `{source}`, which no key can stand for", script.origin).into()
            );
        }
    }
    let declares_clock = async |server: &Container| {
        let declarations = psql::query(server, &database, DECLARATIONS).await?;
        Ok::<_, BoxError>(mentions_clock(declarations.as_bytes()))
    };
    // A row of a date or time may say `now`, and has no tripwire.
    if let Some(script) =
        scripts.iter().find(|script| script.rows().iter().any(|it| has_literal(&it.content)))
    {
        return Err(format!("the rows of {} may read the clock", script.origin).into());
    }
    if !scripts.iter().any(|script| mentions_clock(&script.sql)) && !declares_clock(&server).await?
    {
        return Ok(());
    }
    let twin = twins.start().await?;
    // It would have no tripwire.
    if declares_clock(&twin).await? {
        return Err("the image's own schema may read the clock for its init scripts".into());
    }
    // New databases are copies of the second.
    for database in [&database, "template1"] {
        psql::query(&twin, database, &tripwires()).await?;
    }
    for batch in batch::batches(&scripts) {
        let Ending { script, has_failed, complaint } =
            batch::run(&twin, &database, batch, |sql| with_tripwires(sql).into()).await?;
        if complaint.contains(READS_THE_CLOCK) {
            return Err(format!("{} {READS_THE_CLOCK}", script.origin).into());
        }
        // A script may go on after an error.
        if has_failed || complaint.contains("ERROR") {
            return Err(format!("{} may read the clock", script.origin).into());
        }
    }
    match scripts.iter().find(|script| may_catch_a_literal(&scripts, &script.sql)) {
        Some(script) => Err(format!("{} may read the clock", script.origin).into()),
        None => Ok(()),
    }
}

pub(super) async fn examine_entrypoint(server: &Container) -> Result<(), BoxError> {
    entrypoint::examine(server, mentions_clock, outside_source).await
}

/// A literal's tripwire is an ordinary error, which an exception handler would hide.
fn may_catch_a_literal(scripts: &[Arc<Script>], sql: &[u8]) -> bool {
    let text = String::from_utf8_lossy(sql).to_lowercase();
    let has_handler = |script: &Arc<Script>| {
        let words: Vec<_> = words(&script.sql).collect();
        words.windows(2).any(|pair| pair == ["exception", "when"])
    };
    LITERALS.iter().any(|literal| text.contains(&format!("'{literal}'")))
        && scripts.iter().any(has_handler)
}

fn has_literal(rows: &[u8]) -> bool {
    let is_separator = |byte: &u8| b",;|\t\r\n\"".contains(byte);
    let mut first_words = rows.split(is_separator).filter_map(|field| words(field).next());
    first_words.any(|word| LITERALS.contains(&&*word))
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
    // Between two times, it needs no clock.
    let age = |kind| {
        format!(
            "create or replace function pg_catalog.rz_age({kind}, {kind}) returns interval immutable
             language sql as 'select age($1, $2)';"
        )
    };
    let tripwires = FUNCTIONS.into_iter().chain(keywords).map(create);
    tripwires.chain(["timestamp", "timestamptz"].map(age)).collect()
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
