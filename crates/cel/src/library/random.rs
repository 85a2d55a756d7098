//! kardinal's repeatable choices: the same seed gives the same result there and here.

use sha2::{Digest, Sha256};

use super::overload::{Call, Outcome, Overload, function};
use crate::types::Kind::{Int, Str};
use crate::{EvalError, Value};

pub(super) const OVERLOADS: &[Overload] = &[
    function("random.seededInt", &[Int, Int, Str], Int, seeded_int),
    function("random.seededString", &[Int, Str], Str, seeded_string),
];

fn digest(call: &mut Call<'_, '_>, index: usize) -> Result<[u8; 32], EvalError> {
    call.budget.charge(200 + 2 * call.text(index).len())?;
    Ok(Sha256::digest(call.text(index)).into())
}

fn big_endian(bytes: &[u8]) -> u64 {
    bytes
        .iter()
        .fold(0, |number, byte| number << 8 | u64::from(*byte))
}

fn seeded_int<'a>(call: &mut Call<'a, '_>) -> Outcome<'a> {
    let (least, end) = (call.int(0), call.int(1));
    if least >= end {
        return Err(EvalError::new(
            "random.seededInt needs a minimum below its maximum",
        ));
    }
    let drawn = big_endian(&digest(call, 2)?[..8]) % end.abs_diff(least);
    Ok(Value::Int(least.wrapping_add_unsigned(drawn)))
}

/// Each four bytes of the digest give a character, so the text repeats after eight.
fn seeded_string<'a>(call: &mut Call<'a, '_>) -> Outcome<'a> {
    let length = usize::try_from(call.int(0))
        .ok()
        .filter(|length| *length > 0);
    let length =
        length.ok_or_else(|| EvalError::new("random.seededString needs a length above zero"))?;
    call.budget.charge(length.saturating_mul(2))?;
    let digest = digest(call, 1)?;
    let characters = digest
        .chunks(4)
        .filter_map(|word| char::from_digit((big_endian(word) % 36) as u32, 36));
    call.new_string(&characters.cycle().take(length).collect::<String>())
}
