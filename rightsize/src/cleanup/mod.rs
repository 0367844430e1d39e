//! Nothing is left behind, however a process ends.
//!
//! Whatever is about to be created is first written to a [`Ledger`]. A normal exit removes what is
//! still listed, the keeper does so after any other, and if the keeper dies too, the next run's
//! sweep does.

mod exit;
mod keeper;
mod ledger;
mod reap;
mod startup;
pub(crate) mod sweep;

pub(crate) use exit::{at_exit, hook_exit};
pub(crate) use ledger::{Kind, Ledger, process_id};
pub(crate) use sweep::sweep;
