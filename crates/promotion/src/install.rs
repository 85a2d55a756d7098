//! Carrying Bundles through environments.

use serde_json::Value;

use tidegate_api::kardinal::{self, GROUP};
use tidegate_module::install::{Hook, READ, Resources, WRITE, allow, condition, crd, role, writes};

/// Teams write these. Steps and PRStatuses feed gates, so only the controller writes those.
const TEAM_KINDS: &[&str] = &["notificationhooks", "rollbackpolicies", "subscriptions"];
const OWN_KINDS: &[&str] = &["promotionsteps", "prstatuses"];

pub(crate) fn resources() -> Resources {
    let read = allow(GROUP, &[TEAM_KINDS, OWN_KINDS].concat(), READ);
    Resources {
        name: "promotion",
        crds: vec![
            crd::<kardinal::NotificationHook>(),
            crd::<kardinal::PRStatus>(),
            crd::<kardinal::PromotionStep>(),
            crd::<kardinal::RollbackPolicy>(),
            crd::<kardinal::Subscription>(),
        ],
        evaluator_rules: vec![allow(GROUP, &["prstatuses"], READ)],
        controller_rules: [vec![read.clone()], controller_rules()].concat(),
        roles: vec![
            role("tidegate-promotion-view", &["view"], &[read]),
            role(
                "tidegate-promotion-edit",
                &["edit", "admin"],
                &[allow(GROUP, TEAM_KINDS, WRITE)],
            ),
        ],
        validators: vec![Hook {
            name: "promotion.tidegate.io",
            path: "/validate",
            rules: vec![writes(GROUP, TEAM_KINDS)],
            match_conditions: vec![condition(
                "spec-changed",
                "oldObject == null || object.?spec != oldObject.?spec",
            )],
            ..Hook::default()
        }],
        mutators: Vec::new(),
    }
}

fn controller_rules() -> Vec<Value> {
    let statuses = [
        "bundles/status",
        "notificationhooks/status",
        "pipelines/status",
        "promotionsteps/status",
        "prstatuses/status",
        "rollbackpolicies/status",
        "subscriptions/status",
    ];
    vec![
        allow(
            GROUP,
            &["bundles", "promotionsteps", "prstatuses"],
            &["create", "patch", "delete"],
        ),
        allow(GROUP, &statuses, &["patch"]),
        allow("argoproj.io", &["applications"], &["get", "list"]),
        allow(
            "kustomize.toolkit.fluxcd.io",
            &["kustomizations"],
            &["get", "list"],
        ),
        allow("helm.toolkit.fluxcd.io", &["helmreleases"], &["get"]),
        allow("", &["configmaps", "services"], &["get"]),
        allow("networking.k8s.io", &["ingresses"], &["get"]),
        allow("autoscaling", &["horizontalpodautoscalers"], &["get"]),
        allow("flagger.app", &["canaries"], &["get", "list"]),
        allow("", &["serviceaccounts"], &["impersonate"]),
    ]
}
