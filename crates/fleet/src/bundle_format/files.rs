//! A Bundle's files: on disk, in memory, and as resources.

use std::collections::BTreeMap;
use std::fs;
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;
use ignore::WalkBuilder;
use serde_json::{Map, Value};
use tempfile::TempDir;
use tidegate_api::documents::parse_documents;
use tidegate_api::fleet::{BundleResource, MAX_UNPACKED_BYTES};
use tidegate_delivery::inside;

use super::error::Error;
use super::paths::{join, shown};

/// Links can make a small folder look endless.
pub(super) const MAX_ENTRIES: usize = 20_000;
/// Fleet's threshold, from which every file is compressed.
const PLAIN_BYTES: usize = 1_000_000;
/// Leaves room for the rest of a Bundle in the 1.5 MiB that etcd takes.
const MAX_STORED_BYTES: usize = 1_300_000;
/// Parsed YAML takes many times the memory of its text.
const MAX_SETTINGS_BYTES: usize = 1 << 20;

/// By path from the Bundle's top. No path is empty or leads out of it.
pub(super) type Files = BTreeMap<String, Vec<u8>>;

/// The paths from `folder` of the files below it. With `is_source`, hidden ones and those that a
/// `.fleetignore` matches are left out.
pub(super) fn list(root: &Path, folder: &str, is_source: bool) -> Result<Vec<String>, Error> {
    let start = root.join(folder);
    let mut walk = WalkBuilder::new(&start);
    walk.standard_filters(false).follow_links(true);
    if is_source {
        walk.add_custom_ignore_filename(".fleetignore")
            .filter_entry(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
    }
    let invalid = |problem: String| {
        let problem = problem.replace(&root.join("").display().to_string(), "");
        Error::at(shown(folder), problem)
    };
    let mut names = Vec::new();
    for (count, entry) in walk.build().enumerate() {
        let entry = entry.map_err(|error| invalid(error.to_string()))?;
        if let Some(error) = entry.error() {
            return Err(invalid(error.to_string()));
        }
        if count > MAX_ENTRIES {
            return Err(invalid(format!("more than {MAX_ENTRIES} files")));
        }
        if entry
            .file_type()
            .is_some_and(|file_type| file_type.is_file())
        {
            let name = entry.path().strip_prefix(&start).unwrap_or(entry.path());
            names.push(name.to_string_lossy().into_owned());
        }
    }
    Ok(names)
}

pub(super) fn load(root: &Path, folder: &str, names: Vec<String>) -> Result<Files, Error> {
    let mut room = MAX_UNPACKED_BYTES;
    let mut files = Files::new();
    for name in names {
        let bytes = read(root, &join(folder, &name), room)?.ok_or_else(|| too_large(folder))?;
        room -= bytes.len();
        files.insert(name, bytes);
    }
    Ok(files)
}

fn too_large(folder: &str) -> Error {
    let limit = MAX_UNPACKED_BYTES >> 20;
    Error::at(
        shown(folder),
        format!("the files exceed the limit of {limit} MiB"),
    )
}

/// `None` if the file has more than `limit` bytes.
fn read(root: &Path, path: &str, limit: usize) -> Result<Option<Vec<u8>>, Error> {
    let mut bytes = Vec::new();
    fs::File::open(root.join(path))
        .and_then(|file| file.take(limit as u64 + 1).read_to_end(&mut bytes))
        .map_err(|error| Error::at(path, error))?;
    Ok(Some(bytes).filter(|bytes| bytes.len() <= limit))
}

/// A file that holds one YAML map, or nothing.
pub(super) fn read_map(root: &Path, path: &str) -> Result<Map<String, Value>, Error> {
    let bytes = read(root, path, MAX_SETTINGS_BYTES)?;
    let bytes = bytes.ok_or_else(|| Error::at(path, "larger than the limit of 1 MiB"))?;
    parse_map(path, &bytes)
}

pub(super) fn parse_map(name: &str, bytes: &[u8]) -> Result<Map<String, Value>, Error> {
    match parse_one(name, bytes)? {
        Value::Null => Ok(Map::new()),
        Value::Object(fields) => Ok(fields),
        _ => Err(Error::at(name, "must be a YAML map")),
    }
}

pub(super) fn parse_one(name: &str, bytes: &[u8]) -> Result<Value, Error> {
    let mut documents = parse(name, bytes)?.into_iter();
    match (documents.next(), documents.next()) {
        (only, None) => Ok(only.unwrap_or_default()),
        _ => Err(Error::at(name, "must hold only one YAML document")),
    }
}

pub(super) fn parse(name: &str, bytes: &[u8]) -> Result<Vec<Value>, Error> {
    let documents = parse_documents(name, &decoded(bytes)?);
    let documents = documents.map_err(|error| Error::Invalid(error.to_string()))?;
    Ok(documents
        .into_iter()
        .map(|document| document.object)
        .collect())
}

/// UTF-8, though the file may have been saved as UTF-16.
pub(super) fn decoded(bytes: &[u8]) -> std::io::Result<Vec<u8>> {
    let mut text = Vec::new();
    let mut reader = (DecodeReaderBytesBuilder::new().utf8_passthru(true)).build(bytes);
    reader.read_to_end(&mut text).map(|_| text)
}

/// Writes the files to a new folder that only we can read.
pub(super) fn stage(files: &Files) -> Result<TempDir, Error> {
    let private = PermissionsExt::from_mode(0o700);
    let folder = tempfile::Builder::new().permissions(private).tempdir()?;
    for (name, bytes) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap_or(folder.path()))
            .and_then(|()| fs::write(&path, bytes))
            .map_err(|error| Error::failed(name, error))?;
    }
    Ok(folder)
}

