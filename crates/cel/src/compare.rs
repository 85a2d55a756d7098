//! Equality and order.

use std::cmp::Ordering;

use jiff::SignedDuration;

use super::error::invalid;
use super::{Arena, Budget, EvalError, Value};

/// How deep a value may be when it is compared or printed. JSON stops at 128.
pub(super) const MAX_VALUE_DEPTH: usize = 160;

/// The order of a map's keys: booleans, then numbers by value, then strings.
#[inline(always)]
pub(super) fn key_order(a: &Value<'_>, b: &Value<'_>) -> Ordering {
    let rank = |key: &Value<'_>| match key {
        Value::Bool(_) => 0,
        Value::Int(_) | Value::Uint(_) => 1,
        Value::Str(_) => 2,
        _ => 3,
    };
    match (a, b) {
        // Most keys differ in their first byte, which spares a call to memcmp.
        (Value::Str(a), Value::Str(b)) => a
            .bytes()
            .next()
            .cmp(&b.bytes().next())
            .then_with(|| a.cmp(b)),
        (Value::Bool(a), Value::Bool(b)) => a.cmp(b),
        (Value::Int(_) | Value::Uint(_), Value::Int(_) | Value::Uint(_)) => {
            number_order(*a, *b).unwrap_or(Ordering::Equal)
        }
        _ => rank(a).cmp(&rank(b)),
    }
}

/// Orders two numbers of any types. `None` for NaN, and for anything but two numbers.
pub(super) fn number_order(a: Value<'_>, b: Value<'_>) -> Option<Ordering> {
    use Value::{Double, Int, Uint};
    match (a, b) {
        (Int(a), Int(b)) => Some(a.cmp(&b)),
        (Uint(a), Uint(b)) => Some(a.cmp(&b)),
        (Int(a), Uint(b)) => Some(i128::from(a).cmp(&i128::from(b))),
        (Double(a), Double(b)) => a.partial_cmp(&b),
        (Int(a), Double(b)) => (a as f64).partial_cmp(&b),
        (Uint(a), Double(b)) => (a as f64).partial_cmp(&b),
        (Uint(_), Int(_)) | (Double(_), Int(_) | Uint(_)) => {
            number_order(b, a).map(Ordering::reverse)
        }
        _ => None,
    }
}

/// Orders two timestamps or two durations, and notes when the clock could change that.
pub(super) fn time_order(a: SignedDuration, b: SignedDuration, budget: &mut Budget) -> Ordering {
    budget.changes_after(|| a.saturating_sub(b).abs());
    a.cmp(&b)
}

/// Orders semantic versions by precedence, in which build metadata has no part.
pub(super) fn version_order(a: &str, b: &str, budget: &mut Budget) -> Result<Ordering, EvalError> {
    budget.charge(20 + a.len() + b.len())?;
    let parse =
        |text: &str| semver::Version::parse(text).map_err(|_| invalid(text, "a semantic version"));
    Ok(parse(a)?.cmp_precedence(&parse(b)?))
}

/// CEL's `<`. As in Kubernetes, NaN is an error, so that no negated test lets it through.
#[inline]
pub(super) fn order(
    a: Value<'_>,
    b: Value<'_>,
    budget: &mut Budget,
) -> Result<Ordering, EvalError> {
    budget.scan(a.text_length().min(b.text_length()))?;
    match (a, b) {
        (Value::Timestamp(a), Value::Timestamp(b)) | (Value::Duration(a), Value::Duration(b)) => {
            Ok(time_order(a, b, budget))
        }
        _ => plain_order(a, b).ok_or_else(|| unordered(a, b)),
    }
}

fn plain_order(a: Value<'_>, b: Value<'_>) -> Option<Ordering> {
    match (a, b) {
        (Value::Str(a), Value::Str(b)) => Some(a.cmp(b)),
        (Value::Bytes(a), Value::Bytes(b)) => Some(a.cmp(b)),
        (Value::Bool(a), Value::Bool(b)) => Some(a.cmp(&b)),
        (Value::Timestamp(a), Value::Timestamp(b)) | (Value::Duration(a), Value::Duration(b)) => {
            Some(a.cmp(&b))
        }
        _ => number_order(a, b),
    }
}

#[cold]
fn unordered(a: Value<'_>, b: Value<'_>) -> EvalError {
    if a.kind().is_number() && b.kind().is_number() {
        return EvalError::new("NaN has no order");
    }
    EvalError::new(format!("cannot order {} and {}", a.kind(), b.kind()))
}

