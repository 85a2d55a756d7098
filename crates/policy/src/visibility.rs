//! A snapshot for someone who may not read everything. What they cannot read is unknown by name,
//! and never absent, unless the controller has published a current copy of it.
//!
//! Only commands and the dashboard build one. Admission and the controller read the originals.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::Timestamp;
use rpds::HashTrieMapSync;
use serde_json::Value as Json;
use tidegate_api::keptn::{Reading, ReadingError};
use tidegate_api::tidegate::published::{
    CheckFacts, ClusterFactsSpec, GATE_READER, NAMESPACE_FACTS_NAME, NamespaceFactsSpec, ORG_READER,
};
use tidegate_api::{Invalid, decode, json, keys};

use crate::fact::FactKind;
use crate::history::HEARTBEAT_TIMEOUT;
use crate::input::Input;
use crate::metric::Metric;
use crate::publish;
use crate::release::image;
use crate::snapshot::Snapshot;

/// What a client could not list, and the published copies that it could. Cloning is cheap.
#[derive(Clone, Default)]
pub struct Visibility {
    /// The kinds that could not be listed everywhere, each with the namespaces where it could.
    limited: BTreeMap<FactKind, BTreeSet<String>>,
    cluster: Option<Arc<ClusterFactsSpec>>,
    /// By namespace and name.
    copies: HashTrieMapSync<(String, String), Arc<NamespaceFactsSpec>>,
}

/// A [`Visibility`] at one moment.
pub(crate) struct Partial {
    visibility: Visibility,
    now: Timestamp,
}

/// What a decision needs and cannot have.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub(crate) enum Unreadable {
    #[error("cannot read the Namespace {0}; the role view gives that")]
    Namespace(String),
    #[error("cannot read ChangeWindows; the role {ORG_READER} gives that")]
    Windows,
    #[error("cannot read the org gates in {0}; the controller binds the role {GATE_READER} there")]
    OrgGates(String),
    #[error("cannot read the {} in {}; the role view gives that", .0.resource().plural, .1)]
    Kind(FactKind, String),
    #[error("cannot read {0}, and the controller has published no current copy")]
    NoCopy(String),
    #[error(
        "cannot read how {app} has run in {environment}: that is published once the app is in this \
         namespace, or this Namespace's annotation {key} names where it runs",
        key = keys::UPSTREAM_NAMESPACES
    )]
    UnpublishedApp { environment: String, app: String },
    #[error("cannot read all of the reason why the metric {0} failed")]
    Reason(String),
    #[error("cannot read all of the reason why the check {0} has no result")]
    CheckReason(String),
}

impl Visibility {
    /// Says that `kind` was read only in `namespaces`. For Namespaces those are their own names, and
    /// for ChangeWindows there are none.
    pub fn limit(&mut self, kind: FactKind, namespaces: impl IntoIterator<Item = String>) {
        self.limited.insert(kind, namespaces.into_iter().collect());
    }

    pub fn is_limited(&self, kind: FactKind) -> bool {
        self.limited.contains_key(&kind)
    }

    /// Takes in a ClusterFacts or a NamespaceFacts, in place of its namesake.
    pub fn add_published(&mut self, object: &Json) -> Result<(), Invalid> {
        let invalid = |error| Invalid::new("spec", error);
        let metadata = |field: &str| json::text(&object["metadata"][field]).to_owned();
        match (metadata("namespace"), metadata("name")) {
            (namespace, _) if namespace.is_empty() => {
                self.cluster = Some(Arc::new(decode(&object["spec"]).map_err(invalid)?));
            }
            key => {
                let spec = decode(&object["spec"]).map_err(invalid)?;
                self.copies.insert_mut(key, Arc::new(spec));
            }
        }
        Ok(())
    }

    /// Forgets a NamespaceFacts, or with no namespace the ClusterFacts.
    pub fn remove_published(&mut self, namespace: &str, name: &str) {
        match namespace {
            "" => self.cluster = None,
            _ => _ = (self.copies).remove_mut(&(namespace.to_owned(), name.to_owned())),
        }
    }

