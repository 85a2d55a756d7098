//! kindling's environments and runner pools.

use serde_json::{Value, json};

use tidegate_api::keys::CHANGED_BY;
use tidegate_api::kindling::{self, GROUP, RUNNER_ROLE, RUNNER_RULES};
use tidegate_module::install::{Hook, READ, Resources, WRITE, allow, condition, crd, role, writes};

const KINDS: &[&str] = &["cirunnerpools", "devstagingenvironments"];
const RBAC: &str = "rbac.authorization.k8s.io";

pub(crate) fn resources() -> Resources {
    let read = allow(GROUP, KINDS, READ);
    let changed = format!(
        "oldObject == null || object.?spec != oldObject.?spec \
         || object.metadata.?annotations[?'{CHANGED_BY}'] != oldObject.metadata.?annotations[?'{CHANGED_BY}']"
    );
    let hook = |path| Hook {
        name: "staging.tidegate.io",
        path,
        rules: vec![writes(GROUP, KINDS)],
        match_conditions: vec![condition("spec-or-author-changed", &changed)],
        ..Hook::default()
    };
    Resources {
        name: kindling::MODULE,
        crds: vec![
            crd::<kindling::CIRunnerPool>(),
            crd::<kindling::DevStagingEnvironment>(),
        ],
        evaluator_rules: vec![allow(GROUP, &["cirunnerpools"], &["list"])],
        controller_rules: controller_rules(),
        roles: vec![
            role("tidegate-staging-view", &["view"], &[read]),
            role(
                "tidegate-staging-edit",
                &["edit", "admin"],
                &[allow(GROUP, KINDS, WRITE)],
            ),
            role(RUNNER_ROLE, &[], &runner_rules()),
        ],
        validators: vec![hook("/validate")],
        mutators: vec![hook("/mutate")],
    }
}

/// The controller writes no Role, and deletes no claim.
fn controller_rules() -> Vec<Value> {
    let write = [READ, &["create", "patch"]].concat();
    let manage = [&write[..], &["delete"]].concat();
    let statuses = ["cirunnerpools/status", "devstagingenvironments/status"];
    let mut bind = allow(RBAC, &["clusterroles"], &["bind"]);
    bind["resourceNames"] = json!([RUNNER_ROLE]);
    vec![
        allow(GROUP, KINDS, READ),
        allow(GROUP, &statuses, &["patch"]),
        allow("apps", &["deployments"], &manage),
        allow("", &["serviceaccounts", "services"], &manage),
        allow("", &["secrets"], &["get", "create", "patch", "delete"]),
        allow("", &["persistentvolumeclaims"], &write),
        allow("networking.k8s.io", &["ingresses"], &manage),
        allow(RBAC, &["rolebindings"], &manage),
        bind,
    ]
}

fn runner_rules() -> Vec<Value> {
    let rules = RUNNER_RULES.iter();
    (rules.map(|(group, resources, verbs)| allow(group, resources, verbs))).collect()
}
