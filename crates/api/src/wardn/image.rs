//! An App's source that is only an image, and the objects to build around it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::fields::secret_name;
use crate::shape::{Invalid, at_least, ignored, not_blank, require};

const MAX_TAG_LENGTH: usize = 128;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct ImageSource {
    /// The image's name without a tag. Start it with http:// for a registry without TLS.
    pub repository: String,
    /// The tag, which may end in @ and a digest.
    pub tag: String,
    /// Pin, the default, asks no registry. Follow delivers each new digest of the tag.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tag_policy: Option<TagPolicy>,
    /// A Secret beside the App with the login that Follow uses.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub registry_ref: String,
    /// The Secret in the destination that the pods pull with.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub pull_secret_ref: String,
    /// The Deployment and its Service.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub workload: Option<Workload>,
    /// The Ingress.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ingress: Option<Ingress>,
    /// The HorizontalPodAutoscaler.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub autoscaling: Option<Autoscaling>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub enum TagPolicy {
    #[default]
    Pin,
    Follow,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Workload {
    /// The port that the container serves. Without one there is no Service and no probe.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub port: Option<i32>,
    /// How many pods run, unless autoscaling is on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replicas: Option<i32>,
    /// The container's variables.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub env: Vec<EnvVar>,
    /// The container's requests and limits.
    #[cfg_attr(test, schemars(schema_with = "crate::schema::untyped"))]
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub resources: Value,
    /// The readiness probe.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub probe: Option<Probe>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct EnvVar {
    /// The variable's name.
    pub name: String,
    /// Its value.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub value: String,
    /// Or the key of a Secret in the destination.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub secret_ref: Option<SecretKey>,
    /// Refused.
    #[cfg_attr(test, schemars(schema_with = "crate::schema::untyped"))]
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub store: Value,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct SecretKey {
    /// The Secret.
    pub name: String,
    /// The key in it.
    pub key: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Probe {
    /// Have no probe.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub disabled: bool,
    /// The path to get. Without one, the probe only connects.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub path: String,
    /// As in Kubernetes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub initial_delay_seconds: Option<i32>,
    /// As in Kubernetes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub period_seconds: Option<i32>,
    /// As in Kubernetes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failure_threshold: Option<i32>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Ingress {
    /// Have an Ingress.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub enabled: bool,
    /// The host that it serves. Any, when absent.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub host: String,
    /// The prefix that it serves. / when absent.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub path: String,
    /// Its IngressClass.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub class_name: String,
    /// Its annotations.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub annotations: BTreeMap<String, String>,
    /// Serve HTTPS.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tls: Option<IngressTls>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct IngressTls {
    /// The Secret in the destination that holds the certificate.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub secret_name: String,
    /// The certificate's hosts. The Ingress's own when absent.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub hosts: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Autoscaling {
    /// Have a HorizontalPodAutoscaler.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub enabled: bool,
    /// 1 when absent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub min_replicas: Option<i32>,
    /// Required when it is enabled.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_replicas: Option<i32>,
    /// Percent of the CPU request. 80 when neither target is set.
    #[serde(rename = "targetCPUUtilization")]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub target_cpu_utilization: Option<i32>,
    /// Percent of the memory request.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub target_memory_utilization: Option<i32>,
    /// Refused.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub scale_to_zero: bool,
}

impl ImageSource {
    pub fn follows(&self) -> bool {
        self.tag_policy == Some(TagPolicy::Follow)
    }

    pub fn ingress(&self) -> Option<&Ingress> {
        self.ingress.as_ref().filter(|ingress| ingress.enabled)
    }

    pub fn autoscaling(&self) -> Option<&Autoscaling> {
        self.autoscaling
            .as_ref()
            .filter(|autoscaling| autoscaling.enabled)
    }

    pub(super) fn check(&self) -> Result<(), Invalid> {
        let last = self.repository.rsplit('/').next().unwrap_or_default();
        require(
            !last.is_empty() && !last.contains(':') && !self.repository.contains(['@', ' ']),
            "repository",
            "must be an image's name, without a tag, digest or login",
        )?;
        require(is_image_version(&self.tag), "tag", "must be an image's tag")?;
        secret_name(&self.registry_ref, "registryRef")?;
        secret_name(&self.pull_secret_ref, "pullSecretRef")?;
        let workload = self.workload.clone().unwrap_or_default();
        workload.check().map_err(|error| error.under("workload"))?;
        if let Some(ingress) = self.ingress() {
            require(workload.port.is_some(), "ingress", "needs workload.port")?;
            check_absolute_path(&ingress.path, "ingress.path")?;
        }
        if let Some(autoscaling) = &self.autoscaling {
            autoscaling
                .check()
                .map_err(|error| error.under("autoscaling"))?;
        }
        Ok(())
    }

    pub(super) fn ignored_fields(&self) -> Vec<Invalid> {
        let replicas = (self.workload.as_ref()).and_then(|workload| workload.replicas);
        let table = [
            (
                !self.registry_ref.is_empty() && !self.follows(),
                "registryRef",
                " unless tagPolicy is Follow; pods pull with pullSecretRef",
            ),
            (
                replicas.is_some() && self.autoscaling().is_some(),
                "workload.replicas",
                " while autoscaling is enabled; use minReplicas",
            ),
            (
                self.follows() && self.tag.contains('@'),
                "tagPolicy",
                " on a tag with a digest",
            ),
        ];
        ignored("spec.source.image", &table)
    }
}

impl Workload {
    fn check(&self) -> Result<(), Invalid> {
        let is_port = self.port.is_none_or(|port| (1..=65535).contains(&port));
        require(is_port, "port", "must be from 1 to 65535")?;
        at_least(0, self.replicas, "replicas")?;
        for (index, variable) in self.env.iter().enumerate() {
            let field = |name: &str| format!("env[{index}].{name}");
            not_blank(&variable.name, &field("name"))?;
            let advice = "is not supported; use secretRef";
            require(variable.store.is_null(), &field("store"), advice)?;
            let is_single = variable.value.is_empty() || variable.secret_ref.is_none();
            require(is_single, &field("value"), "cannot go with secretRef")?;
        }
        let is_part = |(key, part): (&String, &Value)| {
            matches!(key.as_str(), "requests" | "limits") && part.is_object()
        };
        require(
            self.resources.is_null()
                || (self.resources.as_object())
                    .is_some_and(|resources| resources.iter().all(is_part)),
            "resources",
            "may hold only the maps requests and limits",
        )?;
        if let Some(probe) = self.probe.as_ref().filter(|probe| !probe.disabled) {
            require(self.port.is_some(), "probe", "needs workload.port")?;
            check_absolute_path(&probe.path, "probe.path")?;
            at_least(0, probe.initial_delay_seconds, "probe.initialDelaySeconds")?;
            at_least(1, probe.period_seconds, "probe.periodSeconds")?;
            at_least(1, probe.failure_threshold, "probe.failureThreshold")?;
        }
        Ok(())
    }
}

impl Autoscaling {
    fn check(&self) -> Result<(), Invalid> {
        require(!self.scale_to_zero, "scaleToZero", "is not supported")?;
        if self.enabled {
            require(self.max_replicas.is_some(), "maxReplicas", "is required")?;
            at_least(1, self.min_replicas, "minReplicas")?;
            at_least(
                self.min_replicas.unwrap_or(1),
                self.max_replicas,
                "maxReplicas",
            )?;
            at_least(1, self.target_cpu_utilization, "targetCPUUtilization")?;
            at_least(1, self.target_memory_utilization, "targetMemoryUtilization")?;
        }
        Ok(())
    }
}

fn check_absolute_path(path: &str, field: &str) -> Result<(), Invalid> {
    let holds = path.is_empty() || path.starts_with('/');
    require(holds, field, "must start with /")
}

/// Whether it is `TAG` or `TAG@DIGEST`.
pub(super) fn is_image_version(text: &str) -> bool {
    let (tag, digest) =
        (text.split_once('@')).map_or((text, None), |parts| (parts.0, Some(parts.1)));
    (1..=MAX_TAG_LENGTH).contains(&tag.len())
        && !tag.starts_with(['.', '-'])
        && (tag.chars()).all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
        && digest.is_none_or(is_digest)
}

pub(super) fn is_digest(text: &str) -> bool {
    text.split_once(':').is_some_and(|(method, sum)| {
        matches!((method, sum.len()), ("sha256", 64) | ("sha512", 128))
            && sum.bytes().all(|byte| byte.is_ascii_hexdigit())
    })
}
