//! The watches that histories follow, each reduced to members.

use std::sync::Arc;

use futures::stream::{self, BoxStream, StreamExt};
use kube::ResourceExt;
use kube::api::{Api, ApiResource, DynamicObject};
use kube::runtime::watcher::{Config, Event};

use super::observe::{self, Member};
use super::tracker::{Key, Source};
use super::trouble::{Troubles, revision_of_pod};
use crate::{Context, watch};
use tidegate_api::keptn::KeptnWorkloadVersion;
use tidegate_policy::release::WorkloadKind;

/// A watch that has gone silent is found out when it does not end on time, which must be before the
/// heartbeat has vouched for much of that silence.
const WATCH_SECONDS: u32 = 20;

/// An object's uid, and its part in a history if it has one.
pub(super) type Summary = (String, Option<(Key, Member)>);

pub(super) fn sources(context: &Context) -> Vec<Source> {
    let checks = context
        .settings
        .has_module("lifecycle")
        .then_some(Source::Checks);
    let workloads = WorkloadKind::ALL.into_iter().map(Source::Workload);
    workloads.chain(checks).collect()
}

pub(super) fn events(
    context: &Arc<Context>,
    source: Source,
) -> BoxStream<'static, (Source, Event<Summary>)> {
    let mut config = Config::default().timeout(WATCH_SECONDS);
    let resource = match source {
        Source::Checks => ApiResource::erase::<KeptnWorkloadVersion>(&()),
        Source::Workload(kind) => kind.resource(),
    };
    if source == Source::Workload(WorkloadKind::ReplicaSet) {
        config.label_selector = WorkloadKind::ReplicaSet.unmanaged().map(str::to_owned);
    }
    let objects = watch::events(Api::all_with(context.client.clone(), &resource), config);
    let start = (objects, Troubles::new(context.clone()), context.clone());
    let summaries = stream::unfold(
        start,
        move |(mut objects, mut troubles, context)| async move {
            let event = match objects.next().await? {
                Event::Init => Event::Init,
                Event::InitDone => Event::InitDone,
                Event::InitApply(object) => {
                    Event::InitApply(summary(source, object, &mut troubles, &context).await)
                }
                Event::Apply(object) => {
                    Event::Apply(summary(source, object, &mut troubles, &context).await)
                }
                Event::Delete(object) => Event::Delete((object.uid().unwrap_or_default(), None)),
            };
            Some(((source, event), (objects, troubles, context)))
        },
    );
    summaries.boxed()
}

async fn summary(
    source: Source,
    object: DynamicObject,
    troubles: &mut Troubles,
    context: &Context,
) -> Summary {
    let uid = object.uid().unwrap_or_default();
    let member = match source {
        Source::Checks => troubles.of_check(&object).await,
        // Most Pods have a workload that speaks for them, and take no memory while they are well.
        Source::Workload(WorkloadKind::Pod) if let Some(revision) = revision_of_pod(&object) => {
            troubles.of_pod(&object, revision).await
        }
        Source::Workload(kind) => member(kind, object, &context.settings.restart_annotations),
    };
    (uid, member)
}

fn member(kind: WorkloadKind, object: DynamicObject, marks: &[String]) -> Option<(Key, Member)> {
    let namespace = object.namespace()?;
    let (workload, member) = observe::member(kind, &serde_json::to_value(object).ok()?, marks)?;
    let key = Key {
        namespace,
        workload,
    };
    Some((key, member))
}
