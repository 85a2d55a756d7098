//! What the agent found, as a BundleDeployment's status. No I/O.

use jiff::Timestamp;
use tidegate_api::ObjectKey;
use tidegate_api::fleet::{
    self, BundleDeployment, BundleDeploymentStatus, HealthSummary, MAX_LISTED, ModifiedStatus,
    NonReadyStatus, Options,
};
use tidegate_api::json::text;
use tidegate_api::keys::HELD_BY_GATE;
use tidegate_controller::status::{Finding, set_condition};
use tidegate_delivery::engine::{Item, State, conceal};
use tidegate_health::Health;
use tidegate_policy::Hold;

use super::compare;
use super::record::Release;

const MAX_PATCH_BYTES: usize = 2048;
/// Stands for a patch that is too long for a status, or that cannot be worked out.
const UNSHOWN_PATCH: &str = "{}";

const UNAPPROVED: &str = "waiting for the manager's gates to judge the objects as they render now";

const ASKING: &str = "waiting for the manager to confirm that its gates are still open";
const HELD_BY_MANAGER: &str = "held by the manager's gates, which closed before it was applied";

pub(super) enum Outcome {
    /// There is nothing new to say.
    Unchanged,
    /// A reason and a message. Something else must happen before the release is applied.
    Waiting(&'static str, String),
    /// This cluster's own gates are closed.
    Held(Hold),
    /// The objects are not those that the manager approved, so it has to judge them again.
    Unapproved,
    /// The manager has yet to say that its gates are still open.
    Asking,
    /// It has said that they are closed.
    HeldByManager,
    Failed(String),
    /// The release failed, and `helm.atomic` has undone it.
    Undone(String),
    /// The release is applied, but its objects cannot be read.
    Unwatched(String),
    Deployed(Observation),
}

impl Outcome {
    /// Whether the next attempt has to wait, even if the worker is woken.
    pub(super) fn needs_backoff(&self) -> bool {
        matches!(self, Self::Held(_) | Self::Failed(_) | Self::Unwatched(_))
    }
}

/// How the cluster compares with a release that was applied whole.
#[derive(Default)]
pub(super) struct Observation {
    /// As `namespace/name`.
    pub release: String,
    /// See [`BundleDeploymentStatus::applied_revision`].
    pub revision: String,
    /// See [`BundleDeploymentStatus::reverted_deployment_id`].
    pub reverted: String,
    pub modified: Vec<ModifiedStatus>,
    /// Why drift could not be corrected.
    pub uncorrected: Option<String>,
    /// The objects that have left the Bundle, and wait for the word to prune.
    pub leftovers: Vec<ObjectKey>,
    resources: Vec<ObjectKey>,
    non_ready: Vec<NonReadyStatus>,
}

impl Observation {
    pub(super) fn new(release: &Release, items: &[Item], options: &Options) -> Self {
        let wanted = || items.iter().filter(|item| item.desired.is_some());
        // A chart may put a Secret's values anywhere, and the report leaves the cluster.
        let has_secrets = options.has_secret_values() || release.lookups.has_secrets();
        Self {
            modified: items
                .iter()
                .filter_map(|item| modification(item, has_secrets))
                .collect(),
            resources: wanted().map(|item| item.key.clone()).collect(),
            non_ready: wanted()
                .filter_map(|item| non_ready_status(item, options))
                .collect(),
            ..Self::default()
        }
    }

