//! Splits a Dockerfile into words, each a slice of its text. Judging them is left to the builder.

use std::ops::Range;

pub(super) struct Instruction<'a> {
    /// In uppercase.
    pub(super) keyword: String,
    /// Each `--name=value` as its name and value.
    pub(super) flags: Vec<(&'a str, &'a str)>,
    pub(super) words: Vec<&'a str>,
    pub(super) has_heredoc: bool,
}

/// The value of a `# name=value` line at the top.
pub(super) fn directive<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    let lines = text.trim_start_matches('\u{feff}').lines();
    let mut directives = lines.map_while(|line| line.trim().strip_prefix('#')?.split_once('='));
    directives.find(|(key, _)| key.trim().eq_ignore_ascii_case(name)).map(|(_, value)| value.trim())
}

pub(super) fn instructions(text: &str) -> Vec<Instruction<'_>> {
    let escape = if directive(text, "escape") == Some("`") { '`' } else { '\\' };
    let mut lines = text.trim_start_matches('\u{feff}').lines().map(str::trim);
    let mut instructions = Vec::new();
    loop {
        let mut words = Vec::new();
        for line in lines.by_ref().filter(|line| !line.is_empty() && !line.starts_with('#')) {
            words.extend(line.strip_suffix(escape).unwrap_or(line).split_whitespace());
            if !line.ends_with(escape) {
                break;
            }
        }
        let Some((keyword, words)) = words.split_first() else { return instructions };
        let flags = words.iter().map_while(|word| word.strip_prefix("--"));
        let flags: Vec<_> =
            flags.map(|flag| flag.split_once('=').unwrap_or(flag.split_at(flag.len()))).collect();
        let mut has_heredoc = false;
        for name in words.iter().filter_map(|word| heredoc_name(word)) {
            let mut after = lines.clone();
            if after.any(|line| line == name) {
                (lines, has_heredoc) = (after, true);
            }
        }
        let (keyword, words) = (keyword.to_uppercase(), words[flags.len()..].to_vec());
        instructions.push(Instruction { keyword, flags, words, has_heredoc });
    }
}

fn heredoc_name(word: &str) -> Option<&str> {
    let name = word.trim_start_matches(|it: char| it.is_ascii_digit()).strip_prefix("<<")?;
    Some(name.trim_start_matches('-').trim_matches(['"', '\''])).filter(|name| !name.is_empty())
}

/// Where `word`, a slice of `text`, is in it.
pub(super) fn span(text: &str, word: &str) -> Range<usize> {
    let start = word.as_ptr().addr() - text.as_ptr().addr();
    start..start + word.len()
}
