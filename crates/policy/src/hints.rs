//! Notes for a failed gate that reads an upstream or a Bundle, on what may be set up wrongly.

use tidegate_api::keys;

use crate::bundle::Bundle;
use crate::gate::Gate;
use crate::input::Input;

const MAX_HINTS: usize = 3;

pub(crate) fn hints(input: &Input, gate: &Gate) -> Vec<String> {
    if !gate.reads(|root, _| matches!(root, "bundle" | "upstream" | "previousBundle")) {
        return Vec::new();
    }
    let mut hints = unknown_environments(input, gate);
    hints.extend(input.untrusted_bundle().map(|Bundle { namespace, name, .. }| {
        format!(
            "Bundle {namespace}/{name} lists these images, but counts only once this Namespace's \
             annotation {} names {namespace}",
            keys::TRUSTED_PIPELINES
        )
    }));
    hints
}

/// Names the environments that `gate` read as empty because there is no sign of them.
fn unknown_environments(input: &Input, gate: &Gate) -> Vec<String> {
    let direct = input.upstream_environments();
    let was_read = |name: &str| {
        gate.reads(|root, field| match root {
            "upstream" => field == name || field.is_empty(),
            "bundle" => field == "upstreamSoakMinutes" && direct.contains(&name),
            _ => false,
        })
    };
    let upstreams = input.upstreams_read();
    let empty = upstreams.iter().filter(|upstream| !upstream.has_history);
    let mut names: Vec<_> = empty
        .map(|upstream| upstream.environment.as_str())
        .collect();
    names.retain(|name| was_read(name) && !input.knows_environment(name));
    names.sort_unstable();
    let hint = |name| format!("no environment {name:?} is known: no Namespace is in it");
    names.into_iter().take(MAX_HINTS).map(hint).collect()
}
