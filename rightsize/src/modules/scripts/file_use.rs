//! The places where a script names another file.

use std::ops::Range;

use super::statements::{Dialect, Piece, Token, position_of_from};

pub(super) struct FileUse {
    pub(super) name: String,
    /// Whether the file is a script to run. Otherwise it holds rows.
    pub(super) is_include: bool,
    /// Whether the name is relative to the script, and not to the client's working directory.
    pub(super) is_beside_script: bool,
    /// An include's whole command, or the name of a file of rows.
    pub(super) span: Range<usize>,
}

impl FileUse {
    pub(super) fn of(piece: &Piece, dialect: Dialect) -> Option<Self> {
        let (name, arguments) = match piece {
            Piece::Statement(tokens) => return Self::of_statement(tokens),
            Piece::Command { name, arguments } => (name, arguments),
        };
        let include = |file: Token, is_beside_script| {
            let span = name.start..arguments.span().end;
            Some(Self { name: file.unquoted(), is_include: true, is_beside_script, span })
        };
        match (dialect, &*name.text.to_ascii_lowercase()) {
            (Dialect::MySql, b"source" | b"\\.") => include(*arguments, false),
            (Dialect::Postgres, b"\\i" | b"\\include") => include(arguments.first_word(), false),
            (Dialect::Postgres, b"\\ir" | b"\\include_relative") => {
                include(arguments.first_word(), true)
            }
            (Dialect::Postgres, b"\\copy") => {
                let tokens = arguments.tokens();
                let source = arguments.after(&tokens[position_of_from(&tokens)?]).first_word();
                let is_file = !["stdin", "pstdin", "program"].iter().any(|it| source.is(it));
                is_file.then(|| Self::rows(&source))
            }
            _ => None,
        }
    }

    /// `copy … from 'file'`, or `load data local infile 'file'`.
    fn of_statement(tokens: &[Token]) -> Option<Self> {
        let before = match tokens {
            [copy, ..] if copy.is("copy") => position_of_from(tokens)?,
            [load, ..] if load.is("load") => {
                1 + tokens.windows(2).position(|it| it[0].is("local") && it[1].is("infile"))?
            }
            _ => return None,
        };
        tokens.get(before + 1).filter(|it| matches!(it.text, [b'\'' | b'"', ..])).map(Self::rows)
    }

    fn rows(name: &Token) -> Self {
        Self {
            name: name.unquoted(),
            is_include: false,
            is_beside_script: false,
            span: name.span(),
        }
    }
}
