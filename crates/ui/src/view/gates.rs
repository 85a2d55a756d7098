//! Each gate with its state and violations, the overrides in force, and the calendars.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use jiff::Timestamp;
use kube::ResourceExt;
use serde_json::{Value as Json, json};

use super::calendar::{Calendars, answers_alike, can_deny, follows_clock};
use super::filter::{Filter, truncated};
use super::overrides::overrides;
use super::{environments, grouping};
use crate::cache::ClusterCache;
use crate::kind::{Item, Kind};
use crate::violation::{self, Violation};
use tidegate_policy::history::HEARTBEAT_TIMEOUT;
use tidegate_policy::{
    Exception, FactKind, Gate, GateState, Scope, Snapshot, gate_state, gate_state_in,
};

const VIOLATIONS_IN_A_LIST: usize = 10;
const VIOLATIONS_OF_ONE_GATE: usize = 1000;
const MAX_EXCEPTIONS: usize = 50;
const MAX_CALENDARS: usize = 6;
const MAX_ENVIRONMENTS: usize = 500;

const TABS: [&str; 4] = ["all", "release", "rule", "violated"];

pub(crate) fn gates(cache: &ClusterCache, filter: &Filter, now: Timestamp) -> Json {
    let cache = &cache.at(now);
    let snapshot = &cache.snapshot;
    let mut violations = HashMap::<_, Vec<_>>::new();
    for violation in grouping::violations(cache) {
        if filter.has_environment(&violation.environment) {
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
    let unseen =
        cache
            .items(Kind::Fact(FactKind::Gate))
            .filter_map(|(namespace, item)| match item {
                Item::UnseenGate(name) => Some((namespace, name.as_str())),
                _ => None,
            });
    let unseen = HashSet::<_>::from_iter(unseen);
    let shown = shown.iter().map(|(gate, found)| {
        let mut entry = show(gate, cache, now);
        entry["isNew"] = unseen.contains(&(&*gate.namespace, &*gate.name)).into();
        entry["violationCount"] = violation::count(found);
        let listed = searched(filter, gate, found);
        entry["violations"] = truncated(&listed, limit, |violation| json!(violation));
        entry
    });

    let real = environments::real(cache);
    let calendar_keys = gated(snapshot, &real, filter);
    let mut environments = environments::in_order(cache, real.iter().copied());
    environments.truncate(MAX_ENVIRONMENTS);
    let omitted = cache.items(Kind::Report).map(|(_, item)| match item {
        Item::Violations(found) => found.omitted,
        _ => 0,
    });
    let calendars = Calendars::new(snapshot, now);
    json!({
        "now": now,
        "environments": environments,
        "counts": counts,
        "paging": paging,
        "gates": Vec::from_iter(shown),
        "omitted": omitted.fold(0, u64::saturating_add),
        "unwatchedSince": unwatched_since(cache, now),
        "overrides": overrides(cache, filter, now),
        "calendars": truncated(&calendar_keys, MAX_CALENDARS, |(name, team)| calendars.of(name, team)),
    })
}

/// The last heartbeat, if no controller has been heard from lately. The audit is then as old.
fn unwatched_since(cache: &ClusterCache, now: Timestamp) -> Option<Timestamp> {
    let beats = cache
        .items(Kind::HISTORY)
        .chain(cache.items(Kind::ClusterFacts))
        .filter_map(|(_, item)| match item {
            Item::History(history) => Some(history.heartbeat.as_ref()?.at),
            _ => None,
        });
    beats
        .max()
        .filter(|at| now.duration_since(*at) >= HEARTBEAT_TIMEOUT)
}

fn words(gate: &Gate) -> Vec<&str> {
    let spec = &gate.spec;
    let messages = spec
        .validations
        .iter()
        .map(|validation| &validation.message);
    let own = [&gate.namespace, &gate.name, &spec.message]
        .into_iter()
        .chain(messages);
    own.map(String::as_str).chain(spec.checks()).collect()
}

/// Whether the search is met by `own` together with the name of the violator.
fn names(filter: &Filter, own: &[&str], violation: &Violation) -> bool {
    let path = format!("{}/{}", violation.namespace, violation.name);
    filter.matches(
        [path.as_str(), &violation.app]
            .into_iter()
            .chain(own.iter().copied()),
    )
}

fn is_wanted(filter: &Filter, gate: &Gate, found: &[&Violation]) -> bool {
    let own = words(gate);
    (filter.name.is_empty() || filter.name.split_once('/') == Some((&gate.namespace, &gate.name)))
        && (filter.environment.is_empty() || gate.covers(&filter.environment))
        && (filter.matches(own.iter().copied())
            || found.iter().any(|violation| names(filter, &own, violation)))
}

/// The violations that a search asks for, the closest first. One that finds the gate itself keeps all.
fn searched<'a>(filter: &Filter, gate: &Gate, found: &[&'a Violation]) -> Vec<&'a Violation> {
    let own = words(gate);
    let mut listed = found.to_vec();
    listed.retain(|violation| names(filter, &own, violation));
    listed.sort_by_cached_key(|violation| {
        let mut names_asked = filter.q.split([' ', '/']);
        (
            !names_asked.any(|name| name == violation.name),
            !names(filter, &[], violation),
        )
    });
    listed
}

