//! Who sends a change.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use tidegate_api::keys;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct User {
    #[serde(rename = "username")]
    pub name: String,
    #[serde(default)]
    pub groups: Vec<String>,
}

impl User {
    /// With the groups that the API server adds to an impersonated user's.
    pub fn new(name: String, mut groups: Vec<String>) -> Self {
        let account = name.strip_prefix("system:serviceaccount:");
        if let Some((namespace, _)) = account.and_then(|account| account.split_once(':'))
            && groups.is_empty()
        {
            groups.push("system:serviceaccounts".to_owned());
            groups.push(format!("system:serviceaccounts:{namespace}"));
        }
        if !groups.iter().any(|group| group == "system:authenticated") {
            groups.push("system:authenticated".to_owned());
        }
        Self { name, groups }
    }

    /// Whoever last changed the spec of the object with these annotations, as admission stamped it.
    pub fn author_of(annotations: &BTreeMap<String, String>) -> Option<Self> {
        Self::from_stamp(annotations.get(keys::CHANGED_BY)?)
    }

    pub(crate) fn from_stamp(stamp: &str) -> Option<Self> {
        serde_json::from_str(stamp).ok()
    }

    /// The value of [`keys::CHANGED_BY`] that names this user.
    pub fn stamp(&self) -> String {
        serde_json::json!(self).to_string()
    }
}
