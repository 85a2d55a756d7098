//! Conversions between CEL's own types.

use jiff::SignedDuration;

use super::overload::{Call, Outcome, Overload, Run, function, truth};
use crate::error::{invalid, overflow};
use crate::types::Kind::{self, Any, Bool, Bytes, Double, Duration, Int, Str, Timestamp, Uint};
use crate::{EvalError, Value, time};

const SAME: Run = |call| Ok(call.args[0]);
const WIDEN: Run = |call| Ok(Value::Double(call.double(0)));

pub(super) const OVERLOADS: &[Overload] = &[
    function("dyn", &[Any], Any, SAME),
    function("type", &[Any], Kind::Type, |call| {
        Ok(Value::Type(call.args[0].kind()))
    }),
    function("bool", &[Bool], Bool, SAME),
    function("bool", &[Str], Bool, |call| match call.text(0) {
        "1" | "t" | "T" | "true" | "True" | "TRUE" => truth(true),
        "0" | "f" | "F" | "false" | "False" | "FALSE" => truth(false),
        other => Err(invalid(other, "a bool")),
    }),
    function("int", &[Int], Int, SAME),
    function("int", &[Uint], Int, to_int),
    function("int", &[Double], Int, to_int),
    function("int", &[Timestamp], Int, to_int),
    function("int", &[Duration], Int, to_int),
    function("int", &[Str], Int, |call| {
        parse(call.text(0), "an int", |_| true).map(Value::Int)
    }),
    function("uint", &[Uint], Uint, SAME),
    function("uint", &[Int], Uint, to_uint),
    function("uint", &[Double], Uint, to_uint),
    function("uint", &[Str], Uint, |call| {
        let unsigned = |_: &u64| !call.text(0).starts_with('+');
        parse(call.text(0), "a uint", unsigned).map(Value::Uint)
    }),
    function("double", &[Double], Double, SAME),
    function("double", &[Int], Double, WIDEN),
    function("double", &[Uint], Double, WIDEN),
    function("double", &[Str], Double, |call| {
        // Infinity must be spelled out: `1e999` is out of range.
        let in_range = |number: &f64| {
            number.is_finite() || !call.text(0).contains(|c: char| c.is_ascii_digit())
        };
        parse(call.text(0), "a number", in_range).map(Value::Double)
    }),
    function("bytes", &[Bytes], Bytes, SAME),
    function("bytes", &[Str], Bytes, |call| {
        Ok(Value::Bytes(call.text(0).as_bytes()))
    }),
    function("string", &[Str], Str, SAME),
    function("string", &[Bytes], Str, |call| {
        utf8(call.bytes(0)).map(Value::Str)
    }),
    function("string", &[Bool], Str, to_string).slow(),
    function("string", &[Int], Str, to_string).slow(),
    function("string", &[Uint], Str, to_string).slow(),
    function("string", &[Double], Str, |call| {
        call.new_string(&shortest(call.double(0)))
    })
    .slow(),
    function("string", &[Timestamp], Str, to_string).slow(),
    function("string", &[Duration], Str, to_string).slow(),
    function("string", &[Kind::Ip], Str, to_string).slow(),
    function("string", &[Kind::Cidr], Str, to_string).slow(),
    function("timestamp", &[Timestamp], Timestamp, SAME),
    function("timestamp", &[Int], Timestamp, |call| {
        time::timestamp(SignedDuration::from_secs(call.int(0)))
    }),
    function("timestamp", &[Str], Timestamp, |call| {
        let parsed = time::parse_timestamp(call.text(0));
        time::timestamp(parsed.ok_or_else(|| {
            invalid(
                call.text(0),
                "a timestamp, such as \"2027-01-31T09:00:00Z\"",
            )
        })?)
    })
    .slow(),
    function("duration", &[Duration], Duration, SAME),
    function("duration", &[Str], Duration, |call| {
        call.budget.charge(2 * call.text(0).len())?;
        let parsed = time::parse_duration(call.text(0)).map(Value::Duration);
        parsed.ok_or_else(|| invalid(call.text(0), "a duration, such as \"36h\" or \"1m30s\""))
    }),
];

fn parse<T: std::str::FromStr>(
    text: &str,
    what: &str,
    valid: impl Fn(&T) -> bool,
) -> Result<T, EvalError> {
    text.parse()
        .ok()
        .filter(valid)
        .ok_or_else(|| invalid(text, what))
}

pub(super) fn utf8(bytes: &[u8]) -> Result<&str, EvalError> {
    str::from_utf8(bytes).map_err(|_| EvalError::new("the bytes are not UTF-8"))
}

fn to_int<'a>(call: &mut Call<'a, '_>) -> Outcome<'a> {
    if matches!(call.args[0], Value::Timestamp(_) | Value::Duration(_)) {
        call.budget.changes_after(|| SignedDuration::ZERO);
    }
    let number = match call.args[0] {
        Value::Uint(number) => i64::try_from(number).ok(),
        Value::Double(number) => (number.abs() < i64::MAX as f64).then_some(number as i64),
        Value::Timestamp(at) => Some(at.as_secs() - i64::from(at.subsec_nanos() < 0)),
        Value::Duration(length) => i64::try_from(length.as_nanos()).ok(),
        _ => None,
    };
    number.map(Value::Int).ok_or_else(overflow)
}

fn to_uint<'a>(call: &mut Call<'a, '_>) -> Outcome<'a> {
    let number = match call.args[0] {
        Value::Int(number) => u64::try_from(number).ok(),
        Value::Double(number) => (0.0..u64::MAX as f64)
            .contains(&number)
            .then_some(number as u64),
        _ => None,
    };
    number.map(Value::Uint).ok_or_else(overflow)
}

fn to_string<'a>(call: &mut Call<'a, '_>) -> Outcome<'a> {
    let text = scalar_text(call.args[0], call)?;
    call.new_string(&text)
}

/// A scalar's JSON form, without the quotes.
pub(super) fn scalar_text<'a>(
    value: Value<'a>,
    call: &mut Call<'a, '_>,
) -> Result<String, EvalError> {
    value.charge_for_printing(call.arena, call.budget)?;
    Ok(format!("{value:?}").trim_matches('"').to_owned())
}

/// Go's `%g`: the fewest digits, with an exponent from a million up and below 0.0001.
fn shortest(number: f64) -> String {
    if number.is_infinite() {
        return if number > 0.0 { "+Inf" } else { "-Inf" }.into();
    }
    if number.is_nan() || number == 0.0 || (1e-4..1e6).contains(&number.abs()) {
        return number.to_string();
    }
    signed_exponent(&format!("{number:e}"))
}

/// Respells Rust's `1e6` as C's `1e+06`.
pub(super) fn signed_exponent(scientific: &str) -> String {
    let (digits, exponent) = scientific.split_once('e').unwrap_or((scientific, "0"));
    format!(
        "{digits}e{:+03}",
        exponent.parse::<i32>().unwrap_or_default()
    )
}
