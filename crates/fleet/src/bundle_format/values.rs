//! Fills in a Bundle's Helm values for one cluster.
//!
//! Each text is a template by itself, so what a cluster's labels hold stays within one value.

use std::collections::hash_map::{Entry, HashMap};
use std::time::{Duration, Instant};

use gtmpl_ng::Context;
use kube::ResourceExt;
use serde_json::{Map, Value, json};
use tidegate_api::fleet::{Cluster, Options};

use super::error::Error;
use super::files;
use super::template::{self, OPENING, Template};
use super::template_value::from_json;

const LABEL_PREFIX: &str = "global.fleet.clusterLabels.";
const MAX_TEMPLATES: usize = 2000;
/// What all the templates may give for one cluster.
const MAX_OUTPUT_BYTES: usize = 512 << 10;
/// A pass over a Bundle's clusters may take this long, and this much more for each.
const BASE_TIME: Duration = Duration::from_secs(10);
const TIME_PER_CLUSTER: Duration = Duration::from_millis(20);

/// Keep one for a pass over a Bundle's clusters: it parses each template once.
#[derive(Default)]
pub(crate) struct Preprocessor {
    templates: HashMap<String, Template>,
    spent: Duration,
    earned: Duration,
}

impl Preprocessor {
    /// An error names the cluster, the field and the cause.
    pub(crate) fn apply(&mut self, options: &mut Options, cluster: &Cluster) -> Result<(), Error> {
        let filled = self.fill(options, cluster);
        filled.map_err(|error| error.under(&format!("cluster {}", cluster.name_any())))
    }

    fn fill(&mut self, options: &mut Options, cluster: &Cluster) -> Result<(), Error> {
        let (helm, started) = (&mut options.helm, Instant::now());
        self.earned += TIME_PER_CLUSTER;
        let mut expander = Expander {
            deadline: started + (BASE_TIME + self.earned).saturating_sub(self.spent),
            templates: &mut self.templates,
            cluster,
            context: None,
            is_on: !helm.disable_pre_process,
            room: MAX_OUTPUT_BYTES,
        };
        helm.values = expander.map(std::mem::take(&mut helm.values), "helm.values")?;
        for (key, text) in std::mem::take(&mut helm.template_values) {
            if expander.is_on {
                let at = format!("helm.templateValues.{key}");
                let value = yaml(&expander.expand(&text, &at)?);
                let value = value.ok_or_else(|| Error::at(at, "its result is not YAML"))?;
                helm.values.insert(key, value);
            }
        }
        self.spent += started.elapsed();
        Ok(())
    }
}

struct Expander<'a> {
    templates: &'a mut HashMap<String, Template>,
    cluster: &'a Cluster,
    /// Made for the first template, since most Bundles have none.
    context: Option<Context>,
    is_on: bool,
    room: usize,
    deadline: Instant,
}

impl Expander<'_> {
    fn map(&mut self, fields: Map<String, Value>, at: &str) -> Result<Map<String, Value>, Error> {
        let each = fields.into_iter().map(|(key, value)| {
            let at = format!("{at}.{key}");
            Ok((self.expand(&key, &at)?, self.value(value, &at)?))
        });
        each.collect()
    }

    fn value(&mut self, value: Value, at: &str) -> Result<Value, Error> {
        match value {
            Value::Object(fields) => self.map(fields, at).map(Value::Object),
            Value::Array(items) => (items.into_iter().enumerate())
                .map(|(index, item)| self.value(item, &format!("{at}[{index}]")))
                .collect(),
            Value::String(text) => Ok(match text.strip_prefix(LABEL_PREFIX) {
                Some(key) => json!(self.cluster.labels().get(key).map_or("", String::as_str)),
                None if self.is_on && text.contains(OPENING) => {
                    let result = self.expand(&text, at)?;
                    if is_bare(&text) {
                        typed(result)
                    } else {
                        result.into()
                    }
                }
                None => text.into(),
            }),
            other => Ok(other),
        }
    }

    fn expand(&mut self, text: &str, at: &str) -> Result<String, Error> {
        if !self.is_on || !text.contains(OPENING) {
            return Ok(text.to_owned());
        }
        if Instant::now() > self.deadline {
            return Err(Error::failed(at, "the Bundle's templates take too long"));
        }
        // The value is not quoted: it may be a password, and the error reaches a status.
        let located = |error: template::Error| Error::at(at, error);
        let is_full = self.templates.len() >= MAX_TEMPLATES;
        let template = match self.templates.entry(text.to_owned()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(_) if is_full => {
                return Err(Error::at(
                    at,
                    format!("more than {MAX_TEMPLATES} templates"),
                ));
            }
            Entry::Vacant(place) => place.insert(Template::parse(text).map_err(located)?),
        };
        let cluster = self.cluster;
        let result = template.render(self.context.get_or_insert_with(|| context(cluster)));
        let result = result.map_err(located)?;
        let left = self.room.checked_sub(result.len());
        self.room = left.ok_or_else(|| Error::at(at, "the templates give more than 512 KiB"))?;
        Ok(result)
    }
}

fn context(cluster: &Cluster) -> Context {
    let mut annotations = cluster.annotations().clone();
    annotations.retain(|key, _| !key.starts_with("kubectl.kubernetes.io/"));
    Context::from(from_json(&json!({
        "ClusterName": cluster.name_any(),
        "ClusterNamespace": cluster.namespace().unwrap_or_default(),
        "ClusterLabels": cluster.labels(),
        "ClusterAnnotations": annotations,
        "ClusterValues": cluster.spec.template_values,
    })))
}

/// Whether YAML would write the template without quotes. Fleet templates the YAML of the values,
/// so only then can a result be anything but text.
fn is_bare(template: &str) -> bool {
    !template.starts_with(|c: char| "[]{}\"'#&*!|>%@`, ".contains(c))
        && !template.ends_with([' ', ':'])
        && !["\n", ": ", " #"]
            .iter()
            .any(|mark| template.contains(mark))
}

/// Text becomes a number only if nothing is lost: `1.10`, `2.0` and `007` stay text.
fn typed(text: String) -> Value {
    let value = match text.trim() {
        "" => Some(Value::Null),
        flow if flow.starts_with(['"', '\'', '[', '{']) => yaml(flow),
        word => (serde_json::from_str::<Value>(word).ok())
            .map(as_stored)
            .filter(|value| serde_json::to_string(value).is_ok_and(|json| json == word)),
    };
    value.unwrap_or(Value::String(text))
}

fn yaml(text: &str) -> Option<Value> {
    files::parse_one("", text.as_bytes()).ok().map(as_stored)
}

/// The API server stores `2.0` as `2`. What differs from its stored form would be written for ever.
fn as_stored(value: Value) -> Value {
    match value {
        Value::Array(items) => items.into_iter().map(as_stored).collect(),
        Value::Object(fields) => fields
            .into_iter()
            .map(|(key, field)| (key, as_stored(field)))
            .collect(),
        other => match other
            .as_f64()
            .filter(|number| other.is_f64() && number.fract() == 0.0)
        {
            Some(whole) if whole.abs() < i64::MAX as f64 => (whole as i64).into(),
            _ => other,
        },
    }
}
