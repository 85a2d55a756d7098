//! What each cluster should get of a Bundle. Nothing here does I/O.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use kube::ResourceExt;
use tidegate_api::fleet::{
    Bundle, BundleNamespaceMapping, Candidate, Cluster, ClusterGroup, Content, Options, selects,
};
use tidegate_api::{Invalid, selector};
use tidegate_policy::Snapshot;

use crate::bundle_format::{self, Preprocessor};
use crate::cache::{Key, key_of};
use crate::rollout::Layout;

/// Why a Bundle cannot be rolled out as it is.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error(transparent)]
    Spec(#[from] Invalid),
    #[error(transparent)]
    Template(#[from] bundle_format::Error),
}

pub(crate) struct Targets {
    /// The Content's name.
    pub content: String,
    pub sha256sum: String,
    /// In order of the clusters' names. `layout` refers to them by index.
    pub destinations: Vec<Destination>,
    pub layout: Layout,
}

pub(crate) struct Destination {
    pub cluster: Key,
    /// Where its BundleDeployment goes.
    pub namespace: String,
    pub has_namespace: bool,
    pub is_paused: bool,
    /// The Cluster, as it was when it was targeted.
    object: Arc<Cluster>,
    pub id: String,
    pub options: Arc<Options>,
}

impl Targets {
    /// `clusters` are those that the Bundle can see. An error for any one of them fails it all.
    pub(crate) fn new(
        bundle: &Bundle,
        mut clusters: Vec<Arc<Cluster>>,
        groups: &[Arc<ClusterGroup>],
    ) -> Result<Self, Error> {
        let spec = &bundle.spec;
        spec.check()?;
        let (content, sha256sum) = Content::identify(&spec.resources);
        clusters.sort_by(|one, other| one.metadata.name.cmp(&other.metadata.name));
        let (mut destinations, mut candidates) = (Vec::new(), Vec::new());
        // Clusters that get the same options share one copy.
        let mut known = HashMap::<String, Arc<Options>>::new();
        let mut preprocessor = Preprocessor::default();
        for cluster in &clusters {
            let candidate = Candidate::new(cluster, groups);
            let Some(mut options) = spec.options_for(&candidate) else {
                continue;
            };
            preprocessor.apply(&mut options, cluster)?;
            let key = key_of(&**cluster);
            let id = options.deployment_id(&content);
            let options = match known.get(&id) {
                Some(same) if **same == options => same.clone(),
                _ => Arc::new(options),
            };
            known.insert(id.clone(), options.clone());
            let namespace = cluster.deployment_namespace();
            destinations.push(Destination {
                cluster: key,
                has_namespace: (cluster.status.as_ref())
                    .is_some_and(|status| status.namespace == namespace),
                namespace,
                is_paused: spec.paused || cluster.spec.paused,
                object: cluster.clone(),
                id,
                options,
            });
            candidates.push(candidate);
        }
        let strategy = &spec.rollout_strategy;
        let layout = Layout::new(strategy, candidates.len(), |partition, cluster| {
            (strategy.partitions[partition].selection).matches(&candidates[cluster])
        });
        Ok(Self {
            content,
            sha256sum,
            destinations,
            layout,
        })
    }
}

impl Destination {
    pub(crate) fn environment<'a>(&'a self, snapshot: &'a Snapshot) -> &'a str {
        snapshot.cluster_environment(&self.object)
    }

    pub(crate) fn name(&self) -> String {
        format!("{}/{}", self.cluster.0, self.cluster.1)
    }
}

/// Whether a change to a Cluster can change an [`Targets`]. A heartbeat cannot.
pub(super) fn affects_targets(old: &Cluster, new: &Cluster) -> bool {
    let namespace = |cluster: &Cluster| {
        cluster
            .status
            .as_ref()
            .map(|status| status.namespace.clone())
    };
    old.spec != new.spec
        || old.labels() != new.labels()
        || old.annotations() != new.annotations()
        || namespace(old).unwrap_or_default() != namespace(new).unwrap_or_default()
}

/// Whether `mapping` lets a Bundle with these labels see a namespace with those.
pub(super) fn mapping_selects<'a>(
    mapping: &BundleNamespaceMapping,
    bundle: &BTreeMap<String, String>,
    namespace: impl Fn(&str) -> Option<&'a str>,
) -> bool {
    let namespaces = mapping.spec.namespace_selector.as_ref();
    selects(mapping.spec.bundle_selector.as_ref(), bundle)
        && namespaces.is_some()
        && selector::matches(namespaces, namespace)
}

/// The namespaces whose Clusters a Bundle can see, given the mappings beside it.
pub(super) fn visible_namespaces(
    bundle: &Bundle,
    mappings: &[Arc<BundleNamespaceMapping>],
    snapshot: &Snapshot,
) -> Vec<String> {
    let bundle_namespace = bundle.namespace().unwrap_or_default();
    let mut namespaces = vec![bundle_namespace];
    for mapping in mappings {
        let is_open = |name: &&str| {
            mapping_selects(mapping, bundle.labels(), |key| {
                snapshot.namespace_label(name, key)
            })
        };
        namespaces.extend(
            snapshot
                .namespace_names()
                .filter(is_open)
                .map(str::to_owned),
        );
    }
    namespaces.sort_unstable();
    namespaces.dedup();
    namespaces
}

/// An annotation on a Namespace: the namespaces, separated by commas, whose Bundles its Clusters take.
const ACCEPT_BUNDLES_FROM: &str = "tidegate.io/accept-bundles-from";

/// Why the Clusters of a namespace take nothing from the Bundles of another, if they do not.
pub(super) fn missing_consent(
    bundles: &str,
    clusters: &str,
    snapshot: &Snapshot,
) -> Option<String> {
    let accepted = snapshot.namespace_annotation(clusters, ACCEPT_BUNDLES_FROM);
    let mut accepted = accepted.unwrap_or_default().split(',');
    let consents = bundles == clusters || accepted.any(|name| name.trim() == bundles);
    (!consents).then(|| {
        format!("the namespace {clusters} does not list {bundles} in its annotation {ACCEPT_BUNDLES_FROM}")
    })
}
