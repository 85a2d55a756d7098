//! Compares a live object with what was asked for, and says who holds it. No I/O.

use serde_json::{Map, Value, json};

use super::error::Error;
use super::request::{Adopt, Options, Owner};
use tidegate_api::json::{items, text};
use tidegate_api::{ObjectKey, keys};

/// Marks by which another deployment tool claims an object, and the map that holds each.
const CLAIMS: [(&str, &str); 4] = [
    ("annotations", "argocd.argoproj.io/tracking-id"),
    ("annotations", "meta.helm.sh/release-name"),
    ("labels", "kustomize.toolkit.fluxcd.io/name"),
    ("labels", "helm.toolkit.fluxcd.io/name"),
];

/// What a dry run showed of one version of a live object.
pub(super) struct DriftCheck {
    pub resource_version: Value,
    /// How it seemed to differ before the dry run.
    pub apparent: Value,
    pub drift: Option<Value>,
}

pub(super) fn annotation<'a>(object: &'a Value, key: &str) -> &'a str {
    text(&object["metadata"]["annotations"][key])
}

/// Maps that an apply replaces whole, so that a key which someone added is drift too.
const WHOLE: [&str; 4] = [
    "namespaceSelector",
    "nodeSelector",
    "podSelector",
    "selector",
];

/// A merge patch of what `wanted` sets and `live` lacks. Fields that only `live` has are someone
/// else's, or defaults. The API server drops empty lists and maps, so those equal absence.
pub(super) fn drift_patch(wanted: &Value, live: &Value) -> Option<Value> {
    difference(wanted, live, false)
}

fn difference(wanted: &Value, live: &Value, is_whole: bool) -> Option<Value> {
    let is_met = match (wanted, live) {
        (Value::Object(fields), Value::Object(_) | Value::Null) => {
            let differing = fields.iter().filter_map(|(key, value)| {
                let is_whole = is_whole || WHOLE.contains(&key.as_str());
                Some((key.clone(), difference(value, &live[key], is_whole)?))
            });
            let theirs = live.as_object().filter(|_| is_whole).into_iter().flatten();
            let added = theirs.filter(|(key, _)| !fields.contains_key(*key));
            let patch =
                Map::from_iter(differing.chain(added.map(|(key, _)| (key.clone(), Value::Null))));
            return (!patch.is_empty()).then(|| patch.into());
        }
        (Value::Array(ours), Value::Array(_) | Value::Null) => {
            let mut pairs = ours.iter().zip(items(live));
            ours.len() == items(live).len()
                && pairs.all(|(a, b)| difference(a, b, is_whole).is_none())
        }
        (Value::Null, _) => true,
        (Value::Number(a), Value::Number(b)) if a.is_f64() || b.is_f64() => {
            a.as_f64() == b.as_f64()
        }
        _ => wanted == live,
    };
    (!is_met).then(|| wanted.clone())
}

/// The object without what changes by itself, or with every write.
pub(super) fn content(object: &Value) -> Value {
    let mut annotations = object["metadata"]["annotations"].clone();
    if let Some(all) = annotations.as_object_mut() {
        all.retain(|key, _| !keys::STAMPS.contains(&key.as_str()));
    }
    let mut content = object.clone();
    let metadata = &object["metadata"];
    content["status"] = Value::Null;
    content["metadata"] = json!({"name": metadata["name"], "namespace": metadata["namespace"],
        "labels": metadata["labels"], "annotations": annotations,
        "ownerReferences": metadata["ownerReferences"]});
    content
}

/// Keeps the shape of a Secret's patch, and none of its values.
pub fn conceal(patch: &mut Value) {
    match patch {
        Value::Object(fields) => fields.values_mut().for_each(conceal),
        value => *value = "(hidden)".into(),
    }
}

/// The marks of other tools that `live` has and `desired` does not ask for.
pub(super) fn claims(
    desired: &Value,
    live: &Value,
) -> impl Iterator<Item = (&'static str, &'static str)> {
    let has = |object: &Value, map: &str, key: &str| !object["metadata"][map][key].is_null();
    (CLAIMS.into_iter()).filter(move |(map, key)| has(live, map, key) && !has(desired, map, key))
}

/// Whether `live` bears the marks of Helm, Argo CD, Flux, or a delivery of none of these kinds.
pub fn is_claimed_beyond(live: &Value, owner_kinds: &[&str]) -> bool {
    match annotation(live, keys::OWNER).split_once('/') {
        Some((kind, _)) => !owner_kinds.contains(&kind),
        None => claims(&Value::Null, live).next().is_some(),
    }
}

/// Whether `owner` may write `desired` over `live`.
pub(super) fn may_write(
    key: &ObjectKey,
    desired: &Value,
    live: &Value,
    owner: &Owner,
    adopt: Adopt,
) -> Result<(), Error> {
    let holder = match (annotation(live, keys::OWNER), controller(live, owner)) {
        (mark, _) if mark == owner.to_string() => return Ok(()),
        ("", Some(controller)) => controller,
        ("", None) => match (adopt, claims(desired, live).next()) {
            (Adopt::Nothing, _) => "someone else: it exists already. Rename it, or ask for it with the annotation tidegate.io/adopt=true on an App, or helm.takeOwnership in a Bundle".into(),
            (Adopt::Unclaimed, Some((map, mark))) => {
                format!("another tool; to hand it over, remove {mark} from its {map}")
            }
            _ => return Ok(()),
        },
        (mark, _) => return Err(Error::owned_by(key, mark)),
    };
    Err(Error::foreign(key, holder))
}

