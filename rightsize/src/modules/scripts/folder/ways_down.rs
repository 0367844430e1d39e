//! Ways down with other names than Diesel, sqlx and Flyway give them. One that says `if exists`, or
//! that makes again what its way up has dropped, would run with no error.

use std::collections::HashSet;

use super::listing::{File, is_among};
use crate::modules::scripts::Script;
use crate::modules::scripts::marks::WAY_DOWN_HINT;
use crate::{Error, Result};

const DOWN: &str = "down downgrade reverse revert rollback rollbacks undo";
const UP: &str = "apply deploy do forward migrate up upgrade";

/// What a way down has in common with its way up.
#[derive(PartialEq, Eq, Hash)]
enum Subject<'a> {
    Version(&'a str),
    /// The words of its path, less those of a direction.
    Words(Vec<&'a str>),
}

/// Fails for the first script that is named as a way down.
///
/// A word such as `down` may also say what a file is about, as in `vote_down.sql`, or name a later
/// migration that reverts an earlier one. So in a file's name it counts only with further signs.
pub(super) fn refuse(scripts: &[(&File, Script)]) -> Result<()> {
    let says_down = |file: &File, script: &Script| {
        let makes_nothing = script.outline.databases_filled.is_empty();
        file.version().is_some() && ends_with_down(file)
            || makes_nothing && words(file).any(|word| is_among(word, DOWN))
    };
    let ways_up = scripts.iter().filter(|(file, script)| !says_down(file, script));
    let ways_up: HashSet<_> = ways_up.map(|(file, _)| subject(file)).collect();
    for (file, script) in scripts {
        let is_in_folder = file.names.iter().any(|name| is_among(name, DOWN));
        let is_beside_way_up = says_down(file, script) && ways_up.contains(&subject(file));
        if is_in_folder || is_beside_way_up || stands_outside_the_history(file, script) {
            return Err(Error::invalid(
                format!("{} is named as a way down", script.origin),
                format!("{WAY_DOWN_HINT}; if it is no way down, rename it"),
            ));
        }
    }
    Ok(())
}

/// As `rollback_2_email.sql` does, or a `rollback.sql` that only removes.
fn stands_outside_the_history(file: &File, script: &Script) -> bool {
    let words: Vec<_> = file.stem().split(|it: char| !it.is_alphanumeric()).collect();
    let undoes_a_version = matches!(words[..], [first, version, ..]
        if is_among(first, DOWN) && version.starts_with(char::is_numeric));
    let only_removes = script.outline.removes && script.outline.databases_filled.is_empty();
    let has_down_word = words.iter().any(|word| is_among(word, DOWN));
    file.version().is_none() && (undoes_a_version || only_removes && has_down_word)
}

fn subject(file: &File) -> Subject<'_> {
    let is_direction = |word: &&str| is_among(word, DOWN) || is_among(word, UP);
    match file.version() {
        Some(version) => Subject::Version(version),
        None => Subject::Words(words(file).filter(|word| !is_direction(word)).collect()),
    }
}

/// The words may be run together, as in `AddEmailRollback`. But `markdown` is one word.
fn ends_with_down(file: &File) -> bool {
    let last = file.stem().rsplit(|it: char| !it.is_alphabetic()).next().unwrap_or_default();
    is_among(last, DOWN) || last.ends_with("rollback")
}

fn words(file: &File) -> impl Iterator<Item = &str> {
    let words = file.names.iter().flat_map(|name| name.split(|it: char| !it.is_alphanumeric()));
    words.filter(|word| !word.is_empty())
}
