//! Fleet's kinds: their defaults, names and shape checks.
#![allow(clippy::unwrap_used)]

use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use tidegate_api::fleet::*;

fn read<T: DeserializeOwned>(yaml: &str) -> T {
    serde_json::from_value(serde_saphyr::from_str::<Value>(yaml).unwrap()).unwrap()
}

fn cluster() -> Cluster {
    read(
        "{metadata: {namespace: fleet, name: a, labels: {env: prod, \
         management.cattle.io/cluster-display-name: Alpha}}, spec: {}}",
    )
}

fn options_for(spec: &str) -> Option<Value> {
    let group = |namespace, name, tier| {
        Arc::new(read(&format!(
            "{{metadata: {{namespace: {namespace}, name: {name}, labels: {{tier: {tier}}}}}, spec: {{selector: {{}}}}}}"
        )))
    };
    let groups = [
        group("fleet", "g", "edge"),
        group("fleet", "h", "core"),
        group("other", "i", "far"),
    ];
    let options = read::<BundleSpec>(spec).options_for(&Candidate::new(&cluster(), &groups));
    options.map(|options| json!(options))
}

#[test]
fn every_field_of_a_selection_must_hold() {
    for (selection, matches) in [
        ("", false),
        ("clusterSelector: {}", true),
        ("clusterName: Alpha", true),
        (
            "clusterName: a, clusterSelector: {matchLabels: {env: dev}}",
            false,
        ),
        (
            "clusterGroup: g, clusterGroupSelector: {matchLabels: {tier: edge}}",
            true,
        ),
        (
            "clusterGroup: g, clusterGroupSelector: {matchLabels: {tier: core}}",
            false,
        ),
        ("clusterGroup: i", false),
    ] {
        let found = options_for(&format!("targets: [{{{selection}}}]"));
        assert_eq!(found.is_some(), matches, "{selection}");
    }
}

#[test]
fn customizations_change_a_cluster_but_never_select_one() {
    let spec = |mode: &str, selected: &str, more: &str| {
        options_for(&format!(
            "{{targetCustomizationMode: {mode}, targetRestrictions: [{{clusterName: {selected}}}], targets: [
              {{clusterName: b, namespace: b, namespaceLabels: {{only: b}}}}, {{clusterSelector: {{}}, namespace: one}},
              {{clusterName: a, {more}}}, {{clusterName: {selected}}}]}}"
        ))
    };
    assert_eq!(
        spec("FirstMatch", "a", "namespace: two"),
        Some(json!({"namespace": "one"}))
    );
    assert_eq!(
        spec("AllMatches", "a", "namespace: two"),
        Some(json!({"namespace": "two"}))
    );
    assert_eq!(spec("AllMatches", "a", "doNotDeploy: true"), None);
    assert_eq!(spec("FirstMatch", "b", "namespace: two"), None);
}

#[test]
fn options_merge_and_only_some_change_the_id() {
    let mut options: Options = read(
        "{keepResources: true, yaml: {overlays: [a]}, correctDrift: {enabled: true, force: true},
          helm: {chart: c, values: {a: {b: 1, c: 2}, d: [1]}}, diff: {comparePatches: [{kind: K, jsonPointers: [/a]}]}}",
    );
    let id = options.deployment_id("s-1");
    options.merge(&read(
        "{deleteNamespace: true, correctDrift: {enabled: true}, diff: {comparePatches: [{kind: K, jsonPointers: [/b]}]}}",
    ));
    assert_eq!(options.deployment_id("s-1"), id);
    options.merge(&read(
        "{yaml: {overlays: [b]}, helm: {values: {a: {c: null}, d: [2]}}}",
    ));
    assert_ne!(options.deployment_id("s-1"), id);
    let wanted = read(
        "{keepResources: true, yaml: {overlays: [a, b]}, correctDrift: {enabled: true},
          helm: {chart: c, values: {a: {b: 1, c: null}, d: [2]}}, diff: {comparePatches: [{kind: K, jsonPointers: [/b]}]}}",
    );
    assert_eq!(options, wanted);
}

#[test]
fn a_content_is_checked_against_its_name_and_its_limit() {
    let files = [
        BundleResource::new("a", b"text"),
        BundleResource::new("b", &[0xff]),
    ];
    let mut content = Content::pack(&files);
    assert_eq!(content.unpack().unwrap(), files);
    assert_eq!(files[1].bytes(&mut 1).unwrap(), [0xff]);
    assert!(matches!(
        files[1].bytes(&mut 0),
        Err(ContentError::TooLarge(_))
    ));
    content.spec = Content::pack(&files[..1]).spec;
    assert!(
        content
            .unpack()
            .unwrap_err()
            .to_string()
            .contains("checksum")
    );
}

#[test]
fn a_clusters_namespace_is_named_as_fleet_names_it() {
    let named = |namespace: &str, name: &str| {
        let cluster: Cluster = read(&format!(
            "{{metadata: {{namespace: {namespace}, name: {name}}}, spec: {{}}}}"
        ));
        cluster.deployment_namespace()
    };
    assert_eq!(
        named("fleet-local", "local"),
        "cluster-fleet-local-local-1a3d67d0a899"
    );
    let long = named("fleet", &"a.b".repeat(20));
    assert!(tidegate_api::names::is_dns_label(&long), "{long}");
}

fn deployment(name: &str, spec: &str, status: &str) -> BundleDeployment {
    read(&format!(
        "{{metadata: {{name: {name}, labels: {{{}: {name}}}}}, spec: {{{spec}}}, status: {{{status}}}}}",
        labels::BUNDLE_NAME
    ))
}

const CURRENT: &str = "deploymentID: a, stagedDeploymentID: a";
const READY: &str = "appliedDeploymentID: a, ready: true, nonModified: true";

