//! Gathers a namespace's violations into a Report of bounded size.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use jiff::Timestamp;
use serde_json::json;

use super::state::{Key, ResultDigests, digest};
use tidegate_api::kardinal::Mode;
use tidegate_api::openreports::{
    self, Finding, Instant, MANAGED_BY, NAME, OMITTED, Properties, Report, Subject, Summary,
};
use tidegate_policy::audit::Audit;
use tidegate_policy::{GateResult, Outcome};

const MAX_RESULTS: usize = 500;
/// A third of what etcd takes by default.
const MAX_BYTES: usize = 512 << 10;
/// The name of an app comes from an annotation, which can be of any length.
const MAX_APP_CHARS: usize = 253;
/// What a finding's time and its comma add to its size.
const TIME_BYTES: usize = 10;

/// All that is remembered of a finding: enough to know its place in the Report, and its text when
/// that is seen again.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Violation {
    /// A digest of the rule's namespace and name.
    pub rule: u64,
    /// A digest of the whole finding but its time.
    pub digest: u64,
    bytes: u32,
    severity: Severity,
}

#[derive(Clone, Copy, PartialEq)]
enum Severity {
    Error,
    Fail,
    Excepted,
}

impl Violation {
    pub(super) fn of(finding: &Finding) -> Self {
        let timeless = Finding {
            timestamp: Instant::default(),
            ..finding.clone()
        };
        let json = serde_json::to_vec(&timeless).unwrap_or_default();
        Self {
            rule: digest((&finding.properties.gate_namespace, &finding.policy)),
            digest: digest(&json),
            bytes: u32::try_from(json.len() + TIME_BYTES).unwrap_or(u32::MAX),
            severity: match finding.result.as_str() {
                "error" => Severity::Error,
                "skip" => Severity::Excepted,
                _ => Severity::Fail,
            },
        }
    }
}

/// Findings by their digest.
pub(super) type Findings = HashMap<u64, Finding>;

/// Which of a namespace's violations its Report lists.
#[derive(Default)]
pub(super) struct ReportPlan {
    pub listed: Vec<(Key, Violation)>,
    summary: Summary,
}

impl ReportPlan {
    /// It goes by kind and then by name, so that a Report is always cut in the same place.
    pub(super) fn new(results: &ResultDigests) -> Self {
        let mut plan = Self::default();
        // What is excepted goes last. The rest go by how many results the same rule had before, then by
        // arrival. Cutting from the end takes from the rules with the most, so that one cannot hide the others.
        let mut kept = BTreeMap::new();
        let mut counts = HashMap::<u64, usize>::new();
        for (key, result) in results {
            for violation in result.violations() {
                let count = counts.entry(violation.rule).or_default();
                let is_excepted = violation.severity == Severity::Excepted;
                kept.insert((is_excepted, *count, plan.total()), (key, *violation));
                *count += 1;
                match violation.severity {
                    Severity::Error => plan.summary.error += 1,
                    Severity::Fail => plan.summary.fail += 1,
                    Severity::Excepted => plan.summary.skip += 1,
                }
                if kept.len() > MAX_RESULTS {
                    kept.pop_last();
                }
            }
        }
        let mut bytes = 0;
        let fitting = kept.into_values().take_while(|(_, violation)| {
            bytes += violation.bytes as usize;
            bytes <= MAX_BYTES
        });
        plan.listed = fitting
            .map(|(key, violation)| (key.clone(), violation))
            .collect();
        plan
    }

    pub(super) fn total(&self) -> usize {
        self.summary.fail + self.summary.error + self.summary.skip
    }

    /// The workloads with a listed violation that is not among `findings`.
    pub(super) fn missing(&self, findings: &Findings) -> BTreeSet<Key> {
        let listed = self.listed.iter();
        let missing = listed.filter(|(_, violation)| !findings.contains_key(&violation.digest));
        missing.map(|(key, _)| key.clone()).collect()
    }

    /// The Report to put in the place of `stored`. A result that is there already keeps its
    /// time, so the two are equal unless something has changed.
    pub(super) fn report(&self, mut findings: Findings, stored: &Report, now: Timestamp) -> Report {
        let total = self.total();
        let found: HashMap<_, _> = (stored.results.iter())
            .map(|finding| (identity(finding), finding.timestamp))
            .collect();
        let now = Instant {
            seconds: now.as_second(),
            nanos: 0,
        };
        let mut results: Vec<_> = (self.listed.iter())
            .filter_map(|(_, violation)| findings.remove(&violation.digest))
            .collect();
        for finding in &mut results {
            let since = found.get(&identity(finding)).copied();
            finding.timestamp = since.unwrap_or(now);
        }
        results.sort_by(|a, b| identity(a).cmp(&identity(b)));

        let mut metadata = stored.metadata.clone();
        metadata.name = Some(NAME.into());
        (metadata.labels.get_or_insert_default()).insert(MANAGED_BY.into(), NAME.into());
        let mut annotations = metadata.annotations.take().unwrap_or_default();
        match total - results.len() {
            0 => annotations.remove(OMITTED),
            omitted => annotations.insert(OMITTED.into(), omitted.to_string()),
        };
        metadata.annotations = Some(annotations).filter(|annotations| !annotations.is_empty());
        let resource = openreports::resource();
        let mut listed = vec!["fail", "error"];
        listed.extend((self.summary.skip > 0).then_some("skip"));
        Report {
            api_version: resource.api_version,
            kind: resource.kind,
            metadata,
            source: NAME.into(),
            configuration: json!({"limits": {"maxResults": MAX_RESULTS, "statusFilter": listed}}),
            summary: self.summary,
            results,
        }
    }
}

fn identity(finding: &Finding) -> (&[Subject], &str, &str) {
    let gate_namespace = &finding.properties.gate_namespace;
    (&finding.resources, &finding.policy, gate_namespace)
}

pub(super) fn findings(audit: &Audit) -> Vec<Finding> {
    Vec::from_iter(audit.findings().map(|result| finding(audit, result)))
}

fn finding(audit: &Audit, result: &GateResult) -> Finding {
    let severity = match result.mode {
        Mode::Enforce => "high",
        Mode::Warn => "medium",
        Mode::Audit => "low",
    };
    let outcome = match result.outcome {
        Outcome::Error => "error",
        Outcome::Excepted => "skip",
        _ => "fail",
    };
    Finding {
        source: NAME.into(),
        policy: result.gate.name.clone(),
        category: result.gate.scope.to_string(),
        severity: severity.into(),
        result: outcome.into(),
        scored: true,
        message: result.exception().unwrap_or_else(|| result.message.clone()),
        timestamp: Instant::default(),
        resources: vec![audit.subject.clone()],
        properties: Properties {
            gate_namespace: result.gate.namespace.clone(),
            mode: result.mode.to_string(),
            environment: audit.environment.clone(),
            app: audit.app.chars().take(MAX_APP_CHARS).collect(),
        },
    }
}
