//! The integration tests, a module for each topic. `cargo xtask test` says which run on which
//! backend.

mod capabilities;
mod cli;
mod compose;
mod contract;
mod corners;
mod engines;
mod faulty;
mod kubernetes;
mod layers;
mod links;
mod macros;
mod microsandbox;
mod modules;
mod native;
mod options;
mod release;
mod reuse;
mod reuse_hashes;
mod runs;
mod settings;
mod support;
mod warm;