#[test]
fn states_and_their_summary() {
    let mut summary = Summary::default();
    for (spec, status, state) in [
        ("stagedDeploymentID: a", "", State::Pending),
        (CURRENT, "ready: true", State::WaitApplied),
        (
            CURRENT,
            "conditions: [{type: Deployed, status: 'False', message: refused}]",
            State::ErrApplied,
        ),
        (CURRENT, "appliedDeploymentID: a", State::NotReady),
        (
            "deploymentID: a, stagedDeploymentID: b",
            "appliedDeploymentID: a, ready: true",
            State::OutOfSync,
        ),
        (
            CURRENT,
            "appliedDeploymentID: a, ready: true",
            State::Modified,
        ),
        (CURRENT, READY, State::Ready),
    ] {
        let subject = deployment("web", spec, status);
        assert_eq!(subject.state(), state);
        (0..3).for_each(|_| summary.add(state, || ("web".into(), subject.message())));
    }
    assert_eq!(
        (summary.ratio(), summary.state()),
        ("3/21".into(), "ErrApplied".into())
    );
    assert_eq!(
        summary.message("Bundle"),
        "ErrApplied(3) [Bundle web: refused]; Modified(3) [Bundle web]; NotReady(3); \
         OutOfSync(3) [Bundle web]; Pending(3); WaitApplied(3) [Bundle web]"
    );
}

#[test]
fn a_dependency_needs_a_match_and_every_match_in_an_accepted_state() {
    let (ready, late) = (
        deployment("db", CURRENT, READY),
        deployment("queue", CURRENT, ""),
    );
    let unmet = |dependency: &str| {
        let web = deployment("web", &format!("dependsOn: [{{{dependency}}}]"), "");
        web.unmet_dependency(&[&ready, &late, &web])
            .unwrap_or_default()
    };
    assert_eq!(unmet("name: db"), "");
    assert_eq!(
        unmet("selector: {}, acceptedStates: [Ready, WaitApplied]"),
        ""
    );
    assert_eq!(
        unmet("selector: {}"),
        "waiting for Bundle queue, which is WaitApplied"
    );
    assert_eq!(
        unmet("name: cache"),
        "waiting for Bundle cache, which is not on this cluster"
    );
}

#[test]
fn a_source_is_not_ready_until_the_rollout_has_reached_every_cluster() {
    let bundle = read(
        "{metadata: {name: web, generation: 2}, spec: {}, \
         status: {observedGeneration: 2, summary: {desiredReady: 3, ready: 1}}}",
    );
    let status = format!(
        "{READY}, resources: [{{apiVersion: apps/v1, kind: Deployment, namespace: shop, name: web}}]"
    );
    let deployments = [(); 2]
        .map(|()| Arc::new(deployment("web", CURRENT, &status)))
        .to_vec();
    let status = SourceStatus::of(&[(Arc::new(bundle), deployments)]);
    assert_eq!(
        status.display.message,
        "OutOfSync(1) [Bundle web]; Pending(1) [Bundle web]"
    );
    assert_eq!(
        (status.ready_clusters, status.desired_ready_clusters),
        (1, 3)
    );
    let resource = &status.resources[0];
    assert_eq!(
        [&resource.type_, &resource.id],
        ["apps.deployment", "shop/web"]
    );
    assert_eq!(resource.per_cluster_state["ready"].len(), 2);
}

#[test]
fn a_field_without_effect_is_refused_unless_it_is_stored_already() {
    let check = |kind: &str, new: &str, old: Option<&str>| {
        let object =
            |spec: &str| read::<Value>(&format!("{{metadata: {{name: a}}, spec: {{{spec}}}}}"));
        match tidegate_api::check(GROUP, kind, &object(new), old.map(object).as_ref()).unwrap() {
            Ok(warnings) => format!("warning: {}", warnings.concat()),
            Err(error) => error.to_string(),
        }
    };
    let table = "
        Bundle spec.helm.valuesFiles => helm: {valuesFiles: [a]}
        Bundle spec.correctDrift.keepFailHistory => correctDrift: {keepFailHistory: true}
        Bundle spec.targets[0].deleteNamespace => targets: [{clusterName: a, deleteNamespace: true}]
        Bundle spec.diff.comparePatches[0].operations[0].op => diff: {comparePatches: [{operations: [{op: move}]}]}
        HelmOp spec.helm.valuesFiles => helm: {repo: 'oci://r.invalid/a', valuesFiles: [a]}
        GitRepo spec.webhookSecret => repo: 'https://g.invalid', webhookSecret: a
        GitRepo spec.paths => repo: 'https://g.invalid', paths: [a], bundles: [{base: a}]";
    for (head, spec) in table.lines().filter_map(|line| line.split_once(" => ")) {
        let (kind, field) = head.trim().split_once(' ').unwrap();
        let refusal = check(kind, spec, None);
        assert!(
            refusal.starts_with(&format!("{field}: has no effect")),
            "{refusal}"
        );
        let edited = check(kind, &format!("paused: true, {spec}"), Some(spec));
        assert_eq!(edited, format!("warning: {refusal}"));
    }
    let changed = check(
        "Bundle",
        "helm: {valuesFiles: [b]}",
        Some("helm: {valuesFiles: [a]}"),
    );
    assert!(changed.starts_with("spec.helm.valuesFiles"), "{changed}");
    let target = "{clusterName: a, deleteNamespace: true}";
    let [new, old] = ["{clusterName: b}, ", ""].map(|first| format!("targets: [{first}{target}]"));
    assert!(check("Bundle", &new, Some(&old)).starts_with("warning: spec.targets[1]"));
}
