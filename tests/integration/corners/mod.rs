//! Corners of copies, checkpoints, faults, volumes and waits that lie beyond the contract.

mod checkpoints;
mod copies;
mod links;
mod partitions;
mod volumes;
mod waits;
