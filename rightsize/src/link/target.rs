//! The URL or `host:port` that a link leads to. Only its host and port are understood, and the
//! rest stays as it was written.

use std::io;
use std::net::Ipv6Addr;

use crate::{Error, Result};

const HINT: &str = "give a URL such as `postgres://localhost:5432/app`, or a `host:port`, \
                    and percent-encode the password";

const DEFAULT_PORTS: &[(&[&str], u16)] = &[
    (&["http", "ws"], 80),
    (&["https", "wss"], 443),
    (&["postgres", "postgresql"], 5432),
    (&["mysql", "mariadb"], 3306),
    (&["redis", "rediss", "valkey", "valkeys"], 6379),
    (&["mongodb"], 27017),
    (&["amqp"], 5672),
    (&["amqps"], 5671),
    (&["nats"], 4222),
    (&["memcache"], 11211),
    (&["mqtt"], 1883),
];

/// With these, a client of the scheme goes elsewhere than its URL's host and port say.
const DETOURS: &[(&[&str], &[&str])] = &[
    (&["postgres", "postgresql"], &["host", "hostaddr", "port"]),
    (&["mysql", "mariadb"], &["socket"]),
];

pub(super) struct Target {
    /// The scheme and the login.
    before: String,
    /// With its brackets, if it is an IPv6 address.
    host: String,
    port: u16,
    /// The path, the query and the fragment.
    after: String,
}

impl Target {
    /// An error never quotes the text, since any part of one that is malformed may be a password.
    pub(super) fn parse(text: &str) -> Result<Self> {
        let text = text.trim_start_matches('\u{feff}').trim();
        let has_scheme = |(scheme, _): &(&str, &str)| !scheme.contains(['/', '?', '#', '@']);
        let (scheme, rest) = text.split_once("://").filter(has_scheme).unwrap_or(("", text));
        // As in `jdbc:postgresql`.
        let scheme = scheme.rsplit(':').next().unwrap_or_default().to_lowercase();
        let (authority, after) = rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len()));
        let address = authority.rsplit('@').next().unwrap_or_default();
        let before = &text[..text.len() - after.len() - address.len()];

        refuse_detours(&scheme, after)?;
        if address.contains(',') {
            let problem = "a link leads to one server, and its target names several";
            return Err(Error::invalid(problem, "start a link for each of them"));
        }
        let (host, port) = match address.rsplit_once(':') {
            Some((host, port)) if !address.ends_with(']') => (host, Some(port)),
            _ => (address, None),
        };
        if !is_host(host) {
            return Err(Error::invalid("a link's target has no valid host", HINT));
        }
        let port = match port {
            Some(port) => port.parse().ok().filter(|port| *port != 0).ok_or("no valid port"),
            None => for_scheme(DEFAULT_PORTS, &scheme)
                .ok_or("no port, and no well-known scheme before a `://`"),
        };
        let port =
            port.map_err(|lack| Error::invalid(format!("a link's target has {lack}"), HINT))?;
        Ok(Self { before: before.to_owned(), host: host.to_owned(), port, after: after.to_owned() })
    }

    /// The server's `host:port`.
    pub(super) fn address(&self) -> String {
        format!("{}:{}", self.host, self.port)
    }

    /// The error for a host that has no address.
    pub(super) fn not_found(&self, cause: &io::Error) -> Error {
        // In `redis://me:12/3@db`, the user and a piece of the password look like a host and a port.
        if self.after.contains('@') {
            return Error::invalid(
                format!("cannot find the host of a link's target: {cause}"),
                HINT,
            );
        }
        Error::invalid(
            format!("cannot find `{}`, to which a link is to lead: {cause}", self.host),
            "a link runs in the test's process, so give it a `url()` and not an `internal_url()`",
        )
    }

    pub(super) fn through(&self, host: &str, port: u16) -> String {
        format!("{}{host}:{port}{}", self.before, self.after)
    }
}

fn is_host(host: &str) -> bool {
    match host.strip_prefix('[').and_then(|it| it.strip_suffix(']')) {
        Some(address) => address.parse::<Ipv6Addr>().is_ok(),
        None => {
            !host.is_empty() && host.chars().all(|it| it.is_alphanumeric() || "-._".contains(it))
        }
    }
}

