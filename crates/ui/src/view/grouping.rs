//! Groups the cache into apps and environments, in time linear in its size.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use kube::ResourceExt;

use super::environments;
use super::pending::{self, Ahead, FirstRelease};
use crate::cache::ClusterCache;
use crate::kind::{Item, Kind};
use crate::violation::Violation;
use tidegate_api::kardinal::{Bundle, Pipeline};
use tidegate_api::keptn::names;
use tidegate_api::tidegate::{ReleaseHistorySpec, ReleaseOutcome, ReleaseRecord};
use tidegate_module::dashboard::{Destination, Flow, Summary, Tone};
use tidegate_policy::FactKind;
use tidegate_policy::release::WorkloadKind;

pub(super) type Apps<'a> = BTreeMap<&'a str, App<'a>>;

#[derive(Default)]
pub(super) struct App<'a> {
    pub cells: BTreeMap<&'a str, Cell<'a>>,
    pub pipelines: Vec<(&'a Pipeline, Vec<Arc<Bundle>>)>,
    pub violations: Vec<&'a Violation>,
}

/// An app in one environment. Its workloads and flows start with the most urgent.
#[derive(Default)]
pub(super) struct Cell<'a> {
    pub workloads: Vec<Workload<'a>>,
    pub flows: Vec<Cow<'a, Flow>>,
    pub first_releases: Vec<FirstRelease<'a>>,
}

#[derive(Clone, Copy)]
pub(super) struct Workload<'a> {
    pub namespace: &'a str,
    /// Where it is shown: its history's environment, unless that is none and Fleet gives it one.
    pub environment: &'a str,
    pub history: &'a ReleaseHistorySpec,
    pub release: &'a ReleaseRecord,
    pub ahead: Option<Ahead<'a>>,
}

impl<'a> Workload<'a> {
    /// `None` for a history with no release, such as the heartbeat.
    pub(super) fn new(namespace: &'a str, history: &'a ReleaseHistorySpec) -> Option<Self> {
        Some(Self {
            namespace,
            environment: &history.environment,
            history,
            release: history.releases.first()?,
            ahead: None,
        })
    }

    pub(super) fn health(&self) -> (Tone, &'static str) {
        match self.history.deleted_at {
            Some(_) => (Tone::Idle, "Deleted"),
            None => health(self.history, self.release),
        }
    }
}

pub(super) fn health(
    history: &ReleaseHistorySpec,
    release: &ReleaseRecord,
) -> (Tone, &'static str) {
    let is_cron_job = history.workload.kind == WorkloadKind::CronJob.name();
    match release.outcome {
        Some(ReleaseOutcome::Failed) => (Tone::Bad, "Failed"),
        Some(ReleaseOutcome::Succeeded) => (Tone::Good, "Succeeded"),
        Some(ReleaseOutcome::Superseded) => (Tone::Idle, "Superseded"),
        Some(ReleaseOutcome::Deleted) => (Tone::Idle, "Deleted"),
        None if !release.failing.is_empty() => (Tone::Bad, "Failing"),
        None if release.staged => (Tone::Idle, "Staged"),
        None if release.unavailable_since.is_some() => (Tone::Bad, "Unavailable"),
        None if release.idle_since.is_some() => (Tone::Idle, "Idle"),
        None if release.healthy_since.is_some() => (Tone::Good, "Healthy"),
        None if is_cron_job => (Tone::Idle, "Scheduled"),
        None => (Tone::Busy, "Not yet healthy"),
    }
}

impl Cell<'_> {
    pub(super) fn is_failing(&self) -> bool {
        self.workloads
            .iter()
            .any(|workload| workload.health().0 == Tone::Bad)
            || self.flows.iter().any(|flow| flow.tone == Tone::Bad)
    }

    pub(super) fn is_waiting(&self) -> bool {
        self.workloads
            .iter()
            .any(|workload| workload.ahead.is_some())
            || (self.first_releases.iter()).any(|first| first.namespace.is_some())
            || (self.flows.iter()).any(|flow| matches!(flow.tone, Tone::Held | Tone::Busy))
    }
}

