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
    /// Where it makes or fills things. `None` is the database in which it starts.
    pub(super) databases_filled: BTreeSet<Option<String>>,
    pub(in crate::modules) databases_made: BTreeSet<String>,
    pub(in crate::modules) databases_dropped: BTreeSet<String>,
    /// Whether a transaction around it would make it fail, or would change what it does.
    pub(super) resists_transaction: bool,
    has_committed: bool,
    database: Option<String>,
}

impl Outline {
    pub(super) fn add(&mut self, piece: &Piece, dialect: Dialect) {
        match piece {
            Piece::Statement(tokens) => self.add_statement(tokens, dialect),
            Piece::Command { name, arguments } => self.add_command(name, arguments, dialect),
        }
    }

    fn add_command(&mut self, name: &Token, arguments: &Token, dialect: Dialect) {
        match (dialect, &*name.text.to_ascii_lowercase()) {
            (Dialect::Postgres, b"\\restrict" | b"\\unrestrict") | (_, b"delimiter") => return,
            (Dialect::Postgres, b"\\copy") => return self.fill(None),
            (Dialect::Postgres, b"\\c" | b"\\connect")
            | (Dialect::MySql, b"use" | b"\\u" | b"connect" | b"\\r") => {
                self.database = database_in(arguments).or(self.database.take());
            }
            _ => {}
        }
        self.resists_transaction |= !self.has_committed;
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
            ("create" | "insert" | "replace" | "copy" | "load", _) => self.fill(None),
            _ => {}
        }
        self.undoes |= matches!(&*verb, "drop" | "rollback" | "abort");
        self.has_committed |= matches!(&*verb, "commit" | "end");
        self.resists_transaction |=
            !self.has_committed && resists_transaction(&verb, &object.unwrap_or_default(), tokens);
    }

    fn fill(&mut self, database: Option<String>) {
        self.databases_filled.insert(database.or_else(|| self.database.clone()));
    }
}

/// By the manual of PostgreSQL. MySQL commits by itself where it must.
fn resists_transaction(verb: &str, object: &str, tokens: &[Token]) -> bool {
    let has = |word: &str| tokens.iter().any(|token| token.is(word));
    match (verb, object) {
        ("create" | "drop" | "alter", "database" | "tablespace" | "subscription" | "system") => {
            true
        }
        // The new value cannot be used before a commit.
        ("alter", "type") => has("value"),
        ("create" | "drop" | "alter", _) => has("concurrently"),
        ("do", _) => {
            tokens.iter().flat_map(|it| words(it.text)).any(|it| it == "commit" || it == "rollback")
        }
        ("rollback", _) => !has("to"),
        ("prepare", _) => object == "transaction",
        (
            "begin" | "start" | "abort" | "call" | "cluster" | "discard" | "reindex" | "vacuum",
            _,
        ) => true,
        _ => false,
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
        // No error is to quote a password.
        None if word.contains(['=', '/']) => return None,
        None => word,
    };
    Some(name).filter(|name| !matches!(name.as_bytes(), [] | [b'-'] | [b':', ..]))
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
            (Dialect::MySql, "create table a.t (n int)", Some("a")),
        ] {
            let filled = outline(sql, dialect).databases_filled;
            assert!(filled.iter().map(Option::as_deref).eq([expected]), "{sql}");
        }
    }

    #[test]
    fn only_what_cannot_run_in_a_transaction_resists_one() {
        for (sql, resists) in [
            ("create unique index concurrently on t (n)", true),
            ("alter type mood add value 'ok'", true),
            ("do $$ begin commit; end $$", true),
            ("begin; select 1; rollback", true),
            ("\\set ON_ERROR_STOP off", true),
            ("-- concurrently\nrefresh materialized view concurrently v", false),
            ("savepoint s; rollback to s; lock t", false),
            ("lock t; commit; vacuum; begin", false),
        ] {
            assert_eq!(outline(sql, Dialect::Postgres).resists_transaction, resists, "{sql}");
        }
    }
}
