//! What gates are asked about a write to a ConfigMap, outside a delivery.

use super::gates::Subject;
use crate::gate::{Gate, Role};
use crate::input::Input;
use crate::input_set::InputSet;

/// What a gate needs a workload for.
const OF_WORKLOAD: InputSet = InputSet::OBJECT
    .union(InputSet::OLD_OBJECT)
    .union(InputSet::VERSION)
    .union(InputSet::PREVIOUS_VERSION)
    .union(InputSet::BUNDLE);

/// Release gates judge a release, and rules any write if the kind is registered.
pub(super) fn subjects(input: Input<'_>, known: InputSet) -> Vec<Subject<'_>> {
    let mut subjects = Vec::new();
    if input.releases_configuration() {
        // Of all that goes with images, a ConfigMap has only whether it is a rollback.
        let needs_images = |gate: &Gate| {
            let mut paths = gate
                .paths()
                .filter(|path| *path != ["release", "isRollback"]);
            paths.any(|path| InputSet::of_path(path).contains(InputSet::IMAGES))
        };
        let gates = input.gates(known).filter(|gate| gate.role == Role::Release);
        let (with_images, others) = gates.cloned().partition(|gate| needs_images(gate));
        let of_images = OF_WORKLOAD | InputSet::IMAGES;
        for (gates, absent) in [(others, OF_WORKLOAD), (with_images, of_images)] {
            let subject = Subject::new(input.bound_for(input.environment), gates, known);
            subjects.push(Subject { absent, ..subject });
        }
    }
    if input.snapshot.settings().registers_kind("", "ConfigMap") {
        subjects.push(Subject::of_write(input, known, false));
    }
    subjects
}
