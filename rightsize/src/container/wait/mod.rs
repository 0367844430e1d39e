//! Conditions for a container to count as ready.

mod hints;
mod http;
mod log;
mod port;
mod readiness;
mod watch;

use std::fmt::{self, Debug, Display};
use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use serde::Serialize;

use self::http::Http;
pub(crate) use self::readiness::{Readiness, check_image};
pub(crate) use self::watch::until_ready;
use crate::container::run_user_code;
use crate::error::Chain;
use crate::spec::strings;
use crate::{BoxError, Container, Error, Exec, Result};

/// A condition that a container must meet.
///
/// Every wait fails at once if the container exits without having met it. A modifier on the wrong
/// kind of wait fails `start`.
///
/// ```
/// use rightsize::{Container, Wait};
///
/// let builder = Container::builder("my-service")
///     .with_exposed_port(8080)
///     .waiting_for(Wait::for_http("/ready").for_status(204))
///     .waiting_for(Wait::for_log_message(r"worker \d+ started").times(4));
/// ```
///
/// A wait that can never pass, such as a pattern with a line break in it, fails `start` at once.
/// Errors leave out a command's arguments and a URL's query, which may be secrets.
///
/// Log and exit waits follow events. The others probe, pausing a twentieth of the time waited so
/// far, between 1 and 100 ms.
#[derive(Clone)]
#[doc(alias = "WaitFor")]
#[must_use]
pub struct Wait {
    kind: Kind,
    port: Option<u16>,
    times: Option<usize>,
    timeout: Option<Duration>,
    /// A modifier of HTTP waits that this one, of another kind, has been given.
    misused: Option<&'static str>,
}

#[derive(Clone, Serialize)]
enum Kind {
    Port,
    Http(Http),
    Log(String),
    Command(Vec<String>),
    Healthcheck,
    Exit,
    Condition(Condition),
}

/// One look at a container. The error says why it is not ready yet.
type Verdict = Result<(), String>;

#[derive(Clone, Serialize)]
struct Condition {
    description: String,
    #[serde(skip)]
    check: Arc<dyn Fn(Container) -> BoxFuture<'static, Verdict> + Send + Sync>,
}

impl Wait {
    fn new(kind: Kind) -> Self {
        Self { kind, port: None, times: None, timeout: None, misused: None }
    }

    /// The server itself listens on every exposed TCP port, or on [one](Self::for_port).
    ///
    /// An engine's port forwarder accepts connections before the server listens, so this reads the
    /// container's socket table where the backend can. That also reveals a server that listens on
    /// its own loopback only. Elsewhere it connects, and counts data or 200 ms of silence as ready.
    pub fn for_listening_port() -> Self {
        Self::new(Kind::Port)
    }

    /// A `GET` of `path` on the first exposed port answers 200. Redirects are not followed.
    ///
    /// On a module, a port that you expose comes before the module's own.
    ///
    /// Errors show nothing of the answer but its status.
    ///
    /// ```
    /// let wait = rightsize::Wait::for_http("/_cluster/health")
    ///     .with_tls()
    ///     .with_basic_auth("elastic", "changeme")
    ///     .for_body(r#""status":"green""#);
    /// ```
    #[doc(alias = "HttpWaitStrategy")]
    pub fn for_http(path: impl AsRef<str>) -> Self {
        Self::new(Kind::Http(Http::get(path.as_ref())))
    }

    /// A line of either stream matches this regular expression, in the syntax of `regex-lite`.
    ///
    /// The line has no line break, and matches with its colour codes or without them.
    ///
    /// The last output of a container that has exited still counts.
    #[doc(alias = "message_on_stdout", alias = "message_on_stderr")]
    pub fn for_log_message(pattern: impl AsRef<str>) -> Self {
        Self::new(Kind::Log(pattern.as_ref().to_owned()))
    }

    /// This command exits with 0 in the container. Each attempt gets 30 seconds.
    pub fn for_command(command: impl IntoIterator<Item: AsRef<str>>) -> Self {
        Self::new(Kind::Command(strings(command)))
    }

    /// The image's `HEALTHCHECK` command succeeds. Its interval is not waited for.
    ///
    /// On Kubernetes, rightsize does not see an image that a node pulls, so use
    /// [`for_command`](Self::for_command) there.
    pub fn for_healthcheck() -> Self {
        Self::new(Kind::Healthcheck)
    }

    /// The workload has exited, with any code.
    pub fn for_exit() -> Self {
        Self::new(Kind::Exit)
    }

    /// `condition` gives `Ok(true)`. An error counts as not yet, and the last one is reported.
    ///
    /// `description` completes "waiting for …".
    pub fn for_condition<F, Fut>(description: impl AsRef<str>, condition: F) -> Self
    where
        F: Fn(Container) -> Fut + Send + Sync + 'static,
        Fut: Future<Output = Result<bool, BoxError>> + 'static,
    {
        let condition = Arc::new(condition);
        let check = Arc::new(move |container| {
            let condition = Arc::clone(&condition);
            let verdict = run_user_code(move || condition(container)).map(|answer| match answer {
                Ok(true) => Ok(()),
                Ok(false) => Err("the condition does not hold".to_owned()),
                Err(error) => Err(Chain(&*error).to_string()),
            });
            verdict.boxed()
        });
        Self::new(Kind::Condition(Condition {
            description: description.as_ref().to_owned(),
            check,
        }))
    }

    /// For a port or HTTP wait: the exposed port to look at.
    pub fn for_port(mut self, port: u16) -> Self {
        self.port = Some(port);
        self
    }

