//! What a cluster has, and what it is to get. No I/O.

use tidegate_api::fleet::{BundleDeployment, Options, RollbackTarget, State};
use tidegate_api::keys::HELD_BY_GATE;

use super::rollback;

/// An update or a removal on one cluster.
#[derive(Clone, Copy)]
pub(super) struct Change<'a> {
    pub environment: &'a str,
    /// What the cluster was last given.
    pub deployment: Option<&'a BundleDeployment>,
    /// The new deployment's ID and options. `None` for a removal.
    pub wanted: Option<(&'a str, &'a Options)>,
}

impl<'a> Change<'a> {
    /// The deployments that judging it may render.
    pub(super) fn deployment_ids(self) -> impl Iterator<Item = &'a str> {
        let known = self.deployment.into_iter().flat_map(rollback::known_ids);
        [self.wanted_id()].into_iter().chain(known)
    }

    pub(super) fn wanted_id(self) -> &'a str {
        self.wanted.map_or("", |(id, _)| id)
    }

    /// All that the verdict depends on, if the manager renders the objects.
    pub(super) fn question(self) -> Vec<String> {
        let failed_over = self.failed_over().map(|applied| format!("over {applied}"));
        let held_over = self
            .held_over()
            .map(|applied| format!("held over {applied}"));
        // The previous deployment is among the IDs, and is not always a rollback target.
        let targets = self
            .rollback_candidates()
            .map(|target| target.deployment_id.as_str());
        let parts = [self.environment].into_iter().chain(self.deployment_ids());
        let parts = parts.chain([""]).chain(targets);
        parts
            .map(str::to_owned)
            .chain(failed_over)
            .chain(held_over)
            .collect()
    }

    /// If the agent failed to apply the present deployment, the ID of the one that it did apply.
    pub(super) fn failed_over(self) -> Option<&'a str> {
        let failed =
            (self.deployment).filter(|deployment| deployment.state() == State::ErrApplied)?;
        Some(&failed.status.as_ref()?.applied_deployment_id)
    }

    /// If admission on the cluster holds the present deployment, the ID of the one that runs instead.
    pub(super) fn held_over(self) -> Option<&'a str> {
        let deployment =
            (self.deployment).filter(|deployment| deployment.state() == State::WaitApplied)?;
        let status = deployment.status.as_ref()?;
        let mut conditions = status.conditions.iter();
        let is_held = conditions
            .any(|condition| condition.type_ == "Deployed" && condition.reason == HELD_BY_GATE);
        is_held.then_some(&status.applied_deployment_id)
    }

    pub(super) fn rollback_candidates(self) -> impl Iterator<Item = &'a RollbackTarget> {
        let update = self.deployment.zip(self.wanted).into_iter();
        update.flat_map(|(deployment, (_, options))| rollback::candidates(deployment, options))
    }

    /// Whether its ID alone shows it to be a rollback. With `valuesFrom`, one ID can render differently.
    pub(super) fn is_known_rollback(self) -> bool {
        (self.rollback_candidates()).any(|target| {
            target.deployment_id == self.wanted_id() && !target.options.has_cluster_values()
        })
    }

    /// Whether only the agent knows the old or the new objects.
    pub(super) fn needs_agent(self) -> bool {
        self.wanted
            .is_some_and(|(_, options)| options.has_cluster_values())
            || self.deployment.is_some_and(|deployment| {
                let spec = &deployment.spec;
                spec.options.has_cluster_values() || spec.deployment_id == self.wanted_id()
            })
    }
}
