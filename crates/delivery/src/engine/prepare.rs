//! Turns rendered objects into what is applied: placed, stamped and in order. No I/O.

use std::collections::HashSet;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::error::Error;
use super::request::{Options, Owner};
use crate::revision::Digests;
use tidegate_api::json::text;
use tidegate_api::{ObjectKey, keys};
use tidegate_policy::User;

/// An inventory of this many still fits in a status.
const MAX_OBJECTS: usize = 5000;

/// What others depend on comes first. Every other kind goes in place of the `*`. A webhook comes
/// last, since it would refuse the writes that start its own server.
const ORDER: &[&str] = &[
    "Namespace",
    "CustomResourceDefinition",
    "PriorityClass",
    "StorageClass",
    "NetworkPolicy",
    "ResourceQuota",
    "LimitRange",
    "ServiceAccount",
    "Secret",
    "ConfigMap",
    "PersistentVolume",
    "PersistentVolumeClaim",
    "ClusterRole",
    "ClusterRoleBinding",
    "Role",
    "RoleBinding",
    "Service",
    "DaemonSet",
    "Pod",
    "Deployment",
    "StatefulSet",
    "Job",
    "CronJob",
    "*",
    "APIService",
    "MutatingWebhookConfiguration",
    "ValidatingWebhookConfiguration",
];

/// What the API server keeps in metadata, and a manifest copied from a cluster still carries.
const SERVER_FIELDS: [&str; 6] = [
    "creationTimestamp",
    "generation",
    "managedFields",
    "resourceVersion",
    "selfLink",
    "uid",
];

/// The kind's position in the apply order.
pub(super) fn rank(key: &ObjectKey) -> Option<usize> {
    let position = |kind: &str| ORDER.iter().position(|listed| *listed == kind);
    position(&key.kind).or_else(|| position("*"))
}

/// Refuses a set that cannot be applied whatever the cluster holds.
pub(super) fn check(objects: &[Value]) -> Result<(), Error> {
    if objects.len() > MAX_OBJECTS {
        let problem = format!("the source yields more than {MAX_OBJECTS} objects");
        return Err(Error::Invalid(problem));
    }
    objects.iter().enumerate().try_for_each(|(index, object)| {
        let key = ObjectKey::of(object);
        let invalid = |field: &str, problem: &str| {
            let object = format!("object {} ({})", index + 1, key.to_string().trim());
            Err(Error::Invalid(format!("{object}: {field} {problem}")))
        };
        let (group, version) = (key.group(), key.api_version.rsplit('/').next());
        let parts = [
            ("apiVersion", version.unwrap_or_default()),
            ("kind", &key.kind),
            ("metadata.name", &key.name),
        ];
        if let Some((field, _)) = parts.iter().find(|(_, value)| value.is_empty()) {
            return invalid(field, "is required, as text");
        }
        // These become parts of a URL.
        let more = [
            ("apiVersion", group),
            ("metadata.namespace", &key.namespace),
        ];
        let is_odd = |text: &str| {
            matches!(text, "." | "..") || text.contains(['/', '%', '?', '#', '\\', ' '])
        };
        if let Some((field, _)) = parts.iter().chain(&more).find(|(_, value)| is_odd(value)) {
            return invalid(field, "has a character that no name may have");
        }
        if key.api_version.matches('/').count() > 1 {
            return invalid("apiVersion", "has more than one slash");
        }
        let metadata = &object["metadata"];
        if !metadata["namespace"].is_null() && !metadata["namespace"].is_string() {
            return invalid("metadata.namespace", "must be text; put it in quotes");
        }
        for field in ["labels", "annotations"] {
            if !metadata[field].is_null() && !metadata[field].is_object() {
                return invalid(&format!("metadata.{field}"), "must be a map");
            }
        }
        Ok(())
    })
}

/// Whether `definition` is the CustomResourceDefinition of the kind of `key`.
pub(super) fn defines(definition: &Value, key: &ObjectKey) -> bool {
    definition["kind"] == "CustomResourceDefinition"
        && definition["spec"]["group"] == key.group()
        && definition["spec"]["names"]["kind"] == *key.kind
}

/// Puts a checked object in its namespace, and drops what cannot be applied.
pub(super) fn set_namespace(
    object: &mut Value,
    is_namespaced: bool,
    options: &Options,
) -> Result<(), Error> {
    let key = ObjectKey::of(object);
    let namespace = match (is_namespaced, options.confine) {
        (false, true) => {
            let only = &options.namespace;
            let problem = format!("{key} is cluster-scoped, but everything must go in {only}");
            return Err(Error::Invalid(problem));
        }
        (false, false) => None,
        (true, false) if !key.namespace.is_empty() => Some(&key.namespace),
        (true, _) if options.namespace.is_empty() => {
            return Err(Error::Invalid(format!("{key} names no namespace")));
        }
        (true, _) => Some(&options.namespace),
    };
    let mut patch = json!({"status": null, "metadata": {"namespace": namespace}});
    for field in SERVER_FIELDS {
        patch["metadata"][field] = Value::Null;
    }
    // The API server turns `stringData` into `data`, which an apply would then never remove.
    if key.identity().0.is_empty() && key.kind == "Secret" {
        patch["stringData"] = Value::Null;
        for field in ["data", "stringData"] {
            if !object[field].is_null() && !object[field].is_object() {
                let problem =
                    format!("{key}: {field} must be a map; is a space missing after a colon?");
                return Err(Error::Invalid(problem));
            }
        }
        for (name, value) in object["stringData"].as_object().into_iter().flatten() {
            if !value.is_string() && !value.is_null() {
                let problem = format!("{key}: stringData.{name} must be text; put it in quotes");
                return Err(Error::Invalid(problem));
            }
            patch["data"][name] = BASE64_STANDARD.encode(text(value)).into();
        }
    }
    json_patch::merge(object, &patch);
    super::duplicates::merge(object);
    Ok(())
}

