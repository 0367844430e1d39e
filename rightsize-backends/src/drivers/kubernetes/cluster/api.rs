//! Calls on the objects of one namespace. Only those that carry our label are seen or deleted.

use std::time::Duration;
use std::{fs, io};

use kube::Client;
use kube::api::{DeleteParams, ListParams, Patch, PatchParams, PostParams};
use kube::core::Request;
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Value, json};

use crate::host::scale_timeout;
use crate::{Failure, FailureKind, Labels, Result, host};

const CACHE: &str = "dev.rightsize.cache";
const MANAGED_BY: (&str, &str) = ("app.kubernetes.io/managed-by", "rightsize");

/// The server gives up after a minute, and throttling may add as much again.
const CALL_LIMIT: Duration = Duration::from_secs(150);

#[derive(Clone)]
pub(crate) struct Api {
    pub(crate) client: Client,
    pub(crate) namespace: String,
}

#[derive(Clone, Copy)]
pub(crate) enum Kind {
    Pod,
    Job,
    Service,
    EndpointSlice,
    Event,
}

#[derive(Deserialize)]
pub(crate) struct List<T> {
    #[serde(default)]
    pub(crate) metadata: Metadata,
    #[serde(default = "Vec::new")]
    pub(crate) items: Vec<T>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Metadata {
    pub(crate) name: String,
    pub(crate) uid: String,
    pub(crate) resource_version: String,
    pub(crate) labels: Labels,
    pub(crate) annotations: Labels,
}

impl Api {
    pub(crate) fn requests(&self, kind: Kind) -> Request {
        let (group, plural) = match kind {
            Kind::Pod => ("api", "pods"),
            Kind::Job => ("apis/batch", "jobs"),
            Kind::Service => ("api", "services"),
            Kind::EndpointSlice => ("apis/discovery.k8s.io", "endpointslices"),
            Kind::Event => ("api", "events"),
        };
        Request::new(format!("/{group}/v1/namespaces/{}/{plural}", self.namespace))
    }

    pub(crate) async fn create<T: DeserializeOwned>(
        &self,
        kind: Kind,
        mut object: Value,
    ) -> Result<T> {
        object["metadata"]["labels"][MANAGED_BY.0] = json!(MANAGED_BY.1);
        if object["metadata"]["name"].as_str().is_some_and(is_reused) {
            object["metadata"]["labels"][CACHE] = json!(cache_id()?);
        }
        let request = self.requests(kind).create(&PostParams::default(), object.to_string().into());
        answer(self.client.request(request?)).await
    }

    pub(crate) async fn list<T: DeserializeOwned>(
        &self,
        kind: Kind,
        selection: &ListParams,
    ) -> Result<List<T>> {
        answer(self.client.request(self.requests(kind).list(selection)?)).await
    }

    pub(crate) async fn find<T: DeserializeOwned>(
        &self,
        kind: Kind,
        name: &str,
    ) -> Result<Option<T>> {
        Ok(self.list(kind, &ours(name)).await?.items.pop())
    }

    pub(crate) async fn patch(&self, kind: Kind, name: &str, changes: Value) -> Result<()> {
        let (options, patch) = (PatchParams::default(), Patch::Merge(changes));
        let request = self.requests(kind).patch(name, &options, &patch)?;
        answer(self.client.request::<IgnoredAny>(request)).await.map(drop)
    }

    /// Tells whether the object existed. The server checks the label, in the same call.
    pub(crate) async fn delete(&self, kind: Kind, name: &str) -> Result<bool> {
        let mut selection = ours(name);
        if is_reused(name) {
            *selection.label_selector.get_or_insert_default() +=
                &format!(",{CACHE}={}", cache_id()?);
        }
        let request =
            self.requests(kind).delete_collection(&DeleteParams::background(), &selection);
        let deleted: List<IgnoredAny> = answer(self.client.request(request?)).await?;
        Ok(!deleted.items.is_empty())
    }
}

/// Such a name is the same on every machine, and only the cache with its record may delete it.
fn is_reused(name: &str) -> bool {
    name.starts_with("rz-reuse-")
}

fn cache_id() -> io::Result<String> {
    let path = host::cache_dir().join("kubernetes-id");
    let _lock = host::Lock::acquire(&path.with_extension("lock"))?;
    if !path.exists() {
        fs::write(&path, host::random_hex(16))?;
    }
    fs::read_to_string(path)
}

pub(crate) fn ours(name: &str) -> ListParams {
    let (key, value) = MANAGED_BY;
    ListParams::default().labels(&format!("{key}={value}")).fields(&format!("metadata.name={name}"))
}

pub(crate) async fn answer<T>(call: impl Future<Output = kube::Result<T>>) -> Result<T> {
    let limit = scale_timeout(CALL_LIMIT);
    let silent = |_| Failure::other(format!("the cluster has not answered in {limit:?}"));
    Ok(tokio::time::timeout(limit, call).await.map_err(silent)??)
}

impl From<kube::Error> for Failure {
    fn from(error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) => refusal(status.code, &status.message),
            // Its own message has all that a credential plugin was given and printed.
            kube::Error::Auth(_) => Self::other("cannot get the kubeconfig's credentials")
                .with_hint("log in again; `kubectl version` shows what is wrong"),
            other => {
                let causes =
                    std::iter::successors(Some(&other as _), |it: &&dyn std::error::Error| {
                        (*it).source()
                    });
                let cause = causes.last().map(ToString::to_string).unwrap_or_default();
                Self::new(FailureKind::Transient, format!("cannot reach the cluster: {cause}"))
            }
        }
    }
}

impl From<kube::core::request::Error> for Failure {
    fn from(error: kube::core::request::Error) -> Self {
        Self::other(format!("cannot put this to the cluster: {error}"))
    }
}

fn refusal(code: u16, message: &str) -> Failure {
    let failure = |kind| Failure::new(kind, message);
    let denied = |hint| failure(FailureKind::Other).with_hint(hint);
    match code {
        401 => denied("the cluster does not know these credentials; log in again"),
        403 if message.contains("must specify") => {
            denied("give the namespace a LimitRange with defaults for what its quota counts")
        }
        403 if message.contains("quota") => {
            denied("run fewer tests at once, or have the namespace's quota raised")
        }
        403 if message.contains(" cannot ") => {
            denied("bind the Role of `docs/kubernetes-role.yaml` to this user, in this namespace")
        }
        404 => failure(FailureKind::NotFound),
        409 if message.contains("already exists") => failure(FailureKind::AlreadyExists),
        // A namespace's quota is updated optimistically, and a new one lacks its service account.
        409 | 429 | 500.. => failure(FailureKind::Transient),
        403 if message.contains("serviceaccount") => failure(FailureKind::Transient),
        _ => failure(FailureKind::Other),
    }
}
