//! TLS with a provider of our own. kube's would use the process's default, which is the
//! application's to choose.

use std::fs;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use hyper_rustls::{FixedServerNameResolver, HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::connect::HttpConnector;
use kube::Config;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ClientConfig, RootCertStore};
use secrecy::ExposeSecret;
use tokio_rustls::rustls;

use crate::host::{self, scale_timeout};
use crate::{Failure, Result};

type Outcome<T> = Result<T, Box<dyn std::error::Error>>;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// Keeps a quiet stream open through load balancers, and notices one that has died.
const KEEPALIVE: Duration = Duration::from_secs(15);

pub(crate) fn connector(config: &Config) -> Result<HttpsConnector<HttpConnector>> {
    if config.accept_invalid_certs {
        return Err(Failure::other("`insecure-skip-tls-verify` is not supported")
            .with_hint("give the kubeconfig a `certificate-authority`"));
    }
    host::tls::check_processor()?;
    build(config).map_err(|error| {
        Failure::other(format!("cannot use the kubeconfig's certificates: {error}"))
    })
}

fn build(config: &Config) -> Outcome<HttpsConnector<HttpConnector>> {
    let mut https = HttpsConnectorBuilder::new().with_tls_config(tls(config)?).https_or_http();
    if let Some(name) = config.tls_server_name.clone() {
        https = https.with_server_name_resolver(FixedServerNameResolver::new(name.try_into()?));
    }
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    tcp.set_connect_timeout(Some(scale_timeout(CONNECT_TIMEOUT)));
    tcp.set_keepalive(Some(KEEPALIVE));
    tcp.set_keepalive_interval(Some(KEEPALIVE));
    Ok(https.enable_http1().wrap_connector(tcp))
}

fn tls(config: &Config) -> Outcome<ClientConfig> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(match config.root_cert.clone() {
        Some(roots) => roots.into_iter().map(CertificateDer::from).collect(),
        None => rustls_native_certs::load_native_certs().certs,
    });
    let tls = host::tls::client()?.with_root_certificates(roots);
    let user = &config.auth_info;
    let chain = pem(user.client_certificate_data.as_deref(), user.client_certificate.as_deref())?;
    let key = user.client_key_data.as_ref().map(ExposeSecret::expose_secret);
    let Some((chain, key)) = chain.zip(pem(key, user.client_key.as_deref())?) else {
        return Ok(tls.with_no_client_auth());
    };
    let chain = CertificateDer::pem_slice_iter(&chain).collect::<Result<_, _>>()?;
    // The parser's own message may quote the key.
    let key = PrivateKeyDer::from_pem_slice(&key).map_err(|_| "the client key is not PEM")?;
    Ok(host::tls::showing(tls, chain, key)?)
}

/// A kubeconfig holds the text in Base64, or names its file.
fn pem(data: Option<&str>, path: Option<&str>) -> Outcome<Option<Vec<u8>>> {
    Ok(match (data, path) {
        (Some(data), _) => Some(BASE64_STANDARD.decode(data.replace(char::is_whitespace, ""))?),
        (_, Some(path)) => Some(fs::read(path).map_err(|error| format!("`{path}`: {error}"))?),
        (None, None) => None,
    })
}
