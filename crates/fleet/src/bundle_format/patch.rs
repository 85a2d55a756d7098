//! An overlay's patches: JSON Patch, and the merge that `kubectl patch` does.

use serde_json::{Map, Value};
use tidegate_api::json::{items, text};

const DIRECTIVE: &str = "$patch";
/// Each `copy` may double the object.
const MAX_COPIES: usize = 4;

#[derive(Debug, thiserror::Error)]
pub(super) enum Error {
    #[error("has more than {MAX_COPIES} copy operations")]
    TooManyCopies,
    #[error("must pick one of its base's objects, by kind and metadata.name")]
    NoTarget,
    #[error("must be a map, or a list of JSON Patch operations")]
    NotAPatch,
    #[error("{0} is not supported")]
    UnsupportedDirective(String),
    #[error("{0} must be a map")]
    NotAMap(String),
    #[error("an item of {field} has no {key}")]
    NoMergeKey { field: String, key: &'static str },
    #[error(transparent)]
    Syntax(#[from] serde_json::Error),
    #[error(transparent)]
    Operation(#[from] json_patch::PatchError),
}

/// Applies each of a file's patches to the one among another file's `objects` that it is for.
pub(super) fn apply(objects: &mut [Value], patches: &[Value]) -> Result<(), Error> {
    let steps = patches.iter().flat_map(items);
    if steps.filter(|step| step["op"] == "copy").count() > MAX_COPIES {
        return Err(Error::TooManyCopies);
    }
    patches
        .iter()
        .try_for_each(|patch| apply_one(objects, patch))
}

fn apply_one(objects: &mut [Value], patch: &Value) -> Result<(), Error> {
    let is_named = |object: &&mut Value| {
        let agrees =
            |at: &&str| (patch.pointer(at)).is_none_or(|wanted| object.pointer(at) == Some(wanted));
        ["/kind", "/metadata/name"].iter().all(agrees)
    };
    let is_alone = objects.len() == 1;
    let mut chosen = objects
        .iter_mut()
        .filter(|object| is_alone || is_named(object));
    let (Some(object), None) = (chosen.next(), chosen.next()) else {
        return Err(Error::NoTarget);
    };
    match patch {
        Value::Array(_) => {
            let steps: json_patch::Patch = serde_json::from_value(patch.clone())?;
            Ok(json_patch::patch(object, &steps)?)
        }
        Value::Object(_) if is_built_in(text(&object["apiVersion"])) => merge(object, patch),
        Value::Object(_) => {
            json_patch::merge(object, patch);
            Ok(())
        }
        _ => Err(Error::NotAPatch),
    }
}

fn is_built_in(api_version: &str) -> bool {
    let group = api_version.rsplit_once('/').map_or("", |parts| parts.0);
    !group.contains('.') || group == "admissionregistration.k8s.io"
}

/// The field by which Kubernetes merges the items of a list, if it does not replace the list.
fn merge_key(field: &str, items: &[Value]) -> Option<&'static str> {
    let keys: &[&str] = match field {
        "containers"
        | "initContainers"
        | "ephemeralContainers"
        | "env"
        | "volumes"
        | "imagePullSecrets"
        | "resourceClaims"
        | "schedulingGates"
        | "secrets"
        | "webhooks"
        | "matchConditions"
        | "variables" => &["name"],
        "ports" => &["containerPort", "port"],
        "volumeMounts" => &["mountPath"],
        "volumeDevices" => &["devicePath"],
        "hostAliases" => &["ip"],
        "topologySpreadConstraints" => &["topologyKey"],
        _ => &[],
    };
    let is_used = |key: &&str| items.iter().any(|item| !item[*key].is_null());
    keys.iter().copied().find(is_used)
}

fn merge(object: &mut Value, patch: &Value) -> Result<(), Error> {
    let Value::Object(changes) = patch else {
        object.clone_from(patch);
        return Ok(());
    };
    let mut fields = match object.take() {
        Value::Object(fields) if patch[DIRECTIVE] != "replace" => fields,
        _ => Map::new(),
    };
    for (field, change) in changes.iter().filter(|(field, _)| *field != DIRECTIVE) {
        if field.starts_with('$') {
            return Err(Error::UnsupportedDirective(field.clone()));
        }
        let mut value = fields.remove(field).unwrap_or_default();
        match change {
            _ if change.is_null() || change[DIRECTIVE] == "delete" => continue,
            _ if value.is_object() && !change.is_object() => {
                return Err(Error::NotAMap(field.clone()));
            }
            Value::Array(items) => value = merge_list(field, value, items)?.into(),
            _ => merge(&mut value, change)?,
        }
        fields.insert(field.clone(), value);
    }
    *object = fields.into();
    Ok(())
}

fn merge_list(field: &str, old: Value, changes: &[Value]) -> Result<Vec<Value>, Error> {
    let is_marker = |item: &&Value| item[DIRECTIVE] == "replace";
    let replaces = changes.iter().any(|change| is_marker(&change));
    let mut old = match old {
        Value::Array(items) if !replaces => items,
        _ => Vec::new(),
    };
    let key = merge_key(field, &old).or_else(|| merge_key(field, changes));
    let changes = changes.iter().filter(|change| !is_marker(change));
    let Some(key) = key else {
        return Ok(changes.cloned().collect());
    };
    let mut merged = Vec::new();
    let mut places = Vec::new();
    for change in changes {
        if change[key].is_null() {
            return Err(Error::NoMergeKey {
                field: field.into(),
                key,
            });
        }
        let place = old.iter().position(|item| item[key] == change[key]);
        let mut item = place.map(|index| old[index].take()).unwrap_or_default();
        if change[DIRECTIVE] != "delete" {
            merge(&mut item, change)?;
            places.push((place.unwrap_or_default(), item));
        }
    }
    // As in Kubernetes, an untouched item stays ahead only of the old items that it was ahead of.
    for (place, item) in places {
        merged.extend(old[..place].iter_mut().map(Value::take));
        merged.push(item);
        merged.retain(|item| !item.is_null());
    }
    merged.extend(old.into_iter().filter(|item| !item.is_null()));
    Ok(merged)
}
