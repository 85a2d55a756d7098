//! Keeps a Bundle for each HelmOp and HelmApp, and reports how it is doing.

mod sync;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::ResourceExt;
use kube::api::{ApiResource, ObjectMeta};
use kube::core::object::HasStatus;
use parking_lot::Mutex;
use serde_json::json;

use super::Manager;
use super::cache::{Key, key, key_of};
use sync::Made;
use tidegate_api::fleet::{
    Bundle, BundleDeployment, HelmApp, HelmOp, HelmOpSpec, HelmOpStatus, labels,
};
use tidegate_clients::program::one_line;
use tidegate_controller::status::{self, Finding, set_condition};
use tidegate_controller::{self as controller, Action, Kind, watch};
use tidegate_runtime::backoff::Exponential;

const LONGEST_RETRY: Duration = Duration::from_secs(300);
const RETRY: Exponential = Exponential::new(Duration::from_secs(2), LONGEST_RETRY);
/// A rollout wakes its HelmOp for every cluster, and one status can speak for many of them.
const DEBOUNCE: Duration = Duration::from_millis(200);

/// A HelmOp or a HelmApp.
struct Subject {
    resource: ApiResource,
    metadata: ObjectMeta,
    key: Key,
    owner: OwnerReference,
    spec: HelmOpSpec,
    status: HelmOpStatus,
}

/// The last try at a subject's Bundle. It keeps a wake-up for the status from asking the repository.
#[derive(Clone)]
struct Attempt {
    generation: Option<i64>,
    outcome: Result<Made, String>,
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

pub async fn run(manager: Arc<Manager>) {
    let charts = Arc::new(Charts {
        manager,
        attempts: Mutex::default(),
    });
    tokio::join!(
        drive::<HelmOp>("helmop", charts.clone(), |it| &it.spec),
        drive::<HelmApp>("helmapp", charts, |it| &it.spec.op),
    );
}

async fn drive<K>(name: &'static str, charts: Arc<Charts>, spec_of: fn(&K) -> &HelmOpSpec)
where
    K: Kind + HasStatus<Status = HelmOpStatus>,
{
    let (manager, context) = (&charts.manager, charts.manager.context.clone());
    let of_bundle = |it: &Bundle| {
        it.labels()
            .contains_key(labels::HELM_NAME)
            .then(|| key_of(it))
    };
    let of_deployment =
        |it: &BundleDeployment| Some(key(it.bundle().0, it.labels().get(labels::HELM_NAME)?));
    let controller = watch::controller::<K>(&context.client, watch::spec_change)
        .debounce(DEBOUNCE)
        .reconcile_on(manager.bundles.wake(watch::any_change, of_bundle))
        .reconcile_on(manager.deployments.wake(watch::any_change, of_deployment));
    let reconcile = move |object: Arc<K>, _| {
        let subject = Subject {
            resource: ApiResource::erase::<K>(&()),
            metadata: object.meta().clone(),
            key: key_of(&*object),
            owner: object.controller_owner_ref(&()).unwrap_or_default(),
            spec: spec_of(&object).clone(),
            status: object.status().cloned().unwrap_or_default(),
        };
        Box::pin(reconcile(subject, charts.clone()))
    };
    controller::drive(name, controller, context, reconcile).await;
}

async fn reconcile(subject: Subject, charts: Arc<Charts>) -> anyhow::Result<Action> {
    if subject.metadata.deletion_timestamp.is_some() {
        return Ok(Action::await_change());
    }
    let manager = &charts.manager;
    let attempt = charts.advance(&subject).await;
    let new = report(&subject, &attempt, manager);
    if new != subject.status {
        status::replace(
            &manager.context.client,
            &subject.resource,
            &subject.metadata,
            json!(new),
        )
        .await?;
    }
    let wait = attempt
        .due
        .map(|it| it.saturating_duration_since(Instant::now()));
    Ok(wait.map_or(Action::await_change(), controller::requeue))
}

impl Charts {
    async fn advance(&self, subject: &Subject) -> Attempt {
        let (manager, generation) = (&*self.manager, subject.metadata.generation);
        let polling = subject.spec.polling().unwrap_or_default();
        let known = self.attempts.lock().get(&subject.owner.uid).cloned();
        let last = known.or_else(|| subject.recorded(polling));
        let last = last.filter(|it| it.generation == generation);
        let intact = match last.as_ref().map(|it| &it.outcome) {
            Some(Ok(made)) => sync::intact(subject, made, manager).await,
            _ => None,
        };
        let stands = |it: &&Attempt| {
            it.due.is_none_or(|due| due > Instant::now())
                && (it.outcome.is_err() || intact.is_some())
        };
        if let Some(last) = last.as_ref().filter(stands) {
            return last.clone();
        }
        let outcome = Box::pin(sync::make(subject, intact.as_deref(), &manager.context)).await;
        let earlier = last.map_or(0, |it| it.failures);
        let retry = RETRY.delay(earlier);
        let (wait, failures) = match outcome {
            Ok(_) => (polling, 0),
            Err(_) => (
                Some(polling.map_or(retry, |it| it.min(retry))),
                earlier.saturating_add(1),
            ),
        };
        let now = Instant::now();
        let attempt = Attempt {
            generation,
            outcome: outcome.map_err(|error| one_line(&error.to_string())),
            due: wait.map(|it| now + it),
            failures,
            at: now,
        };
        let mut attempts = self.attempts.lock();
        // One that is long overdue belongs to a deleted object.
        attempts.retain(|_, it| it.due.unwrap_or(it.at).elapsed() < LONGEST_RETRY);
        attempts.insert(subject.owner.uid.clone(), attempt.clone());
        attempt
    }
}

impl Subject {
    /// The success that the status records, so that a restart moves no version that is not polled.
    fn recorded(&self, polling: Option<Duration>) -> Option<Attempt> {
        let made = Made {
            version: self.status.version.clone(),
            generation: self.status.bundle_generation?,
        };
        Some(Attempt {
            generation: self.status.observed_generation,
            outcome: Ok(made),
            due: polling.map(|_| Instant::now()),
            failures: 0,
            at: Instant::now(),
        })
    }

    fn owns(&self, bundle: &Bundle) -> bool {
        bundle
            .owner_references()
            .iter()
            .any(|it| it.uid == self.owner.uid)
    }
}

fn report(subject: &Subject, attempt: &Attempt, manager: &Manager) -> HelmOpStatus {
    let bundle = manager.bundles.get(&subject.key.0, &subject.key.1);
    let bundle = bundle.filter(|it| subject.owns(it));
    let cached = bundle.as_ref().and_then(|it| it.metadata.generation);
    let mut new = HelmOpStatus {
        observed_generation: attempt.generation,
        conditions: subject.status.conditions.clone(),
        version: subject.status.version.clone(),
        bundle_generation: None,
        source: manager.source_status(Vec::from_iter(bundle)),
    };
    let display = &mut new.source.display;
    let (reason, problem) = match &attempt.outcome {
        Ok(made) => {
            (new.version, new.bundle_generation) = (made.version.clone(), Some(made.generation));
            if cached < new.bundle_generation {
                display.message = "the Bundle has just been written".into();
            }
            ("Synced", "")
        }
        Err(problem) => {
            (display.message, display.error) = (problem.clone(), true);
            ("SyncFailed", problem.as_str())
        }
    };
    let accepted = Finding {
        type_: "Accepted",
        holds: Some(attempt.outcome.is_ok()),
        reason,
        message: problem,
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
