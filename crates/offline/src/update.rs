//! What an update keeps of the object that it replaces.

use serde_json::{Value as Json, json};

const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// How the keys start that deploy tools add to a manifest on its way to the cluster.
const TOOLS_KEYS: [&str; 7] = [
    "app.kubernetes.io/managed-by",
    "argocd.argoproj.io/tracking-id",
    "deployment.kubernetes.io/",
    "helm.toolkit.fluxcd.io/",
    "kubectl.kubernetes.io/",
    "kustomize.toolkit.fluxcd.io/",
    "meta.helm.sh/",
];

/// Adds to the manifest `new` what others than its author wrote in `old`.
///
/// An `old` that was never stored is an earlier manifest, all of it the author's.
pub(crate) fn merge_stored(new: &mut Json, old: &Json) {
    let applied = old["metadata"]["annotations"][LAST_APPLIED].as_str();
    if let Some(applied) = applied.and_then(|text| serde_json::from_str(text).ok()) {
        keep_unapplied(new, old, &applied);
    } else if old["metadata"]["uid"].is_string() {
        keep_unapplied(new, &guess_unapplied(old), &Json::Null);
    }
}

/// The three-way merge of `kubectl apply`, with list items known by their name.
fn keep_unapplied(new: &mut Json, old: &Json, applied: &Json) {
    match (new, old) {
        (Json::Object(new), Json::Object(old)) => {
            for (key, stored) in old {
                if let Some(value) = new.get_mut(key) {
                    keep_unapplied(value, stored, &applied[key]);
                } else if applied[key].is_null() {
                    new.insert(key.clone(), stored.clone());
                }
            }
        }
        (Json::Array(new), Json::Array(old)) => {
            let applied = applied.as_array().map_or(&[][..], Vec::as_slice);
            let is_named_once = |item: &&Json| {
                let name = &item["name"];
                name.is_string() && old.iter().filter(|other| other["name"] == *name).count() == 1
            };
            for stored in old.iter().filter(is_named_once) {
                let same = |item: &Json| item["name"] == stored["name"];
                match (
                    new.iter_mut().find(|item| same(item)),
                    applied.iter().find(|item| same(item)),
                ) {
                    (Some(item), before) => {
                        keep_unapplied(item, stored, before.unwrap_or(&Json::Null))
                    }
                    (None, None) => new.push(stored.clone()),
                    (None, Some(_)) => {}
                }
            }
        }
        _ => {}
    }
}

/// The fields that others than the author usually write, for an object with no record of what was
/// applied: an autoscaler's replicas, and the deploy tools' keys.
fn guess_unapplied(old: &Json) -> Json {
    let mut kept = json!({});
    if let Some(replicas) = old["spec"].get("replicas") {
        kept["spec"]["replicas"] = replicas.clone();
    }
    for path in [&["metadata"][..], &["spec", "template", "metadata"]] {
        for map in ["labels", "annotations"] {
            let entries = path.iter().fold(old, |parent, step| &parent[step])[map].as_object();
            for (key, value) in entries.into_iter().flatten() {
                if TOOLS_KEYS.iter().any(|start| key.starts_with(start)) {
                    path.iter()
                        .fold(&mut kept, |parent, step| &mut parent[step])[map][key] =
                        value.clone();
                }
            }
        }
    }
    kept
}
