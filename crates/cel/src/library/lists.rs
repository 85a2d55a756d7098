//! Lists, lists as sets, and maps.

use std::cmp::Ordering;

use jiff::SignedDuration;

use super::overload::{Call, Outcome, Overload, Run, count, function, method, span, truth, within};
use crate::compare::{self, MAX_VALUE_DEPTH, order, position};
use crate::error::overflow;
use crate::types::Kind::{Any, Bool, Int, List, Map};
use crate::value::HOST_READ;
use crate::{Budget, EvalError, Type, Value, time};

const LIST_SIZE: Run = |call| count(call.items(0).len());

pub(super) const OVERLOADS: &[Overload] = &[
    function("size", &[List], Int, LIST_SIZE),
    method("size", &[List], Int, LIST_SIZE),
    function("size", &[Map], Int, map_size),
    method("size", &[Map], Int, map_size),
    method("merge", &[Map, Map], Map, merge),
    method("indexOf", &[List, Any], Int, |call| {
        let found = position(call.args[1], call.items(0).iter(), call.arena, call.budget)?;
        found.map_or(Ok(Value::Int(-1)), count)
    }),
    method("lastIndexOf", &[List, Any], Int, |call| {
        let found = position(
            call.args[1],
            call.items(0).iter().rev(),
            call.arena,
            call.budget,
        )?;
        found.map_or(Ok(Value::Int(-1)), |from_end| {
            count(call.items(0).len() - 1 - from_end)
        })
    }),
    method("isSorted", &[List], Bool, is_sorted),
    method("min", &[List], Any, |call| {
        extreme(call.items(0), Ordering::Less, call.budget)
    })
    .typed(Type::item),
    method("max", &[List], Any, |call| {
        extreme(call.items(0), Ordering::Greater, call.budget)
    })
    .typed(Type::item),
    method("sum", &[List], Any, sum).typed(Type::item),
    method("slice", &[List, Int, Int], List, |call| {
        Ok(Value::List(
            &call.items(0)[span(call.int(1), call.int(2), call.items(0).len())?],
        ))
    })
    .typed(Type::clone),
    method("reverse", &[List], List, |call| {
        call.new_list(call.items(0).len(), call.items(0).iter().rev().copied())
    })
    .typed(Type::clone),
    method("distinct", &[List], List, distinct).typed(Type::clone),
    method("sort", &[List], List, |call| {
        call.budget.allocate_values(2 * call.items(0).len())?;
        compare::sort(
            call.items(0).iter().map(|item| (*item, *item)).collect(),
            call.arena,
            call.budget,
        )
    })
    .typed(Type::clone),
    method("flatten", &[List], List, flatten),
    method("flatten", &[List, Int], List, flatten),
    function("lists.range", &[Int], List, |call| {
        call.new_list(
            usize::try_from(call.int(0)).unwrap_or_default(),
            (0..call.int(0)).map(Value::Int),
        )
    })
    .typed(|_| Type::list(Type::INT)),
    function("lists.setAtIndex", &[List, Int, Any], List, |call| {
        splice(call, 1)
    }),
    function("lists.insertAtIndex", &[List, Int, Any], List, |call| {
        splice(call, 0)
    }),
    function("lists.removeAtIndex", &[List, Int], List, |call| {
        splice(call, 1)
    }),
    function("sets.contains", &[List, List], Bool, |call| {
        truth(!any_item(call, 1, false, 0)?)
    }),
    function("sets.intersects", &[List, List], Bool, |call| {
        truth(any_item(call, 1, true, 0)?)
    }),
    function("sets.equivalent", &[List, List], Bool, |call| {
        truth(!any_item(call, 1, false, 0)? && !any_item(call, 0, false, 1)?)
    }),
];

fn map_size<'a>(call: &mut Call<'a, '_>) -> Outcome<'a> {
    let Value::Host(host) = call.args[0] else {
        return count(call.args[0].entries().len());
    };
    let size = host.keys().len();
    call.budget.charge(HOST_READ * (1 + size))?;
    count(size)
}

