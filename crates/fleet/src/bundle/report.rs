//! A Bundle's status. Nothing here does I/O.

use tidegate_api::fleet::{
    Bundle, BundleDisplay, BundleStatus, Held, INVALID, MAX_LISTED, PartitionStatus, State, Summary,
};
use tidegate_api::keys::HELD_BY_GATE;
use tidegate_controller as controller;
use tidegate_controller::status::{Finding, set_condition};

use super::target_state::TargetState;
use super::targets::Targets;
use crate::rollout::Plan;
use crate::status::set_ready;

const PARTITIONED: &str = "Partitioned";
const NO_PARTITION: &str = "NoPartition";
/// All the partitions or environments of a large fleet might not fit in a status.
const MAX_ENTRIES: usize = 100;
const MAX_RESOURCE_KEYS: usize = 500;

/// The reason and note of an Event that is due.
pub(super) type Warning = (&'static str, String);

/// The status of an invalid Bundle. It keeps the counts of the last valid spec, which the clusters run.
pub(super) fn invalid(bundle: &Bundle, error: &str) -> (BundleStatus, Vec<Warning>) {
    let mut status = bundle.status.clone().unwrap_or_default();
    status.observed_generation = bundle.metadata.generation;
    status.display.state = State::ErrApplied.to_string();
    status.held.clear();
    let warning = warn(&mut status, "Ready", INVALID, format!("{error:.1024}"));
    (status, Vec::from_iter(warning))
}

pub(super) fn status(
    bundle: &Bundle,
    targets: &Targets,
    target_states: &[TargetState],
    plan: &Plan,
) -> (BundleStatus, Vec<Warning>) {
    let layout = &targets.layout;
    let summarize = |members: &mut dyn Iterator<Item = usize>| {
        let mut summary = Summary::default();
        for index in members {
            let target = &target_states[index];
            let is_unpartitioned = || layout.unpartitioned.binary_search(&index).is_ok();
            summary.add(target.state(), || {
                (
                    target.destination.name(),
                    target.message(is_unpartitioned()),
                )
            });
        }
        summary
    };
    let summary = summarize(&mut (0..target_states.len()));
    let partitions = layout
        .partitions
        .iter()
        .zip(&plan.lagging)
        .take(MAX_ENTRIES);
    let partitions = partitions.map(|(partition, &lagging)| PartitionStatus {
        name: partition.name.clone(),
        count: partition.members.len() as i64,
        max_unavailable: partition.max_unavailable as i64,
        unavailable: lagging as i64,
        summary: Summary {
            non_ready_resources: Vec::new(),
            ..summarize(&mut partition.members.iter().copied())
        },
    });
    let applied = target_states.iter().find_map(|target| {
        let status = target.deployment.as_ref()?.status.as_ref()?;
        (status.applied_deployment_id == target.destination.id).then_some(&status.resources)
    });
    let mut status = BundleStatus {
        observed_generation: bundle.metadata.generation,
        conditions: (bundle
            .status
            .as_ref()
            .map(|status| status.conditions.clone()))
        .unwrap_or_default(),
        display: BundleDisplay {
            ready_clusters: summary.ratio(),
            state: summary.state(),
        },
        unavailable: plan.unavailable as i64,
        max_unavailable: layout.max_unavailable as i64,
        unavailable_partitions: plan.unavailable_partitions as i64,
        max_unavailable_partitions: layout.max_unavailable_partitions as i64,
        max_new: layout.max_new as i64,
        partitions: partitions.collect(),
        held: held(target_states),
        resource_key: applied
            .into_iter()
            .flatten()
            .take(MAX_RESOURCE_KEYS)
            .cloned()
            .collect(),
        resources_sha256_sum: targets.sha256sum.clone(),
        summary,
    };

    let mut warnings = Vec::new();
    match status.held.first() {
        None => set_ready(
            &mut status.conditions,
            &status.summary,
            "Cluster",
            status.observed_generation,
        ),
        Some(held) => {
            let mut message = status.summary.message("Cluster");
            if !message.contains(&held.message) {
                message = format!("{message}; in {}, {}", held.environment, held.message);
            }
            warnings.extend(warn(&mut status, "Ready", HELD_BY_GATE, message));
        }
    }
    if layout.unpartitioned.is_empty() {
        status
            .conditions
            .retain(|condition| condition.type_ != PARTITIONED);
    } else {
        let names = layout
            .unpartitioned
            .iter()
            .take(MAX_LISTED)
            .map(|&index| target_states[index].destination.name());
        let (count, names) = (layout.unpartitioned.len(), Vec::from_iter(names).join(", "));
        let message = format!(
            "no partition selects {count} of the targeted clusters, so they get no update: {names}"
        );
        warnings.extend(warn(&mut status, PARTITIONED, NO_PARTITION, message));
    }
    (status, warnings)
}

/// Sets a condition to False. Gives a warning if that changed it.
fn warn(
    status: &mut BundleStatus,
    type_: &str,
    reason: &'static str,
    message: String,
) -> Option<Warning> {
    let finding = Finding {
        type_,
        holds: Some(false),
        reason,
        message: &message,
    };
    set_condition(
        &mut status.conditions,
        &finding,
        status.observed_generation,
        controller::now(),
    )
    .then_some((reason, message))
}

/// The clusters that wait, by environment and cause. Past ten causes, the further ones in an
/// environment count with its first.
fn held(target_states: &[TargetState]) -> Vec<Held> {
    let mut all = Vec::<Held>::new();
    for target in target_states {
        let Some(hold) = target.hold() else { continue };
        let message = hold.to_string();
        let is_full = all.len() >= MAX_LISTED;
        let fits = |entry: &Held| {
            entry.environment == target.environment && (is_full || entry.message == message)
        };
        let index = all.iter().position(fits).unwrap_or(all.len());
        if index == all.len() && index < MAX_ENTRIES {
            all.push(Held {
                environment: target.environment.to_owned(),
                message,
                ..Held::default()
            });
        }
        if let Some(entry) = all.get_mut(index) {
            entry.count += 1;
            if entry.clusters.len() < MAX_LISTED {
                entry.clusters.push(target.destination.name());
            }
        }
    }
    all
}

impl TargetState<'_> {
    fn state(&self) -> State {
        (self.deployment.as_ref()).map_or(State::Pending, |deployment| {
            deployment.state_against(&self.destination.id)
        })
    }

    fn message(&self, is_unpartitioned: bool) -> String {
        match (&self.blocker, self.hold(), &self.deployment) {
            (Some(blocker), ..) => blocker.clone(),
            (_, Some(hold), _) => hold.to_string(),
            _ if is_unpartitioned => "in no partition".into(),
            (.., Some(deployment)) => deployment.message(),
            (.., None) => String::new(),
        }
    }
}
