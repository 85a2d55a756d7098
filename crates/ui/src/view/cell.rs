//! An app in one environment: what runs there, and what holds the next release.

use jiff::Timestamp;
use serde_json::{Value as Json, json};

use super::environments::Upstreams;
use super::filter::truncated;
use super::forecast::{self, Unsent};
use super::grouping::{Cell, Workload};
use super::pending::FirstRelease;
use crate::cache::ClusterCache;
use crate::copies::is_run_of;
use tidegate_api::keys;
use tidegate_api::tidegate::{ImageRun, RunResult};
use tidegate_policy::Snapshot;

pub(super) struct Cells<'a> {
    cache: &'a ClusterCache,
    /// The facts as they were read, by which a workload's own soak is counted.
    read: &'a Snapshot,
    upstreams: Upstreams<'a>,
    now: Timestamp,
}

impl<'a> Cells<'a> {
    pub(super) fn new(cache: &'a ClusterCache, read: &'a Snapshot, now: Timestamp) -> Self {
        Self {
            cache,
            read,
            upstreams: Upstreams::new(&cache.snapshot),
            now,
        }
    }

    /// Shows up to `limit` of each of its lists. Only these cost an evaluation.
    pub(super) fn show(&self, environment: &str, cell: &Cell, limit: usize) -> Json {
        let (snapshot, now) = (&self.cache.snapshot, self.now);
        json!({
            "environment": environment,
            "workloads": truncated(&cell.workloads, limit, |entry| workload(entry, snapshot, self.read, now)),
            "firstReleases": truncated(&cell.first_releases, limit, |first| first_release(first, snapshot, now)),
            "flows": truncated(&cell.flows, limit, |flow| json!(**flow)),
            "unseenUpstream": self.unseen_upstream(cell),
        })
    }

    /// An upstream environment in which a release may wait that the user cannot see, and whether one
    /// is known to.
    fn unseen_upstream(&self, cell: &Cell) -> Option<Json> {
        let (snapshot, first) = (&self.cache.snapshot, cell.workloads.first()?);
        let (namespace, history) = (first.namespace, first.history);
        if !self.cache.hides_upstreams || history.deleted_at.is_some() || cell.is_waiting() {
            return None;
        }
        let listed = snapshot.namespace_list(namespace, keys::UPSTREAM_NAMESPACES);
        let is_new = |run: &ImageRun| {
            let releases = cell.workloads.iter().flat_map(|own| &own.history.releases);
            let mut images = releases.flat_map(|release| &release.images);
            run.result == RunResult::Healthy
                && run.ended_at.is_none()
                && !images.any(|image| is_run_of(run, image))
        };
        let upstreams = self.upstreams.of(namespace, &history.environment);
        upstreams.into_iter().find_map(|name| {
            if !listed.is_empty()
                && listed
                    .iter()
                    .all(|source| self.cache.has_histories(name, source))
            {
                return None;
            }
            // An app that has run in none of the listed namespaces has no copy of its own.
            let copy = snapshot.published_upstreams(namespace, &history.app);
            let Some(copy) = copy else {
                let is_known = !listed.is_empty() && snapshot.has_published_upstreams(namespace);
                return (!is_known).then(|| json!({"environment": name, "hasNews": false}));
            };
            let facts = copy.environments.iter().filter(|facts| facts.name == name);
            let mut runs =
                (facts.flat_map(|facts| &facts.workloads)).flat_map(|workload| &workload.runs);
            (listed.is_empty() && runs.any(&is_new))
                .then(|| json!({"environment": name, "hasNews": true}))
        })
    }
}

fn workload(workload: &Workload, snapshot: &Snapshot, read: &Snapshot, now: Timestamp) -> Json {
    let (release, (tone, state)) = (workload.release, workload.health());
    let is_soaking = state == "Healthy";
    let exists = workload.history.deleted_at.is_none();
    let ahead = workload.ahead.map(|ahead| {
        json!({"from": ahead.history.environment, "version": ahead.release.version, "step": ahead.step})
    });
    json!({
        "namespace": workload.namespace,
        "kind": workload.history.workload.kind,
        "name": workload.history.workload.name,
        "version": release.version,
        "tone": tone,
        "state": state,
        "message": if release.failing.is_empty() { &release.message } else { &release.failing },
        "soakMinutes": is_soaking.then(|| forecast::soak_minutes(workload, read, now)),
        "ahead": ahead,
        "next": exists.then(|| Unsent::next(workload).verdict(snapshot, now)),
    })
}

fn first_release(first: &FirstRelease, snapshot: &Snapshot, now: Timestamp) -> Json {
    let (history, release) = (first.source.history, first.source.release);
    json!({
        "namespace": first.namespace,
        "kind": history.workload.kind,
        "name": first.name(),
        "ahead": {"from": history.environment, "version": release.version, "step": "first"},
        "next": Unsent::first(first).map(|release| release.verdict(snapshot, now)),
    })
}
