//! `tidegate fleet status`.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::ensure;
use kube::api::ListParams;
use kube::{Api, Client, ResourceExt};
use serde::Serialize;
use tidegate_api::fleet::{
    Bundle, BundleDeployment, BundleStatus, Cluster, ClusterGroup, State, labels,
};
use tidegate_api::keys;
use tidegate_cli::cluster::{self, ClusterArgs};
use tidegate_cli::names::dns_label;
use tidegate_cli::terminal::{self, Format};

use crate::bundle::Targets;

const UNWANTED: &str = "to be removed, when the gates and the Cluster allow";

#[derive(clap::Args)]
pub struct Args {
    /// One Bundle [default: all]
    bundle: Option<String>,

    /// The Bundles' namespace [default: all]
    #[arg(short, long, value_parser = dns_label)]
    namespace: Option<String>,

    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,

    #[command(flatten)]
    cluster: ClusterArgs,
}

/// One Bundle on one cluster. Without a cluster, what is wrong with the Bundle as a whole.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Row {
    namespace: String,
    bundle: String,
    cluster_namespace: String,
    cluster: String,
    environment: String,
    state: State,
    held: bool,
    message: String,
}

/// The Clusters and ClusterGroups of one namespace.
type ClustersAndGroups = (Vec<Arc<Cluster>>, Vec<Arc<ClusterGroup>>);

impl Args {
    pub async fn run(self) -> anyhow::Result<()> {
        let rows = self.rows(&self.cluster.connect().await?).await?;
        if self.output == Format::Json {
            return terminal::print_json(&rows);
        }
        let cells = rows.into_iter().map(|row| {
            let cluster =
                match row.cluster_namespace.is_empty() || row.cluster_namespace == row.namespace {
                    true => row.cluster,
                    false => format!("{}/{}", row.cluster_namespace, row.cluster),
                };
            [
                row.namespace,
                row.bundle,
                cluster,
                row.environment,
                row.state.to_string(),
                row.message,
            ]
            .map(|text| if text.is_empty() { "-".into() } else { text })
        });
        let header = [
            "NAMESPACE",
            "BUNDLE",
            "CLUSTER",
            "ENVIRONMENT",
            "STATE",
            "DETAIL",
        ];
        Ok(terminal::print_table(header, cells, "no Fleet Bundles")?)
    }

    async fn rows(&self, client: &Client) -> anyhow::Result<Vec<Row>> {
        let (api, selector) = match &self.namespace {
            Some(namespace) => (
                Api::namespaced(client.clone(), namespace),
                format!("{}={namespace}", labels::BUNDLE_NAMESPACE),
            ),
            None => (Api::all(client.clone()), labels::BUNDLE_NAMESPACE.into()),
        };
        let mut bundles: Vec<Bundle> = cluster::list(&api, ListParams::default()).await?;
        if let Some(name) = &self.bundle {
            bundles.retain(|bundle| bundle.name_any() == *name);
            ensure!(
                !bundles.is_empty(),
                "there is no Fleet Bundle named {name:?}"
            );
        }
        let params = ListParams::default().labels(&selector);
        let all: Vec<BundleDeployment> = cluster::list(&Api::all(client.clone()), params).await?;
        let mut deployments = BTreeMap::<_, Vec<_>>::new();
        for deployment in &all {
            let (bundle_namespace, name) = deployment.bundle();
            deployments
                .entry((bundle_namespace.to_owned(), name.to_owned()))
                .or_default()
                .push(deployment);
        }

        let (mut rows, mut known) = (Vec::new(), BTreeMap::<String, ClustersAndGroups>::new());
        for bundle in &bundles {
            let (bundle_namespace, name) =
                (bundle.namespace().unwrap_or_default(), bundle.name_any());
            let own = deployments
                .remove(&(bundle_namespace.clone(), name.clone()))
                .unwrap_or_default();
            let namespaces = BTreeSet::from_iter(
                own.iter()
                    .map(|deployment| deployment.cluster().0)
                    .chain([bundle_namespace.as_str()]),
            );
            let mut seen = ClustersAndGroups::default();
            for namespace in namespaces {
                if !known.contains_key(namespace) {
                    known.insert(
                        namespace.to_owned(),
                        clusters_and_groups(client, namespace).await?,
                    );
                }
                seen.0.extend_from_slice(&known[namespace].0);
                seen.1.extend_from_slice(&known[namespace].1);
            }
            rows.extend(rows_of(bundle, &own, &seen).into_iter().map(|row| Row {
                namespace: bundle_namespace.clone(),
                bundle: name.clone(),
                ..row
            }));
        }
        // Those that are left have lost their Bundle.
        for deployment in deployments
            .values()
            .flatten()
            .filter(|_| self.bundle.is_none())
        {
            let ((namespace, bundle), (cluster_namespace, cluster)) =
                (deployment.bundle(), deployment.cluster());
            rows.push(Row {
                namespace: namespace.into(),
                bundle: bundle.into(),
                cluster_namespace: cluster_namespace.into(),
                cluster: cluster.into(),
                message: UNWANTED.into(),
                ..deployed(None, deployment)
            });
        }
        Ok(rows)
    }
}

