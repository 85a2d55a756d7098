//! The objects under `-f`, of which there may be very many.

use std::path::PathBuf;

use anyhow::Context;
use serde_json::json;

use super::inputs::display_paths;
use super::suite::Suite;
use tidegate_api::documents::{Document, ReadError};
use tidegate_runtime::facts::Packed;

#[derive(Clone, Default)]
pub(super) struct Manifests {
    /// Of each object, what must be known before the first is judged.
    pub outlines: Vec<Document>,
    packed: Packed,
}

impl Manifests {
    pub(super) fn read(paths: &[PathBuf]) -> anyhow::Result<Self> {
        let nothing = || format!("found no object in {}", display_paths(paths));
        let packed = Packed::read(paths)?.with_context(nothing)?;
        let (mut outlines, mut has_tests) = (Vec::new(), false);
        for document in packed.clone().into_documents() {
            match document? {
                document if is_test(&document) => has_tests = true,
                document => outlines.push(outline(document)),
            }
        }
        anyhow::ensure!(!has_tests || !outlines.is_empty(), nothing());
        Ok(Self { outlines, packed })
    }

    /// The outlines, and the same objects whole.
    pub(super) fn into_parts(
        self,
    ) -> (
        Vec<Document>,
        impl Iterator<Item = Result<Document, ReadError>>,
    ) {
        let whole = self.packed.into_documents();
        (
            self.outlines,
            whole.filter(|document| !document.as_ref().is_ok_and(is_test)),
        )
    }
}

fn is_test(document: &Document) -> bool {
    Suite::is_test_file(&document.source, &document.object)
}

/// An object's identity. A definition or a Namespace stays whole, since it bears on the others.
fn outline(mut document: Document) -> Document {
    let object = &document.object;
    if object["kind"]
        .as_str()
        .is_some_and(|kind| !matches!(kind, "CustomResourceDefinition" | "Namespace"))
    {
        let metadata = &object["metadata"];
        document.object = json!({"apiVersion": object["apiVersion"], "kind": object["kind"], "metadata": {
            "name": metadata["name"], "generateName": metadata["generateName"], "namespace": metadata["namespace"],
        }});
    }
    document
}
