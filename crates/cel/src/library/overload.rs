//! How a function is declared, and what it is given when it is called.

use std::fmt;
use std::sync::Arc;

use crate::pattern::{Pattern, Patterns};
use crate::types::Kind;
use crate::{Arena, Budget, EvalError, Host, Type, Value};

/// The most that any overload takes, its receiver included.
pub(crate) const MAX_ARGUMENTS: usize = 4;

pub(super) type Outcome<'a> = Result<Value<'a>, EvalError>;
pub(super) type Run = for<'a, 'c> fn(&mut Call<'a, 'c>) -> Outcome<'a>;

pub(crate) struct Overload {
    pub name: &'static str,
    /// Whether the first parameter is written before a dot.
    pub method: bool,
    pub literal: Literal,
    parameters: &'static [Kind],
    returns: Returns,
    cost: usize,
    run: Run,
}

/// What the second argument means, so that a literal one is judged at compile time.
#[derive(Clone, Copy)]
pub(crate) enum Literal {
    Plain,
    Pattern,
    Zone,
}

#[derive(Clone, Copy)]
enum Returns {
    Kind(Kind),
    /// Computed from the type of the first argument.
    Derived(fn(&Type) -> Type),
}

pub(super) const fn function(
    name: &'static str,
    parameters: &'static [Kind],
    returns: Kind,
    run: Run,
) -> Overload {
    assert!(parameters.len() <= MAX_ARGUMENTS);
    Overload {
        name,
        method: false,
        literal: Literal::Plain,
        parameters,
        returns: Returns::Kind(returns),
        cost: 4,
        run,
    }
}

pub(super) const fn method(
    name: &'static str,
    parameters: &'static [Kind],
    returns: Kind,
    run: Run,
) -> Overload {
    Overload {
        method: true,
        ..function(name, parameters, returns, run)
    }
}

impl Overload {
    pub(super) const fn typed(self, derive: fn(&Type) -> Type) -> Self {
        Self {
            returns: Returns::Derived(derive),
            ..self
        }
    }

    pub(super) const fn taking(self, literal: Literal) -> Self {
        Self { literal, ..self }
    }

    /// Marks a function that parses or prints, which takes some hundred nanoseconds.
    pub(super) const fn slow(self) -> Self {
        Self { cost: 40, ..self }
    }

    #[inline]
    pub(crate) fn accepts(&self, kinds: impl ExactSizeIterator<Item = Kind>) -> bool {
        kinds.len() == self.parameters.len()
            && kinds
                .zip(self.parameters)
                .all(|(kind, wanted)| wanted.overlaps(kind))
    }

    pub(crate) fn result(&self, first: &Type) -> Type {
        match self.returns {
            Returns::Kind(kind) => Type::Plain(kind),
            Returns::Derived(derive) => derive(first),
        }
    }
}

impl fmt::Display for Overload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&signature(
            self.name,
            self.method,
            self.parameters.iter().copied(),
        ))
    }
}

/// A call as it is written, with kinds for arguments: `string.split(string)`.
pub(crate) fn signature(name: &str, method: bool, kinds: impl Iterator<Item = Kind>) -> String {
    let kinds: Vec<_> = kinds.map(|kind| kind.to_string()).collect();
    match kinds.split_first() {
        Some((receiver, rest)) if method => format!("{receiver}.{name}({})", rest.join(", ")),
        _ => format!("{name}({})", kinds.join(", ")),
    }
}

pub(super) fn list_of_strings(_: &Type) -> Type {
    Type::list(Type::STRING)
}

/// One call in progress. An overload runs only when its parameters fit, so it
/// may read each argument as the kind that it declared.
pub(crate) struct Call<'a, 'c> {
    pub args: &'c [Value<'a>],
    /// Absent while constants are folded.
    pub host: Option<&'a dyn Host>,
    pub arena: &'a Arena,
    pub budget: &'c mut Budget,
    pub pattern: Option<&'c Arc<Pattern>>,
    pub patterns: &'c mut Patterns<'a>,
}

