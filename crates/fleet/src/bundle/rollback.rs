//! The record of what was ready on a cluster, which tells a rollback from an update. No I/O.
//!
//! It is in the BundleDeployment's spec, which an agent cannot write, and changes only in the write
//! that releases an update. It names deployments, so nothing is rendered until a gate is closed.

use tidegate_api::fleet::{BundleDeployment, Options, RollbackTarget};

const MAX_TARGETS: usize = 3;
/// Options hold Helm values, and the BundleDeployment must still fit in etcd.
const MAX_BYTES: usize = 384 << 10;

/// The record once `next_id` replaces the present deployment, which joins it only if it is ready
/// and is not being rolled back from. `next_id` leaves it, and so is a target again only if its new
/// run ends ready too.
pub(super) fn targets_after(deployment: &BundleDeployment, next_id: &str) -> Vec<RollbackTarget> {
    let spec = &deployment.spec;
    let goes_back = (spec.rollback_targets.iter()).any(|target| target.deployment_id == next_id);
    let ready = (deployment.status.as_ref())
        .filter(|_| deployment.is_available() && !spec.deployment_id.is_empty() && !goes_back);
    let replaced = ready.map(|status| RollbackTarget {
        deployment_id: spec.deployment_id.clone(),
        options: spec.options.clone(),
        revision: match spec.options.has_cluster_values() {
            true => status.applied_revision.clone(),
            false => String::new(),
        },
    });
    let earlier = spec
        .rollback_targets
        .iter()
        .filter(|target| target.deployment_id != spec.deployment_id);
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

/// The IDs of the present deployment and of its rollback targets.
pub(super) fn known_ids(deployment: &BundleDeployment) -> impl Iterator<Item = &str> {
    let targets = deployment.spec.rollback_targets.iter();
    let ids = [&deployment.spec.deployment_id].into_iter();
    (ids.chain(targets.map(|target| &target.deployment_id))).map(String::as_str)
}

/// The targets that an update with `options` may be a rollback to, going by the options that change
/// a cluster without changing a rendered object: they must stay, or return to the target's.
pub(super) fn candidates<'a>(
    deployment: &'a BundleDeployment,
    options: &'a Options,
) -> impl Iterator<Item = &'a RollbackTarget> {
    let stay = applies_alike(options, &deployment.spec.options);
    (deployment.spec.rollback_targets.iter())
        .filter(move |target| stay || applies_alike(options, &target.options))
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
    fn a_rollback_carries_no_new_namespace_label() {
        let (deployment, mut options) = (after("a b"), Options::default());
        assert_eq!(candidates(&deployment, &options).count(), 1);
        options
            .namespace_labels
            .insert("tier".into(), "open".into());
        assert_eq!(candidates(&deployment, &options).count(), 0);
    }
}
