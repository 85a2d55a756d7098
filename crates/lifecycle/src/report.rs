//! What a plan has to tell the world: Events, CloudEvents, spans and counts.

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::core::v1::ObjectReference;
use kube::api::ObjectMeta;
use serde_json::{Value, json};
use url::Url;

use super::plan::{Planner, name};
use super::world::Kind;
use tidegate_api::keptn::{GROUP, State, Strings, TaskContext, names, span_of};

/// Keptn's, so that saved queries go on working.
const SERVICE: &str = "lifecycle-operator";

pub enum Report {
    Event {
        about: Box<ObjectReference>,
        is_warning: bool,
        reason: String,
        note: String,
    },
    Post(Box<Post>),
    Ending(Ending),
}

/// JSON for a collector or a CloudEvents receiver.
pub struct Post {
    pub url: Url,
    pub headers: Vec<(&'static str, String)>,
    pub body: Value,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verb {
    Started,
    Finished,
    Failed,
    StatusChanged,
    NotFound,
    ReconcileError,
}

pub struct Notice {
    /// The phase's short name.
    pub reason: String,
    pub title: String,
    pub verb: Verb,
    pub why: String,
}

impl Notice {
    /// News of a `Workload`, `Task` or `Evaluation` that belongs to no phase.
    pub fn reconcile(noun: &str, verb: Verb, why: String) -> Self {
        Self {
            reason: format!("Reconcile{noun}"),
            title: format!("Reconcile {noun}"),
            verb,
            why,
        }
    }

    pub fn full_reason(&self) -> String {
        format!("{}{:?}", self.reason, self.verb)
    }
}

/// The object that a notice is about.
pub struct Subject<'a> {
    pub kind: Kind,
    pub metadata: &'a ObjectMeta,
    pub version: &'a str,
}

impl Subject<'_> {
    pub fn announce(&self, planner: &mut Planner, notice: Notice) {
        let Notice {
            title, verb, why, ..
        } = &notice;
        let news = match verb {
            Verb::Started => "has started",
            Verb::Finished => "has finished",
            Verb::Failed => "has failed",
            _ => "",
        };
        let news = [news, why]
            .into_iter()
            .filter(|it| !it.is_empty())
            .collect::<Vec<_>>()
            .join(": ");
        let (namespace, name, version) = (planner.namespace, name(self.metadata), self.version);
        let note =
            format!("{title}: {news} / Namespace: {namespace}, Name: {name}, Version: {version}");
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
                .push(Report::Post(Box::new(Post { url, headers, body })));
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

/// A span lasts longer than a controller may. So its IDs derive from its object's UID, and it is
/// sent whole when it ends.
#[derive(Clone)]
pub struct Span {
    name: String,
    trace: String,
    id: String,
    parent: String,
    attributes: Strings,
    /// Traceparents.
    pub links: Vec<String>,
}

impl Span {
    pub fn root(name: &str, uid: &str, traceparent: Option<&str>, attributes: &Strings) -> Self {
        let hash = names::sha256(uid);
        let (trace, parent) = traceparent.and_then(span_of).unwrap_or((&hash[..32], ""));
        Self {
            name: name.into(),
            trace: trace.into(),
            id: hash[32..48].into(),
            parent: parent.into(),
            attributes: attributes.clone(),
            links: Vec::new(),
        }
    }

    pub fn child(&self, name: &str) -> Self {
        Self::root(
            name,
            &format!("{}/{name}", self.id),
            Some(&self.traceparent()),
            &self.attributes,
        )
    }

    pub fn describe(&mut self, noun: &str, facts: &[(&str, &str)]) {
        let attribute = |(key, value): &(&str, &str)| {
            (format!("keptn.deployment.{noun}.{key}"), value.to_string())
        };
        self.attributes.extend(facts.iter().map(attribute));
    }

    pub fn traceparent(&self) -> String {
        format!("00-{}-{}-01", self.trace, self.id)
    }

    /// Sends it in OTLP's JSON encoding, if a collector is configured.
    pub fn report(self, planner: &mut Planner, start: Timestamp, end: Timestamp, state: State) {
        let Ok(Some(url)) = planner.config().collector() else {
            return;
        };
        let attribute =
            |key: &str, value: &str| json!({"key": key, "value": {"stringValue": value}});
        let links = self.links.iter().filter_map(|link| span_of(link));
        let span = json!({
            "traceId": self.trace,
            "spanId": self.id,
            "parentSpanId": self.parent,
            "name": self.name,
            "kind": 1,
            "startTimeUnixNano": start.as_nanosecond().to_string(),
            "endTimeUnixNano": end.as_nanosecond().to_string(),
            "attributes": self.attributes.iter().map(|(key, value)| attribute(key, value)).collect::<Value>(),
            "links": links.map(|(trace, span)| json!({"traceId": trace, "spanId": span})).collect::<Value>(),
            "status": match state {
                State::Succeeded => json!({"code": 1}),
                _ => json!({"code": 2, "message": state}),
            },
        });
        let body = json!({"resourceSpans": [{
            "resource": {"attributes": [attribute("service.name", SERVICE)]},
            "scopeSpans": [{"scope": {"name": "tidegate"}, "spans": [span]}],
        }]});
        planner.plan.reports.push(Report::Post(Box::new(Post {
            url,
            headers: Vec::new(),
            body,
        })));
    }
}

pub type Labels = Vec<(String, String)>;

/// Something that has ended, for the counters. No label holds a version or a random name.
pub struct Ending {
    /// What follows `keptn_` in the metrics' names.
    pub noun: &'static str,
    pub labels: Labels,
    pub took: Option<SignedDuration>,
}

pub fn labels(noun: &str, facts: &[(&str, &str)]) -> Labels {
    let label = |(key, value): &(&str, &str)| {
        (
            format!("keptn_deployment_{noun}_{key}"),
            tidegate_api::names::label_value(value),
        )
    };
    facts.iter().map(label).collect()
}

impl Ending {
    pub fn version(
        namespace: &str,
        context: &TaskContext,
        state: State,
        took: SignedDuration,
    ) -> Self {
        let state = state.to_string();
        let facts = |name| {
            [
                ("name", name),
                ("namespace", namespace),
                ("status", state.as_str()),
            ]
        };
        let (noun, labels) = match context.workload_name.as_str() {
            "" => ("app", labels("app", &facts(&context.app_name))),
            workload => {
                let app = labels("app", &[("name", &context.app_name)]);
                (
                    "deployment",
                    [app, labels("workload", &facts(workload))].concat(),
                )
            }
        };
        Self {
            noun,
            labels,
            took: Some(took),
        }
    }

    pub fn promotion(namespace: &str, context: &TaskContext, state: State) -> Self {
        Self {
            noun: "promotion",
            took: None,
            ..Self::version(namespace, context, state, SignedDuration::ZERO)
        }
    }

    pub fn check(
        noun: &'static str,
        definition: &str,
        check_type: &str,
        state: State,
        took: SignedDuration,
    ) -> Self {
        let state = state.to_string();
        let facts = [
            ("name", definition),
            ("type", check_type),
            ("status", state.as_str()),
        ];
        Self {
            noun,
            labels: labels(noun, &facts),
            took: Some(took),
        }
    }
}
