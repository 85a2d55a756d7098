//! Base64 and JSON.

use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD};

use super::overload::{Overload, function};
use crate::error::invalid;
use crate::types::Kind::{Any, Bytes, Str};
use crate::{EvalError, Value};

pub(super) const OVERLOADS: &[Overload] = &[
    function("base64.encode", &[Bytes], Str, |call| {
        call.new_string(&BASE64_STANDARD.encode(call.bytes(0)))
    })
    .slow(),
    function("base64.decode", &[Str], Bytes, |call| {
        let text = call.text(0);
        call.budget.allocate(text.len())?;
        let bytes = BASE64_STANDARD_NO_PAD
            .decode(text.trim_end_matches('='))
            .map_err(|_| invalid(text, "base64"))?;
        Ok(Value::Bytes(call.arena.alloc_slice_copy(&bytes)))
    })
    .slow(),
    function("json.marshal", &[Any], Str, |call| {
        call.args[0].charge_for_printing(call.arena, call.budget)?;
        let json = serde_json::to_string(&call.args[0])
            .map_err(|error| EvalError::new(error.to_string()))?;
        call.new_string(&json)
    })
    .slow(),
    function("json.unmarshal", &[Str], Any, |call| {
        // Two bytes of text can become a whole value.
        call.budget.allocate_values(call.text(0).len() / 2)?;
        Value::parse_json(call.text(0), call.arena)
            .map_err(|error| invalid(call.text(0), &format!("JSON: {error}")))
    })
    .slow(),
];
