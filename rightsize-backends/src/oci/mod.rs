//! Images as every driver meets them: their names, archives, registries and settings.

#[cfg(all(
    any(feature = "microsandbox", feature = "native"),
    target_os = "linux",
    any(target_arch = "x86_64", target_arch = "aarch64")
))]
pub(crate) mod config;
#[cfg(any(
    feature = "docker",
    feature = "kubernetes-any-version",
    all(feature = "native", target_os = "linux")
))]
pub(crate) mod docker_config;
pub mod file_archive;
pub mod image_archive;
mod reference;
#[cfg(any(
    feature = "kubernetes-any-version",
    all(
        feature = "native",
        target_os = "linux",
        any(target_arch = "x86_64", target_arch = "aarch64")
    )
))]
pub(crate) mod registry;
#[cfg(any(
    feature = "kubernetes-any-version",
    all(
        feature = "native",
        target_os = "linux",
        any(target_arch = "x86_64", target_arch = "aarch64")
    )
))]
pub(crate) mod user;
