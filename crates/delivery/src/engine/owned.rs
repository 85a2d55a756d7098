//! The part of a live object that an earlier apply of ours set. No I/O.

use serde_json::Value;

use super::cluster_client::MANAGER;
use tidegate_api::json::items;

/// The API server's record of those fields, or null.
pub fn record(live: &Value) -> &Value {
    let mut managers = items(&live["metadata"]["managedFields"]).iter();
    let ours = managers.find(|entry| entry["manager"] == MANAGER && entry["operation"] == "Apply");
    ours.map_or(&Value::Null, |entry| &entry["fieldsV1"])
}

/// Without defaults and what others set, so it can be compared with a manifest.
pub fn part(live: &Value) -> Value {
    pick(live, record(live)).unwrap_or_default()
}

fn pick(value: &Value, record: &Value) -> Option<Value> {
    let record = record.as_object()?;
    Some(match value {
        _ if record.is_empty() => value.clone(),
        Value::Object(fields) => Value::from_iter(fields.iter().filter_map(|(key, field)| {
            Some((key, pick(field, record.get(&format!("f:{key}"))?)?))
        })),
        Value::Array(all) => {
            let entries = record.iter().filter_map(|(entry, inner)| {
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
