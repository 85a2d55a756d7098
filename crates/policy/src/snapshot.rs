//! Everything that a decision may know, at one moment. Copies share their parts,
//! so cloning is cheap and a change costs only what it touches.

mod histories;
mod namespaced;

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use rpds::{HashTrieMapSync, ListSync};

pub(crate) use histories::Histories;
pub(crate) use namespaced::Namespaced;

use super::bundle::{Bundle, PullRequest};
use super::fact::{Content, Definition, Fact, FactKind};
use super::gate::{Gate, Scope};
use super::gate_override::Override;
use super::gate_set::GateSet;
use super::history::{History, Watched};
use super::images::{ImageFacts, Stated, Trust};
use super::metric::Metric;
use super::namespace::Namespace;
use super::pipeline::Pipeline;
use super::visibility::Partial;
use super::window::StoredWindow;
use super::{Exception, Schemas, Settings};
use tidegate_api::fleet::Cluster;
use tidegate_api::keptn::{Reading, ReadingError};
use tidegate_api::tidegate::{Heartbeat, WorkloadRef};

type Map<V> = HashTrieMapSync<String, V>;

#[derive(Clone)]
pub struct Snapshot {
    settings: Arc<Settings>,
    org: GateSet,
    teams: Map<GateSet>,
    namespaces: Map<Arc<Namespace>>,
    windows: Map<Arc<StoredWindow>>,
    pub(super) metrics: Namespaced<Metric>,
    pub(super) checks: Namespaced<tidegate_checks::Check>,
    pub(super) overrides: Namespaced<Override>,
    pub(super) exceptions: Namespaced<Exception>,
    pub(super) trusts: Namespaced<Trust>,
    /// Absent where no registry is asked.
    pub(super) image_facts: Option<Arc<dyn ImageFacts>>,
    pub(super) stated_images: ListSync<Stated>,
    /// Those of a cluster or of files, for the check of a gate's fields.
    pub(super) schemas: Vec<Arc<Schemas>>,
    pub(super) approvals: Namespaced<tidegate_approval::Vote>,
    pub(super) pipelines: Namespaced<Pipeline>,
    pub(super) bundles: Namespaced<Bundle>,
    pub(super) pull_requests: Namespaced<PullRequest>,
    pub(super) evaluations: Namespaced<Definition>,
    pub(super) keptn_metrics: Namespaced<Result<Reading, ReadingError>>,
    pub(super) histories: Histories,
    /// Set when the reader could not read everything.
    pub(super) partial: Option<Arc<Partial>>,
    pub(super) taken_at: Option<Timestamp>,
    /// The environments whose history comes from another cluster.
    pub(super) links: BTreeMap<String, Link>,
    /// When each watch was last known to be current. Files need no confirming.
    confirmed: BTreeMap<FactKind, Timestamp>,
    /// Set on a copy that may lack a freeze or an override, however lately its watches spoke.
    doubt: Option<Staleness>,
}

/// A watch that has gone unconfirmed for too long.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
#[error("the watch of {} objects is stale: it was last confirmed at {confirmed_at:.0}", kind.resource().kind)]
pub struct Staleness {
    pub kind: FactKind,
    pub confirmed_at: Timestamp,
}

/// The history of this environment comes from another cluster, which has not answered in time.
#[derive(Debug, thiserror::Error)]
pub(crate) enum StaleLink {
    #[error("the link to the {0} cluster is stale: it last answered at {1:.0}")]
    Since(String, Timestamp),
    #[error("the link to the {0} cluster is stale: it has not answered yet")]
    Always(String),
}

#[derive(Clone, Default)]
pub(super) struct Link {
    pub histories: Histories,
    pub confirmed: Option<Timestamp>,
}

