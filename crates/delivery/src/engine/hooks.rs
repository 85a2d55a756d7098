//! Helm's hooks: one at a time, by weight, each to its end.
//!
//! Each hook is marked with its run and stays until the run has ended. So how far a run has got is
//! read from the cluster, and a caller need not wait for it, nor repeat it after a kill.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::cluster_client::{ClusterClient, join_bounded};
use super::compare::{self, annotation};
use super::diff::{Diff, place_all};
use super::error::Error;
use super::plan::Scope;
use super::request::{Cluster, Options, Owner, SyncRequest};
use super::shared::Engine;
use super::sync::SyncOutcome;
use tidegate_api::json::text;
use tidegate_api::{ObjectKey, keys};
use tidegate_health::{self as health, Health};
use tidegate_policy::Hold;

pub const EVENT: &str = "helm.sh/hook";
const WEIGHT: &str = "helm.sh/hook-weight";
const DELETE_POLICY: &str = "helm.sh/hook-delete-policy";
const TTL: &str = "ttlSecondsAfterFinished";
/// Helm's own default, for each hook.
pub const TIME_LIMIT: Duration = Duration::from_mins(5);

/// The entries of one of a hook's annotations.
pub fn listed<'a>(hook: &'a Value, key: &str) -> Vec<&'a str> {
    let entries = annotation(hook, key).split(',').map(str::trim);
    entries.filter(|entry| !entry.is_empty()).collect()
}

/// The hooks of an event, in the order in which they run.
pub fn due(hooks: &[Value], event: &str) -> Vec<Value> {
    let mut due = Vec::from_iter(
        hooks
            .iter()
            .filter(|hook| listed(hook, EVENT).contains(&event)),
    );
    due.sort_by_key(|hook| {
        let weight = annotation(hook, WEIGHT).trim().parse::<i64>();
        // What a Job needs often shares its weight and its name.
        (
            weight.unwrap_or(0),
            runs(hook),
            text(&hook["metadata"]["name"]),
        )
    });
    due.into_iter().cloned().collect()
}

fn runs(hook: &Value) -> bool {
    hook["kind"] == "Job" || hook["kind"] == "Pod"
}

pub enum Progress {
    Done,
    Running(ObjectKey),
    Held(Hold),
}

/// The hooks of one event, in one attempt.
pub struct Run {
    engine: Engine,
    client: Arc<ClusterClient>,
    owner: Owner,
    cluster: Cluster,
    options: Options,
    id: String,
    time_limit: Duration,
    hooks: Vec<(ObjectKey, Value)>,
}

impl Run {
    /// The objects of `request` are those that are [`due`]. Its owner must not be that of the chart's
    /// other objects. With the `id` of an earlier run, this one carries on from there.
    pub async fn new(
        engine: &Engine,
        request: SyncRequest,
        id: String,
        time_limit: Duration,
    ) -> Result<Self, Error> {
        let client = engine.cluster_client(&request.cluster);
        let mut hooks = Vec::<(ObjectKey, Value)>::new();
        for hook in place_all(&client, request.objects, &request.options).await? {
            let key = ObjectKey::of(&hook);
            hooks.retain(|(earlier, _)| earlier.identity() != key.identity());
            hooks.push((key, hook));
        }
        Ok(Self {
            engine: engine.clone(),
            client,
            owner: request.owner,
            cluster: request.cluster,
            options: request.options,
            id,
            time_limit,
            hooks,
        })
    }

    /// Adds what the run may create to `known`, and tells whether any was new. Store that first.
    pub fn add_keys(&self, known: &mut Vec<ObjectKey>) -> bool {
        let before = known.len();
        for (key, _) in &self.hooks {
            if !known.contains(key) {
                known.push(key.clone());
            }
        }
        known.len() > before
    }

    /// Goes as far as it can without waiting. A hook that fails is [`Error::Hook`].
    pub async fn advance(&self) -> Result<Progress, Error> {
        let started = self.started().await?;
        let first = started.iter().rposition(Option::is_some).unwrap_or(0);
        for ((key, hook), started) in self.hooks.iter().zip(started).skip(first) {
            let live = match started {
                Some(live) => live,
                None => match Box::pin(self.start(key, hook)).await? {
                    Progress::Done if !runs(hook) => continue,
                    Progress::Done => return Ok(Progress::Running(key.clone())),
                    waiting => return Ok(waiting),
                },
            };
            match outcome(&live) {
                Some(Ok(())) => {}
                Some(Err(cause)) => return Err(failure(key, format!("it failed: {cause}"))),
                None => return self.wait_for(key, &live["metadata"]["creationTimestamp"]),
            }
        }
        Ok(Progress::Done)
    }

    /// Carries out the delete policies, once the run is done or has failed. Later hooks may need
    /// earlier ones, so none is deleted before.
    pub async fn clean_up(&self) -> Result<(), Error> {
        self.engine.forget(&self.owner);
        for ((key, hook), live) in self.hooks.iter().zip(self.started().await?).rev() {
            let Some(live) = live else { continue };
            let policy = match outcome(&live) {
                Some(Ok(())) => "hook-succeeded",
                _ => "hook-failed",
            };
            let ttl = &hook["spec"][TTL];
            if listed(hook, DELETE_POLICY).contains(&policy)
                && !compare::is_kept(&live, &self.options)
            {
                self.client.delete(key, &live, false).await?;
            } else if runs(hook) && !ttl.is_null() {
                self.client.merge(key, &json!({"spec": {TTL: ttl}})).await?;
            }
        }
        Ok(())
    }

