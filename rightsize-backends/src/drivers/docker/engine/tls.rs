use std::fmt::Display;
use std::io;
use std::path::Path;
use std::sync::Arc;

use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;
use tokio_rustls::rustls::RootCertStore;
use tokio_rustls::rustls::client::Resumption;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};

use crate::host::tls;
use crate::{Failure, Result};

#[derive(Clone)]
pub(super) struct Tls(TlsConnector);

impl Tls {
    /// Trusts `ca.pem`, or else the system's roots, and shows `cert.pem` if there is one.
    pub(super) fn load(directory: &Path) -> Result<Self> {
        let [authority, chain, key] =
            ["ca.pem", "cert.pem", "key.pem"].map(|it| directory.join(it));
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(if authority.exists() {
            certificates(&authority)?
        } else {
            rustls_native_certs::load_native_certs().certs
        });
        let config = tls::client()?.with_root_certificates(roots);
        let mut config = if chain.exists() {
            // The parser's own message may quote the key.
            let secret = PrivateKeyDer::from_pem_file(&key)
                .map_err(|_| unusable(&key, "it is missing, or no unencrypted key in PEM"))?;
            let config = tls::showing(config, certificates(&chain)?, secret);
            config.map_err(|error| unusable(&key, error))?
        } else {
            config.with_no_client_auth()
        };
        // A proxy on OpenSSL may refuse to resume a session that began with a client certificate.
        config.resumption = Resumption::disabled();
        Ok(Self(Arc::new(config).into()))
    }

    pub(super) async fn secure(
        &self,
        host: &str,
        stream: TcpStream,
    ) -> io::Result<TlsStream<TcpStream>> {
        let name = ServerName::try_from(host.to_owned()).map_err(io::Error::other)?;
        self.0.connect(name, stream).await
    }
}

fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let found =
        CertificateDer::pem_file_iter(path).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let found = found.ok().filter(|found| !found.is_empty());
    found.ok_or_else(|| unusable(path, "it is unreadable, or no certificate in PEM"))
}

fn unusable(path: &Path, reason: impl Display) -> Failure {
    Failure::other(format!("cannot use `{}`: {reason}", path.display()))
        .with_hint("set `DOCKER_CERT_PATH` to a directory with `ca.pem`, `cert.pem` and `key.pem`")
}
