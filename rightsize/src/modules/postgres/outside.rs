//! Whether a script may take its result from anything but its own text.

use crate::modules::scripts::{Dialect, commands, pieces, without_comments};

/// The extensions whose own code is known to read nothing outside the server, and no clock without a tripwire.
const PLAIN_EXTENSIONS: &str = "amcheck bloom btree_gin btree_gist citext cube dict_int dict_xsyn \
    earthdistance fuzzystrmatch hstore intarray isn lo ltree moddatetime pg_buffercache pg_stat_statements \
    pg_trgm pgcrypto pgstattuple plpgsql postgis postgis_raster postgis_topology seg tablefunc \
    tsm_system_rows unaccent uuid vector";

const OUTSIDE_NAMES: [&str; 6] = [
    "pg_read_file",
    "pg_read_binary_file",
    "inet_server_addr",
    "backend_start",
    "xact_start",
    "query_start",
];

/// The first command, function or extension through which it may.
pub(super) fn outside_source(sql: &[u8]) -> Option<String> {
    let mut commands =
        commands(sql, Dialect::Postgres).flat_map(|text| text.split(|&it| it == b'\\').skip(1));
    if let Some(command) = commands.find_map(running_or_including) {
        return Some(format!("\\{command}"));
    }
    let sql = without_comments(sql).to_ascii_lowercase();
    let pieces: Vec<_> =
        pieces(&sql).map(|it| str::from_utf8(it).unwrap_or_default().trim()).collect();
    let is_filler = |piece: &&str| matches!(*piece, "" | "\"" | "if" | "not" | "exists");
    let pieces: Vec<_> = pieces.into_iter().filter(|piece| !is_filler(piece)).collect();
    (0..pieces.len()).find_map(|start| match pieces[start..] {
        ["create", "extension", name, ..] if !PLAIN_EXTENSIONS.split(' ').any(|it| it == name) => {
            Some(format!("create extension {name}"))
        }
        ["create", "subscription", _, "connection", ..] => Some("create subscription".to_owned()),
        ["from" | "to", "program", command, ..] if is_string(command) => {
            Some("copy … program".to_owned())
        }
        [name, ..] => OUTSIDE_NAMES.contains(&name).then(|| name.to_owned()),
        [] => None,
    })
}

/// The name of a command of `psql`'s, if it is one that does.
fn running_or_including(command: &[u8]) -> Option<&str> {
    match str::from_utf8(command.split(u8::is_ascii_whitespace).next()?).ok()? {
        name @ ("i" | "ir" | "include" | "include_relative" | "getenv") => Some(name),
        "set" if command.contains(&b'`') => Some("set"),
        name => name.starts_with('!').then_some("!"),
    }
}

/// Whether a string starts here. A quote before `,` or `)` ends one, as after prose in a row.
fn is_string(piece: &str) -> bool {
    piece == "e" || piece.starts_with(['\'', '$']) && !piece.contains([',', ')'])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_lies_outside_a_script_is_named() {
        for (sql, source) in [
            ("\\set day `date`", "\\set"),
            ("select 1; \\ir other.sql", "\\ir"),
            ("\\!date", "\\!"),
            ("COPY t FROM\nPROGRAM 'date'", "copy … program"),
            ("create extension if not exists \"dblink\";", "create extension dblink"),
            ("create subscription s connection 'x'", "create subscription"),
        ] {
            assert_eq!(outside_source(sql.as_bytes()).as_deref(), Some(source), "{sql}");
        }
    }

    #[test]
    fn comments_rows_and_names_that_look_like_it_are_not() {
        for sql in [
            "create extension \"uuid-ossp\"",
            "-- `code`\n\\set a 1",
            "insert into t values ('C:\\include\\a.h');\ncopy t from stdin;\na \\i b\n\\.",
            "1\t\\N\n\\.",
            "-- Create extension for UUIDs",
            "insert into t values ('Learn how to program in Rust'), ('to program')",
            "select a from program; select 'b'",
        ] {
            assert_eq!(outside_source(sql.as_bytes()), None, "{sql}");
        }
    }
}
