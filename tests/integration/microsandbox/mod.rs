//! What only the microsandbox backend has to get right. The contract suite covers the rest.
#![cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]

mod files;
mod networking;
mod processes;
mod provisioning;
mod recovery;
mod sharing;
mod support;