impl Snapshot {
    pub fn new(settings: Arc<Settings>) -> Self {
        Self {
            settings,
            org: GateSet::default(),
            teams: Map::default(),
            namespaces: Map::default(),
            windows: Map::default(),
            metrics: Namespaced::default(),
            checks: Namespaced::default(),
            overrides: Namespaced::default(),
            exceptions: Namespaced::default(),
            trusts: Namespaced::default(),
            image_facts: None,
            stated_images: ListSync::default(),
            schemas: Vec::new(),
            approvals: Namespaced::default(),
            pipelines: Namespaced::default(),
            evaluations: Namespaced::default(),
            keptn_metrics: Namespaced::default(),
            bundles: Namespaced::default(),
            pull_requests: Namespaced::default(),
            histories: Histories::default(),
            partial: None,
            taken_at: None,
            links: BTreeMap::new(),
            confirmed: BTreeMap::new(),
            doubt: None,
        }
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    pub fn add_schemas(&mut self, schemas: Schemas) {
        self.schemas.push(Arc::new(schemas));
    }

    /// Adds a fact, in place of any of the same kind, namespace and name.
    pub fn insert(&mut self, fact: Fact) {
        let Fact {
            namespace,
            name,
            content,
        } = fact;
        match content {
            Content::Gate(gate) => self.insert_gate(*gate),
            Content::Namespace(fact) => self.namespaces.insert_mut(name, Arc::new(fact)),
            Content::Window(fact) => self.windows.insert_mut(name, Arc::new(fact)),
            Content::Metric(fact) => self.metrics.insert(&namespace, name, Arc::new(fact)),
            Content::HttpCheck(fact) => self.checks.insert(&namespace, name, Arc::new(fact)),
            Content::Override(fact) => self.overrides.insert(&namespace, name, Arc::new(fact)),
            Content::Exception(fact) => self.exceptions.insert(&namespace, name, fact.into()),
            Content::ImageTrust(fact) => self.trusts.insert(&namespace, name, fact.into()),
            Content::Approval(fact) => self.approvals.insert(&namespace, name, fact.into()),
            Content::Pipeline(fact) => self.pipelines.insert(&namespace, name, Arc::new(fact)),
            Content::Bundle(fact) => self.bundles.insert(&namespace, name, fact.into()),
            Content::PullRequest(fact) => {
                self.pull_requests.insert(&namespace, name, Arc::new(fact))
            }
            Content::Evaluation(fact) => self.evaluations.insert(&namespace, name, Arc::new(fact)),
            Content::KeptnMetric(fact) => {
                self.keptn_metrics.insert(&namespace, name, Arc::new(fact))
            }
            Content::History(fact) => self.histories.insert(&namespace, name, *fact),
            Content::Digests(object, digests) => {
                (self.histories.digests).insert(&namespace, name, Arc::new((object, digests)))
            }
            Content::Heartbeat(fact) => {
                (self.histories.heartbeats).insert(&namespace, name, Arc::new(fact))
            }
        }
    }

    pub fn remove(&mut self, kind: FactKind, namespace: &str, name: &str) {
        match kind {
            FactKind::Gate => self.remove_gate(namespace, name),
            FactKind::Namespace => _ = self.namespaces.remove_mut(name),
            FactKind::Window => _ = self.windows.remove_mut(name),
            FactKind::Metric => self.metrics.remove(namespace, name),
            FactKind::HttpCheck => self.checks.remove(namespace, name),
            FactKind::Override => self.overrides.remove(namespace, name),
            FactKind::Exception => self.exceptions.remove(namespace, name),
            FactKind::ImageTrust => self.trusts.remove(namespace, name),
            FactKind::Approval => self.approvals.remove(namespace, name),
            FactKind::Pipeline => self.pipelines.remove(namespace, name),
            FactKind::Bundle => self.bundles.remove(namespace, name),
            FactKind::PullRequest => self.pull_requests.remove(namespace, name),
            FactKind::Evaluation => self.evaluations.remove(namespace, name),
            FactKind::KeptnMetric => self.keptn_metrics.remove(namespace, name),
            FactKind::History => self.histories.remove(namespace, name),
        }
    }

    /// Makes `facts` the only ones of their kind.
    pub fn replace(&mut self, kind: FactKind, mut facts: Vec<Fact>) {
        for fact in &mut facts {
            if let Content::Gate(gate) = &mut fact.content {
                self.reuse_programs(gate);
            }
        }
        match kind {
            FactKind::Gate => (self.org, self.teams) = Default::default(),
            FactKind::Namespace => self.namespaces = Map::default(),
            FactKind::Window => self.windows = Map::default(),
            FactKind::Metric => self.metrics = Namespaced::default(),
            FactKind::HttpCheck => self.checks = Namespaced::default(),
            FactKind::Override => self.overrides = Namespaced::default(),
            FactKind::Exception => self.exceptions = Namespaced::default(),
            FactKind::ImageTrust => self.trusts = Namespaced::default(),
            FactKind::Approval => self.approvals = Namespaced::default(),
            FactKind::Pipeline => self.pipelines = Namespaced::default(),
            FactKind::Bundle => self.bundles = Namespaced::default(),
            FactKind::PullRequest => self.pull_requests = Namespaced::default(),
            FactKind::Evaluation => self.evaluations = Namespaced::default(),
            FactKind::KeptnMetric => self.keptn_metrics = Namespaced::default(),
            FactKind::History => self.histories = Histories::default(),
        }
        facts.into_iter().for_each(|fact| self.insert(fact));
    }

    fn reuse_programs(&self, gate: &mut Gate) {
        if let Some(previous) = self.gate(&gate.namespace, &gate.name) {
            gate.reuse_programs(previous);
        }
    }

    fn insert_gate(&mut self, mut gate: Gate) {
        self.reuse_programs(&mut gate);
        self.remove_gate(&gate.namespace, &gate.name);
        if gate.scope == Scope::Org {
            return self.org.insert(Arc::new(gate));
        }
        let namespace = gate.namespace.clone();
        let mut team = self.teams.get(&namespace).cloned().unwrap_or_default();
        team.insert(Arc::new(gate));
        self.teams.insert_mut(namespace, team);
    }

    fn remove_gate(&mut self, namespace: &str, name: &str) {
        self.org.remove(namespace, name);
        if let Some(team) = self.teams.get_mut(namespace) {
            team.remove(namespace, name);
            if team.is_empty() {
                self.teams.remove_mut(namespace);
            }
        }
    }

    pub fn gate(&self, namespace: &str, name: &str) -> Option<&Arc<Gate>> {
        let team = || self.teams.get(namespace)?.get(namespace, name);
        self.org.get(namespace, name).or_else(team)
    }

    /// Every gate: org gates by name, then the teams' in no order.
    pub fn gates(&self) -> impl Iterator<Item = &Arc<Gate>> {
        self.org
            .iter()
            .chain(self.teams.values().flat_map(GateSet::iter))
    }

    /// The org's gates, then those of the team that owns `namespace`.
    pub(super) fn gate_sets(&self, namespace: &str) -> impl Iterator<Item = &GateSet> + use<'_> {
        std::iter::once(&self.org).chain(self.teams.get(namespace))
    }