    /// For an HTTP wait: the status to expect.
    #[doc(alias = "with_expected_status_code")]
    pub fn for_status(self, status: u16) -> Self {
        self.modify_http("for_status", |http| http.status = status)
    }

    /// For an HTTP wait: text that the answer's body must contain, within its first 8 MiB.
    ///
    /// Call it again for more. Errors quote this text.
    #[doc(alias = "with_response_matcher")]
    pub fn for_body(self, text: impl AsRef<str>) -> Self {
        self.modify_http("for_body", |http| http.body.push(text.as_ref().to_owned()))
    }

    /// For an HTTP wait: the method, in place of `GET`. The request has no body.
    pub fn with_method(self, method: impl AsRef<str>) -> Self {
        self.modify_http("with_method", |http| http.method = method.as_ref().trim().to_uppercase())
    }

    /// For an HTTP wait: a header to send, which may replace `Host`. No error shows its value.
    pub fn with_header(self, name: impl AsRef<str>, value: impl AsRef<str>) -> Self {
        let header = (name.as_ref().trim().to_owned(), value.as_ref().trim().to_owned());
        self.modify_http("with_header", |http| http.headers.push(header))
    }

    /// For an HTTP wait: a user and a password to send, which no error shows.
    pub fn with_basic_auth(self, user: impl AsRef<str>, password: impl AsRef<str>) -> Self {
        let login = BASE64_STANDARD.encode(format!("{}:{}", user.as_ref(), password.as_ref()));
        self.modify_http("with_basic_auth", |http| {
            http.headers.retain(|(name, _)| !name.eq_ignore_ascii_case("authorization"));
            http.headers.push(("Authorization".to_owned(), format!("Basic {login}")));
        })
    }

    /// For an HTTP wait: speaks TLS, and accepts any certificate, such as a self-signed one.
    ///
    /// The server's name is that of `Host`, or else `localhost`. A server whose key is Ed25519 or
    /// P-521 must speak TLS 1.3.
    #[doc(alias = "https", alias = "with_insecure")]
    pub fn with_tls(self) -> Self {
        self.modify_http("with_tls", |http| http.is_secure = true)
    }

    fn modify_http(mut self, modifier: &'static str, modify: impl FnOnce(&mut Http)) -> Self {
        match &mut self.kind {
            Kind::Http(http) => modify(http),
            _ => self.misused = Some(modifier),
        }
        self
    }

    /// For a log wait: how many lines must match.
    #[doc(alias = "with_times")]
    pub fn times(mut self, times: usize) -> Self {
        self.times = Some(times);
        self
    }

    /// Gives this wait a timeout of its own, in place of the startup timeout.
    pub fn within(mut self, timeout: Duration) -> Self {
        self.timeout = Some(timeout);
        self
    }

    /// What stands for it in a key. A condition is known by its description.
    pub(crate) fn key(&self) -> impl Serialize {
        let Self { kind, port, times, timeout, misused } = self;
        (kind, port, times, timeout, misused)
    }

    /// Ties an HTTP wait that names no port to this one.
    pub(crate) fn with_default_port(mut self, port: Option<u16>) -> Self {
        if matches!(self.kind, Kind::Http(_)) {
            self.port = self.port.or(port);
        }
        self
    }

    pub(crate) fn reads_output(&self) -> bool {
        matches!(self.kind, Kind::Log(_))
    }

    pub(crate) fn check(&self, exposed: &[u16]) -> Result<()> {
        let is_http = matches!(self.kind, Kind::Http(_));
        for (set, fits, modifier, kinds) in [
            (
                self.port.is_some(),
                is_http || matches!(self.kind, Kind::Port),
                "for_port",
                "port and HTTP",
            ),
            (self.misused.is_some(), false, self.misused.unwrap_or_default(), "HTTP"),
            (self.times.is_some(), matches!(self.kind, Kind::Log(_)), "times", "log"),
        ] {
            if set && !fits {
                let problem = format!("`{modifier}` makes no sense when waiting for {self}");
                return Err(Error::invalid(problem, format!("it is for {kinds} waits")));
            }
        }
        if self.port.map_or(is_http && exposed.is_empty(), |port| !exposed.contains(&port)) {
            let problem = format!("waiting for {self} needs a port that is not exposed");
            return Err(Error::invalid(problem, "add it with `with_exposed_port`"));
        }
        match &self.kind {
            Kind::Http(http) => http.check(),
            Kind::Log(pattern) => log::Pattern::new(pattern).map(drop),
            Kind::Command(command) => Exec::new(command).validated().map(drop),
            _ => Ok(()),
        }
    }
}

/// Completes "waiting for …". A command's arguments and a URL's query may be secrets.
impl Display for Wait {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.kind, self.port, self.times.unwrap_or(1)) {
            (Kind::Port, Some(port), _) => write!(formatter, "port {port} to listen"),
            (Kind::Port, None, _) => write!(formatter, "the exposed ports to listen"),
            (Kind::Http(http), port, _) => formatter.write_str(&http.describe(port)),
            (Kind::Log(pattern), _, 1) => write!(formatter, "a line that matches `{pattern}`"),
            (Kind::Log(pattern), _, times) => {
                write!(formatter, "{times} lines that match `{pattern}`")
            }
            (Kind::Command(command), ..) => {
                write!(formatter, "`{}` to succeed", command.first().map_or("", String::as_str))
            }
            (Kind::Healthcheck, ..) => write!(formatter, "its health check"),
            (Kind::Exit, ..) => write!(formatter, "its exit"),
            (Kind::Condition(condition), ..) => write!(formatter, "{}", condition.description),
        }
    }
}

impl Debug for Wait {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Wait").field(&self.to_string()).finish()
    }
}
