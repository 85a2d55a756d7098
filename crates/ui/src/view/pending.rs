//! Which release each workload would be sent next, going by what runs upstream. What the gates say
//! to it is for `forecast`.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::environments::{self, Upstreams};
use super::grouping::Workload;
use super::succession::{self, Step};
use crate::cache::ClusterCache;
use tidegate_api::keys;
use tidegate_api::tidegate::{ReleaseHistorySpec, ReleaseRecord};
use tidegate_policy::release::WorkloadKind;
use tidegate_policy::{FactKind, Snapshot};

/// A release upstream that a workload has yet to get.
#[derive(Clone, Copy)]
pub(super) struct Ahead<'a> {
    pub history: &'a ReleaseHistorySpec,
    pub release: &'a ReleaseRecord,
    pub step: Step,
}

/// A workload upstream that has never run in `environment`.
pub(super) struct FirstRelease<'a> {
    pub source: Workload<'a>,
    pub environment: &'a str,
    /// `None` when several could take it.
    pub namespace: Option<&'a str>,
}

impl FirstRelease<'_> {
    /// What the workload would be called here. Its app stands in for a name that is not known.
    pub(super) fn name(&self) -> String {
        let history = self.source.history;
        self.rename(if is_copy(history) {
            &history.app
        } else {
            &history.workload.name
        })
    }

    /// What something that is called `name` upstream would be called here.
    pub(super) fn rename(&self, name: &str) -> String {
        rename(name, &self.source.history.environment, self.environment)
    }
}

/// Sets what is ahead of each workload, and returns the releases that no workload is there for.
pub(super) fn find<'a>(
    workloads: &mut [Workload<'a>],
    cache: &'a ClusterCache,
) -> Vec<FirstRelease<'a>> {
    let snapshot = &cache.snapshot;
    let upstreams = Upstreams::new(snapshot);
    let copies = cache.copied_histories.iter();
    let copies = copies.filter_map(|(namespace, history)| Workload::new(namespace, history));
    let sources = Sources::new(workloads.iter().copied().chain(copies));
    // The sources that have a counterpart in an environment, and where their namespaces lead there.
    let (mut paired, mut routes) = (HashSet::new(), HashMap::<_, BTreeSet<_>>::new());
    for here in workloads.iter_mut() {
        let environment = here.history.environment.as_str();
        let trusted = snapshot.namespace_list(here.namespace, keys::UPSTREAM_NAMESPACES);
        for from in upstreams.of(here.namespace, environment) {
            let mut found = Vec::new();
            for index in sources.counterparts(here, from, &trusted) {
                let source = &sources.all[index];
                paired.insert((index, environment));
                let route = routes.entry((source.namespace, environment)).or_default();
                route.insert(here.namespace);
                found.extend(succession::step(here, source).map(|step| Ahead {
                    history: source.history,
                    release: source.release,
                    step,
                }));
            }
            let newest = (found.into_iter()).max_by_key(|ahead| ahead.release.released_at);
            here.ahead = here.ahead.or(newest);
        }
    }
    let destinations = destinations(snapshot, &upstreams);
    let mut first_releases = Vec::new();
    for (index, source) in sources.all.iter().enumerate() {
        let kind = &source.history.workload.kind;
        let is_one_off = [WorkloadKind::Job, WorkloadKind::Pod]
            .map(WorkloadKind::name)
            .contains(&&**kind);
        let from = source.history.environment.as_str();
        let Some(onward) = destinations
            .get(from)
            .filter(|_| !is_one_off && !source.release.failed())
        else {
            continue;
        };
        for (&environment, namespaces) in onward {
            let is_open =
                namespaces.by_source.contains_key(source.namespace) || !namespaces.open.is_empty();
            if is_open && !paired.contains(&(index, environment)) {
                let route = routes.get(&(source.namespace, environment));
                let renamed = rename(source.namespace, from, environment);
                first_releases.push(FirstRelease {
                    source: *source,
                    environment,
                    namespace: namespaces.choose(source.namespace, &renamed, route),
                });
            }
        }
    }
    first_releases
}

/// Whether it was made from one of the controller's copies, which name no workload.
pub(super) fn is_copy(history: &ReleaseHistorySpec) -> bool {
    history.workload.kind.is_empty()
}

/// The workloads that exist, to be found from downstream.
struct Sources<'a> {
    all: Vec<Workload<'a>>,
    /// By environment, app and name.
    by_name: HashMap<(&'a str, &'a str, &'a str), Vec<usize>>,
    /// By environment, and app less that environment's name.
    by_app: HashMap<(&'a str, &'a str), Vec<usize>>,
}

