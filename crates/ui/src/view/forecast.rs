//! Puts a release to the decision, with as much of it as is known before it is sent.

use std::sync::LazyLock;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde_json::{Value as Json, json};

use super::grouping::Workload;
use super::pending::{FirstRelease, is_copy};
use super::succession;
use tidegate_api::kardinal::Mode;
use tidegate_api::keys;
use tidegate_cel::{Arena, Compiler, Expect, Program, Value};
use tidegate_policy::release::{Request, WorkloadKind};
use tidegate_policy::{
    self as policy, Caller, ChangeSet, Decision, Gate, GateResult, InputSet, Namespace, Outcome,
    Snapshot, declarations,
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

/// Stands for images that are not known. A Job that brings no new one would be no release.
const NEW_IMAGE: &str = "unknown.invalid/new";

/// A release that has not been sent.
#[derive(Default)]
pub(super) struct Unsent<'a> {
    namespace: &'a str,
    environment: &'a str,
    kind: &'a str,
    name: String,
    app: String,
    version: &'a str,
    /// `None` for any release.
    images: Option<Vec<String>>,
    /// What only stands in, because a copy does not tell it.
    guessed: InputSet,
}

impl<'a> Unsent<'a> {
    /// Any release of a Deployment.
    pub(super) fn any(namespace: &'a str, environment: &'a str) -> Self {
        Self {
            namespace,
            environment,
            kind: WorkloadKind::Deployment.name(),
            ..Self::default()
        }
    }

    /// The release that is ahead of `workload`, or else any.
    pub(super) fn next(workload: &Workload<'a>) -> Self {
        let history = workload.history;
        Self {
            kind: &history.workload.kind,
            name: history.workload.name.clone(),
            app: history.app.clone(),
            version: workload.ahead.map_or("", |ahead| &ahead.release.version),
            images: (workload.ahead).map(|ahead| succession::images(workload.release, &ahead)),
            guessed: match workload.ahead {
                Some(ahead) if is_copy(ahead.history) => InputSet::VERSION,
                _ => InputSet::empty(),
            },
            ..Self::any(workload.namespace, &history.environment)
        }
    }

    /// `None` while its namespace is not known.
    pub(super) fn first(first: &FirstRelease<'a>) -> Option<Self> {
        let (history, release) = (first.source.history, first.source.release);
        let (kind, guessed) = match is_copy(history) {
            true => (
                WorkloadKind::Deployment.name(),
                InputSet::VERSION | InputSet::IDENTITY,
            ),
            false => (history.workload.kind.as_str(), InputSet::empty()),
        };
        Some(Self {
            kind,
            guessed,
            name: first.name(),
            app: first.rename(&history.app),
            version: &release.version,
            images: Some(release.images.clone()),
            ..Self::any(first.namespace?, first.environment)
        })
    }

    /// What the page is told of the decision.
    pub(super) fn verdict(&self, snapshot: &Snapshot, now: Timestamp) -> Json {
        let decision = self.with_change_set(|set| policy::decide(set, snapshot, now));
        // No page waits for a registry. Its next refresh has the answer.
        if let Some(facts) = snapshot
            .image_facts()
            .filter(|_| !decision.lookups.is_empty())
        {
            drop(facts.look_up(&decision.lookups));
        }
        show(&decision)
    }

    fn known(&self) -> InputSet {
        match self.images {
            Some(_) => OF_RELEASE - self.guessed,
            None => OF_WORKLOAD,
        }
    }

