//! The [`Backend`] trait of rightsize, its plain data, and the built-in drivers.
//!
//! Tests depend on `rightsize`. This crate is for those who write a driver: implement [`Backend`]
//! and hand it to [`register_driver!`].
//!
//! What is hidden from these pages is shared with `rightsize` alone, and may change in any release.

mod api;
mod drivers;
pub mod host;
#[doc(hidden)]
pub mod oci;

pub use api::backend::Backend;
pub use api::capabilities::Capabilities;
pub use api::engine_option::EngineOption;
pub use api::failure::{Failure, FailureKind, Result};
pub use api::output::{Captured, Chunk, Chunks, LogRange, Stream};
pub use api::partition::Partition;
pub use api::platform::Platform;
pub use api::reference::Reference;
pub use api::spec::{
    BuildSpec, ContainerSpec, ExecSpec, ExtraNetwork, HOST_ALIAS, Labels, Layer, Mount, Port,
    Protocol, PullPolicy, ReadOnlyCopy, Signal, Tmpfs, VOLUME_ROOT, VolumeMount, VolumeSpec,
};
pub use api::status::{Changes, Exit, ImageInfo, Orphans, PullProgress, Socket, State};
pub use api::subnet::Subnet;
pub use async_trait::async_trait;
pub use drivers::Driver;
#[doc(hidden)]
pub use inventory;
