//! Digests of JSON. Histories store them, so how they are computed must never change.

use sha2::{Digest as _, Sha256};

use tidegate_cel::Value;

/// SHA-256 over a tagged, length-prefixed form of JSON, in which a null field
/// equals a missing one.
#[derive(Default)]
pub(super) struct Digest(Sha256);

impl Digest {
    pub(super) fn text(&mut self, text: &str) {
        self.tagged(b"s", (text.len() as u64).to_be_bytes());
        self.0.update(text);
    }

    /// The first 128 bits, in hex.
    pub(super) fn finish(self) -> String {
        hex::encode(&self.0.finalize()[..16])
    }

    fn tagged(&mut self, tag: &[u8], bytes: [u8; 8]) {
        self.0.update(tag);
        self.0.update(bytes);
    }

    pub(super) fn fields<'a>(&mut self, fields: impl Iterator<Item = &'a (Value<'a>, Value<'a>)>) {
        self.0.update(b"{");
        for (key, value) in fields.filter(|(_, value)| !value.is_null()) {
            self.value(*key);
            self.value(*value);
        }
        self.0.update(b"}");
    }

    pub(super) fn value(&mut self, value: Value) {
        match value {
            Value::Bool(flag) => self.0.update(if flag { b"t" } else { b"f" }),
            Value::Int(number) => self.tagged(b"i", number.to_be_bytes()),
            Value::Uint(number) => self.tagged(b"u", number.to_be_bytes()),
            Value::Double(number) => self.tagged(b"d", number.to_be_bytes()),
            Value::Str(text) => self.text(text),
            Value::Map(fields) => self.fields(fields.iter()),
            Value::List(items) => {
                self.tagged(b"[", (items.len() as u64).to_be_bytes());
                items.iter().for_each(|item| self.value(*item));
            }
            _ => self.0.update(b"n"),
        }
    }
}
