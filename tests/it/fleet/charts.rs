//! HelmOps and downloaded charts. The real Helm packages, indexes and pushes them.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use axum::http::{HeaderMap, StatusCode};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::promotion::stand_in::StandIn;
use crate::support::{
    self, Run, Tenant, eventually, eventually_eq, fixtures, need, registry, scratch, tidegate,
    unique,
};

const BUNDLE: &str = "bundles.fleet.cattle.io/cart";

pub fn fleet(kind: &str, name: &str, spec: Value) -> Value {
    fixtures::object("fleet.cattle.io/v1alpha1", kind, name, spec)
}

/// Waits until a condition of the current spec has this status and says `text`. Gives the status.
#[track_caller]
pub fn await_condition(team: &Tenant, target: &str, type_: &str, holds: bool, text: &str) -> Value {
    eventually(&format!("{type_} to be {holds} with {text:?}"), || {
        let object = team.get(target);
        let mut conditions = object["status"]["conditions"]
            .as_array()
            .into_iter()
            .flatten();
        let is_there = conditions.any(|it| {
            it["type"] == type_
                && (it["status"] == "True") == holds
                && it["observedGeneration"] == object["metadata"]["generation"]
                && it["message"].as_str().unwrap_or_default().contains(text)
        });
        is_there
            .then(|| object["status"].clone())
            .ok_or(object["status"].clone())
    })
}

/// A folder served as a chart repository.
struct Shelf {
    folder: TempDir,
    server: StandIn,
}

impl Shelf {
    fn new() -> Self {
        let folder = scratch();
        let root = folder.path().to_owned();
        let server =
            StandIn::start(
                move |request| match fs::read(root.join(&request.uri.path()[1..])) {
                    Ok(bytes) => (StatusCode::OK, HeaderMap::new(), bytes),
                    Err(_) => (StatusCode::NOT_FOUND, HeaderMap::new(), Vec::new()),
                },
            );
        Self { folder, server }
    }

    fn helm(&self, args: &[&str]) {
        Command::new("helm")
            .current_dir(&self.folder)
            .env("HOME", self.folder.path())
            .args(args)
            .run()
            .ok();
    }

    /// Adds a chart of one ConfigMap, and returns its archive.
    fn publish(&self, name: &str, version: &str) -> PathBuf {
        let chart = scratch();
        let template = "{apiVersion: v1, kind: ConfigMap, metadata: {name: '{{ .Chart.Name }}'}, \
                        data: {all: '{{ .Chart.Version }} {{ .Values.colour }}'}}";
        fs::create_dir(chart.path().join("templates")).unwrap();
        fs::write(chart.path().join("templates/a.yaml"), template).unwrap();
        fs::write(
            chart.path().join("Chart.yaml"),
            format!("apiVersion: v2\nname: {name}\nversion: {version}"),
        )
        .unwrap();
        self.helm(&["package", chart.path().to_str().unwrap()]);
        self.helm(&["repo", "index", "."]);
        self.folder.path().join(format!("{name}-{version}.tgz"))
    }

    fn requests(&self, path: &str) -> usize {
        self.server.seen(&format!("GET /{path}")).len()
    }
}

#[track_caller]
fn await_version(team: &Tenant, target: &str, version: &str) {
    eventually(&format!("version {version}"), || {
        let status = team.get(target)["status"].take();
        (status["version"] == version).then_some(()).ok_or(status)
    });
}

#[test]
fn a_restriction_binds_a_helm_op() {
    need(&["helm"]);
    let (team, shelf) = (support::shared().tenant("chart"), Shelf::new());
    shelf.publish("cart", "1.0.0");
    let url = shelf.server.url().to_string();
    let url = url.trim_end_matches('/');
    let restrict = |name: &str, mut rules: Value| {
        let header = json!({"apiVersion": "fleet.cattle.io/v1alpha1", "kind": "GitRepoRestriction", "metadata": {"name": name}});
        json_patch::merge(&mut rules, &header);
        team.apply(&rules).ok();
    };
    let apply = |mut spec: Value| {
        spec["helm"] = json!({"repo": url, "chart": "cart"});
        team.apply(&fleet("HelmOp", "cart", spec)).ok();
    };
    let refused = |spec: Value, cause: &str| {
        apply(spec);
        await_condition(&team, "helmop/cart", "Accepted", false, cause);
    };
    // Each of these matches only a part of the address.
    restrict(
        "hosts",
        json!({"allowedRepoPatterns": [&url[1..], &url[..url.len() - 1]]}),
    );
    restrict(
        "team",
        json!({"allowedServiceAccounts": ["shop"], "allowedTargetNamespaces": ["shop"]}),
    );
    refused(json!({}), "spec.helm.repo: matches none");
    restrict("hosts", json!({"allowedRepoPatterns": [url]}));
    refused(
        json!({"serviceAccount": "shop"}),
        "spec.namespace: is required",
    );
    refused(json!({"namespace": "shop"}), "serviceAccount: is required");
    refused(
        json!({"namespace": "shop", "serviceAccount": "root"}),
        "not root",
    );
    let targets = json!([{"clusterName": "a", "namespace": "bank"}]);
    refused(json!({"namespace": "shop", "targets": targets}), "not bank");
    assert!(team.find(BUNDLE).is_null());

    restrict("defaults", json!({"defaultServiceAccount": "shop"}));
    apply(json!({"namespace": "shop"}));
    await_version(&team, "helmop/cart", "1.0.0");
    assert_eq!(team.get(BUNDLE)["spec"]["serviceAccount"], "shop");
}

