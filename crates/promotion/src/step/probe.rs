//! Finds the objects that report an environment's health, and asks them.

use kube::Client;
use serde_json::Value;

use super::bake::Probe;
use super::error::Error;
use super::live;
use super::query::{Query, check_name, workload_resource};
use super::reconciler::StepReconciler;
use super::workloads::absent;
use tidegate_api::json::text;
use tidegate_api::kardinal::{HealthType, ImageRef, Probed};
use tidegate_api::keys;
use tidegate_clients::cluster::{self, Objects};
use tidegate_health::{self as health, Health};

impl StepReconciler<'_> {
    pub(super) async fn probe(&self) -> Result<Probe, Error> {
        let client = match self.health_cluster().await? {
            Some(remote) => remote,
            None if self.probed().is_edited => self.deployer()?,
            None => self.context.client.clone(),
        };
        let query = self.health_query()?;
        let (found, what) = (query.fetch(&client).await?, query.to_string());
        if found.is_empty() {
            return Ok(Probe::Absent(format!("there is no {what}")));
        }
        if !query.is_gitops() {
            return Box::pin(self.probe_workloads(&client, &query, &found)).await;
        }
        let mut worst = Probe::Live(Health::Healthy);
        for object in found {
            worst = worst.max(match query.type_ {
                HealthType::Flux => {
                    Box::pin(self.probe_kustomization(&client, &object, &what)).await?
                }
                _ => Box::pin(self.probe_application(object, &what)).await?,
            });
        }
        Ok(worst)
    }

    async fn probe_workloads(
        &self,
        client: &Client,
        query: &Query,
        found: &[Value],
    ) -> Result<Probe, Error> {
        let (namespace, what) = (&query.namespace, query.to_string());
        let workloads = self.workloads(client, namespace, found, "").await?;
        let running = live::images(&workloads);
        let mut wanted = self.wanted_images(&running).await?;
        if workloads.len() < found.len() || live::has_other_version(&wanted, &running) {
            return Ok(absent(&what));
        }
        let configured = self
            .probe_configuration(client, namespace, &workloads)
            .await?;
        let others = self
            .probe_other_images(client, namespace, &wanted, &workloads)
            .await?;
        let each = found.iter().zip(&workloads).map(|(object, workload)| {
            match object["spec"].get("workloadRef") {
                Some(_) => health::of_rollout(object, workload),
                None => health::of(object),
            }
        });
        let mut worst = each.max().unwrap_or(Health::Healthy);
        if query.type_ == HealthType::Flagger {
            let elsewhere = live::unused(&wanted, &running);
            wanted.retain(|image| !elsewhere.contains(image));
            worst = self
                .canary_health(client, namespace, found, &wanted, worst)
                .await?;
        }
        Ok(others.max(configured).max(Probe::Live(worst.about(&what))))
    }

    /// The health of Canaries, which is that of their primaries once those have the version. A Canary
    /// keeps its last phase until the next analysis starts, so the phase alone proves nothing.
    async fn canary_health(
        &self,
        client: &Client,
        namespace: &str,
        canaries: &[Value],
        wanted: &[ImageRef],
        reported: Health,
    ) -> Result<Health, Error> {
        let primaries = self
            .workloads(client, namespace, canaries, "-primary")
            .await?;
        let is_fresh = |canary: &Value| {
            text(&canary["status"]["lastTransitionTime"]).parse().ok() >= self.status.started_at
        };
        Ok(match reported {
            Health::Healthy if live::runs_images(wanted, &live::images(&primaries)) => primaries
                .iter()
                .map(health::of)
                .max()
                .unwrap_or_else(|| Health::Progressing("it has no primary".into())),
            Health::Degraded(_) if canaries.iter().all(is_fresh) => reported,
            _ => Health::Progressing("the canary has not been promoted".into()),
        })
    }

    /// The objects that hold the pod templates: themselves, or those that they refer to.
    async fn workloads(
        &self,
        client: &Client,
        namespace: &str,
        objects: &[Value],
        suffix: &str,
    ) -> Result<Vec<Value>, Error> {
        let mut workloads = Vec::new();
        for object in objects {
            let Some(reference) = object["spec"]
                .get("targetRef")
                .or(object["spec"].get("workloadRef"))
            else {
                workloads.push(object.clone());
                continue;
            };
            let name = format!("{}{suffix}", text(&reference["name"]));
            check_name(namespace, &name)?;
            workloads.extend(
                Objects::new(
                    client,
                    &workload_resource(text(&reference["kind"]))?,
                    namespace,
                )
                .get(&name)
                .await?,
            );
        }
        Ok(workloads)
    }

    /// The cluster that `health.cluster` names.
    pub(super) async fn health_cluster(&self) -> Result<Option<Client>, Error> {
        let Some(health) = self
            .environment
            .health
            .as_ref()
            .filter(|health| !health.cluster.is_empty())
        else {
            return Ok(None);
        };
        check_name(self.namespace, &health.cluster)?;
        Ok(Some(
            cluster::remote(
                &self.context.client,
                &self.context.outbound,
                self.namespace,
                &health.cluster,
            )
            .await?,
        ))
    }

    fn probed(&self) -> Probed {
        let spec = &self.step.spec;
        self.environment.probed(&spec.pipeline, &spec.region)
    }

    /// The objects that report the environment's health.
    pub(super) fn health_query(&self) -> Result<Query, Error> {
        let probed = self.probed();
        Ok(Query {
            selector: probed.selector,
            ..Query::new(probed.type_, &probed.kind, &probed.namespace, &probed.name)?
        })
    }

    /// Whether the step may read a namespace that only the environment's files name. Admission
    /// has checked its Pipeline's writer against the probed one alone.
    pub(super) async fn may_read(&self, namespace: &str) -> bool {
        let snapshot = self.context.snapshots.ready().await;
        let trusted = snapshot.namespace_annotation(namespace, keys::TRUSTED_PIPELINES);
        namespace == self.probed().namespace
            || (self.environment.health.as_ref()).is_some_and(|health| !health.cluster.is_empty())
            || self.context.settings.is_policy_namespace(self.namespace)
            || (trusted.unwrap_or_default().split(',')).any(|name| name.trim() == self.namespace)
    }
}
