//! The `RIGHTSIZE_*` variables, read once.

use std::env;

use rightsize_backends::host::{TIMEOUT_SCALE, parse_timeout_scale};
use rightsize_backends::{PullPolicy, Reference};

use super::misspelling::intended_name;
use crate::{Error, Result};

const DEFAULT_WARM_LIMIT_MB: u64 = 2048;

/// How much is done about what a dead process leaves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reaper {
    Off,
    Sweep,
    Keeper,
}

#[derive(Debug)]
pub(crate) struct Settings {
    pub(crate) backend: Option<String>,
    pub(crate) mirror: Option<String>,
    pub(crate) pull: PullPolicy,
    pub(crate) reuse: bool,
    pub(crate) reaper: Reaper,
    pub(crate) keep_failed: bool,
    pub(crate) live_logs: bool,
    pub(crate) run_is_process: bool,
    pub(crate) timings: bool,
    pub(crate) warm: bool,
    pub(crate) warm_limit_bytes: u64,
    /// The first name or value that made no sense.
    mistake: Option<Mistake>,
}

#[derive(Debug)]
struct Mistake {
    problem: String,
    remedy: String,
}

impl Settings {
    pub(super) fn from_environment() -> Self {
        let lookup = |name: &str| Some(env::var_os(name)?.to_string_lossy().into_owned());
        let settings = Self::read(lookup);
        let names = env::vars_os().filter_map(|(name, _)| name.into_string().ok());
        let misspelling = Variables { lookup, mistake: None }.misspelling_among(names);
        Self { mistake: settings.mistake.or(misspelling), ..settings }
    }

    pub(crate) fn read(lookup: impl Fn(&str) -> Option<String>) -> Self {
        let mut variables = Variables { lookup, mistake: None };
        // It is only checked here. `scale_timeout` applies it, in the drivers too.
        variables.parse(TIMEOUT_SCALE, "a positive number such as `2.5`", parse_timeout_scale);
        let run = |text: &str| matches!(text, "process" | "runner").then(|| text == "process");
        Self {
            backend: variables.text("RIGHTSIZE_BACKEND"),
            mirror: variables.parse(
                "RIGHTSIZE_MIRROR",
                "a registry such as `mirror.example/hub`",
                mirror,
            ),
            pull: variables
                .parse("RIGHTSIZE_PULL", "`missing`, `always` or `never`", pull)
                .unwrap_or_default(),
            // Exactly these, as in every rightsize library.
            reuse: matches!((variables.lookup)("RIGHTSIZE_REUSE").as_deref(), Some("true" | "1")),
            reaper: match variables.text("RIGHTSIZE_REAPER").as_deref() {
                Some("off") => Reaper::Off,
                Some("sweep") => Reaper::Sweep,
                _ => Reaper::Keeper,
            },
            keep_failed: variables
                .parse("RIGHTSIZE_KEEP", "`failed`", word_or_off("failed"))
                .unwrap_or(false),
            live_logs: variables
                .parse("RIGHTSIZE_LOGS", "`live`", word_or_off("live"))
                .unwrap_or(false),
            run_is_process: (variables.parse("RIGHTSIZE_RUN", "`process` or `runner`", run))
                .unwrap_or(false),
            timings: variables.parse("RIGHTSIZE_TIMINGS", "`1` or `0`", switch).unwrap_or(false),
            warm: variables.parse("RIGHTSIZE_WARM", "`on` or `off`", switch).unwrap_or(true),
            warm_limit_bytes: variables
                .parse("RIGHTSIZE_WARM_LIMIT_MB", "a whole number", |text| text.parse().ok())
                .unwrap_or(DEFAULT_WARM_LIMIT_MB)
                .saturating_mul(1 << 20),
            mistake: variables.mistake,
        }
    }

    pub(crate) fn check(&self) -> Result<()> {
        self.mistake.as_ref().map_or(Ok(()), |it| Err(Error::invalid(&it.problem, &it.remedy)))
    }
}

struct Variables<F> {
    lookup: F,
    mistake: Option<Mistake>,
}

impl<F: Fn(&str) -> Option<String>> Variables<F> {
    fn text(&self, name: &str) -> Option<String> {
        Some((self.lookup)(name)?.trim().to_lowercase()).filter(|text| !text.is_empty())
    }

