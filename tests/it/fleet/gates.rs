//! Gates on each cluster's environment, and on Fleet's Bundles themselves.

use serde_json::json;

use super::estate::{Estate, await_gate, files, fleet};
use crate::serving::rig::{FROM_FILES, Files, OPEN, Rig, creation, policies};
use crate::support::fixtures::{self, With};
use crate::support::{self, Run, Sandbox, unique};

const ENVIRONMENT: &str = "tidegate.io/environment";

/// The cluster `a-prod` is in the tenant's environment, and `b-dev` in another.
fn prod_and_dev(sandbox: &Sandbox) -> Estate<'_> {
    let estate = Estate::new(sandbox);
    estate.add(&["a-prod"], json!({ENVIRONMENT: estate.tenant.environment}));
    estate.add(&["b-dev"], json!({ENVIRONMENT: unique("dev")}));
    estate
}

#[test]
fn a_freeze_holds_prod_while_dev_goes_on_and_prod_resumes_by_itself() {
    let sandbox = support::shared();
    let estate = prod_and_dev(sandbox);
    let freeze = estate.tenant.freeze();
    await_gate(sandbox, &freeze);
    // With room for one, a held cluster that took it would stop the other.
    estate.start(json!({"rolloutStrategy": {"maxUnavailable": 1}}));
    estate.await_released("b-dev");
    estate.succeed(&["b-dev"]);
    let status = estate.await_status("bundles/web", "/display/readyClusters", "1/2");
    assert_eq!(status["conditions"][0]["reason"], "HeldByGate");
    assert_eq!(status["summary"]["pending"], 1);
    estate.tenant.lift(&freeze);
    estate.await_released("a-prod b-dev");
    estate.succeed(&["a-prod"]);
    estate.await_status("bundles/web", "/display/readyClusters", "2/2");

    let freeze = estate.tenant.freeze();
    await_gate(sandbox, &freeze);
    estate.change(json!({"resources": files("2")}));
    assert_eq!(estate.released(), "b-dev");
    let message = format!("held by {freeze}: Deploys are frozen");
    let status = estate.await_status("bundles/web", "/conditions/0/message", &message);
    let (namespace, environment) = (&estate.tenant.namespace, &estate.tenant.environment);
    let clusters = [format!("{namespace}/a-prod")];
    let message = format!(
        "{message}; an override can open it: tidegate override -n {namespace} --app web --gate {freeze} --reason TEXT"
    );
    assert_eq!(
        status["held"],
        json!([{"environment": environment, "message": message, "count": 1, "clusters": clusters}])
    );
    let shown = sandbox
        .tidegate(&format!("fleet status -n {namespace}"))
        .run();
    shown
        .ok()
        .prints(&["a-prod", environment, "OutOfSync", &message]);

    estate.succeed(&["b-dev"]);
    estate.tenant.lift(&freeze);
    estate.await_released("a-prod b-dev");
    estate.succeed(&["a-prod"]);
    let status = estate.await_status("bundles/web", "/conditions/0/status", "True");
    assert!(status["held"].is_null(), "{status}");
}

#[test]
fn a_freeze_holds_a_removal_too() {
    let sandbox = support::shared();
    let estate = prod_and_dev(sandbox);
    let left = || Vec::from_iter(estate.deployments().into_keys());
    let untarget = || estate.change(json!({"targets": []}));
    let delete = || {
        _ = estate
            .tenant
            .kubectl("delete bundles.fleet.cattle.io web")
            .ok()
    };
    estate.start(json!({}));
    for remove in [&untarget as &dyn Fn(), &delete] {
        estate.change(json!({"targets": [{"clusterSelector": {}}]}));
        estate.await_released("a-prod b-dev");
        let freeze = estate.tenant.freeze();
        await_gate(sandbox, &freeze);
        remove();
        support::eventually_eq("dev's to go", json!(["a-prod"]), || json!(left()));
        support::until("an Event that names the gate", || {
            let events = estate.tenant.get("events").to_string();
            events.contains(&format!("stays on it for now: held by {freeze}"))
        });
        let line = format!("fleet status -n {}", estate.tenant.namespace);
        (sandbox.tidegate(&line).run().ok()).prints(&["a-prod", "to be removed"]);
        estate.tenant.lift(&freeze);
        support::until("prod's to go", || left().is_empty());
    }
}

#[test]
fn the_freeze_command_knows_an_environment_that_only_a_cluster_is_in() {
    let sandbox = support::shared();
    let (estate, environment) = (Estate::new(sandbox), unique("edge"));
    estate.add(&["berlin"], json!({ENVIRONMENT: environment}));
    let line = format!("freeze -e {environment} --for 1h --reason x --dry-run");
    (sandbox.tidegate(&line).run().ok()).prints(&["covers 1 Fleet cluster", "/berlin"]);
}

