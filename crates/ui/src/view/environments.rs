//! Which environments there are, and which comes before which.

use std::collections::{BTreeSet, HashMap};

use super::grouping::{self, Workload};
use crate::cache::ClusterCache;
use crate::kind::Item;
use tidegate_api::kardinal::EnvironmentGraph;
use tidegate_api::keys;
use tidegate_module::dashboard::Summary;
use tidegate_policy::{Gate, Scope, Snapshot};

/// Longer chains of environments, and cycles, are ordered by name from here on.
const MAX_DEPTH: usize = 16;

/// Whether a label or the install's default puts `namespace` in an environment. Otherwise only its
/// own name does.
pub(super) fn is_assigned(snapshot: &Snapshot, namespace: &str) -> bool {
    let label = snapshot.namespace_label(namespace, keys::ENVIRONMENT);
    label.is_some_and(|label| !label.is_empty())
        || snapshot.settings().default_environment.is_some()
}

/// The namespaces in which gates have a say.
pub(super) fn gated_namespaces(snapshot: &Snapshot) -> impl Iterator<Item = &str> {
    let names = snapshot.namespace_names();
    names.filter(|name| !snapshot.settings().is_exempt_namespace(name))
}

/// The environments that someone has set up, the last that a release meets first. After them come
/// the namespaces that are in none, if they run something.
pub(super) fn real(cache: &ClusterCache) -> Vec<&str> {
    let snapshot = &cache.snapshot;
    let mut names = BTreeSet::from_iter(snapshot.gates().flat_map(|gate| gate.listed()));
    let assigned = gated_namespaces(snapshot).filter(|name| is_assigned(snapshot, name));
    names.extend(assigned.map(|name| snapshot.environment(name)));
    let stages = grouping::pipelines(cache).flat_map(|(_, pipeline)| &pipeline.spec.environments);
    names.extend(stages.map(|stage| stage.name.as_str()));
    for (_, item) in cache.kinds.of_modules().flat_map(|kind| cache.items(kind)) {
        if let Item::Module(Summary::Cluster(cluster)) = item {
            names.extend(cluster.environment());
        }
    }
    let runs = |workload: &Workload| {
        workload.history.deleted_at.is_none()
            && !snapshot.settings().is_exempt_namespace(workload.namespace)
    };
    let cells = grouping::apps(cache)
        .into_values()
        .flat_map(|app| app.cells);
    let running =
        cells.filter(|(name, cell)| !names.contains(name) && cell.workloads.iter().any(runs));
    let others = BTreeSet::from_iter(running.map(|(name, _)| name));
    let ordered = in_order(cache, names.into_iter());
    ordered.into_iter().rev().chain(others).collect()
}

/// The environments that each namespace takes its releases from.
pub(super) struct Upstreams<'a> {
    snapshot: &'a Snapshot,
    /// The gates that name an environment under `upstream`, by their team. The org has no name.
    readers: HashMap<&'a str, Vec<(&'a Gate, &'a str)>>,
}

impl<'a> Upstreams<'a> {
    pub(super) fn new(snapshot: &'a Snapshot) -> Self {
        let mut readers = HashMap::<_, Vec<_>>::new();
        for gate in snapshot.gates() {
            let team = match gate.scope {
                Scope::Org => "",
                Scope::Team => gate.namespace.as_str(),
            };
            for name in gate.named_upstreams() {
                readers.entry(team).or_default().push((&**gate, name));
            }
        }
        Self { snapshot, readers }
    }

    /// Those that its annotation names, and then those that its gates read.
    pub(super) fn of(&self, namespace: &str, environment: &str) -> Vec<&'a str> {
        let gates = ["", namespace].into_iter();
        let gates = gates.filter_map(|team| self.readers.get(team)).flatten();
        let applies =
            |gate: &Gate| gate.covers(environment) && self.snapshot.is_selected(namespace, gate);
        let read = gates.filter_map(|(gate, name)| applies(gate).then_some(*name));
        let mut names = Vec::new();
        let listed = self.snapshot.namespace_list(namespace, keys::UPSTREAM);
        for name in listed.into_iter().chain(read) {
            if name != environment && !names.contains(&name) {
                names.push(name);
            }
        }
        names
    }
}

/// `names` in the order in which a release meets them, as far as Namespaces, gates and Pipelines tell.
pub(super) fn in_order<'a>(
    cache: &ClusterCache,
    names: impl Iterator<Item = &'a str>,
) -> Vec<&'a str> {
    let (snapshot, mut edges) = (&cache.snapshot, BTreeSet::new());
    let upstreams = Upstreams::new(snapshot);
    for namespace in snapshot.namespace_names() {
        let to = snapshot.environment(namespace);
        let before = upstreams.of(namespace, to).into_iter();
        edges.extend(before.map(|from| (from, to)));
    }
    for (_, pipeline) in grouping::pipelines(cache) {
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
