//! JSON to values and back.

use std::fmt;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::de::{DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde::ser::{Error, Serialize, Serializer};

use super::{Arena, Budget, Outline, Value, time};

impl<'a> Value<'a> {
    /// Parses JSON, borrowing every string that has no escape. As in
    /// Kubernetes, a whole number is an `Int` if it fits and else a `Double`.
    pub fn parse_json(text: &'a str, arena: &'a Arena) -> Result<Self, serde_json::Error> {
        let compact = Self::parse_compact(text, &Outline::All, arena);
        compact.map_or_else(|| Self::parse_plainly(text, arena), Ok)
    }

    /// [`Self::parse_json`] without the fast reader, which is tested against this.
    pub fn parse_plainly(text: &'a str, arena: &'a Arena) -> Result<Self, serde_json::Error> {
        let mut json = serde_json::Deserializer::from_str(text);
        let mut builder = Builder {
            arena,
            items: Vec::with_capacity(32),
            entries: Vec::with_capacity(64),
        };
        let value = builder.deserialize(&mut json)?;
        json.end()?;
        Ok(value)
    }

    pub fn from_json(json: &'a serde_json::Value, arena: &'a Arena) -> Self {
        use serde_json::Value as Json;
        match json {
            Json::Null => Value::Null,
            Json::Bool(flag) => Value::Bool(*flag),
            Json::Number(number) => match number.as_i64() {
                Some(whole) => Value::Int(whole),
                None => number.as_f64().map_or(Value::Null, Value::Double),
            },
            Json::String(text) => Value::Str(text),
            Json::Array(items) => {
                Value::list(arena, items.iter().map(|item| Self::from_json(item, arena)))
            }
            Json::Object(fields) => Value::object(
                arena,
                fields
                    .iter()
                    .map(|(key, value)| (key.as_str(), Self::from_json(value, arena))),
            ),
        }
    }
}

/// Unfinished lists and maps wait on two stacks, so that each takes exactly its size from the arena.
struct Builder<'a> {
    arena: &'a Arena,
    items: Vec<Value<'a>>,
    entries: Vec<(Value<'a>, Value<'a>)>,
}

impl<'a> DeserializeSeed<'a> for &mut Builder<'a> {
    type Value = Value<'a>;

    #[inline]
    fn deserialize<D: Deserializer<'a>>(self, json: D) -> Result<Value<'a>, D::Error> {
        json.deserialize_any(self)
    }
}

impl<'a> Visitor<'a> for &mut Builder<'a> {
    type Value = Value<'a>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON value")
    }

    fn visit_unit<E>(self) -> Result<Value<'a>, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, flag: bool) -> Result<Value<'a>, E> {
        Ok(Value::Bool(flag))
    }

    fn visit_i64<E>(self, number: i64) -> Result<Value<'a>, E> {
        Ok(Value::Int(number))
    }

    fn visit_u64<E>(self, number: u64) -> Result<Value<'a>, E> {
        Ok(i64::try_from(number).map_or(Value::Double(number as f64), Value::Int))
    }

    fn visit_f64<E>(self, number: f64) -> Result<Value<'a>, E> {
        Ok(Value::Double(number))
    }

    fn visit_borrowed_str<E>(self, text: &'a str) -> Result<Value<'a>, E> {
        Ok(Value::Str(text))
    }

    fn visit_str<E>(self, text: &str) -> Result<Value<'a>, E> {
        Ok(Value::Str(self.arena.alloc_str(text)))
    }

    fn visit_seq<A: SeqAccess<'a>>(self, mut list: A) -> Result<Value<'a>, A::Error> {
        let start = self.items.len();
        while let Some(item) = list.next_element_seed(&mut *self)? {
            self.items.push(item);
        }
        let items = self.arena.alloc_slice_copy(&self.items[start..]);
        self.items.truncate(start);
        Ok(Value::List(items))
    }

    fn visit_map<A: MapAccess<'a>>(self, mut map: A) -> Result<Value<'a>, A::Error> {
        let start = self.entries.len();
        while let Some(key) = map.next_key_seed(&mut *self)? {
            let value = map.next_value_seed(&mut *self)?;
            self.entries.push((key, value));
        }
        let entries = self.arena.alloc_slice_copy(&self.entries[start..]);
        self.entries.truncate(start);
        Ok(Value::map(entries))
    }
}

/// What JSON lacks is written as a string, the way protobuf does it. An empty optional is `null`.
impl Serialize for Value<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match *self {
            Value::Null | Value::Omitted | Value::Optional(None) => out.serialize_unit(),
            Value::Bool(flag) => out.serialize_bool(flag),
            Value::Int(number) => out.serialize_i64(number),
            Value::Uint(number) => out.serialize_u64(number),
            Value::Double(number) if number.is_nan() => out.serialize_str("NaN"),
            Value::Double(f64::INFINITY) => out.serialize_str("Infinity"),
            Value::Double(f64::NEG_INFINITY) => out.serialize_str("-Infinity"),
            Value::Double(number) => out.serialize_f64(number),
            Value::Str(text)
            | Value::Url(text)
            | Value::Semver(text)
            | Value::Format(text)
            | Value::Image(text) => out.serialize_str(text),
            Value::Type(kind) => out.serialize_str(kind.name()),
            Value::Quantity(quantity) => out.collect_str(quantity),
            Value::Ip(address) => out.collect_str(address),
            Value::Cidr(network) => out.collect_str(network),
            Value::Bytes(bytes) => out.serialize_str(&BASE64_STANDARD.encode(bytes)),
            Value::List(items) => out.collect_seq(items),
            Value::Map(entries) => out.collect_map(entries.iter().map(|(key, value)| (key, value))),
            Value::Timestamp(at) => out.serialize_str(&time::format_timestamp(at)),
            Value::Duration(length) => out.serialize_str(&time::format_duration(length)),
            Value::Optional(Some(value)) => value.serialize(out),
            Value::Host(_) => self
                .plain(&Arena::new(), &mut Budget::new(u64::MAX))
                .map_err(S::Error::custom)?
                .serialize(out),
        }
    }
}
