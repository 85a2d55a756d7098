//! Kubernetes objects to and from YAML or JSON text.

use std::sync::Arc;

use serde_json::Value as Json;
use serde_saphyr::Spanned;
use serde_saphyr::granit_parser::{Event, Parser, Tag};
use serde_saphyr::options::DuplicateKeyPolicy;

use crate::{failure, repeated_keys};

/// The tags that YAML defines and kubectl reads, such as `!!str`.
const STANDARD_TAGS: [&str; 10] = [
    "binary",
    "bool",
    "float",
    "int",
    "map",
    "merge",
    "null",
    "seq",
    "str",
    "timestamp",
];

/// One object, and where it was found.
#[derive(Clone, Debug)]
pub struct Document {
    /// The file's path, or `-`.
    pub source: Arc<str>,
    /// The line on which the object starts, from 1.
    pub line: u64,
    pub object: Json,
}

#[derive(Debug, thiserror::Error)]
#[error("{source_name}: {reason}")]
pub struct ReadError {
    source_name: String,
    reason: String,
}

impl ReadError {
    pub fn new(source: &str, reason: impl ToString) -> Self {
        Self {
            source_name: source.to_owned(),
            reason: reason.to_string(),
        }
    }
}

/// The documents in one file's bytes, read as kubectl reads them: empty
/// documents are dropped, and a list gives its items.
pub fn parse_documents(source: &str, bytes: &[u8]) -> Result<Vec<Document>, ReadError> {
    parse(source, bytes).map(items)
}

/// The documents that are not empty, with lists left whole.
pub fn parse(source: &str, bytes: &[u8]) -> Result<Vec<Document>, ReadError> {
    let (parsed, source): (Vec<_>, Arc<str>) = (parse_into(source, bytes)?, source.into());
    let document = |(line, object)| Document {
        source: source.clone(),
        line,
        object,
    };
    Ok(parsed.into_iter().map(document).collect())
}

/// [`parse`], which hands each document and its line to a `C` as soon as it is read.
pub fn parse_into<C: Default + Extend<(u64, Json)>>(
    source: &str,
    bytes: &[u8],
) -> Result<C, ReadError> {
    if let Some(line) = std::str::from_utf8(bytes).ok().and_then(unquoted_tag_line) {
        let reason = format!(
            "line {line}: quote a value that starts with !, or YAML takes its start for a tag"
        );
        return Err(ReadError::new(source, reason));
    }
    let unreadable = |error| ReadError::new(source, failure::yaml(&error));
    let parsed = deserialize(bytes, DuplicateKeyPolicy::Error).or_else(|_| {
        repeated_keys::check(&String::from_utf8_lossy(bytes))
            .map_err(|repeated| ReadError::new(source, repeated))?;
        deserialize(bytes, DuplicateKeyPolicy::LastWins).map_err(unreadable)
    })?;
    Ok(parsed.0)
}

/// Passes on the documents that are not empty.
#[derive(Default)]
struct Filled<C>(C);

impl<C: Extend<(u64, Json)>> Extend<Spanned<Json>> for Filled<C> {
    fn extend<I: IntoIterator<Item = Spanned<Json>>>(&mut self, documents: I) {
        let filled = documents
            .into_iter()
            .filter(|document| !document.value.is_null());
        self.0
            .extend(filled.map(|document| (document.referenced.line(), document.value)));
    }
}

fn deserialize<C: Default + Extend<(u64, Json)>>(
    bytes: &[u8],
    duplicate_keys: DuplicateKeyPolicy,
) -> Result<Filled<C>, serde_saphyr::Error> {
    // No file has more nodes than a few for each byte, unless aliases multiply them.
    let nodes = bytes.len().saturating_mul(2).max(250_000);
    let options = serde_saphyr::options! {
        legacy_octal_numbers: true,
        with_snippet: false,
        duplicate_keys: duplicate_keys,
        budget: serde_saphyr::budget! {
            max_documents: nodes,
            max_nodes: nodes,
            max_events: nodes.saturating_mul(4),
            max_aliases: nodes,
            max_anchors: nodes,
            max_merge_keys: nodes,
            max_total_scalar_bytes: nodes.max(64 << 20),
            enforce_alias_anchor_ratio: false,
        },
    };
    serde_saphyr::from_bytes_multiple_with_options::<Spanned<Json>, _>(bytes, options)
}

/// The line of the first value that starts with an unquoted `!`. YAML drops that as a tag,
/// and what is left of a negated expression may well compile. The deserializer's own
/// check of tags lets a bare `!` through.
fn unquoted_tag_line(yaml: &str) -> Option<usize> {
    if !yaml.contains('!') {
        return None;
    }
    let is_standard = |tag: &Tag| {
        let name = tag.suffix_in_namespace("tag:yaml.org,2002:");
        name.is_some_and(|name| STANDARD_TAGS.contains(&name.as_ref()))
    };
    for event in Parser::new_from_str(yaml.trim_start_matches('\u{feff}')) {
        match event {
            Ok((
                Event::Scalar(.., Some(tag))
                | Event::SequenceStart(.., Some(tag))
                | Event::MappingStart(.., Some(tag)),
                span,
            )) if !is_standard(&tag) => return Some(span.tag_start().unwrap_or(span.start).line()),
            Ok(_) => {}
            // What follows the supposed tag need not be YAML at all.
            Err(error) => {
                let line = error.marker().line();
                let text = yaml.lines().nth(line.checked_sub(1)?)?;
                return text.split_once(": ")?.1.starts_with('!').then_some(line);
            }
        }
    }
    None
}

