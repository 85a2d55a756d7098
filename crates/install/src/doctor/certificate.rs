//! Whether the API server can trust the webhook's certificate, now and for a while yet.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::core::v1::Secret;
use kube::Api;
use rustls::RootCertStore;
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::sign::CertifiedKey;

use super::finding::{Finding, or_ok};
use super::installation::{Installation, RUNS_OUTSIDE};
use crate::names::WEBHOOK;

/// cert-manager renews the shipped leaf with more than twice this left.
const RENEWAL_OVERDUE: SignedDuration = SignedDuration::from_hours(7 * 24);

const REISSUE: &str = "delete the Secret, and cert-manager issues it again; or put a good certificate of your own in it";
const INJECT: &str = "check that cert-manager's cainjector runs; or set certificate.caBundle to your CA's certificate";

impl Installation {
    pub(super) async fn certificate(&self) -> Result<Vec<Finding>> {
        let clients = self.service_clients().await?;
        if clients.is_empty() {
            return Ok(vec![Finding::ok(RUNS_OUTSIDE)]);
        }
        let (namespace, name) = (&self.values.namespace, &self.values.certificate.secret_name);
        let secrets = Api::<Secret>::namespaced(self.client.clone(), namespace);
        let Some(secret) = secrets
            .get_opt(name)
            .await
            .context("cannot read the Secret")?
        else {
            return Ok(vec![Finding::fail(
                format!("the Secret {namespace}/{name} is missing, so no webhook pod can start"),
                format!(
                    "see why with `kubectl -n {namespace} describe certificates`; or create it from your own certificate"
                ),
            )]);
        };
        let data = secret.data.unwrap_or_default();
        let file = |key| data.get(key).map_or(&[][..], |bytes| &bytes.0);
        let bundles = (clients.iter())
            .map(|client| BASE64_STANDARD.decode(client["caBundle"].as_str().unwrap_or_default()))
            .collect::<Result<BTreeSet<_>, _>>()?;
        let host = format!("{WEBHOOK}.{namespace}.svc");
        Ok(check_certificate(
            file("tls.crt"),
            file("tls.key"),
            &bundles,
            &host,
            Timestamp::now(),
        )
        .unwrap_or_else(|finding| vec![finding]))
    }
}

/// Checks a serving certificate. The error is a finding that makes the remaining checks pointless.
fn check_certificate(
    chain: &[u8],
    key: &[u8],
    bundles: &BTreeSet<Vec<u8>>,
    host: &str,
    now: Timestamp,
) -> Result<Vec<Finding>, Finding> {
    let bad = |message: &str| Finding::fail(message, REISSUE);
    let chain = certificates(chain);
    let unreadable = || bad("tls.crt holds no readable certificate");
    let (leaf, intermediates) = chain.split_first().ok_or_else(unreadable)?;
    let parsed = ParsedCertificate::try_from(leaf).map_err(|_| unreadable())?;
    let end = expiry(leaf).ok_or_else(unreadable)?;

    let provider = default_provider();
    let key =
        PrivateKeyDer::from_pem_slice(key).map_err(|_| bad("tls.key holds no readable key"))?;
    CertifiedKey::from_der(chain.clone(), key, &provider)
        .map_err(|_| bad("tls.key is not the key of tls.crt"))?;
    if end <= now {
        return Err(bad(&format!("it expired at {end}")));
    }
    if !ServerName::try_from(host).is_ok_and(|name| verify_server_name(&parsed, &name).is_ok()) {
        return Err(bad(&format!("it does not name {host}")));
    }

    let mut findings = Vec::new();
    if now.duration_until(end) < RENEWAL_OVERDUE {
        let fix = "check that cert-manager runs, or renew your own certificate";
        findings.push(Finding::warn(format!("it expires soon, at {end}"), fix));
    }
    let time = UnixTime::since_unix_epoch(Duration::from_secs(now.as_second().unsigned_abs()));
    let algorithms = provider.signature_verification_algorithms.all;
    for bundle in bundles {
        let authorities = certificates(bundle);
        if authorities.is_empty() {
            return Err(Finding::fail("a webhook's caBundle is empty", INJECT));
        }
        if authorities.contains(leaf) {
            let message = "it is its own CA, so handshakes will fail for a while at each renewal";
            findings.push(Finding::warn(message, "issue it from a long-lived CA"));
            continue;
        }
        let signed = |authority: &&CertificateDer<'_>| {
            let mut roots = RootCertStore::empty();
            roots.add((*authority).clone()).is_ok()
                && verify_server_cert_signed_by_trust_anchor(
                    &parsed,
                    &roots,
                    intermediates,
                    time,
                    algorithms,
                )
                .is_ok()
        };
        // rustls does not look at a trusted CA's expiry, but the API server does.
        match authorities.iter().filter(signed).filter_map(expiry).max() {
            None => {
                return Err(Finding::fail(
                    "it does not verify against a webhook's caBundle",
                    INJECT,
                ));
            }
            Some(last) if last <= now => {
                return Err(Finding::fail(
                    format!("its CA in the caBundle expired at {last}"),
                    INJECT,
                ));
            }
            Some(last) if last < end => findings.push(Finding::warn(
                format!("it outlives its CA, which expires at {last}"),
                "renew the CA with the same key, and update the caBundle",
            )),
            Some(_) => {}
        }
    }
    Ok(or_ok(
        findings,
        format!("trusted by every caBundle until {end}"),
    ))
}

