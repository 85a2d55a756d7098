//! What every install has: gates, metrics, history, the audit and break glass.

use serde_json::{Value, json};

use crate::freeze_role;
use crate::names::{NAME, WEBHOOK};
use crate::{configuration, neighbours, readers, record};
use tidegate_api::{kardinal, keys, openreports, tidegate};
use tidegate_module::install::{
    Hook, READ, Resources, WRITE, allow, condition, crd, creates, role, writes,
};

const KARDINAL_KINDS: &[&str] = &[
    "bundles",
    "changewindows",
    "metricchecks",
    "pipelines",
    "policygates",
];

/// What whoever writes gates writes beside them.
const GATE_PARTS: &[&str] = &["gateexceptions", "httpchecks", "imagetrusts"];

const WORKLOADS: [(&str, &[&str]); 4] = [
    ("", &["pods", "podtemplates", "replicationcontrollers"]),
    (
        "apps",
        &["daemonsets", "deployments", "replicasets", "statefulsets"],
    ),
    ("batch", &["cronjobs", "jobs"]),
    ("argoproj.io", &["rollouts"]),
];

/// The workloads that have the subresource `scale`.
const SCALED: [(&str, &str); 5] = [
    ("", "replicationcontrollers"),
    ("apps", "deployments"),
    ("apps", "replicasets"),
    ("apps", "statefulsets"),
    ("argoproj.io", "rollouts"),
];

pub fn resources() -> Resources {
    Resources {
        name: "base",
        crds: vec![
            crd::<kardinal::Bundle>(),
            crd::<kardinal::ChangeWindow>(),
            crd::<kardinal::MetricCheck>(),
            crd::<kardinal::Pipeline>(),
            crd::<kardinal::PolicyGate>(),
            crd::<tidegate::approval::Approval>(),
            crd::<tidegate::approval::PendingChange>(),
            crd::<tidegate::published::ClusterFacts>(),
            crd::<tidegate::published::NamespaceFacts>(),
            crd::<tidegate::GateException>(),
            crd::<tidegate::GateOverride>(),
            crd::<tidegate::ImageTrust>(),
            crd::<tidegate::HttpCheck>(),
            crd::<tidegate::ReleaseHistory>(),
            crd::<tidegate::record::RecordBatch>(),
            crd::<tidegate::record::RecordPage>(),
        ],
        evaluator_rules: evaluator_rules(),
        controller_rules: controller_rules(),
        roles: [
            roles(),
            freeze_role::objects(read_settings()).into(),
            readers::roles(),
        ]
        .concat(),
        validators: validators(),
        mutators: mutators(),
    }
}

fn read_our_kinds() -> Vec<Value> {
    vec![
        allow(kardinal::GROUP, KARDINAL_KINDS, READ),
        allow(tidegate::GROUP, GATE_PARTS, READ),
        allow(
            tidegate::GROUP,
            &["gateoverrides", "approvals", "releasehistories"],
            READ,
        ),
    ]
}

/// Where the command line finds the install's settings, such as its policy namespaces.
fn read_settings() -> Vec<Value> {
    let get = |group, resource, name| {
        let mut rule = allow(group, &[resource], &["get"]);
        rule["resourceNames"] = json!([name]);
        rule
    };
    vec![
        get(
            "admissionregistration.k8s.io",
            "validatingwebhookconfigurations",
            NAME,
        ),
        get("apps", "deployments", WEBHOOK),
    ]
}

fn read_facts() -> Vec<Value> {
    let mut rules = read_our_kinds();
    rules.push(allow("", &["namespaces"], READ));
    rules
}

fn evaluator_rules() -> Vec<Value> {
    let mut rules = read_facts();
    rules.push(allow(
        "authorization.k8s.io",
        &["subjectaccessreviews"],
        &["create"],
    ));
    rules.push(record::evaluator_rule());
    // To tell a Pod that calls the webhook from the API server.
    rules.push(allow("", &["pods"], &["list"]));
    // A write to `scale` does not show the template that it starts, nor a Helm release what it replaces.
    rules.extend(WORKLOADS.map(|(group, resources)| allow(group, resources, &["get"])));
    rules.push(allow("", &["configmaps"], &["get"]));
    rules
}

fn controller_rules() -> Vec<Value> {
    let statuses = [
        "changewindows/status",
        "metricchecks/status",
        "policygates/status",
    ];
    // The audit installs these where they are absent.
    let mut definitions = allow(
        "apiextensions.k8s.io",
        &["customresourcedefinitions"],
        &["get", "create", "patch"],
    );
    definitions["resourceNames"] = json!(openreports::DEFINITIONS);
    let mut rules = read_facts();
    rules.extend(readers::controller_rules());
    rules.extend(WORKLOADS.map(|(group, resources)| allow(group, resources, READ)));
    rules.extend([
        allow("apps", &["controllerrevisions"], READ),
        allow("", &["configmaps", "secrets"], &["get"]),
        allow(kardinal::GROUP, &statuses, &["update", "patch"]),
        allow(
            tidegate::GROUP,
            &["httpchecks/status"],
            &["update", "patch"],
        ),
        allow(
            tidegate::GROUP,
            &["releasehistories"],
            &["create", "update", "patch", "delete"],
        ),
        allow("events.k8s.io", &["events"], &["create", "patch"]),
        allow(
            openreports::GROUP,
            &["reports"],
            &[READ, &["create", "update", "delete"]].concat(),
        ),
        definitions,
    ]);
    rules.extend(record::controller_rules());
    rules.extend([
        allow(tidegate::GROUP, &["approvals"], &["delete"]),
        allow(
            tidegate::GROUP,
            &["pendingchanges"],
            &["list", "create", "patch", "delete"],
        ),
    ]);
    rules
}

