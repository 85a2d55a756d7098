//! What the gates would say of a release of which only the images are known.

use std::sync::LazyLock;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde_json::{Value as Json, json};

use super::grouping::Workload;
use tidegate_api::kardinal::Mode;
use tidegate_api::keys;
use tidegate_api::tidegate::ReleaseRecord;
use tidegate_cel::{Arena, Compiler, Expect, Program, Value};
use tidegate_policy::release::{Request, WorkloadKind};
use tidegate_policy::{
    self as policy, Caller, ChangeSet, InputSet, Namespace, Outcome, Snapshot, declarations,
};

static SOAK: LazyLock<Option<Program>> = LazyLock::new(|| {
    let source = "upstream[environment.name].soakMinutes";
    Compiler::new(declarations::gate())
        .compile(source, Expect::Any)
        .ok()
});

/// What is known of any release of a workload.
const OF_WORKLOAD: InputSet = InputSet::AMBIENT
    .union(InputSet::IDENTITY)
    .union(InputSet::APP)
    .union(InputSet::NAMESPACE)
    .union(InputSet::PREVIOUS_VERSION);
/// What is known of a release that has been seen upstream.
const OF_RELEASE: InputSet = OF_WORKLOAD.union(InputSet::VERSION).union(InputSet::IMAGES);

pub(super) struct Forecast {
    snapshot: Snapshot,
    now: Timestamp,
}

impl Forecast {
    pub(super) fn new(snapshot: &Snapshot, now: Timestamp) -> Self {
        Self {
            snapshot: snapshot.clone(),
            now,
        }
    }

    /// The minutes that a gate downstream would count for what `workload` runs.
    pub(super) fn soak_minutes(&self, workload: &Workload) -> Option<i64> {
        // In no namespace, the release has no history, so all its images are new.
        let anywhere = Workload {
            namespace: "",
            ..*workload
        };
        let annotations = json!({keys::UPSTREAM_NAMESPACES: workload.namespace});
        let downstream = [Namespace::new(
            &json!({"metadata": {"annotations": annotations}}),
        )];
        with_change_set(&anywhere, workload.release, OF_RELEASE, |set| {
            let mut set = set.clone();
            set.target.namespaces = &downstream;
            let at = (self.now, &TimeZone::UTC);
            let read = |value: Value| json!(value).as_i64();
            policy::evaluate(SOAK.as_ref()?, &set, &self.snapshot, at, read).ok()?
        })
    }

    /// The gates that would deny the release that is ahead of `workload`, or else any, and until when.
    pub(super) fn verdict(&self, workload: &Workload) -> Option<Json> {
        let (record, known) = match workload.ahead {
            Some((_, record)) => (record, OF_RELEASE),
            None => (workload.release, OF_WORKLOAD),
        };
        let decision = with_change_set(workload, record, known, |set| {
            Some(policy::decide(set, &self.snapshot, self.now))
        })?;
        // Rules nearly always read the manifest, so to list them would say nothing.
        let unknown = (decision.results.iter())
            .filter(|result| result.outcome == Outcome::Unknown && result.mode == Mode::Enforce)
            .filter(|result| !result.gate.is_rule())
            .map(|result| json!({"namespace": result.gate.namespace, "name": result.gate.name}));
        let closed = decision
            .results
            .iter()
            .filter(|result| result.denies())
            .map(|result| {
                json!({"namespace": result.gate.namespace, "name": result.gate.name,
                "message": result.message, "notes": result.notes})
            });
        Some(
            json!({"closed": Vec::from_iter(closed), "unknown": Vec::from_iter(unknown),
            "opensAt": decision.opens_at}),
        )
    }
}

/// Calls `read` with a release that puts the images of `record` into `workload`.
fn with_change_set<T>(
    workload: &Workload,
    record: &ReleaseRecord,
    known: InputSet,
    read: impl FnOnce(&ChangeSet) -> Option<T>,
) -> Option<T> {
    let history = workload.history;
    let mut kinds = WorkloadKind::ALL.into_iter();
    let kind = kinds.find(|kind| kind.name() == history.workload.kind)?;
    let containers = Vec::from_iter(record.images.iter().map(|image| json!({"image": image})));
    let template = json!({"spec": {"containers": containers}});
    let steps = kind.template_path().iter();
    let mut object = steps.rfold(template, |inner, key| json!({*key: inner}));
    object["metadata"] = json!({"name": history.workload.name, "namespace": workload.namespace,
        "annotations": {"keptn.sh/app": history.app, "keptn.sh/version": record.version}});
    let arena = Arena::new();
    let request = Request {
        operation: "CREATE",
        group: kind.group(),
        kind: kind.name(),
        namespace: workload.namespace,
        name: &history.workload.name,
        object: Value::from_json(&object, &arena),
        ..Request::default()
    };
    let mut set = ChangeSet::of(Caller::Dashboard, request, known);
    set.target.environment = Some(&history.environment);
    read(&set)
}
