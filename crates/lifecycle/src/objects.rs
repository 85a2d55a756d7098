//! What is kept of each kind. Kubernetes' own objects are many, so they are cut down to a summary.

use std::any::Any;

use jiff::Timestamp;
use kube::api::ObjectMeta;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::key::{Key, Kind};
use super::releases::{self, Releases};
use tidegate_api::keptn::pod::{self, Member};
use tidegate_api::keptn::*;
use tidegate_api::pod_security::{ENFORCE, PodSecurity, UID_RANGE};
use tidegate_health::{Health, Pause, WorkloadStatus};

/// Holds a Job's time to live until its result has been recorded.
pub(crate) const KEEP_SECONDS: &str = "tidegate.io/ttl-seconds-after-finished";

pub(crate) trait Object: Any + Send + Sync {
    /// What its siblings share: their app, their workload or their owner's UID.
    fn link(&self) -> &str {
        ""
    }
}

/// Decodes an object into what the cache keeps of it. `None` if it is no part of the lifecycle, is
/// being deleted or does not decode.
pub(crate) fn load(kind: Kind, json: &Value) -> Option<Box<dyn Object>> {
    fn boxed(object: Option<impl Object>) -> Option<Box<dyn Object>> {
        Some(Box::new(object?))
    }
    fn read<T: DeserializeOwned>(kind: Kind, json: &Value) -> Option<T> {
        let object = Key::of(kind, json);
        let warn = |error: &serde_json::Error| tracing::warn!(%object, %error, "ignoring an object that does not decode");
        tidegate_api::decode::<T>(json).inspect_err(warn).ok()
    }
    if !json["metadata"]["deletionTimestamp"].is_null() {
        return None;
    }
    match kind {
        Kind::Pod => boxed(Pod::of(json)),
        Kind::ReplicaSet | Kind::StatefulSet | Kind::DaemonSet | Kind::Rollout => {
            boxed(Some(PodOwner::of(kind, json)))
        }
        Kind::Job => boxed(Job::of(json)),
        Kind::Namespace => boxed(Some(Namespace::of(json))),
        Kind::KeptnApp => boxed(read::<KeptnApp>(kind, json)),
        Kind::KeptnAppContext => boxed(read::<KeptnAppContext>(kind, json)),
        Kind::KeptnAppCreationRequest => boxed(read::<KeptnAppCreationRequest>(kind, json)),
        Kind::KeptnAppVersion => boxed(read(kind, json).map(AppVersion::new)),
        Kind::KeptnWorkload => boxed(read::<KeptnWorkload>(kind, json)),
        Kind::KeptnWorkloadVersion => boxed(read::<KeptnWorkloadVersion>(kind, json)),
        Kind::KeptnTask => boxed(read::<KeptnTask>(kind, json)),
        Kind::KeptnTaskDefinition => boxed(read::<KeptnTaskDefinition>(kind, json)),
        Kind::KeptnEvaluation => boxed(read::<KeptnEvaluation>(kind, json)),
        Kind::KeptnEvaluationDefinition => boxed(read::<KeptnEvaluationDefinition>(kind, json)),
        Kind::KeptnMetric => boxed(read::<KeptnMetric>(kind, json)),
        Kind::KeptnConfig => boxed(read::<KeptnConfig>(kind, json)),
        Kind::ReleaseHistory => boxed(read(kind, json).and_then(Releases::of)),
    }
}

impl Object for KeptnApp {}
impl Object for KeptnAppContext {}
impl Object for KeptnTaskDefinition {}
impl Object for KeptnEvaluationDefinition {}
impl Object for KeptnMetric {}
impl Object for KeptnConfig {}

impl Object for Releases {
    fn link(&self) -> &str {
        &self.workload
    }
}

impl Object for KeptnAppCreationRequest {
    fn link(&self) -> &str {
        &self.spec.app_name
    }
}

impl Object for KeptnWorkload {
    fn link(&self) -> &str {
        &self.spec.app
    }
}

