//! The `rightsize` command, run as users run it.

mod checkpoints;
mod compose;
mod exec;
mod images;
mod logs;
mod prune;
mod ps;
mod run;
mod runs;
mod support;
mod usage;
