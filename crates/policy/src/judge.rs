//! Runs gates' expressions within a request's budgets.

use std::cell::RefCell;

use jiff::Timestamp;

use super::case::Case;
use super::context::Context;
use super::decide::{Effort, TooCostly};
use super::{Gate, Scope, clock};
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

pub struct Evaluation {
    pub passed: Result<bool, EvalError>,
    /// When something that the gate read will next change with the clock alone.
    pub next_change: Option<Timestamp>,
    pub notes: Vec<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Verdict,
    Forecast,
}

/// Org and team gates draw on separate pools, as do gates that can deny and
/// those that cannot, so none can spend what another kind needs.
pub struct Judge {
    pools: [u64; 4],
    quick: Option<u64>,
    /// Set while nothing that is evaluated can deny, whatever its mode.
    pub advisory: bool,
    arena: Arena,
}

impl Judge {
    pub fn new(effort: Effort) -> Self {
        Self {
            pools: [POOL_BUDGET; 4],
            quick: (effort == Effort::Quick).then_some(QUICK_BUDGET),
            advisory: false,
            arena: Arena::new(),
        }
    }

    /// Whether `gate` may be compiled here, if it has not been.
    pub fn may_compile(&self, gate: &Gate) -> Result<(), TooCostly> {
        match self.quick.is_none() || gate.is_compiled() {
            true => Ok(()),
            false => Err(TooCostly),
        }
    }

    pub fn evaluate(
        &mut self,
        case: &Case,
        gate: &Gate,
        at: Timestamp,
        purpose: Purpose,
    ) -> Result<Evaluation, TooCostly> {
        self.may_compile(gate)?;
        let (zone, programs) = match gate.compiled() {
            Ok(compiled) => compiled,
            Err(invalid) => {
                return Ok(Evaluation {
                    passed: Err(EvalError::new(format!("the gate is invalid: {invalid}"))),
                    next_change: None,
                    notes: Vec::new(),
                });
            }
        };
        let mut context = Context::new(case, &gate.namespace, zone, at);
        let mut budget = self.budget(gate);
        match purpose {
            Purpose::Verdict => context.notes = Some(RefCell::default()),
            Purpose::Forecast if gate.reads(|root, _| root == "now") => budget.watch_clock(),
            Purpose::Forecast => {}
        }
        let passed = self.run(gate, &programs.expression, &context, &mut budget, |value| {
            Ok(value.as_bool() == Some(true))
        })?;
        let by_now = budget
            .next_change()
            .map(|wait| clock::after(at, wait.as_secs()));
        Ok(Evaluation {
            passed,
            next_change: clock::earlier(context.next_change.get(), by_now),
            notes: context.notes.map(RefCell::into_inner).unwrap_or_default(),
        })
    }

    /// What a failed gate says. A `messageExpression` that fails, or gives no
    /// single line of text, gives way to `message`.
    pub fn message(&mut self, case: &Case, gate: &Gate) -> Result<String, TooCostly> {
        if let Ok((zone, programs)) = gate.compiled()
            && let Some(program) = &programs.message
        {
            let context = Context::new(case, &gate.namespace, zone, case.now);
            let mut budget = self.budget(gate);
            let text = self.run(gate, program, &context, &mut budget, |value| {
                let text = value.as_str().unwrap_or_default().trim();
                let usable = (1..=MAX_MESSAGE_BYTES).contains(&text.len()) && !text.contains('\n');
                Ok(usable.then(|| text.to_owned()))
            })?;
            if let Ok(Some(text)) = text {
                return Ok(text);
            }
        }
        Ok(match gate.spec.message.trim() {
            "" => format!("failed expression: {}", gate.spec.expression),
            message => message.to_owned(),
        })
    }

    fn pool(&self, gate: &Gate) -> usize {
        let denies = gate.mode == Mode::Enforce && !self.advisory;
        usize::from(gate.scope == Scope::Org) * 2 + usize::from(denies)
    }

    pub fn has_whole_budget(&self, gate: &Gate) -> bool {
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
    ) -> Result<Result<T, EvalError>, TooCostly> {
        context.reads.replace(budget.clone());
        let result = program.eval(context, &self.arena, budget).and_then(read);
        self.arena.reset();
        let spent = budget.spent() + context.reads.borrow().spent() + EVALUATION_COST;
        let pool = self.pool(gate);
        self.pools[pool] = self.pools[pool].saturating_sub(spent);
        if let Some(quick) = &mut self.quick {
            *quick = quick.checked_sub(spent).ok_or(TooCostly)?;
        }
        Ok(result)
    }
}