#[test]
fn a_helm_op_follows_its_range_and_outlasts_its_repository() {
    need(&["helm"]);
    let sandbox = support::shared();
    let (team, shelf, op) = (sandbox.tenant("chart"), Shelf::new(), "helmop/cart");
    for version in ["1.0.0", "2.0.0"] {
        shelf.publish("cart", version);
    }
    team.apply(&fleet("HelmOp", "cart", json!({"helm": {"chart": "cart"}})))
        .denied(&["spec.helm.repo: is required"]);
    let spec = json!({
        "helm": {"repo": shelf.server.url(), "chart": "cart", "version": "1.x"},
        "targets": [{"clusterName": "canary", "helm": {"version": "*"}}, {"clusterSelector": {}}],
        "labels": {"tier": "web"},
        "pollingInterval": "1s",
    });
    team.apply(&fleet("HelmOp", "cart", spec)).ok();
    await_version(&team, op, "1.0.0");
    let bundle = team.get(BUNDLE);
    assert_eq!(
        bundle["metadata"]["labels"],
        json!({"tier": "web", "fleet.cattle.io/fleet-helm-name": "cart"})
    );
    assert_eq!(bundle["spec"]["targets"][0]["helm"]["version"], "2.0.0");
    assert_eq!(bundle["spec"]["resources"].as_array().unwrap().len(), 4);

    // A poll that finds nothing new downloads no chart, and writes nothing.
    await_condition(&team, op, "Ready", true, "");
    let state = || {
        (
            shelf.requests("cart-"),
            team.get(op)["metadata"]["resourceVersion"].take(),
        )
    };
    let (before, polls) = (state(), shelf.requests("index.yaml"));
    support::until("two more polls", || {
        shelf.requests("index.yaml") > polls + 4
    });
    assert_eq!(state(), before);

    let archive = shelf.publish("cart", "1.1.0");
    await_version(&team, op, "1.1.0");
    team.kubectl(&format!("delete {BUNDLE}")).ok();
    eventually_eq("the Bundle's return", "1.1.0", || {
        team.find(BUNDLE)["spec"]["helm"]["version"].clone()
    });

    let sound = fs::read(&archive).unwrap();
    fs::write(&archive, "damaged").unwrap();
    team.patch(op, &json!({"spec": {"paused": true}})).ok();
    let status = await_condition(&team, op, "Accepted", false, "does not match its digest");
    let bundle = team.get(BUNDLE)["spec"].take();
    assert_eq!(
        json!([
            status["version"],
            bundle["helm"]["version"],
            bundle["paused"]
        ]),
        json!(["1.1.0", "1.1.0", true])
    );
    fs::write(&archive, sound).unwrap();
    team.patch(op, &json!({"spec": {"paused": null}})).ok();
    await_condition(&team, op, "Accepted", true, "");
    assert_eq!(team.get(BUNDLE)["spec"]["paused"], false);

    team.kubectl("delete helmop/cart").ok();
    eventually_eq("the Bundle to go", Value::Null, || team.find(BUNDLE));
}

