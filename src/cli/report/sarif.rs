//! SARIF 2.1.0, which code hosts show beside the lines of a change.

use std::collections::BTreeMap;

use serde_json::{Value as Json, json};
use url::{Url, form_urlencoded};

use super::summary::{finding, not_judged};
use tidegate_api::kardinal::Mode;
use tidegate_offline::{Origin, Verdict};
use tidegate_policy::audit::Audit;
use tidegate_policy::{Decision, Gate, GateResult, Outcome};

/// A rule for each gate that applied, and a result for each time that one was closed or
/// not judged.
pub(crate) fn report(verdicts: &[Verdict]) -> Json {
    let mut evaluated = Vec::new();
    for verdict in verdicts {
        let (name, decision) = (verdict.identity.to_string(), &verdict.decision);
        evaluated.extend(decision.results.iter().map(|result| {
            let entry = sarif_result(&name, result, Some(&verdict.origin), Some(decision));
            (&*result.gate, entry)
        }));
    }
    log(evaluated)
}

/// The same for stored workloads, which are in no file.
pub(crate) fn audit(audits: &[Audit]) -> Json {
    let mut evaluated = Vec::new();
    for Audit {
        subject, results, ..
    } in audits
    {
        let name = format!("{} {}/{}", subject.kind, subject.namespace, subject.name);
        evaluated.extend(
            (results.iter()).map(|result| (&*result.gate, sarif_result(&name, result, None, None))),
        );
    }
    log(evaluated)
}

fn log(evaluated: Vec<(&Gate, Option<Json>)>) -> Json {
    let gates: BTreeMap<_, _> = (evaluated.iter())
        .map(|&(gate, _)| ((&gate.namespace, &gate.name), gate))
        .collect();
    let results: Json = evaluated
        .into_iter()
        .filter_map(|(_, entry)| entry)
        .collect();
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {
                "name": "tidegate",
                "version": env!("CARGO_PKG_VERSION"),
                "rules": gates.into_values().map(rule).collect::<Json>(),
            }},
            "results": results,
        }],
    })
}

fn rule_id(gate: &Gate) -> String {
    format!("{}/{}", gate.namespace, gate.name)
}

fn rule(gate: &Gate) -> Json {
    let summary = Some(gate.spec.message.trim()).filter(|message| !message.is_empty());
    json!({
        "id": rule_id(gate),
        "name": gate.name,
        "shortDescription": {"text": summary.unwrap_or(&gate.name)},
        "fullDescription": {"text": gate.spec.whole_expression()},
        "properties": {"scope": gate.scope, "mode": gate.mode},
    })
}

fn sarif_result(
    name: &str,
    result: &GateResult,
    origin: Option<&Origin>,
    decision: Option<&Decision>,
) -> Option<Json> {
    let summary = finding(result).or_else(|| not_judged(result))?;
    let mut parts = vec![format!("{name}: {summary}")];
    parts.extend(result.notes.iter().cloned());
    if let Some(decision) = decision.filter(|_| result.denies()) {
        parts.extend(decision.opens_at.map(|at| format!("opens at {at}")));
        parts.extend(decision.remedies.iter().cloned());
    }
    let (kind, level) = match (result.outcome, result.mode) {
        (Outcome::NotApplicable, _) => (Some("notApplicable"), "none"),
        (Outcome::Deferred | Outcome::Unknown, _) => (Some("open"), "none"),
        (Outcome::Excepted, _) => (Some("informational"), "none"),
        _ if result.denies() => (None, "error"),
        (_, Mode::Audit) => (None, "note"),
        (_, Mode::Warn | Mode::Enforce) => (None, "warning"),
    };
    let mut location =
        json!({"logicalLocations": [{"fullyQualifiedName": name, "kind": "resource"}]});
    if let Some(origin) = origin {
        location["physicalLocation"] = physical_location(origin);
    }
    let mut entry = json!({
        "ruleId": rule_id(&result.gate),
        "level": level,
        "message": {"text": parts.join("; ")},
        "locations": [location],
    });
    // Without one, SARIF takes the kind to be `fail`.
    if let Some(kind) = kind {
        entry["kind"] = kind.into();
    }
    Some(entry)
}

fn physical_location(origin: &Origin) -> Json {
    json!({
        "artifactLocation": {"uri": uri(&origin.source)},
        "region": {"startLine": origin.line.max(1)},
    })
}

/// A relative path stays relative, so that it names a file of the repository.
fn uri(path: &str) -> String {
    if let Ok(url) = Url::from_file_path(path) {
        return url.into();
    }
    let encode = |part: &str| form_urlencoded::byte_serialize(part.as_bytes()).collect::<String>();
    let parts = path.split('/').filter(|part| *part != ".").map(encode);
    parts.collect::<Vec<_>>().join("/").replace('+', "%20")
}

#[cfg(test)]
mod tests {
    #[test]
    fn paths_become_uris() {
        assert_eq!(
            super::uri("./k8s/my app+1#.yaml"),
            "k8s/my%20app%2B1%23.yaml"
        );
        assert_eq!(super::uri("/srv/my app.yaml"), "file:///srv/my%20app.yaml");
    }
}
