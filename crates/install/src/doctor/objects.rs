//! Whether the stored objects are there and sound.

use anyhow::{Context, Result};
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::discovery::v1::EndpointSlice;
use kube::Api;
use kube::api::ListParams;
use serde_json::{Value, json};

use super::finding::{Finding, REAPPLY, or_ok};
use super::installation::{Installation, RUNS_OUTSIDE};
use crate::live;
use crate::names::{CONTROLLER, WEBHOOK};
use tidegate_api::json::items;

/// A Lease is timed by the leader's clock, and read by ours.
const CLOCK_SKEW: SignedDuration = SignedDuration::from_secs(30);

impl Installation {
    pub(super) async fn crds(&self) -> Result<Vec<Finding>> {
        let pairs = self.stored("CustomResourceDefinition").await?;
        let findings = pairs.iter().filter_map(|(shipped, stored)| {
            let name = live::name(shipped);
            let Some(stored) = stored else {
                return Some(Finding::fail(format!("{name} is missing"), REAPPLY));
            };
            let established = |condition: &Value| {
                condition["type"] == "Established" && condition["status"] == "True"
            };
            if !items(&stored["status"]["conditions"])
                .iter()
                .any(established)
            {
                let fix = format!("read the conditions in `kubectl describe crd {name}`");
                return Some(Finding::fail(format!("{name} is not served"), fix));
            }
            let schema = |crd: &Value| crd["spec"]["versions"][0]["schema"].clone();
            (schema(stored) != schema(shipped)).then(|| {
                let message = format!(
                    "{name} is not the one of this version, {}",
                    env!("CARGO_PKG_VERSION")
                );
                Finding::warn(
                    message,
                    format!("use the cluster's version of tidegate, or {REAPPLY}"),
                )
            })
        });
        Ok(or_ok(
            findings.collect(),
            format!("all {} are served", pairs.len()),
        ))
    }

    pub(super) async fn configurations(&self) -> Result<Vec<Finding>> {
        let mut findings = Vec::new();
        for (shipped, stored) in self.stored("WebhookConfiguration").await? {
            let title = live::title(&shipped);
            let Some(stored) = stored else {
                findings.push(Finding::fail(format!("{title} is missing"), REAPPLY));
                continue;
            };
            for wanted in items(&shipped["webhooks"]) {
                let found = items(&stored["webhooks"])
                    .iter()
                    .find(|hook| hook["name"] == wanted["name"]);
                findings.extend(self.webhook_mismatch(wanted, found).map(|reason| {
                    Finding::fail(format!("{title}: {} {reason}", wanted["name"]), REAPPLY)
                }));
            }
        }
        Ok(or_ok(
            findings,
            "the validator fails closed, and the mutator open",
        ))
    }

    fn webhook_mismatch(&self, wanted: &Value, found: Option<&Value>) -> Option<String> {
        let Some(found) = found else {
            return Some("is missing".into());
        };
        let namespace = &self.values.namespace;
        let exempts_us = |hook: &Value| {
            (items(&hook["namespaceSelector"]["matchExpressions"]).iter()).any(|term| {
                term["operator"] == "NotIn" && items(&term["values"]).contains(&json!(namespace))
            })
        };
        if found["failurePolicy"] != wanted["failurePolicy"] {
            Some(format!("has the failurePolicy {}", found["failurePolicy"]))
        } else if exempts_us(wanted) && !exempts_us(found) {
            Some(format!(
                "judges {namespace}, so a broken Tidegate could not be repaired"
            ))
        } else {
            None
        }
    }

    pub(super) async fn endpoints(&self) -> Result<Vec<Finding>> {
        if self.service_clients().await?.is_empty() {
            return Ok(vec![Finding::ok(RUNS_OUTSIDE)]);
        }
        let namespace = &self.values.namespace;
        let ours = ListParams::default().labels(&format!("kubernetes.io/service-name={WEBHOOK}"));
        let slices = Api::<EndpointSlice>::namespaced(self.client.clone(), namespace);
        let slices = json!(
            slices
                .list(&ours)
                .await
                .context("cannot list EndpointSlices")?
                .items
        );
        // A pod has one endpoint for each address family.
        let ready: std::collections::HashSet<_> = (items(&slices).iter())
            .flat_map(|slice| items(&slice["endpoints"]))
            .filter(|endpoint| endpoint["conditions"]["ready"] != false)
            .map(|endpoint| &endpoint["targetRef"]["name"])
            .collect();
        let look = format!("see why with `kubectl -n {namespace} describe pods`");
        Ok(vec![match ready.len() {
            0 => Finding::fail("no webhook pod is ready, so every deploy is refused", look),
            1 => Finding::warn(
                "one webhook pod is ready, so deploys stop whenever it does",
                format!("set webhook.replicas to 2 or more; if it is, {look}"),
            ),
            count => Finding::ok(format!("{count} webhook pods are ready")),
        }])
    }

    pub(super) async fn controller(&self) -> Result<Vec<Finding>> {
        let namespace = &self.values.namespace;
        let leases = Api::<Lease>::namespaced(self.client.clone(), namespace);
        let lease = leases
            .get_opt(CONTROLLER)
            .await
            .context("cannot read the Lease")?;
        let leader = lease.and_then(|lease| {
            let spec = lease.spec?;
            let term = SignedDuration::from_secs(spec.lease_duration_seconds?.into());
            let current = Timestamp::now().duration_since(spec.renew_time?.0) < term + CLOCK_SKEW;
            spec.holder_identity
                .filter(|holder| current && !holder.is_empty())
        });
        Ok(vec![match leader {
            Some(leader) => Finding::ok(format!("{leader} leads")),
            None => Finding::fail(
                "no controller leads, so metrics go stale and no history is kept",
                format!("see why with `kubectl -n {namespace} logs deployment/{CONTROLLER}`"),
            ),
        }])
    }
}
