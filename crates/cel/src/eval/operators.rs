//! Comparison, membership and arithmetic.

use std::cmp::Ordering;

use super::{Evaluated, Machine};
use crate::compare::{equal, order, position};
use crate::error::overflow;
use crate::tree::{Arithmetic, Comparison, Node};
use crate::{EvalError, Value, time};

impl<'a> Machine<'a, '_> {
    pub(super) fn compare(
        &mut self,
        comparison: Comparison,
        [left, right]: &'a [Node; 2],
    ) -> Result<bool, EvalError> {
        let (left, right) = (self.eval(left)?, self.eval(right)?);
        let holds = match comparison {
            Comparison::Equal => return equal(left, right, self.arena, self.budget),
            Comparison::NotEqual => return Ok(!equal(left, right, self.arena, self.budget)?),
            Comparison::Less => Ordering::is_lt,
            Comparison::LessOrEqual => Ordering::is_le,
            Comparison::Greater => Ordering::is_gt,
            Comparison::GreaterOrEqual => Ordering::is_ge,
        };
        order(left, right, self.budget).map(holds)
    }

    pub(super) fn contains(
        &mut self,
        [item, collection]: &'a [Node; 2],
    ) -> Result<bool, EvalError> {
        match (self.eval(item)?, self.eval(collection)?) {
            (item, Value::List(items)) => {
                Ok(position(item, items.iter(), self.arena, self.budget)?.is_some())
            }
            (key, map @ (Value::Map(_) | Value::Host(_))) => Ok(self.lookup(map, key)?.is_some()),
            (_, other) => Err(EvalError::new(format!(
                "`in` takes a list or a map, not {}",
                other.kind()
            ))),
        }
    }

    pub(super) fn calculate(
        &mut self,
        operator: Arithmetic,
        [left, right]: &'a [Node; 2],
    ) -> Evaluated<'a> {
        let (left, right) = (self.eval(left)?, self.eval(right)?);
        self.budget.charge(1)?;
        self.apply(operator, left, right)
    }

    pub(super) fn negate(&mut self, operand: &'a Node) -> Evaluated<'a> {
        match self.eval(operand)? {
            Value::Int(number) => number.checked_neg().map(Value::Int).ok_or_else(overflow),
            Value::Double(number) => Ok(Value::Double(-number)),
            other => Err(EvalError::new(format!(
                "cannot apply - to {}",
                other.kind()
            ))),
        }
    }

    fn apply(&mut self, operator: Arithmetic, left: Value<'a>, right: Value<'a>) -> Evaluated<'a> {
        use Arithmetic::{Add, Divide, Multiply, Subtract};
        use Value::{Bytes, Double, Duration, Int, List, Str, Timestamp, Uint};
        match (operator, left, right) {
            (Arithmetic::Remainder, Int(i64::MIN), Int(-1)) => Err(overflow()),
            (_, Int(a), Int(b)) => integer(operator, a, b).map(Int),
            (_, Uint(a), Uint(b)) => integer(operator, a, b).map(Uint),
            (Add, Double(a), Double(b)) => Ok(Double(a + b)),
            (Subtract, Double(a), Double(b)) => Ok(Double(a - b)),
            (Multiply, Double(a), Double(b)) => Ok(Double(a * b)),
            (Divide, Double(a), Double(b)) => Ok(Double(a / b)),
            (Add, Str(a), Str(b)) => {
                self.budget.allocate(a.len() + b.len())?;
                let mut joined =
                    bumpalo::collections::String::with_capacity_in(a.len() + b.len(), self.arena);
                joined.push_str(a);
                joined.push_str(b);
                Ok(Str(joined.into_bump_str()))
            }
            (Add, Bytes(a), Bytes(b)) => self.concatenate(a, b).map(Bytes),
            (Add, List(a), List(b)) => self.concatenate(a, b).map(List),
            (Add, Timestamp(at), Duration(by)) | (Add, Duration(by), Timestamp(at)) => {
                time::timestamp(at.saturating_add(by))
            }
            (Subtract, Timestamp(at), Duration(by)) => time::timestamp(at.saturating_sub(by)),
            (Add, Duration(a), Duration(b)) => time::duration(a.saturating_add(b)),
            (Subtract, Duration(a), Duration(b)) | (Subtract, Timestamp(a), Timestamp(b)) => {
                time::duration(a.saturating_sub(b))
            }
            _ => Err(EvalError::new(format!(
                "cannot apply {} to {} and {}",
                operator.symbol(),
                left.kind(),
                right.kind()
            ))),
        }
    }

    fn concatenate<T: Copy>(&mut self, a: &[T], b: &[T]) -> Result<&'a [T], EvalError> {
        self.budget.allocate(size_of_val(a) + size_of_val(b))?;
        let mut joined = bumpalo::collections::Vec::with_capacity_in(a.len() + b.len(), self.arena);
        joined.extend_from_slices_copy(&[a, b]);
        Ok(joined.into_bump_slice())
    }
}

/// Works in 128 bits, and fails when the result does not fit `T`.
fn integer<T: Into<i128> + TryFrom<i128>>(
    operator: Arithmetic,
    a: T,
    b: T,
) -> Result<T, EvalError> {
    let (a, b): (i128, i128) = (a.into(), b.into());
    let result = match operator {
        Arithmetic::Add => a + b,
        Arithmetic::Subtract => a - b,
        Arithmetic::Multiply => a.saturating_mul(b),
        Arithmetic::Divide | Arithmetic::Remainder if b == 0 => {
            return Err(EvalError::new("division by zero"));
        }
        Arithmetic::Divide => a / b,
        Arithmetic::Remainder => a % b,
    };
    T::try_from(result).map_err(|_| overflow())
}
