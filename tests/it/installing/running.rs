//! An install that answers. The API server calls the real webhook through the shipped Service,
//! whose cluster IP is on loopback here. Only the port differs from what is shipped.

use std::fs;
use std::net::SocketAddr;

use reqwest::tls::TlsInfo;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::cert_manager::{self, Authority, Leaf};
use super::{CONFIGURATIONS, NAMESPACE, objects};
use crate::support::fixtures::{self, With};
use crate::support::{
    self, Output, Process, Run, Sandbox, Signal, Tenant, await_ready, eventually, eventually_eq,
    free_address, scratch, until,
};

// Elsewhere 127.0.0.1 is the only loopback address.
#[cfg_attr(not(target_os = "linux"), ignore = "binds a cluster IP")]
#[test]
fn an_install_survives_upgrade_and_renewal_and_doctor_finds_its_faults() {
    let cluster = support::bare();
    cert_manager::install_crds(&cluster);
    let shop = cluster.tenant("shop");
    shop.deploy("cart", "cart:1");
    let install = Install {
        cluster: &cluster,
        port: free_address().port(),
        tls: scratch(),
    };
    install.finds("crds", "fail", "policygates.kardinal.io is missing");

    install.apply("");
    install.finds("certificate", "fail", "tidegate-webhook-tls is missing");
    let authority = cert_manager::authority(None);
    install.mount(&cert_manager::issue(&cluster, &authority));
    install.finds("certificate", "fail", "caBundle is empty");
    cert_manager::inject(&cluster, &authority.pem());
    install.finds("deploy", "fail", "failed calling webhook");

    let mut webhook = install.start_webhook();
    install.report_ready([true, false]);
    install.finds("endpoints", "warn", "one webhook pod is ready");
    install.report_ready([true, true]);
    install.finds("controller", "fail", "no controller leads");
    let _controller =
        Process::spawn(&mut cluster.tidegate(&format!("controller --lease-namespace={NAMESPACE}")));
    install.finds("gates", "warn", "platform-policies does not exist");
    cluster.kubectl("create namespace platform-policies").ok();
    install.await_health();

    install.upgrade_starts_no_rollout(&shop);
    install.renewal_breaks_no_handshake(&authority);
    install.doctor_finds_tampering(&shop);

    webhook.stop(Signal::KILL);
    install.report_ready([false, false]);
    install.finds("endpoints", "fail", "no webhook pod is ready");
    cluster
        .tidegate("doctor")
        .run()
        .exits(1)
        .prints(&["FAIL  validator: ", "      fix: "]);
}

struct Install<'a> {
    cluster: &'a Sandbox,
    port: u16,
    tls: TempDir,
}

