//! Label selectors, matched without copying the labels.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;

use super::shape::{Invalid, not_blank, require};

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
        && expressions.all(|expression| {
            let value = label(&expression.key);
            let listed = || {
                expression
                    .values
                    .iter()
                    .flatten()
                    .any(|candidate| Some(candidate.as_str()) == value)
            };
            match expression.operator.as_str() {
                "In" => listed(),
                "NotIn" => !listed(),
                "Exists" => value.is_some(),
                "DoesNotExist" => value.is_none(),
                _ => true,
            }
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
