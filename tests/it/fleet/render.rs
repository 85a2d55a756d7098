//! `fleet render` and `fleet apply --dry-run`, with the real Helm and Kustomize and no cluster.

use std::fs;
use std::path::Path;
use std::process::Command;

use axum::http::{HeaderMap, StatusCode};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::promotion::stand_in::StandIn;
use crate::support::{Output, Run, need, scratch, tidegate};

const CHART: &str = "apiVersion: v2\nname: cart\nversion: 1.0.0\n";
/// Shows a chart's values as one JSON text.
const ECHO: &str = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {{ .Release.Name }}\n\
                    data:\n  values: {{ toJson .Values | quote }}\n  version: {{ .Chart.Version }}\n";

pub fn config_map(name: &str) -> String {
    format!("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {name}\ndata:\n  a: base\n")
}

pub fn folder(files: &[(&str, &str)]) -> TempDir {
    let root = scratch();
    for (path, content) in files {
        let path = root.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }
    root
}

fn fleet(root: &dyn AsRef<Path>, line: &str) -> Output {
    let mut command = tidegate();
    command.current_dir(root).arg("fleet");
    command.args(line.split_whitespace()).run()
}

#[track_caller]
fn objects(output: &Output) -> Vec<Value> {
    serde_saphyr::from_multiple(&output.ok().stdout).unwrap()
}

fn each(objects: &[Value], pointer: &str) -> Value {
    objects
        .iter()
        .map(|it| json!(it.pointer(pointer)))
        .collect()
}

fn echoed(object: &Value) -> Value {
    serde_json::from_str(object["data"]["values"].as_str().unwrap()).unwrap()
}

#[test]
fn the_example_gives_each_cluster_its_own_objects() {
    need(&["helm", "kustomize"]);
    let example = Path::new(env!("CARGO_MANIFEST_DIR")).join("examples/fleet");
    for (name, replicas, service, level) in [
        ("lab", 1, Value::Null, "debug"),
        ("berlin", 6, json!("NodePort"), "warn"),
    ] {
        let output = fleet(
            &example,
            &format!("render repository -f manager --name {name}"),
        );
        assert_eq!(output.ok().stderr, "");
        let all = objects(&output);
        assert_eq!(
            each(&all, "/metadata/name"),
            json!(["cart", "gateway", "settings"])
        );
        assert_eq!(
            each(&all, "/metadata/namespace"),
            json!(["shop", "shop", "shop"])
        );
        assert_eq!(all[0]["spec"]["replicas"], replicas);
        let store = &all[0]["spec"]["template"]["spec"]["containers"][0]["env"][0]["value"];
        assert_eq!(*store, format!("{name}-eu"));
        assert_eq!(all[1]["spec"]["type"], service);
        assert_eq!(
            all[2]["data"],
            json!({"currency": "EUR", "logLevel": level})
        );
    }
    fleet(&example, "render repository --name kiosk")
        .exits(2)
        .says(&[
            "cart/fleet.yaml",
            "helm.values.store",
            "the key \"region\" is missing",
        ]);
}

#[test]
fn folders_become_bundles() {
    let map = config_map("a");
    let root = folder(&[
        ("loose.yaml", &map),
        (".github/ci.yaml", "["),
        (".fleetignore", "\u{feff}# notes\r\n*.md\r\ndrafts/\r\n"),
        ("README.md", ""),
        ("drafts/a.yaml", "["),
        (
            "apps/cart/fleet.yml",
            "labels: {team: shop, fleet.cattle.io/repo-name: other}",
        ),
        ("apps/cart/deep/a.yaml", &map),
        (
            "apps/till/fleet.yaml",
            "name: till\noverrideTargets: [{clusterName: kiosk}]",
        ),
        ("apps/till/a.yaml", &map),
        ("apps/empty/fleet.yaml", ""),
        ("extra/a.yaml", &map),
    ]);
    fs::write(root.path().join("apps/cart/logo.png"), [0xff, 0, 1]).unwrap();
    let output = fleet(
        &root,
        "apply shop --dry-run --cluster-label env=prod --commit abc123",
    );
    output.says(&["apps/empty/fleet.yaml: there are no files"]);
    let bundles = objects(&output);
    assert_eq!(
        each(&bundles, "/metadata/name"),
        json!(["shop", "shop-apps-cart", "till"])
    );
    let files = |index: usize, field| {
        each(
            bundles[index]["spec"]["resources"].as_array().unwrap(),
            field,
        )
    };
    assert_eq!(files(0, "/name"), json!(["extra/a.yaml", "loose.yaml"]));
    assert_eq!(files(1, "/name"), json!(["deep/a.yaml", "logo.png"]));
    assert_eq!(files(1, "/encoding"), json!([null, "base64+gz"]));
    assert_eq!(
        bundles[1]["metadata"]["labels"],
        json!({"team": "shop", "fleet.cattle.io/repo-name": "shop", "fleet.cattle.io/commit": "abc123"})
    );
    let prod = json!([{"clusterSelector": {"matchLabels": {"env": "prod"}}}]);
    let targets = json!([prod, prod, [{"clusterName": "kiosk"}]]);
    assert_eq!(each(&bundles, "/spec/targets"), targets);
    assert_eq!(each(&bundles, "/spec/targetRestrictions"), targets);

    let output = fleet(
        &root,
        "apply shop --dry-run --path /ex* --path apps/c*/ --path gone",
    );
    output.says(&["\"gone\" matches no folder"]);
    let bundles = objects(&output);
    assert_eq!(
        each(&bundles, "/metadata/name"),
        json!(["shop-apps-cart", "shop-extra"])
    );
    assert_eq!(bundles[1]["spec"]["targets"][0]["clusterGroup"], "default");
}

