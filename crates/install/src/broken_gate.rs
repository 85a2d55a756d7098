//! A gate that cannot compile, for testing that admission reaches the evaluator.

/// A field that `schedule` does not have.
const UNKNOWN_FIELD: &str = "tidegateProbe";

pub(crate) fn expression() -> String {
    format!("schedule.{UNKNOWN_FIELD}")
}

/// Whether `status` denies the gate for its expression. Only the evaluator compiles a gate, so
/// no other error names the field.
pub(crate) fn was_compiled(status: &kube::core::Status) -> bool {
    status.message.contains(UNKNOWN_FIELD)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn the_evaluator_names_the_field_and_the_shape_check_does_not() {
        let gate = json!({"apiVersion": "kardinal.io/v1alpha1", "kind": "PolicyGate",
            "metadata": {"name": "probe", "namespace": "shop"}, "spec": {"expression": super::expression()}});
        let shape = tidegate_api::check_stored("kardinal.io", "PolicyGate", &gate);
        assert!(matches!(shape, Some(Ok(_))));
        let error = tidegate_policy::review_gate(&gate, &Default::default()).unwrap_err();
        let status = kube::core::Status::failure(&error.to_string(), "Forbidden");
        assert!(super::was_compiled(&status), "{error}");
    }
}
