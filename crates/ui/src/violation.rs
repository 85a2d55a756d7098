//! The audit's findings, read from its Reports.

use serde::Serialize;
use serde_json::Value as Json;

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
    let listed = items(&report["results"]).iter().map(|result| {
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
        }
    });
    let omitted = text(&metadata["annotations"]["tidegate.io/omitted"]);
    Violations {
        listed: listed.collect(),
        omitted: omitted.parse().unwrap_or(0),
    }
}
