//! Fields, indexes and optionals.

use super::{Evaluated, Machine, expected};
use crate::error::Excerpt;
use crate::tree::{Access, Key, Node, Step};
use crate::types::Kind;
use crate::value::{find_field, find_key};
use crate::{EvalError, Value};

/// Where a chain ended.
enum Reached<'a> {
    Plain(Value<'a>),
    /// The chain had an optional step, or passed through an optional.
    Optional(Value<'a>),
    Nothing,
}

impl<'a> Reached<'a> {
    fn at(value: Value<'a>, optional: bool) -> Self {
        if optional {
            Self::Optional(value)
        } else {
            Self::Plain(value)
        }
    }
}

impl<'a> Machine<'a, '_> {
    pub(super) fn access(&mut self, access: &'a Access) -> Evaluated<'a> {
        match self.walk(access, false)? {
            Reached::Plain(value) => Ok(value),
            Reached::Optional(value) => self.wrap(Some(value)),
            Reached::Nothing => Ok(Value::Optional(None)),
        }
    }

    pub(super) fn has(&mut self, access: &'a Access) -> Result<bool, EvalError> {
        Ok(!matches!(self.walk(access, true)?, Reached::Nothing))
    }

    /// The content of an optional, which a chain gives without allocating.
    pub(super) fn optional(&mut self, node: &'a Node) -> Result<Option<Value<'a>>, EvalError> {
        match self.reach(node)? {
            Reached::Plain(other) => Err(expected(Kind::Optional, other)),
            Reached::Optional(value) => Ok(Some(value)),
            Reached::Nothing => Ok(None),
        }
    }

    /// As in Kubernetes, a first value that is no optional is the result.
    pub(super) fn or(&mut self, [first, second]: &'a [Node; 2]) -> Evaluated<'a> {
        match self.reach(first)? {
            Reached::Plain(value) => Ok(value),
            Reached::Optional(value) => self.wrap(Some(value)),
            Reached::Nothing => self.eval(second),
        }
    }

    pub(super) fn or_value(&mut self, [first, default]: &'a [Node; 2]) -> Evaluated<'a> {
        match self.reach(first)? {
            Reached::Plain(value) | Reached::Optional(value) => Ok(value),
            Reached::Nothing => self.eval(default),
        }
    }

    /// Evaluates `node`, and opens its value if that is an optional.
    #[inline]
    fn reach(&mut self, node: &'a Node) -> Result<Reached<'a>, EvalError> {
        let reached = match node {
            Node::Access(access) => self.walk(access, false)?,
            _ => Reached::Plain(self.eval(node)?),
        };
        Ok(match reached {
            Reached::Plain(Value::Optional(Some(value))) => Reached::Optional(*value),
            Reached::Plain(Value::Optional(None)) => Reached::Nothing,
            other => other,
        })
    }

    pub(super) fn opt_map(
        &mut self,
        slot: usize,
        flat: bool,
        [optional, body]: &'a [Node; 2],
    ) -> Evaluated<'a> {
        let Some(value) = self.optional(optional)? else {
            return Ok(Value::Optional(None));
        };
        self.slots[slot] = value;
        let content = if flat {
            self.optional(body)?
        } else {
            Some(self.eval(body)?)
        };
        self.wrap(content)
    }

    fn wrap(&mut self, content: Option<Value<'a>>) -> Evaluated<'a> {
        self.budget.allocate_values(1)?;
        Ok(Value::optional(self.arena, content))
    }

    /// With `testing`, the last step only asks whether its field is there.
    #[inline]
    fn walk(&mut self, access: &'a Access, testing: bool) -> Result<Reached<'a>, EvalError> {
        let base = self.eval(&access.base)?;
        self.budget.charge(access.cost)?;
        // Nearly every chain is fields of JSON, which need none of the rest.
        let (mut value, mut optional) = (&base, false);
        for (index, step) in access.steps.iter().enumerate() {
            let found = match (&step.key, value) {
                (Key::Field(name), Value::Map(entries)) => find_field(entries, name),
                _ => return self.walk_rest(*value, optional, &access.steps[index..], testing),
            };
            optional |= step.optional;
            match found {
                Some(found) => value = found,
                None if optional => return Ok(Reached::Nothing),
                None => return self.walk_rest(*value, optional, &access.steps[index..], testing),
            }
        }
        Ok(Reached::at(*value, optional))
    }

    fn walk_rest(
        &mut self,
        mut value: Value<'a>,
        mut optional: bool,
        steps: &'a [Step],
        testing: bool,
    ) -> Result<Reached<'a>, EvalError> {
        for (index, step) in steps.iter().enumerate() {
            if let Value::Optional(content) = value {
                let Some(content) = content else {
                    return Ok(Reached::Nothing);
                };
                (value, optional) = (*content, true);
            }
            optional |= step.optional;
            let key = match &step.key {
                Key::Field(name) => Value::Str(name),
                Key::Index(node) => self.eval(node)?,
            };
            // As in Kubernetes, `.?` and `has()` find nothing in a null or a scalar.
            let asking = step.optional || (testing && index + 1 == steps.len());
            match self.lookup(value, key)? {
                Some(found) => value = found,
                None if asking || (optional && matches!(value.kind(), Kind::Map | Kind::List)) => {
                    return Ok(Reached::Nothing);
                }
                None => return Err(missing(value, key)),
            }
        }
        Ok(Reached::at(value, optional))
    }

    /// The value under a key or index. `None` when there is none, or nothing to look in.
    pub(super) fn lookup(
        &mut self,
        container: Value<'a>,
        key: Value<'a>,
    ) -> Result<Option<Value<'a>>, EvalError> {
        self.budget.charge(4 + key.text_length() / 8)?;
        Ok(match (container, whole(key)) {
            (Value::Map(entries), Value::Str(name)) => find_field(entries, name).copied(),
            (Value::Map(entries), key) => find_key(entries, &key).copied(),
            (Value::Host(host), Value::Str(name)) => self.host_field(host, name)?,
            (Value::List(items), Value::Int(index)) => usize::try_from(index)
                .ok()
                .and_then(|index| items.get(index))
                .copied(),
            (Value::List(_), other) => {
                return Err(EvalError::new(format!(
                    "a list's index must be an int, not {}",
                    other.kind()
                )));
            }
            _ => None,
        })
    }
}

/// A number as an integer, so that equal numbers of any type find the same entry.
fn whole(key: Value<'_>) -> Value<'_> {
    let number = match key {
        Value::Uint(number) => i128::from(number),
        Value::Double(number) if number.fract() == 0.0 => number as i128,
        _ => return key,
    };
    i64::try_from(number)
        .map(Value::Int)
        .or(u64::try_from(number).map(Value::Uint))
        .unwrap_or(key)
}

#[cold]
fn missing(container: Value<'_>, key: Value<'_>) -> EvalError {
    let shown = match key {
        Value::Str(name) => Excerpt(name).to_string(),
        Value::Bool(_) | Value::Int(_) | Value::Uint(_) | Value::Double(_) => format!("{key:?}"),
        _ => format!("a value of type {}", key.kind()),
    };
    EvalError::new(match (container, key) {
        (Value::Host(host), Value::Str(_)) => return host.missing(&shown),
        (Value::List(items), _) => {
            format!("index {shown} is outside a list of size {}", items.len())
        }
        (Value::Map(_) | Value::Host(_), _) => format!("no such key: {shown}"),
        _ => format!(
            "no such key: {shown} (in a value of type {})",
            container.kind()
        ),
    })
}
