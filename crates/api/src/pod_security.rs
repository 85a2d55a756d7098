//! The security context of the containers that Tidegate runs for users.

use serde_json::{Value, json};

/// The label of a Namespace that holds its Pod Security level.
pub const ENFORCE: &str = "pod-security.kubernetes.io/enforce";
/// The annotation of a Namespace in which OpenShift chooses each pod's user.
pub const UID_RANGE: &str = "openshift.io/sa.scc.uid-range";

/// What a Namespace asks of its pods.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct PodSecurity {
    /// It refuses a pod that does not meet the `restricted` standard.
    pub is_restricted: bool,
    /// It gives each pod a user, and refuses one that names its own.
    pub assigns_users: bool,
}

impl PodSecurity {
    /// From the values of [`ENFORCE`] and [`UID_RANGE`].
    pub fn of(level: Option<&str>, uid_range: Option<&str>) -> Self {
        Self {
            is_restricted: level == Some("restricted"),
            assigns_users: uid_range.is_some(),
        }
    }

    /// A container's context that meets the `restricted` standard. Without `user`, its image must
    /// name one by number.
    pub fn restricted_context(self, user: Option<i64>) -> Value {
        let mut context = json!({
            "allowPrivilegeEscalation": false,
            "capabilities": {"drop": ["ALL"]},
            "runAsNonRoot": true,
            "seccompProfile": {"type": "RuntimeDefault"},
        });
        if let Some(user) = user.filter(|_| !self.assigns_users) {
            context["runAsUser"] = user.into();
        }
        context
    }
}
