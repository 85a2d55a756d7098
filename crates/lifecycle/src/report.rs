//! What a plan reports once its writes are made: Events, CloudEvents, spans and metrics.

use jiff::SignedDuration;
use k8s_openapi::api::core::v1::ObjectReference;
use serde_json::Value;
use url::Url;

use tidegate_api::keptn::{State, TaskContext};

pub(crate) enum Report {
    Event {
        about: Box<ObjectReference>,
        is_warning: bool,
        reason: String,
        note: String,
    },
    HttpPost(Box<HttpPost>),
    Completion(Completion),
}

/// JSON for a collector or a CloudEvents receiver.
pub(crate) struct HttpPost {
    pub url: Url,
    pub headers: Vec<(&'static str, String)>,
    pub body: Value,
}

pub(crate) type Labels = Vec<(String, String)>;

/// Something that has ended, for the counters. No label holds a version or a random name.
pub(crate) struct Completion {
    /// What follows `keptn_` in the metrics' names.
    pub noun: &'static str,
    pub labels: Labels,
    pub took: Option<SignedDuration>,
}

pub(crate) fn labels(noun: &str, fields: &[(&str, &str)]) -> Labels {
    let label = |(key, value): &(&str, &str)| {
        (
            format!("keptn_deployment_{noun}_{key}"),
            tidegate_api::names::label_value(value),
        )
    };
    fields.iter().map(label).collect()
}

impl Completion {
    pub(crate) fn version(
        namespace: &str,
        context: &TaskContext,
        state: State,
        took: SignedDuration,
    ) -> Self {
        let state = state.to_string();
        let fields = |name| {
            [
                ("name", name),
                ("namespace", namespace),
                ("status", state.as_str()),
            ]
        };
        let (noun, labels) = match context.workload_name.as_str() {
            "" => ("app", labels("app", &fields(&context.app_name))),
            workload => {
                let app = labels("app", &[("name", &context.app_name)]);
                (
                    "deployment",
                    [app, labels("workload", &fields(workload))].concat(),
                )
            }
        };
        Self {
            noun,
            labels,
            took: Some(took),
        }
    }

    pub(crate) fn promotion(namespace: &str, context: &TaskContext, state: State) -> Self {
        Self {
            noun: "promotion",
            took: None,
            ..Self::version(namespace, context, state, SignedDuration::ZERO)
        }
    }

    pub(crate) fn check(
        noun: &'static str,
        definition: &str,
        check_type: &str,
        state: State,
        took: SignedDuration,
    ) -> Self {
        let state = state.to_string();
        let fields = [
            ("name", definition),
            ("type", check_type),
            ("status", state.as_str()),
        ];
        Self {
            noun,
            labels: labels(noun, &fields),
            took: Some(took),
        }
    }
}