    /// For each hook, its object if this run made it.
    async fn started(&self) -> Result<Vec<Option<Value>>, Error> {
        let found = join_bounded(
            self.hooks
                .iter()
                .map(|(key, _)| self.client.get(key))
                .collect(),
        )
        .await?;
        let is_ours = |live: &Value| annotation(live, keys::HOOK_RUN) == self.id;
        Ok(found.into_iter().map(|live| live.filter(is_ours)).collect())
    }

    /// Makes the hook's object, in place of the one that an earlier run left.
    async fn start(&self, key: &ObjectKey, hook: &Value) -> Result<Progress, Error> {
        let mut diff = self.diff(hook).await?;
        let policies = listed(hook, DELETE_POLICY);
        let is_renewed = policies.is_empty() || policies.contains(&"before-hook-creation");
        // A Job that has run is never run again, whatever it is asked.
        let must_go =
            |old: &Value| runs(hook) || is_renewed && !compare::is_kept(old, &self.options);
        if let Some(old) = diff
            .items
            .first()
            .and_then(|item| item.live.clone())
            .filter(must_go)
        {
            // A newer release must not cut a migration short.
            if outcome(&old).is_none() && !self.is_overdue(&old["metadata"]["creationTimestamp"]) {
                return Ok(Progress::Running(key.clone()));
            }
            self.client.delete(key, &old, false).await?;
            if let Some(going) = self.client.get(key).await? {
                return self.wait_for(key, &going["metadata"]["deletionTimestamp"]);
            }
            diff = self.diff(hook).await?;
        }
        let scope = Scope {
            prune: false,
            heal: true,
        };
        let synced = self
            .engine
            .sync(&diff, &[], scope, |_| async { Ok::<_, Error>(()) });
        Ok(match synced.await? {
            SyncOutcome::Held(hold) => Progress::Held(hold),
            SyncOutcome::Unchanged | SyncOutcome::Applied { .. } => Progress::Done,
        })
    }

    async fn diff(&self, hook: &Value) -> Result<Diff, Error> {
        let mut hook = hook.clone();
        json_patch::merge(
            &mut hook,
            &json!({"metadata": {"annotations": {keys::HOOK_RUN: self.id}}}),
        );
        // A Job that cleared itself away would take its outcome with it. It gets its time back later.
        if runs(&hook) {
            json_patch::merge(&mut hook, &json!({"spec": {TTL: null}}));
        }
        let request = SyncRequest {
            owner: self.owner.clone(),
            cluster: self.cluster.clone(),
            objects: vec![hook],
            inventory: Vec::new(),
            options: self.options.clone(),
        };
        Box::pin(self.engine.diff(request)).await
    }

    fn wait_for(&self, key: &ObjectKey, since: &Value) -> Result<Progress, Error> {
        let seconds = self.time_limit.as_secs();
        match self.is_overdue(since) {
            true => Err(failure(key, format!("it did not end in {seconds} seconds"))),
            false => Ok(Progress::Running(key.clone())),
        }
    }

    fn is_overdue(&self, since: &Value) -> bool {
        let age = text(since)
            .parse()
            .map(|since| Timestamp::now().duration_since(since));
        age.is_ok_and(|age| age.is_positive() && age.unsigned_abs() > self.time_limit)
    }
}

fn failure(key: &ObjectKey, cause: String) -> Error {
    let hook = format!("{} {}", key.kind, key.name);
    Error::Hook { hook, cause }
}

/// How a hook has ended, or why it failed. `None` while it runs.
fn outcome(live: &Value) -> Option<Result<(), String>> {
    match (text(&live["status"]["phase"]), health::of(live)) {
        _ if !runs(live) => Some(Ok(())),
        ("Succeeded", _) => Some(Ok(())),
        ("Failed", health) => Some(Err(health.cause().into())),
        _ if live["kind"] == "Pod" => None,
        (_, Health::Degraded(cause)) => Some(Err(cause.to_string())),
        (_, health) => (health == Health::Healthy).then_some(Ok(())),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hooks_run_by_weight_and_jobs_after_what_they_need() {
        let hook = |kind: &str, name: &str, events: &str, weight: &str| json!({"kind": kind, "metadata": {"name": name, "annotations": {EVENT: events, WEIGHT: weight}}});
        let hooks = [
            hook("Job", "a", "pre-install, pre-upgrade", ""),
            hook("Job", "late", "pre-install", "10"),
            hook("Role", "b", "pre-install", "0"),
            hook("Job", "early", "pre-install,pre-delete", "-5"),
            hook("Job", "after", "post-install", "-9"),
        ];
        let due = due(&hooks, "pre-install");
        let names = due.iter().map(|hook| text(&hook["metadata"]["name"]));
        assert_eq!(Vec::from_iter(names), ["early", "b", "a", "late"]);
    }
}
