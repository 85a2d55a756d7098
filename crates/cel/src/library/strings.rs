//! Strings. Indexes count code points.

use super::overload::{
    Call, Outcome, Overload, Run, count, function, list_of_strings, method, span, truth, within,
};
use crate::types::Kind::{Bool, Bytes, Int, List, Str};
use crate::{EvalError, Value};

const STRING_SIZE: Run = |call| count(call.text(0).chars().count());
const BYTES_SIZE: Run = |call| count(call.bytes(0).len());

pub(super) const OVERLOADS: &[Overload] = &[
    function("size", &[Str], Int, STRING_SIZE),
    method("size", &[Str], Int, STRING_SIZE),
    function("size", &[Bytes], Int, BYTES_SIZE),
    method("size", &[Bytes], Int, BYTES_SIZE),
    method("contains", &[Str, Str], Bool, |call| {
        truth(call.text(0).contains(call.text(1)))
    }),
    method("startsWith", &[Str, Str], Bool, |call| {
        truth(call.text(0).starts_with(call.text(1)))
    }),
    method("endsWith", &[Str, Str], Bool, |call| {
        truth(call.text(0).ends_with(call.text(1)))
    }),
    method("lowerAscii", &[Str], Str, |call| {
        call.new_string(&call.text(0).to_ascii_lowercase())
    }),
    method("upperAscii", &[Str], Str, |call| {
        call.new_string(&call.text(0).to_ascii_uppercase())
    }),
    method("trim", &[Str], Str, |call| {
        Ok(Value::Str(call.text(0).trim()))
    }),
    method("reverse", &[Str], Str, |call| {
        call.new_string(&call.text(0).chars().rev().collect::<String>())
    }),
    method("charAt", &[Str, Int], Str, |call| {
        let rest = from(call.text(0), call.int(1))?;
        Ok(Value::Str(&rest[..byte_offset(rest, 1)]))
    }),
    method("substring", &[Str, Int], Str, |call| {
        from(call.text(0), call.int(1)).map(Value::Str)
    }),
    method("substring", &[Str, Int, Int], Str, |call| {
        let text = call.text(0);
        let part = span(call.int(1), call.int(2), text.chars().count())?;
        Ok(Value::Str(
            &text[byte_offset(text, part.start)..byte_offset(text, part.end)],
        ))
    }),
    method("indexOf", &[Str, Str], Int, index_of),
    method("indexOf", &[Str, Str, Int], Int, index_of),
    method("lastIndexOf", &[Str, Str], Int, last_index_of),
    method("lastIndexOf", &[Str, Str, Int], Int, last_index_of),
    method("replace", &[Str, Str, Str], Str, replace),
    method("replace", &[Str, Str, Str, Int], Str, replace),
    method("split", &[Str, Str], List, split).typed(list_of_strings),
    method("split", &[Str, Str, Int], List, split).typed(list_of_strings),
    method("join", &[List], Str, |call| join(call, "")),
    method("join", &[List, Str], Str, |call| join(call, call.text(1))),
    function("strings.quote", &[Str], Str, quote),
];

/// Where the code point at `index` starts, or else the end.
fn byte_offset(text: &str, index: usize) -> usize {
    text.char_indices()
        .nth(index)
        .map_or(text.len(), |(offset, _)| offset)
}

fn from(text: &str, index: i64) -> Result<&str, EvalError> {
    Ok(&text[byte_offset(text, within(index, text.chars().count(), true)?)..])
}

fn found_at<'a>(text: &str, offset: Option<usize>) -> Outcome<'a> {
    offset.map_or(Ok(Value::Int(-1)), |offset| {
        count(text[..offset].chars().count())
    })
}

fn index_of<'a>(call: &mut Call<'a, '_>) -> Outcome<'a> {
    let text = call.text(0);
    let rest = from(text, call.int_or(2, 0))?;
    found_at(
        text,
        rest.find(call.text(1))
            .map(|offset| text.len() - rest.len() + offset),
    )
}

fn last_index_of<'a>(call: &mut Call<'a, '_>) -> Outcome<'a> {
    let (text, wanted) = (call.text(0), call.text(1));
    let unsearched = if call.args.len() == 3 {
        from(text, call.int(2))?.len()
    } else {
        0
    };
    let end = text.floor_char_boundary(text.len() - unsearched + wanted.len());
    found_at(text, text[..end].rfind(wanted))
}

/// A count for which a negative number, or none, means no limit.
fn limit(call: &Call<'_, '_>, index: usize) -> usize {
    usize::try_from(call.int_or(index, -1)).unwrap_or(usize::MAX)
}

/// Counts, and charges for, up to `limit` occurrences of the second argument in the first.
fn occurrences(call: &mut Call<'_, '_>, limit: usize) -> Result<usize, EvalError> {
    call.text(0)
        .matches(call.text(1))
        .take(limit)
        .try_fold(0, |found, _| call.budget.charge(4).map(|()| found + 1))
}

fn replace<'a>(call: &mut Call<'a, '_>) -> Outcome<'a> {
    let found = occurrences(call, limit(call, 3))?;
    call.budget
        .allocate(found.saturating_mul(call.text(2).len()))?;
    call.new_string(&call.text(0).replacen(call.text(1), call.text(2), found))
}

fn split<'a>(call: &mut Call<'a, '_>) -> Outcome<'a> {
    let (text, separator, limit) = (call.text(0), call.text(1), limit(call, 2));
    let parts = (occurrences(call, limit)? + 1).min(limit);
    if !separator.is_empty() {
        return call.new_list(parts, text.splitn(parts, separator).map(Value::Str));
    }
    // Rust also finds the empty separator at both ends, where Go does not.
    call.new_list(
        parts,
        text.splitn(parts + 1, "")
            .filter(|part| !part.is_empty() && parts > 0)
            .map(Value::Str),
    )
}

fn join<'a>(call: &mut Call<'a, '_>, separator: &str) -> Outcome<'a> {
    let mut parts = Vec::new();
    for item in call.items(0) {
        let text = item
            .as_str()
            .ok_or_else(|| EvalError::new(format!("join() takes strings, not {}", item.kind())))?;
        call.budget
            .allocate(size_of::<&str>() + text.len() + separator.len())?;
        parts.push(text);
    }
    Ok(Value::Str(call.arena.alloc_str(&parts.join(separator))))
}

fn quote<'a>(call: &mut Call<'a, '_>) -> Outcome<'a> {
    const ESCAPES: [(char, char); 9] = [
        ('\x07', 'a'),
        ('\x08', 'b'),
        ('\x0c', 'f'),
        ('\n', 'n'),
        ('\r', 'r'),
        ('\t', 't'),
        ('\x0b', 'v'),
        ('\\', '\\'),
        ('"', '"'),
    ];
    call.budget.charge(call.text(0).len())?;
    let mut quoted = String::from('"');
    for character in call.text(0).chars() {
        match ESCAPES.iter().find(|(special, _)| *special == character) {
            Some((_, letter)) => quoted.extend(['\\', *letter]),
            None => quoted.push(character),
        }
    }
    quoted.push('"');
    call.new_string(&quoted)
}
