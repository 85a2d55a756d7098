//! What a pass adds to the record: one release or denial for each environment, however many clusters it has.

use std::collections::{HashMap, HashSet};

use jiff::Timestamp;
use kube::ResourceExt;
use tidegate_api::fleet::{Bundle, labels};
use tidegate_api::tidegate::record::{Entry, entry_id};
use tidegate_controller::Context;
use tidegate_policy::record::denied;

use super::target_state::TargetState;
use super::verdict::Hold;
use crate::agent::{LOCAL_CLUSTER, LOCAL_NAMESPACE};
use crate::rollout::{Live, Plan, Step};

/// Call it once the plan is written. `judged` is by environment.
pub(super) fn report(
    context: &Context,
    bundle: &Bundle,
    targets: &[TargetState],
    plan: &Plan,
    judged: &HashMap<String, Entry>,
) {
    let mut told = HashSet::new();
    for (target, step) in targets.iter().zip(&plan.steps) {
        let (namespace, name) = &target.destination.cluster;
        // Admission tells of each workload that is released in this cluster.
        let is_local = namespace == LOCAL_NAMESPACE && name == LOCAL_CLUSTER;
        let is_released = *step == Step::Release && target.member().live == Live::Wanted;
        let is_news = (target.hold().is_some() || is_released && !is_local)
            && told.insert((target.environment, target.hold().is_some()));
        let Some(mut entry) = judged.get(target.environment).filter(|_| is_news).cloned() else {
            continue;
        };
        if let Some(commit) = bundle.labels().get(labels::COMMIT) {
            entry.message = format!("commit {commit}");
        }
        match target.hold() {
            Some(hold) => report_hold(context, bundle, entry, hold),
            None => context.record.report_done(Entry {
                id: entry_id([content(bundle).as_str(), target.environment]),
                ..entry
            }),
        }
    }
}

pub(super) fn report_hold(context: &Context, bundle: &Bundle, about: Entry, hold: &Hold) {
    if let Some(denial) = denied(about, &content(bundle), &hold.gates, Timestamp::now()) {
        context.record.report_held(denial);
    }
}

fn content(bundle: &Bundle) -> String {
    let generation = bundle.metadata.generation.unwrap_or_default();
    format!("{} {generation}", bundle.uid().unwrap_or_default())
}
