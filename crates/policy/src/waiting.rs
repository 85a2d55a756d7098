//! Whether waiting can open a denied change, though no opening time may be known.

use jiff::Timestamp;

use crate::change_set::ChangeSet;
use crate::decide::decide;
use crate::decision::GateResult;
use crate::fact::FactKind;
use crate::remedy::Need;
use crate::snapshot::Snapshot;

/// The first instant at which `set` could pass, if all news from now on were good: freezes lifted,
/// incidents closed, approvals given. `None` if it takes another change, sender or policy.
pub fn earliest_pass(set: &ChangeSet, snapshot: &Snapshot, now: Timestamp) -> Option<Timestamp> {
    let mut hopeful = snapshot.clone();
    // Soak that is under way takes its time. Soak with no end in sight waits for an upstream release.
    for awaits in [awaits_news, awaits_soak] {
        for result in decide(set, &hopeful, now)
            .results
            .iter()
            .filter(|result| awaits(result))
        {
            hopeful.remove(FactKind::Gate, &result.gate.namespace, &result.gate.name);
        }
        let decision = decide(set, &hopeful, now);
        let passes_at = match decision.is_denied() {
            true => decision.opens_at,
            false => Some(now),
        };
        if passes_at.is_some() {
            return passes_at;
        }
    }
    None
}

/// Whether the gate rests on something that others may change at any moment, as a matter of course.
fn awaits_news(result: &GateResult) -> bool {
    let is_news = |root: &str, field: &str| {
        matches!(
            (root, field),
            ("metrics" | "checks" | "evaluations", _) | ("release", "approvals")
        )
    };
    result.is_unreadable
        || result.gate.is_freeze
        || result.gate.reads(is_news)
        || (result.needs.iter()).any(|need| matches!(need, Need::Calendar(_)))
}

fn awaits_soak(result: &GateResult) -> bool {
    (result.gate).reads(|root, _| matches!(root, "upstream" | "bundle"))
}
