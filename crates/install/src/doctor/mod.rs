//! Checks of a running install. None of them stores anything.

mod access;
mod callers;
mod certificate;
mod finding;
mod gates;
mod installation;
mod objects;
mod probes;
mod upstreams;

use anyhow::Result;
use kube::Client;

use crate::live;
use crate::manifests::manifests;
pub use finding::{Finding, Level};
use installation::Installation;
use tidegate_module::Modules;

/// Runs every check. The test deploy is a dry run in `namespace`.
pub async fn run(client: Client, modules: Modules, namespace: &str) -> Result<Vec<Finding>> {
    let values = live::values(&client).await?;
    let installation = Installation {
        shipped: manifests(&values, modules),
        client,
        values,
    };
    let outcomes = [
        ("crds", installation.crds().await),
        ("webhooks", installation.configurations().await),
        ("endpoints", installation.endpoints().await),
        ("certificate", installation.certificate().await),
        ("rbac", installation.access().await),
        ("controller", installation.controller().await),
        ("gates", installation.gates().await),
        ("validator", installation.validator().await),
        ("deploy", installation.deploy(namespace).await),
        ("callers", Ok(installation.callers().await)),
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
