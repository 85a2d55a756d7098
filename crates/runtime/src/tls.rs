//! The serving certificate, reloaded when it is renewed.
//!
//! The kubelet updates a mounted Secret by swapping a symlink, which no watch
//! on the files would see, so they are read again every second.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use arc_swap::ArcSwap;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::danger::ClientCertVerifier;
use rustls::server::{
    ClientHello, NoServerSessionStorage, ResolvesServerCert, WebPkiClientVerifier,
};
use rustls::sign::CertifiedKey;
use rustls::{RootCertStore, ServerConfig};
use tokio_rustls::TlsAcceptor;

const CERTIFICATE: &str = "tls.crt";
const KEY: &str = "tls.key";
const POLL_PERIOD: Duration = Duration::from_secs(1);

/// Serves the pair in `dir`, and from then on the last good pair found there. With `client_ca`,
/// a client must show a certificate from one of the authorities in that file.
pub async fn acceptor(
    dir: &Path,
    client_ca: Option<&Path>,
    registry: &mut Registry,
) -> anyhow::Result<TlsAcceptor> {
    let unusable = || format!("no usable certificate in {}", dir.display());
    let files = Files::read(dir).await.with_context(unusable)?;
    let pair = files.parse().with_context(unusable)?;
    let reloader = Reloader {
        dir: dir.to_owned(),
        current: Arc::new(CurrentCertificate(ArcSwap::new(pair.key.clone()))),
        expiry: Gauge::default(),
        failing: Gauge::default(),
    };
    reloader.install(pair);
    registry.register(
        "tls_certificate_expiry_timestamp_seconds",
        "When the certificate being served expires",
        reloader.expiry.clone(),
    );
    registry.register(
        "tls_reload_failing",
        "1 while the files on disk are unusable and an earlier certificate is served",
        reloader.failing.clone(),
    );

    let clients = match client_ca {
        Some(path) => client_verifier(path)
            .with_context(|| format!("no usable client CA in {}", path.display()))?,
        None => WebPkiClientVerifier::no_client_auth(),
    };
    let mut config = ServerConfig::builder_with_provider(Arc::new(default_provider()))
        .with_safe_default_protocol_versions()?
        .with_client_cert_verifier(clients)
        .with_cert_resolver(reloader.current.clone());
    config.alpn_protocols = vec![b"http/1.1".to_vec()];
    // A resumed session would outlive the certificate that vouched for it.
    config.session_storage = Arc::new(NoServerSessionStorage {});
    config.send_tls13_tickets = 0;
    tokio::spawn(reloader.run(files));
    Ok(TlsAcceptor::from(Arc::new(config)))
}

fn client_verifier(path: &Path) -> anyhow::Result<Arc<dyn ClientCertVerifier>> {
    let mut roots = RootCertStore::empty();
    for certificate in CertificateDer::pem_slice_iter(without_bom(&std::fs::read(path)?)) {
        roots.add(certificate?)?;
    }
    let provider = Arc::new(default_provider());
    Ok(WebPkiClientVerifier::builder_with_provider(roots.into(), provider).build()?)
}

#[derive(Debug)]
struct CurrentCertificate(ArcSwap<CertifiedKey>);

impl ResolvesServerCert for CurrentCertificate {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        Some(self.0.load_full())
    }
}

struct Reloader {
    dir: PathBuf,
    current: Arc<CurrentCertificate>,
    expiry: Gauge,
    failing: Gauge,
}

impl Reloader {
    async fn run(self, first: Files) {
        let mut last_tried = Ok(first);
        let mut previous = last_tried.clone();
        loop {
            tokio::time::sleep(POLL_PERIOD).await;
            let found = Files::read(&self.dir).await;
            // Wait until two reads agree: a half-written chain that ends between two
            // certificates would parse.
            if found == previous && found != last_tried {
                match found.clone().and_then(|files| files.parse()) {
                    Ok(pair) => self.install(pair),
                    Err(error) => {
                        self.failing.set(1);
                        tracing::warn!(%error, "keeping the last good certificate");
                    }
                }
                last_tried = found.clone();
            }
            previous = found;
        }
    }

