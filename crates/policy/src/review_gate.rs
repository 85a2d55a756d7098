//! What admission checks in a PolicyGate beyond its shape, and what tools ask about its reach.

use std::collections::BTreeSet;

use serde_json::Value as Json;

use super::exemption::is_beyond_gates;
use super::gate::{Environments, Role};
use super::settings::KindPattern;
use super::{Gate, Scope, Settings, Snapshot};
use crate::release::WorkloadKind;
use tidegate_api::{Invalid, kardinal, keys, tidegate};

/// Checks a gate's scope and compiles its expressions. Gives the warnings.
pub fn review_gate(object: &Json, settings: &Settings) -> Result<Vec<String>, Invalid> {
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
    Ok(warnings(&gate, settings))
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
        !is_org && gate.role == Role::SkipPermission,
        "this gate permits no skip: only an org gate can",
    );
    warn(
        !is_org && settings.is_policy_namespace(&gate.namespace),
        "with kardinal.io/scope: team, this gate applies only to its own namespace",
    );
    warn(
        gate.mode < gate.spec.mode,
        &format!("spec.mode is capped at {} by --max-mode", gate.mode),
    );
    let Role::Rule(kinds) = &gate.role else {
        return warnings;
    };
    for pattern in kinds {
        let kind = &pattern.kind;
        if let Some(meant) = misspelt_workload(pattern) {
            let group = pattern.group.as_ref().map(|group| format!(".{group}"));
            let group = group.unwrap_or_default();
            warn(
                true,
                &format!(
                    "spec.match.kinds: {kind}{group} matches no workload; did you mean {meant}?"
                ),
            );
            continue;
        }
        let mut groups = [kardinal::GROUP, tidegate::GROUP].into_iter();
        let text = match groups
            .any(|group| pattern.matches(group, kind) && is_beyond_gates(group, kind))
        {
            true => format!("spec.match.kinds: no gate can block a write to a {kind}"),
            false => format!(
                "spec.match.kinds: {kind} is not registered, so this rule does not see it; \
                 add it to the install's extra kinds"
            ),
        };
        warn(!settings.registers(pattern), &text);
    }
    warnings
}

/// The workload kind that `pattern` misses by a plural, a slip or a version in its group.
fn misspelt_workload(pattern: &KindPattern) -> Option<&'static str> {
    /// One edit away from a shorter name is often another real kind.
    const LONG_NAME: usize = 8;
    let written = pattern.kind.to_lowercase();
    let is_near = |kind: &WorkloadKind| {
        let name = kind.name().to_lowercase();
        let by_name = written.strip_suffix('s').unwrap_or(&written) == name
            || name.len() >= LONG_NAME && strsim::osa_distance(&written, &name) == 1;
        // A custom group has a dot, and may have a kind of the same name.
        let by_group = pattern.group.as_deref().is_none_or(|group| {
            let unversioned = group
                .strip_prefix('v')
                .and_then(|rest| rest.split_once('.'));
            group == kind.group()
                || !group.contains('.')
                || unversioned.is_some_and(|(_, rest)| rest == kind.group())
        });
        by_name && by_group && !pattern.matches(kind.group(), kind.name())
    };
    WorkloadKind::ALL
        .into_iter()
        .find(is_near)
        .map(|kind| kind.name())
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
    /// Whether a Namespace is in this environment, or a Pipeline promotes to it.
    pub fn has_environment(&self, name: &str) -> bool {
        let homes = self.pipelines.namespaces();
        let mut pipelines = homes.flat_map(|home| self.pipelines.within(home));
        self.namespace_names()
            .any(|namespace| self.environment(namespace) == name)
            || pipelines.any(|(_, pipeline)| pipeline.has(name))
    }
}
