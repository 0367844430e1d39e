//! The tests of a function whose parameters name several fixtures, and what they are called.

use proc_macro2::Span;
use syn::Ident;

use crate::errors::Errors;
use crate::parameter::{FixtureName, Parameter, spelling};

/// Far more than any suite has. Each is a function to compile.
const CASE_LIMIT: usize = 1024;

/// One choice of a fixture for each parameter.
#[derive(Clone, Default)]
pub(super) struct Case<'a> {
    pub(super) fixtures: Vec<&'a FixtureName>,
    /// A word for each parameter that has a choice.
    words: Vec<String>,
}

impl Case<'_> {
    pub(super) fn name(&self) -> Ident {
        match &*self.words.join("_") {
            name @ ("crate" | "self" | "super" | "") => {
                Ident::new(&format!("{name}_"), Span::call_site())
            }
            name => Ident::new_raw(name, Span::call_site()),
        }
    }
}

/// Every combination, which is one if no parameter has a choice.
pub(super) fn all<'a>(parameters: &'a [Parameter], errors: &mut Errors) -> Vec<Case<'a>> {
    let mut cases = vec![Case::default()];
    for Parameter { fixtures, .. } in parameters {
        if cases.len() * fixtures.len() > CASE_LIMIT {
            let message =
                format!("these fixtures make more than {CASE_LIMIT} tests\nhint: name fewer");
            errors.at(fixtures.last(), message);
            break;
        }
        let words = words(fixtures);
        let extend = |case: &Case<'a>, index: usize| {
            let mut case = case.clone();
            case.fixtures.push(&fixtures[index]);
            case.words.extend((fixtures.len() > 1).then(|| words[index].clone()));
            case
        };
        cases = (cases.iter())
            .flat_map(|case| (0..fixtures.len()).map(move |index| extend(case, index)))
            .collect();
    }
    let names: Vec<String> = cases.iter().map(|case| case.words.join("_")).collect();
    if let Some(index) = first_repeat(&names) {
        let message = format!(
            "two of these tests would be named `{}`\nhint: import one fixture under another name",
            names[index]
        );
        let choices = parameters.iter().zip(&cases[index].fixtures);
        errors.at(choices.rev().find(|(it, _)| it.fixtures.len() > 1).map(|(_, it)| it), message);
    }
    cases
}

/// Each fixture's name, or its whole path if names do not tell them apart.
fn words(fixtures: &[FixtureName]) -> Vec<String> {
    let paths: Vec<String> = fixtures.iter().map(|it| spelling(it).replace("r#", "")).collect();
    let names = paths.iter().filter_map(|path| path.rsplit("::").next());
    let names: Vec<String> = names.map(snake_case).collect();
    match first_repeat(&names) {
        None => names,
        Some(_) => paths.iter().map(|path| snake_case(path)).collect(),
    }
}

fn first_repeat(names: &[String]) -> Option<usize> {
    (0..names.len()).find(|&index| names[..index].contains(&names[index]))
}

/// A number is a word of its own.
fn snake_case(name: &str) -> String {
    let characters: Vec<char> = name.chars().collect();
    let mut spaced = String::new();
    for (index, &character) in characters.iter().enumerate() {
        let previous = characters[index.saturating_sub(1)];
        let is_before_lower = characters.get(index + 1).is_some_and(|next| next.is_lowercase());
        let starts_word = character.is_uppercase() && (previous.is_lowercase() || is_before_lower);
        if starts_word || character.is_numeric() != previous.is_numeric() {
            spaced.push(' ');
        }
        spaced.push(if character.is_alphanumeric() { character } else { ' ' });
    }
    let snake = spaced.split_whitespace().collect::<Vec<_>>().join("_").to_lowercase();
    if snake.starts_with(char::is_numeric) { format!("_{snake}") } else { snake }
}

#[cfg(test)]
mod tests {
    use super::snake_case;

    #[test]
    fn words_and_numbers_are_parted() {
        for (name, expected) in [
            ("Db15", "db_15"),
            ("MySqlDb", "my_sql_db"),
            ("HTTPServer", "http_server"),
            ("Redis7Tls", "redis_7_tls"),
            ("Pg15_4", "pg_15_4"),
            ("crate::old::Db", "crate_old_db"),
            ("_1", "_1"),
        ] {
            assert_eq!(snake_case(name), expected);
        }
    }

    #[test]
    fn a_name_keeps_its_letters_and_is_its_own_snake_case() {
        let mut random = fastrand::Rng::with_seed(15);
        for _ in 0..2000 {
            let letters = (0..random.usize(..8)).map(|_| random.choice(['a', 'B', '1', '_', 'É']));
            let name: String = letters.flatten().collect();
            let snake = snake_case(&name);
            assert_eq!(snake.replace('_', ""), name.replace('_', "").to_lowercase());
            assert_eq!(snake_case(&snake), snake);
        }
    }
}
