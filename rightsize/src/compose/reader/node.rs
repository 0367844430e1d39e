//! The values of a Compose file, each with the place where it is written.

use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use crate::Error;

pub(crate) type Map = BTreeMap<String, Node>;

#[derive(Clone)]
pub(crate) struct Node {
    pub(super) value: Value,
    pub(crate) place: Place,
    pub(super) merging: Merging,
    /// The text as the file has it, if variables have been put into it.
    pub(super) written: Option<Arc<str>>,
}

#[derive(Clone)]
pub(super) enum Value {
    Null,
    Flag(bool),
    /// As Docker Compose prints it.
    Number(String),
    Text(String),
    Duration(Duration),
    List(Vec<Node>),
    Map(Map),
}

/// What a value does when it meets that of an earlier file.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Merging {
    Usual,
    /// `!reset`
    Reset,
    /// `!override`
    Override,
    /// Docker Compose holds these pairs as a list, from which `!reset` cannot take one.
    Listed,
}

#[derive(Clone)]
pub(crate) struct Place {
    pub(super) file: Arc<Path>,
    pub(super) line: usize,
    key: Option<Arc<Key>>,
}

struct Key {
    parent: Option<Arc<Key>>,
    name: String,
}

impl Place {
    pub(super) fn new(file: &Arc<Path>, line: usize) -> Self {
        Self { file: Arc::clone(file), line, key: None }
    }

    /// Gives it the key `name` within `parent`, or that of `parent` itself for an item of a list.
    pub(super) fn put_under(&mut self, parent: &Self, name: Option<&str>) {
        let parent = parent.key.clone();
        self.key = match name {
            Some(name) => Some(Arc::new(Key { parent, name: name.to_owned() })),
            None => parent,
        };
    }

    pub(crate) fn file_and_line(&self) -> String {
        format!("{}:{}", self.file.display(), self.line)
    }

    /// The last part of its key.
    pub(super) fn key_name(&self) -> &str {
        self.key.as_ref().map_or("", |key| &key.name)
    }

    /// `problem` completes a sentence whose subject is the key.
    pub(crate) fn error(&self, problem: impl Display, hint: impl Display) -> Error {
        Error::invalid(format!("{self} {problem}"), hint)
    }
}

impl Display for Place {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}:", self.file_and_line())?;
        self.key.iter().try_for_each(|key| write!(formatter, " `{key}`"))
    }
}

impl Display for Key {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.parent.iter().try_for_each(|parent| write!(formatter, "{parent}."))?;
        formatter.write_str(&self.name)
    }
}

/// A key that is absent, or has another type than is asked for, gives nothing. The schema has
/// refused wrong types by the time that these are used.
impl Node {
    pub(crate) fn get(&self, key: &str) -> Option<&Self> {
        if let Value::Map(map) = &self.value { map.get(key) } else { None }
    }

    /// Follows keys that are joined by dots.
    pub(crate) fn at(&self, path: &str) -> Option<&Self> {
        path.split('.').try_fold(self, Self::get)
    }

    pub(crate) fn entries(&self) -> impl Iterator<Item = (&str, &Self)> {
        let map = if let Value::Map(map) = &self.value { Some(map) } else { None };
        map.into_iter().flatten().map(|(key, node)| (&**key, node))
    }

    pub(crate) fn items(&self) -> &[Self] {
        if let Value::List(items) = &self.value { items } else { &[] }
    }

    pub(crate) fn text(&self) -> Option<&str> {
        if let Value::Text(text) = &self.value { Some(text) } else { None }
    }

    pub(crate) fn flag(&self) -> Option<bool> {
        if let Value::Flag(flag) = self.value { Some(flag) } else { None }
    }

    pub(crate) fn integer(&self) -> Option<i64> {
        if let Value::Number(number) = &self.value { number.parse().ok() } else { None }
    }

    pub(crate) fn duration(&self) -> Option<Duration> {
        if let Value::Duration(duration) = self.value { Some(duration) } else { None }
    }

    pub(crate) fn entries_of(&self, key: &str) -> impl Iterator<Item = (&str, &Self)> + use<'_> {
        self.at(key).into_iter().flat_map(Self::entries)
    }

    pub(crate) fn items_of(&self, key: &str) -> &[Self] {
        self.at(key).map_or(&[], Self::items)
    }

    /// Unless it is empty.
    pub(crate) fn text_of(&self, key: &str) -> Option<&str> {
        self.at(key)?.text().filter(|text| !text.is_empty())
    }

    pub(crate) fn is_on(&self, key: &str) -> bool {
        self.at(key).and_then(Self::flag) == Some(true)
    }

    pub(crate) fn is_off(&self, key: &str) -> bool {
        self.at(key).and_then(Self::flag) == Some(false)
    }

    /// Whether it says no more than if it were left out.
    pub(crate) fn is_blank(&self) -> bool {
        match &self.value {
            Value::Null => true,
            Value::Flag(flag) => !flag,
            Value::Number(number) => number == "0",
            Value::Text(text) => text.is_empty(),
            Value::Duration(duration) => duration.is_zero(),
            Value::List(items) => items.is_empty(),
            Value::Map(map) => map.is_empty(),
        }
    }

    /// Its text for a message, with the names of variables and not their values.
    pub(crate) fn shown(&self) -> String {
        self.written.as_deref().or(self.text()).unwrap_or_default().escape_debug().to_string()
    }

    /// `problem` completes a sentence whose subject is the key.
    pub(crate) fn error(&self, problem: impl Display, hint: impl Display) -> Error {
        self.place.error(problem, hint)
    }
}

impl Node {
    pub(super) fn new(value: Value, place: Place) -> Self {
        Self { value, place, merging: Merging::Usual, written: None }
    }

    /// A part of what this one stands for.
    pub(super) fn part(&self, value: Value) -> Self {
        Self { written: self.written.clone(), ..Self::new(value, self.place.clone()) }
    }

    pub(super) fn text_part(&self, text: impl Into<String>) -> Self {
        self.part(Value::Text(text.into()))
    }

    pub(super) fn map_part<'a>(&self, entries: impl IntoIterator<Item = (&'a str, Self)>) -> Self {
        self.part(Value::Map(
            entries.into_iter().map(|(key, node)| (key.to_owned(), node)).collect(),
        ))
    }

    /// Makes it a map, if it is anything else.
    pub(super) fn map_mut(&mut self) -> &mut Map {
        if !matches!(self.value, Value::Map(_)) {
            self.value = Value::Map(Map::new());
        }
        let Value::Map(map) = &mut self.value else { unreachable!("it has just become one") };
        map
    }

    pub(super) fn get_mut(&mut self, key: &str) -> Option<&mut Self> {
        if let Value::Map(map) = &mut self.value { map.get_mut(key) } else { None }
    }

    pub(super) fn remove(&mut self, key: &str) -> Option<Self> {
        if let Value::Map(map) = &mut self.value { map.remove(key) } else { None }
    }

    /// The value at `key`, which is `default` if there has been none.
    pub(super) fn or_insert(&mut self, key: &str, default: Value) -> &mut Self {
        let mut default = self.part(default);
        default.place.put_under(&self.place, Some(key));
        self.map_mut().entry(key.to_owned()).or_insert(default)
    }

    pub(super) fn children_mut(&mut self) -> Vec<&mut Self> {
        match &mut self.value {
            Value::List(items) => items.iter_mut().collect(),
            Value::Map(map) => map.values_mut().collect(),
            _ => Vec::new(),
        }
    }
}
