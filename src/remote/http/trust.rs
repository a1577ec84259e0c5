//! Decides whether a server's certificate is trusted: by the system, or by the files that the entry and the
//! certificate variables name. The files are read at the first TLS handshake, so plain HTTP needs none of them.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{self, CryptoProvider};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use rustls_platform_verifier::Verifier as SystemVerifier;

use crate::config::remote::certificate_paths;
use crate::http_client;

/// The DER encoding of the type of a subject's common name.
const COMMON_NAME: [u8; 5] = [0x06, 0x03, 0x55, 0x04, 0x03];

/// The files and folders of certificates that are trusted besides the system's.
#[derive(Clone, Debug)]
pub struct Trust(BTreeSet<PathBuf>);

impl Trust {
    pub fn new(paths: Vec<PathBuf>, variable: impl Fn(&str) -> Option<String>) -> Self {
        Self(certificate_paths(variable).into_iter().chain(paths).collect())
    }

    pub fn tls(&self) -> ClientConfig {
        let provider = http_client::crypto_provider();
        let verifier = Verifier { trust: self.clone(), provider: provider.clone(), system: OnceLock::new() };
        ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .expect("ring supports them")
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier))
            .with_no_client_auth()
    }

    /// Returns the problem and the hint for a certificate that rustls has refused for this `flaw`.
    pub fn explain(&self, flaw: &str) -> (String, String) {
        if flaw.contains("expired") || flaw.contains("not valid yet") {
            let hint = "Check this machine's clock, or have the certificate renewed.";
            return (format!("has a certificate that is out of date: {flaw}"), hint.into());
        }
        if flaw.contains("not valid for name") {
            let hint =
                "Use a name that the certificate has, or issue one with this host as a subjectAltName.";
            return (format!("has a certificate for another host: {flaw}"), hint.into());
        }
        let mut problem = format!("has a certificate that is not trusted ({flaw})");
        for path in self.0.iter().filter(|path| read(path).is_empty()) {
            problem += &format!(", and no certificate can be read from {}", path.display());
        }
        let hint = "If you trust its issuer, name that one's PEM file in the entry's `ca_certs`, \
                    or in NODE_EXTRA_CA_CERTS when you run `add`.";
        (problem, hint.into())
    }

    fn certificates(&self) -> Vec<CertificateDer<'static>> {
        let is_usable = |it: &CertificateDer| RootCertStore::empty().add(it.clone()).is_ok();
        self.0.iter().flat_map(|path| read(path)).filter(is_usable).collect()
    }
}

fn read(path: &Path) -> Vec<CertificateDer<'static>> {
    let (file, folder) = (path.is_file().then_some(path), path.is_dir().then_some(path));
    rustls_native_certs::load_certs_from_paths(file, folder).certs
}

#[derive(Debug)]
struct Verifier {
    trust: Trust,
    provider: Arc<CryptoProvider>,
    /// `None` if there is no trusted certificate at all.
    system: OnceLock<Option<SystemVerifier>>,
}

impl Verifier {
    /// Verifies a certificate that is itself trusted, as OpenSSL does. `openssl req -x509` makes one that is
    /// marked as an authority and names its host only as the common name, and rustls refuses both.
    fn verify_trusted(&self, leaf: &CertificateDer, host: &ServerName, now: UnixTime) -> Result<(), Error> {
        let (parsed, mut roots) = (ParsedCertificate::try_from(leaf)?, RootCertStore::empty());
        roots.add(leaf.clone())?;
        let algorithms = self.provider.signature_verification_algorithms.all;
        // The dates are checked before the mark of an authority is.
        rustls::client::verify_server_cert_signed_by_trust_anchor(&parsed, &roots, &[], now, algorithms)
            .or_else(|error| if is_authority(&error) { Ok(()) } else { Err(error) })?;
        match rustls::client::verify_server_name(&parsed, host) {
            Err(Error::InvalidCertificate(CertificateError::NotValidForNameContext {
                presented, ..
            })) if presented.is_empty() && has_common_name(&roots.roots[0].subject, &host.to_str()) => Ok(()),
            verified => verified,
        }
    }
}

fn is_authority(error: &Error) -> bool {
    matches!(error, Error::InvalidCertificate(CertificateError::Other(other))
        if other.0.downcast_ref() == Some(&webpki::Error::CaUsedAsEndEntity))
}

fn has_common_name(subject: &[u8], host: &str) -> bool {
    (0..subject.len()).any(|at| match subject[at..].strip_prefix(&COMMON_NAME) {
        Some([_, len, rest @ ..]) => {
            rest.get(..usize::from(*len)).is_some_and(|name| name.eq_ignore_ascii_case(host.as_bytes()))
        }
        _ => false,
    })
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer,
        intermediates: &[CertificateDer],
        host: &ServerName,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let load = || SystemVerifier::new_with_extra_roots(self.trust.certificates(), self.provider.clone());
        let unknown = || Error::from(CertificateError::UnknownIssuer);
        let system = self.system.get_or_init(|| load().ok()).as_ref().ok_or_else(unknown)?;
        system.verify_server_cert(leaf, intermediates, host, ocsp, now).or_else(|error| {
            let trusted = [self.trust.certificates(), rustls_native_certs::load_native_certs().certs];
            if trusted.iter().flatten().any(|it| it == leaf) {
                return self.verify_trusted(leaf, host, now).map(|()| ServerCertVerified::assertion());
            }
            Err(if is_authority(&error) { unknown() } else { error })
        })
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let algorithms = &self.provider.signature_verification_algorithms;
        crypto::verify_tls12_signature(message, leaf, signature, algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let algorithms = &self.provider.signature_verification_algorithms;
        crypto::verify_tls13_signature(message, leaf, signature, algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.provider.signature_verification_algorithms.supported_schemes()
    }
}
