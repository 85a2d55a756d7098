//! Apps against environments, a page at a time.

use jiff::Timestamp;
use serde_json::{Value as Json, json};

use super::calendar::{Calendars, can_deny};
use super::cell::Cells;
use super::environments;
use super::filter::{Filter, truncated};
use super::grouping::{self, App, Cell};
use crate::cache::ClusterCache;
use crate::violation;

/// An app's own page has the rest.
const CELLS_IN_A_ROW: usize = 12;
const ENTRIES_IN_A_CELL: usize = 2;
const MAX_ENVIRONMENTS: usize = 500;

const TABS: [&str; 4] = ["all", "waiting", "failing", "violating"];

pub(crate) fn overview(cache: &ClusterCache, filter: &Filter, now: Timestamp) -> Json {
    let (read, cache) = (&cache.snapshot, &cache.at(now));
    let mut apps = grouping::apps(cache);
    let everywhere = apps.values().flat_map(|app| app.cells.keys().copied());
    let environments = environments::in_order(cache, everywhere);
    apps.retain(|name, app| {
        if !filter.environment.is_empty() {
            app.cells
                .retain(|environment, _| *environment == filter.environment);
            app.violations
                .retain(|violation| violation.environment == filter.environment);
        }
        !app.cells.is_empty() && filter.matches(words(app).chain([*name]))
    });
    let count = |tab| apps.values().filter(|app| is_in_tab(tab, app)).count();
    let counts = Json::from_iter(TABS.map(|tab| (tab, count(tab))));
    let chosen = Vec::from_iter(apps.iter().filter(|(_, app)| is_in_tab(&filter.show, app)));
    let (shown, paging) = filter.page_of(&chosen);

    let drawn = Cells::new(cache, read, now);
    let columns = shown.iter().flat_map(|(_, app)| app.cells.keys().copied());
    let columns = environments::in_order(cache, columns);
    let rows = shown.iter().map(|(name, app)| {
        let cells = Vec::from_iter(
            columns
                .iter()
                .filter_map(|environment| app.cells.get_key_value(environment)),
        );
        let show = |(name, cell): &(&&str, &Cell)| drawn.show(name, cell, ENTRIES_IN_A_CELL);
        json!({"name": name, "violations": violation::count(&app.violations),
            "cells": truncated(&cells, CELLS_IN_A_ROW, show)})
    });
    // When some do not fit, those that a gate can close come first.
    let mut headings = columns.clone();
    if headings.len() > CELLS_IN_A_ROW {
        let gated = |name| (cache.snapshot.gates()).any(|gate| can_deny(gate) && gate.covers(name));
        headings.sort_by_cached_key(|name| !gated(name));
    }
    let calendars = Calendars::new(&cache.snapshot, now);
    json!({
        "now": now,
        "environments": environments[..environments.len().min(MAX_ENVIRONMENTS)],
        "counts": counts,
        "paging": paging,
        "columns": truncated(&headings, CELLS_IN_A_ROW, |environment| calendars.of(environment, "")),
        "apps": Vec::from_iter(rows),
    })
}

fn is_in_tab(tab: &str, app: &App) -> bool {
    match tab {
        "waiting" => app.cells.values().any(Cell::is_waiting),
        "failing" => app.cells.values().any(Cell::is_failing),
        "violating" => !app.violations.is_empty(),
        _ => true,
    }
}

/// What a search looks through.
fn words<'a>(app: &'a App) -> impl Iterator<Item = &'a str> {
    let workloads = app
        .cells
        .values()
        .flat_map(|cell| &cell.workloads)
        .flat_map(|workload| {
            let names = [
                workload.namespace,
                &workload.history.workload.name,
                &workload.release.version,
            ];
            names
                .into_iter()
                .chain(workload.release.images.iter().map(String::as_str))
        });
    let flows = app.cells.values().flat_map(|cell| &cell.flows);
    let flows = flows.flat_map(|flow| {
        [
            &*flow.namespace,
            &*flow.name,
            &*flow.cluster,
            &*flow.version,
        ]
    });
    app.cells.keys().copied().chain(workloads).chain(flows)
}