    /// Beside the variable that it resembles, a name is taken to be meant for something else.
    fn misspelling_among(&self, mut names: impl Iterator<Item = String>) -> Option<Mistake> {
        names.find_map(|typed| {
            let intended = intended_name(&typed)?;
            (self.text(&typed).is_some() && self.text(intended).is_none()).then(|| Mistake {
                problem: format!("`{typed}` is set, but is no setting of rightsize"),
                remedy: format!("rename it to `{intended}`, or unset it"),
            })
        })
    }

    fn parse<T>(
        &mut self,
        name: &str,
        expected: &str,
        parse: impl FnOnce(&str) -> Option<T>,
    ) -> Option<T> {
        let text = self.text(name)?;
        parse(&text).or_else(|| {
            // A URL may hold a login.
            let shown = text.rsplit_once('@').map_or(text.clone(), |(_, rest)| format!("…@{rest}"));
            self.mistake.get_or_insert(Mistake {
                problem: format!("`{name}={shown}` is not understood"),
                remedy: format!("set it to {expected}, or unset it"),
            });
            None
        })
    }
}

fn mirror(text: &str) -> Option<String> {
    let prefix =
        text.trim_start_matches("https://").trim_start_matches("http://").trim_end_matches('/');
    "redis".parse::<Reference>().ok()?.mirrored(prefix).map(|_| prefix.to_owned())
}

fn pull(text: &str) -> Option<PullPolicy> {
    match text {
        "missing" => Some(PullPolicy::Missing),
        "always" => Some(PullPolicy::Always),
        "never" => Some(PullPolicy::Never),
        _ => None,
    }
}

/// For a setting that one word turns on.
fn word_or_off(word: &str) -> impl Fn(&str) -> Option<bool> {
    move |text| if text == word { Some(true) } else { switch(text).filter(|on| !on) }
}

fn switch(text: &str) -> Option<bool> {
    match text {
        "1" | "true" | "on" | "yes" => Some(true),
        "0" | "false" | "off" | "no" => Some(false),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with(name: &str, value: &str) -> Settings {
        Settings::read(|asked| (asked == name).then(|| value.to_owned()))
    }

    #[test]
    fn case_and_padding_do_not_matter() {
        assert_eq!(with("RIGHTSIZE_BACKEND", " Docker\r").backend.as_deref(), Some("docker"));
        assert_eq!(with("RIGHTSIZE_BACKEND", " ").backend, None);
        assert_eq!(with("RIGHTSIZE_REAPER", "SWEEP").reaper, Reaper::Sweep);
        assert!(with("RIGHTSIZE_KEEP", "Failed\r").keep_failed);
        assert!(!with("RIGHTSIZE_WARM", "OFF").warm);
        assert_eq!(with("RIGHTSIZE_PULL", "Never ").pull, PullPolicy::Never);
        let mirror = with("RIGHTSIZE_MIRROR", "https://Mirror.example:5000/hub/\r").mirror;
        assert_eq!(mirror.as_deref(), Some("mirror.example:5000/hub"));
    }

    #[test]
    fn a_value_that_makes_no_sense_is_named() {
        for (name, value) in [
            ("RIGHTSIZE_TIMEOUT_SCALE", "1,5"),
            ("RIGHTSIZE_TIMEOUT_SCALE", "0"),
            ("RIGHTSIZE_TIMEOUT_SCALE", "nan"),
            ("RIGHTSIZE_KEEP", "true"),
            ("RIGHTSIZE_LOGS", "all"),
            ("RIGHTSIZE_WARM_LIMIT_MB", "2g"),
            ("RIGHTSIZE_PULL", "sometimes"),
            ("RIGHTSIZE_MIRROR", "no-registry"),
        ] {
            let error = with(name, value).check().unwrap_err().to_string();
            assert!(error.contains(&format!("`{name}={value}`")), "{error}");
        }
    }

    #[test]
    fn a_login_in_a_value_is_not_shown() {
        let error = with("RIGHTSIZE_MIRROR", "https://u:secret@m.example").check().unwrap_err();
        assert!(!error.to_string().contains("secret"), "{error}");
    }
}
