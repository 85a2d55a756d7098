//! The advice at the end of a compile error.

use crate::Type;
use crate::types::Kind;

/// Longer words are not compared, since comparing is quadratic.
const MAX_WORD: usize = 64;

/// The candidate that `word` most likely stands for, if any is near.
pub(crate) fn nearest<'c>(
    word: &str,
    candidates: impl IntoIterator<Item = &'c str>,
) -> Option<&'c str> {
    let word = Some(word.to_lowercase()).filter(|word| word.len() <= MAX_WORD)?;
    candidates
        .into_iter()
        .filter(|candidate| candidate.len() <= MAX_WORD)
        .filter_map(|candidate| {
            let lower = candidate.to_lowercase();
            let distance = strsim::osa_distance(&word, &lower);
            let part = word.len() >= 3 && lower.contains(&word);
            (part || distance <= word.len().max(3) / 3).then_some((distance, candidate))
        })
        .min()
        .map(|(_, candidate)| candidate)
}

/// The nearest candidate, or else all of them.
pub(super) fn choices<'c>(word: &str, candidates: impl Iterator<Item = &'c str> + Clone) -> String {
    if let Some(near) = nearest(word, candidates.clone()) {
        return format!("; did you mean {near}?");
    }
    match candidates.collect::<Vec<_>>().join(", ") {
        all if all.is_empty() => all,
        all => format!("; the choices are {all}"),
    }
}

/// How to get a `wanted` from a `found`, when there is a usual way.
pub(super) fn conversion(found: &Type, wanted: Kind) -> String {
    let number = wanted.is_number();
    match found.kind() {
        Kind::Optional => ": unwrap it with .orValue(...), or test it with .hasValue()".into(),
        Kind::Str if number => {
            ": convert the string with double(...), int(...) or quantity(...)".into()
        }
        Kind::Str if wanted == Kind::Bool => {
            ": compare the string with another, such as \"true\"".into()
        }
        Kind::Str
            if matches!(
                wanted,
                Kind::Timestamp | Kind::Duration | Kind::Quantity | Kind::Semver | Kind::Ip
            ) =>
        {
            format!(": convert the string with {wanted}(...)")
        }
        Kind::Map if number && found.field("value").is_some() => {
            ": add .value, and convert that with double(...)".into()
        }
        Kind::Map => match found {
            Type::Struct(fields) => {
                let names: Vec<_> = fields.iter().map(|(name, _)| *name).collect();
                format!(": read one of its fields ({})", names.join(", "))
            }
            _ => String::new(),
        },
        _ => String::new(),
    }
}
