//! Notes for a failed gate that reads an upstream or a Bundle, on what may be set up wrongly.

use tidegate_api::keys;

use crate::bundle::Bundle;
use crate::gate::Gate;
use crate::input::Input;

pub(crate) fn hints(input: &Input, gate: &Gate) -> Vec<String> {
    if !gate.reads(|root, _| matches!(root, "bundle" | "upstream" | "previousBundle")) {
        return Vec::new();
    }
    Vec::from_iter(input.untrusted_bundle().map(|Bundle { namespace, name, .. }| {
        format!(
            "Bundle {namespace}/{name} lists these images, but counts only once this Namespace's \
             annotation {} names {namespace}",
            keys::TRUSTED_PIPELINES
        )
    }))
}
