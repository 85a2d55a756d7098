//! A PolicyGate, ready to be evaluated.

use std::sync::{Arc, OnceLock};

use serde_json::{Value as Json, json};

use jiff::tz::TimeZone;

use super::input_set::InputSet;
use super::programs::Programs;
use super::remedy::FREEZE_LABEL;
use super::settings::KindPattern;
use super::{Settings, Typo, decode};
use crate::release::WorkloadKind;
use tidegate_api::kardinal::{Mode, PolicyGate, PolicyGateSpec};
use tidegate_api::{Invalid, keys};
use tidegate_cel::Program;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Scope {
    Org,
    Team,
}

impl std::fmt::Display for Scope {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.pad(match self {
            Self::Org => "org",
            Self::Team => "team",
        })
    }
}

#[derive(Debug, PartialEq)]
pub(super) enum Role {
    Release,
    Rule(Vec<KindPattern>),
    SkipPermission,
}

#[derive(Debug, PartialEq)]
pub(super) enum Environments {
    All,
    Listed(Vec<String>),
}

pub struct Gate {
    pub namespace: String,
    pub name: String,
    pub scope: Scope,
    /// The gate's own mode, under the install's cap.
    pub mode: Mode,
    pub spec: PolicyGateSpec,
    /// Whether `tidegate freeze` wrote it.
    pub(super) is_freeze: bool,
    /// Whether it was made from another engine's policy.
    pub is_imported: bool,
    pub(super) role: Role,
    pub(super) environments: Environments,
    /// An error when the stored object is unreadable. The gate then fails closed.
    zone: Result<TimeZone, Invalid>,
    /// Compiled on first use, so a costly gate delays no watch and no other team.
    programs: Arc<OnceLock<Result<Programs, Invalid>>>,
    /// By the built-in schemas.
    pub(super) typos: Arc<OnceLock<Vec<Typo>>>,
}

impl Gate {
    /// Reads a stored gate. One with a bad spec still applies where its labels
    /// say, and fails there.
    pub(super) fn new(object: &Json, settings: &Settings) -> Result<Self, Invalid> {
        let (gate, error) = match decode::read::<PolicyGate>(object) {
            Ok(gate) => (gate, None),
            Err(error) => (salvage(object)?, Some(error)),
        };
        let namespace = gate.metadata.namespace.clone().unwrap_or_default();
        let labels = gate.metadata.labels.as_ref();
        let scope = labels
            .and_then(|labels| labels.get(keys::SCOPE))
            .map(String::as_str);
        let is_org = settings.is_policy_namespace(&namespace) && scope != Some("team");
        let is_freeze = is_org && labels.is_some_and(|labels| labels.contains_key(FREEZE_LABEL));
        let role = match &gate.spec.matches {
            None if gate.is_skip_permission() => Role::SkipPermission,
            None => Role::Release,
            Some(rule) if rule.kinds.is_empty() => {
                Role::Rule(WorkloadKind::ALL.map(KindPattern::of_workload).into())
            }
            Some(rule) => Role::Rule(
                rule.kinds
                    .iter()
                    .map(|kind| KindPattern::parse(kind))
                    .collect(),
            ),
        };
        let listed = gate.applies_to();
        let everywhere = listed.contains(&"*") || listed.is_empty() && gate.spec.matches.is_some();
        Ok(Self {
            namespace,
            name: gate.metadata.name.clone().unwrap_or_default(),
            scope: if is_org { Scope::Org } else { Scope::Team },
            mode: gate.spec.mode.min(settings.max_mode),
            is_freeze,
            is_imported: object["metadata"]["annotations"][keys::IMPORTED_FROM].is_string(),
            typos: Arc::default(),
            role,
            environments: match everywhere {
                true => Environments::All,
                false => Environments::Listed(listed.into_iter().map(str::to_owned).collect()),
            },
            zone: error.map_or_else(|| gate.spec.zone(), Err),
            programs: Arc::default(),
            spec: gate.spec,
        })
    }

    /// Stands in for something else that holds a change, such as a gate that a Pipeline names in vain.
    pub(super) fn closed(
        namespace: &str,
        name: &str,
        message: &str,
        settings: &Settings,
    ) -> Option<Self> {
        let object = json!({"metadata": {"namespace": namespace, "name": name},
            "spec": {"expression": "false", "message": message}});
        Self::new(&object, settings).ok()
    }

    /// Shares `previous`'s compiled expressions, if they are this gate's too.
    pub(super) fn reuse_programs(&mut self, previous: &Self) {
        let (new, old) = (&self.spec, &previous.spec);
        if (&new.expression, &new.message_expression) == (&old.expression, &old.message_expression)
            && (&new.variables, &new.validations) == (&old.variables, &old.validations)
            && (&new.matches, &new.params) == (&old.matches, &old.params)
        {
            (self.programs, self.typos) = (previous.programs.clone(), previous.typos.clone());
        }
    }

    pub fn is_rule(&self) -> bool {
        matches!(self.role, Role::Rule(_))
    }

