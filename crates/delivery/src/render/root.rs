//! Finds and lists files without leaving the checkout.

use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use super::error::Error;
use crate::paths::inside;

/// Links can make a small folder look endless.
const MAX_ENTRIES: usize = 20_000;

/// The folder that no read may leave, with its links resolved.
pub(super) struct Root(pub PathBuf);

impl Root {
    pub(super) fn new(path: &Path) -> std::io::Result<Self> {
        path.canonicalize().map(Self)
    }

    /// Where a path from the root really is.
    pub(super) fn find(&self, path: &str) -> Result<PathBuf, Error> {
        let found = inside(path).and_then(|relative| self.resolve(&self.0.join(relative)));
        found.ok_or_else(|| Error::at(path, "no such file or folder in the checkout"))
    }

    pub(super) fn resolve(&self, path: &Path) -> Option<PathBuf> {
        path.canonicalize()
            .ok()
            .filter(|real| real.starts_with(&self.0))
    }

    /// A path as its author knows it.
    pub(super) fn name(&self, path: &Path) -> String {
        match path.strip_prefix(&self.0).unwrap_or(path) {
            name if name.as_os_str().is_empty() => ".".into(),
            name => name.display().to_string(),
        }
    }

    /// The files below `start`, in order, through links.
    pub(super) fn files(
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
