//! Conditions, and writing a status only when it changes.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use kube::Client;
use kube::api::{Api, ApiResource, DynamicObject, ObjectMeta, Patch, PatchParams};
use kube::core::object::HasStatus;
use serde::Serialize;
use serde_json::json;

use crate::kind::Kind;
use tidegate_clients::cluster::FIELD_MANAGER;

/// What a condition should say.
pub struct Finding<'a> {
    pub type_: &'a str,
    /// `None` is `Unknown`.
    pub holds: Option<bool>,
    pub reason: &'a str,
    pub message: &'a str,
}

/// Sets a condition, keeping its transition time unless its status flips. Returns whether the
/// status or the reason is new, which is when an Event is due.
pub fn set_condition(
    conditions: &mut Vec<Condition>,
    finding: &Finding,
    generation: Option<i64>,
    now: Timestamp,
) -> bool {
    let status = match finding.holds {
        Some(true) => "True",
        Some(false) => "False",
        None => "Unknown",
    };
    let mut new = Condition {
        type_: finding.type_.into(),
        status: status.into(),
        reason: finding.reason.into(),
        message: finding.message.into(),
        observed_generation: generation,
        last_transition_time: Time(now),
    };
    let Some(old) = conditions.iter_mut().find(|old| old.type_ == new.type_) else {
        conditions.push(new);
        return true;
    };
    if old.status == new.status {
        new.last_transition_time = old.last_transition_time.clone();
    }
    let has_changed = old.status != new.status || old.reason != new.reason;
    *old = new;
    has_changed
}

/// Replaces the status of `object`, unless it is the same already or the object is gone. If the
/// object has changed since it was read, this fails with a conflict, which [`crate::drive`] retries.
pub async fn write<K>(client: &Client, object: &K, status: &K::Status) -> anyhow::Result<()>
where
    K: Kind + HasStatus<Status: Serialize + PartialEq>,
{
    if object.status() == Some(status) {
        return Ok(());
    }
    let resource = ApiResource::erase::<K>(&());
    replace(client, &resource, object.meta(), json!(status))
        .await
        .map(drop)
}

/// As [`write`], for any kind. It returns the object as stored, or `None` if that is gone.
pub async fn replace(
    client: &Client,
    resource: &ApiResource,
    object: &ObjectMeta,
    status: serde_json::Value,
) -> anyhow::Result<Option<DynamicObject>> {
    let api: Api<DynamicObject> = match &object.namespace {
        Some(namespace) => Api::namespaced_with(client.clone(), namespace, resource),
        None => Api::all_with(client.clone(), resource),
    };
    let patch = Patch::<()>::Json(tidegate_api::decode(json!([
        {"op": "replace", "path": "/metadata/resourceVersion", "value": object.resource_version},
        {"op": "add", "path": "/status", "value": status},
    ]))?);
    let params = PatchParams {
        field_manager: Some(FIELD_MANAGER.into()),
        ..PatchParams::default()
    };
    match api
        .patch_status(object.name.as_deref().unwrap_or_default(), &params, &patch)
        .await
    {
        Err(kube::Error::Api(status)) if status.code == 404 => Ok(None),
        result => Ok(Some(result?)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_transition_time_moves_only_with_the_status() {
        let mut conditions = Vec::new();
        let mut set = |holds, reason, second| {
            let finding = Finding {
                type_: "Ready",
                holds,
                reason,
                message: "",
            };
            let now = Timestamp::from_second(second).unwrap();
            let has_changed = set_condition(&mut conditions, &finding, Some(second), now);
            assert_eq!(
                (conditions.len(), conditions[0].observed_generation),
                (1, Some(second))
            );
            (
                has_changed,
                conditions[0].last_transition_time.0.as_second(),
            )
        };
        assert_eq!(set(Some(false), "Slow", 1), (true, 1));
        assert_eq!(set(Some(false), "Slow", 2), (false, 1));
        assert_eq!(set(Some(false), "Empty", 3), (true, 1));
        assert_eq!(set(None, "Empty", 4), (true, 4));
    }
}
