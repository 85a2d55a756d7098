//! A Helm release is judged whole, with the real Helm.

use std::fs;
use std::io::Write;

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::record::await_entries;
use crate::support::fixtures::{With, config_map, deployment, workload};
use crate::support::{Kubectl, Output, Run, eventually, need, scratch, shared, until};

pub const PASSWORD: &str = "hunter2-of-helm";
const CART: &str = r#"
apiVersion: apps/v1
kind: Deployment
metadata:
  name: cart
  annotations:
spec:
  selector: {matchLabels: {app: cart}}
  template:
    metadata: {labels: {app: cart}}
    spec:
      containers:
        - name: app
          image: cart:{{ .Values.tag }}
          ports: [{containerPort: 80}]
          resources: {requests: {cpu: 0.01}}
          {{- if .Values.legacy }}
          env: [{name: LEGACY, value: "1"}]
          {{- end }}
"#;

pub struct Chart(TempDir);

impl Chart {
    /// `cart`, its ConfigMap and its Secret, and `hooks`.
    pub fn new(hooks: &[Value]) -> Self {
        need(&["helm"]);
        let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "cart"},
            "stringData": {"password": "{{ .Values.password }}"}});
        let others = [config_map("settings", "{{ .Values.setting }}"), secret];
        let others = others.iter().chain(hooks);
        let objects =
            CART.to_owned() + &String::from_iter(others.map(|object| format!("---\n{object}\n")));
        let values = json!({"tag": 1, "setting": 1, "legacy": true, "password": PASSWORD});
        let folder = scratch();
        fs::create_dir(folder.path().join("templates")).unwrap();
        for (name, text) in [
            (
                "Chart.yaml",
                "{apiVersion: v2, name: cart, version: 1.0.0}".to_owned(),
            ),
            ("values.yaml", values.to_string()),
            ("templates/all.yaml", objects),
        ] {
            fs::write(folder.path().join(name), text).unwrap();
        }
        Self(folder)
    }

    pub fn upgrade(&self, user: &Kubectl, flags: &str) -> Output {
        let mut helm = user.helm(&format!("upgrade --install --reset-values {flags} cart"));
        helm.arg(self.0.path()).run()
    }
}

pub fn hook(object: Value, events: &str) -> Value {
    object.annotated("helm.sh/hook", events)
}

/// Each object that Helm could have written, with what shows a change to it.
fn contents(shop: &Kubectl) -> Vec<Value> {
    let objects = shop.list("deployments,configmaps,secrets,jobs").into_iter();
    let objects = objects.filter(|object| object["metadata"]["name"] != "kube-root-ca.crt");
    let state = |object: Value| json!([object["metadata"]["uid"], object["spec"], object["data"]]);
    objects.map(state).collect()
}

#[test]
fn a_denied_upgrade_writes_nothing_and_is_one_entry() {
    let sandbox = shared();
    let shop = sandbox.tenant("helm");
    let chart = Chart::new(&[hook(config_map("migration", "ran"), "pre-upgrade")]);
    chart.upgrade(&shop, "").ok();
    // What others have set stays through an upgrade, and so is no change.
    shop.kubectl("set env deployment/cart BY_HAND=1").ok();
    shop.kubectl("rollout restart deployment/cart").ok();
    let (freeze, before) = (shop.freeze(), contents(&shop));

    let whole = format!("Helm release {}/cart in", shop.namespace);
    let next = "--set tag=2,setting=2";
    for (flags, object) in [
        (next, "Deployment"),
        (&format!("{next} --rollback-on-failure"), "Deployment"),
        ("--set legacy=false", "Deployment"),
        ("--set setting=2", "ConfigMap"),
    ] {
        let denial = chart.upgrade(&shop, flags);
        denial
            .denied(&[&whole, &freeze, object])
            .never_says(PASSWORD);
        assert_eq!(contents(&shop), before, "{flags}");
    }
    let flags = format!("-n {} --type denial", shop.namespace);
    let is_retried = |entry: &Value| entry["count"] == 2;
    let retried = await_entries(sandbox, &flags, 1, is_retried).remove(0);
    let shown = ["kind", "name", "images", "gates", "user"].map(|field| &retried[field]);
    assert_eq!(
        json!(shown),
        json!(["HelmRelease", "cart", ["cart:2"], [freeze], "admin"])
    );
    let entries = await_entries(sandbox, &flags, 3, |entry| entry["type"] == "denial");
    let logs = ["webhook", "evaluator", "controller"].map(|name| sandbox.log(name));
    assert!(!json!([entries, logs]).to_string().contains(PASSWORD));

    chart.upgrade(&shop, "").ok();
    shop.lift(&freeze);
    chart.upgrade(&shop, next).ok();
    assert_eq!(shop.get("configmap/settings")["data"]["key"], "2");
}

