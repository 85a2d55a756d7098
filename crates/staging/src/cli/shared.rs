//! `tidegate deps`: shared instances, which outlive the environments that use them.

use std::collections::BTreeMap;

use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::{PersistentVolumeClaim, Secret, Service};
use kube::{Client, ResourceExt};
use serde::Serialize;
use serde_json::Value;

use super::namespace::NamespaceArgs;
use tidegate_api::json::text;
use tidegate_api::kindling::{COMPONENT, DevStagingEnvironment, SHARED_KEY, claim_of, secret_of};
use tidegate_cli::terminal::{self, Format};
use tidegate_clients::cluster::Objects;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show a namespace's shared instances, and who uses each
    ListShared {
        /// How to print them
        #[arg(short, long, value_enum, default_value = "text")]
        output: Format,
        #[command(flatten)]
        scope: NamespaceArgs,
    },
    /// Delete the shared instances that no environment uses, but keep their data
    PruneShared {
        /// Delete their volumes and credentials too
        #[arg(long)]
        delete_data: bool,
        /// Only say what would be deleted
        #[arg(long)]
        dry_run: bool,
        #[command(flatten)]
        scope: NamespaceArgs,
    },
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Shared {
    name: String,
    #[serde(rename = "type")]
    type_: String,
    has_data: bool,
    used_by: Vec<String>,
}

/// The objects of one kind in the namespace.
type Kind = (&'static str, Objects);

impl Command {
    pub async fn run(self) -> anyhow::Result<()> {
        let (Self::ListShared { scope, .. } | Self::PruneShared { scope, .. }) = &self;
        let (client, namespace) = scope.connect().await?;
        let namespace = Namespace::new(&client, &namespace);
        let instances = namespace.instances().await?;
        match self {
            Self::ListShared { output, .. } => list(instances, output),
            Self::PruneShared {
                delete_data,
                dry_run,
                ..
            } => namespace.prune(&instances, delete_data, dry_run).await,
        }
    }
}

fn list(instances: Vec<Shared>, output: Format) -> anyhow::Result<()> {
    if output == Format::Json {
        return terminal::print_json(&instances);
    }
    let rows = instances.into_iter().map(|instance| {
        let claim = instance.has_data.then(|| claim_of(&instance.name));
        let users = (!instance.used_by.is_empty()).then(|| instance.used_by.join(", "));
        let [claim, users] = [claim, users].map(|cell| cell.unwrap_or("-".into()));
        [instance.name, instance.type_, claim, users]
    });
    let header = ["NAME", "TYPE", "CLAIM", "USED BY"];
    Ok(terminal::print_table(header, rows, "No shared instances.")?)
}

struct Namespace {
    environments: Objects,
    deployments: Kind,
    services: Kind,
    claims: Kind,
    secrets: Kind,
}

impl Namespace {
    fn new(client: &Client, name: &str) -> Self {
        let claims = Objects::of::<PersistentVolumeClaim>(client, name);
        Self {
            environments: Objects::of::<DevStagingEnvironment>(client, name),
            deployments: ("Deployment", Objects::of::<Deployment>(client, name)),
            services: ("Service", Objects::of::<Service>(client, name)),
            claims: ("PersistentVolumeClaim", claims),
            secrets: ("Secret", Objects::of::<Secret>(client, name)),
        }
    }

    /// Reads no Secret, so `view` is enough.
    async fn instances(&self) -> anyhow::Result<Vec<Shared>> {
        let mut instances = BTreeMap::<String, Shared>::new();
        for (kind, objects) in [&self.deployments, &self.services, &self.claims] {
            for object in objects.list(SHARED_KEY).await? {
                let Some(name) = instance_of(&object) else {
                    continue;
                };
                let instance = instances.entry(name.clone()).or_default();
                instance.name = name;
                instance.type_ = text(&object["metadata"]["labels"][COMPONENT]).into();
                instance.has_data |= *kind == self.claims.0;
            }
        }
        // Read last, so that no instance is newer than the list of its users.
        for object in self.environments.list("").await? {
            let environment: DevStagingEnvironment = tidegate_api::decode(object)?;
            for instance in instances.values_mut() {
                let share = environment.share_of(&instance.name);
                if share.is_some_and(|dependency| dependency.type_.recipe().name == instance.type_)
                {
                    instance.used_by.push(environment.name_any());
                }
            }
        }
        Ok(instances.into_values().collect())
    }

    async fn prune(&self, all: &[Shared], delete_data: bool, dry_run: bool) -> anyhow::Result<()> {
        let unused = Vec::from_iter(all.iter().filter(|instance| instance.used_by.is_empty()));
        if unused.is_empty() {
            return Ok(terminal::print("no shared instance is unused\n")?);
        }
        for Shared { name, has_data, .. } in unused {
            let (claim, keeps_data) = (claim_of(name), *has_data && !delete_data);
            let mut removals = vec![(&self.deployments, name.clone())];
            if !keeps_data {
                removals.extend([
                    (&self.claims, claim.clone()),
                    (&self.secrets, secret_of(name)),
                ]);
            }
            // While it exists, a prune that was cut short is found again.
            removals.push((&self.services, name.clone()));
            for ((kind, objects), target) in removals {
                let found = objects.get(&target).await?;
                let Some(found) = found.filter(|object| instance_of(object).as_ref() == Some(name))
                else {
                    continue;
                };
                if !dry_run {
                    let uid = found["metadata"]["uid"].as_str().map(String::from);
                    objects.delete(&target, uid).await?;
                }
                let verb = if dry_run { "would delete" } else { "deleted" };
                terminal::print(&format!("{verb} {kind} {target}\n"))?;
            }
            if keeps_data {
                let kept = "and its credentials; --delete-data deletes them";
                terminal::print(&format!("kept the data in {claim} {kept}\n"))?;
            }
        }
        Ok(())
    }
}

/// The shared instance that the controller made this object for.
fn instance_of(object: &Value) -> Option<String> {
    let key = object["metadata"]["labels"][SHARED_KEY].as_str()?;
    Some(format!("shared-{key}"))
}
