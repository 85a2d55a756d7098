//! `"%s has %d".format([...])`.

use super::conversions::{scalar_text, signed_exponent, utf8};
use super::overload::{Call, Outcome, Overload, as_double, method};
use crate::types::Kind::{List, Str};
use crate::{EvalError, Value};

const MAX_PRECISION: usize = 100;

pub(super) const OVERLOADS: &[Overload] = &[method("format", &[Str, List], Str, format).slow()];

fn format<'a>(call: &mut Call<'a, '_>) -> Outcome<'a> {
    call.args[1].charge_for_printing(call.arena, call.budget)?;
    let mut values = call.items(1).iter();
    let mut out = String::new();
    let mut rest = call.text(0);
    while let Some((before, clause)) = rest.split_once('%') {
        call.budget.charge(4)?;
        out.push_str(before);
        let (precision, clause) = precision(clause)?;
        let mut chars = clause.chars();
        match chars.next() {
            Some('%') => out.push('%'),
            Some(verb) => {
                let value = values
                    .next()
                    .ok_or_else(|| EvalError::new("format() has more clauses than values"))?;
                out.push_str(&clause_text(verb, precision, *value, call)?);
            }
            None => return Err(EvalError::new("the format ends in the middle of a clause")),
        }
        rest = chars.as_str();
    }
    out.push_str(rest);
    call.new_string(&out)
}

/// Takes a leading `.3`. Without one, numbers get six decimals.
fn precision(clause: &str) -> Result<(usize, &str), EvalError> {
    let Some(digits) = clause.strip_prefix('.') else {
        return Ok((6, clause));
    };
    let (digits, rest) = digits.split_at(digits.bytes().take_while(u8::is_ascii_digit).count());
    match digits.parse() {
        Ok(precision) if precision <= MAX_PRECISION => Ok((precision, rest)),
        _ => Err(EvalError::new(format!(
            "a precision must be a number up to the limit of {MAX_PRECISION}"
        ))),
    }
}

fn clause_text<'a>(
    verb: char,
    precision: usize,
    value: Value<'a>,
    call: &mut Call<'a, '_>,
) -> Result<String, EvalError> {
    let whole = match value {
        Value::Int(number) => Some(i128::from(number)),
        Value::Uint(number) => Some(i128::from(number)),
        _ => None,
    };
    let sign = if whole.is_some_and(i128::is_negative) {
        "-"
    } else {
        ""
    };
    call.budget.charge(30 + precision)?;
    Ok(
        match (verb, value, whole.map(i128::unsigned_abs), as_double(value)) {
            ('s', ..) | ('d', _, _, Some(_)) => display_text(value, call)?,
            ('f' | 'e', _, _, Some(number)) if !number.is_finite() => display_text(value, call)?,
            ('f', _, _, Some(number)) => {
                call.budget.charge(4 * number.abs().log10() as usize)?;
                format!("{number:.precision$}")
            }
            ('e', _, _, Some(number)) => signed_exponent(&format!("{number:.precision$e}")),
            ('b', Value::Bool(flag), ..) => u8::from(flag).to_string(),
            ('b', _, Some(size), _) => format!("{sign}{size:b}"),
            ('o', _, Some(size), _) => format!("{sign}{size:o}"),
            ('x', _, Some(size), _) => format!("{sign}{size:x}"),
            ('x', Value::Str(text), ..) => hex::encode(text),
            ('x', Value::Bytes(bytes), ..) => hex::encode(bytes),
            ('X', ..) => clause_text('x', precision, value, call)?.to_ascii_uppercase(),
            _ => {
                return Err(EvalError::new(format!(
                    "the clause %{verb} cannot format a value of type {}",
                    value.kind()
                )));
            }
        },
    )
}

/// What `%s` prints. The values were charged for, which bounds their depth.
fn display_text<'a>(value: Value<'a>, call: &mut Call<'a, '_>) -> Result<String, EvalError> {
    let text = match value.plain(call.arena, call.budget)? {
        Value::Str(text) => text.to_owned(),
        Value::Bytes(bytes) => utf8(bytes)?.to_owned(),
        Value::Double(number) if number.is_finite() => number.to_string(),
        Value::Optional(Some(value)) => display_text(*value, call)?,
        Value::List(items) => {
            let items: Result<Vec<_>, _> =
                items.iter().map(|item| display_text(*item, call)).collect();
            format!("[{}]", items?.join(", "))
        }
        Value::Map(entries) => {
            let mut pairs = Vec::with_capacity(entries.len());
            for (key, value) in entries {
                pairs.push([display_text(*key, call)?, display_text(*value, call)?]);
            }
            pairs.sort();
            format!(
                "{{{}}}",
                pairs
                    .iter()
                    .map(|pair| pair.join(": "))
                    .collect::<Vec<_>>()
                    .join(", ")
            )
        }
        scalar => scalar_text(scalar, call)?,
    };
    call.budget.allocate(text.len())?;
    Ok(text)
}
