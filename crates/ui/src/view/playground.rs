//! `tidegate explain` on pasted text.

use std::collections::HashMap;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value as Json, json};

use super::forecast;
use tidegate_api::documents::{Document, ReadError};
use tidegate_offline::explanation::Explanation;
use tidegate_offline::{self as offline, DryRun, Manifest, ObjectError, Scopes};
use tidegate_policy::{Snapshot, User};
use tidegate_runtime::facts::{self, LoadError};

pub(crate) const MAX_REQUEST_BYTES: usize = 256 << 10;
/// YAML's aliases can make much of little.
const MAX_EXPANDED_BYTES: usize = 1 << 20;
const MAX_MANIFESTS: usize = 10;
const MAX_POLICIES: usize = 50;
/// Explaining a gate evaluates it afresh, with a budget of its own.
const MAX_RESULTS: usize = 100;
const VALUE_CHARS: usize = 2000;
const NAMESPACE: &str = "default";

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Input {
    pub manifest: String,
    pub gates: String,
    pub at: Option<Timestamp>,
    pub environment: String,
    /// The caller when empty.
    pub user: String,
    /// The user's, with commas between them.
    pub groups: String,
    /// Whether the cluster's gates and facts count too.
    pub cluster: bool,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error("manifest: paste an object to judge")]
    NoManifest,
    #[error("gates: paste a PolicyGate, or use the cluster's")]
    NoGate,
    #[error("{field}: holds more than the limit of {limit} objects")]
    TooManyObjects { field: &'static str, limit: usize },
    #[error("{field}: its aliases expand to more than the limit of 1 MiB")]
    TooLarge { field: &'static str },
    #[error("more than {MAX_RESULTS} gates apply; use `tidegate explain` for so many")]
    TooManyGates,
    #[error(transparent)]
    Read(#[from] ReadError),
    #[error(transparent)]
    Load(#[from] LoadError),
    #[error(transparent)]
    Object(#[from] ObjectError),
}

pub(crate) fn explain(
    input: Input,
    live: &Snapshot,
    caller: &User,
    now: Timestamp,
) -> Result<Json, Error> {
    let manifests = read("manifest", &input.manifest, MAX_MANIFESTS)?;
    if manifests.is_empty() {
        return Err(Error::NoManifest);
    }
    let policies = read("gates", &input.gates, MAX_POLICIES)?;
    let mut scopes = Scopes::of_policies(&policies);
    scopes.learn(manifests.iter().map(|document| &document.object));
    let manifests = manifests
        .into_iter()
        .map(|document| Manifest::new(document, NAMESPACE, &scopes));
    let manifests = manifests.collect::<Result<Vec<_>, _>>()?;
    let mut namespaces = manifests
        .iter()
        .map(|manifest| manifest.identity.namespace.as_str());
    let namespace = namespaces
        .find(|namespace| !namespace.is_empty())
        .unwrap_or(NAMESPACE);
    let mut base = match input.cluster {
        true => live.clone(),
        false => offline::blank_snapshot(live.settings(), &policies),
    };
    // Pasted text must not choose which hosts this process calls.
    if policies
        .iter()
        .any(|document| document.object["kind"] == "ImageTrust")
    {
        base.forget_image_facts();
    }
    let loaded = facts::load_documents(policies, base, namespace)?;
    if !input.cluster && loaded.snapshot.gates().next().is_none() {
        return Err(Error::NoGate);
    }
    let mut dry_run = DryRun {
        snapshot: loaded.snapshot,
        now: input.at.unwrap_or(now),
        user: user(&input, caller),
        environment: Some(input.environment.trim().to_owned()).filter(|name| !name.is_empty()),
        allow_unknown_fields: false,
    };
    manifests
        .iter()
        .for_each(|manifest| dry_run.add_if_namespace(manifest));
    let is_all_namespaces =
        (manifests.iter()).all(|manifest| manifest.identity.is("", "Namespace"));
    let (mut verdicts, mut results) = (Vec::new(), 0);
    let mut config_maps = HashMap::new();
    for manifest in manifests {
        // Creating a ConfigMap is no release, so a second one of the same name updates the first.
        let is_config_map = manifest.identity.is("", "ConfigMap");
        let old =
            is_config_map.then(|| config_maps.insert(manifest.identity.clone(), manifest.clone()));
        let old = old.flatten();
        let prepare = || dry_run.prepare_with_lookups(&manifest, old.as_ref());
        let write = facts::with_images_blocking(&dry_run.snapshot, prepare)?;
        results += dry_run.decide(&write)?.decision.results.len();
        if results > MAX_RESULTS {
            return Err(Error::TooManyGates);
        }
        let explanation = Explanation::new(&dry_run, &write)?;
        let verdict = &explanation.verdict;
        // A Namespace beside other objects is there to give them their environment.
        let is_context =
            verdict.identity.is("", "Namespace") && verdict.decision.results.is_empty();
        if !is_context || is_all_namespaces {
            verdicts.push(show(&explanation));
        }
    }
    Ok(
        json!({"at": dry_run.now, "user": dry_run.user, "verdicts": verdicts, "warnings": loaded.warnings}),
    )
}

fn user(input: &Input, caller: &User) -> User {
    let groups = input.groups.split(',').map(str::trim);
    let groups = Vec::from_iter(groups.filter(|group| !group.is_empty()).map(str::to_owned));
    match input.user.trim() {
        "" if groups.is_empty() => caller.clone(),
        "" => User::new(caller.name.clone(), groups),
        name => User::new(name.to_owned(), groups),
    }
}

fn read(field: &'static str, text: &str, limit: usize) -> Result<Vec<Document>, Error> {
    let documents = tidegate_api::documents::parse_documents(field, text.as_bytes())?;
    if documents.len() > limit {
        return Err(Error::TooManyObjects { field, limit });
    }
    let mut buffer = vec![0; MAX_EXPANDED_BYTES];
    let objects = Vec::from_iter(documents.iter().map(|document| &document.object));
    serde_json::to_writer(buffer.as_mut_slice(), &objects)
        .map_err(|_| Error::TooLarge { field })?;
    Ok(documents)
}

fn show(explanation: &Explanation) -> Json {
    let verdict = &explanation.verdict;
    let gates = explanation.gates().map(|(result, details)| {
        let readings = details.readings.iter().map(|reading| reading.display(VALUE_CHARS));
        json!({
            "name": result.gate.name,
            "scope": result.gate.scope,
            "mode": result.mode,
            "result": result.outcome,
            "judged": result.was_judged(),
            "denies": result.denies(),
            "message": result.warning().filter(|_| result.waiver.is_some()).unwrap_or_else(|| result.message.clone()),
            "notes": details.notes,
            "expression": details.expression,
            "readings": Vec::from_iter(readings),
            "opensAt": details.opens_at,
            "closesAt": details.closes_at,
        })
    });
    json!({
        "subject": verdict.identity.to_string(),
        "environment": verdict.environment,
        "allowed": verdict.decision.allowed(),
        "denied": verdict.decision.is_denied(),
        "hidden": forecast::hidden(&verdict.decision),
        "isWhole": verdict.decision.unknown.is_empty(),
        "remedies": verdict.decision.remedies,
        "opensAt": verdict.decision.opens_at,
        "exemption": verdict.decision.exemption.map(|exemption| exemption.to_string()),
        "warnings": verdict.warnings,
        "gates": Vec::from_iter(gates),
    })
}