fn roles() -> Vec<Value> {
    let manage = [READ, WRITE].concat();
    let team_kinds = ["bundles", "metricchecks", "pipelines", "policygates"];
    let policy_kinds = ["changewindows", "metricchecks", "policygates"];
    // The audit lists every workload kind, and `view` itself has all but this one.
    let read_reports = vec![
        allow(openreports::GROUP, &["reports"], READ),
        allow("", &["podtemplates"], READ),
        record::view_rule(),
    ];
    let break_glass = [READ, &["create", "delete"]].concat();
    vec![
        role(
            "tidegate-view",
            &["view"],
            &[read_our_kinds(), read_settings(), read_reports].concat(),
        ),
        role(
            "tidegate-edit",
            &["edit", "admin"],
            &[
                allow(kardinal::GROUP, &team_kinds, WRITE),
                allow(tidegate::GROUP, GATE_PARTS, WRITE),
            ],
        ),
        role(
            "tidegate-policy-admin",
            &[],
            &[
                vec![allow(kardinal::GROUP, &policy_kinds, &manage)],
                vec![allow(tidegate::GROUP, GATE_PARTS, &manage)],
                read_settings(),
            ]
            .concat(),
        ),
        role(
            "tidegate-break-glass",
            &[],
            &[allow(tidegate::GROUP, &["gateoverrides"], &break_glass)],
        ),
        // It cannot delete, or one approver could remove another's rejection.
        role(
            "tidegate-approver",
            &[],
            &[
                allow(
                    tidegate::GROUP,
                    &["approvals"],
                    &["create", "get", "list", "watch"],
                ),
                allow(tidegate::GROUP, &["imagetrusts", "pendingchanges"], READ),
            ],
        ),
        role(
            "tidegate-assign",
            &[],
            &[allow("", &["namespaces"], &[keys::ASSIGN_VERB])],
        ),
    ]
}

fn validators() -> Vec<Hook> {
    let path = "/validate";
    let mut workloads = workloads(path, POD_SPEC_CHANGED);
    workloads
        .rules
        .push(writes("", &["pods/ephemeralcontainers"]));
    workloads.takes_extra_kinds = true;
    workloads.match_conditions.push(neighbours::not_a_solver());
    let mut own = our_kinds(path, KARDINAL_KINDS);
    own.rules
        .push(writes(tidegate::GROUP, &["httpchecks", "imagetrusts"]));
    // Both subresources of a Namespace can change its metadata.
    let namespaces = ["namespaces", "namespaces/finalize", "namespaces/status"];
    vec![
        workloads,
        own,
        Hook {
            name: "namespaces.tidegate.io",
            path,
            rules: vec![writes("", &namespaces)],
            match_conditions: vec![condition("our-keys-changed", &our_keys_changed())],
            ..Hook::default()
        },
        // A rule on `pods` matches no subresource.
        Hook {
            name: "resize.tidegate.io",
            path,
            rules: vec![writes("", &["pods/resize"])],
            skips_exempt_users: true,
            skips_exempt_namespaces: true,
            fails_open: true,
            ..Hook::default()
        },
        scale(path),
        configuration::helm_releases(),
        configuration::config_maps(),
        record::deletions(path),
        neighbours::reserved_names(path),
        neighbours::experiments(path),
        neighbours::rollout_status(path),
    ]
}

/// The scaling that may start a staged template: from zero, or up in a kind that can keep old pods.
fn scale(path: &'static str) -> Hook {
    let may_start = "object.?spec.?replicas.orValue(0) > oldObject.?spec.?replicas.orValue(0) \
        && (oldObject.?spec.?replicas.orValue(0) == 0 \
        || !(request.resource.resource in ['deployments', 'rollouts']))";
    let by_hand = "request.userInfo.username \
        != 'system:serviceaccount:kube-system:horizontal-pod-autoscaler'";
    let rule = |(group, resource)| writes(group, &[&format!("{resource}/scale")]);
    Hook {
        name: "scale.tidegate.io",
        path,
        rules: SCALED.map(rule).into(),
        match_conditions: vec![
            condition("may-start-a-template", may_start),
            condition("not-the-autoscaler", by_hand),
        ],
        skips_exempt_users: true,
        skips_exempt_namespaces: true,
        fails_open: true,
        ..Hook::default()
    }
}

