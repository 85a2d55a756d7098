//! With `view` or `edit` in one namespace, a team gets the whole verdict and nothing of another's.

use std::path::PathBuf;

use jiff::SignedDuration;
use serde_json::{Value, json};

use super::metrics::await_reason;
use super::{await_object, backdate, metric_check, release};
use crate::support::fixtures::{With, deployment};
use crate::support::{
    self, Kubectl, Output, POLICY_NAMESPACE, Run, Tenant, eventually, eventually_eq, unique,
};

const SINCE: &str = "releases/0/healthySince";

/// Someone with one role in one namespace.
struct Member {
    kubectl: Kubectl,
    kubeconfig: PathBuf,
}

impl Member {
    fn of(tenant: &Tenant, role: &str) -> Self {
        let kubectl = tenant.user(&unique(role), role);
        Self {
            kubeconfig: kubectl.own_kubeconfig(),
            kubectl,
        }
    }

    fn send(&self, line: &str, input: &Value) -> Output {
        let mut command = Kubectl::new(&self.kubeconfig).tidegate(line);
        command.run_with_input(input.to_string())
    }

    fn run(&self, line: &str) -> Output {
        self.send(line, &Value::Null)
    }

    /// Waits until `check` prints each line of the denial that an administrator's dry run gets, and
    /// the administrator's own JSON.
    #[track_caller]
    fn await_same_denial(&self, tenant: &Tenant, manifest: &Value, reasons: &[&str]) {
        tenant.await_denied(manifest, reasons);
        let line = format!("check --cluster -f - -n {}", tenant.namespace);
        let printed = eventually("the lines of the denial", || {
            let denial = tenant.dry_run(manifest).stderr;
            let lines = denial.rsplit("tidegate denied").next().unwrap().lines();
            self.send(&line, manifest).check(|output| {
                let mut lines = lines.skip(1).map(str::trim);
                output.code == Some(1) && lines.all(|line| output.stdout.contains(line))
            })
        });
        assert_eq!(printed.prints(reasons).stderr, "");
        let line = format!("{line} -o json");
        let expected = tenant.tidegate(&line).run_with_input(manifest.to_string());
        assert_eq!(self.send(&line, manifest).json(), expected.json());
    }
}

fn annotate(tenant: &Tenant, annotation: &str) {
    let line = format!("annotate namespace {} {annotation}", tenant.namespace);
    tenant.kubectl(&line).ok();
}

