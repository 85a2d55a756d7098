//! What a Pipeline's Bundles say about the past: what runs where, and what was last good.

use std::cmp::Reverse;
use std::sync::Arc;

use jiff::Timestamp;
use kube::ResourceExt;
use serde_json::json;

use crate::image::{same_repository, same_version};
use tidegate_api::kardinal::{
    Bundle, BundleIntent, BundlePhase, BundleSpec, BundleType, ConfigRef, EnvironmentStatus,
    GateResult, ImageRef, Provenance, StepState,
};
use tidegate_api::keys;
use tidegate_policy::Outcome;

/// The condition of a Bundle that a rollback has undone.
pub const ROLLED_BACK: &str = "RolledBack";
/// The condition of a Bundle that returns one environment to artifacts verified there.
pub const ROLLBACK: &str = "Rollback";

const MAX_STEM_BYTES: usize = 200;

pub fn phase(bundle: &Bundle) -> Option<BundlePhase> {
    bundle.status.as_ref()?.phase
}

pub fn is_finished(phase: Option<BundlePhase>) -> bool {
    matches!(
        phase,
        Some(BundlePhase::Verified | BundlePhase::Failed | BundlePhase::Superseded)
    )
}

pub fn entries(bundle: &Bundle) -> &[EnvironmentStatus] {
    bundle
        .status
        .as_ref()
        .map_or(&[], |status| &status.environments)
}

pub fn entry<'a>(bundle: &'a Bundle, environment: &str) -> Option<&'a EnvironmentStatus> {
    entries(bundle)
        .iter()
        .find(|entry| entry.name == environment)
}

/// Whether a step left this gate to admission, which will judge the workloads when they are applied.
pub fn is_deferred(result: &GateResult) -> bool {
    json!(Outcome::Deferred) == result.result
}

pub fn has_condition(bundle: &Bundle, type_: &str) -> bool {
    bundle
        .status
        .iter()
        .flat_map(|status| &status.conditions)
        .any(|condition| condition.type_ == type_ && condition.status == "True")
}

pub fn target(bundle: &Bundle) -> &str {
    bundle
        .spec
        .intent
        .as_ref()
        .map_or("", |intent| &intent.target_environment)
}

pub fn rollback_of(bundle: &Bundle) -> &str {
    bundle
        .spec
        .provenance
        .as_ref()
        .map_or("", |provenance| &provenance.rollback_of)
}

/// The Bundle that a rollback undoes.
pub fn reverts(bundle: &Bundle) -> &str {
    bundle
        .annotations()
        .get(keys::REVERTS)
        .map_or("", String::as_str)
}

/// Orders Bundles from old to new.
pub fn age(bundle: &Bundle) -> (Option<Timestamp>, Option<&str>) {
    (
        bundle.creation_timestamp().map(|time| time.0),
        bundle.metadata.name.as_deref(),
    )
}

pub fn images(spec: &BundleSpec) -> &[ImageRef] {
    if spec.type_ == BundleType::Config {
        &[]
    } else {
        &spec.images
    }
}

pub fn config(spec: &BundleSpec) -> Option<&ConfigRef> {
    spec.config_ref
        .as_ref()
        .filter(|_| spec.type_ != BundleType::Image)
}

pub fn same_artifacts(one: &BundleSpec, other: &BundleSpec) -> bool {
    let mut pairs = images(one).iter().zip(images(other));
    images(one).len() == images(other).len()
        && pairs.all(|(one, other)| same_version(one, other))
        && config(one) == config(other)
}

/// Whether promoting one replaces something that the other brought.
pub fn overlap(one: &BundleSpec, other: &BundleSpec) -> bool {
    config(one).and(config(other)).is_some()
        || images(one)
            .iter()
            .any(|image| version_of(other, image).is_some())
}

fn version_of<'a>(spec: &'a BundleSpec, image: &ImageRef) -> Option<&'a ImageRef> {
    images(spec)
        .iter()
        .find(|own| same_repository(&own.repository, &image.repository))
}

/// A name that sorts after every earlier one of the same stem.
pub fn timed_name(stem: &str, now: Timestamp) -> String {
    let stem = stem[..stem.floor_char_boundary(MAX_STEM_BYTES)].trim_end_matches(['.', '-']);
    format!(
        "{stem}-{}-{:03}",
        now.strftime("%Y%m%d%H%M%S"),
        now.subsec_millisecond()
    )
}

/// All the Bundles of one Pipeline.
#[derive(Clone, Copy)]
pub struct Lineage<'a>(pub &'a [Arc<Bundle>]);

