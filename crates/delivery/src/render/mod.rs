//! A folder in, Kubernetes objects out: plain files, Kustomize or Helm.
//!
//! Each takes a root, and reads nothing outside it. Only a chart's `lookup` uses the network.

mod error;
mod helm;
mod inputs;
mod lookup;
mod manifests;
mod redact;
mod root;
mod slots;
mod stage;
#[cfg(test)]
mod tests;

use std::path::Path;

use serde_json::Value;
use walkdir::DirEntry;

pub use error::Error;
pub use helm::{HelmRelease, Rendered, helm};
pub use lookup::Lookups;
pub use manifests::{MAX_OBJECTS, parse};

use crate::kustomize;
use manifests::{check_size, objects};
use root::Root;
use slots::{SLOTS, blocking};
use tidegate_clients::program::one_line;
use tidegate_runtime::facts;

/// The objects in the `.yaml`, `.yml` and `.json` files below `folder`, but for hidden ones.
pub async fn plain(root: &Path, folder: &str) -> Result<Vec<Value>, Error> {
    let _slot = SLOTS.acquire().await;
    let (root, folder) = (Root::new(root)?, folder.to_owned());
    blocking(move || {
        let start = root.find(&folder)?;
        let is_visible = |entry: &DirEntry| !entry.file_name().as_encoded_bytes().starts_with(b".");
        let mut files = root.files(&start, is_visible)?;
        files.retain(|file| {
            let extension = file.extension().unwrap_or_default().to_ascii_lowercase();
            ["yaml", "yml", "json"]
                .iter()
                .any(|known| extension == *known)
        });
        let sizes = files.iter().map(|file| Ok(file.metadata()?.len()));
        check_size(&root.name(&start), sizes.sum::<std::io::Result<u64>>()?)?;
        let prefix = format!("{}/", root.0.display());
        facts::documents(&files)
            .map_err(|error| Error::Invalid(one_line(&error.to_string())))
            .and_then(objects)
            .map_err(|error| Error::Invalid(error.to_string().replace(&prefix, "")))
    })
    .await
}

/// The objects that the kustomization in `folder` yields.
pub async fn kustomize(root: &Path, folder: &str) -> Result<Vec<Value>, Error> {
    let _slot = SLOTS.acquire().await;
    let yaml = kustomize::build(root, folder)
        .await
        .map_err(|error| match error {
            kustomize::Error::Program(error) => Error::Program(error),
            other => Error::Invalid(other.to_string()),
        })?;
    blocking(move || parse("Kustomize's output", &yaml)).await
}