#[test]
fn a_team_sees_its_soak_and_nothing_of_its_neighbour() {
    let sandbox = support::shared();
    let (shop, qa) = (sandbox.tenant("shop"), sandbox.tenant("qa"));
    let rival = sandbox.tenant_in("rival", &qa.environment);
    release(&shop, "cart", "trolley:1");
    release(&qa, "cart", "trolley:2");
    release(&qa, "till", "till:1");
    release(&rival, "payroll", "payroll:7");
    annotate(&shop, &format!("tidegate.io/upstream={}", qa.environment));
    let gate = shop.org_gate(
        "soak",
        json!({"expression": "bundle.upstreamSoakMinutes >= 30"}),
    );
    let members = ["view", "edit"].map(|role| Member::of(&shop, role));
    let [viewer, editor] = &members;
    let next = deployment("cart", "trolley:2");

    let since = backdate(&qa, "deployment-cart", SINCE, SignedDuration::from_mins(10));
    let opens = format!("opens at {}", since + SignedDuration::from_mins(30));
    for member in &members {
        member.await_same_denial(&shop, &next, &[&gate, &opens, "it needs more soak in"]);
        member.await_same_denial(
            &shop,
            &deployment("cart", "trolley:3"),
            &["has not run healthy"],
        );
    }
    (viewer
        .run("explain deployment/cart --image trolley:2")
        .exits(1))
    .prints(&["bundle.upstreamSoakMinutes = 1", &opens]);
    backdate(&qa, "deployment-cart", SINCE, SignedDuration::from_mins(31));
    shop.await_allowed(&next);
    let check = |manifest: &Value| viewer.send("check --cluster -f -", manifest);
    let _soaked = eventually("the soak", || check(&next).check(Output::succeeded));

    // An app that is not here yet may be another team's, until the Namespace says whose it is.
    let till = deployment("till", "till:1");
    (check(&till).exits(2).prints(&["unknown Deployment"]))
        .says(&["the verdict is unknown", "tidegate.io/upstream-namespaces"]);
    let copies = || viewer.kubectl.get("namespacefacts").to_string();
    for secret in [qa.namespace.as_str(), "trolley:2", "till", "payroll"] {
        assert!(!copies().contains(secret), "{secret}: {}", copies());
    }
    annotate(
        &shop,
        &format!("tidegate.io/upstream-namespaces={}", qa.namespace),
    );
    backdate(&qa, "deployment-till", SINCE, SignedDuration::from_mins(5));
    viewer.await_same_denial(&shop, &till, &["till:1 has been healthy"]);
    viewer.await_same_denial(&shop, &deployment("payroll", "payroll:7"), &["has not run"]);
    assert!(copies().contains("till:1") && !copies().contains("payroll"));

    // A neighbour's release writes nothing here. The last one shows that it has been seen.
    let of_cart = || {
        let all = shop.list("namespacefacts").into_iter();
        let others = all.filter(|copy| copy["spec"]["app"] != "till");
        Vec::from_iter(others.map(|copy| copy["metadata"]["resourceVersion"].clone()))
    };
    let before = of_cart();
    release(&rival, "cart", "trolley:2");
    release(&qa, "till", "till:2");
    support::until("the copy", || copies().contains("till:2"));
    assert_eq!(of_cart(), before);

    let forged = json!({"spec": {"environments": []}});
    (editor.kubectl.patch("namespacefacts/namespace", &forged)).fails(&["forbidden"]);
    for kind in [
        "namespacefacts",
        "releasehistories",
        "policygates",
        "gateoverrides",
    ] {
        let theirs = editor.kubectl.within(&rival.namespace);
        theirs.kubectl(&format!("get {kind}")).fails(&["forbidden"]);
    }
    let elsewhere = deployment("cart", "trolley:9").with("/metadata/namespace", &*rival.namespace);
    for refused in [
        check(&elsewhere),
        viewer.run(&format!("history -n {}", rival.namespace)),
    ] {
        (refused.exits(2)).says(&["The ClusterRole view gives that right"]);
    }
}

