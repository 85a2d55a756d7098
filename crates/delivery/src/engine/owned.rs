//! The part of a live object that an earlier apply of ours set. No I/O.

use serde_json::Value;

use super::cluster_client::MANAGER;
use tidegate_api::json::items;

/// Our entry in `managedFields`, or null.
pub(super) fn managed_fields(live: &Value) -> &Value {
    let mut managers = items(&live["metadata"]["managedFields"]).iter();
    let ours = managers.find(|entry| entry["manager"] == MANAGER && entry["operation"] == "Apply");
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
