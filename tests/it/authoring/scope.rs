//! Whether a kind is namespaced comes from discovery, a CRD or a table, and never from its name.

use serde_json::{Value, json};

use super::Folder;
use crate::support::fixtures::{With, crd, object};
use crate::support::{self, Run};

fn tenant_crd(group: &str) -> Value {
    crd(group, "v1", "Tenant").with("/spec/scope", "Cluster")
}

fn rule(kind: &str, expression: &str) -> Value {
    let spec = json!({"match": {"kinds": [kind]}, "expression": expression});
    object("kardinal.io/v1alpha1", "PolicyGate", "probe", spec)
}

#[test]
fn a_teams_rule_sees_a_namespaced_kind_whose_name_starts_with_cluster() {
    let folder = Folder::new();
    folder.write(
        "rule.yaml",
        rule("ClusterGroup", "false").with("/metadata/namespace", "shop"),
    );
    folder.write(
        "eu.yaml",
        object("fleet.cattle.io/v1alpha1", "ClusterGroup", "eu", json!({})),
    );
    let output = folder.run("check -f eu.yaml -p rule.yaml -n shop");
    output
        .exits(1)
        .prints(&["ClusterGroup shop/eu", "probe (team)"]);
}

#[test]
fn a_crd_counts_under_any_flag_and_in_a_test_file() {
    let folder = Folder::new();
    folder.write("crd.yaml", tenant_crd("example.com"));
    folder.write(
        "rule.yaml",
        rule("Tenant", "!has(object.metadata.namespace)"),
    );
    folder.write(
        "acme.yaml",
        object("example.com/v1", "Tenant", "acme", json!({})),
    );
    for (flags, namespace) in [
        ("", "default"),
        ("-f crd.yaml", ""),
        ("-p crd.yaml", ""),
        ("--old crd.yaml", ""),
    ] {
        let output = folder.run(&format!("check -f acme.yaml -p rule.yaml -o json {flags}"));
        let entries = output.exits(i32::from(!namespace.is_empty())).json();
        assert_eq!(entries[0]["namespace"], namespace, "{flags}");
    }

    let case = |allowed| json!({"name": "acme", "object": "acme.yaml", "expect": {"allowed": allowed, "gate": "probe"}});
    for (policies, case) in [
        (json!(["rule.yaml"]), case(false)),
        (json!(["rule.yaml", "crd.yaml"]), case(true)),
        (json!(["rule.yaml"]), case(true).with("/facts", "crd.yaml")),
    ] {
        folder.write("suite.yaml", json!({"policies": policies, "cases": [case]}));
        folder.run("test suite.yaml").ok().prints(&["1 passed"]);
    }
}

#[test]
fn a_cluster_tells_the_scope_and_gives_the_old_object_of_a_custom_kind() {
    let sandbox = support::shared();
    let (shop, folder) = (sandbox.tenant("shop"), Folder::new());
    let group = format!("{}.example.com", shop.namespace);
    shop.apply(&tenant_crd(&group)).ok();
    shop.kubectl(&format!(
        "wait --for condition=Established crd/tenants.{group}"
    ))
    .ok();
    let tenant = |size| {
        object(
            &format!("{group}/v1"),
            "Tenant",
            "acme",
            json!({"size": size}),
        )
    };
    shop.apply(&tenant(2)).ok();

    let grows = "oldObject == null || object.spec.size >= oldObject.spec.size";
    folder.write("rule.yaml", rule("Tenant", grows));
    for (size, status) in [(3, 0), (1, 1)] {
        folder.write("acme.yaml", tenant(size));
        let line = "check --cluster --extra-kinds Tenant -f acme.yaml -p rule.yaml -o json";
        let entries = folder
            .inside(shop.tidegate(line))
            .run()
            .exits(status)
            .json();
        assert_eq!(entries[0]["namespace"], "");
        assert_eq!(
            entries[0]["results"][0]["result"],
            ["pass", "fail"][status as usize]
        );
    }
}
