//! A verdict in full: each gate, the values that it read, and when it opens.

use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value as Json;

use crate::dry_run::{DryRun, Verdict, Write};
use crate::manifest::ObjectError;
use tidegate_api::kardinal::Mode;
use tidegate_policy::{
    self as policy, ChangeSet, FactKind, GateResult, Outcome, Scope, Snapshot, Waiver,
};

/// One object in JSON output. `R` is what is said of each gate.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Entry<'a, R> {
    kind: &'a str,
    namespace: &'a str,
    name: &'a str,
    allowed: bool,
    opens_at: Option<Timestamp>,
    /// Only an explanation has them.
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    remedies: &'a [String],
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    unknown: &'a [String],
    results: Vec<R>,
}

#[derive(Serialize)]
pub struct GateEntry<'a> {
    gate: &'a str,
    scope: Scope,
    mode: Mode,
    result: Outcome,
    message: &'a str,
}

impl<'a, R> Entry<'a, R> {
    pub fn new(verdict: &'a Verdict, results: Vec<R>) -> Self {
        Self {
            kind: &verdict.identity.kind,
            namespace: &verdict.identity.namespace,
            name: &verdict.identity.name,
            allowed: verdict.decision.allowed(),
            opens_at: verdict.decision.opens_at,
            remedies: &[],
            unknown: &verdict.decision.unknown,
            results,
        }
    }
}

impl<'a> GateEntry<'a> {
    pub fn new(result: &'a GateResult) -> Self {
        Self {
            gate: &result.gate.name,
            scope: result.gate.scope,
            mode: result.mode,
            result: result.outcome,
            message: &result.message,
        }
    }
}

pub struct Explanation {
    pub verdict: Verdict,
    /// One for each of the verdict's results.
    details: Vec<Details>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Details {
    pub expression: String,
    /// The paths, and then the variables. JSON has a list for each.
    #[serde(skip)]
    pub readings: Vec<Reading>,
    pub notes: Vec<String>,
    /// When this gate alone would let the write through.
    pub opens_at: Option<Timestamp>,
    /// When an open gate closes, if the clock alone decides it.
    pub closes_at: Option<Timestamp>,
}

#[derive(Serialize)]
pub struct Reading {
    path: String,
    #[serde(flatten)]
    found: Found,
    #[serde(skip_serializing_if = "Option::is_none")]
    meaning: Option<&'static str>,
    #[serde(skip)]
    is_stand_in: bool,
    #[serde(skip)]
    call: Option<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
enum Found {
    Value(Json),
    Error(String),
}

#[derive(Serialize)]
struct Detailed<'a> {
    #[serde(flatten)]
    result: GateEntry<'a>,
    #[serde(flatten)]
    details: &'a Details,
    readings: Vec<&'a Reading>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    variables: Vec<&'a Reading>,
}

impl Explanation {
    pub fn new(dry_run: &DryRun, write: &Write) -> Result<Self, ObjectError> {
        let verdict = dry_run.decide(write)?;
        let results = &verdict.decision.results;
        let details = dry_run.with_change_set(write, |set, snapshot| {
            let details = |result| Details::new(result, results, set, snapshot, dry_run.now);
            results.iter().map(details).collect()
        })?;
        Ok(Self { verdict, details })
    }

    pub fn gates(&self) -> impl Iterator<Item = (&GateResult, &Details)> {
        self.verdict.decision.results.iter().zip(&self.details)
    }

    pub fn json(&self) -> impl Serialize {
        let results = self.gates().map(|(result, details)| {
            let (variables, readings) = (details.readings.iter())
                .partition(|reading| reading.path.starts_with("variables."));
            Detailed {
                result: GateEntry::new(result),
                details,
                readings,
                variables,
            }
        });
        Entry {
            remedies: &self.verdict.decision.remedies,
            ..Entry::new(&self.verdict, results.collect())
        }
    }
}

impl Details {
    fn new<'a>(
        result: &'a GateResult,
        all: &[GateResult],
        set: &ChangeSet<'a>,
        snapshot: &Snapshot,
        now: Timestamp,
    ) -> Self {
        let gate = &result.gate;
        let alone = || {
            let mut snapshot = snapshot.clone();
            for other in all
                .iter()
                .filter(|other| !std::sync::Arc::ptr_eq(&other.gate, gate))
            {
                snapshot.remove(FactKind::Gate, &other.gate.namespace, &other.gate.name);
            }
            policy::decide(set, &snapshot, now).opens_at
        };
        let state = policy::gate_state(gate, snapshot, now);
        let until = |open| state.until.filter(|_| state.open == Some(open));
        let opens_at = if result.denies() {
            alone()
        } else {
            until(false)
        };
        let mut set = set.clone();
        if let Some(Waiver::Waits(environment)) = &result.waiver {
            set.target.environment = Some(environment);
        }
        let readings = policy::readings(gate, &set, snapshot, now)
            .into_iter()
            .map(|reading| Reading {
                is_stand_in: reading.is_stand_in(),
                meaning: reading.meaning,
                call: reading.call,
                path: reading.path,
                found: reading
                    .value
                    .map_or_else(|error| Found::Error(error.to_string()), Found::Value),
            });
        Self {
            expression: gate.spec.whole_expression(),
            readings: readings.collect(),
            notes: result.notes.clone(),
            opens_at,
            closes_at: until(true),
        }
    }
}

impl Reading {
    /// Formats it as `path = value`, with the value cut at `limit` characters.
    pub fn display(&self, limit: usize) -> String {
        let path = &self.path;
        let mut value = match &self.found {
            Found::Error(error) => return format!("{path}: {error}"),
            Found::Value(value) => value.to_string(),
        };
        if let Some((end, _)) = value.char_indices().nth(limit) {
            value.replace_range(end.., "...");
        }
        match (self.meaning, &self.call) {
            (Some(meaning), Some(call)) => format!("{call} ({meaning})"),
            (Some(meaning), None) if self.is_stand_in => format!("{path}: {meaning}"),
            (Some(meaning), None) => format!("{path} = {value} ({meaning})"),
            (None, _) => format!("{path} = {value}"),
        }
    }
}
