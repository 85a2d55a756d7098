//! Reads one history, plans it, and writes it back if it changed.

use jiff::Timestamp;
use kube::Resource;
use kube::api::{Api, ApiResource, DeleteParams, DynamicObject, PostParams};
use serde_json::json;

use super::plan::{self, Limits, plan};
use super::revisions;
use super::tracker::{Key, Work};
use crate::Context;
use tidegate_api::decode;
use tidegate_api::tidegate::{ReleaseHistory, ReleaseHistorySpec, ReleaseRecord};

/// Brings one history up to date, and returns when it must next be reconciled.
pub(super) async fn apply(
    context: &Context,
    key: &Key,
    environment: &str,
    work: &Work,
    limits: Limits,
) -> anyhow::Result<Option<Timestamp>> {
    let resource = ApiResource::erase::<ReleaseHistory>(&());
    let api =
        Api::<DynamicObject>::namespaced_with(context.client.clone(), &key.namespace, &resource);
    let name = key.name();
    let stored = api.get_opt(&name).await?.map(|object| json!(object));
    let stored = stored.as_ref().map(decode::<ReleaseHistory>).transpose()?;
    let mut history =
        (stored.clone()).unwrap_or_else(|| ReleaseHistory::new(&name, Default::default()));
    let spec = &mut history.spec;
    spec.workload = key.workload.clone();

    let first = work.changes.front().map_or(&work.latest, |(_, seen)| seen);
    if let (Some(kind), [current]) = (work.gap, first.templates.as_slice())
        && spec
            .releases
            .first()
            .is_none_or(|newest| !current.is(newest))
    {
        let marks = &context.settings.restart_annotations;
        let revisions = revisions::fetch(&context.client, key, kind, marks).await?;
        revisions::backfill(&mut spec.releases, &revisions, current);
    }
    for (at, seen) in &work.changes {
        plan(spec, seen, *at, limits);
    }
    plan(spec, &work.latest, work.taken, limits);
    // Nobody knows just when the Namespace moved, so what was seen until now stays behind.
    plan::move_to(spec, environment, work.latest.shape, work.taken);
    plan(spec, &work.latest, work.taken, limits);
    let due = plan::due(spec, &work.latest, limits);
    let is_obsolete =
        spec.releases.is_empty() || plan::expiry(spec, limits).is_some_and(|at| at <= work.taken);

    let params = PostParams {
        field_manager: Some(crate::FIELD_MANAGER.into()),
        ..PostParams::default()
    };
    let written = match &stored {
        None if is_obsolete => return Ok(None),
        Some(_) if is_obsolete => {
            api.delete_opt(&name, &DeleteParams::default()).await?;
            return Ok(None);
        }
        Some(stored) if stored.spec == history.spec => return Ok(due),
        Some(_) => {
            api.replace(&name, &params, &decode(json!(history))?)
                .await?
        }
        None => match api.create(&params, &decode(json!(history))?).await {
            Err(kube::Error::Api(status)) if is_namespace_terminating(&status) => return Ok(None),
            result => result?,
        },
    };
    // Releases that are merely found at install get no Event.
    if stored.is_some() || !work.changes.is_empty() {
        let before = stored.map(|stored| stored.spec).unwrap_or_default();
        for (reason, note) in new_warnings(&before, &history.spec) {
            context
                .events
                .warning(&written.object_ref(&resource), reason, &note)
                .await;
        }
    }
    Ok(due)
}

fn is_namespace_terminating(status: &kube::core::Status) -> bool {
    let mut causes = status.details.iter().flat_map(|details| &details.causes);
    causes.any(|cause| cause.reason == "NamespaceTerminating")
}

/// The failures and uses of overrides that are new in `after`.
fn new_warnings(
    before: &ReleaseHistorySpec,
    after: &ReleaseHistorySpec,
) -> Vec<(&'static str, String)> {
    let mut warnings = Vec::new();
    for record in &after.releases {
        let ReleaseRecord {
            version, message, ..
        } = record;
        let earlier = before.releases.iter().find(|old| {
            old.template_hash == record.template_hash && old.released_at == record.released_at
        });
        if record.failed() && !earlier.is_some_and(ReleaseRecord::failed) {
            warnings.push(("ReleaseFailed", format!("{version} failed: {message}")));
        }
        // A release that starts again in another environment has used no override to do so.
        let is_moved = before.environment != after.environment && !before.releases.is_empty();
        let known = earlier.map_or(if is_moved { usize::MAX } else { 0 }, |old| {
            old.overrides.len()
        });
        for used in record.overrides.iter().skip(known) {
            let (gate, by, reason) = (&used.gate, &used.created_by, &used.reason);
            let note = format!("{version} passed {gate} by an override from {by}: {reason}");
            warnings.push(("OverrideUsed", note));
        }
    }
    warnings
}
