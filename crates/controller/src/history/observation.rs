//! What runs under one history at one moment.

use jiff::Timestamp;

use tidegate_api::tidegate::record::release_id;
use tidegate_api::tidegate::{OverrideUse, ReleaseRecord};
use tidegate_health::RunState;
use tidegate_policy::release::{Progress, TemplateHashes};

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Observation {
    pub app: String,
    /// Oldest first, and empty when nothing is left.
    pub templates: Vec<Template>,
    pub shape: Shape,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Shape {
    /// One object, whose newest template replaces the one before.
    #[default]
    Single,
    /// Jobs or one-off Pods, which come and go side by side.
    Jobs,
    /// An operator's Pods, which may all be missing for a moment.
    Pods,
}

/// One pod template that is in use.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Template {
    /// Of the object that holds it.
    pub uid: String,
    pub hashes: TemplateHashes,
    pub has_reloader_variables: bool,
    pub object_hash: String,
    pub images: Vec<String>,
    pub version: String,
    pub generation: Option<i64>,
    /// Present if the object's stamps were made for this template.
    pub stamp: Option<Stamp>,
    /// The overrides by which further Jobs or Pods of this template passed.
    pub run_overrides: Vec<OverrideUse>,
    /// Known only for a template that its object was created with.
    pub released_at: Option<Timestamp>,
    /// While the spec keeps a new template from pods, whether this one has reached any.
    pub stopped: Option<Progress>,
    /// Whether its workload counts a pod that has it.
    pub has_pod: bool,
    pub health: RunState,
    /// Why its controller gave up on rolling it out.
    pub stalled: Option<String>,
    /// Why one of its pods cannot start.
    pub crash: Option<String>,
    /// Which of its lifecycle checks failed.
    pub failed_check: Option<String>,
}

/// Who released a template, and by which overrides.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Stamp {
    /// Of the write that was stamped.
    pub generation: i64,
    pub user: String,
    pub overrides: Vec<OverrideUse>,
}

impl Template {
    pub(super) fn is(&self, record: &ReleaseRecord) -> bool {
        self.hashes.matches(record.template())
    }

    /// The ID that admission gave the write which `stamp` was made for, or else the latest write.
    pub(super) fn release_id(&self, stamp: Option<&Stamp>) -> String {
        let generation = stamp.map(|stamp| stamp.generation).or(self.generation);
        release_id(&self.uid, generation, &self.images)
    }

    /// A new release of this template, which replaces `previous` in the same workload.
    pub(super) fn record(
        &self,
        released_at: Timestamp,
        previous: Option<&ReleaseRecord>,
    ) -> ReleaseRecord {
        // `kubectl rollout undo` brings back the stamps of the template's earlier release. A lower
        // generation than before is that of a new object.
        let before = previous.and_then(|previous| previous.generation);
        let before = before.filter(|before| self.generation.is_none_or(|now| now > *before));
        let stamp = (self.stamp.as_ref()).filter(|stamp| Some(stamp.generation) > before);
        ReleaseRecord {
            id: self.release_id(stamp),
            template_hash: self.hashes.canonical.clone(),
            generation: self.generation.or(stamp.map(|stamp| stamp.generation)),
            images: self.images.clone(),
            version: self.version.clone(),
            released_by: stamp.map(|stamp| stamp.user.clone()).unwrap_or_default(),
            overrides: stamp
                .map(|stamp| stamp.overrides.clone())
                .unwrap_or_default(),
            released_at,
            ..ReleaseRecord::default()
        }
    }
}
