//! Each gate with its state and violations, the overrides in force, and the calendars.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use jiff::Timestamp;
use kube::ResourceExt;
use serde_json::{Value as Json, json};

use super::calendar::{Calendars, can_deny, follows_clock};
use super::filter::{Filter, truncated};
use super::grouping;
use crate::cache::ClusterCache;
use crate::kind::{Item, Kind};
use crate::violation::Violation;
use tidegate_api::keys;
use tidegate_policy::{FactKind, Gate, Scope, Snapshot, gate_state};

const VIOLATIONS_IN_A_LIST: usize = 10;
const VIOLATIONS_OF_ONE_GATE: usize = 1000;
const MAX_CALENDARS: usize = 6;
const MAX_OVERRIDES: usize = 100;
const MAX_ENVIRONMENTS: usize = 500;

const TABS: [&str; 4] = ["all", "release", "rule", "violated"];

pub(crate) fn gates(cache: &ClusterCache, filter: &Filter, now: Timestamp) -> Json {
    let snapshot = &cache.snapshot;
    let mut violations = HashMap::<_, Vec<_>>::new();
    for violation in grouping::violations(cache) {
        if is_chosen(filter, &violation.environment) {
            violations
                .entry((&*violation.gate_namespace, &*violation.gate))
                .or_default()
                .push(violation);
        }
    }
    let mut gates = Vec::from_iter(snapshot.gates().map(|gate| {
        let found = violations.remove(&(&*gate.namespace, &*gate.name));
        (gate, found.unwrap_or_default())
    }));
    gates.retain(|(gate, found)| is_wanted(filter, gate, found));
    gates.sort_by_key(|&(gate, _)| (gate.scope, gate.is_rule(), &gate.namespace, &gate.name));
    let count = |tab| {
        gates
            .iter()
            .filter(|(gate, found)| is_in_tab(tab, gate, found))
            .count()
    };
    let counts = Json::from_iter(TABS.map(|tab| (tab, count(tab))));
    gates.retain(|(gate, found)| is_in_tab(&filter.show, gate, found));
    let (shown, paging) = filter.page_of(&gates);
    let limit = match filter.name.as_str() {
        "" => VIOLATIONS_IN_A_LIST,
        _ => VIOLATIONS_OF_ONE_GATE,
    };
    let shown = shown.iter().map(|(gate, found)| {
        show(
            gate,
            snapshot,
            now,
            truncated(found, limit, |violation| json!(violation)),
        )
    });

    let named = snapshot.gates().flat_map(|gate| gate.listed());
    let assigned = snapshot
        .namespace_names()
        .map(|namespace| snapshot.environment(namespace));
    let mut environments = grouping::in_order(cache, named.chain(assigned));
    let calendar_keys = gated(snapshot, &environments, filter);
    environments.truncate(MAX_ENVIRONMENTS);
    let omitted = cache.items(Kind::Report).map(|(_, item)| match item {
        Item::Violations(found) => found.omitted,
        _ => 0,
    });
    let mut calendars = Calendars::new(snapshot, now);
    json!({
        "now": now,
        "environments": environments,
        "counts": counts,
        "paging": paging,
        "gates": Vec::from_iter(shown),
        "omitted": omitted.fold(0, u64::saturating_add),
        "overrides": truncated(&overrides(cache, filter, now), MAX_OVERRIDES, Json::clone),
        "calendars": truncated(&calendar_keys, MAX_CALENDARS, |(name, team)| calendars.of(name, team)),
    })
}

fn is_chosen(filter: &Filter, environment: &str) -> bool {
    filter.environment.is_empty() || filter.environment == environment
}

fn is_wanted(filter: &Filter, gate: &Gate, found: &[&Violation]) -> bool {
    let own = [
        &*gate.namespace,
        &*gate.name,
        &*gate.spec.expression,
        &*gate.spec.message,
    ];
    let violators = found
        .iter()
        .flat_map(|violation| [&*violation.namespace, &*violation.name]);
    (filter.name.is_empty() || filter.name.split_once('/') == Some((&gate.namespace, &gate.name)))
        && (filter.environment.is_empty() || gate.covers(&filter.environment))
        && filter.matches(own.into_iter().chain(violators))
}

