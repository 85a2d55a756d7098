//! The `lifecycle` module's mutator. It only ever adds annotations and one scheduling gate.

use json_patch::Patch;
use serde_json::{Value, json};

use crate::evaluator::Verdict;
use tidegate_api::keptn::pod::{GATE, is_gated};

/// The patch that carries out the evaluator's verdict about a new Pod.
pub(crate) fn patch(pod: &str, verdict: &Verdict) -> serde_json::Result<Patch> {
    let before: Value = serde_json::from_str(pod)?;
    let mut after = before.clone();
    for (key, value) in &verdict.stamps {
        json_patch::merge(
            &mut after,
            &json!({"metadata": {"annotations": {key: value}}}),
        );
    }
    if verdict.hold && !is_gated(&before) {
        let others = before["spec"]["schedulingGates"]
            .as_array()
            .into_iter()
            .flatten();
        let gates: Value = others.cloned().chain([json!({"name": GATE})]).collect();
        json_patch::merge(&mut after, &json!({"spec": {"schedulingGates": gates}}));
    }
    Ok(json_patch::diff(&before, &after))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn other_gates_stay_and_a_second_call_changes_nothing() {
        let verdict = Verdict {
            hold: true,
            stamps: vec![("a/b".into(), Some("c".into()))],
            ..Verdict::default()
        };
        let mut pod = json!({"metadata": {}, "spec": {"schedulingGates": [{"name": "theirs"}]}});
        let first = patch(&pod.to_string(), &verdict).unwrap();
        json_patch::patch(&mut pod, &first).unwrap();
        assert_eq!(
            pod["spec"]["schedulingGates"],
            json!([{"name": "theirs"}, {"name": GATE}])
        );
        assert_eq!(pod["metadata"]["annotations"], json!({"a/b": "c"}));
        assert!(patch(&pod.to_string(), &verdict).unwrap().is_empty());
    }
}
