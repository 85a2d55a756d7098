//! A folder in, Kubernetes objects out: plain files, Kustomize or Helm.
//!
//! Each takes a root, and reads nothing outside it. None uses the network.

mod helm;
mod redact;
mod stage;
#[cfg(test)]
mod tests;

use std::fmt::Display;
use std::path::{Path, PathBuf};

pub use helm::{HelmRelease, Rendered, helm};
use serde_json::Value;
use tokio::sync::Semaphore;
use walkdir::{DirEntry, WalkDir};

use super::{inside, kustomize};
use tidegate_api::documents::Document;
use tidegate_api::json::text;
use tidegate_clients::program::{self, one_line};
use tidegate_runtime::facts;

const MAX_BYTES: u64 = 32 << 20;
pub const MAX_OBJECTS: usize = 5_000;
/// Links can make a small folder look endless.
const MAX_ENTRIES: usize = 20_000;

/// A render is all computation and memory, so more at once would only crowd the controller.
static SLOTS: Semaphore = Semaphore::const_new(2);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The source is at fault. The text starts with the file, where there is one.
    #[error("{0}")]
    Invalid(String),
    #[error(transparent)]
    Program(#[from] program::Error),
    #[error("cannot render: {0}")]
    Io(#[from] std::io::Error),
}

impl Error {
    /// Whether the same call may succeed later with nothing changed.
    pub fn is_transient(&self) -> bool {
        matches!(
            self,
            Self::Io(_) | Self::Program(program::Error::Io(..) | program::Error::Timeout(_))
        )
    }

    fn at(file: impl Display, problem: impl Display) -> Self {
        Self::Invalid(one_line(&format!("{file}: {problem}")))
    }
}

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
            ["yaml", "yml", "json"].iter().any(|known| extension == *known)
        });
        let sizes = files.iter().map(|file| Ok(file.metadata()?.len()));
        within_size(&root.name(&start), sizes.sum::<std::io::Result<u64>>()?)?;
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

/// The objects in one file's bytes. `source` names the file in errors.
pub fn parse(source: &str, bytes: &[u8]) -> Result<Vec<Value>, Error> {
    within_size(source, bytes.len() as u64)?;
    let documents = tidegate_api::documents::parse_documents(source, bytes);
    objects(documents.map_err(|error| Error::Invalid(one_line(&error.to_string())))?)
}

fn objects(documents: Vec<Document>) -> Result<Vec<Value>, Error> {
    within_count(documents.len())?;
    let checked = documents.into_iter().map(|document| match lack(&document.object) {
        Some(problem) => Err(Error::at(document.source, format!("line {}: {problem}", document.line))),
        None => Ok(document.object),
    });
    checked.collect()
}

/// What keeps a document from being an object that can be applied and found again.
fn lack(object: &Value) -> Option<String> {
    let fields = [
        ("apiVersion", &object["apiVersion"]),
        ("kind", &object["kind"]),
        ("metadata.name", &object["metadata"]["name"]),
    ];
    let (field, _) = fields.iter().find(|(_, value)| text(value).is_empty())?;
    Some(format!(
        "not a Kubernetes object: {field} is missing, or is not text"
    ))
}

fn within_size(source: &str, bytes: u64) -> Result<(), Error> {
    if bytes > MAX_BYTES {
        return Err(Error::at(
            source,
            format!("more than {} MiB of manifests", MAX_BYTES >> 20),
        ));
    }
    Ok(())
}

fn within_count(count: usize) -> Result<(), Error> {
    if count > MAX_OBJECTS {
        return Err(Error::Invalid(format!("more than {MAX_OBJECTS} objects")));
    }
    Ok(())
}

async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Error> + Send + 'static,
) -> Result<T, Error> {
    let done = tokio::task::spawn_blocking(work).await;
    done.map_err(std::io::Error::other)?
}

/// The folder that no read may leave, with its links resolved.
struct Root(PathBuf);

impl Root {
    fn new(path: &Path) -> std::io::Result<Self> {
        path.canonicalize().map(Self)
    }

    /// Where a path from the root really is.
    fn find(&self, path: &str) -> Result<PathBuf, Error> {
        let found = inside(path).and_then(|relative| self.resolve(&self.0.join(relative)));
        found.ok_or_else(|| Error::at(path, "no such file or folder in the checkout"))
    }

    fn resolve(&self, path: &Path) -> Option<PathBuf> {
        path.canonicalize()
            .ok()
            .filter(|real| real.starts_with(&self.0))
    }

    /// A path as its author knows it.
    fn name(&self, path: &Path) -> String {
        match path.strip_prefix(&self.0).unwrap_or(path) {
            name if name.as_os_str().is_empty() => ".".into(),
            name => name.display().to_string(),
        }
    }

    /// The files below `start`, in order, through links.
    fn files(
        &self,
        start: &Path,
        enters: impl Fn(&DirEntry) -> bool,
    ) -> Result<Vec<PathBuf>, Error> {
        let walk = WalkDir::new(start).follow_links(true).sort_by_file_name();
        let entries = walk
            .into_iter()
            .filter_entry(|entry| entry.depth() == 0 || enters(entry));
        let mut files = Vec::new();
        for (count, entry) in entries.enumerate() {
            let entry = entry.map_err(|error| {
                let path = error.path().unwrap_or(start);
                let cause = match error.io_error() {
                    None => "a loop of links".into(),
                    Some(_) if path.is_symlink() => "a link to nothing in the checkout".into(),
                    Some(cause) => cause.to_string(),
                };
                Error::at(self.name(path), cause)
            })?;
            if count > MAX_ENTRIES {
                return Err(Error::at(
                    self.name(start),
                    format!("more than {MAX_ENTRIES} files"),
                ));
            }
            if entry.path_is_symlink() && self.resolve(entry.path()).is_none() {
                return Err(Error::at(
                    self.name(entry.path()),
                    "a link that leaves the checkout",
                ));
            }
            if entry.file_type().is_file() {
                files.push(entry.into_path());
            }
        }
        Ok(files)
    }
}
