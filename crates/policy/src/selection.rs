//! Which gates select a write.

use std::sync::Arc;

use tidegate_api::selector;
use tidegate_cel::Value;

use crate::gate::{Gate, Role};
use crate::input::Input;
use crate::input_set::InputSet;
use crate::snapshot::Snapshot;

impl<'a> Input<'a> {
    /// The gates of this environment that select this write, org gates first. Where the labels are
    /// not `known`, any selector may.
    pub(crate) fn gates(&self, known: InputSet) -> impl Iterator<Item = &'a Arc<Gate>> {
        let request = &self.release.request;
        let may_select = move |gate: &Gate| {
            !known.contains(InputSet::LABELS) && gate.inputs().contains(InputSet::LABELS)
        };
        (self.snapshot.gate_sets(self.home()))
            .flat_map(|set| set.candidates(self.environment, request.kind))
            .filter(move |gate| self.is_selected_by(gate) || may_select(gate))
    }

    /// Whether `gate` judges this workload's template as a Pod.
    pub(crate) fn is_seen_as_pod_by(&self, gate: &Gate) -> bool {
        // A Rollout with a `workloadRef` has no template. That of the workload it names is judged.
        (self.release.workload).is_some_and(|workload| {
            gate.judges_template_of(workload.kind) && !workload.pod_spec().is_null()
        })
    }

    pub(crate) fn is_selected_by(&self, gate: &Gate) -> bool {
        let request = &self.release.request;
        let is_pod = self.is_seen_as_pod_by(gate);
        let labelled = (self.release.workload.filter(|_| is_pod))
            .map_or(&[][..], |workload| workload.kind.template_path());
        let label_of = |object: Value<'a>, key: &str| {
            let labels = object.at(labelled).at(&["metadata", "labels"]);
            labels.get(key).as_str()
        };
        let own_label = |key: &str| label_of(request.object, key);
        let by_labels = if self.is_bundle() {
            match self.pipeline() {
                Some(pipeline) => {
                    selector::matches(gate.spec.selector.as_ref(), |key| pipeline.label(key))
                }
                // Until the Pipeline is known, it may be restricted but not permitted.
                None => gate.spec.selector.is_none() || gate.role != Role::SkipPermission,
            }
        } else {
            selector::matches(gate.spec.selector.as_ref(), own_label)
        };
        let Some(rule) = &gate.spec.matches else {
            return by_labels && self.is_in_namespaces_of(gate) && self.is_app_of(gate);
        };
        // As in a webhook configuration, either form of the object can match, so
        // the write that removes a label is still judged.
        let old_label = |key: &str| label_of(request.old, key);
        let objects = rule.object_selector.as_ref();
        let namespaces = rule.namespace_selector.as_ref();
        by_labels
            && (is_pod || gate.lists_kind(request.group, request.kind))
            && rule.has_operation(if is_pod { "CREATE" } else { request.operation })
            && (selector::matches(objects, own_label)
                || !request.old.is_null() && selector::matches(objects, old_label))
            && (namespaces.is_none()
                || match self.namespace() {
                    Some(namespace) => selector::matches(namespaces, |key| namespace.label(key)),
                    None => {
                        !request.is("", "Namespace") || selector::matches(namespaces, own_label)
                    }
                })
    }

    /// A release gate counts wherever it cannot be told that its selector leaves the target out.
    fn is_in_namespaces_of(&self, gate: &Gate) -> bool {
        let Some(selector) = &gate.spec.namespace_selector else {
            return true;
        };
        // A Bundle is stored elsewhere than where it goes.
        let has_target = !self.is_bundle() || !self.target.namespace.is_empty();
        match self.namespace().filter(|_| has_target) {
            None => true,
            Some(namespace) if self.sees_namespace() => {
                selector::matches(Some(selector), |key| namespace.label(key))
            }
            Some(namespace) => {
                selector::allows(selector, selector::NAMESPACE_NAME, Some(namespace.name()))
            }
        }
    }

    /// The app before the write counts too, so that the write which renames it is still judged.
    fn is_app_of(&self, gate: &Gate) -> bool {
        let is_listed = |app: &str| gate.spec.apps.iter().any(|listed| listed == app);
        let old_app = || match self.release.old_workload() {
            Some(old) => Some(old.app()),
            None => self.app_declared_by(self.release.request.old),
        };
        gate.spec.apps.is_empty() || is_listed(self.app()) || old_app().is_some_and(is_listed)
    }
}

impl Gate {
    /// Whether it may leave out some of the releases of its environments.
    pub fn is_narrowed(&self) -> bool {
        let spec = &self.spec;
        spec.selector.is_some()
            || spec.namespaces().is_some()
            || !spec.conditions().is_empty()
            || !spec.apps.is_empty()
    }
}

impl Snapshot {
    /// Whether the environments and the selector of `gate` take in a Namespace of this cluster.
    pub fn is_under(&self, namespace: &str, gate: &Gate) -> bool {
        gate.covers(self.environment(namespace)) && self.is_selected(namespace, gate)
    }

    /// Whether the selector of `gate`, if it has one, matches the labels of `namespace`.
    pub fn is_selected(&self, namespace: &str, gate: &Gate) -> bool {
        selector::matches(gate.spec.namespaces(), |key| {
            self.namespace_label(namespace, key)
        })
    }
}
