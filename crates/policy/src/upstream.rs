//! Finds the histories that speak for an app in another environment.

use std::collections::BTreeSet;
use std::rc::Rc;

use tidegate_api::keys;
use tidegate_api::tidegate::Heartbeat;
use tidegate_api::tidegate::published::{NamespaceFactsSpec, UpstreamFacts};

use crate::history::{History, Past};
use crate::images::Unanswered;
use crate::input::Input;
use crate::lineage;
use crate::release::WorkloadKind;
use crate::soak::{Evidence, NoEvidence, Upstream};
use crate::visibility::{Partial, Unreadable};

/// Each one costs a pass over the app's history, which the budget does not see.
pub(crate) const MAX_UPSTREAMS: usize = 256;

/// Why an upstream environment cannot be asked.
#[derive(Debug, thiserror::Error)]
pub(crate) enum UpstreamError {
    #[error("gates may read at most {MAX_UPSTREAMS} upstream environments")]
    TooMany,
    #[error("{0}")]
    StaleLink(String),
    #[error(transparent)]
    Unreadable(#[from] Unreadable),
    #[error(transparent)]
    Unanswered(#[from] Unanswered),
}

/// The workloads that speak for an app, and why they prove nothing.
struct Found<'a> {
    pasts: Vec<Past<'a>>,
    lack: Option<NoEvidence>,
    heartbeat: Option<&'a Heartbeat>,
}

impl<'a> Input<'a> {
    /// The environments behind `bundle.upstreamSoakMinutes`.
    pub(crate) fn upstream_environments(&self) -> Vec<&str> {
        match (self.pipeline()).filter(|pipeline| pipeline.has(self.environment)) {
            Some(pipeline) => pipeline.upstreams(self.environment),
            None => self.namespace_list(keys::UPSTREAM),
        }
    }

    pub(crate) fn upstream(&self, environment: &str) -> Result<Rc<Upstream>, UpstreamError> {
        let mut known = self.cache.upstreams.borrow_mut();
        if let Some(known) = known.get(environment) {
            return Ok(known.clone());
        }
        if known.len() >= MAX_UPSTREAMS {
            return Err(UpstreamError::TooMany);
        }
        let upstream = Rc::new(self.read_upstream(environment)?);
        known.insert(environment.to_owned(), upstream.clone());
        Ok(upstream)
    }

    fn read_upstream(&self, environment: &str) -> Result<Upstream, UpstreamError> {
        let (snapshot, workload) = (self.snapshot, self.release.workload);
        // A one-off is filed with its other runs, unless a file names it.
        let apps = workload.map(|workload| workload.history_app()).into_iter();
        let apps = BTreeSet::from_iter(apps.chain([self.app()]));
        let has_link =
            (snapshot.links.get(environment)).is_some_and(|link| link.confirmed.is_some());
        let found = match snapshot.partial.as_deref() {
            Some(partial) if !partial.shows_upstreams() && !has_link => {
                self.find_published(partial, environment, &apps)?
            }
            _ => self.find_stored(environment, &apps)?,
        };
        let new_images = self.new_digests()?;
        // A Bundle that names a tag says nothing of the digest that the tag has now.
        let is_pinned = workload.is_some() && new_images != self.new_images();
        let evidence = Evidence {
            histories: &found.pasts,
            watched: snapshot.watched(found.heartbeat, self.now),
            now: self.now,
            retention: snapshot.settings().soak_retention,
            for_job: workload.is_some_and(|workload| {
                matches!(workload.kind, WorkloadKind::Job | WorkloadKind::CronJob)
            }),
        };
        let mut upstream = Upstream::new(environment, self.app(), new_images, &evidence);
        upstream.lack = found.lack;
        if let Some(bundle) = self.bundle().filter(|_| !is_pinned) {
            let siblings = lineage::siblings(snapshot, bundle);
            upstream.follow(bundle, &siblings, workload.is_none(), &evidence);
            let has_stage = (self.pipeline()).is_some_and(|pipeline| pipeline.has(environment));
            if has_stage && upstream.rests_on_bundle() || bundle.end(environment).is_some() {
                upstream.lack = None;
            }
        }
        Ok(upstream)
    }

