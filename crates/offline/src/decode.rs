//! Reads a manifest as the API server does: checks it against its schema, drops
//! the values that Go cannot tell from absent ones, and fills in defaults.

use std::fmt;

use serde_json::{Map, Value as Json};

use super::defaults;
use super::kinds::{self, did_you_mean, named_type};
use super::zero_values;
use tidegate_api::Invalid;
use tidegate_api::json::drop_nulls;
use tidegate_policy::release::defaults::{drops_zero, keeps_empty_text};
use tidegate_policy::release::quantity;

/// Decodes `object` in place. Gives its unknown fields, which are left in it.
pub(crate) fn decode(object: &mut Json) -> Result<Vec<Invalid>, Invalid> {
    drop_nulls(object);
    let text = |field: &str| object[field].as_str().unwrap_or_default();
    let (api_version, name) = (text("apiVersion"), text("kind"));
    let is_rollout = name == "Rollout" && api_version.starts_with("argoproj.io/");
    let kind = kinds::find(api_version, name)?;
    let mut decoder = Decoder {
        unknown: Vec::new(),
    };
    if let Some(kind) = kind {
        decoder.value(object, &kind.schema, &Path::Root)?;
        return Ok(decoder.unknown);
    }
    // A PodTemplate lends its schemas of metadata and of a template to custom resources.
    let fields = &named_type("io.k8s.api.core.v1.PodTemplate").unwrap_or(&Json::Null)["properties"];
    if let Some(metadata) = object.get_mut("metadata") {
        let path = Path::Field(&Path::Root, "metadata");
        decoder.value(metadata, &fields["metadata"], &path)?;
    }
    // A custom resource gets none of a pod's defaults, so a copy is checked.
    if let Some(template) = object.pointer("/spec/template").filter(|_| is_rollout) {
        let path = Path::Field(&Path::Root, "spec.template");
        decoder.value(&mut template.clone(), &fields["template"], &path)?;
    }
    Ok(decoder.unknown)
}

enum Path<'a> {
    Root,
    Field(&'a Path<'a>, &'a str),
    Key(&'a Path<'a>, &'a str),
    Index(&'a Path<'a>, usize),
}

impl fmt::Display for Path<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Root => out.write_str("object"),
            Self::Field(Self::Root, name) => out.write_str(name),
            Self::Field(parent, name) => write!(out, "{parent}.{name}"),
            Self::Key(parent, key) => write!(out, "{parent}[{key}]"),
            Self::Index(parent, index) => write!(out, "{parent}[{index}]"),
        }
    }
}

impl Path<'_> {
    fn invalid(&self, reason: impl fmt::Display) -> Invalid {
        Invalid::new(self.to_string(), reason)
    }
}

struct Decoder {
    unknown: Vec<Invalid>,
}

impl Decoder {
    fn value(
        &mut self,
        value: &mut Json,
        schema: &'static Json,
        path: &Path,
    ) -> Result<(), Invalid> {
        let (name, schema) = resolve(schema);
        match name {
            "Quantity" => return canonicalize(value, path),
            "IntOrString" if !value.is_string() => return whole_number(value, path),
            "IntOrString" | "RawExtension" => return Ok(()),
            _ => {}
        }
        match (schema["type"].as_str().unwrap_or_default(), value) {
            ("string", Json::String(_)) | ("boolean", Json::Bool(_)) => Ok(()),
            ("integer", value) => whole_number(value, path),
            ("array", Json::Array(items)) => {
                items.iter_mut().enumerate().try_for_each(|(index, item)| {
                    self.value(item, &schema["items"], &Path::Index(path, index))
                })
            }
            ("object", Json::Object(fields)) => match schema["properties"].as_object() {
                Some(known) => self.fields(fields, name, schema, known, path),
                None => fields.iter_mut().try_for_each(|(key, value)| {
                    self.value(
                        value,
                        &schema["additionalProperties"],
                        &Path::Key(path, key),
                    )
                }),
            },
            ("string", value @ (Json::Number(_) | Json::Bool(_))) => Err(path.invalid(format!(
                "must be text, but reads as {value}; put it in quotes"
            ))),
            ("string", value) => Err(type_error("text", value, path)),
            ("boolean", value) => Err(type_error("true or false", value, path)),
            ("array", value) => Err(type_error("a list", value, path)),
            ("object", value) => Err(type_error("a map", value, path)),
            _ => Ok(()),
        }
    }

