//! Lines that match, in the output of the latest start.

use regex_lite::Regex;
use rightsize_backends::LogRange;

use crate::container::Instance;
use crate::container::lines::{ESCAPE, LineReader, text, without_colours};
use crate::{Error, Result};

pub(super) enum Pattern<'a> {
    /// Most patterns are plain text, and an unoptimised regex engine is slow.
    Text(&'a str),
    Regex(Regex),
}

impl<'a> Pattern<'a> {
    pub(super) fn new(pattern: &'a str) -> Result<Self> {
        if let Some((reason, hint)) = impossibility(pattern) {
            let problem =
                format!("no line can match `{}`, which has {reason}", pattern.replace('\n', "\\n"));
            return Err(Error::invalid(problem, hint));
        }
        if regex_lite::escape(pattern) == pattern {
            return Ok(Self::Text(pattern));
        }
        Regex::new(pattern).map(Self::Regex).map_err(|error| {
            let problem = format!("`{pattern}` is not a regular expression: {error}");
            Error::invalid(problem, r"put `\` before characters such as `(` and `[` to match them")
        })
    }

    fn matches(&self, line: &str) -> bool {
        match self {
            Self::Text(text) => line.contains(text),
            Self::Regex(regex) => regex.is_match(line),
        }
    }
}

/// What in a pattern rules every line out, and the remedy.
fn impossibility(pattern: &str) -> Option<(&'static str, &'static str)> {
    let required = required_atoms(pattern)?;
    let is_character =
        |atom: &str| atom.chars().all(|it| it.is_alphanumeric() || " .-_:=".contains(it));
    let is_misplaced = |pair: &[&str]| {
        pair[0] == "$" && is_character(pair[1]) || is_character(pair[0]) && pair[1] == "^"
    };
    if required.iter().any(|&atom| atom == "\n" || atom == r"\n") {
        Some(("a line break", "lines are matched one at a time, so end the pattern with `$`"))
    } else if required.windows(2).any(is_misplaced) {
        Some(("a `^` or `$` in its middle", r"put `\` before such a character to match it"))
    } else {
        None
    }
}

/// The characters and escapes outside of brackets, in order. What is optional or in brackets stands as
/// `[]`. `None` if the pattern has alternatives or flags, which could make up for anything.
fn required_atoms(pattern: &str) -> Option<Vec<&str>> {
    let atom = Regex::new(r"(?s)\[\^?\]?(?:\\.|\[:\w+:\]|[^\]])*\]|\\.|\{\d+,?\d*\}|.")
        .expect("it is valid");
    let (mut atoms, mut depth) = (Vec::new(), 0);
    for atom in atom.find_iter(pattern).map(|found| found.as_str()) {
        match atom {
            "|" if depth == 0 => return None,
            "(" => depth += 1,
            ")" => {
                depth -= 1;
                atoms.push("[]");
            }
            _ if depth > 0 => {}
            _ if atom == "?" || atom == "*" || atom.starts_with("{0") => *atoms.last_mut()? = "[]",
            _ if atom == "+" || atom.starts_with('{') => {}
            _ => atoms.push(atom),
        }
    }
    (!pattern.contains("(?x")).then_some(atoms)
}

/// Whether enough lines matched before the output ended. `progress` hears how far it has come.
pub(super) async fn follow(
    instance: &Instance,
    pattern: &str,
    times: usize,
    progress: impl Fn(String),
) -> Result<bool> {
    if times == 0 {
        return Ok(true);
    }
    let pattern = Pattern::new(pattern)?;
    let failed = |failure| instance.failed("follow", failure);
    let chunks = instance.output(LogRange::Follow).await.map_err(failed)?;
    let mut lines = LineReader::skipping(chunks, instance.readiness.earlier_output());
    let mut matched = 0;
    while let Some(line) = lines.next().await.map_err(failed)? {
        let line = text(&line);
        if pattern.matches(&line)
            || line.contains(ESCAPE) && pattern.matches(&without_colours(&line))
        {
            matched += 1;
            if matched == times {
                return Ok(true);
            }
            progress(format!("only {matched} did"));
        }
        // A flood is always ready, and must not starve the timeout or other containers.
        tokio::task::consume_budget().await;
    }
    Ok(false)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_that_no_line_can_match_is_refused() {
        for pattern in ["ready\n", r".*ready.*\n", r"one\r\ntwo", "costs $5", "2^8 slots"] {
            assert!(impossibility(pattern).is_some(), "{pattern}");
        }
        for pattern in
            [r"ready\n?", r"[^\n]+", r"a\n|b", r"(\n|$)", r"C:\\new", r"\$5", "^a$", ".*^a"]
        {
            assert!(impossibility(pattern).is_none(), "{pattern}");
        }
    }

    #[test]
    fn no_pattern_that_matches_a_line_is_refused() {
        let mut rng = fastrand::Rng::with_seed(7);
        let parts = [
            "a", r"\n", "$", "^", "?", "*", "|", "(", ")", "[", "]", r"\\", "{0}", "{2}", ".", "+",
        ];
        for _ in 0..4000 {
            let pattern: String = (0..rng.usize(..6)).map(|_| rng.choice(parts).unwrap()).collect();
            let Ok(regex) = Regex::new(&pattern) else { continue };
            let matches =
                ["", "a", "aaaaa", "^a$", r"a\n]"].iter().any(|line| regex.is_match(line));
            assert!(!(matches && impossibility(&pattern).is_some()), "{pattern}");
        }
    }
}
