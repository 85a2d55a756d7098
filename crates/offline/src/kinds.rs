//! What is known of a kind without asking a cluster: its schema.

use std::sync::LazyLock;

use serde::Deserialize;
use serde_json::{Map, Value as Json};

use tidegate_api::Invalid;

/// The groups whose every kind is in [`BUILT_IN`].
const WHOLE_GROUPS: [&str; 3] = ["", "apps", "batch"];

/// Written by `examples/kind_schemas.rs`.
const GENERATED: &str = include_str!("kinds.json");

static BUILT_IN: LazyLock<BuiltIn> =
    LazyLock::new(|| serde_json::from_str(GENERATED).unwrap_or_default());

#[derive(Default, Deserialize)]
#[serde(bound(deserialize = "'de: 'static"))]
struct BuiltIn {
    kinds: Vec<Kind>,
    /// The named types that the kinds' schemas refer to.
    types: Map<String, Json>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Kind {
    name: &'static str,
    group: &'static str,
    api_version: &'static str,
    pub schema: Json,
}

/// The JSON Schema of a built-in type, by its full name.
pub(crate) fn named_type(name: &str) -> Option<&'static Json> {
    BUILT_IN.types.get(name)
}

impl Kind {
    /// Looks a kind up among those whose schema is known.
    ///
    /// No gate would match a misspelt workload, so a kind or version that no
    /// cluster can serve is an error.
    pub(crate) fn find(api_version: &str, name: &str) -> Result<Option<&'static Self>, Invalid> {
        let mut same_name = BUILT_IN.kinds.iter().filter(|kind| kind.name == name);
        if let Some(kind) = same_name
            .clone()
            .find(|kind| kind.api_version == api_version)
        {
            return Ok(Some(kind));
        }
        let group = group_of(api_version);
        let is_custom = group.contains('.');
        let misplaced = |kind: &&Self| match WHOLE_GROUPS.contains(&kind.group) {
            true => !is_custom,
            false => WHOLE_GROUPS.contains(&group),
        };
        if let Some(kind) = same_name.rfind(misplaced) {
            let reason = format!("a {name} has {}, not {api_version}", kind.api_version);
            return Err(Invalid::new("apiVersion", reason));
        }
        if WHOLE_GROUPS.contains(&group) {
            let hint = did_you_mean(name, BUILT_IN.kinds.iter().map(|kind| kind.name));
            let reason = format!("{api_version} has no kind {name}{hint}");
            return Err(Invalid::new("kind", reason));
        }
        Ok(None)
    }
}

pub(crate) fn group_of(api_version: &str) -> &str {
    api_version.split_once('/').map_or("", |(group, _)| group)
}

/// The end of a message that suggests the nearest of `known`, or nothing.
pub fn did_you_mean<'a>(word: &str, known: impl Iterator<Item = &'a str>) -> String {
    const MOST_EDITS: usize = 2;
    let word = word.to_lowercase();
    known
        .filter(|candidate| candidate.len().abs_diff(word.len()) <= MOST_EDITS)
        .map(|candidate| {
            (
                strsim::osa_distance(&word, &candidate.to_lowercase()),
                candidate,
            )
        })
        .min()
        .filter(|(edits, _)| *edits <= MOST_EDITS)
        .map_or_else(String::new, |(_, nearest)| {
            format!("; did you mean {nearest}?")
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_generated_schemas_are_of_the_k8s_openapi_in_use() {
        let generated: Json = serde_json::from_str(GENERATED).unwrap();
        let source = generated["source"].as_str().unwrap();
        let mut manifest = include_str!("../../../Cargo.toml").lines();
        assert!(
            manifest.any(|line| line == source),
            "kinds.json is stale; run examples/kind_schemas.rs"
        );
        assert!(Kind::find("apps/v1", "Deployment").unwrap().is_some());
    }
}
