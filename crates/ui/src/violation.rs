//! The audit's findings, read from its Reports.

use serde::Serialize;
use serde_json::{Value as Json, json};

use tidegate_api::json::{items, text};

/// One stored workload that breaks one rule.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Violation {
    pub gate_namespace: String,
    pub gate: String,
    pub app: String,
    pub environment: String,
    pub kind: String,
    pub namespace: String,
    pub name: String,
    pub message: String,
    /// Whether its Report had no room for all, so that a count which includes it may be too low.
    #[serde(skip)]
    pub is_from_cut_report: bool,
}

#[derive(Default)]
pub(crate) struct Violations {
    pub listed: Vec<Violation>,
    /// How many more did not fit in the Report.
    pub omitted: u64,
}

/// The violations in one of our Reports. Another tool's Report has none.
pub(crate) fn of_report(report: &Json) -> Violations {
    let metadata = &report["metadata"];
    if metadata["labels"]["app.kubernetes.io/managed-by"] != "tidegate" {
        return Violations::default();
    }
    let omitted = text(&metadata["annotations"]["tidegate.io/omitted"]);
    let omitted = omitted.parse().unwrap_or(0);
    let listed = items(&report["results"])
        .iter()
        .filter(|result| result["result"] != "skip")
        .map(|result| {
            let (subject, properties) = (&result["resources"][0], &result["properties"]);
            Violation {
                gate_namespace: text(&properties["gateNamespace"]).into(),
                gate: text(&result["policy"]).into(),
                app: text(&properties["app"]).into(),
                environment: text(&properties["environment"]).into(),
                kind: text(&subject["kind"]).into(),
                namespace: text(&subject["namespace"]).into(),
                name: text(&subject["name"]).into(),
                message: text(&result["message"]).into(),
                is_from_cut_report: omitted > 0,
            }
        });
    Violations {
        listed: listed.collect(),
        omitted,
    }
}

/// How many `violations` there are, and whether that is only the least that there can be.
pub(crate) fn count(violations: &[&Violation]) -> Json {
    let is_cut = violations.iter().any(|found| found.is_from_cut_report);
    json!({"total": violations.len(), "isCut": is_cut})
}
