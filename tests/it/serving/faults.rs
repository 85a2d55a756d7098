//! Faults on the real API server. They share one sandbox, to keep CI short.

use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::path::Path;
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::balancer::Balancer;
use super::certificates::{half_written, serves};
use super::load::Load;
use super::overload::{CROWD, SHED};
use super::rig::{Caller, bound, deploy, endless_gate, mount};
use crate::support::fixtures::{self, With, config_map, deployment};
use crate::support::meters::total;
use crate::support::{
    self, Authority, Process, Run, Sandbox, Signal, Tenant, await_ready, eventually_eq, http,
    https, scratch, unique, until,
};

const ADMITTED: &str = "admitted";
const FROZEN: &str = "Deploys are frozen";
const API_SERVER: &str = "kube-apiserver";

#[test]
fn faults_are_survived() {
    let sandbox = support::private(&[]);
    a_six_megabyte_review_is_answered(&sandbox);
    one_teams_expensive_gate_does_not_starve_another(&sandbox);
    a_namespace_that_the_watch_has_not_shown_is_read(&sandbox);
    the_cluster_runs_on_with_every_replica_dead(&sandbox);
    kills_never_admit_a_violation_and_an_expired_watch_loses_no_gate(&sandbox);
    // Last, because it points the webhook configurations elsewhere.
    a_rolling_restart_and_a_new_certificate_fail_no_call(&sandbox);
}

/// Creates a Deployment, and gives [`ADMITTED`] or the reason why not.
fn create(sandbox: &Sandbox, tenant: &Tenant, query: &str) -> String {
    let namespace = &tenant.namespace;
    let path = format!("/apis/apps/v1/namespaces/{namespace}/deployments{query}");
    let created = sandbox.post(&path, &deployment("cart", "cart:1"));
    created.map_or_else(|reason| reason, |_| ADMITTED.into())
}

fn dry_run(sandbox: &Sandbox, tenant: &Tenant) -> String {
    create(sandbox, tenant, "?dryRun=All")
}

/// One more webhook and sidecar, ready to serve.
struct Pod {
    webhook: Process,
    sidecar: Process,
    address: SocketAddr,
    admin: SocketAddr,
}

impl Pod {
    fn start(sandbox: &Sandbox, tls: &Path, sidecar_flags: &[&str]) -> Self {
        let socket = format!("unix:{}.sock", unique("pod"));
        let delay = "--shutdown-delay=5s";
        let listen = format!("--listen={socket}");
        let flags = [&[listen.as_str(), delay], sidecar_flags].concat();
        let (sidecar, _) = sandbox.replica("evaluator", &flags);
        let evaluator = format!("--evaluator={socket}");
        let tls = format!("--tls-dir={}", tls.display());
        let flags = ["--listen=127.0.0.1:0", &evaluator, &tls, delay];
        let (mut webhook, admin) = sandbox.replica("webhook", &flags);
        await_ready(admin);
        Self {
            address: bound(&mut webhook, "webhook"),
            webhook,
            sidecar,
            admin,
        }
    }

    /// A pod outside the Service, and a way to call it all the same.
    fn aside(sandbox: &Sandbox, sidecar_flags: &[&str]) -> (Self, Caller) {
        let tls = sandbox.dir.join("tls");
        let pod = Self::start(sandbox, &tls, sidecar_flags);
        let caller = Caller {
            address: pod.address,
            client: https(&std::fs::read_to_string(tls.join("ca.crt")).unwrap()),
        };
        (pod, caller)
    }

    /// As the kubelet does it: both are signalled at once, and the endpoint goes later.
    fn retire(mut self, service: &Balancer) {
        let probe = http().get(format!("http://{}/readyz", self.admin));
        self.sidecar.signal(Signal::TERM);
        self.webhook.signal(Signal::TERM);
        eventually_eq("the probe to fail", 503, || {
            probe.try_clone().unwrap().send().unwrap().status()
        });
        service.remove(self.address);
        assert!(self.webhook.wait().success());
        assert!(self.sidecar.wait().success());
    }
}

fn a_six_megabyte_review_is_answered(sandbox: &Sandbox) {
    let shop = sandbox.tenant("large");
    // etcd holds 1.5 MiB an object, but the API server writes each `<` as six bytes of JSON.
    let env = json!([{"name": "PADDING", "value": "<".repeat(510_000)}]);
    let containers = "/spec/jobTemplate/spec/template/spec/containers/0";
    let job = fixtures::workload("CronJob", "large", "large:1");
    let path = format!("/apis/batch/v1/namespaces/{}/cronjobs", shop.namespace);
    let job = job.with(&format!("{containers}/env"), env);
    sandbox.post(&path, &job).unwrap();
    let freeze = shop.freeze();
    let set_image = "set image cronjob/large app=large:2";
    shop.kubectl(set_image).denied(&[&freeze]);
    shop.lift(&freeze);
    shop.kubectl(set_image).ok();
    shop.kubectl("delete cronjob/large").ok();
}

