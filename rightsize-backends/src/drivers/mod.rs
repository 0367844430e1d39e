//! The built-in drivers, and the registry of all drivers.

#[cfg(feature = "docker")]
mod docker;
#[cfg(feature = "kubernetes-any-version")]
mod kubernetes;
#[cfg(feature = "microsandbox")]
#[cfg_attr(
    not(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64"))),
    path = "unsupported.rs"
)]
mod microsandbox;
#[cfg(feature = "native")]
#[cfg_attr(
    not(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64"))),
    path = "unsupported.rs"
)]
#[allow(clippy::duplicate_mod, reason = "elsewhere, one file stands in for both drivers")]
mod native;

use std::sync::Arc;

use futures_util::future::BoxFuture;

use crate::{Backend, Result};

type Connect = fn() -> BoxFuture<'static, Result<Arc<dyn Backend>>>;

/// A named way to reach a [`Backend`]. `RIGHTSIZE_BACKEND` selects one.
#[derive(Debug)]
pub struct Driver {
    name: &'static str,
    connect: Connect,
}

inventory::collect!(Driver);

/// In the order in which they are tried. A plain list, because the keeper runs before `inventory`
/// has registered anything.
static AUTOMATIC: &[Driver] = &[
    #[cfg(feature = "docker")]
    crate::__driver!("docker", docker::connect),
    #[cfg(feature = "native")]
    Driver::new("native", || Box::pin(native::connect())),
    #[cfg(feature = "microsandbox")]
    Driver::new("microsandbox", || Box::pin(microsandbox::connect())),
];

/// A kubeconfig may point at production.
static ON_REQUEST: &[Driver] = &[
    #[cfg(feature = "kubernetes-any-version")]
    crate::__driver!("kubernetes", kubernetes::connect),
];

impl Driver {
    #[doc(hidden)]
    pub const fn new(name: &'static str, connect: Connect) -> Self {
        Self { name, connect }
    }

    /// The drivers that are tried, in this order, when none is named.
    pub fn automatic() -> impl Iterator<Item = &'static Self> {
        AUTOMATIC.iter()
    }

    /// The built-in drivers, then the registered ones.
    pub fn all() -> impl Iterator<Item = &'static Self> {
        AUTOMATIC.iter().chain(ON_REQUEST).chain(inventory::iter::<Self>)
    }

    /// The value of `RIGHTSIZE_BACKEND` that selects this driver.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// Reaches the backend, or says promptly what was tried and what to do.
    pub async fn connect(&self) -> Result<Arc<dyn Backend>> {
        (self.connect)().await
    }
}

/// Makes a driver selectable by `RIGHTSIZE_BACKEND`.
///
/// Takes its name and an `async fn() -> Result<impl Backend>`.
#[macro_export]
macro_rules! register_driver {
    ($name:expr, $connect:path) => {
        $crate::inventory::submit!($crate::__driver!($name, $connect));
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __driver {
    ($name:expr, $connect:path) => {
        $crate::Driver::new($name, || {
            ::std::boxed::Box::pin(async {
                let backend: ::std::sync::Arc<dyn $crate::Backend> =
                    ::std::sync::Arc::new($connect().await?);
                ::std::result::Result::Ok(backend)
            })
        })
    };
}
