//! Targeting, rollout and status, with simulated agents.

use serde_json::{Value, json};

use super::estate::{Estate, files, fleet};
use crate::support::fixtures::With;
use crate::support::{self, Run, eventually_eq, until};

#[test]
fn an_update_goes_partition_by_partition_and_a_broken_one_stops() {
    let sandbox = support::shared();
    let estate = Estate::new(sandbox);
    estate.add(&["a", "b"], json!({"ring": "canary"}));
    estate.add(&["c"], json!({"ring": "rest"}));
    estate.add(&["stray"], json!({}));
    let ring = |name| json!({"name": name, "maxUnavailable": 1, "clusterSelector": {"matchLabels": {"ring": name}}});
    estate.start(json!({"rolloutStrategy": {"partitions": [ring("canary"), ring("rest")]}}));
    estate.await_released("a b");
    estate.succeed(&["a", "b"]);
    estate.await_released("a b c");
    estate.succeed(&["c"]);
    let status = estate.await_status("bundles/web", "/display/readyClusters", "3/4");
    let warning = &status["conditions"][1];
    assert_eq!(warning["reason"], "NoPartition");
    assert!(
        warning["message"].as_str().unwrap().ends_with("/stray"),
        "{warning}"
    );
    assert_eq!(status["resourceKey"][0]["kind"], "Deployment");

    estate.change(json!({"resources": files("broken")}));
    assert_eq!(estate.released(), "a");
    let failure =
        json!([{"type": "Ready", "status": "False", "message": "web cannot pull its image"}]);
    estate.report(
        &estate.deployments()["a"],
        json!({"ready": false, "conditions": failure}),
    );
    let status = estate.await_status("bundles/web", "/conditions/0/message", "NotReady(1)");
    assert_eq!(
        (&status["unavailable"], &status["unavailablePartitions"]),
        // The second partition lags too, since none of its clusters has the update.
        (&json!(1), &json!(2))
    );
    assert_eq!(estate.released(), "a");
    let line = format!("fleet status web -n {} -o json", estate.tenant.namespace);
    let rows = sandbox.tidegate(&line).run().ok().json();
    let gist = |row: &Value| json!([row["cluster"], row["state"], row["message"]]);
    assert_eq!(
        Value::from_iter(rows.as_array().unwrap().iter().map(gist)),
        json!([
            ["a", "NotReady", "web cannot pull its image"],
            ["b", "OutOfSync", "waiting for its turn"],
            ["c", "OutOfSync", "waiting for its turn"],
            ["stray", "Pending", "in no partition"],
        ])
    );

    let broken = estate.content();
    estate.change(json!({"resources": files("mended")}));
    assert_eq!(estate.released(), "a");
    estate.succeed(&["a"]);
    estate.await_released("a b c");
    until("the unused Content to go", || !estate.has_content(&broken));
    assert!(estate.has_content(&estate.content()));
}

#[test]
fn a_fix_passes_a_single_canary_to_reach_a_cluster_that_is_down() {
    let estate = Estate::new(support::shared());
    estate.add(&["a", "b"], json!({}));
    let partitions = ["a", "b"].map(|name| json!({"name": name, "clusterName": name}));
    estate.start(json!({"rolloutStrategy": {"maxUnavailable": 1, "partitions": partitions}}));
    estate.await_released("a");
    estate.succeed(&["a"]);
    estate.await_released("a b");
    estate.report(&estate.deployments()["b"], json!({"ready": false}));

    estate.change(json!({"resources": files("the-fix")}));
    assert_eq!(estate.released(), "a");
    estate.succeed(&["a"]);
    estate.await_released("a b");
}

