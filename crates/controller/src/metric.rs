//! Runs each MetricCheck's query on its interval. Every check has a task of its own, so a slow
//! server delays no other.

use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use kube::{Resource, ResourceExt};

use crate::status::{self, Finding};
use crate::{Action, Context, watch};
use tidegate_api::Invalid;
use tidegate_api::kardinal::{MetricCheck, MetricCheckStatus, MetricResult, Threshold};
use tidegate_clients::login::{Keys, Login};
use tidegate_clients::prometheus::{Prometheus, QueryError};

const QUERY_TIMEOUT: Duration = Duration::from_secs(10);

/// Why a check has no value to compare.
#[derive(Debug, thiserror::Error)]
enum Error {
    #[error(transparent)]
    Spec(#[from] Invalid),
    #[error(transparent)]
    Query(#[from] QueryError),
}

pub async fn run(context: Arc<Context>) {
    // Its own status writes must not wake it, or it would query without pause.
    let controller = watch::controller(&context.client, watch::spec_change);
    crate::drive("metric", controller, context, reconcile).await;
}

async fn reconcile(check: Arc<MetricCheck>, context: Arc<Context>) -> anyhow::Result<Action> {
    let started = Instant::now();
    let measured = measure(&check, &context).await;
    let (status, event_reason) = plan(&check, &measured, Timestamp::now());
    status::write(&context.client, &*check, &status).await?;
    match (event_reason, status.result) {
        (None, _) => {}
        (Some(reason), Some(MetricResult::Pass)) => {
            context
                .events
                .normal(&check.object_ref(&()), reason, &status.reason)
                .await;
        }
        (Some(reason), _) => {
            context
                .events
                .warning(&check.object_ref(&()), reason, &status.reason)
                .await;
        }
    }
    let wait = check
        .spec
        .interval()
        .map(|interval| interval.saturating_sub(started.elapsed()));
    Ok(wait.map_or(Action::await_change(), crate::requeue))
}

async fn measure(check: &MetricCheck, context: &Context) -> Result<(f64, Threshold), Error> {
    let spec = &check.spec;
    let (url, threshold, _) = (spec.url()?, spec.threshold()?, spec.interval()?);
    let namespace = check.namespace().unwrap_or_default();
    let secret = spec.secret_ref.as_ref().map(|secret| secret.name.as_str());
    let login = Login::read_keys(&context.client, &namespace, secret, Keys::Prometheus).await;
    let login = login.map_err(QueryError::from)?;
    let server = Prometheus::new(&context.outbound, url.as_str(), &login)?;
    Ok((server.value(&spec.query, QUERY_TIMEOUT).await?, threshold))
}

/// The new status, and its reason if that has changed.
fn plan(
    check: &MetricCheck,
    measured: &Result<(f64, Threshold), Error>,
    now: Timestamp,
) -> (MetricCheckStatus, Option<&'static str>) {
    let (passes, reason, message) = match measured {
        Ok((value, wanted)) if wanted.is_met_by(*value) => {
            (true, "ThresholdMet", format!("{value} {wanted}"))
        }
        Ok((value, wanted)) => (false, "ThresholdMissed", format!("{value} is not {wanted}")),
        Err(Error::Spec(invalid)) => (false, "InvalidSpec", invalid.to_string()),
        Err(Error::Query(error)) => (false, error.reason(), error.to_string()),
    };
    let finding = Finding {
        type_: "Ready",
        holds: Some(passes),
        reason,
        message: &message,
    };
    let generation = check.metadata.generation;
    let mut conditions = check.status.clone().unwrap_or_default().conditions;
    let needs_event = status::set_condition(&mut conditions, &finding, generation, now);
    let status = MetricCheckStatus {
        last_value: measured
            .as_ref()
            .map(|(value, _)| value.to_string())
            .unwrap_or_default(),
        result: Some(if passes {
            MetricResult::Pass
        } else {
            MetricResult::Fail
        }),
        reason: message,
        last_evaluated_at: Some(now),
        observed_generation: generation,
        conditions,
    };
    (status, needs_event.then_some(reason))
}
