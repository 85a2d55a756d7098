//! Finds Bundles, and their pull requests, in a snapshot.

use tidegate_api::names;

use crate::bundle::{Bundle, End, PullRequest};
use crate::snapshot::Snapshot;

/// The stored Bundles of the same Pipeline, newest first.
pub(crate) fn siblings<'a>(snapshot: &'a Snapshot, bundle: &Bundle) -> Vec<&'a Bundle> {
    let stored = snapshot
        .bundles
        .within(&bundle.namespace)
        .map(|(_, other)| other);
    let mut siblings =
        Vec::from_iter(stored.filter(|other| other.spec.pipeline == bundle.spec.pipeline));
    siblings.sort_by(|a, b| b.age().cmp(&a.age()));
    siblings
}

/// The newest earlier Bundle that was verified in `environment`.
pub(crate) fn previous<'a>(
    snapshot: &'a Snapshot,
    bundle: &Bundle,
    environment: &str,
) -> Option<&'a Bundle> {
    siblings(snapshot, bundle).into_iter().find(|other| {
        other.age() < bundle.age() && matches!(other.end(environment), Some(End::Verified(_)))
    })
}

/// A Bundle's pull requests, each with its environment.
pub(crate) fn pull_requests<'a>(
    snapshot: &'a Snapshot,
    bundle: &Bundle,
) -> impl Iterator<Item = (&'a str, &'a PullRequest)> + use<'a> {
    let label = names::label_value(&bundle.name);
    (snapshot.pull_requests.within(&bundle.namespace))
        .filter(move |(_, request)| request.bundle == label)
        .map(|(_, request)| (request.environment.as_str(), request))
}

/// The newest Bundle in `namespaces` that has a Pipeline, and delivers a workload's `new` images.
pub(crate) fn delivering<'a, 'n>(
    snapshot: &'a Snapshot,
    namespaces: impl Iterator<Item = &'n str>,
    new: &[String],
    all: &[String],
) -> Option<&'a Bundle> {
    namespaces
        .flat_map(|namespace| snapshot.bundles.within(namespace))
        .map(|(_, bundle)| bundle)
        .filter(|bundle| bundle.delivers(new, all))
        .filter(|bundle| {
            snapshot
                .pipelines
                .get(&bundle.namespace, &bundle.spec.pipeline)
                .is_some()
        })
        .max_by_key(|bundle| bundle.age())
}
