//! What the workers of one session share.

use std::collections::BTreeMap;
use std::sync::Arc;

use kube::Client;
use parking_lot::Mutex;
use tidegate_api::fleet::BundleDeployment;
use tidegate_controller::Backoff;
use tidegate_delivery::engine::Engine;
use tokio::sync::Semaphore;

use super::manager::ManagerClient;
use super::record::Records;

/// What the workers of a session share.
pub(super) struct Agent {
    /// For the agent's own cluster.
    pub client: Client,
    pub agent_namespace: String,
    pub manager: ManagerClient,
    pub cluster_uids: String,
    pub engine: Engine,
    pub records: Records,
    pub deployments: Arc<Mutex<BTreeMap<String, Arc<BundleDeployment>>>>,
    pub backoff: Backoff<String>,
    pub slots: Semaphore,
}
