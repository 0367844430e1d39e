//! Corners of copies and checkpoints that lie beyond the contract.

mod checkpoints;
mod copies;
