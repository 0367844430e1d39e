//! Corners of copies, checkpoints, faults and waits that lie beyond the contract.

mod checkpoints;
mod copies;
mod links;
mod partitions;
mod waits;
