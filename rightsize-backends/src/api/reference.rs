use std::fmt::{self, Display};

/// An image's name, `[registry/]repository[:tag][@digest]`, by Docker's rules.
///
/// It displays in full, as in `docker.io/library/redis:latest`. A digest decides what runs, so a
/// tag beside one is dropped.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Reference {
    pub(crate) registry: String,
    pub(crate) repository: String,
    pub(crate) version: String,
}

impl Reference {
    /// The registry's host and port; `docker.io` for a short name.
    pub fn registry(&self) -> &str {
        &self.registry
    }

    /// The path within the registry, such as `library/redis`.
    pub fn repository(&self) -> &str {
        &self.repository
    }

    /// The digest if there is one, and otherwise the tag.
    pub fn version(&self) -> &str {
        &self.version
    }

    /// The digest, such as `sha256:…`, if the name has one.
    pub fn digest(&self) -> Option<&str> {
        self.version.contains(':').then_some(&self.version)
    }
}

impl Display for Reference {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let separator = if self.digest().is_some() { '@' } else { ':' };
        write!(formatter, "{}/{}{separator}{}", self.registry, self.repository, self.version)
    }
}
