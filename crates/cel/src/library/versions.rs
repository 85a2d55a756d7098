//! Kubernetes' semantic version library.

use std::borrow::Cow;
use std::cmp::Ordering;

use semver::Version;

use super::overload::{Call, Outcome, Overload, Run, function, method, truth};
use crate::compare::version_order;
use crate::error::{invalid, overflow};
use crate::types::Kind::{Bool, Int, Semver, Str};
use crate::{EvalError, Value};

const IS_SEMVER: Run = |call| truth(Version::parse(&written(call)?).is_ok());

pub(super) const OVERLOADS: &[Overload] = &[
    function("semver", &[Str], Semver, new).slow(),
    function("semver", &[Str, Bool], Semver, new).slow(),
    function("isSemver", &[Str], Bool, IS_SEMVER).slow(),
    function("isSemver", &[Str, Bool], Bool, IS_SEMVER).slow(),
    method("major", &[Semver], Int, |call| {
        part(call, |version| version.major)
    })
    .slow(),
    method("minor", &[Semver], Int, |call| {
        part(call, |version| version.minor)
    })
    .slow(),
    method("patch", &[Semver], Int, |call| {
        part(call, |version| version.patch)
    })
    .slow(),
    method("compareTo", &[Semver, Semver], Int, |call| {
        Ok(Value::Int(order(call)? as i64))
    }),
    method("isLessThan", &[Semver, Semver], Bool, |call| {
        truth(order(call)?.is_lt())
    }),
    method("isGreaterThan", &[Semver, Semver], Bool, |call| {
        truth(order(call)?.is_gt())
    }),
];

/// The first argument, normalised if the second says so: `v01.2` becomes `1.2.0`.
fn written<'a>(call: &mut Call<'a, '_>) -> Result<Cow<'a, str>, EvalError> {
    let text = call.text(0);
    call.budget.charge(text.len())?;
    if !matches!(call.args.get(1), Some(Value::Bool(true))) {
        return Ok(text.into());
    }
    let mut parts: Vec<_> = text
        .strip_prefix('v')
        .unwrap_or(text)
        .splitn(3, '.')
        .map(without_leading_zeros)
        .collect();
    // `1.2-rc` stays short, and so invalid.
    if parts.len() == 3 || !text.contains(['-', '+']) {
        parts.resize(3, "0");
    }
    Ok(parts.join(".").into())
}

fn without_leading_zeros(part: &str) -> &str {
    let zeros = part.bytes().take_while(|byte| *byte == b'0').count();
    let digit_follows = part[zeros..].starts_with(|c: char| c.is_ascii_digit());
    &part[if digit_follows {
        zeros
    } else {
        zeros.saturating_sub(1)
    }..]
}

fn parse(text: &str) -> Result<Version, EvalError> {
    Version::parse(text).map_err(|_| invalid(text, "a semantic version, such as \"1.4.2\""))
}

fn new<'a>(call: &mut Call<'a, '_>) -> Outcome<'a> {
    let text = written(call)?;
    parse(&text)?;
    Ok(Value::Semver(call.arena.alloc_str(&text)))
}

fn version<'a>(call: &Call<'a, '_>, index: usize) -> &'a str {
    match call.args[index] {
        Value::Semver(text) => text,
        _ => "",
    }
}

fn part<'a>(call: &mut Call<'a, '_>, pick: fn(&Version) -> u64) -> Outcome<'a> {
    i64::try_from(pick(&parse(version(call, 0))?))
        .map(Value::Int)
        .map_err(|_| overflow())
}

fn order(call: &mut Call<'_, '_>) -> Result<Ordering, EvalError> {
    version_order(version(call, 0), version(call, 1), call.budget)
}