    /// A copy with only the gates, their exceptions, the Namespaces and what is known of images.
    pub(super) fn for_audit(&self) -> Self {
        Self {
            org: self.org.clone(),
            teams: self.teams.clone(),
            namespaces: self.namespaces.clone(),
            exceptions: self.exceptions.clone(),
            trusts: self.trusts.clone(),
            image_facts: self.image_facts.clone(),
            stated_images: self.stated_images.clone(),
            ..Self::new(self.settings.clone())
        }
    }

    /// Whether none of those has been written since one was copied from the other.
    pub(super) fn shares_policy(&self, other: &Self) -> bool {
        self.org.ptr_eq(&other.org)
            && self.teams.ptr_eq(&other.teams)
            && self.namespaces.ptr_eq(&other.namespaces)
            && self.exceptions.ptr_eq(&other.exceptions)
            && self.trusts.ptr_eq(&other.trusts)
    }

    pub fn has_namespace(&self, name: &str) -> bool {
        self.namespaces.contains_key(name)
    }

    pub fn namespace_names(&self) -> impl Iterator<Item = &str> {
        self.namespaces.keys().map(String::as_str)
    }

    pub(super) fn namespace(&self, name: &str) -> Option<&Namespace> {
        self.namespaces.get(name).map(Arc::as_ref)
    }

    pub fn namespace_label(&self, namespace: &str, key: &str) -> Option<&str> {
        self.namespace(namespace)?.label(key)
    }

    pub fn namespace_annotation(&self, namespace: &str, key: &str) -> Option<&str> {
        self.namespace(namespace)?.annotation(key)
    }

    /// The items of a comma list in one of a Namespace's annotations.
    pub fn namespace_list(&self, namespace: &str, key: &str) -> Vec<&str> {
        let found = self.namespace(namespace);
        found.map(|found| found.list(key)).unwrap_or_default()
    }

    /// The Namespace's label, else the default environment, else its name.
    pub fn environment<'a>(&'a self, namespace: &'a str) -> &'a str {
        self.settings
            .environment(namespace, self.namespace(namespace))
    }

    /// A Fleet Cluster's label, else the environment of its namespace.
    pub fn cluster_environment<'a>(&'a self, cluster: &'a Cluster) -> &'a str {
        let namespace = cluster.metadata.namespace.as_deref().unwrap_or_default();
        cluster
            .environment()
            .unwrap_or_else(|| self.environment(namespace))
    }