async fn clusters_and_groups(
    client: &Client,
    namespace: &str,
) -> anyhow::Result<ClustersAndGroups> {
    let (clusters, groups) = (
        Api::namespaced(client.clone(), namespace),
        Api::namespaced(client.clone(), namespace),
    );
    let clusters: Vec<Cluster> = cluster::list(&clusters, ListParams::default()).await?;
    let groups: Vec<ClusterGroup> = cluster::list(&groups, ListParams::default()).await?;
    Ok((
        clusters.into_iter().map(Arc::new).collect(),
        groups.into_iter().map(Arc::new).collect(),
    ))
}

/// Targets the Bundle as the controller does, to show also the clusters that it has yet to reach.
fn rows_of(
    bundle: &Bundle,
    deployments: &[&BundleDeployment],
    (clusters, groups): &ClustersAndGroups,
) -> Vec<Row> {
    let of_bundle = |state, message| Row {
        state,
        message,
        ..Row::default()
    };
    let mut rows = BTreeMap::new();
    for deployment in deployments {
        let (namespace, name) = deployment.cluster();
        rows.insert(
            (namespace.to_owned(), name.to_owned()),
            deployed(bundle.status.as_ref(), deployment),
        );
    }
    match Targets::new(bundle, clusters.clone(), groups) {
        Err(error) => {
            _ = rows.insert(
                Default::default(),
                of_bundle(State::ErrApplied, format!("{error:#}")),
            )
        }
        Ok(targets) if targets.destinations.is_empty() && rows.is_empty() => {
            return vec![of_bundle(State::Ready, "targets no cluster".into())];
        }
        Ok(targets) => {
            let targeted = BTreeSet::from_iter(
                targets
                    .destinations
                    .iter()
                    .map(|destination| &destination.cluster),
            );
            for (_, row) in rows.iter_mut().filter(|entry| !targeted.contains(entry.0)) {
                row.message = UNWANTED.into();
            }
            let live = deployments.iter().map(|deployment| {
                (
                    deployment.metadata.namespace.as_deref(),
                    &deployment.spec.deployment_id,
                )
            });
            let live = BTreeMap::from_iter(live);
            for (index, wanted) in targets.destinations.iter().enumerate() {
                if live.get(&Some(wanted.namespace.as_str())) == Some(&&wanted.id) {
                    continue;
                }
                let row = rows.entry(wanted.cluster.clone());
                let row = row.or_insert_with(|| of_bundle(State::Pending, String::new()));
                if row.state == State::Ready {
                    row.state = State::OutOfSync;
                }
                if targets.layout.unpartitioned.binary_search(&index).is_ok() {
                    row.message = "in no partition".into();
                } else if row.message.is_empty() {
                    row.message = "waiting for its turn".into();
                }
            }
        }
    }
    for cluster in clusters {
        if let Some(row) =
            rows.get_mut(&(cluster.namespace().unwrap_or_default(), cluster.name_any()))
            && let Some(environment) = cluster.labels().get(keys::ENVIRONMENT)
        {
            row.environment.clone_from(environment);
        }
    }
    let named = rows
        .into_iter()
        .map(|((cluster_namespace, cluster), row)| Row {
            cluster_namespace,
            cluster,
            ..row
        });
    named.collect()
}

fn deployed(bundle: Option<&BundleStatus>, deployment: &BundleDeployment) -> Row {
    let (namespace, name) = deployment.cluster();
    let holds = bundle.iter().flat_map(|status| &status.held);
    let mut holds = holds.filter(|held| Some(held.environment.as_str()) == deployment.held_in());
    let hold = holds
        .clone()
        .find(|held| held.clusters.contains(&format!("{namespace}/{name}")));
    Row {
        environment: deployment.held_in().unwrap_or_default().to_owned(),
        state: deployment.state(),
        held: deployment.held_in().is_some(),
        message: (hold.or_else(|| holds.next()))
            .map_or_else(|| deployment.message(), |held| held.message.clone()),
        ..Row::default()
    }
}
