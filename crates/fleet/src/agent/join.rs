//! Getting the agent's credentials: from its Secret, or by registering with a token.

use std::time::Duration;

use anyhow::{Context as _, bail};
use base64::prelude::{BASE64_STANDARD, Engine};
use k8s_openapi::api::core::v1::{Namespace, Secret};
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Client, Config};
use serde_json::{Value, json};
use tidegate_api::fleet::{
    ANSWER_LIFE, ANSWER_NAMESPACE, Cluster, ClusterGroup, ClusterRegistration, ManagerLogin,
    RegistrationSpec,
};
use tidegate_clients::cluster::Objects;
use tidegate_clients::login;
use tidegate_runtime::backoff::Exponential;
use tokio::time::{Instant, sleep};

use super::manager::ManagerClient;
use super::manifests::{BOOTSTRAP, NAME};
use crate::registration::objects::{self, object};
use crate::registration::proof;

pub(crate) const LOCAL_NAMESPACE: &str = "fleet-local";
pub(crate) const LOCAL_CLUSTER: &str = "local";
const RANDOM_KEY: &str = "clientRandom";
/// Longer than a watch may be silent.
const READ_LIMIT: Duration = Duration::from_secs(300);
const POLL: Exponential = Exponential::new(Duration::from_millis(100), Duration::from_secs(15));

/// Connects the manager's own cluster, which needs no registration, and creates its Cluster.
pub(super) async fn local(client: &Client) -> anyhow::Result<ManagerClient> {
    let namespace = object("Namespace", "", LOCAL_NAMESPACE, json!({}));
    objects::ensure(client, &namespace).await?;
    let clusters = Objects::of::<Cluster>(client, LOCAL_NAMESPACE);
    if clusters.get(LOCAL_CLUSTER).await?.is_none() {
        let labels = json!({"name": LOCAL_CLUSTER});
        // A GitRepo that names no target deploys to this group.
        let mut group = json!(ClusterGroup::new("default", Default::default()));
        group["spec"]["selector"] = json!({"matchLabels": labels});
        let groups = Objects::of::<ClusterGroup>(client, LOCAL_NAMESPACE);
        groups.create(&group).await?;
        let mut cluster = json!(Cluster::new(LOCAL_CLUSTER, Default::default()));
        cluster["metadata"]["labels"] = labels;
        clusters.create(&cluster).await?;
    }
    Ok(ManagerClient::new(
        client.clone(),
        LOCAL_NAMESPACE,
        LOCAL_CLUSTER,
    ))
}

/// Connects with the stored credentials, or registers.
///
/// A token is used only while the agent has no credentials that the manager takes.
pub(super) async fn remote(
    client: &Client,
    agent_namespace: &str,
) -> anyhow::Result<ManagerClient> {
    let secrets = Objects::of::<Secret>(client, agent_namespace);
    let has_token = secrets.get(BOOTSTRAP).await?.is_some();
    match login::secret(client, agent_namespace, NAME).await {
        Ok(data) => {
            let manager_login =
                ManagerLogin::read(&data).with_context(|| format!("the Secret {NAME}"))?;
            let manager = manager(&manager_login).await?;
            if !has_token || !manager.is_unauthorized().await {
                return Ok(manager);
            }
        }
        Err(login::Error::Missing(_)) if has_token => {}
        Err(login::Error::Missing(_)) => bail!(
            "the namespace {agent_namespace} has neither the Secret {NAME} nor {BOOTSTRAP}; \
             apply the output of `tidegate agent manifests`"
        ),
        Err(error) => return Err(error.into()),
    }
    let manager_login = register(client, agent_namespace)
        .await
        .context("cannot register")?;
    objects::put(client, &manager_login.secret(agent_namespace, NAME)).await?;
    secrets.delete(BOOTSTRAP, None).await?;
    tracing::info!(cluster = manager_login.cluster_name, "registered");
    manager(&manager_login).await
}