impl<'a> Sources<'a> {
    fn new(workloads: impl Iterator<Item = Workload<'a>>) -> Self {
        let all =
            Vec::from_iter(workloads.filter(|workload| workload.history.deleted_at.is_none()));
        let (mut by_name, mut by_app) = (HashMap::<_, Vec<_>>::new(), HashMap::<_, Vec<_>>::new());
        for (index, workload) in all.iter().enumerate() {
            let history: &'a ReleaseHistorySpec = workload.history;
            let (environment, app) = (history.environment.as_str(), history.app.as_str());
            let name = (environment, app, history.workload.name.as_str());
            by_name.entry(name).or_default().push(index);
            let app = (environment, stem(app, environment));
            by_app.entry(app).or_default().push(index);
        }
        Self {
            all,
            by_name,
            by_app,
        }
    }

    /// The workloads in the environment `from` that are the same as `here`: those of its name, else
    /// of its name but for the environment's, else those of its app that run its image.
    fn counterparts(&self, here: &Workload<'a>, from: &'a str, trusted: &[&str]) -> Vec<usize> {
        let history: &'a ReleaseHistorySpec = here.history;
        let (app, key) = (history.app.as_str(), &history.workload);
        let eligible = |found: Option<&Vec<usize>>| {
            Vec::from_iter(found.into_iter().flatten().copied().filter(|index| {
                let source = &self.all[*index];
                (source.history.workload.kind == key.kind || is_copy(source.history))
                    && (trusted.is_empty() || trusted.contains(&source.namespace))
            }))
        };
        let named = eligible(self.by_name.get(&(from, app, key.name.as_str())));
        if !named.is_empty() {
            return named;
        }
        let mut found = eligible(self.by_app.get(&(from, stem(app, from))));
        if found.is_empty() {
            found = eligible(self.by_app.get(&(from, stem(app, &history.environment))));
        }
        let shares_image =
            |source: &Workload| succession::share_main_image(here.release, source.release);
        found
            .retain(|index| self.all[*index].history.app == app || shares_image(&self.all[*index]));
        let is_namesake = |source: &Workload| {
            stem(&source.history.workload.name, from) == stem(&key.name, &history.environment)
        };
        match found.iter().any(|index| is_namesake(&self.all[*index])) {
            true => found.retain(|index| is_namesake(&self.all[*index])),
            false => found.retain(|index| shares_image(&self.all[*index])),
        }
        found
    }
}

/// The namespaces of one environment that take releases from another.
#[derive(Default)]
struct Destinations<'a> {
    /// Those that name their upstream namespaces, under each of those.
    by_source: HashMap<&'a str, BTreeSet<&'a str>>,
    /// The others.
    open: BTreeSet<&'a str>,
}

impl<'a> Destinations<'a> {
    /// Where the workloads of the namespace `source` go. `route` is where some have gone before.
    fn choose(
        &self,
        source: &str,
        renamed: &str,
        route: Option<&BTreeSet<&'a str>>,
    ) -> Option<&'a str> {
        let only = |names: &BTreeSet<&'a str>| names.first().copied().filter(|_| names.len() == 1);
        let candidates = self.by_source.get(source).unwrap_or(&self.open);
        only(candidates)
            .or_else(|| candidates.get(renamed).copied())
            .or_else(|| only(route?))
    }
}

/// By the upstream environment, and then by their own.
fn destinations<'a>(
    snapshot: &'a Snapshot,
    upstreams: &Upstreams<'a>,
) -> HashMap<&'a str, BTreeMap<&'a str, Destinations<'a>>> {
    let named = HashSet::<&str>::from_iter(snapshot.gates().flat_map(|gate| gate.listed()));
    let mut found = HashMap::<_, BTreeMap<_, Destinations>>::new();
    for namespace in environments::gated_namespaces(snapshot) {
        let environment = snapshot.environment(namespace);
        let is_set_up = environments::is_assigned(snapshot, namespace)
            || named.contains(environment)
            || !snapshot
                .namespace_list(namespace, keys::UPSTREAM)
                .is_empty();
        // Where the histories cannot be read, the workload may be there already.
        if !is_set_up || !snapshot.can_read(FactKind::History, namespace) {
            continue;
        }
        let Some(from) = upstreams.of(namespace, environment).first().copied() else {
            continue;
        };
        let entry = found
            .entry(from)
            .or_default()
            .entry(environment)
            .or_default();
        let trusted = snapshot.namespace_list(namespace, keys::UPSTREAM_NAMESPACES);
        entry.open.extend(trusted.is_empty().then_some(namespace));
        for source in trusted {
            entry.by_source.entry(source).or_default().insert(namespace);
        }
    }
    found
}

/// `cart` for `cart-prod` or `prod-cart` in prod.
fn stem<'a>(name: &'a str, environment: &str) -> &'a str {
    let suffixed = || name.strip_suffix(environment)?.strip_suffix('-');
    let prefixed = || name.strip_prefix(environment)?.strip_prefix('-');
    suffixed().or_else(prefixed).unwrap_or(name)
}

fn rename(name: &str, from: &str, to: &str) -> String {
    match stem(name, from) {
        stem if stem == name => name.to_owned(),
        stem if name.starts_with(stem) => format!("{stem}-{to}"),
        stem => format!("{to}-{stem}"),
    }
}
