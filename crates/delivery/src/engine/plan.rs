//! Sends a delivery to the API server as a dry run, and asks the gates about it. Nothing is written.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::cluster_client::join_bounded;
use super::diff::{Diff, Item, State};
use super::error::Error;
use super::refusal::Refusal;
use super::request::Owner;
use super::shared::Engine;
use super::{compare, jobs, prepare};
use tidegate_api::ObjectKey;
use tidegate_api::tidegate::record::Entry;
use tidegate_offline::with_defaults;
use tidegate_policy::{self as policy, Delivery, Hold, Namespace, ObjectChanges};

/// What to put right, besides what the source has changed.
#[derive(Clone, Copy, Debug, Default)]
pub struct Scope {
    pub prune: bool,
    /// Also writes the deleted and the drifted. Set it until a set has once been applied whole:
    /// what an interrupted apply did not reach reads as deleted.
    pub heal: bool,
}

impl Scope {
    pub(super) fn writes(self, item: &Item) -> bool {
        match item.state {
            State::New | State::Changed => true,
            State::Deleted | State::Drifted(_) => self.heal,
            State::Synced | State::Extra | State::Kept => false,
        }
    }

    pub(super) fn prunes(self, item: &Item) -> bool {
        self.prune && item.state == State::Extra
    }
}

pub(super) enum Planned<'s> {
    Nothing,
    Held(Hold),
    Ready(Plan<'s>),
}

/// Writes that the API server would take and the gates allow.
pub(super) struct Plan<'s> {
    pub(super) diff: &'s Diff,
    /// Each with whether it has to be deleted first.
    pub(super) writes: Vec<(&'s Item, bool)>,
    pub(super) prunes: Vec<&'s Item>,
    /// Describes it for the record, if the gates were asked.
    pub(super) entry: Option<Box<Entry>>,
}

/// What a dry run made of one write.
enum DryRunResult {
    Stored(Value),
    /// It cannot be tried until an earlier write of the set has been made.
    Deferred,
    /// It changes an immutable field, so the object has to be deleted first.
    Replaced,
    Denied(Hold),
}

impl Engine {
    /// If gates hold the plan, `waiting` is woken when their answer changes.
    pub(super) async fn plan<'s>(
        &self,
        diff: &'s Diff,
        scope: Scope,
        waiting: &Owner,
    ) -> Result<Planned<'s>, Error> {
        self.with_cache(waiting, |cache| cache.held = None);
        let (writes, others): (Vec<_>, Vec<_>) =
            diff.items.iter().partition(|item| scope.writes(item));
        let (prunes, others): (Vec<_>, Vec<_>) =
            others.into_iter().partition(|item| scope.prunes(item));
        if writes.is_empty() && prunes.is_empty() {
            return Ok(Planned::Nothing);
        }
        let each = writes.iter().enumerate();
        let each = each.map(|(index, item)| dry_run(diff, item, &writes[..index]));
        let outcomes = join_bounded(each.collect()).await?;
        let removals = prunes
            .iter()
            .filter_map(|item| Some((&item.key, item.live.as_ref()?)));
        join_bounded(Vec::from_iter(
            removals.map(|(key, live)| diff.client.delete(key, live, true)),
        ))
        .await?;
        let denial = outcomes.iter().find_map(|outcome| match outcome {
            DryRunResult::Denied(hold) => Some(hold.clone()),
            _ => None,
        });
        let replaced = outcomes
            .iter()
            .map(|outcome| matches!(outcome, DryRunResult::Replaced));
        let mut plan = Plan {
            entry: None,
            diff,
            writes: writes.into_iter().zip(replaced).collect(),
            prunes,
        };
        let mut hold = None;
        if self.has_gates() {
            let delivery = delivery(&plan, outcomes, &others).await?;
            if let Some(answer) = self.ask_gates(waiting, delivery).await? {
                if let Some(reporter) = self.reporter().filter(|_| !diff.options.is_trial) {
                    reporter.report_requests(answer.requests);
                }
                (hold, plan.entry) = (answer.hold, Some(Box::new(answer.entry)));
            }
        }
        let Some(hold) = hold.or(denial) else {
            return Ok(Planned::Ready(plan));
        };
        if let Some(entry) = plan.entry {
            self.record_hold(diff, *entry, &hold);
        }
        Ok(Planned::Held(hold))
    }
}

