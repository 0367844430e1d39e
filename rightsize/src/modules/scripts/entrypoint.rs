//! The scripts in `/docker-entrypoint-initdb.d`, which the image runs before the server is ready.

use super::{without_comments, words};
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

/// They cannot be rehearsed, so this fails unless their text shows that they give the same each time.
pub(in crate::modules) async fn examine(
    server: &Container,
    mentions_clock: fn(&[u8]) -> bool,
    outside_source: fn(&[u8]) -> Option<String>,
) -> Result<(), BoxError> {
    let output = server.exec(["sh", "-c", READ]).await?;
    let sql = without_comments(output.stdout_bytes());
    // As a literal, it is evaluated even in a declaration.
    let may_evaluate = || {
        String::from_utf8_lossy(&sql).to_lowercase().contains("'now'")
            || words(&sql).any(|word| EVALUATING.contains(&&*word))
    };
    if output.exit_code() != 0
        || outside_source(&sql).is_some()
        || mentions_clock(&sql) && may_evaluate()
    {
        return Err(
            "a script in `/docker-entrypoint-initdb.d` may give another result each time".into()
        );
    }
    Ok(())
}
