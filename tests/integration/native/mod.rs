//! What only the native backend has to get right. The contract suite covers the rest.
#![cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]

mod confinement;
mod images;
mod layers;
mod machines;
mod networking;
mod outbound;
mod processes;
mod registry;
mod store;
mod support;
mod users;
mod volumes;