fn refuse_detours(scheme: &str, after: &str) -> Result<()> {
    let query = after.split_once('?').unwrap_or_default().1;
    let mut names = query.split('&').filter_map(|parameter| Some(parameter.split_once('=')?.0));
    let detours = for_scheme(DETOURS, scheme).unwrap_or_default();
    match names.find(|name| detours.contains(name)) {
        Some(name) => Err(Error::invalid(
            format!(
                "a link's target has the parameter `{name}`, which would lead clients past the link"
            ),
            "remove it, and give the server as `host:port` before the path",
        )),
        None => Ok(()),
    }
}

fn for_scheme<T: Copy>(table: &[(&[&str], T)], scheme: &str) -> Option<T> {
    table.iter().find(|(schemes, _)| schemes.contains(&scheme)).map(|(_, value)| *value)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_host_and_the_port_are_replaced() {
        for (given, address, through) in [
            ("localhost:5432", "localhost:5432", "link:1"),
            ("\u{feff} [::1]:80\r\n", "[::1]:80", "link:1"),
            ("http://[::1]", "[::1]:80", "http://link:1"),
            ("HTTPS://Example.com?a=b:2", "Example.com:443", "HTTPS://link:1?a=b:2"),
            ("redis://:p@ss@db/3", "db:6379", "redis://:p@ss@link:1/3"),
            ("mysql://db:9@db:9/db:9", "db:9", "mysql://db:9@link:1/db:9"),
            ("postgres://db?user=a@b", "db:5432", "postgres://link:1?user=a@b"),
            ("a:80/b?to=http://c:81", "a:80", "link:1/b?to=http://c:81"),
            ("jdbc:postgresql://db/app", "db:5432", "jdbc:postgresql://link:1/app"),
            ("http://a_b/@me?host=x#y", "a_b:80", "http://link:1/@me?host=x#y"),
        ] {
            let target = Target::parse(given).unwrap();
            assert_eq!([target.address(), target.through("link", 1)], [address, through]);
        }
    }

    #[test]
    fn a_refusal_names_the_cause_and_quotes_nothing() {
        for (given, cause) in [
            ("", "no valid host"),
            ("unix:///run/secret.sock", "no valid host"),
            ("::1:80", "no valid host"),
            ("secret", "no port"),
            ("postgress://u:secret@db/app", "scheme"),
            ("redis//db:6379", "`://`"),
            ("db:0", "no valid port"),
            ("db:65536", "no valid port"),
            ("mongodb+srv://u:secret@db", "no port"),
            ("postgres://u:secret/x@db:1", "no valid port"),
            ("mongodb://u:secret@a:1,b:2", "several"),
            ("postgres://u:secret@db/app?sslmode=disable&port=5", "`port`"),
            ("mysql://u:secret@db?socket=/a", "`socket`"),
        ] {
            let error = Target::parse(given).err().expect(given).to_string();
            assert!(error.contains(cause) && !error.contains("secret"), "{given}: {error}");
        }
    }

    #[test]
    fn an_unknown_host_is_named_unless_it_may_be_a_piece_of_a_login() {
        let error = |given| Target::parse(given).unwrap().not_found(&io::Error::other("no"));
        assert!(error("redis://me:secret@db").to_string().contains("`db`"));
        for given in ["redis://secret:12#3@db", "https://secret/x@db", "redis://u:a@secret/b@db"] {
            assert!(!error(given).to_string().contains("secret"), "{given}");
        }
    }

    #[test]
    fn whatever_is_accepted_leads_through_the_link_and_keeps_the_rest() {
        let pieces = ["redis://", "a", "é", ":", "80", "@", "/", "?", "#", "[::1]", "[", ",", " "];
        let (mut random, mut accepted) = (fastrand::Rng::with_seed(1), 0);
        for _ in 0..20_000 {
            let text: String =
                (0..random.usize(..8)).filter_map(|_| random.choice(pieces)).collect();
            let Ok(target) = Target::parse(&text) else { continue };
            let again = Target::parse(&target.through("link", 1)).unwrap();
            assert_eq!(again.address(), "link:1", "{text}");
            assert_eq!((again.before, again.after), (target.before, target.after), "{text}");
            accepted += 1;
        }
        assert!(accepted > 100, "{accepted}");
    }
}