/// Whether `live` is the owner's alone, so that deleting it takes nothing from anyone else.
pub(super) fn is_held_by(live: &Value, owner: &Owner) -> bool {
    let metadata = &live["metadata"];
    let ours = &super::owned::managed_fields(live)["f:metadata"];
    let is_claimed = CLAIMS.iter().any(|(map, key)| {
        let set_by_us = !ours[format!("f:{map}")][format!("f:{key}")].is_null();
        !metadata[map][key].is_null() && !set_by_us
    });
    annotation(live, keys::OWNER) == owner.to_string()
        && controller(live, owner).is_none()
        && !is_claimed
}

pub(super) fn uid(live: &Value) -> &str {
    text(&live["metadata"]["uid"])
}

pub(super) fn is_terminating(live: &Value) -> bool {
    !live["metadata"]["deletionTimestamp"].is_null()
}

/// Whether deleting the object would delete data, or other people's objects.
pub(super) fn holds_data(key: &ObjectKey) -> bool {
    matches!(
        (key.group(), key.kind.as_str()),
        (
            "",
            "Namespace" | "PersistentVolume" | "PersistentVolumeClaim"
        ) | ("apiextensions.k8s.io", "CustomResourceDefinition")
    )
}

/// Whether `live` stays when it leaves its source. What holds data goes only on an order that names it.
pub(super) fn is_kept(live: &Value, options: &Options) -> bool {
    let key = ObjectKey::of(live);
    let is_ordered = annotation(live, keys::ALLOW_DELETE) == "true"
        || options.delete_definitions && key.kind == "CustomResourceDefinition";
    annotation(live, "helm.sh/resource-policy") == "keep"
        || options.keep.is_some_and(|keep| keep(live))
        || holds_data(&key) && !is_ordered
}

/// The controller of `live`, unless that is `owner`.
fn controller(live: &Value, owner: &Owner) -> Option<String> {
    let mut references = items(&live["metadata"]["ownerReferences"]).iter();
    let found = references.find(|reference| reference["controller"] == true)?;
    let (kind, name) = (text(&found["kind"]), text(&found["name"]));
    ((kind, name) != (owner.kind, &owner.name)).then(|| format!("{kind} {name}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_was_asked_for_can_drift() {
        let wanted = json!({"a": {"b": 1, "c": [], "d": false, "e": {}}, "list": [{"x": 1.0}]});
        let live = json!({"a": {"b": 1, "d": false, "default": 2}, "list": [{"x": 1, "y": 2}], "status": 3});
        assert_eq!(drift_patch(&wanted, &live), None);
        let live = json!({"a": {"b": 2, "d": true}, "list": []});
        let patch = json!({"a": {"b": 1, "d": false}, "list": [{"x": 1.0}]});
        assert_eq!(drift_patch(&wanted, &live), Some(patch));
        let wanted = json!({"allowPrivilegeEscalation": false, "podSelector": {}});
        let live = json!({"podSelector": {"matchLabels": {"only": "some"}}});
        let patch =
            json!({"allowPrivilegeEscalation": false, "podSelector": {"matchLabels": null}});
        assert_eq!(drift_patch(&wanted, &live), Some(patch));
    }

    #[test]
    fn an_object_that_anyone_else_claims_is_not_ours_to_delete() {
        let owner = Owner {
            kind: "App",
            namespace: "shop".into(),
            name: "cart".into(),
        };
        let with = |metadata: Value| {
            let mut live = json!({"metadata": {"annotations": {keys::OWNER: "App/shop/cart"}}});
            json_patch::merge(&mut live["metadata"], &metadata);
            live
        };
        let release = json!({"meta.helm.sh/release-name": "r"});
        let fields = json!({"f:metadata": {"f:annotations": {"f:meta.helm.sh/release-name": {}}}});
        let ours = json!([{"manager": "tidegate", "operation": "Apply", "fieldsV1": fields}]);
        let parent = |kind| json!([{"controller": true, "kind": kind, "name": "cart"}]);
        for (metadata, is_held) in [
            (json!({}), true),
            (
                json!({"annotations": {keys::OWNER: "App/shop/other"}}),
                false,
            ),
            (json!({"annotations": null}), false),
            (json!({"annotations": release}), false),
            (json!({"annotations": release, "managedFields": ours}), true),
            (json!({"ownerReferences": parent("App")}), true),
            (json!({"ownerReferences": parent("Cluster")}), false),
        ] {
            assert_eq!(
                is_held_by(&with(metadata.clone()), &owner),
                is_held,
                "{metadata}"
            );
        }
        let take = |annotations: &Value, adopt| {
            let live = json!({"metadata": {"annotations": annotations}});
            let verdict = may_write(&ObjectKey::default(), &json!({}), &live, &owner, adopt);
            verdict
                .err()
                .map(|error| error.to_string())
                .unwrap_or_default()
        };
        assert!(take(&json!({}), Adopt::Nothing).contains("exists already"));
        assert_eq!(take(&json!({}), Adopt::Unclaimed), "");
        assert!(take(&release, Adopt::Unclaimed).contains("remove meta.helm.sh/release-name"));
        assert_eq!(take(&release, Adopt::Claimed), "");
    }
}
