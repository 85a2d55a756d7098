//! Break glass: which override, if any, opens a closed gate.

use jiff::Timestamp;

use super::Gate;
use super::input::Input;
use super::input_set::InputSet;
use tidegate_api::tidegate::OverrideUse;

/// An override in force for one gate.
pub(crate) struct Opening {
    pub record: OverrideUse,
    pub until: Timestamp,
}

/// The longest-lasting override that opens `gate` for this input at `at`.
pub(crate) fn opening(input: &Input, gate: &Gate, at: Timestamp) -> Option<Opening> {
    if !gate.spec.overridable {
        return None;
    }
    let objects = (input.snapshot.overrides.within(input.home()))
        .filter(|(_, stored)| {
            stored
                .spec
                .app
                .as_deref()
                .is_none_or(|app| app == input.app())
        })
        .filter(|(_, stored)| {
            stored.spec.gates.is_empty() || stored.spec.gates.contains(&gate.name)
        })
        .map(|(name, stored)| {
            (
                stored.spec.expires_at,
                name,
                &stored.created_by,
                &stored.spec.reason,
            )
        });
    let inline = (gate.spec.overrides.iter())
        .filter(|entry| entry.stage.is_empty() || entry.stage == input.environment)
        .map(|entry| (entry.expires_at, "", &entry.created_by, &entry.reason));
    let (until, name, created_by, reason) = objects.chain(inline).max()?;
    (at < until).then(|| Opening {
        until,
        record: OverrideUse {
            gate: gate.name.clone(),
            name: name.to_owned(),
            created_by: created_by.clone(),
            reason: super::decision::one_line(reason),
        },
    })
}

/// Whether any override could bear on this input. It nearly never can, which
/// spares the mutator a decision of its own.
pub(crate) fn any_in_force(input: &Input) -> bool {
    let mut objects = input.snapshot.overrides.within(input.home());
    let mut inline = input
        .gates(InputSet::all())
        .flat_map(|gate| &gate.spec.overrides);
    objects.any(|(_, stored)| input.now < stored.spec.expires_at)
        || inline.any(|entry| input.now < entry.expires_at)
}
