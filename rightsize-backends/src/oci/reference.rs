//! The grammar of an image's name, and its other spellings.

use std::str::FromStr;

use crate::{Failure, Reference};

const DOCKER_HUB: &str = "docker.io";

impl Reference {
    /// The shortest name that means the same to Docker, such as `redis:7`.
    pub fn familiar(&self) -> String {
        let full = self.to_string();
        let shortened =
            ["docker.io/library/", "docker.io/"].map(|prefix| full.strip_prefix(prefix));
        let same =
            shortened.into_iter().flatten().find(|it| it.parse().is_ok_and(|it: Self| it == *self));
        same.unwrap_or(&full).to_owned()
    }

    /// The same image under `mirror`, a registry with an optional path, if it is one of Docker
    /// Hub's.
    pub fn mirrored(&self, mirror: &str) -> Option<Self> {
        let name = format!("{mirror}/{}", self.to_string().strip_prefix("docker.io/")?);
        name.parse().ok().filter(|mirrored: &Self| mirrored.registry != DOCKER_HUB)
    }
}

impl FromStr for Reference {
    type Err = Failure;

    fn from_str(text: &str) -> Result<Self, Failure> {
        let invalid = |reason: &str| {
            Failure::other(format!("`{}` is not an image name: {reason}", text.escape_debug()))
                .with_hint("write it as `[registry/]repository[:tag][@digest]`, like `redis:7`")
        };
        let (name, digest) = text.split_once('@').map_or((text, None), |(n, d)| (n, Some(d)));
        let (name, tag) = match name.rsplit_once(':') {
            Some((name, tag)) if !tag.contains('/') => (name, tag),
            _ => (name, "latest"),
        };
        let (registry, repository) = match name.split_once('/') {
            Some(("index.docker.io", rest)) => (DOCKER_HUB, rest),
            Some((host, rest)) if host.contains(['.', ':']) || host == "localhost" => (host, rest),
            _ => (DOCKER_HUB, name),
        };
        if name.len() > 255 {
            return Err(invalid("it is longer than 255 characters"));
        }
        if !is_registry(registry) {
            return Err(invalid("the registry must be a host name with an optional port"));
        }
        if !repository.split('/').all(is_path_component) {
            return Err(invalid(
                "the repository must be lowercase letters and digits, separated by `.`, `_`, `-` or `/`",
            ));
        }
        if !is_tag(tag) {
            return Err(invalid("the tag must be 1 to 128 letters, digits, `_`, `.` or `-`"));
        }
        if !digest.is_none_or(is_digest) {
            return Err(invalid("the digest must be `sha256:` and 64 lowercase hex digits"));
        }
        let official = registry == DOCKER_HUB && !repository.contains('/');
        Ok(Self {
            registry: registry.to_owned(),
            repository: format!("{}{repository}", if official { "library/" } else { "" }),
            version: digest.unwrap_or(tag).to_owned(),
        })
    }
}

fn is_registry(text: &str) -> bool {
    let host = match text.rsplit_once(':') {
        Some((host, port)) if port.parse::<u16>().is_ok() => host,
        _ => text,
    };
    match host.strip_prefix('[').and_then(|host| host.strip_suffix(']')) {
        Some(address) => address.parse::<std::net::Ipv6Addr>().is_ok(),
        None => host.split('.').all(|label| {
            !label.is_empty() && label.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
        }),
    }
}

fn is_path_component(text: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    let is_separator = |run: &str| matches!(run, "." | "_" | "__") || run.chars().all(|c| c == '-');
    text.starts_with(is_plain) && text.ends_with(is_plain) && text.split(is_plain).all(is_separator)
}

fn is_tag(text: &str) -> bool {
    let is_word = |c: char| c.is_ascii_alphanumeric() || c == '_';
    text.len() <= 128
        && text.starts_with(is_word)
        && text.chars().all(|c| is_word(c) || c == '.' || c == '-')
}

fn is_digest(text: &str) -> bool {
    text.strip_prefix("sha256:").is_some_and(|hex| {
        hex.len() == 64 && hex.chars().all(|c| matches!(c, '0'..='9' | 'a'..='f'))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn full(text: &str) -> String {
        text.parse::<Reference>().unwrap().to_string()
    }

    #[test]
    fn completes_short_names() {
        assert_eq!(full("redis"), "docker.io/library/redis:latest");
        assert_eq!(full("index.docker.io/redis:7"), "docker.io/library/redis:7");
        assert_eq!(full("valkey/valkey:8.1"), "docker.io/valkey/valkey:8.1");
        assert_eq!(full("localhost/a"), "localhost/a:latest");
        assert_eq!(full("127.0.0.1:5000/a/b__c--d"), "127.0.0.1:5000/a/b__c--d:latest");
        assert_eq!(full("[::1]:5000/a:B"), "[::1]:5000/a:B");
    }

    #[test]
    fn a_mirror_takes_the_hubs_images_and_no_others() {
        let mirrored = |text: &str| {
            Some(text.parse::<Reference>().ok()?.mirrored("m.example/hub")?.to_string())
        };
        assert_eq!(mirrored("redis:7").unwrap(), "m.example/hub/library/redis:7");
        assert_eq!(mirrored("index.docker.io/a/b").unwrap(), "m.example/hub/a/b:latest");
        assert_eq!(mirrored("docker.io.example/a"), None);
    }

    #[test]
    fn a_digest_decides_over_a_tag() {
        let digest = format!("sha256:{}", "ab".repeat(32));
        assert_eq!(full(&format!("r.io:1/a:7@{digest}")), format!("r.io:1/a@{digest}"));
    }

    #[test]
    fn refuses_what_docker_refuses() {
        for text in ["", "Redis", "a b", "a:", "a:-1", "a/../b", "a//b", "a@sha256:1", "a?x", "a-"]
        {
            assert!(text.parse::<Reference>().is_err(), "{text}");
        }
    }

    #[test]
    fn whatever_parses_is_safe_in_a_url_and_parses_back() {
        let pieces = ["a", "b1", "Z", ".", "..", "/", ":", "5000", "-", "_", "@", "?", " ", "é"];
        let mut random = fastrand::Rng::with_seed(7);
        let mut parsed = 0;
        for _ in 0..20_000 {
            let text: String =
                (0..random.usize(1..8)).map(|_| random.choice(pieces).unwrap()).collect();
            let Ok(reference) = text.parse::<Reference>() else { continue };
            parsed += 1;
            let shown = reference.to_string();
            assert_eq!(shown.parse::<Reference>().unwrap(), reference);
            assert_eq!(reference.familiar().parse::<Reference>().unwrap(), reference);
            assert!(!shown.contains(['?', ' ', 'é']) && !shown.contains("/.."), "{shown}");
        }
        assert!(parsed > 100);
    }
}
