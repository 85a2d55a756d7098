//! Judges one signature or attestation. Nothing here does I/O.

use std::collections::HashMap;

use serde::Deserialize;
use serde_json::Value as Json;
use serde_json::value::RawValue;
use sigstore_verify::crypto::{VerificationKey, parse_certificate_info};
use sigstore_verify::types::{
    Bundle, DsseEnvelope, HashAlgorithm, Sha256Hash, SignatureBytes, SignatureContent,
    VerificationMaterialContent,
};
use sigstore_verify::{CertificateError, Error};
use tidegate_policy::images::Unsigned;

use crate::signers::Signers;

/// The predicate type of a statement that only signs.
pub(crate) const SIGNING: &str = "https://sigstore.dev/cosign/sign/v1";
const IN_TOTO: &str = "application/vnd.in-toto+json";
/// The most of a registry's text that a message quotes.
const MAX_QUOTED_CHARS: usize = 200;

/// What a trusted signer has said of a digest.
#[derive(Debug, PartialEq)]
pub enum Claim {
    Signature,
    /// The predicate's type, and the predicate as JSON.
    Attestation(String, String),
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Statement<'a> {
    subject: Vec<Subject>,
    predicate_type: String,
    #[serde(borrow)]
    predicate: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Subject {
    #[serde(default)]
    digest: HashMap<String, String>,
}

impl Signers {
    /// Judges a Sigstore bundle.
    pub fn bundle(&self, bytes: &[u8], digest: &str) -> Result<Claim, Unsigned> {
        let bundle: Bundle =
            serde_json::from_slice(bytes).map_err(|_| malformed("it is no Sigstore bundle"))?;
        match &bundle.verification_material.content {
            VerificationMaterialContent::PublicKey(key) => {
                self.check_key(&bundle, &key.hint, digest)?
            }
            _ => self.check_certificate(&bundle, digest)?,
        }
        match &bundle.content {
            SignatureContent::DsseEnvelope(envelope) => claim(envelope, digest),
            _ => Ok(Claim::Signature),
        }
    }

    /// A key needs no log or timestamp, which sigstore-verify's own check of a bundle would demand.
    fn check_key(&self, bundle: &Bundle, hint: &str, digest: &str) -> Result<(), Unsigned> {
        let is_valid = match &bundle.content {
            SignatureContent::DsseEnvelope(envelope) => {
                self.has_signed(&envelope.pae(), &envelope.signature.sig)
            }
            SignatureContent::MessageSignature(message) => {
                let hash = sha256(digest)?;
                let hash: &[u8] = hash.as_bytes();
                if (message.message_digest.as_ref())
                    .is_some_and(|signed| signed.digest.as_bytes() != hash)
                {
                    return Err(Unsigned::OtherDigest);
                }
                (self.forms())
                    .filter(|key| key.scheme().hash_algorithm() == Some(HashAlgorithm::Sha2256))
                    .any(|key| key.verify_prehashed(hash, &message.signature).is_ok())
            }
            _ => return Err(malformed("its content is of an unknown kind")),
        };
        match is_valid {
            true => Ok(()),
            false if self.keys.iter().any(|key| key.hint == hint) => Err(altered()),
            false => Err(Unsigned::OtherSigner(String::new())),
        }
    }

    fn check_certificate(&self, bundle: &Bundle, digest: &str) -> Result<(), Unsigned> {
        let certificate = bundle
            .signing_certificate()
            .and_then(|der| parse_certificate_info(der).ok());
        let certificate = certificate.ok_or_else(|| malformed("its certificate is broken"))?;
        let issuer = certificate.issuer.as_deref().unwrap_or_default();
        let subject = certificate
            .identity
            .as_ref()
            .map_or("", |name| name.as_str());
        let Some(keyless) = self
            .keyless
            .as_ref()
            .filter(|keyless| keyless.accepts(issuer, subject))
        else {
            return Err(Unsigned::OtherSigner(format!(
                ", {} of {}",
                quoted(subject),
                quoted(issuer)
            )));
        };
        let policy = keyless
            .policy
            .clone()
            .require_identity(subject)
            .require_issuer(issuer);
        match keyless.verifier.verify(sha256(digest)?, bundle, &policy) {
            Ok(_) => Ok(()),
            Err(Error::ArtifactMismatch { .. }) => Err(Unsigned::OtherDigest),
            Err(Error::SignatureInvalid { .. }) => Err(altered()),
            Err(Error::Certificate(CertificateError::ChainInvalid(_))) => Err(Unsigned::Bad(
                "its certificate is not from the trusted root".to_owned(),
            )),
            Err(cause) => Err(Unsigned::Bad(quoted(&cause.to_string()))),
        }
    }

