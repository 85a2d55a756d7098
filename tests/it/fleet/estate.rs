//! Clusters whose agents are simulated: the test writes the status that an agent would.

use std::collections::BTreeMap;

use reqwest::Method;
use serde_json::{Value, json};

use crate::support::fixtures::{self, With};
use crate::support::{POLICY_NAMESPACE, Sandbox, Tenant, eventually, eventually_eq, until};

const ROOT: &str = "/apis/fleet.cattle.io/v1alpha1";

pub fn fleet(kind: &str, name: &str, spec: Value) -> Value {
    fixtures::object("fleet.cattle.io/v1alpha1", kind, name, spec)
}

/// The files of a Bundle: one Deployment, at this version.
pub fn files(version: &str) -> Value {
    let manifest = fixtures::deployment("web", &format!("web:{version}"));
    json!([{"name": "web.yaml", "content": manifest.to_string()}])
}

/// Waits until the controller has an org gate. It has a watch of its own, apart from admission's.
pub fn await_gate(sandbox: &Sandbox, gate: &str) {
    let policies = sandbox.within(POLICY_NAMESPACE);
    until("the controller to see the gate", || {
        policies.get(&format!("policygate/{gate}"))["status"].is_object()
    });
}

/// A namespace with Clusters, and one Bundle named `web`.
pub struct Estate<'a> {
    pub sandbox: &'a Sandbox,
    pub tenant: Tenant<'a>,
}

impl<'a> Estate<'a> {
    pub fn new(sandbox: &'a Sandbox) -> Self {
        let tenant = sandbox.tenant("estate");
        Self { sandbox, tenant }
    }

    /// Puts an org gate in force for the tenant's environment, and returns its name.
    #[track_caller]
    pub fn gate(&self, stem: &str, spec: Value) -> String {
        let gate = self.tenant.org_gate(stem, spec);
        await_gate(self.sandbox, &gate);
        gate
    }

    /// `target` is a plural, and perhaps `/NAME`.
    fn path(&self, target: &str) -> String {
        format!("{ROOT}/namespaces/{}/{target}", self.tenant.namespace)
    }

    #[track_caller]
    pub fn create(&self, plural: &str, object: &Value) {
        self.sandbox.post(&self.path(plural), object).unwrap();
    }

    pub fn read(&self, target: &str) -> Value {
        self.get(&self.path(target))
    }

    fn get(&self, path: &str) -> Value {
        let response = self.sandbox.request(Method::GET, path).send();
        response.unwrap().json().unwrap()
    }

    #[track_caller]
    pub fn patch(&self, target: &str, patch: Value) {
        self.merge(&self.path(target), &patch);
    }

    #[track_caller]
    fn merge(&self, path: &str, patch: &Value) {
        let request = self.sandbox.request(Method::PATCH, path);
        let request = request.header("content-type", "application/merge-patch+json");
        let response = request.body(patch.to_string()).send().unwrap();
        assert!(response.status().is_success(), "{:?}", response.text());
    }

    #[track_caller]
    pub fn delete(&self, target: &str) {
        let response = self
            .sandbox
            .request(Method::DELETE, &self.path(target))
            .send();
        response.unwrap().error_for_status().unwrap();
    }

    /// Creates Clusters with these labels, and waits until they can be deployed to.
    #[track_caller]
    pub fn add(&self, names: &[&str], labels: Value) {
        for name in names {
            let cluster = fleet("Cluster", name, json!({}));
            self.create(
                "clusters",
                &cluster.with("/metadata/labels", labels.clone()),
            );
        }
        for name in names {
            eventually("the cluster's namespace", || {
                let cluster = self.read(&format!("clusters/{name}"));
                cluster["status"]["namespace"]
                    .as_str()
                    .map(drop)
                    .ok_or(cluster.clone())
            });
        }
    }

