//! The flags that `fleet render` and `fleet apply` share.

use std::path::PathBuf;

use anyhow::{Context, ensure};
use tidegate_api::fleet::GitRepoSpec;
use tidegate_cli::terminal;
use tidegate_clients::outbound::Outbound;
use tidegate_delivery::chart::Access;

use crate::bundle_format::{self as bundle, Found, Origin};

/// What stands for a GitRepo's repository.
#[derive(clap::Args)]
pub(super) struct Folder {
    /// The folder, read as the top of a repository
    #[arg(value_name = "DIR", default_value = ".")]
    pub dir: PathBuf,

    /// Search only this folder in it, as a GitRepo's paths do; repeatable
    #[arg(long, value_name = "GLOB")]
    pub path: Vec<String>,

    /// Force every object into this namespace
    #[arg(long, value_name = "NAME", value_parser = tidegate_cli::names::dns_label)]
    pub target_namespace: Option<String>,
}

impl Folder {
    /// Prints the warnings. The flags win over `spec`.
    pub(super) async fn read(
        &self,
        name: &str,
        mut spec: GitRepoSpec,
        commit: Option<&str>,
    ) -> anyhow::Result<Found> {
        let root = self.root()?;
        if !self.path.is_empty() {
            (spec.paths, spec.bundles) = (self.path.clone(), Vec::new());
        }
        if let Some(namespace) = &self.target_namespace {
            spec.target_namespace.clone_from(namespace);
        }
        let origin = Origin {
            name,
            spec: &spec,
            commit,
            // These are the caller's own files, on the caller's own machine.
            outbound: &Outbound {
                allow_loopback: true,
                ..Outbound::default()
            },
            access: &Access::default(),
        };
        let found = bundle::read(&root, &origin).await?;
        found.warnings.iter().for_each(terminal::warn);
        Ok(found)
    }

    pub(super) fn root(&self) -> anyhow::Result<PathBuf> {
        let root = self.dir.canonicalize();
        let root = root.with_context(|| format!("cannot read {}", self.dir.display()))?;
        ensure!(root.is_dir(), "{} is not a folder", self.dir.display());
        Ok(root)
    }
}

pub(super) fn pair(text: &str) -> anyhow::Result<(String, String)> {
    let pair = text.split_once('=').filter(|pair| !pair.0.is_empty());
    let (key, value) = pair.context("write KEY=VALUE")?;
    Ok((key.into(), value.into()))
}