/// `folder` is only for messages.
pub(super) fn to_resources(folder: &str, files: &Files) -> Result<Vec<BundleResource>, Error> {
    let size: usize = files.values().map(Vec::len).sum();
    if size > MAX_UNPACKED_BYTES {
        return Err(too_large(folder));
    }
    let encoded = |encode: fn(&str, &[u8]) -> BundleResource, limit: usize| {
        let mut room = limit;
        let each = files.iter().map(|(name, bytes)| {
            let resource = encode(name, bytes);
            room = room.checked_sub(serde_json::to_vec(&resource).ok()?.len())?;
            Some(resource)
        });
        each.collect::<Option<Vec<_>>>()
    };
    let plain = (size < PLAIN_BYTES).then(|| encoded(BundleResource::new, PLAIN_BYTES));
    (plain.flatten())
        .or_else(|| encoded(BundleResource::compressed, MAX_STORED_BYTES))
        .ok_or_else(|| {
            let problem = "even compressed, the files exceed the 1.3 MB that a Bundle may hold; \
                           split it, or list files in .fleetignore";
            Error::at(shown(folder), problem)
        })
}

pub(super) fn from_resources(resources: &[BundleResource]) -> Result<Files, Error> {
    if resources.len() > MAX_ENTRIES {
        return Err(Error::at(
            "resources",
            format!("more than {MAX_ENTRIES} files"),
        ));
    }
    let mut room = MAX_UNPACKED_BYTES;
    let mut files = Files::new();
    for (index, resource) in resources.iter().enumerate() {
        let name = match resource.name.as_str() {
            "" => Some(format!("manifests/file{index:03}.yaml")),
            name if name.starts_with('/') => None,
            name => inside(name).filter(|path| !path.is_empty()),
        };
        let name = name.ok_or_else(|| Error::at(&resource.name, "not a path within the Bundle"))?;
        let bytes = resource.bytes(&mut room);
        let bytes = bytes.map_err(|error| Error::Invalid(error.to_string()))?;
        if files.insert(name, bytes).is_some() {
            return Err(Error::at(&resource.name, "two resources have this name"));
        }
    }
    Ok(files)
}