#[test]
fn a_git_repo_may_list_its_bundles() {
    let root = folder(&[
        ("app/a.yaml", &config_map("a")),
        ("app/dev.yaml", "defaultNamespace: dev"),
        ("app/prod.yaml", "namespace: prod"),
        (
            "repo.yaml",
            "apiVersion: fleet.cattle.io/v1alpha1\nkind: GitRepo\nmetadata: {name: shop}\nspec:\n  \
             repo: https://git.invalid/shop\n  bundles: [{base: app, options: dev.yaml}, {base: app, options: prod.yaml}]",
        ),
    ]);
    let output = fleet(&root, "render -f repo.yaml --cluster-group default");
    output.prints(&["# Bundle: shop-app-dev\n", "# Bundle: shop-app-prod\n"]);
    assert_eq!(
        each(&objects(&output), "/metadata/namespace"),
        json!(["dev", "prod"])
    );
    let output = fleet(&root, "render -f repo.yaml");
    assert_eq!(
        output
            .ok()
            .says(&["app/dev.yaml: not deployed to local"])
            .stdout,
        ""
    );
}

#[test]
fn overlays_add_replace_and_patch() {
    let settings = "targetCustomizationMode: AllMatches\ntargetCustomizations:\n\
        - {clusterName: retired, doNotDeploy: true}\n\
        - {clusterSelector: {matchLabels: {big: true}}, yaml: {overlays: [one]}}\n\
        - {clusterGroup: edge, yaml: {overlays: [two]}}\n";
    let root = folder(&[
        ("fleet.yaml", settings),
        (
            "a.yaml",
            &format!("{}---\n{}", config_map("a1"), config_map("a2")),
        ),
        ("b.yaml", &config_map("b")),
        (
            "overlays/one/a_patch.yaml",
            "{metadata: {name: a2}, data: {a: one}}",
        ),
        ("overlays/one/b.yaml", &config_map("replaced")),
        ("overlays/one/c.yaml", &config_map("added")),
        (
            "overlays/two/c_patch.yaml",
            "[{op: replace, path: /data/a, value: two}]",
        ),
    ]);
    let plain = objects(&fleet(&root, "render"));
    assert_eq!(each(&plain, "/metadata/name"), json!(["a1", "a2", "b"]));
    let both = objects(&fleet(
        &root,
        "render --cluster-label big=true --cluster-group edge",
    ));
    assert_eq!(
        each(&both, "/metadata/name"),
        json!(["a1", "a2", "replaced", "added"])
    );
    assert_eq!(
        each(&both, "/data/a"),
        json!(["base", "one", "base", "two"])
    );
    fleet(&root, "render --cluster-group edge")
        .exits(2)
        .says(&["overlays/two/c_patch.yaml: there is no c.yaml to patch"]);
    assert_eq!(fleet(&root, "render --name retired").ok().stdout, "");
}

