//! App: a git path or an image, and where and when to deliver it.

use jiff::Timestamp;
use kube::CustomResource;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::fields::{OperationKind, secret_name};
use super::git::GitSource;
use super::image::{ImageSource, is_digest, is_image_version};
use super::status::AppStatus;
use crate::names;
use crate::shape::{Invalid, Shape, Warnings, http_url, ignored, require};

const MAX_NOTE_BYTES: usize = 256;

#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[cfg_attr(not(test), kube(schema = "disabled"))]
#[kube(
    group = "cd.wardn.space",
    version = "v1alpha1",
    kind = "App",
    namespaced,
    category = "tidegate",
    status = "AppStatus",
    doc = "Keeps a namespace in step with a git path or an image, as far as the gates allow.",
    printcolumn = r#"{"name":"Sync","type":"string","jsonPath":".status.syncStatus"}"#,
    printcolumn = r#"{"name":"Health","type":"string","jsonPath":".status.healthStatus"}"#,
    printcolumn = r#"{"name":"Reason","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].reason"}"#,
    printcolumn = r#"{"name":"Revision","type":"string","priority":1,"jsonPath":".status.revision"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
)]
#[serde(rename_all = "camelCase")]
pub struct AppSpec {
    /// What to deliver.
    pub source: Source,
    /// Where to deliver it.
    pub destination: Destination,
    /// What happens without an operation. Nothing, when absent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sync_policy: Option<SyncPolicy>,
    /// Stops every write. The status is still kept.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub freeze: bool,
    /// What to tell Slack.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub notifications: Option<Notifications>,
    /// Lets the git host announce a push.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub webhook: Option<Webhook>,
    /// One action, carried out once.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub operation: Option<Operation>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Source {
    /// Git or Image. HelmChart and Catalog are refused.
    #[serde(rename = "type")]
    pub type_: SourceType,
    /// For the type Git.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub git: Option<GitSource>,
    /// For the type Image.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub image: Option<ImageSource>,
    /// Refused.
    #[cfg_attr(test, schemars(schema_with = "crate::schema::untyped"))]
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub helm_chart: Value,
    /// Refused.
    #[cfg_attr(test, schemars(schema_with = "crate::schema::untyped"))]
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub catalog: Value,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub enum SourceType {
    #[default]
    Git,
    Image,
    HelmChart,
    Catalog,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Destination {
    /// The namespace of the objects that name none.
    pub namespace: String,
    /// A Secret beside the App that holds a kubeconfig. This cluster when absent.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub cluster: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct SyncPolicy {
    /// Deliver each change of the source.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub automated: bool,
    /// Delete the objects that leave the source.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub prune: bool,
    /// Undo changes made in the cluster. It needs automated.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub self_heal: bool,
    /// Hold new content until an Approve operation.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub requires_approval: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Notifications {
    /// Where messages go.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub slack: Option<Slack>,
    /// Tell of each delivery.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub on_sync_success: bool,
    /// Tell of each new failure.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub on_sync_failure: bool,
    /// Tell when the App turns Degraded.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub on_health_degraded: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Slack {
    /// The incoming webhook. Whoever can read the App can read it, so prefer secretRef.
    #[serde(rename = "webhookURL")]
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub webhook_url: String,
    /// A Secret beside the App that holds the incoming webhook under the key url.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub secret_ref: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Webhook {
    /// Accept signed deliveries at /webhook/apps/NAMESPACE/NAME.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub enabled: bool,
    /// A Secret beside the App that holds the signing secret under the key secret.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub secret_ref: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Operation {
    /// What to do.
    pub kind: OperationKind,
    /// When it was asked for. Without an id, this tells one operation from the next.
    pub initiated_at: Timestamp,
    /// Tells one operation from the next.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub id: String,
    /// For Rollback: a commit, or an image's tag.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub revision: String,
    /// For Deploy: the image's tag.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub tag: String,
    /// For Approve: the status.objectHash that was reviewed.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub object_hash: String,
    /// Only report what would happen.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub dry_run: bool,
    /// Who asks, in their own words.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub triggered_by: String,
    /// Why. Events and Slack messages repeat it.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message: String,
}

impl AppSpec {
    pub fn policy(&self) -> SyncPolicy {
        self.sync_policy.unwrap_or_default()
    }
}

impl Shape for App {
    const DORMANT: &'static [&'static str] = &[
        "spec.syncPolicy.selfHeal",
        "spec.source.image.workload.replicas",
    ];

    fn check(&self) -> Result<Warnings, Invalid> {
        let spec = &self.spec;
        let name = self.metadata.name.as_deref().unwrap_or_default();
        spec.source.check(name)?;
        let mut warnings = Warnings::new();
        require(
            names::is_dns_label(&spec.destination.namespace),
            "spec.destination.namespace",
            "must be the name of a namespace",
        )?;
        secret_name(&spec.destination.cluster, "spec.destination.cluster")?;
        if let Some(notifications) = &spec.notifications {
            notifications.check()?;
        }
        if let Some(webhook) = spec.webhook.as_ref().filter(|webhook| webhook.enabled) {
            warnings.extend(webhook.check(spec)?);
        }
        if let Some(operation) = &spec.operation {
            let checked = operation.check(spec.source.type_);
            warnings.extend(checked.map_err(|error| error.under("spec.operation"))?);
        }
        Ok(warnings)
    }

    fn ignored_fields(&self) -> Vec<Invalid> {
        let (policy, notifications) = (self.spec.policy(), self.spec.notifications.as_ref());
        let has_slack = notifications.map(|notifications| notifications.slack.is_some());
        let has_occasion = notifications.is_some_and(|notifications| {
            notifications.on_sync_success
                || notifications.on_sync_failure
                || notifications.on_health_degraded
        });
        let table = [
            (
                policy.self_heal && !policy.automated,
                "syncPolicy.selfHeal",
                " without automated",
            ),
            (
                has_occasion && has_slack == Some(false),
                "notifications",
                " without slack",
            ),
            (
                !has_occasion && has_slack == Some(true),
                "notifications.slack",
                " without onSyncSuccess, onSyncFailure or onHealthDegraded",
            ),
        ];
        let mut fields = ignored("spec", &table);
        fields.extend((self.spec.source.image.iter()).flat_map(|image| image.ignored_fields()));
        fields
    }
}

impl Source {
    fn check(&self, app: &str) -> Result<(), Invalid> {
        let advice = "is not supported; keep the chart in git, and use the type Git";
        require(self.helm_chart.is_null(), "spec.source.helmChart", advice)?;
        let reason = "is not supported";
        require(self.catalog.is_null(), "spec.source.catalog", reason)?;
        match (self.type_, &self.git, &self.image) {
            (SourceType::Git, Some(git), None) => {
                git.check().map_err(|error| error.under("spec.source.git"))
            }
            (SourceType::Image, None, Some(image)) => {
                require(
                    names::is_dns_label(app) && app.starts_with(char::is_alphabetic),
                    "metadata.name",
                    "names a Service, so it must start with a letter and have no dot and at most 63 characters",
                )?;
                image
                    .check()
                    .map_err(|error| error.under("spec.source.image"))
            }
            (type_ @ (SourceType::HelmChart | SourceType::Catalog), ..) => Err(Invalid::new(
                "spec.source.type",
                format!("{type_:?} is not supported; use Git or Image"),
            )),
            _ => Err(Invalid::new(
                "spec.source",
                "must have the one of git and image that its type names",
            )),
        }
    }
}

impl Notifications {
    fn check(&self) -> Result<(), Invalid> {
        let Some(slack) = &self.slack else {
            return Ok(());
        };
        require(
            slack.webhook_url.is_empty() != slack.secret_ref.is_empty(),
            "spec.notifications.slack",
            "must have one of webhookURL and secretRef",
        )?;
        secret_name(&slack.secret_ref, "spec.notifications.slack.secretRef")?;
        if !slack.webhook_url.is_empty() {
            http_url(&slack.webhook_url, "spec.notifications.slack.webhookURL")?;
        }
        Ok(())
    }
}

impl Webhook {
    fn check(&self, spec: &AppSpec) -> Result<Warnings, Invalid> {
        secret_name(&self.secret_ref, "spec.webhook.secretRef")?;
        let mut warnings = Warnings::new();
        if self.secret_ref.is_empty() {
            warnings.push("spec.webhook has no secretRef, so deliveries must be signed with the controller's --scm-webhook-secret".into());
        }
        if !spec.policy().automated {
            warnings.push(
                "spec.webhook only refreshes the status, since spec.syncPolicy.automated is off"
                    .into(),
            );
        }
        Ok(warnings)
    }
}

impl Operation {
    /// Identifies the operation among those of its App.
    pub fn key(&self) -> String {
        match self.id.as_str() {
            "" => format!("{:?}@{}", self.kind, self.initiated_at),
            id => id.into(),
        }
    }

