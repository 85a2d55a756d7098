//! A Bundle as gates see it.

use jiff::Timestamp;
use serde_json::{Value as Json, json};

use super::decode;
use crate::release::image;
use tidegate_api::kardinal::{self, BundleSpec, ImageRef};
use tidegate_api::{Invalid, keys};

pub(crate) struct Bundle {
    pub namespace: String,
    pub name: String,
    pub spec: BundleSpec,
    /// What gates read as `bundle.metadata`.
    pub metadata: Json,
    pub created: Timestamp,
    ends: Vec<(String, End)>,
}

/// How a promotion to one environment ended.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum End {
    Verified(Timestamp),
    Failed(Timestamp),
}

impl End {
    pub(crate) fn verified_at(self) -> Option<Timestamp> {
        match self {
            Self::Verified(at) => Some(at),
            Self::Failed(_) => None,
        }
    }
}

/// The reviews of one Bundle's pull request for one environment.
#[derive(Default)]
pub(crate) struct PullRequest {
    pub bundle: String,
    pub environment: String,
    pub approved: bool,
    pub approvals: i64,
}

impl PullRequest {
    pub(crate) fn new(object: &Json) -> Self {
        // One that has outlived its step must not speak for a new Bundle of the same name.
        if object["metadata"]["ownerReferences"][0]["kind"] == "Namespace" {
            return Self::default();
        }
        let label = |key: &str| {
            object["metadata"]["labels"][key]
                .as_str()
                .unwrap_or_default()
        };
        Self {
            bundle: label(keys::BUNDLE).to_owned(),
            environment: label(keys::STEP_ENVIRONMENT).to_owned(),
            approved: object["status"]["approved"] == true,
            approvals: object["status"]["approvalCount"].as_i64().unwrap_or(0),
        }
    }
}

impl Bundle {
    pub(crate) fn new(object: &Json) -> Result<Self, Invalid> {
        let kardinal::Bundle {
            metadata,
            spec,
            status,
        } = decode::read(object)?;
        // One that is not stored yet is newer than all that are.
        let created = metadata
            .creation_timestamp
            .map_or(Timestamp::MAX, |time| time.0);
        let ends = status
            .into_iter()
            .flat_map(|status| status.environments)
            .filter_map(|entry| {
                let end = match entry.phase.as_str() {
                    "Verified" => End::Verified(entry.health_checked_at?),
                    "Failed" | "AbortedByAlarm" | "RollingBack" => End::Failed(created),
                    _ => return None,
                };
                Some((entry.name, end))
            });
        let namespace = metadata.namespace.unwrap_or_default();
        let name = metadata.name.unwrap_or_default();
        Ok(Self {
            metadata: json!({"name": name, "namespace": namespace,
                "labels": metadata.labels.unwrap_or_default(),
                "annotations": metadata.annotations.unwrap_or_default()}),
            ends: ends.collect(),
            namespace,
            name,
            spec,
            created,
        })
    }

    pub(crate) fn end(&self, environment: &str) -> Option<End> {
        self.ends
            .iter()
            .find(|(name, _)| name == environment)
            .map(|(_, end)| *end)
    }

    /// Orders Bundles from oldest to newest.
    pub(crate) fn age(&self) -> (Timestamp, &str) {
        (self.created, &self.name)
    }

    /// Whether this Bundle brings every one of `new`. When nothing is new, it
    /// must be a Bundle whose images all run in the workload.
    pub(crate) fn delivers(&self, new: &[String], all: &[String]) -> bool {
        let images = &self.spec.images;
        if new.is_empty() {
            !images.is_empty()
                && images
                    .iter()
                    .all(|listed| all.iter().any(|image| names_image(listed, image)))
        } else {
            new.iter()
                .all(|image| images.iter().any(|listed| names_image(listed, image)))
        }
    }
}

/// A deploy may name only the tag of an image that the Bundle gives a digest too.
fn names_image(listed: &ImageRef, reference: &str) -> bool {
    let by_tag = format!("{}:{}", listed.repository, listed.tag);
    [&listed.reference(), &by_tag]
        .iter()
        .any(|spelling| image::identity(spelling) == image::identity(reference))
}
