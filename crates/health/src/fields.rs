//! Reads the fields that many kinds' statuses share.

use jiff::Timestamp;
use serde_json::Value;
use tidegate_api::json::{items, text};

const MAX_MESSAGE_CHARS: usize = 500;

/// An integer, or text that holds one: annotations are text, and so are a Rollout's generations.
pub(crate) fn number(value: &Value) -> Option<i64> {
    value.as_i64().or_else(|| value.as_str()?.parse().ok())
}

pub(crate) fn time(value: &Value) -> Option<Timestamp> {
    value.as_str()?.parse().ok()
}

pub(crate) fn condition<'a>(object: &'a Value, type_: &str, status: &str) -> Option<&'a Value> {
    items(&object["status"]["conditions"])
        .iter()
        .find(|condition| condition["type"] == type_ && condition["status"] == status)
}

/// Whether the status describes the current spec, for a kind that always says which it describes.
pub(crate) fn is_observed(object: &Value) -> bool {
    number(&object["status"]["observedGeneration"]) >= number(&object["metadata"]["generation"])
}

/// Whether the status says that it describes an earlier spec. Many kinds do not say.
pub(crate) fn is_outdated(object: &Value) -> bool {
    number(&object["status"]["observedGeneration"]).is_some() && !is_observed(object)
}

/// The `message` or else the `reason` of a condition or a status, as one bounded line.
pub(crate) fn message(report: &Value, fallback: &str) -> String {
    let texts = [text(&report["message"]), text(&report["reason"])];
    let found = texts.into_iter().find(|text| !text.is_empty());
    let words = (found.unwrap_or(fallback)).split(|c: char| c.is_whitespace() || c.is_control());
    let line = Vec::from_iter(words.filter(|word| !word.is_empty())).join(" ");
    line.chars().take(MAX_MESSAGE_CHARS).collect()
}
