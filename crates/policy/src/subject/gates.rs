//! One input, and the gates that judge it.

use std::sync::Arc;

use tidegate_cel::Arena;

use crate::gate::{Gate, Role};
use crate::input::Input;
use crate::input_set::InputSet;
use crate::pod_view::SharedPod;

pub(crate) struct Subject<'a> {
    pub input: Input<'a>,
    pub gates: Vec<Arc<Gate>>,
    pub known: InputSet,
    /// The inputs that this change does not have. A release gate that reads one does not apply.
    pub absent: InputSet,
    /// Whether it changes what runs, and so must not be judged by stale facts.
    pub needs_current_facts: bool,
    /// Set for a later step of a new Bundle. A closed gate then only warns.
    pub is_preview: bool,
    /// Why a set that rolls a workload back is no rollback, for the gates that would let one pass.
    pub rollback_note: Option<String>,
}

impl<'a> Subject<'a> {
    pub(crate) fn new(input: Input<'a>, gates: Vec<Arc<Gate>>, known: InputSet) -> Self {
        Self {
            input,
            gates,
            known,
            absent: InputSet::empty(),
            needs_current_facts: true,
            is_preview: false,
            rollback_note: None,
        }
    }

    /// Makes the Pod once, if several gates would.
    pub(crate) fn sharing_pod(mut self, arena: &'a Arena) -> Self {
        if self
            .gates
            .iter()
            .filter(|gate| self.input.is_seen_as_pod_by(gate))
            .nth(1)
            .is_some()
        {
            let workload = self.input.release.workload;
            self.input.shared_pod = workload.map(|workload| SharedPod::of(workload, arena));
        }
        self
    }

    /// Rules judge every write, and release gates only a release.
    pub(crate) fn of_write(input: Input<'a>, known: InputSet, is_release: bool) -> Self {
        let gates = input.gates(known).filter(|gate| match gate.role {
            Role::Rule(_) => true,
            Role::Release => is_release,
            Role::SkipPermission => false,
        });
        let gates = gates.cloned().collect();
        Self {
            needs_current_facts: is_release || input.creates_bundle(),
            ..Self::new(input, gates, known)
        }
    }
}