#[test]
fn clusters_come_and_go_with_groups_labels_and_mappings() {
    let sandbox = support::shared();
    let (estate, other) = (Estate::new(sandbox), Estate::new(sandbox));
    let targeted = |wanted: &str| {
        eventually_eq("the targeted clusters", wanted, || {
            Vec::from_iter(estate.deployments().into_keys()).join(" ")
        });
    };
    estate.add(&["a", "b", "c"], json!({"tier": "edge"}));
    other.add(&["far"], json!({}));
    let group = fleet(
        "ClusterGroup",
        "edge",
        json!({"selector": {"matchLabels": {"tier": "edge"}}}),
    );
    estate.create("clustergroups", &group);
    estate.start(
        json!({"resources": files("come-and-go"), "defaultNamespace": "web", "targets": [
            {"clusterName": "c", "doNotDeploy": true},
            {"clusterName": "far", "defaultNamespace": "remote"},
            {"clusterGroup": "edge"},
        ]}),
    );
    targeted("a b");

    let mapping = json!({"apiVersion": "fleet.cattle.io/v1alpha1", "kind": "BundleNamespaceMapping",
        "metadata": {"name": "far"}, "bundleSelector": {},
        "namespaceSelector": {"matchLabels": {"shared-with": estate.tenant.namespace}}});
    estate.create("bundlenamespacemappings", &mapping);
    let label = |change: &str| {
        let line = format!(
            "label namespace {} shared-with{change}",
            other.tenant.namespace
        );
        sandbox.kubectl(&line).ok();
    };
    label(&format!("={}", estate.tenant.namespace));
    estate.await_status("bundles/web", "/summary", "tidegate.io/accept-bundles-from");
    targeted("a b");
    let consent = |change: &str| {
        let namespace = &other.tenant.namespace;
        let line =
            format!("annotate namespace {namespace} tidegate.io/accept-bundles-from{change}");
        sandbox.kubectl(&line).ok();
    };
    consent(&format!("=elsewhere,{}", estate.tenant.namespace));
    targeted("a b far");
    let place = |cluster: &str| {
        estate.deployments()[cluster]["spec"]["options"]["defaultNamespace"].clone()
    };
    assert_eq!([place("a"), place("far")], ["web", "remote"]);

    // Two Bundles of one name cannot share a cluster, and the first keeps it.
    other.start(json!({}));
    other.await_status(
        "bundles/web",
        "/conditions/0/message",
        "has this name on the cluster",
    );
    other.delete("bundles/web");

    // Without consent, as after an upgrade, the cluster keeps what it has and gets nothing new.
    let given = estate.deployments()["far"]["spec"].clone();
    consent("-");
    estate.await_status("bundles/web", "/summary", "tidegate.io/accept-bundles-from");
    estate.change(json!({"resources": files("unasked")}));
    assert_eq!(estate.released(), "a b");
    assert_eq!(estate.deployments()["far"]["spec"], given);

    label("-");
    estate.patch(
        "clusters/b",
        json!({"metadata": {"labels": {"tier": "core"}}}),
    );
    targeted("a");
    let content = estate.content();
    assert!(estate.has_content(&content));
    estate.delete("bundles/web");
    targeted("");
    until("the Content to go", || !estate.has_content(&content));
}

#[test]
fn a_pause_stages_an_update_and_keeps_what_runs() {
    let sandbox = support::shared();
    let estate = Estate::new(sandbox);
    estate.add(&["a", "b"], json!({}));
    estate.start(json!({"resources": files("before-the-pause")}));
    estate.await_released("a b");
    estate.succeed(&["a", "b"]);
    let first = estate.content();

    // What only concerns drift is no update.
    let id = |cluster: &str| estate.deployments()[cluster]["spec"]["deploymentID"].clone();
    let before = id("a");
    estate.change(json!({"correctDrift": {"enabled": true}}));
    assert_eq!(
        estate.deployments()["a"]["spec"]["options"]["correctDrift"]["enabled"],
        true
    );
    assert_eq!(id("a"), before);

    estate.patch("clusters/b", json!({"spec": {"paused": true}}));
    until("the pause", || {
        estate.deployments()["b"]["spec"]["paused"] == true
    });
    estate.change(json!({"resources": files("2")}));
    assert_eq!(estate.released(), "a");
    estate.await_status(
        "clusters/b",
        "/conditions",
        "OutOfSync(1) [Bundle web: paused]",
    );
    assert!(estate.has_content(&first));

    estate.change(json!({"paused": true, "resources": files("3")}));
    assert_eq!(estate.released(), "");
    estate.patch("clusters/b", json!({"spec": {"paused": false}}));
    estate.change(json!({"paused": false}));
    estate.await_released("a b");
}

