//! A release that its agent has yet to apply when the manager's gates close. The local cluster has to
//! be put in an environment, so one test with a sandbox of its own tells the story, a chapter to a method.

use serde_json::{Value, json};

use super::agent_rig::{API, Api, FLEET, chart, config_map, files, secret};
use super::estate::await_gate;
use super::updates::NO_DOWNGRADE;
use crate::support::fixtures::{With, deployment, object};
use crate::support::{Sandbox, Signal, Tenant, eventually, eventually_eq, need, private, until};

struct Shop<'a> {
    sandbox: &'a Sandbox,
    /// Its environment is the Cluster's and not the shop's, so only the manager can hold anything.
    prod: Tenant<'a>,
    own: Tenant<'a>,
    manager: Api,
    deployments: Api,
    shop: Api,
}

#[test]
fn an_agent_asks_before_it_applies() {
    need(&["helm"]);
    let sandbox = private(&[]);
    let (manager, own) = (Api::of(&sandbox).within(FLEET), sandbox.tenant("shop"));
    let shop = Shop {
        sandbox: &sandbox,
        prod: sandbox.tenant("prod"),
        deployments: manager.deployments_of("local"),
        shop: manager.within(&own.namespace),
        own,
        manager,
    };
    let label = json!({}).labelled("tidegate.io/environment", &shop.prod.environment);
    shop.manager.patch("cluster/local", label);
    shop.release("1", "a");
    shop.await_running("1", "a");

    shop.an_agent_that_was_away_waits_out_a_freeze_and_still_corrects_drift();
    shop.without_the_controller_only_a_rollback_goes_ahead();
    shop.what_was_reverted_in_part_is_no_rollback_target();
    shop.a_retry_is_judged_again_with_the_objects_that_only_the_agent_can_render();
}

impl Shop<'_> {
    fn give(&self, resources: Value, helm: Value) {
        let spec = json!({"defaultNamespace": self.own.namespace, "resources": resources, "helm": helm,
            "correctDrift": {"enabled": true}, "targets": [{"clusterName": "local"}]});
        self.manager.apply(&object(API, "Bundle", "cart", spec));
        self.await_bundle("");
    }

    fn release(&self, version: &str, setting: &str) {
        let objects = [
            deployment("cart", &format!("cart:{version}")),
            config_map("settings", setting),
        ];
        self.give(files(&objects), json!({}));
    }

    fn gate(&self, spec: Value) -> String {
        let gate = self.prod.org_gate("late", spec);
        await_gate(self.sandbox, &gate);
        gate
    }

    fn state(&self) -> Value {
        let pod = &self.shop.find("deployment/cart")["spec"]["template"]["spec"];
        json!([
            pod["containers"][0]["image"],
            self.shop.find("configmap/settings")["data"]["value"]
        ])
    }

    #[track_caller]
    fn await_running(&self, version: &str, setting: &str) {
        eventually_eq(
            "the objects",
            json!([format!("cart:{version}"), setting]),
            || self.state(),
        );
        self.await_bundle(r#""readyClusters":"1/1""#);
    }

    #[track_caller]
    fn await_bundle(&self, text: &str) {
        eventually(&format!("the Bundle to say {text:?}"), || {
            let bundle = self.manager.find("bundle/cart");
            let status = &bundle["status"];
            let is_current = status["observedGeneration"] == bundle["metadata"]["generation"];
            (is_current && status.to_string().contains(text))
                .then_some(())
                .ok_or(status.clone())
        });
    }

    #[track_caller]
    fn await_hold(&self, gate: &str) {
        self.deployments
            .await_state("cart", "WaitApplied", &["held by the manager's gates"]);
        self.await_bundle(&format!("held by {gate}"));
    }

    #[track_caller]
    fn assert_drift_is_corrected(&self) {
        self.shop.delete("configmap/settings");
        until("the correction", || self.shop.has("configmap/settings"));
    }

    fn an_agent_that_was_away_waits_out_a_freeze_and_still_corrects_drift(&self) {
        self.sandbox.stop("agent", Signal::KILL);
        self.release("2", "b");
        let freeze = self.gate(json!({"expression": "false"}));
        self.sandbox.restart("agent", &[]);
        self.await_hold(&freeze);
        self.assert_drift_is_corrected();
        assert_eq!(self.state(), json!(["cart:1", "a"]));
        self.prod.lift(&freeze);
        self.await_running("2", "b");
    }

    fn without_the_controller_only_a_rollback_goes_ahead(&self) {
        let give_and_stop = |version, setting| {
            self.sandbox.stop("agent", Signal::KILL);
            self.release(version, setting);
            self.sandbox.stop("controller", Signal::TERM);
            self.sandbox.restart("agent", &[]);
        };
        give_and_stop("3", "c");
        self.deployments
            .await_state("cart", "WaitApplied", &["WaitingForManager"]);
        self.assert_drift_is_corrected();
        assert_eq!(self.state(), json!(["cart:2", "b"]));
        self.sandbox.restart("controller", &[]);
        self.await_running("3", "c");

        give_and_stop("2", "b");
        eventually_eq("the rollback", json!(["cart:2", "b"]), || self.state());
        self.sandbox.restart("controller", &[]);
        self.await_running("2", "b");
    }

    fn what_was_reverted_in_part_is_no_rollback_target(&self) {
        for (version, setting) in [("4", "d"), ("2", "d")] {
            self.release(version, setting);
            self.await_running(version, setting);
        }
        let freeze = self.gate(json!({"expression": "false"}));
        self.release("4", "d");
        self.await_bundle(&format!("held by {freeze}"));
        // Both of these are rollbacks when they are given, and again when the agent asks.
        for (version, setting) in [("2", "a"), ("1", "a")] {
            self.release(version, setting);
            self.await_running(version, setting);
        }
        self.prod.lift(&freeze);
    }

    fn a_retry_is_judged_again_with_the_objects_that_only_the_agent_can_render(&self) {
        let cart = deployment("cart", "cart").with(
            "/spec/template/spec/containers/0/image",
            "cart:{{ .Values.tag }}",
        );
        let helm = json!({"valuesFrom": [{"secretKeyRef": {"name": "values"}}]});
        self.give(chart(&[cart, config_map("settings", "e")]), helm);
        self.deployments
            .await_state("cart", "ErrApplied", &["does not exist"]);
        let gate = self.gate(json!({"expression": NO_DOWNGRADE}));
        self.shop.apply(&secret("values", "values.yaml", "tag: 0"));
        self.await_bundle(&format!("held by {gate}"));
        assert_eq!(self.state(), json!(["cart:1", "a"]));
        self.shop.apply(&secret("values", "values.yaml", "tag: 5"));
        self.await_running("5", "e");
    }
}