    /// Whether this is a rule that names the kind, or by default takes it in.
    pub(crate) fn lists_kind(&self, group: &str, kind: &str) -> bool {
        matches!(&self.role, Role::Rule(kinds)
            if kinds.iter().any(|pattern| pattern.matches(group, kind)))
    }

    /// Whether this is a rule on Pods that judges the template of `kind` in their place.
    pub fn judges_template_of(&self, kind: WorkloadKind) -> bool {
        let rule = self.spec.matches.as_ref();
        rule.is_some_and(|rule| rule.templates != Some(false))
            && self.lists_kind("", "Pod")
            && !self.lists_kind(kind.group(), kind.name())
    }

    /// Whether it sees a template as the creation of a Pod, whatever is done to the workload. Pods
    /// are made anew from a template, so that is the one operation which they can stand for.
    pub fn sees_new_pods(&self) -> bool {
        (self.spec.matches.as_ref()).is_some_and(|rule| !rule.operations.is_empty())
    }

    /// Why it cannot be evaluated, if it cannot.
    pub fn invalid(&self) -> Option<&Invalid> {
        self.compiled().err()
    }

    pub(super) fn is_compiled(&self) -> bool {
        self.programs.get().is_some()
    }

    /// The gate's time zone and programs, or why it is invalid.
    pub(super) fn compiled(&self) -> Result<(&TimeZone, &Programs), &Invalid> {
        let programs = self.programs.get_or_init(|| Programs::compile(&self.spec));
        Ok((self.zone.as_ref()?, programs.as_ref()?))
    }

    /// What it takes to tell whether the gate applies, and to evaluate it.
    pub fn inputs(&self) -> InputSet {
        let read = self.compiled().map(|(_, programs)| programs.inputs);
        read.unwrap_or_default() | self.selector_inputs()
    }

    fn selector_inputs(&self) -> InputSet {
        let mut inputs = InputSet::empty();
        inputs.set(InputSet::LABELS, self.spec.selector.is_some());
        if let Some(rule) = &self.spec.matches {
            // Whether a rule applies depends on the object's kind.
            inputs |= InputSet::IDENTITY;
            if rule.object_selector.is_some() {
                inputs |= InputSet::LABELS;
            }
        }
        inputs
    }

    /// The name of the first thing that the gate reads from among `inputs`, such as `release.user`.
    pub fn first_input_in(&self, inputs: InputSet) -> Option<String> {
        if !self.inputs().intersects(inputs) {
            return None;
        }
        let programs = self.compiled().into_iter();
        let mut paths = programs.flat_map(|(_, programs)| programs.expression.paths());
        let path = paths.find(|path| InputSet::of_path(path).intersects(inputs));
        Some(match path {
            Some(path) => path[..path.len().min(2)].join("."),
            None if (self.selector_inputs() & inputs).contains(InputSet::LABELS) => {
                "the object's labels".to_owned()
            }
            None => "the object's kind".to_owned(),
        })
    }

    /// A bit for each check that asks who writes, or how. No stored object can have broken it before.
    pub fn checks_of_the_write(&self) -> u64 {
        (self.compiled()).map_or(0, |(_, programs)| programs.of_the_write)
    }

    /// The constant paths that the expression reads.
    pub fn paths(&self) -> impl Iterator<Item = &[String]> {
        let programs = self.compiled().into_iter();
        (programs.flat_map(|(_, programs)| programs.expression.paths())).map(Vec::as_slice)
    }

    /// The environments that its expressions name as `upstream.NAME`.
    pub fn named_upstreams(&self) -> Vec<&str> {
        let programs = self.compiled().into_iter();
        let messages = programs.flat_map(|(_, programs)| programs.all_messages());
        let of_message = messages.flat_map(Program::paths).map(Vec::as_slice);
        let names = self
            .paths()
            .chain(of_message)
            .filter_map(|path| match path {
                [root, name, ..] if root == "upstream" => Some(name.as_str()),
                _ => None,
            });
        names.collect()
    }

    /// Whether `wanted` holds for the first two parts of any path that the expression reads.
    pub fn reads(&self, wanted: impl Fn(&str, &str) -> bool) -> bool {
        let programs = self.compiled().into_iter();
        programs
            .flat_map(|(_, programs)| programs.expression.paths())
            .any(|path| {
                let part = |index: usize| path.get(index).map_or("", String::as_str);
                wanted(part(0), part(1))
            })
    }
}

/// Keeps whichever fields can be read, so the gate's reach and mode stay its author's.
fn salvage(object: &Json) -> Result<PolicyGate, Invalid> {
    let mut kept = json!({"metadata": object["metadata"], "spec": {"expression": ""}});
    for (field, value) in object["spec"].as_object().into_iter().flatten() {
        let mut tried = kept.clone();
        tried["spec"][field] = value.clone();
        if decode::read::<PolicyGate>(&tried).is_ok() {
            kept = tried;
        } else if field == "match" {
            kept["spec"][field] = json!({});
        }
    }
    decode::read(&kept)
}
