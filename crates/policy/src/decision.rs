//! What the gates said, and how that is put to the user.

use std::fmt::Write;
use std::sync::Arc;

use jiff::Timestamp;

use crate::evaluator::Failure;
use crate::exemption::Exemption;
use crate::gate::Gate;
use crate::images::Lookup;
use crate::remedy::Need;
use crate::snapshot::Staleness;
use tidegate_api::kardinal::Mode;
use tidegate_api::tidegate::OverrideUse;

/// Users' text in a message is cut here.
const MAX_TEXT_CHARS: usize = 1024;

#[derive(Default)]
pub struct Decision {
    /// Such as `Deployment shop/cart 1.4.2 in prod`. Empty when allowed.
    pub subject: String,
    /// Every gate that applied: org gates first, each scope by name.
    pub results: Vec<GateResult>,
    /// When a denied write will pass, if waiting is all that it takes.
    pub opens_at: Option<Timestamp>,
    /// Why no gate was asked.
    pub exemption: Option<Exemption>,
    /// Set when the facts are too old to ask the gates. The change is then not allowed.
    pub stale: Option<Staleness>,
    /// What else would let a denied change pass, and whether an override can: a line for each.
    pub remedies: Vec<String>,
    /// What might deny the change, but is not in a [partial](crate::Visibility) snapshot. The change
    /// is then not allowed, and has no opening time.
    pub unknown: Vec<String>,
    /// The people whose approvals the gates read.
    pub approvers: Vec<String>,
    /// The changes that wait for approval, or have passed with it.
    pub requests: Vec<tidegate_approval::Request>,
    /// What registries should be asked, before the change is judged again.
    pub lookups: Vec<Lookup>,
}

pub struct GateResult {
    pub gate: Arc<Gate>,
    pub mode: Mode,
    pub outcome: Outcome,
    /// One line. Empty for a plain pass.
    pub message: String,
    /// Facts that the gate read and that may explain its failure.
    pub notes: Vec<String>,
    pub waiver: Option<Waiver>,
    /// What a closed gate judged, in the form of [`Decision::subject`].
    pub subject: String,
    /// Whether its outcome is unknown because the snapshot is partial.
    pub is_unreadable: bool,
    pub(crate) needs: Vec<Need>,
    pub(crate) failure: Failure,
    /// What could change the outcome.
    pub(crate) lookups: Vec<Lookup>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Outcome {
    Pass,
    Fail,
    Error,
    Overridden,
    /// The gate is closed, but a GateException spares the change.
    Excepted,
    /// The gate reads what the caller does not know, and admission will ask it.
    Deferred,
    /// The gate reads what the caller does not know, and the caller only reports.
    Unknown,
    /// The gate reads what the change does not have, such as a workload.
    NotApplicable,
}

/// Why a closed gate does not deny.
#[derive(Clone, Debug, PartialEq)]
pub enum Waiver {
    /// The workload returns to a recently healthy template.
    Rollback,
    /// The object broke the rule before, and this write leaves its template alone.
    AlreadyFailing,
    /// A new Bundle will wait at the gate, before this environment.
    Waits(String),
    /// Boxed, like the next, since `tidegate check` keeps a result for each gate and object.
    Override(Box<OverrideUse>, Timestamp),
    Exception(Box<OverrideUse>, Option<Timestamp>),
    /// An expression failed, and the gate's `failurePolicy` is `Ignore`.
    IgnoredError,
    /// The rule needs a registry's answer, and the write brings no image that has not run here.
    NothingNew,
}

impl GateResult {
    pub(crate) fn new(gate: &Arc<Gate>, outcome: Outcome, message: String) -> Self {
        Self {
            gate: gate.clone(),
            mode: gate.mode,
            outcome,
            message,
            notes: Vec::new(),
            waiver: None,
            subject: String::new(),
            is_unreadable: false,
            needs: Vec::new(),
            failure: Failure::default(),
            lookups: Vec::new(),
        }
    }

    /// Whether the gate gave an answer, or should have.
    pub fn was_judged(&self) -> bool {
        !matches!(
            self.outcome,
            Outcome::Deferred | Outcome::Unknown | Outcome::NotApplicable
        )
    }

    pub fn failed(&self) -> bool {
        matches!(self.outcome, Outcome::Fail | Outcome::Error)
    }

    /// Whether an audit lists it: it failed, whether or not an exception spares it.
    pub fn is_finding(&self) -> bool {
        self.failed() || self.outcome == Outcome::Excepted
    }

    pub fn denies(&self) -> bool {
        self.failed() && self.mode == Mode::Enforce && self.waiver.is_none()
    }

    fn heading(&self) -> String {
        format!("{} ({})", self.gate.name, self.gate.scope)
    }

    /// Which exception spares the change, by whom and why.
    pub fn exception(&self) -> Option<String> {
        let Some(Waiver::Exception(used, until)) = &self.waiver else {
            return None;
        };
        let author = Some(&used.created_by).filter(|name| !name.is_empty());
        let author = author.map(|name| format!(" by {name}")).unwrap_or_default();
        let until = until
            .map(|at| format!(" until {at:.0}"))
            .unwrap_or_default();
        Some(format!(
            "excepted{author}{until} (GateException {}): {}",
            used.name, used.reason
        ))
    }

