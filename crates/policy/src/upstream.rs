//! Finds the histories that speak for an app in another environment.

use std::collections::BTreeSet;
use std::rc::Rc;

use tidegate_api::keys;
use tidegate_cel::EvalError;

use crate::history::History;
use crate::input::Input;
use crate::lineage;
use crate::release::WorkloadKind;
use crate::snapshot::Histories;
use crate::soak::{Evidence, NoEvidence, Upstream};

/// Each one costs a pass over the app's history, which the budget does not see.
const MAX_UPSTREAMS: usize = 256;

impl Input<'_> {
    /// The environments behind `bundle.upstreamSoakMinutes`.
    pub(crate) fn upstream_environments(&self) -> Vec<&str> {
        match (self.pipeline()).filter(|pipeline| pipeline.has(self.environment)) {
            Some(pipeline) => pipeline.upstreams(self.environment),
            None => self.namespace_list(keys::UPSTREAM),
        }
    }

    pub(crate) fn upstream(&self, environment: &str) -> Result<Rc<Upstream>, EvalError> {
        let mut known = self.cache.upstreams.borrow_mut();
        if let Some(known) = known.get(environment) {
            return Ok(known.clone());
        }
        if known.len() >= MAX_UPSTREAMS {
            let limit = format!("gates may read at most {MAX_UPSTREAMS} upstream environments");
            return Err(EvalError::new(limit));
        }
        let upstream = Rc::new(self.read_upstream(environment)?);
        known.insert(environment.to_owned(), upstream.clone());
        Ok(upstream)
    }

    fn read_upstream(&self, environment: &str) -> Result<Upstream, EvalError> {
        let (snapshot, workload) = (self.snapshot, self.release.workload);
        let source = (snapshot.histories_of(environment, self.now))
            .map_err(|stale| EvalError::new(stale.to_string()))?;
        // A one-off is filed with its other runs, unless a file names it.
        let apps = workload.map(|workload| workload.history_app()).into_iter();
        let apps = BTreeSet::from_iter(apps.chain([self.app()]));
        let found = apps.iter().flat_map(|app| source.of_app(environment, app));
        let (histories, lack) = self.that_count(environment, source, found.collect());
        let evidence = Evidence {
            histories: &histories,
            watched: snapshot.watched(source, self.now),
            now: self.now,
            retention: snapshot.settings().soak_retention,
            for_job: workload.is_some_and(|workload| {
                matches!(workload.kind, WorkloadKind::Job | WorkloadKind::CronJob)
            }),
        };
        let mut upstream = Upstream::new(environment, self.app(), self.new_images(), &evidence);
        upstream.lack = lack;
        if let Some(bundle) = self.bundle() {
            let siblings = lineage::siblings(snapshot, bundle);
            upstream.follow(bundle, &siblings, workload.is_none(), &evidence);
            let has_stage = (self.pipeline()).is_some_and(|pipeline| pipeline.has(environment));
            if has_stage && upstream.rests_on_bundle() || bundle.end(environment).is_some() {
                upstream.lack = None;
            }
        }
        Ok(upstream)
    }

    /// Those of the app's histories, each with its namespace, that are this team's, and why they
    /// prove nothing. Where that is in doubt all are given, since trouble in any must count.
    fn that_count<'h>(
        &self,
        environment: &str,
        source: &Histories,
        mut found: Vec<(&'h str, &'h History)>,
    ) -> (Vec<&'h History>, Option<NoEvidence>) {
        let listed = self.namespace_list(keys::UPSTREAM_NAMESPACES);
        let counted = match listed.is_empty() {
            true => namespaces_of_app(environment, &found),
            false => listed.clone(),
        };
        found.retain(|(namespace, _)| counted.contains(namespace));
        let is_there = |namespace: &&str| self.snapshot.is_in(namespace, environment, source);
        // An app that has not run there yet is one thing, and a name that means nothing another.
        let lack = if listed.is_empty() && counted.len() > 1 {
            Some(NoEvidence::Ambiguous {
                environment: environment.to_owned(),
                app: self.app().to_owned(),
            })
        } else if !found.is_empty() || listed.iter().any(is_there) {
            None
        } else if !self.knows_environment(environment, source) {
            Some(NoEvidence::UnknownEnvironment(environment.to_owned()))
        } else {
            (!listed.is_empty()).then(|| NoEvidence::NoListedNamespace(environment.to_owned()))
        };
        let histories = found.into_iter().map(|(_, history)| history);
        (histories.collect(), lack)
    }

    fn knows_environment(&self, environment: &str, source: &Histories) -> bool {
        (self.pipeline()).is_some_and(|pipeline| pipeline.has(environment))
            || self.snapshot.shows_environment(environment, source)
    }
}

/// The namespaces that run the app, or failing that have run it.
fn namespaces_of_app<'h>(environment: &str, found: &[(&'h str, &History)]) -> Vec<&'h str> {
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