pub(super) fn apps(cache: &ClusterCache) -> Apps<'_> {
    let mut apps = Apps::new();
    let mut workloads = workloads(cache);
    let (mut owners, mut running, mut exists) = (HashMap::new(), HashSet::new(), HashMap::new());
    for (index, workload) in workloads.iter().enumerate() {
        let (namespace, history) = (workload.namespace, workload.history);
        let (app, key) = (history.app.as_str(), &history.workload);
        owners.insert((namespace, &*key.kind, &*key.name), index);
        running.insert((namespace, app, workload.release.version.as_str()));
        *exists.entry((namespace, names::join(&[app]))).or_default() |=
            history.deleted_at.is_none();
    }
    for flow in flows(cache, &running) {
        if is_left_over(flow, &exists, cache) {
            continue;
        }
        let environment = environment_of(flow, cache);
        let deployed = flow.workloads.iter();
        let deployed = deployed.map(|key| (&*key.namespace, &*key.kind, &*key.name));
        let mut names = BTreeSet::new();
        for index in deployed.filter_map(|key| owners.get(&key)) {
            let workload = &mut workloads[*index];
            names.insert(workload.history.app.as_str());
            if flow.is_local && !environments::is_assigned(&cache.snapshot, workload.namespace) {
                workload.environment = environment;
            }
        }
        if names.is_empty() {
            names.insert(&flow.app);
        }
        for name in names {
            cell(&mut apps, name, environment)
                .flows
                .push(with_hold_message(flow, environment, cache));
        }
    }
    let first_releases = pending::find(&mut workloads, cache);
    for workload in workloads {
        let cell = cell(&mut apps, &workload.history.app, workload.environment);
        cell.workloads.push(workload);
    }
    add_pipelines(cache, &mut apps);
    for violation in violations(cache) {
        if let Some(app) = apps.get_mut(violation.app.as_str()) {
            app.violations.push(violation);
        }
    }
    for first in first_releases {
        let cell = cell(&mut apps, &first.source.history.app, first.environment);
        // A module that carries the app there gives its own account of what holds it.
        if cell.flows.is_empty() {
            cell.first_releases.push(first);
        }
    }
    let cells = apps.values_mut().flat_map(|app| app.cells.values_mut());
    cells.for_each(sort_by_urgency);
    apps
}

fn workloads(cache: &ClusterCache) -> Vec<Workload<'_>> {
    let histories = cache.items(Kind::HISTORY);
    let workloads = histories.filter_map(|(namespace, item)| match item {
        Item::History(history) => Workload::new(namespace, history),
        _ => None,
    });
    workloads.collect()
}

/// Whether `flow` is the lifecycle of an app that has been deleted: its versions outlast it, and
/// its history too. `exists` says of each namespace and app, as the lifecycle spells it, with a history whether any of it is left.
fn is_left_over(flow: &Flow, exists: &HashMap<(&str, String), bool>, cache: &ClusterCache) -> bool {
    let has_expired =
        || flow.tone == Tone::Bad && cache.snapshot.can_read(FactKind::History, &flow.namespace);
    let found = exists.get(&(&*flow.namespace, flow.app.clone())).copied();
    !flow.phases.is_empty() && found.map_or_else(has_expired, |exists| !exists)
}

pub(super) fn violations(cache: &ClusterCache) -> impl Iterator<Item = &Violation> {
    cache.items(Kind::Report).flat_map(|(_, item)| match item {
        Item::Violations(found) => found.listed.as_slice(),
        _ => &[],
    })
}

fn cell<'m, 'a>(apps: &'m mut Apps<'a>, app: &'a str, environment: &'a str) -> &'m mut Cell<'a> {
    let cells = &mut apps.entry(app).or_default().cells;
    cells.entry(environment).or_default()
}

