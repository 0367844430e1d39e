//! Test Rust programs against real services.

mod builder;
mod checkpoint;
mod cleanup;
mod connection;
mod container;
#[cfg(feature = "contract")]
pub mod contract;
mod diagnostics;
mod engine;
mod error;
mod files;
#[doc(hidden)]
mod fixture;
mod image;
mod json;
pub mod modules;
mod network;
mod process;
mod resource;
mod run;
mod scope;
mod settings;
mod start;
mod timings;
mod wait;

// The macros name this crate by its absolute path, in our own code too.
extern crate self as rightsize;

pub use builder::{AsContainer, ContainerBuilder, Module, Plain};
pub use checkpoint::Checkpoint;
pub use connection::{backend_name, capabilities};
pub use container::{Container, Exec, ExecOutput, LogStream};
pub use diagnostics::diagnostics;
pub use engine::block_on;
pub use error::{BoxError, Error, Result};
pub use files::Files;
pub use image::Image;
pub use network::Network;
pub use resource::Resource;
pub use rightsize_backends::{Capabilities, Signal};
pub use rightsize_macros::{containers, test};
pub use start::MappedPorts;
pub use wait::Wait;

/// For the macros' expansions. It may change in any release.
#[doc(hidden)]
pub mod __private {
    pub use crate::fixture::{
        Definition, Fixture, Fixtures, Launch, Outcome, Started, Test, TestRuntime,
    };
}