#[test]
fn an_upgrade_whose_only_news_is_a_hook_is_denied_before_it_leaves_a_revision() {
    let shop = shared().tenant("helm");
    let job = workload("Job", "migrate", "migrate:{{ .Values.schema | default 1 }}");
    let chart = Chart::new(&[hook(job, "pre-install,pre-upgrade")]);
    chart.upgrade(&shop, "").ok();
    let freeze = shop.freeze();
    shop.await_allowed(&workload("Job", "again", "migrate:1"));
    let before = contents(&shop);
    (chart.upgrade(&shop, "--set schema=2")).denied(&["Helm release", &freeze, "Job"]);
    assert_eq!(contents(&shop), before);
    chart.upgrade(&shop, "").ok();
}

#[test]
fn a_rollback_and_an_uninstall_pass_a_freeze_with_their_hooks() {
    let sandbox = shared();
    let shop = sandbox.tenant("helm");
    let job = |name: &str, image| workload("Job", name, image);
    let chart = Chart::new(&[
        hook(job("undo", "undo:1"), "pre-rollback"),
        hook(
            job("tidy", "tidy:{{ .Values.tidy | default 1 }}"),
            "pre-delete",
        ),
    ]);
    chart.upgrade(&shop, "").ok();
    until("the first release to be healthy", || {
        !shop.find("releasehistory/deployment-cart")["spec"]["releases"][0]["healthySince"]
            .is_null()
    });
    chart.upgrade(&shop, "--set tag=2,setting=2").ok();
    let freeze = shop.freeze();
    shop.await_allowed(&deployment("cart", "cart:1"));
    shop.await_allowed(&config_map("settings", "1"));
    shop.await_allowed(&hook(job("undo", "undo:1"), "pre-rollback"));

    (chart.upgrade(&shop, "--set setting=3")).denied(&["ConfigMap", &freeze]);
    // A hook that arrives in a freeze is not remembered.
    chart.upgrade(&shop, "--set tag=2,setting=2,tidy=2").ok();
    shop.helm("rollback cart 1").run().ok();
    assert_eq!(shop.get("configmap/settings")["data"]["key"], "1");
    assert_eq!(shop.get("job/undo")["status"]["succeeded"], 1);
    until("the rollback's hooks to be kept", || {
        let histories = shop.list("releasehistories");
        (histories.iter())
            .any(|kept| kept["spec"]["workload"]["name"] == "sh.helm.release.v1.cart.v4")
    });
    (shop.dry_run(&hook(job("tidy", "tidy:2"), "pre-delete"))).denied(&[&freeze]);

    shop.helm("uninstall cart").run().ok();
    assert_eq!(shop.get("job/tidy")["status"]["succeeded"], 1);
}

#[test]
fn a_rule_on_a_hook_stops_an_install_unless_it_opts_out() {
    let sandbox = shared();
    let shop = sandbox.tenant("helm");
    let spec = json!({"match": {"kinds": ["Job"]}, "expression": "false", "message": "No Jobs"});
    shop.team_gate("no-jobs", spec);
    let chart = Chart::new(&[hook(workload("Job", "seed", "seed:1"), "post-install")]);
    chart.upgrade(&shop, "").denied(&["No Jobs", "/seed"]);
    assert_eq!(contents(&shop), Vec::<Value>::new());
    chart
        .upgrade(&shop, "--no-hooks --labels tidegate.io/judge-whole=false")
        .ok();
}

fn release_secret(release: &[u8]) -> Value {
    let mut gzip = GzEncoder::new(Vec::new(), Compression::fast());
    gzip.write_all(release).unwrap();
    json!({"apiVersion": "v1", "kind": "Secret", "type": "helm.sh/release.v1",
        "metadata": {"name": "release", "labels": {"owner": "helm", "status": "pending-upgrade"}},
        "stringData": {"release": BASE64_STANDARD.encode(gzip.finish().unwrap())}})
}

#[test]
fn a_bad_release_is_refused_by_name_and_another_teams_objects_are_skipped() {
    let sandbox = shared();
    let (shop, bank) = (sandbox.tenant("helm"), sandbox.tenant("bank"));
    let send = |user: &Kubectl, release: &[u8]| {
        user.send("create --dry-run=server", &release_secret(release))
    };
    let broken = format!(r#"{{"hooks": "{PASSWORD}"}}"#);
    (send(&shop, broken.as_bytes()).denied(&["/release: its Helm release is not the JSON"]))
        .never_says(PASSWORD);
    // A busy replica may run out of time, and then fails open.
    let _refused = eventually("the limit to be named", || {
        send(&shop, &vec![b' '; 64 << 20]).check(|output| output.stderr.contains("limit of 16 MiB"))
    });

    let freeze = bank.freeze();
    let theirs = deployment("vault", "vault:1").with("/metadata/namespace", &*bank.namespace);
    let release = json!({"name": "cart", "manifest": theirs.to_string()}).to_string();
    send(&shop, release.as_bytes()).denied(&[&freeze]);
    send(&shop.user("helm-dev", "edit"), release.as_bytes())
        .ok()
        .never_says(&freeze);
}
