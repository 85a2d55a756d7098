//! Copies a chart for Helm, so that Helm reads only what was checked here.
//!
//! The copy has no links and no archives, and holds its `file://` dependencies.

use std::fs;
use std::path::Path;

use serde_json::Value;

use super::error::Error;
use super::root::Root;
use crate::chart::files::{self, Budget};

const MAX_DEPTH: usize = 10;
/// The dialects that Helm knows. It would download any other.
const DIALECTS: [&str; 6] = [
    "schema",
    "draft-04/schema",
    "draft-06/schema",
    "draft-07/schema",
    "draft/2019-09/schema",
    "draft/2020-12/schema",
];

pub(super) fn chart(root: &Root, path: &str, skip_schema: bool, copy: &Path) -> Result<(), Error> {
    let mut stage = Stage {
        root,
        skip_schema,
        budget: Budget::default(),
    };
    stage.copy(&root.find(path)?, copy, 0)
}

struct Stage<'a> {
    root: &'a Root,
    skip_schema: bool,
    budget: Budget,
}

impl Stage<'_> {
    fn copy(&mut self, origin: &Path, copy: &Path, depth: usize) -> Result<(), Error> {
        if origin.is_file() {
            self.unpack(origin, origin, copy)?;
        } else {
            for file in self
                .root
                .files(origin, |entry| entry.file_name() != ".git")?
            {
                let target = copy.join(file.strip_prefix(origin).unwrap_or(&file));
                let written = self.budget.write(&target, fs::File::open(&file)?);
                written.map_err(|error| self.error_at(origin, error))?;
            }
        }
        self.complete(origin, copy, depth)
    }

    fn unpack(&mut self, origin: &Path, archive: &Path, copy: &Path) -> Result<(), Error> {
        let unpacked = files::unpack(fs::File::open(archive)?, copy, &mut self.budget);
        unpacked.map_err(|error| self.error_at(origin, error))
    }

    /// Checks a copied chart and its subcharts, and adds the dependencies that it lacks.
    fn complete(&mut self, origin: &Path, copy: &Path, depth: usize) -> Result<(), Error> {
        if depth > MAX_DEPTH {
            let problem = format!("charts are nested more than {MAX_DEPTH} deep, or in a loop");
            return Err(Error::at(self.root.name(origin), problem));
        }
        let metadata = files::metadata(copy).map_err(|error| self.error_at(origin, error))?;
        if !self.skip_schema {
            let file = "values.schema.json";
            check_schema(&copy.join(file))
                .map_err(|problem| Error::at(self.root.name(&origin.join(file)), problem))?;
        }
        let mut present = Vec::new();
        for mut subchart in files::subcharts(copy)? {
            let origin = origin.join(subchart.strip_prefix(copy).unwrap_or(&subchart));
            if subchart.is_file() {
                let folder = files::new_subchart(copy)?;
                self.unpack(&origin, &subchart, &folder)?;
                fs::remove_file(std::mem::replace(&mut subchart, folder))?;
            }
            self.complete(&origin, &subchart, depth + 1)?;
            present.extend(files::metadata(&subchart).map(|metadata| metadata.name));
        }
        for dependency in metadata.dependencies {
            if present.contains(&dependency.name) {
                continue;
            }
            let local = dependency.repository.strip_prefix("file://");
            let Some(source) = local.and_then(|path| self.root.resolve(&origin.join(path))) else {
                let place = if local.is_some() {
                    "the checkout"
                } else {
                    "charts/; run `helm dependency build` and commit it"
                };
                let problem = format!("the dependency {:?} is not in {place}", dependency.name);
                return Err(Error::at(
                    self.root.name(&origin.join("Chart.yaml")),
                    problem,
                ));
            };
            self.copy(&source, &files::new_subchart(copy)?, depth + 1)?;
            present.push(dependency.name);
        }
        Ok(())
    }

    fn error_at(&self, origin: &Path, error: files::Error) -> Error {
        match error {
            files::Error::Io(error) => Error::Io(error),
            files::Error::Invalid(problem) => Error::at(self.root.name(origin), problem),
        }
    }
}

#[derive(Debug, thiserror::Error)]
enum SchemaError {
    #[error(transparent)]
    Read(#[from] std::io::Error),
    #[error(transparent)]
    Json(#[from] serde_json::Error),
    #[error("{key} {target} points outside the file, which is not followed")]
    ExternalReference { key: String, target: String },
}

/// Refuses a schema that refers to anything outside itself: Helm would follow that to any URL
/// or file.
fn check_schema(file: &Path) -> Result<(), SchemaError> {
    if !file.is_file() {
        return Ok(());
    }
    let text = fs::read_to_string(file)?;
    let schema: Value = serde_json::from_str(text.trim_start_matches('\u{feff}'))?;
    let mut pending = vec![&schema];
    while let Some(value) = pending.pop() {
        pending.extend(value.as_array().into_iter().flatten());
        for (key, value) in value.as_object().into_iter().flatten() {
            let is_outside = value.as_str().is_some_and(|target| match key.as_str() {
                "$ref" | "$dynamicRef" | "$recursiveRef" => !target.starts_with('#'),
                "$schema" => !is_known_dialect(target),
                _ => false,
            });
            if is_outside {
                let (key, target) = (key.clone(), value.to_string());
                return Err(SchemaError::ExternalReference { key, target });
            }
            pending.push(value);
        }
    }
    Ok(())
}

fn is_known_dialect(url: &str) -> bool {
    let name = url
        .strip_prefix("https://json-schema.org/")
        .or(url.strip_prefix("http://json-schema.org/"));
    name.is_some_and(|name| DIALECTS.contains(&name.strip_suffix('#').unwrap_or(name)))
}
