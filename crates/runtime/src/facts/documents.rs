//! Reads Kubernetes objects from YAML or JSON: files, folders and standard input.

use std::io::Read;
use std::path::{Path, PathBuf};

use encoding_rs_io::DecodeReaderBytesBuilder;
use walkdir::WalkDir;

use tidegate_api::documents::{Document, ReadError, items, parse};

const MAX_FILE_BYTES: u64 = 256 << 20;

/// Every document under `paths`, in order. A folder gives its `.yaml`, `.yml` and
/// `.json` files by name, leaving out hidden entries such as a mounted
/// ConfigMap's second copy of itself.
pub fn documents(paths: &[PathBuf]) -> Result<Vec<Document>, ReadError> {
    Ok(manifests(paths)?.unwrap_or_default())
}

/// Like [`documents`], but `None` when the input holds no document at all, as when the command
/// before a pipe failed. An empty `List` gives an empty vector.
pub fn manifests(paths: &[PathBuf]) -> Result<Option<Vec<Document>>, ReadError> {
    let mut found = Vec::new();
    for path in paths {
        for file in files(path)? {
            let source = file.to_string_lossy();
            let bytes = read(&file).map_err(|error| ReadError::new(&source, error))?;
            found.extend(parse(&source, &bytes)?);
        }
    }
    Ok((!found.is_empty()).then(|| items(found)))
}

pub(super) fn files(path: &Path) -> Result<Vec<PathBuf>, ReadError> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let visible = |entry: &walkdir::DirEntry| {
        entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".")
    };
    let mut files = Vec::new();
    let walk = WalkDir::new(path).follow_links(true).sort_by_file_name();
    for entry in walk.into_iter().filter_entry(visible) {
        let entry = entry.map_err(|error| ReadError::new(&path.to_string_lossy(), error))?;
        let extension = entry.path().extension().unwrap_or_default();
        let known = ["yaml", "yml", "json"]
            .iter()
            .any(|known| extension.eq_ignore_ascii_case(known));
        if known && entry.file_type().is_file() {
            files.push(entry.into_path());
        }
    }
    Ok(files)
}

pub(super) fn read(path: &Path) -> std::io::Result<Vec<u8>> {
    let reader: Box<dyn Read> = match path.to_str() {
        Some("-") => Box::new(std::io::stdin()),
        _ => Box::new(std::fs::File::open(path)?),
    };
    // PowerShell's `>` writes UTF-16, which kubectl reads too.
    let reader = DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .build(reader);
    let size = path
        .metadata()
        .map_or(0, |file| file.len().min(MAX_FILE_BYTES));
    let mut bytes = Vec::with_capacity(size as usize);
    if reader.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_FILE_BYTES {
        let limit = MAX_FILE_BYTES >> 20;
        return Err(std::io::Error::other(format!(
            "larger than the limit of {limit} MiB"
        )));
    }
    Ok(bytes)
}
