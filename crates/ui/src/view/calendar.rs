//! When each environment is closed, by the gates that need no release to tell.

use std::collections::HashMap;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value as Json, json};

use tidegate_api::kardinal::Mode;
use tidegate_policy::{Gate, Scope, Snapshot, gate_state};

/// Two weeks from the start of today, in any time zone.
const HORIZON: SignedDuration = SignedDuration::from_hours(15 * 24);
/// Enough for a gate that closes and opens once in every hour.
const MAX_CHANGES: usize = 2 * 15 * 24 + 1;

/// A closed time. It has no end when waiting alone never opens the gate.
type Span = (Timestamp, Option<Timestamp>);

pub(super) struct Calendars<'a> {
    snapshot: &'a Snapshot,
    now: Timestamp,
    known: HashMap<(&'a str, &'a str), Option<Vec<Span>>>,
}

/// Whether it is an enforced release gate.
pub(super) fn can_deny(gate: &Gate) -> bool {
    gate.is_release_gate() && gate.mode == Mode::Enforce
}

/// Whether it holds every release alike, by the clock alone.
pub(super) fn follows_clock(gate: &Gate) -> bool {
    gate.spec.selector.is_none()
        && !gate.reads(|root, _| !matches!(root, "now" | "schedule" | "changewindow"))
}

impl<'a> Calendars<'a> {
    pub(super) fn new(snapshot: &'a Snapshot, now: Timestamp) -> Self {
        Self {
            snapshot,
            now,
            known: HashMap::new(),
        }
    }

    /// The org's gates of `environment`, and those of the team in `namespace`.
    pub(super) fn of(&mut self, environment: &str, namespace: &str) -> Json {
        let (snapshot, now) = (self.snapshot, self.now);
        let gates = (snapshot.gates())
            .filter(|gate| gate.scope == Scope::Org || gate.namespace == namespace)
            .filter(|gate| can_deny(gate) && gate.covers(environment));
        let (mut timed, mut others) = (Vec::new(), Vec::new());
        for gate in gates {
            let known = self.known.entry((&gate.namespace, &gate.name));
            match known.or_insert_with(|| closed_spans(gate, snapshot, now)) {
                Some(spans) => timed
                    .push(json!({"namespace": gate.namespace, "name": gate.name, "closed": spans})),
                None => {
                    let is_closed = gate.spec.selector.is_none()
                        && gate_state(gate, snapshot, now).open == Some(false);
                    others.push(json!({"namespace": gate.namespace, "name": gate.name, "isClosed": is_closed}));
                }
            }
        }
        json!({"environment": environment, "namespace": namespace, "timed": timed, "others": others})
    }
}

/// The times within the horizon at which `gate` is closed, if the clock alone decides that and
/// the changes are few enough to draw.
fn closed_spans(gate: &Arc<Gate>, snapshot: &Snapshot, now: Timestamp) -> Option<Vec<Span>> {
    if !follows_clock(gate) {
        return None;
    }
    // A calendar's feed that is current now must not count as stale at the later times.
    let snapshot = &mut snapshot.clone();
    snapshot.mark_taken(now);
    let (mut spans, mut at) = (Vec::new(), now);
    // The instant that led to `at`: a blackout is still open at its very start.
    let mut since = now;
    for _ in 0..MAX_CHANGES {
        let state = gate_state(gate, snapshot, at);
        if state.open != Some(true) {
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
