//! A freeze, a lift and an override hold on every replica when their command returns.

use std::fs;
use std::net::SocketAddr;
use std::thread;

use serde_json::{Value, json};

use super::balancer::Balancer;
use super::relay::Relay;
use super::rig::{Caller, Running, bound, creation, deploy, update};
use crate::support::fixtures::{self, With, deployment};
use crate::support::{
    self, Output, Run, Sandbox, Signal, Tenant, await_ready, eventually, eventually_eq, https,
    unique, until,
};

const API_SERVER: &str = "kube-apiserver";
/// Each freezes an environment of its own, side by side. With ten rounds that is 200 freezes.
const TEAMS: usize = 20;

/// The sandbox's webhook, and a second whose evaluator reaches the API server through a relay.
struct Replicas<'a> {
    sandbox: &'a Sandbox,
    relay: Relay,
    /// The second is the one behind the relay.
    callers: [Caller; 2],
    _processes: [Running; 2],
    _service: Balancer,
}

#[test]
fn what_a_command_has_confirmed_holds_on_both_replicas() {
    // The controller must keep its Lease while the API server restarts.
    let sandbox = support::private(&[("TIDEGATE_LEASE_DURATION", "5m")]);
    let replicas = Replicas::start(&sandbox);
    let teams = Vec::from_iter((0..TEAMS).map(|_| sandbox.tenant("team")));
    let mut denied = 0;
    for round in 0..10 {
        let disturb = || match round {
            3 | 4 => {
                sandbox.stop(API_SERVER, Signal::KILL);
                sandbox.restart(API_SERVER, &[]);
            }
            5.. => replicas.relay.drop_connections(),
            _ => {}
        };
        disturb();
        denied += side_by_side(&teams, |team| replicas.freeze_holds(team, round));
        if round >= 5 {
            disturb();
        }
        side_by_side(&teams, |team| replicas.lift_holds(team, round));
    }
    assert_eq!(denied, 200);

    replicas.an_override_and_its_revocation_hold(&teams[0]);
    replicas.a_replica_that_is_cut_off_refuses_releases(&teams[1]);
    replicas.an_unconfirmed_command_fails_and_can_be_repeated(&teams[2]);
    a_controller_that_cannot_confirm_delivers_nothing(&sandbox, &teams[3]);
}

/// Runs `work` for every team at once, and counts those that finished.
fn side_by_side(teams: &[Tenant], work: impl Fn(&Tenant) + Sync) -> usize {
    thread::scope(|scope| {
        let threads = Vec::from_iter(teams.iter().map(|team| scope.spawn(|| work(team))));
        let finished = threads.into_iter().map(|thread| thread.join().unwrap());
        finished.count()
    })
}

/// Repeats a command until it succeeds, as its error advises, and gives what it printed.
fn confirm(team: &Tenant, line: &str) -> String {
    eventually(line, || team.tidegate(line).run().check(Output::succeeded)).stdout
}

fn freeze_line(team: &Tenant) -> String {
    let (environment, namespace) = (&team.environment, &team.namespace);
    format!("freeze -e {environment} --for 1h --reason incident-in-{namespace}")
}

