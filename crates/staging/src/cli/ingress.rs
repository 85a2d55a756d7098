//! `tidegate ingress`: the extra routes of a live environment.

use std::path::PathBuf;

use anyhow::{Context, bail, ensure};
use serde_json::json;

use super::namespace::NamespaceArgs;
use super::save;
use tidegate_api::kindling::{DevStagingEnvironment, PathType, Route};
use tidegate_api::names;
use tidegate_cli::terminal::{self, Format, count, plain};
use tidegate_clients::cluster::Objects;

/// The controller writes the status meanwhile, which makes a guarded patch conflict.
const ATTEMPTS: usize = 10;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Route a path to a Service, in place of any route that it has
    AddRoute {
        /// Such as /orders
        #[arg(long)]
        path: String,
        /// A Service in the environment's namespace
        #[arg(long, value_name = "NAME")]
        service: String,
        /// The Service's port
        #[arg(long, value_parser = clap::value_parser!(u16).range(1..))]
        port: u16,
        /// Prefix, Exact or ImplementationSpecific [default: Prefix]
        #[arg(long, value_name = "TYPE", value_parser = path_type)]
        path_type: Option<PathType>,
        #[command(flatten)]
        target: EnvironmentArgs,
    },
    /// Show the route to the app, and then the extra ones
    List {
        /// How to print them
        #[arg(short, long, value_enum, default_value = "text")]
        output: Format,
        #[command(flatten)]
        target: EnvironmentArgs,
    },
    /// Remove an extra route
    RemoveRoute {
        /// Such as /orders
        #[arg(long)]
        path: String,
        #[command(flatten)]
        target: EnvironmentArgs,
    },
    /// Write the live extra routes into the environment's manifest
    Save {
        /// The YAML file that holds the environment
        #[arg(short, long)]
        file: PathBuf,
        #[command(flatten)]
        target: EnvironmentArgs,
    },
}

#[derive(clap::Args)]
pub struct EnvironmentArgs {
    /// The DevStagingEnvironment's name
    name: String,

    #[command(flatten)]
    scope: NamespaceArgs,
}

fn path_type(text: &str) -> serde_json::Result<PathType> {
    serde_json::from_value(text.into())
}

impl Command {
    pub async fn run(self) -> anyhow::Result<()> {
        let message = match self {
            Self::AddRoute {
                path,
                service,
                port,
                path_type,
                target,
            } => {
                let message = format!("{path} is set to lead to {service}:{port}");
                let route = Route {
                    path,
                    path_type,
                    service,
                    port: port.into(),
                };
                let add = |routes: &mut Vec<Route>| {
                    let at = routes
                        .iter()
                        .position(|existing| existing.path == route.path);
                    routes.retain(|existing| existing.path != route.path);
                    routes.insert(at.unwrap_or(routes.len()), route.clone());
                    Ok(())
                };
                target.open().await?.edit(&add).await?;
                message
            }
            Self::RemoveRoute { path, target } => {
                let remove = |routes: &mut Vec<Route>| {
                    let has_route = routes.iter().any(|route| route.path == path);
                    ensure!(has_route, "{} has no extra route for {path}", target.name);
                    routes.retain(|route| route.path != path);
                    Ok(())
                };
                target.open().await?.edit(&remove).await?;
                format!("{path} is removed from the spec")
            }
            Self::Save { file, target } => {
                let live = target.open().await?;
                let (_, routes) = live.read().await?;
                save::routes(&file, &live.namespace, live.name, &routes[1..])
                    .with_context(|| format!("cannot save to {}", file.display()))?;
                let routes = count(routes.len() - 1, "extra route");
                format!("{} has {routes}", file.display())
            }
            Self::List { output, target } => return list(&target.open().await?, output).await,
        };
        Ok(terminal::print(&format!("{}\n", plain(message)))?)
    }
}

async fn list(live: &EnvironmentClient<'_>, output: Format) -> anyhow::Result<()> {
    let (environment, mut routes) = live.read().await?;
    if output == Format::Json {
        routes
            .iter_mut()
            .for_each(|route| _ = route.path_type.get_or_insert_default());
        return terminal::print_json(&routes);
    }
    let host = environment.spec.ingress.map(|ingress| ingress.host);
    let host = host.filter(|host| !host.is_empty()).unwrap_or("*".into());
    let rows = routes.into_iter().map(|route| {
        let type_ = format!("{:?}", route.path_type.unwrap_or_default());
        let port = route.port.to_string();
        [host.clone(), route.path, type_, route.service, port]
    });
    let header = ["HOST", "PATH", "TYPE", "SERVICE", "PORT"];
    Ok(terminal::print_table(header, rows, "")?)
}

type Change<'a> = dyn Fn(&mut Vec<Route>) -> anyhow::Result<()> + 'a;

/// One environment of a cluster.
struct EnvironmentClient<'a> {
    environments: Objects,
    namespace: String,
    name: &'a str,
}

impl EnvironmentArgs {
    async fn open(&self) -> anyhow::Result<EnvironmentClient<'_>> {
        let name = self.name.as_str();
        let is_name = names::is_dns_subdomain(name);
        ensure!(is_name, "{name:?} cannot name a DevStagingEnvironment");
        let (client, namespace) = self.scope.connect().await?;
        Ok(EnvironmentClient {
            environments: Objects::of::<DevStagingEnvironment>(&client, &namespace),
            namespace,
            name,
        })
    }
}

impl EnvironmentClient<'_> {
    /// The routes start with the one to the app.
    async fn read(&self) -> anyhow::Result<(DevStagingEnvironment, Vec<Route>)> {
        let (name, namespace) = (self.name, &self.namespace);
        let found = self.environments.get(name).await?;
        let found = found.with_context(|| {
            format!("there is no DevStagingEnvironment {name} in the namespace {namespace}")
        })?;
        let environment: DevStagingEnvironment = tidegate_api::decode(found)?;
        let routes = environment.routes();
        let routes = routes
            .with_context(|| format!("{name} has no Ingress; set spec.ingress.enabled to true"))?;
        Ok((environment, routes))
    }

    /// Changes the extra routes, and loses none that someone else adds meanwhile.
    async fn edit(&self, change: &Change<'_>) -> anyhow::Result<()> {
        for _ in 0..ATTEMPTS {
            let (environment, mut routes) = self.read().await?;
            routes.remove(0);
            change(&mut routes)?;
            let patch = json!({
                "metadata": {"resourceVersion": environment.metadata.resource_version},
                "spec": {"ingress": {"routes": routes}},
            });
            match self.environments.merge(self.name, &patch).await {
                Ok(Some(_)) => return Ok(()),
                Ok(None) => {}
                Err(kube::Error::Api(status)) if status.code == 409 => {}
                Err(error) => return Err(error.into()),
            }
        }
        bail!("{} keeps changing; try again", self.name)
    }
}
