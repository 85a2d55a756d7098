//! A snapshot from files, checked as admission would check each object.

use std::path::PathBuf;
use std::sync::Arc;

use serde_json::{Value as Json, json};

use super::documents::documents;
use tidegate_api::documents::{Document, ReadError};
use tidegate_api::kardinal::{FeedStatus, MetricCheckStatus};
use tidegate_api::tidegate::HttpCheckStatus;
use tidegate_api::{self as api, Invalid, keys};
use tidegate_policy::images::{STATED_KIND, Stated};
use tidegate_policy::{
    Fact, FactKind, Gate, NoEffect, Schemas, Settings, Snapshot, review_exception, review_fact,
    review_gate,
};

const DEFINITION: &str = "CustomResourceDefinition";

/// Kinds of ours whose names other projects use too.
const SHARED_NAMES: [&str; 2] = ["Bundle", "Pipeline"];

#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    #[error(transparent)]
    Read(#[from] ReadError),
    #[error("{location}: {invalid}")]
    Invalid { location: String, invalid: Invalid },
}

/// Which faults of a new gate are errors, and not only warnings.
#[derive(Clone, Copy, PartialEq)]
pub enum Strictness {
    Lenient,
    /// That it can have no effect.
    AllowUnknownFields,
    /// That too, and a field that its kinds do not have.
    Strict,
}

pub struct Loaded {
    pub snapshot: Snapshot,
    /// Admission's warnings, and the objects that were of no use, each with its file.
    pub warnings: Vec<String>,
}

/// Reads a server's gates and facts from files, as [`load_documents`] does. But a gate that has no
/// effect is only a warning, so that it cannot keep the server from starting.
pub fn load(paths: &[PathBuf], settings: Arc<Settings>) -> Result<Loaded, LoadError> {
    load_with(
        documents(paths)?,
        Snapshot::new(settings),
        "default",
        Strictness::Lenient,
    )
}

/// Adds `documents` to `snapshot`. Of two objects of the same name, the later stays.
///
/// An object without a namespace goes where it takes effect: a trust, an exception or a gate into the
/// first policy namespace, unless the gate says that it is a team's, a metric, check or evaluation there and
/// into `namespace`, and anything else into `namespace`.
pub fn load_documents(
    documents: Vec<Document>,
    snapshot: Snapshot,
    namespace: &str,
) -> Result<Loaded, LoadError> {
    load_with(documents, snapshot, namespace, Strictness::Strict)
}

/// [`load_documents`], refusing only what `strictness` says.
pub fn load_with(
    mut documents: Vec<Document>,
    mut snapshot: Snapshot,
    namespace: &str,
    strictness: Strictness,
) -> Result<Loaded, LoadError> {
    let mut warnings = Vec::new();
    // A gate is checked against the definitions, and an exception against the gates.
    documents.sort_by_key(|document| match document.object["kind"].as_str() {
        Some(DEFINITION) => 0,
        Some("GateException") => 2,
        _ => 1,
    });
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
        match add(&mut snapshot, object, namespace, strictness) {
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
    strictness: Strictness,
) -> Result<Vec<String>, Invalid> {
    if object["kind"] == DEFINITION {
        snapshot.add_schemas(Schemas::of_definition(&object));
        return Ok(Vec::new());
    } else if object["kind"] == STATED_KIND {
        snapshot.state_image(Stated::new(&object)?);
        return Ok(Vec::new());
    }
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
    if kind == FactKind::ImageTrust {
        tidegate_images::check_trust(&object)?;
    }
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
        if kind == FactKind::Exception {
            warnings.extend(review_exception(&object, snapshot, None)?);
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
        if let (FactKind::Gate, Some(gate)) = (
            kind,
            snapshot.gate(&target, api::json::text(&object["metadata"]["name"])),
        ) {
            // A gate with a UID is stored already.
            let is_stored = !object["metadata"]["uid"].is_null();
            warnings.extend(check_gate(
                gate,
                snapshot,
                if is_stored {
                    Strictness::Lenient
                } else {
                    strictness
                },
            )?);
        }
    }
    Ok(warnings)
}

fn check_gate(
    gate: &Gate,
    snapshot: &Snapshot,
    strictness: Strictness,
) -> Result<Vec<String>, Invalid> {
    // Files do not tell an install's modules.
    if let Err(NoEffect::InAnyInstall(cause)) = gate.reach(snapshot.settings())
        && strictness != Strictness::Lenient
    {
        return Err(cause);
    }
    let typos = gate.typos(snapshot);
    match typos
        .first()
        .filter(|_| strictness == Strictness::Strict && !gate.is_imported)
    {
        Some(typo) => Err(typo.refusal()),
        None => Ok(typos.iter().map(|typo| typo.invalid.to_string()).collect()),
    }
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
        (FactKind::Exception | FactKind::ImageTrust, None) => vec![org],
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
