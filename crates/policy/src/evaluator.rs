//! Runs gates' expressions within a request's budgets.

use std::cell::RefCell;
use std::sync::Arc;

use jiff::Timestamp;

use super::context::{Context, ImageTrail};
use super::decision::{GateResult, Outcome, one_line};
use super::gate::{Gate, Scope};
use super::input::Input;
use super::programs::Findings;
use super::remedy::Need;
use super::visibility::Unreadable;
use super::{clock, hints};
use tidegate_api::kardinal::{FailurePolicy, Mode};
use tidegate_cel::{Arena, Budget, EXPRESSION_BUDGET, EvalError};

/// What the gates of one pool may spend on a request.
const POOL_BUDGET: u64 = 5_000_000;

/// What a whole request may spend on an I/O thread: about half a millisecond.
const QUICK_BUDGET: u64 = 50_000;

/// Charged for each evaluation, so that many trivial ones add up too.
const EVALUATION_COST: u64 = 20;

/// The longest result of a `messageExpression`, as in a ValidatingAdmissionPolicy.
const MAX_MESSAGE_BYTES: usize = 5 << 10;

/// How much work a call may do where it runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effort {
    /// Little enough for an I/O thread. Anything more is [`TooCostly`].
    Quick,
    /// Up to the budgets, which is never [`TooCostly`].
    Full,
}

/// The work needs [`Effort::Full`].
#[derive(Debug, thiserror::Error)]
#[error("the decision needs more than a quick evaluation")]
pub struct TooCostly;

pub(crate) struct Evaluation {
    pub passed: Result<bool, EvalError>,
    /// When something that the gate read will next change with the clock alone.
    pub next_change: Option<Timestamp>,
    pub notes: Vec<String>,
    pub needs: Vec<Need>,
    /// Set when `passed` says nothing, because the snapshot is partial.
    pub unreadable: Option<Unreadable>,
    pub failure: Failure,
    findings: Findings,
    images: ImageTrail,
}

/// How a gate failed.
#[derive(Clone, Copy, Default)]
pub(crate) struct Failure {
    /// A bit for each check that did not pass. All are set if the checks were not reached.
    pub checks: u64,
    /// Whether it is an error for want of a registry's answer.
    pub lacks_answer: bool,
    /// Whether it is an error in an expression, which a `failurePolicy` can ignore.
    pub is_ignorable: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Purpose {
    Verdict,
    /// A verdict that everyone may read, without the details of a check's failure.
    PublicStatus,
    /// The verdict if every image had soaked long enough.
    WithSoak,
    /// The verdict if many people, of every group that the gate names, had approved.
    WithApprovals,
    Forecast,
}

/// Org and team gates draw on separate pools, as do gates that can deny and
/// those that cannot, so none can spend what another kind needs.
pub(crate) struct Evaluator {
    pools: [u64; 4],
    /// What is left of [`Effort::Quick`].
    quick: Option<u64>,
    /// Set once that is spent. Every later evaluation fails at once.
    is_too_costly: bool,
    /// Set while nothing that is evaluated can deny, whatever its mode.
    pub is_preview: bool,
    arena: Arena,
}

impl Evaluation {
    fn of_error(error: EvalError) -> Self {
        Self {
            passed: Err(error.clone()),
            next_change: None,
            notes: Vec::new(),
            needs: Vec::new(),
            unreadable: None,
            failure: Failure {
                checks: u64::MAX,
                ..Failure::default()
            },
            findings: Findings {
                is_unmatched: false,
                failures: vec![(None, Some(error))],
            },
            images: ImageTrail::default(),
        }
    }
}

impl Evaluator {
    pub(crate) fn new(effort: Effort) -> Self {
        Self {
            pools: [POOL_BUDGET; 4],
            quick: (effort == Effort::Quick).then_some(QUICK_BUDGET),
            is_too_costly: false,
            is_preview: false,
            arena: Arena::new(),
        }
    }

    /// Whether all results so far stand. If not, the work must start again with full effort.
    pub(crate) fn within_effort(&self) -> Result<(), TooCostly> {
        match self.is_too_costly {
            true => Err(TooCostly),
            false => Ok(()),
        }
    }

    /// Gives the budgets of a new request.
    pub(crate) fn refill(&mut self) {
        self.pools = [POOL_BUDGET; 4];
    }

