//! A write to a workload's `scale`, which can start a staged template but does not show it.

use bytes::Bytes;
use jiff::Timestamp;
use serde_json::{Value as Json, json};

use super::error::{Cause, Error};
use super::lookup::Cluster;
use super::query::Query;
use tidegate_api::json::text;
use tidegate_cel::{Arena, Value};
use tidegate_policy::release::{Request, WorkloadKind};
use tidegate_policy::{ChangeSet, Snapshot};

/// The review of the update that the write amounts to, if that is a release.
pub(super) async fn as_release(
    cluster: &Cluster<'_>,
    query: &Query,
    snapshot: &Snapshot,
) -> Result<Option<Bytes>, Error> {
    let unreadable = |error| Error::new(Cause::Malformed, error);
    let mut review: Json = serde_json::from_slice(&query.review).map_err(unreadable)?;
    let scale = &review["request"];
    let is_scaled = |kind: &WorkloadKind| {
        let resource = kind.resource();
        scale["resource"]["group"] == resource.group
            && scale["resource"]["resource"] == resource.plural
    };
    let Some(resource) =
        (WorkloadKind::ALL.into_iter().find(is_scaled)).map(WorkloadKind::resource)
    else {
        return Ok(None);
    };
    let old = cluster
        .object(&resource, &query.namespace, text(&scale["name"]))
        .await?;
    let mut new = old.clone();
    let replicas = scale["object"]["spec"]["replicas"].as_i64().unwrap_or(0);
    json_patch::merge(&mut new, &json!({"spec": {"replicas": replicas}}));
    let kind = json!({"group": resource.group, "version": resource.version, "kind": resource.kind});
    let Some(request) = review["request"].as_object_mut().filter(|_| !old.is_null()) else {
        return Ok(None);
    };
    request.remove("subResource");
    request.extend(
        [("kind", kind), ("object", new), ("oldObject", old)]
            .map(|(key, value)| (key.into(), value)),
    );

    let arena = Arena::new();
    let is_release =
        Request::parse(Value::from_json(&review["request"], &arena)).is_ok_and(|request| {
            tidegate_policy::is_release(&ChangeSet::admission(request), snapshot, Timestamp::now())
        });
    Ok(is_release.then(|| review.to_string().into()))
}
