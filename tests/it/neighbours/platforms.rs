//! AKS, GKE and OpenShift.

use serde_json::{Value, json};

use super::{cluster_wide, role};
use crate::support::fixtures::{With, deployment, object};
use crate::support::{Run, scratch, shared, tidegate, unique};

fn namespace(name: &str) -> Value {
    object("v1", "Namespace", name, json!({}))
}

#[test]
fn the_platforms_namespaces_are_exempt() {
    let sandbox = shared();
    let shop = sandbox.tenant("shop");
    let freeze = shop.freeze();
    let cart = deployment("cart", "cart:1");
    let folder = scratch();
    let file = folder.path().join("cart.json");
    std::fs::write(&file, cart.to_string()).unwrap();
    for (stem, is_exempt) in [
        ("openshift-dns", true),
        ("gke-managed-cim", true),
        ("my-openshift", false),
    ] {
        let tenant = sandbox.tenant_in(stem, &shop.environment);
        let check = format!("check --cluster -n {} -f", tenant.namespace);
        let checked = tenant.tidegate(&check).arg(&file).run();
        if is_exempt {
            tenant.dry_run(&cart).ok();
            checked.ok();
        } else {
            tenant.dry_run(&cart).denied(&[&freeze]);
            checked.exits(1);
        }
    }
}

#[test]
fn a_tenant_cannot_take_a_name_that_is_trusted() {
    let sandbox = shared();
    let shop = sandbox.tenant("shop");
    let rights = role(sandbox, &[""], &["namespaces"]);
    let tenant = cluster_wide(sandbox, &shop, &unique("founder"), &rights);
    let create = "create --dry-run=server";
    tenant.send(create, &namespace(&unique("team"))).ok();
    let generated = namespace("").with("/metadata/generateName", "openshift-");
    let names = [
        "openshift-mine",
        "gke-managed-mine",
        "gmp-system",
        "cert-manager",
        "argo-rollouts",
    ];
    for reserved in names.map(namespace).iter().chain([&generated]) {
        (tenant.send(create, reserved)).denied(&["reserved name needs the verb assign"]);
    }

    sandbox.send(create, &namespace("openshift-mine")).ok();
    let operator = "system:serviceaccount:openshift-operators:installer";
    let operator = cluster_wide(sandbox, &shop, operator, &rights);
    operator.send(create, &namespace("openshift-logging")).ok();
    // OpenShift creates a tenant's project as a cluster administrator.
    let project = |name| namespace(name).annotated("openshift.io/requester", "developer");
    (sandbox.send(create, &project("gmp-system"))).denied(&["cannot be requested as a project"]);
    sandbox.send(create, &project("team-project")).ok();
}

/// The chart is held to the same output by the tests of installing.
#[test]
fn the_manifests_suit_aks_and_openshift() {
    let printed = tidegate().args(["manifests", "--enable=fleet"]).run();
    let objects: Vec<Value> = serde_saphyr::from_multiple(&printed.ok().stdout).unwrap();
    let with = |field: &'static str| {
        objects
            .iter()
            .filter(move |object| object.pointer(field).is_some())
    };
    assert_eq!(with("/webhooks").count(), 2);
    for configuration in with("/webhooks") {
        assert_eq!(
            configuration["metadata"]["annotations"]["admissions.enforcer/disabled"],
            "true"
        );
    }
    assert_eq!(with("/spec/template").count(), 3);
    for deployment in with("/spec/template") {
        let pod = &deployment["spec"]["template"]["spec"];
        assert_eq!(pod["securityContext"]["runAsNonRoot"], true);
        for fixed in ["runAsUser", "runAsGroup", "fsGroup"] {
            assert!(!pod.to_string().contains(fixed), "{fixed}: {pod}");
        }
        // Whichever user the pod is given must be able to read its Secrets.
        let volumes = pod["volumes"].as_array().unwrap().iter();
        for mode in volumes.filter_map(|volume| volume["secret"]["defaultMode"].as_u64()) {
            assert_eq!(mode, 0o444);
        }
    }
}
