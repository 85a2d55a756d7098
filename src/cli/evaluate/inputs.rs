//! The flags that `check`, `explain` and `eval` share, and what is read for them.

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::ensure;
use jiff::Timestamp;
use kube::Client;

use super::discovery::Discovery;
use super::manifests::Manifests;
use crate::cli::installed_settings::SettingsFlags;
use crate::cli::registries;
use crate::cli::translate::translated;
use tidegate_api::documents::Document;
use tidegate_cli::cluster::{ClusterArgs, whoami};
use tidegate_cli::names::{self, dns_label, instant};
use tidegate_cli::terminal::warn;
use tidegate_images::RegistryOptions;
use tidegate_offline::{self as offline, DryRun, Identity, Manifest, Scopes, Verdict};
use tidegate_policy::{FactKind, Settings, Snapshot, User};
use tidegate_runtime::facts::{self, Strictness};

pub(super) const DEFAULT_NAMESPACE: &str = "default";

#[derive(clap::Args)]
pub(super) struct Inputs {
    /// Manifests: a file, a folder, or - for standard input; repeatable
    #[arg(short, long, value_name = "PATH")]
    pub filename: Vec<PathBuf>,

    /// Gates or other engines' policies, and the windows, metrics, Namespaces and other facts that they read; repeatable
    #[arg(short, long, value_name = "PATH")]
    pub policies: Vec<PathBuf>,

    /// The objects that the manifests replace; repeatable
    #[arg(long, value_name = "PATH", requires = "filename")]
    old: Vec<PathBuf>,

    /// Read gates, facts, old objects and the install's settings from the cluster; -p adds to them
    #[arg(long)]
    pub cluster: bool,

    /// The environment to judge for [default: the Namespace's]
    #[arg(short, long, value_name = "NAME", value_parser = names::environment)]
    environment: Option<String>,

    /// The time to judge at [default: now]
    #[arg(long, value_name = "RFC3339", value_parser = instant)]
    at: Option<Timestamp>,

    /// The namespace of objects that name none [default: default, or with a cluster the context's]
    #[arg(short, long, value_parser = dns_label)]
    namespace: Option<String>,

    /// The user who writes [default: nobody, or with a cluster you]
    #[arg(long = "as", value_name = "USER")]
    user: Option<String>,

    /// A group of that user; repeatable
    #[arg(long, value_name = "GROUP", requires = "user")]
    as_group: Vec<String>,

    /// Only warn of fields that Kubernetes 1.34 does not have, in manifests and in gates
    #[arg(long)]
    allow_unknown_fields: bool,

    #[command(flatten)]
    registries: RegistryOptions,

    #[command(flatten)]
    connection: ClusterArgs,

    #[command(flatten)]
    settings: SettingsFlags,
}

/// The gates, facts and cluster that the flags name.
pub(super) struct Loaded {
    pub dry_run: DryRun,
    pub namespace: String,
    pub client: Option<Client>,
    pub scopes: Scopes,
    manifests: Manifests,
    old: Vec<Document>,
}

/// The objects under `-p`, `-f` and `--old`.
#[derive(Clone)]
pub(super) struct Files {
    policies: Vec<Document>,
    manifests: Manifests,
    old: Vec<Document>,
}

/// A manifest, and the object that it replaces.
pub(super) type Change = (Manifest, Option<Manifest>);

impl Inputs {
    pub(super) fn read(&self) -> anyhow::Result<Files> {
        let paths = self.filename.iter().chain(&self.policies).chain(&self.old);
        let from_stdin = paths.filter(|path| path.as_os_str() == "-").count();
        ensure!(
            from_stdin < 2,
            "standard input can be read only once, but - is given {from_stdin} times"
        );
        Ok(Files {
            policies: facts::documents(&self.policies)?,
            manifests: match self.filename.is_empty() {
                true => Manifests::default(),
                false => Manifests::read(&self.filename)?,
            },
            old: facts::documents(&self.old)?,
        })
    }

