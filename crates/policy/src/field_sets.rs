//! Whether a gate can read the field sets in `managedFields`. They are a third of a review, and
//! nothing else here reads them.

use crate::release::Request;
use crate::snapshot::Snapshot;

/// Whether any gate that could judge this write of a workload can read them. A gate that is not
/// compiled yet counts as one that can.
pub fn are_read(request: &Request, snapshot: &Snapshot) -> bool {
    let environment = match request.namespace {
        "" => "",
        namespace => snapshot.environment(namespace),
    };
    let sets = snapshot.gate_sets(request.namespace);
    let mut gates = sets.flat_map(|set| set.candidates(environment, request.kind));
    gates.any(|gate| {
        !gate.is_compiled()
            || gate
                .compiled()
                .is_ok_and(|(_, programs)| programs.reads_field_sets)
    })
}

/// Whether the value at a path that an expression reads can hold them.
pub(crate) fn are_under(path: &[String]) -> bool {
    let mut steps = path.iter().map(String::as_str).peekable();
    steps.next_if_eq(&"request");
    matches!(steps.next(), None | Some("object" | "oldObject"))
        && steps
            .zip(["metadata", "managedFields"])
            .all(|(step, wanted)| step == wanted)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::programs::Programs;

    #[test]
    fn every_way_to_a_field_set_is_seen() {
        let cases = [
            ("object.metadata.managedFields[0].fieldsV1 != {}", true),
            ("oldObject.?metadata.?managedFields.hasValue()", true),
            (
                "request.oldObject.metadata.all(key, value, value != null)",
                true,
            ),
            ("object['meta' + 'data'].managedFields != []", true),
            ("cel.bind(whole, request, whole.object != null)", true),
            ("variables.meta != null", true),
            (
                "object.metadata.?labels.hasValue() && request.name != ''",
                false,
            ),
            ("request.object.spec == oldObject.spec", false),
        ];
        for (source, reads) in cases {
            let variables = json!([{"name": "meta", "expression": "object.metadata"}]);
            let message = format!("({source}) ? 'a' : 'b'");
            for mut spec in [
                json!({"expression": source}),
                json!({"expression": "true", "messageExpression": message}),
                json!({"validations": [{"expression": "true", "messageExpression": message}]}),
                json!({"expression": "true", "match": {"conditions": [{"name": "a", "expression": source}]}}),
            ] {
                spec["variables"] = variables.clone();
                let programs = Programs::compile(&tidegate_api::decode(&spec).unwrap()).unwrap();
                assert_eq!(programs.reads_field_sets, reads, "{spec}");
            }
        }
    }
}
