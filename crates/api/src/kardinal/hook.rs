//! NotificationHook: posts a namespace's promotion events to a URL.

use jiff::Timestamp;
use kube::CustomResource;
use serde::{Deserialize, Serialize};

use super::fields::NamespacedRef;
use crate::shape::{Invalid, Shape, Warnings, http_url, require};

#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[cfg_attr(not(test), kube(schema = "disabled"))]
#[kube(
    group = "kardinal.io",
    version = "v1alpha1",
    kind = "NotificationHook",
    namespaced,
    category = "tidegate",
    status = "NotificationHookStatus",
    doc = "Posts events about this namespace's promotions to a URL, as JSON.",
    printcolumn = r#"{"name":"Last event","type":"string","jsonPath":".status.lastEvent"}"#,
    printcolumn = r#"{"name":"Failure","type":"string","jsonPath":".status.failureMessage"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
)]
#[serde(rename_all = "camelCase")]
pub struct NotificationHookSpec {
    /// Where events go.
    pub webhook: HookTarget,
    /// The name of the one Pipeline to report on. All in the namespace when absent.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub pipeline_selector: String,
    /// The events to report.
    pub events: Vec<HookEvent>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct HookTarget {
    /// The address, unless the Secret holds it.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub url: String,
    /// The Authorization header. Whoever can view this object can read it, so prefer secretRef.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub authorization_header: String,
    /// A Secret in this namespace with the keys url, authorizationHeader or both.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub secret_ref: Option<NamespacedRef>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub enum HookEvent {
    #[serde(rename = "Bundle.Verified")]
    BundleVerified,
    #[serde(rename = "Bundle.Failed")]
    BundleFailed,
    #[serde(rename = "PolicyGate.Blocked")]
    GateBlocked,
    #[serde(rename = "PromotionStep.Failed")]
    StepFailed,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct NotificationHookStatus {
    /// The last event that it tried to deliver.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_event: Option<HookEvent>,
    /// When a delivery last succeeded.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_sent_at: Option<Timestamp>,
    /// Why the last delivery failed.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub failure_message: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct UnsentEvent {
    /// What happened.
    pub event: HookEvent,
    /// The same, in words.
    pub message: String,
    /// When it happened.
    pub timestamp: Timestamp,
}

impl NotificationHookSpec {
    pub fn wants(&self, event: HookEvent, pipeline: &str) -> bool {
        let selector = &self.pipeline_selector;
        self.events.contains(&event) && (selector.is_empty() || selector == pipeline)
    }
}

impl Shape for NotificationHook {
    fn check(&self) -> Result<Warnings, Invalid> {
        let target = &self.spec.webhook;
        require(
            !self.spec.events.is_empty(),
            "spec.events",
            "must list an event",
        )?;
        if let Some(secret) = &target.secret_ref {
            secret.check_secret(self.metadata.namespace.as_deref(), "spec.webhook.secretRef")?;
        }
        if target.secret_ref.is_none() || !target.url.is_empty() {
            http_url(&target.url, "spec.webhook.url")?;
        }
        let exposed = "spec.webhook.authorizationHeader is readable by every viewer; use spec.webhook.secretRef";
        Ok(Vec::from_iter(
            (!target.authorization_header.is_empty()).then(|| exposed.into()),
        ))
    }
}