fn mutators() -> Vec<Hook> {
    let path = "/mutate";
    // An edit of a Pod's stamps is undone here, since the validator does not see it.
    let pod_changed = format!("{POD_SPEC_CHANGED} || {}", our_keys_changed());
    let mut workloads = workloads(path, &pod_changed);
    workloads
        .match_conditions
        .push(condition("not-applied-again", &not_applied_again()));
    vec![
        workloads,
        our_kinds(path, &["bundles", "policygates"]),
        pin_pods(),
    ]
}

/// Gives a new Pod the digests of its template. Controllers are exempt users, and it is for them.
fn pin_pods() -> Hook {
    let has_pins = format!(
        "object.metadata.?annotations[?'{}'].hasValue()",
        keys::DIGESTS
    );
    Hook {
        name: "pins.tidegate.io",
        path: "/pin-pod",
        rules: vec![creates("", &["pods"])],
        match_conditions: vec![condition("has-pins", &has_pins)],
        skips_exempt_namespaces: true,
        ..Hook::default()
    }
}

/// CEL that is false when a stamped workload is written back as it is, as GitOps tools do all day.
///
/// A mutator that is not called is not called again after a later one has changed the template. So
/// a workload with pins always goes to ours, which would have to pin that one's images.
fn not_applied_again() -> String {
    let (stamp, pins) = (keys::WORKLOAD, keys::DIGESTS);
    format!(
        "oldObject == null || !object.?spec.?template.hasValue() \
         || object.spec.template.?metadata.?annotations[?'{pins}'].hasValue() \
         || !object.metadata.?annotations[?'{stamp}'].hasValue() \
         || ['annotations', 'labels', 'ownerReferences'].exists(field, \
         object.metadata[?field] != oldObject.metadata[?field]) \
         || object.spec != oldObject.spec"
    )
}

const POD_SPEC_CHANGED: &str = "request.kind.kind != 'Pod' || request.kind.group != '' \
    || oldObject == null || object.spec != oldObject.spec";

/// False for a write that only lets a deletion finish, as in the policy's `finishes_deletion`.
/// The stored object is asked whether it is being deleted, because the sender writes the new one.
const NOT_FINISHING_DELETION: &str = "oldObject == null \
    || !has(oldObject.metadata.deletionTimestamp) \
    || (size(object.metadata.?finalizers.orValue([])) > 0 \
    || size(oldObject.metadata.?finalizers.orValue([])) == 0) \
    && ([object, oldObject].exists(side, side.exists(field, \
    !(field in ['metadata', 'status']) && object[?field] != oldObject[?field])) \
    || ['labels', 'annotations'].exists(map, object.metadata[?map] != oldObject.metadata[?map]))";

/// The match conditions by which other controllers carry on, whatever the rules say.
pub fn controllers_left_alone() -> [Value; 3] {
    [
        condition("not-finishing-a-deletion", NOT_FINISHING_DELETION),
        neighbours::not_argo_rollouts(),
        neighbours::not_a_solver(),
    ]
}

fn workloads(path: &'static str, pod_changed: &str) -> Hook {
    Hook {
        name: "workloads.tidegate.io",
        path,
        rules: WORKLOADS
            .map(|(group, resources)| writes(group, resources))
            .into(),
        match_conditions: vec![
            condition("not-finishing-a-deletion", NOT_FINISHING_DELETION),
            condition("not-an-unchanged-pod", pod_changed),
            neighbours::not_argo_rollouts(),
        ],
        skips_exempt_users: true,
        skips_exempt_namespaces: true,
        ..Hook::default()
    }
}

/// The webhook for Tidegate's own kinds.
///
/// No user and no namespace is exempt. Finalizers and owners can change while we are down,
/// but a finalizer does not make an immutable spec editable. ReleaseHistory is left to RBAC,
/// so that the controller never waits on the webhook.
fn our_kinds(path: &'static str, kardinal_kinds: &[&str]) -> Hook {
    let changed = "oldObject == null || object.?spec != oldObject.?spec \
        || object.metadata.?labels != oldObject.metadata.?labels \
        || object.metadata.?annotations != oldObject.metadata.?annotations";
    Hook {
        name: "kinds.tidegate.io",
        path,
        rules: vec![
            writes(kardinal::GROUP, kardinal_kinds),
            writes(
                tidegate::GROUP,
                &["approvals", "gateexceptions", "gateoverrides"],
            ),
        ],
        match_conditions: vec![condition("content-changed", changed)],
        ..Hook::default()
    }
}

/// CEL that is true when a `tidegate.io/` label or annotation is set, changed or removed.
fn our_keys_changed() -> String {
    let prefix = keys::PREFIX;
    format!(
        "[[object, oldObject], [oldObject, object]].exists(pair, pair[0] != null \
         && ['labels', 'annotations'].exists(map, map in pair[0].metadata \
         && pair[0].metadata[map].exists(key, key.startsWith('{prefix}') \
         && (pair[1] == null || pair[1].metadata[?map][?key] != pair[0].metadata[?map][?key]))))"
    )
}