impl<'a> Replicas<'a> {
    fn start(sandbox: &'a Sandbox) -> Self {
        let port = sandbox
            .record(API_SERVER)
            .flag("--secure-port")
            .unwrap()
            .parse();
        let server = SocketAddr::from(([127, 0, 0, 1], port.unwrap()));
        let relay = Relay::to(server);
        let command = |name: &str, flags: &[&str]| {
            let mut record = sandbox.record(name);
            record.args.retain(|arg| !arg.starts_with("--admin-listen"));
            record.command(flags)
        };
        let direct = sandbox.record("evaluator").env["KUBECONFIG"]
            .clone()
            .unwrap();
        let relayed = sandbox.dir.join("relayed.kubeconfig");
        let config = fs::read_to_string(direct).unwrap();
        assert!(config.contains(&server.to_string()));
        fs::write(
            &relayed,
            config.replace(&server.to_string(), &relay.address.to_string()),
        )
        .unwrap();
        let mut sidecar = command("evaluator", &["--listen=unix:second.sock"]);
        let sidecar = Running::start(sidecar.env("KUBECONFIG", relayed));
        let flags = ["--listen=127.0.0.1:0", "--evaluator=unix:second.sock"];
        let mut webhook = Running::start(&mut command("webhook", &flags));
        await_ready(webhook.admin);

        let first: SocketAddr = sandbox
            .record("webhook")
            .flag("--listen")
            .unwrap()
            .parse()
            .unwrap();
        let addresses = [first, bound(&mut webhook.process, "webhook")];
        let service = Balancer::start();
        addresses.iter().for_each(|address| service.add(*address));
        point_validators(sandbox, service.address);
        let client = https(&fs::read_to_string(sandbox.dir.join("tls/ca.crt")).unwrap());
        Self {
            sandbox,
            relay,
            callers: addresses.map(|address| Caller {
                address,
                client: client.clone(),
            }),
            _processes: [sidecar, webhook],
            _service: service,
        }
    }

    /// Sends one deploy to each replica and one through the API server, with no retry. Each must be
    /// denied for `reason`, or without one, admitted.
    #[track_caller]
    fn expect(&self, team: &Tenant, reason: Option<&str>) {
        for caller in self.callers.iter().rev() {
            let reply = caller.validate(&deploy(&team.namespace));
            match reason {
                Some(reason) => reply.denied(&[reason]),
                None => reply.allowed(),
            };
        }
        let path = format!(
            "/apis/apps/v1/namespaces/{}/deployments?dryRun=All",
            team.namespace
        );
        match (
            self.sandbox.post(&path, &deployment("cart", "cart:1")),
            reason,
        ) {
            (Ok(_), None) => {}
            (Err(denial), Some(reason)) if denial.contains(reason) => {}
            (outcome, _) => panic!("expected the denial {reason:?}, and got {outcome:?}"),
        }
    }

    fn freeze_holds(&self, team: &Tenant, round: usize) {
        let name = format!("{}-{round}", team.namespace);
        confirm(team, &format!("{} --name {name}", freeze_line(team)));
        self.expect(team, Some(&format!("{name} (org): Releases are frozen")));
    }

    fn lift_holds(&self, team: &Tenant, round: usize) {
        confirm(team, &format!("freeze lift {}-{round}", team.namespace));
        self.expect(team, None);
    }

    fn an_override_and_its_revocation_hold(&self, team: &Tenant) {
        let (gate, namespace) = (team.freeze(), &team.namespace);
        until("the gate to reach the second replica", || {
            self.callers[1]
                .validate(&deploy(namespace))
                .message()
                .contains(&gate)
        });
        self.relay.drop_connections();
        let opened = confirm(team, &format!("override -n {namespace} --reason fix"));
        self.expect(team, None);
        self.relay.drop_connections();
        let name = opened.split(' ').next().unwrap();
        confirm(team, &format!("override -n {namespace} revoke {name}"));
        self.expect(team, Some(&gate));
    }

    fn a_replica_that_is_cut_off_refuses_releases(&self, team: &Tenant) {
        let (cut_off, namespace) = (&self.callers[1], &team.namespace);
        self.relay.cut();
        confirm(team, &format!("{} --name unseen", freeze_line(team)));
        cut_off
            .validate(&deploy(namespace))
            .denied(&["is stale", "retry shortly"]);
        for route in ["validate", "mutate"] {
            let request = cut_off
                .client
                .post(format!("https://{}/{route}", cut_off.address));
            let response = request.json(&deploy(namespace)).send().unwrap();
            assert_eq!(response.headers()["connection"], "close");
        }
        let cart = deployment("cart", "cart:1");
        let scaled = cart.clone().with("/spec/replicas", 3);
        cut_off
            .validate(&update(namespace, &cart, &scaled))
            .allowed();
        let gate = fixtures::gate("open", &team.environment, json!({"expression": "true"}));
        cut_off.validate(&creation(namespace, &gate)).allowed();

        self.relay.drop_connections();
        eventually("the replica to reconnect", || {
            let reply = cut_off.validate(&deploy(namespace));
            let message = reply.denied(&[]).message().to_owned();
            message
                .contains("unseen (org)")
                .then_some(())
                .ok_or(message)
        });
    }

