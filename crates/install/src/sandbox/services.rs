//! Tidegate's own processes.

use std::collections::BTreeMap;
use std::net::SocketAddr;

use anyhow::{Context, Result};
use k8s_openapi::api::authentication::v1::{TokenRequest, TokenRequestSpec};
use k8s_openapi::api::core::v1::ServiceAccount;
use kube::api::PostParams;
use kube::{Api, Client};

use super::access::Credentials;
use super::folder::SOCKET;
use super::processes::Launch;
use super::state::Sandbox;
use crate::names::{CONTROLLER, WEBHOOK};
use crate::values::Values;

const TOKEN_SECONDS: i64 = 365 * 24 * 3600;

/// Variables that would point a process away from the sandbox's cluster, or to a second one.
const UNSET_VARIABLES: [&str; 10] = [
    "TIDEGATE_AGENT_NAMESPACE",
    "TIDEGATE_POLICIES",
    "TIDEGATE_KUBECONFIG",
    "TIDEGATE_CONTEXT",
    "TIDEGATE_LEASE_NAMESPACE",
    "KUBERNETES_SERVICE_HOST",
    "HTTPS_PROXY",
    "https_proxy",
    "HTTP_PROXY",
    "http_proxy",
];

/// The settings that must agree with the manifests. The rest are left to `TIDEGATE_*` variables.
const INSTALLED_SETTINGS: [&str; 6] = [
    "--enable=",
    "--exempt-namespaces=",
    "--policy-namespaces=",
    "--exempt-users=",
    "--reserved-namespaces=",
    "--extra-kinds=",
];

impl Sandbox {
    /// Starts the processes, and returns the webhook's address once all of them are ready.
    pub(super) async fn start_services(
        &mut self,
        admin: &Credentials,
        client: &Client,
        values: &Values,
    ) -> Result<SocketAddr> {
        let agents = values.local_agents(self.modules);
        let accounts = agents.iter().map(|agent| agent.name);
        for account in accounts.chain([WEBHOOK, CONTROLLER]) {
            let token = token(client, &values.namespace, account).await?;
            admin
                .with_token(&token, &values.namespace)
                .save(&self.folder, &kubeconfig(account))?;
        }
        let mut settings = values.settings();
        settings.retain(|flag| INSTALLED_SETTINGS.iter().any(|name| flag.starts_with(name)));
        self.authority.issue(&self.folder, "tls/tls")?;
        let webhook = self.ports.free()?;

        let evaluator_flags = vec![
            format!("--listen=unix:{SOCKET}"),
            "--allow-loopback".into(),
            "--shutdown-delay=0s".into(),
        ];
        let webhook_flags = vec![
            format!("--listen={webhook}"),
            format!("--evaluator=unix:{SOCKET}"),
            "--tls-dir=tls".into(),
            "--shutdown-delay=0s".into(),
        ];
        let controller_flags = vec!["--allow-loopback".to_owned()];

        let mut started = Vec::new();
        for (name, account, flags) in [
            (
                "evaluator",
                WEBHOOK,
                [evaluator_flags, settings.clone()].concat(),
            ),
            ("webhook", WEBHOOK, webhook_flags),
            (
                "controller",
                CONTROLLER,
                [controller_flags, settings].concat(),
            ),
        ] {
            started.push((name, self.start_service(name, account, flags)?));
        }
        // Nothing waits for the agent: deploys are gated without it.
        for agent in &agents {
            self.start_service("agent", agent.name, vec!["--local".into()])?;
        }
        let http = reqwest::Client::builder()
            .no_proxy()
            .tls_certs_only([])
            .build()?;
        for (name, address) in started {
            let ready = async || {
                let response = http.get(format!("http://{address}/readyz")).send().await?;
                anyhow::ensure!(response.status().is_success(), response.text().await?);
                Ok(())
            };
            self.processes.until(&format!("the {name}"), ready).await?;
        }
        Ok(webhook)
    }

    /// Starts one process, and returns the address of its health and metrics routes.
    fn start_service(
        &mut self,
        name: &'static str,
        account: &str,
        flags: Vec<String>,
    ) -> Result<SocketAddr> {
        let admin = self.ports.free()?;
        // Inherited anyway, but a record that lists them can start the same process again.
        let mut env: BTreeMap<_, _> = std::env::vars_os()
            .filter_map(|(name, value)| {
                Some((name.into_string().ok()?, Some(value.into_string().ok()?)))
            })
            .filter(|(name, _)| name.starts_with("TIDEGATE_"))
            .collect();
        env.extend(UNSET_VARIABLES.map(|name| (name.into(), None)));
        let kubeconfig = self.folder.path().join(kubeconfig(account));
        env.insert("KUBECONFIG".into(), Some(kubeconfig.display().to_string()));
        let launch = Launch {
            program: std::env::current_exe()?,
            args: [vec![name.into(), format!("--admin-listen={admin}")], flags].concat(),
            env,
            admin: Some(admin),
        };
        self.processes.start(name, &launch)?;
        Ok(admin)
    }
}

fn kubeconfig(account: &str) -> String {
    format!("credentials/{account}.kubeconfig")
}

async fn token(client: &Client, namespace: &str, account: &str) -> Result<String> {
    let request = TokenRequest {
        spec: TokenRequestSpec {
            expiration_seconds: Some(TOKEN_SECONDS),
            ..TokenRequestSpec::default()
        },
        ..TokenRequest::default()
    };
    let answer = Api::<ServiceAccount>::namespaced(client.clone(), namespace)
        .create_token_request(account, &PostParams::default(), &request)
        .await
        .with_context(|| format!("cannot get a token for {account}"))?;
    Ok(answer
        .status
        .context("the API server issued no token")?
        .token)
}
