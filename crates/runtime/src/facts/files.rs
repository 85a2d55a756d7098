//! A snapshot from files, checked as admission would check each object.

use std::path::PathBuf;
use std::sync::Arc;

use serde_json::{Value as Json, json};

use super::documents::documents;
use tidegate_api::documents::{Document, ReadError};
use tidegate_api::kardinal::{FeedStatus, MetricCheckStatus};
use tidegate_api::tidegate::HttpCheckStatus;
use tidegate_api::{self as api, Invalid, keys};
use tidegate_policy::{Fact, FactKind, NoEffect, Settings, Snapshot, review_fact, review_gate};

/// Kinds of ours whose names other projects use too.
const SHARED_NAMES: [&str; 2] = ["Bundle", "Pipeline"];

#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    #[error(transparent)]
    Read(#[from] ReadError),
    #[error("{location}: {invalid}")]
    Invalid { location: String, invalid: Invalid },
}

pub struct Loaded {
    pub snapshot: Snapshot,
    /// Admission's warnings, and the objects that were of no use, each with its file.
    pub warnings: Vec<String>,
}

/// Reads a server's gates and facts from files, as [`load_documents`] does. But a gate that has no
/// effect is only a warning, so that it cannot keep the server from starting.
pub fn load(paths: &[PathBuf], settings: Arc<Settings>) -> Result<Loaded, LoadError> {
    add_all(documents(paths)?, Snapshot::new(settings), "default", false)
}

/// Adds `documents` to `snapshot`. Of two objects of the same name, the later stays.
///
/// An object without a namespace goes where it takes effect: a gate into the
/// first policy namespace unless it says that it is a team's, a metric, check or evaluation there and
/// into `namespace`, and anything else into `namespace`.
pub fn load_documents(
    documents: Vec<Document>,
    snapshot: Snapshot,
    namespace: &str,
) -> Result<Loaded, LoadError> {
    add_all(documents, snapshot, namespace, true)
}

fn add_all(
    documents: Vec<Document>,
    mut snapshot: Snapshot,
    namespace: &str,
    needs_effect: bool,
) -> Result<Loaded, LoadError> {
    let mut warnings = Vec::new();
    for Document {
        source,
        line,
        object,
    } in documents
    {
        // A folder of gates may hold their test files, which are no objects.
        if object["kind"].is_null() && object["cases"].is_array() {
            continue;
        }
        let words = [&object["kind"], &object["metadata"]["name"]].map(Json::as_str);
        let words: Vec<_> = words.into_iter().flatten().collect();
        let location = format!("{source}:{line}: {}", words.join(" "));
        let location = location.trim_end_matches([':', ' ']).to_owned();
        match add(&mut snapshot, object, namespace, needs_effect) {
            Ok(found) => {
                warnings.extend(found.iter().map(|warning| format!("{location}: {warning}")))
            }
            Err(invalid) => return Err(LoadError::Invalid { location, invalid }),
        }
    }
    Ok(Loaded { snapshot, warnings })
}

