//! How two versions of an object differ, a field to a line.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use tidegate_api::keys;

/// What changes with every write, or says only which object this is.
const UNSHOWN: [&str; 11] = [
    "apiVersion",
    "kind",
    "status",
    "metadata.creationTimestamp",
    "metadata.generation",
    "metadata.managedFields",
    "metadata.name",
    "metadata.namespace",
    "metadata.resourceVersion",
    "metadata.uid",
    "metadata.annotations.kubectl.kubernetes.io/last-applied-configuration",
];

/// Lines such as `- spec.replicas: 1` and `+ spec.replicas: 2`. `before` is null for a new object.
pub(crate) fn lines(before: &Value, after: &Value) -> Vec<String> {
    let is_secret = after["kind"] == "Secret";
    let [before, after] = [before, after].map(|object| {
        let mut leaves = BTreeMap::new();
        if object.is_object() {
            flatten(String::new(), object, &mut leaves);
        }
        leaves
    });
    let mut lines = Vec::new();
    for path in BTreeSet::from_iter(before.keys().chain(after.keys())) {
        let (old, new) = (before.get(path).copied(), after.get(path).copied());
        if old == new {
            continue;
        }
        let sides = match (old, new) {
            _ if is_secret => {
                [old, new].map(|side| Vec::from_iter(side.map(|_| "(hidden)".into())))
            }
            (Some(Value::String(old)), Some(Value::String(new))) => changed_lines(old, new),
            _ => [old, new].map(|side| Vec::from_iter(side.map(Value::to_string))),
        };
        for (sign, values) in ['-', '+'].into_iter().zip(sides) {
            lines.extend(values.iter().map(|value| format!("{sign} {path}: {value}")));
        }
    }
    lines
}

/// Each text, as quoted lines, without the lines that both start and end with.
fn changed_lines(old: &str, new: &str) -> [Vec<String>; 2] {
    let [old, new] = [old, new].map(|text| Vec::from_iter(text.split('\n')));
    let start = old.iter().zip(&new).take_while(|(a, b)| a == b).count();
    let (old, new) = (&old[start..], &new[start..]);
    let ends = old.iter().rev().zip(new.iter().rev());
    let end = ends.take_while(|(a, b)| a == b).count();
    [old, new].map(|lines| {
        let changed = lines[..lines.len() - end].iter();
        changed.map(|line| Value::from(*line).to_string()).collect()
    })
}

fn flatten<'a>(path: String, value: &'a Value, leaves: &mut BTreeMap<String, &'a Value>) {
    let is_stamp = |key| keys::STAMPS.contains(&key) || key == keys::CONTENT_HASH;
    let is_ours = path
        .strip_prefix("metadata.annotations.")
        .is_some_and(is_stamp)
        || path.strip_prefix("metadata.labels.") == Some(keys::DELIVERED);
    match value {
        _ if is_ours || UNSHOWN.contains(&path.as_str()) => {}
        Value::Object(fields) if !fields.is_empty() => {
            let dot = if path.is_empty() { "" } else { "." };
            for (key, field) in fields {
                flatten(format!("{path}{dot}{key}"), field, leaves);
            }
        }
        Value::Array(items) if !items.is_empty() => {
            // By name where there are names, so that one more variable does not shift the rest.
            let names = BTreeSet::from_iter(items.iter().filter_map(|item| item["name"].as_str()));
            for (index, item) in items.iter().enumerate() {
                match item["name"].as_str().filter(|_| names.len() == items.len()) {
                    Some(name) => flatten(format!("{path}[{name}]"), item, leaves),
                    None => flatten(format!("{path}[{index}]"), item, leaves),
                }
            }
        }
        _ => _ = leaves.insert(path, value),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_what_changes_is_shown() {
        let before = json!({"metadata": {"generation": 1}, "env": [{"name": "B"}], "gone": 1, "text": "a\nb\nc"});
        let after = json!({"metadata": {"generation": 2}, "env": [{"name": "A"}, {"name": "B"}], "text": "a\nx\nc"});
        let wanted = [
            r#"+ env[A].name: "A""#,
            "- gone: 1",
            r#"- text: "b""#,
            r#"+ text: "x""#,
        ];
        assert_eq!(lines(&before, &after), wanted);
    }

    #[test]
    fn a_stamp_is_hidden_and_a_setting_of_ours_is_not() {
        let metadata =
            json!({"labels": {keys::ENVIRONMENT: "dev"}, "annotations": {keys::VERSION: "2"}});
        let shown = lines(&Value::Null, &json!({"metadata": metadata}));
        assert_eq!(
            shown,
            [r#"+ metadata.labels.tidegate.io/environment: "dev""#]
        );
    }

    #[test]
    fn a_secret_shows_only_its_keys() {
        let secret = |value| json!({"kind": "Secret", "data": {"key": value, "same": "x"}});
        assert_eq!(
            lines(&secret("a"), &secret("b")),
            ["- data.key: (hidden)", "+ data.key: (hidden)"]
        );
    }
}