    /// Creates the Bundle at version 1, for all clusters unless `more` says otherwise.
    #[track_caller]
    pub fn start(&self, more: Value) {
        let mut spec = json!({"resources": files("1"), "targets": [{"clusterSelector": {}}]});
        json_patch::merge(&mut spec, &more);
        self.create("bundles", &fleet("Bundle", "web", spec));
    }

    /// Changes the Bundle's spec, and waits until the controller has acted on it.
    #[track_caller]
    pub fn change(&self, spec: Value) {
        self.patch("bundles/web", json!({"spec": spec}));
        eventually("the Bundle to be seen", || {
            let bundle = self.read("bundles/web");
            let is_seen =
                bundle["status"]["observedGeneration"] == bundle["metadata"]["generation"];
            is_seen.then_some(()).ok_or(bundle)
        });
    }

    /// The Bundle's deployments, by cluster.
    pub fn deployments(&self) -> BTreeMap<String, Value> {
        let namespace = &self.tenant.namespace;
        let list = self.get(&format!(
            "{ROOT}/bundledeployments?labelSelector=fleet.cattle.io/bundle-namespace={namespace}"
        ));
        let cluster = |it: &Value| {
            it["metadata"]["labels"]["fleet.cattle.io/cluster"]
                .as_str()
                .unwrap()
                .to_owned()
        };
        let items = list["items"].as_array().unwrap().iter();
        items.map(|it| (cluster(it), it.clone())).collect()
    }

    /// The name of the Content that the Bundle has now.
    pub fn content(&self) -> String {
        let status = &self.read("bundles/web")["status"];
        format!(
            "s-{:.61}",
            status["resourcesSha256Sum"].as_str().unwrap_or("none")
        )
    }

    pub fn has_content(&self, name: &str) -> bool {
        self.get(&format!("{ROOT}/contents/{name}"))["kind"] == "Content"
    }

    /// The clusters that have been given the Bundle's files as they are now.
    pub fn released(&self) -> String {
        let (content, mut deployments) = (self.content(), self.deployments());
        deployments.retain(|_, it| {
            it["spec"]["deploymentID"]
                .as_str()
                .is_some_and(|id| id.starts_with(&content))
        });
        Vec::from_iter(deployments.into_keys()).join(" ")
    }

    #[track_caller]
    pub fn await_released(&self, clusters: &str) {
        eventually_eq("the released clusters", clusters, || self.released());
    }

    /// Reports as an agent that has applied its deployment, and found all well but for `faults`.
    #[track_caller]
    pub fn report(&self, deployment: &Value, faults: Value) {
        let mut status = json!({
            "appliedDeploymentID": deployment["spec"]["deploymentID"],
            "ready": true,
            "nonModified": true,
            "resources": [{"apiVersion": "apps/v1", "kind": "Deployment", "namespace": "default", "name": "web"}],
            "resourceCounts": {"desiredReady": 1, "ready": 1},
        });
        json_patch::merge(&mut status, &faults);
        let namespace = deployment["metadata"]["namespace"].as_str().unwrap();
        let path = format!("{ROOT}/namespaces/{namespace}/bundledeployments/web/status");
        self.merge(&path, &json!({"status": status}));
    }

    #[track_caller]
    pub fn succeed(&self, clusters: &[&str]) {
        let deployments = self.deployments();
        for cluster in clusters {
            self.report(&deployments[*cluster], json!({}));
        }
    }

    /// Waits until the JSON at a pointer into the status holds `wanted`, and returns the status.
    #[track_caller]
    pub fn await_status(&self, target: &str, pointer: &str, wanted: &str) -> Value {
        eventually(&format!("{wanted:?} at {pointer} of {target}"), || {
            let status = self.read(target)["status"].take();
            let found = status
                .pointer(pointer)
                .map(Value::to_string)
                .unwrap_or_default();
            if found.contains(wanted) {
                Ok(status)
            } else {
                Err(status)
            }
        })
    }
}
