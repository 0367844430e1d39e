use std::fmt::{self, Display};
use std::net::IpAddr;
use std::path::PathBuf;

use hyper::http::uri::Authority;

use crate::{Failure, Result};

/// Where an engine listens.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Address {
    Socket(PathBuf),
    Pipe(String),
    /// An IPv6 host has no brackets.
    Tcp {
        host: String,
        port: u16,
    },
}

impl Address {
    /// Reads what `DOCKER_HOST` may hold. No complaint quotes it, since it may hold a password.
    pub(super) fn parse(text: &str, origin: &str, tls: bool) -> Result<Self> {
        let refuse = |problem: &str, hint: &str| {
            Failure::other(format!("the engine's address in {origin} {problem}")).with_hint(hint)
        };
        let malformed =
            || refuse("is malformed", "write it as `unix:///PATH` or `tcp://HOST:PORT`");
        let bare = if text.starts_with('/') { "unix" } else { "tcp" };
        let (scheme, rest) = text.split_once("://").unwrap_or((bare, text));
        match &*scheme.to_lowercase() {
            "unix" if !rest.is_empty() => Ok(Self::Socket(rest.into())),
            "npipe" if !rest.is_empty() => Ok(Self::Pipe(rest.to_owned())),
            "tcp" | "http" | "https" => {
                Self::tcp(rest, if tls { 2376 } else { 2375 }).ok_or_else(malformed)
            }
            "ssh" => Err(refuse(
                "needs SSH, which is not supported",
                "forward the socket with `ssh -L`, and set `RIGHTSIZE_HOST` to the engine's machine",
            )),
            _ => Err(malformed()),
        }
    }

    fn tcp(text: &str, default_port: u16) -> Option<Self> {
        let text = text.trim_end_matches('/');
        let implied = if text.is_empty() || text.starts_with(':') { "localhost" } else { "" };
        let authority: Authority = format!("{implied}{text}").parse().ok()?;
        let port = match authority.as_str().strip_prefix(authority.host())? {
            "" => default_port,
            port => port.strip_prefix(':')?.parse().ok()?,
        };
        let host = authority.host().trim_matches(['[', ']']).to_lowercase();
        (!host.is_empty()).then_some(Self::Tcp { host, port })
    }
}

impl Display for Address {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Socket(path) => write!(formatter, "unix://{}", path.display()),
            Self::Pipe(name) => write!(formatter, "npipe://{name}"),
            Self::Tcp { host, port } if host.contains(':') => {
                write!(formatter, "tcp://[{host}]:{port}")
            }
            Self::Tcp { host, port } => write!(formatter, "tcp://{host}:{port}"),
        }
    }
}

pub(super) fn is_this_machine(host: &str) -> bool {
    host == "localhost"
        || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback() || ip.is_unspecified())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<Address> {
        Address::parse(text, "the test", false)
    }

    #[test]
    fn completes_addresses_as_docker_does() {
        for (written, meant) in [
            ("/run/a b.sock", "unix:///run/a b.sock"),
            ("npipe:////./pipe/docker_engine", "npipe:////./pipe/docker_engine"),
            ("TCP://Docker/", "tcp://docker:2375"),
            ("docker:1", "tcp://docker:1"),
            ("tcp://:1", "tcp://localhost:1"),
            ("tcp://[::1]:1", "tcp://[::1]:1"),
        ] {
            assert_eq!(parse(written).unwrap().to_string(), meant);
        }
        assert_eq!(Address::parse("tcp://a", "", true).unwrap().to_string(), "tcp://a:2376");
    }

    #[test]
    fn a_refusal_shows_no_password() {
        for text in ["tcp://u:secret@a:1", "ssh://u:secret@a", "fd://secret", "tcp://a:secret"] {
            assert!(!parse(text).unwrap_err().to_string().contains("secret"), "{text}");
        }
    }

    #[test]
    fn whatever_parses_parses_back() {
        let pieces = ["tcp://", "unix://", "a", ".", ":", "1", "70000", "/", "[::1]", "@", " "];
        let mut random = fastrand::Rng::with_seed(2375);
        for _ in 0..5000 {
            let text: String =
                (0..random.usize(..6)).map(|_| random.choice(pieces).unwrap()).collect();
            if let Ok(address) = parse(&text) {
                assert_eq!(parse(&address.to_string()).unwrap(), address, "{text}");
            }
        }
    }
}
