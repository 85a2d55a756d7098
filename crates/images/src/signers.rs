//! An ImageTrust's keys and identities, parsed.

use base64::prelude::{BASE64_STANDARD, Engine};
use regex::{Regex, RegexBuilder};
use serde_json::Value as Json;
use sha2::{Digest, Sha256};
use sigstore_verify::crypto::{KeyAlgorithm, VerificationKey};
use sigstore_verify::trust_root::{SIGSTORE_PRODUCTION_TRUSTED_ROOT, TrustedRoot};
use sigstore_verify::types::{DerPublicKey, HashAlgorithm};
use sigstore_verify::{VerificationPolicy, Verifier};
use tidegate_api::tidegate::ImageTrustSpec;
use tidegate_api::{Invalid, require};

const MAX_PATTERN_BYTES: usize = 1 << 20;

/// Whose signatures count.
pub struct Signers {
    pub(crate) keys: Vec<Key>,
    pub(crate) keyless: Option<Keyless>,
}

pub(crate) struct Key {
    /// How a bundle names it.
    pub hint: String,
    /// With its own hash, and with SHA-256, which cosign 2 uses for every key.
    pub forms: Vec<VerificationKey>,
}

pub(crate) struct Keyless {
    pub verifier: Verifier,
    pub policy: VerificationPolicy,
    /// Each issuer, and the subjects that count from it.
    identities: Vec<(String, Regex)>,
}

/// Refuses an ImageTrust with a key, pattern or trusted root that cannot be used.
pub fn check_trust(object: &Json) -> Result<(), Invalid> {
    let spec = tidegate_api::parse(&object["spec"]).map_err(|invalid| invalid.under("spec"))?;
    Signers::new(&spec).map(drop)
}

impl Signers {
    pub fn new(spec: &ImageTrustSpec) -> Result<Self, Invalid> {
        let keys = spec.keys.iter().enumerate();
        let keys = keys.map(|(index, pem)| Key::new(pem, &format!("spec.keys[{index}]")));
        Ok(Self {
            keys: keys.collect::<Result<_, _>>()?,
            keyless: (!spec.keyless.is_empty())
                .then(|| Keyless::new(spec))
                .transpose()?,
        })
    }
}

impl Key {
    fn new(pem: &str, field: &str) -> Result<Self, Invalid> {
        let reason = "holds more than one key; give each an entry";
        require(pem.matches("-----BEGIN").count() < 2, field, reason)?;
        let der = DerPublicKey::from_pem(pem).map_err(|_| {
            Invalid::new(
                field,
                "is not a public key in PEM, such as cosign.pub holds",
            )
        })?;
        let unusable = |cause| Invalid::new(field, format_args!("cannot be used: {cause}"));
        let own = VerificationKey::from_spki(&der).map_err(unusable)?;
        let sha256 = KeyAlgorithm::from_spki(&der)
            .and_then(|algorithm| algorithm.resolve_signing_scheme(HashAlgorithm::Sha2256))
            .and_then(|scheme| VerificationKey::from_spki_with_scheme(&der, scheme));
        let other = sha256.ok().filter(|other| other.scheme() != own.scheme());
        Ok(Self {
            hint: BASE64_STANDARD.encode(Sha256::digest(der.as_bytes())),
            forms: [own].into_iter().chain(other).collect(),
        })
    }
}

impl Keyless {
    fn new(spec: &ImageTrustSpec) -> Result<Self, Invalid> {
        const FIELD: &str = "spec.trustedRoot";
        let unusable = |cause: &dyn std::fmt::Display| {
            Invalid::new(
                FIELD,
                format_args!("is not a Sigstore trusted_root.json: {cause}"),
            )
        };
        let root = match spec.trusted_root.as_str() {
            "" => SIGSTORE_PRODUCTION_TRUSTED_ROOT,
            own => own,
        };
        let root = TrustedRoot::from_json(root).map_err(|cause| unusable(&cause))?;
        require(
            !root.certificate_authorities.is_empty(),
            FIELD,
            "names no certificate authority",
        )?;
        let tells_time = !root.tlogs.is_empty() || !root.timestamp_authorities.is_empty();
        require(
            tells_time,
            FIELD,
            "names no transparency log and no timestamp authority",
        )?;

        // A private Sigstore, such as GitHub's, may have no logs. The time of signing is always proved.
        let mut policy = VerificationPolicy::any_identity();
        if root.tlogs.is_empty() {
            policy = policy.skip_tlog_unsafe();
        }
        if root.ctlogs.is_empty() {
            policy = policy.skip_sct();
        }
        let identities = spec.keyless.iter().enumerate().map(|(index, signer)| {
            let subjects = match signer.subject_pattern.as_str() {
                "" => whole(&regex::escape(&signer.subject)),
                pattern => whole(pattern),
            };
            let subjects = subjects.map_err(|cause| {
                let cause = cause.to_string();
                let cause = cause
                    .lines()
                    .last()
                    .unwrap_or_default()
                    .trim_start_matches("error: ");
                let field = format!("spec.keyless[{index}].subjectPattern");
                Invalid::new(field, format_args!("is not a regular expression: {cause}"))
            })?;
            Ok((signer.issuer.clone(), subjects))
        });
        Ok(Self {
            identities: identities.collect::<Result<_, Invalid>>()?,
            verifier: Verifier::new(&root).map_err(|cause| unusable(&cause))?,
            policy,
        })
    }

    pub(crate) fn accepts(&self, issuer: &str, subject: &str) -> bool {
        (self.identities.iter())
            .any(|(trusted, subjects)| trusted == issuer && subjects.is_match(subject))
    }
}

/// An expression that matches only whole texts.
fn whole(pattern: &str) -> Result<Regex, regex::Error> {
    let compile = |pattern: &str| {
        RegexBuilder::new(pattern)
            .size_limit(MAX_PATTERN_BYTES)
            .build()
    };
    // Alone first, since `a)|(b` would step out of the anchors.
    compile(pattern)?;
    compile(&format!(r"\A(?:{pattern})\z"))
}
