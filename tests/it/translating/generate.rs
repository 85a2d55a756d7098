//! Seeded Pods and workloads.

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use super::yaml;
use crate::support::fixtures::{With, workload};

/// A path in a Pod's spec, and the values that it may get. A `*` is any container.
const CHANGES: &str = r#"
hostNetwork: [true]
hostPID: [true]
hostIPC: [true]
os: [{name: windows}, {name: linux}]
serviceAccountName: [default]
volumes: [[{name: a, hostPath: {path: /a}}], [{name: a, emptyDir: {}}], [{name: a, nfs: {server: a, path: /a}}], [{name: a, configMap: {name: a}}]]
securityContext/runAsNonRoot: [true, false, null]
securityContext/runAsUser: [0, 1000]
securityContext/seccompProfile: [{type: Unconfined}, {type: Localhost, localhostProfile: a}, null]
securityContext/appArmorProfile: [{type: Unconfined}, {type: RuntimeDefault}]
securityContext/seLinuxOptions: [{type: spc_t}, {type: container_engine_t}, {user: a}, {level: s0}]
securityContext/sysctls: [[{name: net.ipv4.tcp_rmem, value: "1"}], [{name: kernel.msgmax, value: "1"}]]
"*/image": [cart, "cart:latest", "r.example/cart:1", "r.example/web:2"]
"*/resources": [{limits: {memory: 1Gi}}, {limits: {memory: 3Gi}, requests: {memory: 64Mi}}, {requests: {cpu: 100m}}]
"*/ports": [[{containerPort: 80}], [{containerPort: 80, hostPort: 80}]]
"*/livenessProbe": [{httpGet: {port: 80}}, {httpGet: {port: 80, host: a}}, {tcpSocket: {port: 80, host: a}}]
"*/securityContext/privileged": [true, false]
"*/securityContext/allowPrivilegeEscalation": [true, null]
"*/securityContext/procMount": [Default, Unmasked]
"*/securityContext/runAsNonRoot": [true, false]
"*/securityContext/runAsUser": [0, 1000]
"*/securityContext/capabilities/add": [[NET_BIND_SERVICE], [CHOWN], [NET_ADMIN]]
"*/securityContext/capabilities/drop": [[], [CHOWN]]
"*/securityContext/seccompProfile": [{type: Unconfined}, {type: RuntimeDefault}]
"*/securityContext/appArmorProfile": [{type: Unconfined}, {type: Localhost, localhostProfile: a}]
"*/securityContext/seLinuxOptions": [{type: spc_t}, {role: a}, {type: container_t}]
"#;

pub struct Generator(StdRng, Vec<(String, Value)>);

impl Generator {
    pub fn new(seed: u64) -> Self {
        let changes = yaml(CHANGES).as_object().unwrap().clone();
        Self(StdRng::seed_from_u64(seed), changes.into_iter().collect())
    }

    pub fn pick(&mut self, values: &Value) -> Value {
        values
            .as_array()
            .unwrap()
            .choose(&mut self.0)
            .unwrap()
            .clone()
    }

    /// A hardened spec with up to `most` changes, each among those whose path has one of `words`.
    pub fn pod_spec(&mut self, most: usize, words: &[&str]) -> Value {
        let container = |name| {
            json!({"name": name, "image": "r.example/cart:1", "resources": {"limits": {"memory": "1Gi"}},
                "securityContext": {"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}}})
        };
        let mut spec = json!({"containers": [container("a")], "initContainers": [container("b")],
            "securityContext": {"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}}});
        let mut changes = self.1.clone();
        changes.retain(|(path, _)| words.iter().any(|word| path.contains(word)));
        for _ in 0..self.0.random_range(0..=most) {
            let (path, values) = changes.choose(&mut self.0).unwrap();
            let container = ["containers/0", "initContainers/0"]
                [usize::from(!path.contains("Probe") && self.0.random_bool(0.3))];
            spec = spec.with(
                &format!("/{}", path.replace('*', container)),
                self.pick(values),
            );
        }
        // What the API server requires to go with those.
        let written = spec.to_string();
        if written.contains("Unmasked") {
            spec["hostUsers"] = false.into();
        }
        if written.contains("windows") {
            spec = json!({"os": {"name": "windows"}, "containers": [{"name": "a", "image": "a"}],
                "securityContext": {"runAsNonRoot": spec["securityContext"]["runAsNonRoot"]}});
        }
        spec
    }

    /// An object of `kind` that runs Pods with this spec, and has some labels.
    pub fn workload(&mut self, kind: &str, name: &str, mut spec: Value) -> Value {
        let template = match kind {
            "Pod" => "",
            "CronJob" => "/spec/jobTemplate/spec/template",
            _ => "/spec/template",
        };
        if kind.ends_with("Job") {
            spec["restartPolicy"] = "Never".into();
        }
        let tier = self.pick(&json!(["web", "web", "db", ""]));
        let object = workload(kind, name, "-").with(&format!("{template}/spec"), spec);
        (object.with(&format!("{template}/metadata/labels/tier"), tier.clone()))
            .with("/metadata/labels/tier", tier)
    }
}