/// The placed objects in the order in which to apply them, each marked as the owner's, and their
/// digests, which leave those marks out.
pub(super) fn mark_and_order(
    objects: Vec<Value>,
    hooks: &[Value],
    owner: &Owner,
) -> Result<(Digests, Vec<(ObjectKey, Value)>), Error> {
    let mut keyed: Vec<_> = objects
        .into_iter()
        .map(|object| (ObjectKey::of(&object), object))
        .collect();
    keyed.sort_by(|(a, _), (b, _)| a.identity().cmp(&b.identity()));
    keyed.dedup();
    let mut seen = HashSet::new();
    if let Some((key, _)) = keyed.iter().find(|(key, _)| !seen.insert(key.identity())) {
        return Err(Error::Invalid(format!(
            "{key} appears twice, with different content"
        )));
    }
    let hooks = (!hooks.is_empty()).then(|| json!({"kind": "HookList", "items": hooks}));
    let digests = Digests::of(keyed.iter().map(|(_, object)| object).chain(&hooks));
    for (key, object) in &mut keyed {
        let marks = json!({"metadata": {
            "labels": {keys::DELIVERED: "true"},
            "annotations": {
                keys::OWNER: owner.to_string(),
                keys::CONTENT_HASH: digests.manifest_hash(key),
            },
        }});
        json_patch::merge(object, &marks);
    }
    keyed.sort_by_cached_key(|(key, _)| rank(key));
    Ok((digests, keyed))
}

/// Names `user` as the author of an object. Admission trusts the annotation, so whatever the
/// manifest says there is replaced, or removed if there is no user.
pub(super) fn stamp_user(object: &mut Value, user: Option<&User>) {
    let stamp = json!({"metadata": {"annotations": {keys::CHANGED_BY: user.map(User::stamp)}}});
    json_patch::merge(object, &stamp);
}

#[cfg(test)]
mod tests {
    use super::*;

    fn object(kind: &str, name: &str) -> Value {
        json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": name}})
    }

    fn marked(objects: Vec<Value>) -> Result<(String, Vec<String>), Error> {
        let owner = Owner {
            kind: "App",
            namespace: "shop".into(),
            name: "cart".into(),
        };
        let (digests, keyed) = mark_and_order(objects, &[], &owner)?;
        Ok((
            digests.hash().into(),
            keyed.into_iter().map(|(key, _)| key.kind).collect(),
        ))
    }

    #[test]
    fn dependencies_come_first_and_the_hash_ignores_the_given_order() {
        let kinds = ["Namespace", "Secret", "Deployment", "Widget", "APIService"];
        let mut objects = Vec::from(kinds.map(|kind| object(kind, "a")));
        let forward = marked(objects.clone()).unwrap();
        objects.reverse();
        assert_eq!(marked(objects.clone()).unwrap(), forward);
        assert_eq!(forward.1, kinds);
        objects[0]["spec"] = json!(1);
        assert_ne!(marked(objects.clone()).unwrap().0, forward.0);
        objects.push(object("Secret", "a"));
        assert_eq!(marked(objects.clone()).unwrap().1, kinds);
        objects[5]["type"] = json!("other");
        assert_eq!(
            marked(objects).unwrap_err().to_string(),
            "Secret a appears twice, with different content"
        );
    }

    #[test]
    fn a_manifest_cannot_name_its_own_author() {
        let ana = User::new("ana".into(), Vec::new());
        for user in [Some(&ana), None] {
            let mut forged = json!({"metadata": {"annotations": {keys::CHANGED_BY: "admin"}}});
            stamp_user(&mut forged, user);
            let stamp = forged["metadata"]["annotations"][keys::CHANGED_BY].as_str();
            assert_eq!(stamp, user.map(User::stamp).as_deref());
        }
    }

    #[test]
    fn a_name_cannot_reach_another_url() {
        for (patch, cause) in [
            (
                json!({"metadata": {"name": "../x"}}),
                "metadata.name has a character",
            ),
            (
                json!({"metadata": {"namespace": "a?b"}}),
                "metadata.namespace has a character",
            ),
            (json!({"apiVersion": "a/b/v1"}), "more than one slash"),
            (
                json!({"metadata": {"name": 7}}),
                "metadata.name is required",
            ),
            (
                json!({"metadata": {"labels": []}}),
                "metadata.labels must be a map",
            ),
            (json!("text"), "apiVersion is required"),
        ] {
            let mut bad = object("Service", "a");
            json_patch::merge(&mut bad, &patch);
            let error = check(&[bad]).unwrap_err().to_string();
            assert!(error.contains(cause), "{error}");
        }
    }

    #[test]
    fn placing_confines_and_encodes() {
        let mut options = Options {
            namespace: "shop".into(),
            ..Options::default()
        };
        let mut secret = object("Secret", "a");
        secret["stringData"] = json!({"key": "hi"});
        secret["metadata"]["namespace"] = "other".into();
        set_namespace(&mut secret, true, &options).unwrap();
        assert_eq!(secret["metadata"]["namespace"], "other");
        assert_eq!(
            (secret.get("stringData"), &secret["data"]),
            (None, &json!({"key": "aGk="}))
        );
        options.confine = true;
        set_namespace(&mut secret, true, &options).unwrap();
        assert_eq!(secret["metadata"]["namespace"], "shop");
        let error = set_namespace(&mut object("Namespace", "a"), false, &options).unwrap_err();
        assert!(error.to_string().contains("is cluster-scoped"));
    }
}
