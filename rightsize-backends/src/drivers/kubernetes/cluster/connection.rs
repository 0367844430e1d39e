//! Finding the cluster: in the kubeconfig, or else through the pod's service account.

use std::env;
use std::io::{self, ErrorKind, Write};
use std::sync::Mutex;
use std::time::Duration;

use hyper_util::client::legacy::Client as HttpClient;
use hyper_util::rt::TokioExecutor;
use kube::client::retry::RetryPolicy;
use kube::client::{Body, ConfigExt};
use kube::config::{KubeConfigOptions, Kubeconfig, KubeconfigError};
use kube::{Client, Config};
use tower::{BoxError, ServiceBuilder};

use super::api::Api;
use super::lease::Leases;
use super::settings::{PREFIX, Settings, is_dns_label};
use super::tls;
use crate::drivers::kubernetes::Kubernetes;
use crate::drivers::kubernetes::network::relay::Relay;
use crate::drivers::kubernetes::network::sockets::Sockets;
use crate::host::scale_timeout;
use crate::{Failure, Result, host};

const GREETING_LIMIT: Duration = Duration::from_secs(15);

/// Pauses after a 429, 503 or 504 grow between these, unless the server asks for longer ones.
const RETRY_PAUSES: (Duration, Duration) = (Duration::from_millis(100), Duration::from_secs(5));
const RETRIES: u32 = 12;

pub(crate) struct Connection {
    pub(crate) api: Api,
    /// `None` for a service account.
    context: Option<String>,
    server: String,
}

pub(crate) async fn connect() -> Result<Kubernetes> {
    let settings = Settings::from_env()?;
    let Connection { api, context, server } = open(&settings).await?;
    let origin = context
        .as_ref()
        .map_or("the pod's service account".to_owned(), |context| format!("context `{context}`"));
    let version =
        tokio::time::timeout(scale_timeout(GREETING_LIMIT), api.client.apiserver_version()).await;
    let version = version.map_err(|_| Failure::other("it is silent"));
    let version = version.and_then(|answer| Ok(answer?)).map_err(|failure| {
        Failure::other(format!("cannot use {origin} at `{server}`: {}", failure.message))
            .with_hint(format!("try `kubectl version`, or set `{PREFIX}CONTEXT`"))
    })?;
    // Past the test harness's capture: this must be seen when the tests pass, too.
    let notice = format!("rightsize: using Kubernetes {origin}, namespace `{}`\n", api.namespace);
    let _ = io::stderr().write_all(notice.as_bytes());
    // A namespace's rights do not reach the nodes, so they are taken to be like the API server.
    let architecture = version.platform.trim_start_matches("linux/");
    Ok(Kubernetes {
        endpoint: format!("{server} {}", api.namespace),
        architecture: architecture.replace("amd64", "x86_64").replace("arm64", "aarch64"),
        leases: Leases::new(api.clone(), settings.lease),
        relay: Relay::new(context, api.namespace.clone()),
        sockets: Sockets::default(),
        drafts: Mutex::default(),
        api,
        settings,
    })
}

/// Sends no request.
pub(crate) async fn open(settings: &Settings) -> Result<Connection> {
    let (context, config) = configuration(settings.context.clone()).await?;
    let namespace = settings.namespace.as_ref().unwrap_or(&config.default_namespace).clone();
    if !is_dns_label(&namespace) {
        return Err(Failure::other(format!("`{namespace}` is not a namespace's name"))
            .with_hint(format!("correct the kubeconfig, or set `{PREFIX}NAMESPACE`")));
    }
    let url = config.cluster_url.to_string();
    let server = url.rsplit('@').next().unwrap_or_default().trim_end_matches('/').to_owned();
    // This may run a credential plugin.
    let client = host::blocking(move || client(&config)).await?;
    Ok(Connection { api: Api { client, namespace }, context, server })
}

async fn configuration(context: Option<String>) -> Result<(Option<String>, Config)> {
    let is_asked_for = context.is_some() || env::var("KUBECONFIG").is_ok_and(|it| !it.is_empty());
    let kubeconfig = match Kubeconfig::read() {
        Err(error) if is_absent(&error) && !is_asked_for => {
            return Config::incluster().map(|config| (None, config)).map_err(|_| {
                Failure::other("there is no kubeconfig, and no pod's service account")
                    .with_hint("set `KUBECONFIG`")
            });
        }
        read => read.map_err(unusable)?,
    };
    let context = context.or(kubeconfig.current_context.clone());
    let options = KubeConfigOptions { context: context.clone(), ..KubeConfigOptions::default() };
    Ok((context, Config::from_custom_kubeconfig(kubeconfig, &options).await.map_err(unusable)?))
}

fn is_absent(error: &KubeconfigError) -> bool {
    match error {
        KubeconfigError::ReadConfig(cause, _) => cause.kind() == ErrorKind::NotFound,
        other => matches!(other, KubeconfigError::FindPath),
    }
}

fn unusable(error: KubeconfigError) -> Failure {
    let reason = match error {
        // The parser quotes the file, tokens and all.
        KubeconfigError::Parse(_) => "it does not parse".to_owned(),
        other => other.to_string(),
    };
    Failure::other(format!("cannot use the kubeconfig: {reason}"))
        .with_hint(format!("check `kubectl config view`, `KUBECONFIG` and `{PREFIX}CONTEXT`"))
}

fn client(config: &Config) -> Result<Client> {
    if config.proxy_url.is_some() {
        return Err(Failure::other("the cluster cannot be reached through a proxy")
            .with_hint("add its host to `NO_PROXY`, and remove the kubeconfig's `proxy-url`"));
    }
    let http = HttpClient::builder(TokioExecutor::new()).build::<_, Body>(tls::connector(config)?);
    let retries = RetryPolicy::new(RETRY_PAUSES.0, RETRY_PAUSES.1, RETRIES, true);
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .retry(retries.expect("the pauses are in order"))
        .option_layer(config.auth_layer()?)
        .layer(config.extra_headers_layer()?)
        .map_err(BoxError::from)
        .service(http);
    Ok(Client::new(service, &config.default_namespace))
}
