//! Parses manifests into objects, within the limits on their size and number.

use serde_json::Value;

use super::error::Error;
use tidegate_api::documents::Document;
use tidegate_api::json::text;
use tidegate_clients::program::one_line;

const MAX_BYTES: u64 = 32 << 20;
pub const MAX_OBJECTS: usize = 5_000;

/// The objects in one file's bytes. `source` names the file in errors.
pub fn parse(source: &str, bytes: &[u8]) -> Result<Vec<Value>, Error> {
    check_size(source, bytes.len() as u64)?;
    let documents = tidegate_api::documents::parse_documents(source, bytes);
    objects(documents.map_err(|error| Error::Invalid(one_line(&error.to_string())))?)
}

pub(super) fn objects(documents: Vec<Document>) -> Result<Vec<Value>, Error> {
    check_count(documents.len())?;
    let checked = documents
        .into_iter()
        .map(|document| match missing_field(&document.object) {
            Some(problem) => Err(Error::at(
                document.source,
                format!("line {}: {problem}", document.line),
            )),
            None => Ok(document.object),
        });
    checked.collect()
}

/// Says which of the fields that identify an object the document lacks, if any.
pub(super) fn missing_field(object: &Value) -> Option<String> {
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

pub(super) fn check_size(source: &str, bytes: u64) -> Result<(), Error> {
    if bytes > MAX_BYTES {
        return Err(Error::at(
            source,
            format!("more than {} MiB of manifests", MAX_BYTES >> 20),
        ));
    }
    Ok(())
}

pub(super) fn check_count(count: usize) -> Result<(), Error> {
    if count > MAX_OBJECTS {
        return Err(Error::Invalid(format!("more than {MAX_OBJECTS} objects")));
    }
    Ok(())
}