    fn with_change_set<T>(&self, read: impl FnOnce(&ChangeSet) -> T) -> T {
        let known_kind = (WorkloadKind::ALL.into_iter()).find(|kind| kind.name() == self.kind);
        // A history of any other kind is of an operator's Pods.
        let kind = known_kind.unwrap_or(WorkloadKind::Pod);
        let owners = known_kind
            .is_none()
            .then(|| json!([{"kind": self.kind, "name": self.name, "controller": true}]));
        let stand_in = [NEW_IMAGE.to_owned()];
        let images = self.images.as_deref().unwrap_or(&stand_in).iter();
        let containers = Vec::from_iter(images.map(|image| json!({"image": image})));
        let template = json!({"spec": {"containers": containers}});
        let steps = kind.template_path().iter();
        let mut object = steps.rfold(template, |inner, key| json!({*key: inner}));
        object["metadata"] = json!({"name": self.name, "namespace": self.namespace, "ownerReferences": owners,
            "annotations": {"keptn.sh/app": self.app, "keptn.sh/version": self.version}});
        let arena = Arena::new();
        let request = Request {
            operation: "CREATE",
            group: kind.group(),
            kind: kind.name(),
            namespace: self.namespace,
            name: &self.name,
            object: Value::from_json(&object, &arena),
            ..Request::default()
        };
        let mut set = ChangeSet::of(Caller::Dashboard, request, self.known());
        set.target.environment = Some(self.environment);
        read(&set)
    }
}

/// The minutes that a gate downstream would count for what `workload` runs.
pub(super) fn soak_minutes(
    workload: &Workload,
    snapshot: &Snapshot,
    now: Timestamp,
) -> Option<i64> {
    let alone = Workload {
        ahead: None,
        ..*workload
    };
    // In no namespace, the release has no history, so all its images are new.
    let release = Unsent {
        namespace: "",
        images: Some(workload.release.images.clone()),
        ..Unsent::next(&alone)
    };
    let annotations = json!({keys::UPSTREAM_NAMESPACES: workload.namespace});
    let downstream = [Namespace::new(
        &json!({"metadata": {"annotations": annotations}}),
    )];
    release.with_change_set(|set| {
        let mut set = set.clone();
        set.target.namespaces = &downstream;
        let read = |value: Value| json!(value).as_i64();
        policy::evaluate(SOAK.as_ref()?, &set, snapshot, (now, &TimeZone::UTC), read)
            .0
            .ok()?
    })
}

/// The gates that deny, that cannot be told and that are overridden, and the opening time.
fn show(decision: &Decision) -> Json {
    let list = |wanted: &dyn Fn(&GateResult) -> bool| {
        let results = decision.results.iter();
        let results = results.filter(|result| result.mode == Mode::Enforce && wanted(result));
        Vec::from_iter(results.map(|result| {
            json!({"namespace": result.gate.namespace, "name": result.gate.name,
                "message": result.message, "notes": result.notes})
        }))
    };
    let is_unsent = |result: &GateResult| {
        result.outcome == Outcome::Unknown && !result.is_unreadable && !is_on_content(&result.gate)
    };
    // A gate that an override opens is no cause for doubt, even if it cannot be told.
    let is_unread =
        |result: &GateResult| result.is_unreadable && decision.unknown.contains(&result.message);
    json!({
        "closed": list(&GateResult::denies),
        "unread": list(&is_unread),
        "unsent": list(&is_unsent),
        "overridden": list(&|result| result.outcome == Outcome::Overridden),
        "hidden": hidden(decision),
        "opensAt": decision.opens_at,
        "remedies": decision.remedies,
    })
}

/// What could not be read, beside that which a gate's own result names.
pub(super) fn hidden(decision: &Decision) -> Vec<&String> {
    let is_of_gate = |cause: &String| {
        decision
            .results
            .iter()
            .any(|result| result.message == *cause)
    };
    Vec::from_iter(decision.unknown.iter().filter(|cause| !is_of_gate(cause)))
}

/// Whether it is a rule that asks only what is sent, and not when or by whom. Nearly all are, so
/// to name them beside each release would say nothing.
pub(super) fn is_on_content(gate: &Gate) -> bool {
    gate.is_rule() && !gate.inputs().intersects(InputSet::AMBIENT | InputSet::USER)
}
