//! TLS clients. Each connection gets its own settings and resumes no session, so that what one caller trusts
//! never rubs off on another.

use std::sync::{Arc, LazyLock};

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{Resumption, WebPkiServerVerifier, verify_server_name};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};

use super::dial::Stream;
use super::error::Error;

#[expect(deprecated, reason = "ring has no post-quantum key exchange, but it is the provider that kube uses")]
static PROVIDER: LazyLock<Arc<CryptoProvider>> = LazyLock::new(|| Arc::new(rustls::crypto::ring::default_provider()));

/// The reason for a handshake that is answered in another protocol.
pub const NOT_TLS: &str = "the server does not speak TLS";

/// The protocol that a handshake offers.
#[derive(Clone, Copy)]
pub enum Alpn {
    Http1,
    Http2,
}

/// Which servers to believe.
#[derive(Clone)]
pub struct Trust(Arc<dyn ServerCertVerifier>);

/// The certificates in a PEM file.
pub fn certificates(pem: &[u8]) -> Vec<CertificateDer<'static>> {
    CertificateDer::pem_slice_iter(pem).map_while(Result::ok).collect()
}

impl Trust {
    pub fn anyone() -> Self {
        Self(Arc::new(Anyone))
    }

    /// Trusts the public roots. They are built in, because our image has no files.
    pub fn public() -> Result<Self, Error> {
        static PUBLIC: LazyLock<Result<Trust, Error>> = LazyLock::new(|| Trust::public_and(Vec::new()));
        PUBLIC.clone()
    }

    pub fn public_and(own: Vec<CertificateDer<'static>>) -> Result<Self, Error> {
        Self::of(RootCertStore { roots: webpki_roots::TLS_SERVER_ROOTS.to_vec() }, own)
    }

    pub fn only(own: Vec<CertificateDer<'static>>) -> Result<Self, Error> {
        Self::of(RootCertStore::empty(), own)
    }

    fn of(mut roots: RootCertStore, own: Vec<CertificateDer<'static>>) -> Result<Self, Error> {
        roots.add_parsable_certificates(own.iter().cloned());
        let chains = WebPkiServerVerifier::builder_with_provider(roots.into(), PROVIDER.clone())
            .build()
            .map_err(|error| Error::new("the CA holds no usable PEM certificate", error))?;
        Ok(Self(Arc::new(Roots { chains, own })))
    }

    /// The settings for one connection.
    pub fn config(&self, protocol: Alpn) -> Result<ClientConfig, Error> {
        let mut config = ClientConfig::builder_with_provider(PROVIDER.clone())
            .with_safe_default_protocol_versions()
            .map_err(|error| Error::new("TLS is not available", error))?
            .dangerous()
            .with_custom_certificate_verifier(self.0.clone())
            .with_no_client_auth();
        config.resumption = Resumption::disabled();
        config.alpn_protocols = vec![match protocol {
            Alpn::Http1 => b"http/1.1".to_vec(),
            Alpn::Http2 => b"h2".to_vec(),
        }];
        Ok(config)
    }

    /// Speaks TLS over `stream` to a server that must be `name`.
    pub async fn secure(&self, stream: Stream, name: &str, protocol: Alpn) -> Result<Stream, Error> {
        let server = ServerName::try_from(name.to_owned())
            .map_err(|error| Error::new(format!("{name} is not a valid TLS server name"), error))?;
        let connector = tokio_rustls::TlsConnector::from(Arc::new(self.config(protocol)?));
        match Box::pin(connector.connect(server, stream)).await {
            Ok(stream) => Ok(Box::new(stream)),
            Err(error) => match error.get_ref().and_then(|inner| inner.downcast_ref()) {
                Some(error) => Err(tls_error(error, name)),
                None => Err(Error::closed(error)),
            },
        }
    }
}