    /// Whether `gate` is compiled, or may be compiled here.
    pub(crate) fn may_compile(&mut self, gate: &Gate) -> bool {
        self.is_too_costly |= self.quick.is_some() && !gate.is_compiled();
        !self.is_too_costly
    }

    /// What one gate says now, before any waiver. `None` if one of its conditions leaves the input out.
    pub(crate) fn evaluate_gate(
        &mut self,
        input: &Input,
        gate: &Arc<Gate>,
        purpose: Purpose,
    ) -> Option<GateResult> {
        let evaluation = self.evaluate(input, gate, input.now, purpose);
        if let Some(cause) = &evaluation.unreadable {
            return Some(GateResult {
                is_unreadable: true,
                ..GateResult::new(gate, Outcome::Unknown, one_line(&cause.to_string()))
            });
        }
        let outcome = match evaluation.passed {
            _ if self.is_too_costly => {
                return Some(GateResult::new(gate, Outcome::Error, String::new()));
            }
            Ok(true) if evaluation.findings.is_unmatched => return None,
            Ok(true) => return Some(GateResult::new(gate, Outcome::Pass, String::new())),
            Ok(false) => Outcome::Fail,
            Err(_) => Outcome::Error,
        };
        let mut messages = Vec::new();
        for failure in &evaluation.findings.failures {
            let message = self.message(input, gate, failure, purpose);
            if !messages.contains(&message) {
                messages.push(message);
            }
        }
        let mut message = messages.join("; ");
        if !evaluation.images.causes.is_empty() {
            message = format!("{message} ({})", evaluation.images.causes.join("; "));
        }
        let mut notes = evaluation.notes;
        notes.extend(hints::hint(input, gate));
        if input.is_seen_as_pod_by(gate) {
            notes.push("this rule is on Pods, and judged the pod template as one".to_owned());
        }
        Some(GateResult {
            needs: evaluation.needs,
            failure: evaluation.failure,
            lookups: evaluation.images.lookups,
            notes: notes.iter().map(|note| one_line(note)).collect(),
            ..GateResult::new(gate, outcome, one_line(&message))
        })
    }

    /// [`Self::evaluate_gate`], for a caller to which a gate that does not apply is open.
    pub(crate) fn evaluate_or_pass(
        &mut self,
        input: &Input,
        gate: &Arc<Gate>,
        purpose: Purpose,
    ) -> GateResult {
        (self.evaluate_gate(input, gate, purpose))
            .unwrap_or_else(|| GateResult::new(gate, Outcome::Pass, String::new()))
    }

    pub(crate) fn evaluate(
        &mut self,
        input: &Input,
        gate: &Gate,
        at: Timestamp,
        purpose: Purpose,
    ) -> Evaluation {
        if !self.may_compile(gate) {
            return Evaluation::of_error(EvalError::new(TooCostly.to_string()));
        }
        let (zone, programs) = match gate.compiled() {
            Ok(compiled) => compiled,
            Err(invalid) => {
                return Evaluation::of_error(EvalError::new(format!(
                    "the gate is invalid: {invalid}"
                )));
            }
        };
        let mut context = Context::of_gate(input, gate, zone, at);
        let mut budget = self.budget(gate);
        context.purpose = purpose;
        match purpose {
            Purpose::Forecast if gate.reads(|root, _| root == "now") => budget.watch_clock(),
            Purpose::Forecast => {}
            _ => context.notes = Some(RefCell::default()),
        }
        let mut findings = self.metered(gate, &context, &mut budget, |arena, budget| {
            programs.run(&context, arena, budget)
        });
        let has_only_errors =
            |findings: &Findings| findings.failures.iter().all(|(_, error)| error.is_some());
        let unreadable =
            context.unknown_because(!findings.failures.is_empty() && has_only_errors(&findings));
        if context.lacks_evidence.get() {
            (findings.failures.iter_mut())
                .for_each(|(_, error)| _ = error.take_if(|error| !error.is_limit()));
        }
        let is_error = has_only_errors(&findings);
        if !is_error && gate.spec.failure_policy == Some(FailurePolicy::Ignore) {
            findings.failures.retain(|(_, error)| error.is_none());
        }
        let mut errors = findings
            .failures
            .iter()
            .filter_map(|(_, error)| error.as_ref());
        let passed = match errors.clone().max_by_key(|error| error.is_limit()) {
            Some(error) if is_error => Err(error.clone()),
            _ => Ok(findings.failures.is_empty()),
        };
        let images = context.images.take();
        let bits = findings
            .failures
            .iter()
            .map(|(check, _)| check.and_then(|index| 1u64.checked_shl(index as u32)));
        let by_now = budget
            .next_change()
            .map(|wait| clock::after(at, wait.as_secs()));
        Evaluation {
            failure: Failure {
                checks: bits.fold(0, |all, bit| all | bit.unwrap_or(u64::MAX)),
                lacks_answer: passed.is_err() && images.lacks_answer,
                is_ignorable: passed.is_err() && !errors.any(EvalError::is_limit),
            },
            passed,
            next_change: clock::earlier(context.next_change.get(), by_now),
            needs: context.needs.take(),
            unreadable,
            notes: context.notes.map(RefCell::into_inner).unwrap_or_default(),
            findings,
            images,
        }
    }

