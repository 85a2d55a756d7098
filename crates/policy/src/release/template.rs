//! Compares and digests pod templates, leaving out how they are spelt and what tools add to them.

use tidegate_api::keys;
use tidegate_cel::{Arena, Value};

use super::canonical::{self, is_reloader_variable};
use super::digest::Digest;
use super::workload::{Workload, WorkloadKind};
use super::{image, name, text};

/// The annotations that tools write on a template only to replace its pods. The first is kubectl's
/// and Argo CD's.
pub const RESTART_MARKS: [&str; 6] = [
    "kubectl.kubernetes.io/restartedAt",
    "cattle.io/timestamp",
    "flagger-id",
    "openshift.openshift.io/restartedAt",
    "reloader.stakater.com/last-reloaded-from",
    "vso.secrets.hashicorp.com/restartedAt",
];

/// Labels that controllers add to their copies of a template.
const GENERATED_LABELS: [&str; 6] = [
    "pod-template-hash",
    "rollouts-pod-template-hash",
    "controller-uid",
    "job-name",
    "batch.kubernetes.io/controller-uid",
    "batch.kubernetes.io/job-name",
];

/// How the annotations start that controllers and clients keep on a workload for themselves.
const BOOKKEEPING: [&str; 7] = [
    keys::PREFIX,
    "delivery.tidegate.io/",
    "deployment.kubernetes.io/",
    "deprecated.daemonset.",
    "kubectl.kubernetes.io/",
    "kubernetes.io/change-cause",
    "rollout.argoproj.io/",
];

/// The digests by which a history knows a template.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct TemplateHashes {
    /// Equal for all spellings of the template, whatever its restart marks.
    pub canonical: String,
    /// Of the template as it is written, if that gives another. A stored release may have this.
    pub written: Option<String>,
}

impl TemplateHashes {
    pub fn matches(&self, stored: &str) -> bool {
        self.canonical == stored || self.written.as_deref() == Some(stored)
    }

    pub fn as_written(&self) -> &str {
        self.written.as_deref().unwrap_or(&self.canonical)
    }
}

/// In these methods, `extra_marks` are the restart annotations that the install adds.
impl<'a> Workload<'a> {
    /// Whether both would run the same pods, but for restart marks and Reloader's variables.
    pub(super) fn same_template(self, other: Self, extra_marks: &[String]) -> bool {
        let images = |workload: Self| workload.each_image().map(image::spelling);
        let same_images = images(self).eq(images(other));
        if self.kind == WorkloadKind::Pod || !same_images {
            return same_images;
        }
        let annotations = |workload: Self| workload.annotations(extra_marks);
        // Every label counts here, even a generated one: changing any starts a rollout.
        let labels = |workload: Self| workload.template.at(&["metadata", "labels"]).entries();
        let same_spec = || {
            let (arena, specs) = (Arena::new(), [self.pod_spec(), other.pod_spec()]);
            specs[0] == specs[1]
                || canonical::pod_spec(specs[0], &arena) == canonical::pod_spec(specs[1], &arena)
        };
        self.borrowed_template() == other.borrowed_template()
            && self.each_pin().eq(other.each_pin())
            && labels(self) == labels(other)
            && annotations(self).eq(annotations(other))
            && same_spec()
    }

    /// The variables that Reloader has set, each with its container's name.
    pub fn reloader_variables(self) -> impl Iterator<Item = (Value<'a>, Value<'a>)> {
        let containers = (self.containers()).filter(move |_| self.kind != WorkloadKind::Pod);
        containers.flat_map(|container| {
            let variables = container.get("env").items().iter().copied();
            (variables.filter(|variable| is_reloader_variable(*variable)))
                .map(move |variable| (container.get("name"), variable))
        })
    }

    /// A digest that is equal for workloads with the same template.
    pub fn template_hash(self, extra_marks: &[String]) -> String {
        let arena = Arena::new();
        match self.kind {
            WorkloadKind::Pod => images_hash(self.each_image().map(image::spelling)),
            _ => self.hash(
                self.annotations(extra_marks),
                canonical::pod_spec(self.pod_spec(), &arena),
            ),
        }
    }

    pub fn template_hashes(self, extra_marks: &[String]) -> TemplateHashes {
        let canonical = self.template_hash(extra_marks);
        let annotations = metadata(self.template, "annotations", |key| {
            key == RESTART_MARKS[0] || key == keys::DIGESTS
        });
        let written = match self.kind {
            WorkloadKind::Pod => images_hash(self.each_image()),
            _ => self.hash(annotations, self.pod_spec()),
        };
        TemplateHashes {
            written: (written != canonical).then_some(written),
            canonical,
        }
    }

