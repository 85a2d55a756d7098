//! `tidegate fleet render`: the manager's steps and then an agent's, for one imagined cluster.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, ensure};
use kube::ResourceExt;
use serde::de::DeserializeOwned;
use tidegate_api::Shape;
use tidegate_api::documents::{Document, to_yaml};
use tidegate_api::fleet::{
    API_VERSION, Candidate, Cluster, ClusterGroup, ClusterGroupSpec, GitRepo, GitRepoSpec,
    NamedSelection, Selection,
};
use tidegate_cli::terminal;
use tidegate_runtime::facts;

use super::folder::{Folder, pair};
use crate::bundle_format::{self as bundle, Input, Preprocessor};

const NAMESPACE: &str = "fleet-default";

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    folder: Folder,

    /// The cluster's name [default: the Cluster in --filename, or local]
    #[arg(long)]
    name: Option<String>,

    /// A label of the cluster; repeatable
    #[arg(long, value_name = "KEY=VALUE", value_parser = pair)]
    cluster_label: Vec<(String, String)>,

    /// An annotation of the cluster; repeatable
    #[arg(long, value_name = "KEY=VALUE", value_parser = pair)]
    cluster_annotation: Vec<(String, String)>,

    /// A group that the cluster is in; repeatable
    #[arg(long, value_name = "NAME")]
    cluster_group: Vec<String>,

    /// Manifests of a GitRepo, Clusters, ClusterGroups, and what valuesFrom names; repeatable
    #[arg(short, long, value_name = "PATH")]
    filename: Vec<PathBuf>,

    /// What the Bundles' names start with [default: the GitRepo's name, or the folder's]
    #[arg(long, value_name = "NAME")]
    repo_name: Option<String>,

    /// The cluster's Kubernetes version, for charts that read it
    #[arg(long, value_name = "VERSION")]
    kube_version: Option<String>,

    /// APIs that the cluster serves, for charts that look
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    api_versions: Vec<String>,
}

impl Args {
    pub async fn run(self) -> anyhow::Result<()> {
        let documents = facts::documents(&self.filename)?;
        let (name, spec) = self.repository(&documents)?;
        let found = self.folder.read(&name, spec, None).await?;
        let cluster = self.cluster(&documents)?;
        let groups = self.groups(&documents, &cluster)?;
        let sources = Vec::from_iter(documents.into_iter().map(|document| document.object));
        let mut parts = Vec::new();
        for bundle in &found.bundles {
            let source = bundle
                .annotations()
                .get(bundle::SOURCE)
                .cloned()
                .unwrap_or_default();
            let Some(mut options) = bundle.spec.options_for(&Candidate::new(&cluster, &groups))
            else {
                terminal::warn(format_args!(
                    "{source}: not deployed to {}",
                    cluster.name_any()
                ));
                continue;
            };
            let filled = Preprocessor::default().apply(&mut options, &cluster);
            filled.context(source.clone())?;
            let input = Input {
                is_upgrade: false,
                cluster: None,
                name: &bundle.name_any(),
                resources: &bundle.spec.resources,
                options: &options,
                sources: &sources,
                kube_version: self.kube_version.as_deref(),
                api_versions: &self.api_versions,
            };
            let (objects, _) = bundle::render_offline(input).await.context(source)?;
            parts.push(format!(
                "# Bundle: {}\n{}",
                bundle.name_any(),
                to_yaml(&objects)?
            ));
        }
        Ok(terminal::print_raw(parts.join("---\n").as_bytes())?)
    }

    /// Without a GitRepo, one that targets every cluster.
    fn repository(&self, documents: &[Document]) -> anyhow::Result<(String, GitRepoSpec)> {
        let mut repos = of_kind::<GitRepo>(documents, "GitRepo")?;
        ensure!(repos.len() <= 1, "give only one GitRepo");
        let (name, spec) = match repos.pop() {
            Some(mut repo) => {
                repo.check().context("the GitRepo")?;
                if repo.spec.targets.is_empty() {
                    repo.spec.targets.push(GitRepoSpec::default_target());
                }
                (repo.name_any(), repo.spec)
            }
            None => {
                let root = self.folder.root()?;
                let name = root
                    .file_name()
                    .unwrap_or("repo".as_ref())
                    .to_string_lossy();
                let everywhere = NamedSelection {
                    name: String::new(),
                    selection: Selection {
                        cluster_selector: Some(Default::default()),
                        ..Selection::default()
                    },
                };
                let spec = GitRepoSpec {
                    targets: vec![everywhere],
                    ..GitRepoSpec::default()
                };
                (name.into_owned(), spec)
            }
        };
        Ok((self.repo_name.clone().unwrap_or(name), spec))
    }

    fn cluster(&self, documents: &[Document]) -> anyhow::Result<Cluster> {
        let mut given = of_kind::<Cluster>(documents, "Cluster")?;
        if let Some(name) = self.name.as_ref().filter(|_| !given.is_empty()) {
            given.retain(|cluster| cluster.name_any() == *name);
            ensure!(!given.is_empty(), "none of the Clusters is named {name}");
        }
        let names = Vec::from_iter(given.iter().map(ResourceExt::name_any)).join(", ");
        ensure!(
            given.len() <= 1,
            "pick one of the Clusters with --name: {names}"
        );
        let name = self.name.as_deref().unwrap_or("local");
        let mut cluster = given
            .pop()
            .unwrap_or_else(|| Cluster::new(name, Default::default()));
        cluster
            .metadata
            .namespace
            .get_or_insert_with(|| NAMESPACE.into());
        cluster.labels_mut().extend(self.cluster_label.clone());
        cluster
            .annotations_mut()
            .extend(self.cluster_annotation.clone());
        Ok(cluster)
    }

    fn groups(
        &self,
        documents: &[Document],
        cluster: &Cluster,
    ) -> anyhow::Result<Vec<Arc<ClusterGroup>>> {
        let named = self.cluster_group.iter().map(|name| {
            let selector = Some(Default::default());
            ClusterGroup::new(name, ClusterGroupSpec { selector })
        });
        let all = of_kind::<ClusterGroup>(documents, "ClusterGroup")?
            .into_iter()
            .chain(named);
        let placed = all.map(|mut group| {
            group.metadata.namespace = group.namespace().or(cluster.namespace());
            Arc::new(group)
        });
        Ok(placed.collect())
    }
}

fn of_kind<K: DeserializeOwned>(documents: &[Document], kind: &str) -> anyhow::Result<Vec<K>> {
    let wanted = (documents.iter()).filter(|document| {
        document.object["apiVersion"] == API_VERSION && document.object["kind"] == kind
    });
    let each = wanted.map(|document| {
        tidegate_api::decode(&document.object)
            .with_context(|| format!("{}: line {}", document.source, document.line))
    });
    each.collect()
}
