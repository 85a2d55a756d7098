//! wardn's App.

use tidegate_api::keys::{CHANGED_BY, SERVICE_ACCOUNT};
use tidegate_api::wardn::{self, GROUP};
use tidegate_module::install::{Hook, READ, Resources, WRITE, allow, condition, crd, role, writes};

const KINDS: &[&str] = &["apps"];

/// The controller gains no right to an App's objects: it writes them as the App's own account.
pub(crate) fn resources() -> Resources {
    let changed = format!(
        "oldObject == null || object.?spec != oldObject.?spec \
         || object.metadata.?annotations[?'{SERVICE_ACCOUNT}'] != oldObject.metadata.?annotations[?'{SERVICE_ACCOUNT}'] \
         || object.metadata.?annotations[?'{CHANGED_BY}'] != oldObject.metadata.?annotations[?'{CHANGED_BY}']"
    );
    let hook = |path| Hook {
        name: "apps.tidegate.io",
        path,
        rules: vec![writes(GROUP, KINDS)],
        match_conditions: vec![condition("spec-account-or-author-changed", &changed)],
        ..Hook::default()
    };
    Resources {
        name: wardn::MODULE,
        crds: vec![crd::<wardn::App>()],
        controller_rules: vec![
            allow(GROUP, KINDS, READ),
            // A standby passes a push on to the leader in an annotation.
            allow(GROUP, &["apps", "apps/status"], &["patch"]),
            allow("", &["serviceaccounts"], &["impersonate"]),
        ],
        roles: vec![
            role(
                "tidegate-apps-view",
                &["view"],
                &[allow(GROUP, KINDS, READ)],
            ),
            role(
                "tidegate-apps-edit",
                &["edit", "admin"],
                &[allow(GROUP, KINDS, WRITE)],
            ),
        ],
        validators: vec![hook("/validate")],
        mutators: vec![hook("/mutate")],
        ..Resources::default()
    }
}
