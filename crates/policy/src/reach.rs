//! Where a gate can hold, going by the gate and the install's settings alone.
//!
//! What the cluster holds today plays no part: a Namespace may be labelled, or a Pipeline written,
//! after the gate.

use std::collections::BTreeSet;

use tidegate_api::kardinal::{self, Checkpoint};
use tidegate_api::{Invalid, fleet, keys, kindling, selector, tidegate, wardn};

use crate::exemption::is_beyond_gates;
use crate::gate::{Environments, Gate, Role, Scope};
use crate::release::WorkloadKind;
use crate::settings::{KindPattern, Settings};

const KINDS: &str = "spec.match.kinds";

/// What the API server sends for subresources, none of which is judged.
const SUBRESOURCE_KINDS: [(&str, &str); 5] = [
    ("", "PodAttachOptions"),
    ("", "PodExecOptions"),
    ("", "PodPortForwardOptions"),
    ("autoscaling", "Scale"),
    ("policy", "Eviction"),
];

/// The kinds of ours that are judged in exempt namespaces too.
const NEVER_EXEMPT_KINDS: [&str; 3] = ["Bundle", "MetricCheck", "Pipeline"];

#[derive(Debug, Default, PartialEq)]
pub struct Reach {
    pub checkpoints: BTreeSet<Checkpoint>,
    /// What keeps the gate, or one of its kinds, from having an effect at admission.
    pub gaps: Vec<Invalid>,
}

/// Why nothing can ask a gate, or why its answer would mean nothing.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum NoEffect {
    #[error("{0}")]
    InAnyInstall(Invalid),
    /// Other modules, extra kinds or exempt namespaces would give it one.
    #[error("{0}")]
    InThisInstall(Invalid),
}

impl Reach {
    fn at(checkpoints: &[Checkpoint]) -> Self {
        Self {
            checkpoints: checkpoints.iter().copied().collect(),
            gaps: Vec::new(),
        }
    }

    fn only(checkpoints: &[Checkpoint], field: &str, cause: impl std::fmt::Display) -> Self {
        Self {
            gaps: vec![Invalid::new(field, cause)],
            ..Self::at(checkpoints)
        }
    }

    pub(crate) fn warnings(&self) -> Vec<String> {
        let mut warnings = Vec::from_iter(self.gaps.iter().map(Invalid::to_string));
        if !self.gaps.is_empty() && !self.checkpoints.contains(&Checkpoint::Admission) {
            let places = Vec::from_iter(self.checkpoints.iter().map(Checkpoint::to_string));
            warnings.push(format!("this gate holds only {}", places.join(" and ")));
        }
        warnings
    }
}

impl Gate {
    pub fn reach(&self, settings: &Settings) -> Result<Reach, NoEffect> {
        let check = self.check_selectors().and_then(|()| self.check_kinds());
        (check.and_then(|()| self.check_inputs())).map_err(NoEffect::InAnyInstall)?;
        let mut reach = match &self.role {
            Role::SkipPermission => return self.skip_reach().map_err(NoEffect::InAnyInstall),
            Role::Release => self.release_reach(settings),
            Role::Rule(kinds) => self.rule_reach(kinds, settings),
        };
        (reach.checkpoints).retain(|checkpoint| is_on(*checkpoint, settings));
        match reach.gaps.first() {
            Some(Invalid { field, reason }) if reach.checkpoints.is_empty() => {
                let reason = format!("{reason}; no module that is on can ask this gate either");
                Err(NoEffect::InThisInstall(Invalid::new(field, reason)))
            }
            _ => Ok(reach),
        }
    }

    fn lists_no_environment(&self) -> bool {
        self.environments == Environments::Listed(Vec::new())
    }

    fn is_in_exempt_namespace(&self, settings: &Settings) -> bool {
        self.scope == Scope::Team && settings.is_exempt_namespace(&self.namespace)
    }

    fn exempt_reach(&self, checkpoints: &[Checkpoint]) -> Reach {
        let namespace = &self.namespace;
        let cause = format!("{namespace} is exempt, so no workload there meets this team gate");
        Reach::only(checkpoints, "metadata.namespace", cause)
    }

    fn skip_reach(&self) -> Result<Reach, Invalid> {
        if self.scope == Scope::Team {
            let cause = "this gate permits no skip: only an org gate can";
            return Err(Invalid::new("metadata.namespace", cause));
        }
        if self.lists_no_environment() {
            return Err(no_environment());
        }
        Ok(match self.spec.skip_permission {
            // Its author has switched it off.
            Some(false) => Reach::default(),
            _ => Reach::at(&[Checkpoint::Admission]),
        })
    }

