//! Reads Compose files as Docker Compose does.
//!
//! Each document goes from [`yaml`] to a tree of [`Node`]s, has its [`variables`] filled in, and is checked
//! and brought to its long form by its [`schema`]. Then [`load`] merges the documents, and [`project`]
//! completes the services that are wanted.
//!
//! It works on the events of `granit-parser`, since errors need each value's line. Docker Compose's
//! numbers, `.env` files and commands differ from what the crates for those give.

mod budget;
mod command;
mod dotenv;
mod json;
mod load;
mod merge;
mod mounts;
mod node;
mod ports;
mod project;
mod references;
mod scalars;
mod schema;
mod service;
mod shape;
mod short_forms;
mod sources;
mod units;
mod variables;
mod yaml;

pub(super) use self::command::words;
pub(super) use self::node::Node;
pub(crate) use self::project::{Project, Selection};
pub(crate) use self::sources::Sources;
pub(super) use self::units::bytes;

#[cfg(test)]
mod tests;