    fn fields(
        &mut self,
        fields: &mut Map<String, Json>,
        owner: &str,
        schema: &'static Json,
        known: &'static Map<String, Json>,
        path: &Path,
    ) -> Result<(), Invalid> {
        fields.retain(|key, value| {
            let is_required = || {
                schema["required"]
                    .as_array()
                    .is_some_and(|required| required.contains(&key.as_str().into()))
            };
            let is_zero = known
                .get(key)
                .is_some_and(|field| is_zero(owner, key, value, field));
            !is_zero || is_required() || zero_values::is_always_sent(owner, key)
        });
        defaults::fill(owner, fields);
        for (key, value) in fields.iter_mut() {
            let field = Path::Field(path, key);
            match known.get(key) {
                // The server replaces whatever status a manifest has.
                Some(_) if key == "status" && matches!(path, Path::Root) => {}
                Some(schema) => self.value(value, schema, &field)?,
                None => {
                    let hint = did_you_mean(key, known.keys().map(String::as_str));
                    self.unknown
                        .push(field.invalid(format!("unknown field{hint}")));
                }
            }
        }
        zero_values::add(owner, fields);
        Ok(())
    }
}

/// Makes "" of each null in a map of texts, such as a label with no value, as Go's decoder does.
pub(crate) fn empty_null_texts(object: &mut Json) {
    fn walk(value: &mut Json, schema: &'static Json) {
        let (_, schema) = resolve(schema);
        match value {
            Json::Array(items) => (items.iter_mut()).for_each(|item| walk(item, &schema["items"])),
            Json::Object(entries) if schema["additionalProperties"]["type"] == "string" => {
                let nulls = entries.values_mut().filter(|value| value.is_null());
                nulls.for_each(|value| *value = "".into());
            }
            Json::Object(fields) => {
                (fields.iter_mut())
                    .for_each(|(key, field)| walk(field, &schema["properties"][key]));
            }
            _ => {}
        }
    }
    let text = |field: &str| object[field].as_str().unwrap_or_default();
    if let Ok(Some(kind)) = kinds::find(text("apiVersion"), text("kind")) {
        walk(object, &kind.schema);
    }
}

/// The short name and the schema of the type that `schema` stands for.
fn resolve(schema: &'static Json) -> (&'static str, &'static Json) {
    let named = || {
        let name = schema["$ref"].as_str()?.strip_prefix("#/$defs/")?;
        Some((name.rsplit_once('.')?.1, named_type(name)?))
    };
    named().unwrap_or(("", schema))
}

/// Whether Go leaves this value out when it writes the object again.
fn is_zero(owner: &str, key: &str, value: &Json, schema: &Json) -> bool {
    let typed = |name: &str| schema["type"] == name;
    match value {
        Json::Array(items) => items.is_empty() && typed("array"),
        Json::Object(entries) => entries.is_empty() && typed("object"),
        Json::String(text) => text.is_empty() && typed("string") && !keeps_empty_text(owner, key),
        Json::Bool(flag) => !flag && typed("boolean") && drops_zero(owner, key),
        Json::Number(_) => *value == 0 && typed("integer") && drops_zero(owner, key),
        Json::Null => true,
    }
}

fn whole_number(value: &mut Json, path: &Path) -> Result<(), Invalid> {
    match value.as_f64() {
        _ if value.is_i64() => {}
        Some(number) if (number as i64) as f64 == number => *value = (number as i64).into(),
        _ => return Err(type_error("a whole number", value, path)),
    }
    Ok(())
}

fn canonicalize(value: &mut Json, path: &Path) -> Result<(), Invalid> {
    let finest = match path {
        Path::Key(..) => quantity::MILLI,
        _ => quantity::NANO,
    };
    let formatted = match &*value {
        Json::String(text) => quantity::canonical(text, finest),
        other => quantity::canonical(&other.to_string(), finest),
    };
    *value = (formatted
        .ok_or_else(|| type_error("a quantity such as 250m or 512Mi", value, path))?)
    .into();
    Ok(())
}

fn type_error(wanted: &str, found: &Json, path: &Path) -> Invalid {
    let found = match found {
        Json::Array(_) => "a list".to_owned(),
        Json::Object(_) => "a map".to_owned(),
        scalar => format!("{:.60}", scalar.to_string()),
    };
    path.invalid(format!("must be {wanted}, not {found}"))
}
