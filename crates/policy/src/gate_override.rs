//! A GateOverride, as decisions need it.

use kube::ResourceExt;
use tidegate_api::keys;
use tidegate_api::tidegate::{GateOverride, GateOverrideSpec};

use crate::settings::Settings;

pub(crate) struct Override {
    pub spec: GateOverrideSpec,
    pub created_by: String,
}

impl Override {
    /// The cap holds here too, for an object that admission never saw.
    pub(crate) fn new(mut object: GateOverride, settings: &Settings) -> Self {
        let created = object.creation_timestamp();
        if let Some(cap) = created.and_then(|at| at.0.checked_add(settings.max_override).ok()) {
            object.spec.expires_at = object.spec.expires_at.min(cap);
        }
        // A finalizer keeps the object, but it has been revoked.
        if object.metadata.deletion_timestamp.is_some() {
            object.spec.expires_at = jiff::Timestamp::UNIX_EPOCH;
        }
        Self {
            created_by: object
                .annotations_mut()
                .remove(keys::CREATED_BY)
                .unwrap_or_default(),
            spec: object.spec,
        }
    }
}
