//! One chart goes through its life under the real Helm, an App and Fleet, and the three must agree.

use std::collections::BTreeMap;
use std::fs;

use reqwest::Method;
use serde_json::{Value, json};

use super::source::{Files, Front, Source, for_both};
use crate::apps::team::{cart, config, secret, yaml};
use crate::fleet::estate::await_gate;
use crate::support::fixtures::{With, crd, object, workload};
use crate::support::{Run, Sandbox, Signal, Tenant, need, private, scratch, shared, unique, until};

const HOOK: &str = "helm.sh/hook";
const PASSWORD: &str = r#"
{{- $old := lookup "v1" "Secret" .Release.Namespace "db" }}
apiVersion: v1
kind: Secret
metadata: {name: db}
data:
  password: {{ if $old }}{{ $old.data.password }}{{ else }}{{ randAlphaNum 16 | b64enc }}{{ end }}
"#;

fn head(name: &str) -> String {
    format!("{{apiVersion: v2, name: {name}, version: 1.0.0}}")
}

fn chart(templates: &[String]) -> Files {
    let files = templates
        .iter()
        .enumerate()
        .map(|(number, text)| (format!("templates/{number}.yaml"), text.clone()));
    files.chain([("Chart.yaml".into(), head("cart"))]).collect()
}

fn migration(events: &str, fails: bool) -> Value {
    let job = workload("Job", "migrate", "migrate:1").annotated(HOOK, events);
    let job = job
        .with("/spec/backoffLimit", 0)
        .with("/spec/ttlSecondsAfterFinished", 0);
    match fails {
        true => job.with(
            "/spec/template/metadata/annotations/tidegate.io~1simulate",
            "fail",
        ),
        false => job,
    }
}

/// Version 4 has a migration that fails. `group` is that of the CRD which both subcharts ship.
fn version(number: usize, group: &str) -> Files {
    let facts = "{{ .Release.IsUpgrade }} {{ .Capabilities.KubeVersion.Minor }} {{ .Capabilities.APIVersions.Has `kardinal.io/v1alpha1/PolicyGate` }} \
        {{ empty (lookup `v1` `Secret` .Release.Namespace `db`) }}";
    let till = |name| object(&format!("{group}/v1"), "Till", name, json!({}));
    let mut objects = vec![
        config("main", &format!("{number} {facts}")),
        config(&format!("only-in-{number}"), "1"),
        config(&format!("kept-{number}"), "1").annotated("helm.sh/resource-policy", "keep"),
        till("main"),
        till("hook").annotated(HOOK, "pre-install"),
    ];
    if number == 4 {
        objects.push(migration("pre-upgrade", true).annotated("helm.sh/hook-weight", "5"));
    }
    for action in ["install", "upgrade", "rollback", "delete"] {
        for event in ["pre", "post"].map(|side| format!("{side}-{action}")) {
            let hook = |name: &str, weight| {
                config(&format!("{event}-{name}"), &number.to_string())
                    .annotated(HOOK, &event)
                    .annotated("helm.sh/hook-weight", weight)
            };
            objects.extend([
                hook("a", "10"),
                hook("b", "2"),
                hook("c", "-1").annotated("helm.sh/hook-delete-policy", "hook-succeeded"),
            ]);
        }
    }
    let mut files = chart(&[yaml(&objects), PASSWORD.into()]);
    for name in ["front", "back"] {
        files.extend([
            (format!("charts/{name}/Chart.yaml"), head(name)),
            (
                format!("charts/{name}/crds/till.yaml"),
                crd(group, "v1", "Till").to_string(),
            ),
            (
                format!("charts/{name}/templates/own.yaml"),
                config(name, "{{ .Chart.Name }}").to_string(),
            ),
        ]);
    }
    files
}

/// What a step did in one namespace.
#[derive(Debug, PartialEq)]
struct Outcome {
    /// Each hook as it was made, and each write to the ConfigMap `main`.
    order: Vec<String>,
    /// The ConfigMaps that are no hooks, and the custom objects.
    objects: BTreeMap<String, Value>,
    hooks_left: BTreeMap<String, Value>,
}

