//! Whether the cluster has what a config Bundle changed.

use kube::Client;
use serde_json::Value;

use super::bake::Probe;
use super::destination::Kind;
use super::error::Error;
use super::live;
use super::query::{check_name, or_default, resource};
use super::reconciler::StepReconciler;
use super::workloads::{self, absent, describe, has_template, namesake, probe_each, template};
use crate::lineage;
use tidegate_api::json::text;
use tidegate_clients::cluster::Objects;
use tidegate_health::Health;
use tidegate_offline::with_defaults;

/// The kinds besides workloads that a step may read.
const OTHER_KINDS: [Kind; 4] = [
    ("", "v1", "ConfigMap"),
    ("", "v1", "Service"),
    ("networking.k8s.io", "v1", "Ingress"),
    ("autoscaling", "v2", "HorizontalPodAutoscaler"),
];
const COMPARED: [&str; 5] = [
    "/data",
    "/binaryData",
    "/spec",
    "/metadata/labels",
    "/metadata/annotations",
];

impl StepReconciler<'_> {
    /// Looks for the Bundle's configuration in the `probed` workloads, and in the other objects that
    /// it changed. At least one change must be seen, since that shows that the commit was applied.
    pub(super) async fn probe_configuration(
        &self,
        client: &Client,
        namespace: &str,
        probed: &[Value],
    ) -> Result<Probe, Error> {
        let healthy = Probe::Live(Health::Healthy);
        // Once a bake has begun, the configuration has been seen to arrive.
        if lineage::config(&self.bundle.spec).is_none() || self.status.bake_started_at.is_some() {
            return Ok(healthy);
        }
        let repository = self.repository().await?;
        let head = self.head(&repository).await?;
        let described = self.render(&repository, &head).await?;
        let mut earlier = match repository.parent(&self.status.outputs.commit_sha).await? {
            Some(parent) => self.try_render(&repository, &parent).await?,
            None => Vec::new(),
        };
        // An earlier Bundle wrote the same files, and they may never have been applied.
        let is_rewritten = described == earlier;
        if is_rewritten {
            earlier.retain(|object| object["kind"] != "ConfigMap");
        }
        for workload in probed {
            let unknown = || Error::WorkloadNotInFiles {
                kind: text(&workload["kind"]).into(),
                name: text(&workload["metadata"]["name"]).into(),
            };
            let wanted = namesake(&described, workload).ok_or_else(unknown)?;
            if !has_template(workload, wanted, namesake(&earlier, workload)) {
                return Ok(absent(&describe(workload)));
            }
        }
        let (mut rolled_out, mut is_seen, mut unchecked) = (Vec::new(), false, None);
        let changed = described.iter().filter(|object| !earlier.contains(object));
        for wanted in changed.filter(|object| object["metadata"]["name"].is_string()) {
            let (kind, name) = (text(&wanted["kind"]), text(&wanted["metadata"]["name"]));
            let home = &wanted["metadata"]["namespace"];
            let before = (earlier.iter()).find(|old| {
                old["kind"] == kind
                    && old["metadata"]["name"] == name
                    && old["metadata"]["namespace"] == *home
            });
            let home = or_default(text(home), namespace);
            let has_new_pods = kind != "Job"
                && !template(wanted).is_null()
                && before.map(template) != Some(template(wanted));
            let (known, may_read) = (readable_kind(wanted), self.may_read(home).await);
            let Some((group, version, kind)) = known.filter(|_| may_read) else {
                if known.is_some() && has_new_pods {
                    return Err(Error::UntrustingNamespace(home.into()));
                }
                unchecked = Some(format!("{kind} {name}"));
                continue;
            };
            check_name(home, name)?;
            let objects = Objects::new(client, &resource(group, version, kind), home);
            let found = objects.get(name).await?.filter(|live| {
                has_change(live, wanted, before)
                    && (!has_new_pods || has_template(live, wanted, before))
            });
            let Some(found) = found else {
                return Ok(absent(&format!("{kind} {home}/{name}")));
            };
            is_seen = true;
            if has_new_pods && namesake(probed, wanted).is_none() {
                rolled_out.push(found);
            }
        }
        match unchecked {
            Some(object) if !is_seen && !is_rewritten => Err(Error::Unverifiable(object)),
            _ => Ok(probe_each(&[], &rolled_out).unwrap_or(healthy)),
        }
    }
}

/// The object's kind, if a step can compare it. A Job may be gone as soon as it has run.
fn readable_kind(object: &Value) -> Option<Kind> {
    let mut kinds = workloads::KINDS.into_iter().chain(OTHER_KINDS);
    kinds.find(|&(group, version, kind)| {
        kind != "Job"
            && object["kind"] == kind
            && object["apiVersion"] == resource(group, version, kind).api_version
    })
}

/// Whether `live` has each field that differs between `before` and `wanted`. Others may have drifted.
fn has_change(live: &Value, wanted: &Value, before: Option<&Value>) -> bool {
    let (filled, is_new) = (with_defaults(wanted.clone()), before.is_none());
    COMPARED.iter().all(|pointer| {
        let [live, wanted, filled, before] =
            [live, wanted, &filled, before.unwrap_or(&Value::Null)]
                .map(|object| object.pointer(pointer).unwrap_or(&Value::Null));
        let fields = [wanted, before].into_iter().filter_map(Value::as_object);
        let mut keys = fields.flat_map(|fields| fields.keys());
        keys.all(|key| {
            // An autoscaler may own the number from its start, or from now on.
            let is_scaled =
                *pointer == "/spec" && key == "replicas" && (is_new || wanted[key].is_null());
            wanted[key] == before[key]
                || is_scaled
                || live::contains_spec(&live[key], &wanted[key])
                    && !live::keeps_removed(&live[key], &before[key], &filled[key])
        })
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_what_changed_must_be_live() {
        let map = |data| json!({"apiVersion": "v1", "kind": "ConfigMap", "data": data});
        let before = map(json!({"level": "info", "old": "1", "same": "a"}));
        let wanted = map(json!({"level": "debug", "same": "a"}));
        for (live, expected) in [
            (
                json!({"level": "debug", "same": "drifted", "extra": "1"}),
                true,
            ),
            (json!({"level": "info", "same": "a"}), false),
            (json!({"level": "debug", "old": "1", "same": "a"}), false),
        ] {
            assert_eq!(
                has_change(&map(live.clone()), &wanted, Some(&before)),
                expected,
                "{live}"
            );
        }
    }

    #[test]
    fn a_number_of_replicas_counts_only_where_the_files_changed_it() {
        let scaled = |replicas| json!({"spec": {"replicas": replicas}});
        assert!(!has_change(&scaled(2), &scaled(5), Some(&scaled(2))));
        assert!(has_change(&scaled(9), &scaled(5), None));
        assert!(has_change(
            &scaled(2),
            &json!({"spec": {}}),
            Some(&scaled(2))
        ));
    }
}
