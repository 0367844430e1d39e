//! The scripts in `/docker-entrypoint-initdb.d`, which the image runs before the server is ready.

use super::words;
use crate::{BoxError, Container};

/// Prints the SQL, and fails on any other kind of file that the images run.
const READ: &str = r#"for file in /docker-entrypoint-initdb.d/*; do
  case $file in
    *.sql) cat "$file" || exit ;;
    *.sql.gz) gunzip -c "$file" || exit ;;
    *.sh | *.sql.*) exit 1 ;;
  esac
  echo
done"#;

/// A script with none of these words only declares things, and evaluates none of them.
const EVALUATING: [&str; 13] = [
    "insert",
    "copy",
    "load",
    "merge",
    "values",
    "select",
    "do",
    "call",
    "execute",
    "event",
    "today",
    "tomorrow",
    "yesterday",
];

/// What they have made of the clock.
#[derive(PartialEq)]
pub(in crate::modules) enum Clock {
    NotMentioned,
    /// A default or a routine reads it, as a later script may have it do.
    Declared,
}

/// They cannot be rehearsed, so this fails unless their text shows that they give the same each time.
pub(in crate::modules) async fn examine(
    server: &Container,
    mentions_clock: fn(&[u8]) -> bool,
    reaches_outside: fn(&[u8]) -> bool,
) -> Result<Clock, BoxError> {
    let output = server.exec(["sh", "-c", READ]).await?;
    let sql = output.stdout_bytes();
    if output.exit_code() == 0 && !reaches_outside(sql) {
        if !mentions_clock(sql) {
            return Ok(Clock::NotMentioned);
        }
        // As a literal, it is evaluated even in a declaration.
        let has_literal = output.stdout().to_lowercase().contains("'now'");
        if !has_literal && !words(sql).any(|word| EVALUATING.contains(&&*word)) {
            return Ok(Clock::Declared);
        }
    }
    Err(MAY_DIFFER.into())
}

pub(in crate::modules) const MAY_DIFFER: &str =
    "a script in `/docker-entrypoint-initdb.d` may give another result each time";
