//! Label selectors, matched without copying the labels.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, LabelSelectorRequirement};

use super::names;
use super::shape::{Invalid, not_blank, require};

/// The label in which the API server repeats each Namespace's name.
pub const NAMESPACE_NAME: &str = "kubernetes.io/metadata.name";

const MAX_CHECKED_KEYS: usize = 64;
const MAX_CHECKED_VALUES: usize = 256;

/// Whether the labels match. A missing selector matches everything. Operators were checked when
/// the gate was read; an unknown one matches, so that it cannot switch a gate off.
pub fn matches<'a>(
    selector: Option<&LabelSelector>,
    label: impl Fn(&str) -> Option<&'a str>,
) -> bool {
    let Some(selector) = selector else {
        return true;
    };
    let mut labels = selector.match_labels.iter().flatten();
    let mut expressions = selector.match_expressions.iter().flatten();
    labels.all(|(key, value)| label(key) == Some(value))
        && expressions.all(|term| holds(term, label(&term.key)))
}

fn holds(term: &LabelSelectorRequirement, value: Option<&str>) -> bool {
    let listed = || (term.values.iter().flatten()).any(|listed| Some(listed.as_str()) == value);
    match term.operator.as_str() {
        "In" => listed(),
        "NotIn" => !listed(),
        "Exists" => value.is_some(),
        "DoesNotExist" => value.is_none(),
        _ => true,
    }
}

/// Whether the terms on `key` let that label have this value, or with `None` be absent.
pub fn allows(selector: &LabelSelector, key: &str, value: Option<&str>) -> bool {
    let mut terms = selector.match_expressions.iter().flatten();
    let required = (selector.match_labels.as_ref()).and_then(|labels| labels.get(key));
    required.is_none_or(|required| Some(required.as_str()) == value)
        && terms.all(|term| term.key != key || holds(term, value))
}

/// The values that the label `key` can have under `selector`, if it must have one of a short list.
pub fn required_values<'a>(selector: &'a LabelSelector, key: &str) -> Option<Vec<&'a str>> {
    let mut terms = selector.match_expressions.iter().flatten();
    let listed = match (selector.match_labels.as_ref()).and_then(|labels| labels.get(key)) {
        Some(value) => std::slice::from_ref(value),
        None => {
            let term = terms.find(|term| term.key == key && term.operator == "In")?;
            term.values.as_deref().unwrap_or_default()
        }
    };
    if listed.len() > MAX_CHECKED_VALUES {
        return None;
    }
    let is_possible = |value: &&str| {
        (value.is_empty() || names::is_label_value(value)) && allows(selector, key, Some(value))
    };
    Some(
        listed
            .iter()
            .map(String::as_str)
            .filter(is_possible)
            .collect(),
    )
}

/// Why no labels can match `selector`, if none can.
pub fn contradiction(selector: &LabelSelector) -> Option<String> {
    let labels = selector
        .match_labels
        .iter()
        .flat_map(|labels| labels.keys());
    let terms = selector.match_expressions.iter().flatten();
    let present = terms.filter(|term| matches!(term.operator.as_str(), "In" | "Exists"));
    let keys = std::collections::BTreeSet::from_iter(labels.chain(present.map(|term| &term.key)));
    // Each key costs a pass over the terms, which a tenant could make long.
    keys.into_iter().take(MAX_CHECKED_KEYS).find_map(|key| {
        let is_legal = match key.split_once('/') {
            Some((prefix, name)) => names::is_dns_subdomain(prefix) && names::is_label_value(name),
            None => names::is_label_value(key),
        };
        if !is_legal {
            return Some(format!("{key:?} cannot be the key of a label"));
        }
        let is_possible = match required_values(selector, key) {
            Some(values) => !values.is_empty(),
            None => !(selector.match_expressions.iter().flatten())
                .any(|term| term.key == *key && term.operator == "DoesNotExist"),
        };
        (!is_possible).then(|| format!("no legal value of the label {key} meets all its terms"))
    })
}

pub fn check(selector: Option<&LabelSelector>, field: &str) -> Result<(), Invalid> {
    let terms = selector.and_then(|selector| selector.match_expressions.as_deref());
    for (index, term) in terms.unwrap_or_default().iter().enumerate() {
        let field = |name| format!("{field}.matchExpressions[{index}].{name}");
        let has_values = term
            .values
            .as_ref()
            .is_some_and(|values| !values.is_empty());
        not_blank(&term.key, &field("key"))?;
        match term.operator.as_str() {
            "In" | "NotIn" => require(has_values, &field("values"), "must not be empty")?,
            "Exists" | "DoesNotExist" => require(!has_values, &field("values"), "must be empty")?,
            other => {
                let reason = format!("{other:?} is not In, NotIn, Exists or DoesNotExist");
                return Err(Invalid::new(field("operator"), reason));
            }
        }
    }
    Ok(())
}

/// The OpenAPI schema of a label selector.
pub(crate) fn schema() -> serde_json::Value {
    serde_json::json!({
        "type": "object",
        "x-kubernetes-map-type": "atomic",
        "properties": {
            "matchLabels": {"type": "object", "additionalProperties": {"type": "string"}},
            "matchExpressions": {
                "type": "array",
                "items": {
                    "type": "object",
                    "required": ["key", "operator"],
                    "properties": {
                        "key": {"type": "string"},
                        "operator": {
                            "type": "string",
                            "enum": ["In", "NotIn", "Exists", "DoesNotExist"],
                        },
                        "values": {"type": "array", "items": {"type": "string"}},
                    },
                },
            },
        },
    })
}
