//! Manager-initiated registration: installs the agent through the Cluster's kubeconfig.
//!
//! The agent is handed its own credentials, so no token that could register others leaves here.

use std::time::{Duration, Instant};

use anyhow::{Context as _, ensure};
use kube::ResourceExt;
use serde_json::{Value, json};
use tidegate_api::failure;
use tidegate_api::fleet::{Cluster, ManagerLogin};
use tidegate_clients::cluster::remote;
use tidegate_clients::program::one_line;
use tidegate_controller as controller;
use tidegate_controller::status::{self, Finding};
use tidegate_runtime::backoff::Exponential;

use super::registrar::{Attempt, Registrar};
use super::{credentials, objects};
use crate::agent::manifests;

const CONDITION: &str = "Imported";
/// The wait after a success, when the same objects are written again to undo any damage.
const REPAIR: Duration = Duration::from_hours(1);
const RETRY: Exponential = Exponential::new(Duration::from_secs(2), Duration::from_mins(5));
const TIME_LIMIT: Duration = Duration::from_secs(20);

/// Returns when to look again, if the Cluster is one to import.
pub(super) async fn reconcile(
    registrar: &Registrar,
    cluster: &Cluster,
    namespace: &Value,
) -> anyhow::Result<Option<Duration>> {
    let (client, generation) = (&registrar.context.client, cluster.metadata.generation);
    let mut wanted = cluster.status.clone().unwrap_or_default();
    if cluster.spec.kube_config_secret.is_empty() {
        if wanted
            .conditions
            .iter()
            .any(|condition| condition.type_ == CONDITION)
        {
            wanted
                .conditions
                .retain(|condition| condition.type_ != CONDITION);
            status::write(client, cluster, &wanted).await?;
        }
        return Ok(None);
    }
    let uid = cluster.uid().unwrap_or_default();
    let last = registrar.imports.lock().get(&uid).cloned();
    let attempt = match last.filter(|attempt| attempt.generation == generation) {
        Some(last) if last.at.elapsed() < last.wait => last,
        last => {
            let outcome = tokio::time::timeout(TIME_LIMIT, install(registrar, cluster, namespace));
            let outcome = outcome
                .await
                .context("the cluster does not answer")
                .flatten();
            let failure = outcome.err().map(|error| one_line(&failure::chain(&error)));
            let earlier = last.map_or(0, |last| last.failures);
            let (wait, failures) = match failure {
                None => (REPAIR, 0),
                Some(_) => (RETRY.delay(earlier), earlier.saturating_add(1)),
            };
            let attempt = Attempt {
                generation,
                at: Instant::now(),
                wait,
                failures,
                failure,
            };
            let mut attempts = registrar.imports.lock();
            attempts.retain(|_, attempt| attempt.at.elapsed() < REPAIR * 2);
            attempts.insert(uid, attempt.clone());
            attempt
        }
    };
    let finding = Finding {
        type_: CONDITION,
        holds: Some(attempt.failure.is_none()),
        reason: attempt
            .failure
            .as_ref()
            .map_or("AgentInstalled", |_| "Failed"),
        message: attempt.failure.as_deref().unwrap_or_default(),
    };
    status::set_condition(
        &mut wanted.conditions,
        &finding,
        generation,
        controller::now(),
    );
    status::write(client, cluster, &wanted).await?;
    Ok(Some(attempt.wait.saturating_sub(attempt.at.elapsed())))
}

async fn install(
    registrar: &Registrar,
    cluster: &Cluster,
    namespace: &Value,
) -> anyhow::Result<()> {
    let (context, spec) = (&registrar.context, &cluster.spec);
    let (client, cluster_namespace) = (&context.client, cluster.namespace().unwrap_or_default());
    ensure!(
        ["", &cluster_namespace].contains(&spec.kube_config_secret_namespace.as_str()),
        "spec.kubeConfigSecretNamespace: the Secret must be in the Cluster's own namespace"
    );
    let downstream = remote(
        client,
        &context.outbound,
        &cluster_namespace,
        &spec.kube_config_secret,
    )
    .await?;
    let account = credentials::account(client, cluster, json!({})).await?;
    let token = credentials::issue(client, cluster, namespace, &account).await?;
    let manager_login = ManagerLogin {
        cluster_name: cluster.name_any(),
        ..registrar.manager_login(&cluster_namespace, token).await?
    };
    let agent_namespace = match spec.agent_namespace.as_str() {
        "" => manifests::DEFAULT_NAMESPACE,
        given => given,
    };
    let (image, generation) = (
        &registrar.options.agent_image,
        spec.redeploy_agent_generation,
    );
    for object in manifests::downstream(agent_namespace, image, &manager_login, generation) {
        objects::put(&downstream, &object).await?;
    }
    Ok(())
}
