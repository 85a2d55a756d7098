//! The math extension.

use std::cmp::Ordering;

use super::lists;
use super::overload::{Call, Outcome, Overload, Run, function, truth};
use crate::error::overflow;
use crate::types::Kind::{Any, Bool, Double, Int, Uint};
use crate::{EvalError, Value};

const AND: Run = |call| bitwise(call, |a, b| a & b);
const OR: Run = |call| bitwise(call, |a, b| a | b);
const XOR: Run = |call| bitwise(call, |a, b| a ^ b);
const NOT: Run = |call| bitwise(call, |a, _| !a);
const LEFT: Run = |call| shift(call, |a, by| a.unbounded_shl(by.min(64) as u32));
const RIGHT: Run = |call| shift(call, |a, by| a.unbounded_shr(by.min(64) as u32));
const ROOT: Run = |call| real(call, f64::sqrt);

pub(super) const OVERLOADS: &[Overload] = &[
    function("math.greatest", &[Any], Any, |call| {
        extreme(call, Ordering::Greater)
    }),
    function("math.least", &[Any], Any, |call| {
        extreme(call, Ordering::Less)
    }),
    function("math.ceil", &[Double], Double, |call| real(call, f64::ceil)),
    function("math.floor", &[Double], Double, |call| {
        real(call, f64::floor)
    }),
    function("math.round", &[Double], Double, |call| {
        real(call, f64::round)
    }),
    function("math.trunc", &[Double], Double, |call| {
        real(call, f64::trunc)
    }),
    function("math.sqrt", &[Double], Double, ROOT),
    function("math.sqrt", &[Int], Double, ROOT),
    function("math.sqrt", &[Uint], Double, ROOT),
    function("math.isNaN", &[Double], Bool, |call| {
        truth(call.double(0).is_nan())
    }),
    function("math.isInf", &[Double], Bool, |call| {
        truth(call.double(0).is_infinite())
    }),
    function("math.isFinite", &[Double], Bool, |call| {
        truth(call.double(0).is_finite())
    }),
    function("math.abs", &[Int], Int, |call| {
        call.int(0)
            .checked_abs()
            .map(Value::Int)
            .ok_or_else(overflow)
    }),
    function("math.abs", &[Uint], Uint, |call| Ok(call.args[0])),
    function("math.abs", &[Double], Double, |call| real(call, f64::abs)),
    function("math.sign", &[Int], Int, |call| {
        Ok(Value::Int(call.int(0).signum()))
    }),
    function("math.sign", &[Uint], Uint, |call| {
        bitwise(call, |a, _| a.min(1))
    }),
    function("math.sign", &[Double], Double, |call| {
        real(call, |a| if a == 0.0 { 0.0 } else { a.signum() })
    }),
    function("math.bitAnd", &[Int, Int], Int, AND),
    function("math.bitAnd", &[Uint, Uint], Uint, AND),
    function("math.bitOr", &[Int, Int], Int, OR),
    function("math.bitOr", &[Uint, Uint], Uint, OR),
    function("math.bitXor", &[Int, Int], Int, XOR),
    function("math.bitXor", &[Uint, Uint], Uint, XOR),
    function("math.bitNot", &[Int], Int, NOT),
    function("math.bitNot", &[Uint], Uint, NOT),
    function("math.bitShiftLeft", &[Int, Int], Int, LEFT),
    function("math.bitShiftLeft", &[Uint, Int], Uint, LEFT),
    function("math.bitShiftRight", &[Int, Int], Int, RIGHT),
    function("math.bitShiftRight", &[Uint, Int], Uint, RIGHT),
];

fn extreme<'a>(call: &mut Call<'a, '_>, wanted: Ordering) -> Outcome<'a> {
    let found = match call.args[0] {
        Value::List(items) => lists::extreme(items, wanted, call.budget)?,
        single => single,
    };
    if !found.kind().is_number() {
        return Err(EvalError::new(format!(
            "expected numbers, found {}",
            found.kind()
        )));
    }
    Ok(found)
}

fn real<'a>(call: &mut Call<'a, '_>, apply: fn(f64) -> f64) -> Outcome<'a> {
    Ok(Value::Double(apply(call.double(0))))
}

/// Works on the arguments' bits, and gives the first one's type.
fn bitwise<'a>(call: &mut Call<'a, '_>, apply: fn(u64, u64) -> u64) -> Outcome<'a> {
    let bits = |index: usize| match call.args.get(index) {
        Some(Value::Uint(number)) => *number,
        _ => call.int_or(index, 0).cast_unsigned(),
    };
    let result = apply(bits(0), bits(1));
    Ok(if call.args[0].kind() == Uint {
        Value::Uint(result)
    } else {
        Value::Int(result.cast_signed())
    })
}

fn shift<'a>(call: &mut Call<'a, '_>, apply: fn(u64, u64) -> u64) -> Outcome<'a> {
    if call.int(1) < 0 {
        return Err(EvalError::new("a shift cannot be negative"));
    }
    bitwise(call, apply)
}