fn add(
    snapshot: &mut Snapshot,
    mut object: Json,
    namespace: &str,
    needs_effect: bool,
) -> Result<Vec<String>, Invalid> {
    let Some(kind) = fact_kind(&object)? else {
        return Ok(vec!["ignored: gates do not read this kind".to_owned()]);
    };
    if object["metadata"]["name"]
        .as_str()
        .is_none_or(str::is_empty)
    {
        return Err(Invalid::new("metadata.name", "is required"));
    }
    let resource = kind.resource();
    let checked = api::check_stored(&resource.group, &resource.kind, &object);
    let mut warnings = checked.transpose()?.unwrap_or_default();
    if kind == FactKind::Namespace {
        api::parse::<k8s_openapi::api::core::v1::Namespace>(&object)?;
    }
    // Admission lets unknown fields of a status through, but here a person wrote it.
    if kind == FactKind::Metric
        && object["status"].is_object()
        && let Err(invalid) = api::parse::<MetricCheckStatus>(&object["status"])
    {
        let invalid = invalid.under("status");
        warnings.push(format!("{invalid}; gates read result and lastValue"));
    }
    if kind == FactKind::HttpCheck
        && object["status"].is_object()
        && let Err(invalid) = api::parse::<HttpCheckStatus>(&object["status"])
    {
        let invalid = invalid.under("status");
        warnings.push(format!("{invalid}; gates read passed and value"));
    }
    if kind == FactKind::Window && object["status"]["feed"].is_object() {
        let feed = api::parse::<FeedStatus>(&object["status"]["feed"]);
        feed.map_err(|invalid| invalid.under("status.feed"))?;
    }
    review_fact(kind, &object)?;
    for target in namespaces_of(kind, &object, snapshot.settings(), namespace) {
        // Offline, an override counts until its expiry, whenever it was created.
        if kind == FactKind::Override {
            json_patch::merge(
                &mut object,
                &json!({"metadata": {"creationTimestamp": null}}),
            );
        }
        json_patch::merge(&mut object, &json!({"metadata": {"namespace": target}}));
        if kind == FactKind::Gate {
            warnings.extend(review_gate(&object, snapshot.settings())?);
        }
        if kind == FactKind::Approval && object["spec"]["user"].is_null() {
            return Err(Invalid::new(
                "spec.user",
                "is required in a file, where admission cannot set it",
            ));
        }
        let fact = Fact::new(kind, &object, snapshot.settings())?;
        // A file's runs count as watched, however long ago it was saved.
        if !fact.is_heartbeat() {
            snapshot.insert(fact);
        }
        // Files do not tell an install's modules, and a gate with a UID is stored already.
        if needs_effect
            && kind == FactKind::Gate
            && object["metadata"]["uid"].is_null()
            && let Some(gate) = snapshot.gate(&target, api::json::text(&object["metadata"]["name"]))
            && let Err(NoEffect::InAnyInstall(cause)) = gate.reach(snapshot.settings())
        {
            return Err(cause);
        }
    }
    Ok(warnings)
}

/// The kind of fact that an object is, if gates read it. A misspelt kind or version in one of our
/// own groups is an error, since skipping it would drop a gate.
fn fact_kind(object: &Json) -> Result<Option<FactKind>, Invalid> {
    let text = |field| {
        object[field]
            .as_str()
            .ok_or_else(|| Invalid::new(field, "is required"))
    };
    let (kind, api_version) = (text("kind")?, text("apiVersion")?);
    let group = api_version.split_once('/').map_or("", |(group, _)| group);
    let is_ours = [api::kardinal::GROUP, api::tidegate::GROUP].contains(&group);
    let is_older_keptn = |known: &str| known == group && group.ends_with(".keptn.sh");
    for known in FactKind::ALL {
        let resource = known.resource();
        if resource.kind == kind
            && (resource.api_version == api_version || is_older_keptn(&resource.group))
        {
            return Ok(Some(known));
        } else if resource.kind == kind && (is_ours || !SHARED_NAMES.contains(&kind)) {
            let reason = format!("a {kind} has {}, not {api_version}", resource.api_version);
            return Err(Invalid::new("apiVersion", reason));
        }
    }
    if is_ours && api::check(group, kind, object, None).is_none() {
        return Err(Invalid::new(
            "kind",
            format!("{api_version} has no kind {kind}"),
        ));
    }
    Ok(None)
}

/// The namespaces that an object from a file is put in. See [`load_documents`].
fn namespaces_of(
    kind: FactKind,
    object: &Json,
    settings: &Settings,
    namespace: &str,
) -> Vec<String> {
    let org = settings
        .policy_namespaces
        .first()
        .map_or(namespace, String::as_str);
    let metadata = &object["metadata"];
    let namespaces = match (
        kind,
        metadata["namespace"].as_str().filter(|own| !own.is_empty()),
    ) {
        _ if !kind.is_namespaced() => vec![""],
        (_, Some(own)) => vec![own],
        (FactKind::Gate, None) if metadata["labels"][keys::SCOPE] != "team" => vec![org],
        (
            FactKind::Metric | FactKind::HttpCheck | FactKind::Evaluation | FactKind::KeptnMetric,
            None,
        ) => {
            vec![org, namespace]
        }
        (_, None) => vec![namespace],
    };
    namespaces.into_iter().map(str::to_owned).collect()
}
