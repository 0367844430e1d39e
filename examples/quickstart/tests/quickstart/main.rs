//! Run with `cargo test -p quickstart`.

mod fixtures;
mod greetings;
mod restarts;
