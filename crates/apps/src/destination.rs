//! The cluster that an App writes to, with the rights that it has there.

use std::time::Duration;

use jiff::Timestamp;
use kube::ResourceExt;
use kube::api::{ApiResource, GroupVersionKind};
use serde_json::{Value, json};

use super::error::{Reason, SyncError};
use super::source::digest;
use tidegate_api::wardn::App;
use tidegate_api::{ObjectKey, keys};
use tidegate_clients::cluster::{self, Objects};
use tidegate_clients::login;
use tidegate_controller::Context;
use tidegate_delivery::engine::{Cluster, Owner};
use tidegate_policy::User;

const TIME_LIMIT: Duration = Duration::from_secs(45);
const RESTARTED_AT: &str = "kubectl.kubernetes.io/restartedAt";

/// Connects to the App's destination.
/// `known` is what the last call gave, and is used again unless the kubeconfig has changed.
pub(crate) async fn connect(
    context: &Context,
    app: &App,
    known: Option<Cluster>,
) -> Result<Cluster, SyncError> {
    let failed = |error: cluster::Error| {
        let is_transient = matches!(error, cluster::Error::Secret(login::Error::Unreadable(..)));
        SyncError::new(Reason::DestinationFailed, error, is_transient)
    };
    let (namespace, secret) = (
        app.namespace().unwrap_or_default(),
        &app.spec.destination.cluster,
    );
    let user = cluster::deployer_name(&namespace, app.annotations());
    let author = User::author_of(app.annotations()).map(|author| author.name);
    if secret.is_empty() {
        return Ok(Cluster {
            client: cluster::deployer(&context.client, &namespace, app.annotations())
                .map_err(failed)?,
            id: user.clone(),
            user: Some(User::new(user, Vec::new())),
            author,
            is_remote: false,
        });
    }
    // The gates take `user` on trust, so an annotation may not choose it for another cluster.
    let user = cluster::deployer_name(&namespace, &Default::default());
    let text = cluster::kubeconfig(&context.client, &namespace, secret).await;
    let text = text.map_err(failed)?;
    let id = digest(&json!([namespace, text]));
    match known.filter(|cluster| cluster.id == id) {
        Some(cluster) => Ok(Cluster { author, ..cluster }),
        None => Ok(Cluster {
            client: cluster::from_kubeconfig(&context.outbound, &text).map_err(failed)?,
            id,
            user: Some(User::new(user, Vec::new())),
            author,
            is_remote: true,
        }),
    }
}

/// The owner's own workloads that `kubectl rollout restart` could restart.
pub(crate) fn restartable(owner: &Owner, live: Vec<(ObjectKey, Option<Value>)>) -> Vec<ObjectKey> {
    let mark = owner.to_string();
    let is_wanted = |(key, live): &(ObjectKey, Option<Value>)| {
        key.group() == "apps"
            && matches!(
                key.kind.as_str(),
                "Deployment" | "StatefulSet" | "DaemonSet"
            )
            && (live.as_ref())
                .is_some_and(|live| live["metadata"]["annotations"][keys::OWNER] == mark)
    };
    live.into_iter()
        .filter(is_wanted)
        .map(|object| object.0)
        .collect()
}

/// Does what `kubectl rollout restart` does. Doing it again with the same `at` restarts nothing.
pub(crate) async fn restart(
    cluster: &Cluster,
    key: &ObjectKey,
    at: Timestamp,
) -> Result<(), SyncError> {
    let resource = ApiResource::from_gvk(&GroupVersionKind::gvk("apps", "v1", &key.kind));
    let patch = json!({"spec": {"template": {"metadata": {"annotations": {RESTARTED_AT: at}}}}});
    let objects = Objects::new(&cluster.client, &resource, &key.namespace);
    let (cause, is_transient) =
        match cluster::within(TIME_LIMIT, objects.merge(&key.name, &patch)).await {
            Ok(_) => return Ok(()),
            Err(kube::Error::Api(status)) => (status.message.clone(), status.code >= 500),
            Err(error) => (error.to_string(), true),
        };
    Err(SyncError::new(
        Reason::SyncFailed,
        format!("{key}: {cause}"),
        is_transient,
    ))
}