    fn an_unconfirmed_command_fails_and_can_be_repeated(&self, team: &Tenant) {
        let (sandbox, namespace) = (self.sandbox, &team.namespace);
        let lifted = unique("lifted");
        confirm(
            team,
            &format!("{} --name {lifted} --no-override", freeze_line(team)),
        );
        let gate = team.freeze();
        // The only replica that the API server reaches is then one that cannot reach it.
        point_validators(sandbox, self.callers[1].address);
        self.relay.cut();
        let windows = "/apis/kardinal.io/v1alpha1/changewindows?dryRun=All";
        let blackout = json!({"type": "blackout", "start": "2000-01-01T00:00:00Z", "end": "2000-01-02T00:00:00Z"});
        let probe = fixtures::window("probe", blackout).annotated("tidegate.io/probe", "true");
        until("the replica to be stale", || {
            sandbox.post(windows, &probe).is_err()
        });

        let lines = [
            freeze_line(team),
            format!("freeze lift {lifted}"),
            format!("override -n {namespace} --reason fix --gate {gate}"),
        ];
        thread::scope(|scope| {
            for line in &lines {
                scope.spawn(move || {
                    let output = team.tidegate(line).run();
                    output.exits(2).says(&["has not confirmed it", "is stale"]);
                    assert_eq!(output.stdout, "");
                });
            }
        });
        let stored = || {
            let freezes = team.tidegate("freeze list -o json").run().ok().json();
            let is_ours = |freeze: &&Value| freeze["environments"] == json!([team.environment]);
            let freezes = freezes.as_array().unwrap().iter().filter(is_ours).cloned();
            (Vec::from_iter(freezes), team.list("gateoverrides"))
        };
        let written = stored();
        assert_eq!((written.0.len(), written.1.len()), (1, 1));

        self.relay.drop_connections();
        for line in &lines {
            confirm(team, line);
        }
        assert_eq!(stored(), written);
        assert!(sandbox.find(&format!("changewindow/{lifted}")).is_null());
        self.expect(team, written.0[0]["name"].as_str());
    }
}

fn point_validators(sandbox: &Sandbox, address: SocketAddr) {
    let mut configuration = sandbox.get("validatingwebhookconfiguration/tidegate");
    for hook in configuration["webhooks"].as_array_mut().unwrap() {
        hook["clientConfig"]["url"] = format!("https://{address}/validate").into();
    }
    sandbox.send("replace", &configuration).ok();
}

/// Its watches go on, and no gate is closed, so only the missing check can hold the delivery.
fn a_controller_that_cannot_confirm_delivers_nothing(sandbox: &Sandbox, team: &Tenant) {
    let allow = |verbs: Value| {
        let mut role = sandbox.get("clusterrole/tidegate-controller");
        for rule in role["rules"].as_array_mut().unwrap() {
            if rule["resources"][0] == "gateoverrides" {
                rule["verbs"] = verbs.clone();
            }
        }
        sandbox.send("replace", &role).ok();
    };
    let failures = || {
        sandbox
            .log("controller")
            .matches("cannot confirm freezes")
            .count()
    };
    let earlier = failures();
    allow(json!(["get", "watch"]));
    until("a check to fail", || failures() > earlier);
    let spec = json!({"deployment": {"image": "web:1", "port": 8080}, "service": {"port": 80}});
    let api_version = "apps.example.com/v1alpha1";
    team.apply(&fixtures::object(
        api_version,
        "DevStagingEnvironment",
        "web",
        spec,
    ))
    .ok();
    eventually("the hold", || {
        let status = team.get("devstagingenvironment/web")["status"].to_string();
        status.contains("is stale").then_some(()).ok_or(status)
    });
    assert!(team.list("deployments").is_empty());
    allow(json!(["get", "list", "watch"]));
    eventually_eq("the delivery", 1, || team.list("deployments").len());
}