async fn dry_run(diff: &Diff, item: &Item, earlier: &[&Item]) -> Result<DryRunResult, Error> {
    let error = match diff.try_write(item).await {
        Ok(stored) => return Ok(stored.map_or(DryRunResult::Deferred, DryRunResult::Stored)),
        Err(Error::Held(hold)) => return Ok(DryRunResult::Denied(hold)),
        Err(error) => error,
    };
    let Error::Refused { refusal, .. } = &error else {
        return Err(error);
    };
    let provides = |provider: &&Item| {
        let is_missed = provider.live.is_none()
            && matches!(refusal, Refusal::Missing(name) if *name == provider.key.name);
        is_missed
            || provider
                .desired
                .as_ref()
                .is_some_and(|definition| prepare::defines(definition, &item.key))
    };
    let may_replace = (diff.options.replace || jobs::is_spent(item))
        && !compare::holds_data(&item.key)
        && item.live.as_ref().is_some_and(|live| {
            compare::is_held_by(live, &diff.owner) && !compare::is_kept(live, &diff.options)
        });
    if earlier.iter().any(provides) {
        Ok(DryRunResult::Deferred)
    } else if may_replace && *refusal == Refusal::Immutable {
        Ok(DryRunResult::Replaced)
    } else {
        Err(error)
    }
}

async fn delivery(
    plan: &Plan<'_>,
    outcomes: Vec<DryRunResult>,
    others: &[&Item],
) -> Result<Delivery, Error> {
    let Diff {
        owner,
        cluster,
        options,
        client,
        items,
        ..
    } = plan.diff;
    let write = |((item, is_replaced), outcome): (&(&Item, bool), DryRunResult)| {
        let new = match outcome {
            DryRunResult::Stored(object) => object,
            _ => with_defaults(item.desired.clone().unwrap_or_default()),
        };
        (
            new,
            item.live
                .clone()
                .filter(|_| !is_replaced)
                .unwrap_or_default(),
        )
    };
    let unchanged = others.iter().filter(|item| item.desired.is_some());
    let unchanged = unchanged.filter_map(|item| item.live.as_ref());
    let mut namespaces = BTreeMap::new();
    for item in items.iter().filter(|item| item.key.kind == "Namespace") {
        let known = item.live.as_ref().or(item.desired.as_ref());
        namespaces.extend(known.map(|object| (&item.key.name, Namespace::new(object))));
    }
    if cluster.is_remote {
        let names = items
            .iter()
            .map(|item| &item.key.namespace)
            .chain([&options.namespace]);
        for name in names
            .filter(|name| !name.is_empty())
            .collect::<BTreeSet<_>>()
        {
            let key = ObjectKey {
                api_version: "v1".into(),
                kind: "Namespace".into(),
                namespace: String::new(),
                name: name.clone(),
            };
            namespaces.extend(
                client
                    .get(&key)
                    .await?
                    .map(|object| (name, Namespace::new(&object))),
            );
        }
    }
    let written = plan.writes.iter().map(|(item, _)| *item);
    let changed = Vec::from_iter(written.chain(plan.prunes.iter().copied()));
    Ok(Delivery {
        owner: ObjectKey {
            api_version: "v1".into(),
            kind: owner.kind.into(),
            namespace: owner.namespace.clone(),
            name: owner.name.clone(),
        },
        user: cluster.user.clone(),
        author: cluster.author.clone(),
        environment: None,
        namespace: options.namespace.clone(),
        namespaces: namespaces.into_values().collect(),
        is_remote: cluster.is_remote,
        objects: Some(ObjectChanges {
            writes: plan.writes.iter().zip(outcomes).map(write).collect(),
            declared: (plan.writes.iter())
                .map(|(item, _)| with_defaults(item.desired.clone().unwrap_or_default()))
                .collect(),
            removals: plan
                .prunes
                .iter()
                .filter_map(|item| item.live.clone())
                .collect(),
            unchanged: unchanged
                .filter(|object| policy::is_workload(object))
                .cloned()
                .collect(),
        }),
        restores_earlier_set: options.is_rollback || plan.diff.restores_earlier_set(&changed),
    })
}
