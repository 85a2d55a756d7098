//! Keptn's kinds, and the mutator that holds a pod until its checks have passed.

use serde_json::{Value, json};

use tidegate_api::keptn::{self, GROUP, METRICS_GROUP, OPTIONS_GROUP};
use tidegate_module::install::{
    Hook, READ, Resources, WRITE, allow, condition, crd, creates, role, writes,
};

/// The kinds that teams write.
const AUTHORED: &[&str] = &[
    "keptnappcontexts",
    "keptnapps",
    "keptnevaluationdefinitions",
    "keptnevaluations",
    "keptntaskdefinitions",
    "keptntasks",
];
/// The kinds that only the controller writes.
const DERIVED: &[&str] = &[
    "keptnappcreationrequests",
    "keptnappversions",
    "keptnworkloads",
    "keptnworkloadversions",
];
/// The kinds that have a status, and that may own other objects.
const DRIVEN: &[&str] = &[
    "keptnapps",
    "keptnappversions",
    "keptnevaluations",
    "keptntaskdefinitions",
    "keptntasks",
    "keptnworkloads",
    "keptnworkloadversions",
];
const METRICS: &[&str] = &["keptnmetrics", "keptnmetricsproviders"];
const CONFIGS: &[&str] = &["keptnconfigs"];

pub(crate) fn resources() -> Resources {
    let both_versions = [
        crd::<keptn::KeptnApp>(),
        crd::<keptn::KeptnAppContext>(),
        crd::<keptn::KeptnAppCreationRequest>(),
        crd::<keptn::KeptnAppVersion>(),
        crd::<keptn::KeptnEvaluation>(),
        crd::<keptn::KeptnEvaluationDefinition>(),
        crd::<keptn::KeptnTask>(),
        crd::<keptn::KeptnTaskDefinition>(),
        crd::<keptn::KeptnWorkload>(),
        crd::<keptn::KeptnWorkloadVersion>(),
        crd::<keptn::KeptnMetric>(),
        crd::<keptn::KeptnMetricsProvider>(),
    ];
    let mut crds = Vec::from(both_versions.map(with_v1beta1));
    crds.push(crd::<keptn::KeptnConfig>());
    Resources {
        name: keptn::MODULE,
        crds,
        evaluator_rules: vec![
            allow(GROUP, &["keptnevaluationdefinitions"], READ),
            allow(METRICS_GROUP, &["keptnmetrics"], READ),
            allow(GROUP, &["keptnworkloadversions"], &["get"]),
            allow(
                "apps",
                &["daemonsets", "deployments", "replicasets", "statefulsets"],
                &["get"],
            ),
            allow("argoproj.io", &["rollouts"], &["get"]),
        ],
        controller_rules: controller_rules(),
        roles: roles(),
        validators: vec![validator()],
        mutators: vec![mutator()],
    }
}

fn with_v1beta1(mut crd: Value) -> Value {
    let stored = crd["spec"]["versions"][0].clone();
    let mut older = stored.clone();
    older["name"] = "v1beta1".into();
    older["storage"] = false.into();
    crd["spec"]["versions"] = json!([stored, older]);
    // Stated, so that it replaces the conversion webhook of a CRD that Keptn installed.
    crd["spec"]["conversion"] = json!({"strategy": "None"});
    crd
}

fn read_all() -> Vec<Value> {
    vec![
        allow(GROUP, &[AUTHORED, DERIVED].concat(), READ),
        allow(METRICS_GROUP, METRICS, READ),
        allow(OPTIONS_GROUP, CONFIGS, READ),
    ]
}

fn controller_rules() -> Vec<Value> {
    let subresource = |name: &str, verb| {
        let paths: Vec<_> = DRIVEN.iter().map(|kind| format!("{kind}/{name}")).collect();
        allow(
            GROUP,
            &paths.iter().map(String::as_str).collect::<Vec<_>>(),
            &[verb],
        )
    };
    let mut rules = read_all();
    rules.extend([
        allow(
            GROUP,
            &[DERIVED, &["keptnapps", "keptnevaluations", "keptntasks"]].concat(),
            &["create"],
        ),
        allow(
            GROUP,
            &["keptnapps", "keptnworkloads", "keptnworkloadversions"],
            &["patch"],
        ),
        allow(
            GROUP,
            &["keptnappcreationrequests", "keptnworkloadversions"],
            &["delete"],
        ),
        subresource("status", "patch"),
        // Some clusters ask for these before an owner reference may be set or moved.
        subresource("finalizers", "update"),
        allow(GROUP, &["keptnworkloads"], &["delete"]),
        allow(METRICS_GROUP, &["keptnmetrics/status"], &["patch"]),
        allow("batch", &["jobs"], &["create", "patch"]),
        allow("", &["pods"], &["patch", "delete"]),
        allow("", &["configmaps"], &["get", "create", "patch"]),
    ]);
    rules
}

/// Whoever has `edit` can already run any pod that a task could.
fn roles() -> Vec<Value> {
    let edit = [
        allow(GROUP, AUTHORED, WRITE),
        allow(METRICS_GROUP, METRICS, WRITE),
        // Deleting a failed version is how it is run again.
        allow(GROUP, &["keptnworkloadversions"], &["delete"]),
    ];
    vec![
        role("tidegate-lifecycle-view", &["view"], &read_all()),
        role("tidegate-lifecycle-edit", &["edit", "admin"], &edit),
    ]
}

fn validator() -> Hook {
    // Anyone can write an owner, so every task is seen: its writer must be allowed to run it.
    let by_hand = "request.kind.kind != 'KeptnEvaluation' || !has(object.metadata.ownerReferences)";
    let changed = "oldObject == null || object.?spec != oldObject.?spec \
        || request.kind.kind in ['KeptnTask', 'KeptnTaskDefinition'] \
        && (object.metadata.?labels != oldObject.metadata.?labels \
        || object.metadata.?annotations != oldObject.metadata.?annotations)";
    Hook {
        name: "lifecycle.tidegate.io",
        path: "/validate",
        rules: vec![
            writes(GROUP, AUTHORED),
            writes(METRICS_GROUP, METRICS),
            writes(OPTIONS_GROUP, CONFIGS),
        ],
        match_conditions: vec![
            condition("content-changed", changed),
            condition("not-part-of-a-phase", by_hand),
        ],
        ..Hook::default()
    }
}

/// Unlike every other hook, it sees Kubernetes' own controllers, since they create the pods.
fn mutator() -> Hook {
    let kinds = json!(keptn::pod::OWNER_KINDS);
    let owned = format!(
        "has(object.metadata.ownerReferences) && object.metadata.ownerReferences.exists(owner, owner.kind in {kinds})"
    );
    Hook {
        name: "lifecycle.tidegate.io",
        path: "/mutate-pod",
        rules: vec![creates("", &["pods"])],
        match_conditions: vec![condition("owned-by-a-set", &owned)],
        skips_exempt_namespaces: true,
        ..Hook::default()
    }
}
