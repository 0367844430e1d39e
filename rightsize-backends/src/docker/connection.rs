use std::env;
use std::error::Error;
use std::time::Duration;

use bollard::API_DEFAULT_VERSION;

use super::Docker;
use crate::{Failure, Result};

const DEFAULT_ENDPOINT: &str =
    if cfg!(windows) { "npipe:////./pipe/docker_engine" } else { "unix:///var/run/docker.sock" };

const PING_TIMEOUT: Duration = Duration::from_secs(5);

/// Some calls answer only when a container exits or a large file has arrived, so callers set the
/// deadlines.
const REQUEST_TIMEOUT_SECS: u64 = 7 * 24 * 3600;

pub(crate) async fn connect() -> Result<Docker> {
    let chosen = env::var("DOCKER_HOST").ok().filter(|host| !host.trim().is_empty());
    let endpoint = chosen.as_deref().map_or(DEFAULT_ENDPOINT, str::trim);
    let unreachable = |reason: &str| {
        let origin = if chosen.is_some() { "`DOCKER_HOST`" } else { "the default" };
        let hint = if reason.contains("ermission denied") {
            "give this user access to the socket, usually by joining the `docker` group"
        } else {
            "start Docker, or set `DOCKER_HOST` to the socket of a running engine"
        };
        let shown = without_login(endpoint);
        Failure::other(format!("no Docker engine answers at `{shown}` ({origin}): {reason}"))
            .with_hint(hint)
    };
    if !["unix://", "npipe://", "/"].iter().any(|prefix| endpoint.starts_with(prefix)) {
        return Err(unreachable("only a local socket (`unix://` or `npipe://`) is supported"));
    }
    let api =
        bollard::Docker::connect_with_socket(endpoint, REQUEST_TIMEOUT_SECS, API_DEFAULT_VERSION)
            .map_err(|_| unreachable("the socket does not exist"))?;
    match tokio::time::timeout(PING_TIMEOUT, api.ping()).await {
        Ok(Ok(_)) => Ok(Docker { api, endpoint: endpoint.to_owned(), relays: Default::default() }),
        Ok(Err(error)) => Err(unreachable(&root_cause(&error))),
        Err(_) => Err(unreachable(&format!("no reply within {PING_TIMEOUT:?}"))),
    }
}

fn without_login(endpoint: &str) -> String {
    match endpoint
        .split_once("://")
        .and_then(|(scheme, rest)| Some((scheme, rest.rsplit_once('@')?.1)))
    {
        Some((scheme, address)) if scheme != "unix" => format!("{scheme}://{address}"),
        _ => endpoint.to_owned(),
    }
}

pub(super) fn root_cause(error: &dyn Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}
