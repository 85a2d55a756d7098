//! Where an Argo CD Application or a Flux Kustomization deploys. It does no I/O.

use std::collections::BTreeSet;

use serde_json::Value;

use tidegate_api::json::{items, text};
use tidegate_api::names;
use tidegate_policy::release::WorkloadKind;

/// A group, a version and a kind.
pub(super) type Kind = (&'static str, &'static str, &'static str);

/// The kinds whose objects deploy further ones.
const DEPLOYERS: [Kind; 3] = [
    ("argoproj.io", "v1alpha1", "Application"),
    ("helm.toolkit.fluxcd.io", "v2", "HelmRelease"),
    ("kustomize.toolkit.fluxcd.io", "v1", "Kustomization"),
];

#[derive(Debug, PartialEq)]
pub(super) struct Destination {
    /// Whether it deploys to another cluster than the one that holds it.
    pub is_other_cluster: bool,
    /// The namespaces of its workloads. Empty if it does not say.
    pub namespaces: BTreeSet<String>,
}

impl Destination {
    /// `None` if the Application names no cluster.
    pub(super) fn of_application(application: &Value) -> Option<Self> {
        let destination = &application["spec"]["destination"];
        let is_own_cluster = match (text(&destination["server"]), text(&destination["name"])) {
            ("", "") => return None,
            ("", name) => name == "in-cluster",
            (server, _) => is_own_api_server(server),
        };
        // `destination.namespace` is only the default for manifests that name none.
        let resources = items(&application["status"]["resources"]).iter();
        let workloads = resources
            .filter(|resource| is_workload(text(&resource["group"]), text(&resource["kind"])));
        let mut namespaces = valid(workloads.map(|workload| text(&workload["namespace"])));
        if namespaces.is_empty() {
            namespaces = valid([text(&destination["namespace"])]);
        }
        Some(Self {
            is_other_cluster: !is_own_cluster,
            namespaces,
        })
    }

    pub(super) fn of_kustomization(kustomization: &Value) -> Self {
        let spec = &kustomization["spec"];
        let namespaces = match text(&spec["targetNamespace"]) {
            "" => valid(inventory(kustomization).filter_map(workload_namespace)),
            namespace => valid([namespace]),
        };
        Self {
            is_other_cluster: !spec["kubeConfig"].is_null(),
            namespaces,
        }
    }
}

/// What `parent` deploys of the kinds that deploy more, each with its namespace and name.
pub(super) fn deployers(parent: &Value) -> Vec<(Kind, String, String)> {
    let of_flux = inventory(parent)
        .filter_map(|id| <[&str; 4]>::try_from(Vec::from_iter(id.split('_'))).ok());
    let of_argo_cd = (items(&parent["status"]["resources"]).iter())
        .map(|entry| ["namespace", "name", "group", "kind"].map(|field| text(&entry[field])));
    let children = of_flux
        .chain(of_argo_cd)
        .filter_map(|[namespace, name, group, kind]| {
            let known = DEPLOYERS
                .into_iter()
                .find(|known| (known.0, known.2) == (group, kind))?;
            Some((known, namespace.to_owned(), name.to_owned()))
        });
    children.collect()
}

/// The namespaces that a Kustomization's workloads may be in.
pub(super) fn searched_namespaces(kustomization: &Value) -> BTreeSet<String> {
    let mut namespaces = Destination::of_kustomization(kustomization).namespaces;
    let indirect = inventory(kustomization).filter(|id| deploys_more(id));
    namespaces.extend(valid(indirect.filter_map(|id| id.split('_').next())));
    namespaces
}

/// Whether the workload is in the inventory, or the inventory cannot tell.
pub(super) fn may_deploy(kustomization: &Value, workload: &Value) -> bool {
    let field = |name: &str| text(&workload["metadata"][name]);
    let group = text(&workload["apiVersion"])
        .split('/')
        .next()
        .unwrap_or_default();
    let own = [
        field("namespace"),
        field("name"),
        group,
        text(&workload["kind"]),
    ]
    .join("_");
    inventory(kustomization).next().is_none()
        || inventory(kustomization).any(|id| id == own || deploys_more(id))
}

fn inventory(kustomization: &Value) -> impl Iterator<Item = &str> {
    let entries = items(&kustomization["status"]["inventory"]["entries"]);
    entries.iter().map(|entry| text(&entry["id"]))
}

/// Whether an inventory's entry deploys objects that the inventory does not list.
fn deploys_more(id: &str) -> bool {
    id.ends_with(".fluxcd.io_HelmRelease") || id.ends_with(".fluxcd.io_Kustomization")
}

/// Any other address may be another cluster's, so it counts as one.
fn is_own_api_server(server: &str) -> bool {
    let server = server.trim_end_matches('/').trim_end_matches(":443");
    server.trim_end_matches(".cluster.local") == "https://kubernetes.default.svc"
}

/// Reads the id of an entry in Flux's inventory, `NAMESPACE_NAME_GROUP_KIND`.
fn workload_namespace(id: &str) -> Option<&str> {
    let mut parts = id.split('_');
    let (namespace, kind, group) = (parts.next()?, parts.next_back()?, parts.next_back()?);
    is_workload(group, kind).then_some(namespace)
}

fn is_workload(group: &str, kind: &str) -> bool {
    WorkloadKind::of(group, kind).is_some()
}

fn valid<'a>(namespaces: impl IntoIterator<Item = &'a str>) -> BTreeSet<String> {
    let namespaces = namespaces.into_iter();
    let valid = namespaces.filter(|name| names::is_dns_label(name));
    valid.map(String::from).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn destination(is_other_cluster: bool, namespaces: &[&str]) -> Destination {
        Destination {
            is_other_cluster,
            namespaces: namespaces.iter().map(ToString::to_string).collect(),
        }
    }

    #[test]
    fn only_the_in_cluster_address_or_name_is_the_applications_own_cluster() {
        for (field, value, expected) in [
            ("server", "https://kubernetes.default.svc", Some(false)),
            ("server", "https://kubernetes.default.svc:443/", Some(false)),
            (
                "server",
                "https://kubernetes.default.svc.example",
                Some(true),
            ),
            ("server", "https://prod.example", Some(true)),
            ("name", "in-cluster", Some(false)),
            ("name", "prod", Some(true)),
            ("name", "", None),
        ] {
            let application = json!({"spec": {"destination": {field: value, "namespace": "shop"}}});
            assert_eq!(
                Destination::of_application(&application),
                expected.map(|is_other| destination(is_other, &["shop"])),
                "{value}"
            );
        }
    }

    #[test]
    fn an_applications_workloads_outrank_its_default_namespace() {
        let application = json!({
            "spec": {"destination": {"name": "in-cluster", "namespace": "default"}},
            "status": {"resources": [
                {"group": "apps", "kind": "Deployment", "namespace": "shop"},
                {"group": "batch", "kind": "CronJob", "namespace": "reports"},
                {"kind": "ConfigMap", "namespace": "monitoring"},
            ]},
        });
        assert_eq!(
            Destination::of_application(&application),
            Some(destination(false, &["reports", "shop"]))
        );
    }

    #[test]
    fn a_kustomization_deploys_by_its_kubeconfig_and_target_or_inventory() {
        let entries = json!([{"id": "shop_cart_apps_Deployment"}, {"id": "ops_cart__Service"}]);
        let kubeconfig = json!({"secretRef": {"name": "prod"}});
        for (spec, expected) in [
            (json!({}), destination(false, &["shop"])),
            (
                json!({"targetNamespace": "live"}),
                destination(false, &["live"]),
            ),
            (json!({"targetNamespace": "../x"}), destination(false, &[])),
            (
                json!({"kubeConfig": kubeconfig}),
                destination(true, &["shop"]),
            ),
        ] {
            let object = json!({"spec": spec, "status": {"inventory": {"entries": entries}}});
            assert_eq!(Destination::of_kustomization(&object), expected);
        }
    }
}