impl Object for KeptnWorkloadVersion {
    fn link(&self) -> &str {
        &self.spec.workload_name
    }
}

impl Object for KeptnTask {
    fn link(&self) -> &str {
        owner_uid(&self.metadata)
    }
}

impl Object for KeptnEvaluation {
    fn link(&self) -> &str {
        owner_uid(&self.metadata)
    }
}

pub(crate) fn owner_uid(metadata: &ObjectMeta) -> &str {
    let mut owners = metadata.owner_references.iter().flatten();
    owners
        .find(|owner| owner.controller == Some(true))
        .map_or("", |owner| &owner.uid)
}

pub(crate) struct AppVersion {
    pub object: KeptnAppVersion,
    /// The KeptnWorkloadVersion of each entry of `spec.workloads`.
    pub members: Vec<String>,
}

impl AppVersion {
    fn new(object: KeptnAppVersion) -> Self {
        let spec = &object.spec;
        let member = |entry: &WorkloadRef| {
            names::workload_version(
                &names::workload(&spec.app_name, &entry.name),
                &entry.version,
            )
        };
        let members = spec.workloads.iter().map(member).collect();
        Self { object, members }
    }
}

impl Object for AppVersion {
    fn link(&self) -> &str {
        &self.object.spec.app_name
    }
}

/// A pod that the mutator has handled, or should have.
pub(crate) struct Pod {
    pub uid: String,
    pub created: Option<Timestamp>,
    pub is_gated: bool,
    /// Whether it waits for its version, or has been let through by it.
    pub is_handled: bool,
    /// Whether it is marked as having skipped its checks.
    pub is_flagged: bool,
    /// Which of its StatefulSet's or DaemonSet's templates it was made from.
    pub template: String,
    pub member: Member,
}

impl Pod {
    fn of(json: &Value) -> Option<Self> {
        let (metadata, is_gated) = (&json["metadata"], pod::is_gated(json));
        let has = |key| !metadata["annotations"][key].is_null();
        let is_handled = is_gated || has(pod::GATE_REMOVED);
        // Nearly every pod has a label that names a workload, so that is no reason to keep it.
        let maps = ["annotations", "labels"].map(|map| metadata[map].as_object());
        let mut keys = maps.into_iter().flatten().flat_map(|map| map.keys());
        if !is_handled && (has(pod::TEMPLATE_HASH) || !keys.any(|key| key.starts_with("keptn.sh/")))
        {
            return None;
        }
        let member = Member::of(json)?;
        let label = match member.spec.resource_reference.kind.as_str() {
            "DaemonSet" => "pod-template-generation",
            _ => "controller-revision-hash",
        };
        Some(Self {
            uid: text(&metadata["uid"]),
            created: text(&metadata["creationTimestamp"]).parse().ok(),
            template: text(&metadata["labels"][label]),
            is_flagged: has(pod::CHECKS_SKIPPED),
            is_gated,
            is_handled,
            member,
        })
    }
}

impl Object for Pod {
    fn link(&self) -> &str {
        &self.member.workload
    }
}

/// A ReplicaSet, StatefulSet, DaemonSet or Rollout.
pub(crate) struct PodOwner {
    pub uid: String,
    pub owner: Option<ResourceReference>,
    /// A ReplicaSet's place among its owner's.
    pub revision: Option<u64>,
    /// What [`Pod::template`] is for a pod of the newest template.
    pub template: String,
    /// Whether the newest template is healthy on every pod that is meant to have it.
    pub is_deployed: bool,
    /// The link of the history that records the releases of its template.
    pub history: String,
    /// See [`pod::template_hash`].
    pub template_hash: String,
    /// The checks that its template asks for.
    pub checks: Checks,
    /// Whether a StatefulSet has yet to roll out its newest template.
    pub is_updating: bool,
    /// The first ordinal of a StatefulSet that gets the newest template.
    pub first_updated: u64,
}

