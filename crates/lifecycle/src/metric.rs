//! Runs each KeptnMetric's query on its interval.

use std::sync::Arc;
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;
use kube::ResourceExt;

use tidegate_api::keptn::*;
use tidegate_api::{Invalid, Shape};
use tidegate_clients::cluster::Objects;
use tidegate_clients::login::{self, Keys, Login};
use tidegate_clients::prometheus::{Prometheus, QueryError};
use tidegate_controller::{self as controller, Action, Context, status, watch};

const QUERY_TIMEOUT: Duration = Duration::from_secs(20);
/// A metric with a long interval must not wait that long for a provider that was applied after it.
const RETRY: Duration = Duration::from_secs(10);

/// Why a metric has no new value.
#[derive(Debug, thiserror::Error)]
enum Error {
    #[error(transparent)]
    Invalid(#[from] Invalid),
    #[error("KeptnMetricsProvider {0} does not exist")]
    ProviderNotFound(String),
    #[error("KeptnMetricsProvider {0}: {1}")]
    InvalidProvider(String, Invalid),
    #[error(transparent)]
    Kube(#[from] kube::Error),
    #[error(transparent)]
    Timeout(#[from] tokio::time::error::Elapsed),
    #[error(transparent)]
    Login(#[from] login::Error),
    #[error(transparent)]
    Query(#[from] QueryError),
}

pub(crate) async fn run(context: Arc<Context>) {
    let controller = watch::controller(&context.client, watch::spec_change);
    controller::drive("keptn-metric", controller, context, reconcile).await;
}

async fn reconcile(metric: Arc<KeptnMetric>, context: Arc<Context>) -> anyhow::Result<Action> {
    let started = Instant::now();
    let measured = measure(&metric, &context).await;
    let interval = match (&measured, metric.spec.stored_results()) {
        (Err(_), 0) => metric.spec.interval().min(RETRY),
        _ => metric.spec.interval(),
    };
    status::write(
        &context.client,
        &*metric,
        &plan(&metric, measured, controller::now()),
    )
    .await?;
    Ok(controller::requeue(
        interval.saturating_sub(started.elapsed()),
    ))
}

async fn measure(metric: &KeptnMetric, context: &Context) -> Result<f64, Error> {
    metric.check()?;
    let (spec, namespace) = (&metric.spec, metric.namespace().unwrap_or_default());
    let name = &spec.provider.name;
    let providers = Objects::of::<KeptnMetricsProvider>(&context.client, &namespace);
    let provider = tokio::time::timeout(QUERY_TIMEOUT, providers.get(name)).await??;
    let provider = provider
        .map(tidegate_api::decode::<KeptnMetricsProvider>)
        .transpose()
        .map_err(kube::Error::SerdeError)?;
    let provider = provider.ok_or_else(|| Error::ProviderNotFound(name.clone()))?;
    provider
        .check()
        .map_err(|error| Error::InvalidProvider(name.clone(), error))?;
    let secret = provider.spec.secret();
    let login = Login::read_keys(&context.client, &namespace, secret, Keys::Keptn).await?;
    let server = Prometheus::new(&context.outbound, &provider.spec.target_server, &login)?;
    // With no step there is nothing to aggregate, and a range's last sample may be as old as its start.
    let Some(range) = spec.range.as_ref().filter(|range| range.step.is_some()) else {
        return Ok(server.value(&spec.query, QUERY_TIMEOUT).await?);
    };
    let (length, step) = range.window()?;
    let samples = server
        .range(&spec.query, Timestamp::now(), length, step, QUERY_TIMEOUT)
        .await?;
    Ok(range.reduce(samples).ok_or(QueryError::Empty)?)
}

fn plan(metric: &KeptnMetric, measured: Result<f64, Error>, now: Timestamp) -> MetricStatus {
    let old = metric.status.clone().unwrap_or_default();
    let keep = metric.spec.stored_results();
    let (value, err_msg) = match measured {
        Ok(value) => (value.to_string(), String::new()),
        Err(error) if keep == 0 => (old.last.value, error.to_string()),
        Err(error) => (String::new(), error.to_string()),
    };
    let sample = Sample {
        value,
        last_updated: Some(now),
        err_msg,
    };
    let mut status = MetricStatus {
        observed_generation: metric.metadata.generation,
        ..MetricStatus::default()
    };
    if keep == 0 {
        status.raw_value = BASE64_STANDARD.encode(&sample.value);
        status.last = sample;
    } else {
        let mut results = old.interval_results;
        results.push(IntervalResult {
            sample,
            range: metric.spec.range.clone(),
        });
        status.interval_results = results.split_off(results.len().saturating_sub(keep));
    }
    status
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after(stored_results: u8, results: Vec<Result<f64, Error>>) -> KeptnMetric {
        let range = Some(Range {
            stored_results: Some(stored_results),
            ..Range::default()
        });
        let mut metric = KeptnMetric::new(
            "m",
            KeptnMetricSpec {
                range,
                ..KeptnMetricSpec::default()
            },
        );
        for result in results {
            metric.status = Some(plan(&metric, result, Timestamp::UNIX_EPOCH));
        }
        metric
    }

    #[test]
    fn a_failed_query_keeps_the_old_value_but_that_no_longer_counts() {
        let metric = after(0, vec![Ok(4.0), Err(Error::ProviderNotFound("p".into()))]);
        assert_eq!(
            metric.reading().unwrap_err(),
            ReadingError::QueryFailed("KeptnMetricsProvider p does not exist".into())
        );
        let status = metric.status.unwrap();
        assert_eq!((&*status.last.value, &*status.raw_value), ("4", "NA=="));
    }

    #[test]
    fn stored_results_are_the_last_few_and_the_newest_counts() {
        let metric = after(2, vec![Ok(1.0), Ok(2.0), Ok(3.5)]);
        assert_eq!(metric.reading().unwrap().value, "3.5");
        let status = metric.status.unwrap();
        let values: Vec<_> = status
            .interval_results
            .iter()
            .map(|result| &result.sample.value)
            .collect();
        assert_eq!(values, ["2", "3.5"]);
        assert_eq!(status.last, Sample::default());
    }
}
