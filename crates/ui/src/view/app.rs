//! One app: where it runs, its releases, and what carries them.

use std::cmp::Reverse;
use std::sync::Arc;

use jiff::Timestamp;
use kube::ResourceExt;
use serde_json::{Value as Json, json};

use super::forecast::Outlook;
use super::grouping::{self, Workload};
use super::{Filter, capped, cell, deployments};
use crate::cache::Estate;
use tidegate_api::kardinal::{Bundle, EnvironmentGraph, Pipeline};
use tidegate_api::tidegate::ReleaseRecord;
use tidegate_module::dashboard::{Flow, PIPELINE};

const MAX_CELLS: usize = 24;
const ENTRIES_IN_A_CELL: usize = 8;
const MAX_FLOWS: usize = 200;
const MAX_VIOLATIONS: usize = 100;
const MAX_PIPELINES: usize = 8;
const MAX_BUNDLES: usize = 5;

pub fn app(estate: &Estate, filter: &Filter, now: Timestamp) -> Json {
    let app = grouping::apps(estate)
        .remove(filter.name.as_str())
        .unwrap_or_default();
    let environments = grouping::in_order(estate, app.cells.keys().copied());
    let chosen = environments
        .iter()
        .filter(|it| filter.environment.is_empty() || **it == filter.environment);
    let cells = Vec::from_iter(chosen.filter_map(|it| app.cells.get_key_value(it)));
    let outlook = Outlook::new(&estate.snapshot, now);

    let workloads = cells.iter().flat_map(|(_, it)| &it.workloads);
    let mut releases = Vec::from_iter(workloads.flat_map(|workload| {
        workload
            .history
            .releases
            .iter()
            .map(move |it| (workload, it))
    }));
    releases.sort_by_key(|(_, it)| Reverse(it.released_at));
    let (shown, paging) = filter.page_of(&releases);

    let flows = cells
        .iter()
        .flat_map(|(name, it)| it.flows.iter().map(move |flow| (name, &**flow)));
    let mut flows = Vec::from_iter(flows.filter(|(_, it)| it.kind != PIPELINE));
    flows.sort_by_key(|(_, it)| Reverse(it.tone));
    let (lifecycles, deliveries): (Vec<_>, Vec<_>) =
        flows.into_iter().partition(|(_, it)| !it.phases.is_empty());
    let placed = |flows: &[(&&&str, &Flow)]| {
        capped(
            flows,
            MAX_FLOWS,
            |(name, it)| json!({"environment": name, "flow": it}),
        )
    };

    // Unless one is chosen, the figures are those of the last environment that runs it.
    let measured = cells
        .iter()
        .rfind(|(_, it)| !it.workloads.is_empty())
        .map(|(name, cell)| {
            let each = cell
                .workloads
                .iter()
                .flat_map(|it| deployments::deployments(&it.history.releases, now));
            json!({"environment": name, "deployments": Vec::from_iter(each)})
        });
    json!({
        "now": now,
        "environments": environments,
        "cells": capped(&cells, MAX_CELLS, |(name, it)| cell::show(name, it, &outlook, ENTRIES_IN_A_CELL)),
        "releases": Vec::from_iter(shown.iter().map(|(workload, it)| release(workload, it))),
        "paging": paging,
        "figures": measured,
        "lifecycles": placed(&lifecycles),
        "deliveries": placed(&deliveries),
        "pipelines": capped(&app.pipelines, MAX_PIPELINES, |(it, bundles)| pipeline(estate, it, bundles)),
        "violations": capped(&app.violations, MAX_VIOLATIONS, |it| json!(it)),
    })
}

fn release(workload: &Workload, record: &ReleaseRecord) -> Json {
    let (history, (tone, state)) = (workload.history, grouping::health(record));
    json!({"environment": history.environment, "namespace": workload.namespace,
        "workload": history.workload, "tone": tone, "state": state, "record": record})
}

fn pipeline(estate: &Estate, pipeline: &Pipeline, bundles: &[Arc<Bundle>]) -> Json {
    let environments = &pipeline.spec.environments;
    let graph = EnvironmentGraph::new(environments).ok();
    let stages = environments.iter().map(|it| {
        json!({
            "name": it.name,
            "after": graph.as_ref().map(|graph| graph.upstreams(&it.name)).unwrap_or_default(),
            "flow": estate.kinds.stage_flow(pipeline, bundles, &it.name),
        })
    });
    let bundle = |it: &Arc<Bundle>| {
        json!({"name": it.name_any(), "version": it.spec.version(), "createdAt": it.creation_timestamp(),
            "phase": it.status.as_ref().map(|it| it.phase)})
    };
    json!({
        "namespace": pipeline.namespace(),
        "name": pipeline.name_any(),
        "paused": pipeline.spec.paused,
        "stages": Vec::from_iter(stages),
        "bundles": capped(bundles, MAX_BUNDLES, bundle),
    })
}
