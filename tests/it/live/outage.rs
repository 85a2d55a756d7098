//! The controller stopped, killed and replaced.

use std::fs;
use std::path::PathBuf;

use jiff::SignedDuration;
use serde_json::{Value, json};

use super::metrics::await_reason;
use super::{
    await_event, await_healthy, await_object, await_releases, backdate, column, gate_override,
    in_seconds, metric_check, release, time,
};
use crate::support::fixtures::{With, deployment, gate, workload};
use crate::support::prometheus::Prometheus;
use crate::support::{self, Sandbox, Signal, eventually, http, https};

const LEASE: &str = "lease/tidegate-controller --namespace=tidegate-system";

#[test]
fn a_standby_takes_over_with_no_history_lost_and_no_clock_reset() {
    let sandbox = support::private(&[]);
    let shop = sandbox.tenant("shop");
    release(&shop, "soaking", "soaking:1");
    backdate(
        &shop,
        "deployment-soaking",
        "releases/0/healthySince",
        SignedDuration::from_mins(20),
    );
    let soaking = shop.get("releasehistory/deployment-soaking");
    release(&shop, "cart", "cart:1");
    let fail = json!({"tidegate.io/simulate": "fail"});
    shop.apply(&deployment("cart", "cart:2").with("/spec/template/metadata/annotations", fail))
        .ok();
    let midway = await_releases(&shop, "deployment-cart", |it| it["version"] == "2");

    let (mut standby, admin) = sandbox.replica("controller", &[]);
    standby.await_line("standing by");
    let metrics = || {
        http()
            .get(format!("http://{admin}/metrics"))
            .send()
            .unwrap()
            .text()
            .unwrap()
    };
    assert!(metrics().contains("tidegate_controller_leader 0"));
    sandbox.stop("controller", Signal::KILL);
    shop.deploy("cart", "cart:3");
    shop.deploy("cart", "cart:4");
    standby.await_line("leading");
    let releases = await_healthy(&shop, "deployment-cart", "cart:4");
    assert_eq!(column(&releases, "version"), ["4", "3", "2", "1"]);
    assert_eq!(column(&releases, "releasedBy"), ["admin"; 4]);
    assert_eq!(
        (&releases[2]["releasedAt"], &releases[3]),
        (&midway[0]["releasedAt"], &midway[1])
    );
    assert_eq!(shop.get("releasehistory/deployment-soaking"), soaking);
    assert!(metrics().contains("tidegate_controller_leader 1"));
    support::until("a counted reconcile", || {
        metrics().contains(r#"{controller="history",result="ok"}"#)
    });

    // A leader that is stopped hands the Lease back, and one that loses it exits.
    assert!(standby.stop(Signal::TERM).success());
    assert!(sandbox.get(LEASE)["spec"]["holderIdentity"].is_null());
    let (mut third, _) = sandbox.replica("controller", &[]);
    third.await_line("leading");
    sandbox
        .patch(LEASE, &json!({"spec": {"holderIdentity": "another"}}))
        .ok();
    assert_eq!(third.wait().code(), Some(1));
    assert!(third.log().contains("lost the lease to another"));
}

/// These share a sandbox because each needs the controller stopped, or an audit log.
#[test]
fn admission_stands_without_the_controller_which_then_catches_up() {
    let prometheus = Prometheus::scraping(&[]);
    let sandbox = support::private(&[]);
    let watched = sandbox.tenant("watched");
    let cart = deployment("cart", "cart:1");
    watched
        .apply(&metric_check("errors", &prometheus.url, "0"))
        .ok();
    watched.team_gate(
        "healthy",
        json!({"expression": "metrics.errors.result == 'Pass'"}),
    );
    watched.await_allowed(&cart);
    sandbox.stop("controller", Signal::TERM);
    watched.await_denied(&cart, &["healthy (team)", "stale"]);

    let audit = AuditLog::start(&sandbox);
    admissions_store_only_the_record(&sandbox, &audit);
    overrides_are_audited(&sandbox, &audit);

    // What follows is what a first install finds: workloads with a past, but no stamp or history.
    let validator = sandbox.get("validatingwebhookconfiguration/tidegate");
    sandbox
        .kubectl("delete validatingwebhookconfiguration,mutatingwebhookconfiguration tidegate")
        .ok();
    let shop = sandbox.tenant("shop");
    let broken = gate("broken", "nowhere", json!({"expression": "1 +"}));
    let _applied = eventually("the webhooks to go", || {
        shop.apply(&broken).check(|it| it.succeeded())
    });
    let kinds = ["Deployment", "StatefulSet", "DaemonSet"].map(|kind| (kind, kind.to_lowercase()));
    for image in ["cart:1", "cart:2"] {
        for (kind, name) in &kinds {
            shop.apply(&workload(kind, name, image)).ok();
            shop.await_rollout(&format!("{name}/{name}"));
        }
    }
    // The schema takes a year that Tidegate's clock cannot.
    let window =
        json!({"type": "blackout", "start": "2026-01-01T00:00:00Z", "end": "9999-12-31T23:59:59Z"});
    sandbox
        .apply(&support::fixtures::window("a-undecodable", window.clone()))
        .ok();
    sandbox
        .apply(&support::fixtures::window(
            "b-sound",
            window.with("/end", "2026-01-02T00:00:00Z"),
        ))
        .ok();
    sandbox
        .send(
            "create",
            &validator.with("/metadata", json!({"name": "tidegate"})),
        )
        .ok();
    let installed = in_seconds(0);
    sandbox.restart("controller", &["--allowed-hosts=metrics.test"]);

    await_reason(&watched, "errors", "URLRefused");
    await_object(&shop, "policygate/broken", |it| {
        it["status"]["valid"] == false
    });
    assert!(await_event(&shop, "broken", "Invalid").contains("line 1"));
    await_object(&sandbox, "changewindow/b-sound", |it| {
        it["status"]["active"] == false
    });
    assert!(sandbox.log("controller").contains("does not decode"));

    // With the mutator still away, nothing corrects or supplies a stamp.
    let freeze = shop.freeze();
    for (kind, name) in &kinds {
        let history = format!("{name}-{name}");
        let releases = await_healthy(&shop, &history, "cart:2");
        assert_eq!(column(&releases, "version"), ["2", "1"]);
        assert!(
            releases[1]["seeded"] == true && releases[1]["healthySince"].is_null(),
            "{releases:?}"
        );
        // Only a Deployment's status says since when it has been healthy.
        let since = time(&releases[0]["healthySince"]);
        assert!(
            if *kind == "Deployment" {
                since <= installed
            } else {
                since >= installed
            },
            "{releases:?}"
        );
        shop.await_allowed(&workload(kind, name, "cart:1"));
        shop.apply(&workload(kind, name, "cart:3"))
            .denied(&[&freeze]);
        shop.kubectl(&format!("rollout undo {name}/{name}"))
            .warned(&["a rollback passes"]);
        let undone = await_healthy(&shop, &history, "cart:1");
        assert_eq!(undone[0]["templateHash"], releases[1]["templateHash"]);
    }
}

/// The API server's record of every write.
struct AuditLog(PathBuf);

impl AuditLog {
    fn start(sandbox: &Sandbox) -> Self {
        let policy = json!({
            "apiVersion": "audit.k8s.io/v1",
            "kind": "Policy",
            "omitStages": ["RequestReceived"],
            "rules": [
                // An access review is created but never stored.
                {"level": "None", "resources": [{"group": "authorization.k8s.io"}]},
                {"level": "Metadata", "verbs": ["create", "update", "patch", "delete"]},
            ],
        });
        fs::write(sandbox.dir.join("audit.json"), policy.to_string()).unwrap();
        sandbox.stop("kube-apiserver", Signal::KILL);
        sandbox.restart(
            "kube-apiserver",
            &[
                "--audit-policy-file=audit.json",
                "--audit-log-path=audit.log",
            ],
        );
        Self(sandbox.dir.join("audit.log"))
    }

    fn entries(&self) -> Vec<Value> {
        let text = fs::read_to_string(&self.0).unwrap_or_default();
        text.lines()
            .filter_map(|line| serde_json::from_str(line).ok())
            .collect()
    }
}

/// Most reviews go straight to the webhook, as the API server would send them, which is far quicker.
fn admissions_store_only_the_record(sandbox: &Sandbox, audit: &AuditLog) {
    let shop = sandbox.tenant("busy");
    shop.team_gate(
        "odd",
        json!({"expression": "int(release.version) % 2 == 1"}),
    );
    let cart = |n: u32| deployment(&format!("cart-{n}"), &format!("cart:{n}"));
    let path = format!("/apis/apps/v1/namespaces/{}/deployments", shop.namespace);
    for n in 0..20 {
        let stored = sandbox.post(&path, &cart(n).with("/spec/replicas", 0));
        assert_eq!(stored.is_ok(), n % 2 == 1, "{stored:?}");
    }
    let client = https(&fs::read_to_string(sandbox.dir.join("tls/ca.crt")).unwrap());
    let url = format!(
        "https://{}/validate",
        sandbox.record("webhook").flag("--listen").unwrap()
    );
    let review = |n: u32| {
        let review = json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": {
            "uid": n.to_string(),
            "kind": {"group": "apps", "version": "v1", "kind": "Deployment"},
            "resource": {"group": "apps", "version": "v1", "resource": "deployments"},
            "namespace": shop.namespace,
            "operation": "CREATE",
            "userInfo": {"username": "ci"},
            "object": cart(n),
        }});
        let answer: Value = client
            .post(&url)
            .json(&review)
            .send()
            .unwrap()
            .json()
            .unwrap();
        assert_eq!(answer["response"]["allowed"], n % 2 == 1, "{answer}");
    };
    std::thread::scope(|scope| {
        for part in 0..4 {
            scope.spawn(move || (part..1_000).step_by(4).for_each(review));
        }
    });
    let entries = audit.entries();
    let by = |name: &'static str| {
        let is_by = move |it: &&Value| {
            it["user"]["username"]
                .as_str()
                .is_some_and(|user| user.contains(name))
        };
        entries.iter().filter(is_by)
    };
    assert!(by("admin").count() > 0);
    let is_batch = |it: &&Value| it["objectRef"]["resource"] == "recordbatches";
    assert_eq!(by("tidegate").find(|it| !is_batch(it)), None);
    assert_eq!(shop.list("releasehistories"), Vec::<Value>::new());
}

