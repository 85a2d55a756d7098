//! What the webhook counts. No label's value comes from a request.

use std::time::Duration;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::Registry;
use strum::VariantNames;

use crate::evaluator::Cause;
use crate::route::Route;
use tidegate_runtime::metrics::counters;

const BUCKETS: [f64; 14] = [
    0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0,
];

#[derive(Clone, Copy)]
pub(crate) enum Outcome {
    Allowed,
    Denied,
    /// No verdict was reached: the validator denied, or the mutator changed nothing.
    Failed(Cause),
    /// Answered with an HTTP error, before any review was read.
    Refused,
}

pub(crate) struct Metrics {
    routes: [RouteMetrics; Route::ALL.len()],
    failures: [Counter; Cause::VARIANTS.len()],
}

struct RouteMetrics {
    results: [Counter; 4],
    duration: Histogram,
}

impl Metrics {
    pub(crate) fn new(registry: &mut Registry) -> Self {
        let requests = Family::<[(&str, &str); 2], Counter>::default();
        let durations: Family<[(&str, &str); 1], Histogram> =
            Family::new_with_constructor(|| Histogram::new(BUCKETS));
        let routes = Route::ALL.map(|route| {
            let route = ("route", route.name());
            RouteMetrics {
                results: ["allowed", "denied", "failed", "refused"]
                    .map(|result| requests.get_or_create_owned(&[route, ("result", result)])),
                duration: durations.get_or_create_owned(&[route]),
            }
        });
        registry.register("admission_requests", "Admission requests", requests);
        registry.register(
            "admission_duration_seconds",
            "Time from a request's headers to its answer",
            durations,
        );
        let help = "Requests that got no verdict";
        let causes = std::array::from_fn(|index| Cause::VARIANTS[index]);
        let failures = counters(registry, "admission_failures", help, "cause", causes);
        Self { routes, failures }
    }

    pub(crate) fn record(&self, route: Route, outcome: Outcome, took: Duration) {
        let RouteMetrics { results, duration } = &self.routes[route as usize];
        let [allowed, denied, failed, refused] = results;
        match outcome {
            Outcome::Allowed => allowed.inc(),
            Outcome::Denied => denied.inc(),
            Outcome::Failed(cause) => {
                self.failures[cause as usize].inc();
                failed.inc()
            }
            Outcome::Refused => refused.inc(),
        };
        duration.observe(took.as_secs_f64());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn labels_keep_their_documented_spelling() {
        let mut registry = Registry::default();
        let failed = Outcome::Failed(Cause::NotReady);
        Metrics::new(&mut registry).record(Route::MutatePod, failed, Duration::ZERO);
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &registry).unwrap();
        for series in [
            r#"admission_requests_total{route="mutate-pod",result="failed"} 1"#,
            r#"admission_failures_total{cause="not_ready"} 1"#,
            r#"admission_failures_total{cause="crashed"} 0"#,
        ] {
            assert!(text.contains(series), "{text}");
        }
    }
}
