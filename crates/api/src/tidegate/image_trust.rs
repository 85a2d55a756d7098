//! ImageTrust: whose signatures count for which images.

use kube::CustomResource;
use serde::{Deserialize, Serialize};

use crate::shape::{Invalid, Shape, Warnings, not_blank, require};

const MAX_PATTERNS: usize = 100;
const MAX_SIGNERS: usize = 20;

#[derive(CustomResource, Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[cfg_attr(not(test), kube(schema = "disabled"))]
#[kube(
    group = "tidegate.io",
    version = "v1alpha1",
    kind = "ImageTrust",
    category = "tidegate",
    namespaced,
    derive = "PartialEq",
    doc = "Names the signers that count for some images. Each tag of those images is resolved to a digest when it is released.",
    printcolumn = r#"{"name":"Images","type":"string","jsonPath":".spec.images"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
)]
#[serde(rename_all = "camelCase")]
pub struct ImageTrustSpec {
    /// The images that it covers, without tags. * stands for any text within one part of the name, and ** for any text.
    pub images: Vec<String>,
    /// Public keys in PEM. A signature by any of them counts.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub keys: Vec<String>,
    /// Sigstore identities. A signature by any of them counts.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub keyless: Vec<Keyless>,
    /// The text of a Sigstore trusted_root.json, in place of the public Sigstore's.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub trusted_root: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Keyless {
    /// The OpenID Connect issuer that vouched for the signer.
    pub issuer: String,
    /// The signer, such as a workflow's URL or an e-mail address.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub subject: String,
    /// A regular expression that the whole subject must match, in place of subject.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub subject_pattern: String,
}

impl Shape for ImageTrust {
    fn check(&self) -> Result<Warnings, Invalid> {
        let spec = &self.spec;
        let reason = format_args!("must have from 1 to {MAX_PATTERNS} entries");
        require(
            (1..=MAX_PATTERNS).contains(&spec.images.len()),
            "spec.images",
            reason,
        )?;
        for (index, pattern) in spec.images.iter().enumerate() {
            let is_plain = |c: char| c.is_ascii_alphanumeric() || "._-/:*[]".contains(c);
            let path = pattern.split_once('/').map_or(&**pattern, |(_, path)| path);
            require(
                (1..=255).contains(&pattern.len())
                    && pattern.chars().all(is_plain)
                    && !pattern.ends_with('/')
                    && !path.contains(|c: char| c == ':' || c.is_ascii_uppercase()),
                &format!("spec.images[{index}]"),
                format_args!(
                    "{pattern:?} is not a name without a tag, such as registry.example.com/shop/**"
                ),
            )?;
        }
        let reason = format_args!("keys and keyless must name from 1 to {MAX_SIGNERS} signers");
        require(
            (1..=MAX_SIGNERS).contains(&(spec.keys.len() + spec.keyless.len())),
            "spec",
            reason,
        )?;
        for (index, key) in spec.keys.iter().enumerate() {
            let reason = "is a private key, which everyone could read here; give the public one";
            require(
                !key.contains("PRIVATE KEY"),
                &format!("spec.keys[{index}]"),
                reason,
            )?;
        }
        for (index, signer) in spec.keyless.iter().enumerate() {
            not_blank(&signer.issuer, &format!("spec.keyless[{index}].issuer"))?;
            require(
                signer.subject.is_empty() != signer.subject_pattern.is_empty(),
                &format!("spec.keyless[{index}]"),
                "needs one of subject and subjectPattern",
            )?;
        }
        let is_used = spec.trusted_root.is_empty() || !spec.keyless.is_empty();
        require(
            is_used,
            "spec.trustedRoot",
            "has no effect without spec.keyless",
        )?;
        Ok(Warnings::new())
    }
}
