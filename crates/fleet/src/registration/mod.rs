//! The manager's side of joining: tokens, requests, and each Cluster's namespace and rights.

mod cluster;
mod credentials;
mod import;
pub(super) mod objects;
mod request;
mod token;

use std::sync::Arc;

use anyhow::Context as _;
use k8s_openapi::api::core::v1::ConfigMap;
use tokio::task::JoinSet;

use super::Manager;
use super::agent::manifests::DEFAULT_IMAGE;
use tidegate_api::fleet::{ClusterRegistration, ClusterRegistrationToken, Pass};
use tidegate_clients::cluster::Objects;
use tidegate_controller::{Context, drive, watch};

/// A whole fleet may join at once.
const CONCURRENCY: u16 = 8;

#[derive(Clone, clap::Args)]
#[group(id = "registration")]
pub struct Options {
    /// Where Fleet agents reach this cluster's API server [default: where the controller does]
    #[arg(long, value_name = "URL")]
    api_server_url: Option<String>,

    /// The CA behind that address [default: the cluster's own]
    #[arg(long, value_name = "PEM", allow_hyphen_values = true)]
    api_server_ca: Option<String>,

    /// The image of the agents that the controller installs
    #[arg(long, value_name = "IMAGE", default_value = DEFAULT_IMAGE)]
    agent_image: String,
}

/// What the three reconcilers share.
struct Registrar {
    context: Arc<Context>,
    manager: Arc<Manager>,
    options: Options,
    imports: import::Attempts,
}

pub(super) fn start(manager: &Arc<Manager>, options: Options, tasks: &mut JoinSet<()>) {
    let context = &manager.context;
    let registrar = Arc::new(Registrar {
        context: context.clone(),
        manager: manager.clone(),
        options,
        imports: import::Attempts::default(),
    });

    let shared = registrar.clone();
    tasks.spawn(drive(
        "fleet-token",
        watch::controller::<ClusterRegistrationToken>(&context.client, watch::any_change),
        context.clone(),
        move |token, _| Box::pin(token::reconcile(token, shared.clone())),
    ));
    let shared = registrar.clone();
    tasks.spawn(drive(
        "fleet-registration",
        watch::controller::<ClusterRegistration>(&context.client, watch::spec_change)
            .concurrency(CONCURRENCY),
        context.clone(),
        move |request, _| Box::pin(request::reconcile(request, shared.clone())),
    ));
    tasks.spawn(cluster::sweep(manager.clone()));
    tasks.spawn(drive(
        "fleet-cluster-access",
        cluster::controller(manager).concurrency(CONCURRENCY),
        context.clone(),
        move |cluster, _| Box::pin(cluster::reconcile(cluster, registrar.clone())),
    ));
}

impl Registrar {
    /// The way here for the bearer of `token`, whose Cluster is in `namespace`.
    async fn pass(&self, namespace: &str, token: String) -> anyhow::Result<Pass> {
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
        Ok(Pass {
            url,
            authority,
            token,
            cluster_namespace: namespace.into(),
            ..Pass::default()
        })
    }
}
