//! Types and checks that several of Keptn's kinds share.

use serde::{Deserialize, Serialize};

use crate::names;
use crate::shape::{Invalid, require};

pub type Strings = std::collections::BTreeMap<String, String>;

/// Refuses text that cannot be the name of a `kind`.
pub(super) fn reference(name: &str, kind: &str, field: &str) -> Result<(), Invalid> {
    let reason = format_args!("{name:?} cannot name a {kind}");
    require(names::is_dns_subdomain(name), field, reason)
}

/// An http or https address. An error does not repeat it, since it may hold a password.
pub(super) fn web_address(text: &str, field: &str) -> Result<url::Url, Invalid> {
    (url::Url::parse(text).ok())
        .filter(|url| matches!(url.scheme(), "http" | "https"))
        .ok_or_else(|| Invalid::new(field, "must be an http or https URL"))
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct WorkloadRef {
    /// The workload's name, without the app's.
    pub name: String,
    /// Its version.
    pub version: String,
}
