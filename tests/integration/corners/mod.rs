//! Corners of copies, checkpoints and waits that lie beyond the contract.

mod checkpoints;
mod copies;
mod partitions;
mod waits;
