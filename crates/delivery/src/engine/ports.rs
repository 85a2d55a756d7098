//! Writes a workload that lists one container port twice, as under two names.
//!
//! The API server takes that, but not in a server-side apply. So the apply is only tried, without
//! those ports, and its result is written with them. That is one write, and so one rollout.

use kube::Resource;
use kube::api::{Patch, PatchParams, PostParams};
use kube::core::{DynamicObject, Request};
use serde_json::{Value, json};

use super::cluster_client::{ClusterClient, MANAGER, TIME_LIMIT};
use super::duplicates::pod_pointer;
use super::error::Error;
use tidegate_api::ObjectKey;
use tidegate_api::json::items;
use tidegate_clients::cluster::within;

/// How often to write while the workload's controller keeps changing its version.
const ATTEMPTS: u32 = 5;

/// A container with a repeated port.
struct Container<'a> {
    /// The pointer to its list.
    list: String,
    name: &'a Value,
    ports: &'a [Value],
}

/// What an apply knows a port by.
fn port_key(port: &Value) -> Value {
    json!({"containerPort": port["containerPort"], "protocol": port["protocol"].as_str().unwrap_or("TCP")})
}

fn with_repeats(object: &Value) -> Vec<Container<'_>> {
    let mut found = Vec::new();
    let Some(pod) = pod_pointer(object) else {
        return found;
    };
    for list in ["containers", "initContainers"].map(|field| format!("{pod}/{field}")) {
        for container in object.pointer(&list).map_or(&[][..], items) {
            let container = Container {
                list: list.clone(),
                name: &container["name"],
                ports: items(&container["ports"]),
            };
            if container.ports.iter().any(|port| container.repeats(port)) {
                found.push(container);
            }
        }
    }
    found
}

impl Container<'_> {
    fn repeats(&self, port: &Value) -> bool {
        let key = port_key(port);
        self.ports
            .iter()
            .filter(|other| port_key(other) == key)
            .count()
            > 1
    }

    fn set_ports(&self, object: &mut Value, ports: Vec<Value>) {
        let containers = object.pointer_mut(&self.list).and_then(Value::as_array_mut);
        let mut containers = containers.into_iter().flatten();
        if let Some(Value::Object(fields)) = containers.find(|other| other["name"] == *self.name) {
            fields.insert("ports".into(), ports.into());
        }
    }
}

/// The paths in `managedFields` of the repeated ports of `live`. Nobody owns those, so an apply must
/// take them before it can remove them. A container that still has repeats is left out.
pub(super) fn left_behind(desired: &Value, live: &Value) -> Vec<Vec<String>> {
    let mut paths = Vec::new();
    for container in with_repeats(live) {
        for port in container
            .ports
            .iter()
            .filter(|port| container.repeats(port))
        {
            let list = container.list.split('/').skip(1);
            let mut path = Vec::from_iter(list.map(|step| format!("f:{step}")));
            path.extend([
                format!("k:{}", json!({"name": container.name})),
                "f:ports".into(),
                format!("k:{}", port_key(port)),
            ]);
            let is_same = |other: &Container| other.name == container.name;
            if !with_repeats(desired).iter().any(is_same) {
                paths.push(path);
            }
        }
    }
    paths
}

impl ClusterClient {
    /// Like [`Self::apply`], for any object that the API server would take. `live` is null for a new one.
    pub(super) async fn write(
        &self,
        key: &ObjectKey,
        desired: &Value,
        live: &Value,
        is_dry_run: bool,
    ) -> Result<Option<Value>, Error> {
        if with_repeats(desired).is_empty() {
            return self.apply(key, desired, is_dry_run).await;
        }
        let mut attempt = 1;
        loop {
            match Box::pin(self.write_repeats(key, desired, live.is_null(), is_dry_run)).await {
                Err(Error::Refused { code: 409, .. }) if attempt < ATTEMPTS && !live.is_null() => {
                    attempt += 1
                }
                other => return other,
            }
        }
    }

    async fn write_repeats(
        &self,
        key: &ObjectKey,
        desired: &Value,
        is_new: bool,
        is_dry_run: bool,
    ) -> Result<Option<Value>, Error> {
        let Some(served) = self.kind(key).await? else {
            return Ok(None);
        };
        let (containers, mut reduced) = (with_repeats(desired), desired.clone());
        for container in &containers {
            let single = container
                .ports
                .iter()
                .filter(|port| !container.repeats(port));
            container.set_ports(&mut reduced, single.cloned().collect());
        }
        let path = DynamicObject::url_path(&served.resource, Some(&key.namespace));
        let (dry_run, field_manager) = (is_dry_run, Some(MANAGER.to_owned()));
        let request = if is_new {
            let params = PostParams {
                dry_run,
                field_manager,
            };
            Request::new(path).create(&params, desired.to_string().into())
        } else {
            let mut merged = self.apply(key, &reduced, true).await?.unwrap_or_default();
            for container in &containers {
                container.set_ports(&mut merged, container.ports.to_vec());
            }
            // A patch, since a delivery needs no right to update.
            let parts = [
                "/spec",
                "/template",
                "/metadata/labels",
                "/metadata/annotations",
                "/metadata/resourceVersion",
            ];
            let set = |part: &&str| {
                Some(json!({"op": "add", "path": part, "value": merged.pointer(part)?}))
            };
            let steps = tidegate_api::decode(Value::from_iter(parts.iter().filter_map(set)));
            let steps = steps.map_err(|error| Error::Invalid(format!("{key}: {error}")))?;
            let params = PatchParams {
                dry_run,
                field_manager,
                ..PatchParams::default()
            };
            Request::new(path).patch(&key.name, &params, &Patch::<()>::Json(steps))
        };
        let request = request.map_err(|error| Error::Invalid(format!("{key}: {error}")))?;
        let stored = within(TIME_LIMIT, self.client.request::<Value>(request)).await;
        let stored = stored.map_err(|error| Error::write(key, error))?;
        if !is_dry_run {
            // The fields must be the apply's alone, or a later one would not remove them.
            let applied = self.apply(key, &reduced, true).await?.unwrap_or_default();
            let entries = items(&applied["metadata"]["managedFields"]).iter();
            let entries = entries
                .filter(|entry| entry["manager"] != MANAGER || entry["operation"] == "Apply");
            let patch = json!({"metadata": {"managedFields": Vec::from_iter(entries)}});
            self.merge(key, &patch).await?;
        }
        Ok(Some(stored))
    }
}
