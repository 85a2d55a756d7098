//! Violations in each output format.

use std::io::Write;

use serde::Serialize;

use super::findings::Findings;
use crate::cli::report::sarif;
use tidegate_cli::terminal::{self, count};
use tidegate_offline::explanation::GateEntry;
use tidegate_policy::audit::Audit;
use tidegate_policy::{GateResult, Outcome};

#[derive(Clone, Copy, clap::ValueEnum)]
pub(super) enum Format {
    #[value(alias = "text")]
    Table,
    Json,
    Sarif,
}

/// One workload, in the fields of `check`'s JSON.
#[derive(Serialize)]
struct Entry<'a> {
    kind: &'a str,
    namespace: &'a str,
    name: &'a str,
    environment: &'a str,
    allowed: bool,
    results: Vec<GateEntry<'a>>,
}

pub(super) fn print(format: Format, findings: &Findings) -> anyhow::Result<()> {
    let violators = &findings.violators;
    match format {
        Format::Table => Ok(table(findings)?),
        Format::Json => terminal::print_json(&Vec::from_iter(violators.iter().map(entry))),
        Format::Sarif => terminal::print_json(&sarif::audit(violators)),
    }
}

fn entry(audit: &Audit) -> Entry<'_> {
    Entry {
        kind: &audit.subject.kind,
        namespace: &audit.subject.namespace,
        name: &audit.subject.name,
        environment: &audit.environment,
        allowed: !audit.results.iter().any(GateResult::denies),
        results: audit.results.iter().map(GateEntry::new).collect(),
    }
}

fn table(
    Findings {
        violators, judged, ..
    }: &Findings,
) -> std::io::Result<()> {
    let rows = violators.iter().flat_map(|audit| {
        let subject = &audit.subject;
        audit.results.iter().map(move |violation| {
            let result = match violation.outcome {
                Outcome::Error => "error",
                Outcome::Excepted => "excepted",
                _ => "fail",
            };
            [
                subject.namespace.clone(),
                format!("{}/{}", subject.kind, subject.name),
                format!("{} ({})", violation.gate.name, violation.gate.scope),
                violation.mode.to_string(),
                result.to_owned(),
                violation
                    .exception()
                    .unwrap_or_else(|| violation.message.clone()),
            ]
        })
    });
    let judged = count(*judged, "workload");
    let header = ["NAMESPACE", "WORKLOAD", "RULE", "MODE", "RESULT", "MESSAGE"];
    terminal::print_table(header, rows, &format!("no violations in {judged}"))?;
    let total = violators.iter().flat_map(Audit::violations).count();
    let spared = match violators.iter().flat_map(Audit::findings).count() - total {
        0 => String::new(),
        spared => format!(", and {spared} excepted"),
    };
    if !violators.is_empty() {
        let failing = violators
            .iter()
            .filter(|audit| audit.violations().next().is_some());
        let (total, failing) = (count(total, "violation"), failing.count());
        _ = writeln!(
            std::io::stderr(),
            "{total} in {failing} of {judged}{spared}"
        );
    }
    Ok(())
}
