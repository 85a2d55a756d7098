//! What a pod's labels and annotations say of its workload.

use serde_json::Value;

use super::fields::Strings;
use super::names;
use super::progress::{Checks, Phase};
use super::workload::{KeptnWorkloadSpec, ResourceReference};
use crate::json::text;

/// The annotation, with the value `enabled`, that opts a Namespace in.
pub const ENABLED: &str = "keptn.sh/lifecycle-toolkit";
pub const GATE: &str = "keptn-prechecks-gate";
pub const GATE_REMOVED: &str = "keptn.sh/scheduling-gate-removed";
pub const APP: &str = "keptn.sh/app";
pub const WORKLOAD: &str = "keptn.sh/workload";
pub const VERSION: &str = "keptn.sh/version";
pub const APP_TYPE: &str = "keptn.sh/app-type";
pub const SINGLE_SERVICE: &str = "single-service";
/// The [`template_hash`] of a pod's owner, on each pod that the mutator has seen.
pub const TEMPLATE_HASH: &str = "tidegate.io/template-hash";
/// On a pod that started before its checks had passed, because the mutator did not see it.
pub const CHECKS_SKIPPED: &str = "tidegate.io/checks-skipped";
const CONTAINER: &str = "keptn.sh/container";
const METADATA: &str = "keptn.sh/metadata";

/// The kinds whose pods are handled.
pub const OWNER_KINDS: [&str; 3] = ["ReplicaSet", "StatefulSet", "DaemonSet"];

const CHECKS: [(Phase, &str); 4] = [
    (Phase::PreTasks, "keptn.sh/pre-deployment-tasks"),
    (Phase::PreEvaluations, "keptn.sh/pre-deployment-evaluations"),
    (Phase::PostTasks, "keptn.sh/post-deployment-tasks"),
    (
        Phase::PostEvaluations,
        "keptn.sh/post-deployment-evaluations",
    ),
];

/// A pod's place in the lifecycle.
#[derive(Clone, Debug, PartialEq)]
pub struct Member {
    /// The KeptnWorkload's name.
    pub workload: String,
    /// The name that the pod gives, without the app's.
    pub declared_name: String,
    pub spec: KeptnWorkloadSpec,
    pub single_service: bool,
}

impl Member {
    /// `None` unless the pod names a workload and has an owner of a handled kind.
    pub fn of(pod: &Value) -> Option<Self> {
        let (name, owner) = (declared(pod, WORKLOAD)?, owner(pod)?);
        if !OWNER_KINDS.contains(&owner.kind.as_str()) {
            return None;
        }
        let app = names::join(&[declared(pod, APP).unwrap_or(name)]);
        let pairs = listed(pod, METADATA).filter_map(|item| item.split_once('='));
        let pairs = pairs.filter(|(_, value)| !value.contains('='));
        let version = declared(pod, VERSION).map_or_else(|| computed_version(pod), String::from);
        Some(Self {
            workload: names::workload(&app, name),
            declared_name: name.into(),
            single_service: declared(pod, APP).is_none()
                || declared(pod, APP_TYPE) == Some(SINGLE_SERVICE),
            spec: KeptnWorkloadSpec {
                app,
                version: version.to_lowercase(),
                template_hash: text(&pod["metadata"]["annotations"][TEMPLATE_HASH]).into(),
                checks: checks(pod),
                resource_reference: owner,
                metadata: pairs
                    .map(|(key, value)| (key.into(), value.into()))
                    .collect(),
            },
        })
    }

    /// The KeptnWorkloadVersion's name.
    pub fn version_name(&self) -> String {
        names::workload_version(&self.workload, &self.spec.version)
    }

    /// The annotations that spell out what `pod` left to defaults.
    pub fn defaults(&self, pod: &Value) -> Strings {
        let mut added = Strings::new();
        if declared(pod, VERSION).is_none() {
            added.insert(VERSION.into(), self.spec.version.clone());
        }
        if declared(pod, APP).is_none() {
            added.insert(APP.into(), self.declared_name.clone());
            added.insert(APP_TYPE.into(), SINGLE_SERVICE.into());
        }
        added
    }
}

/// The checks that a pod, or a template, asks for.
pub fn checks(pod: &Value) -> Checks {
    Checks::collect(|phase| {
        let keys = CHECKS.iter().filter(|(of, _)| *of == phase);
        let names = keys.flat_map(|(_, key)| listed(pod, key)).map(str::trim);
        names
            .filter(|name| !name.is_empty())
            .map(String::from)
            .collect()
    })
}

fn listed<'a>(pod: &'a Value, key: &'static str) -> impl Iterator<Item = &'a str> {
    declared(pod, key)
        .into_iter()
        .flat_map(|list| list.split(','))
}

