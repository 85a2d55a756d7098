//! `tidegate explain` on pasted text.

use anyhow::{Context, ensure};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value as Json, json};

use tidegate_api::documents::Document;
use tidegate_offline::explanation::Explanation;
use tidegate_offline::{self as offline, DryRun, Manifest, Scopes};
use tidegate_policy::{Snapshot, User};
use tidegate_runtime::facts;

pub const MAX_REQUEST_BYTES: usize = 256 << 10;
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
pub struct Trial {
    pub manifest: String,
    pub gates: String,
    pub at: Option<Timestamp>,
    pub environment: String,
    /// The caller when empty.
    pub user: String,
    /// Whether the cluster's gates and facts count too.
    pub cluster: bool,
}

pub fn judge(trial: Trial, live: &Snapshot, caller: &User, now: Timestamp) -> anyhow::Result<Json> {
    let manifests = read("manifest", &trial.manifest, MAX_MANIFESTS)?;
    ensure!(!manifests.is_empty(), "manifest: paste an object to judge");
    let mut policies = read("gates", &trial.gates, MAX_POLICIES)?;
    let mut scopes = Scopes::take_from(&mut policies);
    scopes.learn(manifests.iter().map(|document| &document.object));
    let manifests = manifests
        .into_iter()
        .map(|it| Manifest::new(it, NAMESPACE, &scopes));
    let manifests = manifests.collect::<Result<Vec<_>, _>>()?;
    let mut namespaces = manifests.iter().map(|it| it.identity.namespace.as_str());
    let namespace = namespaces.find(|it| !it.is_empty()).unwrap_or(NAMESPACE);
    let base = match trial.cluster {
        true => live.clone(),
        false => offline::blank_snapshot(live.settings(), &policies),
    };
    let loaded = facts::load_documents(policies, base, namespace)?;
    ensure!(
        trial.cluster || loaded.snapshot.gates().next().is_some(),
        "gates: paste a PolicyGate, or use the cluster's"
    );
    let mut dry_run = DryRun {
        snapshot: loaded.snapshot,
        now: trial.at.unwrap_or(now),
        user: match trial.user.trim() {
            "" => caller.clone(),
            name => User::new(name.to_owned(), Vec::new()),
        },
        environment: Some(trial.environment.trim().to_owned()).filter(|it| !it.is_empty()),
        allow_unknown_fields: false,
    };
    manifests.iter().for_each(|it| dry_run.foresee(it));
    let (mut verdicts, mut results) = (Vec::new(), 0);
    for manifest in manifests {
        let write = dry_run.prepare(manifest, None)?;
        results += dry_run.judge(&write)?.decision.results.len();
        ensure!(
            results <= MAX_RESULTS,
            "more than {MAX_RESULTS} gates apply; use `tidegate explain` for so many"
        );
        verdicts.push(show(&Explanation::new(&dry_run, &write)?));
    }
    Ok(json!({"at": dry_run.now, "verdicts": verdicts, "warnings": loaded.warnings}))
}

fn read(field: &str, text: &str, limit: usize) -> anyhow::Result<Vec<Document>> {
    let documents = tidegate_api::documents::parse_documents(field, text.as_bytes())?;
    ensure!(
        documents.len() <= limit,
        "{field}: holds more than the limit of {limit} objects"
    );
    let mut room = vec![0; MAX_EXPANDED_BYTES];
    let objects = Vec::from_iter(documents.iter().map(|it| &it.object));
    let fits = serde_json::to_writer(room.as_mut_slice(), &objects).ok();
    fits.with_context(|| format!("{field}: its aliases expand to more than the limit of 1 MiB"))?;
    Ok(documents)
}

fn show(explanation: &Explanation) -> Json {
    let verdict = &explanation.verdict;
    let gates = explanation.gates().map(|(result, details)| {
        let readings = details.readings.iter().map(|it| it.spell(VALUE_CHARS));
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
        "opensAt": verdict.decision.opens_at,
        "exemption": verdict.decision.exemption.map(|exemption| exemption.to_string()),
        "warnings": verdict.warnings,
        "gates": Vec::from_iter(gates),
    })
}
