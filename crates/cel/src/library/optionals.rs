//! Making and opening optionals. The methods that skip an argument are macros.

use super::overload::{Call, Outcome, Overload, function, method};
use crate::types::Kind::{Any, List, Optional};
use crate::{EvalError, Type, Value};

pub(super) const OVERLOADS: &[Overload] = &[
    function("optional.none", &[], Optional, |_| {
        Ok(Value::Optional(None))
    }),
    function("optional.of", &[Any], Optional, |call| {
        call.new_optional(Some(call.args[0]))
    })
    .typed(wrapped),
    function("optional.ofNonZeroValue", &[Any], Optional, |call| {
        let zero = is_zero(call.args[0].plain(call.arena, call.budget)?);
        call.new_optional((!zero).then_some(call.args[0]))
    })
    .typed(wrapped),
    method("value", &[Optional], Any, |call| match call.args[0] {
        Value::Optional(Some(value)) => Ok(*value),
        _ => Err(EvalError::new(
            "the optional is empty: test it with hasValue(), or use orValue()",
        )),
    })
    .typed(Type::item),
    method("first", &[List], Optional, |call| {
        Ok(Value::Optional(call.items(0).first()))
    })
    .typed(wrapped_item),
    method("last", &[List], Optional, |call| {
        Ok(Value::Optional(call.items(0).last()))
    })
    .typed(wrapped_item),
    function("optional.unwrap", &[List], List, unwrap_all),
    method("unwrapOpt", &[List], List, unwrap_all),
    function("omit", &[], Any, |_| Ok(Value::Omitted)),
];

fn wrapped(ty: &Type) -> Type {
    Type::optional(ty.clone())
}

fn wrapped_item(list: &Type) -> Type {
    Type::optional(list.item())
}

fn is_zero(value: Value<'_>) -> bool {
    match value {
        Value::Null | Value::Bool(false) | Value::Int(0) | Value::Uint(0) | Value::Str("") => true,
        Value::Bytes([]) | Value::List([]) | Value::Map([]) => true,
        Value::Double(number) => number == 0.0,
        Value::Duration(length) => length.is_zero(),
        _ => false,
    }
}

fn unwrap_all<'a>(call: &mut Call<'a, '_>) -> Outcome<'a> {
    let items = call.items(0);
    call.budget.charge(items.len())?;
    if let Some(other) = items.iter().find(|item| item.kind() != Optional) {
        return Err(EvalError::new(format!(
            "expected a list of optionals, found {}",
            other.kind()
        )));
    }
    let contents = items.iter().filter_map(|item| match item {
        Value::Optional(content) => content.copied(),
        _ => None,
    });
    call.new_list(items.len(), contents)
}
