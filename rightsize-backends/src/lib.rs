//! The [`Backend`] trait of rightsize, its plain data, and the built-in drivers.
//!
//! Tests depend on `rightsize`. This crate is for those who write a driver: implement [`Backend`]
//! and hand it to [`register_driver!`].
//!
//! What is hidden from these pages is shared with `rightsize` alone, and may change in any release.

mod backend;
#[doc(hidden)]
pub mod detached;
#[cfg(feature = "docker")]
mod docker;
#[cfg(any(
    feature = "docker",
    feature = "kubernetes",
    all(feature = "native", target_os = "linux")
))]
mod docker_config;
mod driver;
mod engine_option;
mod failure;
#[doc(hidden)]
pub mod file_archive;
pub mod host;
#[cfg(any(
    feature = "kubernetes",
    all(
        any(feature = "microsandbox", feature = "native"),
        target_os = "linux",
        any(target_arch = "x86_64", target_arch = "aarch64")
    )
))]
mod http;
#[doc(hidden)]
pub mod image_archive;
#[cfg(feature = "kubernetes")]
mod kubernetes;
#[cfg(feature = "microsandbox")]
#[cfg_attr(
    not(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64"))),
    path = "native/elsewhere.rs"
)]
mod microsandbox;
#[cfg(feature = "native")]
#[cfg_attr(
    not(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64"))),
    path = "native/elsewhere.rs"
)]
mod native;
mod output;
mod platform;
mod reference;
#[cfg(any(
    feature = "kubernetes",
    all(
        feature = "native",
        target_os = "linux",
        any(target_arch = "x86_64", target_arch = "aarch64")
    )
))]
mod registry;
mod spec;
mod status;
#[cfg(all(
    any(feature = "microsandbox", feature = "native"),
    target_os = "linux",
    any(target_arch = "x86_64", target_arch = "aarch64")
))]
mod supervised;
#[cfg(any(
    feature = "kubernetes",
    all(
        feature = "native",
        target_os = "linux",
        any(target_arch = "x86_64", target_arch = "aarch64")
    )
))]
mod user;

pub use async_trait::async_trait;
pub use backend::{Backend, Capabilities};
pub use driver::Driver;
pub use engine_option::EngineOption;
pub use failure::{Failure, FailureKind, Result};
#[doc(hidden)]
pub use inventory;
pub use output::{Captured, Chunk, Chunks, LogRange, Stream};
pub use platform::Platform;
pub use reference::Reference;
pub use spec::{
    BuildSpec, ContainerSpec, ExecSpec, HOST_ALIAS, Labels, Mount, Port, Protocol, PullPolicy,
    ReadOnlyCopy, Signal, Tmpfs,
};
pub use status::{Exit, ImageInfo, PullProgress, Socket, State};
