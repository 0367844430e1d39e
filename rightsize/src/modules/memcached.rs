use std::ops::Deref;

use super::support::{address, answering, ask};
use crate::{Container, ContainerBuilder, Module, Result};

const IMAGE: &str = "memcached:1.6-alpine";
const PORT: u16 = 11211;

/// A Memcached server. It is ready once it answers `version`.
///
/// It needs the feature `memcached`.
///
/// ```
/// use rightsize::modules::Memcached;
///
/// rightsize::containers! {
///     Cache: Memcached = Memcached::builder();
/// }
/// ```
#[derive(Clone, Debug)]
pub struct Memcached(Container);

/// Describes a [`Memcached`] server.
///
/// It needs the feature `memcached`.
pub type MemcachedBuilder = ContainerBuilder<MemcachedModule>;

/// The [`Module`] behind [`MemcachedBuilder`].
///
/// It needs the feature `memcached`.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct MemcachedModule;

impl Memcached {
    /// Describes a server of `memcached:1.6-alpine`.
    pub fn builder() -> MemcachedBuilder {
        MemcachedBuilder::default()
    }

    /// The URL for the test: `memcache://host:port`.
    pub fn url(&self) -> String {
        format!("memcache://{}", address(self, PORT))
    }

    /// The URL for other members of its network.
    pub fn internal_url(&self) -> Result<String> {
        Ok(format!("memcache://{}", self.internal_addr(PORT)?))
    }
}

impl Deref for Memcached {
    type Target = Container;

    fn deref(&self) -> &Container {
        &self.0
    }
}

impl Module for MemcachedModule {
    type Handle = Memcached;

    fn defaults(&self) -> ContainerBuilder {
        // A server that wants a password is up too.
        let wait = answering("Memcached to answer `version`", PORT, |_, stream| {
            ask(stream, "version\r\n", &["VERSION ", "CLIENT_ERROR unauthenticated"])
        });
        Container::builder(IMAGE).with_exposed_port(PORT).waiting_for(wait)
    }

    fn handle(&self, container: Container) -> Memcached {
        Memcached(container)
    }
}
