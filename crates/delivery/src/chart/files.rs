//! A chart on disk: its archive, its `Chart.yaml` and its subcharts.

use std::fs;
use std::io::{self, ErrorKind, Read};
use std::path::{Component, Path, PathBuf};

use flate2::read::MultiGzDecoder;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use tidegate_api::failure;
use tidegate_clients::program::one_line;

const MAX_BYTES: u64 = 100 << 20;
const MAX_FILES: usize = 20_000;
const MAX_METADATA_BYTES: u64 = 1 << 20;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Invalid(String),
    #[error("cannot store the chart: {0}")]
    Io(#[from] io::Error),
}

/// What one chart and its subcharts have taken of the disk.
#[derive(Default)]
pub(crate) struct Budget {
    bytes: u64,
    files: usize,
}

impl Budget {
    pub(crate) fn write(&mut self, path: &Path, content: impl Read) -> Result<(), Error> {
        fs::create_dir_all(path.parent().unwrap_or(path))?;
        let room = MAX_BYTES.saturating_sub(self.bytes);
        self.bytes += io::copy(&mut content.take(room + 1), &mut fs::File::create(path)?)?;
        self.files += 1;
        if self.bytes > MAX_BYTES || self.files > MAX_FILES {
            return Err(too_large());
        }
        Ok(())
    }
}

fn too_large() -> Error {
    Error::Invalid(format!(
        "the chart holds more than {} MiB or {MAX_FILES} files",
        MAX_BYTES >> 20
    ))
}

/// Writes an archive's files into the empty `folder`, without the folder that they share. Only
/// plain files are made, so none can lead a later one elsewhere.
pub(crate) fn unpack(archive: impl Read, folder: &Path, budget: &mut Budget) -> Result<(), Error> {
    let broken = |error: io::Error| {
        Error::Invalid(format!(
            "not a chart archive: {}",
            one_line(&error.to_string())
        ))
    };
    let room = std::cell::Cell::new(0);
    let mut archive = tar::Archive::new(Metered(MultiGzDecoder::new(archive), &room));
    let mut entries = archive.entries().map_err(broken)?;
    for _ in 0..2 * MAX_FILES {
        // The library holds an entry's headers in memory, however long they claim to be.
        room.set(64 << 10);
        let Some(entry) = entries.next().transpose().map_err(broken)? else {
            return Ok(());
        };
        let kind = entry.header().entry_type();
        if kind.is_dir() || kind.is_pax_global_extensions() {
            continue;
        }
        let path = entry.path().map_err(broken)?.into_owned();
        let mut parts = path.components().filter(|part| *part != Component::CurDir);
        let is_inside = parts
            .clone()
            .all(|part| matches!(part, Component::Normal(_)));
        if !is_inside || !kind.is_file() {
            let path = one_line(&path.to_string_lossy());
            return Err(Error::Invalid(format!(
                "the archive's entry {path:?} is not a plain file inside the chart"
            )));
        }
        parts.next();
        room.set(u64::MAX);
        // Some archivers leave notes of their own beside the chart's folder.
        let name = PathBuf::from_iter(parts);
        if name.as_os_str().is_empty() {
            continue;
        }
        budget
            .write(&folder.join(name), entry)
            .map_err(|error| match error {
                Error::Io(error) if error.kind() != ErrorKind::StorageFull => broken(error),
                other => other,
            })?;
    }
    Err(too_large())
}

/// A reader that ends when its allowance is spent.
struct Metered<'a, R>(R, &'a std::cell::Cell<u64>);

impl<R: Read> Read for Metered<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.0.read(buffer)?;
        let left = self.1.get().checked_sub(count as u64);
        self.1
            .set(left.ok_or_else(|| io::Error::other("a header is too long"))?);
        Ok(count)
    }
}

#[derive(Deserialize)]
pub(crate) struct Metadata {
    pub name: String,
    pub version: String,
    #[serde(skip)]
    pub dependencies: Vec<Dependency>,
}

#[derive(Deserialize)]
pub(crate) struct Dependency {
    pub name: String,
    #[serde(default)]
    pub version: String,
    #[serde(default)]
    pub repository: String,
}

/// Reads `Chart.yaml`, and the `requirements.yaml` of an older chart.
pub(crate) fn metadata(chart: &Path) -> Result<Metadata, Error> {
    let missing = || Error::Invalid("not a chart: it has no Chart.yaml".into());
    let mut metadata: Metadata = read(chart, "Chart.yaml")?.ok_or_else(missing)?;
    metadata.dependencies = listed(chart, ["requirements.yaml", "Chart.yaml"])?;
    Ok(metadata)
}

