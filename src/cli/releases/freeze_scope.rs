//! What a freeze covers: environments, and within them perhaps only some namespaces or apps.

use std::collections::BTreeSet;
use std::fmt::{self, Display};
use std::sync::Arc;

use anyhow::ensure;
use k8s_openapi::api::core::v1::Namespace;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, LabelSelectorRequirement};
use kube::api::ListParams;
use kube::{Api, Client, ResourceExt};
use serde::Serialize;
use serde_json::json;

use tidegate_api::fleet::Cluster;
use tidegate_api::kardinal::PolicyGate;
use tidegate_api::tidegate::ReleaseHistory;
use tidegate_api::{keys, selector};
use tidegate_cli::cluster::{is_forbidden, list};
use tidegate_cli::names::{self, InvalidValue, dns_label};
use tidegate_cli::terminal::{count, warn};
use tidegate_policy::{Fact, FactKind, Settings, Snapshot};

const EVERYWHERE: &str = "*";
const MAX_SUGGESTED_APPS: usize = 20;

// No variable stands for the last two flags: one that is set for another command must not narrow a freeze.
#[derive(clap::Args, Default, Serialize)]
pub(super) struct FreezeScope {
    /// The environments to freeze, or * for all [default with -n or --app: all]
    #[arg(short, long = "environment", value_name = "LIST", value_delimiter = ',', value_parser = environment,
        required_unless_present_any = ["namespaces", "apps"])]
    pub environments: Vec<String>,

    /// Freeze only these namespaces
    #[arg(short, long = "namespace", value_name = "LIST", value_delimiter = ',', value_parser = dns_label, hide_env = true)]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub namespaces: Vec<String>,

    /// Freeze only these apps
    #[arg(long = "app", value_name = "LIST", value_delimiter = ',', value_parser = app, hide_env = true)]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub apps: Vec<String>,
}

fn environment(text: &str) -> Result<String, InvalidValue> {
    match text {
        EVERYWHERE => Ok(text.to_owned()),
        _ => names::environment(text),
    }
}

fn app(text: &str) -> Result<String, InvalidValue> {
    match text.trim() {
        name if name.is_empty() || name.contains('*') => {
            Err(InvalidValue("write the name of an app"))
        }
        name => Ok(name.to_owned()),
    }
}

/// Namespaces or Fleet Clusters, each as its environment and its name.
type Targets = BTreeSet<(String, String)>;

/// What is under a freeze today.
pub(super) struct Covered {
    namespaces: Targets,
    clusters: Targets,
    /// Whether it takes only some namespaces or apps of each.
    is_narrowed: bool,
}

impl FreezeScope {
    pub(super) fn of(gate: &PolicyGate) -> Self {
        let namespaces = gate.spec.named_namespaces().into_iter().flatten();
        Self {
            environments: gate.applies_to().into_iter().map(str::to_owned).collect(),
            namespaces: namespaces.map(str::to_owned).collect(),
            apps: gate.spec.apps.clone(),
        }
    }

    pub(super) fn narrow(&self, gate: &mut PolicyGate) {
        (gate.annotations_mut()).insert(keys::APPLIES_TO.to_owned(), self.environment_list());
        gate.spec.apps.clone_from(&self.apps);
        gate.spec.namespace_selector = (!self.namespaces.is_empty()).then(|| LabelSelector {
            match_expressions: Some(vec![LabelSelectorRequirement {
                key: selector::NAMESPACE_NAME.to_owned(),
                operator: "In".to_owned(),
                values: Some(self.namespaces.clone()),
            }]),
            match_labels: None,
        });
    }

    pub(super) fn is_same(&self, other: &Self) -> bool {
        let sets = |scope: &Self| {
            [
                scope.environment_list(),
                scope.namespaces.join(","),
                scope.apps.join(","),
            ]
            .map(|list| BTreeSet::from_iter(list.split(',').map(str::to_owned)))
        };
        sets(self) == sets(other)
    }

    fn environment_list(&self) -> String {
        match self.environments.is_empty() {
            true => EVERYWHERE.to_owned(),
            false => self.environments.join(","),
        }
    }

    /// Finds what the freeze covers. A name that covers nothing is an error unless `allow_empty`,
    /// since a misspelt one would look frozen and not be.
    pub(super) async fn survey(
        &self,
        client: &Client,
        settings: &Arc<Settings>,
        allow_empty: bool,
    ) -> anyhow::Result<Covered> {
        let mut snapshot = Snapshot::new(settings.clone());
        for namespace in list(
            &Api::<Namespace>::all(client.clone()),
            ListParams::default(),
        )
        .await?
        {
            if !settings.is_exempt_namespace(&namespace.name_any()) {
                snapshot.insert(Fact::new(FactKind::Namespace, &json!(namespace), settings)?);
            }
        }
        let namespaces = snapshot.namespace_names();
        let namespaces = namespaces.map(|name| (snapshot.environment(name).into(), name.into()));
        let mut covered = Covered {
            namespaces: namespaces.collect(),
            clusters: fleet_clusters(client, &snapshot).await,
            is_narrowed: !self.namespaces.is_empty() || !self.apps.is_empty(),
        };
        for name in &self.namespaces {
            ensure!(
                !settings.is_exempt_namespace(name),
                "the namespace {name} is exempt from all gates, so nothing was frozen"
            );
        }
        if !allow_empty {
            self.check_environments(&covered)?;
            self.check_namespaces(&snapshot)?;
        }
        covered
            .clusters
            .retain(|(environment, _)| self.has_environment(environment));
        covered.namespaces.retain(|(environment, name)| {
            self.has_environment(environment)
                && (self.namespaces.is_empty() || self.namespaces.contains(name))
        });
        if !allow_empty && !self.apps.is_empty() {
            self.check_apps(client, &covered).await?;
        }
        Ok(covered)
    }

