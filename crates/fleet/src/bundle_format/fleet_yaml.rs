//! The file that describes a Bundle.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::LazyLock;

use kube::CustomResourceExt;
use serde::Deserialize;
use serde_json::{Value, json};
use tidegate_api::fleet::{Bundle, BundleSpec, HelmOptions, NamedSelection, Target, merge_values};
use tidegate_api::json::{items, text};
use tidegate_api::{Invalid, names, require};
use tidegate_delivery::inside;

use super::discover::BundleLocation;
use super::error::Error;
use super::files;
use super::paths::join;

/// A Bundle's own schema, with the fields that only a fleet.yaml has.
static SCHEMA: LazyLock<Value> = LazyLock::new(|| {
    let mut schema = spec_schema::<Bundle>();
    let fields = &mut schema["properties"];
    let texts = json!({"type": "object", "additionalProperties": {"type": "string"}});
    fields["name"] = json!({"type": "string"});
    fields["labels"] = texts.clone();
    fields["annotations"] = texts;
    fields["targetCustomizations"] = fields["targets"].clone();
    fields["overrideTargets"] = fields["targetRestrictions"].take();
    fields["resources"] = Value::Null;
    let scan = json!({"type": "object"});
    fields["imageScans"] = json!({"type": "array", "items": scan});
    schema
});

