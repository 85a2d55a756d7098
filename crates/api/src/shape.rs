//! What the shape checks of all kinds share.

use std::fmt::Display;

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::deserializer::Decoder;

pub(crate) type Warnings = Vec<String>;

/// The field that an error names when it is about the object as a whole.
const ROOT: &str = "object";

/// An error in one field of an object.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{field}: {reason}")]
pub struct Invalid {
    /// The field's path, such as `spec.environments[2].path`.
    pub field: String,
    pub reason: String,
}

impl Invalid {
    pub fn new(field: impl Into<String>, reason: impl Display) -> Self {
        Self {
            field: field.into(),
            reason: reason.to_string(),
        }
    }

    /// The same error, in a value that is the field `parent` of something larger.
    pub fn under(self, parent: &str) -> Self {
        match self.field.as_str() {
            ROOT => Self::new(parent, self.reason),
            field => Self::new(format!("{parent}.{field}"), self.reason),
        }
    }
}

/// A kind with rules beyond those of its schema.
pub trait Shape: DeserializeOwned {
    /// For a kind whose spec may not change, what to do instead.
    const IMMUTABLE: Option<&'static str> = None;

    /// The labels and annotations that [`Shape::check`] reads.
    const KEYS: &'static [&'static str] = &[];

    /// The [ignored fields](Shape::ignored_fields) that only ever earn a warning, since they rest
    /// while a switch is off and work again when it is on.
    const DORMANT: &'static [&'static str] = &[];

    fn check(&self) -> Result<Warnings, Invalid>;

    /// The fields that are set and have no effect. Each is refused when it is newly set or changed,
    /// and otherwise earns a warning, so that a stored object stays editable.
    fn ignored_fields(&self) -> Vec<Invalid> {
        Vec::new()
    }
}

/// The fields of a table that are set, each given with its path below `at` and why it has no effect.
pub(crate) fn ignored(at: &str, table: &[(bool, &str, &str)]) -> Vec<Invalid> {
    let set = table.iter().filter(|(is_set, ..)| *is_set);
    set.map(|(_, field, why)| Invalid::new(format!("{at}.{field}"), format!("has no effect{why}")))
        .collect()
}

/// Whether `old` has the value that `new` has at `path`. An entry may have moved within its list.
fn is_unchanged(new: &Value, old: &Value, path: &str) -> bool {
    if path.is_empty() {
        return new == old;
    }
    let (step, rest) = path.split_once('.').unwrap_or((path, ""));
    let Some((list, index)) = step.trim_end_matches(']').split_once('[') else {
        return is_unchanged(&new[step], &old[step], rest);
    };
    let entry = &new[list][index.parse().unwrap_or(usize::MAX)];
    (crate::json::items(&old[list]).iter()).any(|old| is_unchanged(entry, old, rest))
}

pub(super) fn check<K: Shape>(object: &Value, old: Option<&Value>) -> Result<Warnings, Invalid> {
    let verdict = || {
        let parsed = parse::<K>(object)?;
        let mut warnings = parsed.check()?;
        for ignored in parsed.ignored_fields() {
            let is_stored = old.is_some_and(|old| is_unchanged(object, old, &ignored.field));
            if !is_stored && !K::DORMANT.contains(&ignored.field.as_str()) {
                return Err(ignored);
            }
            warnings.push(ignored.to_string());
        }
        Ok(warnings)
    };
    let Some(old) = old else { return verdict() };

    if without_nulls(&object["spec"]) != without_nulls(&old["spec"]) {
        return match K::IMMUTABLE {
            Some(advice) => Err(Invalid::new("spec", format!("immutable; {advice}"))),
            None => verdict(),
        };
    }
    let same = |map, key| object["metadata"][map][key] == old["metadata"][map][key];
    if (K::KEYS.iter()).all(|&key| same("labels", key) && same("annotations", key)) {
        // However bad a stored object is, its finalizers can be removed.
        return Ok(verdict().unwrap_or_default());
    }
    verdict()
}

