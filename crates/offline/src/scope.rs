//! Which kinds are cluster-scoped.

use std::collections::HashMap;

use serde_json::Value as Json;

use tidegate_api::documents::Document;
use tidegate_policy::known_kinds;

/// What CustomResourceDefinitions or a cluster's discovery have said, over a table of known kinds.
#[derive(Clone, Default)]
pub struct Scopes(HashMap<(String, String), bool>);

impl Scopes {
    /// Learns from the CustomResourceDefinitions among `objects`.
    pub fn defined_by<'a>(objects: impl IntoIterator<Item = &'a Json>) -> Self {
        let mut scopes = Self::default();
        scopes.learn(objects);
        scopes
    }

    /// Adds what the CustomResourceDefinitions among `objects` say.
    pub fn learn<'a>(&mut self, objects: impl IntoIterator<Item = &'a Json>) {
        for definition in objects.into_iter().filter(|object| is_definition(object)) {
            let spec = &definition["spec"];
            if let (Some(group), Some(kind)) =
                (spec["group"].as_str(), spec["names"]["kind"].as_str())
            {
                self.insert(group, kind, spec["scope"] == "Cluster");
            }
        }
    }

    /// Learns from the CustomResourceDefinitions in a set of gates and facts.
    pub fn of_policies(policies: &[Document]) -> Self {
        Self::defined_by(policies.iter().map(|document| &document.object))
    }

    pub fn insert(&mut self, group: &str, kind: &str, is_cluster_scoped: bool) {
        self.0
            .insert((group.to_owned(), kind.to_owned()), is_cluster_scoped);
    }

    /// A kind that nothing describes counts as namespaced, as most are, so that a team's rules see it.
    pub fn is_cluster_scoped(&self, group: &str, kind: &str) -> bool {
        let learned = self.0.get(&(group.to_owned(), kind.to_owned())).copied();
        learned.unwrap_or_else(|| known_kinds::is_cluster_scoped(group, kind))
    }
}

fn is_definition(object: &Json) -> bool {
    let api_version = object["apiVersion"].as_str().unwrap_or_default();
    object["kind"] == "CustomResourceDefinition" && api_version.starts_with("apiextensions.k8s.io/")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_name_says_nothing_of_scope() {
        let definition = json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
            "spec": {"group": "example.com", "names": {"kind": "Tenant"}, "scope": "Cluster"}});
        let scopes = Scopes::defined_by([&definition]);
        for (group, kind, expected) in [
            ("rbac.authorization.k8s.io", "ClusterRole", true),
            ("storage.k8s.io", "CSINode", true),
            ("example.com", "Tenant", true),
            ("fleet.cattle.io", "ClusterGroup", false),
            ("cluster.x-k8s.io", "ClusterClass", false),
            ("longhorn.io", "Node", false),
        ] {
            assert_eq!(
                scopes.is_cluster_scoped(group, kind),
                expected,
                "{kind}.{group}"
            );
        }
    }
}
