//! The annotations that the mutator keeps on a workload.

use jiff::Timestamp;

use super::change_set::ChangeSet;
use super::decide::decide_within;
use super::evaluator::{Effort, TooCostly};
use super::exemption::Exemption;
use super::input::Input;
use super::{Snapshot, overrides};
use crate::release::{self, Change, Deployer};
use tidegate_api::keys;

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
    let Some(workload) = release.workload else {
        return Ok(Vec::new());
    };
    if !request.subresource.is_empty() || Exemption::of(request, snapshot.settings()).is_some() {
        return Ok(Vec::new());
    }
    let input = Input::new(release, changes.target, snapshot, now);
    let set = |text: &str| (!text.is_empty()).then(|| text.to_owned());
    let kept = |key| release::annotation(request.old, key).map(str::to_owned);
    let (deployer, author, overrides) = if release.change == Change::Template || input.is_release()
    {
        (
            set(release.deployer().as_str()),
            set(request.user),
            overrides_used(changes, &input, effort)?,
        )
    } else {
        let tracked = Deployer::tracking(request).map(|deployer| deployer.as_str().to_owned());
        (
            kept(keys::DEPLOYER).or(tracked),
            kept(keys::DEPLOYED_BY),
            kept(keys::OVERRIDES),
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
    ])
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
