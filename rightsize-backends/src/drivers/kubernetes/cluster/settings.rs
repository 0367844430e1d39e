//! The `RIGHTSIZE_KUBERNETES_*` variables.

use std::env;
use std::time::Duration;

use crate::{Failure, Reference, Result};

pub(crate) const PREFIX: &str = "RIGHTSIZE_KUBERNETES_";

/// Its `/bin/busybox` must be static, to run among another image's files.
const HELPER_IMAGE: &str = "busybox:1.36-musl";
const LEASE_SECONDS: u32 = 3600;
const QUEUE_SECONDS: u32 = 5;

#[derive(Debug)]
pub(crate) struct Settings {
    pub(crate) context: Option<String>,
    pub(crate) namespace: Option<String>,
    /// Where images made from files go: a registry's host, and perhaps a path.
    pub(crate) registry: Option<String>,
    pub(crate) helper_image: Reference,
    /// How long the cluster keeps what no process renews.
    pub(crate) lease: Duration,
    /// How long a pod may wait for a node with room.
    pub(crate) queue: Duration,
}

impl Settings {
    pub(crate) fn from_env() -> Result<Self> {
        let mut settings = Self::read(|name| env::var(format!("{PREFIX}{name}")).ok())?;
        let mirror = env::var("RIGHTSIZE_MIRROR").ok().and_then(|text| registry(text.trim()));
        if let Some(mirrored) = mirror.and_then(|mirror| settings.helper_image.mirrored(&mirror)) {
            settings.helper_image = mirrored;
        }
        Ok(settings)
    }

    fn read(lookup: impl Fn(&str) -> Option<String>) -> Result<Self> {
        let variables = Variables(lookup);
        let seconds = |name, default: u32, least: u32| {
            let expected = format!("a whole number from {least} to a year's seconds");
            let parse =
                |text: &str| text.parse().ok().filter(|it| (least..32_000_000).contains(it));
            let seconds = variables.parse(name, &expected, parse)?;
            Result::<_>::Ok(Duration::from_secs(seconds.unwrap_or(default).into()))
        };
        let namespace = |text: &str| Some(text.to_lowercase()).filter(|name| is_dns_label(name));
        let helper_image = variables.parse("HELPER_IMAGE", "an image's name", |it| it.parse().ok());
        Ok(Self {
            context: variables.text("CONTEXT"),
            namespace: variables.parse("NAMESPACE", "a namespace's name", namespace)?,
            registry: variables.parse("REGISTRY", "`host[:port][/path]`", registry)?,
            helper_image: helper_image?.map_or_else(|| HELPER_IMAGE.parse(), Ok)?,
            lease: seconds("LEASE_SECONDS", LEASE_SECONDS, 3)?,
            queue: seconds("QUEUE_SECONDS", QUEUE_SECONDS, 0)?,
        })
    }
}

struct Variables<F>(F);

impl<F: Fn(&str) -> Option<String>> Variables<F> {
    fn text(&self, name: &str) -> Option<String> {
        Some(self.0(name)?.trim().to_owned()).filter(|text| !text.is_empty())
    }

    /// The value stays out of the error, since a registry's may hold a password.
    fn parse<T>(
        &self,
        name: &str,
        expected: &str,
        parse: impl FnOnce(&str) -> Option<T>,
    ) -> Result<Option<T>> {
        let mistake = || {
            Failure::other(format!("`{PREFIX}{name}` is not understood"))
                .with_hint(format!("set it to {expected}, or unset it"))
        };
        self.text(name).map(|text| parse(&text).ok_or_else(mistake)).transpose()
    }
}

fn registry(text: &str) -> Option<String> {
    let text = text.to_lowercase();
    let prefix = text.trim_start_matches("https://").trim_start_matches("http://");
    let prefix = prefix.trim_end_matches('/');
    format!("{prefix}/image").parse::<Reference>().is_ok().then(|| prefix.to_owned())
}

/// Whether Kubernetes takes this as the name of a namespace or a host.
pub(crate) fn is_dns_label(name: &str) -> bool {
    let is_allowed = |byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-');
    (1..=63).contains(&name.len()) && name.bytes().all(is_allowed) && name.trim_matches('-') == name
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with(name: &str, value: &str) -> Result<Settings> {
        Settings::read(|asked| (asked == name).then(|| value.to_owned()))
    }

    #[test]
    fn values_are_taken_as_people_type_them() {
        assert_eq!(with("NAMESPACE", " CI-7\r").unwrap().namespace.unwrap(), "ci-7");
        assert_eq!(with("CONTEXT", "Staging ").unwrap().context.unwrap(), "Staging");
        assert_eq!(with("CONTEXT", " ").unwrap().context, None);
        let registry = with("REGISTRY", "https://R.example:5000/team/").unwrap().registry;
        assert_eq!(registry.unwrap(), "r.example:5000/team");
    }

    #[test]
    fn a_value_that_makes_no_sense_is_refused_and_not_repeated() {
        for (name, value) in [
            ("NAMESPACE", "../secrets"),
            ("NAMESPACE", "ci-"),
            ("REGISTRY", "me:password@r.example"),
            ("HELPER_IMAGE", "Busy Box"),
            ("LEASE_SECONDS", "0"),
            ("QUEUE_SECONDS", "5m"),
        ] {
            let error = with(name, value).unwrap_err().to_string();
            assert!(error.contains(name) && !error.contains(value), "{error}");
        }
    }
}
