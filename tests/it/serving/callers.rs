//! What callers other than the API server are told.

use std::fs;
use std::net::{IpAddr, Ipv4Addr};

use reqwest::blocking::{Client, ClientBuilder};
use reqwest::{Certificate, Identity};
use serde_json::json;

use super::rig::{Caller, FROM_FILES, Files, Rig, deploy, policies};
use crate::support::fixtures::{With, workload};
use crate::support::meters::Series;
use crate::support::{self, Authority, Kubectl, Run, await_ready, eventually, http, scratch};

fn trusting(authority_pem: &str) -> ClientBuilder {
    let roots = Certificate::from_pem_bundle(authority_pem.as_bytes()).unwrap();
    Client::builder().no_proxy().tls_certs_only(roots)
}

/// Stores a Pod that is never scheduled, and has the loopback address that ends in `host`.
fn pod_at(namespace: &Kubectl, host: u8, is_on_host: bool) -> IpAddr {
    let (name, address) = (format!("at-{host}"), Ipv4Addr::new(127, 0, 0, host));
    let pod = workload("Pod", &name, "curl:1")
        .with("/spec/schedulerName", "none")
        .with("/spec/hostNetwork", is_on_host);
    namespace.apply(&pod).ok();
    let status = json!({"status": {"podIP": address, "podIPs": [{"ip": address}]}});
    let target = format!("pod/{name} --subresource=status");
    namespace.patch(&target, &status).ok();
    address.into()
}

#[test]
fn a_teams_pod_gets_a_bare_verdict_and_is_reported() {
    let sandbox = support::private(&[]);
    let (shop, nosy) = (sandbox.tenant("shop"), sandbox.tenant("nosy"));
    let authority = fs::read_to_string(sandbox.dir.join("tls/ca.crt")).unwrap();
    let from = |address: IpAddr| Caller {
        address: sandbox
            .record("webhook")
            .flag("--listen")
            .unwrap()
            .parse()
            .unwrap(),
        client: trusting(&authority).local_address(address).build().unwrap(),
    };
    let pod = from(pod_at(&nosy, 21, false));
    let trusted = [
        pod_at(&nosy, 22, true),
        pod_at(&sandbox.within("kube-system"), 23, false),
        Ipv4Addr::new(127, 0, 0, 24).into(),
    ];
    let freeze = shop.freeze();
    let doctor = || sandbox.tidegate("doctor").run();
    for address in trusted {
        from(address)
            .validate(&deploy(&shop.namespace))
            .denied(&[&freeze]);
    }
    doctor().prints(&["ok    callers: no Pod has called"]);

    // A look-up that is slow leaves the first request unrecognised.
    eventually("the Pod to be recognised", || {
        let reply = pod.mutate(&deploy(&shop.namespace));
        reply.0.get("patch").map_or(Ok(()), |_| Err("patched"))
    });
    let forged = deploy(&shop.namespace).with("/request/userInfo/username", "framed");
    let bare = json!({"uid": forged["request"]["uid"], "allowed": false,
        "status": {"code": 403, "reason": "Forbidden"}});
    assert_eq!(pod.validate(&forged).0, bare);
    pod.validate(&deploy(&nosy.namespace)).allowed();
    assert_eq!(pod.validate(&deploy("absent")).denied(&[]).message(), "");
    assert!(!sandbox.log("webhook").contains("framed"));

    let admin = sandbox.record("evaluator").admin.unwrap();
    let metrics = http().get(format!("http://{admin}/metrics")).send();
    let metrics = metrics.unwrap().text().unwrap();
    assert!(
        metrics.contains("tidegate_pod_requests_total 4\n"),
        "{metrics}"
    );
    let failures = Series::named(&metrics, "tidegate_gate_failures_total");
    let of_freeze = failures
        .iter()
        .find(|series| series.label("gate") == freeze);
    assert_eq!(of_freeze.unwrap().count(), trusted.len() as u64);
    let last = format!("4 so far, the last from {}/at-21", nosy.namespace);
    doctor().prints(&["warn  callers: Pods have asked", &last]);

    // An API server that is taken for a Pod is refused nothing, and can still freeze.
    let proxy = pod_at(&nosy, 1, false);
    eventually("the API server to be taken for a Pod", || {
        let reply = from(proxy).validate(&deploy(&shop.namespace));
        reply.message().is_empty().then_some(()).ok_or("told")
    });
    nosy.deploy("cart", "cart:1");
    let line = format!("freeze -e {} --for 1h --reason test", nosy.environment);
    sandbox.tidegate(&line).run().ok();
    doctor().prints(&["FAIL  callers: the API server's calls come from"]);
}

#[test]
fn with_a_client_ca_only_its_certificates_are_answered() {
    let (ours, other, dir) = (Authority::new(), Authority::new(), scratch());
    let files = Files::new(&policies());
    fs::write(files.path("clients.crt"), ours.pem()).unwrap();
    let rig = Rig::start(files, &[FROM_FILES, "--client-ca=clients.crt"]);
    await_ready(rig.webhook.admin);
    let client_of = |authority: &Authority| {
        authority.issue(dir.path());
        let pair = ["tls.crt", "tls.key"].map(|name| fs::read(dir.path().join(name)).unwrap());
        let identity = Identity::from_pem(&pair.concat()).unwrap();
        trusting(&rig.files.authority.pem())
            .identity(identity)
            .build()
            .unwrap()
    };
    for stranger in [rig.client.clone(), client_of(&other)] {
        let sent = stranger
            .post(format!("https://{}/validate", rig.address))
            .send();
        assert!(sent.is_err(), "{sent:?}");
    }
    let api_server = Caller {
        address: rig.address,
        client: client_of(&ours),
    };
    api_server.is_well();

    let mut unusable = rig.files.webhook();
    let output = unusable
        .args([FROM_FILES, "--client-ca=policies.json"])
        .run();
    output
        .exits(2)
        .says(&["no usable client CA in policies.json"]);
}
