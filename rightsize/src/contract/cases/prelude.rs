//! What nearly every area needs.

pub(super) use std::fs;
pub(super) use std::time::Duration;

pub(super) use futures_util::future::try_join_all;
pub(super) use rightsize_backends::FailureKind;
pub(super) use rightsize_backends::host::{cache_dir, write_atomically};
pub(super) use serde_json::json;
pub(super) use tempfile::tempdir;
pub(super) use tokio::try_join;

pub(super) use crate::contract::support::process::{Child, Program, argument, linger, tell};
pub(super) use crate::contract::support::*;
pub(super) use crate::{
    Checkpoint, Container, ContainerBuilder, Files, Image, Network, Volume, Wait, backend_name,
    capabilities,
};
