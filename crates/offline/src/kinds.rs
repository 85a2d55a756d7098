//! What is known of a kind without asking a cluster: its schema.

use serde_json::Value as Json;
use tidegate_api::Invalid;
use tidegate_policy::{KindSchema, Schemas};

/// The groups whose every kind is in the built-in schemas.
const WHOLE_GROUPS: [&str; 3] = ["", "apps", "batch"];

/// The JSON Schema of a built-in type, by its full name.
pub(crate) fn named_type(name: &str) -> Option<&'static Json> {
    Schemas::built_in().types.get(name)
}

/// Looks a kind up among those whose schema is known.
///
/// No gate would match a misspelt workload, so a kind or version that no
/// cluster can serve is an error.
pub(crate) fn find(api_version: &str, name: &str) -> Result<Option<&'static KindSchema>, Invalid> {
    let mut same_name = Schemas::built_in()
        .kinds
        .iter()
        .filter(|kind| kind.name == name);
    if let Some(kind) = same_name
        .clone()
        .find(|kind| kind.api_version == api_version)
    {
        return Ok(Some(kind));
    }
    let group = group_of(api_version);
    let is_custom = group.contains('.');
    let misplaced = |kind: &&KindSchema| match WHOLE_GROUPS.contains(&&*kind.group) {
        true => !is_custom,
        false => WHOLE_GROUPS.contains(&group),
    };
    if let Some(kind) = same_name.rfind(misplaced) {
        let reason = format!("a {name} has {}, not {api_version}", kind.api_version);
        return Err(Invalid::new("apiVersion", reason));
    }
    if WHOLE_GROUPS.contains(&group) {
        let hint = did_you_mean(
            name,
            Schemas::built_in().kinds.iter().map(|kind| &*kind.name),
        );
        let reason = format!("{api_version} has no kind {name}{hint}");
        return Err(Invalid::new("kind", reason));
    }
    Ok(None)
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