#[test]
fn a_helm_app_gets_its_chart_from_a_private_registry_or_a_url() {
    need(&["helm"]);
    let (sandbox, registry) = (support::shared(), registry::guarded());
    let (team, shelf, name, app) = (
        sandbox.tenant("chart"),
        Shelf::new(),
        unique("cart"),
        "helmapp/cart",
    );
    registry.push_chart(&shelf.publish(&name, "1.2.0+build"));
    let helm = json!({"repo": format!("oci://{}/charts/{name}", registry.host)});
    team.apply(&fleet("HelmApp", "cart", json!({"helm": helm})))
        .ok();
    await_condition(&team, app, "Accepted", false, "certificate");
    team.patch(app, &json!({"spec": {"insecureSkipTLSVerify": true}}))
        .ok();
    await_condition(&team, app, "Accepted", false, "refused the credentials");
    team.apply(&registry.secret("login")).ok();
    team.patch(
        app,
        &json!({"spec": {"insecureSkipTLSVerify": null, "helmSecretName": "login"}}),
    )
    .ok();
    await_version(&team, app, "1.2.0+build");

    // The other kind may not take the Bundle, until the first has let it go.
    shelf.publish("till", "3.0.0");
    let helm = json!({"chart": format!("{}/till-3.0.0.tgz", shelf.server.url())});
    team.apply(&fleet("HelmOp", "cart", json!({"helm": helm})))
        .ok();
    await_condition(
        &team,
        "helmop/cart",
        "Accepted",
        false,
        "has another source",
    );
    let uid = team.get(BUNDLE)["metadata"]["uid"].take();
    team.kubectl("delete helmapp/cart --cascade=orphan").ok();
    team.patch("helmop/cart", &json!({"spec": {"forceSyncGeneration": 1}}))
        .ok();
    await_version(&team, "helmop/cart", "3.0.0");
    let bundle = team.get(BUNDLE);
    assert_eq!(
        (&bundle["metadata"]["uid"], &bundle["spec"]["helm"]),
        (&uid, &helm)
    );
}

#[test]
fn a_repositorys_password_goes_to_no_other_server() {
    need(&["helm"]);
    let sandbox = support::shared();
    let (team, index, archives) = (sandbox.tenant("chart"), Shelf::new(), Shelf::new());
    archives.publish("cart", "1.0.0");
    archives.helm(&["repo", "index", ".", "--url", &archives.server.url()]);
    fs::copy(
        archives.folder.path().join("index.yaml"),
        index.folder.path().join("index.yaml"),
    )
    .unwrap();
    team.kubectl("create secret generic login --from-literal=username=a --from-literal=password=b")
        .ok();
    let helm = json!({"repo": index.server.url(), "chart": "cart"});
    team.apply(&fleet(
        "HelmOp",
        "cart",
        json!({"helm": helm, "helmSecretName": "login"}),
    ))
    .ok();
    await_version(&team, "helmop/cart", "1.0.0");
    assert_eq!(
        index.server.seen("GET")[0].header("authorization"),
        "Basic YTpi"
    );
    assert!(
        archives
            .server
            .seen("GET")
            .iter()
            .all(|it| !it.headers.contains_key("authorization"))
    );
}

#[test]
fn an_index_may_link_to_a_registry() {
    need(&["helm"]);
    let (team, shelf, registry) = (
        support::shared().tenant("chart"),
        Shelf::new(),
        registry::guarded(),
    );
    let name = unique("cart");
    shelf.publish(&name, "1.0.0");
    registry.push_chart(&shelf.folder.path().join(format!("{name}-1.0.0.tgz")));
    let link = format!("oci://{}/charts/{name}:1.0.0", registry.host);
    let index = json!({"entries": {&name: [{"version": "1.0.0", "urls": [link]}]}});
    fs::write(shelf.folder.path().join("index.yaml"), index.to_string()).unwrap();
    let login = registry.secret("login");
    let mut password_only = login.clone();
    password_only["stringData"][".dockerconfigjson"] = "{}".into();
    team.apply(&password_only).ok();
    let spec =
        json!({"helm": {"repo": shelf.server.url(), "chart": name}, "helmSecretName": "login"});
    team.apply(&fleet("HelmOp", "cart", spec)).ok();
    // The password is the index's. A pull secret names the registry's host.
    await_condition(&team, "helmop/cart", "Accepted", false, "registry");
    team.apply(&login).ok();
    await_version(&team, "helmop/cart", "1.0.0");
}

#[test]
fn dependencies_are_downloaded_at_their_locked_versions() {
    need(&["helm"]);
    let (shelf, chart) = (Shelf::new(), scratch());
    for version in ["1.0.0", "1.1.0"] {
        shelf.publish("db", version);
    }
    let write = |file: &str, version: &str| {
        let dependency =
            json!({"name": "db", "version": version, "repository": shelf.server.url()});
        let all = json!({"apiVersion": "v2", "name": "cart", "version": "1.0.0", "dependencies": [dependency]});
        fs::write(chart.path().join(file), all.to_string()).unwrap();
    };
    let render = || {
        tidegate()
            .args(["fleet", "render", "--name", "cart"])
            .arg(chart.path())
            .run()
    };
    fs::write(
        chart.path().join("fleet.yaml"),
        "helm: {values: {db: {colour: red}}}",
    )
    .unwrap();
    write("Chart.yaml", "^1");
    render().ok().prints(&["1.1.0 red"]);
    write("Chart.lock", "1.0.0");
    render().ok().prints(&["1.0.0 red"]);
    write("Chart.yaml", "^2");
    render().fails(&["the dependency \"db\"", "no version that matches"]);
}
