//! Keeps a Bundle for each HelmOp and HelmApp, and reports how it is doing.

mod source;
mod sync;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use kube::ResourceExt;
use kube::api::ApiResource;
use kube::core::object::HasStatus;
use parking_lot::Mutex;
use serde_json::json;
use tidegate_api::fleet::{
    Bundle, BundleDeployment, HelmApp, HelmOp, HelmOpSpec, HelmOpStatus, labels,
};
use tidegate_clients::program::one_line;
use tidegate_controller::status::{self, Finding, set_condition};
use tidegate_controller::{self as controller, Action, Kind, watch};
use tidegate_runtime::backoff::Exponential;

use crate::cache::{key, key_of};
use crate::manager::Manager;
use source::HelmSource;
use sync::WrittenBundle;

const LONGEST_RETRY: Duration = Duration::from_secs(300);
const RETRY: Exponential = Exponential::new(Duration::from_secs(2), LONGEST_RETRY);
/// A rollout wakes its HelmOp for every cluster, and one status can speak for many of them.
const DEBOUNCE: Duration = Duration::from_millis(200);

/// The last try at a subject's Bundle. It keeps a wake-up for the status from asking the repository.
#[derive(Clone)]
struct Attempt {
    generation: Option<i64>,
    outcome: Result<WrittenBundle, Arc<anyhow::Error>>,
    /// When to poll, or to try again. Without one, it need only last until the status shows it.
    due: Option<Instant>,
    failures: u32,
    at: Instant,
}

struct Charts {
    manager: Arc<Manager>,
    /// By uid.
    attempts: Mutex<HashMap<String, Attempt>>,
}

pub(crate) async fn run(manager: Arc<Manager>) {
    let charts = Arc::new(Charts {
        manager,
        attempts: Mutex::default(),
    });
    tokio::join!(
        drive::<HelmOp>("helmop", charts.clone(), |op| &op.spec),
        drive::<HelmApp>("helmapp", charts, |app| &app.spec.op),
    );
}

