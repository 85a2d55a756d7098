//! A closer look at one gate: its state without a release, and what it reads.

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde_json::Value as Json;

use super::change_set::{ChangeSet, Target};
use super::context::Context;
use super::evaluator::{Effort, Evaluator, Purpose};
use super::forecast::{MAX_STEPS, forecast, step_past};
use super::images::Lookup;
use super::input::Input;
use super::{Gate, Snapshot, declarations, review_gate, soak};
use crate::release::{Release, Request};
use tidegate_api::kardinal::Checkpoint;
use tidegate_cel::{
    Arena, Budget, Compiler, EXPRESSION_BUDGET, EvalError, Expect, Host, Program, Value,
};

const NO_SOAK_NEEDED: &str = "no soak is needed, since no image is new here or nothing is upstream";

/// What a gate's status shows.
#[derive(Debug, Default, PartialEq)]
pub struct GateState {
    /// Why the gate cannot be evaluated. It then fails wherever it applies.
    pub invalid: Option<String>,
    pub warnings: Vec<String>,
    /// Where the gate can hold.
    pub checkpoints: Vec<Checkpoint>,
    /// Whether it is stored although it would be refused for having no effect. A warning says why.
    pub has_no_effect: bool,
    /// `None` when it takes a release to tell, or a fact that could not be read.
    pub open: Option<bool>,
    /// When `open` changes with the clock alone.
    pub until: Option<Timestamp>,
    /// Why the gate is closed, or what could not be read.
    pub message: String,
}

pub fn gate_state(gate: &std::sync::Arc<Gate>, snapshot: &Snapshot, now: Timestamp) -> GateState {
    let reach = gate.reach(snapshot.settings());
    let typos = gate
        .typos(snapshot)
        .into_iter()
        .map(|typo| typo.invalid.to_string());
    let state = GateState {
        has_no_effect: reach.is_err(),
        checkpoints: Vec::from_iter(reach.unwrap_or_default().checkpoints),
        invalid: gate.compiled().err().map(ToString::to_string),
        warnings: [
            review_gate::warnings(gate, snapshot.settings()),
            typos.collect(),
        ]
        .concat(),
        ..GateState::default()
    };
    let needs_release = gate.reads(|root, name| match root {
        "now" | "schedule" | "changewindow" | "params" => false,
        "metrics" => snapshot.metrics.get(&gate.namespace, name).is_none(),
        "checks" => snapshot.checks.get(&gate.namespace, name).is_none(),
        _ => true,
    });
    if state.invalid.is_some() || needs_release {
        return state;
    }
    with_answer(state, gate, ("", ""), snapshot, now)
}

/// Whether a gate that reads nothing of a release is open in a namespace and an environment, until
/// when, and why not. Either name may be empty.
pub fn gate_state_in(
    gate: &std::sync::Arc<Gate>,
    place: (&str, &str),
    snapshot: &Snapshot,
    now: Timestamp,
) -> GateState {
    with_answer(GateState::default(), gate, place, snapshot, now)
}

fn with_answer(
    mut state: GateState,
    gate: &std::sync::Arc<Gate>,
    (namespace, environment): (&str, &str),
    snapshot: &Snapshot,
    now: Timestamp,
) -> GateState {
    let request = Request {
        namespace,
        ..Request::default()
    };
    let target = Target {
        environment: Some(environment),
        ..Target::default()
    };
    let input = Input::new(Release::new(request), target, snapshot, now);
    let mut evaluator = Evaluator::new(Effort::Full);
    let purpose = match snapshot.settings().is_policy_namespace(&gate.namespace) {
        true => Purpose::PublicStatus,
        false => Purpose::Verdict,
    };
    let result = evaluator.evaluate_or_pass(&input, gate, purpose);
    if result.is_unreadable {
        state.message = result.message;
        return state;
    }
    let parts = std::iter::once(result.message).chain(result.notes);
    state.message = parts.collect::<Vec<_>>().join("; ");
    let mut at = now;
    // The instant that led to `at`, which differs from it at the start of a blackout.
    let mut since = now;
    for _ in 0..MAX_STEPS {
        let Some(forecast) = forecast(&mut evaluator, &input, gate, at) else {
            break;
        };
        if *state.open.get_or_insert(forecast.open) != forecast.open {
            state.until = Some(since);
            break;
        }
        let Some(change) = forecast.next_change else {
            break;
        };
        (since, at) = (change, step_past(at, change));
    }
    if state.open.get_or_insert(false) == &true {
        state.message.clear();
    }
    state
}

/// One value that a gate's expression can read.
pub struct Reading {
    /// As CEL spells it, such as `metrics["error-rate"].result`.
    pub path: String,
    pub value: Result<Json, EvalError>,
    /// What the value stands for, where it would mislead.
    pub meaning: Option<&'static str>,
    /// For a window that the gate asks about with `isAllowed`, that call and its result.
    pub call: Option<String>,
}

