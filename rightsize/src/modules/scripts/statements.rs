//! Cuts a script into statements and commands, as `psql` and `mysql` do.

use std::ops::Range;

use super::text::is_in_word;

/// Enough for a list of all of a table's columns. What follows is rows.
const TOKEN_LIMIT: usize = 4096;

#[derive(Clone, Copy, PartialEq)]
pub(in crate::modules) enum Dialect {
    Postgres,
    MySql,
}

/// A word, a sign, or something in quotes with its quotes.
#[derive(Clone, Copy)]
pub(super) struct Token<'a> {
    pub(super) text: &'a [u8],
    pub(super) start: usize,
}

pub(super) enum Piece<'a> {
    /// Its first tokens.
    Statement(Vec<Token<'a>>),
    /// What the client itself acts on, such as `\connect` or `source`.
    Command { name: Token<'a>, arguments: Token<'a> },
}

pub(super) struct Statements<'a> {
    sql: &'a [u8],
    position: usize,
    dialect: Dialect,
    delimiter: &'a [u8],
    /// What the end of the text has stood in for.
    missing_end: &'a [u8],
}

/// The text of each command that the client itself acts on.
pub(in crate::modules) fn commands(sql: &[u8], dialect: Dialect) -> impl Iterator<Item = &[u8]> {
    Statements::new(sql, dialect).filter_map(|piece| match piece {
        Piece::Command { name, arguments } => Some(&sql[name.start..arguments.span().end]),
        Piece::Statement(_) => None,
    })
}

/// Where the statement with this index begins.
pub(in crate::modules) fn statement_start(
    sql: &[u8],
    index: usize,
    dialect: Dialect,
) -> Option<usize> {
    Statements::new(sql, dialect).nth(index).map(|piece| piece.start())
}

impl Piece<'_> {
    pub(super) fn first_token(&self) -> &Token<'_> {
        match self {
            Self::Statement(tokens) => &tokens[0],
            Self::Command { name, .. } => name,
        }
    }

    pub(super) fn start(&self) -> usize {
        self.first_token().start
    }
}

impl Token<'_> {
    pub(super) fn is(&self, word: &str) -> bool {
        self.text.eq_ignore_ascii_case(word.as_bytes())
    }

    pub(super) fn span(&self) -> Range<usize> {
        self.start..self.start + self.text.len()
    }

    pub(super) fn unquoted(&self) -> String {
        let text = String::from_utf8_lossy(self.text);
        let within = |quote: &str| {
            let inner = text.strip_prefix(quote)?.strip_suffix(quote)?;
            Some(inner.replace(&quote.repeat(2), quote))
        };
        ["'", "\"", "`"].into_iter().find_map(within).unwrap_or_else(|| text.to_string())
    }

    /// The first word of a command's arguments, which quotes may hold together.
    pub(super) fn first_word(&self) -> Self {
        let mut open_quote = None;
        let is_end = |&byte: &u8| {
            match open_quote {
                None if b"'\"`".contains(&byte) => open_quote = Some(byte),
                Some(quote) if quote == byte => open_quote = None,
                _ => {}
            }
            open_quote.is_none() && (byte.is_ascii_whitespace() || byte == b';')
        };
        let end = self.text.iter().position(is_end).unwrap_or(self.text.len());
        Self { text: &self.text[..end], ..*self }
    }

    /// What follows `part`, which lies within this.
    pub(super) fn after(&self, part: &Token) -> Self {
        let text = self.text[part.span().end - self.start..].trim_ascii_start();
        Self { text, start: self.span().end - text.len() }
    }

    /// The tokens of a command's arguments, for one that reads like a statement.
    pub(super) fn tokens(&self) -> Vec<Self> {
        let mut tokens = Statements::new(self.text, Dialect::Postgres).statement();
        tokens.iter_mut().for_each(|token| token.start += self.start);
        tokens
    }
}

/// The word `from` of a `copy`, outside the brackets of a query.
pub(super) fn position_of_from(tokens: &[Token]) -> Option<usize> {
    let mut depth = 0;
    tokens.iter().position(|token| {
        depth += i32::from(token.is("(")) - i32::from(token.is(")"));
        depth == 0 && token.is("from")
    })
}