    /// `read`, which holds all that could be read, with the copies that are current at `now` in
    /// place of the rest.
    pub fn apply(&self, read: &Snapshot, now: Timestamp) -> Snapshot {
        let (mut snapshot, mut visibility) = (read.clone(), self.clone());
        // Admission has no objects of a module that is off.
        let enabled = Vec::from_iter(FactKind::enabled(read.settings()));
        visibility.limited.retain(|kind, _| enabled.contains(kind));
        if visibility.limited.is_empty() {
            return snapshot;
        }
        let cluster = self.cluster.as_deref();
        if let Some(cluster) = cluster.filter(|facts| is_current(facts.published_at, now)) {
            for namespace in &cluster.absent_policy_namespaces {
                for kind in [FactKind::Gate, FactKind::Exception, FactKind::ImageTrust] {
                    visibility.widen(kind, namespace);
                }
            }
            for checks in &cluster.checks {
                visibility.copy_checks(checks, &mut snapshot);
            }
        }
        snapshot.partial = Some(Arc::new(Partial { visibility, now }));
        snapshot
    }

    /// Counts `namespace` as read for `kind`, and tells whether it was not before.
    fn widen(&mut self, kind: FactKind, namespace: &str) -> bool {
        let readable = self.limited.get_mut(&kind);
        readable.is_some_and(|readable| readable.insert(namespace.to_owned()))
    }

    fn copy_checks(&mut self, checks: &CheckFacts, snapshot: &mut Snapshot) {
        let namespace = checks.namespace.as_str();
        if self.widen(FactKind::KeptnMetric, namespace) {
            for (name, result) in &checks.keptn_metrics {
                let reading = match result.passed {
                    true => Ok(Reading {
                        value: result.value.clone(),
                        expires: result.expires_at,
                    }),
                    false => Err(ReadingError::Published(result.reason.clone())),
                };
                (snapshot.keptn_metrics).insert(namespace, name.clone(), Arc::new(reading));
            }
        }
        if !snapshot.settings().is_policy_namespace(namespace) {
            return;
        }
        if self.widen(FactKind::Metric, namespace) {
            for (name, result) in &checks.metrics {
                let metric = Arc::new(Metric::from_published(result));
                snapshot.metrics.insert(namespace, name.clone(), metric);
            }
        }
        if self.widen(FactKind::HttpCheck, namespace) {
            for (name, result) in &checks.http_checks {
                let check = Arc::new(tidegate_checks::Check::from_published(result));
                snapshot.checks.insert(namespace, name.clone(), check);
            }
        }
        if self.widen(FactKind::Evaluation, namespace) {
            let valid = (checks.evaluations.iter()).map(|(name, list)| (name, Ok(list.clone())));
            let invalid = (checks.invalid_evaluations.iter())
                .map(|name| (name, Err(Invalid::new("spec", "cannot be read"))));
            for (name, definition) in valid.chain(invalid) {
                (snapshot.evaluations).insert(namespace, name.clone(), Arc::new(definition));
            }
        }
    }
}

fn is_current(published_at: Option<Timestamp>, now: Timestamp) -> bool {
    published_at.is_some_and(|at| now.duration_since(at) < HEARTBEAT_TIMEOUT)
}

impl Partial {
    pub(crate) fn cluster(&self) -> Option<&ClusterFactsSpec> {
        let cluster = self.visibility.cluster.as_deref();
        cluster.filter(|facts| is_current(facts.published_at, self.now))
    }

    /// The copy for `app`, or for the namespace as a whole. That one is written last and withdrawn
    /// first, so none counts without it.
    pub(crate) fn copy(&self, namespace: &str, app: Option<&str>) -> Option<&NamespaceFactsSpec> {
        let get = |name: String| self.visibility.copies.get(&(namespace.to_owned(), name));
        let is_usable = is_current(self.cluster()?.namespaces_published_at, self.now)
            && get(NAMESPACE_FACTS_NAME.to_owned()).is_some();
        let copy = get(publish::object_name(app)).filter(|_| is_usable);
        copy.map(Arc::as_ref)
    }

    /// Whether all histories and Namespaces were read, as upstream facts need.
    pub(crate) fn shows_upstreams(&self) -> bool {
        !self.visibility.is_limited(FactKind::History)
            && !self.visibility.is_limited(FactKind::Namespace)
    }
}

impl Snapshot {
    /// Whether the objects of `kind` in `namespace` are all here, or their published copies.
    pub fn can_read(&self, kind: FactKind, namespace: &str) -> bool {
        let readable = (self.partial.as_ref()).and_then(|part| part.visibility.limited.get(&kind));
        readable.is_none_or(|readable| readable.contains(namespace))
    }

