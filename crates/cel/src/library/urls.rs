//! Kubernetes' URL library.
//!
//! The `url` crate normalises as browsers do: it drops `:443`, lowers hosts and
//! resolves `..`. Kubernetes reports a URL as written, so it is split here.

use std::collections::BTreeMap;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, percent_encode};

use super::overload::{Call, Outcome, Overload, function, method, truth};
use crate::error::invalid;
use crate::types::Kind::{Bool, Map, Str, Url};
use crate::{EvalError, Type, Value};

/// What is escaped in a path.
const PATH: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'_')
    .remove(b'.')
    .remove(b'~')
    .remove(b'$')
    .remove(b'&')
    .remove(b'+')
    .remove(b',')
    .remove(b'/')
    .remove(b':')
    .remove(b';')
    .remove(b'=')
    .remove(b'@');

pub(super) const OVERLOADS: &[Overload] = &[
    function("url", &[Str], Url, |call| {
        let text = call.text(0);
        call.budget.charge(2 * text.len())?;
        if is_url(text) {
            Ok(Value::Url(text))
        } else {
            Err(not_url(text))
        }
    })
    .slow(),
    function("isURL", &[Str], Bool, |call| {
        call.budget.charge(2 * call.text(0).len())?;
        truth(is_url(call.text(0)))
    })
    .slow(),
    method("getScheme", &[Url], Str, |call| {
        let scheme = parts(call)?.scheme.to_ascii_lowercase();
        call.new_string(&scheme)
    }),
    method("getHost", &[Url], Str, |call| {
        Ok(Value::Str(parts(call)?.host))
    }),
    method("getHostname", &[Url], Str, |call| {
        Ok(Value::Str(parts(call)?.hostname))
    }),
    method("getPort", &[Url], Str, |call| {
        Ok(Value::Str(parts(call)?.port))
    }),
    method("getEscapedPath", &[Url], Str, escaped_path),
    method("getQuery", &[Url], Map, query).typed(|_| Type::map(Type::list(Type::STRING))),
];

#[derive(Default)]
struct Parts<'a> {
    scheme: &'a str,
    /// With the port, and with the brackets of an IPv6 address.
    host: &'a str,
    hostname: &'a str,
    port: &'a str,
    path: &'a str,
    query: &'a str,
}

/// An absolute URI or an absolute path, as an HTTP request may name it.
pub(super) fn is_url(text: &str) -> bool {
    split(text).is_some()
}

fn not_url(text: &str) -> EvalError {
    invalid(text, "an absolute URL or path")
}

fn parts<'a>(call: &mut Call<'a, '_>) -> Result<Parts<'a>, EvalError> {
    let Value::Url(text) = call.args[0] else {
        return Ok(Parts::default());
    };
    call.budget.charge(40 + 2 * text.len())?;
    split(text.split_once('#').map_or(text, |(before, _)| before)).ok_or_else(|| not_url(text))
}

/// Whether `text` has only letters, digits and `others`.
fn made_of(text: &str, others: &str) -> bool {
    text.chars()
        .all(|c| c.is_ascii_alphanumeric() || others.contains(c))
}

fn has_valid_escapes(text: &str) -> bool {
    text.split('%')
        .skip(1)
        .all(|after| after.bytes().take(2).filter(u8::is_ascii_hexdigit).count() == 2)
}

fn split(text: &str) -> Option<Parts<'_>> {
    if text.contains(|c: char| c.is_ascii_control()) {
        return None;
    }
    let (text, query) = text.split_once('?').unwrap_or((text, ""));
    let is_scheme = |scheme: &str| {
        scheme.starts_with(|c: char| c.is_ascii_alphabetic()) && made_of(scheme, "+-.")
    };
    let (scheme, rest) = text
        .split_once(':')
        .filter(|(scheme, _)| is_scheme(scheme))
        .unwrap_or(("", text));
    let mut parts = Parts {
        scheme,
        query,
        ..Parts::default()
    };
    if !rest.starts_with('/') {
        // Such as `mailto:someone`, which has neither host nor path.
        return (!scheme.is_empty()).then_some(parts);
    }
    parts.path = rest;
    if let Some(rest) = rest
        .strip_prefix("//")
        .filter(|rest| !scheme.is_empty() || !rest.starts_with('/'))
    {
        let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        let (user, host) = authority.rsplit_once('@').unwrap_or(("", authority));
        if !made_of(user, "-._:~!$&'()*+,;=%@") || !has_valid_escapes(user) {
            return None;
        }
        (parts.hostname, parts.port) = split_host(host)?;
        (parts.host, parts.path) = (host, path);
    }
    has_valid_escapes(parts.path).then_some(parts)
}

fn split_host(host: &str) -> Option<(&str, &str)> {
    let (name, port) = match host.strip_prefix('[') {
        Some(bracketed) => {
            let (address, after) = bracketed.rsplit_once(']')?;
            (
                address,
                if after.is_empty() {
                    after
                } else {
                    after.strip_prefix(':')?
                },
            )
        }
        None => host.rsplit_once(':').unwrap_or((host, "")),
    };
    let allowed = |c: char| {
        !c.is_ascii() || c.is_ascii_alphanumeric() || "-._~!$&'()*+,;=:[]<>\"".contains(c)
    };
    (name.chars().all(allowed) && port.bytes().all(|byte| byte.is_ascii_digit()))
        .then_some((name, port))
}

/// A path that is validly escaped stays as written.
fn escaped_path<'a>(call: &mut Call<'a, '_>) -> Outcome<'a> {
    let path = parts(call)?.path;
    if made_of(path, "-._~!$&'()*+,;=:@[]%/") {
        return Ok(Value::Str(path));
    }
    let decoded: Vec<u8> = percent_decode_str(path).collect();
    call.new_string(&percent_encode(&decoded, PATH).to_string())
}

/// As in Go, a pair with a semicolon or a bad escape is dropped.
fn query<'a>(call: &mut Call<'a, '_>) -> Outcome<'a> {
    let mut values = BTreeMap::<_, Vec<_>>::new();
    let pairs = parts(call)?
        .query
        .split('&')
        .filter(|pair| !pair.contains(';') && has_valid_escapes(pair));
    for (key, value) in pairs.flat_map(|pair| url::form_urlencoded::parse(pair.as_bytes())) {
        call.budget.charge(100)?;
        values
            .entry(key)
            .or_default()
            .push(call.new_string(&value)?);
    }
    let arena = call.arena;
    Ok(Value::object(
        arena,
        values
            .into_iter()
            .map(|(key, all)| (&*arena.alloc_str(&key), Value::list(arena, all))),
    ))
}
