//! Break glass: which override, if any, opens a closed gate.

use jiff::Timestamp;
use kube::ResourceExt;

use super::input::Input;
use super::input_set::InputSet;
use super::{Gate, Settings};
use tidegate_api::keys;
use tidegate_api::tidegate::{GateOverride, GateOverrideSpec, OverrideUse};

pub struct Override {
    spec: GateOverrideSpec,
    created_by: String,
}

/// An override in force for one gate.
pub struct Opening {
    pub record: OverrideUse,
    pub until: Timestamp,
}

impl Override {
    /// The cap holds here too, for an object that admission never saw.
    pub fn new(mut object: GateOverride, settings: &Settings) -> Self {
        let created = object.creation_timestamp();
        if let Some(cap) = created.and_then(|at| at.0.checked_add(settings.max_override).ok()) {
            object.spec.expires_at = object.spec.expires_at.min(cap);
        }
        Self {
            created_by: object
                .annotations_mut()
                .remove(keys::CREATED_BY)
                .unwrap_or_default(),
            spec: object.spec,
        }
    }
}

/// The longest-lasting override that opens `gate` for this input at `at`.
pub fn opening(input: &Input, gate: &Gate, at: Timestamp) -> Option<Opening> {
    if !gate.spec.overridable {
        return None;
    }
    let objects = (input.snapshot.overrides.within(input.home()))
        .filter(|(_, it)| it.spec.app.as_deref().is_none_or(|app| app == input.app()))
        .filter(|(_, it)| it.spec.gates.is_empty() || it.spec.gates.contains(&gate.name))
        .map(|(name, it)| (it.spec.expires_at, name, &it.created_by, &it.spec.reason));
    let inline = (gate.spec.overrides.iter())
        .filter(|it| it.stage.is_empty() || it.stage == input.environment)
        .map(|it| (it.expires_at, "", &it.created_by, &it.reason));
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
pub fn any_in_force(input: &Input) -> bool {
    let mut objects = input.snapshot.overrides.within(input.home());
    let mut inline = input
        .gates(InputSet::all())
        .flat_map(|gate| &gate.spec.overrides);
    objects.any(|(_, it)| input.now < it.spec.expires_at)
        || inline.any(|it| input.now < it.expires_at)
}
