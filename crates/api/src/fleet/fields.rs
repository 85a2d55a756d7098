//! Schemas, deserializers and checks that several of Fleet's kinds share.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, LabelSelector};
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value};

use crate::shape::{Invalid, require};
use crate::{names, selector};

/// Reads conditions whose writer may have left out the transition time, as Fleet's may.
pub(super) fn conditions<'de, D: Deserializer<'de>>(reader: D) -> Result<Vec<Condition>, D::Error> {
    let complete = |mut fields: Map<String, Value>| {
        (fields.entry("lastTransitionTime")).or_insert("1970-01-01T00:00:00Z".into());
        crate::decode::<Condition>(Value::Object(fields)).map_err(serde::de::Error::custom)
    };
    Vec::deserialize(reader)?
        .into_iter()
        .map(complete)
        .collect()
}

/// Checks that the name of a Bundle or a Cluster can be a label of each BundleDeployment.
pub(super) fn check_name(name: Option<&str>) -> Result<(), Invalid> {
    let fits = name.is_none_or(|name| name.is_empty() || names::is_label_value(name));
    require(
        fits,
        "metadata.name",
        "must be a label value, of at most 63 characters",
    )
}

/// Whether the labels match. An absent selector matches nothing, and an empty one everything.
pub fn selects(selector: Option<&LabelSelector>, labels: &BTreeMap<String, String>) -> bool {
    selector.is_some() && selector::matches(selector, |key| labels.get(key).map(String::as_str))
}
