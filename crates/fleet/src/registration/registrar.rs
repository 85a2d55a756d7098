//! What the reconcilers of tokens, requests and Clusters share.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Context as _;
use k8s_openapi::api::core::v1::ConfigMap;
use parking_lot::Mutex;
use tidegate_api::fleet::ManagerLogin;
use tidegate_clients::cluster::Objects;
use tidegate_controller::Context;

use crate::agent::manifests::DEFAULT_IMAGE;
use crate::manager::Manager;

#[derive(Clone, clap::Args)]
#[group(id = "registration")]
pub(crate) struct Options {
    /// Where Fleet agents reach this cluster's API server [default: where the controller does]
    #[arg(long, value_name = "URL")]
    pub api_server_url: Option<String>,

    /// The CA behind that address [default: the cluster's own]
    #[arg(long, value_name = "PEM", allow_hyphen_values = true)]
    pub api_server_ca: Option<String>,

    /// The image of the agents that the controller installs
    #[arg(long, value_name = "IMAGE", default_value = DEFAULT_IMAGE)]
    pub agent_image: String,
}

/// What the three reconcilers share.
pub(super) struct Registrar {
    pub context: Arc<Context>,
    pub manager: Arc<Manager>,
    pub options: Options,
    pub imports: Attempts,
}

/// The last attempt for each Cluster, by its uid. A Cluster is reconciled at each change of its
/// deployments, which must not wait on a downstream that does not answer.
pub(super) type Attempts = Mutex<HashMap<String, Attempt>>;

#[derive(Clone)]
pub(super) struct Attempt {
    pub generation: Option<i64>,
    pub at: Instant,
    pub wait: Duration,
    pub failures: u32,
    pub failure: Option<String>,
}

impl Registrar {
    /// How an agent reaches this API server with `token`. Its Cluster is in `namespace`.
    pub(super) async fn manager_login(
        &self,
        namespace: &str,
        token: String,
    ) -> anyhow::Result<ManagerLogin> {
        let url = match &self.options.api_server_url {
            Some(url) => url.clone(),
            None => kube::Config::infer().await?.cluster_url.to_string(),
        };
        let authority = match &self.options.api_server_ca {
            Some(pem) => pem.clone(),
            None => {
                let maps = Objects::of::<ConfigMap>(&self.context.client, "kube-public");
                let root = maps.get("kube-root-ca.crt").await?.unwrap_or_default();
                let pem = root["data"]["ca.crt"].as_str();
                pem.context("the cluster publishes no CA; set --api-server-ca")?
                    .into()
            }
        };
        Ok(ManagerLogin {
            url,
            authority,
            token,
            cluster_namespace: namespace.into(),
            ..ManagerLogin::default()
        })
    }
}
