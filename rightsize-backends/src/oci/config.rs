//! How an image wants to be run.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, Serialize};

use crate::ContainerSpec;

/// The `config` of an OCI image configuration.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub(crate) struct Config {
    #[serde(deserialize_with = "or_default")]
    pub(crate) entrypoint: Vec<String>,
    #[serde(deserialize_with = "or_default")]
    pub(crate) cmd: Vec<String>,
    #[serde(deserialize_with = "or_default")]
    pub(crate) env: Vec<String>,
    #[serde(deserialize_with = "or_default")]
    pub(crate) user: String,
    #[serde(deserialize_with = "or_default")]
    pub(crate) volumes: BTreeMap<String, serde_json::Value>,
    #[serde(deserialize_with = "or_default")]
    pub(crate) exposed_ports: BTreeMap<String, serde_json::Value>,
    working_dir: Option<String>,
    stop_signal: Option<String>,
    healthcheck: Option<Healthcheck>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Healthcheck {
    test: Option<Vec<String>>,
}

/// Go writes an empty list as `null`.
fn or_default<'de, D: Deserializer<'de>, T: Default + Deserialize<'de>>(
    from: D,
) -> Result<T, D::Error> {
    Option::deserialize(from).map(Option::unwrap_or_default)
}

impl Config {
    /// Applies a container's settings by Docker's rules.
    pub(crate) fn apply(&mut self, spec: &ContainerSpec) {
        if let Some(entrypoint) = &spec.entrypoint {
            (self.entrypoint, self.cmd) = (entrypoint.clone(), Vec::new());
        }
        if let Some(command) = spec.command.as_ref().filter(|command| !command.is_empty()) {
            self.cmd = command.clone();
        }
        if let Some(user) = &spec.user {
            self.user = user.clone();
        }
        self.working_dir = spec.workdir.clone().or(self.working_dir.take());
        let volumes = spec.anonymous_volumes.iter().cloned();
        self.volumes.extend(volumes.map(|path| (path, serde_json::json!({}))));
        self.env.extend(spec.env.iter().map(|(key, value)| format!("{key}={value}")));
    }

    pub(crate) fn command_line(&self) -> Vec<String> {
        // Docker spells "no entrypoint" as one empty word.
        let entrypoint = if self.entrypoint == [""] { &[] } else { &self.entrypoint[..] };
        [entrypoint, &self.cmd].concat()
    }

    /// The last of a name wins.
    pub(crate) fn variables(&self) -> impl Iterator<Item = (&str, &str)> {
        self.env.iter().filter_map(|assignment| assignment.split_once('='))
    }

    pub(crate) fn workdir(&self) -> &str {
        self.working_dir.as_deref().filter(|path| !path.is_empty()).unwrap_or("/")
    }

    pub(crate) fn healthcheck(&self) -> Vec<String> {
        self.healthcheck.as_ref().and_then(|check| check.test.clone()).unwrap_or_default()
    }

    pub(crate) fn stop_signal(&self) -> i32 {
        self.stop_signal.as_deref().and_then(signal_number).unwrap_or(libc::SIGTERM)
    }
}

fn signal_number(text: &str) -> Option<i32> {
    const NAMES: &str = "HUP INT QUIT ILL TRAP ABRT BUS FPE KILL USR1 SEGV USR2 PIPE ALRM TERM \
        STKFLT CHLD CONT STOP TSTP TTIN TTOU URG XCPU XFSZ VTALRM PROF WINCH IO PWR SYS";
    let text = text.to_ascii_uppercase();
    let name = text.strip_prefix("SIG").unwrap_or(&text);
    let realtime = [("RTMIN", 34), ("RTMAX", 64)].into_iter().find_map(|(base, number)| {
        let offset = name.strip_prefix(base)?;
        Some(number + if offset.is_empty() { 0 } else { i32::from(offset.parse::<i8>().ok()?) })
    });
    let named =
        || NAMES.split(' ').zip(1..).find_map(|(known, number)| (known == name).then_some(number));
    realtime.or_else(named).or_else(|| name.parse().ok()).filter(|number| (1..=64).contains(number))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_stop_signals_as_dockerfiles_spell_them() {
        let spelt =
            ["SIGINT", "quit", "9", "SIGWINCH", "SIGSYS", "SIGRTMIN+3", "RTMAX-1", "SIGRTMIN"];
        let numbers = [libc::SIGINT, libc::SIGQUIT, 9, libc::SIGWINCH, libc::SIGSYS, 37, 63, 34];
        assert_eq!(spelt.map(signal_number), numbers.map(Some));
        assert_eq!(["", "SIG", "0", "65", "RTMAX+1", "STOPP"].map(signal_number), [None; 6]);
    }
}