/// The versions that `helm dependency update` chose.
pub(crate) fn locked(chart: &Path) -> Result<Vec<Dependency>, Error> {
    listed(chart, ["requirements.lock", "Chart.lock"])
}

fn listed(chart: &Path, files: [&str; 2]) -> Result<Vec<Dependency>, Error> {
    #[derive(Deserialize)]
    struct List {
        dependencies: Option<Vec<Dependency>>,
    }
    for file in files {
        if let Some(found) = read::<List>(chart, file)?.and_then(|list| list.dependencies) {
            return Ok(found);
        }
    }
    Ok(Vec::new())
}

fn read<T: DeserializeOwned>(chart: &Path, name: &str) -> Result<Option<T>, Error> {
    let file = chart.join(name);
    if !file.is_file() {
        return Ok(None);
    }
    if file.metadata()?.len() > MAX_METADATA_BYTES {
        return Err(Error::Invalid(format!("{name} is larger than 1 MiB")));
    }
    let options = serde_saphyr::options! { with_snippet: false };
    serde_saphyr::from_slice_with_options(&fs::read(file)?, options)
        .map_err(|error| Error::Invalid(one_line(&format!("{name}: {}", failure::yaml(&error)))))
}

/// The folders and archives in `charts/` that Helm would load.
pub(crate) fn subcharts(chart: &Path) -> io::Result<Vec<PathBuf>> {
    let folder = chart.join("charts");
    let mut found = Vec::new();
    if folder.is_dir() {
        for entry in fs::read_dir(folder)? {
            let entry = entry?;
            let is_hidden = entry.file_name().to_string_lossy().starts_with(['.', '_']);
            let path = entry.path();
            if !is_hidden
                && (path.is_dir() || path.extension().is_some_and(|extension| extension == "tgz"))
            {
                found.push(path);
            }
        }
    }
    found.sort();
    Ok(found)
}

/// Makes an empty folder in `charts/`. Its name is the same each time, and is none of the author's.
pub(crate) fn new_subchart(chart: &Path) -> io::Result<PathBuf> {
    let parent = chart.join("charts");
    fs::create_dir_all(&parent)?;
    let mut number = fs::read_dir(&parent)?.count();
    loop {
        let folder = parent.join(format!("subchart-{number}"));
        match fs::create_dir(&folder) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => number += 1,
            made => return made.map(|()| folder),
        }
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use flate2::Compression;
    use flate2::write::GzEncoder;
    use tar::EntryType;

    use super::*;

    pub(crate) fn archive(entries: &[(&str, EntryType, &str)]) -> Vec<u8> {
        let mut builder = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
        for (path, kind, content) in entries {
            let mut header = tar::Header::new_gnu();
            header.as_old_mut().name[..path.len()].copy_from_slice(path.as_bytes());
            header.set_entry_type(*kind);
            header.set_size(content.len() as u64);
            header.set_cksum();
            builder.append(&header, content.as_bytes()).unwrap();
        }
        builder.into_inner().unwrap().finish().unwrap()
    }

    #[test]
    fn an_archive_stays_in_its_folder_and_its_budget() {
        let long = "n".repeat(100_000);
        for (entry, spent, cause) in [
            (
                ("c/../../x", EntryType::Regular, ""),
                0,
                "\"c/../../x\" is not a plain file inside",
            ),
            (
                ("/c/x", EntryType::Regular, ""),
                0,
                "not a plain file inside",
            ),
            (
                ("c/x", EntryType::Symlink, ""),
                0,
                "not a plain file inside",
            ),
            (("c/x", EntryType::Link, ""), 0, "not a plain file inside"),
            (
                ("c/x", EntryType::GNULongName, &*long),
                0,
                "a header is too long",
            ),
            (
                ("c/x", EntryType::Regular, "12345"),
                MAX_BYTES - 4,
                "more than 100 MiB",
            ),
        ] {
            let outer = tempfile::tempdir().unwrap();
            let mut budget = Budget {
                bytes: spent,
                files: 0,
            };
            let error =
                unpack(&*archive(&[entry]), &outer.path().join("a/b"), &mut budget).unwrap_err();
            assert!(error.to_string().contains(cause), "{}: {error}", entry.0);
        }
    }
}
