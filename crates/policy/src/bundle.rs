//! A Bundle as gates see it, and the link from a direct deploy to the Bundle behind it.

use jiff::Timestamp;
use serde_json::{Value as Json, json};

use super::input::Input;
use super::{Snapshot, fact};
use crate::release::image;
use tidegate_api::kardinal::{self, BundleSpec, ImageRef};
use tidegate_api::{Invalid, keys, names};

pub struct Bundle {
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
pub enum End {
    Verified(Timestamp),
    Failed(Timestamp),
}

/// The reviews of one Bundle's pull request for one environment.
#[derive(Default)]
pub struct PullRequest {
    bundle: String,
    environment: String,
    pub approved: bool,
    pub approvals: i64,
}

impl PullRequest {
    pub fn new(object: &Json) -> Self {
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
    pub fn new(object: &Json) -> Result<Self, Invalid> {
        let kardinal::Bundle {
            metadata,
            spec,
            status,
        } = fact::read(object)?;
        // One that is not stored yet is newer than all that are.
        let created = metadata
            .creation_timestamp
            .map_or(Timestamp::MAX, |it| it.0);
        let ends = status
            .into_iter()
            .flat_map(|it| it.environments)
            .filter_map(|it| {
                let end = match it.phase.as_str() {
                    "Verified" => End::Verified(it.health_checked_at?),
                    "Failed" | "AbortedByAlarm" | "RollingBack" => End::Failed(created),
                    _ => return None,
                };
                Some((it.name, end))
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

    pub fn end(&self, environment: &str) -> Option<End> {
        self.ends
            .iter()
            .find(|(name, _)| name == environment)
            .map(|(_, end)| *end)
    }

    fn age(&self) -> (Timestamp, &str) {
        (self.created, &self.name)
    }

    /// The stored Bundles of the same Pipeline, newest first.
    pub fn siblings<'a>(&self, snapshot: &'a Snapshot) -> Vec<&'a Self> {
        let stored = snapshot.bundles.within(&self.namespace).map(|(_, it)| it);
        let mut siblings: Vec<_> = stored
            .filter(|it| it.spec.pipeline == self.spec.pipeline)
            .collect();
        siblings.sort_by(|a, b| b.age().cmp(&a.age()));
        siblings
    }

    /// The newest earlier Bundle that was verified in `environment`.
    pub fn previous<'a>(&self, snapshot: &'a Snapshot, environment: &str) -> Option<&'a Self> {
        let mut siblings = self.siblings(snapshot).into_iter();
        siblings.find(|it| {
            it.age() < self.age() && matches!(it.end(environment), Some(End::Verified(_)))
        })
    }

    /// This Bundle's pull requests, each with its environment.
    pub fn pull_requests<'a>(
        &self,
        snapshot: &'a Snapshot,
    ) -> impl Iterator<Item = (&'a str, &'a PullRequest)> + use<'a> {
        let label = names::label_value(&self.name);
        let all = snapshot.pull_requests.within(&self.namespace);
        all.filter(move |(_, it)| it.bundle == label)
            .map(|(_, it)| (it.environment.as_str(), it))
    }

    /// Whether this Bundle brings every one of `new`. When nothing is new, it
    /// must be a Bundle whose images all run in the workload.
    fn delivers(&self, new: &[String], all: &[String]) -> bool {
        let images = &self.spec.images;
        if new.is_empty() {
            !images.is_empty()
                && images
                    .iter()
                    .all(|it| all.iter().any(|image| names_image(it, image)))
        } else {
            new.iter()
                .all(|image| images.iter().any(|it| names_image(it, image)))
        }
    }
}

/// The helm and argocd strategies write only the tag of an image that has a digest too.
fn names_image(listed: &ImageRef, reference: &str) -> bool {
    image::identity(&listed.reference()) == image::identity(reference)
        || reference == format!("{}:{}", listed.repository, listed.tag)
}

/// The newest Bundle in `namespaces` that delivers the input's images, and has a Pipeline.
fn delivering<'a, 'n>(
    input: &Input<'a>,
    namespaces: impl Iterator<Item = &'n str>,
) -> Option<&'a Bundle> {
    let snapshot = input.snapshot;
    input
        .release
        .workload
        .filter(|_| !snapshot.bundles.is_empty())?;
    let (new, all) = (input.new_images(), input.images());
    namespaces
        .flat_map(|namespace| snapshot.bundles.within(namespace))
        .map(|(_, bundle)| bundle)
        .filter(|it| it.delivers(&new, &all))
        .filter(|it| {
            snapshot
                .pipelines
                .get(&it.namespace, &it.spec.pipeline)
                .is_some()
        })
        .max_by_key(|it| it.age())
}

/// The real Bundle behind a direct deploy. Anyone can write a Pipeline, so only
/// those of the policy namespaces count, and those that the Namespace names.
pub fn trusted<'a>(input: &Input<'a>) -> Option<&'a Bundle> {
    let org = input
        .snapshot
        .settings()
        .policy_namespaces
        .iter()
        .map(String::as_str);
    delivering(
        input,
        org.chain(input.namespace_list(keys::TRUSTED_PIPELINES)),
    )
}

/// Says how to trust a Bundle that would have counted.
pub fn trust_hint(input: &Input) -> Option<String> {
    let untrusted = || delivering(input, input.snapshot.bundles.namespaces());
    let Bundle {
        namespace, name, ..
    } = input.bundle().is_none().then(untrusted)??;
    Some(format!(
        "Bundle {namespace}/{name} lists these images, but counts only once this Namespace's \
         annotation {} names {namespace}",
        keys::TRUSTED_PIPELINES
    ))
}