    /// Judges a layer of a `.sig` manifest, whose signature is in an annotation.
    pub(crate) fn legacy_signature(
        &self,
        payload: &[u8],
        signature: &str,
        digest: &str,
    ) -> Result<Claim, Unsigned> {
        let signature = SignatureBytes::from_base64(signature)
            .ok()
            .filter(|bytes| !bytes.is_empty());
        if !self.has_signed(
            payload,
            &signature.ok_or_else(|| malformed("it is not base64"))?,
        ) {
            return Err(unnamed_signer());
        }
        let payload: Json = serde_json::from_slice(payload).unwrap_or_default();
        match payload["critical"]["image"]["docker-manifest-digest"].as_str() {
            Some(signed) if signed == digest => Ok(Claim::Signature),
            Some(_) => Err(Unsigned::OtherDigest),
            None => Err(malformed("its payload names no digest")),
        }
    }

    /// Judges a layer of an `.att` manifest.
    pub(crate) fn legacy_attestation(&self, bytes: &[u8], digest: &str) -> Result<Claim, Unsigned> {
        let envelope: DsseEnvelope =
            serde_json::from_slice(bytes).map_err(|_| malformed("it is no DSSE envelope"))?;
        match self.has_signed(&envelope.pae(), &envelope.signature.sig) {
            true => claim(&envelope, digest),
            false => Err(unnamed_signer()),
        }
    }

    fn has_signed(&self, message: &[u8], signature: &SignatureBytes) -> bool {
        self.forms()
            .any(|key| key.verify(message, signature).is_ok())
    }

    fn forms(&self) -> impl Iterator<Item = &VerificationKey> {
        self.keys.iter().flat_map(|key| &key.forms)
    }
}

/// What an envelope with a verified signature says of `digest`.
fn claim(envelope: &DsseEnvelope, digest: &str) -> Result<Claim, Unsigned> {
    let statement = serde_json::from_slice::<Statement>(envelope.payload.as_bytes()).ok();
    let statement = statement.filter(|_| envelope.payload_type == IN_TOTO);
    let statement = statement.ok_or_else(|| malformed("its payload is no in-toto statement"))?;
    let (algorithm, hex) = digest.split_once(':').unwrap_or_default();
    let is_named = |subject: &Subject| {
        subject
            .digest
            .get(algorithm)
            .is_some_and(|named| named == hex)
    };
    if !statement.subject.iter().any(is_named) {
        return Err(Unsigned::OtherDigest);
    }
    if statement.predicate_type == SIGNING {
        return Ok(Claim::Signature);
    }
    let predicate = statement.predicate.map_or("{}", RawValue::get);
    Ok(Claim::Attestation(
        statement.predicate_type,
        predicate.to_owned(),
    ))
}

fn sha256(digest: &str) -> Result<Sha256Hash, Unsigned> {
    let hash = digest
        .strip_prefix("sha256:")
        .and_then(|hex| Sha256Hash::from_hex(hex).ok());
    hash.ok_or_else(|| malformed("the image's digest is not SHA-256"))
}

pub(crate) fn malformed(cause: &str) -> Unsigned {
    Unsigned::Malformed(cause.to_owned())
}

pub(crate) fn altered() -> Unsigned {
    Unsigned::Bad("it does not match what was signed".to_owned())
}

fn unnamed_signer() -> Unsigned {
    Unsigned::OtherSigner(
        ", or was altered: cosign's legacy format does not name its key".to_owned(),
    )
}

/// Text from a registry, fit for a message.
fn quoted(text: &str) -> String {
    let printable = text.chars().filter(|c| c.is_ascii_graphic() || *c == ' ');
    printable.take(MAX_QUOTED_CHARS).collect()
}
