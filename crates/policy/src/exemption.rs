//! The changes that no gate judges.

use tidegate_api::{kardinal, tidegate};

use crate::release::{Change, Release, Request};
use crate::settings::Settings;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Exemption {
    /// A deletion, a subresource such as `scale`, or an object that is already being deleted.
    #[error("the operation is not gated")]
    Operation,
    #[error("its kind is not gated")]
    Kind,
    #[error("its namespace is exempt")]
    Namespace,
    #[error("the user is exempt")]
    User,
}

impl Exemption {
    /// Why a write is not judged. The webhook configurations keep most of these from admission, but
    /// one that sends more must not stop a cluster's recovery, and deliveries have no such filter.
    pub fn of(request: &Request, settings: &Settings) -> Option<Self> {
        let is_write = matches!(request.operation, "CREATE" | "UPDATE")
            && matches!(request.subresource, "" | "ephemeralcontainers" | "resize");
        if !is_write || is_housekeeping(request, settings) {
            Some(Self::Operation)
        } else if is_own_group(request.group) {
            None
        } else if request.is_being_deleted() {
            Some(Self::Operation)
        } else {
            Self::of_sender(request.namespace, request.user, settings)
        }
    }

    /// Why nothing that `user` sends to `namespace` is judged.
    pub fn of_sender(namespace: &str, user: &str, settings: &Settings) -> Option<Self> {
        if settings.is_exempt_namespace(namespace) {
            Some(Self::Namespace)
        } else {
            (!user.is_empty() && settings.is_exempt(user)).then_some(Self::User)
        }
    }
}

/// Whether `group` holds gates and their facts. Nobody is exempt from the checks of those.
pub fn is_own_group(group: &str) -> bool {
    matches!(group, kardinal::GROUP | tidegate::GROUP)
}

/// The kinds that must stay writable whatever the gates say: the ways to lift a freeze, and the
/// controller's record.
pub(crate) fn is_beyond_gates(group: &str, kind: &str) -> bool {
    matches!(
        (group, kind),
        (kardinal::GROUP, "PolicyGate" | "ChangeWindow")
            | (tidegate::GROUP, "GateOverride" | "ReleaseHistory")
    )
}

/// Our controller lifts scheduling gates from Pods and sets the expiry of its Jobs. A rule that
/// refused either would leave an admitted release stuck.
fn is_housekeeping(request: &Request, settings: &Settings) -> bool {
    request.user == settings.controller_user
        && (request.is("", "Pod") || request.is("batch", "Job"))
        && Release::new(*request).change(settings) == Change::Incidental
}
