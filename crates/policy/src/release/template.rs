//! Compares and digests pod templates, leaving out what tools add on their own.

use sha2::{Digest as _, Sha256};

use tidegate_cel::Value;

type Field<'a> = (Value<'a>, Value<'a>);

/// `kubectl rollout restart` and its equivalent in Argo CD write this.
const RESTARTED_AT: &str = "kubectl.kubernetes.io/restartedAt";

/// Labels that controllers add to their copies of a template.
const GENERATED_LABELS: [&str; 6] = [
    "pod-template-hash",
    "rollouts-pod-template-hash",
    "controller-uid",
    "job-name",
    "batch.kubernetes.io/controller-uid",
    "batch.kubernetes.io/job-name",
];

fn metadata<'a>(
    template: Value<'a>,
    map: &str,
    ignored: &'static [&str],
) -> impl Iterator<Item = &'a Field<'a>> + use<'a> {
    let entries = template.at(&["metadata", map]).entries().iter();
    entries.filter(|(key, _)| !key.as_str().is_some_and(|key| ignored.contains(&key)))
}

/// Every label counts here, even a generated one: changing any starts a rollout.
pub(super) fn same<'a>(a: Value<'a>, b: Value<'a>) -> bool {
    let annotations = |template| metadata(template, "annotations", &[RESTARTED_AT]);
    let labels = |template| metadata(template, "labels", &[]);
    annotations(a).eq(annotations(b)) && labels(a).eq(labels(b)) && a.get("spec") == b.get("spec")
}

/// SHA-256 over a tagged, length-prefixed form of JSON, in which a null field
/// equals a missing one.
#[derive(Default)]
pub(super) struct Digest(Sha256);

impl Digest {
    pub(super) fn template(&mut self, template: Value) {
        self.fields(metadata(template, "labels", &GENERATED_LABELS));
        self.fields(metadata(template, "annotations", &[RESTARTED_AT]));
        self.value(template.get("spec"));
    }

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

    fn fields<'a>(&mut self, fields: impl Iterator<Item = &'a Field<'a>>) {
        self.0.update(b"{");
        for (key, value) in fields.filter(|(_, value)| !value.is_null()) {
            self.value(*key);
            self.value(*value);
        }
        self.0.update(b"}");
    }

    fn value(&mut self, value: Value) {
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
