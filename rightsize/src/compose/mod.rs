//! A Compose file as a fixture. It uses only what is public, as a user's resource would.
//!
//! `reader` gives the project as Docker Compose would have it. `translate` makes each service a
//! builder, and `startup` starts those in order.

mod builder;
mod one_service;
pub(crate) mod reader;
mod resource;
mod stack;
mod startup;
mod translate;

pub use self::builder::ComposeBuilder;
pub use self::stack::Compose;