fn observe(sandbox: &Sandbox, tenant: &Tenant, group: &str, step: impl FnOnce()) -> Outcome {
    let path = format!("/api/v1/namespaces/{}/configmaps", tenant.namespace);
    let get = |query: &str| {
        sandbox
            .request(Method::GET, &format!("{path}{query}"))
            .send()
            .unwrap()
    };
    let start = get("").json::<Value>().unwrap()["metadata"]["resourceVersion"].take();
    step();
    let log = get(&format!(
        "?watch=true&timeoutSeconds=1&resourceVersion={}",
        start.as_str().unwrap()
    ));
    let is_hook = |object: &Value| object["metadata"]["annotations"][HOOK].is_string();
    let name = |object: &Value| object["metadata"]["name"].as_str().unwrap().to_owned();
    let events = Vec::from_iter(
        log.text()
            .unwrap()
            .lines()
            .map(|line| serde_json::from_str::<Value>(line).unwrap()),
    );
    let counts = |event: &&Value| {
        name(&event["object"]) == "main" || is_hook(&event["object"]) && event["type"] == "ADDED"
    };
    let mut order = Vec::from_iter(
        events
            .iter()
            .filter(counts)
            .map(|event| name(&event["object"])),
    );
    order.dedup();
    let all = tenant.list(&format!("configmaps,tills.{group}"));
    let entries = |hooks: bool| {
        let chosen = all
            .iter()
            .filter(|object| is_hook(object) == hooks && name(object) != "kube-root-ca.crt");
        chosen
            .map(|object| {
                (
                    format!("{} {}", object["kind"], name(object)),
                    object["data"].clone(),
                )
            })
            .collect()
    };
    Outcome {
        order,
        objects: entries(false),
        hooks_left: entries(true),
    }
}

