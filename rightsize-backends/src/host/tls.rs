//! TLS with a provider of our own. The process's default is the application's to choose.
//!
//! That provider is `graviola`. Enabling `ring` or `aws-lc-rs` in `rustls` would choose the
//! application's, or make its default ambiguous.

use std::io;
use std::sync::Arc;

use rustls::client::WantsClientCert;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{ClientConfig, ConfigBuilder, DigitallySignedStruct, SignatureScheme, WantsVerifier};
use tokio::net::TcpStream;
use tokio_rustls::client::TlsStream;
use tokio_rustls::{TlsConnector, rustls};

use crate::{Failure, Result};

/// Fails on a processor on which the provider would panic.
pub fn check_processor() -> Result<()> {
    refusal_unless(graviola::util::is_cpu_supported())
}

fn refusal_unless(is_supported: bool) -> Result<()> {
    if is_supported {
        return Ok(());
    }
    let needs = if cfg!(target_arch = "x86_64") { "AVX2, ADX and AES" } else { "AES and SHA-2" };
    Err(Failure::other(format!("TLS needs a processor with the {needs} instructions")).with_hint(
        "give a virtual machine its host's processor, as with QEMU's `-cpu host`, or do without \
         TLS: `rightsize load FILE` adds an image with no pull",
    ))
}

pub(crate) fn provider() -> Arc<CryptoProvider> {
    Arc::new(rustls_graviola::default_provider())
}

pub(crate) fn client() -> Result<ConfigBuilder<ClientConfig, WantsVerifier>> {
    check_processor()?;
    let builder = ClientConfig::builder_with_provider(provider());
    builder.with_safe_default_protocol_versions().map_err(Failure::other)
}

/// rustls's own way parses the certificate, and so refuses X.509 v1, which MicroK8s issues.
#[allow(dead_code, reason = "the drivers that need it may be off")]
pub(crate) fn showing(
    builder: ConfigBuilder<ClientConfig, WantsClientCert>,
    chain: Vec<CertificateDer<'static>>,
    key: PrivateKeyDer<'static>,
) -> Result<ClientConfig, rustls::Error> {
    let identity = CertifiedKey::new(chain, provider().key_provider.load_private_key(key)?);
    if let Err(mismatch @ rustls::Error::InconsistentKeys(rustls::InconsistentKeys::KeyMismatch)) =
        identity.keys_match()
    {
        return Err(mismatch);
    }
    Ok(builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(identity))))
}

/// For a test's own server, whose certificate nobody has signed.
pub async fn trusting_anyone(stream: TcpStream, host: &str) -> io::Result<TlsStream<TcpStream>> {
    let builder = client().map_err(io::Error::other)?.dangerous();
    let config = builder.with_custom_certificate_verifier(Arc::new(Anyone)).with_no_client_auth();
    let name = ServerName::try_from(host.to_owned()).map_err(io::Error::other)?;
    TlsConnector::from(Arc::new(config)).connect(name, stream).await
}

#[derive(Debug)]
struct Anyone;

impl ServerCertVerifier for Anyone {
    fn verify_server_cert(
        &self,
        _certificate: &CertificateDer,
        _intermediates: &[CertificateDer],
        _name: &ServerName,
        _revocation: &[u8],
        _now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        _message: &[u8],
        _certificate: &CertificateDer,
        _signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        Ok(HandshakeSignatureValid::assertion())
    }

    fn verify_tls13_signature(
        &self,
        _message: &[u8],
        _certificate: &CertificateDer,
        _signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        Ok(HandshakeSignatureValid::assertion())
    }

    /// No signature is checked, so every kind will do.
    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        let mut schemes = provider().signature_verification_algorithms.supported_schemes();
        schemes.extend([SignatureScheme::ED25519, SignatureScheme::ECDSA_NISTP521_SHA512]);
        schemes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_older_processor_gets_an_error_with_a_remedy() {
        let refusal = refusal_unless(false).unwrap_err().to_string();
        assert!(refusal.contains("AES") && refusal.contains("hint: "), "{refusal}");
        assert!(refusal_unless(true).is_ok());
    }
}
