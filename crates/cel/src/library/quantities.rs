//! Kubernetes' quantity library.

use std::cmp::Ordering;

use super::overload::{Call, Outcome, Overload, Run, function, method, truth};
use crate::error::invalid;
use crate::quantity::Quantity;
use crate::types::Kind::{self, Bool, Double, Int, Str};
use crate::{EvalError, Value};

const QUANTITY: Kind = Kind::Quantity;
const SIGN: Run = |call| Ok(Value::Int(quantity(call, 0).sign()));
const ADD: Run = |call| add(call, quantity(call, 1));
const SUB: Run = |call| add(call, quantity(call, 1).negated());

pub(super) const OVERLOADS: &[Overload] = &[
    function("quantity", &[Str], QUANTITY, |call| {
        match Quantity::parse(call.text(0)) {
            Some(quantity) => Ok(Value::Quantity(call.arena.alloc(quantity))),
            None => Err(invalid(
                call.text(0),
                "a quantity, such as \"500m\" or \"4Gi\"",
            )),
        }
    })
    .slow(),
    function("isQuantity", &[Str], Bool, |call| {
        truth(Quantity::parse(call.text(0)).is_some())
    })
    .slow(),
    function("sign", &[QUANTITY], Int, SIGN),
    method("sign", &[QUANTITY], Int, SIGN),
    method("isInteger", &[QUANTITY], Bool, |call| {
        truth(quantity(call, 0).as_integer().is_some())
    }),
    method("asInteger", &[QUANTITY], Int, |call| {
        let quantity = quantity(call, 0);
        quantity
            .as_integer()
            .map(Value::Int)
            .ok_or_else(|| EvalError::new(format!("the quantity {quantity} is not an int")))
    }),
    method("asApproximateFloat", &[QUANTITY], Double, |call| {
        Ok(Value::Double(quantity(call, 0).as_float()))
    })
    .slow(),
    method("add", &[QUANTITY, QUANTITY], QUANTITY, ADD).slow(),
    method("add", &[QUANTITY, Int], QUANTITY, ADD).slow(),
    method("sub", &[QUANTITY, QUANTITY], QUANTITY, SUB).slow(),
    method("sub", &[QUANTITY, Int], QUANTITY, SUB).slow(),
    method("compareTo", &[QUANTITY, QUANTITY], Int, |call| {
        Ok(Value::Int(order(call) as i64))
    }),
    method("isLessThan", &[QUANTITY, QUANTITY], Bool, |call| {
        truth(order(call).is_lt())
    }),
    method("isGreaterThan", &[QUANTITY, QUANTITY], Bool, |call| {
        truth(order(call).is_gt())
    }),
];

fn quantity(call: &Call<'_, '_>, index: usize) -> Quantity {
    match call.args[index] {
        Value::Quantity(quantity) => *quantity,
        _ => call.int(index).into(),
    }
}

fn order(call: &Call<'_, '_>) -> Ordering {
    quantity(call, 0).cmp(&quantity(call, 1))
}

fn add<'a>(call: &mut Call<'a, '_>, other: Quantity) -> Outcome<'a> {
    let sum = quantity(call, 0)
        .checked_add(other)
        .ok_or_else(|| EvalError::new("the result needs more than 38 digits"))?;
    Ok(Value::Quantity(call.arena.alloc(sum)))
}
