//! Engines wherever they are, registries however they behave, and Dockerfiles.

#![cfg(target_os = "linux")]

mod discovery;
mod dockerfile;
mod dockerignore;
mod fake;
mod logins;
mod orphans;
mod platforms;
mod pulls;
mod remote;
mod runs;
mod support;
mod versions;

pub(crate) use self::support::can_build;
