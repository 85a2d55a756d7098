//! What the controller publishes for people who may not read the originals.
//!
//! A copy tells no more than a denial would. So an image of a namespace that may be another team's is
//! named by a digest, and nothing names that namespace, its workloads or its people.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use jiff::Timestamp;
use sha2::{Digest, Sha256};
use tidegate_api::keptn::{Reading, ReadingError};
use tidegate_api::keys;
use tidegate_api::tidegate::published::{
    CheckFacts, CheckResult, ClusterFactsSpec, LinkFacts, NAMESPACE_FACTS_NAME, NamespaceFactsSpec,
    UpstreamFacts,
};

use crate::gate::Gate;
use crate::history::History;
use crate::metric::abridge;
use crate::metric_scope::shared_namespace;
use crate::release::image;
use crate::snapshot::{Histories, Snapshot};
use crate::upstream::{MAX_UPSTREAMS, namespaces_of_app};

/// The first 128 bits of the text's SHA-256, in hex.
pub fn digest(text: &str) -> String {
    hex::encode(&Sha256::digest(text)[..16])
}

/// The name of the NamespaceFacts of an app, or of the namespace as a whole.
pub(crate) fn object_name(app: Option<&str>) -> String {
    app.map_or(NAMESPACE_FACTS_NAME.into(), |app| {
        format!("app-{}", digest(app))
    })
}

/// The ClusterFacts, but for its times and settings.
pub fn cluster_facts(snapshot: &Snapshot, now: Timestamp) -> ClusterFactsSpec {
    let settings = snapshot.settings();
    let org = || settings.policy_namespaces.iter().map(String::as_str);
    let links = snapshot.links.iter().map(|(environment, link)| LinkFacts {
        environment: environment.clone(),
        heartbeat: link.histories.heartbeat().cloned(),
        error: (snapshot.histories_of(environment, now).err())
            .map(|stale| stale.to_string())
            .unwrap_or_default(),
    });
    let open = BTreeSet::from_iter(org().chain([shared_namespace(settings)]));
    let absent = org().filter(|name| !snapshot.has_namespace(name));
    ClusterFactsSpec {
        absent_policy_namespaces: absent.map(str::to_owned).collect(),
        heartbeat: snapshot.histories.heartbeat().cloned(),
        links: links.collect(),
        checks: Vec::from_iter(open.iter().map(|namespace| checks(snapshot, namespace))),
        bundled: bundled(snapshot, org()),
        ..ClusterFactsSpec::default()
    }
}

fn checks(snapshot: &Snapshot, namespace: &str) -> CheckFacts {
    let keptn_metrics = snapshot.keptn_metrics.within(namespace);
    let mut checks = CheckFacts {
        namespace: namespace.to_owned(),
        keptn_metrics: (keptn_metrics.map(|(name, read)| (name.into(), keptn_result(read))))
            .collect(),
        ..CheckFacts::default()
    };
    if snapshot.settings().is_policy_namespace(namespace) {
        for (name, metric) in snapshot.metrics.within(namespace) {
            checks.metrics.insert(name.to_owned(), metric.published());
        }
        for (name, check) in snapshot.checks.within(namespace) {
            checks
                .http_checks
                .insert(name.to_owned(), check.published());
        }
        for (name, definition) in snapshot.evaluations.within(namespace) {
            match definition {
                Ok(objectives) => _ = checks.evaluations.insert(name.into(), objectives.clone()),
                Err(_) => checks.invalid_evaluations.push(name.to_owned()),
            }
        }
        checks.invalid_evaluations.sort_unstable();
    }
    checks
}

fn keptn_result(reading: &Result<Reading, ReadingError>) -> CheckResult {
    match reading {
        Ok(reading) => CheckResult {
            value: reading.value.clone(),
            passed: true,
            expires_at: reading.expires,
            ..CheckResult::default()
        },
        Err(error) => {
            let whole = error.to_string();
            CheckResult {
                reason: abridge(&whole).to_owned(),
                abridged: abridge(&whole) != whole,
                ..CheckResult::default()
            }
        }
    }
}