    /// The apps' histories that are this team's. Where that is in doubt all are given, since trouble
    /// in any must count.
    fn find_stored(
        &self,
        environment: &str,
        apps: &BTreeSet<&str>,
    ) -> Result<Found<'a>, UpstreamError> {
        let snapshot = self.snapshot;
        let source = (snapshot.histories_of(environment, self.now))
            .map_err(|stale| UpstreamError::StaleLink(stale.to_string()))?;
        let mut found = Vec::from_iter(apps.iter().flat_map(|app| source.of_app(environment, app)));
        let listed = self.namespace_list(keys::UPSTREAM_NAMESPACES);
        let counted = match listed.is_empty() {
            true => namespaces_of_app(environment, &found),
            false => listed.clone(),
        };
        found.retain(|(namespace, _)| counted.contains(namespace));
        let is_there = |namespace: &&str| snapshot.is_in(namespace, environment, source);
        let lack = if listed.is_empty() && counted.len() > 1 {
            Some(self.ambiguous(environment))
        } else if !found.is_empty() || listed.iter().any(is_there) {
            None
        } else {
            self.lack_of_runs(environment, snapshot.shows_environment(environment, source))
        };
        Ok(Found {
            pasts: Vec::from_iter(found.iter().map(|(_, history)| Past::Stored(history))),
            lack,
            heartbeat: source.heartbeat(),
        })
    }

    /// What [`Self::find_stored`] would give, from the copies in this namespace.
    fn find_published(
        &self,
        partial: &'a Partial,
        environment: &str,
        apps: &BTreeSet<&str>,
    ) -> Result<Found<'a>, UpstreamError> {
        let no_copy = || Unreadable::NoCopy(format!("the history of {environment}"));
        let cluster = partial.cluster().ok_or_else(no_copy)?;
        let link = (cluster.links.iter()).find(|link| link.environment == environment);
        if let Some(link) = link.filter(|link| !link.error.is_empty()) {
            return Err(UpstreamError::StaleLink(link.error.clone()));
        }
        let listed = self.namespace_list(keys::UPSTREAM_NAMESPACES);
        let facts_in = |copy: &'a NamespaceFactsSpec| {
            let facts = (copy.environments.iter()).find(|facts| facts.name == environment);
            (facts.filter(|_| copy.upstream_namespaces == listed)).ok_or_else(no_copy)
        };
        let whole = facts_in(partial.copy(self.home(), None).ok_or_else(no_copy)?)?;
        let unpublished = |app: &str| Unreadable::UnpublishedApp {
            environment: environment.to_owned(),
            app: app.to_owned(),
        };
        let mut found: Vec<&UpstreamFacts> = Vec::new();
        for app in apps {
            match partial.copy(self.home(), Some(app)) {
                Some(copy) => found.push(facts_in(copy)?),
                None if listed.is_empty() && whole.known => return Err(unpublished(app).into()),
                None => {}
            }
        }
        found.retain(|facts| facts.ambiguous || !facts.workloads.is_empty());
        let is_ambiguous = found.iter().any(|facts| facts.ambiguous);
        // A copy does not say which namespace it is from, nor hold the runs that only a Bundle needs.
        if listed.is_empty() && found.len() > 1 || is_ambiguous && self.bundle().is_some() {
            return Err(unpublished(self.app()).into());
        }
        let lack = if is_ambiguous {
            Some(self.ambiguous(environment))
        } else if !found.is_empty() || whole.has_listed_namespace {
            None
        } else {
            self.lack_of_runs(environment, whole.known)
        };
        let workloads = found.into_iter().flat_map(|facts| &facts.workloads);
        Ok(Found {
            pasts: workloads.map(Past::Published).collect(),
            lack,
            heartbeat: link
                .map_or(&cluster.heartbeat, |link| &link.heartbeat)
                .as_ref(),
        })
    }

    fn ambiguous(&self, environment: &str) -> NoEvidence {
        NoEvidence::Ambiguous {
            environment: environment.to_owned(),
            app: self.app().to_owned(),
        }
    }

    /// An app that has not run there yet is one thing, and a name that means nothing another.
    fn lack_of_runs(&self, environment: &str, is_shown: bool) -> Option<NoEvidence> {
        if !is_shown && !(self.pipeline()).is_some_and(|pipeline| pipeline.has(environment)) {
            return Some(NoEvidence::UnknownEnvironment(environment.to_owned()));
        }
        let lists_some = !self.namespace_list(keys::UPSTREAM_NAMESPACES).is_empty();
        lists_some.then(|| NoEvidence::NoListedNamespace(environment.to_owned()))
    }
}

/// The namespaces that run the app, or failing that have run it.
pub(crate) fn namespaces_of_app<'h>(
    environment: &str,
    found: &[(&'h str, &History)],
) -> Vec<&'h str> {
    // Jobs come and go, so one that is gone is no sign that its app has left.
    let runs_it = |history: &History| {
        history.is_now_in(environment)
            && (history.deleted_at.is_none() || history.workload.kind == WorkloadKind::Job.name())
    };
    let running = found.iter().filter(|(_, history)| runs_it(history));
    let mut namespaces = BTreeSet::from_iter(running.map(|(namespace, _)| *namespace));
    if namespaces.is_empty() {
        namespaces.extend(found.iter().map(|(namespace, _)| *namespace));
    }
    Vec::from_iter(namespaces)
}