#[test]
fn a_chart_lives_as_it_does_under_helm() {
    need(&["helm"]);
    let (sandbox, group) = (shared(), &format!("{}.example", unique("shop")));
    let (real, [app, fleet]) = (
        sandbox.tenant("helm"),
        [Front::App, Front::Fleet].map(|front| Source::new(sandbox, front)),
    );
    let deployer = format!("system:serviceaccount:{}:tidegate-deployer", app.namespace);
    let binding = format!(
        "create clusterrolebinding {} --clusterrole=cluster-admin --user={deployer}",
        app.namespace
    );
    sandbox.kubectl(&binding).ok();
    let helm = |line: &str, number: usize| {
        let folder = scratch();
        for (path, text) in version(number, group) {
            fs::create_dir_all(folder.path().join(&path).parent().unwrap()).unwrap();
            fs::write(folder.path().join(path), text).unwrap();
        }
        real.helm(line).current_dir(&folder).run()
    };
    let release = |source: &Source, number| {
        source.release(&source.folder("cart", version(number, group), json!({})))
    };
    let passwords = || {
        [&real, &**app, &**fleet].map(|tenant| tenant.get("secret/db")["data"]["password"].take())
    };
    let (mut first_passwords, mut commits) = (None, Vec::new());

    for number in 1..=4 {
        // The App goes first, and so has to make the CRD that its hook needs.
        let [by_app, by_fleet] = [&app, &fleet].map(|source| {
            observe(sandbox, source, group, || {
                commits.push(release(source, number));
                match number {
                    4 => source.await_message("the hook Job migrate: it failed"),
                    _ => source.await_ready(commits.last().unwrap()),
                }
            })
        });
        let by_helm = observe(sandbox, &real, group, || {
            assert_eq!(
                helm("upgrade --install cart .", number).succeeded(),
                number != 4
            );
        });
        assert_eq!(by_app, by_helm, "version {number}");
        if number == 4 {
            // Fleet tries a failed hook again.
            assert!(
                by_fleet.order.starts_with(&by_helm.order)
                    && !by_fleet.order.contains(&"main".into())
            );
            assert_eq!(by_fleet.objects, by_helm.objects);
        } else {
            assert_eq!(by_helm.order.len(), 7, "{by_helm:?}");
            assert_eq!(by_fleet, by_helm, "version {number}");
        }
        assert_eq!(*first_passwords.get_or_insert_with(passwords), passwords());
    }

    let mut by_helm = observe(sandbox, &real, group, || {
        _ = helm("rollback cart 2", 2).ok()
    });
    // Helm compares with the failed release, and so loses track of what only the one before had.
    assert!(by_helm.objects.remove(r#""ConfigMap" only-in-3"#).is_some());
    real.kubectl("delete configmap only-in-3").ok();
    let by_app = observe(sandbox, &app, group, || {
        _ = app.run("rollback", &commits[2]).ok()
    });
    assert_eq!(by_app, by_helm);
    // For Fleet, a revert is the rollback. The retries of the failed hook come before it.
    let by_fleet = observe(sandbox, &fleet, group, || {
        fleet.await_ready(&release(&fleet, 2))
    });
    assert!(by_fleet.order.ends_with(&by_helm.order), "{by_fleet:?}");
    assert_eq!(by_fleet.objects, by_helm.objects);
    assert_eq!(first_passwords, Some(passwords()));

    // Helm leaves its hooks' objects behind.
    let by_helm = observe(sandbox, &real, group, || _ = helm("uninstall cart", 2).ok());
    let expected = Outcome {
        hooks_left: BTreeMap::new(),
        ..by_helm
    };
    assert_eq!(expected.order.len(), 7, "{expected:?}");
    for source in [&app, &fleet] {
        assert_eq!(
            observe(sandbox, source, group, || source.remove()),
            expected
        );
        assert_eq!(source.list("secrets").len(), 1, "only the login for git");
    }
}

#[test]
fn lookup_has_the_deliverys_rights_and_no_error_quotes_a_secret() {
    need(&["helm"]);
    let source = Source::new(shared(), Front::App);
    let other = source.sandbox.tenant("other");
    other.apply(&secret("db", "password", "theirs-alone")).ok();
    source.create("secrets", &secret("db", "password", "ours-alone"));
    for (namespace, message) in [
        (&other.namespace, "is forbidden"),
        (&source.namespace, "found ***"),
    ] {
        let template = format!(
            "{{{{ fail (printf `found %s` ((lookup `v1` `Secret` `{namespace}` `db`).data.password | b64dec)) }}}}"
        );
        source.release(&source.folder("cart", chart(&[template]), json!({})));
        assert!(
            !source
                .await_reason("RenderFailed", message)
                .to_string()
                .contains("-alone")
        );
    }
}

#[test]
fn a_hook_that_cleans_itself_up_is_still_judged() {
    need(&["helm"]);
    for_both(|front| {
        let source = Source::new(shared(), front);
        let release = |fails| {
            let objects = yaml(&[config("a", "1"), migration("pre-install", fails)]);
            source.release(&source.folder("cart", chart(&[objects]), json!({})))
        };
        release(true);
        source.await_message("the hook Job migrate: it failed");
        assert_eq!(source.value("a"), Value::Null);
        source.await_ready(&release(false));
        until("the Job to clean itself up", || {
            source.list("jobs").is_empty()
        });
    });
}

#[test]
fn a_made_up_value_outlasts_other_commits_and_a_restart_and_returns_with_a_rollback() {
    need(&["helm"]);
    let sandbox = private(&[]);
    let source = Source::new(&sandbox, Front::App);
    let release = |version: &str| {
        let objects = yaml(&[
            config("a", &format!("{version} {{{{ randAlpha 20 }}}}")),
            config("hook", "1").annotated(HOOK, "pre-install,pre-upgrade"),
        ]);
        source.await_ready(&source.release(&source.folder("cart", chart(&[objects]), json!({}))));
        (source.value("a"), source.uid("configmaps/hook"))
    };
    let first = release("1");
    assert_eq!(release("1"), first);
    sandbox.stop("controller", Signal::TERM);
    sandbox.restart("controller", &[]);
    assert_eq!(release("1"), first);
    let second = release("2");
    assert!(second.0 != first.0 && second.1 != first.1);

    source.freeze();
    source.run("rollback", "").ok();
    assert_eq!(source.value("a"), first.0);
    a_migration_that_ends_while_the_agent_is_dead_is_not_repeated(&sandbox);
}

fn a_migration_that_ends_while_the_agent_is_dead_is_not_repeated(sandbox: &Sandbox) {
    let source = Source::new(sandbox, Front::Fleet);
    let job = workload("Job", "migrate", "migrate:1").annotated(HOOK, "pre-install");
    let job = job.with("/spec/template/spec/nodeSelector/go", "now");
    let files = chart(&[yaml(&[config("a", "1"), job])]);
    let commit = source.release(&source.folder("cart", files, json!({})));
    until("the migration to start", || source.list("jobs").len() == 1);
    let started = source.get("job/migrate")["metadata"]["uid"].take();
    sandbox.stop("agent", Signal::KILL);
    sandbox.kubectl("label node sandbox go=now").ok();
    (source.kubectl("wait job/migrate --for=condition=Complete --timeout=2m")).ok();
    sandbox.restart("agent", &[]);
    source.await_ready(&commit);
    assert_eq!(source.get("job/migrate")["metadata"]["uid"], started);
}

#[test]
fn failed_migrations_and_their_revert_leave_a_made_up_value_alone() {
    need(&["helm"]);
    for_both(|front| {
        let source = Source::new(shared(), front);
        let release = |version: usize, fails| {
            let value = config("a", &format!("{version} {{{{ randAlpha 20 }}}}"));
            let job = migration("pre-upgrade", fails).with("/metadata/name", format!("v{version}"));
            source.release(&source.folder("cart", chart(&[yaml(&[value, job])]), json!({})))
        };
        let values = [1, 2].map(|version| {
            source.await_ready(&release(version, false));
            source.value("a")
        });
        // Enough failures to push out every rendering that ran, if they were counted.
        for version in 3..if front == Front::App { 7 } else { 4 } {
            release(version, true);
            source.await_message(&format!("the hook Job v{version}: it failed"));
        }
        source.await_ready(&release(2, false));
        assert_eq!(source.value("a"), values[1]);
        if front == Front::App {
            source.await_ready(&release(1, false));
            assert_eq!(source.value("a"), values[0]);
        }
    });
}

#[test]
fn the_managers_gates_see_what_only_an_upgrade_or_the_clusters_apis_render() {
    need(&["helm"]);
    let sandbox = private(&[]);
    // The gate is in the Cluster's environment alone, so admission would let the image in.
    let (source, prod) = (Source::new(&sandbox, Front::Fleet), sandbox.tenant("prod"));
    let environment = json!({}).labelled("tidegate.io/environment", &prod.environment);
    until("the local Cluster", || {
        source
            .fleet
            .patch("clusters.fleet.cattle.io/local", &environment)
            .succeeded()
    });
    let expression = "release.containers.all(c, !c.image.contains('debug'))";
    let gate = prod.org_gate("images", json!({"expression": expression}));
    await_gate(&sandbox, &gate);
    let release = |on_upgrade: &str| {
        let workload = cart(&format!(
            "{{{{ ternary `{on_upgrade}` `1` .Release.IsUpgrade }}}}"
        ));
        source.release(&source.folder("cart", chart(&[workload.to_string()]), json!({})))
    };
    source.await_ready(&release("unused"));
    release("debug");
    until("the hold", || {
        let bundles = source.fleet.list("bundles.fleet.cattle.io");
        bundles[0]["status"]["held"].to_string().contains(&gate)
    });
    assert_eq!(source.image(), "cart:1");
    source.await_ready(&release("2"));
    assert_eq!(source.image(), "cart:2");

    // Helm's own defaults lack this API. The second chart does not even render without it.
    let has_api = ".Capabilities.APIVersions.Has `kardinal.io/v1alpha1`";
    for (tag, next) in [
        (format!("{{{{ ternary `debug` `2` ({has_api}) }}}}"), "3"),
        (
            format!(
                "{{{{ if {has_api} }}}}debug{{{{ else }}}}{{{{ fail `no API` }}}}{{{{ end }}}}"
            ),
            "4",
        ),
    ] {
        let release = |tag: &str| {
            source.release(&source.folder("cart", chart(&[cart(tag).to_string()]), json!({})))
        };
        release(&tag);
        until("the hold", || {
            let held =
                source.fleet.list("bundles.fleet.cattle.io")[0]["status"]["held"].to_string();
            held.contains(&gate) && !held.contains("cannot judge")
        });
        assert_ne!(source.image(), "cart:debug");
        source.await_ready(&release(&tag.replace("debug", next)));
        assert_eq!(source.image(), format!("cart:{next}"));
    }
}

/// Before statuses recorded charts, an App applied a chart as an install, and ran no hook.
#[test]
fn a_chart_from_before_charts_were_recorded_is_taken_up_without_a_release() {
    need(&["helm"]);
    let sandbox = private(&[]);
    let source = Source::new(&sandbox, Front::App);
    let files = |objects: &[Value]| source.folder("cart", chart(&[yaml(objects)]), json!({}));
    let with_hook = |version: &str| {
        files(&[
            config("a", &format!("{version} {{{{ .Release.IsUpgrade }}}}")),
            config("hook", "1").annotated(HOOK, "pre-install,pre-upgrade"),
        ])
    };
    // This chart leaves the objects and the status that the one with the hook left then.
    source.await_ready(&source.release(&files(&[config("a", "1 false")])));
    assert_eq!(source.status()["chart"], Value::Null);
    sandbox.stop("controller", Signal::TERM);
    let (before, commit) = (source.read("configmaps/a"), source.commit(&with_hook("1")));
    source.merge("apps/cart/status", &json!({"status": {"revision": commit}}));

    sandbox.restart("controller", &[]);
    assert_eq!(source.refresh()["chart"]["installed"], true);
    source.await_ready(&commit);
    assert_eq!(
        (source.read("configmaps/a"), source.value("hook")),
        (before, Value::Null)
    );

    source.await_ready(&source.release(&with_hook("2")));
    assert_eq!([source.value("a"), source.value("hook")], ["2 true", "1"]);
}
