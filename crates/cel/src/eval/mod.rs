//! Runs a compiled tree.

mod access;
mod loops;
mod operators;

use std::sync::Arc;

use bumpalo::collections::Vec as ArenaVec;

use super::compare::equal;
use super::library::{Call, MAX_ARGUMENTS};
use super::pattern::Patterns;
use super::tree::{Constant, Element, Invocation, Node};
use super::types::Kind;
use super::value::HOST_READ;
use super::{Arena, Budget, EvalError, Host, Value};

/// The cost of building an error that an operator then sets aside.
const ABSORBED_ERROR: usize = 60;

type Evaluated<'a> = Result<Value<'a>, EvalError>;

/// The state of one evaluation.
pub(super) struct Machine<'a, 'b> {
    root: &'a dyn Host,
    arena: &'a Arena,
    budget: &'b mut Budget,
    slots: &'a mut [Value<'a>],
    lazies: &'a [Arc<Node>],
    computed: Vec<Option<Evaluated<'a>>>,
    patterns: Patterns<'a>,
}

impl<'a, 'b> Machine<'a, 'b> {
    #[inline]
    pub(crate) fn new(
        root: &'a dyn Host,
        lazies: &'a [Arc<Node>],
        slots: usize,
        arena: &'a Arena,
        budget: &'b mut Budget,
    ) -> Result<Self, EvalError> {
        budget.allocate_values(slots + lazies.len())?;
        Ok(Self {
            root,
            arena,
            budget,
            slots: arena.alloc_slice_fill_copy(slots, Value::Omitted),
            lazies,
            computed: lazies.iter().map(|_| None).collect(),
            patterns: Patterns::default(),
        })
    }

