//! Whether the upstream environments and namespaces that gates and Namespaces name exist.

use std::collections::BTreeSet;

use super::finding::Finding;
use tidegate_api::keys;
use tidegate_policy::Snapshot;

/// `linked` are the environments in other clusters, whose namespaces cannot be seen from here.
pub(super) fn misspelt(snapshot: &Snapshot, linked: &BTreeSet<&str>) -> Vec<Finding> {
    let is_known = |name: &str| linked.contains(name) || snapshot.has_environment(name);
    let nowhere = "but no Namespace is in that environment, so no image soaks there";
    let label = keys::ENVIRONMENT;
    let mut findings = Vec::new();
    let mut gates = Vec::from_iter(snapshot.gates());
    gates.sort_by_key(|gate| (&gate.namespace, &gate.name));
    for gate in &gates {
        let (namespace, name) = (&gate.namespace, &gate.name);
        let named = BTreeSet::from_iter(gate.named_upstreams()).into_iter();
        findings.extend(named.filter(|name| !is_known(name)).map(|environment| {
            Finding::warn(
                format!("{namespace}/{name} reads upstream.{environment}, {nowhere}"),
                format!("correct the gate, or label a Namespace {label}={environment}"),
            )
        }));
    }
    for namespace in BTreeSet::from_iter(snapshot.namespace_names()) {
        let list = |key| {
            let items = (snapshot.namespace_annotation(namespace, key)).unwrap_or_default();
            BTreeSet::from_iter(
                items
                    .split(',')
                    .map(str::trim)
                    .filter(|item| !item.is_empty()),
            )
        };
        let finding = |key: &str, name: &str, fault: &str| {
            Finding::warn(
                format!("the Namespace {namespace} names {name} in {key}, {fault}"),
                format!("kubectl annotate namespace {namespace} --overwrite {key}=..."),
            )
        };
        let mut environments = list(keys::UPSTREAM);
        let unknown = environments.iter().filter(|name| !is_known(name));
        findings.extend(unknown.map(|name| finding(keys::UPSTREAM, name, nowhere)));
        let listed = list(keys::UPSTREAM_NAMESPACES).into_iter();
        let missing = Vec::from_iter(listed.filter(|name| !snapshot.has_namespace(name)));
        if missing.is_empty() {
            continue;
        }
        let own = (gates.iter()).filter(|gate| snapshot.is_under(namespace, gate));
        environments.extend(own.flat_map(|gate| gate.named_upstreams()));
        if environments.is_disjoint(linked) {
            let fault = "but there is no such Namespace";
            findings.extend(
                (missing.iter()).map(|name| finding(keys::UPSTREAM_NAMESPACES, name, fault)),
            );
        }
    }
    findings
}