fn spec_schema<K: CustomResourceExt>() -> Value {
    tidegate_api::crd::of::<K>()["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"].take()
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(super) struct FleetYaml {
    pub name: String,
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
    /// Once read, its `targets` end with the customizations, and its values hold the files'.
    #[serde(flatten)]
    pub spec: BundleSpec,
    target_customizations: Vec<Target>,
    pub override_targets: Vec<NamedSelection>,
    pub image_scans: Vec<Value>,
    /// The values files that were read, from the root.
    #[serde(skip)]
    pub values_files: Vec<String>,
    #[serde(skip)]
    pub warnings: Vec<String>,
    /// The fields that have no effect, each with the reason.
    #[serde(skip)]
    pub ignored: Vec<String>,
}

impl FleetYaml {
    pub(super) fn read(root: &Path, location: &BundleLocation) -> Result<Self, Error> {
        let Some(file) = &location.file else {
            return Ok(Self::default());
        };
        let mut document = Value::Object(files::read_map(root, file)?);
        let mut unknown = Vec::new();
        conform(&mut document, &SCHEMA, "", &mut unknown)
            .map_err(|error| Error::at(file, error))?;
        let mut this =
            tidegate_api::decode::<Self>(document).map_err(|error| Error::at(file, error))?;
        this.ignored = unknown;
        let own_targets = this.spec.targets.len();
        this.check().map_err(|error| Error::at(file, error))?;

        let BundleSpec {
            options, targets, ..
        } = &mut this.spec;
        let all = [options]
            .into_iter()
            .chain(targets.iter_mut().map(|target| &mut target.options));
        for options in all {
            let read = inline_values(root, &location.folder, &mut options.helm);
            (this.values_files).extend(read.map_err(|error| error.under(file))?);
        }
        let ignored = this.spec.ignored_fields().into_iter();
        (this.ignored).extend(ignored.map(|field| renamed(&field.to_string(), own_targets)));
        Ok(this)
    }

    /// Runs a Bundle's own checks, with its fields named as the file names them.
    fn check(&mut self) -> Result<(), Invalid> {
        let own = self.spec.targets.len();
        self.spec.targets.append(&mut self.target_customizations);
        let renamed = |message: String| renamed(&message, own);
        let checked = self
            .check_own()
            .and_then(|own| Ok([own, self.spec.check()?].concat()));
        let warnings = checked.map_err(|error| Invalid::new(renamed(error.field), error.reason))?;
        self.warnings.extend(warnings.into_iter().map(renamed));
        for (index, target) in self.spec.targets.iter_mut().enumerate() {
            if target.name.is_empty() {
                target.name = format!("target{index:03}");
            }
        }
        Ok(())
    }

    fn check_own(&self) -> Result<Vec<String>, Invalid> {
        let name = &self.name;
        let is_valid = names::is_label_value(name) && names::is_dns_subdomain(name);
        let reason = format_args!("{name:?} cannot name a Bundle");
        require(name.is_empty() || is_valid, "name", reason)?;
        let mut warnings = Vec::new();
        for (index, target) in self.override_targets.iter().enumerate() {
            warnings.extend(
                target
                    .selection
                    .check(&format!("overrideTargets[{index}]"))?,
            );
        }
        Ok(warnings)
    }
}

/// A message about a Bundle's field, with that named as the file names it. The targets after the first
/// `own` are its customizations.
fn renamed(message: &str, own: usize) -> String {
    let message = message.strip_prefix("spec.").unwrap_or(message);
    let target = (message.strip_prefix("targets[")).and_then(|rest| rest.split_once(']'));
    let index = target.and_then(|parts| parts.0.parse::<usize>().ok()?.checked_sub(own));
    match target.zip(index) {
        Some(((_, rest), index)) => format!("targetCustomizations[{index}]{rest}"),
        None => message.to_owned(),
    }
}

/// Merges `valuesFiles` into `values`, and gives the paths of the files.
fn inline_values(root: &Path, folder: &str, helm: &mut HelmOptions) -> Result<Vec<String>, Error> {
    let mut paths = Vec::new();
    for file in std::mem::take(&mut helm.values_files) {
        let path = inside(&join(folder, &file));
        let path = path.ok_or_else(|| Error::at(&file, "is outside the repository"))?;
        merge_values(&mut helm.values, &files::read_map(root, &path)?);
        paths.push(path);
    }
    Ok(paths)
}

/// Checks types, and drops null and unknown fields. Serde can name neither fault within flattened
/// structs, and a null among Helm's values must stay.
fn conform(
    value: &mut Value,
    schema: &Value,
    at: &str,
    warnings: &mut Vec<String>,
) -> Result<(), Invalid> {
    let wanted = match (text(&schema["type"]), &mut *value) {
        ("object", Value::Object(fields)) => {
            if schema["properties"].is_null() && !schema["additionalProperties"].is_object() {
                return Ok(());
            }
            let path = |key: &str| format!("{at}.{key}").trim_start_matches('.').to_owned();
            let is_selector = !schema["properties"]["matchLabels"].is_null();
            for (key, mut field) in std::mem::take(fields) {
                let schema =
                    (schema["properties"].get(&key)).unwrap_or(&schema["additionalProperties"]);
                if schema.is_null() && is_selector {
                    // Without it the selector might be empty, and so pick everything.
                    let reason = "unknown field; a selector has matchLabels and matchExpressions";
                    return Err(Invalid::new(path(&key), reason));
                } else if schema.is_null() {
                    warnings.push(format!("{}: unknown field", path(&key)));
                } else if !field.is_null() {
                    conform(&mut field, schema, &path(&key), warnings)?;
                    fields.insert(key, field);
                }
            }
            let mut required = items(&schema["required"]).iter().map(text);
            let missing = required.find(|name| !fields.contains_key(*name));
            return missing.map_or(Ok(()), |name| Err(Invalid::new(path(name), "is required")));
        }
        ("array", Value::Array(items)) => {
            return items.iter_mut().enumerate().try_for_each(|(index, item)| {
                conform(item, &schema["items"], &format!("{at}[{index}]"), warnings)
            });
        }
        ("string", Value::String(_)) => match schema["enum"].as_array() {
            Some(choices) if !choices.contains(value) => {
                let choices = Vec::from_iter(choices.iter().filter_map(Value::as_str));
                &format!("one of {}", choices.join(", "))
            }
            _ => return Ok(()),
        },
        // 1.10 has become 1.1 by now.
        ("string", Value::Number(number)) if number.is_f64() => "in quotes",
        ("string", scalar @ (Value::Bool(_) | Value::Number(_))) => {
            *scalar = scalar.to_string().into();
            return conform(scalar, schema, at, warnings);
        }
        ("boolean", Value::Bool(_)) => return Ok(()),
        ("integer" | "", Value::Number(number)) if number.is_i64() => return Ok(()),
        ("", Value::String(_)) => return Ok(()),
        ("object", _) => "a map",
        ("array", _) => "a list",
        ("string", _) => "text",
        ("boolean", _) => "true or false",
        ("integer", _) => "a whole number",
        _ => "a whole number or a percentage",
    };
    Err(Invalid::new(at, format!("must be {wanted}")))
}
