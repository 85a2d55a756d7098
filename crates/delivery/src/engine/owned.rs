//! The part of a live object that an earlier apply of ours set. No I/O.

use serde_json::{Map, Value};

use super::cluster_client::MANAGER;
use tidegate_api::json::items;

pub(super) fn is_ours(entry: &Value) -> bool {
    entry["manager"] == MANAGER && entry["operation"] == "Apply"
}

/// Our entry in `managedFields`, or null.
pub(super) fn managed_fields(live: &Value) -> &Value {
    let mut managers = items(&live["metadata"]["managedFields"]).iter();
    let ours = managers.find(|entry| is_ours(entry));
    ours.map_or(&Value::Null, |entry| &entry["fieldsV1"])
}

/// `live` without defaults and what others set, so it can be compared with a manifest.
pub(super) fn applied_fields(live: &Value) -> Value {
    pick(live, managed_fields(live)).unwrap_or_default()
}

fn pick(value: &Value, managed_fields: &Value) -> Option<Value> {
    let managed_fields = managed_fields.as_object()?;
    Some(match value {
        _ if managed_fields.is_empty() => value.clone(),
        Value::Object(fields) => Value::from_iter(fields.iter().filter_map(|(key, field)| {
            Some((key, pick(field, managed_fields.get(&format!("f:{key}"))?)?))
        })),
        Value::Array(all) => {
            let entries = managed_fields.iter().filter_map(|(entry, inner)| {
                let identity = serde_json::from_str::<Value>(entry.split_once(':')?.1).ok()?;
                Some((identity, inner))
            });
            let entries = Vec::from_iter(entries);
            Value::from_iter(all.iter().filter_map(|item| {
                let (_, inner) = entries.iter().find(|(identity, _)| match identity {
                    Value::Object(keys) => keys.iter().all(|(key, value)| item[key] == *value),
                    scalar => scalar == item,
                })?;
                pick(item, inner)
            }))
        }
        _ => value.clone(),
    })
}

/// Takes out of `desired` the fields at or below `pointer` that someone else has changed, so that an
/// apply leaves them as they are.
pub(super) fn leave_alone(desired: &mut Value, live: &Value, pointer: &str) {
    let steps = pointer.split('/').skip(1);
    let path = Vec::from_iter(steps.map(|step| step.replace("~1", "/").replace("~0", "~")));
    let ours = managed_fields(live);
    if !path.is_empty() && !ours.is_null() {
        leave_below(desired, live, ours, &path);
    }
}

fn leave_below(desired: &mut Value, live: &Value, ours: &Value, path: &[String]) {
    // A value that is ours whole is as we applied it.
    if ours.as_object().is_some_and(|fields| fields.is_empty()) {
        return;
    }
    let is_on_path = |step: &str| path.first().is_none_or(|first| first == step);
    let rest = path.get(1..).unwrap_or_default();
    match desired {
        Value::Object(fields) => fields.retain(|key, value| {
            if !is_on_path(key) || live[key].is_null() {
                return true;
            }
            let ours = &ours[format!("f:{key}")];
            // A list that is replaced whole has one owner, so only its ignored part can be left.
            if ours.is_null() && value.is_array() && !rest.is_empty() {
                let pointer = String::from_iter(
                    rest.iter()
                        .map(|step| format!("/{}", step.replace('~', "~0").replace('/', "~1"))),
                );
                if let Some((place, theirs)) =
                    value.pointer_mut(&pointer).zip(live[key].pointer(&pointer))
                {
                    *place = theirs.clone();
                }
                return true;
            }
            if ours.is_null() && rest.is_empty() && !value.is_object() {
                return false;
            }
            leave_below(value, &live[key], ours, rest);
            true
        }),
        Value::Array(entries) => {
            let keyed = ours.as_object().into_iter().flatten();
            for (identity, ours) in
                keyed.filter_map(|(key, ours)| Some((key.strip_prefix("k:")?, ours)))
            {
                let identity: Map<String, Value> =
                    serde_json::from_str(identity).unwrap_or_default();
                let is_it = |entry: &Value| {
                    identity
                        .iter()
                        .all(|(key, value)| entry[key].is_null() || entry[key] == *value)
                };
                let found = entries
                    .iter_mut()
                    .enumerate()
                    .find(|(index, entry)| is_on_path(&index.to_string()) && is_it(entry));
                if let Some(((_, entry), live)) =
                    found.zip(items(live).iter().find(|entry| is_it(entry)))
                {
                    leave_below(entry, live, ours, rest);
                }
            }
        }
        _ => {}
    }
}
