//! The annotations that the mutator keeps on a workload.

use jiff::Timestamp;

use super::change_set::ChangeSet;
use super::decide::decide_within;
use super::evaluator::{Effort, TooCostly};
use super::exemption::Exemption;
use super::input::Input;
use super::{Snapshot, overrides};
use crate::release::{self, Change, Deployer, TemplateHashes};
use tidegate_api::keys;
use tidegate_cel::Value;

/// An annotation's key and the value that it must have. `None` removes it.
pub(crate) type Stamp = (&'static str, Option<String>);

/// Every annotation of ours that the written workload should carry. A write that
/// releases nothing keeps the record of the last release, whoever sends it, so
/// that a diff of unchanged content stays empty.
pub fn stamps(
    changes: &ChangeSet,
    snapshot: &Snapshot,
    now: Timestamp,
    effort: Effort,
) -> Result<Vec<Stamp>, TooCostly> {
    let release = changes.first_write();
    let request = &release.request;
    if !request.subresource.is_empty() || Exemption::of(request, snapshot.settings()).is_some() {
        return Ok(Vec::new());
    }
    let input = Input::new(release, changes.target, snapshot, now);
    let Some(workload) = input.release.workload else {
        return Ok(Vec::new());
    };
    let set = |text: &str| (!text.is_empty()).then(|| text.to_owned());
    let kept = |key| release::annotation(request.old, key).map(str::to_owned);
    let is_new = input.change == Change::Template || input.is_release();
    let (deployer, author, overrides, stamped_for) = if is_new {
        let stored = request.old.at(&["metadata", "generation"]).as_i64();
        let generation = stored.unwrap_or(0).saturating_add(1);
        let hash = workload.template_hash(&snapshot.settings().restart_annotations);
        (
            set(release.deployer().as_str()),
            set(request.user),
            overrides_used(changes, &input, effort)?,
            Some(format!("{generation}/{hash}")),
        )
    } else {
        let tracked = Deployer::tracking(request).map(|deployer| deployer.as_str().to_owned());
        (
            kept(keys::DEPLOYER).or(tracked),
            kept(keys::DEPLOYED_BY),
            kept(keys::OVERRIDES),
            kept(keys::STAMPED_FOR),
        )
    };
    Ok(vec![
        (keys::APP, set(workload.app())),
        (keys::WORKLOAD, set(workload.name())),
        (keys::VERSION, set(workload.version())),
        (keys::ENVIRONMENT, set(input.environment)),
        (keys::DEPLOYER, deployer),
        (keys::DEPLOYED_BY, author),
        (keys::OVERRIDES, overrides),
        (keys::STAMPED_FOR, stamped_for),
    ])
}

/// The generation of the write that `object`'s author and overrides were stamped on, if that write
/// had `template`. The mutator fails open, so a release may carry the stamps of an earlier one.
pub fn stamped_generation(object: Value, template: &TemplateHashes) -> Option<i64> {
    let (generation, hash) = release::annotation(object, keys::STAMPED_FOR)?.split_once('/')?;
    template.matches(hash).then(|| generation.parse().ok())?
}

/// Admission writes nothing, so this is how a use reaches the workload's history.
fn overrides_used(
    changes: &ChangeSet,
    input: &Input,
    effort: Effort,
) -> Result<Option<String>, TooCostly> {
    if !overrides::any_in_force(input) {
        return Ok(None);
    }
    let decision = decide_within(effort, changes, input.snapshot, input.now)?;
    let used = decision.overrides_used();
    Ok((!used.is_empty()).then(|| serde_json::json!(used).to_string()))
}