    /// The template as an approval shows and pins it. The install's own restart marks stay in, so
    /// that it is the same with and without a cluster.
    pub(crate) fn normalised_template(self) -> serde_json::Value {
        let arena = Arena::new();
        // Neither manifests nor deliveries have pins yet, and their approvals must fit at admission.
        let is_ours = |key: &str| {
            RESTART_MARKS.contains(&key) || keys::STAMPS.contains(&key) || key == keys::DIGESTS
        };
        let [labels, annotations] = [
            Vec::from_iter(metadata(self.template, "labels", is_generated_label).copied()),
            Vec::from_iter(metadata(self.template, "annotations", is_ours).copied()),
        ];
        let spec = canonical::pod_spec(self.pod_spec(), &arena);
        let mut template = serde_json::json!({"spec": spec});
        for (name, entries) in [("labels", labels), ("annotations", annotations)] {
            if !entries.is_empty() {
                template["metadata"][name] = serde_json::json!(Value::Map(&entries));
            }
        }
        if let borrowed @ [_, Some(_)] = self.borrowed_template() {
            template["workloadRef"] = serde_json::json!(borrowed);
        }
        if self.kind == WorkloadKind::Pod {
            drop_token_suffix(&mut template["spec"]);
        }
        template
    }

    /// A digest of what an author writes outside the template. A Pod has nothing outside it.
    pub fn object_hash(self) -> Option<String> {
        let is_generated =
            |key: &str| key == "template" || key == "selector" && self.kind == WorkloadKind::Job;
        let is_bookkeeping = |key: &str| BOOKKEEPING.iter().any(|start| key.starts_with(start));
        (self.kind != WorkloadKind::Pod).then(|| {
            let mut digest = Digest::default();
            digest.text(name(self.object));
            digest.fields(metadata(self.object, "labels", is_generated_label));
            digest.fields(metadata(self.object, "annotations", is_bookkeeping));
            digest.fields(without(self.object.get("spec"), is_generated));
            digest.finish()
        })
    }

    fn hash<'f>(self, annotations: impl Iterator<Item = &'f Field<'f>>, spec: Value) -> String {
        let mut digest = Digest::default();
        digest.fields(metadata(self.template, "labels", is_generated_label));
        digest.fields(annotations);
        digest.value(spec);
        let borrowed = self.borrowed_template().into_iter().flatten();
        borrowed
            .chain(self.each_pin())
            .for_each(|part| digest.text(part));
        digest.finish()
    }

    fn annotations(self, extra_marks: &[String]) -> impl Iterator<Item = &'a Field<'a>> {
        metadata(self.template, "annotations", move |key| {
            RESTART_MARKS.contains(&key)
                || key == keys::DIGESTS
                || extra_marks.iter().any(|mark| mark == key)
        })
    }

    /// The kind and name of the workload whose template a Rollout uses.
    fn borrowed_template(self) -> [Option<&'a str>; 2] {
        let reference = self.object.at(&["spec", "workloadRef"]);
        ["kind", "name"].map(|field| text(reference.get(field)))
    }
}

type Field<'a> = (Value<'a>, Value<'a>);

/// The API server gives a Pod's token volume another name at each try.
fn drop_token_suffix(spec: &mut serde_json::Value) {
    const TOKEN_VOLUME: &str = "kube-api-access-";
    let fields = spec.as_object_mut().into_iter().flatten();
    for (key, list) in fields {
        for item in list.as_array_mut().into_iter().flatten() {
            let is_token = |name: &str| name.starts_with(TOKEN_VOLUME);
            match key.as_str() {
                "containers" | "initContainers" => drop_token_suffix(item),
                "volumes" | "volumeMounts" if item["name"].as_str().is_some_and(is_token) => {
                    item["name"] = TOKEN_VOLUME.into();
                }
                _ => {}
            }
        }
    }
}

fn is_generated_label(key: &str) -> bool {
    GENERATED_LABELS.contains(&key)
}

fn images_hash<'a>(images: impl Iterator<Item = &'a str>) -> String {
    let mut digest = Digest::default();
    images.for_each(|image| digest.text(image));
    digest.finish()
}

fn metadata<'a>(
    object: Value<'a>,
    map: &'static str,
    is_ignored: impl Fn(&str) -> bool,
) -> impl Iterator<Item = &'a Field<'a>> {
    without(object.at(&["metadata", map]), is_ignored)
}

fn without<'a>(
    map: Value<'a>,
    is_ignored: impl Fn(&str) -> bool,
) -> impl Iterator<Item = &'a Field<'a>> {
    (map.entries().iter()).filter(move |(key, _)| !key.as_str().is_some_and(&is_ignored))
}
