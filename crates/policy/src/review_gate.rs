//! What admission checks in a PolicyGate beyond its shape, and what tools ask about its reach.

use std::collections::BTreeSet;

use serde_json::Value as Json;

use super::gate::{Environments, Role};
use super::{FactKind, Gate, Scope, Settings, Snapshot};
use crate::pipeline::Pipeline;
use tidegate_api::{Invalid, keys};

/// Checks a gate's scope and compiles its expressions. Gives the warnings. One that has no effect
/// only earns a warning here, since it may be stored already: see [`Gate::reach`].
pub fn review_gate(object: &Json, settings: &Settings) -> Result<Vec<String>, Invalid> {
    read_valid(object, settings).map(|gate| warnings(&gate, settings))
}

pub(super) fn read_valid(object: &Json, settings: &Settings) -> Result<Gate, Invalid> {
    let gate = Gate::new(object, settings)?;
    if gate.scope == Scope::Team && object["metadata"]["labels"][keys::SCOPE] == "org" {
        let homes = settings.policy_namespaces.join(", ");
        return Err(Invalid::new(
            format!("metadata.labels[{}]", keys::SCOPE),
            format!(
                "an org gate must live in a policy namespace ({homes}), not in {}",
                gate.namespace
            ),
        ));
    }
    gate.compiled().map_err(Invalid::clone)?;
    Ok(gate)
}

pub(super) fn warnings(gate: &Gate, settings: &Settings) -> Vec<String> {
    let mut warnings = Vec::new();
    let mut warn = |applies: bool, text: &str| warnings.extend(applies.then(|| text.to_owned()));
    let is_org = gate.scope == Scope::Org;
    warn(
        is_org && gate.spec.selector.is_some(),
        "spec.selector reads labels that authors control, so they can leave this org gate behind",
    );
    warn(
        !is_org && settings.is_policy_namespace(&gate.namespace),
        "with kardinal.io/scope: team, this gate applies only to its own namespace",
    );
    warn(
        gate.mode < gate.spec.mode,
        &format!("spec.mode is capped at {} by --max-mode", gate.mode),
    );
    match gate.reach(settings) {
        Ok(reach) => warnings.extend(reach.warnings()),
        Err(cause) => warnings.push(format!("it has no effect: {cause}")),
    }
    warnings
}

impl Gate {
    pub fn is_release_gate(&self) -> bool {
        self.role == Role::Release
    }

    pub fn covers(&self, environment: &str) -> bool {
        self.environments == Environments::All || self.listed().any(|name| name == environment)
    }

    /// The environments that it names. None when it applies to all.
    pub fn listed(&self) -> impl Iterator<Item = &str> {
        let names = match &self.environments {
            Environments::All => &[][..],
            Environments::Listed(names) => names.as_slice(),
        };
        names.iter().map(String::as_str)
    }

    /// The ChangeWindows that its expression names, and that do not exist.
    pub fn missing_windows(&self, snapshot: &Snapshot) -> BTreeSet<&str> {
        let programs = self.compiled().into_iter();
        programs
            .flat_map(|(_, programs)| programs.expression.paths())
            .filter_map(|path| match &path[..] {
                [root, name, ..] if root == "changewindow" => Some(name.as_str()),
                _ => None,
            })
            .filter(|name| snapshot.window(name).is_none())
            .collect()
    }
}

impl Snapshot {
    /// Whether `namespace` has a MetricCheck, or a KeptnEvaluationDefinition, of this name.
    pub fn has_check(&self, kind: FactKind, namespace: &str, name: &str) -> bool {
        match kind {
            FactKind::Metric => self.metrics.get(namespace, name).is_some(),
            FactKind::Evaluation => self.evaluations.get(namespace, name).is_some(),
            _ => false,
        }
    }

    /// Whether a Namespace is in this environment, or a Pipeline promotes to it.
    pub fn has_environment(&self, name: &str) -> bool {
        let homes = self.pipelines.namespaces();
        let mut pipelines = homes.flat_map(|home| self.pipelines.within(home));
        self.namespace_names()
            .any(|namespace| self.environment(namespace) == name)
            || pipelines.any(|(_, pipeline)| pipeline.has(name))
    }

    /// Whether `gate` applies in one of the Namespaces that exist, or to objects outside them.
    pub fn has_namespace_under(&self, gate: &Gate) -> bool {
        // Of the kinds that rules judge, only workloads are sure to be namespaced, and exempt.
        let is_on_workloads = !gate.is_rule() || gate.judges_workloads();
        let applies = |name: &str| {
            !(is_on_workloads && self.settings().is_exempt_namespace(name))
                && self.is_under(name, gate)
        };
        match gate.scope {
            Scope::Team => applies(&gate.namespace),
            Scope::Org if !is_on_workloads && gate.covers("") => true,
            Scope::Org => self.namespace_names().any(applies),
        }
    }

    /// Whether the steps of a Pipeline that exists would ask `gate`.
    pub fn has_pipeline_under(&self, gate: &Gate) -> bool {
        let asks = |home: &str, pipeline: &Pipeline| {
            let is_named = pipeline.policy_gates.iter().any(|reference| {
                let namespace = Some(reference.namespace.as_str()).filter(|name| !name.is_empty());
                reference.name == gate.name && namespace.unwrap_or(home) == gate.namespace
            });
            let is_in_scope = gate.scope == Scope::Org
                || gate.namespace == home
                || pipeline.policy_namespaces.contains(&gate.namespace);
            let shares_environment =
                gate.covers("") || gate.listed().any(|name| pipeline.has(name));
            is_named && gate.listed().next().is_none()
                || (is_named || is_in_scope) && shares_environment
        };
        !gate.is_rule()
            && self
                .pipelines
                .namespaces()
                .any(|home| (self.pipelines.within(home)).any(|(_, pipeline)| asks(home, pipeline)))
    }

    /// The Namespaces that only their own name puts in an environment, which no gate lists, by name.
    /// Each comes with whether a workload has been released there.
    pub fn unassigned_namespaces(&self) -> Vec<(&str, bool)> {
        let settings = self.settings();
        let listed = BTreeSet::from_iter(self.gates().flat_map(|gate| gate.listed()));
        let unassigned = self.namespace_names().filter(|name| {
            let label = self.namespace_label(name, keys::ENVIRONMENT);
            label.is_none_or(str::is_empty)
                && settings.default_environment.is_none()
                && !listed.contains(name)
                && !settings.is_exempt_namespace(name)
                && !settings.is_policy_namespace(name)
        });
        let with_use = |name| (name, self.histories_in(name).next().is_some());
        let mut unassigned = Vec::from_iter(unassigned.map(with_use));
        unassigned.sort_unstable();
        unassigned
    }
}
