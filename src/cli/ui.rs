//! `tidegate ui`.

use std::net::SocketAddr;
use std::process::ExitCode;
use std::time::Duration;

use super::installed_settings::SettingsFlags;
use tidegate_cli::cluster::{ClusterArgs, whoami};
use tidegate_cli::names::dns_label;
use tidegate_cli::terminal::{self, warn};
use tidegate_policy::User;
use tidegate_runtime::Shutdown;
use tidegate_runtime::http::Server;
use tidegate_ui as ui;

#[derive(clap::Subcommand)]
pub(super) enum Command {
    /// Serve a read-only dashboard of what runs where, what is held, and why
    Ui(Args),
}

#[derive(clap::Args)]
pub(super) struct Args {
    /// The address to serve on. Whoever reaches it reads with your rights
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8470")]
    listen: SocketAddr,

    /// A host name to answer to, beside localhost; repeatable
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    hostname: Vec<String>,

    /// Read only this namespace and the policy namespaces; repeatable [default: all, or if that is refused the context's]
    #[arg(short, long, value_delimiter = ',', value_parser = dns_label)]
    namespace: Vec<String>,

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
        let options = ui::Options {
            upstreams: installed.settings.upstreams().await?,
            linked_environments: installed.linked_environments,
            user: User {
                name: caller.username.unwrap_or_default(),
                groups: caller.groups.unwrap_or_default(),
            },
            namespaces: args.namespace,
            hosts: ui::AllowedHosts {
                names: args.hostname,
                is_local: args.listen.ip().is_loopback(),
            },
            modules: crate::modules::MODULES,
            settings,
            client,
        };
        let server = Server::bind("ui", args.listen).await?;
        let (address, shutdown) = (server.address()?, Shutdown::on_signal(Duration::ZERO)?);
        if !options.hosts.is_local {
            warn(format!(
                "the dashboard has no login: whoever can reach {address} reads with your rights"
            ));
        }
        terminal::print(&format!("ready: http://{address}/\n"))?;
        ui::serve(server, options, shutdown).await;
        Ok(ExitCode::SUCCESS)
    }
}
