//! The record of what was ready on a cluster, which tells a rollback from an update. No I/O.
//!
//! It is in the BundleDeployment's spec, which an agent cannot write, and changes only in the write
//! that releases an update. It names deployments, so nothing is rendered until a gate is closed.

use tidegate_api::fleet::{BundleDeployment, BundleDeploymentSpec, Options, RollbackTarget};

const MAX_TARGETS: usize = 3;
/// Options hold Helm values, and the BundleDeployment must still fit in etcd.
const MAX_BYTES: usize = 384 << 10;

/// Puts in `spec` the record as it is once `next_id` replaces the present deployment.
pub(super) fn record_release(
    deployment: &BundleDeployment,
    next_id: &str,
    next_options: &Options,
    spec: &mut BundleDeploymentSpec,
) {
    let limit = usize::try_from(next_options.helm.max_history).ok();
    spec.rollback_targets = targets_after(deployment, next_id);
    (spec.rollback_targets).truncate(limit.filter(|limit| *limit > 0).unwrap_or(MAX_TARGETS));
    let restored = valid_targets(deployment).find(|target| target.deployment_id == next_id);
    spec.restored_revision = restored.map(|target| target.revision.clone());
    spec.previous = match is_applied(deployment) {
        true => Some(present(deployment)),
        false => previous(deployment).cloned(),
    };
    if let Some(previous) = &mut spec.previous
        && (spec.rollback_targets.iter())
            .any(|target| target.deployment_id == previous.deployment_id)
    {
        (previous.options, previous.revision) = Default::default();
    }
}

pub(super) fn is_applied(deployment: &BundleDeployment) -> bool {
    let id = &deployment.spec.deployment_id;
    !id.is_empty()
        && (deployment.status.as_ref()).is_some_and(|status| status.applied_deployment_id == *id)
}

fn present(deployment: &BundleDeployment) -> RollbackTarget {
    let status = deployment.status.as_ref();
    RollbackTarget {
        deployment_id: deployment.spec.deployment_id.clone(),
        options: deployment.spec.options.clone(),
        revision: status
            .map(|status| status.applied_revision.clone())
            .unwrap_or_default(),
    }
}

/// What the cluster ran when the present deployment was released, with its options.
pub(super) fn previous(deployment: &BundleDeployment) -> Option<&RollbackTarget> {
    let previous = deployment.spec.previous.as_ref()?;
    let mut targets = deployment.spec.rollback_targets.iter();
    Some(
        targets
            .find(|target| target.deployment_id == previous.deployment_id)
            .unwrap_or(previous),
    )
}

/// The rollback targets, less one that was reverted in part. Only the agent, which renders every
/// release, knows that.
pub(super) fn valid_targets(
    deployment: &BundleDeployment,
) -> impl Iterator<Item = &RollbackTarget> {
    let status = deployment.status.as_ref();
    let reverted = status.map_or("", |status| &status.reverted_deployment_id);
    (deployment.spec.rollback_targets.iter()).filter(move |target| target.deployment_id != reverted)
}

/// The targets once `next_id` replaces the present deployment, which joins them only if it is ready
/// and is not being rolled back from. `next_id` leaves them, and so is a target again only if its new
/// run ends ready too.
fn targets_after(deployment: &BundleDeployment, next_id: &str) -> Vec<RollbackTarget> {
    let spec = &deployment.spec;
    let goes_back = valid_targets(deployment).any(|target| target.deployment_id == next_id);
    let is_ready = deployment.is_available() && !spec.deployment_id.is_empty();
    let replaced = (is_ready && !goes_back).then(|| present(deployment));
    let earlier =
        valid_targets(deployment).filter(|target| target.deployment_id != spec.deployment_id);
    let mut room = MAX_BYTES;
    let fits = |target: &RollbackTarget| {
        let size = serde_json::to_vec(target).map_or(usize::MAX, |json| json.len());
        room.checked_sub(size).map(|left| room = left).is_some()
    };
    (replaced.into_iter().chain(earlier.cloned()))
        .filter(|target| target.deployment_id != next_id)
        .filter(fits)
        .take(MAX_TARGETS)
        .collect()
}

