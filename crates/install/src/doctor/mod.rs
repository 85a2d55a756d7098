//! Checks of a running install. None of them stores anything.

mod access;
mod certificate;
mod objects;
mod probes;

use anyhow::Result;
use kube::Client;
use serde::Serialize;

use super::{Values, live, manifests};
use tidegate_api::json::items;
use tidegate_module::Modules;

const REAPPLY: &str = "apply the install again, with Helm, Kustomize or `tidegate manifests`";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Ok,
    Warn,
    Fail,
}

#[derive(Debug, Serialize)]
pub struct Finding {
    pub check: &'static str,
    pub level: Level,
    pub message: String,
    pub fix: Option<String>,
}

impl Finding {
    fn ok(message: impl Into<String>) -> Self {
        Self {
            check: "",
            level: Level::Ok,
            message: message.into(),
            fix: None,
        }
    }

    fn warn(message: impl Into<String>, fix: impl Into<String>) -> Self {
        Self {
            level: Level::Warn,
            fix: Some(fix.into()),
            ..Self::ok(message)
        }
    }

    fn fail(message: impl Into<String>, fix: impl Into<String>) -> Self {
        Self {
            level: Level::Fail,
            ..Self::warn(message, fix)
        }
    }
}

/// `problems`, or the good news if there are none.
fn or_ok(mut problems: Vec<Finding>, message: impl Into<String>) -> Vec<Finding> {
    if problems.is_empty() {
        problems.push(Finding::ok(message));
    }
    problems
}

struct Doctor {
    client: Client,
    values: Values,
    /// The objects that this version would install with those values.
    shipped: Vec<serde_json::Value>,
}

/// Runs every check. The trial deploy is a dry run in `namespace`.
pub async fn examine(client: Client, modules: Modules, namespace: &str) -> Result<Vec<Finding>> {
    let values = live::values(&client).await?;
    let doctor = Doctor {
        shipped: manifests(&values, modules),
        client,
        values,
    };
    let outcomes = [
        ("crds", doctor.crds().await),
        ("webhooks", doctor.configurations().await),
        ("endpoints", doctor.endpoints().await),
        ("certificate", doctor.certificate().await),
        ("rbac", doctor.access().await),
        ("controller", doctor.controller().await),
        ("gates", doctor.gates().await),
        ("validator", doctor.validator().await),
        ("deploy", doctor.deploy(namespace).await),
    ];
    let findings = outcomes.into_iter().flat_map(|(check, outcome)| {
        let findings = outcome.unwrap_or_else(|error| {
            let fix = "mend the failures above, or run this as a cluster administrator";
            vec![Finding::fail(
                format!("could not be checked: {error}: {}", error.root_cause()),
                fix,
            )]
        });
        findings
            .into_iter()
            .map(move |finding| Finding { check, ..finding })
    });
    Ok(findings.collect())
}
