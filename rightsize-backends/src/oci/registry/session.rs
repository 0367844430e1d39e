//! Requests to one repository of one registry.

use std::io::{ErrorKind, Read};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use ureq::http::{Response, StatusCode, Uri, header};
use ureq::{Agent, Body, RequestBuilder, ResponseExt};

use super::{Access, auth, trust};
use crate::host::http::{agent, is_loopback};
use crate::host::scale_timeout;
use crate::oci::docker_config::Login;
use crate::{Failure, FailureKind, Reference, Result};

const ACCEPTED: &str = "application/vnd.oci.image.index.v1+json, \
    application/vnd.oci.image.manifest.v1+json, \
    application/vnd.docker.distribution.manifest.list.v2+json, \
    application/vnd.docker.distribution.manifest.v2+json, */*";

/// A body that comes slower than this, in bytes a second, has stalled.
const SLOWEST_RATE: u64 = 50_000;
const LEAST_PATIENCE: Duration = Duration::from_secs(60);

pub(crate) struct Session {
    pub(super) agent: Agent,
    pub(super) name: Reference,
    /// Ends with `/v2/`.
    pub(super) base: String,
    pub(super) access: Access,
    /// Whether the user has listed it among the `insecure-registries`.
    pub(super) is_insecure: bool,
    authorization: Mutex<Option<String>>,
}

impl Session {
    pub(crate) fn open(name: &Reference, access: Access) -> Result<Self> {
        let host = match name.registry() {
            "docker.io" => "registry-1.docker.io",
            host => host,
        };
        let trust = trust::of(name.registry())?;
        let [plain, secure] = ["http", "https"].map(|scheme| format!("{scheme}://{host}/v2/"));
        // As for Docker, a registry may go without TLS only on this machine, or if the user says so.
        // One that has it answers plain HTTP with a 400, a redirect, or nothing that parses.
        let may_be_plain = is_loopback(&plain)
            || trust.is_blind && agent(&secure, &trust)?.get(&secure).call().is_err();
        let answers_plainly = |agent: &Agent| {
            agent.get(&plain).call().is_ok_and(|reply| {
                reply.status() != StatusCode::BAD_REQUEST
                    && reply.get_uri().scheme_str() == Some("http")
            })
        };
        let plain_agent = may_be_plain.then(|| agent(&plain, &trust)).transpose()?;
        let (agent, base) = match plain_agent.filter(answers_plainly) {
            Some(agent) => (agent, plain),
            None => (agent(&secure, &trust)?, secure),
        };
        Ok(Self {
            agent,
            name: name.clone(),
            base,
            access,
            is_insecure: trust.is_blind,
            authorization: Mutex::default(),
        })
    }

    /// Fetches a path of the repository that has about `size` bytes.
    pub(crate) fn get(&self, path: &str, size: u64) -> Result<impl Read + use<>> {
        let patience = scale_timeout(LEAST_PATIENCE + Duration::from_secs(size / SLOWEST_RATE));
        let response = self.call(|| {
            let request = self.authorized(self.agent.get(self.url(path)));
            let request = request.header(header::ACCEPT, ACCEPTED);
            request.config().timeout_recv_body(Some(patience)).build().call()
        });
        Ok(accepted(&self.name, response?)?.into_reader())
    }

    pub(super) fn url(&self, path: &str) -> String {
        format!("{}{}/{path}", self.base, self.name.repository())
    }

    /// Sends a request, and again after a challenge, which also comes when a token has expired.
    pub(super) fn call(
        &self,
        send: impl Fn() -> Result<Response<Body>, ureq::Error>,
    ) -> Result<Response<Body>> {
        let send = || send().map_err(|error| unreachable(&self.name, &error));
        let response = send()?;
        // A challenge from where a redirect has led would have the login sent there.
        if response.status() != StatusCode::UNAUTHORIZED || !self.is_ours(response.get_uri()) {
            return Ok(response);
        }
        let challenge = response.headers().get(header::WWW_AUTHENTICATE);
        let challenge = challenge.and_then(|value| value.to_str().ok()).unwrap_or_default();
        let answer = auth::answer(self, challenge)?;
        *self.authorization.lock().unwrap_or_else(PoisonError::into_inner) = Some(answer);
        send()
    }

    /// A login goes to its own registry alone. A redirect drops it too.
    pub(super) fn authorized<B>(&self, request: RequestBuilder<B>) -> RequestBuilder<B> {
        let is_ours = request.uri_ref().is_some_and(|uri| self.is_ours(uri));
        match &*self.authorization.lock().unwrap_or_else(PoisonError::into_inner) {
            Some(value) if is_ours => request.header(header::AUTHORIZATION, value),
            _ => request,
        }
    }

    fn is_ours(&self, uri: &Uri) -> bool {
        uri.to_string().starts_with(&self.base)
    }
}

pub(super) fn accepted(name: &Reference, response: Response<Body>) -> Result<Body> {
    let (status, registry) = (response.status(), name.registry());
    let answered = format!("`{registry}` answered {status} for `{name}`");
    Err(match status.as_u16() {
        200..300 => return Ok(response.into_body()),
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
        .with_hint(Login::find(name.registry()).remedy(name.registry()))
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
    let registry = name.registry();
    let hint = if reason.contains("certificate") || reason.contains("corrupt message") {
        format!(
            "put its authority's certificate at `~/.docker/certs.d/{registry}/ca.crt`, or list it under \
             `insecure-registries` in `~/.docker/daemon.json`"
        )
    } else {
        "without a registry, add the image from an archive with `rightsize load FILE`".to_owned()
    };
    Failure::new(kind, format!("cannot reach `{registry}`: {reason}")).with_hint(hint)
}