/// Puts the items of each list in its place.
pub fn items(documents: Vec<Document>) -> Vec<Document> {
    let mut found = Vec::new();
    for Document {
        source,
        line,
        object,
    } in documents
    {
        flatten(object, &mut |object| {
            let source = source.clone();
            found.push(Document {
                source,
                line,
                object,
            });
        });
    }
    found
}

fn flatten(mut object: Json, emit: &mut impl FnMut(Json)) {
    if object.is_null() {
        return;
    }
    let item_kind = object["kind"]
        .as_str()
        .and_then(|kind| kind.strip_suffix("List"))
        .map(str::to_owned);
    let api_version = object["apiVersion"].clone();
    match (item_kind, object.get_mut("items")) {
        (Some(kind), Some(items)) if items.is_array() || items.is_null() => {
            for mut item in items.as_array_mut().map(std::mem::take).unwrap_or_default() {
                // The API server leaves the type out of a typed list's items.
                if let Some(fields) = item.as_object_mut().filter(|_| !kind.is_empty()) {
                    fields.entry("kind").or_insert_with(|| kind.clone().into());
                    fields
                        .entry("apiVersion")
                        .or_insert_with(|| api_version.clone());
                }
                flatten(item, emit);
            }
        }
        _ => emit(object),
    }
}

/// Objects as one YAML stream.
pub fn to_yaml(objects: &[Json]) -> Result<String, serde_saphyr::ser::Error> {
    let documents: Result<Vec<_>, _> = objects.iter().map(serde_saphyr::to_string).collect();
    Ok(documents?.join("---\n"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn objects(text: &str) -> Vec<Json> {
        let documents = parse_documents("a.yaml", text.as_bytes()).unwrap();
        documents
            .into_iter()
            .map(|document| document.object)
            .collect()
    }

    #[test]
    fn a_file_as_people_save_it_reads_like_a_clean_one() {
        let saved = "\u{feff}# comment\r\n---\r\n---\r\nkind: A\r\nmode: 0644\r\n---\r\n# end\r\n";
        assert_eq!(objects(saved), [json!({"kind": "A", "mode": 420})]);
    }

    #[test]
    fn lists_give_their_items() {
        let lists = "{kind: List, items: [{kind: A}, {kind: List, items: null}]}\n---\n\
                     {apiVersion: v1, kind: PodList, items: [{}]}\n---\n{kind: AllowList}";
        let pod = json!({"apiVersion": "v1", "kind": "Pod"});
        assert_eq!(
            objects(lists),
            [json!({"kind": "A"}), pod, json!({"kind": "AllowList"})]
        );
    }

    #[test]
    fn documents_know_their_line_and_may_be_many() {
        let documents = parse_documents("-", "---\nkind: A\n".repeat(3000).as_bytes()).unwrap();
        assert_eq!((documents.len(), documents[1].line), (3000, 4));
    }

    #[test]
    fn a_repeated_key_keeps_its_last_value_in_a_manifest_only() {
        let labels = "metadata: {labels: {team: a, team: b}}";
        let pod =
            format!("{{apiVersion: v1, kind: Pod, {labels}, spec: {{a: 1}}, spec: {{b: 2}}}}");
        let read = json!({"apiVersion": "v1", "kind": "Pod",
            "metadata": {"labels": {"team": "b"}}, "spec": {"b": 2}});
        assert_eq!(objects(&pod)[0], read);
        assert_eq!(
            objects(&format!("cases: [{{object: {pod}}}]"))[0]["cases"][0]["object"],
            read
        );
        let gate = "apiVersion: kardinal.io/v1alpha1\nkind: PolicyGate\n";
        assert_eq!(
            objects(&format!("{gate}{labels}"))[0]["metadata"],
            read["metadata"]
        );
        for (text, key) in [
            (format!("{gate}spec: {{expression: a, expression: b}}"), "expression"),
            (format!("{gate}metadata: {{labels: {{a: b}}, labels: {{}}}}"), "labels"),
            (
                format!("{gate}metadata: {{labels: {{a: b, a: b, kardinal.io/scope: org, kardinal.io/scope: team}}}}"),
                "kardinal.io/scope",
            ),
            (format!("{gate}apiVersion: v1\nkind: Pod"), "apiVersion"),
            ("apiVersion: v1\nkind: List\nitems: [{apiVersion: tidegate.io/v1alpha1, kind: A, spec: 1, spec: 2}]".into(), "spec"),
            ("policies: []\ncases: []\ncases: []".into(), "cases"),
        ] {
            let error = parse_documents("a.yaml", text.as_bytes()).unwrap_err().to_string();
            assert!(error.contains(&format!("line 3: the key {key:?} is repeated")), "{error}");
        }
    }

    #[test]
    fn an_error_names_the_file_and_line() {
        let error = parse_documents("a.yaml", b"kind: A\nkind: B\n")
            .unwrap_err()
            .to_string();
        assert!(
            error.starts_with("a.yaml: ") && error.contains("line 2"),
            "{error}"
        );
    }
}
