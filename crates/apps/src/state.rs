//! What the reconciles of all Apps share.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::peers::Peers;
use tidegate_controller::Context;
use tidegate_delivery::engine::Engine;

pub(crate) struct SharedState {
    pub context: Arc<Context>,
    pub engine: Engine,
    pub peers: Peers,
    /// How often a source is polled.
    pub interval: Duration,
    pub started: Instant,
}
