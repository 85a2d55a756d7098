//! Whether the workloads have what a step wrote: every image of its Bundle, and its configuration.

use std::collections::BTreeSet;

use kube::Client;
use serde_json::Value;

use super::bake::Probe;
use super::error::Error;
use super::query::resource;
use super::reconciler::StepReconciler;
use super::{kustomization, live};
use crate::lineage;
use tidegate_api::json::text;
use tidegate_api::kardinal::{ImageRef, UpdateStrategy};
use tidegate_api::names;
use tidegate_clients::cluster::Objects;
use tidegate_health::{self as health, Health};
use tidegate_offline::with_defaults;

const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
pub(super) const KINDS: [(&str, &str, &str); 6] = [
    ("apps", "v1", "Deployment"),
    ("apps", "v1", "StatefulSet"),
    ("apps", "v1", "DaemonSet"),
    ("batch", "v1", "CronJob"),
    ("batch", "v1", "Job"),
    ("argoproj.io", "v1alpha1", "Rollout"),
];

impl StepReconciler<'_> {
    /// The Bundle's images. If `running` lacks one, they get the names that the kustomization gives them.
    pub(super) async fn wanted_images(&self, running: &[&str]) -> Result<Vec<ImageRef>, Error> {
        let images = lineage::images(&self.bundle.spec);
        if self.strategy() != UpdateStrategy::Kustomize || live::unused(images, running).is_empty()
        {
            return Ok(images.to_vec());
        }
        Ok(kustomization::renamed(&self.kustomization().await?, images))
    }

    /// Looks in `namespace` for the `wanted` images that the `probed` workloads do not use, and
    /// asks the workloads that do.
    pub(super) async fn probe_other_images(
        &self,
        client: &Client,
        namespace: &str,
        wanted: &[ImageRef],
        probed: &[Value],
    ) -> Result<Probe, Error> {
        let mut missing = live::unused(wanted, &live::images(probed));
        if missing.is_empty() {
            return Ok(Probe::Live(Health::Healthy));
        }
        let mut namespaces = BTreeSet::from([namespace.to_owned()]);
        let mut users = live::users(&missing, &list(client, &namespaces).await?);
        let (unused, mut unreadable) = (live::unused(&missing, &live::images(&users)), None);
        if !unused.is_empty() && self.strategy() == UpdateStrategy::Kustomize {
            let repository = self.repository().await?;
            let head = self.head(&repository).await?;
            let mut described = live::users(wanted, &self.try_render(&repository, &head).await?);
            described.retain(|object| object["kind"] != "Job" && object["kind"] != "Pod");
            // No workload will run an image that only a hook uses, or that this environment leaves out.
            if !described.is_empty() {
                let spared = live::unused(&unused, &live::images(&described));
                missing.retain(|image| !spared.contains(image));
            }
            for workload in &described {
                let other = text(&workload["metadata"]["namespace"]).to_owned();
                if !names::is_dns_label(&other) {
                    continue;
                }
                match self.may_read(&other).await {
                    true => _ = namespaces.insert(other),
                    false => unreadable = Some(other),
                }
            }
            if namespaces.len() > 1 {
                users = live::users(&missing, &list(client, &namespaces).await?);
            }
        }
        let unused = live::unused(&missing, &live::images(&users));
        match (unused.first(), unreadable) {
            (Some(_), Some(other)) => Err(Error::UntrustingNamespace(other)),
            (Some(image), None) => Ok(Probe::Absent(format!(
                "no workload in {namespace} uses {}, so it does not run the promoted version",
                image.repository
            ))),
            (None, _) => Ok(probe_each(&missing, &users).unwrap_or(Probe::Live(Health::Healthy))),
        }
    }
}

/// Whether a workload's template has all that `wanted` sets, and nothing that the files ceased to set.
pub(super) fn has_template(workload: &Value, wanted: &Value, earlier: Option<&Value>) -> bool {
    // The workload may be more than one commit behind.
    let applied = text(&workload["metadata"]["annotations"][LAST_APPLIED]);
    let applied: Value = serde_json::from_str(applied).unwrap_or_default();
    let mut before = earlier.into_iter().chain([&applied]);
    let (live, now) = (template(workload), with_defaults(wanted.clone()));
    live::contains_spec(live, template(wanted))
        && !before.any(|before| live::keeps_removed(live, template(before), template(&now)))
}

/// The object of the same kind and name.
pub(super) fn namesake<'a>(objects: &'a [Value], object: &Value) -> Option<&'a Value> {
    objects.iter().find(|other| {
        other["kind"] == object["kind"] && other["metadata"]["name"] == object["metadata"]["name"]
    })
}

pub(super) fn describe(workload: &Value) -> String {
    let metadata = &workload["metadata"];
    let (namespace, name) = (text(&metadata["namespace"]), text(&metadata["name"]));
    format!("{} {namespace}/{name}", text(&workload["kind"]))
}

/// The worst that the workloads show. One that has the version and wants no pods is passed over, so
/// the answer is `None` unless one of them has something to say.
pub(super) fn probe_each(wanted: &[ImageRef], workloads: &[Value]) -> Option<Probe> {
    let probes = workloads.iter().filter_map(|workload| {
        let what = describe(workload);
        if live::has_other_version(wanted, &live::images(std::slice::from_ref(workload))) {
            return Some(absent(&what));
        }
        (workload["spec"]["replicas"] != 0).then(|| Probe::Live(health::of(workload).about(&what)))
    });
    probes.max()
}

pub(super) fn absent(what: &str) -> Probe {
    Probe::Absent(format!("{what} does not run the promoted version"))
}

/// The workloads in these namespaces, of each kind that the cluster has and the client may list.
pub(super) async fn list(
    client: &Client,
    namespaces: &BTreeSet<String>,
) -> Result<Vec<Value>, Error> {
    let mut workloads = Vec::new();
    for namespace in namespaces {
        for (group, version, kind) in KINDS {
            let resource = resource(group, version, kind);
            let listed = match Objects::new(client, &resource, namespace).list("").await {
                Err(kube::Error::Api(status)) if matches!(status.code, 403 | 404) => continue,
                listed => listed?,
            };
            // The items of a list do not say what they are.
            for mut workload in listed {
                workload["apiVersion"] = resource.api_version.as_str().into();
                workload["kind"] = kind.into();
                workloads.push(workload);
            }
        }
    }
    Ok(workloads)
}

pub(super) fn template(workload: &Value) -> &Value {
    &workload["spec"]["template"]
}
