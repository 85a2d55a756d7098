//! Whether a stored Pod, ReplicaSet or Job is the copy of a template that it claims to be.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, ObjectMeta};
use serde_json::{Value as Json, json};
use tidegate_api::json::{items, text};
use tidegate_api::selector;
use tidegate_cel::{Arena, Value};

use crate::pod_view;
use crate::release::WorkloadKind::{self, *};

/// What the scheduler, the controllers and the standard admission plugins set in a Pod's spec.
const SET_BY_KUBERNETES: [&str; 11] = [
    "affinity",
    "hostname",
    "imagePullSecrets",
    "nodeName",
    "nodeSelector",
    "overhead",
    "preemptionPolicy",
    "priority",
    "priorityClassName",
    "subdomain",
    "tolerations",
];

/// How the name starts of the volume that holds a Pod's ServiceAccount token.
const TOKEN_VOLUME: &str = "kube-api-access-";

/// The controller that an object's `ownerReferences` name. Its author can write anything there.
#[derive(Clone, Debug, PartialEq)]
pub struct Owner {
    pub kind: WorkloadKind,
    pub name: String,
    uid: String,
}

impl Owner {
    /// The kind of the copies that a workload of `kind` makes of its template.
    pub fn kind_made_by(kind: WorkloadKind) -> Option<WorkloadKind> {
        match kind {
            Pod | PodTemplate => None,
            Deployment | Rollout => Some(ReplicaSet),
            CronJob => Some(Job),
            ReplicaSet | ReplicationController | StatefulSet | DaemonSet | Job => Some(Pod),
        }
    }

    /// The controller in `metadata`, if that is of a kind which makes objects of `kind`.
    pub fn claimed_by(kind: WorkloadKind, metadata: &ObjectMeta) -> Option<Self> {
        let mut owners = metadata.owner_references.iter().flatten();
        let owner = owners.find(|owner| owner.controller == Some(true))?;
        let group = (owner.api_version.split_once('/')).map_or("", |(group, _)| group);
        let owner_kind = WorkloadKind::of(group, &owner.kind)?;
        (Self::kind_made_by(owner_kind) == Some(kind)).then(|| Self {
            kind: owner_kind,
            name: owner.name.clone(),
            uid: owner.uid.clone(),
        })
    }

    /// Whether `stored` is this very owner, and selects `object`.
    pub(crate) fn controls(&self, object: &Json, stored: &Json) -> bool {
        let given = &stored["spec"]["selector"];
        let selector = match self.kind {
            CronJob => json!({}),
            ReplicationController => json!({"matchLabels": given}),
            _ => given.clone(),
        };
        let label = |key: &str| object["metadata"]["labels"][key].as_str();
        stored["metadata"]["uid"] == self.uid
            && tidegate_api::decode::<LabelSelector>(&selector)
                .is_ok_and(|selector| selector::matches(Some(&selector), label))
    }
}

/// Whether a copy runs nothing: it has finished, or is a ReplicaSet that is kept for a rollback.
pub(crate) fn is_idle(kind: WorkloadKind, object: &Json) -> bool {
    let status = &object["status"];
    match kind {
        Pod => matches!(text(&status["phase"]), "Succeeded" | "Failed"),
        Job => items(&status["conditions"]).iter().any(|condition| {
            matches!(text(&condition["type"]), "Complete" | "Failed")
                && condition["status"] == "True"
        }),
        _ => object["spec"]["replicas"] == 0,
    }
}

/// `object` as it would be if it ran just what its owner's template says.
pub(crate) fn faithful_copy(
    kind: WorkloadKind,
    object: &Json,
    owner_kind: WorkloadKind,
    owner: &Json,
) -> Json {
    let template = (owner_kind.template_path().iter()).fold(owner, |parent, step| &parent[step]);
    let mut copy = object.clone();
    let (pointer, spec) = match kind {
        Pod => ("/spec", pod_spec(&template["spec"], &object["spec"])),
        Job => ("/spec", owner["spec"]["jobTemplate"]["spec"].clone()),
        _ => ("/spec/template/spec", template["spec"].clone()),
    };
    if let Some(place) = copy.pointer_mut(pointer) {
        *place = spec;
    }
    copy
}

/// The spec of a Pod made from `template`, with what Kubernetes has added to the `actual` one.
fn pod_spec(template: &Json, actual: &Json) -> Json {
    let arena = Arena::new();
    let spec = pod_view::spec(Value::from_json(template, &arena), &arena);
    let mut spec = json!(spec);
    for field in SET_BY_KUBERNETES {
        if let Some(value) = actual.get(field) {
            spec[field] = value.clone();
        }
    }
    let is_token = |item: &&Json| text(&item["name"]).starts_with(TOKEN_VOLUME);
    let is_added = |volume: &&Json| {
        // A StatefulSet adds one for each of its claim templates.
        is_token(volume) && volume["projected"].is_object()
            || volume["persistentVolumeClaim"].is_object()
    };
    append(
        &mut spec,
        "volumes",
        items(&actual["volumes"]).iter().filter(is_added),
    );
    for list in ["containers", "initContainers"] {
        let containers = spec.get_mut(list).and_then(Json::as_array_mut);
        for container in containers.into_iter().flatten() {
            let mut running = items(&actual[list]).iter();
            if let Some(running) = running.find(|running| running["name"] == container["name"]) {
                let mounts = items(&running["volumeMounts"]).iter().filter(is_token);
                append(container, "volumeMounts", mounts);
            }
        }
    }
    spec
}

fn append<'a>(parent: &mut Json, list: &str, added: impl Iterator<Item = &'a Json>) {
    let mut all = items(&parent[list]).to_vec();
    let given = all.len();
    for item in added {
        if !all[..given]
            .iter()
            .any(|other| other["name"] == item["name"])
        {
            all.push(item.clone());
        }
    }
    if all.len() > given {
        parent[list] = all.into();
    }
}
