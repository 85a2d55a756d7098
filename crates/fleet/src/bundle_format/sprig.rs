//! The Sprig functions that templates may call.
//!
//! Each gives the same result every time, since a value that changed by itself would be rolled
//! out again at every pass. None reads a file, the environment or the network.

use std::collections::HashSet;

use base64::prelude::{BASE64_STANDARD, Engine};
use gtmpl_ng::{Func, FuncError, Value};
use regex::{NoExpand, Regex, RegexBuilder};
use serde_json::{Map, Value as Json, json};
use sha2::{Digest, Sha256};

use super::template_value::{from_json, to_json};

const MAX_ELEMENTS: usize = 4096;
/// The most that a function may build before the engine weighs its result.
const MAX_WORK_BYTES: usize = 8 << 20;
const MAX_REGEX_BYTES: usize = 1 << 20;
const MAX_SUBJECT_BYTES: usize = 4096;

type Outcome<T = Json> = Result<T, Error>;

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error("cannot take ({})", .0.join(", "))]
    ArgumentTypes(Vec<&'static str>),
    #[error("more than the {limit} {unit} allowed")]
    Limit { limit: usize, unit: &'static str },
    #[error("not base64")]
    NotBase64,
    #[error("not text")]
    NotText,
    #[error("out of range")]
    OutOfRange,
    #[error("overflow, or division by zero")]
    Arithmetic,
    #[error("nothing is at {0}")]
    NoSuchIndex(Json),
    #[error(transparent)]
    Regex(#[from] regex::Error),
    /// The template called `fail` with this message.
    #[error("{0}")]
    Fail(String),
}

/// The engine takes plain function pointers, so each name needs one of its own.
macro_rules! functions {
    ($($group:ident: $($name:literal)*;)*) => {
        pub(super) const FUNCTIONS: &[(&str, Func)] = &[$($(($name, |args| call($group, $name, args)),)*)*];
    };
}

functions! {
    strings: "trim" "trimAll" "trimPrefix" "trimSuffix" "upper" "lower" "title" "nospace" "repeat"
        "substr" "trunc" "contains" "hasPrefix" "hasSuffix" "indent" "nindent" "replace" "split"
        "splitList" "b64enc" "b64dec" "sha256sum" "fromJson" "fail";
    patterns: "regexMatch" "regexFind" "regexFindAll" "regexSplit" "regexReplaceAll"
        "regexReplaceAllLiteral";
    values: "default" "empty" "coalesce" "ternary" "all" "any" "quote" "squote" "cat" "toString"
        "toJson" "toRawJson" "toPrettyJson" "index";
    numbers: "int" "int64" "atoi" "add" "add1" "sub" "mul" "div" "mod" "max" "min" "until";
    lists: "list" "first" "last" "rest" "initial" "append" "prepend" "concat" "reverse" "uniq"
        "without" "has" "compact" "join" "sortAlpha";
    maps: "dict" "get" "hasKey" "keys" "values" "pick" "omit" "dig";
}

fn call(
    group: fn(&str, &[Json]) -> Outcome,
    name: &str,
    args: &[Value],
) -> Result<Value, FuncError> {
    let result = group(name, &Vec::from_iter(args.iter().map(to_json)));
    match result
        .and_then(|result| within(elements(&result), MAX_ELEMENTS, "elements").map(|()| result))
    {
        Ok(json) => Ok(from_json(&json)),
        Err(reason) => Err(FuncError::Generic(format!("{name}: {reason}"))),
    }
}

fn strings(name: &str, args: &[Json]) -> Outcome {
    use Json::{Number, String as Text};
    Ok(match (name, args) {
        ("trim", [Text(text)]) => text.trim().into(),
        ("trimAll", [Text(cut), Text(text)]) => {
            let cut: HashSet<_> = cut.chars().collect();
            text.trim_matches(|c| cut.contains(&c)).into()
        }
        ("trimPrefix", [Text(cut), Text(text)]) => text.strip_prefix(cut).unwrap_or(text).into(),
        ("trimSuffix", [Text(cut), Text(text)]) => text.strip_suffix(cut).unwrap_or(text).into(),
        ("upper", [Text(text)]) => text.to_uppercase().into(),
        ("lower", [Text(text)]) => text.to_lowercase().into(),
        ("title", [Text(text)]) => title(text).into(),
        ("nospace", [Text(text)]) => text.replace(char::is_whitespace, "").into(),
        ("repeat", [times @ Number(_), Text(text)]) => {
            fits(count(times), text.len())?;
            text.repeat(count(times)).into()
        }
        ("substr", [start @ Number(_), end @ Number(_), Text(text)]) => {
            let end = usize::try_from(whole(end)).map_or(text.len(), |end| end.min(text.len()));
            part(text, count(start), end)?
        }
        ("trunc", [length @ Number(_), Text(text)]) => {
            let kept = usize::try_from(whole(length).unsigned_abs());
            let kept = kept.map_or(text.len(), |kept| kept.min(text.len()));
            match whole(length) {
                ..0 => part(text, text.len() - kept, text.len())?,
                _ => part(text, 0, kept)?,
            }
        }
        ("contains", [Text(part), Text(text)]) => text.contains(part).into(),
        ("hasPrefix", [Text(part), Text(text)]) => text.starts_with(part).into(),
        ("hasSuffix", [Text(part), Text(text)]) => text.ends_with(part).into(),
        ("indent" | "nindent", [width @ Number(_), Text(text)]) => {
            fits(count(width), text.split('\n').count())?;
            let margin = format!("\n{}", " ".repeat(count(width)));
            let start = &margin[usize::from(name == "indent")..];
            format!("{start}{}", text.replace('\n', &margin)).into()
        }
        ("replace", [Text(old), Text(new), Text(text)]) => {
            fits(text.matches(old).count(), new.len())?;
            text.replace(old, new).into()
        }
        ("splitList", [Text(mark), Text(text)]) => split(text, mark)?.into(),
        ("split", [Text(mark), Text(text)]) => (split(text, mark)?.into_iter().enumerate())
            .map(|(index, part)| (format!("_{index}"), part))
            .collect(),
        ("b64enc", [Text(text)]) => BASE64_STANDARD.encode(text).into(),
        ("b64dec", [Text(text)]) => {
            let bytes = BASE64_STANDARD.decode(text).map_err(|_| Error::NotBase64)?;
            String::from_utf8(bytes).map_err(|_| Error::NotText)?.into()
        }
        ("sha256sum", [Text(text)]) => hex::encode(Sha256::digest(text)).into(),
        ("fromJson", [Text(text)]) => serde_json::from_str(text).unwrap_or_default(),
        ("fail", [Text(reason)]) => return Err(Error::Fail(reason.clone())),
        _ => return misuse(args),
    })
}

fn patterns(name: &str, args: &[Json]) -> Outcome {
    let [Json::String(pattern), Json::String(text), rest @ ..] = args else {
        return misuse(args);
    };
    within(text.len(), MAX_SUBJECT_BYTES, "bytes")?;
    let regex = RegexBuilder::new(pattern)
        .size_limit(MAX_REGEX_BYTES)
        .build();
    let regex: Regex = regex?;
    let at_most = |limit| usize::try_from(whole(limit)).unwrap_or(usize::MAX);
    Ok(match (name, rest) {
        ("regexMatch", []) => regex.is_match(text).into(),
        ("regexFind", []) => regex.find(text).map_or("", |found| found.as_str()).into(),
        ("regexFindAll", [limit]) => (regex.find_iter(text).take(at_most(limit)))
            .map(|found| found.as_str())
            .collect(),
        ("regexSplit", [limit]) => regex.splitn(text, at_most(limit)).collect(),
        ("regexReplaceAll", [Json::String(new)]) => {
            fits(text.len() + 1, new.len())?;
            regex.replace_all(text, new.as_str()).into()
        }
        ("regexReplaceAllLiteral", [Json::String(new)]) => {
            fits(text.len() + 1, new.len())?;
            regex.replace_all(text, NoExpand(new)).into()
        }
        _ => return misuse(args),
    })
}

fn values(name: &str, args: &[Json]) -> Outcome {
    let each = |show: fn(String) -> String| {
        let given = args.iter().filter(|arg| !arg.is_null());
        Json::from(Vec::from_iter(given.map(printed).map(show)).join(" "))
    };
    Ok(match (name, args) {
        ("default", [_, given]) if !is_empty(given) => given.clone(),
        ("default", [fallback] | [fallback, _]) => fallback.clone(),
        ("empty", [value]) => is_empty(value).into(),
        ("coalesce", _) => json!(args.iter().find(|arg| !is_empty(arg))),
        ("ternary", [chosen, _, Json::Bool(true)] | [_, chosen, Json::Bool(false)]) => {
            chosen.clone()
        }
        ("all", _) => (!args.iter().any(is_empty)).into(),
        ("any", _) => (!args.iter().all(is_empty)).into(),
        ("quote", _) => each(|text| Json::from(text).to_string()),
        ("squote", _) => each(|text| format!("'{text}'")),
        ("cat", _) => each(|text| text),
        ("toString", [value]) => printed(value).into(),
        ("toJson" | "toRawJson", [value]) => value.to_string().into(),
        ("toPrettyJson", [value]) => format!("{value:#}").into(),
        // The engine's own refuses a missing key, where Go's leaves it to `default`.
        ("index", [start, keys @ ..]) => {
            let found = keys
                .iter()
                .try_fold(start, |value, key| match (value, key) {
                    (Json::Object(_), Json::String(key)) => Some(&value[key]),
                    (_, key) => value.get(usize::try_from(key.as_u64()?).ok()?),
                });
            let missing = || Error::NoSuchIndex(json!(keys));
            found.ok_or_else(missing)?.clone()
        }
        _ => return misuse(args),
    })
}

fn numbers(name: &str, args: &[Json]) -> Outcome {
    let given = Vec::from_iter(args.iter().map(whole));
    let all = given.iter().copied();
    let result = match (name, &given[..]) {
        ("int" | "int64" | "atoi", &[number]) => Some(number),
        ("add", _) => all.into_iter().try_fold(0, i64::checked_add),
        ("mul", [_, ..]) => all.into_iter().try_fold(1, i64::checked_mul),
        ("add1", &[number]) => number.checked_add(1),
        ("sub", &[left, right]) => left.checked_sub(right),
        ("div", &[left, right]) => left.checked_div(right),
        ("mod", &[left, right]) => left.checked_rem(right),
        ("max", [_, ..]) => all.max(),
        ("min", [_, ..]) => all.min(),
        ("until", &[end]) => {
            let steps = (0..end.saturating_abs()).take(MAX_ELEMENTS + 1);
            return Ok(steps.map(|step| step * end.signum()).collect());
        }
        _ => return misuse(args),
    };
    Ok(result.ok_or(Error::Arithmetic)?.into())
}

fn lists(name: &str, args: &[Json]) -> Outcome {
    use Json::Array as List;
    Ok(match (name, args) {
        ("list", _) => args.into(),
        ("first", [List(items)]) => json!(items.first()),
        ("last", [List(items)]) => json!(items.last()),
        ("rest", [List(items)]) => items.iter().skip(1).cloned().collect(),
        ("initial", [List(items)]) => items[..items.len().saturating_sub(1)].into(),
        ("append", [List(items), item]) => items.iter().chain([item]).cloned().collect(),
        ("prepend", [List(items), item]) => [item].into_iter().chain(items).cloned().collect(),
        ("concat", _) if args.iter().all(Json::is_array) => {
            let parts = args.iter().filter_map(Json::as_array);
            parts.flatten().cloned().collect()
        }
        ("reverse", [List(items)]) => items.iter().rev().cloned().collect(),
        ("uniq", [List(items)]) => {
            let mut seen = HashSet::new();
            let fresh = items.iter().filter(|item| seen.insert(item.to_string()));
            fresh.cloned().collect()
        }
        ("without", [List(items), unwanted @ ..]) => {
            let wanted = items.iter().filter(|item| !unwanted.contains(item));
            wanted.cloned().collect()
        }
        ("has", [item, List(items)]) => items.contains(item).into(),
        ("has", [_, Json::Null]) => false.into(),
        ("compact", [List(items)]) => items
            .iter()
            .filter(|item| !is_empty(item))
            .cloned()
            .collect(),
        ("join", [Json::String(mark), List(items)]) => {
            fits(items.len(), mark.len())?;
            let given = items.iter().filter(|item| !item.is_null());
            Vec::from_iter(given.map(printed)).join(mark).into()
        }
        ("join", [Json::String(_), only @ Json::String(_)]) => only.clone(),
        ("sortAlpha", [List(items)]) => {
            let mut texts = Vec::from_iter(items.iter().map(printed));
            texts.sort();
            texts.into()
        }
        _ => return misuse(args),
    })
}

fn maps(name: &str, args: &[Json]) -> Outcome {
    use Json::{Object, String as Text};
    Ok(match (name, args) {
        ("dict", _) => (args.chunks(2))
            .map(|pair| (printed(&pair[0]), pair.get(1).cloned().unwrap_or("".into())))
            .collect(),
        ("get", [Object(map), Text(key)]) => map.get(key).cloned().unwrap_or("".into()),
        ("hasKey", [Object(map), Text(key)]) => map.contains_key(key).into(),
        ("keys", _) if args.iter().all(Json::is_object) => {
            let all = args.iter().filter_map(Json::as_object);
            all.flat_map(Map::keys).cloned().collect()
        }
        ("values", [Object(map)]) => map.values().cloned().collect(),
        ("pick" | "omit", [Object(map), keys @ ..]) => {
            let mut map = map.clone();
            map.retain(|key, _| keys.iter().any(|wanted| wanted == key) == (name == "pick"));
            map.into()
        }
        ("dig", [keys @ .., fallback, map @ Object(_)]) if !keys.is_empty() => (keys.iter())
            .try_fold(map, |value, key| value.get(key.as_str()?))
            .unwrap_or(fallback)
            .clone(),
        _ => return misuse(args),
    })
}

/// Names the arguments' types only, since their values may be credentials.
fn misuse(args: &[Json]) -> Outcome {
    let types = args.iter().map(|arg| match arg {
        Json::Null => "a missing value",
        Json::Bool(_) => "a boolean",
        Json::Number(_) => "a number",
        Json::String(_) => "text",
        Json::Array(_) => "a list",
        Json::Object(_) => "a map",
    });
    Err(Error::ArgumentTypes(types.collect()))
}

fn within(amount: usize, limit: usize, unit: &'static str) -> Outcome<()> {
    (amount <= limit)
        .then_some(())
        .ok_or(Error::Limit { limit, unit })
}

fn fits(times: usize, bytes: usize) -> Outcome<()> {
    within(times.saturating_mul(bytes), MAX_WORK_BYTES, "bytes")
}

fn elements(value: &Json) -> usize {
    match value {
        Json::Array(items) => items.iter().map(|item| 1 + elements(item)).sum(),
        Json::Object(fields) => fields.values().map(|field| 1 + elements(field)).sum(),
        _ => 0,
    }
}

fn is_empty(value: &Json) -> bool {
    match value {
        Json::Null => true,
        Json::Bool(truth) => !truth,
        Json::Number(number) => number.as_f64() == Some(0.0),
        Json::String(text) => text.is_empty(),
        Json::Array(items) => items.is_empty(),
        Json::Object(fields) => fields.is_empty(),
    }
}

fn printed(value: &Json) -> String {
    from_json(value).to_string()
}

/// As in Sprig, whatever is not a number counts as 0. Unlike there, text is always decimal.
fn whole(value: &Json) -> i64 {
    match value {
        Json::String(text) => (text.trim_end_matches(".0").parse()).unwrap_or_default(),
        Json::Bool(truth) => (*truth).into(),
        _ => (value.as_i64()).unwrap_or_else(|| value.as_f64().unwrap_or_default() as i64),
    }
}

fn count(value: &Json) -> usize {
    whole(value).try_into().unwrap_or_default()
}

fn part(text: &str, start: usize, end: usize) -> Outcome {
    Ok(text.get(start..end).ok_or(Error::OutOfRange)?.into())
}

fn split<'t>(text: &'t str, mark: &str) -> Outcome<Vec<&'t str>> {
    within(text.matches(mark).count(), MAX_ELEMENTS, "elements")?;
    let parts = text.split(mark);
    Ok(parts
        .filter(|part| !mark.is_empty() || !part.is_empty())
        .collect())
}

fn title(text: &str) -> String {
    let mut titled = String::new();
    for c in text.chars() {
        if titled.ends_with(|last: char| last.is_alphanumeric() || last == '_') {
            titled.push(c);
        } else {
            titled.extend(c.to_uppercase());
        }
    }
    titled
}
