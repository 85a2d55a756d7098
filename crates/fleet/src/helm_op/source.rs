//! The two kinds that name a chart, as one type.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::ResourceExt;
use kube::api::{ApiResource, ObjectMeta};
use tidegate_api::fleet::{Bundle, HelmOpSpec, HelmOpStatus};

use crate::cache::Key;

/// A HelmOp or a HelmApp.
pub(super) struct HelmSource {
    pub resource: ApiResource,
    pub metadata: ObjectMeta,
    pub key: Key,
    pub owner: OwnerReference,
    pub spec: HelmOpSpec,
    pub status: HelmOpStatus,
}

impl HelmSource {
    pub(super) fn owns(&self, bundle: &Bundle) -> bool {
        bundle
            .owner_references()
            .iter()
            .any(|owner| owner.uid == self.owner.uid)
    }
}
