//! Kubeconfigs for an API server on loopback.

use std::net::SocketAddr;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Client, Config};
use serde_json::{Value, json};
use url::{Host, Url};

use super::folder::Folder;

/// One cluster and one user, as their kubeconfig entries.
pub(super) struct Credentials {
    cluster: Value,
    user: Value,
    namespace: String,
}

impl Credentials {
    pub(super) fn new(server: SocketAddr, authority_pem: &str, token: &str) -> Self {
        Self {
            cluster: json!({
                "server": format!("https://{server}"),
                "certificate-authority-data": BASE64_STANDARD.encode(authority_pem),
            }),
            user: json!({"token": token}),
            namespace: "default".into(),
        }
    }

    /// Reads a kubeconfig's current context, which must name a loopback address.
    pub(super) fn read(path: &Path) -> Result<Self> {
        let read = || Self::current(&Kubeconfig::read_from(std::path::absolute(path)?)?);
        read().with_context(|| format!("cannot attach to {}", path.display()))
    }

    fn current(file: &Kubeconfig) -> Result<Self> {
        let context = file
            .contexts
            .iter()
            .find(|entry| Some(&entry.name) == file.current_context.as_ref())
            .and_then(|entry| entry.context.as_ref())
            .context("it has no current context")?;
        let cluster = file
            .clusters
            .iter()
            .find(|entry| entry.name == context.cluster)
            .and_then(|entry| entry.cluster.as_ref())
            .with_context(|| format!("it has no cluster named {}", context.cluster))?;
        let user = file
            .auth_infos
            .iter()
            .find(|entry| Some(&entry.name) == context.user.as_ref())
            .and_then(|entry| entry.auth_info.as_ref())
            .context("its current context has no user")?;
        let server = cluster.server.as_deref().unwrap_or_default();
        ensure!(
            is_loopback(server) && cluster.proxy_url.is_none(),
            "{server} is not reached on loopback, so it could not call the sandbox's webhook"
        );
        Ok(Self {
            cluster: serde_json::to_value(cluster)?,
            user: serde_json::to_value(user)?,
            namespace: context.namespace.as_deref().unwrap_or("default").into(),
        })
    }

    /// The same cluster, as someone else.
    pub(super) fn with_token(&self, token: &str, namespace: &str) -> Self {
        Self {
            cluster: self.cluster.clone(),
            user: json!({"token": token}),
            namespace: namespace.into(),
        }
    }

    pub(super) fn save(&self, folder: &Folder, name: &str) -> Result<()> {
        folder.write(name, serde_saphyr::to_string(&self.kubeconfig())?)
    }

    pub(super) async fn client(&self) -> Result<Client> {
        let file = Kubeconfig::from_yaml(&self.kubeconfig().to_string())?;
        let mut config =
            Config::from_custom_kubeconfig(file, &KubeConfigOptions::default()).await?;
        // HTTPS_PROXY is meant for other hosts, and callers here do their own retrying.
        config.proxy_url = None;
        config.default_retry = false;
        Ok(config.try_into()?)
    }

    fn kubeconfig(&self) -> Value {
        let name = "tidegate-sandbox";
        json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": name,
            "clusters": [{"name": name, "cluster": self.cluster}],
            "users": [{"name": name, "user": self.user}],
            "contexts": [{
                "name": name,
                "context": {"cluster": name, "user": name, "namespace": self.namespace},
            }],
        })
    }
}

pub(super) fn is_loopback(url: &str) -> bool {
    Url::parse(url).is_ok_and(|url| match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        Some(Host::Domain(name)) => name == "localhost",
        None => false,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn attach(cluster: &str) -> Result<Credentials> {
        Credentials::current(&Kubeconfig::from_yaml(&format!(
            "current-context: b
contexts: [{{name: a, context: {{cluster: a, user: a}}}}, {{name: b, context: {{cluster: b, user: b}}}}]
clusters: [{{name: a, cluster: {{server: 'https://127.0.0.1:1'}}}}, {{name: b, cluster: {cluster}}}]
users: [{{name: a, user: {{token: other-secret}}}}, {{name: b, user: {{token: wanted}}}}]"
        ))?)
    }

    #[test]
    fn only_the_current_context_is_copied() {
        for server in [
            "127.0.0.1:6443",
            "127.8.0.1",
            "[::1]:6443",
            "localhost:6443",
        ] {
            let access = attach(&format!("{{server: 'https://{server}'}}")).unwrap();
            let copy = access.kubeconfig().to_string();
            assert!(copy.contains(server) && copy.contains("wanted"), "{copy}");
            assert!(!copy.contains("other-secret"), "{copy}");
        }
    }

    #[test]
    fn a_server_elsewhere_is_refused() {
        for cluster in [
            "{server: 'https://192.0.2.1:6443'}",
            "{server: 'https://localhost.invalid'}",
            "{server: 'https://127.0.0.1@cluster.invalid'}",
            "{server: 'https://127.0.0.1', proxy-url: 'http://proxy.invalid'}",
        ] {
            let error = attach(cluster).err().unwrap().to_string();
            assert!(error.contains("not reached on loopback"), "{error}");
        }
    }
}