fn is_in_tab(tab: &str, gate: &Gate, found: &[&Violation]) -> bool {
    match tab {
        "release" => !gate.is_rule(),
        "rule" => gate.is_rule(),
        "violated" => !found.is_empty(),
        _ => true,
    }
}

/// A gate's state wherever it applies. Unlike its status, that may rest on the teams' checks.
fn state(gate: &Arc<Gate>, snapshot: &Snapshot, now: Timestamp) -> GateState {
    let mut state = gate_state(gate, snapshot, now);
    let namespaces = match gate.scope {
        Scope::Team => vec![gate.namespace.as_str()],
        Scope::Org if !gate.reads(|root, _| matches!(root, "metrics" | "evaluations")) => {
            Vec::new()
        }
        Scope::Org => (environments::gated_namespaces(snapshot))
            .filter(|name| snapshot.is_under(name, gate))
            .collect(),
    };
    let home = match namespaces[..] {
        [only] => only,
        _ => "",
    };
    let reads_place = gate.reads(|root, _| matches!(root, "environment" | "namespaceObject"));
    let is_unasked = state.invalid.is_none() && state.open.is_none() && !reads_place;
    if is_unasked && answers_alike(gate, home, &namespaces, snapshot) {
        // An override opens a gate for some releases, and leaves its state as it is.
        let mut facts = snapshot.clone();
        facts.replace(FactKind::Override, Vec::new());
        facts.replace(FactKind::Exception, Vec::new());
        let found = gate_state_in(gate, (home, ""), &facts, now);
        (state.open, state.until, state.message) = (found.open, found.until, found.message);
    }
    state
}

/// The blackouts that `gate` names and that are not over, such as that of a freeze.
fn blackouts(gate: &Gate, cache: &ClusterCache, now: Timestamp) -> Vec<Json> {
    let windows = cache.items(Kind::Fact(FactKind::Window));
    let named = windows.filter_map(|(_, item)| {
        let Item::Window(window) = item else {
            return None;
        };
        let (name, spec) = (window.name_any(), &window.spec);
        ((spec.until_lifted || spec.end > Some(now))
            && gate.reads(|root, read| root == "changewindow" && read == name))
        .then(|| json!({"name": name, "reason": spec.reason, "start": spec.start, "end": spec.end}))
    });
    named.collect()
}

/// The exceptions to `gate` that are in force. A team sees those for its own namespaces.
fn exceptions(gate: &Gate, snapshot: &Snapshot, now: Timestamp) -> Json {
    let sees_all = snapshot.can_read(FactKind::History, "");
    let is_shown = |exception: &&Exception| {
        let is_own =
            |name| exception.covers_namespace(name) && snapshot.can_read(FactKind::History, name);
        !exception.has_ended(now) && (sees_all || snapshot.namespace_names().any(is_own))
    };
    let mut found = Vec::from_iter(snapshot.exceptions_to(gate).filter(is_shown));
    found.sort_by_key(|exception| &exception.name);
    truncated(&found, MAX_EXCEPTIONS, |exception| json!(exception))
}

fn show(gate: &Arc<Gate>, cache: &ClusterCache, now: Timestamp) -> Json {
    let (state, spec) = (state(gate, &cache.snapshot, now), &gate.spec);
    let unknown = (state.open.is_none() && !state.message.is_empty()).then_some(&state.message);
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
        "namespaces": spec.named_namespaces(),
        "spec": spec,
        "invalid": state.invalid,
        "warnings": state.warnings,
        "open": state.open,
        "until": state.until,
        "reason": state.message,
        "unknown": unknown,
        "blackouts": blackouts(gate, cache, now),
        "exceptions": exceptions(gate, &cache.snapshot, now),
    })
}

/// The calendars to show, as environment and team: those of `environments` that may have org gates, and
/// then each team that has gates of its own which follow the clock, or is named by such a gate.
fn gated<'a>(
    snapshot: &'a Snapshot,
    environments: &[&'a str],
    filter: &Filter,
) -> Vec<(&'a str, &'a str)> {
    let (org, teams): (Vec<_>, Vec<_>) = snapshot
        .gates()
        .filter(|gate| can_deny(gate))
        .partition(|gate| gate.scope == Scope::Org);
    let homes = &snapshot.settings().policy_namespaces;
    let hides_gates = (homes.iter()).any(|home| !snapshot.can_read(FactKind::Gate, home));
    let whole = environments.iter();
    let whole = whole.filter(|name| hides_gates || org.iter().any(|gate| gate.covers(name)));
    let own = (teams.into_iter()).map(|gate| (gate, gate.namespace.as_str()));
    let named = org.iter().flat_map(|&gate| {
        let names = gate.spec.named_namespaces().into_iter().flatten();
        names.map(move |name| (gate, name))
    });
    let teams = own.chain(named).filter_map(|(gate, team)| {
        let is_gated =
            !snapshot.settings().is_exempt_namespace(team) && snapshot.is_under(team, gate);
        (is_gated && follows_clock(gate)).then(|| (snapshot.environment(team), team))
    });
    let teams = BTreeSet::from_iter(teams.filter(|(_, team)| filter.matches([*team].into_iter())));
    let calendar_keys = whole.map(|name| (*name, "")).chain(teams);
    calendar_keys
        .filter(|(name, _)| filter.has_environment(name))
        .collect()
}
