//! Whether each environment is closed and when, by the gates that need no release to tell.

use std::collections::HashMap;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value as Json, json};

use super::environments;
use super::forecast::{Unsent, is_on_content};
use tidegate_api::kardinal::Mode;
use tidegate_policy::release::WorkloadKind;
use tidegate_policy::{FactKind, Gate, Scope, Snapshot, gate_state_in};

/// Two weeks from the start of today, in any time zone.
const HORIZON: SignedDuration = SignedDuration::from_hours(15 * 24);
/// Enough for a gate that closes and opens once in every hour.
const MAX_CHANGES: usize = 2 * 15 * 24 + 1;

/// A closed time. It has no end when waiting alone never opens the gate.
type Span = (Timestamp, Option<Timestamp>);

pub(super) struct Calendars<'a> {
    snapshot: &'a Snapshot,
    now: Timestamp,
    /// By environment.
    namespaces: HashMap<&'a str, Vec<&'a str>>,
}

/// Whether it is enforced, and can hold a release whatever that brings.
pub(super) fn can_deny(gate: &Gate) -> bool {
    let is_on_releases = gate.is_release_gate() || gate.judges_workloads();
    // A rule that reads nothing at all is one that is invalid, or always gives one answer.
    let reads_content = is_on_content(gate) && gate.reads(|_, _| true);
    gate.mode == Mode::Enforce && is_on_releases && !reads_content
}

/// Whether only the clock and windows decide it.
pub(super) fn follows_clock(gate: &Gate) -> bool {
    gate.spec.selector.is_none()
        && !gate.reads(|root, name| {
            !matches!(
                (root, name),
                ("now" | "schedule" | "changewindow", _) | ("environment", "name")
            )
        })
}

/// Whether `gate` gives one answer to every release in `namespaces`, which are in one environment.
/// `home` is the one of them that it will be asked about, and empty unless there is no other.
pub(super) fn answers_alike(
    gate: &Gate,
    home: &str,
    namespaces: &[&str],
    snapshot: &Snapshot,
) -> bool {
    let is_one = !home.is_empty();
    // A check that the gate's namespace lacks may be each team's own.
    let differs = |kind, name: &str| {
        let may_have = |place: &&str| {
            name.is_empty()
                || !snapshot.can_read(kind, place)
                || snapshot.has_check(kind, place, name)
        };
        !is_one
            && snapshot.can_read(kind, &gate.namespace)
            && !snapshot.has_check(kind, &gate.namespace, name)
            && (namespaces.is_empty() || namespaces.iter().any(may_have))
    };
    !gate.reads(|root, name| match (root, name) {
        ("now" | "schedule" | "changewindow", _) | ("environment", "name") => false,
        ("namespaceObject", _) | ("environment", "labels") => !is_one,
        ("metrics", _) => differs(FactKind::Metric, name),
        ("evaluations", _) => differs(FactKind::Evaluation, name),
        _ => true,
    })
}

/// Whether `gate` judges every Deployment in `namespaces`.
fn selects_all(gate: &Gate, namespaces: &[&str], snapshot: &Snapshot) -> bool {
    let spec = &gate.spec;
    spec.selector.is_none()
        && spec.apps.is_empty()
        && (spec.namespaces().is_none() || !namespaces.is_empty())
        && namespaces
            .iter()
            .all(|name| snapshot.is_selected(name, gate))
        && (spec.matches.as_ref()).is_none_or(|rule| {
            gate.judges(WorkloadKind::Deployment) && rule.object_selector.is_none()
        })
}

impl<'a> Calendars<'a> {
    pub(super) fn new(snapshot: &'a Snapshot, now: Timestamp) -> Self {
        let mut namespaces = HashMap::<_, Vec<_>>::new();
        for name in environments::gated_namespaces(snapshot) {
            let environment = snapshot.environment(name);
            namespaces.entry(environment).or_default().push(name);
        }
        Self {
            snapshot,
            now,
            namespaces,
        }
    }

    /// The org's gates of `environment`, and those of the team in the namespace `team`.
    pub(super) fn of(&self, environment: &str, team: &str) -> Json {
        let namespaces = match team {
            "" => self
                .namespaces
                .get(environment)
                .cloned()
                .unwrap_or_default(),
            team => vec![team],
        };
        let is_exempt =
            namespaces.is_empty() && self.snapshot.settings().is_exempt_namespace(environment);
        let is_read = |namespace| self.snapshot.can_read(FactKind::Override, namespace);
        let home = match namespaces[..] {
            [only] if is_read(only) => only,
            _ if is_exempt => environment,
            _ => "",
        };
        // The decision is asked about any release, with only the gates that treat all alike.
        let mut snapshot = self.snapshot.clone();
        if team.is_empty() {
            snapshot.replace(FactKind::Override, Vec::new());
        }
        let (mut timed, mut others) = (Vec::new(), Vec::new());
        let gates = (self.snapshot.gates())
            .filter(|gate| gate.scope == Scope::Org || gate.namespace == home);
        for gate in gates.filter(|gate| gate.covers(environment) && !is_exempt) {
            let is_theirs = match team {
                "" => gate.scope == Scope::Org,
                team => self.snapshot.is_under(team, gate),
            };
            let counts = can_deny(gate) && is_theirs;
            let is_alike = counts
                && selects_all(gate, &namespaces, &snapshot)
                && answers_alike(gate, home, &namespaces, &snapshot);
            let is_drawn = is_alike && follows_clock(gate);
            let spans =
                is_drawn.then(|| closed_spans(gate, (home, environment), &snapshot, self.now));
            match spans.flatten() {
                Some(spans) => timed
                    .push(json!({"namespace": gate.namespace, "name": gate.name, "closed": spans})),
                None if counts => {
                    others.push(json!({"namespace": gate.namespace, "name": gate.name}))
                }
                None => {}
            }
            if !is_alike {
                snapshot.remove(FactKind::Gate, &gate.namespace, &gate.name);
            }
        }
        json!({"environment": environment, "namespace": team, "isExempt": is_exempt,
            "verdict": Unsent::any(home, environment).verdict(&snapshot, self.now),
            "timed": timed, "others": others})
    }
}

/// The times within the horizon at which `gate` is closed, if that can be told and the changes are
/// few enough to draw.
fn closed_spans(
    gate: &Arc<Gate>,
    place: (&str, &str),
    snapshot: &Snapshot,
    now: Timestamp,
) -> Option<Vec<Span>> {
    // A calendar's feed that is current now must not count as stale at the later times.
    let snapshot = &mut snapshot.clone();
    snapshot.mark_taken(now);
    let (mut spans, mut at) = (Vec::new(), now);
    // The instant that led to `at`: a blackout is still open at its very start.
    let mut since = now;
    for _ in 0..MAX_CHANGES {
        let state = gate_state_in(gate, place, snapshot, at);
        if !state.open? {
            spans.push((since, state.until));
        }
        let Some(until) = state
            .until
            .filter(|until| until.duration_since(now) < HORIZON)
        else {
            return Some(spans);
        };
        (since, at) = (until, until.checked_add(SignedDuration::from_secs(1)).ok()?);
    }
    None
}
