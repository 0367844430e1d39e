//! The client for downloads, of images and of programs.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use ureq::Agent;
use ureq::http::Uri;
use ureq::tls::{Certificate, RootCerts, TlsConfig};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
pub(crate) const RESPONSE_TIMEOUT: Duration = Duration::from_secs(60);

pub(crate) fn is_loopback(url: &str) -> bool {
    let Ok(url) = url.parse::<Uri>() else { return false };
    let host = url.host().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
}

/// The provider is this agent's alone. The process's default is the application's to choose.
pub(crate) fn agent(is_local: bool) -> Agent {
    let roots = rustls_native_certs::load_native_certs().certs;
    let roots = roots.iter().map(|root| Certificate::from_der(root).to_owned()).collect();
    let tls = TlsConfig::builder()
        .unversioned_rustls_crypto_provider(Arc::new(rustls_graviola::default_provider()))
        .root_certs(RootCerts::Specific(Arc::new(roots)));
    let config = Agent::config_builder()
        .tls_config(tls.build())
        .proxy(ureq::Proxy::try_from_env().filter(|_| !is_local))
        .http_status_as_error(false)
        .user_agent(concat!("rightsize/", env!("CARGO_PKG_VERSION")))
        .timeout_connect(Some(super::scale_timeout(CONNECT_TIMEOUT)))
        .timeout_recv_response(Some(super::scale_timeout(RESPONSE_TIMEOUT)))
        .timeout_recv_body(Some(super::scale_timeout(RESPONSE_TIMEOUT)));
    config.build().into()
}
