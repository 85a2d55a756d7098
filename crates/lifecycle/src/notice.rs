//! The Events and CloudEvents that tell of a version's progress.

use k8s_openapi::api::core::v1::ObjectReference;
use kube::api::ObjectMeta;
use serde_json::json;

use super::key::Kind;
use super::planner::{Planner, name};
use super::report::{HttpPost, Report};
use tidegate_api::keptn::{GROUP, names};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Verb {
    Started,
    Finished,
    Failed,
    StatusChanged,
    NotFound,
    ReconcileError,
}

pub(crate) struct Notice {
    /// The phase's short name.
    pub reason: String,
    pub title: String,
    pub verb: Verb,
    pub detail: String,
}

impl Notice {
    /// A notice about a `Workload`, `Task` or `Evaluation` that belongs to no phase.
    pub(crate) fn reconcile(noun: &str, verb: Verb, detail: String) -> Self {
        Self {
            reason: format!("Reconcile{noun}"),
            title: format!("Reconcile {noun}"),
            verb,
            detail,
        }
    }

    pub(crate) fn full_reason(&self) -> String {
        format!("{}{:?}", self.reason, self.verb)
    }
}

/// The object that a notice is about.
pub(crate) struct Subject<'a> {
    pub kind: Kind,
    pub metadata: &'a ObjectMeta,
    pub version: &'a str,
}

impl Subject<'_> {
    pub(crate) fn emit_event(&self, planner: &mut Planner, notice: Notice) {
        let Notice {
            title,
            verb,
            detail,
            ..
        } = &notice;
        let summary = match verb {
            Verb::Started => "has started",
            Verb::Finished => "has finished",
            Verb::Failed => "has failed",
            _ => "",
        };
        let summary = [summary, detail]
            .into_iter()
            .filter(|part| !part.is_empty())
            .collect::<Vec<_>>()
            .join(": ");
        let (namespace, name, version) = (planner.namespace, name(self.metadata), self.version);
        let note = format!(
            "{title}: {summary} / Namespace: {namespace}, Name: {name}, Version: {version}"
        );
        let is_warning = matches!(verb, Verb::Failed | Verb::NotFound | Verb::ReconcileError);
        let (resource, reason) = (self.kind.resource(), notice.full_reason());
        if let Ok(Some(url)) = planner.config().cloud_events() {
            let id = names::sha256(&format!(
                "{:?}{:?}{reason}",
                self.metadata.uid, self.metadata.resource_version
            ));
            let headers = vec![
                ("ce-specversion", "1.0".into()),
                ("ce-id", id),
                ("ce-source", "keptn.sh".into()),
                ("ce-type", format!("{title}.{verb:?}")),
                ("ce-time", planner.now.to_string()),
            ];
            let body = json!({
                "message": note,
                "type": if is_warning { "Warning" } else { "Normal" },
                "version": version,
                "resource": {"group": GROUP, "kind": resource.kind, "version": resource.version, "name": name, "namespace": namespace},
            });
            planner
                .plan
                .reports
                .push(Report::HttpPost(Box::new(HttpPost { url, headers, body })));
        }
        let about = Box::new(ObjectReference {
            api_version: Some(resource.api_version),
            kind: Some(resource.kind),
            namespace: Some(namespace.into()),
            name: Some(name.into()),
            uid: self.metadata.uid.clone(),
            ..ObjectReference::default()
        });
        planner.plan.reports.push(Report::Event {
            about,
            is_warning,
            reason,
            note,
        });
    }
}