fn overrides_are_audited(sandbox: &Sandbox, audit: &AuditLog) {
    let shop = sandbox.tenant("incident");
    let entry = json!({"reason": "hotfix", "expiresAt": in_seconds(3600)});
    let inline = shop.org_gate(
        "inline",
        json!({"expression": "false", "overrides": [entry]}),
    );
    let freeze = shop.freeze();
    shop.apply(&gate_override("glass", in_seconds(3600)).with("/spec/gates", json!([freeze])))
        .ok();
    let cart = deployment("cart", "cart:1");
    shop.await_allowed(&cart);
    shop.apply(&cart).ok();
    let recorded = eventually("the audit annotation", || {
        let mut entries = audit.entries();
        entries.retain(|it| !it["requestURI"].as_str().unwrap().contains("dryRun"));
        let annotations = entries
            .iter()
            .filter_map(|it| it["annotations"].as_object())
            .flatten();
        let found = annotations.filter(|(key, _)| key.ends_with("tidegate.io/overrides"));
        found
            .filter_map(|(_, value)| serde_json::from_str::<Value>(value.as_str()?).ok())
            .next()
            .ok_or("none")
    });
    let expected = json!([
        {"gate": freeze, "name": "glass", "createdBy": "admin", "reason": "checkout is down"},
        {"gate": inline, "createdBy": "admin", "reason": "hotfix"},
    ]);
    assert_eq!(recorded, expected);
}
