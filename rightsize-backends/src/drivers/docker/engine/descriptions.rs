//! What the engine says of itself and of its objects, as far as we read it.
//!
//! bollard's models have hundreds of fields, and the code that reads them would be compiled in this
//! crate, by every user.

use std::collections::{BTreeMap, HashMap};

use bollard::errors::Error;
use http_body_util::BodyExt;
use hyper::Method;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::Transport;
use crate::{Failure, Labels, Result};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub(crate) struct Info {
    pub(crate) architecture: String,
    pub(crate) server_version: String,
    /// The storage driver.
    pub(crate) driver: String,
    pub(crate) driver_status: Vec<Vec<String>>,
    pub(crate) security_options: Vec<String>,
    pub(crate) memory_limit: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub(crate) struct Container {
    pub(crate) id: String,
    /// Its id.
    pub(crate) image: String,
    pub(crate) state: State,
    pub(crate) config: Config,
    pub(crate) host_config: HostConfig,
    pub(crate) mounts: Vec<Mount>,
    pub(crate) network_settings: NetworkSettings,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub(crate) struct State {
    pub(crate) status: String,
    pub(crate) running: bool,
    pub(crate) pid: i64,
    pub(crate) exit_code: i64,
    #[serde(rename = "OOMKilled")]
    pub(crate) oom_killed: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub(crate) struct Config {
    pub(crate) labels: Labels,
    /// By their paths.
    pub(crate) volumes: BTreeMap<String, Value>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub(crate) struct HostConfig {
    pub(crate) network_mode: String,
    pub(crate) runtime: String,
    pub(crate) tmpfs: BTreeMap<String, String>,
    pub(crate) userns_mode: String,
}

impl HostConfig {
    /// Other runtimes, such as gVisor's, may have a network stack of their own.
    pub(crate) fn uses_the_kernels_network(&self) -> bool {
        matches!(&*self.runtime, "runc" | "crun" | "oci")
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub(crate) struct Mount {
    /// Only a volume has one.
    pub(crate) name: Option<String>,
    pub(crate) destination: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub(crate) struct NetworkSettings {
    pub(crate) networks: HashMap<String, Addresses>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub(crate) struct Image {
    pub(crate) id: String,
    pub(crate) repo_tags: Vec<String>,
    pub(crate) os: String,
    pub(crate) architecture: String,
    pub(crate) variant: Option<String>,
    /// As in an OCI image's configuration.
    pub(crate) config: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Network {
    #[serde(rename = "Name")]
    pub(crate) name: String,
    #[serde(rename = "IPAM")]
    pub(crate) ipam: Ipam,
    /// The running ones, by their ids.
    #[serde(rename = "Containers")]
    pub(crate) containers: HashMap<String, Endpoint>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Endpoint {
    #[serde(rename = "Name")]
    pub(crate) name: String,
    /// With its prefix.
    #[serde(rename = "IPv4Address")]
    pub(crate) address: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub(crate) struct Ipam {
    pub(crate) config: Vec<Addresses>,
}

/// Those of a network, or of a container's endpoint on one.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub(crate) struct Addresses {
    pub(crate) subnet: String,
    pub(crate) gateway: String,
}

/// An entry of a list of containers, images, networks or volumes. Each kind has some of the fields.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub(crate) struct Listed {
    pub(crate) id: String,
    /// A container has several, each with a leading `/`.
    pub(crate) names: Vec<String>,
    pub(crate) name: String,
    pub(crate) repo_tags: Vec<String>,
    pub(crate) labels: Labels,
    pub(crate) host_config: HostConfig,
    pub(crate) size: i64,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Volumes {
    volumes: Vec<Listed>,
}

/// Keys, each at most once, and their values. An entry must match them all.
type Filters<'a> = &'a [(&'a str, &'a str)];

impl Transport {
    pub(crate) async fn info(&self) -> Result<Info> {
        self.read("/info").await
    }

    pub(crate) async fn container(&self, name: &str) -> Result<Container> {
        self.read(&format!("/containers/{name}/json")).await
    }

    pub(crate) async fn image(&self, name: &str) -> Result<Image> {
        self.read(&format!("/images/{name}/json")).await
    }

    pub(crate) async fn network(&self, name: &str) -> Result<Network> {
        self.read(&format!("/networks/{name}")).await
    }

    pub(crate) async fn running_containers(&self) -> Result<Vec<Listed>> {
        self.read("/containers/json").await
    }

    pub(crate) async fn containers(&self, filters: Filters<'_>) -> Result<Vec<Listed>> {
        self.list("/containers/json?all=1&", filters).await
    }

    pub(crate) async fn images(&self, filters: Filters<'_>) -> Result<Vec<Listed>> {
        self.list("/images/json?", filters).await
    }

    pub(crate) async fn networks(&self, filters: Filters<'_>) -> Result<Vec<Listed>> {
        self.list("/networks?", filters).await
    }

    pub(crate) async fn volumes(&self, filters: Filters<'_>) -> Result<Vec<Listed>> {
        Ok(self.list::<Volumes>("/volumes?", filters).await?.volumes)
    }

    async fn list<T: DeserializeOwned>(&self, path: &str, filters: Filters<'_>) -> Result<T> {
        let filters: Value = filters.iter().map(|&(key, value)| (key, json!([value]))).collect();
        let filters: String =
            form_urlencoded::byte_serialize(filters.to_string().as_bytes()).collect();
        self.read(&format!("{path}filters={filters}")).await
    }

    pub(crate) async fn read<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        self.ask(Method::GET, path).await
    }

    pub(crate) async fn ask<T: DeserializeOwned>(&self, method: Method, path: &str) -> Result<T> {
        serde_json::from_value(self.json(method, path).await?).map_err(unreadable)
    }

    async fn json(&self, method: Method, path: &str) -> Result<Value> {
        let response = self.call(method, path).await?;
        let status = response.status();
        let body = response.collect().await.map_err(Error::from)?.to_bytes();
        let json = serde_json::from_slice::<Value>(&body);
        if status.is_success() {
            let mut json = json.map_err(unreadable)?;
            remove_nulls(&mut json);
            return Ok(json);
        }
        // A proxy before the engine answers in its own way.
        let message = json.ok().and_then(|json| Some(json["message"].as_str()?.to_owned()));
        let message =
            message.unwrap_or_else(|| format!("{status}: {}", String::from_utf8_lossy(&body)));
        Err(Error::DockerResponseServerError { status_code: status.as_u16(), message }.into())
    }
}

/// A list of strings, which is empty if it is missing.
pub(crate) fn words(list: &Value) -> Vec<String> {
    serde_json::from_value(list.clone()).unwrap_or_default()
}

fn unreadable(error: serde_json::Error) -> Failure {
    Failure::other(format!("cannot read the engine's answer: {error}"))
}

/// The engine writes `null` for an empty list, map or object, which is a missing field's default.
fn remove_nulls(json: &mut Value) {
    match json {
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            fields.values_mut().for_each(remove_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(remove_nulls),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn null_is_empty_at_any_depth() {
        let mut json = json!({
            "Id": "0f", "State": null, "Config": { "Labels": null },
            "Mounts": [{ "Name": null, "Destination": "/data" }],
        });
        remove_nulls(&mut json);
        let Container { id, state, config, mounts, .. } = serde_json::from_value(json).unwrap();
        assert_eq!((&*id, state.pid, config.labels.len()), ("0f", 0, 0));
        assert_eq!((&mounts[0].name, &*mounts[0].destination), (&None, "/data"));
    }
}
