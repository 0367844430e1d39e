//! Finding an engine and agreeing with it on how to talk.

mod address;
pub(super) mod descriptions;
mod discovery;
mod locality;
mod own_container;
#[cfg_attr(not(any(target_arch = "x86_64", target_arch = "aarch64")), path = "no_tls.rs")]
mod tls;
mod transport;
mod version;

use std::time::Duration;

use serde_json::Value;
use tokio::sync::OnceCell;

use self::descriptions::Info;
use self::discovery::Candidate;
pub(super) use self::locality::Locality;
pub(super) use self::own_container::Life;
pub(super) use self::transport::Transport;
use self::version::Version;
use super::Docker;
use super::errors::root_cause;
use crate::host::scale_timeout;
use crate::{Failure, FailureKind, Result};

/// An engine that its socket starts, or whose machine has gone to sleep, needs a while.
const PING_TIMEOUT: Duration = Duration::from_secs(30);

/// Connects to the first candidate that answers. Only if no engine is named or installed may
/// another backend stand in.
pub(crate) async fn connect() -> Result<Docker> {
    let unreachable = |failure| Failure { kind: FailureKind::Unreachable, ..failure };
    let candidates = discovery::candidates().map_err(unreachable)?;
    let outcome = first_to_answer(&candidates).await;
    outcome.map_err(|it| if discovery::expects_engine(&candidates) { unreachable(it) } else { it })
}

async fn first_to_answer(candidates: &[Candidate]) -> Result<Docker> {
    let mut silent = Vec::new();
    for candidate in candidates {
        let transport =
            Transport::new(candidate.address.clone(), candidate.certificates.as_deref())?;
        match ping(&transport).await {
            Ok(greeting) => return open(candidate, transport, greeting, &silent).await,
            Err(reason) => silent.push(format!("{candidate}: {reason}")),
        }
    }
    Err(nothing_answers(&silent))
}

struct Greeting {
    newest: Version,
    /// Its own version, if it is Podman.
    podman: Option<Version>,
}

async fn ping(transport: &Transport) -> Result<Greeting, String> {
    let limit = scale_timeout(PING_TIMEOUT);
    let response = tokio::time::timeout(limit, transport.call(hyper::Method::GET, "/_ping"))
        .await
        .map_err(|_| format!("no reply within {limit:?}"))?
        .map_err(|error| root_cause(&error))?;
    let version_in = |header| Version::parse(response.headers().get(header)?.to_str().ok()?);
    let newest = version_in("api-version")
        .ok_or_else(|| format!("it is no engine's answer: {}", response.status()))?;
    Ok(Greeting { newest, podman: version_in("libpod-api-version") })
}

async fn open(
    candidate: &Candidate,
    transport: Transport,
    Greeting { newest, podman }: Greeting,
    silent: &[String],
) -> Result<Docker> {
    // Asking for the oldest is slow, and needless if we speak the newest.
    let oldest = if version::OURS.contains(&newest) {
        newest
    } else {
        oldest_of(&transport.read("/version").await?).unwrap_or(newest)
    };
    let version = version::agree(oldest..=newest)?;
    let transport = transport.speaking(version);
    let api = transport.client();
    let locality = Locality::detect(&transport, &candidate.address).await?;
    let product = if podman.is_some() { "Podman" } else { "Docker" };
    let mut details: Vec<_> = silent.iter().map(|attempt| format!("tried {attempt}")).collect();
    details.push(format!("{product} answers at {candidate} with API {version}"));
    details.push(format!("published ports answer at {}", locality.host));
    let (endpoint, relays) = (candidate.address.to_string(), Default::default());
    Ok(Docker {
        api,
        transport,
        endpoint,
        is_podman: podman.is_some(),
        garbles_tails: podman.is_some_and(|podman| podman < version::PODMAN_WITH_SOUND_TAILS),
        pauses: Default::default(),
        locality,
        details,
        relays,
        partitions: Default::default(),
        info: OnceCell::new(),
    })
}

impl Docker {
    /// Asking is slow, and what we read of the answer never changes.
    pub(super) async fn info(&self) -> Result<&Info> {
        self.info.get_or_try_init(|| self.transport.info()).await
    }

    /// Whether its storage driver reports this.
    pub(super) async fn has_storage_trait(&self, name: &str, value: &str) -> Result<bool> {
        Ok(self.info().await?.driver_status.iter().any(|pair| *pair == [name, value]))
    }

    /// Docker Desktop and Docker 29 do by default. One name may then hold several platforms.
    pub(super) async fn stores_in_containerd(&self) -> Result<bool> {
        self.has_storage_trait("driver-type", "io.containerd.snapshotter.v1").await
    }
}

fn oldest_of(engine: &Value) -> Option<Version> {
    Version::parse(engine["MinAPIVersion"].as_str()?)
}

fn nothing_answers(attempts: &[String]) -> Failure {
    let any_says = |words: &str| attempts.iter().any(|attempt| attempt.contains(words));
    let hint = if any_says("ermission denied") {
        "give this user access to the socket, usually by joining the `docker` group"
    } else if any_says("ertificate") || any_says("fatal alert") {
        "check `ca.pem`, `cert.pem` and `key.pem`, and that the engine's certificate has this host"
    } else if any_says("tcp://") {
        "check the address, and set `DOCKER_TLS_VERIFY=1` exactly if the engine speaks TLS"
    } else {
        "start Docker or `podman system service`, or set `DOCKER_HOST` to a running engine"
    };
    let message = match attempts {
        [only] => format!("no Docker engine answers at {only}"),
        several => format!("no Docker engine answers at any of\n  {}", several.join("\n  ")),
    };
    Failure::other(message).with_hint(hint)
}
