//! Gathers a namespace's violations into a Report of bounded size.

use std::collections::{BTreeMap, HashMap};

use jiff::Timestamp;
use serde_json::json;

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

#[derive(Default)]
pub(super) struct ReportBuilder {
    /// By how many results the same rule had before, then by arrival. Cutting from the end
    /// takes from the rules with the most, so that one rule cannot hide the others.
    kept: BTreeMap<(usize, usize), Finding>,
    counts: HashMap<(String, String), usize>,
    summary: Summary,
}

impl ReportBuilder {
    pub(super) fn add(&mut self, audit: &Audit) {
        for result in audit.violations() {
            let rule = (result.gate.namespace.clone(), result.gate.name.clone());
            let arrival = self.total();
            let count = self.counts.entry(rule).or_default();
            self.kept.insert((*count, arrival), finding(audit, result));
            *count += 1;
            match result.outcome {
                Outcome::Error => self.summary.error += 1,
                _ => self.summary.fail += 1,
            }
            if self.kept.len() > MAX_RESULTS {
                self.kept.pop_last();
            }
        }
    }

    pub(super) fn total(&self) -> usize {
        self.summary.fail + self.summary.error
    }

    /// The Report to put in the place of `stored`. A result that is there already keeps its
    /// time, so the two are equal unless something has changed.
    pub(super) fn finish(self, stored: &Report, now: Timestamp) -> Report {
        let total = self.total();
        let found: HashMap<_, _> = (stored.results.iter())
            .map(|finding| (identity(finding), finding.timestamp))
            .collect();
        let now = Instant {
            seconds: now.as_second(),
            nanos: 0,
        };
        let (mut results, mut bytes) = (Vec::new(), 0);
        for mut finding in self.kept.into_values() {
            finding.timestamp = found.get(&identity(&finding)).copied().unwrap_or(now);
            bytes += serde_json::to_vec(&finding).map_or(0, |json| json.len() + 1);
            if bytes > MAX_BYTES {
                break;
            }
            results.push(finding);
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
        Report {
            api_version: resource.api_version,
            kind: resource.kind,
            metadata,
            source: NAME.into(),
            configuration: json!({"limits": {"maxResults": MAX_RESULTS, "statusFilter": ["fail", "error"]}}),
            summary: self.summary,
            results,
        }
    }
}

fn identity(finding: &Finding) -> (&[Subject], &str, &str) {
    let gate_namespace = &finding.properties.gate_namespace;
    (&finding.resources, &finding.policy, gate_namespace)
}

fn finding(audit: &Audit, result: &GateResult) -> Finding {
    let severity = match result.mode {
        Mode::Enforce => "high",
        Mode::Warn => "medium",
        Mode::Audit => "low",
    };
    let outcome = match result.outcome {
        Outcome::Error => "error",
        _ => "fail",
    };
    Finding {
        source: NAME.into(),
        policy: result.gate.name.clone(),
        category: result.gate.scope.to_string(),
        severity: severity.into(),
        result: outcome.into(),
        scored: true,
        message: result.message.clone(),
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
