//! The variables that a `FROM` can use.

use std::collections::HashMap;

use rightsize_backends::Platform;

pub(super) struct Variables(HashMap<String, String>);

impl Variables {
    /// Those that BuildKit sets by itself.
    pub(super) fn automatic([build, target]: [&Platform; 2]) -> Self {
        let describe = |(prefix, platform): (&str, &Platform)| {
            [
                ("PLATFORM", &*platform.to_string()),
                ("OS", "linux"),
                ("ARCH", platform.architecture()),
                ("VARIANT", platform.variant().unwrap_or_default()),
            ]
            .map(|(suffix, value)| (format!("{prefix}{suffix}"), value.to_owned()))
        };
        Self([("BUILD", build), ("TARGET", target)].into_iter().flat_map(describe).collect())
    }

    pub(super) fn any_is_in(&self, text: &str) -> bool {
        self.0.keys().any(|name| text.contains(name))
    }

    pub(super) fn set(&mut self, name: &str, value: String) {
        self.0.insert(name.to_owned(), value);
    }

    /// `None` for the rare forms, which only the builder knows.
    pub(super) fn expand(&self, word: &str) -> Option<String> {
        let word = word.replace(['"', '\''], "");
        let (mut expanded, mut rest) = (String::new(), &*word);
        while let Some((before, after)) = rest.split_once('$') {
            let expression;
            (expression, rest) = match after.strip_prefix('{') {
                Some(braced) => until_closed(braced)?,
                None => split_name(after),
            };
            expanded += before;
            expanded += &self.evaluate(expression)?;
        }
        Some(expanded + rest)
    }

    fn evaluate(&self, expression: &str) -> Option<String> {
        let (name, modifier) = split_name(expression);
        let value =
            self.0.get(name).filter(|value| !(modifier.starts_with(':') && value.is_empty()));
        match (modifier.strip_prefix(':').unwrap_or(modifier).split_at_checked(1), value) {
            (None | Some(("-" | "?", _)), Some(value)) => Some(value.clone()),
            (None | Some(("+", _)), None) => Some(String::new()),
            (Some(("-", word)), None) | (Some(("+", word)), Some(_)) => self.expand(word),
            _ => None,
        }
    }
}

fn split_name(text: &str) -> (&str, &str) {
    text.split_at(text.find(|it: char| !it.is_alphanumeric() && it != '_').unwrap_or(text.len()))
}

/// What comes before the brace that closes one already open, and what after.
fn until_closed(text: &str) -> Option<(&str, &str)> {
    let mut depth = 1;
    let end = text.bytes().position(|byte| {
        depth += i32::from(byte == b'{') - i32::from(byte == b'}');
        depth == 0
    })?;
    Some((&text[..end], &text[end + 1..]))
}
