//! KeptnConfig: the lifecycle's cluster-wide options.

use std::time::Duration;

use kube::CustomResource;
use serde::{Deserialize, Serialize};
use url::Url;

use super::fields::web_address;
use crate::shape::{Invalid, Shape, Warnings, at_least, ignored};
use crate::time::GoDuration;

const GRPC_PORT: u16 = 4317;
const HTTP_PORT: u16 = 4318;
const DEFAULT_DEPLOYMENT_TIMEOUT: Duration = Duration::from_secs(300);

#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[cfg_attr(not(test), kube(schema = "disabled"))]
#[kube(
    group = "options.keptn.sh",
    version = "v1alpha1",
    kind = "KeptnConfig",
    namespaced,
    doc = "Options for the whole cluster. The newest one in Tidegate's namespace or a policy namespace counts."
)]
#[serde(rename_all = "camelCase", default)]
pub struct KeptnConfigSpec {
    /// An OTLP/HTTP collector for spans, as host:port or a URL. Port 4317 stands for 4318.
    #[serde(rename = "OTelCollectorUrl", skip_serializing_if = "String::is_empty")]
    pub otel_collector_url: String,
    /// How long the workloads of an app are gathered before its version starts.
    pub keptn_app_creation_request_timeout_seconds: i32,
    /// Where each Event is also posted as a CloudEvent.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub cloud_events_endpoint: String,
    /// When false, a failed check is a Warning and the version goes on.
    pub block_deployment: bool,
    /// How long a workload's pods may take to become available.
    pub observability_timeout: GoDuration,
    /// Refused: there is no REST API.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub rest_api_enabled: bool,
}

impl Default for KeptnConfigSpec {
    fn default() -> Self {
        Self {
            otel_collector_url: String::new(),
            keptn_app_creation_request_timeout_seconds: 30,
            cloud_events_endpoint: String::new(),
            block_deployment: true,
            observability_timeout: GoDuration("5m".into()),
            rest_api_enabled: false,
        }
    }
}

impl KeptnConfigSpec {
    /// How long workloads may join an automatically discovered app before it is created.
    pub fn app_discovery_timeout(&self) -> Duration {
        Duration::from_secs(
            self.keptn_app_creation_request_timeout_seconds
                .try_into()
                .unwrap_or(0),
        )
    }

    /// `observabilityTimeout`: how long a workload may take to become ready.
    pub fn deployment_timeout(&self) -> Duration {
        self.observability_timeout
            .parse("")
            .unwrap_or(DEFAULT_DEPLOYMENT_TIMEOUT)
    }

    /// Where to post spans.
    pub fn collector(&self) -> Result<Option<Url>, Invalid> {
        let text = match self.otel_collector_url.as_str() {
            "" => return Ok(None),
            url if url.contains("://") => url.to_owned(),
            address => format!("http://{address}"),
        };
        let mut url = web_address(&text, "spec.OTelCollectorUrl")?;
        if url.port() == Some(GRPC_PORT) {
            // Only a URL with no host refuses a port.
            let _ = url.set_port(Some(HTTP_PORT));
        }
        let base = url
            .path()
            .trim_end_matches('/')
            .trim_end_matches("/v1/traces");
        url.set_path(&format!("{base}/v1/traces"));
        Ok(Some(url))
    }

    pub fn cloud_events(&self) -> Result<Option<Url>, Invalid> {
        let text = Some(&self.cloud_events_endpoint).filter(|text| !text.is_empty());
        text.map(|text| web_address(text, "spec.cloudEventsEndpoint"))
            .transpose()
    }
}

impl Shape for KeptnConfig {
    fn check(&self) -> Result<Warnings, Invalid> {
        let spec = &self.spec;
        let seconds = Some(spec.keptn_app_creation_request_timeout_seconds);
        at_least(0, seconds, "spec.keptnAppCreationRequestTimeoutSeconds")?;
        spec.observability_timeout
            .parse("spec.observabilityTimeout")?;
        spec.cloud_events()?;
        let mut warnings = Warnings::new();
        if spec.collector()?.is_some()
            && spec.otel_collector_url.ends_with(&format!(":{GRPC_PORT}"))
        {
            warnings.push(format!(
                "spec.OTelCollectorUrl names the gRPC port; spans go as OTLP/HTTP to port {HTTP_PORT}"
            ));
        }
        Ok(warnings)
    }

    fn ignored_fields(&self) -> Vec<Invalid> {
        let reason = " since there is no REST API";
        ignored(
            "spec",
            &[(self.spec.rest_api_enabled, "restApiEnabled", reason)],
        )
    }
}