    /// What the user is told about a gate that is closed but does not deny.
    pub fn warning(&self) -> Option<String> {
        let heading = || self.heading();
        let message = &self.message;
        Some(match &self.waiver {
            _ if self.mode == Mode::Audit => return None,
            None if self.failed() && !self.denies() => {
                format!("{} would deny: {message}", heading())
            }
            // An exception stands for long, and a warning at every write would only be noise.
            None | Some(Waiver::Exception(..) | Waiver::NothingNew) => return None,
            Some(Waiver::IgnoredError) => {
                format!(
                    "{} failed, which its failurePolicy ignores: {message}",
                    heading()
                )
            }
            Some(Waiver::Rollback) => {
                format!("{} is closed, but a rollback passes: {message}", heading())
            }
            Some(Waiver::AlreadyFailing) => {
                format!("{} already failed before this change: {message}", heading())
            }
            Some(Waiver::Waits(environment)) => {
                format!(
                    "{} is closed, so the Bundle waits before {environment}: {message}",
                    heading()
                )
            }
            Some(Waiver::Override(used, until)) => {
                let author = Some(used.created_by.as_str()).filter(|name| !name.is_empty());
                let source = match used.name.as_str() {
                    "" => "spec.overrides".to_owned(),
                    name => format!("GateOverride {name}"),
                };
                format!(
                    "{} is overridden by {} until {until:.0} ({source}): {}",
                    heading(),
                    author.unwrap_or("an unknown user"),
                    used.reason
                )
            }
        })
    }
}

impl Decision {
    pub fn allowed(&self) -> bool {
        self.unknown.is_empty() && !self.is_denied()
    }

    /// Whether the change is refused, whatever else may be [unknown](Self::unknown).
    pub fn is_denied(&self) -> bool {
        self.stale.is_some() || self.results.iter().any(GateResult::denies)
    }

    /// The message of a denial, which lists every gate that denies.
    pub fn denial(&self) -> Option<String> {
        if self.allowed() {
            return None;
        }
        if let Some(staleness) = self.stale {
            return Some(format!("{staleness}; retry shortly"));
        }
        if !self.is_denied() {
            let causes = self.unknown.join("; ");
            return Some(format!("the verdict is unknown: {causes}"));
        }
        let mut text = format!("tidegate denied {}:", self.subject);
        for result in self.results.iter().filter(|result| result.denies()) {
            _ = write!(text, "\n  {}: {}", result.heading(), result.message);
            for note in &result.notes {
                _ = write!(text, "\n    {note}");
            }
        }
        if let Some(at) = self.opens_at {
            _ = write!(text, "\nopens at {at}");
        }
        for remedy in &self.remedies {
            _ = write!(text, "\n{remedy}");
        }
        Some(text)
    }

    /// Each names its object, since kubectl and Helm print a warning apart from the object, and
    /// only once however many objects earn it.
    pub fn warnings(&self) -> Vec<String> {
        let warning = |result: &GateResult| {
            let text = result.warning()?;
            Some(format!("tidegate: {}: {text}", result.subject))
        };
        self.results.iter().filter_map(warning).collect()
    }

    pub fn overrides_used(&self) -> Vec<&OverrideUse> {
        let waivers = self
            .results
            .iter()
            .filter_map(|result| result.waiver.as_ref());
        waivers
            .filter_map(|waiver| match waiver {
                Waiver::Override(used, _) => Some(&**used),
                _ => None,
            })
            .collect()
    }

    /// Annotations for the API server's audit log. Each value is a JSON list.
    pub fn audit_annotations(&self) -> Vec<(&'static str, String)> {
        let gates = |wanted: fn(&GateResult) -> bool| {
            let results = self.results.iter().filter(|result| wanted(result));
            results
                .map(|result| {
                    serde_json::json!({"gate": result.gate.name, "scope": result.gate.scope,
                        "mode": result.mode, "result": result.outcome, "message": result.message})
                })
                .collect::<Vec<_>>()
        };
        let overrides = self
            .overrides_used()
            .into_iter()
            .map(|used| serde_json::json!(used));
        [
            ("failed-gates", gates(GateResult::failed)),
            (
                "rollback",
                gates(|result| result.waiver == Some(Waiver::Rollback)),
            ),
            ("overrides", overrides.collect()),
            (
                "exceptions",
                gates(|result| result.outcome == Outcome::Excepted),
            ),
        ]
        .into_iter()
        .filter(|(_, entries)| !entries.is_empty())
        .map(|(key, entries)| (key, serde_json::Value::Array(entries).to_string()))
        .collect()
    }
}

/// Keeps users' text to one bounded line, so it cannot pose as another gate's
/// or drive a terminal. The API server also drops warnings with control characters.
pub(super) fn one_line(text: &str) -> String {
    tidegate_api::text::one_line(text, MAX_TEXT_CHARS, "...")
}
