//! A plan, and the means to build one: reads of the cache, and writes that are only recorded.

use std::time::Duration;

use jiff::Timestamp;
use kube::api::ObjectMeta;
use serde::Serialize;
use serde_json::{Value, json};

use super::cache::View;
use super::key::{Key, Kind};
use super::objects::{Namespace, Object};
use super::report::Report;
use super::settings::Settings;
use tidegate_api::keptn::{KeptnConfig, KeptnConfigSpec};

pub(crate) enum Write {
    Create(Kind, Value),
    /// A merge patch. It is strategic for a Pod.
    Patch(Key, Value),
    Status(Kind, Box<ObjectMeta>, Value),
    Delete(Key, Option<String>),
    /// Stops the plan if the API server has this object after all.
    ConfirmAbsent(Key),
    /// Makes a ConfigMap hold a script.
    Code {
        metadata: Value,
        source: Source,
    },
}

pub(crate) enum Source {
    Text(String),
    ConfigMap { namespace: String, name: String },
}

/// The writes are made in order. The reports go out once all of them have been made.
#[derive(Default)]
pub(crate) struct Plan {
    pub writes: Vec<Write>,
    pub reports: Vec<Report>,
    /// When time alone will change the plan.
    pub requeue_at: Option<Timestamp>,
}

/// A definition is neither in the plan's namespace nor in the shared one.
#[derive(Debug, thiserror::Error)]
#[error("{kind:?} {name} does not exist in {} or {}", .namespaces[0], .namespaces[1])]
pub(crate) struct NotFound {
    kind: Kind,
    name: String,
    namespaces: [String; 2],
}

pub(crate) struct Planner<'a> {
    pub view: View<'a>,
    pub settings: &'a Settings,
    pub namespace: &'a str,
    pub now: Timestamp,
    /// Why this key's last plan could not be carried out.
    pub last_error: Option<&'a str>,
    pub plan: Plan,
}

impl<'a> Planner<'a> {
    pub(crate) fn get<T: Object>(&self, kind: Kind, name: &str) -> Option<&'a T> {
        self.view.get(kind, self.namespace, name)
    }

    pub(crate) fn linked<T: Object>(&self, kind: Kind, link: &str) -> Vec<&'a T> {
        self.view.linked(kind, self.namespace, link)
    }

    pub(crate) fn own_namespace(&self) -> Option<&'a Namespace> {
        self.view.get(Kind::Namespace, "", self.namespace)
    }

    /// A definition or a metric: this namespace's, else the shared one's.
    pub(crate) fn resolve<T: Object>(&self, kind: Kind, name: &str) -> Option<&'a T> {
        self.get(kind, name)
            .or_else(|| self.view.get(kind, &self.settings.shared_namespace, name))
    }

    pub(crate) fn not_found(&self, kind: Kind, name: &str) -> NotFound {
        NotFound {
            kind,
            name: name.into(),
            namespaces: [
                self.namespace.into(),
                self.settings.shared_namespace.clone(),
            ],
        }
    }

    pub(crate) fn config(&self) -> KeptnConfigSpec {
        (self.settings.config_namespaces.iter())
            .flat_map(|namespace| {
                self.view
                    .linked::<KeptnConfig>(Kind::KeptnConfig, namespace, "")
            })
            .max_by_key(|config| created(&config.metadata))
            .map(|config| config.spec.clone())
            .unwrap_or_default()
    }

    /// Whether `wait` has passed since `start`. If not, the plan is made again when it has.
    pub(crate) fn has_passed(&mut self, wait: Duration, start: Timestamp) -> bool {
        let due = start.saturating_add(wait).unwrap_or(Timestamp::MAX);
        if due > self.now {
            self.plan.requeue_at = Some(self.plan.requeue_at.map_or(due, |other| other.min(due)));
        }
        due <= self.now
    }

    /// The time in whole seconds, which is how Kubernetes objects hold it.
    pub(crate) fn second(&self) -> Timestamp {
        Timestamp::from_second(self.now.as_second()).unwrap_or(self.now)
    }

    /// `metadata` is all of it but the namespace.
    pub(crate) fn create(&mut self, kind: Kind, mut metadata: Value, spec: &impl Serialize) {
        let resource = kind.resource();
        metadata["namespace"] = self.namespace.into();
        let object = json!({"apiVersion": resource.api_version, "kind": resource.kind, "metadata": metadata, "spec": spec});
        self.plan.writes.push(Write::Create(kind, object));
    }

    /// Gives an object the spec `new`, unless it has been written since it was read.
    pub(crate) fn replace_spec(
        &mut self,
        kind: Kind,
        of: &ObjectMeta,
        mut metadata: Value,
        old: Value,
        mut new: Value,
    ) {
        remove_absent(&old, &mut new);
        metadata["resourceVersion"] = json!(of.resource_version);
        let key = Key::object(kind, self.namespace, name(of));
        self.plan.writes.push(Write::Patch(
            key,
            json!({"metadata": metadata, "spec": new}),
        ));
    }

    pub(crate) fn set_status<S: Serialize + PartialEq>(
        &mut self,
        kind: Kind,
        of: &ObjectMeta,
        old: Option<&S>,
        new: &S,
    ) {
        if old != Some(new) {
            self.plan
                .writes
                .push(Write::Status(kind, Box::new(of.clone()), json!(new)));
        }
    }
}

/// Turns `new` into the merge patch that leads to it from `old`.
fn remove_absent(old: &Value, new: &mut Value) {
    if let (Value::Object(old), Value::Object(new)) = (old, new) {
        for (key, value) in old {
            remove_absent(value, new.entry(key).or_insert(Value::Null));
        }
    }
}

/// The owner references of a child of `parent`.
pub(crate) fn owned_by(kind: Kind, parent: &ObjectMeta) -> Value {
    let resource = kind.resource();
    json!([{
        "apiVersion": resource.api_version,
        "kind": resource.kind,
        "name": parent.name,
        "uid": parent.uid,
        "controller": true,
        "blockOwnerDeletion": true,
    }])
}

pub(crate) fn name(metadata: &ObjectMeta) -> &str {
    metadata.name.as_deref().unwrap_or_default()
}

pub(crate) fn uid(metadata: &ObjectMeta) -> &str {
    metadata.uid.as_deref().unwrap_or_default()
}

pub(crate) fn created(metadata: &ObjectMeta) -> Timestamp {
    metadata
        .creation_timestamp
        .as_ref()
        .map(|time| time.0)
        .unwrap_or_default()
}