#[test]
fn a_gate_that_opens_with_time_needs_no_other_change() {
    let sandbox = support::shared();
    let estate = prod_and_dev(sandbox);
    let opening = jiff::Timestamp::now() + jiff::SignedDuration::from_secs(8);
    let opening = format!("{opening:.0}");
    let expression = format!("now >= timestamp('{opening}')");
    let gate = estate.tenant.org_gate(
        "embargo",
        json!({"expression": expression, "recheckInterval": "2s"}),
    );
    await_gate(sandbox, &gate);
    estate.start(json!({}));
    estate.await_released("a-prod b-dev");
    assert!(jiff::Timestamp::now() >= opening.parse().unwrap());
}

#[test]
fn a_fleet_bundle_is_stamped_with_its_author() {
    let sandbox = support::shared();
    let estate = Estate::new(sandbox);
    let author =
        || estate.read("bundles/web")["metadata"]["annotations"]["tidegate.io/created-by"].clone();
    let forged = fleet("Bundle", "web", json!({})).annotated("tidegate.io/created-by", "boss");
    estate.create("bundles", &forged);
    assert_eq!(author(), "admin");
    estate.patch("bundles/web", json!({"metadata": forged["metadata"]}));
    assert_eq!(author(), "admin");

    let rig = Rig::embedded(&policies());
    rig.validate(&creation(OPEN, &forged))
        .denied(&["tidegate.io/created-by names \"boss\""]);
}

#[test]
fn with_the_module_off_a_rule_judges_the_real_fleets_bundles() {
    let spec = json!({"match": {"kinds": ["Bundle.fleet.cattle.io"]}, "message": "Name a ServiceAccount",
        "expression": "has(object.spec.serviceAccount)"});
    let rule =
        fixtures::rule("least-rights", spec).with("/metadata/namespace", support::POLICY_NAMESPACE);
    let rule = rule.labelled("kardinal.io/scope", "org");
    let start = |flag| {
        let rig = Rig::start(Files::new(std::slice::from_ref(&rule)), &[FROM_FILES, flag]);
        support::until("the webhook to be ready", || {
            rig.webhook.get("/readyz").0 == 200
        });
        rig
    };
    // A field that only the real Fleet knows.
    let theirs = fleet(
        "Bundle",
        "web",
        json!({"rolloutStrategy": {"fromALaterVersion": true}}),
    );
    let modest = theirs.clone().with("/spec/serviceAccount", "web");

    let off = start("--extra-kinds=Bundle.fleet.cattle.io");
    off.validate(&creation(OPEN, &theirs))
        .denied(&["least-rights", "Name a ServiceAccount"]);
    off.validate(&creation(OPEN, &modest)).allowed();

    let on = start("--enable=fleet");
    on.validate(&creation(OPEN, &modest))
        .denied(&["fromALaterVersion: unknown field"]);
    on.validate(&creation(OPEN, &fleet("Bundle", "web", json!({}))))
        .denied(&["least-rights"]);
}

#[test]
fn a_rule_sees_the_objects_as_the_cluster_would_get_them() {
    let sandbox = support::shared();
    let estate = prod_and_dev(sandbox);
    let rule = json!({"match": {"kinds": ["Deployment"]}, "message": "Pin the image",
        "expression": "object.spec.replicas > 0 && !release.images.exists(it, it.endsWith(':latest'))"});
    let rule = estate.tenant.org_gate("pinned", rule);
    await_gate(sandbox, &rule);
    estate.start(json!({"resources": files("latest"), "defaultNamespace": "shop"}));
    let status = estate.await_status("bundles/web", "/held/0/message", "Pin the image");
    assert!(
        status["held"][0]["message"]
            .to_string()
            .contains("shop/web"),
        "{status}"
    );
    assert_eq!(estate.released(), "b-dev");

    estate.change(json!({"resources": [{"name": "web.yaml", "content": "kind: ["}]}));
    estate.await_status(
        "bundles/web",
        "/held/0/message",
        "the gates cannot judge it: web.yaml",
    );
    let expiry = jiff::Timestamp::now() + jiff::SignedDuration::from_mins(30);
    let spec =
        json!({"reason": "only the agent can render it", "expiresAt": format!("{expiry:.0}")});
    let opening = fixtures::object("tidegate.io/v1alpha1", "GateOverride", "blind", spec);
    estate.tenant.apply(&opening).ok();
    estate.await_released("a-prod b-dev");
}
