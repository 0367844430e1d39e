//! The work that every contender does, so that only the handling of containers differs.

mod memory;
mod orders;
pub mod wide;
mod worker;

pub use orders::{MIGRATION, connect, place_and_read_order};
pub use worker::{Contender, ping, serve};
