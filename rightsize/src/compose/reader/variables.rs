//! `$NAME`, `${NAME}`, and the forms that give a default, an alternative or an error.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use super::budget::{Budget, check_depth};
use super::node::{Node, Place, Value};
use crate::{Error, Result};

pub(super) type Variables = BTreeMap<String, String>;

/// What the files of a project have in common while they are read.
#[derive(Default)]
pub(super) struct Reading {
    pub(super) budget: Budget,
    /// The variables that have been taken for empty.
    pub(super) unset: RefCell<BTreeSet<String>>,
}

pub(super) struct Interpolation<'a> {
    /// The first that has a variable decides.
    pub(super) sources: &'a [&'a Variables],
    pub(super) reading: &'a Reading,
}

impl Interpolation<'_> {
    pub(super) fn look_up(&self, name: &str) -> Option<&str> {
        self.sources.iter().find_map(|source| source.get(name)).map(String::as_str)
    }

    /// Fills in each value of a document, and tells each its key.
    pub(super) fn fill_tree(&self, node: &mut Node) -> Result<()> {
        let Node { value, place, written, .. } = node;
        match value {
            Value::Text(text) if text.contains('$') => {
                *written = Some(text.as_str().into());
                *text = self.fill(text, place)?;
            }
            Value::List(items) => {
                for item in items {
                    item.place.put_under(place, None);
                    self.fill_tree(item)?;
                }
            }
            Value::Map(map) => {
                for (key, child) in map {
                    child.place.put_under(place, Some(key));
                    self.fill_tree(child)?;
                }
            }
            _ => {}
        }
        Ok(())
    }

    pub(super) fn fill(&self, text: &str, place: &Place) -> Result<String> {
        let mut filled = String::new();
        self.append(text, &mut filled, place, 0).map(|()| filled)
    }

    fn append(
        &self,
        mut text: &str,
        filled: &mut String,
        place: &Place,
        depth: usize,
    ) -> Result<()> {
        check_depth(depth, place)?;
        while let Some((before, after)) = text.split_once('$') {
            filled.push_str(before);
            let (name, rest) = split_name(after);
            text = if let Some(braced) = after.strip_prefix('{') {
                let (expression, rest) =
                    split_at_closing_brace(braced).ok_or_else(|| malformed(place))?;
                self.append_braced(expression, filled, place, depth)?;
                rest
            } else if name.is_empty() {
                filled.push('$');
                after.strip_prefix('$').unwrap_or(after)
            } else {
                self.append_value(name, filled, place)?;
                rest
            };
        }
        filled.push_str(text);
        Ok(())
    }

    fn append_braced(
        &self,
        expression: &str,
        filled: &mut String,
        place: &Place,
        depth: usize,
    ) -> Result<()> {
        let (name, rest) = split_name(expression);
        if name.is_empty() {
            return Err(malformed(place));
        }
        if rest.is_empty() {
            return self.append_value(name, filled, place);
        }
        let needs_content = rest.starts_with(':');
        let is_set = self.look_up(name).is_some_and(|value| !(needs_content && value.is_empty()));
        match (rest[usize::from(needs_content)..].split_at_checked(1), is_set) {
            (Some(("-" | "?", _)), true) => self.append_value(name, filled, place),
            (Some(("-", text)), false) | (Some(("+", text)), true) => {
                self.append(text, filled, place, depth + 1)
            }
            (Some(("+", _)), false) => Ok(()),
            (Some(("?", message)), false) => Err(place.error(
                format!(
                    "needs a value for the variable `{name}`{}{message}",
                    if message.is_empty() { "" } else { ": " }
                ),
                "set it in the environment, in `.env` or with `with_variable`",
            )),
            _ => Err(malformed(place)),
        }
    }

    fn append_value(&self, name: &str, filled: &mut String, place: &Place) -> Result<()> {
        match self.look_up(name) {
            Some(value) => {
                self.reading.budget.spend(value.len(), place).map(|()| filled.push_str(value))?
            }
            None => _ = self.reading.unset.borrow_mut().insert(name.to_owned()),
        }
        Ok(())
    }
}

/// The name that `text` begins with, if any, and the rest.
fn split_name(text: &str) -> (&str, &str) {
    if text.starts_with(|first: char| first.is_ascii_digit()) {
        return ("", text);
    }
    text.split_at(
        text.find(|it: char| !it.is_ascii_alphanumeric() && it != '_').unwrap_or(text.len()),
    )
}

/// At the brace that matches, or else at the last.
fn split_at_closing_brace(text: &str) -> Option<(&str, &str)> {
    let mut open = 1;
    let matching = text.bytes().position(|byte| {
        open += i32::from(byte == b'{') - i32::from(byte == b'}');
        open == 0
    });
    let end = matching.or_else(|| text.rfind('}'))?;
    Some((&text[..end], &text[end + 1..]))
}

fn malformed(place: &Place) -> Error {
    place.error(
        "has a `${` that is not a variable",
        "write `${NAME}`, `${NAME:-default}` or `${NAME:?message}`, or `$$` for a dollar sign",
    )
}
