//! Carries bollard's requests. Its own transports send no API version, and its TLS takes the
//! process's default provider.

use std::io;
use std::path::Path;
use std::time::Duration;

use bollard::errors::Error;
use bollard::{API_DEFAULT_VERSION, BollardRequest};
use hyper::body::Incoming;
use hyper::client::conn::http1;
use hyper::header::{HOST, HeaderValue};
use hyper::{Method, Request, Response};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;

use super::address::Address;
use super::tls::Tls;
use super::version::Version;
use crate::Result;

/// Some calls answer only when a container exits or a large file has arrived, so callers set the
/// deadlines.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(7 * 24 * 3600);

trait Wire: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Wire for T {}

#[derive(Clone)]
pub(crate) struct Transport {
    address: Address,
    tls: Option<Tls>,
    /// What each path begins with.
    prefix: String,
}

impl Transport {
    pub(super) fn new(address: Address, certificates: Option<&Path>) -> Result<Self> {
        Ok(Self { address, tls: certificates.map(Tls::load).transpose()?, prefix: String::new() })
    }

    pub(super) fn speaking(self, version: Version) -> Self {
        Self { prefix: format!("/v{version}"), ..self }
    }

    pub(super) fn client(&self) -> bollard::Docker {
        let transport = self.clone();
        let send = move |request| {
            let transport = transport.clone();
            async move { transport.send(request).await }
        };
        let (base, timeout) = (Some("http://engine"), REQUEST_TIMEOUT.as_secs());
        bollard::Docker::connect_with_custom_transport(send, base, timeout, API_DEFAULT_VERSION)
            .expect("it only stores its arguments")
    }

    /// Sends a request that has no body.
    pub(crate) async fn call(
        &self,
        method: Method,
        path: &str,
    ) -> Result<Response<Incoming>, Error> {
        let request = Request::builder().method(method).uri(path);
        self.send(request.body(bollard::body_full(Default::default()))?).await
    }

    /// Each request has a connection of its own, so none meets one that the engine has closed.
    pub(crate) async fn send(
        &self,
        mut request: BollardRequest,
    ) -> Result<Response<Incoming>, Error> {
        let path = request.uri().path_and_query().map_or("/", |path| path.as_str());
        *request.uri_mut() = format!("{}{path}", self.prefix).parse()?;
        let headers = request.headers_mut();
        headers.insert(HOST, self.host_header()?);
        if let Some(login) = headers.get_mut("x-registry-auth") {
            // bollard writes standard base64, and engines read the kind for URLs.
            *login = header(&login.to_str()?.replace('+', "-").replace('/', "_"))?;
        }
        let (mut sender, connection) = http1::handshake(TokioIo::new(self.dial().await?)).await?;
        tokio::spawn(connection.with_upgrades());
        Ok(sender.send_request(request).await?)
    }

    /// Whether the engine can be told that our side has nothing more to send.
    pub(crate) fn can_half_close(&self) -> bool {
        !matches!(self.address, Address::Pipe(_))
    }

    fn host_header(&self) -> io::Result<HeaderValue> {
        header(self.address.to_string().strip_prefix("tcp://").unwrap_or("localhost"))
    }

    async fn dial(&self) -> io::Result<Box<dyn Wire>> {
        match &self.address {
            Address::Tcp { host, port } => {
                let stream = TcpStream::connect((host.as_str(), *port)).await?;
                stream.set_nodelay(true)?;
                Ok(match &self.tls {
                    Some(tls) => Box::new(tls.secure(host, stream).await?),
                    None => Box::new(stream),
                })
            }
            #[cfg(unix)]
            Address::Socket(path) => match tokio::net::UnixStream::connect(path).await {
                Ok(stream) => Ok(Box::new(stream)),
                Err(error) if error.kind() == io::ErrorKind::NotFound => {
                    Err(io::Error::other("the socket does not exist"))
                }
                Err(error) => Err(error),
            },
            #[cfg(windows)]
            Address::Pipe(name) => loop {
                const PIPE_BUSY: i32 = 231;
                match tokio::net::windows::named_pipe::ClientOptions::new().open(name) {
                    Ok(pipe) => break Ok(Box::new(pipe)),
                    Err(error) if error.raw_os_error() == Some(PIPE_BUSY) => {
                        tokio::time::sleep(Duration::from_millis(10)).await;
                    }
                    Err(error) => break Err(error),
                }
            },
            _ => Err(io::Error::other("this system has no such addresses")),
        }
    }
}

fn header(text: &str) -> io::Result<HeaderValue> {
    text.parse().map_err(io::Error::other)
}