    /// Leaves are read in place: they are half of all nodes, and cost no call.
    #[inline]
    pub(crate) fn eval(&mut self, node: &'a Node) -> Evaluated<'a> {
        self.budget.charge(1)?;
        match node {
            Node::Slot(slot) => Ok(self.slots[*slot]),
            Node::Constant(constant) => Ok(constant.value()),
            _ => self.branch(node),
        }
    }

    fn branch(&mut self, node: &'a Node) -> Evaluated<'a> {
        match node {
            Node::Slot(_) | Node::Constant(_) => self.eval(node),
            Node::Fail(error) => Err(error.clone()),
            Node::Root(name, slot) => self.variable(name, *slot),
            Node::Lazy(index) => self.lazy(*index),
            Node::Bind(index, body) => self.bind(*index, body),
            Node::Access(access) => self.access(access),
            Node::List(elements) => self.list(elements),
            Node::Map(entries) => self.map(entries),
            Node::Negate(operand) => self.negate(operand),
            Node::Choice(parts) => self.choose(parts),
            Node::Arithmetic(operator, sides) => self.calculate(*operator, sides),
            Node::Or(sides) => self.or(sides),
            Node::OrValue(sides) => self.or_value(sides),
            Node::OptMap { slot, flat, parts } => self.opt_map(*slot, *flat, parts),
            Node::Loop(comprehension) => self.comprehend(comprehension),
            Node::Call(invocation) => self.call(invocation),
            Node::Predicate(method, parts) => self.predicate(method, parts),
            Node::Has(_)
            | Node::HasValue(_)
            | Node::Not(_)
            | Node::Logic { .. }
            | Node::Compare(..)
            | Node::In(_)
            | Node::InConstants(..) => self.test(node).map(Value::Bool),
        }
    }

    /// Evaluates a condition. The nodes that can only give a boolean never build a value.
    fn test(&mut self, node: &'a Node) -> Result<bool, EvalError> {
        self.budget.charge(1)?;
        match node {
            Node::Has(access) => self.has(access),
            Node::HasValue(optional) => Ok(self.optional(optional)?.is_some()),
            Node::Not(operand) => Ok(!self.test(operand)?),
            Node::Logic { decisive, terms } => self.logic(*decisive, terms),
            Node::Compare(comparison, sides) => self.compare(*comparison, sides),
            Node::In(sides) => self.contains(sides),
            Node::InConstants(item, constants) => self.in_constants(item, constants),
            _ => match self.eval(node)? {
                Value::Bool(flag) => Ok(flag),
                other => Err(expected(Kind::Bool, other)),
            },
        }
    }

    fn bind(&mut self, index: usize, body: &'a Node) -> Evaluated<'a> {
        self.computed[index] = None;
        self.eval(body)
    }

    fn variable(&mut self, name: &str, slot: usize) -> Evaluated<'a> {
        if matches!(self.slots[slot], Value::Omitted) {
            self.slots[slot] = self
                .host_field(self.root, name)?
                .ok_or_else(|| self.root.missing(name))?;
        }
        Ok(self.slots[slot])
    }

    /// A host may build the list or map anew each time, so its length is charged.
    fn host_field(
        &mut self,
        host: &'a dyn Host,
        name: &str,
    ) -> Result<Option<Value<'a>>, EvalError> {
        let found = host.field(name, self.arena)?;
        let length = found.map_or(0, |value| value.items().len() + value.entries().len());
        self.budget.charge(HOST_READ + 10 * length)?;
        Ok(found)
    }

    fn predicate(&mut self, method: &str, [host, key]: &'a [Node; 2]) -> Evaluated<'a> {
        self.budget.charge(HOST_READ)?;
        match (self.eval(host)?, self.eval(key)?) {
            (Value::Host(host), key @ Value::Str(name)) => {
                self.budget.allocate(name.len())?;
                host.call(method, &[key])
            }
            (Value::Host(_), key) => Err(expected(Kind::Str, key)),
            _ => Err(EvalError::new(format!("no such method: {method}"))),
        }
    }

    fn lazy(&mut self, index: usize) -> Evaluated<'a> {
        if let Some(known) = &self.computed[index] {
            return known.clone();
        }
        let result = self.eval(&self.lazies[index]);
        self.computed[index] = Some(result.clone());
        result
    }

    fn choose(&mut self, [condition, then, otherwise]: &'a [Node; 3]) -> Evaluated<'a> {
        let chosen = if self.test(condition)? {
            then
        } else {
            otherwise
        };
        self.eval(chosen)
    }

    fn logic(&mut self, decisive: bool, terms: &'a [Node]) -> Result<bool, EvalError> {
        let mut pending_error = None;
        for term in terms {
            if self.decides(term, decisive, &mut pending_error)? {
                return Ok(decisive);
            }
        }
        pending_error.map_or(Ok(!decisive), Err)
    }

    /// Whether a term of `&&`, `||`, `all` or `exists` decides the result. An
    /// error waits in `pending_error` in case a later term does, unless it is a limit.
    #[inline]
    fn decides(
        &mut self,
        term: &'a Node,
        decisive: bool,
        pending_error: &mut Option<EvalError>,
    ) -> Result<bool, EvalError> {
        match self.test(term) {
            Ok(flag) => Ok(flag == decisive),
            Err(error) if error.is_limit() => Err(error),
            Err(error) => {
                self.budget.charge(ABSORBED_ERROR)?;
                pending_error.get_or_insert(error);
                Ok(false)
            }
        }
    }

    fn in_constants(
        &mut self,
        item: &'a Node,
        constants: &'a [Constant],
    ) -> Result<bool, EvalError> {
        let item = self.eval(item)?;
        for constant in constants {
            if equal(item, constant.value(), self.arena, self.budget)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Evaluates an element of a list or map literal. `None` if it is left out.
    fn element(&mut self, element: &'a Element) -> Result<Option<Value<'a>>, EvalError> {
        let value = if element.optional {
            self.optional(&element.value)?
        } else {
            Some(self.eval(&element.value)?)
        };
        Ok(value.filter(|value| !matches!(value, Value::Omitted)))
    }

    fn list(&mut self, elements: &'a [Element]) -> Evaluated<'a> {
        self.budget.allocate_values(elements.len())?;
        let mut items = ArenaVec::with_capacity_in(elements.len(), self.arena);
        for element in elements {
            if let Some(item) = self.element(element)? {
                items.push(item);
            }
        }
        Ok(Value::List(items.into_bump_slice()))
    }

    fn map(&mut self, written: &'a [(Node, Element)]) -> Evaluated<'a> {
        self.budget.allocate_values(2 * written.len())?;
        let mut entries = ArenaVec::with_capacity_in(written.len(), self.arena);
        for (key, element) in written {
            let key = self.eval(key)?;
            if let Some(value) = self.element(element)? {
                entries.push((key, value));
            }
        }
        self.distinct_keys(entries.into_bump_slice_mut())
    }

    /// Makes a map of entries whose keys must be valid and must differ.
    fn distinct_keys(&mut self, entries: &'a mut [(Value<'a>, Value<'a>)]) -> Evaluated<'a> {
        let written = entries.len();
        if let Some((key, _)) = entries
            .iter()
            .find(|(key, _)| !matches!(key.kind(), Kind::Bool | Kind::Int | Kind::Uint | Kind::Str))
        {
            return Err(EvalError::new(format!(
                "a map's key cannot be of type {}",
                key.kind()
            )));
        }
        self.budget
            .sort(entries.iter().map(|(key, _)| key.text_length()))?;
        let map = Value::map(entries);
        if map.entries().len() < written {
            return Err(EvalError::new("a map has the same key twice"));
        }
        Ok(map)
    }

    fn call(&mut self, invocation: &'a Invocation) -> Evaluated<'a> {
        let mut args = [Value::Null; MAX_ARGUMENTS];
        for (arg, node) in args.iter_mut().zip(&invocation.args) {
            *arg = self.eval(node)?;
        }
        let call = Call {
            args: &args[..invocation.args.len()],
            host: Some(self.root),
            arena: self.arena,
            budget: self.budget,
            pattern: invocation.pattern.as_ref(),
            patterns: &mut self.patterns,
        };
        call.dispatch(&invocation.overloads)
    }
}

#[cold]
fn expected(kind: Kind, found: Value<'_>) -> EvalError {
    EvalError::new(format!("expected {kind}, found {}", found.kind()))
}
