//! The clients and settings that are handed to every reconciler.

use std::sync::Arc;

use kube::Client;

use crate::events::Events;
use crate::metrics::Metrics;
use tidegate_clients::git::Git;
use tidegate_clients::outbound::Outbound;
use tidegate_policy::Settings;
use tidegate_record::Reporter;
use tidegate_runtime::facts::SnapshotStore;

/// What a reconciler may use.
pub struct Context {
    pub client: Client,
    /// The gates and facts that admission sees.
    pub snapshots: SnapshotStore,
    pub settings: Arc<Settings>,
    pub outbound: Outbound,
    pub git: Git,
    /// The shard whose promotion steps this process carries out, and nothing else.
    pub shard: Option<String>,
    pub events: Events,
    /// For what only this process sees: held deliveries, and releases to other clusters.
    pub record: Reporter,
    pub metrics: Metrics,
}