    /// Whether a Namespace is in `environment`, or a history in `source` has run there.
    pub(super) fn shows_environment(&self, environment: &str, source: &Histories) -> bool {
        let is_there = |namespace| self.environment(namespace) == environment;
        !self.links.contains_key(environment) && self.namespace_names().any(is_there)
            || source.by_app.keys().any(|(name, _)| name == environment)
    }

    /// The same question of one namespace.
    pub(super) fn is_in(&self, namespace: &str, environment: &str, source: &Histories) -> bool {
        let is_local = !self.links.contains_key(environment) && self.has_namespace(namespace);
        let mut histories = source.by_name.within(namespace);
        is_local && self.environment(namespace) == environment
            || histories.any(|(_, history)| history.is_now_in(environment))
    }

    pub(crate) fn window(&self, name: &str) -> Option<&StoredWindow> {
        self.windows.get(name).map(Arc::as_ref)
    }

    pub(super) fn window_names(&self) -> impl Iterator<Item = &str> {
        self.windows.keys().map(String::as_str)
    }

    pub(super) fn history(&self, namespace: &str, workload: WorkloadRef) -> Option<&History> {
        let key = (namespace.to_owned(), workload);
        self.histories.by_workload.get(&key).map(Arc::as_ref)
    }

    /// The digests that the controller keeps for the objects of one kind, each with its name.
    pub fn kept_digests<'s>(
        &'s self,
        namespace: &str,
        kind: &'s str,
    ) -> impl Iterator<Item = (&'s str, &'s [String])> + use<'s> {
        (self.histories.digests.within(namespace))
            .filter(move |(_, (object, _))| object.kind == kind)
            .map(|(_, (object, digests))| (object.name.as_str(), digests.as_slice()))
    }

    pub(super) fn histories_in(&self, namespace: &str) -> impl Iterator<Item = &History> + use<'_> {
        self.histories
            .by_name
            .within(namespace)
            .map(|(_, history)| history)
    }

    /// The histories of the cluster that `environment` is in.
    pub(super) fn histories_of(
        &self,
        environment: &str,
        now: Timestamp,
    ) -> Result<&Histories, StaleLink> {
        let Some(link) = self.links.get(environment) else {
            return Ok(&self.histories);
        };
        match link.confirmed {
            Some(at) if !self.is_stale(at, now) => Ok(&link.histories),
            Some(at) => Err(StaleLink::Since(environment.to_owned(), at)),
            None => Err(StaleLink::Always(environment.to_owned())),
        }
    }

    /// When the controller that wrote `heartbeat` was watching.
    pub(super) fn watched<'h>(&self, beat: Option<&'h Heartbeat>, now: Timestamp) -> Watched<'h> {
        let now = self.taken_at.map_or(now, |at| at.min(now));
        beat.map_or_else(Watched::default, |heartbeat| Watched::new(heartbeat, now))
    }

    /// Says that the facts were read once, at `at`. A controller that was watching then is taken to
    /// go on, so that they can be judged at a later time.
    pub fn mark_taken(&mut self, at: Timestamp) {
        self.taken_at = Some(at);
    }

    /// Takes `environment`'s history from `remote`, another cluster's snapshot,
    /// and no longer from this one.
    pub fn link(&mut self, environment: &str, remote: &Snapshot) {
        let link = Link {
            histories: remote.histories.clone(),
            confirmed: remote.confirmed_at(FactKind::History),
        };
        self.links.insert(environment.to_owned(), link);
    }

    /// Records that the facts of `kind` were current at `at`.
    pub fn confirm(&mut self, kind: FactKind, at: Timestamp) {
        self.confirmed.insert(kind, at);
    }

    pub fn confirmed_at(&self, kind: FactKind) -> Option<Timestamp> {
        self.confirmed.get(&kind).copied()
    }

    /// Why these facts are too old to release anything by, if they are.
    pub fn staleness(&self, now: Timestamp) -> Option<Staleness> {
        if self.doubt.is_some() {
            return self.doubt;
        }
        let (&kind, &confirmed_at) = self.confirmed.iter().min_by_key(|(_, at)| **at)?;
        (self.is_stale(confirmed_at, now)).then_some(Staleness { kind, confirmed_at })
    }

    /// Makes this copy stale, whatever the time.
    pub fn doubt(&mut self, staleness: Staleness) {
        self.doubt = Some(staleness);
    }

    fn is_stale(&self, confirmed: Timestamp, now: Timestamp) -> bool {
        now.duration_since(confirmed) > self.settings.max_staleness
    }
}
