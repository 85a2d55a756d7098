//! Tells from the agent's own renderings whether a release goes back. No I/O.

use tidegate_api::ObjectKey;
use tidegate_api::fleet::BundleDeploymentSpec;
use tidegate_delivery::revision::{Digests, HealthyRevisions};

use super::preview;
use super::record::{Record, Release};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Direction {
    Forward,
    /// It is an earlier deployment again, so a chart's rollback hooks run.
    Rollback,
    /// All that it changes returns to how it was in one rollback target.
    PartialRevert,
}

fn is_target(spec: &BundleDeploymentSpec, id: &str) -> bool {
    (spec.rollback_targets.iter()).any(|target| target.deployment_id == id)
}

fn digests(release: &Release) -> Digests {
    Digests::of(release.objects.iter().chain(&release.hooks))
}

pub(super) fn direction(spec: &BundleDeploymentSpec, record: &Record, new: &Release) -> Direction {
    // With `valuesFrom`, one ID can render differently.
    let is_same = |revision: &String| {
        !spec.options.has_cluster_values()
            || revision.starts_with(&preview::digest(record, new, &spec.options))
    };
    if spec.restored_revision.as_ref().is_some_and(is_same) {
        return Direction::Rollback;
    }
    let Some(old) = record.last_release().filter(|_| !record.earlier.is_empty()) else {
        return Direction::Forward;
    };
    let mut earlier = HealthyRevisions::default();
    for (_, revision) in record.earlier.iter().filter(|(id, _)| is_target(spec, id)) {
        earlier.record_healthy(revision.clone());
    }
    let (before, after) = (digests(old), digests(new));
    let all = [old, new].map(|release| release.objects.iter().chain(&release.hooks));
    let keys = all.into_iter().flatten().map(ObjectKey::of);
    let changed =
        Vec::from_iter(keys.filter(|key| before.manifest_hash(key) != after.manifest_hash(key)));
    match earlier.restores(before.hash(), &after, &changed) {
        true => Direction::PartialRevert,
        false => Direction::Forward,
    }
}

impl Record {
    /// Keeps the digests of the rollback targets, and notes one that `direction` leaves for good.
    /// Call it just before the update is finished.
    pub(super) fn note_replacement(&mut self, spec: &BundleDeploymentSpec, direction: Direction) {
        let old = self
            .last_release()
            .map(|old| (old.id.clone(), digests(old).revision()));
        self.reverted.clear();
        if let Some((id, revision)) = old {
            self.earlier.remove(&id);
            match direction {
                Direction::PartialRevert => self.reverted = id,
                _ => _ = self.earlier.insert(id, revision),
            }
        }
        self.earlier.retain(|id, _| is_target(spec, id));
    }
}
