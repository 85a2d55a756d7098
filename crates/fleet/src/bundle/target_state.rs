//! One cluster in one reconcile of a Bundle. No I/O.

use std::sync::Arc;

use tidegate_api::fleet::BundleDeployment;

use super::change::Change;
use super::targets::Destination;
use super::verdict::{Hold, Verdict};
use crate::rollout::{Live, Member};

/// One targeted cluster, as a pass finds it.
pub(super) struct TargetState<'a> {
    pub destination: &'a Destination,
    pub environment: &'a str,
    pub deployment: Option<Arc<BundleDeployment>>,
    /// Why it cannot have a BundleDeployment, or an update to the one that it has.
    pub blocker: Option<String>,
    /// `None` if the gates were not asked in this pass.
    pub verdict: Option<Verdict>,
}

impl TargetState<'_> {
    pub(super) fn hold(&self) -> Option<&Hold> {
        self.verdict.as_ref()?.hold()
    }

    pub(super) fn change(&self) -> Change<'_> {
        Change {
            environment: self.environment,
            deployment: self.deployment.as_deref(),
            wanted: Some((&self.destination.id, &self.destination.options)),
        }
    }

    /// Whether the gates are asked even if the rollout would not release this cluster now.
    pub(super) fn waits_for_gates(&self) -> bool {
        let (Some(deployment), None) = (&self.deployment, &self.blocker) else {
            return false;
        };
        let spec = &deployment.spec;
        spec.deployment_id != self.destination.id
            && (deployment.held_in().is_some() || spec.preview.is_some())
    }

    pub(super) fn member(&self) -> Member {
        let live = match self
            .deployment
            .as_ref()
            .map(|deployment| &deployment.spec.deployment_id)
        {
            Some(id) if *id == self.destination.id => Live::Wanted,
            _ if self.blocker.is_some() => Live::Unreachable,
            None => Live::Missing,
            Some(id) if id.is_empty() => Live::Nothing,
            Some(_) => Live::Older,
        };
        Member {
            live,
            is_down: live != Live::Nothing
                && (self.deployment.as_ref()).is_some_and(|deployment| !deployment.is_available()),
            is_paused: self.destination.is_paused,
            is_held: self.hold().is_some(),
        }
    }
}