fn bundled<'n>(
    snapshot: &Snapshot,
    namespaces: impl Iterator<Item = &'n str>,
) -> BTreeMap<String, Vec<String>> {
    let of_namespace = |namespace: &str| {
        let bundles = snapshot.bundles.within(namespace);
        let images = bundles.flat_map(|(_, bundle)| &bundle.spec.images);
        let names = BTreeSet::from_iter(images.map(|listed| image::repository(&listed.repository)));
        let digests = BTreeSet::from_iter(names.into_iter().map(digest));
        (namespace.to_owned(), Vec::from_iter(digests))
    };
    namespaces.map(of_namespace).collect()
}

/// Whether both give the same NamespaceFacts, because one was copied from the other and nothing that
/// those depend on has been written since.
pub fn shares_sources(one: &Snapshot, other: &Snapshot) -> bool {
    let mut links = one.links.values().zip(other.links.values());
    one.shares_policy(other)
        && one.histories.by_name.ptr_eq(&other.histories.by_name)
        && one.bundles.ptr_eq(&other.bundles)
        && one.pipelines.ptr_eq(&other.pipelines)
        && links.all(|(one, other)| one.histories.by_name.ptr_eq(&other.histories.by_name))
}

/// Finds what each namespace's NamespaceFacts are made from.
pub struct Publisher<'a> {
    snapshot: &'a Snapshot,
    /// For each environment, the upstream ones that its org gates name.
    named_by_org: HashMap<&'a str, BTreeSet<&'a str>>,
    known: HashMap<&'a str, bool>,
}

/// What one namespace's NamespaceFacts are made from. It is far cheaper to compare than they are to make.
#[derive(Default, PartialEq)]
pub struct Sources<'a> {
    /// Absent when there is nothing to publish.
    whole: Option<NamespaceFactsSpec>,
    /// For each app, what counts in each of the environments of `whole`. `None` where that is ambiguous.
    apps: BTreeMap<&'a str, Vec<Option<Vec<Stored<'a>>>>>,
}

/// A history, which is replaced whenever it changes and so can be compared by its address.
struct Stored<'a>(&'a History);

impl PartialEq for Stored<'_> {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.0, other.0)
    }
}

impl<'a> Publisher<'a> {
    pub fn new(snapshot: &'a Snapshot) -> Self {
        Self {
            snapshot,
            named_by_org: HashMap::new(),
            known: HashMap::new(),
        }
    }

