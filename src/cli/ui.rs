//! `tidegate ui`.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Context;

use super::installed_settings::SettingsFlags;
use super::registries;
use tidegate_cli::cluster::{ClusterArgs, whoami};
use tidegate_cli::names::dns_label;
use tidegate_cli::terminal::{self, warn};
use tidegate_images::RegistryOptions;
use tidegate_policy::User;
use tidegate_runtime::Shutdown;
use tidegate_runtime::http::Server;
use tidegate_ui as ui;

/// A registry's answer must outlast several of a page's refreshes.
const IMAGES_LIFE: Duration = Duration::from_secs(60);

#[derive(clap::Subcommand)]
pub(super) enum Command {
    /// Serve a read-only dashboard of what runs where, what is held, and why
    Ui(Args),
}

#[derive(clap::Args)]
pub(super) struct Args {
    /// The address to serve on. Whoever has the token reads with your rights
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8470")]
    listen: SocketAddr,

    /// A file that holds the token, so that it outlasts a restart [default: a new token]
    #[arg(long, value_name = "FILE")]
    token_file: Option<PathBuf>,

    /// A host name to answer to, beside localhost; repeatable
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    hostname: Vec<String>,

    /// Read only this namespace and the policy namespaces; repeatable [default: all, or if that is refused the context's]
    #[arg(short, long, value_delimiter = ',', value_parser = dns_label)]
    namespace: Vec<String>,

    #[command(flatten)]
    registries: RegistryOptions,

    #[command(flatten)]
    connection: ClusterArgs,

    #[command(flatten)]
    settings: SettingsFlags,
}

impl Command {
    pub(super) async fn run(self) -> anyhow::Result<ExitCode> {
        let Self::Ui(args) = self;
        let client = args.connection.connect().await?;
        let installed = args.settings.resolve(&client).await?;
        let settings = installed.settings.settings();
        // The name only labels the page and fills the playground.
        let caller = whoami(&client).await.unwrap_or_default();
        let server = Server::bind("ui", args.listen).await?;
        let (address, shutdown) = (server.address()?, Shutdown::on_signal(Duration::ZERO)?);
        let (login, query) = match &args.token_file {
            Some(path) => {
                let read = || {
                    anyhow::Ok(ui::Login::new(
                        std::fs::read_to_string(path)?.trim(),
                        address.port(),
                    )?)
                };
                // A server's output is a log, where a lasting secret does not belong.
                (
                    read().with_context(|| format!("--token-file {}", path.display()))?,
                    String::new(),
                )
            }
            None => {
                let login =
                    ui::Login::new(&format!("{:032x}", rand::random::<u128>()), address.port())?;
                let query = format!("?{}", login.query());
                (login, query)
            }
        };
        let options = ui::Options {
            login,
            upstreams: installed.settings.upstreams().await?,
            linked_environments: installed.linked_environments,
            user: User {
                name: caller.username.unwrap_or_default(),
                groups: caller.groups.unwrap_or_default(),
            },
            namespaces: args.namespace,
            images: registries::images(&args.registries, IMAGES_LIFE),
            hosts: ui::AllowedHosts {
                names: args.hostname,
                is_local: args.listen.ip().is_loopback(),
            },
            modules: crate::modules::MODULES,
            settings,
            client,
        };
        if !options.hosts.is_local {
            warn(format!(
                "the dashboard has no TLS: whoever can watch the traffic to {address} can take its token"
            ));
        }
        terminal::print(&format!("ready: http://{address}/{query}\n"))?;
        ui::serve(server, options, shutdown).await;
        Ok(ExitCode::SUCCESS)
    }
}
