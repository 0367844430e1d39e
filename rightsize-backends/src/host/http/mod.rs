//! The client for downloads, of images and of programs.

mod proxy;

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use ureq::Agent;
use ureq::http::Uri;
use ureq::tls::{Certificate, ClientCert, RootCerts, TlsConfig};

use super::{scale_timeout, tls};
use crate::Result;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
/// A server that sends nothing for this long has stalled.
const SILENCE_LIMIT: Duration = Duration::from_secs(60);

/// What a server is trusted by, beside the system's roots.
#[derive(Default)]
pub(crate) struct Trust {
    pub(crate) authorities: Vec<Certificate<'static>>,
    pub(crate) identity: Option<ClientCert>,
    /// Whether any certificate will do.
    pub(crate) is_blind: bool,
}

pub(crate) fn is_loopback(url: &str) -> bool {
    url.parse().is_ok_and(|url| {
        let host = host_of(&url);
        host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
    })
}

/// For `url`, and for where that leads.
pub(crate) fn agent(url: &str, trust: &Trust) -> Result<Agent> {
    let is_secure = url.starts_with("https://");
    if is_secure {
        tls::check_processor()?;
    }
    let roots = rustls_native_certs::load_native_certs().certs;
    let roots = roots.iter().map(|root| Certificate::from_der(root).to_owned());
    let tls = TlsConfig::builder()
        .unversioned_rustls_crypto_provider(tls::provider())
        .root_certs(RootCerts::Specific(Arc::new(roots.chain(trust.authorities.clone()).collect())))
        .client_cert(trust.identity.clone())
        .disable_verification(trust.is_blind);
    let proxy = match url.parse() {
        Ok(uri) if !is_loopback(url) => {
            proxy::choose(host_of(&uri), is_secure, |name| std::env::var(name).ok())?
        }
        _ => None,
    };
    let config = Agent::config_builder()
        .tls_config(tls.build())
        .proxy(proxy)
        .http_status_as_error(false)
        .user_agent(concat!("rightsize/", env!("CARGO_PKG_VERSION")))
        .timeout_connect(Some(scale_timeout(CONNECT_TIMEOUT)))
        .timeout_per_read(Some(scale_timeout(SILENCE_LIMIT)));
    Ok(config.build().into())
}

fn host_of(url: &Uri) -> &str {
    url.host().unwrap_or_default().trim_matches(['[', ']'])
}
