//! `.env`, and the files of `env_file` and `label_file`. No error quotes them, since they hold secrets.

use std::path::Path;
use std::sync::Arc;

use super::node::Place;
use super::variables::{Interpolation, Variables};
use crate::Result;

/// Adds a file's variables to `found`. Its values see those of `outer` first, and then those found so far.
pub(super) fn parse(
    text: &str,
    file: &Arc<Path>,
    outer: &Interpolation,
    found: &mut Variables,
) -> Result<()> {
    let (mut rest, mut place) = (text, Place::new(file, 1));
    outer.reading.budget.spend(text.len(), &place)?;
    while !rest.is_empty() {
        let statement = rest.trim_start_matches(|it: char| it.is_whitespace() && it != '\n');
        let after = if statement.is_empty() || statement.starts_with(['#', '\n']) {
            split_line(statement).1
        } else {
            let sources = [outer.sources, &[found]].concat();
            let interpolation = Interpolation { sources: &sources, reading: outer.reading };
            let (name, value, after) = assignment(statement, &interpolation, &place)?;
            found.extend(value.map(|value| (name.to_owned(), value)));
            after
        };
        place.line += rest[..rest.len() - after.len()].matches('\n').count();
        rest = after;
    }
    Ok(())
}

/// Like [`parse`], for `format: raw`, in which each value is taken as it stands.
pub(super) fn parse_raw(
    text: &str,
    file: &Arc<Path>,
    outer: &Interpolation,
    found: &mut Variables,
) -> Result<()> {
    outer.reading.budget.spend(text.len(), &Place::new(file, 1))?;
    for (line, number) in text.lines().map(str::trim_start).zip(1..) {
        if line.is_empty() || line.starts_with('#') {
            continue;
        }
        let (name, value) = line
            .split_once('=')
            .map_or((line, outer.look_up(line)), |(name, value)| (name, Some(value)));
        if name.is_empty() || name.contains(char::is_whitespace) {
            return Err(Place::new(file, number).error(NOT_AN_ASSIGNMENT, HINT));
        }
        found.extend(value.map(|value| (name.to_owned(), value.to_owned())));
    }
    Ok(())
}

const NOT_AN_ASSIGNMENT: &str = "this line does not begin with a variable's name";
const HINT: &str = "write `NAME=value`, with no space in the name, or begin a comment with `#`";

/// The name, the value, and the text that follows. A name alone takes the value that it has outside.
fn assignment<'a>(
    text: &'a str,
    variables: &Interpolation,
    place: &Place,
) -> Result<(&'a str, Option<String>, &'a str)> {
    let exported = text.strip_prefix("export").filter(|it| it.starts_with([' ', '\t']));
    let text = exported.unwrap_or(text);
    let (name, rest) = text.split_at(text.find(['=', ':', '\n']).unwrap_or(text.len()));
    let name = name.trim();
    if name.is_empty() || !name.chars().all(|it| it.is_alphanumeric() || "_.-[]".contains(it)) {
        return Err(place.error(NOT_AN_ASSIGNMENT, HINT));
    }
    let Some(value) = rest.strip_prefix(['=', ':']) else {
        return Ok((name, variables.look_up(name).map(str::to_owned), rest));
    };
    let value = value.trim_start_matches([' ', '\t']);
    let (value, rest) = match value.chars().next() {
        Some(quote @ ('"' | '\'')) => {
            let unclosed =
                || place.error(format!("`{name}` has a quote that is never closed"), "close it");
            let (value, rest) = quoted(&value[1..], quote).ok_or_else(unclosed)?;
            (if quote == '"' { variables.fill(&value, place)? } else { value }, rest)
        }
        _ => {
            let (line, rest) = split_line(value);
            let uncommented = line.split_once(" #").map_or(line, |(value, _)| value);
            (variables.fill(uncommented.trim_end(), place)?, rest)
        }
    };
    Ok((name, Some(value), rest))
}

/// What comes before the closing quote, with its escapes resolved, and what comes after it.
fn quoted(text: &str, quote: char) -> Option<(String, &str)> {
    let (mut value, mut characters) = (String::new(), text.chars());
    loop {
        match characters.next()? {
            character if character == quote => return Some((value, characters.as_str())),
            '\\' => match (characters.next()?, quote) {
                (escaped, _) if escaped == quote => value.push(quote),
                ('$', '"') => value.push_str("$$"),
                (escaped, '"') if control_character(escaped).is_some() => {
                    value.extend(control_character(escaped))
                }
                (escaped, _) => value.extend(['\\', escaped]),
            },
            character => value.push(character),
        }
    }
}

fn control_character(escaped: char) -> Option<char> {
    "\x07\x08\x0c\n\r\t\x0b\\".chars().nth("abfnrtv\\".find(escaped)?)
}

fn split_line(text: &str) -> (&str, &str) {
    text.split_once('\n').unwrap_or((text, ""))
}
