//! The totals of an audit.

use std::collections::HashSet;

use tidegate_policy::GateResult;
use tidegate_policy::audit::Audit;

/// What an audit found.
#[derive(Default)]
pub(super) struct Findings {
    /// The workloads that break a rule, excepted or not, each with just those results.
    pub violators: Vec<Audit>,
    /// How many workloads some rule judged.
    pub judged: usize,
    /// The namespace and name of each rule that judged a workload.
    pub evaluated_rules: HashSet<(String, String)>,
}

impl Findings {
    pub(super) fn add(&mut self, mut audit: Audit) {
        self.judged += usize::from(!audit.results.is_empty());
        let gates = audit.results.iter().map(|result| &result.gate);
        (self.evaluated_rules)
            .extend(gates.map(|gate| (gate.namespace.clone(), gate.name.clone())));
        audit.results.retain(GateResult::is_finding);
        if !audit.results.is_empty() {
            self.violators.push(audit);
        }
    }
}
