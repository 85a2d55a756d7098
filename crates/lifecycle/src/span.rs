//! The trace of an app version.
//!
//! Spans are encoded here and not by the OpenTelemetry SDK, whose exporter has one fixed endpoint
//! and its own client. The collector comes from the KeptnConfig, and must pass the outbound policy.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::planner::Planner;
use super::report::{HttpPost, Report};
use tidegate_api::keptn::{State, Strings, names, span_of};

/// Keptn's service name, so that saved queries go on working.
const SERVICE: &str = "lifecycle-operator";

/// A span lasts longer than a controller may. So its IDs derive from its object's UID, and it is
/// sent whole when it ends.
#[derive(Clone)]
pub(crate) struct Span {
    name: String,
    trace: String,
    id: String,
    parent: String,
    attributes: Strings,
    /// Traceparents.
    pub links: Vec<String>,
}

impl Span {
    pub(crate) fn root(
        name: &str,
        uid: &str,
        traceparent: Option<&str>,
        attributes: &Strings,
    ) -> Self {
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

    pub(crate) fn child(&self, name: &str) -> Self {
        Self::root(
            name,
            &format!("{}/{name}", self.id),
            Some(&self.traceparent()),
            &self.attributes,
        )
    }

    pub(crate) fn describe(&mut self, noun: &str, fields: &[(&str, &str)]) {
        let attribute = |(key, value): &(&str, &str)| {
            (format!("keptn.deployment.{noun}.{key}"), value.to_string())
        };
        self.attributes.extend(fields.iter().map(attribute));
    }

    pub(crate) fn traceparent(&self) -> String {
        format!("00-{}-{}-01", self.trace, self.id)
    }

    /// Sends it in OTLP's JSON encoding, if a collector is configured.
    pub(crate) fn report(
        self,
        planner: &mut Planner,
        start: Timestamp,
        end: Timestamp,
        state: State,
    ) {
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
        planner
            .plan
            .reports
            .push(Report::HttpPost(Box::new(HttpPost {
                url,
                headers: Vec::new(),
                body,
            })));
    }
}