impl<'a> Statements<'a> {
    pub(super) fn new(sql: &'a [u8], dialect: Dialect) -> Self {
        Self { sql, position: 0, dialect, delimiter: b";", missing_end: b"" }
    }

    /// What must follow the text, once all of it has been read, before another can.
    pub(super) fn ending(&self) -> Vec<u8> {
        let reset: &[u8] = if self.delimiter == b";" { b"" } else { b"delimiter ;\n" };
        let break_line: &[u8] = if self.sql.ends_with(b"\n") { b"" } else { b"\n" };
        [break_line, self.missing_end, b"\n", reset].concat()
    }

    fn rest(&self) -> &'a [u8] {
        &self.sql[self.position..]
    }

    fn take(&mut self, length: usize) -> Token<'a> {
        let token = Token { text: &self.rest()[..length], start: self.position };
        self.position += length;
        token
    }

    fn line_length(&self) -> usize {
        length_until(self.rest(), |byte| byte == b'\n' || byte == b'\r')
    }

    fn command(&mut self) -> Option<Piece<'a>> {
        let rest = self.rest();
        let name_length = match (self.dialect, rest) {
            (Dialect::Postgres, [b'\\', b'\\', ..]) | (Dialect::MySql, [b'\\', _, ..]) => 2,
            (_, [b'\\', name @ ..]) => {
                1 + length_until(name, |byte| byte.is_ascii_whitespace() || byte == b'\\')
            }
            (Dialect::MySql, _) => {
                let word = &rest[..length_until(rest, |byte| !is_in_word(byte))];
                let is_it = |name: &&str| word.eq_ignore_ascii_case(name.as_bytes());
                ["connect", "delimiter", "source", "use"].into_iter().find(is_it)?.len()
            }
            (Dialect::Postgres, _) => return None,
        };
        let name = self.take(name_length);
        self.position += length_until(self.rest(), |byte| byte != b' ' && byte != b'\t');
        let length = self.length_of_arguments(&name);
        let arguments = self.take(self.rest()[..length].trim_ascii_end().len());
        if name.is("delimiter") && !arguments.text.is_empty() {
            self.delimiter = arguments.text;
        } else if name.is("\\copy") {
            self.skip_rows(&arguments.tokens());
        }
        Some(Piece::Command { name, arguments })
    }

    fn length_of_arguments(&self, name: &Token) -> usize {
        let line = &self.rest()[..self.line_length()];
        match self.dialect {
            _ if name.is("\\\\") || name.is("\\g") && self.dialect == Dialect::MySql => 0,
            _ if name.is("delimiter") => length_until(line, |byte| byte.is_ascii_whitespace()),
            Dialect::MySql => find(line, self.delimiter).unwrap_or(line.len()),
            Dialect::Postgres if name.is("\\copy") || name.is("\\!") => line.len(),
            Dialect::Postgres => find(line, b" \\").unwrap_or(line.len()),
        }
    }

    fn statement(&mut self) -> Vec<Token<'a>> {
        let (mut tokens, mut depth) = (Vec::new(), 0);
        loop {
            self.skip_blanks();
            match self.rest() {
                [] => self.missing_end = self.delimiter,
                [b'\\', b'N', ..] if self.dialect == Dialect::MySql => {
                    self.position += 2;
                    continue;
                }
                [b'\\', ..] => {}
                rest if depth == 0 && rest.starts_with(self.delimiter) => {
                    self.position += self.delimiter.len();
                }
                _ => {
                    let token = self.take(self.token_length());
                    depth = self.depth_after(depth, &token, &tokens);
                    tokens.extend((tokens.len() < TOKEN_LIMIT).then_some(token));
                    continue;
                }
            }
            return tokens;
        }
    }

    /// To `psql`, a `;` ends nothing within brackets or a routine's `begin atomic`.
    fn depth_after(&self, depth: usize, token: &Token, before: &[Token]) -> usize {
        let is_in_routine = || {
            before.first().is_some_and(|it| it.is("create"))
                && before.iter().take(4).any(|it| it.is("function") || it.is("procedure"))
        };
        match token.text {
            _ if self.dialect == Dialect::MySql => 0,
            b"(" => depth + 1,
            b")" => depth.saturating_sub(1),
            _ if (token.is("begin") || token.is("case")) && is_in_routine() => depth + 1,
            _ if token.is("end") && is_in_routine() => depth.saturating_sub(1),
            _ => depth,
        }
    }

    fn token_length(&self) -> usize {
        let (rest, is_mysql) = (self.rest(), self.dialect == Dialect::MySql);
        match rest {
            [b'\'' | b'"', ..] => quoted_length(rest, is_mysql),
            [b'`', ..] if is_mysql => quoted_length(rest, false),
            [b'e' | b'E', b'\'', ..] if !is_mysql => 1 + quoted_length(&rest[1..], true),
            [b'$', ..] if !is_mysql => dollar_quoted_length(rest).unwrap_or(1),
            [first, ..] if is_in_word(*first) => {
                // To `mysql`, a `$` may begin the delimiter.
                length_until(rest, |byte| !is_in_word(byte) && (byte != b'$' || is_mysql))
            }
            _ => 1,
        }
    }

    fn skip_blanks(&mut self) {
        let is_mysql = self.dialect == Dialect::MySql;
        loop {
            self.position += match self.rest() {
                [blank, ..] if blank.is_ascii_whitespace() => 1,
                [b'-', b'-', next, ..] if is_mysql && next.is_ascii_digit() => return,
                [b'-', b'-', ..] => self.line_length(),
                [b'#', ..] if is_mysql => self.line_length(),
                // The server runs what is in this kind.
                [b'/', b'*', b'!', version @ ..] if is_mysql => {
                    3 + length_until(version, |byte| !byte.is_ascii_digit())
                }
                [b'*', b'/', ..] if is_mysql => 2,
                [b'/', b'*', ..] => comment_length(self.rest(), !is_mysql),
                _ => return,
            };
        }
    }

    /// Passes over the rows that follow a `copy … from stdin`.
    fn skip_rows(&mut self, copy: &[Token]) {
        if !position_of_from(copy).and_then(|it| copy.get(it + 1)).is_some_and(|it| it.is("stdin"))
        {
            return;
        }
        for line in self.rest().split_inclusive(|&byte| byte == b'\n') {
            self.position += line.len();
            if line.trim_ascii_end() == b"\\." {
                return;
            }
        }
        self.missing_end = b"\\.";
    }
}

