//! The `rightsize` command, run as users run it.

mod checkpoints;
mod images;
mod logs;
mod prune;
mod ps;
mod runs;
mod support;
mod usage;
