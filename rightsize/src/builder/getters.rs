//! What has been set so far, for a module that adjusts it.

use super::ContainerBuilder;
use crate::{Image, Result, Wait};

/// # For modules: reading the settings
///
/// These tell what has been set on this builder. Only in an [adjustment](Self::with_adjustment)
/// does that include the module's defaults.
impl<M> ContainerBuilder<M> {
    /// The value of an environment variable.
    pub fn env(&self, name: impl AsRef<str>) -> Option<&str> {
        self.request.spec.workload.env.get(name.as_ref()).map(String::as_str)
    }

    /// The value that the image gives a variable. It is known only in an
    /// [adjustment that waits for the image](Self::with_image_adjustment), and not on a backend whose
    /// nodes pull the image.
    pub fn image_env(&self, name: impl AsRef<str>) -> Option<&str> {
        let mut assignments = self.request.image_info.env.iter().rev();
        assignments.find_map(|it| it.strip_prefix(name.as_ref())?.strip_prefix('='))
    }

    /// The image's own command. It is known where [its variables](Self::image_env) are, and else empty.
    pub fn image_command(&self) -> &[String] {
        &self.request.image_info.command
    }

    /// The TCP ports of the image's `EXPOSE`. They are known where [its variables](Self::image_env) are.
    #[doc(hidden)]
    pub fn image_ports(&self) -> Vec<u16> {
        let number = |port: &String| port.trim_end_matches("/tcp").parse().ok();
        self.request.image_info.ports.iter().filter_map(number).collect()
    }

    /// The test of the image's `HEALTHCHECK`, which begins with `CMD`, `CMD-SHELL` or `NONE`. It is known
    /// where [its variables](Self::image_env) are, and else empty.
    #[doc(hidden)]
    pub fn image_healthcheck(&self) -> &[String] {
        &self.request.image_info.healthcheck
    }

    /// The conditions for being ready.
    #[doc(hidden)]
    pub fn waits(&self) -> &[Wait] {
        &self.request.waits
    }

    /// The image.
    pub fn image(&self) -> Option<&Image> {
        self.request.spec.image.image.as_ref()
    }

    /// The content of the file that a copy or a mount puts at this path of the container.
    pub fn file_content(&self, guest_path: impl AsRef<str>) -> Result<Option<Vec<u8>>> {
        self.request.spec.storage.file_content(guest_path.as_ref())
    }

    /// The command that replaces the image's.
    pub fn command(&self) -> Option<&[String]> {
        self.request.spec.workload.command.as_deref()
    }

    /// The entrypoint that replaces the image's.
    pub fn entrypoint(&self) -> Option<&[String]> {
        self.request.spec.workload.entrypoint.as_deref()
    }

    /// Whether [`with_reuse`](Self::with_reuse) has been called.
    #[doc(hidden)]
    pub fn asks_for_reuse(&self) -> bool {
        self.request.spec.caching.reuse
    }

    /// Whether it has a [seed](Self::seed), and a [key](Self::with_seed_key) to cache its result.
    pub fn has_keyed_seed(&self) -> bool {
        self.request.keyed_seeds > 0
    }
}