    pub(super) async fn load(&self, files: Files) -> anyhow::Result<Loaded> {
        let Files {
            policies,
            manifests,
            old,
        } = files;
        let (dry_run, policies, client) = match self.cluster {
            true => {
                let client = self.connection.connect().await?;
                let dry_run = self.load_cluster(&client, &manifests.outlines).await?;
                let policies = translated(policies, dry_run.snapshot.settings())?;
                (dry_run, policies, Some(client))
            }
            false => {
                let settings = self.settings.offline.settings();
                let policies = translated(policies, &settings)?;
                (blank_dry_run(&settings, &policies), policies, None)
            }
        };
        let namespace = client
            .as_ref()
            .map_or(DEFAULT_NAMESPACE, Client::default_namespace);
        let mut loaded = Loaded {
            dry_run,
            namespace: namespace.to_owned(),
            client,
            scopes: Scopes::of_policies(&policies),
            manifests,
            old,
        };
        let Loaded {
            dry_run, namespace, ..
        } = &mut loaded;
        *namespace = self.namespace.as_ref().unwrap_or(namespace).clone();
        let strictness = match self.allow_unknown_fields {
            true => Strictness::AllowUnknownFields,
            false => Strictness::Strict,
        };
        let added = facts::load_with(policies, dry_run.snapshot.clone(), namespace, strictness)?;
        added.warnings.iter().for_each(warn);
        dry_run.snapshot = added.snapshot;
        dry_run
            .snapshot
            .set_image_facts(registries::images(&self.registries, Duration::MAX));
        dry_run.now = self.at.unwrap_or(dry_run.now);
        dry_run.environment = self.environment.clone();
        dry_run.allow_unknown_fields = self.allow_unknown_fields;
        if let Some(name) = &self.user {
            dry_run.user = User::new(name.clone(), self.as_group.clone());
        }
        Ok(loaded)
    }

    /// Like [`Self::load`], but requires a gate: without one, everything would seem to pass.
    pub(super) async fn load_with_gates(&self, files: Files) -> anyhow::Result<Loaded> {
        ensure!(
            self.cluster || !self.policies.is_empty(),
            "name the gates with -p PATH, or pass --cluster"
        );
        let loaded = self.load(files).await?;
        if loaded.dry_run.snapshot.gates().next().is_none() {
            ensure!(
                self.cluster,
                "found no PolicyGate in {}",
                display_paths(&self.policies)
            );
            if loaded.dry_run.snapshot.can_read(FactKind::Gate, "") {
                warn("the cluster has no PolicyGate");
            }
        }
        Ok(loaded)
    }

    async fn load_cluster(
        &self,
        client: &Client,
        manifests: &[Document],
    ) -> anyhow::Result<DryRun> {
        let installed = self.settings.resolve(client).await?;
        let (settings, upstreams) = (
            installed.settings.settings(),
            installed.settings.upstreams().await?,
        );
        let mut dry_run = blank_dry_run(&settings, &[]);
        let named = (manifests.iter())
            .filter_map(|document| document.object["metadata"]["namespace"].as_str());
        let default = (self.namespace.as_deref()).unwrap_or(client.default_namespace());
        let namespaces = BTreeSet::from_iter(named.chain([default]).map(str::to_owned));
        dry_run.snapshot = facts::fetch_visible(client, &upstreams, &settings, &namespaces).await?;
        // Whoever cannot read every history here reads the published copies of linked ones too.
        let reads_originals = dry_run.snapshot.can_read(FactKind::History, "");
        for name in (installed.linked_environments.iter()).filter(|_| reads_originals) {
            if !upstreams
                .iter()
                .any(|upstream| upstream.environment == *name)
            {
                warn(format!(
                    "the history of {name} is in another cluster: pass --upstream {name}=KUBECONFIG"
                ));
                dry_run
                    .snapshot
                    .link(name, &Snapshot::new(settings.clone()));
            }
        }
        if self.user.is_none() {
            let caller = whoami(client).await?;
            dry_run.user = User {
                name: caller.username.unwrap_or_default(),
                groups: caller.groups.unwrap_or_default(),
            };
        }
        Ok(dry_run)
    }

