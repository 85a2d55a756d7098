//! A ClusterRegistrationToken is a ServiceAccount that may ask to join and read the answer.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, ensure};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::ServiceAccount;
use kube::api::PostParams;
use kube::core::Request;
use kube::{Client, Resource, ResourceExt};
use serde_json::{Value, json};
use tidegate_api::ObjectKey;
use tidegate_api::fleet::{
    ANSWER_NAMESPACE, ANSWER_ROLE, ClusterRegistrationToken, ManagerLogin, REQUEST_ROLE,
    TokenStatus,
};
use tidegate_clients::cluster::Objects;
use tidegate_controller::{self as controller, Action, status};

use super::objects::{self, binding, object, owned, subject};
use super::registrar::Registrar;

/// The lifetimes, in seconds, that the API server will give a token.
const LIFETIMES: std::ops::RangeInclusive<u64> = 600..=1 << 32;
const RECHECK: Duration = Duration::from_hours(1);

pub(super) async fn reconcile(
    token: Arc<ClusterRegistrationToken>,
    registrar: Arc<Registrar>,
) -> anyhow::Result<Action> {
    let client = &registrar.context.client;
    let (namespace, name) = (token.namespace().unwrap_or_default(), token.name_any());
    let created = token
        .creation_timestamp()
        .map_or_else(controller::now, |time| time.0);
    let promised = token.spec.lifetime()?.map(|life| created.checked_add(life));
    let recorded = token.status.as_ref().and_then(|status| status.expires);
    let mut expires = promised.transpose()?.into_iter().chain(recorded).min();

    let owner = json!(*token);
    let account = format!("tidegate-token-{}", token.uid().unwrap_or_default());
    let account = object("ServiceAccount", &namespace, &account, json!({}));
    if expires.is_some_and(|at| at <= Timestamp::now()) {
        objects::delete(client, &account).await?;
        let tokens = Objects::of::<ClusterRegistrationToken>(client, &namespace);
        tokens.delete(&name, token.uid()).await?;
        return Ok(Action::await_change());
    }

    let account = objects::ensure(client, &owned(account, &owner)).await?;
    grant(client, &account).await?;
    match objects::find(client, &ManagerLogin::default().secret(&namespace, &name)).await? {
        Some(stored) => ensure!(
            stored["metadata"]["ownerReferences"][0]["uid"] == owner["metadata"]["uid"],
            "the Secret {name} is not this token's; delete it, or give the token another name"
        ),
        None => {
            let bearer = match &mut expires {
                Some(expires) => expiring_token(client, &account, expires).await?,
                None => objects::lasting_token(client, &account).await?,
            };
            let secret = registrar.manager_login(&namespace, bearer).await?;
            objects::ensure(client, &owned(secret.secret(&namespace, &name), &owner)).await?;
        }
    }
    let wanted = TokenStatus {
        expires,
        secret_name: name,
    };
    status::write(client, &*token, &wanted).await?;
    let left = expires.map_or(RECHECK, controller::until);
    Ok(controller::requeue(left.min(RECHECK)))
}

async fn grant(client: &Client, account: &Value) -> anyhow::Result<()> {
    let ObjectKey {
        namespace, name, ..
    } = ObjectKey::of(account);
    let asks = binding("ClusterRole", REQUEST_ROLE, &subject(account));
    // An owner cannot be in another namespace, so all of a namespace's tokens share this binding.
    let accounts = json!({"kind": "Group", "name": format!("system:serviceaccounts:{namespace}")});
    let reads = binding("ClusterRole", ANSWER_ROLE, &accounts);
    let shared = format!("{ANSWER_ROLE}-{namespace}");
    for wanted in [
        owned(object("RoleBinding", &namespace, &name, asks), account),
        object("Namespace", "", ANSWER_NAMESPACE, json!({})),
        object("RoleBinding", ANSWER_NAMESPACE, &shared, reads),
    ] {
        objects::ensure(client, &wanted).await?;
    }
    Ok(())
}

/// A token that the API server itself stops taking. `expires` is brought forward if the server
/// allows no such life.
async fn expiring_token(
    client: &Client,
    account: &Value,
    expires: &mut Timestamp,
) -> anyhow::Result<String> {
    let key = ObjectKey::of(account);
    let seconds =
        (controller::until(*expires).as_secs() + 2).clamp(*LIFETIMES.start(), *LIFETIMES.end());
    let body = json!({"spec": {"expirationSeconds": seconds}}).to_string();
    let request = Request::new(ServiceAccount::url_path(&(), Some(&key.namespace)))
        .create_subresource("token", &key.name, &PostParams::default(), body.into())?;
    let answer: Value = client.request(request).await?;
    let text = |field| {
        let value = answer["status"][field].as_str();
        value.context("the API server issued no token")
    };
    *expires = (*expires).min(text("expirationTimestamp")?.parse()?);
    Ok(text("token")?.into())
}
