//! Fleet's kinds. `edit` gains none of them, since a Bundle is applied with an agent's rights.

use serde_json::{Value, json};
use tidegate_api::fleet::{self, GROUP};
use tidegate_module::install::{Hook, READ, Resources, allow, condition, crd, role, writes};

/// What people write, and admission checks.
const AUTHORED: &[&str] = &[
    "bundlenamespacemappings",
    "bundles",
    "clustergroups",
    "clusters",
    "gitreporestrictions",
    "gitrepos",
    "helmapps",
    "helmops",
    "imagescans",
    "clusterregistrationtokens",
];

/// These hold an agent's secret, so `view` does not gain them.
const REQUESTS: &[&str] = &["clusterregistrations"];

/// These hold manifests or Helm values, Secrets among them, so `view` does not gain them either.
const WITH_SECRETS: &[&str] = &["bundles", "bundledeployments"];

pub(crate) fn resources() -> Resources {
    let viewed = [AUTHORED, &["bundledeployments"]].concat();
    // A mapping and a restriction have no spec. The garbage collector must never wait for us.
    let changed = "oldObject == null || !has(object.spec) || object.?spec != oldObject.?spec \
        || object.metadata.?labels != oldObject.metadata.?labels \
        || object.metadata.?annotations != oldObject.metadata.?annotations \
        || object.metadata.?ownerReferences != oldObject.metadata.?ownerReferences \
        && !(request.userInfo.username in ['system:kube-controller-manager', \
        'system:serviceaccount:kube-system:generic-garbage-collector'])";
    let hook = |path, kinds: &[&str]| Hook {
        name: "fleet.tidegate.io",
        path,
        rules: vec![writes(GROUP, kinds)],
        match_conditions: vec![condition("content-changed", changed)],
        ..Hook::default()
    };
    let mut without_secrets = viewed.clone();
    without_secrets.retain(|kind| !WITH_SECRETS.contains(kind));
    Resources {
        name: fleet::MODULE,
        crds: vec![
            crd::<fleet::Bundle>(),
            crd::<fleet::BundleDeployment>(),
            crd::<fleet::BundleNamespaceMapping>(),
            with_optional_spec(crd::<fleet::Cluster>()),
            with_optional_spec(crd::<fleet::ClusterGroup>()),
            crd::<fleet::Content>(),
            crd::<fleet::GitRepo>(),
            crd::<fleet::GitRepoRestriction>(),
            crd::<fleet::HelmApp>(),
            crd::<fleet::HelmOp>(),
            crd::<fleet::ImageScan>(),
            crd::<fleet::ClusterRegistration>(),
            with_optional_spec(crd::<fleet::ClusterRegistrationToken>()),
        ],
        evaluator_rules: Vec::new(),
        controller_rules: [controller_rules(), registration_rules()].concat(),
        roles: vec![
            role(
                "tidegate-fleet-view",
                &["view"],
                &[allow(GROUP, &without_secrets, READ)],
            ),
            role("tidegate-fleet-reader", &[], &[allow(GROUP, &viewed, READ)]),
            role(fleet::AGENT_ROLE, &[], &agent_rules()),
            role(
                fleet::REQUEST_ROLE,
                &[],
                &[allow(GROUP, REQUESTS, &["create"])],
            ),
            role(
                fleet::ANSWER_ROLE,
                &[],
                &[allow("", &["secrets"], &["get"])],
            ),
        ],
        validators: vec![hook("/validate", &[AUTHORED, REQUESTS].concat())],
        mutators: vec![hook(
            "/mutate",
            &["bundles", "gitrepos", "helmapps", "helmops"],
        )],
    }
}

fn controller_rules() -> Vec<Value> {
    let statuses = ["bundles/status", "clustergroups/status", "clusters/status"];
    vec![
        allow(GROUP, AUTHORED, READ),
        allow(GROUP, &["bundledeployments", "contents"], READ),
        allow(
            GROUP,
            &["bundledeployments"],
            &["create", "update", "patch", "delete"],
        ),
        allow(GROUP, &["contents"], &["create", "delete"]),
        allow(GROUP, &statuses, &["patch"]),
        allow(GROUP, &["gitrepos/status"], &["patch"]),
        allow(
            GROUP,
            &["bundles", "imagescans"],
            &["list", "create", "patch", "delete"],
        ),
        allow(
            GROUP,
            &["helmapps/status", "helmops/status", "imagescans/status"],
            &["patch"],
        ),
    ]
}

/// What an agent may do in its cluster's namespace.
fn agent_rules() -> Vec<Value> {
    vec![
        allow(GROUP, &["bundledeployments"], READ),
        allow(GROUP, &["bundledeployments/status"], &["patch"]),
    ]
}

/// What the controller needs in order to give tokens and agents their accounts and rights.
fn registration_rules() -> Vec<Value> {
    let rbac = "rbac.authorization.k8s.io";
    let named = |group, resource, verb, names: &[&str]| {
        let mut rule = allow(group, &[resource], &[verb]);
        rule["resourceNames"] = json!(names);
        rule
    };
    let roles = [fleet::AGENT_ROLE, fleet::ANSWER_ROLE, fleet::REQUEST_ROLE];
    let statuses = [
        "clusterregistrations/status",
        "clusterregistrationtokens/status",
    ];
    vec![
        allow(GROUP, REQUESTS, READ),
        allow(
            GROUP,
            &["clusterregistrations", "clusterregistrationtokens"],
            &["delete"],
        ),
        allow(GROUP, &statuses, &["patch"]),
        allow(GROUP, &["clusters"], &["create"]),
        allow(
            "",
            &["namespaces", "secrets", "serviceaccounts"],
            &["get", "create", "delete"],
        ),
        allow("", &["serviceaccounts/token"], &["create"]),
        named("", "configmaps", "get", &["kube-root-ca.crt"]),
        named(
            "apiextensions.k8s.io",
            "customresourcedefinitions",
            "get",
            &[fleet::DEPLOYMENT_CRD],
        ),
        allow(
            rbac,
            &["clusterrolebindings", "rolebindings", "roles"],
            &["get", "create"],
        ),
        allow(rbac, &["clusterroles"], &["get", "create", "patch"]),
        named(rbac, "clusterroles", "bind", &roles),
    ]
}

/// For a kind whose objects are often written with no spec at all.
fn with_optional_spec(mut crd: Value) -> Value {
    let schema = &mut crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
    json_patch::merge(schema, &json!({"required": null}));
    schema["properties"]["spec"]["default"] = json!({});
    crd
}
