//! Kustomize, Helm and `tidegate manifests` give the same objects, and those are sound.

use std::collections::BTreeMap;
use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use super::{NAMESPACE, in_checkout, named, objects};
use crate::support::{Output, Run, need, scratch, tidegate};

const EVERY_VALUE: &str = include_str!("every-value.yaml");

fn manifests(namespace: &str, values: &str) -> Output {
    let folder = scratch();
    let file = folder.path().join("values.yaml");
    fs::write(&file, values).unwrap();
    tidegate()
        .args(["manifests", "-n", namespace, "-f"])
        .arg(file)
        .run()
}

fn helm(namespace: &str, values: &str) -> Output {
    let home = scratch();
    Command::new("helm")
        .env("KUBECONFIG", home.path().join("none"))
        .envs(["HELM_CACHE_HOME", "HELM_CONFIG_HOME", "HELM_DATA_HOME"].map(|it| (it, home.path())))
        .args([
            "template",
            "tidegate",
            "--kube-version=1.34.0",
            "-n",
            namespace,
            "-f",
            "-",
        ])
        .arg(in_checkout("charts/tidegate"))
        .run_with_input(values)
}

#[track_caller]
fn assert_same(ours: Vec<Value>, theirs: Vec<Value>) {
    let by_name = |objects: Vec<Value>| -> BTreeMap<_, _> {
        let name = |it: &Value| format!("{} {}", it["kind"], it["metadata"]["name"]);
        objects.into_iter().map(|it| (name(&it), it)).collect()
    };
    assert_eq!(ours.len(), theirs.len());
    let difference = json_patch::diff(&json!(by_name(ours)), &json!(by_name(theirs)));
    assert!(difference.is_empty(), "{difference:#}");
}

#[test]
fn kustomize_agrees() {
    need(&["kustomize"]);
    let build = |folder| {
        let mut command = Command::new("kustomize");
        let built = command.arg("build").arg(in_checkout(folder)).run();
        objects(built.never_says("Warning"))
    };
    let (crds, rest) = objects(&manifests(NAMESPACE, ""))
        .into_iter()
        .partition(|object| object["kind"] == "CustomResourceDefinition");
    assert_same(crds, build("config/crd"));
    assert_same(rest, build("config"));
}

#[test]
fn helm_agrees() {
    need(&["helm"]);
    for (namespace, values) in [
        (NAMESPACE, "# only a comment"),
        ("gates", EVERY_VALUE),
        (NAMESPACE, "{modules: [apps], proxy: {secretName: egress}}"),
        (
            "123",
            "{exemptUsers: [], exemptNamespaces: [], nodeSelector: null, certificate: {secretName: other}}",
        ),
    ] {
        let mut ours = objects(&manifests(namespace, values));
        // Helm keeps its release in the namespace, so a chart cannot create that.
        ours.retain(|object| object["kind"] != "Namespace");
        assert_same(ours, objects(&helm(namespace, values)));
    }
}

#[test]
fn a_key_whose_entries_are_commented_out_is_empty() {
    need(&["helm"]);
    let defaults = fs::read_to_string(in_checkout("charts/tidegate/values.yaml")).unwrap();
    let mut defaults: BTreeMap<String, Value> = serde_saphyr::from_str(&defaults).unwrap();
    defaults.remove("policyNamespaces");
    let (mut keys, mut fields) = (String::new(), String::new());
    for (key, value) in &defaults {
        keys += &format!("{key}:\n");
        fields += &format!("{key}:\n");
        for field in value
            .as_object()
            .into_iter()
            .flat_map(|section| section.keys())
        {
            fields += &format!("  {field}:\n");
        }
    }
    let empty =
        "{exemptUsers: [], exemptNamespaces: [], nodeSelector: null, priorityClassName: ''}";
    assert_same(
        objects(&manifests(NAMESPACE, &keys)),
        objects(&manifests(NAMESPACE, empty)),
    );
    for values in [keys, fields] {
        let mut ours = objects(&manifests(NAMESPACE, &values));
        ours.retain(|object| object["kind"] != "Namespace");
        assert_same(ours, objects(&helm(NAMESPACE, &values)));
    }
}

#[test]
fn the_comparison_covers_every_value() {
    let keys = |text: &str| {
        Vec::from_iter(
            serde_saphyr::from_str::<BTreeMap<String, Value>>(text)
                .unwrap()
                .into_keys(),
        )
    };
    let defaults = fs::read_to_string(in_checkout("charts/tidegate/values.yaml")).unwrap();
    assert_eq!(keys(EVERY_VALUE), keys(&defaults));
}

#[test]
fn bad_values_are_refused_by_name() {
    need(&["helm"]);
    for (values, name) in [
        ("modules: [teleport]", "no module \"teleport\""),
        ("policyNamespace: [a]", "policyNamespace"),
        ("policyNamespaces: []", "policyNamespaces"),
        ("exemptNamespaces: [Kube_System]", "exemptNamespaces"),
        ("policyNamespaces:", "policyNamespaces"),
        ("exemptNamespaces: ['*']", "exemptNamespaces"),
        ("proxy: {url: 'http://me:pass@proxy.invalid'}", "url"),
        (
            "proxy: {url: 'http://proxy.invalid', secretName: a}",
            "proxy.secretName",
        ),
        ("exemptUsers: ['*']", "exemptUsers"),
        ("allowedHosts: ['git.invalid:443']", "allowedHosts"),
        ("allowedHosts: ['https://git.invalid']", "allowedHosts"),
        ("defaultEnvironment: 'prod,x'", "defaultEnvironment"),
        ("maxMode: block", "maxMode"),
        ("maxOverride: 1d", "maxOverride"),
        ("webhook: {replicas: 0}", "replicas"),
        ("extraKinds: [{kind: Ingress}]", "resource"),
        ("certificate: {certManager: false}", "certificate.caBundle"),
        ("certificate: {caBundle: x}", "certificate.caBundle"),
    ] {
        manifests(NAMESPACE, values).exits(2).says(&[name]);
        helm(NAMESPACE, values).fails(&[name]);
    }
}

fn pod(objects: &[Value], deployment: &str) -> Value {
    named(objects, "Deployment", deployment)["spec"]["template"]["spec"].clone()
}

#[test]
fn the_key_and_the_token_are_in_different_containers() {
    let pod = pod(&objects(&manifests(NAMESPACE, "")), "tidegate-webhook");
    let mounts = |index: usize| {
        let mounts = pod["containers"][index]["volumeMounts"].as_array().unwrap();
        json!([
            pod["containers"][index]["name"],
            Value::from_iter(mounts.iter().map(|it| it["name"].clone()))
        ])
    };
    assert_eq!(pod["automountServiceAccountToken"], false);
    assert_eq!(mounts(0), json!(["webhook", ["socket", "tls"]]));
    assert_eq!(mounts(1), json!(["evaluator", ["socket", "token"]]));
}

#[test]
fn every_container_is_given_flags_that_exist() {
    let objects = objects(&manifests(NAMESPACE, EVERY_VALUE));
    for deployment in ["tidegate-webhook", "tidegate-controller"] {
        for container in pod(&objects, deployment)["containers"].as_array().unwrap() {
            let args: Vec<String> = serde_json::from_value(container["args"].clone()).unwrap();
            // Parsing reaches this last flag only if it accepted all before it.
            tidegate()
                .args(args)
                .arg("--the-end")
                .run()
                .exits(2)
                .says(&["unexpected argument '--the-end'"]);
        }
    }
}
