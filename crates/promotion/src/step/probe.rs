//! Finds the objects that report an environment's health, and asks them.

use std::time::Duration;

use kube::Client;
use serde_json::Value;
use walkdir::WalkDir;

use super::bake::Probe;
use super::error::Error;
use super::live;
use super::query::{self, Query, check_name, or_default, workload_resource};
use super::reconciler::StepReconciler;
use super::write::value_path;
use crate::lineage;
use tidegate_api::documents::parse_documents;
use tidegate_api::json::{items, text};
use tidegate_api::kardinal::{Delegate, HealthType, ImageRef, UpdateStrategy};
use tidegate_clients::cluster::{self, Objects};
use tidegate_delivery::kustomize;
use tidegate_health::{self as health, Health};

/// Steps that probe together share one fetch.
const FETCH_AGE: Duration = Duration::from_secs(2);

impl StepReconciler<'_> {
    pub(super) async fn probe(&self) -> Result<Probe, Error> {
        let client = self
            .health_cluster()
            .await?
            .unwrap_or_else(|| self.context.client.clone());
        let query = self.health_query()?;
        let (type_, namespace, what) = (query.type_, &query.namespace, query.to_string());
        let found = query.fetch(&client).await?;
        if found.is_empty() {
            return Ok(Probe::Absent(format!("there is no {what}")));
        }
        let mut worst = found
            .iter()
            .map(health::of)
            .max()
            .unwrap_or(Health::Healthy);
        let absent = Probe::Absent(format!("{what} does not run the promoted version"));
        if query.is_gitops() {
            for object in &found {
                if !self.has_synced(object).await? {
                    return Ok(absent);
                }
            }
        } else {
            let workloads = self.workloads(&client, namespace, &found, "").await?;
            if workloads.len() < found.len() || !self.are_current(&workloads).await? {
                return Ok(absent);
            }
            if type_ == HealthType::ArgoRollouts {
                let each = found.iter().zip(&workloads).map(|(rollout, workload)| {
                    match rollout["spec"].get("workloadRef") {
                        Some(_) => health::of_rollout(rollout, workload),
                        None => health::of(rollout),
                    }
                });
                worst = each.max().unwrap_or(worst);
            }
            if type_ == HealthType::Flagger {
                worst = self
                    .canary_health(&client, namespace, &found, worst)
                    .await?;
            }
        }
        Ok(Probe::Live(worst.about(&what)))
    }

    /// The health of Canaries, which is that of their primaries once those have the version. A Canary
    /// keeps its last phase until the next analysis starts, so the phase alone proves nothing.
    async fn canary_health(
        &self,
        client: &Client,
        namespace: &str,
        canaries: &[Value],
        reported: Health,
    ) -> Result<Health, Error> {
        let primaries = self
            .workloads(client, namespace, canaries, "-primary")
            .await?;
        let is_fresh = |canary: &Value| {
            text(&canary["status"]["lastTransitionTime"]).parse().ok() >= self.status.started_at
        };
        Ok(match reported {
            Health::Healthy
                if live::runs_images(&self.written_images(), &live::images(&primaries)) =>
            {
                primaries
                    .iter()
                    .map(health::of)
                    .max()
                    .unwrap_or_else(|| Health::Progressing("it has no primary".into()))
            }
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

    async fn are_current(&self, workloads: &[Value]) -> Result<bool, Error> {
        if workloads.is_empty()
            || !live::runs_images(&self.written_images(), &live::images(workloads))
        {
            return Ok(false);
        }
        // Once a bake has begun, the configuration has been seen to arrive.
        if lineage::config(&self.bundle.spec).is_none() || self.status.bake_started_at.is_some() {
            return Ok(true);
        }
        let described = self.rendered().await?;
        workloads.iter().try_fold(true, |all, workload| {
            let (kind, name) = (text(&workload["kind"]), text(&workload["metadata"]["name"]));
            let wanted = described
                .iter()
                .find(|object| object["kind"] == kind && object["metadata"]["name"] == name);
            let unknown = || Error::WorkloadNotInFiles {
                kind: kind.into(),
                name: name.into(),
            };
            Ok(all
                && live::contains_spec(
                    &workload["spec"]["template"],
                    &wanted.ok_or_else(unknown)?["spec"]["template"],
                ))
        })
    }

    /// The objects in the environment's folder, at the head of the target branch.
    async fn rendered(&self) -> Result<Vec<Value>, Error> {
        let (repository, folder) = (self.repository().await?, self.folder()?);
        let mut head = repository
            .branch(&self.pipeline.spec.git.branch, FETCH_AGE)
            .await?;
        if !repository
            .contains(&head, &self.status.outputs.commit_sha)
            .await?
        {
            head = repository
                .branch(&self.pipeline.spec.git.branch, Duration::ZERO)
                .await?;
        }
        let checkout = repository.checkout(&head).await?;
        let root = checkout.path().join(&folder);
        let texts = if kustomize::FILE_NAMES
            .iter()
            .any(|name| root.join(name).exists())
        {
            vec![kustomize::build(checkout.path(), &folder).await?]
        } else {
            let files = WalkDir::new(root).into_iter().flatten();
            let files = files.filter(|file| {
                file.path()
                    .extension()
                    .is_some_and(|extension| extension == "yaml" || extension == "yml")
            });
            files
                .filter_map(|file| std::fs::read(file.path()).ok())
                .collect()
        };
        let documents = texts
            .iter()
            .filter_map(|yaml| parse_documents(&folder, yaml).ok())
            .flatten();
        Ok(documents.map(|document| document.object).collect())
    }

    /// Whether an Application or Kustomization has taken up what this step wrote.
    async fn has_synced(&self, object: &Value) -> Result<bool, Error> {
        let status = &object["status"];
        let (wanted, summary) = (
            self.written_images(),
            Vec::from_iter(items(&status["summary"]["images"]).iter().map(text)),
        );
        if health::of(object) == Health::Healthy && live::runs_other_version(&wanted, &summary) {
            return Ok(false);
        }
        if let Some(update) = self.argo_update() {
            let values = &status["sync"]["comparedTo"]["source"]["helm"]["valuesObject"];
            return Ok(value_path(&update.image_key)
                .into_iter()
                .fold(values, |value, key| &value[key])
                == self.first_tag()?);
        }
        if lineage::config(&self.bundle.spec).is_none() && live::runs_images(&wanted, &summary) {
            return Ok(true);
        }
        let (commit, revisions) = (&self.status.outputs.commit_sha, live::revisions(object));
        if revisions.contains(&commit.as_str()) {
            return Ok(true);
        }
        let repository = self.repository().await?;
        repository
            .branch(&self.pipeline.spec.git.branch, FETCH_AGE)
            .await?;
        for revision in revisions {
            if repository.contains(revision, commit).await.unwrap_or(false) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The images as the step wrote them. The helm and argocd strategies write only the first one's tag.
    fn written_images(&self) -> Vec<ImageRef> {
        let images = lineage::images(&self.bundle.spec).iter().cloned();
        match self.strategy() {
            UpdateStrategy::Kustomize => images.collect(),
            _ => images
                .take(1)
                .map(|image| ImageRef {
                    digest: String::new(),
                    ..image
                })
                .collect(),
        }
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

    /// The objects that report the environment's health.
    pub(super) fn health_query(&self) -> Result<Query, Error> {
        let health = self.environment.health.clone().unwrap_or_default();
        let (given, update) = (health.resource.unwrap_or_default(), self.argo_update());
        let delivery = self.environment.delivery.as_ref();
        let type_ = match (delivery.and_then(|delivery| delivery.delegate), &update) {
            (Some(Delegate::ArgoRollouts), _) => HealthType::ArgoRollouts,
            (Some(Delegate::Flagger), _) => HealthType::Flagger,
            (_, Some(_)) => health.type_.unwrap_or(HealthType::Argocd),
            (_, None) => health.type_.unwrap_or(HealthType::Resource),
        };
        let (pipeline, update) = (&self.step.spec.pipeline, update.unwrap_or_default());
        let gitops_name = format!("{pipeline}-{}", self.target_name());
        let (namespace, name) = match type_ {
            HealthType::Argocd => (
                or_default(&update.namespace, query::ARGO_CD_NAMESPACE),
                or_default(&update.application, &gitops_name),
            ),
            HealthType::Flux => ("flux-system", &*gitops_name),
            _ => (&*self.environment.name, &**pipeline),
        };
        let namespace = or_default(&given.namespace, namespace);
        let mut query = Query::new(type_, &given.kind, namespace, or_default(&given.name, name))?;
        if given.name.is_empty() {
            let labels = health.label_selector.iter();
            query.selector =
                Vec::from_iter(labels.map(|(key, value)| format!("{key}={value}"))).join(",");
        }
        Ok(query)
    }
}