impl PodOwner {
    fn of(kind: Kind, json: &Value) -> Self {
        let (metadata, status) = (&json["metadata"], &json["status"]);
        let template = match kind {
            Kind::StatefulSet => &status["updateRevision"],
            Kind::DaemonSet => &metadata["annotations"]["deprecated.daemonset.template.generation"],
            _ => &Value::Null,
        };
        let resource = kind.resource();
        let is_deployed = |status: WorkloadStatus| {
            status.health == Health::Healthy
                || matches!(status.pause, Some(Pause::ScaledToZero | Pause::Partition))
        };
        let (owner, borrowed) = (pod::owner(json), &json["spec"]["workloadRef"]);
        let history = match &owner {
            Some(owner) if kind == Kind::ReplicaSet && owner.kind == "Deployment" => {
                releases::link(&owner.kind, &owner.name)
            }
            _ if borrowed.is_null() => releases::link(&resource.kind, &text(&metadata["name"])),
            _ => releases::link(&text(&borrowed["kind"]), &text(&borrowed["name"])),
        };
        Self {
            uid: text(&metadata["uid"]),
            owner,
            history,
            template_hash: pod::template_hash(json),
            checks: pod::checks(&json["spec"]["template"]),
            is_updating: status["currentRevision"] != status["updateRevision"],
            first_updated: [
                "/spec/ordinals/start",
                "/spec/updateStrategy/rollingUpdate/partition",
            ]
            .iter()
            .filter_map(|path| json.pointer(path)?.as_u64())
            .sum(),
            revision: pod::revision(json),
            template: text(template),
            is_deployed: WorkloadStatus::of(&resource.group, &resource.kind, json)
                .is_some_and(is_deployed),
        }
    }
}

impl Object for PodOwner {
    fn link(&self) -> &str {
        self.owner.as_ref().map_or("", |owner| &owner.uid)
    }
}

/// What a Namespace asks of its pods.
pub(crate) struct Namespace {
    /// Whether the lifecycle is on there.
    pub is_enabled: bool,
    pub security: PodSecurity,
}

impl Namespace {
    fn of(json: &Value) -> Self {
        let read = |map: &str, key: &str| json["metadata"][map][key].as_str();
        Self {
            is_enabled: read("annotations", pod::ENABLED) == Some("enabled"),
            security: PodSecurity::of(read("labels", ENFORCE), read("annotations", UID_RANGE)),
        }
    }
}

impl Object for Namespace {}

/// The Job of a KeptnTask.
pub(crate) struct Job {
    pub name: String,
    pub task_uid: String,
    pub state: State,
    pub reason: String,
    pub message: String,
    /// The time to live that it has yet to be given.
    pub withheld_ttl: Option<i32>,
}

impl Job {
    fn of(json: &Value) -> Option<Self> {
        let task = pod::owner(json).filter(|owner| owner.kind == "KeptnTask")?;
        let conditions = json["status"]["conditions"]
            .as_array()
            .into_iter()
            .flatten();
        let ended = conditions
            .filter(|condition| condition["status"] == "True")
            .find_map(|condition| match condition["type"].as_str()? {
                "Complete" | "SuccessCriteriaMet" => Some((State::Succeeded, &Value::Null)),
                "Failed" | "FailureTarget" => Some((State::Failed, condition)),
                _ => None,
            });
        let (state, failure) = ended.unwrap_or((State::Progressing, &Value::Null));
        let ttl = text(&json["metadata"]["annotations"][KEEP_SECONDS])
            .parse()
            .ok();
        Some(Self {
            name: text(&json["metadata"]["name"]),
            task_uid: task.uid,
            state,
            reason: text(&failure["reason"]),
            message: text(&failure["message"]),
            withheld_ttl: ttl.filter(|_| json["spec"]["ttlSecondsAfterFinished"].is_null()),
        })
    }
}

impl Object for Job {
    fn link(&self) -> &str {
        &self.task_uid
    }
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().into()
}