async fn drive<K>(name: &'static str, charts: Arc<Charts>, spec_of: fn(&K) -> &HelmOpSpec)
where
    K: Kind + HasStatus<Status = HelmOpStatus>,
{
    let (manager, context) = (&charts.manager, charts.manager.context.clone());
    let of_bundle = |bundle: &Bundle| {
        bundle
            .labels()
            .contains_key(labels::HELM_NAME)
            .then(|| key_of(bundle))
    };
    let of_deployment = |deployment: &BundleDeployment| {
        Some(key(
            deployment.bundle().0,
            deployment.labels().get(labels::HELM_NAME)?,
        ))
    };
    let controller = watch::controller::<K>(&context.client, watch::spec_change)
        .debounce(DEBOUNCE)
        .reconcile_on(manager.bundles.wake(watch::any_change, of_bundle))
        .reconcile_on(manager.deployments.wake(watch::any_change, of_deployment));
    let reconcile = move |object: Arc<K>, _| {
        let helm_source = HelmSource {
            resource: ApiResource::erase::<K>(&()),
            metadata: object.meta().clone(),
            key: key_of(&*object),
            owner: object.controller_owner_ref(&()).unwrap_or_default(),
            spec: spec_of(&object).clone(),
            status: object.status().cloned().unwrap_or_default(),
        };
        Box::pin(reconcile(helm_source, charts.clone()))
    };
    controller::drive(name, controller, context, reconcile).await;
}

async fn reconcile(helm_source: HelmSource, charts: Arc<Charts>) -> anyhow::Result<Action> {
    if helm_source.metadata.deletion_timestamp.is_some() {
        return Ok(Action::await_change());
    }
    let manager = &charts.manager;
    let attempt = charts.advance(&helm_source).await;
    let new = report(&helm_source, &attempt, manager);
    if new != helm_source.status {
        status::replace(
            &manager.context.client,
            &helm_source.resource,
            &helm_source.metadata,
            json!(new),
        )
        .await?;
    }
    let wait = attempt
        .due
        .map(|due| due.saturating_duration_since(Instant::now()));
    Ok(wait.map_or(Action::await_change(), controller::requeue))
}

impl Charts {
    async fn advance(&self, helm_source: &HelmSource) -> Attempt {
        let (manager, generation) = (&*self.manager, helm_source.metadata.generation);
        let polling = helm_source.spec.polling().unwrap_or_default();
        let known = self.attempts.lock().get(&helm_source.owner.uid).cloned();
        let last = known.or_else(|| helm_source.recorded(polling));
        let last = last.filter(|attempt| attempt.generation == generation);
        let intact = match last.as_ref().map(|attempt| &attempt.outcome) {
            Some(Ok(written_bundle)) => sync::intact(helm_source, written_bundle, manager).await,
            _ => None,
        };
        let is_current = |attempt: &&Attempt| {
            attempt.due.is_none_or(|due| due > Instant::now())
                && (attempt.outcome.is_err() || intact.is_some())
        };
        if let Some(last) = last.as_ref().filter(is_current) {
            return last.clone();
        }
        let outcome = Box::pin(sync::make(helm_source, intact.as_deref(), &manager.context)).await;
        let earlier = last.map_or(0, |attempt| attempt.failures);
        let retry = RETRY.delay(earlier);
        let (wait, failures) = match outcome {
            Ok(_) => (polling, 0),
            Err(_) => (
                Some(polling.map_or(retry, |polling| polling.min(retry))),
                earlier.saturating_add(1),
            ),
        };
        let now = Instant::now();
        let attempt = Attempt {
            generation,
            outcome: outcome.map_err(Arc::new),
            due: wait.map(|wait| now + wait),
            failures,
            at: now,
        };
        let mut attempts = self.attempts.lock();
        // One that is long overdue belongs to a deleted object.
        attempts.retain(|_, attempt| attempt.due.unwrap_or(attempt.at).elapsed() < LONGEST_RETRY);
        attempts.insert(helm_source.owner.uid.clone(), attempt.clone());
        attempt
    }
}

impl HelmSource {
    /// The success that the status records, so that a restart moves no version that is not polled.
    fn recorded(&self, polling: Option<Duration>) -> Option<Attempt> {
        let written_bundle = WrittenBundle {
            version: self.status.version.clone(),
            generation: self.status.bundle_generation?,
        };
        Some(Attempt {
            generation: self.status.observed_generation,
            outcome: Ok(written_bundle),
            due: polling.map(|_| Instant::now()),
            failures: 0,
            at: Instant::now(),
        })
    }
}

fn report(helm_source: &HelmSource, attempt: &Attempt, manager: &Manager) -> HelmOpStatus {
    let bundle = manager.bundles.get(&helm_source.key.0, &helm_source.key.1);
    let bundle = bundle.filter(|bundle| helm_source.owns(bundle));
    let cached = bundle
        .as_ref()
        .and_then(|bundle| bundle.metadata.generation);
    let mut new = HelmOpStatus {
        observed_generation: attempt.generation,
        conditions: helm_source.status.conditions.clone(),
        version: helm_source.status.version.clone(),
        bundle_generation: None,
        source: manager.source_status(Vec::from_iter(bundle)),
    };
    let display = &mut new.source.display;
    let (reason, message) = match &attempt.outcome {
        Ok(written_bundle) => {
            (new.version, new.bundle_generation) = (
                written_bundle.version.clone(),
                Some(written_bundle.generation),
            );
            if cached < new.bundle_generation {
                display.message = "the Bundle has just been written".into();
            }
            ("Synced", String::new())
        }
        Err(error) => {
            let message = one_line(&error.to_string());
            (display.message, display.error) = (message.clone(), true);
            ("SyncFailed", message)
        }
    };
    let accepted = Finding {
        type_: "Accepted",
        holds: Some(attempt.outcome.is_ok()),
        reason,
        message: &message,
    };
    let is_ready = display.message.is_empty();
    let ready = Finding {
        type_: "Ready",
        holds: Some(is_ready),
        reason: if is_ready { "Ready" } else { "NotReady" },
        message: &display.message,
    };
    for finding in [accepted, ready] {
        set_condition(
            &mut new.conditions,
            &finding,
            attempt.generation,
            controller::now(),
        );
    }
    new
}
