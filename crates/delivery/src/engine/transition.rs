//! The changes that a server-side apply alone gets wrong, because of who owns a field. No I/O.
//!
//! An apply removes a field exactly when it was ours alone and the manifest no longer has it. So
//! before such a write, `managedFields` is edited to make the right fields ours.

use serde_json::{Value, json};

use super::cluster_client::MANAGER;
use super::{owned, ports};
use tidegate_api::ObjectKey;
use tidegate_api::json::{items, text};

const POD: &str = "/spec/template/spec";

/// The strategy that leaves rolling updates, whose defaulted settings would stay and be refused.
fn changed_strategy(desired: &Value, live: &Value) -> Option<&'static str> {
    ["strategy", "updateStrategy"].into_iter().find(|field| {
        let wanted = &desired["spec"][field];
        ObjectKey::of(desired).group() == "apps"
            && matches!(text(&wanted["type"]), "Recreate" | "OnDelete")
            && wanted["rollingUpdate"].is_null()
            && live["spec"][field]["rollingUpdate"].is_object()
    })
}

/// Whether `replicas` has left the manifest, as for an autoscaler, and would fall back to 1.
fn drops_replicas(desired: &Value, live: &Value) -> bool {
    let kinds = [
        "Deployment",
        "StatefulSet",
        "ReplicaSet",
        "ReplicationController",
        "Rollout",
    ];
    kinds.contains(&text(&desired["kind"]))
        && desired["spec"].is_object()
        && desired["spec"]["replicas"].is_null()
        && live["spec"]["replicas"].as_i64() > Some(1)
        && !owned::managed_fields(live)["f:spec"]["f:replicas"].is_null()
}

/// What to send as a dry run, for which `managedFields` cannot be edited first.
pub(super) fn trial(desired: &Value, live: &Value) -> Value {
    let mut trial = desired.clone();
    let replicas = drops_replicas(desired, live).then_some("replicas");
    for field in changed_strategy(desired, live).into_iter().chain(replicas) {
        trial["spec"][field] = live["spec"][field].clone();
    }
    trial
}

/// Puts into the result of a [`trial`] what that had to leave out.
pub(super) fn complete_trial(stored: &mut Value, desired: &Value, live: &Value) {
    if let Some(field) = changed_strategy(desired, live) {
        stored["spec"][field] = desired["spec"][field].clone();
    }
}

fn container_path(list: &str, name: &Value) -> Vec<String> {
    let path = [
        "f:spec",
        "f:template",
        "f:spec",
        &format!("f:{list}"),
        &format!("k:{}", json!({"name": name})),
    ];
    path.map(String::from).into()
}

/// The list and name of each container that the manifest lacks and another client has written. One
/// that a mutating webhook injects has no owner.
fn added_containers(desired: &Value, live: &Value) -> Vec<(&'static str, Value)> {
    let mut added = Vec::new();
    for list in ["containers", "initContainers"] {
        let names = |object: &Value| {
            let containers = object
                .pointer(&format!("{POD}/{list}"))
                .map_or(&[][..], items);
            Vec::from_iter(containers.iter().map(|container| container["name"].clone()))
        };
        let wanted = names(desired);
        for name in names(live)
            .into_iter()
            .filter(|name| !wanted.contains(name))
        {
            let path = container_path(list, &name);
            let owns = |entry: &Value| {
                !path
                    .iter()
                    .fold(&entry["fieldsV1"], |fields, step| &fields[step])
                    .is_null()
            };
            if items(&live["metadata"]["managedFields"]).iter().any(owns) {
                added.push((list, name));
            }
        }
    }
    added
}

/// Makes the result of a dry run show the added containers as drift.
pub(super) fn drop_added_containers(stored: &mut Value, desired: &Value, live: &Value) {
    for (list, name) in added_containers(desired, live) {
        if let Some(Value::Array(containers)) = stored.pointer_mut(&format!("{POD}/{list}")) {
            containers.retain(|container| container["name"] != name);
        }
    }
}

/// The `managedFields` that `live` needs before `desired` is applied, if not those it has.
/// `drift` is the patch that the write is to undo.
pub(super) fn managed_fields(
    desired: &Value,
    live: &Value,
    drift: Option<&Value>,
) -> Option<Value> {
    let mut taken = ports::left_behind(desired, live);
    if let Some(field) = changed_strategy(desired, live) {
        taken.push(vec![
            "f:spec".into(),
            format!("f:{field}"),
            "f:rollingUpdate".into(),
        ]);
    }
    for (list, name) in added_containers(desired, live) {
        if drift.is_some_and(|patch| patch.pointer(&format!("{POD}/{list}")).is_some()) {
            taken.push(container_path(list, &name));
        }
    }
    let keeps_replicas = drops_replicas(desired, live);
    if taken.is_empty() && !keeps_replicas {
        return None;
    }
    let mut entries = items(&live["metadata"]["managedFields"]).to_vec();
    for path in &taken {
        entries
            .iter_mut()
            .for_each(|entry| disown(&mut entry["fieldsV1"], path));
    }
    let mut ours = match entries.iter().position(owned::is_ours) {
        Some(index) => entries.remove(index),
        None => {
            json!({"manager": MANAGER, "operation": "Apply", "apiVersion": live["apiVersion"], "fieldsType": "FieldsV1"})
        }
    };
    if keeps_replicas {
        disown(
            &mut ours["fieldsV1"],
            &["f:spec".into(), "f:replicas".into()],
        );
    }
    for path in &taken {
        *path
            .iter()
            .fold(&mut ours["fieldsV1"], |fields, step| &mut fields[step]) = json!({});
    }
    entries.push(ours);
    Some(entries.into())
}

/// Removes a path, and the parents that are left empty, which would mean owning those.
fn disown(fields: &mut Value, path: &[String]) {
    let (Some(fields), Some((step, rest))) = (fields.as_object_mut(), path.split_first()) else {
        return;
    };
    let Some(inner) = fields.get_mut(step) else {
        return;
    };
    let had_children = *inner != json!({});
    disown(inner, rest);
    if rest.is_empty() || had_children && *inner == json!({}) {
        fields.remove(step);
    }
}
