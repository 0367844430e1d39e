//! What has been set so far, for a module that adjusts it.

use super::ContainerBuilder;

/// These tell what has been set on this builder. Only in an [adjustment](Self::with_adjustment)
/// does that include the module's defaults.
impl<M> ContainerBuilder<M> {
    /// The value of an environment variable.
    pub fn env(&self, name: impl AsRef<str>) -> Option<&str> {
        self.request.spec.workload.env.get(name.as_ref()).map(String::as_str)
    }

    /// The command that replaces the image's.
    pub fn command(&self) -> Option<&[String]> {
        self.request.spec.workload.command.as_deref()
    }

    /// The entrypoint that replaces the image's.
    pub fn entrypoint(&self) -> Option<&[String]> {
        self.request.spec.workload.entrypoint.as_deref()
    }

    /// Whether it has a [seed](Self::seed), and a [key](Self::with_seed_key) to cache its result.
    pub fn has_keyed_seed(&self) -> bool {
        self.request.keyed_seeds > 0
    }
}
