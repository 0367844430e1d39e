//! The [`Backend`](backend::Backend) trait, and the plain data that goes through it.

pub(crate) mod backend;
pub(crate) mod capabilities;
pub(crate) mod engine_option;
pub(crate) mod failure;
pub(crate) mod output;
pub(crate) mod partition;
pub(crate) mod platform;
pub(crate) mod reference;
pub(crate) mod spec;
pub(crate) mod status;
pub(crate) mod subnet;