fn one_teams_expensive_gate_does_not_starve_another(sandbox: &Sandbox) {
    let (noisy, quiet) = (sandbox.tenant("noisy"), sandbox.tenant("quiet"));
    quiet.team_gate("cheap", json!({"expression": "true"}));
    noisy.team_gate("endless", endless_gate());
    let outcomes = Load::during(
        CROWD,
        || dry_run(sandbox, &noisy),
        |load| {
            load.await_outcome(SHED);
            for _ in 0..5 {
                assert_eq!(dry_run(sandbox, &quiet), ADMITTED);
            }
        },
    );
    assert!(!outcomes.contains(ADMITTED));
}

fn a_namespace_that_the_watch_has_not_shown_is_read(sandbox: &Sandbox) {
    let allow = |verbs: Value, may_watch: bool| {
        let mut role = sandbox.get("clusterrole/tidegate-webhook");
        for rule in role["rules"].as_array_mut().unwrap() {
            if rule["resources"] == json!(["namespaces"]) {
                rule["verbs"] = verbs.clone();
            }
        }
        sandbox.send("replace", &role).ok();
        let evaluator = sandbox.as_user("system:serviceaccount:tidegate-system:tidegate-webhook");
        eventually_eq("the role to change", may_watch, || {
            evaluator.kubectl("auth can-i watch namespaces").succeeded()
        });
    };
    let known = sandbox.tenant("known");
    let freeze = known.freeze();
    allow(json!(["get", "list"]), false);
    let (_blind, to_blind) = Pod::aside(sandbox, &[]);

    // Its name alone would put it in an environment without gates.
    let new = sandbox.tenant_in("new", &known.environment);
    to_blind
        .validate(&deploy(&new.namespace))
        .denied(&[&freeze]);
    let unread = "cannot read the Namespace absent: namespaces \"absent\" not found";
    to_blind.validate(&deploy("absent")).denied(&[unread]);
    allow(json!(["get", "list", "watch"]), true);
}

fn secret(name: &str, value: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": {"key": value}})
}

fn unrelated_secrets_and_config_maps_call_no_webhook(sandbox: &Sandbox, shop: &Tenant) {
    let calls = || {
        let series = sandbox.metric("apiserver_admission_webhook_admission_duration_seconds_count");
        ["helm.tidegate.io", "configuration.tidegate.io"]
            .map(|hook| total(&series, |series| series.label("name") == hook))
    };
    for (verb, value) in [("create", "1"), ("replace", "2")] {
        shop.send(verb, &config_map("plain", value)).ok();
        shop.send(verb, &secret("plain", value)).ok();
        shop.apply(&secret("applied", value)).ok();
        shop.apply(&config_map("applied", "1").labelled("round", value))
            .ok();
    }
    assert_eq!(calls(), [0, 0]);
    shop.apply(&config_map("applied", "2")).ok();
    shop.send("create", &pending_release("unreadable"))
        .denied(&["its Helm release"]);
    assert_eq!(calls(), [1, 1]);
}

fn pending_release(name: &str) -> Value {
    let secret = secret(name, "").with("/type", "helm.sh/release.v1");
    secret.labelled("status", "pending-upgrade")
}

fn write_what_fails_open(shop: &Tenant, name: &str) {
    shop.apply(&config_map("applied", name)).ok();
    shop.send("create", &pending_release(name)).ok();
}

fn the_cluster_runs_on_with_every_replica_dead(sandbox: &Sandbox) {
    let (shop, doomed) = (sandbox.tenant("shop"), sandbox.tenant("doomed"));
    shop.deploy("web", "web:1");
    doomed.deploy("web", "web:1");
    unrelated_secrets_and_config_maps_call_no_webhook(sandbox, &shop);
    sandbox.stop("evaluator", Signal::KILL);
    write_what_fails_open(&shop, "without-evaluator");
    sandbox.stop("webhook", Signal::KILL);
    write_what_fails_open(&shop, "without-webhook");
    assert!(dry_run(sandbox, &shop).contains("failed calling webhook"));

    let gone = format!("delete namespace {} --timeout=120s", doomed.namespace);
    sandbox.kubectl(&format!("{gone} --wait=false")).ok();
    let pod_names = || -> Vec<Value> {
        let pods = shop.list("pods").into_iter();
        pods.map(|pod| pod["metadata"]["name"].clone()).collect()
    };
    let first = pod_names();
    shop.kubectl("delete pods --all").ok();
    until("a new pod", || pod_names().iter().any(|it| *it != first[0]));
    shop.kubectl("label pods --all tier=front").ok();
    shop.kubectl("scale deployment/web --replicas=3").ok();
    eventually_eq("three pods", 3, || pod_names().len());
    shop.kubectl("delete deployment/web --cascade=foreground --timeout=120s")
        .ok();
    let system = sandbox.within("kube-system");
    system.apply(&deployment("vital", "vital:1")).ok();
    system.await_rollout("deployment/vital");
    // Tidegate's own pods can be made, so it comes back with no help.
    let ours = sandbox.within("tidegate-system");
    let shipped = include_str!("../../../config/manager/deployment.yaml");
    ours.command("apply -f -").run_with_input(shipped).ok();
    ours.await_rollout("deployment/tidegate-webhook");
    sandbox.kubectl(&format!("{gone} --ignore-not-found")).ok();

    sandbox.restart("evaluator", &[]);
    sandbox.restart("webhook", &[]);
    assert_eq!(dry_run(sandbox, &shop), ADMITTED);
}

