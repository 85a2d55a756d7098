//! Values, borrowed from an arena or from the text that they were parsed from.

use std::fmt;
use std::net::IpAddr;

use ipnet::IpNet;
use jiff::SignedDuration;

use super::compare::key_order;
use super::error::Excerpt;
use super::quantity::Quantity;
use super::types::Kind;
use super::{Budget, EvalError, compare};

/// Holds everything that one request parses and computes, and frees it at once.
pub type Arena = bumpalo::Bump;

/// Up to this many keys, a scan beats a binary search: most keys differ in length.
const SCANNED_KEYS: usize = 24;

/// A CEL value, and the project's borrowed view of JSON.
#[derive(Clone, Copy, Default)]
// A whole word for the tag keeps every copy aligned, which makes it much faster.
#[repr(u64)]
pub enum Value<'a> {
    #[default]
    Null,
    Bool(bool),
    Int(i64),
    Uint(u64),
    Double(f64),
    Str(&'a str),
    Bytes(&'a [u8]),
    List(&'a [Value<'a>]),
    /// Sorted by key, without repeats. [`Value::object`] builds one.
    Map(&'a [(Value<'a>, Value<'a>)]),
    /// Time since the Unix epoch: CEL's range ends a day after `jiff::Timestamp`'s.
    Timestamp(SignedDuration),
    Duration(SignedDuration),
    Host(&'a dyn Host),
    Optional(Option<&'a Value<'a>>),
    Type(Kind),
    Quantity(&'a Quantity),
    /// Text that is known to be a URL.
    Url(&'a str),
    Ip(&'a IpAddr),
    Cidr(&'a IpNet),
    /// Text that is known to be a semantic version.
    Semver(&'a str),
    /// The name of one of Kubernetes' string formats.
    Format(&'static str),
    /// Text that is known to be an image's reference.
    Image(&'a str),
    /// What `omit()` gives: a list or map literal leaves it out.
    Omitted,
}

/// An object whose fields are computed when read.
pub trait Host {
    /// Reads a field. With `None`, `has()` and `in` are false and a plain read fails with [`Host::missing`].
    fn field<'a>(&'a self, name: &str, arena: &'a Arena) -> Result<Option<Value<'a>>, EvalError>;

    /// The fields, for `size()`, comprehensions, equality and printing.
    fn keys(&self) -> Vec<&str>;

    fn missing(&self, name: &str) -> EvalError {
        EvalError::new(format!("no such key: {}", Excerpt(name)))
    }

    /// Runs a method that the declarations give this object.
    fn call<'a>(&'a self, method: &str, _args: &[Value<'a>]) -> Result<Value<'a>, EvalError> {
        Err(EvalError::new(format!("no such method: {method}")))
    }

    /// Answers `isSigned`, or with a predicate's type `attestations`. Only the root is asked.
    fn image<'a>(&'a self, _: ImageQuestion<'a>, _: &'a Arena) -> Result<Value<'a>, EvalError> {
        Err(ImageQuestion::unanswerable())
    }
}

#[derive(Clone, Copy)]
pub struct ImageQuestion<'a> {
    /// A valid reference.
    pub image: &'a str,
    pub trust: &'a str,
    pub predicate_type: Option<&'a str>,
}

impl ImageQuestion<'_> {
    pub(super) fn unanswerable() -> EvalError {
        EvalError::new("only a gate can ask who signed an image")
    }
}

impl<'a> Value<'a> {
    /// A map with string keys. Of a repeated key, the last value stays.
    pub fn object(
        arena: &'a Arena,
        fields: impl IntoIterator<Item = (&'a str, Value<'a>)>,
    ) -> Self {
        let entries = fields
            .into_iter()
            .map(|(key, value)| (Value::Str(key), value));
        Self::map(bumpalo::collections::Vec::from_iter_in(entries, arena).into_bump_slice_mut())
    }

    /// Sorts the entries into a map. Of a repeated key, the last value stays.
    pub(super) fn map(entries: &'a mut [(Value<'a>, Value<'a>)]) -> Self {
        if entries.is_sorted_by(|a, b| key_order(&a.0, &b.0).is_lt()) {
            return Value::Map(entries);
        }
        entries.sort_by(|a, b| key_order(&a.0, &b.0));
        let mut last = 0;
        for next in 1..entries.len() {
            last += usize::from(key_order(&entries[last].0, &entries[next].0).is_ne());
            entries[last] = entries[next];
        }
        Value::Map(&entries[..=last])
    }

    pub fn list(arena: &'a Arena, items: impl IntoIterator<Item = Value<'a>>) -> Self {
        Value::List(bumpalo::collections::Vec::from_iter_in(items, arena).into_bump_slice())
    }

    pub fn timestamp(at: jiff::Timestamp) -> Self {
        Value::Timestamp(at.as_duration())
    }

    /// The value under `key`: `Null` when it is absent or this is no map.
    pub fn get(self, key: &str) -> Self {
        find_field(self.entries(), key).copied().unwrap_or_default()
    }

    /// [`Value::get`] along a path.
    pub fn at(self, path: &[&str]) -> Self {
        path.iter().fold(self, |value, key| value.get(key))
    }

    /// A list's items, and none for any other value.
    pub fn items(self) -> &'a [Value<'a>] {
        match self {
            Value::List(items) => items,
            _ => &[],
        }
    }

    /// A map's entries, and none for any other value.
    pub fn entries(self) -> &'a [(Value<'a>, Value<'a>)] {
        match self {
            Value::Map(entries) => entries,
            _ => &[],
        }
    }

    pub fn as_str(self) -> Option<&'a str> {
        match self {
            Value::Str(text) => Some(text),
            _ => None,
        }
    }

    pub fn as_bool(self) -> Option<bool> {
        match self {
            Value::Bool(flag) => Some(flag),
            _ => None,
        }
    }

    pub fn as_i64(self) -> Option<i64> {
        match self {
            Value::Int(number) => Some(number),
            _ => None,
        }
    }

    pub fn is_null(self) -> bool {
        matches!(self, Value::Null)
    }

    #[inline]
    pub(super) fn kind(&self) -> Kind {
        match self {
            Value::Null | Value::Omitted => Kind::Null,
            Value::Bool(_) => Kind::Bool,
            Value::Int(_) => Kind::Int,
            Value::Uint(_) => Kind::Uint,
            Value::Double(_) => Kind::Double,
            Value::Str(_) => Kind::Str,
            Value::Bytes(_) => Kind::Bytes,
            Value::List(_) => Kind::List,
            Value::Map(_) | Value::Host(_) => Kind::Map,
            Value::Timestamp(_) => Kind::Timestamp,
            Value::Duration(_) => Kind::Duration,
            Value::Optional(_) => Kind::Optional,
            Value::Type(_) => Kind::Type,
            Value::Quantity(_) => Kind::Quantity,
            Value::Url(_) => Kind::Url,
            Value::Ip(_) => Kind::Ip,
            Value::Cidr(_) => Kind::Cidr,
            Value::Semver(_) => Kind::Semver,
            Value::Format(_) => Kind::Format,
            Value::Image(_) => Kind::Image,
        }
    }

    /// The bytes of text that the value holds directly.
    #[inline]
    pub(super) fn text_length(&self) -> usize {
        match self {
            Value::Str(text) | Value::Url(text) | Value::Semver(text) | Value::Image(text) => {
                text.len()
            }
            Value::Bytes(bytes) => bytes.len(),
            _ => 0,
        }
    }

    pub(super) fn optional(arena: &'a Arena, content: Option<Self>) -> Self {
        Value::Optional(content.map(|value| &*arena.alloc(value)))
    }

    /// Charges for printing the value, whose parts may be shared many times over.
    pub(super) fn charge_for_printing(
        self,
        arena: &'a Arena,
        budget: &mut Budget,
    ) -> Result<(), EvalError> {
        self.charge_for_printing_at(0, arena, budget)
    }

    fn charge_for_printing_at(
        self,
        depth: usize,
        arena: &'a Arena,
        budget: &mut Budget,
    ) -> Result<(), EvalError> {
        budget.charge(10 + self.text_length() / 2)?;
        if depth > compare::MAX_VALUE_DEPTH {
            return Err(compare::too_deep());
        }
        match self.plain(arena, budget)? {
            Value::Timestamp(_) | Value::Duration(_) => {
                budget.changes_after(|| SignedDuration::ZERO);
                budget.charge(30)
            }
            Value::Quantity(_) | Value::Ip(_) | Value::Cidr(_) => budget.charge(30),
            Value::Optional(Some(value)) => value.charge_for_printing_at(depth + 1, arena, budget),
            Value::List(items) => items
                .iter()
                .try_for_each(|item| item.charge_for_printing_at(depth + 1, arena, budget)),
            Value::Map(entries) => entries
                .iter()
                .flat_map(|(key, value)| [key, value])
                .try_for_each(|part| part.charge_for_printing_at(depth + 1, arena, budget)),
            _ => Ok(()),
        }
    }

    /// Turns a host into the map of its fields, one level deep.
    pub(super) fn plain(self, arena: &'a Arena, budget: &mut Budget) -> Result<Self, EvalError> {
        let Value::Host(host) = self else {
            return Ok(self);
        };
        let keys = host.keys();
        budget.charge(1 + keys.len() * HOST_READ)?;
        let mut fields = Vec::with_capacity(keys.len());
        for key in keys {
            fields.extend(host.field(key, arena)?.map(|value| (key, value)));
        }
        Ok(Value::object(arena, fields))
    }
}

/// The cost of reading one field of a host.
pub(super) const HOST_READ: usize = 50;

#[inline]
pub(super) fn find_field<'a>(
    entries: &'a [(Value<'a>, Value<'a>)],
    name: &str,
) -> Option<&'a Value<'a>> {
    if entries.len() > SCANNED_KEYS {
        return find_key(entries, &Value::Str(name));
    }
    let entry = entries.iter().find(
        |(key, _)| matches!(key, Value::Str(key) if same_name(key.as_bytes(), name.as_bytes())),
    );
    entry.map(|(_, value)| value)
}

/// Most names are short, and two overlapping words compare those without a call to memcmp.
#[inline]
fn same_name(a: &[u8], b: &[u8]) -> bool {
    a.len() == b.len()
        && match a.len() {
            4..=8 => {
                a.first_chunk::<4>() == b.first_chunk() && a.last_chunk::<4>() == b.last_chunk()
            }
            9..=16 => {
                a.first_chunk::<8>() == b.first_chunk() && a.last_chunk::<8>() == b.last_chunk()
            }
            _ => a == b,
        }
}

pub(super) fn find_key<'a>(
    entries: &'a [(Value<'a>, Value<'a>)],
    key: &Value<'_>,
) -> Option<&'a Value<'a>> {
    let index = entries
        .binary_search_by(|entry| key_order(&entry.0, key))
        .ok()?;
    Some(&entries[index].1)
}

/// CEL equality, at any cost. Values that cannot be read are unequal.
impl PartialEq for Value<'_> {
    fn eq(&self, other: &Self) -> bool {
        compare::equal(*self, *other, &Arena::new(), &mut Budget::new(u64::MAX)).unwrap_or(false)
    }
}

impl fmt::Debug for Value<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match serde_json::to_string(self) {
            Ok(json) => f.write_str(&json),
            Err(error) => write!(f, "<{error}>"),
        }
    }
}
