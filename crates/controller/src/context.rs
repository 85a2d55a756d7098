//! What every reconciler shares. A module is an `async fn run(Arc<Context>)` that builds a
//! [`watch::controller`] for each of its kinds and hands it to [`drive`].

mod events;
pub mod listener;
mod metrics;
mod retry;
pub mod status;
pub mod watch;

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use kube::Client;
use kube::runtime::controller::Action;

pub use events::Events;
pub use metrics::Metrics;
pub use retry::{Backoff, drive};

use tidegate_clients::git::Git;
use tidegate_clients::outbound::Outbound;
use tidegate_policy::Settings;
use tidegate_runtime::facts::SnapshotStore;

/// The field manager of everything that the controller writes.
pub const FIELD_MANAGER: &str = "tidegate";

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
    pub metrics: Metrics,
}

/// A kind with a Rust type of its own.
pub trait Kind:
    kube::Resource<DynamicType = ()>
    + Clone
    + std::fmt::Debug
    + serde::de::DeserializeOwned
    + Send
    + Sync
    + 'static
{
}

impl<K> Kind for K where
    K: kube::Resource<DynamicType = ()>
        + Clone
        + std::fmt::Debug
        + serde::de::DeserializeOwned
        + Send
        + Sync
        + 'static
{
}

/// The time in whole seconds, which is how Kubernetes objects hold it.
pub fn now() -> Timestamp {
    let exact = Timestamp::now();
    Timestamp::from_second(exact.as_second()).unwrap_or(exact)
}

/// How long it is until `at`, or zero if that has passed.
pub fn until(at: Timestamp) -> Duration {
    let left = Timestamp::now().duration_until(at);
    left.try_into().unwrap_or_default()
}

/// Looks again after `wait`, with a floor so that a deadline that has just passed cannot spin.
pub fn requeue(wait: Duration) -> Action {
    Action::requeue(wait.max(Duration::from_millis(100)))
}