#[test]
fn values_rise_in_precedence_and_kustomize_has_the_last_word() {
    need(&["helm", "kustomize"]);
    let settings = "defaultNamespace: shop\nhelm:\n  chart: ../charts/cart\n  releaseName: live\n  \
        values: {b: values, c: values, d: values, e: values, f: values, dropped: null}\n  \
        valuesFiles: [../common.yaml]\n  templateValues: {d: '${ .ClusterName }', e: template}\n  \
        valuesFrom: [{secretKeyRef: {name: own}}, {configMapKeyRef: {name: own, namespace: ops, key: last}}]\n\
        targetCustomizations: [{clusterName: other, helm: {valuesFiles: [other.yaml]}}]";
    let secret = BASE64_STANDARD.encode("{e: secret, f: secret}");
    let downstream = json!({"kind": "List", "items": [
        {"kind": "Secret", "metadata": {"name": "own"}, "data": {"values.yaml": secret}},
        {"kind": "ConfigMap", "metadata": {"name": "own", "namespace": "ops"}, "data": {"last": "f: map"}},
    ]});
    let root = folder(&[
        ("app/fleet.yaml", settings),
        ("app/other.yaml", "b: meant-for-one"),
        (
            "app/kustomization.yaml",
            "namePrefix: my-\nresources: [more.yaml]",
        ),
        ("app/more.yaml", &config_map("more")),
        ("common.yaml", "{c: file, d: file}"),
        ("charts/cart/Chart.yaml", CHART),
        (
            "charts/cart/values.yaml",
            "{a: chart, b: chart, dropped: chart}",
        ),
        ("charts/cart/templates/echo.yaml", ECHO),
        ("downstream.json", &downstream.to_string()),
    ]);
    let all = objects(&fleet(
        &root,
        "render --path app --name eu-1 -f downstream.json",
    ));
    assert_eq!(each(&all, "/metadata/name"), json!(["my-live", "my-more"]));
    assert_eq!(
        echoed(&all[0]),
        json!({"a": "chart", "b": "values", "c": "file", "d": "eu-1", "e": "secret", "f": "map"})
    );
    fleet(&root, "render --path app")
        .exits(2)
        .says(&["helm.valuesFrom: the Secret shop/own does not exist"]);
    let bundles = objects(&fleet(&root, "apply shop --dry-run --path app"));
    assert!(
        !bundles[0]["spec"]["resources"]
            .to_string()
            .contains("meant-for-one")
    );
}

#[test]
fn each_version_of_a_remote_chart_travels_in_the_bundle() {
    need(&["helm"]);
    let served = folder(&[
        ("cart/Chart.yaml", CHART),
        ("cart/templates/echo.yaml", ECHO),
    ]);
    for line in [
        "package cart",
        "package cart --version 2.0.0",
        "repo index .",
    ] {
        let mut helm = Command::new("helm");
        helm.current_dir(&served).env("HOME", served.path());
        helm.args(line.split(' ')).run().ok();
    }
    let server = StandIn::start(move |request| {
        let file = fs::read(served.path().join(&request.uri.path()[1..]));
        (StatusCode::OK, HeaderMap::new(), file.unwrap())
    });
    let url = server.url();
    let remote = format!(
        "helm: {{repo: '{url}', chart: cart, version: 1.x}}\n\
         targetCustomizations: [{{clusterName: early, helm: {{version: 2.0.0}}}}]"
    );
    let umbrella = format!(
        "apiVersion: v2\nname: all\nversion: 1.0.0\ndependencies: [{{name: cart, version: 2.0.0, repository: '{url}'}}]"
    );
    let root = folder(&[
        ("remote/fleet.yaml", &remote),
        ("umbrella/fleet.yaml", ""),
        ("umbrella/Chart.yaml", &umbrella),
    ]);
    for (name, version) in [("late", "1.0.0"), ("early", "2.0.0")] {
        let all = objects(&fleet(
            &root,
            &format!("render --repo-name shop --name {name}"),
        ));
        assert_eq!(
            each(&all, "/metadata/name"),
            json!(["shop-remote", "shop-umbrella"])
        );
        assert_eq!(each(&all, "/data/version"), json!([version, "2.0.0"]));
    }
    assert!(!root.path().join("umbrella/charts").exists());
}

