//! The one deserializer of typed objects. It reads a JSON tree, and can say which field was wrong
//! or unknown.
//!
//! Wrapping serde_json in serde_path_to_error and serde_ignored does the same, but compiles some
//! fifteen functions for each of our hundreds of structs. Here the generic code only notes which
//! node it is at, and that node's path is looked up afterwards.

use std::borrow::Borrow;
use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::ptr;

use serde::de::value::{BorrowedStrDeserializer, MapAccessDeserializer};
use serde::de::{
    self, DeserializeOwned, DeserializeSeed, Error as _, Expected, Unexpected, Visitor,
};
use serde_json::{Error, Value};

/// Reads a typed object, and names the field that is wrong. Unknown fields are ignored.
///
/// Use this and not `serde_json::from_value` or a typed `kube::Api`: each other deserializer
/// compiles the type's whole tree again.
pub fn decode<K: DeserializeOwned>(json: impl Borrow<Value>) -> Result<K, Error> {
    let decoder = Decoder::new(json.borrow());
    decoder.decode().map_err(|error| decoder.with_path(error))
}

/// Reads one tree, and remembers what it met there.
pub(crate) struct Decoder<'de> {
    root: &'de Value,
    /// The node being read, and so after an error the one to blame.
    current: Cell<&'de Value>,
    /// The addresses of the nodes that no field took.
    ignored: RefCell<HashSet<*const Value>>,
}

impl<'de> Decoder<'de> {
    pub(crate) fn new(root: &'de Value) -> Self {
        Self {
            root,
            current: Cell::new(root),
            ignored: RefCell::default(),
        }
    }

    /// `inline(never)` lets every crate link to a copy that a crate below it has compiled.
    #[inline(never)]
    pub(crate) fn decode<K: DeserializeOwned>(&self) -> Result<K, Error> {
        K::deserialize(self.enter(self.root))
    }

    /// The path of the field at which [`Self::decode`] failed. It is empty for the root.
    pub(crate) fn error_path(&self) -> String {
        self.find(&|_, node| ptr::eq(node, self.current.get()))
            .unwrap_or_default()
    }

    /// The path of the first unknown field that `is_allowed` does not let through.
    pub(crate) fn unknown_field(&self, is_allowed: fn(&str) -> bool) -> Option<String> {
        let ignored = RefCell::borrow(&self.ignored);
        self.find(&|path, node| ignored.contains(&ptr::from_ref(node)) && !is_allowed(path))
    }

    fn with_path(&self, error: Error) -> Error {
        match self.error_path().as_str() {
            "" => error,
            path => Error::custom(format_args!("{path}: {error}")),
        }
    }

    fn find(&self, is_wanted: &dyn Fn(&str, &Value) -> bool) -> Option<String> {
        let mut path = String::new();
        search(self.root, &mut path, is_wanted).then_some(path)
    }

    fn enter<'a>(&'a self, value: &'de Value) -> Node<'a, 'de> {
        self.current.set(value);
        Node {
            decoder: self,
            value,
        }
    }
}

/// Searches depth first. On success `path` is that of the node found.
fn search(node: &Value, path: &mut String, is_wanted: &dyn Fn(&str, &Value) -> bool) -> bool {
    if is_wanted(path, node) {
        return true;
    }
    let length = path.len();
    let mut search_child = |segment: [&str; 3], child| {
        path.truncate(length);
        path.extend(segment);
        search(child, path, is_wanted)
    };
    let dot = if length == 0 { "" } else { "." };
    match node {
        Value::Object(fields) => fields
            .iter()
            .any(|(key, child)| search_child([dot, key, ""], child)),
        Value::Array(items) => (items.iter().enumerate())
            .any(|(index, child)| search_child(["[", &index.to_string(), "]"], child)),
        _ => false,
    }
}

#[derive(Clone, Copy)]
struct Node<'a, 'de> {
    decoder: &'a Decoder<'de>,
    value: &'de Value,
}

impl<'a, 'de> Node<'a, 'de> {
    fn fields(self, expected: &dyn Expected) -> Result<Fields<'a, 'de>, Error> {
        let fields = self
            .value
            .as_object()
            .ok_or_else(|| self.invalid_type(expected))?;
        Ok(Fields {
            parent: self,
            rest: fields.iter(),
            value: self.value,
        })
    }

    fn invalid_type(self, expected: &dyn Expected) -> Error {
        let found = match self.value {
            Value::Null => Unexpected::Unit,
            Value::Bool(flag) => Unexpected::Bool(*flag),
            Value::Number(number) => match number.as_i64() {
                Some(whole) => Unexpected::Signed(whole),
                None => Unexpected::Float(number.as_f64().unwrap_or_default()),
            },
            Value::String(text) => Unexpected::Str(text),
            Value::Array(_) => Unexpected::Seq,
            Value::Object(_) => Unexpected::Map,
        };
        Error::invalid_type(found, expected)
    }

    /// Makes this the node being read again, after one of its children.
    fn resume(self) {
        self.decoder.current.set(self.value);
    }
}

/// Leaves values that have no children to serde_json.
macro_rules! scalars {
    ($($method:ident)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
            de::Deserializer::$method(self.value, visitor)
        }
    )*};
}

impl<'de> de::Deserializer<'de> for Node<'_, 'de> {
    type Error = Error;

    scalars! {
        deserialize_bool deserialize_char deserialize_str deserialize_string deserialize_identifier
        deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64 deserialize_f32 deserialize_f64
        deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64 deserialize_unit
    }