    fn install(&self, pair: Pair) {
        self.current.0.store(pair.key);
        self.expiry.set(pair.expires.as_second());
        self.failing.set(0);
        tracing::info!(expires = %pair.expires, "serving certificate");
    }
}

/// Why a pair is unusable. No message quotes a file, since either may hold the key.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
enum Error {
    #[error("cannot read {0}: {1}")]
    Unreadable(&'static str, std::io::ErrorKind),
    #[error("{CERTIFICATE} is not a whole chain of PEM certificates")]
    Certificate,
    #[error("{KEY} is not a whole, unencrypted PEM private key")]
    Key,
    #[error("{KEY} is not the key of {CERTIFICATE}")]
    Mismatch,
    #[error("{CERTIFICATE} and {KEY} cannot be served: {0}")]
    Unsupported(rustls::Error),
}

#[derive(Clone, PartialEq)]
struct Files {
    certificate: Vec<u8>,
    key: Vec<u8>,
}

struct Pair {
    key: Arc<CertifiedKey>,
    expires: jiff::Timestamp,
}

impl Files {
    async fn read(dir: &Path) -> Result<Self, Error> {
        let read = async |name| {
            let bytes = tokio::fs::read(dir.join(name)).await;
            bytes.map_err(|error| Error::Unreadable(name, error.kind()))
        };
        Ok(Self {
            certificate: read(CERTIFICATE).await?,
            key: read(KEY).await?,
        })
    }

    fn parse(&self) -> Result<Pair, Error> {
        let chain: Vec<_> = CertificateDer::pem_slice_iter(without_bom(&self.certificate))
            .collect::<Result<_, _>>()
            .map_err(|_| Error::Certificate)?;
        let expires = chain.first().and_then(expiry).ok_or(Error::Certificate)?;
        let key = PrivateKeyDer::from_pem_slice(without_bom(&self.key)).map_err(|_| Error::Key)?;
        match CertifiedKey::from_der(chain, key, &default_provider()) {
            Ok(key) => Ok(Pair {
                key: Arc::new(key),
                expires,
            }),
            Err(rustls::Error::InconsistentKeys(_)) => Err(Error::Mismatch),
            Err(error) => Err(Error::Unsupported(error)),
        }
    }
}

fn without_bom(text: &[u8]) -> &[u8] {
    text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text)
}

fn expiry(certificate: &CertificateDer<'_>) -> Option<jiff::Timestamp> {
    let (_, parsed) = x509_parser::parse_x509_certificate(certificate).ok()?;
    let seconds = parsed.validity().not_after.timestamp();
    // "Never expires" is written as the last second of 9999, just past what jiff holds.
    Some(jiff::Timestamp::from_second(seconds).unwrap_or(jiff::Timestamp::MAX))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pem() -> (String, String) {
        let made = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
        (made.cert.pem(), made.signing_key.serialize_pem())
    }

    fn error(certificate: &str, key: &str) -> Option<Error> {
        let files = Files {
            certificate: certificate.into(),
            key: key.into(),
        };
        files.parse().err()
    }

    #[test]
    fn each_broken_pair_has_its_error() {
        let ((certificate, key), (other, other_key)) = (pem(), pem());
        let cut_chain = format!("{certificate}{}", &other[..200]);
        assert_eq!(error(&certificate, &key), None);
        assert_eq!(error("", &key), Some(Error::Certificate));
        assert_eq!(error(&certificate[..200], &key), Some(Error::Certificate));
        assert_eq!(error(&cut_chain, &key), Some(Error::Certificate));
        assert_eq!(error(&certificate, &key[..100]), Some(Error::Key));
        assert_eq!(error(&certificate, &other_key), Some(Error::Mismatch));
    }

    #[test]
    fn a_pair_saved_on_windows_is_usable() {
        let saved = |text: String| format!("\u{feff}{}", text.replace('\n', "\r\n"));
        let (certificate, key) = pem();
        assert_eq!(error(&saved(certificate), &saved(key)), None);
    }
}
