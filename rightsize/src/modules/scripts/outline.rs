//! What a script's statements say that it does.

use std::collections::BTreeSet;

use super::statements::{Dialect, Piece, Token};
use super::text::words;

/// Names of tables are in lower case, and have no schema.
#[derive(Default)]
pub(in crate::modules) struct Outline {
    pub(super) tables_made: BTreeSet<String>,
    pub(super) tables_dropped: BTreeSet<String>,
    /// Whether it drops tables, by name or with what holds them, or rolls work back.
    pub(super) undoes: bool,
    /// Whether it takes anything away: an object, a column, rows or rights.
    pub(super) removes: bool,
    /// Whether it has a constraint or a trigger wait for the commit.
    pub(super) defers: bool,
    /// Where it makes or fills things. `None` is the database in which it starts.
    pub(super) databases_filled: BTreeSet<Option<String>>,
    pub(in crate::modules) databases_dropped: BTreeSet<String>,
    /// Whether it speaks to the client too, and not only to the server.
    pub(in crate::modules) has_commands: bool,
    /// Whether a statement has rows after it, or may fail if it is sent together with the others.
    pub(in crate::modules) needs_splitting: bool,
    /// Whether it may leave something in its session that cannot be reset, or must be a session's first.
    pub(in crate::modules) changes_session: bool,
    databases_made: BTreeSet<String>,
    databases_entered: BTreeSet<String>,
    /// The strongest of its statements', up to its own first commit.
    pub(super) stance: Stance,
    has_committed: bool,
    database: Option<String>,
}

/// How a statement takes to a transaction around its script.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub(super) enum Stance {
    #[default]
    Indifferent,
    /// Some of its forms fail in one.
    Wary,
    /// Without one it fails, or has no effect.
    Needs,
    /// In one it fails, or does something else.
    Resists,
}

impl Outline {
    /// Whether it creates this database and connects to it, with no work where it starts.
    pub(in crate::modules) fn makes_and_enters(&self, database: &str) -> bool {
        self.databases_made.contains(database)
            && self.databases_entered.contains(database)
            && !self.databases_filled.contains(&None)
    }

    pub(super) fn add(&mut self, piece: &Piece, dialect: Dialect) {
        match piece {
            Piece::Statement(tokens) => self.add_statement(tokens, dialect),
            Piece::Command { name, arguments } => self.add_command(name, arguments, dialect),
        }
    }

    fn add_command(&mut self, name: &Token, arguments: &Token, dialect: Dialect) {
        self.has_commands = true;
        match (dialect, &*name.text.to_ascii_lowercase()) {
            (Dialect::Postgres, b"\\restrict" | b"\\unrestrict") | (_, b"delimiter") => return,
            (Dialect::Postgres, b"\\copy") => return self.fill(None),
            (Dialect::Postgres, b"\\c" | b"\\connect")
            | (Dialect::MySql, b"use" | b"\\u" | b"connect" | b"\\r") => {
                self.database = database_in(arguments).or(self.database.take());
                self.databases_entered.extend(self.database.clone());
            }
            _ => {}
        }
        self.take_stance(Stance::Resists);
    }