impl<'a> Lineage<'a> {
    pub fn all(self) -> impl Iterator<Item = &'a Bundle> {
        self.0.iter().map(|bundle| &**bundle)
    }

    pub fn named(self, name: &str) -> Option<&'a Bundle> {
        self.all()
            .find(|bundle| bundle.metadata.name.as_deref() == Some(name))
    }

    /// The Bundle that was written to `environment` last.
    pub fn current(self, environment: &str) -> Option<&'a Bundle> {
        let deployed = self
            .all()
            .filter_map(|bundle| Some((entry(bundle, environment)?.deployed_at?, bundle)));
        deployed.max_by_key(|(at, _)| *at).map(|(_, bundle)| bundle)
    }

    /// The Bundles that were verified in `environment`, latest first.
    pub fn verified(self, environment: &str) -> Vec<&'a Bundle> {
        let at = |bundle: &Bundle| {
            entry(bundle, environment)
                .filter(|entry| entry.phase == StepState::Verified.as_str())?
                .health_checked_at
        };
        let mut found = Vec::from_iter(self.all().filter(|bundle| at(bundle).is_some()));
        found.sort_by_key(|bundle| Reverse(at(bundle)));
        found
    }

    /// Whether it was undone, or a later Bundle with the same artifacts was.
    pub fn is_rolled_back(self, bundle: &Bundle) -> bool {
        let mut copies = self
            .all()
            .filter(|other| age(other) >= age(bundle) && same_artifacts(&other.spec, &bundle.spec));
        copies.any(|copy| {
            has_condition(copy, ROLLED_BACK)
                || self.all().any(|other| reverts(other) == copy.name_any())
        })
    }

    /// Whether a rollback replaced these artifacts when they were last verified in `environment`.
    pub fn was_undone_in(self, environment: &str, spec: &BundleSpec) -> bool {
        let deployed_at = |bundle: &Bundle| entry(bundle, environment)?.deployed_at;
        let mut verified = self.verified(environment).into_iter();
        verified
            .find(|bundle| same_artifacts(&bundle.spec, spec))
            .is_some_and(|last| {
                let later = self.all().filter(|other| {
                    deployed_at(other) > deployed_at(last)
                        && overlap(&other.spec, spec)
                        && !same_artifacts(&other.spec, spec)
                });
                (later.min_by_key(|other| deployed_at(other)))
                    .is_some_and(|next| has_condition(next, ROLLBACK))
            })
    }

    /// For each artifact of `failing`, its last good version in `environment`; and the latest Bundle
    /// that supplies one. `None` if that would change nothing.
    pub fn last_good(
        self,
        environment: &str,
        failing: &Bundle,
    ) -> Option<(BundleSpec, &'a Bundle)> {
        let mut good = self.verified(environment);
        good.retain(|bundle| {
            overlap(&bundle.spec, &failing.spec)
                && !same_artifacts(&bundle.spec, &failing.spec)
                && !self.is_rolled_back(bundle)
        });
        let source = *good.first()?;
        let earlier = |image| {
            good.iter()
                .find_map(|bundle| version_of(&bundle.spec, image))
        };
        let restored = Vec::from_iter(images(&failing.spec).iter().filter_map(earlier).cloned());
        let config_ref = config(&failing.spec)
            .and_then(|_| good.iter().find_map(|bundle| config(&bundle.spec)))
            .cloned();
        let changes = restored
            .iter()
            .any(|image| !(failing.spec.images.iter()).any(|own| same_version(own, image)))
            || config_ref
                .as_ref()
                .is_some_and(|restored| Some(restored) != config(&failing.spec));
        let type_ = match (restored.is_empty(), &config_ref) {
            (true, _) => BundleType::Config,
            (false, None) => BundleType::Image,
            (false, Some(_)) => BundleType::Mixed,
        };
        changes.then(|| {
            (
                BundleSpec {
                    type_,
                    images: restored,
                    config_ref,
                    ..source.spec.clone()
                },
                source,
            )
        })
    }

    /// How many versions back `spec` goes in `environment`, if each of its artifacts was verified there.
    pub fn depth(self, environment: &str, spec: &BundleSpec) -> Option<usize> {
        fn rank<T: PartialEq>(versions: impl Iterator<Item = T>, wanted: T) -> Option<usize> {
            // A version that was rolled back to has been verified twice, and counts once.
            let mut later = Vec::new();
            for version in versions {
                if version == wanted {
                    return Some(later.len());
                } else if !later.contains(&version) {
                    later.push(version);
                }
            }
            None
        }
        let verified = self.verified(environment);
        let specs = || verified.iter().map(|bundle| &bundle.spec);
        let of_images = images(spec).iter().map(|image| {
            let versions = specs().filter_map(|spec| version_of(spec, image));
            let versions = versions.map(|version| (&version.tag, &version.digest));
            rank(versions, (&image.tag, &image.digest))
        });
        let of_config = config(spec).map(|wanted| rank(specs().filter_map(config), wanted));
        of_images
            .chain(of_config)
            .collect::<Option<Vec<_>>>()?
            .into_iter()
            .max()
    }

    /// Whether it goes straight to its target. Anyone can claim a rollback, but only the controller
    /// can have verified the artifacts there.
    pub fn is_rollback(self, bundle: &Bundle) -> bool {
        if entries(bundle).is_empty() {
            !rollback_of(bundle).is_empty() && self.depth(target(bundle), &bundle.spec).is_some()
        } else {
            has_condition(bundle, ROLLBACK)
        }
    }
}

/// A Bundle that takes the artifacts of `spec` as far as `environment`.
pub fn bound_for(name: &str, spec: &BundleSpec, environment: &str) -> Bundle {
    let intent = BundleIntent {
        target_environment: environment.into(),
        skip_environments: Vec::new(),
    };
    let provenance = spec.provenance.clone().map(|provenance| Provenance {
        rollback_of: String::new(),
        ..provenance
    });
    Bundle::new(
        name,
        BundleSpec {
            intent: Some(intent),
            provenance,
            // A stored Bundle may have a field that its type ignores, and a new one may not.
            images: images(spec).to_vec(),
            config_ref: config(spec).cloned(),
            ..spec.clone()
        },
    )
}

/// Makes `bundle` the rollback of the Bundle `reverts`. `of` is its `provenance.rollbackOf`.
pub fn as_rollback(mut bundle: Bundle, of: &str, reverts: &str) -> Bundle {
    bundle.spec.provenance.get_or_insert_default().rollback_of = of.into();
    bundle
        .labels_mut()
        .insert(keys::ROLLBACK.into(), "true".into());
    bundle
        .annotations_mut()
        .insert(keys::REVERTS.into(), reverts.into());
    bundle
}
