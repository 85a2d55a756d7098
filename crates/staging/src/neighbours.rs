//! The other environments of a namespace, with which one may share an instance.

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use kube::ResourceExt;
use kube::runtime::reflector::Store;
use tokio::sync::{Mutex, MutexGuard};

use tidegate_api::kindling::DevStagingEnvironment;

/// The owner's kind for a shared instance, which no one environment owns.
pub(crate) const SHARED_KIND: &str = "SharedDependency";

/// The environments that might share an instance.
pub(crate) struct Neighbours {
    environments: Store<DevStagingEnvironment>,
    locks: [Mutex<()>; 32],
    hasher: RandomState,
}

impl Neighbours {
    pub(crate) fn new(environments: Store<DevStagingEnvironment>) -> Self {
        Self {
            environments,
            locks: Default::default(),
            hasher: RandomState::new(),
        }
    }

    /// Lets one environment of the namespace at a time write shared instances.
    /// Two that made a shared instance at once would each give it a password of their own.
    pub(crate) async fn lock(&self, namespace: &str) -> MutexGuard<'_, ()> {
        let index = self.hasher.hash_one(namespace) as usize % self.locks.len();
        self.locks[index].lock().await
    }

    pub(crate) fn of(
        &self,
        environment: &DevStagingEnvironment,
    ) -> Vec<Arc<DevStagingEnvironment>> {
        let mut others = self.environments.state();
        others.retain(|other| {
            other.metadata.namespace == environment.metadata.namespace
                && other.name_any() != environment.name_any()
                && other.metadata.deletion_timestamp.is_none()
        });
        others
    }
}