/// The second map's values win.
fn merge<'a>(call: &mut Call<'a, '_>) -> Outcome<'a> {
    let first = call.args[0].plain(call.arena, call.budget)?.entries();
    let second = call.args[1].plain(call.arena, call.budget)?.entries();
    call.budget
        .allocate_values(2 * (first.len() + second.len()))?;
    let entries = call.arena.alloc_slice_copy(&[first, second].concat());
    call.budget
        .sort(entries.iter().map(|(key, _)| key.text_length()))?;
    Ok(Value::map(entries))
}

fn is_sorted<'a>(call: &mut Call<'a, '_>) -> Outcome<'a> {
    for pair in call.items(0).windows(2) {
        if order(pair[0], pair[1], call.budget)?.is_gt() {
            return truth(false);
        }
    }
    truth(true)
}

/// The first item that no other passes in the `wanted` direction.
pub(super) fn extreme<'a>(
    items: &[Value<'a>],
    wanted: Ordering,
    budget: &mut Budget,
) -> Outcome<'a> {
    let (first, rest) = items
        .split_first()
        .ok_or_else(|| EvalError::new("an empty list has no least or greatest item"))?;
    rest.iter().try_fold(*first, |best, item| {
        Ok(if order(*item, best, budget)? == wanted {
            *item
        } else {
            best
        })
    })
}

fn sum<'a>(call: &mut Call<'a, '_>) -> Outcome<'a> {
    let items = call.items(0);
    call.budget.charge(items.len())?;
    let zero = match items.first() {
        Some(Value::Uint(_)) => Value::Uint(0),
        Some(Value::Double(_)) => Value::Double(0.0),
        Some(Value::Duration(_)) => Value::Duration(SignedDuration::ZERO),
        _ => Value::Int(0),
    };
    items
        .iter()
        .try_fold(zero, |total, item| match (total, *item) {
            (Value::Int(a), Value::Int(b)) => a.checked_add(b).map(Value::Int).ok_or_else(overflow),
            (Value::Uint(a), Value::Uint(b)) => {
                a.checked_add(b).map(Value::Uint).ok_or_else(overflow)
            }
            (Value::Double(a), Value::Double(b)) => Ok(Value::Double(a + b)),
            (Value::Duration(a), Value::Duration(b)) => time::duration(a.saturating_add(b)),
            _ => Err(EvalError::new(format!(
                "cannot add {} to a sum of type {}",
                item.kind(),
                total.kind()
            ))),
        })
}

fn distinct<'a>(call: &mut Call<'a, '_>) -> Outcome<'a> {
    let mut kept = Vec::new();
    for item in call.items(0) {
        if position(*item, kept.iter(), call.arena, call.budget)?.is_none() {
            kept.push(*item);
        }
    }
    call.new_list(kept.len(), kept)
}

fn flatten<'a>(call: &mut Call<'a, '_>) -> Outcome<'a> {
    let levels = usize::try_from(call.int_or(1, 1))
        .map_err(|_| EvalError::new("flatten's depth cannot be negative"))?;
    let mut flat = Vec::new();
    let mut open = vec![call.items(0).iter()];
    while let Some(innermost) = open.last_mut() {
        call.budget.allocate_values(1)?;
        match innermost.next() {
            Some(Value::List(_)) if open.len() > MAX_VALUE_DEPTH => return Err(compare::too_deep()),
            Some(Value::List(inner)) if open.len() <= levels => open.push(inner.iter()),
            Some(item) => flat.push(*item),
            None => drop(open.pop()),
        }
    }
    call.new_list(flat.len(), flat)
}

/// Takes `removed` items out at the index, and puts in the third argument if there is one.
fn splice<'a>(call: &mut Call<'a, '_>, removed: usize) -> Outcome<'a> {
    let items = call.items(0);
    let (before, after) = items.split_at(within(call.int(1), items.len(), removed == 0)?);
    let added = call.args.get(2).copied();
    call.new_list(
        items.len() + 1,
        before
            .iter()
            .copied()
            .chain(added)
            .chain(after[removed..].iter().copied()),
    )
}

/// Whether any item of the argument `from` is `present`, or absent, in the argument `among`.
fn any_item(
    call: &mut Call<'_, '_>,
    from: usize,
    present: bool,
    among: usize,
) -> Result<bool, EvalError> {
    for item in call.items(from) {
        call.budget.charge(1)?;
        if position(*item, call.items(among).iter(), call.arena, call.budget)?.is_some() == present
        {
            return Ok(true);
        }
    }
    Ok(false)
}
