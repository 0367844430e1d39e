//! Checks a value against its shape in the [schema](super::schema), and brings it to its long form.

use std::path::{Component, Path, PathBuf};

use super::budget::Budget;
use super::node::{Merging, Node, Value};
use super::variables::Variables;
use super::{scalars, units};
use crate::{Error, Result};

pub(super) type Fields = &'static [(&'static str, Shape)];
pub(super) type Rewrite = fn(&mut Node, &Context) -> Result<()>;

pub(super) enum Shape {
    Any,
    Text,
    /// Text, which may be written as a number or a flag.
    Scalar,
    OneOf(&'static [&'static str]),
    /// Text that is made absolute.
    HostPath,
    Flag,
    Integer,
    Float,
    /// Permission bits, which are octal if they are text.
    Mode,
    Bytes,
    Duration,
    /// A list of words, or one string of them.
    Command,
    List(&'static Shape),
    /// A mapping whose keys the user chooses.
    Names(&'static Shape),
    /// A mapping with these keys, and any that begin with `x-`.
    Record(Fields),
    OrNull(&'static Shape),
    Required(&'static Shape),
    /// Printed even if it is blank, which then differs from being left out.
    Explicit(&'static Shape),
    /// Has a short form, which is rewritten before the check.
    Short(Rewrite, &'static Shape),
    /// Is rewritten after the check.
    Then(&'static Shape, Rewrite),
}

pub(super) struct Context<'a> {
    /// Where relative paths start.
    pub(super) directory: &'a Path,
    pub(super) variables: &'a Variables,
    pub(super) budget: &'a Budget,
}

impl Shape {
    pub(super) fn apply(&self, node: &mut Node, context: &Context) -> Result<()> {
        match (self, &mut node.value) {
            _ if node.merging == Merging::Reset => Ok(()),
            (Self::Any, _) | (Self::OrNull(_) | Self::Command, Value::Null) => Ok(()),
            (Self::OrNull(shape) | Self::Required(shape) | Self::Explicit(shape), _) => {
                shape.apply(node, context)
            }
            (Self::Short(rewrite, shape), _) => {
                rewrite(node, context)?;
                shape.apply(node, context)
            }
            (Self::Then(shape, rewrite), _) => {
                shape.apply(node, context)?;
                rewrite(node, context)
            }
            (Self::Command, Value::List(_)) => Self::List(&Self::Text).apply(node, context),
            (Self::List(shape), Value::List(_)) | (Self::Names(shape), Value::Map(_)) => {
                node.children_mut().into_iter().try_for_each(|child| shape.apply(child, context))
            }
            (Self::Record(fields), Value::Map(_)) => apply_fields(fields, node, context),
            (_, value) => {
                *value = match self.convert(value, context) {
                    Some(converted) => converted,
                    None => return Err(self.mismatch(node)),
                };
                Ok(())
            }
        }
    }

    /// A variable gives text, so text may stand for any single value.
    fn convert(&self, value: &Value, context: &Context) -> Option<Value> {
        let number = |number: i64| Value::Number(number.to_string());
        match (self, value) {
            (Self::Text | Self::Scalar | Self::Command, Value::Text(_))
            | (Self::Flag, Value::Flag(_)) => Some(value.clone()),
            (Self::Scalar, Value::Number(number)) => Some(Value::Text(number.clone())),
            (Self::Scalar, Value::Flag(flag)) => Some(Value::Text(flag.to_string())),
            (Self::OneOf(choices), Value::Text(text)) => {
                choices.contains(&&**text).then(|| value.clone())
            }
            (Self::HostPath, Value::Text(path)) => Some(Value::Text(context.resolve(path))),
            (Self::Flag, Value::Text(text)) => match &*text.to_lowercase() {
                "true" | "yes" | "y" | "on" => Some(Value::Flag(true)),
                "false" | "no" | "n" | "off" => Some(Value::Flag(false)),
                _ => None,
            },
            (Self::Integer, Value::Number(text) | Value::Text(text))
            | (Self::Mode, Value::Number(text)) => text.parse().ok().map(number),
            (Self::Mode, Value::Text(text)) => i64::from_str_radix(text, 8).ok().map(number),
            (Self::Bytes, Value::Number(text) | Value::Text(text)) => {
                units::bytes(text).map(number)
            }
            (Self::Float, Value::Number(text) | Value::Text(text)) => text
                .parse()
                .ok()
                .filter(|it: &f64| it.is_finite())
                .map(scalars::float_text)
                .map(Value::Number),
            (Self::Duration, Value::Text(text)) => units::duration(text).map(Value::Duration),
            _ => None,
        }
    }

    fn mismatch(&self, node: &Node) -> Error {
        let (expected, hint) = match self {
            Self::OneOf(choices) => {
                return node.error(
                    "has an unknown value",
                    format!("give one of `{}`", choices.join("`, `")),
                );
            }
            Self::Flag => ("a flag", "give `true` or `false`"),
            Self::Integer => ("a whole number", "give only digits"),
            Self::Float => ("a number", "give one such as `0.5`"),
            Self::Mode => ("a file's mode", "give one such as `0440`"),
            Self::Bytes => ("a size", "give one such as `512m` or `2g`"),
            Self::Duration => ("a duration", "give one such as `500ms`, `10s` or `1m30s`"),
            _ if matches!(node.value, Value::Null) => {
                return node.error("is empty", "fill it in, or remove it");
            }
            Self::List(_) => ("a list", "begin each item with `- `"),
            Self::Names(_) | Self::Record(_) => {
                ("a mapping", "give lines of `key: value`, indented below it")
            }
            _ => ("text", "put it in quotes"),
        };
        let is_emptied = node.written.is_some() && node.is_blank();
        let hint =
            if is_emptied { &format!("set the variable in `{}`", node.shown()) } else { hint };
        node.error(format!("must be {expected}"), hint)
    }
}

fn apply_fields(fields: Fields, node: &mut Node, context: &Context) -> Result<()> {
    node.map_mut().retain(|key, _| !key.starts_with("x-"));
    for (key, child) in node.map_mut() {
        let Some((_, shape)) = fields.iter().find(|(name, _)| name == key) else {
            return Err(child.error("is not a key of Compose", hint_for_unknown(key, fields)));
        };
        shape.apply(child, context)?;
    }
    let is_missing = |(name, shape): &&(&str, Shape)| {
        matches!(shape, Shape::Required(_)) && node.get(name).is_none()
    };
    fields
        .iter()
        .find(is_missing)
        .map_or(Ok(()), |(name, _)| Err(node.error(format!("lacks `{name}`"), "add it")))
}

fn hint_for_unknown(key: &str, fields: Fields) -> String {
    let stem =
        |name: &str| name.to_lowercase().replace(['_', '-'], "").trim_end_matches('s').to_owned();
    match fields.iter().find(|(name, _)| stem(name) == stem(key)) {
        Some((name, _)) => format!("write `{name}`"),
        None => {
            "check its spelling and its indentation; a key of your own begins with `x-`".to_owned()
        }
    }
}

impl Context<'_> {
    pub(super) fn resolve(&self, path: &str) -> String {
        if path.starts_with(['/', '\\']) || has_drive(path) {
            return path.to_owned();
        }
        let home = self.variables.get("HOME").or(self.variables.get("USERPROFILE"));
        let joined = match path.strip_prefix('~').zip(home) {
            Some((rest, home)) => Path::new(home).join(rest.trim_start_matches(['/', '\\'])),
            None => self.directory.join(path),
        };
        without_dots(&joined).display().to_string()
    }
}

/// As `C:` begins a path of Windows.
pub(super) fn has_drive(path: &str) -> bool {
    matches!(path.as_bytes(), [letter, b':', ..] if letter.is_ascii_alphabetic())
}

/// By its text alone, whatever links it leads through.
pub(super) fn without_dots(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for component in path.components() {
        match component {
            Component::ParentDir => _ = plain.pop(),
            Component::CurDir => {}
            other => plain.push(other),
        }
    }
    plain
}