    /// The current copy of what `app` has done upstream of `namespace`, if there is one.
    pub fn published_upstreams(&self, namespace: &str, app: &str) -> Option<&NamespaceFactsSpec> {
        self.partial.as_ref()?.copy(namespace, Some(app))
    }

    /// Whether the copies in `namespace` are current, so that an app without one has no runs to copy.
    pub fn has_published_upstreams(&self, namespace: &str) -> bool {
        (self.partial.as_ref()).is_some_and(|partial| partial.copy(namespace, None).is_some())
    }

    pub(crate) fn require(&self, kind: FactKind, namespace: &str) -> Result<(), Unreadable> {
        // Nothing of a namespaced kind is outside every namespace.
        if self.can_read(kind, namespace) || namespace.is_empty() && kind != FactKind::Window {
            return Ok(());
        }
        let (is_org, name) = (
            self.settings().is_policy_namespace(namespace),
            namespace.into(),
        );
        Err(match kind {
            FactKind::Namespace => Unreadable::Namespace(name),
            FactKind::Window => Unreadable::Windows,
            FactKind::Gate | FactKind::Exception | FactKind::ImageTrust if is_org => {
                Unreadable::OrgGates(name)
            }
            FactKind::Metric
            | FactKind::HttpCheck
            | FactKind::Evaluation
            | FactKind::KeptnMetric
                if is_org =>
            {
                Unreadable::NoCopy(format!("the {} in {name}", kind.resource().plural))
            }
            _ => Unreadable::Kind(kind, name),
        })
    }
}

impl Input<'_> {
    /// What no gate can be judged without: the environment, the overrides, and the history that
    /// tells a release from a rollback.
    pub(crate) fn require_home(&self) -> Result<(), Unreadable> {
        let kinds = [FactKind::Namespace, FactKind::Override, FactKind::History];
        (kinds.into_iter()).try_for_each(|kind| self.snapshot.require(kind, self.home()))
    }

    /// The places that may hold further gates.
    pub(crate) fn unreadable_gates(&self) -> Vec<Unreadable> {
        let org = self.snapshot.settings().policy_namespaces.iter();
        let pipeline = self.is_bundle().then(|| self.pipeline()).flatten();
        let borrowed = pipeline.into_iter().flat_map(|pipeline| {
            let named = pipeline.policy_gates.iter().map(|gate| &gate.namespace);
            pipeline.policy_namespaces.iter().chain(named)
        });
        let namespaces = org.chain(borrowed).map(String::as_str).chain([self.home()]);
        let missing = |namespace| self.snapshot.require(FactKind::Gate, namespace).err();
        namespaces.filter_map(missing).collect()
    }

    /// Fails if a Bundle that cannot be read may be behind this change.
    pub(crate) fn require_bundle(&self) -> Result<(), Unreadable> {
        let Some(partial) = &self.snapshot.partial else {
            return Ok(());
        };
        let require = |namespace| {
            let kinds = [FactKind::Bundle, FactKind::Pipeline, FactKind::PullRequest];
            (kinds.into_iter()).try_for_each(|kind| self.snapshot.require(kind, namespace))
        };
        if self.is_bundle() {
            return require(self.release.request.namespace);
        }
        let settings = self.snapshot.settings();
        if self.release.workload.is_none() || !settings.has_module("promotion") {
            return Ok(());
        }
        let digest = |reference: &String| publish::digest(image::repository(reference));
        let own = Vec::from_iter(self.images().iter().map(digest));
        let org = settings.policy_namespaces.iter().map(String::as_str);
        for namespace in org.chain(self.namespace_list(keys::TRUSTED_PIPELINES)) {
            let Err(unreadable) = require(namespace) else {
                continue;
            };
            let of_org = (partial.cluster()).and_then(|facts| facts.bundled.get(namespace));
            let of_team = || partial.copy(self.home(), None)?.bundled.get(namespace);
            match of_org.or_else(of_team) {
                None => return Err(Unreadable::NoCopy(format!("the bundles in {namespace}"))),
                Some(bundled) if own.iter().any(|own| bundled.contains(own)) => {
                    return Err(unreadable);
                }
                Some(_) => {}
            }
        }
        Ok(())
    }
}