    /// The objects under `-f`, in order.
    pub(super) async fn changes(&self, loaded: &mut Loaded) -> anyhow::Result<Vec<Change>> {
        self.each_change(loaded).await?.collect()
    }

    /// [`Self::changes`], with only one manifest at a time in memory.
    pub(super) async fn each_change(
        &self,
        loaded: &mut Loaded,
    ) -> anyhow::Result<impl Iterator<Item = anyhow::Result<Change>> + use<>> {
        let (documents, whole) = std::mem::take(&mut loaded.manifests).into_parts();
        let old_documents = std::mem::take(&mut loaded.old);
        let all = Vec::from_iter(old_documents.iter().chain(&documents));
        loaded
            .scopes
            .learn(all.iter().map(|document| &document.object));
        let mut discovery = loaded.client.as_ref().map(Discovery::new);
        if let Some(discovery) = &mut discovery {
            discovery.learn_scopes(&all, &mut loaded.scopes).await;
        }
        let read = |documents: Vec<Document>| {
            (documents.into_iter())
                .map(|document| Manifest::new(document, &loaded.namespace, &loaded.scopes))
                .collect::<Result<Vec<_>, _>>()
        };
        let manifests = read(documents)?;
        let old = match &mut discovery {
            Some(discovery) if self.old.is_empty() => {
                let judged = (manifests.iter())
                    .filter(|manifest| loaded.dry_run.exemption(&manifest.identity).is_none());
                discovery.stored(judged, &loaded.scopes).await?
            }
            _ => read(old_documents)?,
        };
        let mut old: HashMap<Identity, _> = old
            .into_iter()
            .map(|manifest| (manifest.identity.clone(), manifest))
            .collect();
        manifests
            .iter()
            .for_each(|manifest| loaded.dry_run.add_if_namespace(manifest));
        if !self.old.is_empty() && !manifests.iter().any(|new| old.contains_key(&new.identity)) {
            warn(
                "no object under --old has a manifest's kind, namespace and name, so each is judged as new",
            );
        }
        let (namespace, scopes) = (loaded.namespace.clone(), loaded.scopes.clone());
        Ok(whole.map(move |document| {
            let new = Manifest::new(document?, &namespace, &scopes)?;
            let old = old.remove(&new.identity);
            Ok((new, old))
        }))
    }
}

/// A dry run at the present time, by nobody, with no gates or facts yet.
pub(super) fn blank_dry_run(settings: &Settings, policies: &[Document]) -> DryRun {
    DryRun {
        snapshot: offline::blank_snapshot(settings, policies),
        now: Timestamp::now(),
        user: User::new(String::new(), Vec::new()),
        environment: None,
        allow_unknown_fields: false,
    }
}

/// Whether every object is allowed. It is an error if none is denied but some verdict is unknown,
/// since neither exit status would be true.
pub(super) fn all_allowed<'a>(
    verdicts: impl Iterator<Item = &'a Verdict> + Clone,
) -> anyhow::Result<bool> {
    if (verdicts.clone()).any(|verdict| verdict.decision.is_denied()) {
        return Ok(false);
    }
    let causes = verdicts.flat_map(|verdict| &verdict.decision.unknown);
    let causes = Vec::from_iter(BTreeSet::from_iter(causes.map(String::as_str)));
    ensure!(
        causes.is_empty(),
        "the verdict is unknown: {}",
        causes.join("; ")
    );
    Ok(true)
}

pub(in crate::cli) fn display_paths(paths: &[PathBuf]) -> String {
    let names = paths.iter().map(|path| match path.to_str() {
        Some("-") => "standard input".into(),
        _ => path.to_string_lossy(),
    });
    Vec::from_iter(names).join(", ")
}
