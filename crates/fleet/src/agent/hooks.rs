//! Helm's install and upgrade hooks: one at a time, by weight, each to its end.

use std::time::Duration;

use anyhow::{Context as _, anyhow};
use serde_json::Value;
use tidegate_api::ObjectKey;
use tidegate_api::json::text;
use tidegate_delivery::engine::Owner;
use tidegate_health::{self as health, Health};
use tokio::time::{sleep, timeout};

use super::deployer::Deployer;
use super::record::Record;

const EVENT: &str = "helm.sh/hook";
const WEIGHT: &str = "helm.sh/hook-weight";
const DELETE_POLICY: &str = "helm.sh/hook-delete-policy";
const SUPPORTED_EVENTS: [&str; 4] = ["pre-install", "post-install", "pre-upgrade", "post-upgrade"];
/// Helm's own default.
const TIME_LIMIT: Duration = Duration::from_mins(5);
const POLL: Duration = Duration::from_millis(500);

fn listed<'a>(hook: &'a Value, key: &str) -> Vec<&'a str> {
    let entries = text(&hook["metadata"]["annotations"][key]).split(',');
    entries
        .map(str::trim)
        .filter(|entry| !entry.is_empty())
        .collect()
}

/// The hooks of an event, in the order in which they run.
pub(super) fn due<'a>(hooks: &'a [Value], event: &str) -> Vec<&'a Value> {
    let mut due = Vec::from_iter(
        hooks
            .iter()
            .filter(|hook| listed(hook, EVENT).contains(&event)),
    );
    due.sort_by_key(|hook| {
        let weight = listed(hook, WEIGHT)
            .first()
            .and_then(|weight| weight.parse::<i64>().ok());
        // What a Job needs often shares its weight and its name.
        (
            weight.unwrap_or(0),
            runs(hook),
            text(&hook["metadata"]["name"]),
        )
    });
    due
}

/// A warning for each hook that has an event which never comes.
pub(super) fn unsupported(hooks: &[Value]) -> Vec<String> {
    let warning = |hook: &Value| {
        let mut events = listed(hook, EVENT);
        events.retain(|event| !SUPPORTED_EVENTS.contains(event));
        let (key, list) = (ObjectKey::of(hook), events.join(" or "));
        (!events.is_empty()).then(|| format!("the hook {key} is not run at {list}"))
    };
    hooks.iter().filter_map(warning).collect()
}

fn runs(hook: &Value) -> bool {
    hook["kind"] == "Job" || hook["kind"] == "Pod"
}

/// Hooks have an owner of their own, so that they are never taken for drift.
fn owner(deployer: &Deployer) -> Owner {
    Owner {
        kind: "BundleDeploymentHook",
        ..deployer.owner.clone()
    }
}

pub(super) async fn run(
    deployer: &Deployer<'_>,
    hooks: &[&Value],
    record: &mut Record,
) -> anyhow::Result<()> {
    let seconds = u64::try_from(deployer.options.helm.timeout_seconds).unwrap_or(0);
    let limit = Some(Duration::from_secs(seconds)).filter(|limit| !limit.is_zero());
    let limit = limit.unwrap_or(TIME_LIMIT);
    // Later hooks may need earlier ones, so none is deleted before all have run.
    let (mut spent, mut outcome) = (Vec::new(), Ok(()));
    for hook in hooks {
        let mut written = None;
        let ran = timeout(limit, run_one(deployer, hook, record, &mut written)).await;
        outcome = ran
            .unwrap_or_else(|_| Err(anyhow!("it did not end in {} seconds", limit.as_secs())))
            .with_context(|| format!("the hook {}", ObjectKey::of(hook)));
        let policy = if outcome.is_ok() {
            "hook-succeeded"
        } else {
            "hook-failed"
        };
        spent.extend(written.filter(|_| listed(hook, DELETE_POLICY).contains(&policy)));
        if outcome.is_err() {
            break;
        }
    }
    let removed = remove(deployer, &spent).await;
    deployer.agent.engine.forget(&owner(deployer));
    outcome.and(removed)
}

async fn run_one(
    deployer: &Deployer<'_>,
    hook: &Value,
    record: &mut Record,
    written: &mut Option<ObjectKey>,
) -> anyhow::Result<()> {
    let engine = &deployer.agent.engine;
    let diff = async || {
        let mut sync_request = deployer.sync_request(vec![hook.clone()], &[]);
        sync_request.owner = owner(deployer);
        engine.diff(sync_request).await
    };
    let mut found = diff().await?;
    let item = found.items.first().context("it is empty")?;
    let key = [item.key.clone()];
    let live = async || {
        let mut seen = engine
            .observe(&owner(deployer), &deployer.cluster, &key)
            .await?;
        anyhow::Ok(seen.pop().and_then(|(_, live)| live))
    };
    let policies = listed(hook, DELETE_POLICY);
    let is_renewed = policies.is_empty() || policies.contains(&"before-hook-creation");
    // A Job that has run is never run again, whatever it is asked.
    if item.live.is_some() && (is_renewed || runs(hook)) {
        remove(deployer, &key).await?;
        while (live().await?)
            .is_some_and(|object| !object["metadata"]["deletionTimestamp"].is_null())
        {
            sleep(POLL).await;
        }
        found = diff().await?;
    }
    let note = |record: &mut Record| {
        record.begin_update();
        record.hooks.retain(|known| *known != key[0]);
        record.hooks.extend(key.clone());
    };
    deployer
        .sync(&found, |_| deployer.update_record(record, note))
        .await?;
    *written = Some(key[0].clone());
    while runs(hook) && !has_ended(live().await?.as_ref())? {
        sleep(POLL).await;
    }
    Ok(())
}

/// A Job that is gone has been cleared away by its `ttlSecondsAfterFinished`, which Helm also
/// takes for success.
fn has_ended(live: Option<&Value>) -> anyhow::Result<bool> {
    let Some(live) = live else { return Ok(true) };
    match (text(&live["status"]["phase"]), health::of(live)) {
        ("Succeeded", _) => Ok(true),
        ("Failed", health) => Err(anyhow!("it failed: {}", health.cause())),
        _ if live["kind"] == "Pod" => Ok(false),
        (_, Health::Degraded(cause)) => Err(anyhow!("it failed: {cause}")),
        (_, health) => Ok(health == Health::Healthy),
    }
}

pub(super) async fn remove(deployer: &Deployer<'_>, keys: &[ObjectKey]) -> anyhow::Result<()> {
    let holds_others: fn(&Value) -> bool =
        |object| object["kind"] == "CustomResourceDefinition" || object["kind"] == "Namespace";
    let (engine, owner) = (&deployer.agent.engine, owner(deployer));
    Ok(engine
        .remove(&owner, &deployer.cluster, keys, Some(holds_others))
        .await?)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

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
        let names = due(&hooks, "pre-install")
            .into_iter()
            .map(|hook| text(&hook["metadata"]["name"]));
        assert_eq!(Vec::from_iter(names), ["early", "b", "a", "late"]);
        assert_eq!(
            unsupported(&hooks),
            ["the hook Job early is not run at pre-delete"]
        );
    }
}