    serde::forward_to_deserialize_any! { bytes byte_buf unit_struct tuple tuple_struct }

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.value {
            Value::Null => visitor.visit_unit(),
            Value::Bool(flag) => visitor.visit_bool(*flag),
            Value::Number(number) => de::Deserializer::deserialize_any(number, visitor),
            Value::String(text) => visitor.visit_borrowed_str(text),
            Value::Array(_) => self.deserialize_seq(visitor),
            Value::Object(_) => self.deserialize_map(visitor),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.value {
            Value::Null => visitor.visit_none(),
            _ => visitor.visit_some(self),
        }
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let Value::Array(all) = self.value else {
            return Err(self.invalid_type(&visitor));
        };
        let mut items = Items {
            parent: self,
            rest: all.iter(),
        };
        let read = visitor.visit_seq(&mut items)?;
        self.resume();
        match items.rest.len() {
            0 => Ok(read),
            _ => Err(Error::invalid_length(all.len(), &"fewer elements in array")),
        }
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let fields = self.fields(&visitor)?;
        visitor.visit_map(fields)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.deserialize_map(visitor)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        match self.value {
            Value::String(name) => visitor.visit_enum(BorrowedStrDeserializer::new(name)),
            Value::Object(fields) if fields.len() != 1 => Err(Error::invalid_value(
                Unexpected::Map,
                &"map with a single key",
            )),
            _ => visitor.visit_enum(MapAccessDeserializer::new(self.fields(&"string or map")?)),
        }
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.decoder.ignored.borrow_mut().insert(self.value);
        visitor.visit_unit()
    }
}

struct Items<'a, 'de> {
    parent: Node<'a, 'de>,
    rest: std::slice::Iter<'de, Value>,
}

impl<'de> de::SeqAccess<'de> for Items<'_, 'de> {
    type Error = Error;

    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Error> {
        let Some(item) = self.rest.next() else {
            self.parent.resume();
            return Ok(None);
        };
        seed.deserialize(self.parent.decoder.enter(item)).map(Some)
    }

    fn size_hint(&self) -> Option<usize> {
        Some(self.rest.len())
    }
}

struct Fields<'a, 'de> {
    parent: Node<'a, 'de>,
    rest: serde_json::map::Iter<'de>,
    /// The value of the key that was read last.
    value: &'de Value,
}

impl<'de> Fields<'_, 'de> {
    /// Moves to the next field, which takes the blame if its name is refused.
    fn advance(&mut self) -> Option<&'de str> {
        self.parent.resume();
        let (key, value) = self.rest.next()?;
        self.value = self.parent.decoder.enter(value).value;
        Some(key)
    }
}

impl<'de> de::MapAccess<'de> for Fields<'_, 'de> {
    type Error = Error;

    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Error> {
        let Some(key) = self.advance() else {
            return Ok(None);
        };
        let key = seed.deserialize(BorrowedStrDeserializer::<Error>::new(key))?;
        self.parent.resume();
        Ok(Some(key))
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Error> {
        seed.deserialize(self.parent.decoder.enter(self.value))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use serde::Deserialize;
    use serde_json::json;

    use super::*;

    #[derive(Debug, Default, PartialEq, Deserialize)]
    #[serde(default)]
    struct Spec {
        #[serde(alias = "title")]
        name: Option<String>,
        ports: Vec<Port>,
        pair: (u8, f64),
        sources: BTreeMap<String, Source>,
        free: Value,
    }

    #[derive(Debug, PartialEq, Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Port {
        number: u16,
    }

    #[derive(Debug, PartialEq, Deserialize)]
    enum Source {
        Local,
        Remote(Port),
    }

    #[test]
    fn it_reads_what_serde_json_reads() {
        let json = json!({
            "name": null,
            "ports": [{"number": 80}],
            "pair": [1, 2],
            "sources": {"a": "Local", "b": {"Remote": {"number": 1}}},
            "free": {"list": [null, true, -1, 0.5, u64::MAX, "text"]},
            "other": {},
        });
        let decoder = Decoder::new(&json);
        assert_eq!(
            decoder.decode::<Spec>().unwrap(),
            Spec::deserialize(&json).unwrap()
        );
        assert_eq!(decoder.unknown_field(|_| false).unwrap(), "other");
        assert_eq!(decoder.unknown_field(|path| path == "other"), None);
    }

    #[test]
    fn an_error_has_serde_jsons_words_and_the_path_of_its_field() {
        for (json, path) in [
            (json!(1), ""),
            (json!({"name": "a", "title": "b"}), ""),
            (json!({"name": 1}), "name"),
            (json!({"ports": {}}), "ports"),
            (json!({"ports": [{"number": 1}, {}]}), "ports[1]"),
            (json!({"ports": [null]}), "ports[0]"),
            (json!({"ports": [{"number": -1}]}), "ports[0].number"),
            (json!({"ports": [{"nmber": 1}]}), "ports[0].nmber"),
            (json!({"pair": [1]}), "pair"),
            (json!({"pair": [1, 2, 3]}), "pair"),
            (json!({"sources": {"a": "Local", "b": "Lost"}}), "sources.b"),
            (json!({"sources": {"a": {}}}), "sources.a"),
            (
                json!({"sources": {"a": {"Remote": {"number": ""}}}}),
                "sources.a.Remote.number",
            ),
        ] {
            let decoder = Decoder::new(&json);
            let error = decoder.decode::<Spec>().unwrap_err().to_string();
            assert_eq!(error, Spec::deserialize(&json).unwrap_err().to_string());
            assert_eq!(decoder.error_path(), path, "{json}");
        }
    }
}