impl<'a> Iterator for Statements<'a> {
    type Item = Piece<'a>;

    fn next(&mut self) -> Option<Piece<'a>> {
        loop {
            self.skip_blanks();
            if self.rest().is_empty() {
                return None;
            }
            if let Some(command) = self.command() {
                return Some(command);
            }
            let tokens = self.statement();
            if tokens.first().is_some_and(|first| first.is("copy")) {
                self.skip_rows(&tokens);
            }
            if !tokens.is_empty() {
                return Some(Piece::Statement(tokens));
            }
        }
    }
}

fn length_until(text: &[u8], is_end: impl Fn(u8) -> bool) -> usize {
    text.iter().position(|&byte| is_end(byte)).unwrap_or(text.len())
}

fn find(text: &[u8], wanted: &[u8]) -> Option<usize> {
    text.windows(wanted.len()).position(|window| window == wanted)
}

/// What is never closed lasts to the end of the text.
fn quoted_length(text: &[u8], has_escapes: bool) -> usize {
    let (quote, mut length) = (text[0], 1);
    while length < text.len() {
        match text[length] {
            b'\\' if has_escapes => length += 2,
            byte if byte != quote => length += 1,
            _ if text.get(length + 1) == Some(&quote) => length += 2,
            _ => return length + 1,
        }
    }
    text.len()
}

fn dollar_quoted_length(text: &[u8]) -> Option<usize> {
    let tag = text.get(..length_until(&text[1..], |byte| !is_in_word(byte)) + 2)?;
    if !tag.ends_with(b"$") || tag[1].is_ascii_digit() {
        return None;
    }
    Some(find(&text[tag.len()..], tag).map_or(text.len(), |body| body + 2 * tag.len()))
}