    fn release_reach(&self, settings: &Settings) -> Reach {
        use Checkpoint::*;
        if self.lists_no_environment() {
            Reach {
                gaps: vec![no_environment()],
                ..Reach::at(&[NamingPipelines])
            }
        } else if let Some(mut reach) = self.namespace_gap(false, settings) {
            reach.checkpoints.insert(Promotions);
            reach
        } else {
            Reach::at(&[Admission, Deliveries, Promotions])
        }
    }

    fn rule_reach(&self, kinds: &[KindPattern], settings: &Settings) -> Reach {
        let mut reach = Reach::default();
        let reads_pods = self
            .reads(|root, field| root == "release" && matches!(field, "podSpec" | "containers"));
        let [with_own, others] = [true, false].map(|is_own| self.namespace_gap(is_own, settings));
        for pattern in kinds {
            let is_own =
                (NEVER_EXEMPT_KINDS.iter()).any(|kind| pattern.matches(kardinal::GROUP, kind));
            let namespace_gap = if is_own { &with_own } else { &others };
            let own = self.kind_reach(pattern, settings);
            let found = match namespace_gap {
                Some(gap) if !pattern.is_cluster_scoped() && !is_never_judged(pattern) => gap,
                _ => &own,
            };
            reach.checkpoints.extend(&found.checkpoints);
            reach.gaps.extend(found.gaps.iter().cloned());
            let mut workloads = WorkloadKind::ALL.into_iter();
            if reads_pods && !workloads.any(|kind| pattern.matches(kind.group(), kind.name())) {
                let kind = &pattern.kind;
                let cause =
                    format!("release.podSpec and .containers are always empty for a {kind}");
                reach.gaps.push(Invalid::new(KINDS, cause));
            }
        }
        reach.gaps.dedup();
        if reach.checkpoints.contains(&Checkpoint::Deliveries) {
            reach.checkpoints.remove(&Checkpoint::RemoteDeliveries);
        }
        reach
    }

    fn kind_reach(&self, pattern: &KindPattern, settings: &Settings) -> Reach {
        use Checkpoint::*;
        let kind = &pattern.kind;
        // A bare name may be registered for a namespaced kind of another group.
        let mut extras = (settings.extra_kinds.iter()).map(|extra| KindPattern::parse(extra));
        let is_cluster_scoped = pattern.is_cluster_scoped()
            && !extras.any(|extra| extra.kind == *kind && !extra.is_cluster_scoped());
        if is_never_judged(pattern) {
            Reach::only(&[], KINDS, never_judged(kind))
        } else if is_cluster_scoped && self.scope == Scope::Team {
            let cause = format!("a {kind} is in no namespace, so only an org gate sees it");
            Reach::only(&[RemoteDeliveries], KINDS, cause)
        } else if is_cluster_scoped && self.environments != Environments::All {
            let key = keys::APPLIES_TO;
            let cause = format!("a {kind} is in no environment, so a rule with {key} misses it");
            Reach::only(&[RemoteDeliveries], KINDS, cause)
        } else if settings.registers(pattern) {
            Reach::at(&[Admission, Deliveries])
        } else {
            let cause = format!(
                "{kind} is not registered, so admission does not see it; \
                 add it to the install's extra kinds"
            );
            Reach::only(&[Deliveries], KINDS, cause)
        }
    }

