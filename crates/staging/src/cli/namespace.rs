//! The flags that pick a cluster and a namespace.

use kube::Client;

use tidegate_cli::cluster::ClusterArgs;
use tidegate_cli::names::dns_label;

#[derive(clap::Args)]
pub struct NamespaceArgs {
    /// The namespace [default: the context's]
    #[arg(short, long, value_parser = dns_label)]
    namespace: Option<String>,

    #[command(flatten)]
    cluster: ClusterArgs,
}

impl NamespaceArgs {
    pub async fn connect(&self) -> anyhow::Result<(Client, String)> {
        let client = self.cluster.connect().await?;
        let namespace = self.namespace.as_deref();
        let namespace = namespace.unwrap_or(client.default_namespace()).to_owned();
        Ok((client, namespace))
    }
}
