//! Answers a ClusterRegistration, once.

use std::sync::Arc;

use anyhow::Context as _;
use kube::ResourceExt;
use serde_json::json;
use tidegate_api::fleet::{
    ANSWER_LIFE, ANSWER_NAMESPACE, Cluster, ClusterRegistration, ClusterSpec, RegistrationStatus,
};
use tidegate_api::json::text;
use tidegate_api::{Invalid, Shape, parse};
use tidegate_clients::cluster::Objects;
use tidegate_controller::{self as controller, Action, status};

use super::cluster;
use super::credentials::{self, FINGERPRINT};
use super::objects::{self, object};
use super::registrar::Registrar;
use crate::agent::manifests::NAME;

/// An annotation on an account or an answer: the request that it was made for.
const REQUEST: &str = "fleet.cattle.io/cluster-registration";
const REQUEST_NAMESPACE: &str = "fleet.cattle.io/cluster-registration-namespace";

/// Why an agent gets no credentials.
#[derive(Debug, thiserror::Error)]
enum Refusal {
    #[error(transparent)]
    Invalid(Invalid),
    #[error("the Cluster {0} has another clientID")]
    OtherClientId(String),
    #[error("the Cluster {0} has a kubeConfigSecret, so the manager installs its agent")]
    Imported(String),
    #[error(
        "the Cluster {cluster} is registered to another agent; to replace that one, run \
         `kubectl -n {namespace} delete serviceaccount {NAME}` on the manager"
    )]
    OtherAgent { cluster: String, namespace: String },
}

pub(super) async fn reconcile(
    request: Arc<ClusterRegistration>,
    registrar: Arc<Registrar>,
) -> anyhow::Result<Action> {
    let context = &registrar.context;
    let (client, name) = (&context.client, request.name_any());
    let mut answer = object(
        "Secret",
        ANSWER_NAMESPACE,
        &request.spec.answer_name(),
        json!({}),
    );
    // The errors of these calls would name the answer, and its name is its password.
    let unwritten = |_| anyhow::anyhow!("cannot keep an answer in {ANSWER_NAMESPACE}");
    let created = request
        .creation_timestamp()
        .map_or_else(controller::now, |time| time.0);
    let left = controller::until(created.checked_add(ANSWER_LIFE)?);
    if left.is_zero() {
        let stored = objects::find(client, &answer).await.map_err(unwritten)?;
        if let Some(stored) =
            stored.filter(|stored| stored["metadata"]["annotations"][REQUEST] == name)
        {
            objects::delete(client, &stored).await.map_err(unwritten)?;
        }
        let requests =
            Objects::of::<ClusterRegistration>(client, &request.namespace().unwrap_or_default());
        requests.delete(&name, request.uid()).await?;
        return Ok(Action::await_change());
    }
    // A refusal stands, or it would turn into a takeover when the Cluster's agent is revoked.
    if request.status.is_some() {
        return Ok(controller::requeue(left));
    }

    let mut verdict = RegistrationStatus::default();
    let token = decide(&registrar, &request, &mut verdict.cluster_name).await?;
    verdict.granted = token.is_ok();
    verdict.refusal = token
        .as_ref()
        .err()
        .map(Refusal::to_string)
        .unwrap_or_default();
    answer["metadata"]["annotations"] = json!({REQUEST: name});
    answer["stringData"] = json!({
        "request": name,
        "clusterName": verdict.cluster_name,
        "token": token.unwrap_or_default(),
        "refusal": verdict.refusal,
    });
    let answers_namespace = object("Namespace", "", ANSWER_NAMESPACE, json!({}));
    objects::ensure(client, &answers_namespace).await?;
    objects::delete(client, &answer).await.map_err(unwritten)?;
    objects::ensure(client, &answer).await.map_err(unwritten)?;
    status::write(client, &*request, &verdict).await?;
    if !verdict.granted {
        let about = kube::Resource::object_ref(&*request, &());
        let refusal = &verdict.refusal;
        context.events.warning(&about, "Refused", refusal).await;
    }
    Ok(controller::requeue(left))
}

/// The agent's token, or why it gets none.
async fn decide(
    registrar: &Registrar,
    request: &ClusterRegistration,
    cluster_name: &mut String,
) -> anyhow::Result<Result<String, Refusal>> {
    let client = &registrar.context.client;
    if let Err(invalid) = request.check() {
        return Ok(Err(Refusal::Invalid(invalid)));
    }
    let cluster = find_or_create(registrar, request).await?;
    *cluster_name = cluster.name_any();
    if cluster.spec.client_id != request.spec.client_id {
        return Ok(Err(Refusal::OtherClientId(cluster.name_any())));
    }
    if !cluster.spec.kube_config_secret.is_empty() {
        return Ok(Err(Refusal::Imported(cluster.name_any())));
    }
    let namespace = cluster::namespace(client, &cluster).await?;
    let namespace = namespace.context("the Cluster's last namespace is still being deleted")?;
    let fingerprint = request.spec.fingerprint();
    let annotations = json!({
        FINGERPRINT: fingerprint,
        REQUEST: request.name_any(),
        REQUEST_NAMESPACE: request.namespace(),
    });
    let account = credentials::account(client, &cluster, annotations).await?;
    if account["metadata"]["annotations"][FINGERPRINT] != fingerprint {
        return Ok(Err(Refusal::OtherAgent {
            cluster: cluster.name_any(),
            namespace: text(&namespace["metadata"]["name"]).into(),
        }));
    }
    Ok(Ok(credentials::issue(
        client, &cluster, &namespace, &account,
    )
    .await?))
}

async fn find_or_create(
    registrar: &Registrar,
    request: &ClusterRegistration,
) -> anyhow::Result<Cluster> {
    let (namespace, spec) = (request.namespace().unwrap_or_default(), &request.spec);
    let known = registrar
        .manager
        .clusters
        .indexed(&namespace, &spec.client_id);
    if let Some(cluster) = known.first() {
        return Ok(Cluster::clone(cluster));
    }
    let name = spec.new_cluster_name();
    let cluster_spec = ClusterSpec {
        client_id: spec.client_id.clone(),
        ..ClusterSpec::default()
    };
    let mut cluster = json!(Cluster::new(&name, cluster_spec));
    cluster["metadata"]["labels"] = json!(spec.permitted_labels());
    let clusters = Objects::of::<Cluster>(&registrar.context.client, &namespace);
    let stored = match clusters.create(&cluster).await? {
        Some(created) => created,
        None => clusters
            .get(&name)
            .await?
            .context("the Cluster came and went")?,
    };
    Ok(parse(&stored)?)
}
