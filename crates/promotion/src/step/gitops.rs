//! What an Argo CD Application or a Flux Kustomization says of the version that a step wrote.

use kube::Client;
use serde_json::Value;

use super::bake::Probe;
use super::destination::{self, Destination};
use super::error::Error;
use super::reconciler::StepReconciler;
use super::workloads::{self, absent};
use super::{live, values};
use crate::lineage;
use tidegate_api::json::{items, text};
use tidegate_health::{self as health, Health};

impl StepReconciler<'_> {
    pub(super) async fn probe_application(
        &self,
        mut application: Value,
        what: &str,
    ) -> Result<Probe, Error> {
        let status = application["status"].clone();
        let (sync, mut operation) = (&status["sync"], &status["operationState"]);
        // An operation stays in the status until the next one, however much has changed since.
        let has_succeeded = operation["phase"] == "Succeeded";
        let finished = text(&operation["finishedAt"]).parse().ok();
        if !has_succeeded && finished.is_some() && finished < self.status.started_at {
            operation = &Value::Null;
        }
        let result = &operation["syncResult"];
        let is_compared = self.is_written(sync, &sync["comparedTo"]["source"]).await? == Some(true);
        let is_attempted = self.is_written(result, &result["source"]).await?;
        let reports = items(&result["resources"]).iter().chain([operation]);
        let mut messages = reports.map(|report| text(&report["message"]));
        let refusal = messages.find(|message| !has_succeeded && is_refusal(message));
        let is_over = finished.is_some() || operation["phase"] != "Running";
        if (operation.is_null() || refusal.is_some() || is_attempted == Some(false) && is_over)
            && let Some(fields) = application.get_mut("status").and_then(Value::as_object_mut)
        {
            fields.remove("operationState");
        }
        let health = health::of(&application).about(what);

        let summary = Vec::from_iter(items(&status["summary"]["images"]).iter().map(text));
        let wanted = match summary.is_empty() {
            true => lineage::images(&self.bundle.spec).to_vec(),
            false => self.wanted_images(&summary).await?,
        };
        // `sync.revision` is only what the cluster was compared with.
        let is_synced = sync["status"] == "Synced";
        let is_applied = is_synced && is_compared
            || has_succeeded && is_attempted == Some(true)
            || lineage::config(&self.bundle.spec).is_none()
                && self.argo_update().is_none()
                && live::runs_images(&wanted, &summary);
        let is_broken = is_applied && status["health"]["status"] == "Degraded";
        Ok(match (refusal, health) {
            (Some(message), _) if !is_synced && !is_broken => {
                Probe::Refused(format!("{what}: {message}"))
            }
            (_, Health::Healthy) if live::has_only_other_version(&wanted, &summary) => absent(what),
            (_, health) if is_applied => Probe::Live(health),
            (_, Health::Degraded(cause)) if is_attempted.unwrap_or(is_compared) => {
                Probe::SyncFailed(cause)
            }
            _ => absent(what),
        })
    }

    /// Whether a part of an Application's status, with the source that it names, is about what this
    /// step wrote. `None` if it does not say.
    async fn is_written(&self, report: &Value, source: &Value) -> Result<Option<bool>, Error> {
        if let Some(update) = self.argo_update() {
            let (helm, images) = (&source["helm"], lineage::images(&self.bundle.spec));
            let edited = values::in_application(helm, &update.image_key, images);
            return Ok((!source.is_null()).then(|| edited.is_ok_and(|edited| edited == *helm)));
        }
        let all = items(&report["revisions"])
            .iter()
            .chain([&report["revision"]]);
        let revisions = Vec::from_iter(all.filter(|revision| revision.is_string()));
        if revisions.is_empty() {
            return Ok(None);
        }
        self.have_commit(&revisions).await.map(Some)
    }

    pub(super) async fn probe_kustomization(
        &self,
        client: &Client,
        kustomization: &Value,
        what: &str,
    ) -> Result<Probe, Error> {
        let (spec, status) = (&kustomization["spec"], &kustomization["status"]);
        let ready = condition(kustomization, "Ready");
        let refusal = Some(text(&ready["message"])).filter(|message| is_refusal(message));
        let refusal = refusal.map(|message| Probe::Refused(format!("{what}: {message}")));
        let reconciling = condition(kustomization, "Reconciling");
        let health = match health::of(kustomization).about(what) {
            // The attempted revision is noted first, so the failure may be that of the one before.
            Health::Degraded(cause) if reconciling["reason"] == "Progressing" => {
                Health::Progressing(cause)
            }
            health => health,
        };
        let applied = [
            &status["lastAppliedRevision"],
            &status["lastAppliedOriginRevision"],
        ];
        if !self.have_commit(&applied).await? {
            let is_attempted = self
                .have_commit(&[&status["lastAttemptedRevision"]])
                .await?;
            return Ok(refusal.unwrap_or_else(|| match health {
                Health::Degraded(cause) if is_attempted => match text(&ready["reason"]) {
                    "HealthCheckFailed" => Probe::Live(Health::Degraded(cause)),
                    _ => Probe::SyncFailed(cause),
                },
                _ => absent(what),
            }));
        }
        let destination = Destination::of_kustomization(kustomization);
        let mut deployed = Vec::new();
        if !destination.is_other_cluster {
            let namespaces = destination::searched_namespaces(kustomization);
            deployed = workloads::list(client, &namespaces).await?;
            deployed.retain(|workload| destination::may_deploy(kustomization, workload));
        }
        let running = live::images(&deployed);
        let wanted = match running.is_empty() {
            true => lineage::images(&self.bundle.spec).to_vec(),
            false => self.wanted_images(&running).await?,
        };
        let mut concerned = live::users(&wanted, &deployed);
        let is_found = !concerned.is_empty() || wanted.is_empty() && !destination.is_other_cluster;
        if lineage::config(&self.bundle.spec).is_some() {
            concerned.extend(
                deployed
                    .into_iter()
                    .filter(|workload| workload["kind"] != "Job"),
            );
        }
        let checks_health = spec["wait"] == true || !items(&spec["healthChecks"]).is_empty();
        Ok(
            match (workloads::probe_each(&wanted, &concerned), refusal) {
                // It is a later commit that was refused.
                (Some(probe @ Probe::Live(_)), Some(_)) if is_found => probe,
                (_, Some(refusal)) => refusal,
                (None, _) if !concerned.is_empty() => {
                    Probe::Live(health.max(Health::Suspended("scaled to zero".into()).about(what)))
                }
                _ if !is_found && !checks_health && health == Health::Healthy => {
                    Probe::Unknown(format!(
                        "{what} is Ready, which says nothing of its workloads, and none was found here; set its spec.wait"
                    ))
                }
                (probe, _) => probe.into_iter().fold(Probe::Live(health), Probe::max),
            },
        )
    }

    /// Whether one of the revisions, such as `main@sha1:HASH`, is this step's commit or a later one.
    async fn have_commit(&self, revisions: &[&Value]) -> Result<bool, Error> {
        let commit = &self.status.outputs.commit_sha;
        let hashes = Vec::from_iter(revisions.iter().filter_map(|revision| {
            let hash = revision.as_str()?.rsplit([':', '/']).next()?;
            let is_hash =
                (4..=64).contains(&hash.len()) && hash.bytes().all(|byte| byte.is_ascii_hexdigit());
            is_hash.then_some(hash)
        }));
        if hashes.is_empty() || hashes.contains(&commit.as_str()) {
            return Ok(!hashes.is_empty());
        }
        let repository = self.repository().await?;
        self.head(&repository).await?;
        for hash in hashes {
            if repository.contains(hash, commit).await? {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// Whether a tool's message quotes a denial by Tidegate, or the API server on one of its webhooks
/// that did not answer. The tools keep no more of the refusal than its text.
fn is_refusal(message: &str) -> bool {
    let mut names = message.split("webhook ").skip(1);
    message.contains("tidegate denied ")
        || names.any(|rest| {
            let mut quoted = rest.trim_start_matches(['\\', '"']).split(['\\', '"']);
            quoted
                .next()
                .is_some_and(|name| name.ends_with(".tidegate.io"))
        })
}

fn condition<'a>(object: &'a Value, type_: &str) -> &'a Value {
    let mut conditions = items(&object["status"]["conditions"]).iter();
    (conditions.find(|condition| condition["type"] == type_)).unwrap_or(&Value::Null)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_our_own_webhooks_refusal_is_a_hold() {
        for (message, expected) in [
            (
                r#"failed: admission webhook "workloads.tidegate.io" denied the request"#,
                true,
            ),
            (
                r#"failed calling webhook \"workloads.tidegate.io\": timeout"#,
                true,
            ),
            (
                r#"admission webhook "policy.test" denied the label "a.tidegate.io""#,
                false,
            ),
            ("tidegate denied Deployment shop/cart: frozen", true),
            ("field is immutable", false),
        ] {
            assert_eq!(is_refusal(message), expected, "{message}");
        }
    }
}
