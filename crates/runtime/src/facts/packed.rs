//! Manifests kept compressed, to be read one at a time. As a tree, each takes ten times its size.

use std::io::{self, BufRead, BufReader, Cursor, Write};
use std::path::PathBuf;
use std::sync::Arc;

use flate2::Compression;
use flate2::bufread::DeflateDecoder;
use flate2::write::DeflateEncoder;
use serde_json::Value as Json;

use super::documents::{files, read};
use tidegate_api::documents::{Document, ReadError, items, parse_into};

/// For each file, its name and its documents as lines of JSON.
#[derive(Clone, Default)]
pub struct Packed(Vec<(Arc<str>, Arc<[u8]>)>);

impl Packed {
    /// Reads what [`documents`](super::documents()) does. It is `None` when the input holds no
    /// document at all, as when the command before a pipe failed. An empty `List` is one.
    pub fn read(paths: &[PathBuf]) -> Result<Option<Self>, ReadError> {
        let mut packed = Vec::new();
        for path in paths {
            for file in files(path)? {
                let source = file.to_string_lossy();
                let failed = |error| ReadError::new(&source, error);
                let Packer(lines) = parse_into(&source, &read(&file).map_err(failed)?)?;
                if let Some(lines) = lines {
                    let bytes = lines.and_then(DeflateEncoder::finish).map_err(failed)?;
                    packed.push((source.into(), bytes.into()));
                }
            }
        }
        Ok((!packed.is_empty()).then_some(Self(packed)))
    }

    /// The objects in order, with each list's items in its place.
    pub fn into_documents(self) -> impl Iterator<Item = Result<Document, ReadError>> {
        self.0.into_iter().flat_map(|(source, bytes)| {
            let lines = BufReader::new(DeflateDecoder::new(Cursor::new(bytes))).lines();
            lines.flat_map(move |line| match unpack(&source, line) {
                Ok(document) => items(vec![document]).into_iter().map(Ok).collect(),
                Err(error) => vec![Err(ReadError::new(&source, error))],
            })
        })
    }
}

fn unpack(source: &Arc<str>, text: io::Result<String>) -> io::Result<Document> {
    let (line, object) = serde_json::from_str(&text?)?;
    Ok(Document {
        source: source.clone(),
        line,
        object,
    })
}

/// Empty until the first document, and an error from the first failure on.
#[derive(Default)]
struct Packer(Option<io::Result<DeflateEncoder<Vec<u8>>>>);

impl Extend<(u64, Json)> for Packer {
    fn extend<I: IntoIterator<Item = (u64, Json)>>(&mut self, documents: I) {
        for document in documents {
            let new = || Ok(DeflateEncoder::new(Vec::new(), Compression::fast()));
            self.0 = Some(self.0.take().unwrap_or_else(new).and_then(|mut lines| {
                lines.write_all(&serde_json::to_vec(&document)?)?;
                lines.write_all(b"\n")?;
                Ok(lines)
            }));
        }
    }
}
