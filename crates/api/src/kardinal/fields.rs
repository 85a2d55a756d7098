//! Types that several of kardinal's kinds share.

use serde::{Deserialize, Serialize};

use crate::names;
use crate::shape::{Invalid, require};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Layout {
    Directory,
    Branch,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct NamespacedRef {
    /// The object's name.
    pub name: String,
    /// Its namespace. The Pipeline's when absent.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub namespace: String,
}

impl NamespacedRef {
    /// Refuses a Secret in another namespace, which would be read with the controller's rights.
    pub(super) fn check_secret(&self, own: Option<&str>, field: &str) -> Result<(), Invalid> {
        let Self { name, namespace } = self;
        require(
            names::is_dns_subdomain(name),
            &format!("{field}.name"),
            format_args!("{name:?} cannot name a Secret"),
        )?;
        require(
            namespace.is_empty() || own.is_none_or(|own| own == namespace),
            &format!("{field}.namespace"),
            format_args!("the Secret must be in this object's own namespace, not {namespace:?}"),
        )
    }
}