fn comment_length(text: &[u8], may_nest: bool) -> usize {
    let (mut depth, mut length) = (1, 2);
    while depth > 0 && length < text.len() {
        (depth, length) = match text[length..] {
            [b'*', b'/', ..] => (depth - 1, length + 2),
            [b'/', b'*', ..] if may_nest => (depth + 1, length + 2),
            _ => (depth, length + 1),
        };
    }
    length
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The first word of each statement, and each command whole.
    fn beginnings(sql: &str, dialect: Dialect) -> Vec<String> {
        let text = |token: Token| String::from_utf8_lossy(token.text).into_owned();
        let beginning = |piece| match piece {
            Piece::Statement(tokens) => text(tokens[0]),
            Piece::Command { name, arguments } => format!("{} {}", text(name), text(arguments)),
        };
        Statements::new(sql.as_bytes(), dialect).map(beginning).collect()
    }

    const POSTGRES: [(&str, &str); 9] = [
        ("select ';', 'it''s;', \"a;b\", '\\';", "select"),
        ("values (E'\\';', $1);", "values"),
        ("do $body$ begin $$;$$; \\ir no\nend $body$;", "do"),
        ("/* a /* b; */ c; */ table a$b$; -- \\ir no;", "table"),
        ("create function f() begin atomic select case when a then 1 end; end;", "create"),
        ("COPY t (a) FROM stdin;\n\\N\tit's;\n\\.", "COPY"),
        ("\\copy t from stdin\n';\n\\.", "\\copy t from stdin"),
        ("\\ir 'a b.sql'", "\\ir 'a b.sql'"),
        ("alter rule r (one; two);", "alter"),
    ];

    const MYSQL: [(&str, &str); 6] = [
        ("select 'a\\';', \"b;\", `c;`, \\N, 1--1;", "select"),
        ("# it's;\n/*!40101 SET a = 1 */;", "SET"),
        ("/* a /* b; */ do 1;", "do"),
        ("USE `my db`;", "USE `my db`"),
        ("source parts/a b.sql", "source parts/a b.sql"),
        ("\\. a.sql", "\\. a.sql"),
    ];

    #[test]
    fn statements_are_found_in_any_order_and_with_any_line_ends() {
        let mut rng = fastrand::Rng::with_seed(14);
        for (dialect, parts) in [(Dialect::Postgres, &POSTGRES[..]), (Dialect::MySql, &MYSQL[..])] {
            for _ in 0..500 {
                let chosen: Vec<_> = (0..6).map(|_| *rng.choice(parts).unwrap()).collect();
                let (lines, expected): (Vec<_>, Vec<_>) = chosen.into_iter().unzip();
                let sql = lines.join("\n\n").replace('\n', rng.choice(["\n", "\r\n"]).unwrap());
                assert_eq!(beginnings(&sql, dialect), expected, "{sql}");
            }
        }
    }

    #[test]
    fn a_delimiter_holds_a_routine_together() {
        let sql = "DELIMITER $$\ncreate procedure p() begin use_it; end$$\ndelimiter ;\ndo 1";
        let expected = ["DELIMITER $$", "create", "delimiter ;", "do"];
        assert_eq!(beginnings(sql, Dialect::MySql), expected);
    }

    #[test]
    fn an_ending_lets_another_script_follow() {
        for (dialect, sql) in [
            (Dialect::Postgres, "select 1 -- no end"),
            (Dialect::Postgres, "copy t from stdin;\n1"),
            (Dialect::MySql, "delimiter //\ndo 1"),
        ] {
            let mut statements = Statements::new(sql.as_bytes(), dialect);
            statements.by_ref().for_each(drop);
            let joined = format!("{sql}{}one; two;", String::from_utf8_lossy(&statements.ending()));
            assert!(beginnings(&joined, dialect).ends_with(&["one".into(), "two".into()]), "{sql}");
        }
    }

    #[test]
    fn noise_neither_panics_nor_hangs() {
        let parts =
            "\\,\\copy ,',\",`,$,$a$,e',/*,*/,/*!,--,#,;,(,),\n, ,é,copy,from stdin,delimiter ";
        let (parts, mut rng): (Vec<_>, _) =
            (parts.split(',').collect(), fastrand::Rng::with_seed(1));
        for _ in 0..5000 {
            let sql: String = (0..rng.usize(..10)).map(|_| *rng.choice(&parts).unwrap()).collect();
            for dialect in [Dialect::Postgres, Dialect::MySql] {
                assert!(beginnings(&sql, dialect).len() <= sql.len());
            }
        }
    }
}
