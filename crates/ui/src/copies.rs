//! What runs upstream of a namespace, for a user who has only the controller's copies to go by.

use std::collections::BTreeSet;

use crate::cache::ClusterCache;
use crate::kind::{Item, Kind};
use tidegate_api::tidegate::published::UpstreamWorkload;
use tidegate_api::tidegate::{
    ImageRun, ReleaseHistorySpec, ReleaseOutcome, ReleaseRecord, RunResult,
};
use tidegate_policy::publish::digest;
use tidegate_policy::release::image;

/// A history for each workload whose images a copy names, with its namespace. A copy has no kind,
/// name or declared version, so the first two are empty and the last is the image's tag.
pub(crate) fn histories(cache: &ClusterCache) -> Vec<(String, ReleaseHistorySpec)> {
    let (mut found, mut seen) = (Vec::new(), BTreeSet::new());
    for (namespace, item) in cache.items(Kind::NamespaceFacts) {
        let Item::CopiedApp(app) = item else {
            continue;
        };
        let Some(copy) = cache.snapshot.published_upstreams(namespace, app) else {
            continue;
        };
        for facts in &copy.environments {
            let mut sources = copy.upstream_namespaces.iter();
            let source = sources.find(|source| !cache.has_histories(&facts.name, source));
            let Some(source) = source.filter(|source| seen.insert((*source, &facts.name, app)))
            else {
                continue;
            };
            let histories = facts.workloads.iter().filter_map(|workload| {
                Some(ReleaseHistorySpec {
                    app: app.clone(),
                    environment: facts.name.clone(),
                    releases: releases(workload, own_releases(cache, namespace))?,
                    ..ReleaseHistorySpec::default()
                })
            });
            found.extend(histories.map(|history| (source.clone(), history)));
        }
    }
    found
}

fn own_releases<'a>(
    cache: &'a ClusterCache,
    namespace: &'a str,
) -> impl Iterator<Item = &'a ReleaseRecord> {
    cache
        .items(Kind::HISTORY)
        .filter_map(move |(place, item)| match item {
            Item::History(history) if place == namespace => history.releases.first(),
            _ => None,
        })
}

/// Whether `run` is of the image `reference`.
pub(crate) fn is_run_of(run: &ImageRun, reference: &str) -> bool {
    run.image == digest(image::identity(reference))
}

/// The current release, and as much of those before it as tells a rollback or a change from an
/// upgrade. `None` if its images are not named, or it is a Job.
fn releases<'a>(
    workload: &UpstreamWorkload,
    mut own: impl Iterator<Item = &'a ReleaseRecord>,
) -> Option<Vec<ReleaseRecord>> {
    let (main_image, at) = (workload.images.first()?, workload.releases.first()?.at);
    let run = workload.runs.iter().find(|run| is_run_of(run, main_image));
    if run.is_some_and(|run| run.result == RunResult::Succeeded) {
        return None;
    }
    let has_failed = run.is_some_and(|run| run.result == RunResult::Failed && run.since >= at);
    let current = ReleaseRecord {
        images: workload.images.clone(),
        version: image::version(main_image).to_owned(),
        released_at: at,
        outcome: has_failed.then_some(ReleaseOutcome::Failed),
        ..ReleaseRecord::default()
    };
    let earlier = |released_at| ReleaseRecord {
        template_hash: "earlier".to_owned(),
        released_at,
        ..current.clone()
    };
    let undone = Vec::from_iter(
        workload
            .runs
            .iter()
            .filter(|run| run.rolled_back_at >= Some(at)),
    );
    let was_undone = |ours: &&ReleaseRecord| {
        (ours.images.iter()).any(|image| undone.iter().any(|run| is_run_of(run, image)))
    };
    let mut releases = vec![current.clone()];
    if let Some(ours) = (!undone.is_empty()).then(|| own.find(was_undone)).flatten() {
        releases.extend([ours.clone(), earlier(at)]);
    } else if let Some(run) = run.filter(|run| run.since < at && run.ended_at.is_none()) {
        releases.push(earlier(run.since));
    }
    Some(releases)
}
