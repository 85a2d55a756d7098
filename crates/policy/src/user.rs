//! Who sends a change.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use tidegate_api::{fleet, keys, kindling, wardn};
use tidegate_cel::{Arena, Value};

use crate::exemption::is_own_group;
use crate::release::{self, Request};
use crate::settings::Settings;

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

/// Whether this kind orders deliveries that Tidegate carries out under its own name, and so needs
/// [`keys::CHANGED_BY`].
pub(crate) fn records_author(group: &str, kind: &str) -> bool {
    matches!(
        (group, kind),
        (fleet::GROUP, "Bundle" | "GitRepo" | "HelmApp" | "HelmOp")
            | (kindling::GROUP, "DevStagingEnvironment" | "CIRunnerPool")
            | (wardn::GROUP, "App")
    )
}

/// The request as gates should see it: a delivery that this install's controller or Fleet agent
/// applies is its author's.
pub fn attribute<'a>(request: Request<'a>, settings: &Settings, arena: &'a Arena) -> Request<'a> {
    // The controller's Jobs and Pods carry annotations that tenants choose.
    let is_controllers = request.user == settings.controller_user
        && !request.is("batch", "Job")
        && !request.is("", "Pod");
    // The writer of these is checked against their stamps, or for the verb `assign`.
    let needs_writer = || {
        is_own_group(request.group)
            || records_author(request.group, request.kind)
            || request.is("", "Namespace")
    };
    let is_delivered = (is_controllers || settings.is_local_agent(request.user))
        && release::annotation(request.object, keys::OWNER).is_some()
        && !needs_writer();
    let stamp = is_delivered.then(|| release::annotation(request.object, keys::CHANGED_BY));
    let Some(author) = stamp.flatten().and_then(User::from_stamp) else {
        return request;
    };
    let groups = author
        .groups
        .iter()
        .map(|group| Value::Str(arena.alloc_str(group)));
    request.sent_by(
        arena,
        arena.alloc_str(&author.name),
        Value::list(arena, groups),
    )
}