/// The IDs of the present deployment, of its rollback targets, and of one that the cluster still runs.
pub(super) fn known_ids(deployment: &BundleDeployment) -> impl Iterator<Item = &str> {
    let spec = &deployment.spec;
    let running = spec.previous.iter().filter(|_| !is_applied(deployment));
    let others = spec.rollback_targets.iter().chain(running);
    let ids = [&spec.deployment_id].into_iter();
    (ids.chain(others.map(|target| &target.deployment_id))).map(String::as_str)
}

/// The targets that an update with `options` may be a rollback to, going by the options that change
/// a cluster without changing a rendered object: they must stay, or return to the target's.
pub(super) fn candidates<'a>(
    deployment: &'a BundleDeployment,
    options: &'a Options,
) -> impl Iterator<Item = &'a RollbackTarget> {
    let stay = applies_alike(options, &deployment.spec.options);
    valid_targets(deployment).filter(move |target| stay || applies_alike(options, &target.options))
}

fn applies_alike(one: &Options, other: &Options) -> bool {
    one.namespace_labels == other.namespace_labels
        && one.namespace_annotations == other.namespace_annotations
        && one.service_account == other.service_account
        && one.delete_namespace == other.delete_namespace
        && one.delete_crd_resources == other.delete_crd_resources
        && one.helm.force == other.helm.force
        && one.helm.take_ownership == other.helm.take_ownership
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// Releases each ID in turn. One that ends in `!` does not become ready.
    fn after(releases: &str) -> BundleDeployment {
        let mut deployment = BundleDeployment::new("web", Default::default());
        for release in releases.split(' ') {
            let id = release.trim_end_matches('!');
            deployment.spec.rollback_targets = targets_after(&deployment, id);
            deployment.spec.deployment_id = id.into();
            let status = json!({"appliedDeploymentID": id, "ready": id == release});
            deployment.status = serde_json::from_value(status).unwrap();
        }
        deployment
    }

    #[test]
    fn the_last_three_that_ended_ready_are_targets() {
        for (releases, targets) in [
            ("a", ""),
            ("a b c d e", "d c b"),
            ("a b! c", "a"),
            ("a b a", ""),
            ("a b a b c", "b a"),
            ("a b c b! d", "a"),
        ] {
            let deployment = after(releases);
            let ids = Vec::from_iter(known_ids(&deployment).skip(1));
            assert_eq!(ids.join(" "), targets, "{releases}");
        }
    }

    #[test]
    fn an_agent_cannot_name_a_target_or_grow_the_record() {
        let mut deployment = after("a b");
        let status = deployment.status.as_mut().unwrap();
        status.applied_deployment_id = "never-released".into();
        assert_eq!(
            targets_after(&deployment, "c"),
            deployment.spec.rollback_targets
        );

        let mut deployment = after("a b");
        deployment
            .spec
            .options
            .helm
            .values_from
            .push(Default::default());
        deployment.status.as_mut().unwrap().applied_revision = "x".repeat(MAX_BYTES);
        assert_eq!(
            targets_after(&deployment, "c"),
            deployment.spec.rollback_targets
        );
    }

    #[test]
    fn max_history_and_a_partial_revert_each_take_targets_away() {
        let targets = |deployment: &BundleDeployment, max_history| {
            let (mut spec, mut options) = (deployment.spec.clone(), Options::default());
            options.helm.max_history = max_history;
            record_release(deployment, "d", &options, &mut spec);
            String::from_iter(
                spec.rollback_targets
                    .into_iter()
                    .map(|target| target.deployment_id),
            )
        };
        let mut deployment = after("a b c");
        assert_eq!(
            [0, 1, 10].map(|limit| targets(&deployment, limit)),
            ["cba", "c", "cba"]
        );
        deployment.status.as_mut().unwrap().reverted_deployment_id = "b".into();
        assert_eq!(candidates(&deployment, &Options::default()).count(), 1);
        assert_eq!(targets(&deployment, 0), "ca");
    }

    #[test]
    fn a_rollback_carries_no_new_namespace_label() {
        let (deployment, mut options) = (after("a b"), Options::default());
        assert_eq!(candidates(&deployment, &options).count(), 1);
        options
            .namespace_labels
            .insert("tier".into(), "open".into());
        assert_eq!(candidates(&deployment, &options).count(), 0);
    }
}