fn is_in_tab(tab: &str, gate: &Gate, found: &[&Violation]) -> bool {
    match tab {
        "release" => !gate.is_rule(),
        "rule" => gate.is_rule(),
        "violated" => !found.is_empty(),
        _ => true,
    }
}

fn show(gate: &Arc<Gate>, snapshot: &Snapshot, now: Timestamp, violations: Json) -> Json {
    let (state, spec) = (gate_state(gate, snapshot, now), &gate.spec);
    let role = match (gate.is_rule(), gate.is_release_gate()) {
        (true, _) => "rule",
        (_, true) => "release gate",
        _ => "skip permission",
    };
    let unaudited = match gate.judges_workloads() {
        true => gate.unauditable().map(|path| format!("it reads {path}")),
        false => gate.is_rule().then(|| "it judges no workload".to_owned()),
    };
    json!({
        "unaudited": unaudited,
        "namespace": gate.namespace,
        "name": gate.name,
        "scope": gate.scope,
        "mode": gate.mode,
        "role": role,
        "environments": (!gate.covers("")).then(|| Vec::from_iter(gate.listed())),
        "spec": spec,
        "invalid": state.invalid,
        "warnings": state.warnings,
        "open": state.open,
        "until": state.until,
        "reason": state.message,
        "violations": violations,
    })
}

/// The calendars to show, as environment and team: the environments with org gates, last first, and
/// then each team whose own gates follow the clock.
fn gated<'a>(
    snapshot: &'a Snapshot,
    environments: &[&'a str],
    filter: &Filter,
) -> Vec<(&'a str, &'a str)> {
    let (org, teams): (Vec<_>, Vec<_>) = snapshot
        .gates()
        .filter(|gate| can_deny(gate))
        .partition(|gate| gate.scope == Scope::Org);
    let whole = environments.iter().rev();
    let whole = whole.filter(|name| org.iter().any(|gate| gate.covers(name)));
    let teams = teams
        .into_iter()
        .filter(|gate| follows_clock(gate))
        .filter_map(|gate| {
            let environment = snapshot.environment(&gate.namespace);
            gate.covers(environment)
                .then_some((environment, gate.namespace.as_str()))
        });
    let teams = BTreeSet::from_iter(teams.filter(|(_, team)| filter.matches([*team].into_iter())));
    let calendar_keys = whole.map(|name| (*name, "")).chain(teams);
    calendar_keys
        .filter(|(name, _)| is_chosen(filter, name))
        .collect()
}

/// The overrides in force, the first to end first.
fn overrides(cache: &ClusterCache, filter: &Filter, now: Timestamp) -> Vec<Json> {
    let (snapshot, mut found) = (&cache.snapshot, Vec::new());
    for (namespace, item) in cache.items(Kind::Fact(FactKind::Override)) {
        if let Item::Override(stored) = item
            && is_chosen(filter, snapshot.environment(namespace))
        {
            let longest = snapshot.settings().max_override;
            let cap = stored
                .creation_timestamp()
                .and_then(|at| at.0.checked_add(longest).ok());
            let until = stored.spec.expires_at.min(cap.unwrap_or(Timestamp::MAX));
            let entry = json!({"namespace": namespace, "app": stored.spec.app, "gates": stored.spec.gates,
                "by": stored.annotations().get(keys::CREATED_BY), "reason": stored.spec.reason, "until": until});
            found.push((until, entry));
        }
    }
    for gate in snapshot.gates().filter(|gate| gate.spec.overridable) {
        for inline in &gate.spec.overrides {
            if inline.stage.is_empty() || is_chosen(filter, &inline.stage) {
                let team = (gate.scope == Scope::Team).then_some(&gate.namespace);
                let entry = json!({"namespace": team, "environment": inline.stage, "gates": [gate.name],
                    "by": inline.created_by, "reason": inline.reason, "until": inline.expires_at});
                found.push((inline.expires_at, entry));
            }
        }
    }
    found.retain(|(until, _)| now < *until);
    found.sort_by_key(|(until, _)| *until);
    found.into_iter().map(|(_, entry)| entry).collect()
}