    fn check(&self, source: SourceType) -> Result<Option<String>, Invalid> {
        use OperationKind::{Approve, Deploy, Rollback};
        for (field, text, kind) in [
            ("revision", &self.revision, Rollback),
            ("tag", &self.tag, Deploy),
            ("objectHash", &self.object_hash, Approve),
        ] {
            let reason = format_args!("is only for the kind {kind:?}");
            require(text.is_empty() || self.kind == kind, field, reason)?;
        }
        for (field, text) in [("id", &self.id), ("triggeredBy", &self.triggered_by)] {
            let reason = format_args!("must be at most {MAX_NOTE_BYTES} bytes");
            require(text.len() <= MAX_NOTE_BYTES, field, reason)?;
        }
        match (self.kind, source) {
            (Deploy, SourceType::Git) => Err(Invalid::new(
                "kind",
                "Deploy is only for an Image source; use Sync",
            )),
            (Deploy, _) => require(is_image_version(&self.tag), "tag", "must be an image's tag"),
            (Rollback, SourceType::Git) => require(
                (4..=64).contains(&self.revision.len())
                    && self.revision.bytes().all(|byte| byte.is_ascii_hexdigit()),
                "revision",
                "must be a commit's hash",
            ),
            (Rollback, _) => require(
                is_image_version(&self.revision),
                "revision",
                "must be an image's tag",
            ),
            (Approve, _) if self.dry_run => {
                Err(Invalid::new("dryRun", "is not for the kind Approve"))
            }
            (Approve, _) if self.object_hash.is_empty() => {
                return Ok(Some("spec.operation has no objectHash, so it approves whatever is held when the controller reads it".into()));
            }
            (Approve, _) => require(
                is_digest(&self.object_hash),
                "objectHash",
                "must be a whole status.objectHash",
            ),
            _ => Ok(()),
        }?;
        Ok(None)
    }
}
