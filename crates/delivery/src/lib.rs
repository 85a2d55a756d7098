//! What the modules that deliver software share: editing, rendering and applying
//! manifests.

pub mod chart;
pub mod edit;
pub mod engine;
pub mod kustomize;
mod paths;
pub mod render;
pub mod revision;

pub use paths::inside;

/// The memory that one run of Helm or Kustomize may hold.
const MAX_RENDERER_MIB: u64 = 320;
