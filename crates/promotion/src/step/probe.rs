//! Finds the objects that report an environment's health, and asks them.

use std::time::Duration;

use kube::Client;
use kube::api::{ApiResource, GroupVersionKind};
use serde_json::Value;
use walkdir::WalkDir;

use super::bake::Probe;
use super::write::value_path;
use super::{Fault, Run, live};
use crate::lineage;
use tidegate_api::documents::parse_documents;
use tidegate_api::json::{items, text};
use tidegate_api::kardinal::{Delegate, HealthType, ImageRef, UpdateStrategy};
use tidegate_api::names;
use tidegate_clients::cluster::{self, Objects};
use tidegate_delivery::kustomize;
use tidegate_health::{self as health, Health};

/// Steps that probe together share one fetch.
const FETCH_AGE: Duration = Duration::from_secs(2);

/// What to probe. Without a name, `health.labelSelector` picks.
struct Subject {
    type_: HealthType,
    resource: ApiResource,
    namespace: String,
    name: String,
    selector: String,
}

impl Run<'_> {
    pub(super) async fn probe(&self) -> Result<Probe, Fault> {
        let client = self
            .remote()
            .await?
            .unwrap_or_else(|| self.context.client.clone());
        let Subject {
            type_,
            resource,
            namespace,
            name,
            selector,
        } = self.subject()?;
        let objects = Objects::new(&client, &resource, &namespace);
        let (mut found, what) = match selector.as_str() {
            "" => (
                Vec::from_iter(objects.get(&name).await?),
                format!("{} {namespace}/{name}", resource.kind),
            ),
            _ => (
                objects.list(&selector).await?,
                format!("{} in {namespace} with {selector}", resource.kind),
            ),
        };
        if found.is_empty() {
            return Ok(Probe::Absent(format!("there is no {what}")));
        }
        // The items of a list do not say what they are.
        for object in &mut found {
            (object["apiVersion"], object["kind"]) = (
                resource.api_version.as_str().into(),
                resource.kind.as_str().into(),
            );
        }
        let mut worst = found
            .iter()
            .map(health::of)
            .max()
            .unwrap_or(Health::Healthy);
        let absent = Probe::Absent(format!("{what} does not run the promoted version"));
        if matches!(type_, HealthType::Argocd | HealthType::Flux) {
            for object in &found {
                if !self.has_synced(object).await? {
                    return Ok(absent);
                }
            }
        } else {
            let workloads = self.workloads(&client, &namespace, &found, "").await?;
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
                    .canary_health(&client, &namespace, &found, worst)
                    .await?;
            }
        }
        Ok(Probe::Live(worst.about(&what)))
    }

    /// A Canary keeps its last verdict until the next analysis starts, and its primary serves.
    async fn canary_health(
        &self,
        client: &Client,
        namespace: &str,
        canaries: &[Value],
        said: Health,
    ) -> Result<Health, Fault> {
        let primaries = self
            .workloads(client, namespace, canaries, "-primary")
            .await?;
        let is_fresh = |canary: &Value| {
            text(&canary["status"]["lastTransitionTime"]).parse().ok() >= self.status.started_at
        };
        Ok(match said {
            Health::Healthy if live::runs(&self.written_images(), &live::images(&primaries)) => {
                primaries
                    .iter()
                    .map(health::of)
                    .max()
                    .unwrap_or_else(|| Health::Progressing("it has no primary".into()))
            }
            Health::Degraded(_) if canaries.iter().all(is_fresh) => said,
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
    ) -> Result<Vec<Value>, Fault> {
        let mut workloads = Vec::new();
        for object in objects {
            let Some(reference) = object["spec"]
                .get("targetRef")
                .or(object["spec"].get("workloadRef"))
            else {
                workloads.push(object.clone());
                continue;
            };
            let (_, name) = checked(namespace, &format!("{}{suffix}", text(&reference["name"])))?;
            workloads.extend(
                Objects::new(client, &workload_kind(text(&reference["kind"]))?, namespace)
                    .get(&name)
                    .await?,
            );
        }
        Ok(workloads)
    }

    async fn are_current(&self, workloads: &[Value]) -> Result<bool, Fault> {
        if workloads.is_empty() || !live::runs(&self.written_images(), &live::images(workloads)) {
            return Ok(false);
        }
        // Once a bake has begun, the configuration has been seen to arrive.
        if lineage::config(&self.bundle.spec).is_none() || self.status.bake_started_at.is_some() {
            return Ok(true);
        }
        let described = self.rendered().await?;
        workloads.iter().try_fold(true, |all, workload| {
            let (kind, name) = (text(&workload["kind"]), text(&workload["metadata"]["name"]));
            let wanted = described.iter().find(|it| it["kind"] == kind && it["metadata"]["name"] == name);
            let unknown = || Fault::Lasting(format!("the environment's files do not describe {kind} {name}; use health.type argocd or flux"));
            Ok(all && live::holds(&workload["spec"]["template"], &wanted.ok_or_else(unknown)?["spec"]["template"]))
        })
    }

    /// The objects in the environment's folder, at the head of the target branch.
    async fn rendered(&self) -> Result<Vec<Value>, Fault> {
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
            let files = files.filter(|it| {
                it.path()
                    .extension()
                    .is_some_and(|it| it == "yaml" || it == "yml")
            });
            files
                .filter_map(|it| std::fs::read(it.path()).ok())
                .collect()
        };
        let documents = texts
            .iter()
            .filter_map(|yaml| parse_documents(&folder, yaml).ok())
            .flatten();
        Ok(documents.map(|it| it.object).collect())
    }

    /// Whether an Application or Kustomization has taken up what this step wrote.
    async fn has_synced(&self, object: &Value) -> Result<bool, Fault> {
        let status = &object["status"];
        let (wanted, summary) = (
            self.written_images(),
            Vec::from_iter(items(&status["summary"]["images"]).iter().map(text)),
        );
        if health::of(object) == Health::Healthy && live::lacks(&wanted, &summary) {
            return Ok(false);
        }
        if let Some(update) = self.argo_update() {
            let values = &status["sync"]["comparedTo"]["source"]["helm"]["valuesObject"];
            return Ok(value_path(&update.image_key)
                .into_iter()
                .fold(values, |value, key| &value[key])
                == self.first_tag()?);
        }
        if lineage::config(&self.bundle.spec).is_none() && live::runs(&wanted, &summary) {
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

    /// The helm and argocd strategies write only the first image's tag.
    fn written_images(&self) -> Vec<ImageRef> {
        let images = lineage::images(&self.bundle.spec).iter().cloned();
        match self.strategy() {
            UpdateStrategy::Kustomize => images.collect(),
            _ => images
                .take(1)
                .map(|it| ImageRef {
                    digest: String::new(),
                    ..it
                })
                .collect(),
        }
    }

    /// The cluster that `health.cluster` names.
    pub(super) async fn remote(&self) -> Result<Option<Client>, Fault> {
        let Some(health) = self
            .environment
            .health
            .as_ref()
            .filter(|it| !it.cluster.is_empty())
        else {
            return Ok(None);
        };
        let (_, secret) = checked(self.namespace, &health.cluster)?;
        Ok(Some(
            cluster::remote(
                &self.context.client,
                &self.context.outbound,
                self.namespace,
                &secret,
            )
            .await?,
        ))
    }

    /// Where the workloads run, unless a GitOps tool stands between.
    pub(super) fn workload_namespace(&self) -> Result<Option<String>, Fault> {
        let subject = self.subject()?;
        Ok(
            (!matches!(subject.type_, HealthType::Argocd | HealthType::Flux))
                .then_some(subject.namespace),
        )
    }

    fn subject(&self) -> Result<Subject, Fault> {
        let health = self.environment.health.clone().unwrap_or_default();
        let (given, update) = (health.resource.unwrap_or_default(), self.argo_update());
        let type_ = match self
            .environment
            .delivery
            .as_ref()
            .and_then(|it| it.delegate)
        {
            Some(Delegate::ArgoRollouts) => HealthType::ArgoRollouts,
            Some(Delegate::Flagger) => HealthType::Flagger,
            _ => health.type_.unwrap_or(if update.is_some() {
                HealthType::Argocd
            } else {
                HealthType::Resource
            }),
        };
        let (pipeline, place, update) = (
            &self.step.spec.pipeline,
            self.place(),
            update.unwrap_or_default(),
        );
        let (own, per_place) = (
            (&*self.environment.name, &**pipeline),
            format!("{pipeline}-{place}"),
        );
        let (resource, (namespace, name)) = match type_ {
            HealthType::Resource => (workload_kind(or(&given.kind, "Deployment"))?, own),
            HealthType::ArgoRollouts => (kind("argoproj.io", "v1alpha1", "Rollout"), own),
            HealthType::Flagger => (kind("flagger.app", "v1beta1", "Canary"), own),
            HealthType::Argocd => (
                application(),
                (
                    or(&update.namespace, "argocd"),
                    or(&update.application, &per_place),
                ),
            ),
            HealthType::Flux => (
                kind("kustomize.toolkit.fluxcd.io", "v1", "Kustomization"),
                ("flux-system", &*per_place),
            ),
        };
        let (namespace, name) = checked(or(&given.namespace, namespace), or(&given.name, name))?;
        let labels = health
            .label_selector
            .iter()
            .filter(|_| given.name.is_empty());
        let selector =
            Vec::from_iter(labels.map(|(key, value)| format!("{key}={value}"))).join(",");
        Ok(Subject {
            type_,
            resource,
            namespace,
            name,
            selector,
        })
    }
}

fn kind(group: &str, version: &str, kind: &str) -> ApiResource {
    ApiResource::from_gvk(&GroupVersionKind::gvk(group, version, kind))
}

pub fn application() -> ApiResource {
    kind("argoproj.io", "v1alpha1", "Application")
}

/// The controller reads these with its own rights, so the list is closed.
fn workload_kind(name: &str) -> Result<ApiResource, Fault> {
    match name {
        "Deployment" | "StatefulSet" | "DaemonSet" => Ok(kind("apps", "v1", name)),
        _ => Err(Fault::Lasting(format!(
            "cannot probe a {name:?}; use a Deployment, StatefulSet or DaemonSet"
        ))),
    }
}

/// Both become parts of a request's path.
pub fn checked(namespace: &str, name: &str) -> Result<(String, String), Fault> {
    let is_valid = names::is_dns_label(namespace) && names::is_dns_subdomain(name);
    let both = is_valid.then(|| (namespace.into(), name.into()));
    both.ok_or_else(|| Fault::Lasting(format!("{name:?} in {namespace:?} cannot name an object")))
}

pub fn or<'a>(given: &'a str, default: &'a str) -> &'a str {
    if given.is_empty() { default } else { given }
}
