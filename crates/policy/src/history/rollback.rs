//! Which of a workload's releases a rollback may return to.

use std::collections::BTreeSet;

use tidegate_api::tidegate::{ReleaseOutcome, ReleaseRecord};

use crate::release::{WorkloadKind, image};

/// How many templates a workload can roll back to through a closed gate.
const ROLLBACK_TEMPLATES: usize = 3;

/// Whether the first of `releases`, which are newest first, shows that its template is fit to return
/// to. `None` if it shows nothing either way.
pub(super) fn is_fit(kind: &str, releases: &[ReleaseRecord]) -> Option<bool> {
    let seen = |release: &ReleaseRecord| {
        if release.rolled_back || release.failed() || !release.failing.is_empty() {
            Some(false)
        } else {
            (release.seeded || release.proven_at().is_some()).then_some(true)
        }
    };
    let (release, earlier) = releases.split_first()?;
    // A CronJob may be replaced before it has fired, and has to go back all the same.
    let never_fired = kind == WorkloadKind::CronJob.name() && release.outcome.is_some();
    seen(release).or_else(|| {
        let same = (earlier.iter()).filter(|other| other.template() == release.template());
        (never_fired && !release.staged).then(|| same.filter_map(seen).next().unwrap_or(true))
    })
}

/// The indexes of the releases that hold the last templates which are fit to return to.
pub fn rollback_targets(kind: &str, releases: &[ReleaseRecord]) -> Vec<usize> {
    let mut settled = BTreeSet::new();
    let is_target = |index: &usize| {
        is_fit(kind, &releases[*index..])
            .is_some_and(|is_fit| settled.insert(releases[*index].template()) && is_fit)
    };
    let targets = (0..releases.len()).filter(is_target);
    targets.take(ROLLBACK_TEMPLATES).collect()
}

/// Marks each release that the next one left for an earlier one. A staged release leaves nothing.
pub fn mark_rollbacks(kind: &str, releases: &mut [ReleaseRecord]) {
    // Jobs and an operator's Pods run side by side, so one does not replace another.
    let replaces = |known: WorkloadKind| known.name() == kind && known != WorkloadKind::Job;
    if !WorkloadKind::ALL.into_iter().any(replaces) {
        return;
    }
    let begun = Vec::from_iter((0..releases.len()).filter(|index| !releases[*index].staged));
    for pair in begun.windows(2).rev() {
        let (next, left) = (pair[0], pair[1]);
        // An old target outlasts the release that replaced it.
        let was_replaced_earlier = releases[left].outcome == Some(ReleaseOutcome::Superseded)
            && (releases[left].ended_at).is_some_and(|at| at < releases[left - 1].released_at);
        if !was_replaced_earlier && goes_back(kind, &releases[next], &releases[left..]) {
            releases[left].rolled_back = true;
        }
    }
}

/// Whether `next` returns to a fit template among `earlier`, or to its images. The first of them is
/// the release that it replaces.
fn goes_back(kind: &str, next: &ReleaseRecord, earlier: &[ReleaseRecord]) -> bool {
    let returns_to = |is_same: &dyn Fn(&ReleaseRecord) -> bool| {
        let mut same = (0..earlier.len()).filter(|index| is_same(&earlier[*index]));
        !earlier.first().is_some_and(is_same)
            && same.find_map(|index| is_fit(kind, &earlier[index..])) == Some(true)
    };
    !next.template().is_empty()
        && (returns_to(&|release| release.template() == next.template())
            || returns_to(&|release| images(release) == images(next)))
}

fn images(release: &ReleaseRecord) -> BTreeSet<&str> {
    let references = release.images.iter();
    references
        .map(|reference| image::identity(reference))
        .collect()
}
