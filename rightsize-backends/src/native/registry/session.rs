//! Requests to one repository of one registry.

use std::io::{ErrorKind, Read};
use std::net::IpAddr;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use ureq::http::{Response, StatusCode, Uri, header};
use ureq::tls::{Certificate, RootCerts, TlsConfig};
use ureq::{Agent, Body};

use super::auth;
use crate::{Failure, FailureKind, Reference, Result};

const ACCEPTED: &str = "application/vnd.oci.image.index.v1+json, \
    application/vnd.oci.image.manifest.v1+json, \
    application/vnd.docker.distribution.manifest.list.v2+json, \
    application/vnd.docker.distribution.manifest.v2+json, */*";

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
const RESPONSE_TIMEOUT: Duration = Duration::from_secs(60);
/// A body that comes slower than this, in bytes a second, has stalled.
const SLOWEST_RATE: u64 = 50_000;

pub(super) struct Session {
    agent: Agent,
    name: Reference,
    base: String,
    authorization: Mutex<Option<String>>,
}

impl Session {
    pub(super) fn open(name: &Reference) -> Result<Self> {
        let host = match name.registry() {
            "docker.io" => "registry-1.docker.io",
            host => host,
        };
        let plain = format!("http://{host}/v2/");
        let is_local = is_loopback(&plain);
        let agent = agent(is_local)?;
        // As for Docker, only a registry on this machine may go without TLS. One that has it
        // answers plain HTTP with a 400, or with nothing that parses.
        let is_plain = is_local
            && agent
                .get(&plain)
                .call()
                .is_ok_and(|reply| reply.status() != StatusCode::BAD_REQUEST);
        let base = if is_plain { plain } else { format!("https://{host}/v2/") };
        Ok(Self { agent, name: name.clone(), base, authorization: Mutex::default() })
    }

    /// Fetches a path of the repository that has about `size` bytes.
    pub(super) fn get(&self, path: &str, size: u64) -> Result<impl Read + use<>> {
        let mut response = self.request(path, size)?;
        // Also when a token has expired during a long pull.
        if response.status() == StatusCode::UNAUTHORIZED {
            let challenge = response.headers().get(header::WWW_AUTHENTICATE);
            let challenge = challenge.and_then(|value| value.to_str().ok()).unwrap_or_default();
            let answer = auth::answer(&self.agent, &self.name, challenge)?;
            *self.authorization.lock().unwrap_or_else(PoisonError::into_inner) = Some(answer);
            response = self.request(path, size)?;
        }
        Ok(accepted(&self.name, response)?.into_reader())
    }

    /// A redirect, which usually leads to another host, drops the authorization.
    fn request(&self, path: &str, size: u64) -> Result<Response<Body>> {
        let url = format!("{}{}/{path}", self.base, self.name.repository());
        let mut request = self.agent.get(url).header(header::ACCEPT, ACCEPTED);
        if let Some(value) = &*self.authorization.lock().unwrap_or_else(PoisonError::into_inner) {
            request = request.header(header::AUTHORIZATION, value);
        }
        let patience = RESPONSE_TIMEOUT + Duration::from_secs(size / SLOWEST_RATE);
        let request = request.config().timeout_recv_body(Some(patience)).build();
        request.call().map_err(|error| unreachable(&self.name, &error))
    }
}

pub(super) fn is_loopback(url: &str) -> bool {
    let Ok(url) = url.parse::<Uri>() else { return false };
    let host = url.host().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
}

/// The provider is this agent's alone. The process's default is the application's to choose.
fn agent(is_local: bool) -> Result<Agent> {
    let roots = rustls_native_certs::load_native_certs().certs;
    let roots = roots.iter().map(|root| Certificate::from_der(root).to_owned()).collect();
    let tls = TlsConfig::builder()
        .unversioned_rustls_crypto_provider(Arc::new(rustls_graviola::default_provider()))
        .root_certs(RootCerts::Specific(Arc::new(roots)));
    let config = Agent::config_builder()
        .tls_config(tls.build())
        .proxy(ureq::Proxy::try_from_env().filter(|_| !is_local))
        .http_status_as_error(false)
        .user_agent(concat!("rightsize/", env!("CARGO_PKG_VERSION")))
        .timeout_connect(Some(CONNECT_TIMEOUT))
        .timeout_recv_response(Some(RESPONSE_TIMEOUT))
        .timeout_recv_body(Some(RESPONSE_TIMEOUT));
    Ok(config.build().into())
}

pub(super) fn accepted(name: &Reference, response: Response<Body>) -> Result<Body> {
    let (status, registry) = (response.status(), name.registry());
    let answered = format!("`{registry}` answered {status} for `{name}`");
    Err(match status.as_u16() {
        200 => return Ok(response.into_body()),
        401 | 403 => denied(name),
        404 => Failure::new(FailureKind::NotFound, format!("the registry has no image `{name}`"))
            .with_hint("check the name and the tag"),
        429 => Failure::new(FailureKind::Transient, answered)
            .with_hint("log in with `docker login`, or set `RIGHTSIZE_MIRROR`"),
        408 | 500.. => Failure::new(FailureKind::Transient, answered),
        _ => Failure::other(answered),
    })
}

pub(super) fn denied(name: &Reference) -> Failure {
    Failure::other(format!("the registry denied access to `{name}`"))
        .with_hint(format!("check the name, or log in with `docker login {}`", name.registry()))
}

pub(super) fn unreachable(name: &Reference, error: &ureq::Error) -> Failure {
    use ErrorKind::{BrokenPipe, ConnectionAborted, ConnectionReset, TimedOut, UnexpectedEof};
    let (kind, reason) = match error {
        ureq::Error::Io(error) => match error.kind() {
            BrokenPipe | ConnectionAborted | ConnectionReset | TimedOut | UnexpectedEof => {
                (FailureKind::Transient, error.to_string())
            }
            _ => (FailureKind::Other, error.to_string()),
        },
        ureq::Error::Timeout(_) => (FailureKind::Transient, error.to_string()),
        _ => (FailureKind::Other, error.to_string()),
    };
    Failure::new(kind, format!("cannot reach `{}`: {reason}", name.registry()))
        .with_hint("without a registry, add the image from an archive with `rightsize load FILE`")
}
