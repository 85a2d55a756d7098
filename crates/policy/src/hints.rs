//! Notes for a failed gate that reads an upstream or a Bundle, on what may be set up wrongly.

use tidegate_api::keys::TRUSTED_PIPELINES;

use crate::bundle::Bundle;
use crate::gate::Gate;
use crate::input::Input;

/// Nothing here may tell of another team's Bundle, not even that there is one.
pub(crate) fn hint(input: &Input, gate: &Gate) -> Option<String> {
    if !gate.reads(|root, _| matches!(root, "bundle" | "upstream" | "previousBundle")) {
        return None;
    }
    if let Some(Bundle {
        namespace, name, ..
    }) = input.untrusted_bundle()
    {
        return Some(format!(
            "Bundle {namespace}/{name} lists these images, but counts only once this Namespace's \
             annotation {TRUSTED_PIPELINES} names {namespace}"
        ));
    }
    let needs_bundle = gate.reads(|root, field| root == "bundle" && field == "pr");
    (needs_bundle && input.bundle().is_none()).then(|| {
        format!("no Bundle lists these images in a policy namespace, or in one that this Namespace's annotation {TRUSTED_PIPELINES} names")
    })
}