    fn add_statement(&mut self, tokens: &[Token], dialect: Dialect) {
        let is_filler = |it: &&Token| ["or", "replace", "unlogged"].iter().any(|word| it.is(word));
        let mut rest = tokens[1..].iter().skip_while(is_filler).copied();
        let lower = |token: &Token| String::from_utf8_lossy(token.text).to_lowercase();
        let (verb, object) = (lower(&tokens[0]), rest.next().as_ref().map(lower));
        let names = || names_in(rest.clone());
        let is_database = |it| it == "database" || it == "schema" && dialect == Dialect::MySql;
        match (&*verb, object.as_deref().unwrap_or_default()) {
            ("create", "table") => {
                if let Some((qualifier, table)) = names().into_iter().next() {
                    self.tables_made.insert(table.to_lowercase());
                    self.fill(qualifier.filter(|_| dialect == Dialect::MySql));
                }
            }
            ("drop", "table") => {
                self.tables_dropped.extend(names().iter().map(|(_, table)| table.to_lowercase()));
            }
            ("create", it) if is_database(it) => {
                self.databases_made.extend(names().into_iter().map(|(_, name)| name));
            }
            ("drop", it) if is_database(it) => {
                self.databases_dropped.extend(names().into_iter().map(|(_, name)| name));
            }
            ("create", "role" | "user" | "tablespace") => {}
            ("insert" | "replace", "into") if dialect == Dialect::MySql => {
                self.fill(names().into_iter().next().and_then(|(qualifier, _)| qualifier));
            }
            ("create" | "insert" | "replace" | "copy" | "load", _) => self.fill(None),
            _ => {}
        }
        self.undoes |= matches!(&*verb, "drop" | "rollback" | "abort");
        self.removes |= matches!(&*verb, "drop" | "delete" | "truncate" | "revoke")
            || verb == "alter" && tokens.iter().any(|token| token.is("drop"));
        self.defers |= tokens.iter().any(|token| token.is("deferred"));
        self.has_committed |= matches!(&*verb, "commit" | "end");
        let stance = stance(&verb, &object.unwrap_or_default(), tokens);
        self.needs_splitting |= match &*verb {
            "begin" | "start" | "abort" | "rollback" => false,
            "copy" => true,
            _ => matches!(stance, Stance::Wary | Stance::Resists),
        };
        self.changes_session |= match &*verb {
            "set" | "prepare" | "deallocate" | "declare" | "listen" | "load" | "do" => true,
            "begin" | "start" => tokens.len() > 2,
            _ => tokens.iter().any(|token| token.is("set_config")),
        };
        self.take_stance(stance);
    }

    fn take_stance(&mut self, stance: Stance) {
        if !self.has_committed {
            self.stance = self.stance.max(stance);
        }
    }

    fn fill(&mut self, database: Option<String>) {
        self.databases_filled.insert(database.or_else(|| self.database.clone()));
    }
}

/// By the manual of PostgreSQL. MySQL commits by itself where it must.
fn stance(verb: &str, object: &str, tokens: &[Token]) -> Stance {
    let has = |word: &str| tokens.iter().any(|token| token.is(word));
    let mentions = |word: &str| tokens.iter().flat_map(|it| words(it.text)).any(|it| it == word);
    match (verb, object) {
        ("create" | "drop", "database" | "tablespace") | ("alter", "system") => Stance::Resists,
        ("create" | "drop" | "alter" | "reindex", _) if has("concurrently") => Stance::Resists,
        ("begin" | "start" | "abort" | "vacuum", _) | ("prepare", "transaction") => Stance::Resists,
        ("rollback", _) if !has("to") => Stance::Resists,
        ("select", _) if has("pg_create_logical_replication_slot") => Stance::Resists,

        ("lock" | "savepoint" | "declare", _)
        | ("set", "local" | "constraints" | "transaction") => Stance::Needs,
        ("create", "temp" | "temporary") if has("commit") && !has("preserve") => Stance::Needs,
        ("select", _) if has("set_config") && has("true") => Stance::Needs,

        ("call" | "cluster" | "discard" | "reindex", _)
        | ("alter", "database")
        | ("create" | "drop" | "alter", "subscription") => Stance::Wary,
        // The new value cannot be used before a commit.
        ("alter", "type") if has("value") => Stance::Wary,
        ("do", _) if mentions("commit") || mentions("rollback") => Stance::Wary,
        ("do", _) if mentions("local") || mentions("set_config") => Stance::Needs,
        _ => Stance::Indifferent,
    }
}

/// Reads `if exists a.b, c` as each name with what qualifies it.
fn names_in<'a>(tokens: impl Iterator<Item = Token<'a>>) -> Vec<(Option<String>, String)> {
    let is_condition = |it: &Token| ["if", "not", "exists"].iter().any(|word| it.is(word));
    let (mut tokens, mut names, mut qualifier) =
        (tokens.skip_while(is_condition), Vec::new(), None);
    while let Some(name) = tokens.next() {
        let sign = tokens.next().map(|sign| sign.text);
        if sign == Some(b".") {
            qualifier = Some(name.unquoted());
            continue;
        }
        names.push((qualifier.take(), name.unquoted()));
        if sign != Some(b",") {
            break;
        }
    }
    names
}

