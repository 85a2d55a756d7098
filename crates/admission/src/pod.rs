//! The patches of new Pods: their pinned images, and the `lifecycle` module's scheduling gate.

use json_patch::jsonptr::PointerBuf;
use json_patch::{Patch, PatchOperation, ReplaceOperation};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::evaluator::Verdict;
use tidegate_api::keptn::pod::{GATE, is_gated};
use tidegate_policy::release::image::pin_in;

/// Far more than a Pod has. They bound the work that any caller can ask for.
const MAX_PINNED_CONTAINERS: usize = 100;
const MAX_PINS_BYTES: usize = 64 << 10;

/// Gives each image the digest that the Pod's template was released with.
pub(crate) fn pin(pod: &str) -> serde_json::Result<Patch> {
    #[derive(Deserialize)]
    struct Pod {
        metadata: Metadata,
        spec: Spec,
    }
    #[derive(Deserialize)]
    struct Metadata {
        #[serde(default)]
        annotations: Annotations,
    }
    #[derive(Default, Deserialize)]
    struct Annotations {
        #[serde(default, rename = "tidegate.io/digests")]
        pins: String,
    }
    #[derive(Default, Deserialize)]
    #[serde(default, rename_all = "camelCase")]
    struct Spec {
        containers: Vec<Container>,
        init_containers: Vec<Container>,
    }
    #[derive(Deserialize)]
    struct Container {
        #[serde(default)]
        image: String,
    }

    let Pod { metadata, spec } = serde_json::from_str(pod)?;
    let pins = metadata.annotations.pins;
    let pins = pins.get(..MAX_PINS_BYTES).unwrap_or(&pins);
    let mut patch = Patch::default();
    for (list, containers) in [
        ("containers", spec.containers),
        ("initContainers", spec.init_containers),
    ] {
        for (index, Container { image }) in
            containers.iter().enumerate().take(MAX_PINNED_CONTAINERS)
        {
            patch.0.extend(pin_in(pins, image).map(|digest| {
                PatchOperation::Replace(ReplaceOperation {
                    path: PointerBuf::from_tokens(["spec", list, &index.to_string(), "image"]),
                    value: format!("{image}@{digest}").into(),
                })
            }));
        }
    }
    Ok(patch)
}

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