#[test]
fn a_bad_fleet_yaml_is_named_with_its_cause() {
    let map = config_map("a");
    for (settings, cause) in [
        ("helm: [", "line 1"),
        ("- a", "must be a YAML map"),
        ("paused: true\n---\npaused: false", "only one YAML document"),
        ("helm: {version: 1.10}", "helm.version: must be in quotes"),
        (
            "targetCustomizations: [{yaml: {overlays: a}}]",
            "targetCustomizations[0].yaml.overlays: must be a list",
        ),
        (
            "targetCustomizations: [{namespace: A_B}]",
            "targetCustomizations[0].namespace: \"A_B\"",
        ),
        (
            "targetCustomizationMode: All",
            "must be one of FirstMatch, AllMatches",
        ),
        (
            "rolloutStrategy: {maxUnavailable: half}",
            "rolloutStrategy.maxUnavailable: must be",
        ),
        (
            "overrideTargets: [{clusterSelector: {region: us}}]",
            "overrideTargets[0].clusterSelector.region: unknown field; a selector has",
        ),
        (
            "targetCustomizations: [{clusterGroupSelector: {matchLabel: {a: b}}}]",
            "clusterGroupSelector.matchLabel: unknown field",
        ),
        (
            "paused: true\npaused: false",
            "the key \"paused\" is repeated",
        ),
        ("name: A_B", "name: \"A_B\" cannot name a Bundle"),
        (
            "helm: {chart: gone}",
            "helm.chart: the Bundle has no chart \"gone\"",
        ),
        (
            "helm: {valuesFiles: [gone.yaml]}",
            "app/gone.yaml: No such file",
        ),
        (
            "helm: {valuesFiles: [../../a.yaml]}",
            "../../a.yaml: is outside the repository",
        ),
        (
            "kustomize: {dir: gone}",
            "kustomize.dir: the Bundle has no kustomization.yaml in gone",
        ),
        ("name: shop-b", "also makes a Bundle named shop-b"),
    ] {
        let root = folder(&[
            ("app/fleet.yaml", settings),
            ("app/a.yaml", &map),
            ("b/fleet.yaml", ""),
            ("b/a.yaml", &map),
        ]);
        let output = fleet(&root, "apply shop --dry-run");
        assert_eq!(output.exits(2).says(&["app/fleet.yaml", cause]).stdout, "");
    }
    let root = folder(&[("README.md", "")]);
    fleet(&root, "render")
        .exits(2)
        .says(&["no manifests or charts were found"]);
}

#[test]
fn a_file_as_people_save_it_is_read_and_unknown_fields_are_named() {
    let settings = "\u{feff}# shop\r\n---\r\ndefaultNamespace: shop\r\nhelm:\r\nkeepResource: true\r\n\
                    targetCustomizations:\r\n- clusterName: a\r\n  helm: {value: {}}\r\n---\r\n";
    let utf16 = |text: &str| Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes));
    let manifest = format!("\u{feff}{}", config_map("a"));
    let root = folder(&[("fleet.yaml", settings), ("a.yaml", &manifest)]);
    let first = fleet(&root, "render");
    first.says(&[
        "fleet.yaml: keepResource: unknown field",
        "fleet.yaml: targetCustomizations[0].helm.value: unknown field",
    ]);
    assert_eq!(
        each(&objects(&first), "/metadata/namespace"),
        json!(["shop"])
    );
    fs::write(root.path().join("fleet.yaml"), utf16(settings)).unwrap();
    fs::write(root.path().join("a.yaml"), utf16(&manifest)).unwrap();
    assert_eq!(fleet(&root, "render").ok().stdout, first.stdout);
}

#[test]
fn a_large_bundle_is_compressed_up_to_a_limit() {
    let root = folder(&[
        ("a.yaml", &config_map("a")),
        ("notes.txt", &"note\n".repeat(200_000)),
    ]);
    let bundles = objects(&fleet(&root, "apply shop --dry-run"));
    let files = bundles[0]["spec"]["resources"].as_array().unwrap();
    assert_eq!(each(files, "/encoding"), json!(["base64+gz", "base64+gz"]));
    assert_eq!(
        each(&objects(&fleet(&root, "render")), "/data/a"),
        json!(["base"])
    );

    let mut noise = vec![0_u8; 1_100_000];
    rand::fill(&mut noise[..]);
    fs::write(root.path().join("notes.txt"), noise).unwrap();
    fleet(&root, "render")
        .exits(2)
        .says(&["1.3 MB", ".fleetignore"]);
}

#[test]
fn no_values_file_travels_in_any_bundle() {
    let root = folder(&[
        (
            "apps/dev/fleet.yaml",
            "helm: {chart: ../../charts/cart, valuesFiles: [dev.yaml]}",
        ),
        ("apps/dev/dev.yaml", "password: for-dev"),
        ("apps/dev/prod.yaml", "password: for-prod"),
        (
            "apps/prod/fleet.yaml",
            "helm: {chart: ../../charts/cart, valuesFiles: [../dev/prod.yaml, ../../charts/cart/more.yaml]}",
        ),
        ("charts/cart/Chart.yaml", CHART),
        ("charts/cart/more.yaml", "token: for-prod"),
    ]);
    let bundles = objects(&fleet(&root, "apply shop --path apps --dry-run"));
    let files = each(&bundles, "/spec/resources").to_string();
    assert!(
        files.contains("Chart.yaml") && !files.contains("for-"),
        "{files}"
    );
}