/// Sorts pairs of a key and an item by key, and returns the items.
pub(super) fn sort<'a>(
    mut pairs: Vec<(Value<'a>, Value<'a>)>,
    arena: &'a Arena,
    budget: &mut Budget,
) -> Result<Value<'a>, EvalError> {
    budget.sort(pairs.iter().map(|(key, _)| key.text_length()))?;
    budget.allocate_values(pairs.len())?;
    // One type and no NaN make the order total.
    if let Some(&(first, _)) = pairs.first()
        && let Some(&(odd, _)) = pairs
            .iter()
            .find(|(key, _)| key.kind() != first.kind() || plain_order(first, *key).is_none())
    {
        return Err(EvalError::new(format!(
            "cannot sort {} with {}: keys must be ordered and of one type",
            first.kind(),
            odd.kind()
        )));
    }
    pairs.sort_by(|a, b| plain_order(a.0, b.0).unwrap_or(Ordering::Equal));
    // Neighbours are the first to swap as the clock advances.
    for pair in pairs.windows(2) {
        order(pair[0].0, pair[1].0, budget)?;
    }
    Ok(Value::list(arena, pairs.into_iter().map(|(_, item)| item)))
}

/// How many of `items` come before the first that equals `wanted`.
pub(super) fn position<'a: 'i, 'i>(
    wanted: Value<'a>,
    items: impl Iterator<Item = &'i Value<'a>>,
    arena: &'a Arena,
    budget: &mut Budget,
) -> Result<Option<usize>, EvalError> {
    for (index, item) in items.enumerate() {
        if equal(wanted, *item, arena, budget)? {
            return Ok(Some(index));
        }
    }
    Ok(None)
}

/// CEL's `==`. Every step is charged, since shared parts can make a small value vast.
#[inline]
pub(super) fn equal<'a>(
    a: Value<'a>,
    b: Value<'a>,
    arena: &'a Arena,
    budget: &mut Budget,
) -> Result<bool, EvalError> {
    equal_at(a, b, 0, arena, budget)
}

fn equal_at<'a>(
    a: Value<'a>,
    b: Value<'a>,
    depth: usize,
    arena: &'a Arena,
    budget: &mut Budget,
) -> Result<bool, EvalError> {
    budget.charge(1)?;
    if depth > MAX_VALUE_DEPTH {
        return Err(too_deep());
    }
    Ok(match (a, b) {
        (Value::Str(a), Value::Str(b)) => equal_bytes(a.as_bytes(), b.as_bytes(), budget)?,
        (Value::Bytes(a), Value::Bytes(b)) => equal_bytes(a, b, budget)?,
        (Value::Bool(a), Value::Bool(b)) => a == b,
        (Value::Null, Value::Null) | (Value::Optional(None), Value::Optional(None)) => true,
        (Value::Type(a), Value::Type(b)) => a == b,
        (Value::Quantity(a), Value::Quantity(b)) => a == b,
        (Value::Ip(a), Value::Ip(b)) => a == b,
        (Value::Cidr(a), Value::Cidr(b)) => a == b,
        (Value::Url(a), Value::Url(b))
        | (Value::Format(a), Value::Format(b))
        | (Value::Image(a), Value::Image(b)) => equal_bytes(a.as_bytes(), b.as_bytes(), budget)?,
        (Value::Semver(a), Value::Semver(b)) => version_order(a, b, budget)?.is_eq(),
        (Value::Timestamp(a), Value::Timestamp(b)) | (Value::Duration(a), Value::Duration(b)) => {
            time_order(a, b, budget).is_eq()
        }
        (Value::Optional(Some(a)), Value::Optional(Some(b))) => {
            equal_at(*a, *b, depth + 1, arena, budget)?
        }
        (Value::List(a), Value::List(b)) if a.len() == b.len() => {
            for (a, b) in a.iter().zip(b) {
                if !equal_at(*a, *b, depth + 1, arena, budget)? {
                    return Ok(false);
                }
            }
            true
        }
        (Value::Map(a), Value::Map(b)) if a.len() == b.len() => {
            for (a, b) in a.iter().zip(b) {
                if !equal_at(a.0, b.0, depth, arena, budget)?
                    || !equal_at(a.1, b.1, depth + 1, arena, budget)?
                {
                    return Ok(false);
                }
            }
            true
        }
        (Value::Host(_), Value::Host(_) | Value::Map(_)) | (Value::Map(_), Value::Host(_)) => {
            equal_at(
                a.plain(arena, budget)?,
                b.plain(arena, budget)?,
                depth,
                arena,
                budget,
            )?
        }
        _ => number_order(a, b) == Some(Ordering::Equal),
    })
}

fn equal_bytes(a: &[u8], b: &[u8], budget: &mut Budget) -> Result<bool, EvalError> {
    if a.len() != b.len() {
        return Ok(false);
    }
    budget.scan(a.len())?;
    Ok(a == b)
}

pub(super) fn too_deep() -> EvalError {
    EvalError::limit(format!(
        "a value is nested deeper than the limit of {MAX_VALUE_DEPTH} levels"
    ))
}
