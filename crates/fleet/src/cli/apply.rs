//! `tidegate fleet apply`.

use anyhow::Context as _;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use serde_json::json;
use tidegate_api::documents::to_yaml;
use tidegate_api::fleet::{GitRepoSpec, NamedSelection, Selection};
use tidegate_cli::cluster::ClusterArgs;
use tidegate_cli::names::dns_label;
use tidegate_cli::terminal;

use super::folder::{Folder, pair};
use crate::bundle_format as bundle;

#[derive(clap::Args)]
pub struct Args {
    /// What the Bundles' names start with, as a GitRepo's name would
    #[arg(value_name = "NAME", value_parser = dns_label)]
    name: String,

    #[command(flatten)]
    folder: Folder,

    /// The namespace of the Bundles, and of the Clusters that they target
    #[arg(short, long, default_value = "fleet-local", value_parser = dns_label)]
    namespace: String,

    /// Target the Cluster of this name
    #[arg(long, value_name = "NAME")]
    cluster_name: Option<String>,

    /// Target the Clusters with this label; repeatable
    #[arg(long, value_name = "KEY=VALUE", value_parser = pair)]
    cluster_label: Vec<(String, String)>,

    /// Target the Clusters in this group
    #[arg(long, value_name = "NAME")]
    cluster_group: Option<String>,

    /// The commit to label the Bundles with
    #[arg(long, value_name = "SHA", value_parser = commit)]
    commit: Option<String>,

    /// Print the Bundles as YAML instead; needs no cluster
    #[arg(long)]
    dry_run: bool,

    #[command(flatten)]
    cluster: ClusterArgs,
}

impl Args {
    pub async fn run(self) -> anyhow::Result<()> {
        let selection = Selection {
            cluster_name: self.cluster_name.unwrap_or_default(),
            cluster_selector: (!self.cluster_label.is_empty()).then(|| LabelSelector {
                match_labels: Some(self.cluster_label.into_iter().collect()),
                match_expressions: None,
            }),
            cluster_group: self.cluster_group.unwrap_or_default(),
            cluster_group_selector: None,
        };
        let target = (selection != Selection::default()).then(|| NamedSelection {
            name: String::new(),
            selection,
        });
        let spec = GitRepoSpec {
            targets: Vec::from_iter(target),
            ..GitRepoSpec::default()
        };
        let found = self
            .folder
            .read(&self.name, spec, self.commit.as_deref())
            .await?;
        if self.dry_run {
            let bundles = found.bundles.iter().map(|bundle| json!(bundle));
            let mut objects = Vec::from_iter(bundles.chain(found.image_scans));
            for object in &mut objects {
                object["metadata"]["namespace"] = json!(self.namespace);
            }
            return Ok(terminal::print_raw(to_yaml(&objects)?.as_bytes())?);
        }
        let client = self.cluster.connect().await?;
        for change in bundle::store(&client, &self.namespace, &self.name, None, found).await? {
            let bundle::Change {
                kind, name, verb, ..
            } = change;
            terminal::print(&format!("{kind} {}/{name} {verb}\n", self.namespace))?;
        }
        Ok(())
    }
}

fn commit(text: &str) -> anyhow::Result<String> {
    let fits =
        text.len() <= 64 && !text.is_empty() && text.chars().all(|digit| digit.is_ascii_hexdigit());
    fits.then(|| text.to_owned())
        .context("write a commit's hash")
}