fn kills_never_admit_a_violation_and_an_expired_watch_loses_no_gate(sandbox: &Sandbox) {
    let shop = sandbox.tenant("shop");
    let freeze = shop.freeze();
    let passing = shop.org_gate("passing", json!({"expression": "false"}));
    let review = deploy(&shop.namespace);
    let (mut sleeper, to_sleeper) = Pod::aside(sandbox, &[]);
    let (_watchful, to_watchful) = Pod::aside(sandbox, &["--max-staleness=3s"]);
    to_sleeper.validate(&review).denied(&[&freeze, &passing]);
    sleeper.sidecar.signal(Signal::STOP);

    let violate = || create(sandbox, &shop, "");
    let outcomes = Load::during(2, violate, |load| {
        for (process, symptom) in [
            ("webhook", "failed calling webhook"),
            ("evaluator", "is unreachable"),
            (API_SERVER, "error sending request"),
        ] {
            load.await_outcome(FROZEN);
            sandbox.stop(process, Signal::KILL);
            load.await_outcome(symptom);
            if process == API_SERVER {
                until("a stale watch to deny", || {
                    let reply = to_watchful.validate(&review);
                    reply.denied(&[]).message().contains("is stale")
                });
            }
            sandbox.restart(process, &[]);
        }
        load.await_outcome(FROZEN);
        // A restart forgets past events, so only a new list can tell the sleeper of this.
        shop.lift(&passing);
        sandbox.stop(API_SERVER, Signal::KILL);
        sandbox.restart(API_SERVER, &[]);
        load.await_outcome(FROZEN);
    });
    assert!(!outcomes.contains(ADMITTED));
    assert!(shop.list("deployments").is_empty());

    sleeper.sidecar.signal(Signal::CONT);
    let ask = || to_sleeper.validate(&review).message().to_owned();
    let outcomes = Load::during(2, ask, |_| until("a relist", || !ask().contains(&passing)));
    for outcome in outcomes {
        assert!(outcome.contains(&freeze), "{outcome:?}");
    }
}

fn a_rolling_restart_and_a_new_certificate_fail_no_call(sandbox: &Sandbox) {
    let (shop, tls, authority) = (sandbox.tenant("shop"), scratch(), Authority::new());
    mount(tls.path(), |new| authority.issue(new));
    let service = Balancer::start();
    let join = || {
        let pod = Pod::start(sandbox, tls.path(), &[]);
        service.add(pod.address);
        pod
    };
    let old_pods = [join(), join()];
    sandbox.stop("webhook", Signal::KILL);
    point_webhooks_at(sandbox, &service, &authority);
    eventually_eq("the Service", ADMITTED, || dry_run(sandbox, &shop));

    let renewed = Authority::new();
    let mut pods = Vec::new();
    let call = || dry_run(sandbox, &shop);
    let outcomes = Load::during(4, call, |load| {
        for old in old_pods {
            pods.push(join());
            load.await_calls(20);
            old.retire(&service);
        }
        mount(tls.path(), |new| half_written(new, "tls.key"));
        for pod in &mut pods {
            pod.webhook.await_line("keeping the last good certificate");
            assert!(serves(pod.address, &authority));
        }
        load.await_calls(20);
    });
    assert_eq!(outcomes, BTreeSet::from([ADMITTED.to_owned()]));

    let swapped = Instant::now();
    mount(tls.path(), |new| renewed.issue(new));
    until("the new certificate", || {
        pods.iter().all(|pod| serves(pod.address, &renewed))
    });
    assert!(swapped.elapsed() < Duration::from_secs(15));
    // A new address leaves the API server no old connection to fall back on.
    let fresh = Balancer::start();
    fresh.add(pods[0].address);
    drop(service);
    point_webhooks_at(sandbox, &fresh, &renewed);
    eventually_eq("the new authority", ADMITTED, || dry_run(sandbox, &shop));
}

fn point_webhooks_at(sandbox: &Sandbox, service: &Balancer, authority: &Authority) {
    for (kind, path) in [("mutating", "mutate"), ("validating", "validate")] {
        let mut configuration = sandbox.get(&format!("{kind}webhookconfiguration/tidegate"));
        for hook in configuration["webhooks"].as_array_mut().unwrap() {
            hook["clientConfig"] = json!({
                "url": format!("https://{}/{path}", service.address),
                "caBundle": BASE64_STANDARD.encode(authority.pem()),
            });
        }
        sandbox.send("replace", &configuration).ok();
    }
}
