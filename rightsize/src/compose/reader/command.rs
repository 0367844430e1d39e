//! A command that is written as one string.

use std::mem;

use super::node::{Node, Value};
use crate::Result;

/// The words of a `command` or an `entrypoint`, or `None` if it leaves the image's.
pub(crate) fn words(command: &Node) -> Result<Option<Vec<String>>> {
    match &command.value {
        Value::Text(text) => split(text).map(Some).map_err(|mistake| match mistake {
            Mistake::Unclosed => command.error(
                "has a quote or a bracket that is never closed",
                "close it, or give a list of words",
            ),
            Mistake::Operator => command.error(
                "has one of `; & | < > ( )` outside quotes, but no shell reads it",
                r#"write `["sh", "-c", "…"]`, or put that word in quotes"#,
            ),
        }),
        Value::List(words) => {
            Ok(Some(words.iter().filter_map(Node::text).map(str::to_owned).collect()))
        }
        _ => Ok(None),
    }
}

enum Mistake {
    Unclosed,
    /// Docker Compose would drop the rest of the command, and say nothing.
    Operator,
}

fn split(text: &str) -> Result<Vec<String>, Mistake> {
    let (mut words, mut word, mut characters) = (Vec::new(), None::<String>, text.chars());
    // Quotes are dropped. Backticks and `$(…)` hold a word together too, and stay in it.
    let mut closer = None;
    while let Some(character) = characters.next() {
        let kept = match (character, closer) {
            ('\\', _) if matches!(closer, None | Some('"')) => {
                Some(match characters.next().ok_or(Mistake::Unclosed)? {
                    'n' => '\n',
                    't' => '\t',
                    other => other,
                })
            }
            (_, Some(awaited)) if character == awaited => {
                closer = None;
                matches!(character, '`' | ')').then_some(character)
            }
            (_, Some(_)) => Some(character),
            (' ' | '\t' | '\r' | '\n', None) => {
                words.extend(mem::take(&mut word));
                continue;
            }
            ('"' | '\'' | '`', None) => {
                closer = Some(character);
                (character == '`').then_some(character)
            }
            ('(', None) if word.as_ref().is_some_and(|word| word.ends_with('$')) => {
                closer = Some(')');
                Some(character)
            }
            (';' | '&' | '|' | '<' | '>' | '(' | ')', None) => return Err(Mistake::Operator),
            (_, None) => Some(character),
        };
        word.get_or_insert_default().extend(kept);
    }
    words.extend(word);
    if closer.is_some() { Err(Mistake::Unclosed) } else { Ok(words) }
}
