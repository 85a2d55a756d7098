//! Dry runs through the API server, which try the whole path of a real request.

use anyhow::Result;
use kube::ResourceExt;
use kube::api::{DynamicObject, PostParams};
use serde_json::{Value, json};

use super::finding::{Finding, REAPPLY};
use super::installation::Installation;
use crate::names::WEBHOOK;
use crate::{broken_gate, live};
use kube::core::Status;
use tidegate_api::keys;
use tidegate_policy::Hold;

const PROBE: &str = "tidegate-doctor";

/// The end of each of our webhooks' names, as the API server quotes them.
const OUR_WEBHOOK: &str = ".tidegate.io\"";

impl Installation {
    /// The object as it would be stored, or why it would not be.
    async fn dry_run(&self, object: Value) -> Result<Result<DynamicObject, Box<Status>>> {
        let params = PostParams {
            dry_run: true,
            field_manager: Some(PROBE.into()),
        };
        let collection = live::collection(&self.client, &object)?;
        match collection
            .create(&params, &tidegate_api::decode(object)?)
            .await
        {
            Ok(admitted) => Ok(Ok(admitted)),
            Err(kube::Error::Api(status)) => Ok(Err(status)),
            Err(error) => Err(error.into()),
        }
    }

    fn no_answer(&self, message: &str) -> Finding {
        let namespace = &self.values.namespace;
        let fix = format!(
            "mend the failures above. If there are none, read `kubectl -n {namespace} logs \
             deployment/{WEBHOOK} --all-containers`, and check that the API server can reach \
             the pods' port 8443"
        );
        Finding::fail(message, fix)
    }

    pub(super) async fn validator(&self) -> Result<Vec<Finding>> {
        let body = json!({"spec": {"expression": broken_gate::expression()}});
        let gate = self
            .values
            .object("kardinal.io/v1alpha1", "PolicyGate", PROBE, body);
        Ok(vec![match self.dry_run(gate).await? {
            Err(status) if broken_gate::was_compiled(&status) => {
                Finding::ok("it refused a broken gate")
            }
            Err(status) => self.no_answer(&status.message),
            Ok(_) => Finding::fail(
                "a broken gate was admitted, so nothing is being judged",
                REAPPLY,
            ),
        }])
    }

    pub(super) async fn deploy(&self, namespace: &str) -> Result<Vec<Finding>> {
        let labels = json!({"app": PROBE});
        let deployment = json!({
            "apiVersion": "apps/v1",
            "kind": "Deployment",
            "metadata": {"name": PROBE, "namespace": namespace},
            "spec": {
                "selector": {"matchLabels": labels},
                "template": {
                    "metadata": {"labels": labels},
                    "spec": {"containers": [{"name": "app", "image": format!("{PROBE}:1")}]},
                },
            },
        });
        let elsewhere = "try another namespace with --namespace";
        Ok(vec![match self.dry_run(deployment).await? {
            Ok(admitted) if admitted.annotations().contains_key(keys::DEPLOYED_BY) => {
                Finding::ok(format!("a dry run in {namespace} was stamped and admitted"))
            }
            Ok(_) => Finding::warn(
                format!(
                    "a dry run in {namespace} was not stamped: you or the namespace are exempt, or the mutator is not answering"
                ),
                elsewhere,
            ),
            Err(status) if Hold::from_status(&status).is_some() => Finding::ok(format!(
                "a dry run in {namespace} was judged, and a gate denied it"
            )),
            Err(status) if status.message.contains(OUR_WEBHOOK) => self.no_answer(&status.message),
            Err(status) => Finding::warn(
                format!("a dry run did not reach Tidegate: {}", status.message),
                elsewhere,
            ),
        }])
    }
}