    fn namespaces_field(&self) -> &'static str {
        match self.is_rule() {
            true => "spec.match.namespaceSelector",
            false => "spec.namespaceSelector",
        }
    }

    /// What is left of a gate's reach if no Namespace of this cluster can be in it.
    fn namespace_gap(&self, is_never_exempt: bool, settings: &Settings) -> Option<Reach> {
        let remote = [Checkpoint::RemoteDeliveries];
        if !is_never_exempt && self.is_in_exempt_namespace(settings) {
            return Some(self.exempt_reach(&remote));
        }
        let selector = self.spec.namespaces()?;
        let is_exempt = |name: &&str| !is_never_exempt && settings.is_exempt_namespace(name);
        let names = self.spec.named_namespaces();
        if names.is_some_and(|names| names.iter().all(is_exempt)) {
            let cause = "it selects only exempt namespaces";
            return Some(Reach::only(&[], self.namespaces_field(), cause));
        }
        let namespace = &self.namespace;
        if self.scope == Scope::Team
            && !selector::allows(selector, selector::NAMESPACE_NAME, Some(namespace))
        {
            let cause = format!("it leaves out {namespace}, the one namespace of this team gate");
            return Some(Reach::only(&remote, self.namespaces_field(), cause));
        }
        let environments = selector::required_values(selector, keys::ENVIRONMENT)?;
        let is_covered = |name: &&str| name.is_empty() || self.covers(name);
        (!environments.iter().any(is_covered)).then(|| {
            let cause = format!("it selects no environment that {} lists", keys::APPLIES_TO);
            Reach::only(&remote, self.namespaces_field(), cause)
        })
    }

    fn check_selectors(&self) -> Result<(), Invalid> {
        let rule = self.spec.matches.as_ref();
        let objects = rule.and_then(|rule| rule.object_selector.as_ref());
        for (field, selector) in [
            ("spec.selector", self.spec.selector.as_ref()),
            (self.namespaces_field(), self.spec.namespaces()),
            ("spec.match.objectSelector", objects),
        ] {
            if let Some(cause) = selector.and_then(selector::contradiction) {
                return Err(Invalid::new(field, format!("it matches nothing: {cause}")));
            }
        }
        Ok(())
    }

    fn check_kinds(&self) -> Result<(), Invalid> {
        let (Role::Rule(patterns), Some(rule)) = (&self.role, &self.spec.matches) else {
            return Ok(());
        };
        for (pattern, written) in patterns.iter().zip(&rule.kinds) {
            if let Some(meant) = pattern.misspelling_of() {
                let cause = format!(
                    "{written} matches no kind; did you mean {meant}? \
                     Write a custom kind of a similar name as Kind.group"
                );
                return Err(Invalid::new(KINDS, cause));
            }
        }
        match patterns.first() {
            Some(first) if patterns.iter().all(is_never_judged) => {
                Err(Invalid::new(KINDS, never_judged(&first.kind)))
            }
            _ => Ok(()),
        }
    }

    /// Refuses an expression that reads what is always empty for this gate. A test of every item
    /// of an empty list would pass for ever.
    fn check_inputs(&self) -> Result<(), Invalid> {
        let lists_workload = WorkloadKind::ALL.into_iter().any(|kind| self.judges(kind));
        let has_pods = self.role == Role::Release || lists_workload;
        let has_images = has_pods || !self.is_rule() || self.lists_kind(kardinal::GROUP, "Bundle");
        let programs = self.compiled().into_iter();
        for path in programs.flat_map(|(_, programs)| programs.expression.paths()) {
            let part = |index: usize| path.get(index).map_or("", String::as_str);
            let why = match (part(0), part(1)) {
                ("delegation" | "externalApproval", _) => "nothing fills it in",
                ("params", _) if self.spec.params.is_none() && !self.is_imported => {
                    "spec.params is not set"
                }
                ("release", "podSpec" | "containers") if !has_pods => {
                    "this gate judges no workload; read object instead"
                }
                ("release" | "bundle", "images" | "newImages" | "version") if !has_images => {
                    "this gate judges no workload or Bundle; read object instead"
                }
                _ => continue,
            };
            let input = path[..path.len().min(2)].join(".");
            let cause = format!("{input} is always empty, since {why}");
            let field = if self.spec.validations.is_empty() {
                "spec.expression"
            } else {
                "spec.validations"
            };
            return Err(Invalid::new(field, cause));
        }
        Ok(())
    }
}

fn is_on(checkpoint: Checkpoint, settings: &Settings) -> bool {
    let modules: &[&str] = match checkpoint {
        Checkpoint::Admission => return true,
        Checkpoint::Deliveries => &[wardn::MODULE, fleet::MODULE, kindling::MODULE],
        Checkpoint::RemoteDeliveries => &[wardn::MODULE, fleet::MODULE],
        Checkpoint::Promotions | Checkpoint::NamingPipelines => &[kardinal::MODULE],
    };
    modules.iter().any(|module| settings.has_module(module))
}

fn is_never_judged(pattern: &KindPattern) -> bool {
    let is_beyond =
        |group| pattern.matches(group, &pattern.kind) && is_beyond_gates(group, &pattern.kind);
    [kardinal::GROUP, tidegate::GROUP]
        .into_iter()
        .any(is_beyond)
        || (SUBRESOURCE_KINDS.iter()).any(|(group, kind)| pattern.matches(group, kind))
}

fn never_judged(kind: &str) -> String {
    format!("no gate can block a write to a {kind}")
}

fn no_environment() -> Invalid {
    let key = keys::APPLIES_TO;
    let cause = format!("this gate applies to no environment: list some in {key}");
    Invalid::new("metadata.labels", cause)
}