    /// The first thing that is wrong.
    fn first_error(&self) -> Option<(&'static str, String)> {
        if let Some(first) = self.non_ready.first() {
            return Some((
                "NotReady",
                format!("{}: {}", first.key, first.summary.message.join(", ")),
            ));
        }
        let first = self.modified.first()?;
        let cause =
            (self.uncorrected.as_ref()).map(|cause| format!(", and cannot be corrected: {cause}"));
        let state = first.state().to_lowercase();
        Some((
            "Modified",
            format!("{} is {state}{}", first.key, cause.unwrap_or_default()),
        ))
    }
}

fn modification(item: &Item, has_secrets: bool) -> Option<ModifiedStatus> {
    let mut entry = ModifiedStatus {
        key: item.key.clone(),
        ..ModifiedStatus::default()
    };
    match &item.state {
        State::Synced | State::Kept => return None,
        State::New | State::Deleted => entry.missing = true,
        State::Extra => entry.delete = true,
        State::Changed => entry.patch = UNSHOWN_PATCH.into(),
        State::Drifted(patch) => {
            let mut patch = patch.clone();
            if has_secrets {
                conceal(&mut patch);
            }
            let patch = Some(patch.to_string()).filter(|patch| patch.len() <= MAX_PATCH_BYTES);
            entry.patch = patch.unwrap_or_else(|| UNSHOWN_PATCH.into());
        }
    }
    Some(entry)
}

fn non_ready_status(item: &Item, options: &Options) -> Option<NonReadyStatus> {
    let live = item.live.as_ref()?;
    let health = compare::health(live, options);
    let error = match health {
        Health::Healthy | Health::Suspended(_) => return None,
        Health::Progressing(_) | Health::Unavailable(_) => false,
        Health::Degraded(_) => true,
    };
    Some(NonReadyStatus {
        key: item.key.clone(),
        uid: text(&live["metadata"]["uid"]).into(),
        summary: HealthSummary {
            state: if error { "error" } else { "in-progress" }.into(),
            error,
            transitioning: !error,
            message: vec![health.cause().into()],
        },
    })
}

/// The whole status, or `None` to leave it be. The same outcome always gives the same status.
pub(super) fn status(
    deployment: &BundleDeployment,
    outcome: &Outcome,
    now: Timestamp,
) -> Option<BundleDeploymentStatus> {
    let mut status = deployment.status.clone().unwrap_or_default();
    let mut conditions = std::mem::take(&mut status.conditions);
    let mut set = |type_, holds, reason: &str, message: &str| {
        let finding = Finding {
            type_,
            holds,
            reason,
            message,
        };
        // With a generation in it, a status would be written again whenever an update is staged.
        set_condition(&mut conditions, &finding, None, now);
    };
    let held;
    // `Deployed` is false only for a failure, since that is what ErrApplied means.
    let (type_, holds, reason, message) = match outcome {
        Outcome::Unchanged => return None,
        Outcome::Waiting(reason, message) => ("Deployed", None, *reason, message.as_str()),
        Outcome::Held(hold) => {
            held = hold.to_string();
            ("Deployed", None, HELD_BY_GATE, held.as_str())
        }
        Outcome::Unapproved => ("Deployed", None, "WaitingForApproval", UNAPPROVED),
        // A failure stands while its retry is asked for.
        Outcome::Asking if deployment.state() == fleet::State::ErrApplied => return None,
        Outcome::Asking => ("Deployed", None, "WaitingForManager", ASKING),
        Outcome::HeldByManager => ("Deployed", None, HELD_BY_GATE, HELD_BY_MANAGER),
        Outcome::Failed(message) | Outcome::Undone(message) => {
            ("Deployed", Some(false), "Failed", message.as_str())
        }
        Outcome::Unwatched(message) => ("Monitored", Some(false), "Failed", message.as_str()),
        Outcome::Deployed(_) => ("Monitored", Some(true), "Watching", ""),
    };
    set(type_, holds, reason, message);
    let shown = if message.is_empty() { "True" } else { message };
    if type_ == "Monitored" {
        set("Deployed", Some(true), "Applied", "");
        status.applied_deployment_id = deployment.spec.deployment_id.clone();
        status.applied_revision.clear();
        status.sync_generation = Some(deployment.spec.options.force_sync_generation);
        (status.display.deployed, status.display.monitored) = ("True".into(), shown.into());
    } else {
        status.display.deployed = shown.into();
    }
    if let Outcome::Deployed(observation) = outcome {
        let leftover = observation.leftovers.first().map(|key| {
            format!("{key} has left the Bundle, and is pruned once this cluster has applied all Bundles of its source")
        });
        let warnings = leftover.unwrap_or_default();
        let reason = if warnings.is_empty() {
            "Installed"
        } else {
            "InstalledWithWarnings"
        };
        set("Installed", Some(true), reason, &warnings);
        match observation.first_error() {
            Some((reason, message)) => set("Ready", Some(false), reason, &message),
            None => set("Ready", Some(true), "Ready", ""),
        }
        list(&mut status, observation);
    } else {
        set("Ready", Some(false), reason, message);
        status.ready = false;
    }
    status.conditions = conditions;
    let mut reported = BundleDeployment::new("", deployment.spec.clone());
    reported.status = Some(status.clone());
    status.display.state = reported.state().to_string();
    Some(status)
}

fn list(status: &mut BundleDeploymentStatus, observation: &Observation) {
    status.release = observation.release.clone();
    status.applied_revision = observation.revision.clone();
    status.reverted_deployment_id = observation.reverted.clone();
    status.awaits_prune = !observation.leftovers.is_empty();
    status.resources = observation.resources.clone();
    status.ready = observation.non_ready.is_empty();
    status.non_modified = observation.modified.is_empty();
    status.non_ready_status = observation.non_ready.clone();
    status.modified_status = observation.modified.clone();
    status.count_resources();
    status.incomplete_state =
        observation.non_ready.len().max(observation.modified.len()) > MAX_LISTED;
    status.non_ready_status.truncate(MAX_LISTED);
    status.modified_status.truncate(MAX_LISTED);
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn report(
        deployment: &mut BundleDeployment,
        outcome: &Outcome,
        second: i64,
    ) -> BundleDeploymentStatus {
        deployment.status = status(deployment, outcome, Timestamp::from_second(second).unwrap());
        deployment.status.clone().unwrap()
    }

    fn deployment(id: &str) -> BundleDeployment {
        let spec = json!({"deploymentID": id, "stagedDeploymentID": id});
        BundleDeployment::new("shop", serde_json::from_value(spec).unwrap())
    }

    #[test]
    fn each_outcome_has_its_state_and_is_reported_once() {
        let freeze = Hold::Gates {
            gates: Vec::new(),
            opens_at: None,
            remedies: Vec::new(),
            recheck: std::time::Duration::ZERO,
        };
        for (outcome, state) in [
            (Outcome::Waiting("Paused", "paused".into()), "WaitApplied"),
            (Outcome::Held(freeze), "WaitApplied"),
            (Outcome::Unapproved, "WaitApplied"),
            (Outcome::Failed("no".into()), "ErrApplied"),
            (Outcome::Unwatched("no".into()), "NotReady"),
            (Outcome::Deployed(Observation::default()), "Ready"),
        ] {
            let mut deployment = deployment("s-1:1");
            let first = report(&mut deployment, &outcome, 1);
            assert_eq!(first.display.state, state);
            assert_eq!(report(&mut deployment, &outcome, 2), first);
        }
    }

    #[test]
    fn a_patch_shows_no_value_that_may_have_come_from_a_secret() {
        let items = [Item {
            key: ObjectKey::default(),
            state: State::Drifted(json!({"data": {"key": "hunter2"}})),
            desired: Some(json!({})),
            live: Some(json!({})),
        }];
        let options = json!({"helm": {"valuesFrom": [{"secretKeyRef": {"name": "db"}}]}});
        let options = serde_json::from_value(options).unwrap();
        let observation = Observation::new(&Release::default(), &items, &options);
        assert_eq!(
            observation.modified[0].patch,
            r#"{"data":{"key":"(hidden)"}}"#
        );
    }

    #[test]
    fn long_lists_are_counted_whole_and_then_cut() {
        let missing = |number: usize| Item {
            key: ObjectKey::of(
                &json!({"kind": "ConfigMap", "metadata": {"name": number.to_string()}}),
            ),
            state: State::Deleted,
            desired: Some(json!({})),
            live: None,
        };
        let items = Vec::from_iter((0..12).map(missing));
        let observation = Observation::new(&Release::default(), &items, &Options::default());
        let status = report(&mut deployment("s-1:1"), &Outcome::Deployed(observation), 1);
        assert_eq!(
            (status.resource_counts.missing, status.modified_status.len()),
            (12, 10)
        );
        assert!(status.incomplete_state && status.display.state == "Modified");
    }
}
