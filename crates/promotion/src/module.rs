//! How this module plugs into the install, the commands, the controller and the dashboard.

use std::sync::Arc;

use kube::ResourceExt;

use crate::{cli, install, intake, lineage};
use tidegate_api::kardinal::{Bundle, BundlePhase, EnvironmentStatus, Pipeline};
use tidegate_module::Module;
use tidegate_module::command::Commands;
use tidegate_module::controller::{Reconcilers, Startup};
use tidegate_module::dashboard::{Dashboard, Flow, PIPELINE, Tone};
use tidegate_module::install::Resources;
use tidegate_policy::FactKind;

pub struct Promotion;

impl Module for Promotion {
    fn name(&self) -> &'static str {
        crate::MODULE
    }

    fn resources(&self) -> Resources {
        install::resources()
    }

    fn commands(&self) -> Vec<Commands> {
        vec![Commands::new(210, cli::Command::run)]
    }

    fn serves_http(&self) -> bool {
        true
    }

    fn runs_in_shard(&self) -> bool {
        true
    }

    fn reconcilers(&self, startup: Startup) -> Result<Reconcilers, clap::Error> {
        let routes = intake::routes(&startup.context, startup.listener);
        Ok(Reconcilers::new(crate::run(startup.context)).with_routes(routes))
    }

    fn dashboard(&self) -> Dashboard {
        Dashboard {
            facts: &[FactKind::PullRequest],
            watches: Vec::new(),
            stage_flow: Some(stage_flow),
        }
    }
}

/// The state of the newest Bundle that has reached `environment` and was not superseded there.
fn stage_flow(pipeline: &Pipeline, bundles: &[Arc<Bundle>], environment: &str) -> Option<Flow> {
    let (bundle, entry) = (bundles.iter())
        .filter_map(|bundle| Some((bundle, lineage::entry(bundle, environment)?)))
        .find(|(_, entry)| !matches!(&*entry.phase, "Waiting" | "Superseded"))?;
    let (tone, state) = match entry.phase.as_str() {
        "Verified" => (Tone::Good, "Verified"),
        state @ ("Failed" | "AbortedByAlarm" | "RollingBack") => (Tone::Bad, state),
        _ if lineage::phase(bundle) == Some(BundlePhase::Superseded) => (Tone::Idle, "Superseded"),
        state @ "WaitingForMerge" => (Tone::Held, state),
        _ if pipeline.spec.paused || waits_at_gate(entry) => (Tone::Held, "Held"),
        state => (Tone::Busy, state),
    };
    Some(Flow {
        kind: PIPELINE,
        namespace: pipeline.namespace().unwrap_or_default(),
        name: pipeline.name_any(),
        version: bundle.spec.version(),
        tone,
        state: state.into(),
        message: entry.message.clone(),
        url: entry.pr_url.clone(),
        ..Flow::default()
    })
}

/// A step leaves Pending once its gates let it, so later a closed gate is one that did not deny.
fn waits_at_gate(entry: &EnvironmentStatus) -> bool {
    let mut results = entry.gate_results.iter();
    entry.phase == "Pending" && results.any(|gate| matches!(&*gate.result, "fail" | "error"))
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn a_hold_is_read_from_the_gate_results_and_never_from_the_message() {
        let pipeline = json!({"metadata": {}, "spec": {"git": {"url": ""}, "environments": []}});
        let pipeline = from_value(pipeline).unwrap();
        for (phase, result, message, tone) in [
            ("Pending", "fail", "", Tone::Held),
            ("Pending", "error", "", Tone::Held),
            ("Pending", "deferred", "the lock is held by ci", Tone::Busy),
            ("Promoting", "fail", "", Tone::Busy),
        ] {
            let entry = json!({"name": "prod", "phase": phase, "message": message,
                "gateResults": [{"gateName": "freeze", "result": result}]});
            let bundle = json!({"metadata": {}, "spec": {"type": "image", "pipeline": "cart"},
                "status": {"environments": [entry]}});
            let flow = stage_flow(&pipeline, &[from_value(bundle).unwrap()], "prod");
            assert_eq!(flow.unwrap().tone, tone, "{phase} {result}");
        }
    }
}
