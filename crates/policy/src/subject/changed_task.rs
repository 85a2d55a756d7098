//! The Job of a lifecycle task that has been changed or added since its release was admitted.

use tidegate_api::keptn;

use super::gates::Subject;
use crate::gate::Role;
use crate::input::Input;
use crate::input_set::InputSet;
use crate::task;

/// What a task has in common with the release that it checks.
const SHARED_INPUTS: InputSet = InputSet::AMBIENT
    .union(InputSet::NAMESPACE)
    .union(InputSet::IDENTITY)
    .union(InputSet::LABELS)
    .union(InputSet::APP);

/// Whether `input` is such a Job, and brings a new image.
pub(super) fn is(input: &Input) -> bool {
    let origin = task::origin(&input.release.request, input.snapshot.settings());
    origin == Some(keptn::AFTER_RELEASE) && input.is_release()
}

/// A changed task waits while its environment is closed. Gates on what is released or by whom do
/// not apply: a task's image never soaks, and its sender is the controller.
pub(super) fn subjects(input: Input<'_>, known: InputSet) -> Vec<Subject<'_>> {
    let mut release = Subject::of_write(input.bound_for(input.environment), known, true);
    release.gates.retain(|gate| gate.role == Role::Release);
    release.absent = SHARED_INPUTS.complement();
    vec![release, Subject::of_write(input, known, false)]
}
