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
use super::proof;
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
    #[error("the request does not show which token it was made with; upgrade the agent")]
    UnknownToken,
    #[error("the label {0} is not on the token, which alone gives a new Cluster its labels")]
    Label(String),
    #[error(
        "the Cluster {cluster} {state}; to admit a new agent, run \
         `kubectl -n {namespace} delete --ignore-not-found serviceaccount,rolebinding {NAME}` on the manager"
    )]
    Closed {
        cluster: String,
        state: &'static str,
        namespace: String,
    },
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
    let cluster = match find_or_create(registrar, request).await? {
        Ok(cluster) => cluster,
        Err(refusal) => return Ok(Err(refusal)),
    };
    *cluster_name = cluster.name_any();
    if cluster.spec.client_id != request.spec.client_id {
        return Ok(Err(Refusal::OtherClientId(cluster.name_any())));
    }
    if !cluster.spec.kube_config_secret.is_empty() {
        return Ok(Err(Refusal::Imported(cluster.name_any())));
    }
    let namespace = cluster::namespace(client, &cluster).await?;
    let namespace = namespace.context("the Cluster's last namespace is still being deleted")?;
    let closed = |state| Refusal::Closed {
        cluster: cluster.name_any(),
        state,
        namespace: text(&namespace["metadata"]["name"]).into(),
    };
    if credentials::is_revoked(client, &cluster).await? {
        return Ok(Err(closed("was revoked")));
    }
    let fingerprint = request.spec.fingerprint();
    let annotations = json!({
        FINGERPRINT: fingerprint,
        REQUEST: request.name_any(),
        REQUEST_NAMESPACE: request.namespace(),
    });
    let account = credentials::account(client, &cluster, annotations).await?;
    if account["metadata"]["annotations"][FINGERPRINT] != fingerprint {
        return Ok(Err(closed("is registered to another agent")));
    }
    Ok(Ok(credentials::issue(
        client, &cluster, &namespace, &account,
    )
    .await?))
}

async fn find_or_create(
    registrar: &Registrar,
    request: &ClusterRegistration,
) -> anyhow::Result<Result<Cluster, Refusal>> {
    let (namespace, spec) = (request.namespace().unwrap_or_default(), &request.spec);
    let known = registrar
        .manager
        .clusters
        .indexed(&namespace, &spec.client_id);
    if let Some(cluster) = known.first() {
        return Ok(Ok(Cluster::clone(cluster)));
    }
    let Some(labels) = proof::token_labels(&registrar.context.client, request).await? else {
        return Ok(Err(Refusal::UnknownToken));
    };
    // Dropping a label would put the cluster in another environment than its owner expects.
    let mut asked = spec.permitted_labels().into_iter();
    if let Some((key, value)) =
        asked.find(|(key, value)| labels.get(*key).map(String::as_str) != Some(*value))
    {
        return Ok(Err(Refusal::Label(format!("{key}={value}"))));
    }
    let name = spec.new_cluster_name();
    let cluster_spec = ClusterSpec {
        client_id: spec.client_id.clone(),
        ..ClusterSpec::default()
    };
    let mut cluster = json!(Cluster::new(&name, cluster_spec));
    cluster["metadata"]["labels"] = json!(labels);
    let clusters = Objects::of::<Cluster>(&registrar.context.client, &namespace);
    let stored = match clusters.create(&cluster).await? {
        Some(created) => created,
        None => clusters
            .get(&name)
            .await?
            .context("the Cluster came and went")?,
    };
    Ok(Ok(parse(&stored)?))
}