fn certificates(pem: &[u8]) -> Vec<CertificateDer<'static>> {
    CertificateDer::pem_slice_iter(pem).flatten().collect()
}

fn expiry(certificate: &CertificateDer<'_>) -> Option<Timestamp> {
    let (_, parsed) = x509_parser::parse_x509_certificate(certificate).ok()?;
    Timestamp::from_second(parsed.validity().not_after.timestamp()).ok()
}

#[cfg(test)]
mod tests {
    use rcgen::{
        BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair, date_time_ymd,
    };

    use super::super::finding::Level;
    use super::*;

    const HOST: &str = "tidegate-webhook.tidegate-system.svc";

    fn authority(until: i32) -> CertifiedIssuer<'static, KeyPair> {
        let mut params = CertificateParams::new([HOST.into()]).unwrap();
        params.distinguished_name.push(DnType::CommonName, "ca");
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.not_after = date_time_ymd(until, 1, 1);
        CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap()
    }

    /// A certificate that ends as 2030 starts, and its key.
    fn leaf(host: &str, authority: &CertifiedIssuer<'_, KeyPair>) -> [String; 2] {
        let mut params = CertificateParams::new([host.into()]).unwrap();
        params.not_after = date_time_ymd(2030, 1, 1);
        let key = KeyPair::generate().unwrap();
        [
            params.signed_by(&key, authority).unwrap().pem(),
            key.serialize_pem(),
        ]
    }

    #[test]
    fn each_defect_is_named() {
        let (good, other, short) = (authority(2040), authority(2040), authority(2029));
        let pair = leaf(HOST, &good);
        let mismatched = [pair[0].clone(), leaf(HOST, &good)[1].clone()];
        let own_ca = [good.pem(), good.key().serialize_pem()];
        let both = other.pem() + &good.pem();
        for (pair, bundle, day, level, message) in [
            (
                &pair,
                good.pem(),
                "2028-01-01",
                Level::Ok,
                "until 2030-01-01T00:00:00Z",
            ),
            (&pair, both, "2028-01-01", Level::Ok, "trusted"),
            (&pair, good.pem(), "2029-12-30", Level::Warn, "expires soon"),
            (
                &pair,
                good.pem(),
                "2030-01-02",
                Level::Fail,
                "it expired at 2030",
            ),
            (
                &pair,
                other.pem(),
                "2028-01-01",
                Level::Fail,
                "does not verify",
            ),
            (
                &pair,
                String::new(),
                "2028-01-01",
                Level::Fail,
                "caBundle is empty",
            ),
            (
                &mismatched,
                good.pem(),
                "2028-01-01",
                Level::Fail,
                "not the key of",
            ),
            (
                &Default::default(),
                good.pem(),
                "2028-01-01",
                Level::Fail,
                "no readable certificate",
            ),
            (
                &leaf("other.svc", &good),
                good.pem(),
                "2028-01-01",
                Level::Fail,
                "does not name",
            ),
            (
                &leaf(HOST, &short),
                short.pem(),
                "2028-01-01",
                Level::Warn,
                "outlives its CA",
            ),
            (
                &leaf(HOST, &short),
                short.pem(),
                "2029-06-01",
                Level::Fail,
                "CA in the caBundle expired",
            ),
            (&own_ca, good.pem(), "2028-01-01", Level::Warn, "its own CA"),
        ] {
            let [chain, key] = pair.each_ref().map(String::as_bytes);
            let now = format!("{day}T00:00:00Z").parse().unwrap();
            let findings = check_certificate(chain, key, &[bundle.into_bytes()].into(), HOST, now)
                .unwrap_or_else(|finding| vec![finding]);
            assert_eq!(findings.len(), 1, "{message}: {findings:?}");
            assert_eq!(findings[0].level, level, "{findings:?}");
            assert!(findings[0].message.contains(message), "{findings:?}");
        }
    }
}