    fn has_environment(&self, name: &str) -> bool {
        self.environments.is_empty()
            || (self.environments.iter()).any(|wanted| wanted == EVERYWHERE || wanted == name)
    }

    fn check_environments(&self, all: &Covered) -> anyhow::Result<()> {
        let targets = all.namespaces.iter().chain(&all.clusters);
        let known = BTreeSet::from_iter(targets.map(|(environment, _)| environment.as_str()));
        for wanted in &self.environments {
            ensure!(
                wanted == EVERYWHERE || known.contains(wanted.as_str()),
                "no namespace is in the environment {wanted}, so nothing was frozen. The environments \
                 are {}; pass --allow-empty for one that lives elsewhere",
                Vec::from_iter(known).join(", "),
            );
        }
        Ok(())
    }

    fn check_namespaces(&self, snapshot: &Snapshot) -> anyhow::Result<()> {
        for name in &self.namespaces {
            ensure!(
                snapshot.has_namespace(name),
                "there is no namespace {name}, so nothing was frozen; pass --allow-empty for one \
                 in another cluster"
            );
            let environment = snapshot.environment(name);
            ensure!(
                self.has_environment(environment),
                "the namespace {name} is in {environment}, which -e does not list, so nothing was \
                 frozen; pass --allow-empty for one in another cluster"
            );
        }
        Ok(())
    }

    async fn check_apps(&self, client: &Client, covered: &Covered) -> anyhow::Result<()> {
        let apis = match self.namespaces.as_slice() {
            [] => vec![Api::<ReleaseHistory>::all(client.clone())],
            names => Vec::from_iter(
                names
                    .iter()
                    .map(|name| Api::namespaced(client.clone(), name)),
            ),
        };
        let places = BTreeSet::from_iter(covered.namespaces.iter().map(|(_, name)| name));
        let mut known = BTreeSet::new();
        for api in apis {
            let mut histories = match list(&api, ListParams::default()).await {
                Err(error) if is_forbidden(&error) => {
                    warn(
                        "you may not list ReleaseHistories, so the names under --app are not checked",
                    );
                    return Ok(());
                }
                listed => listed?,
            };
            histories.retain(|history| places.contains(&history.namespace().unwrap_or_default()));
            known.extend(histories.into_iter().map(|history| history.spec.app));
        }
        known.remove("");
        for app in &self.apps {
            let others = Vec::from_iter(known.iter().take(MAX_SUGGESTED_APPS).map(String::as_str));
            ensure!(
                known.contains(app),
                "no app named {app:?} has been released there, so nothing was frozen. Its apps \
                 include [{}]; pass --allow-empty for one that is new or runs elsewhere",
                others.join(", ")
            );
        }
        Ok(())
    }
}

/// Such as `prod`, or `cart in shop of prod`.
impl Display for FreezeScope {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let place = match (self.namespaces.join(","), self.environment_list()) {
            (namespaces, environments) if namespaces.is_empty() => environments,
            (namespaces, environments) if environments == EVERYWHERE => namespaces,
            (namespaces, environments) => format!("{namespaces} of {environments}"),
        };
        match (self.apps.join(","), place.as_str()) {
            (apps, _) if apps.is_empty() => write!(formatter, "{place}"),
            (apps, EVERYWHERE) => write!(formatter, "{apps} everywhere"),
            (apps, _) => write!(formatter, "{apps} in {place}"),
        }
    }
}

impl Display for Covered {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let mut section = |heading: String, targets: &Targets| {
            writeln!(formatter, "{heading}")?;
            (targets.iter())
                .try_for_each(|(environment, name)| writeln!(formatter, "  {name} ({environment})"))
        };
        section(
            format!("covers {}", count(self.namespaces.len(), "namespace")),
            &self.namespaces,
        )?;
        if !self.clusters.is_empty() {
            let part = if self.is_narrowed {
                "the same names in "
            } else {
                ""
            };
            section(
                format!(
                    "covers {part}{}",
                    count(self.clusters.len(), "Fleet cluster")
                ),
                &self.clusters,
            )?;
        }
        Ok(())
    }
}

/// The Fleet Clusters that the caller may list, if any. The freeze holds the others too.
async fn fleet_clusters(client: &Client, snapshot: &Snapshot) -> Targets {
    let clusters = list(&Api::<Cluster>::all(client.clone()), ListParams::default()).await;
    let target = |cluster: &Cluster| {
        let namespace = cluster.namespace().unwrap_or_default();
        let environment = snapshot.cluster_environment(cluster);
        (
            environment.into(),
            format!("{namespace}/{}", cluster.name_any()),
        )
    };
    clusters.iter().flatten().map(target).collect()
}
