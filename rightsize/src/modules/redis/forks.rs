//! A server that hands out numbered databases.
//!
//! `FLUSHALL` is taken from every user. A user for each fork would not do, since a client that
//! connects by host, port and number would get round it.

use std::collections::HashSet;
use std::fmt::{self, Debug};
use std::io;
use std::ops::Deref;
use std::sync::Arc;

use tokio::sync::Mutex;

use super::client::Client;
use super::registry::{Claim, Registry};
use super::{PORT, settings, template};
use crate::modules::Forkable;
use crate::modules::support::{escaped, is_refusal, pasteable};
use crate::{BoxError, Container, Error};

/// A Redis or Valkey server, as both handles hold it.
#[derive(Clone)]
pub(in crate::modules) struct Server {
    container: Container,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    /// One connection is enough, since the server does one thing at a time.
    idle: Option<Registry>,
    /// This process's forks, which a server may forget when it is restarted.
    held: HashSet<String>,
}

impl Server {
    pub(in crate::modules) fn new(container: Container) -> Self {
        Self { container, state: Arc::default() }
    }

    /// That of the server itself. It has only a password that `with_password` has set.
    pub(in crate::modules) fn url(&self, address: &str) -> String {
        let is_ours = |password: &&str| self.env(settings::PASSWORD) == Some(password);
        url(address, settings::required_password(self).filter(is_ours))
    }

    /// Notes what the seeds have left. A server that refuses us starts all the same, and has no forks.
    pub(in crate::modules) async fn prepare_forks(&self) -> Result<(), BoxError> {
        let prepared = async {
            let mut client = Client::connect(self).await?;
            let template = template::capture(&mut client).await?;
            if let Some(template) = template
                && !template::write(self, &template).await
            {
                Registry::open(self).await?.store_template(&template).await?;
            }
            settings::keep_expiry_prompt(&mut client).await
        };
        match prepared.await {
            Err(error) if !is_refusal(&error) => Err(error.into()),
            _ => Ok(()),
        }
    }

    /// The idle connection, unless the server has ended it.
    async fn registry(&self, idle: Option<Registry>) -> io::Result<Registry> {
        if let Some(mut registry) = idle
            && registry.is_connected().await
        {
            return Ok(registry);
        }
        Registry::open(self).await
    }
}

impl Forkable for Server {
    fn port(&self) -> u16 {
        PORT
    }

    fn url_at(&self, address: &str, number: &str) -> String {
        format!("{}/{number}", url(address, settings::required_password(self)))
    }

    async fn create_fork(&self) -> Result<String, BoxError> {
        let mut state = self.state.lock().await;
        let mut registry = self.registry(state.idle.take()).await.map_err(explain)?;
        registry.forbid_wiping().await?;
        let number = loop {
            match registry.claim().await? {
                Claim::Granted(number) if state.held.insert(number.clone()) => break number,
                Claim::Granted(_) => {}
                Claim::NeedsTemplate => {
                    registry.store_template(&template::read(self).await?).await?
                }
            }
        };
        state.idle = Some(registry);
        Ok(number)
    }

    async fn remove_fork(&self, number: &str) -> Result<(), BoxError> {
        let mut state = self.state.lock().await;
        let mut registry = self.registry(state.idle.take()).await?;
        registry.release(number).await?;
        state.held.remove(number);
        state.idle = Some(registry);
        Ok(())
    }

    fn client_command(&self, address: &str, number: &str) -> Option<String> {
        Some(format!("redis-cli -u {}", pasteable(&self.url_at(address, number))))
    }
}

fn explain(error: io::Error) -> BoxError {
    if error.to_string().starts_with("NOAUTH") {
        let problem = "the server wants a password that the module does not know";
        return Error::invalid(problem, "set it with `with_password`").into();
    }
    error.into()
}

/// It names the user, since `redis-cli` would take an empty one for a name.
fn url(address: &str, password: Option<&str>) -> String {
    let login = password.map(|password| format!("default:{}@", escaped(password)));
    format!("redis://{}{address}", login.unwrap_or_default())
}

impl Deref for Server {
    type Target = Container;

    fn deref(&self) -> &Container {
        &self.container
    }
}

impl Debug for Server {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.container.fmt(formatter)
    }
}
