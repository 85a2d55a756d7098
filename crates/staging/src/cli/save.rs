//! Writes routes into a manifest, and leaves the rest of its file as it is.

use std::fs;
use std::io::Write;
use std::path::Path;

use anyhow::{Context, bail, ensure};
use serde_json::json;
use tempfile::NamedTempFile;

use tidegate_api::kindling::Route;
use tidegate_delivery::edit::Document;

pub(super) fn routes(
    file: &Path,
    namespace: &str,
    name: &str,
    routes: &[Route],
) -> anyhow::Result<()> {
    // A link stays a link.
    let file = file.canonicalize()?;
    let old = fs::read_to_string(&file)?;
    let new = edited(&old, namespace, name, routes)?;
    if new != old.as_bytes() {
        let mut draft = NamedTempFile::new_in(file.parent().context("it is in no folder")?)?;
        draft.write_all(&new)?;
        (draft.as_file()).set_permissions(file.metadata()?.permissions())?;
        draft.persist(&file)?;
    }
    Ok(())
}

fn edited(text: &str, namespace: &str, name: &str, routes: &[Route]) -> anyhow::Result<Vec<u8>> {
    let documents = split(text).into_iter().enumerate().map(|(index, text)| {
        Document::parse(text.as_bytes()).with_context(|| format!("document {}", index + 1))
    });
    let mut documents = documents.collect::<anyhow::Result<Vec<_>>>()?;
    let mut matching = documents.iter_mut().filter(|document| {
        let (object, metadata) = (document.value(), &document.value()["metadata"]);
        let is_here = metadata["namespace"].is_null() || metadata["namespace"] == namespace;
        object["kind"] == "DevStagingEnvironment" && metadata["name"] == name && is_here
    });
    let document = match (matching.next(), matching.next()) {
        (Some(document), None) => document,
        (None, _) => bail!("it has no DevStagingEnvironment {name} for the namespace {namespace}"),
        (Some(_), Some(_)) => bail!("it has the DevStagingEnvironment {name} twice"),
    };
    let has_ingress = document.value()["spec"]["ingress"].is_object();
    ensure!(has_ingress, "its {name} has no spec.ingress");
    let routes = Vec::from_iter(routes.iter().map(|route| json!(route)));
    document.set_list(&["spec", "ingress", "routes"], "path", &routes)?;
    Ok(documents
        .into_iter()
        .flat_map(Document::into_bytes)
        .collect())
}

/// Cuts before each `---` that starts a line, which in YAML can only start a document.
fn split(text: &str) -> Vec<&str> {
    let (mut documents, mut start) = (Vec::new(), 0);
    for (at, marker) in text.match_indices("\n---") {
        if (text[at + marker.len()..].chars().next()).is_none_or(char::is_whitespace) {
            documents.push(&text[start..=at]);
            start = at + 1;
        }
    }
    documents.push(&text[start..]);
    documents
}