/// Reads a typed object, and names the field that is wrong or unknown.
///
/// As in the API server, a null field counts as absent. Unknown fields of `status` are
/// let through, since another controller may have written them.
pub fn parse<K: DeserializeOwned>(object: &Value) -> Result<K, Invalid> {
    let object = without_nulls(object);
    let decoder = Decoder::new(&object);
    let parsed = decoder.decode();
    // A misspelt field explains a missing one, so it is reported first.
    refuse_unknown_fields(&decoder)?;
    parsed.map_err(|error| invalid_field(&decoder, &error))
}

fn refuse_unknown_fields(decoder: &Decoder) -> Result<(), Invalid> {
    let is_allowed =
        |path: &str| matches!(path, "apiVersion" | "kind") || path.starts_with("status.");
    let unknown = decoder.unknown_field(is_allowed);
    unknown.map_or(Ok(()), |field| Err(Invalid::new(field, "unknown field")))
}

fn invalid_field(decoder: &Decoder, error: &serde_json::Error) -> Invalid {
    match decoder.error_path().as_str() {
        "" => Invalid::new(ROOT, error),
        field => Invalid::new(field, error),
    }
}

fn without_nulls(value: &Value) -> Value {
    match value {
        Value::Object(fields) => fields
            .iter()
            .filter(|(_, value)| !value.is_null())
            .map(|(key, value)| (key.clone(), without_nulls(value)))
            .collect(),
        Value::Array(items) => items.iter().map(without_nulls).collect(),
        scalar => scalar.clone(),
    }
}

/// Fails with `reason` unless `holds`.
pub fn require(holds: bool, field: &str, reason: impl Display) -> Result<(), Invalid> {
    if holds {
        Ok(())
    } else {
        Err(Invalid::new(field, reason))
    }
}

pub(crate) fn not_blank(text: &str, field: &str) -> Result<(), Invalid> {
    require(!text.trim().is_empty(), field, "must not be empty")
}

pub(crate) fn at_least(least: i32, number: Option<i32>, field: &str) -> Result<(), Invalid> {
    let holds = number.is_none_or(|number| number >= least);
    require(holds, field, format_args!("must be at least {least}"))
}

/// A required value with two spellings, each given as its field and text.
pub(crate) fn either(first: (&str, &str), second: (&str, &str)) -> Result<(), Invalid> {
    match (first.1, second.1) {
        ("", "") => Err(Invalid::new(
            first.0,
            format!("is required, or {}", second.0),
        )),
        ("", _) | (_, "") => Ok(()),
        (one, other) => require(
            one == other,
            second.0,
            format_args!("disagrees with {}", first.0),
        ),
    }
}

/// Requires an HTTP or HTTPS URL without a password. The error never quotes the URL.
pub(crate) fn http_url(text: &str, field: &str) -> Result<(), Invalid> {
    let url = url::Url::parse(text).ok();
    let url = url.filter(|url| matches!(url.scheme(), "http" | "https"));
    let url = url.ok_or_else(|| Invalid::new(field, "must be an http:// or https:// URL"))?;
    require(
        url.password().is_none(),
        field,
        "must not hold a password; use a secretRef",
    )
}

/// An HTTP or HTTPS URL without a login. The error never quotes the URL.
pub(crate) fn anonymous_url(text: &str, field: &str) -> Result<url::Url, Invalid> {
    let url = (url::Url::parse(text).ok())
        .filter(|url| matches!(url.scheme(), "http" | "https"))
        .ok_or_else(|| Invalid::new(field, "must be an http or https URL"))?;
    let parent = field.rsplit_once('.').map_or(field, |(parent, _)| parent);
    let reason = format!("must not hold credentials; use {parent}.secretRef");
    require(
        url.username().is_empty() && url.password().is_none(),
        field,
        reason,
    )?;
    Ok(url)
}
