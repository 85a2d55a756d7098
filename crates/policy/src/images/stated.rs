//! An image's facts as a file states them, so that a test needs no registry.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value as Json;
use sha2::{Digest, Sha256};
use tidegate_api::{Invalid, require};
use tidegate_cel::{ImageReference, is_digest};

use super::{Evidence, Unsigned};
use crate::release::image;
use crate::snapshot::Snapshot;

/// The kind of such a document. No cluster has it.
pub const STATED_KIND: &str = "ImageFacts";

const UNSTATED: &str = "no registry is asked here, and no ImageFacts describes it";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Stated {
    image: String,
    #[serde(default)]
    digest: String,
    /// The names of trusts.
    #[serde(default)]
    signed_by: Vec<String>,
    #[serde(default)]
    attestations: Vec<Attestation>,
    #[serde(default)]
    unreachable: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Attestation {
    trust: String,
    predicate_type: String,
    predicate: Json,
}

impl Stated {
    pub fn new(object: &Json) -> Result<Self, Invalid> {
        let mut stated: Self =
            tidegate_api::parse(&object["spec"]).map_err(|invalid| invalid.under("spec"))?;
        let image = ImageReference::parse(&stated.image);
        let image =
            image.ok_or_else(|| Invalid::new("spec.image", "is not an image's reference"))?;
        if stated.digest.is_empty() {
            let made_up = || {
                format!(
                    "sha256:{}",
                    hex::encode(Sha256::digest(image::identity(&stated.image)))
                )
            };
            stated.digest = Some(image.digest.to_owned())
                .filter(|own| !own.is_empty())
                .unwrap_or_else(made_up);
        }
        require(
            is_digest(&stated.digest),
            "spec.digest",
            "must be sha256: and 64 hex digits",
        )?;
        Ok(stated)
    }

    fn reached(&self) -> Result<(), Arc<str>> {
        match self.unreachable {
            true => Err("cannot reach the registry".into()),
            false => Ok(()),
        }
    }

    pub(super) fn digest(&self) -> Result<Arc<str>, Arc<str>> {
        self.reached().map(|()| self.digest.as_str().into())
    }

    pub(crate) fn evidence(&self, trust: &str) -> Result<Arc<Evidence>, Arc<str>> {
        let own = self
            .attestations
            .iter()
            .filter(|attestation| attestation.trust == trust);
        let attestations =
            Vec::from_iter(own.map(|own| (own.predicate_type.clone(), own.predicate.to_string())));
        let unsigned = match self.signed_by.is_empty() {
            false if self.signed_by.iter().any(|name| name == trust) => None,
            false => Some(Unsigned::OtherSigner(String::new())),
            true if attestations.is_empty() => Some(Unsigned::NoSignature),
            true => Some(Unsigned::OnlyAttested),
        };
        self.reached().map(|()| {
            Arc::new(Evidence {
                unsigned,
                attestations,
                omitted: None,
            })
        })
    }
}

impl Snapshot {
    pub fn state_image(&mut self, stated: Stated) {
        self.stated_images.push_front_mut(stated);
    }

    /// The facts that were stated last for a reference, or for its digest.
    pub(crate) fn stated(&self, reference: &str) -> Option<&Stated> {
        let wanted = image::identity(reference);
        (self.stated_images.iter()).find(|stated| {
            image::identity(&stated.image) == wanted
                || wanted.strip_prefix('@') == Some(&stated.digest)
        })
    }
}

/// Why nothing is known of an image where no registry is asked.
pub(crate) fn unstated<T>() -> Result<T, Arc<str>> {
    Err(UNSTATED.into())
}
