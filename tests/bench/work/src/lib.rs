//! The work that every contender does, so that only the handling of containers differs.

mod memory;
mod orders;
mod worker;

pub use orders::{MIGRATION, connect, place_and_read_order};
pub use worker::{Contender, serve};
