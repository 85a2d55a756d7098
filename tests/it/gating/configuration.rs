//! A freeze covers the ConfigMaps that people and deploy tools apply.

use std::fs;

use serde_json::{Value, json};

use crate::record::await_entries;
use crate::support::fixtures::{With, config_map, gate};
use crate::support::meters::peak_megabytes;
use crate::support::{self, Run, scratch, shared, tidegate};

const EDIT: &str = r#"--type=merge --patch={"data":{"key":"new"}}"#;

#[test]
fn a_freeze_holds_what_people_and_tools_deploy_and_nothing_else() {
    let sandbox = shared();
    let shop = sandbox.tenant("config");
    let map = |name| config_map(name, "1");
    let marked = [
        map("helm").annotated("meta.helm.sh/release-name", "cart"),
        map("argo").annotated("argocd.argoproj.io/tracking-id", "cart"),
        map("flux").labelled("kustomize.toolkit.fluxcd.io/name", "cart"),
    ];
    let account = |name| shop.user(&format!("system:serviceaccount:tools:{name}"), "edit");
    let (ci, operator) = (account("ci"), account("operator"));
    let freeze = shop.freeze();
    let items = json!([marked[0], marked[1], marked[2], map("plain")]);
    shop.send(
        "create",
        &json!({"apiVersion": "v1", "kind": "List", "items": items}),
    )
    .ok();
    shop.apply(&map("applied")).ok();
    shop.send("apply --server-side", &map("server-side")).ok();

    for name in ["helm", "argo", "flux", "applied", "server-side"] {
        let denial = shop.kubectl(&format!("patch configmap/{name} {EDIT}"));
        denial.denied(&[&freeze, &format!("ConfigMap {}/{name}", shop.namespace)]);
    }
    let binary = json!({"binaryData": {"blob": "AA=="}});
    shop.patch("configmap/helm", &binary).denied(&[&freeze]);
    shop.kubectl("annotate configmap/helm meta.helm.sh/release-name-")
        .denied(&[&freeze]);
    shop.kubectl("label configmap/helm tier=front").ok();
    shop.kubectl(&format!("patch configmap/plain {EDIT}")).ok();

    for manager in [
        "kubectl-patch",
        "helm",
        "argocd-controller",
        "kustomize-controller",
    ] {
        let line = format!("patch configmap/helm {EDIT} --field-manager={manager}");
        ci.kubectl(&line).denied(&[&freeze]);
    }
    let line = format!("patch configmap/helm {EDIT} --field-manager=my-operator");
    shop.kubectl(&line).denied(&[&freeze]);
    operator.kubectl(&line).ok();
}

#[test]
fn the_last_three_contents_and_an_override_pass_and_are_on_record() {
    let sandbox = shared();
    let shop = sandbox.tenant("config");
    let settings = |value: u8| {
        config_map("settings", &value.to_string()).labelled("app.kubernetes.io/name", "cart")
    };
    let needs_workload = json!({"expression": "release.images.exists(image, image == 'a')"});
    shop.org_gate("images", needs_workload);
    for value in 1..=5 {
        shop.apply(&settings(value)).ok();
    }
    let flags = format!("-n {}", shop.namespace);
    let is = |type_: &'static str| {
        move |entry: &Value| entry["type"] == type_ && entry["kind"] == "ConfigMap"
    };
    await_entries(sandbox, &flags, 4, is("release"));
    let freeze = shop.freeze();
    shop.await_denied(&settings(1), &[&freeze]);
    shop.await_allowed(&settings(4));
    shop.apply(&settings(6)).denied(&[&freeze, "--app cart"]);
    for (value, code) in [(6, 1), (2, 0)] {
        let mut explain = shop.tidegate(&format!("explain --cluster -f - {flags}"));
        let output = explain.run_with_input(settings(value).to_string());
        assert!(output.exits(code).stdout.contains(&freeze), "{output}");
    }
    shop.apply(&settings(2)).warned(&["a rollback passes"]);
    let rollback = await_entries(sandbox, &flags, 5, is("release")).remove(0);
    let shown =
        ["name", "app", "user", "rollback", "gates", "unconfirmed"].map(|field| &rollback[field]);
    assert_eq!(
        json!(shown),
        json!(["settings", "cart", "admin", true, [freeze], null])
    );
    await_entries(sandbox, &flags, 1, is("denial"));

    let line = format!("override {flags} --app cart --gate {freeze} --for 10m --reason typo");
    shop.tidegate(&line).run().ok();
    shop.apply(&settings(6)).warned(&["is overridden"]);
}

#[test]
fn check_and_test_judge_a_change_offline() {
    let folder = scratch();
    let freeze = gate(
        "freeze",
        "prod",
        json!({"expression": "release.isRollback"}),
    );
    let [old, new] = ["1", "2"].map(|value| config_map("settings", value));
    let case = |name: &str, old: &Value, expect: Value| json!({"name": name, "environment": "prod", "object": new, "old": old, "expect": expect});
    let suite = json!({"policies": ["freeze.yaml"], "cases": [
        case("a change", &old, json!({"allowed": false, "gate": "freeze", "result": "fail"})),
        case("no change", &new, json!({"allowed": true, "applies": false})),
    ]});
    for (name, object) in [
        ("freeze", &freeze),
        ("old", &old),
        ("new", &new),
        ("a.test", &suite),
    ] {
        fs::write(
            folder.path().join(format!("{name}.yaml")),
            object.to_string(),
        )
        .unwrap();
    }
    let run = |line: &str| {
        tidegate()
            .current_dir(folder.path())
            .args(line.split(' '))
            .run()
    };
    let check = "check -p freeze.yaml -e prod -f new.yaml";
    run(check).prints(&["it is no release"]);
    let denial = run(&format!("{check} --old old.yaml"));
    assert!(
        denial
            .exits(1)
            .stdout
            .contains("denied ConfigMap default/settings"),
        "{denial}"
    );
    run("test a.test.yaml").ok();
}

#[test]
#[ignore = "a benchmark"]
fn ten_thousand_unrelated_objects_add_under_a_tenth_of_memory() {
    let sandbox = support::private(&[]);
    let shop = sandbox.tenant("shop");
    let processes = ["webhook", "evaluator", "controller"];
    let memory = || processes.map(|name| peak_megabytes(sandbox.pid(name)));
    let settle = |name: &str| {
        shop.deploy(name, "marker:1");
        let is_marker = |entry: &Value| entry["name"] == name;
        await_entries(&sandbox, &format!("-n {}", shop.namespace), 1, is_marker);
    };
    settle("first");
    settle("second");
    let before = memory();
    let write = |number: usize| {
        let (resource, field) = [("configmaps", "data"), ("secrets", "stringData")][number % 2];
        let object = json!({"metadata": {"name": format!("item-{number}")}, field: {"value": "x".repeat(1024)}});
        let path = format!("/api/v1/namespaces/{}/{resource}", shop.namespace);
        sandbox.post(&path, &object).unwrap();
    };
    std::thread::scope(|scope| {
        for part in 0..8 {
            scope.spawn(move || (part..10_000).step_by(8).for_each(write));
        }
    });
    settle("third");
    for (name, (before, after)) in processes.iter().zip(before.into_iter().zip(memory())) {
        println!("{name}: {before:.1} MB, then {after:.1} MB");
        assert!(after < before * 1.1, "{name}");
    }
}
