//! What the Bundle controller keeps in memory.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::Instant;

use kube::core::PartialObjectMeta;
use parking_lot::Mutex;
use tidegate_api::fleet::{BundleNamespaceMapping, Content};
use tokio::sync::Notify;

use super::renders::Renders;
use super::targets::{self, Targets};
use super::write;
use crate::cache::{Cache, Key};
use crate::manager::Manager;

pub(super) struct Rollouts {
    pub manager: Arc<Manager>,
    pub mappings: Arc<Cache<BundleNamespaceMapping>>,
    pub contents: Arc<Cache<PartialObjectMeta<Content>>>,
    /// Counts the changes to Clusters and ClusterGroups that can change an [`Targets`].
    pub topology: AtomicU64,
    pub bundle_states: Mutex<HashMap<Key, BundleState>>,
    /// The Content that each Bundle needs, entered before it is created.
    pub wanted: Mutex<HashMap<Key, String>>,
    pub removals: Mutex<HashMap<Key, HeldRemovals>>,
    /// The Bundles that had `keepResources` when they were last seen, which may be deleted since.
    pub keeping: Arc<Mutex<HashSet<Key>>>,
    pub sweep_due: Arc<Notify>,
}

/// One Bundle's deployments whose removal waits.
#[derive(Default)]
pub(super) struct HeldRemovals {
    pub renders: Renders,
    /// The namespaces of those that have had their Event.
    pub announced: HashSet<String>,
}

/// A Bundle's targets, or why it is invalid.
pub(super) type Targeting = Result<Arc<Targets>, Arc<targets::Error>>;

/// What one pass over a Bundle leaves for the next.
#[derive(Default)]
pub(super) struct BundleState {
    pub targets: Option<(TargetInputs, Targeting)>,
    pub renders: Renders,
    pub pending_writes: write::PendingWrites,
    pub cooldown_until: Option<Instant>,
    /// Whether the pass before only rendered.
    pub has_rendered: bool,
}

/// All that an [`Targets`] depends on.
#[derive(PartialEq)]
pub(super) struct TargetInputs {
    pub uid: Option<String>,
    pub generation: Option<i64>,
    pub namespaces: Vec<String>,
    pub topology: u64,
}