impl Install<'_> {
    fn apply(&self, flags: &str) {
        let mut objects = objects(&self.cluster.tidegate(&format!("manifests {flags}")).run());
        for object in &mut objects {
            if object["kind"] == "Service" {
                object["spec"]["ports"][0]["port"] = self.port.into();
            }
            for hook in object
                .get_mut("webhooks")
                .and_then(Value::as_array_mut)
                .into_iter()
                .flatten()
            {
                hook["clientConfig"]["service"]["port"] = self.port.into();
            }
        }
        self.cluster
            .apply(&json!({"apiVersion": "v1", "kind": "List", "items": objects}))
            .ok();
    }

    fn address(&self) -> SocketAddr {
        let service = self
            .cluster
            .within(NAMESPACE)
            .get("service/tidegate-webhook");
        SocketAddr::new(
            service["spec"]["clusterIP"]
                .as_str()
                .unwrap()
                .parse()
                .unwrap(),
            self.port,
        )
    }

    fn start_webhook(&self) -> Process {
        let admin = free_address();
        let line = format!(
            "webhook --listen={} --admin-listen={admin} --tls-dir",
            self.address()
        );
        let process = Process::spawn(self.cluster.tidegate(&line).arg(self.tls.path()));
        await_ready(admin);
        process
    }

    /// Simulated pods have no address, so Kubernetes lists no endpoint for them.
    fn report_ready(&self, pods: [bool; 2]) {
        let endpoints = ["a", "b"].into_iter().zip(pods).map(|(name, ready)| {
            json!({"addresses": [format!("{name}.invalid")], "conditions": {"ready": ready}, "targetRef": {"name": name}})
        });
        let slice = json!({
            "apiVersion": "discovery.k8s.io/v1",
            "kind": "EndpointSlice",
            "metadata": {"name": "simulated", "namespace": NAMESPACE},
            "addressType": "FQDN",
            "endpoints": Value::from_iter(endpoints),
        });
        self.cluster
            .apply(&slice.labelled("kubernetes.io/service-name", "tidegate-webhook"))
            .ok();
    }

    fn mount(&self, leaf: &Leaf) {
        fs::write(self.tls.path().join("tls.crt"), leaf.certificate.pem()).unwrap();
        fs::write(self.tls.path().join("tls.key"), leaf.key.serialize_pem()).unwrap();
    }

    fn findings(&self) -> Vec<Value> {
        serde_json::from_value(self.cluster.tidegate("doctor -o json").run().json()).unwrap()
    }

    #[track_caller]
    fn finds(&self, check: &str, level: &str, text: &str) {
        eventually(&format!("doctor to say {text:?}"), || {
            let findings = self.findings();
            let wanted = |it: &Value| {
                it["check"] == check
                    && it["level"] == level
                    && it["fix"].is_string()
                    && it["message"].as_str().unwrap().contains(text)
            };
            findings
                .iter()
                .any(wanted)
                .then_some(())
                .ok_or(json!(findings))
        });
    }

    #[track_caller]
    fn await_health(&self) {
        eventually_eq("doctor to find nothing", json!([]), || {
            Value::from_iter(self.findings().into_iter().filter(|it| it["level"] != "ok"))
        });
        self.cluster.tidegate("doctor").run().ok().prints(&[
            "2 webhook pods are ready",
            "trusted by every caBundle",
            "stamped and admitted",
        ]);
    }

    /// Nor does the first write to a workload that was there before Tidegate.
    fn upgrade_starts_no_rollout(&self, shop: &Tenant<'_>) {
        let template = shop.get("deployment/cart")["spec"]["template"].take();
        self.apply("--image=tidegate:next");
        self.cluster
            .within(NAMESPACE)
            .await_rollout("deployment/tidegate-webhook");
        self.await_health();
        shop.kubectl("annotate deployment/cart note=touched").ok();
        shop.deploy("cart", "cart:1");
        assert_eq!(shop.get("deployment/cart")["spec"]["template"], template);
        assert_eq!(shop.list("replicasets").len(), 1);
    }

    /// The bundle and the mounted certificate change in either order, so every pairing is tried.
    fn renewal_breaks_no_handshake(&self, old: &Authority) {
        let new = cert_manager::authority(Some(old));
        assert_ne!(old.pem(), new.pem());
        self.handshakes_with(&new.pem());
        self.handshakes_with(&(old.pem() + &new.pem()));

        let leaf = cert_manager::issue(self.cluster, &new);
        self.mount(&leaf);
        let url = format!("https://{}/", self.address());
        let client = reqwest::blocking::Client::builder()
            .no_proxy()
            .tls_danger_accept_invalid_certs(true)
            .tls_info(true)
            .pool_max_idle_per_host(0)
            .build()
            .unwrap();
        until("the new certificate to be served", || {
            let response = client.get(&url).send().unwrap();
            response
                .extensions()
                .get::<TlsInfo>()
                .unwrap()
                .peer_certificate()
                == Some(leaf.certificate.der())
        });
        self.handshakes_with(&old.pem());
        self.handshakes_with(&new.pem());
    }

    /// A CA of the same name with another key goes first. Its failure shows what a new key
    /// would have done, and that the success after it is not an old connection's.
    fn handshakes_with(&self, bundle: &str) {
        let probe = fixtures::deployment("probe", "probe:1");
        cert_manager::inject(self.cluster, &cert_manager::authority(None).pem());
        let refused = |it: &Output| {
            it.stderr
                .contains("certificate signed by unknown authority")
        };
        let _refused = eventually("a failed handshake", || {
            self.cluster.dry_run(&probe).check(refused)
        });
        self.finds("certificate", "fail", "does not verify");
        // The API server keeps a client for each bundle that it has seen.
        cert_manager::inject(
            self.cluster,
            &format!("{}\n{bundle}", support::unique("bundle")),
        );
        self.cluster.await_allowed(&probe);
    }

    fn doctor_finds_tampering(&self, shop: &Tenant<'_>) {
        let cluster = self.cluster;
        cluster
            .kubectl("delete clusterrolebinding/tidegate-webhook")
            .ok();
        self.finds("rbac", "fail", "tidegate-webhook may not get");
        let rules = json!([{"apiGroups": ["tidegate.io"], "resources": ["*"], "verbs": ["*"]}]);
        let role = json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "rules": rules});
        let role = role.with("/metadata/name", "too-wide");
        cluster
            .apply(&role.labelled("rbac.authorization.k8s.io/aggregate-to-edit", "true"))
            .ok();
        self.finds("rbac", "warn", "edit may write gateoverrides");

        cluster
            .kubectl(&format!("delete {}", CONFIGURATIONS[1]))
            .ok();
        self.finds(
            "webhooks",
            "fail",
            "ValidatingWebhookConfiguration tidegate is missing",
        );
        self.finds("validator", "fail", "a broken gate was admitted");
        shop.apply(&fixtures::gate(
            "typo",
            "prod",
            json!({"expression": "shedule.isWeekend"}),
        ))
        .ok();
        self.finds("gates", "fail", "typo is invalid");
        self.apply("");
    }
}
