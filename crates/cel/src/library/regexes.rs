//! `matches`, and Kubernetes' `find` and `findAll`.

use std::borrow::Cow;
use std::sync::Arc;

use super::overload::{
    Call, Literal, Outcome, Overload, Run, function, list_of_strings, method, truth,
};
use crate::pattern::Pattern;
use crate::types::Kind::{Bool, Int, List, Str};
use crate::{EvalError, Value};

const MATCHES: Run = |call| truth(pattern(call)?.is_match(call.text(0), call.budget)?);

pub(super) const OVERLOADS: &[Overload] = &[
    function("matches", &[Str, Str], Bool, MATCHES).taking(Literal::Pattern),
    method("matches", &[Str, Str], Bool, MATCHES).taking(Literal::Pattern),
    method("find", &[Str, Str], Str, |call| {
        let found = pattern(call)?.find(call.text(0), 0, call.budget)?;
        Ok(Value::Str(
            found
                .and_then(|range| call.text(0).get(range))
                .unwrap_or_default(),
        ))
    })
    .taking(Literal::Pattern),
    method("findAll", &[Str, Str], List, find_all)
        .taking(Literal::Pattern)
        .typed(list_of_strings),
    method("findAll", &[Str, Str, Int], List, find_all)
        .taking(Literal::Pattern)
        .typed(list_of_strings),
];

/// A literal was built with the program. A computed one is built once for each evaluation.
fn pattern<'c>(call: &mut Call<'_, 'c>) -> Result<Cow<'c, Arc<Pattern>>, EvalError> {
    if let Some(literal) = call.pattern {
        return Ok(Cow::Borrowed(literal));
    }
    let source = call.text(1);
    if let Some(known) = call.patterns.get(source) {
        return Ok(Cow::Owned(Arc::clone(known)));
    }
    let built = Arc::new(Pattern::compile(source, call.budget)?);
    call.patterns.insert(source, Arc::clone(&built));
    Ok(Cow::Owned(built))
}

/// As in Go, an empty match directly after another match does not count.
fn find_all<'a>(call: &mut Call<'a, '_>) -> Outcome<'a> {
    let (pattern, text) = (pattern(call)?, call.text(0));
    let most = usize::try_from(call.int_or(2, -1)).unwrap_or(usize::MAX);
    let (mut found, mut start, mut last_end) = (Vec::new(), 0, None);
    while found.len() < most
        && start <= text.len()
        && let Some(range) = pattern.find(text, start, call.budget)?
    {
        start = range.end + usize::from(range.is_empty());
        if last_end.replace(range.end) != Some(range.end) {
            found.extend(text.get(range).map(Value::Str));
        }
    }
    call.new_list(found.len(), found)
}