/// The values behind each constant path in the gate's expression, and then those of its variables.
/// A field that the object lacks reads as null.
pub fn readings(gate: &Gate, set: &ChangeSet, snapshot: &Snapshot, now: Timestamp) -> Vec<Reading> {
    let Ok((zone, programs)) = gate.compiled() else {
        return Vec::new();
    };
    let input = Input::new(set.first_write(), set.target, snapshot, now);
    let context = Context::of_gate(&input, gate, zone, now);
    let arena = Arena::new();
    let asks_if_allowed = gate
        .spec
        .sources()
        .any(|source| source.contains("isAllowed"));
    let read = |path: &Vec<String>| {
        let value = follow(&context, path, &arena).and_then(to_json);
        Reading::new(path, value, asks_if_allowed)
    };
    let paths = programs.expression.paths().iter();
    let paths = paths.filter(|path| {
        path.first()
            .is_some_and(|root| root != tidegate_cel::IMAGE_TRUST)
    });
    let mut readings = Vec::from_iter(paths.map(read));
    readings.extend(variable_readings(gate, &context));
    readings
}

impl Reading {
    fn new(path: &[String], value: Result<Json, EvalError>, asks_if_allowed: bool) -> Self {
        let mut reading = Self {
            path: cel_path(path),
            value,
            meaning: None,
            call: None,
        };
        let parts = Vec::from_iter(path.iter().map(String::as_str));
        match (&parts[..], &reading.value) {
            (["changewindow", name], Ok(Json::Bool(flag))) => {
                reading.meaning = Some(match *flag {
                    true => "the window blocks changes now",
                    false => "the window allows changes now",
                });
                // The path's own value is that of `isBlocked`.
                reading.call = asks_if_allowed
                    .then(|| format!("changewindow.isAllowed({name:?}) = {}", !flag));
            }
            (["upstream", _, "soakMinutes"] | ["bundle", "upstreamSoakMinutes"], Ok(value))
                if *value == soak::UNLIMITED =>
            {
                reading.meaning = Some(NO_SOAK_NEEDED);
            }
            _ => {}
        }
        reading
    }

    /// Whether its value is only a stand-in, which tells a reader nothing.
    pub fn is_stand_in(&self) -> bool {
        self.meaning == Some(NO_SOAK_NEEDED)
    }
}

/// All share one budget, so that explaining a gate costs no more than judging it twice.
fn variable_readings(gate: &Gate, context: &Context) -> Vec<Reading> {
    let (mut compiler, mut readings) = (Compiler::new(declarations::gate()), Vec::new());
    let mut budget = Budget::new(EXPRESSION_BUDGET);
    for variable in &gate.spec.variables {
        let path = format!("variables.{}", variable.name);
        let program = (compiler.define(&variable.name, &variable.expression))
            .and_then(|()| compiler.compile(&variable.expression, Expect::Any));
        let value = program
            .map_err(|error| EvalError::new(error.to_string()))
            .and_then(|program| {
                (program.eval(context, &Arena::new(), &mut budget)).and_then(to_json)
            });
        let is_unlimited = value.as_ref().is_ok_and(|value| *value == soak::UNLIMITED)
            && variable.expression.ends_with("oakMinutes");
        readings.push(Reading {
            path,
            value,
            call: None,
            meaning: is_unlimited.then_some(NO_SOAK_NEEDED),
        });
    }
    readings
}

fn follow<'a>(
    root: &'a dyn Host,
    path: &[String],
    arena: &'a Arena,
) -> Result<Value<'a>, EvalError> {
    path.iter()
        .try_fold(Value::Host(root), |value, key| match value {
            Value::Host(host) => host.field(key, arena)?.ok_or_else(|| host.missing(key)),
            plain => Ok(plain.get(key)),
        })
}

fn cel_path(path: &[String]) -> String {
    let part = |(index, key): (usize, &String)| match index {
        0 => key.clone(),
        _ if key.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') => format!(".{key}"),
        _ => format!("[{key:?}]"),
    };
    path.iter().enumerate().map(part).collect()
}

fn to_json(value: Value) -> Result<Json, EvalError> {
    serde_json::to_value(value).map_err(|error| EvalError::new(error.to_string()))
}

/// Evaluates `program` as an org gate in `zone` would, and hands its value to `read`. Also gives
/// what registries should be asked before it is evaluated again.
pub fn evaluate<T>(
    program: &Program,
    set: &ChangeSet,
    snapshot: &Snapshot,
    (now, zone): (Timestamp, &TimeZone),
    read: impl FnOnce(Value) -> T,
) -> (Result<T, EvalError>, Vec<Lookup>) {
    let input = Input::new(set.first_write(), set.target, snapshot, now);
    let home = snapshot.settings().policy_namespaces.first();
    let context = Context::new(&input, home.map_or("", String::as_str), zone, now);
    let mut budget = Budget::new(EXPRESSION_BUDGET);
    let value = program.eval(&context, &Arena::new(), &mut budget).map(read);
    (value, context.images.take().lookups)
}