impl<'a> Call<'a, '_> {
    /// Runs the first overload that fits. One pass over each text argument is
    /// charged here; an overload charges for anything more before it does it.
    #[inline]
    pub(crate) fn dispatch(mut self, overloads: &[&Overload]) -> Outcome<'a> {
        let Some(overload) = overloads
            .iter()
            .find(|overload| overload.accepts(self.args.iter().map(Value::kind)))
        else {
            return Err(self.no_overload(overloads));
        };
        let bytes: usize = self.args.iter().map(Value::text_length).sum();
        self.budget.charge(overload.cost + bytes / 4)?;
        (overload.run)(&mut self)
    }

    #[cold]
    fn no_overload(&self, overloads: &[&Overload]) -> EvalError {
        let (name, method) = overloads
            .first()
            .map_or(("", false), |first| (first.name, first.method));
        EvalError::new(format!(
            "there is no {}",
            signature(name, method, self.args.iter().map(Value::kind))
        ))
    }

    pub(super) fn text(&self, index: usize) -> &'a str {
        self.args[index].as_str().unwrap_or_default()
    }

    pub(super) fn bytes(&self, index: usize) -> &'a [u8] {
        match self.args[index] {
            Value::Bytes(bytes) => bytes,
            _ => &[],
        }
    }

    pub(super) fn int(&self, index: usize) -> i64 {
        self.args[index].as_i64().unwrap_or_default()
    }

    /// An argument that only the longer overloads have.
    pub(super) fn int_or(&self, index: usize, default: i64) -> i64 {
        self.args
            .get(index)
            .and_then(|arg| arg.as_i64())
            .unwrap_or(default)
    }

    /// Any number, as a double.
    pub(super) fn double(&self, index: usize) -> f64 {
        as_double(self.args[index]).unwrap_or_default()
    }

    pub(super) fn items(&self, index: usize) -> &'a [Value<'a>] {
        self.args[index].items()
    }

    pub(super) fn new_string(&mut self, text: &str) -> Outcome<'a> {
        self.budget.allocate(text.len())?;
        Ok(Value::Str(self.arena.alloc_str(text)))
    }

    /// A list of at most `length` items, paid for before any is made.
    pub(super) fn new_list(
        &mut self,
        length: usize,
        items: impl IntoIterator<Item = Value<'a>>,
    ) -> Outcome<'a> {
        self.budget.allocate_values(length)?;
        let mut list = bumpalo::collections::Vec::with_capacity_in(length, self.arena);
        list.extend(items);
        Ok(Value::List(list.into_bump_slice()))
    }

    pub(super) fn new_optional(&mut self, content: Option<Value<'a>>) -> Outcome<'a> {
        self.budget.allocate_values(1)?;
        Ok(Value::optional(self.arena, content))
    }
}

pub(super) fn as_double(value: Value<'_>) -> Option<f64> {
    match value {
        Value::Int(number) => Some(number as f64),
        Value::Uint(number) => Some(number as f64),
        Value::Double(number) => Some(number),
        _ => None,
    }
}

pub(super) fn count<'a>(number: usize) -> Outcome<'a> {
    Ok(Value::Int(number as i64))
}

pub(super) fn truth<'a>(flag: bool) -> Outcome<'a> {
    Ok(Value::Bool(flag))
}

/// An index into something of `length`, where the end counts only with `or_end`.
pub(super) fn within(index: i64, length: usize, or_end: bool) -> Result<usize, EvalError> {
    usize::try_from(index)
        .ok()
        .filter(|index| *index < length + usize::from(or_end))
        .ok_or_else(|| EvalError::new(format!("index {index} is out of range for size {length}")))
}

/// The bounds of a part of something of `length`.
pub(super) fn span(
    start: i64,
    end: i64,
    length: usize,
) -> Result<std::ops::Range<usize>, EvalError> {
    if start > end {
        return Err(EvalError::new(format!(
            "the range starts at {start}, after its end at {end}"
        )));
    }
    Ok(within(start, length, true)?..within(end, length, true)?)
}
