//! Listing and naming a cluster's objects.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::support::{Kubectl, Run, tidegate};

/// Each built-in kind that is stored, with its folder in etcd.
pub const BUILT_IN: [(&str, &str); 22] = [
    ("ClusterRole", "clusterroles"),
    ("ClusterRoleBinding", "clusterrolebindings"),
    ("ConfigMap", "configmaps"),
    ("ControllerRevision", "controllerrevisions"),
    ("CronJob", "cronjobs"),
    ("DaemonSet", "daemonsets"),
    ("Deployment", "deployments"),
    ("HorizontalPodAutoscaler", "horizontalpodautoscalers"),
    ("Ingress", "ingress"),
    ("Job", "jobs"),
    ("Namespace", "namespaces"),
    ("PersistentVolume", "persistentvolumes"),
    ("PersistentVolumeClaim", "persistentvolumeclaims"),
    ("Pod", "pods"),
    ("ReplicaSet", "replicasets"),
    ("ReplicationController", "controllers"),
    ("Role", "roles"),
    ("RoleBinding", "rolebindings"),
    ("Secret", "secrets"),
    ("Service", "services/specs"),
    ("ServiceAccount", "serviceaccounts"),
    ("StatefulSet", "statefulsets"),
];
pub const CRD: &str = "CustomResourceDefinition";

/// Objects by their [`name`].
pub type Objects = BTreeMap<String, Value>;

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Empty for the core group.
pub fn group(object: &Value) -> &str {
    let parts = text(&object["apiVersion"]).split_once('/');
    parts.map_or("", |(group, _)| group)
}

/// Such as `Deployment.apps shop/cart`.
pub fn name(object: &Value) -> String {
    let metadata = &object["metadata"];
    let kind = format!("{}.{}", text(&object["kind"]), group(object));
    let (namespace, name) = (text(&metadata["namespace"]), text(&metadata["name"]));
    format!("{} {namespace}/{name}", kind.trim_end_matches('.'))
}

pub fn is_built_in(object: &Value) -> bool {
    BUILT_IN.iter().any(|(kind, _)| object["kind"] == *kind)
}

/// The CRDs of the binary under test, with every module on.
pub fn own_crds() -> Vec<Value> {
    let values = "modules: [lifecycle, promotion, apps, staging, fleet]";
    let output = tidegate()
        .args(["manifests", "-f", "/dev/stdin"])
        .run_with_input(values);
    let mut objects: Vec<Value> = serde_saphyr::from_multiple(&output.ok().stdout).unwrap();
    objects.retain(|object| object["kind"] == CRD);
    objects
}

/// Every object of the built-in kinds above and of any CRD, and the CRDs themselves.
pub fn list(cluster: &Kubectl) -> Objects {
    let mut objects = cluster.list("customresourcedefinitions");
    let custom = objects.iter().map(|crd| text(&crd["metadata"]["name"]));
    let kinds = Vec::from_iter(BUILT_IN.iter().map(|(kind, _)| *kind).chain(custom)).join(",");
    objects.extend(cluster.list(&format!("{kinds} --all-namespaces --show-managed-fields")));
    let named = objects.into_iter().map(|object| (name(&object), object));
    named.collect()
}