pub fn names_workload(object: &Value) -> bool {
    declared(object, WORKLOAD).is_some()
}

/// The annotations that a pod with no workload name takes from its Deployment or the like.
pub fn inherited(top: &Value) -> Strings {
    let keys = [WORKLOAD, APP, VERSION, METADATA]
        .into_iter()
        .chain(CHECKS.map(|(_, key)| key));
    (keys.filter_map(|key| Some((key.into(), declared(top, key)?.into())))).collect()
}

/// The controller of `object`.
pub fn owner(object: &Value) -> Option<ResourceReference> {
    let owners = object["metadata"]["ownerReferences"].as_array()?;
    let owner = owners.iter().find(|owner| owner["controller"] == true)?;
    serde::Deserialize::deserialize(owner).ok()
}

/// A digest of what the containers of a ReplicaSet, StatefulSet or DaemonSet run. Empty for null.
///
/// It reads the owner and not the pod, so that no injected sidecar changes it, and only these
/// fields, so that no restart does, nor a default that a newer Kubernetes adds.
pub fn template_hash(set: &Value) -> String {
    const FIELDS: [&str; 6] = ["name", "image", "command", "args", "env", "envFrom"];
    let pod = &set["spec"]["template"]["spec"];
    if pod.is_null() {
        return String::new();
    }
    let containers = items(&pod["initContainers"]).chain(items(&pod["containers"]));
    let fields = containers.flat_map(|container| FIELDS.map(|field| container[field].clone()));
    let mut fields = Value::from_iter(fields);
    fields.sort_all_objects();
    names::sha256(&fields.to_string())[..16].to_owned()
}

pub fn is_gated(pod: &Value) -> bool {
    items(&pod["spec"]["schedulingGates"]).any(|gate| gate["name"] == GATE)
}

/// The place of a Deployment, a Rollout or one of their ReplicaSets in the order of rollouts.
pub fn revision(object: &Value) -> Option<u64> {
    [
        "deployment.kubernetes.io/revision",
        "rollout.argoproj.io/revision",
    ]
    .iter()
    .find_map(|key| {
        object["metadata"]["annotations"][key]
            .as_str()?
            .parse()
            .ok()
    })
}

fn declared<'a>(object: &'a Value, key: &str) -> Option<&'a str> {
    let fallback = match key {
        WORKLOAD => "app.kubernetes.io/name",
        APP => "app.kubernetes.io/part-of",
        VERSION => "app.kubernetes.io/version",
        other => other,
    };
    let places = [key, fallback].map(|key| [("annotations", key), ("labels", key)]);
    (places.as_flattened().iter()).find_map(|(map, key)| {
        object["metadata"][map][key]
            .as_str()
            .filter(|value| !value.is_empty())
    })
}

/// A container's image as its template has it, without the digest that the Pod was pinned to.
fn written_image<'a>(pod: &Value, container: &'a Value) -> Option<&'a str> {
    let image = container["image"].as_str()?;
    let pins = pod["metadata"]["annotations"][crate::keys::DIGESTS].as_str();
    match pins.is_some_and(|pins| pins.split(',').any(|pin| pin == image)) {
        true => image.split('@').next(),
        false => Some(image),
    }
}

fn computed_version(pod: &Value) -> String {
    let containers = || items(&pod["spec"]["containers"]);
    let tag = declared(pod, CONTAINER).and_then(|chosen| {
        let image = written_image(
            pod,
            containers().find(|container| container["name"] == chosen)?,
        )?;
        let (_, tag) = image.rsplit_once(':')?;
        // With a slash in it, it is a registry's port and the rest of the name.
        (!matches!(tag, "" | "latest") && !tag.contains('/')).then_some(tag)
    });
    tag.map(String::from).unwrap_or_else(|| {
        let fields = containers().flat_map(|container| {
            let env = items(&container["env"]).flat_map(|var| [&var["name"], &var["value"]]);
            [container["name"].as_str(), written_image(pod, container)]
                .into_iter()
                .chain(env.map(Value::as_str))
        });
        let bytes = fields.flatten().flat_map(str::bytes);
        let fnv_1a = |hash: u32, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193);
        bytes.fold(0x811c_9dc5, fnv_1a).to_string()
    })
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn pinning_a_pod_does_not_change_its_version() {
        let pin = format!("cart:1.4@sha256:{}", "a".repeat(64));
        // By the tag of a chosen container, and by a hash of them all.
        for chosen in ["app", ""] {
            let version = |image: &str| {
                computed_version(&json!({
                    "metadata": {"annotations": {CONTAINER: chosen, crate::keys::DIGESTS: pin}},
                    "spec": {"containers": [{"name": "app", "image": image}]},
                }))
            };
            assert_eq!(version(&pin), version("cart:1.4"));
        }
    }
}
