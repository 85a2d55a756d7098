//! Sorts the API server's refusals into those that a delivery acts on. No I/O.

use kube::core::Status;
use kube::core::response::StatusCause;

#[derive(Clone, Debug, PartialEq)]
pub enum Refusal {
    /// The write needs an object of this name, which does not exist.
    Missing(String),
    /// The update changes a field that cannot change.
    Immutable,
    /// RBAC does not let the ServiceAccount that sent the request make it.
    ServiceAccountForbidden,
    Other,
}

impl Refusal {
    pub fn of(status: &Status) -> Self {
        let details = status.details.as_ref();
        let name = details.map_or("", |details| &details.name);
        let causes = details.map_or(&[][..], |details| &details.causes);
        if status.is_not_found() && !name.is_empty() {
            Self::Missing(name.to_owned())
        } else if status.is_invalid() && causes.iter().any(is_immutable) {
            Self::Immutable
        } else if status.is_forbidden() {
            Self::of_forbidden(&status.message).unwrap_or(Self::Other)
        } else {
            Self::Other
        }
    }

    /// RBAC and the built-in admission plugins all answer `Forbidden`, with details that name only
    /// the object that was sent. The cause is in the text alone.
    fn of_forbidden(message: &str) -> Option<Self> {
        if message.contains(r#"is forbidden: User "system:serviceaccount:"#) {
            return Some(Self::ServiceAccountForbidden);
        }
        let (_, name) = match message.strip_suffix(r#"" not found"#) {
            Some(start) => start.rsplit_once('"')?,
            None => (message.strip_suffix(" was found")?).rsplit_once(" with name ")?,
        };
        Some(Self::Missing(name.to_owned()))
    }
}

/// Kubernetes has no reason for an immutable field: the cause is `FieldValueInvalid` or
/// `FieldValueForbidden`, as for many a mistake, and only its text tells them apart.
fn is_immutable(cause: &StatusCause) -> bool {
    match cause.reason.as_str() {
        // The message quotes the value before it explains, and a value may hold any word.
        "FieldValueInvalid" => {
            let explanation = cause.message.rsplit(": ").next().unwrap_or_default();
            explanation.contains("immutable") || explanation == "cannot change roleRef"
        }
        "FieldValueForbidden" => [
            "immutable",
            "updates to statefulset spec",
            "pod updates may not",
        ]
        .iter()
        .any(|phrase| cause.message.contains(phrase)),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn refusal(status: Value) -> Refusal {
        Refusal::of(&serde_json::from_value(status).unwrap())
    }

    #[test]
    fn a_missing_object_is_named() {
        let missing = |name: &str| Refusal::Missing(name.into());
        let details = json!({"name": "shop", "kind": "namespaces"});
        let status = json!({"code": 404, "reason": "NotFound", "details": details});
        assert_eq!(refusal(status), missing("shop"));
        let status = json!({"code": 404, "reason": "NotFound", "details": {}});
        assert_eq!(refusal(status), Refusal::Other);

        for (cause, wanted) in [
            (
                r#"error looking up service account shop/web: serviceaccount "web" not found"#,
                missing("web"),
            ),
            ("no PriorityClass with name high was found", missing("high")),
            (
                r#"pod rejected: RuntimeClass "kata" not found"#,
                missing("kata"),
            ),
            (
                r#"User "system:serviceaccount:shop:deployer" cannot patch resource "pods""#,
                Refusal::ServiceAccountForbidden,
            ),
            ("exceeded quota: small", Refusal::Other),
        ] {
            let message = format!(r#"pods "cart" is forbidden: {cause}"#);
            let details = json!({"name": "cart", "kind": "pods"});
            let status =
                json!({"code": 403, "reason": "Forbidden", "message": message, "details": details});
            assert_eq!(refusal(status), wanted, "{cause}");
        }
    }

    #[test]
    fn only_a_field_that_cannot_change_is_immutable() {
        let (invalid, forbidden) = ("FieldValueInvalid", "FieldValueForbidden");
        for (reason, message, is_immutable) in [
            (
                invalid,
                r#"Invalid value: {"a":"b"}: field is immutable"#,
                true,
            ),
            (invalid, "Invalid value: {}: cannot change roleRef", true),
            (
                forbidden,
                "Forbidden: field is immutable when `immutable` is set",
                true,
            ),
            (
                forbidden,
                "Forbidden: updates to statefulset spec for fields other than",
                true,
            ),
            (
                forbidden,
                "Forbidden: pod updates may not change fields other than",
                true,
            ),
            (
                invalid,
                r#"Invalid value: "immutable!": must be a valid label"#,
                false,
            ),
            (
                "FieldValueNotSupported",
                r#"Unsupported value: "immutable""#,
                false,
            ),
        ] {
            let details = json!({"causes": [{"reason": reason, "message": message}]});
            let status = json!({"code": 422, "reason": "Invalid", "details": details});
            assert_eq!(
                refusal(status) == Refusal::Immutable,
                is_immutable,
                "{message}"
            );
        }
    }
}
