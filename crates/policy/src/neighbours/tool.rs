//! Other controllers that carry out what was already admitted. Each is known by its account, and
//! passes release gates only for the write that it exists to make.

use std::str::FromStr;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Tool {
    /// Changes how many replicas a workload has.
    Autoscaler,
    /// Copies a canary that has passed to its primary.
    Flagger,
    /// Starts a queued Job, and says where it runs.
    Kueue,
    /// Restarts a workload by setting a `STAKATER_` variable.
    Reloader,
}

impl Tool {
    /// The service accounts that the tool's own install guides give it, as `NAMESPACE:NAME`.
    pub(crate) fn usual_accounts(self) -> &'static [&'static str] {
        match self {
            Self::Autoscaler => &[
                "keda:keda-operator",
                "knative-serving:controller",
                "kube-system:horizontal-pod-autoscaler",
                "kube-system:keda-operator",
                "openshift-keda:keda-operator",
            ],
            Self::Flagger => &[
                "flagger-system:flagger",
                "ingress-nginx:flagger",
                "istio-system:flagger",
                "linkerd:flagger",
            ],
            Self::Kueue => &["kueue-system:kueue-controller-manager"],
            Self::Reloader => &[
                "default:reloader-reloader",
                "kube-system:reloader-reloader",
                "reloader:reloader",
                "reloader:reloader-reloader",
            ],
        }
    }
}

/// The namespaces of every tool's usual accounts, with repeats.
pub fn usual_namespaces() -> impl Iterator<Item = &'static str> {
    let tools = [Tool::Autoscaler, Tool::Flagger, Tool::Kueue, Tool::Reloader];
    let accounts = tools.into_iter().flat_map(Tool::usual_accounts);
    accounts.filter_map(|account| account.split(':').next())
}

/// A user that a tool acts as, written `TOOL=USER`.
#[derive(Clone, Debug)]
pub struct ToolUser {
    pub(crate) tool: Tool,
    pub(crate) user: String,
}

#[derive(Debug, thiserror::Error)]
#[error("write autoscaler, flagger, kueue or reloader, then = and one user")]
pub struct InvalidToolUser;

impl std::fmt::Display for ToolUser {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{}={}", self.tool, self.user)
    }
}

impl FromStr for ToolUser {
    type Err = InvalidToolUser;

    fn from_str(text: &str) -> Result<Self, InvalidToolUser> {
        let (tool, user) = text.split_once('=').ok_or(InvalidToolUser)?;
        let is_one_user = !user.is_empty() && !user.contains([',', '*']);
        Ok(Self {
            tool: tool.parse().map_err(|_| InvalidToolUser)?,
            user: is_one_user
                .then(|| user.to_owned())
                .ok_or(InvalidToolUser)?,
        })
    }
}