#[test]
fn clusters_and_groups_sum_up_their_deployments() {
    let sandbox = support::shared();
    let estate = Estate::new(sandbox);
    estate.add(&["a", "b"], json!({}));
    estate.create(
        "clustergroups",
        &fleet("ClusterGroup", "all", json!({"selector": {}})),
    );
    estate.start(json!({}));
    estate.await_released("a b");
    estate.succeed(&["a"]);
    let drift = json!({"nonModified": false, "resourceCounts": {"ready": 0, "missing": 1},
        "modifiedStatus": [{"kind": "Deployment", "namespace": "default", "name": "web", "missing": true}]});
    estate.report(&estate.deployments()["b"], drift);

    let message = "Modified(1) [Bundle web: Deployment default/web is missing]";
    let status = estate.await_status("clusters/b", "/conditions", message);
    assert_eq!(
        status["display"],
        json!({"readyBundles": "0/1", "state": "WaitCheckIn"})
    );
    let heartbeat = json!({"status": {"agent": {"lastSeen": "2026-01-01T00:00:00Z"}}});
    estate.patch("clusters/b/status", heartbeat);
    estate.await_status("clusters/b", "/display/state", "Modified");

    let status = estate.await_status("clustergroups/all", "/display/state", "Modified");
    assert_eq!(status["nonReadyClusters"], json!(["b"]));
    assert_eq!(status["display"]["readyClusters"], "1/2");
    let counts =
        ["desiredReady", "ready", "missing"].map(|it| status["resourceCounts"][it].clone());
    assert_eq!(counts, [2, 1, 1]);
    assert_eq!(status["conditions"][1]["type"], "Processed");
}

#[test]
fn a_bad_shape_and_an_idle_field_are_refused() {
    let sandbox = support::shared();
    let team = sandbox.tenant("shapes");
    let bundle = |spec| team.dry_run(&fleet("Bundle", "web", spec));
    bundle(json!({"rolloutStrategy": {"maxUnavailable": "half"}}))
        .denied(&["spec.rolloutStrategy.maxUnavailable: must be a number"]);
    bundle(json!({"dependsOn": [{}]})).denied(&["spec.dependsOn[0]: needs name or selector"]);
    bundle(json!({"targets": [{}]})).warned(&["spec.targets[0] matches no cluster"]);
    bundle(json!({"targets": [{"deleteNamespace": true}]}))
        .denied(&["spec.targets[0].deleteNamespace: has no effect"]);
    team.dry_run(&fleet("Cluster", &"x".repeat(64), json!({})))
        .denied(&["metadata.name: must be a label value"]);
    let mut bare = fleet("Cluster", "bare", json!({})).labelled("tier", "edge");
    bare.as_object_mut().unwrap().remove("spec");
    team.dry_run(&bare).ok();
}

#[test]
fn each_cluster_gets_its_own_values_and_a_missing_key_changes_nothing() {
    let sandbox = support::shared();
    let estate = Estate::new(sandbox);
    estate.add(&["a"], json!({"region": "north", "zone": "one"}));
    estate.add(&["b"], json!({"region": "south"}));
    estate.start(
        json!({"helm": {"values": {"place": "${ .ClusterName }-${ .ClusterLabels.region }"}}}),
    );
    estate.await_released("a b");
    let values =
        |cluster: &str| estate.deployments()[cluster]["spec"]["options"]["helm"]["values"].clone();
    assert_eq!(
        [values("a"), values("b")],
        [json!({"place": "a-north"}), json!({"place": "b-south"})]
    );

    let before = estate.deployments();
    estate.change(json!({"targets": [{"clusterName": "b"}], "helm": {"values": {"zone": "${ .ClusterLabels.zone }"}}}));
    let status = estate.await_status("bundles/web", "/conditions/0/reason", "Invalid");
    let message = status["conditions"][0]["message"].as_str().unwrap();
    assert!(message.contains("cluster b: helm.values.zone"), "{message}");
    assert_eq!(estate.deployments(), before);
    estate.change(json!({"keepResources": true}));
    eventually_eq("a Bundle with a fault to pass that on", true, || {
        estate.deployments()["a"]["spec"]["stagedOptions"]["keepResources"].clone()
    });

    estate.patch(
        "clusters/b",
        json!({"metadata": {"labels": {"zone": "2.0"}}}),
    );
    eventually_eq("the mended values", "2.0", || values("b")["zone"].clone());
    estate.await_released("b");
}
