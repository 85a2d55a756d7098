//! The overrides in force, and what each does to the gates that it names.

use jiff::Timestamp;
use kube::ResourceExt;
use serde_json::{Value as Json, json};

use super::filter::{Filter, truncated};
use crate::cache::ClusterCache;
use crate::kind::{Item, Kind};
use tidegate_api::keys;
use tidegate_policy::{FactKind, Gate, OverrideEffect, Scope, Snapshot, override_effect};

const MAX_OVERRIDES: usize = 100;

/// The first to end comes first.
pub(super) fn overrides(cache: &ClusterCache, filter: &Filter, now: Timestamp) -> Json {
    let (snapshot, mut found) = (&cache.snapshot, Vec::new());
    for (namespace, item) in cache.items(Kind::Fact(FactKind::Override)) {
        if let Item::Override(stored) = item
            && filter.has_environment(snapshot.environment(namespace))
            // A finalizer keeps the object, but it has been revoked.
            && stored.metadata.deletion_timestamp.is_none()
        {
            let longest = snapshot.settings().max_override;
            let cap = stored
                .creation_timestamp()
                .and_then(|at| at.0.checked_add(longest).ok());
            let until = stored.spec.expires_at.min(cap.unwrap_or(Timestamp::MAX));
            if now < until {
                let entry = json!({"namespace": namespace, "app": stored.spec.app,
                    "effects": effects(&stored.spec.gates, namespace, snapshot),
                    "by": stored.annotations().get(keys::CREATED_BY), "reason": stored.spec.reason, "until": until});
                found.push((until, entry));
            }
        }
    }
    for gate in snapshot.gates() {
        for inline in &gate.spec.overrides {
            let is_chosen = inline.stage.is_empty() || filter.has_environment(&inline.stage);
            if is_chosen && now < inline.expires_at {
                let team = (gate.scope == Scope::Team).then_some(&gate.namespace);
                let entry = json!({"namespace": team, "environment": inline.stage,
                    "effects": inline_effects(gate, &inline.stage, snapshot),
                    "by": inline.created_by, "reason": inline.reason, "until": inline.expires_at});
                found.push((inline.expires_at, entry));
            }
        }
    }
    found.sort_by_key(|(until, _)| *until);
    truncated(&found, MAX_OVERRIDES, |(_, entry)| entry.clone())
}

/// What a GateOverride in `namespace` does. With no `names` it is for every gate.
fn effects(names: &[String], namespace: &str, snapshot: &Snapshot) -> Json {
    let place = (namespace, snapshot.environment(namespace));
    let gates =
        (snapshot.gates()).filter(|gate| gate.scope == Scope::Org || gate.namespace == namespace);
    let gates = Vec::from_iter(gates.filter(|gate| names.is_empty() || names.contains(&gate.name)));
    let (mut opens, mut remarks, mut unknown) = (Vec::new(), Vec::new(), Vec::new());
    for gate in &gates {
        match override_effect(gate, place, snapshot) {
            OverrideEffect::Opens => opens.push(&gate.name),
            // One for every gate is remarked on only for those that still hold here.
            OverrideEffect::NotOverridable if gate.covers(place.1) => {
                remarks.push(format!("{} {}", gate.name, OverrideEffect::NotOverridable));
            }
            effect if !names.is_empty() => remarks.push(format!("{} {effect}", gate.name)),
            _ => {}
        }
    }
    let org = snapshot
        .settings()
        .policy_namespaces
        .iter()
        .map(String::as_str);
    let sees_all = (org.chain([namespace])).all(|place| snapshot.can_read(FactKind::Gate, place));
    for name in names
        .iter()
        .filter(|name| gates.iter().all(|gate| gate.name != **name))
    {
        match sees_all {
            true => remarks.push(format!("no gate named {name} applies to this namespace")),
            false => unknown.push(name),
        }
    }
    json!({"isForAll": names.is_empty(), "opens": opens, "remarks": remarks, "unknown": unknown})
}

/// What an entry of a gate's own `spec.overrides` does.
fn inline_effects(gate: &Gate, stage: &str, snapshot: &Snapshot) -> Json {
    let environment = match stage {
        "" => gate.listed().next().unwrap_or_default(),
        named => named,
    };
    // A gate that lists no environment applies wherever a Pipeline names it.
    let is_elsewhere = gate.listed().next().is_some() && !gate.covers(environment);
    let remark = match override_effect(gate, ("", environment), snapshot) {
        _ if is_elsewhere => Some(format!("{} does not apply in {stage}", gate.name)),
        effect @ (OverrideEffect::NotEnforced(_) | OverrideEffect::NotOverridable) => {
            Some(format!("{} {effect}", gate.name))
        }
        _ => None,
    };
    let opens = Vec::from_iter(remark.is_none().then_some(&gate.name));
    json!({"isForAll": false, "opens": opens, "remarks": Vec::from_iter(remark), "unknown": []})
}
