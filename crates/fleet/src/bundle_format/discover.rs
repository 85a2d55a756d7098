//! Which folders are Bundles, and what they are called.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use globset::Glob;
use md5::{Digest, Md5};
use tidegate_api::fleet::{GitRepoSpec, MAX_RELEASE_NAME};
use tidegate_delivery::inside;
use walkdir::WalkDir;

use super::error::Error;
use super::files;
use super::layout::{self, FLEET_FILES, NestedFolders};
use super::paths::{join, shown};

const MAX_BUNDLES: usize = 1000;

/// One Bundle's place. Paths are from the root.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct BundleLocation {
    pub folder: String,
    /// Its fleet.yaml, or what stands for that.
    pub file: Option<String>,
    /// What tells it from the repository's other Bundles.
    pub path: String,
}

impl BundleLocation {
    fn at(root: &Path, folder: String) -> Self {
        let mut files = FLEET_FILES.iter().map(|name| join(&folder, name));
        Self {
            file: files.find(|file| root.join(file).is_file()),
            path: folder.clone(),
            folder,
        }
    }

    /// What messages about it start with.
    pub(super) fn source(&self) -> &str {
        self.file.as_deref().unwrap_or(shown(&self.folder))
    }
}

pub(super) fn locations(
    root: &Path,
    spec: &GitRepoSpec,
    warnings: &mut Vec<String>,
) -> Result<BTreeSet<BundleLocation>, Error> {
    let mut locations = BTreeSet::new();
    for bundle in &spec.bundles {
        let folder = inside(&bundle.base).filter(|folder| root.join(folder).is_dir());
        let folder = folder.ok_or_else(|| Error::at(&bundle.base, "no such folder"))?;
        let mut location = BundleLocation::at(root, folder);
        if !bundle.options.is_empty() {
            let file = join(&location.folder, &bundle.options);
            let file = inside(&file).ok_or_else(|| Error::at(&file, "no such file"))?;
            let stem = file.rsplit_once('.').filter(|parts| !parts.1.contains('/'));
            location.path = stem.map_or(&*file, |parts| parts.0).to_owned();
            location.file = Some(file);
        }
        locations.insert(location);
    }
    let paths = match &spec.paths[..] {
        _ if !locations.is_empty() => &[],
        [] => &[String::new()][..],
        paths => paths,
    };
    for path in paths {
        let folders = expand(root, path)?;
        if folders.is_empty() {
            warnings.push(format!("the path {path:?} matches no folder"));
        }
        for folder in folders {
            search(root, folder, &mut locations)?;
        }
    }
    if locations.len() > MAX_BUNDLES {
        return Err(Error::Invalid(format!("more than {MAX_BUNDLES} Bundles")));
    }
    Ok(locations)
}

/// The folders that a path matches. A wildcard stays within one part, and skips hidden folders.
fn expand(root: &Path, path: &str) -> Result<Vec<String>, Error> {
    let pattern = inside(path).ok_or_else(|| Error::at(path, "leads out of the repository"))?;
    let mut folders = vec![String::new()];
    for part in pattern.split('/').filter(|part| !part.is_empty()) {
        let glob = Glob::new(part).map_err(|error| Error::at(path, error.kind()))?;
        let matcher = glob.compile_matcher();
        let mut matched = Vec::new();
        for folder in &folders {
            let entries = fs::read_dir(root.join(folder));
            for entry in entries
                .map_err(|error| Error::at(shown(folder), error))?
                .flatten()
            {
                let name = entry.file_name().to_string_lossy().into_owned();
                let is_match = name == part || (!name.starts_with('.') && matcher.is_match(&name));
                if is_match && entry.path().is_dir() {
                    matched.push(join(folder, &name));
                }
            }
            if matched.len() > files::MAX_ENTRIES {
                return Err(Error::at(path, "matches too many folders"));
            }
        }
        folders = matched;
    }
    Ok(folders)
}

/// Each folder with a fleet.yaml is a Bundle, and so is `top` if it has YAML outside those.
fn search(root: &Path, top: String, locations: &mut BTreeSet<BundleLocation>) -> Result<(), Error> {
    let walk = WalkDir::new(root.join(&top)).min_depth(1).into_iter();
    let is_visible_folder = |entry: &walkdir::DirEntry| {
        entry.file_type().is_dir() && !entry.file_name().as_encoded_bytes().starts_with(b".")
    };
    let mut nested = Vec::new();
    for entry in walk.filter_entry(is_visible_folder) {
        let entry = entry.map_err(|error| Error::at(shown(&top), error))?;
        let folder = entry.path().strip_prefix(root).unwrap_or(entry.path());
        let location = BundleLocation::at(root, folder.to_string_lossy().into_owned());
        if let Some(file) = &location.file {
            nested.push(file[top.len()..].trim_start_matches('/').to_owned());
            locations.insert(location);
        }
    }
    let nested = NestedFolders::by(&FLEET_FILES, nested.iter());
    let is_loose =
        |name: &String| layout::has_extension(name, &["yaml", "yml"]) && !nested.holds(name);
    let location = BundleLocation::at(root, top);
    if location.file.is_some()
        || files::list(root, &location.folder, true)?
            .iter()
            .any(is_loose)
    {
        locations.insert(location);
    }
    Ok(())
}

/// The name that Fleet gives, so that a move from Fleet renames nothing.
pub(super) fn bundle_name(repository: &str, path: &str) -> String {
    let sum = |text: &str| hex::encode(Md5::digest(text));
    let is_kept = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    let mut name = join(repository, path).replace('/', "-");
    if !name.chars().all(|c| is_kept(c) || c == '-') {
        name = format!("{name}-{:.8}", sum(&name)).to_lowercase();
    }
    let name =
        Vec::from_iter(name.split(|c| !is_kept(c)).filter(|word| !word.is_empty())).join("-");
    if name.len() <= MAX_RELEASE_NAME {
        return name;
    }
    let start = name[..MAX_RELEASE_NAME - 6].trim_end_matches('-');
    format!("{start}-{:.5}", sum(&name))
}