    pub fn sources(&mut self, name: &str) -> Sources<'a> {
        let snapshot = self.snapshot;
        let namespace = snapshot.namespace(name).filter(|namespace| {
            !snapshot.settings().is_exempt_namespace(name)
                && namespace.object()["metadata"]["deletionTimestamp"].is_null()
        });
        let Some(namespace) = namespace else {
            return Sources::default();
        };
        let name = namespace.name();
        let listed = namespace.list(keys::UPSTREAM_NAMESPACES);
        let trusted = namespace.list(keys::TRUSTED_PIPELINES);
        let mut environments = BTreeSet::from_iter(namespace.list(keys::UPSTREAM));
        environments.extend(self.named_by_gates(name, &trusted));
        if environments.is_empty() && trusted.is_empty() {
            return Sources::default();
        }
        let environments = Vec::from_iter(environments.into_iter().take(MAX_UPSTREAMS));
        let apps: BTreeSet<&str> = match listed.is_empty() {
            true => BTreeSet::from_iter(snapshot.histories_in(name).map(|history| &*history.app)),
            false => (environments.iter())
                .flat_map(|environment| self.apps_in(environment, &listed))
                .collect(),
        };
        let of_app = |app| {
            let counted = |environment: &&str| self.counted(environment, app, &listed);
            (app, Vec::from_iter(environments.iter().map(counted)))
        };
        let apps = apps.into_iter().map(of_app).collect();
        let facts = |environment: &'a str| {
            let source = self.source(environment);
            let is_known = || snapshot.shows_environment(environment, source);
            let is_there = |namespace: &&str| snapshot.is_in(namespace, environment, source);
            UpstreamFacts {
                name: environment.to_owned(),
                known: *self.known.entry(environment).or_insert_with(is_known),
                has_listed_namespace: listed.iter().any(is_there),
                ..UpstreamFacts::default()
            }
        };
        let whole = NamespaceFactsSpec {
            app: None,
            environments: environments.into_iter().map(facts).collect(),
            upstream_namespaces: listed.iter().map(|&name| name.to_owned()).collect(),
            bundled: bundled(snapshot, trusted.into_iter()),
        };
        Sources {
            whole: Some(whole),
            apps,
        }
    }

    /// The environments that the gates over `namespace` name, or that its Pipelines put before it.
    fn named_by_gates(&mut self, namespace: &'a str, trusted: &[&'a str]) -> BTreeSet<&'a str> {
        let snapshot = self.snapshot;
        let environment = snapshot.environment(namespace);
        let named = |gate: &'a std::sync::Arc<Gate>| {
            let applies = gate.covers(environment);
            if applies {
                gate.named_upstreams()
            } else {
                Vec::new()
            }
        };
        let before = |home| {
            let pipelines = snapshot.pipelines.within(home);
            pipelines.flat_map(move |(_, pipeline)| pipeline.upstreams(environment))
        };
        let mut sets = snapshot.gate_sets(namespace);
        let org_gates = sets.next().into_iter().flat_map(|set| set.iter());
        let of_org = self.named_by_org.entry(environment).or_insert_with(|| {
            let homes = snapshot.settings().policy_namespaces.iter();
            let stages = homes.map(String::as_str).flat_map(before);
            org_gates.flat_map(named).chain(stages).collect()
        });
        let of_team = sets.flat_map(|set| set.iter()).flat_map(named);
        let stages = trusted.iter().copied().flat_map(before);
        (of_org.iter().copied().chain(of_team).chain(stages)).collect()
    }

    fn source(&self, environment: &str) -> &'a Histories {
        let link = self.snapshot.links.get(environment);
        link.map_or(&self.snapshot.histories, |link| &link.histories)
    }

    fn apps_in(&self, environment: &str, namespaces: &[&str]) -> Vec<&'a str> {
        let source = self.source(environment);
        (namespaces.iter())
            .flat_map(|namespace| source.by_name.within(namespace))
            .filter(|(_, history)| history.environments().any(|name| name == environment))
            .map(|(_, history)| &*history.app)
            .collect()
    }

    fn counted(&self, environment: &str, app: &str, listed: &[&str]) -> Option<Vec<Stored<'a>>> {
        let mut found = Vec::from_iter(self.source(environment).of_app(environment, app));
        let counted: Vec<&str> = match listed.is_empty() {
            true => namespaces_of_app(environment, &found),
            false => listed.to_vec(),
        };
        if listed.is_empty() && counted.len() > 1 {
            return None;
        }
        found.retain(|(namespace, _)| counted.contains(namespace));
        found.sort_by_key(|&(namespace, history)| (namespace, &history.workload));
        Some(Vec::from_iter(
            found.into_iter().map(|found| Stored(found.1)),
        ))
    }
}

impl Sources<'_> {
    /// The objects by name, with the one for the whole namespace last.
    pub fn objects(&self) -> Vec<(String, NamespaceFactsSpec)> {
        let Some(whole) = &self.whole else {
            return Vec::new();
        };
        let is_own = !whole.upstream_namespaces.is_empty();
        let mut objects = Vec::new();
        for (&app, counted) in &self.apps {
            let mut spec = whole.clone();
            (spec.app, spec.bundled) = (Some(app.to_owned()), BTreeMap::new());
            for (facts, histories) in spec.environments.iter_mut().zip(counted) {
                let copy = |stored: &Stored| stored.0.published(&facts.name, is_own);
                facts.workloads = histories.iter().flatten().map(copy).collect();
                facts.ambiguous = histories.is_none();
            }
            objects.push((object_name(Some(app)), spec));
        }
        objects.push((object_name(None), whole.clone()));
        objects
    }
}