    /// What one failed check says. A `messageExpression` that fails, or gives no single line of
    /// text, gives way to `message`, and a validation with neither to the gate's own.
    fn message(
        &mut self,
        input: &Input,
        gate: &Gate,
        (check, error): &(Option<usize>, Option<EvalError>),
        purpose: Purpose,
    ) -> String {
        let own = check.and_then(|index| gate.spec.validations.get(index));
        let sources = [
            (own.and(*check), own.map(|own| &own.message)),
            (None, Some(&gate.spec.message)),
        ];
        for (index, written) in sources
            .into_iter()
            .filter_map(|(index, text)| Some((index, text?.trim())))
        {
            let computed = error
                .is_none()
                .then(|| self.computed_message(input, gate, index, purpose));
            match (computed.flatten(), error) {
                (Some(text), _) => return text,
                _ if written.is_empty() => {}
                (None, Some(error)) => return format!("{} (error: {error})", one_line(written)),
                (None, None) => return written.to_owned(),
            }
        }
        match error {
            Some(error) => format!("error: {error}"),
            None => format!(
                "failed expression: {}",
                own.map_or(&gate.spec.expression, |own| &own.expression)
            ),
        }
    }

    fn computed_message(
        &mut self,
        input: &Input,
        gate: &Gate,
        index: Option<usize>,
        purpose: Purpose,
    ) -> Option<String> {
        let (zone, programs) = gate.compiled().ok()?;
        let program = programs.message(index)?;
        let mut context = Context::of_gate(input, gate, zone, input.now);
        context.purpose = purpose;
        let mut budget = self.budget(gate);
        self.metered(gate, &context, &mut budget, |arena, budget| {
            let text = program.eval(&context, arena, budget).ok()?.as_str()?.trim();
            let usable = (1..=MAX_MESSAGE_BYTES).contains(&text.len()) && !text.contains('\n');
            usable.then(|| text.to_owned())
        })
    }

    fn pool(&self, gate: &Gate) -> usize {
        let denies = gate.mode == Mode::Enforce && !self.is_preview;
        usize::from(gate.scope == Scope::Org) * 2 + usize::from(denies)
    }

    pub(crate) fn has_whole_budget(&self, gate: &Gate) -> bool {
        self.pools[self.pool(gate)] >= EXPRESSION_BUDGET
    }

    fn budget(&self, gate: &Gate) -> Budget {
        let left = self.pools[self.pool(gate)];
        match self.quick {
            Some(quick) => Budget::new(quick),
            None if left < EXPRESSION_BUDGET => {
                Budget::with_name(left, "request's remaining cost budget")
            }
            None => Budget::with_name(EXPRESSION_BUDGET, "gate's cost budget"),
        }
    }

    /// Runs `work`, and takes what it spent from the pools.
    fn metered<T>(
        &mut self,
        gate: &Gate,
        context: &Context,
        budget: &mut Budget,
        work: impl FnOnce(&Arena, &mut Budget) -> T,
    ) -> T {
        context.reads.replace(budget.clone());
        let result = work(&self.arena, budget);
        self.arena.reset();
        let spent = budget.spent() + context.reads.borrow().spent() + EVALUATION_COST;
        let pool = self.pool(gate);
        self.pools[pool] = self.pools[pool].saturating_sub(spent);
        if let Some(quick) = &mut self.quick {
            self.is_too_costly |= spent > *quick;
            *quick = quick.saturating_sub(spent);
        }
        result
    }
}
