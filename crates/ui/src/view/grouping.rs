//! Groups the cache into apps and environments, in time linear in its size.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use kube::ResourceExt;

use crate::cache::ClusterCache;
use crate::kind::{Item, Kind};
use crate::violation::Violation;
use tidegate_api::kardinal::{Bundle, EnvironmentGraph, Pipeline};
use tidegate_api::keys;
use tidegate_api::tidegate::{ReleaseHistorySpec, ReleaseOutcome, ReleaseRecord};
use tidegate_module::dashboard::{Destination, Flow, Summary, Tone};
use tidegate_policy::{FactKind, Snapshot};

/// Longer chains of environments, and cycles, are ordered by name from here on.
const MAX_DEPTH: usize = 16;

pub(super) type Apps<'a> = BTreeMap<&'a str, App<'a>>;

#[derive(Default)]
pub(super) struct App<'a> {
    pub cells: BTreeMap<&'a str, Cell<'a>>,
    pub pipelines: Vec<(&'a Pipeline, Vec<Arc<Bundle>>)>,
    pub violations: Vec<&'a Violation>,
}

/// An app in one environment. Both lists start with the most urgent.
#[derive(Default)]
pub(super) struct Cell<'a> {
    pub workloads: Vec<Workload<'a>>,
    pub flows: Vec<Cow<'a, Flow>>,
}

#[derive(Clone, Copy)]
pub(super) struct Workload<'a> {
    pub namespace: &'a str,
    pub history: &'a ReleaseHistorySpec,
    pub release: &'a ReleaseRecord,
    /// A newer release upstream, and the environment that has it.
    pub ahead: Option<(&'a str, &'a ReleaseRecord)>,
}

impl Workload<'_> {
    pub(super) fn health(&self) -> (Tone, &'static str) {
        match self.history.deleted_at {
            Some(_) => (Tone::Idle, "Deleted"),
            None => health(self.release),
        }
    }
}

pub(super) fn health(release: &ReleaseRecord) -> (Tone, &'static str) {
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
            || (self.flows.iter()).any(|flow| matches!(flow.tone, Tone::Held | Tone::Busy))
    }
}

pub(super) fn apps(cache: &ClusterCache) -> Apps<'_> {
    let mut apps = Apps::new();
    let (mut owners, mut running) = (HashMap::new(), HashSet::new());
    for (namespace, item) in cache.items(Kind::HISTORY) {
        if let Item::History(history) = item
            && let Some(release) = history.releases.first()
        {
            let (app, workload) = (history.app.as_str(), &history.workload);
            owners.insert((namespace, &*workload.kind, &*workload.name), app);
            running.insert((namespace, app, release.version.as_str()));
            let cell = cell(&mut apps, app, &history.environment);
            cell.workloads.push(Workload {
                namespace,
                history,
                release,
                ahead: None,
            });
        }
    }
    for flow in flows(cache, &running) {
        let deployed = flow.workloads.iter();
        let deployed = deployed.map(|key| (&*key.namespace, &*key.kind, &*key.name));
        let mut names = BTreeSet::from_iter(deployed.filter_map(|key| owners.get(&key).copied()));
        if names.is_empty() {
            names.insert(&flow.app);
        }
        let environment = environment_of(flow, cache);
        for name in names {
            cell(&mut apps, name, environment)
                .flows
                .push(with_hold_message(flow, environment, cache));
        }
    }
    add_pipelines(cache, &mut apps);
    for violation in violations(cache) {
        if let Some(app) = apps.get_mut(violation.app.as_str()) {
            app.violations.push(violation);
        }
    }
    apps.values_mut()
        .for_each(|app| find_ahead_and_sort(app, &cache.snapshot));
    apps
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

fn pipelines(cache: &ClusterCache) -> impl Iterator<Item = (&str, &Pipeline)> {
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

fn listed<'a>(snapshot: &'a Snapshot, namespace: &str, key: &str) -> Vec<&'a str> {
    let list = snapshot.namespace_annotation(namespace, key);
    let items = list.unwrap_or_default().split(',').map(str::trim);
    items.filter(|item| !item.is_empty()).collect()
}

/// Finds the releases that are ahead upstream, and sorts each cell.
fn find_ahead_and_sort<'a>(app: &mut App<'a>, snapshot: &'a Snapshot) {
    let mut by_workload = HashMap::<_, Vec<_>>::new();
    for workload in app.cells.values().flat_map(|cell| &cell.workloads) {
        let key = (
            workload.history.environment.as_str(),
            &workload.history.workload,
        );
        by_workload.entry(key).or_default().push(*workload);
    }
    for cell in app.cells.values_mut() {
        for here in cell
            .workloads
            .iter_mut()
            .filter(|workload| workload.history.deleted_at.is_none())
        {
            let history = here.history;
            let trusted = listed(snapshot, here.namespace, keys::UPSTREAM_NAMESPACES);
            let upstreams = listed(snapshot, here.namespace, keys::UPSTREAM).into_iter();
            here.ahead = upstreams
                .filter_map(|name| by_workload.get(&(name, &history.workload)))
                .flatten()
                .filter(|upstream| trusted.is_empty() || trusted.contains(&upstream.namespace))
                .filter(|upstream| {
                    upstream.history.deleted_at.is_none() && !upstream.release.failed()
                })
                .filter(|upstream| {
                    let mut earlier = upstream.history.releases.iter();
                    upstream.release.released_at >= here.release.released_at
                        || earlier.any(|had| had.images == here.release.images)
                })
                .filter(|upstream| {
                    history
                        .releases
                        .iter()
                        .all(|had| had.images != upstream.release.images)
                })
                .max_by_key(|upstream| upstream.release.released_at)
                .map(|upstream| (upstream.history.environment.as_str(), upstream.release));
        }
        let urgency = |workload: &Workload| {
            let tone = workload.health().0;
            Reverse((
                tone == Tone::Bad,
                workload.ahead.is_some(),
                tone,
                workload.release.released_at,
            ))
        };
        cell.workloads.sort_by_key(urgency);
        cell.flows.sort_by_key(|flow| Reverse(flow.tone));
    }
}

/// `names` in the order in which a release meets them, as far as Namespaces and Pipelines tell.
pub(super) fn in_order<'a>(
    cache: &ClusterCache,
    names: impl Iterator<Item = &'a str>,
) -> Vec<&'a str> {
    let (snapshot, mut edges) = (&cache.snapshot, BTreeSet::new());
    for namespace in snapshot.namespace_names() {
        let upstreams = listed(snapshot, namespace, keys::UPSTREAM).into_iter();
        edges.extend(upstreams.map(|from| (from, snapshot.environment(namespace))));
    }
    for (_, pipeline) in pipelines(cache) {
        let environments = &pipeline.spec.environments;
        if let Ok(graph) = EnvironmentGraph::new(environments) {
            for to in environments
                .iter()
                .map(|environment| environment.name.as_str())
            {
                edges.extend(graph.upstreams(to).into_iter().map(|from| (from, to)));
            }
        }
    }
    let mut depths = HashMap::<&str, usize>::new();
    for _ in 0..MAX_DEPTH {
        for (from, to) in &edges {
            let after = depths.get(from).map_or(1, |depth| depth + 1).min(MAX_DEPTH);
            let depth = depths.entry(to).or_default();
            *depth = after.max(*depth);
        }
    }
    let mut names = Vec::from_iter(BTreeSet::from_iter(names));
    names.sort_by_key(|name| (depths.get(name).copied(), name.starts_with("prod")));
    names
}
