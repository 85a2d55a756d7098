//! What each shipped role, and `view` and `edit`, cannot read or cause.

use serde_json::Value;

use crate::support::{self, Sandbox, unique};

/// What gates and the controller take on trust, as `VERB RESOURCE GROUP`.
const TRUSTED: &[&str] = &[
    "patch metricchecks/status kardinal.io",
    "patch httpchecks/status tidegate.io",
    "patch changewindows/status kardinal.io",
    "patch policygates/status kardinal.io",
    "patch bundles/status kardinal.io",
    "patch pipelines/status kardinal.io",
    "patch promotionsteps/status kardinal.io",
    "create promotionsteps kardinal.io",
    "patch prstatuses/status kardinal.io",
    "create prstatuses kardinal.io",
    "create releasehistories tidegate.io",
    "patch releasehistories tidegate.io",
    "delete releasehistories tidegate.io",
    "create namespacefacts tidegate.io",
    "patch namespacefacts tidegate.io",
    "delete namespacefacts tidegate.io",
    "patch clusterfacts tidegate.io",
    "patch gateoverrides tidegate.io",
    "patch approvals tidegate.io",
    "delete approvals tidegate.io",
    "create pendingchanges tidegate.io",
    "patch pendingchanges tidegate.io",
    "patch keptnmetrics/status metrics.keptn.sh",
    "patch keptntasks/status lifecycle.keptn.sh",
    "patch keptntaskdefinitions/status lifecycle.keptn.sh",
    "patch keptnevaluations/status lifecycle.keptn.sh",
    "patch keptnworkloadversions/status lifecycle.keptn.sh",
    "patch keptnappversions/status lifecycle.keptn.sh",
    "patch keptnworkloadversions lifecycle.keptn.sh",
    "create keptnworkloadversions lifecycle.keptn.sh",
    "create keptnappversions lifecycle.keptn.sh",
    "patch keptnworkloads lifecycle.keptn.sh",
    "create keptnconfigs options.keptn.sh",
    "patch apps/status cd.wardn.space",
    "patch devstagingenvironments/status apps.example.com",
    "patch deployments/status apps",
    "patch jobs/status batch",
    "create bundles fleet.cattle.io",
    "create gitrepos fleet.cattle.io",
    "patch clusters fleet.cattle.io",
    "patch bundledeployments fleet.cattle.io",
    "get clusterregistrations fleet.cattle.io",
];

/// What only some roles are for.
const READ_SECRET: &str = "get secrets ";
const RUN_POD: &str = "create pods ";
const ACT_AS: &str = "impersonate serviceaccounts ";
const WRITE_GATE: &str = "create policygates kardinal.io";
const WRITE_WINDOW: &str = "create changewindows kardinal.io";
const OVERRIDE: &str = "create gateoverrides tidegate.io";
const APPROVE: &str = "create approvals tidegate.io";
const ASSIGN: &str = "assign namespaces ";
const REPORT: &str = "patch bundledeployments/status fleet.cattle.io";
const POWERS: [&str; 9] = [
    READ_SECRET,
    RUN_POD,
    ACT_AS,
    WRITE_GATE,
    WRITE_WINDOW,
    OVERRIDE,
    APPROVE,
    ASSIGN,
    REPORT,
];

fn powers_of(role: &str) -> &'static [&'static str] {
    match role {
        "edit" | "admin" => &[READ_SECRET, RUN_POD, ACT_AS, WRITE_GATE],
        "tidegate-edit" => &[WRITE_GATE],
        // An admission policy narrows the first to freezes.
        "tidegate-freeze" | "tidegate-policy-admin" => &[WRITE_GATE, WRITE_WINDOW],
        "tidegate-break-glass" => &[OVERRIDE],
        "tidegate-approver" => &[APPROVE],
        "tidegate-assign" => &[ASSIGN],
        tidegate_api::kindling::RUNNER_ROLE => &[RUN_POD],
        tidegate_api::fleet::AGENT_ROLE => &[REPORT],
        tidegate_api::fleet::ANSWER_ROLE => &[READ_SECRET],
        _ => &[],
    }
}

fn may(sandbox: &Sandbox, user: &str, namespace: &str, right: &str) -> bool {
    let [verb, path, group] = right.split(' ').collect::<Vec<_>>()[..] else {
        panic!("{right}")
    };
    sandbox.may(user, namespace, verb, path, group)
}

/// A role that is added later is tested too, and has no power until it is listed above.
#[test]
fn each_role_has_only_its_own_powers_and_writes_nothing_that_is_trusted() {
    let sandbox = support::shared();
    let shop = sandbox.tenant("roles");
    let name = |role: &Value| role["metadata"]["name"].as_str().unwrap().to_owned();
    let shipped = shop.list("clusterroles -l app.kubernetes.io/name=tidegate");
    let mut roles = Vec::from_iter(shipped.iter().map(name));
    roles.retain(|role| !["tidegate-controller", "tidegate-webhook"].contains(&role.as_str()));
    assert!(roles.len() >= 18, "{roles:?}");
    roles.extend(["view", "edit", "admin"].map(String::from));
    for role in roles {
        let user = unique("holder");
        shop.user(&user, &role);
        let rights = POWERS.iter().chain(TRUSTED).copied();
        let held = rights.filter(|right| may(sandbox, &user, &shop.namespace, right));
        assert_eq!(Vec::from_iter(held), powers_of(&role), "{role}");
    }
}

/// Without the subresource, whoever writes an object writes its status too.
#[test]
fn no_status_is_written_with_its_object() {
    let definitions = support::shared().list("crds -l app.kubernetes.io/name=tidegate");
    assert!(!definitions.is_empty());
    for definition in definitions {
        for version in definition["spec"]["versions"].as_array().unwrap() {
            let status = &version["schema"]["openAPIV3Schema"]["properties"]["status"];
            assert!(
                status.is_null() || !version["subresources"]["status"].is_null(),
                "{}",
                definition["metadata"]["name"]
            );
        }
    }
}
