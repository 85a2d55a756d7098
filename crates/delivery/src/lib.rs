//! What the modules that deliver software share: editing, rendering and applying
//! manifests.

pub mod chart;
pub mod edit;
pub mod engine;
pub mod kustomize;
pub mod render;
pub mod revision;

/// The memory that one run of Helm or Kustomize may hold.
const MAX_RENDERER_MIB: u64 = 320;

/// A path from a checkout's root without `.`, `..` or empty parts. `None` if it leaves the
/// checkout or enters `.git`.
pub fn inside(path: &str) -> Option<String> {
    let mut parts = Vec::new();
    for part in path.split('/') {
        match part {
            "" | "." => {}
            ".." => _ = parts.pop()?,
            _ if part.eq_ignore_ascii_case(".git") => return None,
            _ => parts.push(part),
        }
    }
    Some(parts.join("/"))
}