#[test]
fn a_team_sees_freezes_checks_and_rules_but_no_query() {
    let sandbox = support::shared();
    let (shop, org) = (sandbox.tenant("shop"), sandbox.within(POLICY_NAMESPACE));
    shop.deploy("cart", "trolley:1");
    let (check, freeze) = (unique("errors"), unique("freeze"));
    // Nothing listens on this port.
    let url = format!("http://{}/hidden-path", support::free_address());
    let metric = metric_check(&check, &url, "hidden_query").with("/spec/interval", "1h");
    org.apply(&metric).ok();
    await_reason(&org, &check, "Unreachable");
    let expression = format!("metrics['{check}'].result == 'Pass'");
    let healthy = shop.org_gate("healthy", json!({"expression": expression}));
    let rule = shop.org_gate(
        "pair",
        json!({"match": {}, "expression": "object.spec.replicas > 1"}),
    );
    let line = format!(
        "freeze -e {} --for 1h --name {freeze} --reason sale",
        shop.environment
    );
    shop.tidegate(&line).run().ok();
    // Other tests define Rollouts. Argo's own install would also let `view` read them.
    let role = json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole",
        "metadata": {"name": "view-rollouts", "labels": {"rbac.authorization.k8s.io/aggregate-to-view": "true"}},
        "rules": [{"apiGroups": ["argoproj.io"], "resources": ["rollouts"], "verbs": ["get", "list", "watch"]}]});
    sandbox.apply(&role).ok();
    let (viewer, editor) = (Member::of(&shop, "view"), Member::of(&shop, "edit"));
    let next = deployment("cart", "trolley:2").with("/spec/replicas", 2);
    let command = format!(
        "override -n {} --app cart --gate {freeze},{healthy} --reason TEXT",
        shop.namespace
    );
    let needs = format!("(tidegate freeze lift {freeze}), and the metric {check} to pass");
    shop.dry_run(&next).denied(&[&needs, &command]);

    for member in [&viewer, &editor] {
        for line in ["check --cluster -f -", "audit", "history", "override list"] {
            let line = format!("{line} -n {} -o json", shop.namespace);
            eventually_eq(&line, true, || {
                let expected = shop.tidegate(&line).run_with_input(next.to_string());
                let found = member.send(&line, &next);
                eprintln!("{found}");
                (found.code, found.stdout) == (expected.code, expected.stdout)
            });
        }
        let audit = member.run(&format!("audit -n {}", shop.namespace));
        audit.exits(1).prints(&[&rule]).never_says("cannot");
        let listed = member.run("freeze list");
        let row = listed.ok().stdout.lines().find(|row| row.contains(&freeze));
        assert!(row.is_some_and(|row| row.contains(&shop.environment) && row.contains("active")));
    }
    let explained = viewer.run("explain deployment/cart");
    (explained
        .exits(1)
        .prints(&["cannot reach Prometheus", &needs]))
    .never_says("cannot");

    let policies = viewer.kubectl.within(POLICY_NAMESPACE);
    let status = await_object(&policies, &format!("policygate/{healthy}"), |gate| {
        gate["status"]["open"] == false
    });
    let reason = status["status"]["reason"].as_str().unwrap();
    assert!(reason.ends_with("cannot reach Prometheus"), "{reason}");
    let readable = format!("{}{status}{explained}", viewer.kubectl.get("clusterfacts"));
    assert!(
        readable.contains(&check) && !readable.contains("hidden"),
        "{readable}"
    );
    for kind in [
        "metricchecks",
        "gateoverrides",
        "releasehistories",
        "bundles.kardinal.io",
    ] {
        policies
            .kubectl(&format!("get {kind}"))
            .fails(&["forbidden"]);
    }

    // The command in the denial works, for whoever has the role that the refusal names.
    (editor.run(&command).exits(2)).says(&["The ClusterRole tidegate-break-glass gives"]);
    Member::of(&shop, "tidegate-break-glass").run(&command).ok();
    shop.dry_run(&next).ok();
    viewer.send("check --cluster -f -", &next).ok();
    shop.tidegate(&format!("freeze lift {freeze}")).run().ok();
    org.kubectl(&format!("delete metriccheck {check}")).ok();
}

#[test]
fn a_team_gets_the_installs_settings_and_no_stale_copy_and_admission_trusts_no_copy() {
    let sandbox = support::private(&[
        ("TIDEGATE_SOAK_RETENTION", "48h"),
        ("TIDEGATE_DEFAULT_ENVIRONMENT", "live"),
    ]);
    let qa = sandbox.tenant_in("qa", "staging");
    let shop = sandbox.tenant_in("shop", "live");
    let unlabel = format!(
        "label namespace {} tidegate.io/environment-",
        shop.namespace
    );
    shop.kubectl(&unlabel).ok();
    release(&shop, "cart", "trolley:1");
    release(&qa, "cart", "trolley:2");
    shop.org_gate(
        "soak",
        json!({"expression": "upstream.staging.soakMinutes >= 30"}),
    );
    let (viewer, next) = (Member::of(&shop, "view"), deployment("cart", "trolley:2"));
    viewer.await_same_denial(&shop, &next, &["has been healthy in staging"]);

    sandbox.stop("controller", support::Signal::KILL);
    let copies = shop.list("namespacefacts").into_iter();
    for copy in copies.filter(|copy| copy["spec"]["app"] == "cart") {
        let since = "/spec/environments/0/workloads/0/runs/0/since";
        shop.replace(&copy.with(since, "2020-01-01T00:00:00Z")).ok();
    }
    shop.dry_run(&next).denied(&["soak-"]);
    let long_ago = json!({"spec": {"publishedAt": "2020-01-01T00:00:00Z"}});
    sandbox.patch("clusterfacts/tidegate", &long_ago).ok();
    (viewer.send("check --cluster -f -", &next).exits(2)).says(&[
        "the verdict is unknown",
        "the controller has published no current copy",
    ]);
}
