//! Reads an object's metadata, taking an empty value as a missing one.

use tidegate_cel::Value;

/// A label of `object`, unless it is missing or empty.
pub fn label<'a>(object: Value<'a>, key: &str) -> Option<&'a str> {
    text(object.at(&["metadata", "labels", key]))
}

/// An annotation of `object`, unless it is missing or empty.
pub fn annotation<'a>(object: Value<'a>, key: &str) -> Option<&'a str> {
    text(object.at(&["metadata", "annotations", key]))
}

/// The name of `object`. Mutators see only the prefix of a generated name.
pub fn name(object: Value<'_>) -> &str {
    let metadata = object.get("metadata");
    text(metadata.get("name"))
        .or_else(|| text(metadata.get("generateName")).map(|name| name.trim_end_matches('-')))
        .unwrap_or_default()
}

/// A string, unless it is missing or empty.
pub fn text(value: Value<'_>) -> Option<&str> {
    value.as_str().filter(|text| !text.is_empty())
}

/// An integer, or text that holds one, as a Rollout's generations and a ReplicaSet's revision do.
pub fn number(value: Value) -> Option<i64> {
    value.as_i64().or_else(|| value.as_str()?.parse().ok())
}
