//! What the gates would say of a release of which only the images are known.

use std::sync::{Arc, LazyLock};

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde_json::{Value as Json, json};

use super::grouping::Workload;
use tidegate_api::tidegate::ReleaseRecord;
use tidegate_cel::{Arena, Compiler, Expect, Program, Value};
use tidegate_policy::release::{Release, Request, WorkloadKind};
use tidegate_policy::{self as policy, Effort, FactKind, Gate, Snapshot, declarations};

static SOAK: LazyLock<Option<Program>> = LazyLock::new(|| {
    let source = "upstream[environment.name].soakMinutes";
    Compiler::new(declarations::gate())
        .compile(source, Expect::Any)
        .ok()
});

pub struct Outlook {
    /// Without the gates that need the manifest or its sender.
    snapshot: Snapshot,
    /// Also without those that need to know what is released.
    general: Snapshot,
    now: Timestamp,
}

impl Outlook {
    pub fn new(whole: &Snapshot, now: Timestamp) -> Self {
        let mut snapshot = whole.clone();
        for gate in whole.gates().filter(|it| !is_foreseeable(it)) {
            snapshot.remove(FactKind::Gate, &gate.namespace, &gate.name);
        }
        let mut general = snapshot.clone();
        for gate in snapshot.gates().filter(|it| it.reads(names_release)) {
            general.remove(FactKind::Gate, &gate.namespace, &gate.name);
        }
        Self {
            snapshot,
            general,
            now,
        }
    }

    /// The minutes that a gate downstream would count for what `workload` runs.
    pub fn soak_minutes(&self, workload: &Workload) -> Option<i64> {
        // In no namespace, the release has no history, so all its images are new.
        let anywhere = Workload {
            namespace: "",
            ..*workload
        };
        imagine(&anywhere, workload.release, |release| {
            let at = (self.now, &TimeZone::UTC);
            let read = |value: Value| json!(value).as_i64();
            policy::evaluate(SOAK.as_ref()?, release, &self.snapshot, at, read).ok()?
        })
    }

    /// The gates that would deny the release that is ahead of `workload`, or else any, and until when.
    pub fn verdict(&self, workload: &Workload) -> Option<Json> {
        let (record, snapshot) = match workload.ahead {
            Some((_, record)) => (record, &self.snapshot),
            None => (workload.release, &self.general),
        };
        let decision = imagine(workload, record, |release| {
            policy::decide(release, snapshot, self.now, Effort::Full).ok()
        })?;
        let closed = decision.results.iter().filter(|it| it.denies()).map(|it| {
            json!({"namespace": it.gate.namespace, "name": it.gate.name,
                "message": it.message, "notes": it.notes})
        });
        Some(json!({"closed": Vec::from_iter(closed), "opensAt": decision.opens_at}))
    }
}

fn names_release(root: &str, field: &str) -> bool {
    matches!(root, "bundle" | "upstream")
        || root == "release" && !matches!(field, "app" | "namespace" | "kind")
}

fn is_foreseeable(gate: &Arc<Gate>) -> bool {
    let needs_more = |root: &str, field: &str| match root {
        "object" | "oldObject" | "request" => true,
        "release" => !matches!(
            field,
            "app" | "version" | "images" | "newImages" | "namespace" | "kind" | "isRollback"
        ),
        "bundle" => !matches!(
            field,
            "version" | "images" | "upstreamSoakMinutes" | "type" | "intent"
        ),
        _ => false,
    };
    gate.is_release_gate() && gate.spec.selector.is_none() && !gate.reads(needs_more)
}

/// Shows `read` a release that puts the images of `record` into `workload`.
fn imagine<T>(
    workload: &Workload,
    record: &ReleaseRecord,
    read: impl FnOnce(&Release) -> Option<T>,
) -> Option<T> {
    let history = workload.history;
    let mut kinds = WorkloadKind::ALL.into_iter();
    let kind = kinds.find(|it| it.name() == history.workload.kind)?;
    let containers = Vec::from_iter(record.images.iter().map(|it| json!({"image": it})));
    let template = json!({"spec": {"containers": containers}});
    let steps = kind.template_path().iter();
    let mut object = steps.rfold(template, |inner, key| json!({*key: inner}));
    object["metadata"] = json!({"name": history.workload.name, "namespace": workload.namespace,
        "annotations": {"keptn.sh/app": history.app, "keptn.sh/version": record.version}});
    let arena = Arena::new();
    let mut release = Release::new(Request {
        operation: "CREATE",
        group: kind.group(),
        kind: kind.name(),
        namespace: workload.namespace,
        name: &history.workload.name,
        object: Value::from_json(&object, &arena),
        ..Request::default()
    });
    release.environment = Some(&history.environment);
    read(&release)
}
