//! The kinds of `fleet.cattle.io/v1alpha1`.

mod bundle;
mod cluster;
mod content;
mod deployment;
pub mod labels;
mod options;
mod source;
mod summary;
mod target;

mod git_repo;
pub use git_repo::*;

mod helm_op;
mod image_scan;
pub use helm_op::*;
pub use image_scan::*;

mod registration;
pub use registration::*;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use schemars::{Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value};

pub use bundle::*;
pub use cluster::*;
pub use content::*;
pub use deployment::*;
pub use options::*;
pub use source::*;
pub use summary::*;
pub use target::*;

use super::is_default;
use super::{Checker, checker};

pub const MODULE: &str = "fleet";
pub const GROUP: &str = "fleet.cattle.io";
pub const API_VERSION: &str = "fleet.cattle.io/v1alpha1";

pub(super) fn checker_of(group: &str, kind: &str) -> Option<Checker> {
    checker::<Bundle>(group, kind)
        .or_else(|| checker::<GitRepo>(group, kind))
        .or_else(|| checker::<GitRepoRestriction>(group, kind))
        .or_else(|| checker::<Cluster>(group, kind))
        .or_else(|| checker::<HelmApp>(group, kind))
        .or_else(|| checker::<HelmOp>(group, kind))
        .or_else(|| checker::<ImageScan>(group, kind))
        .or_else(|| checker::<ClusterGroup>(group, kind))
        .or_else(|| checker::<ClusterRegistration>(group, kind))
        .or_else(|| checker::<ClusterRegistrationToken>(group, kind))
        .or_else(|| checker::<BundleNamespaceMapping>(group, kind))
}

/// The schema of a map that holds anything.
fn free_map(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})
}

/// Reads conditions whose writer may have left out the transition time, as Fleet's may.
fn conditions<'de, D: Deserializer<'de>>(reader: D) -> Result<Vec<Condition>, D::Error> {
    let complete = |mut fields: Map<String, Value>| {
        (fields.entry("lastTransitionTime")).or_insert("1970-01-01T00:00:00Z".into());
        Condition::deserialize(Value::Object(fields)).map_err(serde::de::Error::custom)
    };
    Vec::deserialize(reader)?
        .into_iter()
        .map(complete)
        .collect()
}

#[cfg(test)]
mod tests;
