//! Why a change waits, as data.

use std::fmt;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::decision::{Decision, GateResult};
use crate::snapshot::Staleness;

/// For a gate whose own `recheckInterval` cannot be read.
const DEFAULT_RECHECK: Duration = Duration::from_secs(300);
/// For a hold whose end nothing announces: admission has its own watches, or is another cluster's.
const POLL: Duration = Duration::from_secs(5);

const SIGNATURE_POLL: Duration = Duration::from_secs(20);

/// The `reason`s of the causes in a denial's Status.
const CLOSED_GATE: &str = "ClosedGate";
const OPENS_AT: &str = "OpensAt";
const REMEDY: &str = "Remedy";

#[derive(Clone, Debug, PartialEq)]
pub enum Hold {
    Gates {
        gates: Vec<ClosedGate>,
        /// When the change will pass, if waiting is all that it takes.
        opens_at: Option<Timestamp>,
        /// What else would open it, and whether an override can.
        remedies: Vec<String>,
        /// The longest to go without asking again.
        recheck: Duration,
    },
    /// The facts are too old to judge by.
    Stale(Staleness),
}

#[derive(Clone, Debug, PartialEq)]
pub struct ClosedGate {
    pub namespace: String,
    pub name: String,
    pub message: String,
    /// For a rule the object that breaks it, then the facts that may explain the failure.
    pub notes: Vec<String>,
}

/// One of `details.causes` in a Kubernetes Status. The API server hands a webhook's on to its
/// client, so a denial reaches a delivery as data.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct StatusCause {
    pub reason: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub field: String,
    pub message: String,
}

impl Decision {
    /// What the change waits for. `None` when no gate is known to deny it.
    pub fn hold(&self) -> Option<Hold> {
        if let Some(staleness) = self.stale {
            return Some(Hold::Stale(staleness));
        }
        let denials = || self.results.iter().filter(|result| result.denies());
        let intervals = denials().map(|result| result.gate.spec.recheck_interval());
        let gates = denials().map(|result| ClosedGate {
            namespace: result.gate.namespace.clone(),
            name: result.gate.name.clone(),
            message: result.message.clone(),
            notes: result.notes.clone(),
        });
        Some(Hold::Gates {
            recheck: intervals
                .map(|interval| interval.unwrap_or(DEFAULT_RECHECK))
                .chain(denials().filter_map(registry_recheck))
                .min()?,
            gates: gates.collect(),
            opens_at: self.opens_at,
            remedies: self.remedies.clone(),
        })
    }
}

/// Nothing announces a registry's answer, or a new signature.
fn registry_recheck(result: &GateResult) -> Option<Duration> {
    match result.failure.lacks_answer {
        true => Some(POLL),
        false => (result
            .gate
            .reads(|root, _| root == tidegate_cel::IMAGE_TRUST))
        .then_some(SIGNATURE_POLL),
    }
}

impl Hold {
    /// How long to wait before asking again, if no fact changes meanwhile.
    pub fn wait(&self, now: Timestamp) -> Duration {
        match self {
            Self::Gates {
                opens_at, recheck, ..
            } => {
                let left = |at| Duration::try_from(now.duration_until(at)).unwrap_or_default();
                opens_at.map_or(*recheck, |at| left(at).min(*recheck))
            }
            Self::Stale(_) => POLL,
        }
    }

    /// Asks again within seconds, for a caller that may have missed the change that ends the hold.
    pub fn poll(&mut self) {
        if let Self::Gates { recheck, .. } = self {
            *recheck = POLL.min(*recheck);
        }
    }

    /// The closed gates, the opening time and the remedies, for the Status of a denial.
    pub fn causes(&self) -> Vec<StatusCause> {
        let Self::Gates {
            gates,
            opens_at,
            remedies,
            ..
        } = self
        else {
            return Vec::new();
        };
        let gates = gates.iter().map(|gate| StatusCause {
            reason: CLOSED_GATE.to_owned(),
            field: format!("{}/{}", gate.namespace, gate.name),
            message: gate.reason(),
        });
        let opening = opens_at.map(|at| StatusCause {
            reason: OPENS_AT.to_owned(),
            field: String::new(),
            message: at.to_string(),
        });
        let remedies = remedies.iter().map(|remedy| StatusCause {
            reason: REMEDY.to_owned(),
            field: String::new(),
            message: remedy.clone(),
        });
        gates.chain(opening).chain(remedies).collect()
    }

    /// The hold in an API server's refusal. `None` unless our admission denied it at a gate.
    pub fn from_status(status: &kube::core::Status) -> Option<Self> {
        let causes = &status.details.as_ref()?.causes;
        let with_reason = |reason| causes.iter().filter(move |cause| cause.reason == reason);
        let gates = Vec::from_iter(with_reason(CLOSED_GATE).filter_map(|cause| {
            let (namespace, name) = cause.field.split_once('/')?;
            Some(ClosedGate {
                namespace: namespace.to_owned(),
                name: crate::decision::one_line(name),
                message: crate::decision::one_line(&cause.message),
                notes: Vec::new(),
            })
        }));
        (!gates.is_empty()).then(|| Self::Gates {
            gates,
            opens_at: with_reason(OPENS_AT).find_map(|cause| cause.message.parse().ok()),
            remedies: (with_reason(REMEDY).map(|cause| crate::decision::one_line(&cause.message)))
                .collect(),
            recheck: POLL,
        })
    }
}

impl ClosedGate {
    /// The message with its notes.
    pub(crate) fn reason(&self) -> String {
        match self.notes.is_empty() {
            true => self.message.clone(),
            false => format!("{} ({})", self.message, self.notes.join(", ")),
        }
    }
}

/// One line for a status, such as `held by sale: No deploys; opens at 2027-01-11T00:00:00Z`.
impl fmt::Display for Hold {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Gates {
                gates,
                opens_at,
                remedies,
                ..
            } => {
                let gates = gates
                    .iter()
                    .map(|gate| format!("{}: {}", gate.name, gate.reason()));
                let opening = opens_at.map(|at| format!("opens at {at:.0}"));
                write!(
                    out,
                    "held by {}",
                    Vec::from_iter(gates.chain(opening).chain(remedies.clone())).join("; ")
                )
            }
            Self::Stale(staleness) => {
                write!(out, "held, since the gates cannot judge it: {staleness}")
            }
        }
    }
}
