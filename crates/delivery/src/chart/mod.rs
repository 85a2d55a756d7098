//! Downloads Helm charts: from a chart repository, an archive's URL or an OCI registry.
//!
//! Helm is not asked to, since every request must pass the outbound policy.

mod dependencies;
mod download;
mod error;
pub(super) mod files;
mod index;
mod source;

pub use dependencies::vendor;
pub use download::{Access, Chart, fetch, resolve};
pub use error::Error;
pub use source::Source;