/// The flows of the modules' kinds. Of several with one name, such as a lifecycle's versions, the
/// one that is `running` in its namespace and app is kept, or else the newest that is not idle.
fn flows<'a>(cache: &'a ClusterCache, running: &HashSet<(&str, &str, &str)>) -> Vec<&'a Flow> {
    let rank = |flow: &Flow| {
        let runs = running.contains(&(&*flow.namespace, &*flow.app, &*flow.version));
        (runs, flow.tone != Tone::Idle, flow.created)
    };
    let mut current = BTreeMap::new();
    for kind in cache.kinds.of_modules() {
        for (namespace, item) in cache.items(kind) {
            if let Item::Module(Summary::Flow(flow)) = item {
                let kept = current
                    .entry((kind, namespace, &flow.name))
                    .or_insert(&**flow);
                if rank(kept) < rank(flow) {
                    *kept = flow;
                }
            }
        }
    }
    current.into_values().collect()
}

fn environment_of<'a>(flow: &'a Flow, cache: &'a ClusterCache) -> &'a str {
    let snapshot = &cache.snapshot;
    match &flow.destination {
        Destination::OwnNamespace => snapshot.environment(&flow.namespace),
        Destination::Namespace(name) => snapshot.environment(name),
        Destination::Remote => &flow.cluster,
        Destination::Cluster { namespace } => (cache.summaries(namespace, &flow.cluster))
            .find_map(|summary| match summary {
                Summary::Cluster(cluster) => Some(snapshot.cluster_environment(cluster)),
                _ => None,
            })
            .unwrap_or_else(|| snapshot.environment(namespace)),
    }
}

/// A held flow to a Cluster takes its message from the object that lists the holds.
fn with_hold_message<'a>(flow: &'a Flow, environment: &str, cache: &ClusterCache) -> Cow<'a, Flow> {
    let mut shown = Cow::Borrowed(flow);
    if flow.tone == Tone::Held && matches!(flow.destination, Destination::Cluster { .. }) {
        let mut holds =
            (cache.summaries(&flow.namespace, &flow.name)).flat_map(|summary| match summary {
                Summary::Holds(holds) => holds.as_slice(),
                _ => &[],
            });
        if let Some(hold) = holds.find(|hold| hold.environment == environment) {
            shown.to_mut().message.clone_from(&hold.message);
        }
    }
    shown
}

pub(super) fn pipelines(cache: &ClusterCache) -> impl Iterator<Item = (&str, &Pipeline)> {
    let items = cache.items(Kind::Fact(FactKind::Pipeline));
    items.filter_map(|(namespace, item)| match item {
        Item::Pipeline(pipeline) => Some((namespace, &**pipeline)),
        _ => None,
    })
}

/// Lists each Pipeline and its stages under the app of its name, which is the app that gates see.
fn add_pipelines<'a>(cache: &'a ClusterCache, apps: &mut Apps<'a>) {
    let mut bundles = HashMap::<_, Vec<_>>::new();
    for (namespace, item) in cache.items(Kind::Fact(FactKind::Bundle)) {
        if let Item::Bundle(bundle) = item {
            let key = (namespace, bundle.spec.pipeline.as_str());
            bundles.entry(key).or_default().push(bundle.clone());
        }
    }
    for (namespace, pipeline) in pipelines(cache) {
        let name = pipeline.metadata.name.as_deref().unwrap_or_default();
        let mut own = bundles.remove(&(namespace, name)).unwrap_or_default();
        own.sort_by_cached_key(|bundle| {
            Reverse((
                bundle.creation_timestamp().map(|at| at.0),
                bundle.name_any(),
            ))
        });
        for environment in &pipeline.spec.environments {
            let flow = cache.kinds.stage_flow(pipeline, &own, &environment.name);
            cell(apps, name, &environment.name)
                .flows
                .extend(flow.map(Cow::Owned));
        }
        apps.entry(name)
            .or_default()
            .pipelines
            .push((pipeline, own));
    }
}

fn sort_by_urgency(cell: &mut Cell) {
    cell.workloads.sort_by_key(|workload| {
        let tone = workload.health().0;
        Reverse((
            tone == Tone::Bad,
            workload.ahead.is_some(),
            tone,
            workload.release.released_at,
        ))
    });
    (cell.flows).sort_by_key(|flow| Reverse((flow.tone, !flow.overrides.is_empty())));
}
