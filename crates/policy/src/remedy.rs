//! What would open a denied change, and whether an override can.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::decision::{GateResult, Outcome, one_line};
use crate::evaluator::{Evaluator, Purpose};
use crate::gate::Gate;
use crate::input::Input;
use crate::input_set::InputSet;

/// The label on both objects of a freeze. Its value is the namespace of the gate.
pub const FREEZE_LABEL: &str = "tidegate.io/freeze";

/// How many needs, apps or namespaces a denial lists.
const MAX_LISTED: usize = 5;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
pub(crate) enum Need {
    #[strum(to_string = "a change to the manifest")]
    Manifest,
    #[strum(to_string = "another sender")]
    Sender,
    #[strum(to_string = "another time")]
    Time,
    #[strum(to_string = "the freeze to end or be lifted (tidegate freeze lift {0})")]
    Freeze(String),
    #[strum(to_string = "the window {0} to allow it")]
    Window(String),
    #[strum(to_string = "more soak in {0}")]
    Soak(String),
    #[strum(to_string = "the metric {0} to pass")]
    Metric(String),
    #[strum(to_string = "another value of the metric {0}")]
    MetricValue(String),
    #[strum(to_string = "the check {0} to pass")]
    Check(String),
    #[strum(to_string = "a current result of the check {0}")]
    CheckAnswer(String),
    #[strum(to_string = "another result of the check {0}")]
    CheckValue(String),
    #[strum(to_string = "current events in the calendar {0}")]
    Calendar(String),
    #[strum(to_string = "the evaluation {0} to pass")]
    Evaluation(String),
    #[strum(to_string = "a signature that the ImageTrust {0} accepts")]
    Signature(String),
    #[strum(to_string = "an attestation that the ImageTrust {0} and the gate accept")]
    Attestation(String),
    #[strum(to_string = "an image that its registry serves")]
    Registry,
    /// It gets a line of its own, with the command.
    #[strum(to_string = "approval")]
    Approval,
}

/// The gates that deny a change.
#[derive(Default)]
pub(crate) struct Remedies<'s, 'a> {
    /// Each that gave an answer, with the first input that it denied and what it read of that.
    closed: Vec<(&'s Input<'a>, &'s Arc<Gate>, Vec<Need>)>,
    /// For each namespace that needs an override, its apps and gates.
    overrides: BTreeMap<&'s str, (BTreeSet<&'s str>, BTreeSet<&'s str>)>,
    /// Whether one of them says itself that it cannot be overridden.
    has_final_gate: bool,
}

impl<'s, 'a> Remedies<'s, 'a> {
    pub(crate) fn add(&mut self, input: &'s Input<'a>, gate: &'s Arc<Gate>, result: &GateResult) {
        let (apps, gates) = self.overrides.entry(input.home()).or_default();
        apps.insert(input.app());
        gates.insert(&gate.name);
        self.has_final_gate |= !gate.spec.overridable;
        let has_answer = result.outcome == Outcome::Fail || !result.needs.is_empty();
        if has_answer && !self.closed.iter().any(|seen| Arc::ptr_eq(seen.1, gate)) {
            self.closed.push((input, gate, result.needs.clone()));
        }
    }

    /// One line for what the gates need, and one for each override that it would take instead.
    /// An opening time already says what the clock must do.
    pub(crate) fn lines(self, evaluator: &mut Evaluator, has_opening_time: bool) -> Vec<String> {
        let mut all = BTreeSet::new();
        for (input, gate, read) in self.closed {
            all.extend(needs(evaluator, input, gate, read));
        }
        all.remove(&Need::Approval);
        all.retain(|need| !has_opening_time || !matches!(need, Need::Time | Need::Window(_)));
        let listed = Vec::from_iter(all.iter().take(MAX_LISTED).map(Need::to_string));
        let mut lines = Vec::new();
        if !listed.is_empty() {
            lines.push(one_line(&format!("it needs {}", listed.join(", and "))));
        }
        if self.overrides.contains_key("") {
            lines.push("no override can open it, since it is in no namespace".to_owned());
        } else if !self.has_final_gate {
            let commands = (self.overrides.iter().take(MAX_LISTED))
                .map(|(namespace, (apps, gates))| override_command(namespace, apps, gates));
            lines.extend(commands.map(|command| format!("an override can open it: {command}")));
        }
        lines
    }
}

/// What a closed gate needs, given what it `read` on its way to that result.
fn needs(evaluator: &mut Evaluator, input: &Input, gate: &Gate, mut read: Vec<Need>) -> Vec<Need> {
    let is_soak = |need: &Need| matches!(need, Need::Soak(_));
    // Only the expression knows how much soak is enough, so it is asked what more would change.
    if read.iter().any(is_soak) {
        let soaked = evaluator.evaluate(input, gate, input.now, Purpose::WithSoak);
        let goes_further = soaked.needs.iter().any(|need| !read.contains(need));
        if soaked.passed != Ok(true) && !goes_further {
            read.retain(|need| !is_soak(need));
        }
        read.extend(soaked.needs);
    }
    if !read.is_empty() {
        return read;
    }
    // Otherwise only a gate that reads one sort of thing is sure to need another of that.
    let inputs = gate.paths().map(InputSet::of_path).collect::<InputSet>();
    let reads_only =
        |roots: &[&str]| !gate.reads(|root, _| root != "params" && !roots.contains(&root));
    if inputs.is_empty() {
        Vec::new()
    } else if reads_only(&["now", "schedule"]) {
        vec![Need::Time]
    } else if reads_only(&["metrics"]) {
        let names = names_read(gate);
        names.cloned().map(Need::MetricValue).collect()
    } else if reads_only(&["checks"]) {
        let names = names_read(gate);
        names.cloned().map(Need::CheckValue).collect()
    } else if (InputSet::USER | InputSet::REQUEST).contains(inputs) {
        Vec::from_iter(inputs.contains(InputSet::USER).then_some(Need::Sender))
    } else {
        let content = InputSet::OBJECT | InputSet::IMAGES | InputSet::VERSION;
        let others = InputSet::USER | InputSet::CLOCK | InputSet::BUNDLE;
        let is_content = inputs.intersects(content)
            && !inputs.intersects(others)
            && !gate.reads(|root, _| matches!(root, "metrics" | "checks" | "evaluations"));
        Vec::from_iter(is_content.then_some(Need::Manifest))
    }
}

/// The names of the metrics or checks that a gate reads.
fn names_read(gate: &Gate) -> impl Iterator<Item = &String> {
    gate.paths()
        .filter_map(|path| path.get(1).filter(|_| path[0] != "params"))
}

fn override_command(namespace: &str, apps: &BTreeSet<&str>, gates: &BTreeSet<&str>) -> String {
    // People paste this into a shell, and an app's name is the sender's text.
    let is_plain = |name: &str| {
        name.starts_with(|first: char| first.is_ascii_alphanumeric())
            && (name.bytes()).all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
    };
    let list = |names: &BTreeSet<&str>, limit: usize, stand_in: &str| match names.len() <= limit
        && names.iter().all(|name| is_plain(name))
    {
        true => Vec::from_iter(names.iter().copied()).join(","),
        false => stand_in.to_owned(),
    };
    format!(
        "tidegate override -n {} --app {} --gate {} --reason TEXT",
        list(&BTreeSet::from([namespace]), 1, "NAMESPACE"),
        list(apps, MAX_LISTED, "APPS"),
        list(gates, usize::MAX, "GATES"),
    )
}