/// Why the handshake with the server `name` failed. rustls's own words hold the present time, so they cannot be the
/// reason.
pub fn tls_error(error: &rustls::Error, name: &str) -> Error {
    use CertificateError::*;
    let reason = match error {
        rustls::Error::InvalidCertificate(fault) => match fault {
            Expired | ExpiredContext { .. } => "the server's certificate has expired".into(),
            NotValidYet | NotValidYetContext { .. } => "the server's certificate is not valid yet".into(),
            NotValidForName | NotValidForNameContext { .. } => format!("the server's certificate is not for {name}"),
            _ if matches!(fault, UnknownIssuer | BadSignature) || is_its_own_ca(fault) => {
                "the server's certificate is not signed by a trusted CA".into()
            }
            _ => "the server's certificate is not valid".into(),
        },
        rustls::Error::InvalidMessage(_) => NOT_TLS.into(),
        _ => "the TLS handshake failed".into(),
    };
    Error { reason, detail: error.to_string() }
}

fn is_its_own_ca(fault: &CertificateError) -> bool {
    matches!(fault, CertificateError::Other(other) if other.0.downcast_ref() == Some(&webpki::Error::CaUsedAsEndEntity))
}

/// The usual verification, but a server may also present one of `own` itself, as `openssl req -x509` makes them.
#[derive(Debug)]
struct Roots {
    chains: Arc<WebPkiServerVerifier>,
    own: Vec<CertificateDer<'static>>,
}

type Verified<T> = Result<T, rustls::Error>;

impl ServerCertVerifier for Roots {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Verified<ServerCertVerified> {
        match self.chains.verify_server_cert(certificate, intermediates, name, ocsp, now) {
            // The dates are checked before this fault is found, and the name after it.
            Err(rustls::Error::InvalidCertificate(fault))
                if is_its_own_ca(&fault) && self.own.iter().any(|own| own == certificate) =>
            {
                verify_server_name(&certificate.try_into()?, name).map(|()| ServerCertVerified::assertion())
            }
            verdict => verdict,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Verified<HandshakeSignatureValid> {
        self.chains.verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Verified<HandshakeSignatureValid> {
        self.chains.verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.chains.supported_verify_schemes()
    }
}

/// No verification. It does not even parse the certificate, since those who skip verification often have ones that
/// would be refused as too old.
#[derive(Debug)]
struct Anyone;

impl ServerCertVerifier for Anyone {
    fn verify_server_cert(
        &self,
        _: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Verified<ServerCertVerified> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        _: &[u8],
        _: &CertificateDer<'_>,
        _: &DigitallySignedStruct,
    ) -> Verified<HandshakeSignatureValid> {
        Ok(HandshakeSignatureValid::assertion())
    }

    fn verify_tls13_signature(
        &self,
        _: &[u8],
        _: &CertificateDer<'_>,
        _: &DigitallySignedStruct,
    ) -> Verified<HandshakeSignatureValid> {
        Ok(HandshakeSignatureValid::assertion())
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        PROVIDER.signature_verification_algorithms.supported_schemes()
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::testing::net::Identity;

    #[test]
    fn a_self_signed_certificate_that_is_trusted_still_needs_its_name_and_dates() {
        let [ours, theirs] = [(); 2].map(|()| certificates(Identity::self_signed("app.test").ca().as_bytes()));
        let trust = Trust::only(ours.clone()).unwrap();
        let verdict = |presented: &[CertificateDer<'_>], name: &str, days_from_now: u64| {
            let now =
                UnixTime::since_unix_epoch(Duration::from_secs(UnixTime::now().as_secs() + days_from_now * 86_400));
            let verdict = trust.0.verify_server_cert(&presented[0], &[], &name.try_into().unwrap(), &[], now);
            verdict.map(drop).map_err(|error| tls_error(&error, name).reason)
        };
        assert_eq!(verdict(&ours, "app.test", 0), Ok(()));
        assert_eq!(verdict(&ours, "other.test", 0).unwrap_err(), "the server's certificate is not for other.test");
        assert_eq!(verdict(&ours, "app.test", 365).unwrap_err(), "the server's certificate has expired");
        assert_eq!(
            verdict(&theirs, "app.test", 0).unwrap_err(),
            "the server's certificate is not signed by a trusted CA"
        );
    }
}
