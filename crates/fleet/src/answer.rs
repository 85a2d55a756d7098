//! The manager's answer to an agent that asks whether it may still apply a release.

use kube::ResourceExt;
use tidegate_api::fleet::{BundleDeployment, labels};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Answer {
    Allowed,
    Held,
}

impl Answer {
    /// The value of the annotation [`labels::ANSWER`].
    pub(crate) fn to(self, request: &str) -> String {
        format!("{self:?} {request}")
    }

    /// What the deployment holds in answer to `request`.
    pub(crate) fn of(deployment: &BundleDeployment, request: &str) -> Option<Self> {
        let given = deployment.annotations().get(labels::ANSWER)?;
        [Self::Allowed, Self::Held]
            .into_iter()
            .find(|answer| answer.to(request) == *given)
    }
}
