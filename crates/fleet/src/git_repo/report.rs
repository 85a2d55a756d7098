//! A GitRepo's status, from its last poll and the caches.

use tidegate_api::fleet::{Bundle, GitRepo, GitRepoStatus, INVALID};
use tidegate_controller as controller;
use tidegate_controller::status::{Finding, set_condition};

use super::sync::{Progress, source_of};
use crate::manager::Manager;

const UPDATING: &str = "GitUpdating";
const UNTARGETED: &str =
    "no Cluster is targeted; without spec.targets, only the ClusterGroup default is";

/// The status, and whether its condition `Accepted` has changed.
pub(super) fn status(
    repo: &GitRepo,
    progress: &Progress,
    manager: &Manager,
) -> (GitRepoStatus, bool) {
    let (synced, generation) = (&progress.synced, repo.metadata.generation);
    let bundles = manager.bundles.indexed(&progress.key.0, &progress.key.1);
    let error = bundles.iter().find_map(|bundle| error_of(bundle));
    let mut source = manager.source_status(bundles);
    let display = &mut source.display;

    let reading = "reading the repository";
    let (holds, reason, message) = match &progress.failure {
        Some(failure) => (
            Some(false),
            failure.reason.as_str(),
            failure.message.clone(),
        ),
        None if synced.commit.is_empty() => (None, UPDATING, reading.into()),
        None => (Some(true), "Synced", synced.warnings.join("; ")),
    };
    let accepted = Finding {
        type_: "Accepted",
        holds,
        reason,
        message: &message,
    };
    let reason = match (holds, error) {
        (Some(true), _) if !progress.is_cached(manager) => {
            (display.state, display.message) = (UPDATING.into(), reading.into());
            UPDATING
        }
        (Some(true), Some(error)) => {
            (display.message, display.error) = (error, true);
            INVALID
        }
        (Some(true), None) if display.message.is_empty() => "Ready",
        (Some(true), None) => "NotReady",
        _ => {
            (display.state, display.message) = (UPDATING.into(), message.clone());
            display.error = holds.is_some();
            reason
        }
    };
    let ready = Finding {
        type_: "Ready",
        holds: Some(display.message.is_empty()),
        reason,
        message: match display.message.as_str() {
            "" if source.summary.desired_ready == 0 => UNTARGETED,
            message => message,
        },
    };
    let mut conditions =
        (repo.status.as_ref().map(|status| status.conditions.clone())).unwrap_or_default();
    let is_news = set_condition(&mut conditions, &accepted, generation, controller::now());
    set_condition(&mut conditions, &ready, generation, controller::now());
    let status = GitRepoStatus {
        observed_generation: generation,
        conditions,
        synced: synced.clone(),
        source,
    };
    (status, is_news)
}

/// What the manager found wrong with a Bundle, such as a template's missing key, and in which file.
fn error_of(bundle: &Bundle) -> Option<String> {
    let status = bundle.status.as_ref();
    let status =
        status.filter(|status| status.observed_generation == bundle.metadata.generation)?;
    let error = status
        .conditions
        .iter()
        .find(|condition| condition.reason == INVALID)?;
    Some(format!("{}: {}", source_of(bundle), error.message))
}
