//! Which registries the user has told Docker to trust, by `certs.d` and `insecure-registries`.

use std::fs;
use std::net::ToSocketAddrs;
use std::path::{Path, PathBuf};

use ipnet::IpNet;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::rustls::sign::CertifiedKey;
use ureq::tls::{Certificate, ClientCert, PrivateKey};

use crate::host::http::Trust;
use crate::host::tls;
use crate::oci::docker_config::{self, variable};
use crate::{Failure, Result};

pub(super) fn of(registry: &str) -> Result<Trust> {
    let config = variable("XDG_CONFIG_HOME").map(PathBuf::from);
    let config = config.unwrap_or_else(|| std::env::home_dir().unwrap_or_default().join(".config"));
    // Those of Docker Desktop, and of Docker and Podman without root and with it.
    let folders = [
        docker_config::directory(),
        config.join("docker"),
        config.join("containers"),
        "/etc/docker".into(),
        "/etc/containers".into(),
    ];
    let mut trust = Trust::default();
    for folder in folders {
        add_certificates(&mut trust, &folder.join("certs.d").join(registry))?;
        // It may be root's alone, or broken, and no pull of a public image must fail for that.
        let settings = docker_config::read(&folder.join("daemon.json")).unwrap_or_default();
        let mut insecure = settings["insecure-registries"].as_array().into_iter().flatten();
        trust.is_blind |=
            insecure.any(|entry| entry.as_str().is_some_and(|it| names(it, registry)));
    }
    Ok(trust)
}

/// An entry is a registry's name, or a range of addresses.
fn names(entry: &str, registry: &str) -> bool {
    if registry == "docker.io" {
        return false;
    }
    let Ok(range) = entry.trim().parse::<IpNet>() else {
        let name = entry.trim().rsplit("://").next().unwrap_or_default().trim_end_matches('/');
        return name.eq_ignore_ascii_case(registry);
    };
    let addresses = registry.to_socket_addrs().or_else(|_| (registry, 443).to_socket_addrs());
    addresses.into_iter().flatten().any(|it| range.contains(&it.ip()))
}

/// A `.crt` is an authority. A `.cert` is ours to show, and has a `.key`.
fn add_certificates(trust: &mut Trust, folder: &Path) -> Result<()> {
    for path in fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()) {
        let unusable = |reason: &str| {
            Failure::other(format!("cannot use `{}`: {reason}", path.display()))
                .with_hint("repair it, or move it out of that folder")
        };
        let chain = || {
            let chain = CertificateDer::pem_file_iter(&path).and_then(Iterator::collect);
            let chain = chain.ok().filter(|chain: &Vec<_>| !chain.is_empty());
            chain.ok_or_else(|| unusable("it is unreadable, or no certificate in PEM"))
        };
        match path.extension().and_then(|ending| ending.to_str()) {
            Some("crt") => trust.authorities.extend(for_ureq(&chain()?)),
            Some("cert") => {
                tls::check_processor()?;
                let identity = identity(chain()?, &path.with_extension("key"));
                let reason = "it must be X.509 v3, with its key in a readable `.key` beside it";
                trust.identity = Some(identity.ok_or_else(|| unusable(reason))?);
            }
            _ => {}
        }
    }
    Ok(())
}

fn identity(chain: Vec<CertificateDer<'static>>, key: &Path) -> Option<ClientCert> {
    let (key, shown) = (fs::read(key).ok()?, for_ureq(&chain));
    // ureq would panic where this fails.
    CertifiedKey::from_der(chain, PrivateKeyDer::from_pem_slice(&key).ok()?, &tls::provider())
        .ok()?;
    Some(ClientCert::new_with_certs(&shown, PrivateKey::from_pem(&key).ok()?))
}

fn for_ureq(certificates: &[CertificateDer]) -> Vec<Certificate<'static>> {
    certificates.iter().map(|certificate| Certificate::from_der(certificate).to_owned()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_is_one_name_and_port_or_a_range_on_any_port() {
        for (entry, registry, is_named) in [
            ("r.example:5000", "r.example:5000", true),
            ("http://R.example/", "r.example", true),
            ("r.example", "r.example:5000", false),
            ("10.0.0.0/8", "10.1.2.3:5000", true),
            ("10.0.0.0/8", "10.1.2.3", true),
            ("10.0.0.0/8", "192.0.2.1:5000", false),
            ("docker.io", "docker.io", false),
        ] {
            assert_eq!(names(entry, registry), is_named, "{entry} {registry}");
        }
    }
}
