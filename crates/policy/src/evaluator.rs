//! Runs gates' expressions within a request's budgets.

use std::cell::RefCell;
use std::sync::Arc;

use jiff::Timestamp;

use super::context::Context;
use super::decision::{GateResult, Outcome, one_line};
use super::gate::{Gate, Scope};
use super::input::Input;
use super::remedy::Need;
use super::visibility::Unreadable;
use super::{clock, hints};
use tidegate_api::kardinal::Mode;
use tidegate_cel::{Arena, Budget, EXPRESSION_BUDGET, EvalError, Program, Value};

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

    /// What one gate says now, before any waiver.
    pub(crate) fn evaluate_gate(&mut self, input: &Input, gate: &Arc<Gate>) -> GateResult {
        self.evaluate_gate_for(input, gate, Purpose::Verdict)
    }

    pub(crate) fn evaluate_gate_for(
        &mut self,
        input: &Input,
        gate: &Arc<Gate>,
        purpose: Purpose,
    ) -> GateResult {
        let evaluation = self.evaluate(input, gate, input.now, purpose);
        if let Some(cause) = evaluation.unreadable {
            return GateResult {
                is_unreadable: true,
                ..GateResult::new(gate, Outcome::Unknown, one_line(&cause.to_string()))
            };
        }
        let (outcome, message) = match evaluation.passed {
            _ if self.is_too_costly => return GateResult::new(gate, Outcome::Error, String::new()),
            Ok(true) => return GateResult::new(gate, Outcome::Pass, String::new()),
            Ok(false) => (Outcome::Fail, self.message(input, gate, purpose)),
            Err(error) => match gate.spec.message.trim() {
                "" => (Outcome::Error, format!("error: {error}")),
                message => (
                    Outcome::Error,
                    format!("{} (error: {error})", one_line(message)),
                ),
            },
        };
        let mut notes = evaluation.notes;
        notes.extend(hints::hint(input, gate));
        if input.is_seen_as_pod_by(gate) {
            notes.push("this rule is on Pods, and judged the pod template as one".to_owned());
        }
        GateResult {
            needs: evaluation.needs,
            notes: notes.iter().map(|note| one_line(note)).collect(),
            ..GateResult::new(gate, outcome, one_line(&message))
        }
    }

    pub(crate) fn evaluate(
        &mut self,
        input: &Input,
        gate: &Gate,
        at: Timestamp,
        purpose: Purpose,
    ) -> Evaluation {
        let failure = |error| Evaluation {
            passed: Err(error),
            next_change: None,
            notes: Vec::new(),
            needs: Vec::new(),
            unreadable: None,
        };
        if !self.may_compile(gate) {
            return failure(EvalError::new(TooCostly.to_string()));
        }
        let (zone, programs) = match gate.compiled() {
            Ok(compiled) => compiled,
            Err(invalid) => {
                return failure(EvalError::new(format!("the gate is invalid: {invalid}")));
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
        let passed = self.run(gate, &programs.expression, &context, &mut budget, |value| {
            Ok(value.as_bool() == Some(true))
        });
        let unreadable = context.unknown_because(passed.is_err());
        let passed = match passed {
            Err(error) if context.lacks_evidence.get() && !error.is_limit() => Ok(false),
            passed => passed,
        };
        let by_now = budget
            .next_change()
            .map(|wait| clock::after(at, wait.as_secs()));
        Evaluation {
            passed,
            next_change: clock::earlier(context.next_change.get(), by_now),
            needs: context.needs.take(),
            unreadable,
            notes: context.notes.map(RefCell::into_inner).unwrap_or_default(),
        }
    }

    /// What a failed gate says. A `messageExpression` that fails, or gives no
    /// single line of text, gives way to `message`.
    fn message(&mut self, input: &Input, gate: &Gate, purpose: Purpose) -> String {
        if let Ok((zone, programs)) = gate.compiled()
            && let Some(program) = &programs.message
        {
            let mut context = Context::of_gate(input, gate, zone, input.now);
            context.purpose = purpose;
            let mut budget = self.budget(gate);
            let text = self.run(gate, program, &context, &mut budget, |value| {
                let text = value.as_str().unwrap_or_default().trim();
                let usable = (1..=MAX_MESSAGE_BYTES).contains(&text.len()) && !text.contains('\n');
                Ok(usable.then(|| text.to_owned()))
            });
            if let Ok(Some(text)) = text {
                return text;
            }
        }
        match gate.spec.message.trim() {
            "" => format!("failed expression: {}", gate.spec.expression),
            message => message.to_owned(),
        }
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

    fn run<T>(
        &mut self,
        gate: &Gate,
        program: &Program,
        context: &Context,
        budget: &mut Budget,
        read: impl FnOnce(Value) -> Result<T, EvalError>,
    ) -> Result<T, EvalError> {
        context.reads.replace(budget.clone());
        let result = program.eval(context, &self.arena, budget).and_then(read);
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
