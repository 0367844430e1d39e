//! This compiles only if the built-in modules, links and Compose use nothing but rightsize's public API.

// The modules' paths start with `crate`.
pub use rightsize::*;

/// `modules` exports these for the layer below it.
mod fixture {
    pub use rightsize::modules::{Database, Fork, Forkable};
}

include!(concat!(env!("OUT_DIR"), "/root.rs"));
