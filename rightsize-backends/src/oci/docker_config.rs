//! The files of the `docker` command, and the logins in them and in Podman's.

use std::path::{Path, PathBuf};
use std::{env, fs};

use docker_credential::{CredentialRetrievalError as Refusal, DockerCredential};
use serde_json::Value;

use crate::{Failure, Result};

/// A variable that is set to more than blanks.
pub(crate) fn variable(name: &str) -> Option<String> {
    Some(env::var(name).ok()?.trim().to_owned()).filter(|value| !value.is_empty())
}

pub(crate) fn directory() -> PathBuf {
    let default = || env::home_dir().unwrap_or_default().join(".docker");
    variable("DOCKER_CONFIG").map_or_else(default, PathBuf::from)
}

/// A JSON file, or `Null` if it is missing or empty.
pub(crate) fn read(path: &Path) -> Result<Value> {
    let source = path.display().to_string();
    match fs::read_to_string(path) {
        Err(error) if path.exists() => {
            Err(Failure::other(format!("cannot read `{source}`: {error}")).with_hint("repair it"))
        }
        text => parse(&text.unwrap_or_default(), &source),
    }
}

fn parse(text: &str, source: &str) -> Result<Value> {
    match text.trim_start_matches('\u{feff}').trim() {
        "" => Ok(Value::Null),
        text => serde_json::from_str(text).map(without_blanks).map_err(|error| {
            Failure::other(format!("`{source}` is not JSON: {error}")).with_hint("repair it")
        }),
    }
}

/// The tools that write these files mean by `""` that there is no value.
fn without_blanks(value: Value) -> Value {
    let Value::Object(fields) = value else { return value };
    let set = fields.into_iter().filter(|(_, value)| *value != "");
    Value::Object(set.map(|(key, value)| (key, without_blanks(value))).collect())
}

/// What `docker build` sets for the engine at this address, from `proxies` in `config.json`.
#[cfg(feature = "docker")]
pub(crate) fn proxy_variables(engine: &str) -> Result<std::collections::BTreeMap<String, String>> {
    let config = read(&directory().join("config.json"))?;
    let proxies = config["proxies"].get(engine).unwrap_or(&config["proxies"]["default"]);
    let settings = proxies.as_object().into_iter().flatten().filter_map(|(key, value)| {
        let kind = key.to_lowercase().strip_suffix("proxy")?.to_owned();
        let is_known = matches!(&*kind, "http" | "https" | "ftp" | "all" | "no");
        Some((format!("{kind}_proxy"), value.as_str().filter(|_| is_known)?))
    });
    let spellings =
        settings.flat_map(|(name, value)| [(name.to_uppercase(), value), (name, value)]);
    Ok(spellings.map(|(name, value)| (name, value.to_owned())).collect())
}

/// What the user's settings give for one registry.
#[derive(Default)]
pub(crate) struct Login {
    pub(crate) credential: Option<DockerCredential>,
    /// Why a source gave nothing. It matters only after a denial, since public images must still
    /// come when a credential helper is broken.
    pub(crate) fault: Option<String>,
}

impl Login {
    /// Blocks while a credential helper runs.
    pub(crate) fn find(registry: &str) -> Self {
        let mut login = Self::default();
        for source in sources() {
            match source.map_err(|failure| failure.message).and_then(|it| look_up(&it, registry)) {
                Ok(None) => {}
                Ok(credential) => return Self { credential, fault: None },
                Err(fault) => login.fault = login.fault.or(Some(fault)),
            }
        }
        login
    }

    /// What to do about a denial.
    pub(crate) fn remedy(&self, registry: &str) -> String {
        match (&self.credential, &self.fault) {
            (Some(_), _) => {
                format!("check the name, or renew your login: `docker login {registry}`")
            }
            (None, Some(fault)) => format!("no login was sent, because {fault}"),
            (None, None) => format!("check the name, or log in with `docker login {registry}`"),
        }
    }
}

/// The key under which `docker login` stores a registry's login.
pub(crate) fn server(registry: &str) -> &str {
    if registry == "docker.io" { "https://index.docker.io/v1/" } else { registry }
}

fn sources() -> impl Iterator<Item = Result<Value>> {
    let inline = variable("DOCKER_AUTH_CONFIG").map(|text| parse(&text, "DOCKER_AUTH_CONFIG"));
    let files = [
        Some(directory().join("config.json")),
        variable("REGISTRY_AUTH_FILE").map(PathBuf::from),
        variable("XDG_RUNTIME_DIR").map(|dir| Path::new(&dir).join("containers/auth.json")),
        env::home_dir().map(|home| home.join(".config/containers/auth.json")),
    ];
    inline.into_iter().chain(files.into_iter().flatten().map(|path| read(&path)))
}

fn look_up(source: &Value, registry: &str) -> Result<Option<DockerCredential>, String> {
    match under_key(source, server(registry))? {
        // Podman stores the Hub's login under its name.
        None if server(registry) != registry => under_key(source, registry),
        credential => Ok(credential),
    }
}

/// What a helper prints may hold a secret, so no fault quotes it.
fn under_key(source: &Value, key: &str) -> Result<Option<DockerCredential>, String> {
    if source.is_null() {
        return Ok(None);
    }
    let helper = source["credHelpers"][key].as_str().or(source["credsStore"].as_str());
    let helper =
        format!("the credential helper `docker-credential-{}`", helper.unwrap_or_default());
    let text = source.to_string();
    match docker_credential::get_credential_from_reader(text.as_bytes(), key) {
        Ok(credential) => Ok(Some(credential)),
        Err(Refusal::NoCredentialConfigured) => Ok(None),
        Err(Refusal::HelperFailure { stdout, .. }) if stdout.contains("not found") => Ok(None),
        Err(Refusal::HelperCommunicationError) => Err(format!("{helper} could not be run")),
        Err(Refusal::HelperFailure { .. } | Refusal::MalformedHelperResponse) => {
            Err(format!("{helper} failed"))
        }
        Err(_) => Err(format!("the stored login for `{key}` is malformed")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn login(config: &str, registry: &str) -> Option<DockerCredential> {
        look_up(&parse(config, "the test").unwrap(), registry).unwrap()
    }

    #[test]
    fn a_short_name_gets_the_hubs_login_and_no_other_registry_does() {
        for key in ["https://index.docker.io/v1/", "index.docker.io", "docker.io"] {
            let config =
                format!("\u{feff}{{\"auths\": {{\"{key}\": {{\"auth\": \"dTpw\"}}}}}}\r\n");
            let name: crate::Reference = "redis:7".parse().unwrap();
            let expected = DockerCredential::UsernamePassword("u".into(), "p".into());
            assert_eq!(login(&config, name.registry()), Some(expected));
            assert_eq!(login(&config, "index.docker.io.example"), None);
        }
    }

    #[test]
    fn a_blank_value_is_no_value() {
        assert_eq!(
            login(r#"{"auths": {"r.example": {"auth": ""}}, "credsStore": ""}"#, "r.example"),
            None
        );
    }
}
