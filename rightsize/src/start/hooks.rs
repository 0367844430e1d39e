//! The parts of a request that are code.

use std::any::type_name;
use std::env;
use std::ffi::OsString;
use std::panic::Location;
use std::path::Path;
use std::sync::Arc;

use futures_util::future::LocalBoxFuture;

use super::Twins;
use crate::{BoxError, Container, Result};

type Outcome<T> = LocalBoxFuture<'static, Result<T, BoxError>>;

/// Users' or a module's code that works on a ready container.
pub(crate) type Hook<T = ()> = Arc<dyn Fn(Container) -> Outcome<T> + Send + Sync>;

/// Works on an initialised server, and on twins that are not.
pub(crate) type Rehearsal = Arc<dyn Fn(Container, Twins) -> Outcome<()> + Send + Sync>;

/// Whether a warm state leaves out the file at this path of the guest.
pub(crate) type Exclusion = Arc<dyn Fn(&Path) -> bool + Send + Sync>;

/// The methods of a [`Module`](crate::Module) that a start calls, without the module's type.
#[derive(Clone)]
pub(crate) struct ModuleHooks {
    pub(crate) type_name: &'static str,
    pub(crate) identity: Arc<dyn Fn() -> Result<Option<String>> + Send + Sync>,
    pub(crate) initialize: Hook,
    pub(crate) finish: Hook,
    pub(crate) started: Hook,
}

/// A closure cannot be hashed, so where it comes from stands for it in a key.
#[derive(Clone)]
pub(crate) struct Located<T> {
    pub(crate) hook: T,
    /// Where it was handed to the builder.
    pub(super) place: &'static Location<'static>,
    /// It names the function in which the closure is written.
    pub(super) type_name: &'static str,
}

impl<T> Located<T> {
    /// `Code` is the closure's own type.
    #[track_caller]
    pub(crate) fn here<Code>(hook: T) -> Self {
        Self { hook, place: Location::caller(), type_name: type_name::<Code>() }
    }

    pub(crate) fn map<U>(self, change: impl FnOnce(T) -> U) -> Located<U> {
        Located { hook: change(self.hook), place: self.place, type_name: self.type_name }
    }
}

pub(super) fn origins<T>(hooks: &[Located<T>]) -> Vec<(String, &'static str)> {
    hooks.iter().map(|hook| (hook.place.to_string(), hook.type_name)).collect()
}

/// What tells this project's code from that at the same place in another. A place is relative to
/// its workspace, and projects may share a target directory.
pub(super) fn project() -> [Option<OsString>; 2] {
    let programs = env::current_exe().ok().and_then(|it| Some(it.parent()?.into()));
    [env::var_os("CARGO_MANIFEST_DIR"), programs]
}
