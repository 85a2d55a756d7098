//! Table tests of the decision, from YAML to the text that a user reads.
#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used)]

mod access;
mod approvals;
mod audit;
mod bundles;
mod deliveries;
mod evidence;
mod exceptions;
mod facts;
mod gates;
mod images;
mod narrowing;
mod outside;
mod overrides;
mod pod_rules;
mod properties;
mod reach;
mod remedies;
mod rollbacks;
mod times;
mod validations;
mod visibility;
mod waiting;

use std::sync::Arc;

use jiff::Timestamp;
use serde_json::{Value as Json, json};

use tidegate_cel::{Arena, Value};
use tidegate_policy::release::Request;
use tidegate_policy::*;

const ORG: &str = "platform-policies";
const SATURDAY: &str = "2027-01-09T12:00:00Z";

fn yaml(text: &str) -> Json {
    serde_saphyr::from_str(text).unwrap()
}

fn with(mut object: Json, patch: &str) -> Json {
    json_patch::merge(&mut object, &yaml(patch));
    object
}

fn time(text: &str) -> Timestamp {
    text.parse().unwrap()
}

fn object(api: &str, kind: &str, namespace: &str, name: &str, spec: Json) -> Json {
    json!({"apiVersion": api, "kind": kind, "spec": spec,
        "metadata": {"namespace": namespace, "name": name}})
}

fn kardinal(kind: &str, namespace: &str, name: &str, spec: &str) -> Json {
    object("kardinal.io/v1alpha1", kind, namespace, name, yaml(spec))
}

/// A release gate on `prod`, whose message is its name.
fn gate(namespace: &str, name: &str, expression: &str) -> Json {
    let mut gate = kardinal("PolicyGate", namespace, name, "{}");
    gate["spec"] = json!({"expression": expression, "message": name});
    with(gate, "metadata: {labels: {kardinal.io/applies-to: prod}}")
}

fn freeze() -> Json {
    gate(ORG, "freeze", "false")
}

fn rule(name: &str, expression: &str) -> Json {
    with(
        gate(ORG, name, expression),
        "{metadata: {labels: null}, spec: {match: {}}}",
    )
}

fn deployment(image: &str) -> Json {
    let template = json!({"spec": {"containers": [{"name": "main", "image": image}]}});
    object(
        "apps/v1",
        "Deployment",
        "shop",
        "cart",
        json!({"replicas": 1, "template": template}),
    )
}

fn inspect<T>(object: &Json, old: &Json, read: impl FnOnce(&ChangeSet) -> T) -> T {
    let arena = Arena::new();
    let [object, old] = [object, old].map(|json| Value::from_json(json, &arena));
    read(&ChangeSet::admission(
        Request::imagine(&arena, object, old, "dev", ["staff"]).unwrap(),
    ))
}

/// A cluster whose Namespace `shop` is in `prod`, downstream of `staging`.
#[derive(Clone)]
struct World {
    snapshot: Snapshot,
    now: Timestamp,
}

impl World {
    fn new(facts: impl IntoIterator<Item = Json>) -> Self {
        Self::with_settings(Settings::default(), facts)
    }

    fn with_settings(settings: Settings, facts: impl IntoIterator<Item = Json>) -> Self {
        let mut world = Self {
            snapshot: Snapshot::new(Arc::new(settings)),
            now: time(SATURDAY),
        };
        world.add(shop());
        facts.into_iter().for_each(|fact| world.add(fact));
        world
    }

    fn add(&mut self, object: Json) {
        let mut kinds = FactKind::ALL.into_iter();
        let kind = kinds
            .find(|kind| object["kind"] == kind.resource().kind)
            .unwrap();
        let fact = Fact::new(kind, &object, self.snapshot.settings()).unwrap();
        self.snapshot.insert(fact);
    }

    fn at(&self, now: Timestamp) -> Self {
        Self {
            now,
            ..self.clone()
        }
    }

    fn update(&self, object: &Json, old: &Json) -> Admission {
        inspect(object, old, |set| {
            admit(set, &self.snapshot, self.now, Effort::Full).unwrap()
        })
    }

    fn create(&self, object: &Json) -> Admission {
        self.update(object, &Json::Null)
    }

    fn deploy(&self) -> Admission {
        self.create(&deployment("cart:2"))
    }
}

fn shop() -> Json {
    yaml(
        "{apiVersion: v1, kind: Namespace, metadata: {name: shop,
          labels: {tidegate.io/environment: prod}, annotations: {tidegate.io/upstream: staging}}}",
    )
}

/// Assertions on a verdict.
trait Expect {
    fn denied(&self, reason: &str) -> &Self;
    fn allowed(&self) -> &Self;
    fn warns(&self, text: &str) -> &Self;
    fn opens_at(&self, instant: Option<&str>);
}

impl Expect for Admission {
    #[track_caller]
    fn denied(&self, reason: &str) -> &Self {
        let message = self.refusal.as_ref().expect("it was allowed").to_string();
        assert!(message.contains(reason), "{reason:?} is not in:\n{message}");
        self
    }

    #[track_caller]
    fn allowed(&self) -> &Self {
        assert_eq!(self.refusal, None);
        self
    }

    #[track_caller]
    fn warns(&self, text: &str) -> &Self {
        let found = self.warnings.iter().any(|warning| warning.contains(text));
        assert!(found, "{text:?} is not in {:?}", self.warnings);
        self
    }

    #[track_caller]
    fn opens_at(&self, instant: Option<&str>) {
        assert!(self.refusal.is_some(), "it was allowed");
        assert_eq!(self.decision.opens_at, instant.map(time));
    }
}
