//! One app: where it runs, its releases, and what carries them.

use std::cmp::Reverse;
use std::sync::Arc;

use jiff::Timestamp;
use kube::ResourceExt;
use serde_json::{Value as Json, json};

use super::cell::Cells;
use super::environments;
use super::filter::{Filter, truncated};
use super::grouping::{self, Workload};
use crate::cache::ClusterCache;
use crate::violation;
use tidegate_api::kardinal::{Bundle, EnvironmentGraph, Pipeline};
use tidegate_api::tidegate::ReleaseRecord;
use tidegate_module::dashboard::{Flow, PIPELINE};

const MAX_CELLS: usize = 24;
const ENTRIES_IN_A_CELL: usize = 8;
const MAX_FLOWS: usize = 200;
const MAX_VIOLATIONS: usize = 100;
const MAX_PIPELINES: usize = 8;
const MAX_BUNDLES: usize = 5;

pub(crate) fn app(cache: &ClusterCache, filter: &Filter, now: Timestamp) -> Json {
    let (read, cache) = (&cache.snapshot, &cache.at(now));
    let app = grouping::apps(cache)
        .remove(filter.name.as_str())
        .unwrap_or_default();
    let environments = environments::in_order(cache, app.cells.keys().copied());
    let chosen = environments
        .iter()
        .filter(|name| filter.environment.is_empty() || **name == filter.environment);
    let cells = Vec::from_iter(chosen.filter_map(|name| app.cells.get_key_value(name)));
    let drawn = Cells::new(cache, read, now);

    let workloads = cells.iter().flat_map(|(_, cell)| &cell.workloads);
    let mut releases = Vec::from_iter(workloads.flat_map(|workload| {
        workload
            .history
            .releases
            .iter()
            .map(move |record| (workload, record))
    }));
    releases.sort_by_key(|(_, record)| Reverse(record.released_at));
    let (shown, paging) = filter.page_of(&releases);

    let flows = cells
        .iter()
        .flat_map(|(name, cell)| cell.flows.iter().map(move |flow| (name, &**flow)));
    let mut flows = Vec::from_iter(flows.filter(|(_, flow)| flow.kind != PIPELINE));
    flows.sort_by_key(|(_, flow)| Reverse(flow.tone));
    let (lifecycles, deliveries): (Vec<_>, Vec<_>) = flows
        .into_iter()
        .partition(|(_, flow)| !flow.phases.is_empty());
    let placed = |flows: &[(&&&str, &Flow)]| {
        truncated(
            flows,
            MAX_FLOWS,
            |(name, flow)| json!({"environment": name, "flow": flow}),
        )
    };

    // Unless one is chosen, the figures are those of the last environment that runs it.
    let measured = cells
        .iter()
        .rfind(|(_, cell)| !cell.workloads.is_empty())
        .map(|(name, _)| name);
    json!({
        "now": now,
        "environments": environments,
        "cells": truncated(&cells, MAX_CELLS, |(name, cell)| drawn.show(name, cell, ENTRIES_IN_A_CELL)),
        "releases": Vec::from_iter(shown.iter().map(|(workload, record)| release(workload, record))),
        "paging": paging,
        "measured": measured,
        "lifecycles": placed(&lifecycles),
        "deliveries": placed(&deliveries),
        "pipelines": truncated(&app.pipelines, MAX_PIPELINES, |(definition, bundles)| pipeline(cache, definition, bundles)),
        "violationCount": violation::count(&app.violations),
        "violations": truncated(&app.violations, MAX_VIOLATIONS, |violation| json!(violation)),
    })
}

fn release(workload: &Workload, record: &ReleaseRecord) -> Json {
    let (history, (tone, state)) = (workload.history, grouping::health(workload.history, record));
    json!({"environment": workload.environment, "namespace": workload.namespace,
        "workload": history.workload, "tone": tone, "state": state, "record": record})
}

fn pipeline(cache: &ClusterCache, pipeline: &Pipeline, bundles: &[Arc<Bundle>]) -> Json {
    let environments = &pipeline.spec.environments;
    let graph = EnvironmentGraph::new(environments).ok();
    let stages = environments.iter().map(|environment| {
        json!({
            "name": environment.name,
            "after": graph.as_ref().map(|graph| graph.upstreams(&environment.name)).unwrap_or_default(),
            "flow": cache.kinds.stage_flow(pipeline, bundles, &environment.name),
        })
    });
    let bundle = |bundle: &Arc<Bundle>| {
        json!({"name": bundle.name_any(), "version": bundle.spec.version(), "createdAt": bundle.creation_timestamp(),
            "phase": bundle.status.as_ref().map(|status| status.phase)})
    };
    json!({
        "namespace": pipeline.namespace(),
        "name": pipeline.name_any(),
        "paused": pipeline.spec.paused,
        "stages": Vec::from_iter(stages),
        "bundles": truncated(bundles, MAX_BUNDLES, bundle),
    })
}