/// The database that `\connect` or `use` names, unless it stays or only a variable knows it.
fn database_in(arguments: &Token) -> Option<String> {
    let mut word = arguments.first_word();
    if word.text.starts_with(b"-reuse-previous") {
        word = arguments.after(&word).first_word();
    }
    let word = word.unquoted();
    let name = match word.split_once("dbname=") {
        Some((_, rest)) => Token { text: rest.as_bytes(), start: 0 }.first_word().unquoted(),
        None => word,
    };
    // What is left of a URL may hold a password, which no error is to quote.
    let is_name = |name: &String| !name.contains(['=', '/']);
    Some(name).filter(is_name).filter(|it| !matches!(it.as_bytes(), [] | [b'-'] | [b':', ..]))
}

#[cfg(test)]
mod tests {
    use super::super::statements::Statements;
    use super::*;

    fn outline(sql: &str, dialect: Dialect) -> Outline {
        let mut outline = Outline::default();
        Statements::new(sql.as_bytes(), dialect).for_each(|piece| outline.add(&piece, dialect));
        outline
    }

    #[test]
    fn tables_are_known_however_they_are_written() {
        let sql = r#"CREATE UNLOGGED TABLE IF NOT EXISTS app."Birds" (a, b); create temp table t ();
                     drop table if exists a.one, Two cascade; select 'create table no'"#;
        let outline = outline(sql, Dialect::Postgres);
        assert!(outline.tables_made.iter().eq(["birds"]));
        assert!(outline.tables_dropped.iter().eq(["one", "two"]));
    }

    #[test]
    fn work_is_placed_in_its_database() {
        for (dialect, sql, expected) in [
            (Dialect::Postgres, "create database a;\n\\connect a\ncreate table t ()", Some("a")),
            (Dialect::Postgres, "\\c -reuse-previous=on \"dbname='a-b'\"\ninsert", Some("a-b")),
            (Dialect::Postgres, "\\c - other_user\ncreate table a.t ()", None),
            (Dialect::Postgres, "\\c postgres://u:secret@h/d\ninsert", None),
            (
                Dialect::MySql,
                "CREATE DATABASE /*!32312 IF NOT EXISTS*/ `a`; USE `a`; insert",
                Some("a"),
            ),
            (Dialect::Postgres, "\\c postgres://h/?dbname=d&password=secret\ninsert", None),
            (Dialect::MySql, "create table a.t (n int); insert into a.t values (1)", Some("a")),
        ] {
            let filled = outline(sql, dialect).databases_filled;
            assert!(filled.iter().map(Option::as_deref).eq([expected]), "{sql}");
        }
    }

    #[test]
    fn a_script_takes_the_strongest_stance_before_its_commit() {
        for (sql, stance) in [
            ("create unique index concurrently on t (n)", Stance::Resists),
            ("begin; lock t; rollback", Stance::Resists),
            ("\\set ON_ERROR_STOP off", Stance::Resists),
            ("select pg_create_logical_replication_slot('s', 'pgoutput')", Stance::Resists),
            ("alter type mood add value 'ok'", Stance::Wary),
            ("do $$ begin commit; end $$", Stance::Wary),
            ("set local role app; alter type mood add value 'ok'; call p()", Stance::Needs),
            ("call p(); do $$ begin set local role app; end $$", Stance::Needs),
            ("savepoint s; rollback to s", Stance::Needs),
            ("lock t; commit; vacuum; begin", Stance::Needs),
            ("-- concurrently\nrefresh materialized view concurrently v", Stance::Indifferent),
        ] {
            assert_eq!(outline(sql, Dialect::Postgres).stance, stance, "{sql}");
        }
    }
}
