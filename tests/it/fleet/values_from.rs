//! Gates and `helm.valuesFrom`, with a real agent. Its cluster has to be put in an environment, so
//! one test with a sandbox of its own tells the whole story, a chapter to a method.

use std::io::Read;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::agent_rig::{API, Api, FLEET, chart, config_map, secret};
use super::estate::await_gate;
use super::updates::NO_DOWNGRADE;
use crate::support::fixtures::{With, deployment, object};
use crate::support::{Sandbox, Tenant, eventually, eventually_eq, need, private, unique, until};

const PASSWORD: &str = "correct-horse-battery";
const CONTAINER: &str = "/spec/template/spec/containers/0";

struct Shop<'a> {
    sandbox: &'a Sandbox,
    /// Its environment is the Cluster's. The shop's own namespace is in none that has gates, so only
    /// the manager can hold anything.
    prod: Tenant<'a>,
    manager: Api,
    deployments: Api,
    shop: Api,
}

#[test]
fn gates_judge_what_the_agent_would_apply() {
    need(&["helm"]);
    let sandbox = private(&[]);
    let (manager, own) = (Api::of(&sandbox).within(FLEET), sandbox.tenant("shop"));
    let shop = Shop {
        sandbox: &sandbox,
        prod: sandbox.tenant("prod"),
        deployments: manager.deployments_of("local"),
        shop: manager.within(&own.namespace),
        manager,
    };
    let label = json!({}).labelled("tidegate.io/environment", &shop.prod.environment);
    shop.manager.patch("cluster/local", label);
    shop.set_version("1");
    shop.release(&own.namespace);
    shop.await_version("1");

    shop.a_downgrade_in_a_secret_is_held_and_no_secret_is_shown();
    shop.values_that_change_after_the_release_are_judged_again();
    shop.a_rollback_needs_the_earlier_values_too_and_outlasts_restarts();
    shop.a_removal_shows_the_labels_that_the_values_chose();
}

impl Shop<'_> {
    fn set_version(&self, version: &str) {
        let values = json!({"image": format!("cart:{version}"), "password": format!("{PASSWORD}-{version}"), "team": "payments"});
        self.shop
            .apply(&secret("values", "values.yaml", &values.to_string()));
    }

    fn release(&self, namespace: &str) {
        let env = json!([{"name": "PASSWORD", "value": "{{ .Values.password }}"}]);
        let cart = deployment("cart", "cart")
            .with(
                &format!("{CONTAINER}/image"),
                "{{ required `an image` .Values.image }}",
            )
            .with(&format!("{CONTAINER}/env"), env)
            .labelled("team", "{{ .Values.team }}");
        let spec = json!({
            "defaultNamespace": namespace,
            "resources": chart(&[cart, config_map("login", "{{ .Values.password | b64enc }}")]),
            "helm": {"valuesFrom": [{"secretKeyRef": {"name": "values"}}]},
            "targets": [{"clusterName": "local"}],
        });
        self.manager.apply(&object(API, "Bundle", "cart", spec));
    }

    /// Has the agent read the values again.
    fn resync(&self, generation: i64) {
        self.manager.patch(
            "bundle/cart",
            json!({"spec": {"forceSyncGeneration": generation}}),
        );
    }

    fn gate(&self, stem: &str, spec: Value) -> String {
        let gate = self.prod.org_gate(stem, spec);
        await_gate(self.sandbox, &gate);
        gate
    }

    fn deployment(&self) -> Value {
        self.deployments.find("bundledeployment/cart")
    }

    fn image(&self) -> Value {
        let cart = self.shop.find("deployment/cart");
        cart.pointer(&format!("{CONTAINER}/image"))
            .cloned()
            .unwrap_or_default()
    }

    #[track_caller]
    fn await_version(&self, version: &str) {
        eventually_eq("the image", format!("cart:{version}"), || self.image());
        self.await_bundle("/display/readyClusters", "1/1");
    }

    #[track_caller]
    fn await_bundle(&self, pointer: &str, text: &str) {
        eventually(&format!("{text:?} at {pointer}"), || {
            let bundle = self.manager.find("bundle/cart");
            let status = &bundle["status"];
            let has_text = status
                .pointer(pointer)
                .is_some_and(|found| found.to_string().contains(text));
            let is_current = status["observedGeneration"] == bundle["metadata"]["generation"];
            (is_current && has_text)
                .then_some(())
                .ok_or(json!([status, self.deployment()["status"]]))
        });
    }

    fn a_downgrade_in_a_secret_is_held_and_no_secret_is_shown(&self) {
        self.gate("no-downgrade", json!({"expression": NO_DOWNGRADE, "messageExpression": "'No return to ' + release.version"}));
        self.set_version("0");
        self.resync(1);
        self.await_bundle("/held/0/message", "No return to 0");
        assert_eq!(self.image(), "cart:1");

        let deployment = self.deployment();
        let packed = BASE64_STANDARD
            .decode(deployment["status"]["preview"]["changes"].as_str().unwrap())
            .unwrap();
        let mut shown = deployment.to_string();
        flate2::read::GzDecoder::new(&packed[..])
            .read_to_string(&mut shown)
            .unwrap();
        assert!(
            shown.contains("cart:0") && shown.contains("ConfigMap"),
            "{shown}"
        );
        for secret in [PASSWORD.to_owned(), BASE64_STANDARD.encode(PASSWORD)] {
            assert!(!shown.contains(&secret), "{shown}");
        }

        self.set_version("2");
        self.await_version("2");
        assert!(self.deployment()["status"]["preview"].is_null());
    }

    fn values_that_change_after_the_release_are_judged_again(&self) {
        let database = unique("database");
        self.set_version("3");
        let spec = json!({"forceSyncGeneration": 2, "dependsOn": [{"name": database}]});
        self.manager.patch("bundle/cart", json!({"spec": spec}));
        self.deployments
            .await_state("cart", "WaitApplied", &["WaitingForDependency"]);
        self.set_version("0");
        self.manager
            .patch("bundle/cart", json!({"spec": {"dependsOn": null}}));
        self.await_bundle("/held/0/message", "No return to 0");
        assert_eq!(self.image(), "cart:2");
        self.set_version("4");
        self.await_version("4");
    }

    fn a_rollback_needs_the_earlier_values_too_and_outlasts_restarts(&self) {
        let freeze = self.gate(
            "freeze",
            json!({"expression": "false", "message": "Deploys are frozen"}),
        );
        self.sandbox.restart("controller", &[]);
        self.sandbox.restart("agent", &[]);
        // This is the deployment ID that version 2 had.
        self.set_version("5");
        self.resync(1);
        self.await_bundle("/held/0/message", "Deploys are frozen");
        assert_eq!(self.image(), "cart:4");
        self.set_version("2");
        self.await_version("2");
        self.prod.lift(&freeze);
    }

    fn a_removal_shows_the_labels_that_the_values_chose(&self) {
        let gate = self.gate(
            "payments",
            json!({"selector": {"matchLabels": {"team": "payments"}}, "expression": "false"}),
        );
        self.manager.delete("bundle/cart");
        until("an Event that names the gate", || {
            let events = self.sandbox.within(FLEET).get("events").to_string();
            events.contains(&format!("stays on it for now: held by {gate}"))
        });
        assert_eq!(self.image(), "cart:2");
        self.prod.lift(&gate);
        until("the workload to go", || self.image().is_null());
    }
}
