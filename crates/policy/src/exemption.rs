//! The changes that no gate judges.

use tidegate_api::{kardinal, tidegate};
use tidegate_cel::Value;

use crate::release::{Change, Release, Request};
use crate::settings::Settings;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Exemption {
    /// A deletion, a subresource such as `scale`, or a write that only lets a deletion finish.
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
        } else if finishes_deletion(request) {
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

/// Whether the object is being deleted, and the write either lets it go or leaves its content alone.
/// A finalizer can keep an object in use for ever, so any other write is judged.
pub(crate) fn finishes_deletion(request: &Request) -> bool {
    let (new, old) = (request.object, request.old);
    let is_held = |object: Value| !object.at(&["metadata", "finalizers"]).items().is_empty();
    let is_same = |path: &[&str]| new.at(path) == old.at(path);
    let is_unchanged = || {
        let fields = new.entries().iter().chain(old.entries());
        let mut fields = fields.filter_map(|(field, _)| field.as_str());
        fields.all(|field| matches!(field, "metadata" | "status") || is_same(&[field]))
            && is_same(&["metadata", "labels"])
            && is_same(&["metadata", "annotations"])
    };
    request.is_being_deleted() && (is_held(old) && !is_held(new) || is_unchanged())
}

/// Whether `group` holds gates and their facts. Nobody is exempt from the checks of those.
pub fn is_own_group(group: &str) -> bool {
    matches!(group, kardinal::GROUP | tidegate::GROUP)
}

/// The kinds that must stay writable whatever the gates say: the ways to lift a freeze or mend a check,
/// and the controller's record.
pub(crate) fn is_beyond_gates(group: &str, kind: &str) -> bool {
    matches!(
        (group, kind),
        (kardinal::GROUP, "PolicyGate" | "ChangeWindow")
            | (
                tidegate::GROUP,
                "Approval" | "GateOverride" | "ReleaseHistory"
            )
            | (
                tidegate::GROUP,
                "GateException" | "HttpCheck" | "ImageTrust"
            )
    )
}

/// Our controller lifts scheduling gates from Pods and sets the expiry of its Jobs. A rule that
/// refused either would leave an admitted release stuck.
fn is_housekeeping(request: &Request, settings: &Settings) -> bool {
    request.user == settings.controller_user
        && (request.is("", "Pod") || request.is("batch", "Job"))
        && Release::new(*request).change(settings) == Change::Incidental
}
