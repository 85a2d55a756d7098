//! Turns a [`ChangeSet`] into what gates are asked about: a list of inputs, each with its gates.

mod changed_task;
mod configuration;
mod delivery;
mod gates;
mod helm;
mod promotion;

use jiff::Timestamp;
use tidegate_cel::Arena;

pub(crate) use gates::Subject;

use crate::change_set::{Caller, ChangeSet};
use crate::exemption::{Exemption, is_beyond_gates};
use crate::input::Input;
use crate::neighbours::argo_rollouts;
use crate::snapshot::Snapshot;

/// The subjects of `set`, or why the whole of it is exempt.
pub(crate) fn subjects<'a>(
    set: &ChangeSet<'a>,
    snapshot: &'a Snapshot,
    now: Timestamp,
    arena: &'a Arena,
) -> Result<Vec<Subject<'a>>, Exemption> {
    if let Caller::Delivery { owner, user } = set.caller {
        return delivery::subjects(set, (owner, user), snapshot, now, arena);
    }
    if let Caller::Helm { .. } = set.caller {
        return Ok(helm::subjects(set, snapshot, now));
    }
    let input = Input::new(set.first_write(), set.target, snapshot, now);
    let request = input.release.request;
    if let Some(exemption) = Exemption::of(&request, snapshot.settings()) {
        return Err(exemption);
    }
    if is_beyond_gates(request.group, request.kind) {
        return Err(Exemption::Kind);
    }
    Ok(match set.caller {
        Caller::Promotion => promotion::step(set, input),
        Caller::Audit => vec![Subject::of_write(input, set.known, false)],
        _ if input.creates_bundle() => {
            let route = promotion::route(&input);
            let write = Subject::of_write(input, set.known, false);
            std::iter::once(write).chain(route).collect()
        }
        _ if request.is("", "ConfigMap") => configuration::subjects(input, set.known),
        _ if changed_task::is(&input) => changed_task::subjects(input, set.known),
        _ => {
            let held = argo_rollouts::held_workloads(&request, arena).into_iter();
            let held = held.map(|release| Input::new(release, set.target, snapshot, now));
            let subject = |input: Input<'a>| {
                let is_release = input.is_release();
                Subject::of_write(input, set.known, is_release).sharing_pod(arena)
            };
            std::iter::once(input).chain(held).map(subject).collect()
        }
    })
}