async fn register(client: &Client, agent_namespace: &str) -> anyhow::Result<ManagerLogin> {
    let mut data = login::secret(client, agent_namespace, BOOTSTRAP).await?;
    let manager_login =
        ManagerLogin::read(&data).with_context(|| format!("the Secret {BOOTSTRAP}"))?;
    let client_random = match data.remove(RANDOM_KEY) {
        Some(random) => random,
        // Stored first, so that after a restart the manager knows this for the same agent.
        None => {
            let random = hex::encode(rand::random::<[u8; 32]>());
            let body = json!({"stringData": {RANDOM_KEY: random}});
            objects::put(client, &object("Secret", agent_namespace, BOOTSTRAP, body)).await?;
            random
        }
    };
    let spec = RegistrationSpec {
        client_id: match manager_login.client_id.as_str() {
            "" => system_uid(client).await?,
            given => given.into(),
        },
        client_random,
        cluster_labels: manager_login.labels.clone(),
    };
    let answer = spec.answer_name();
    let name = format!("request-{:016x}", rand::random::<u64>());
    let manager = connect(&manager_login).await?;
    let requests = Objects::of::<ClusterRegistration>(&manager, &manager_login.cluster_namespace);
    let token_proof = proof::of(&manager_login.token, &spec);
    let mut request: Value = json!(ClusterRegistration::new(&name, spec));
    request["metadata"]["annotations"] = json!({proof::ANNOTATION: token_proof});
    let sent = requests.create(&request).await;
    sent.context("the request was not taken; has the token expired?")?;

    let (deadline, mut polls) = (Instant::now() + ANSWER_LIFE, 0);
    while Instant::now() < deadline {
        sleep(POLL.delay(polls)).await;
        polls += 1;
        let mut data = match login::secret(&manager, ANSWER_NAMESPACE, &answer).await {
            Ok(data) => data,
            Err(login::Error::Missing(_)) => continue,
            // The error would name the answer, and its name is its password.
            Err(_) => bail!("cannot read the manager's answer; has the token expired?"),
        };
        let mut take = |key: &str| data.remove(key).unwrap_or_default();
        if take("request") != name {
            continue;
        }
        let refusal = take("refusal");
        anyhow::ensure!(refusal.is_empty(), "{refusal}");
        return Ok(ManagerLogin {
            token: take("token"),
            cluster_name: take("clusterName"),
            ..manager_login
        });
    }
    bail!("the manager gave no answer")
}

async fn system_uid(client: &Client) -> anyhow::Result<String> {
    let system = Objects::of::<Namespace>(client, "")
        .get("kube-system")
        .await?;
    let uid = system.and_then(|namespace| namespace["metadata"]["uid"].as_str().map(String::from));
    uid.context("there is no namespace kube-system to take a clientID from")
}

async fn manager(manager_login: &ManagerLogin) -> anyhow::Result<ManagerClient> {
    let (namespace, name) = (
        &manager_login.cluster_namespace,
        &manager_login.cluster_name,
    );
    Ok(ManagerClient::new(
        connect(manager_login).await?,
        namespace,
        name,
    ))
}

/// Goes through a kubeconfig, so that `HTTPS_PROXY` and `NO_PROXY` are honoured.
async fn connect(manager_login: &ManagerLogin) -> anyhow::Result<Client> {
    let authority = Some(&manager_login.authority).filter(|pem| !pem.is_empty());
    let file = json!({
        "current-context": "manager",
        "contexts": [{"name": "manager", "context": {"cluster": "manager", "user": "agent"}}],
        "users": [{"name": "agent", "user": {"token": manager_login.token}}],
        "clusters": [{"name": "manager", "cluster": {
            "server": manager_login.url,
            "certificate-authority-data": authority.map(|pem| BASE64_STANDARD.encode(pem)),
        }}],
    });
    let file = Kubeconfig::from_yaml(&file.to_string())?;
    let mut config = Config::from_custom_kubeconfig(file, &KubeConfigOptions::default()).await?;
    config.read_timeout = Some(READ_LIMIT);
    Ok(config.try_into()?)
}
