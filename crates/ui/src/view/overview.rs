//! Apps against environments, a page at a time.

use jiff::Timestamp;
use serde_json::{Value as Json, json};

use super::calendar::{Calendars, guards};
use super::forecast::Outlook;
use super::grouping::{self, App, Cell};
use super::{Filter, capped, cell};
use crate::cache::Estate;

/// An app's own page has the rest.
const CELLS_IN_A_ROW: usize = 12;
const ENTRIES_IN_A_CELL: usize = 2;
const MAX_ENVIRONMENTS: usize = 500;

const TABS: [&str; 4] = ["all", "waiting", "failing", "violating"];

pub fn overview(estate: &Estate, filter: &Filter, now: Timestamp) -> Json {
    let mut apps = grouping::apps(estate);
    let everywhere = apps.values().flat_map(|it| it.cells.keys().copied());
    let environments = grouping::in_order(estate, everywhere);
    apps.retain(|name, app| {
        if !filter.environment.is_empty() {
            app.cells.retain(|it, _| *it == filter.environment);
            app.violations
                .retain(|it| it.environment == filter.environment);
        }
        !app.cells.is_empty() && filter.finds(words(app).chain([*name]))
    });
    let count = |tab| apps.values().filter(|it| is_under(tab, it)).count();
    let counts = Json::from_iter(TABS.map(|tab| (tab, count(tab))));
    let chosen = Vec::from_iter(apps.iter().filter(|(_, it)| is_under(&filter.show, it)));
    let (shown, paging) = filter.page_of(&chosen);

    let outlook = Outlook::new(&estate.snapshot, now);
    let columns = shown.iter().flat_map(|(_, it)| it.cells.keys().copied());
    let columns = grouping::in_order(estate, columns);
    let rows = shown.iter().map(|(name, app)| {
        let cells = Vec::from_iter(columns.iter().filter_map(|it| app.cells.get_key_value(it)));
        let show = |(name, it): &(&&str, &Cell)| cell::show(name, it, &outlook, ENTRIES_IN_A_CELL);
        json!({"name": name, "violations": app.violations.len(),
            "cells": capped(&cells, CELLS_IN_A_ROW, show)})
    });
    // When some do not fit, those that a gate can close come first.
    let mut heads = columns.clone();
    if heads.len() > CELLS_IN_A_ROW {
        let guarded = |name| (estate.snapshot.gates()).any(|it| guards(it) && it.covers(name));
        heads.sort_by_cached_key(|name| !guarded(name));
    }
    let mut calendars = Calendars::new(&estate.snapshot, now);
    json!({
        "now": now,
        "environments": environments[..environments.len().min(MAX_ENVIRONMENTS)],
        "counts": counts,
        "paging": paging,
        "columns": capped(&heads, CELLS_IN_A_ROW, |it| calendars.of(it, "")),
        "apps": Vec::from_iter(rows),
    })
}

fn is_under(tab: &str, app: &App) -> bool {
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
        .flat_map(|it| &it.workloads)
        .flat_map(|it| {
            let names = [it.namespace, &it.history.workload.name, &it.release.version];
            names
                .into_iter()
                .chain(it.release.images.iter().map(String::as_str))
        });
    let flows = app.cells.values().flat_map(|it| &it.flows);
    let flows = flows.flat_map(|it| [&*it.namespace, &*it.name, &*it.cluster, &*it.version]);
    app.cells.keys().copied().chain(workloads).chain(flows)
}
