//! Tells which token a request was made with, since the API server does not record that.

use std::collections::BTreeMap;

use kube::{Client, ResourceExt};
use serde_json::Value;
use sha2::{Digest, Sha256};
use tidegate_api::fleet::{
    ClusterRegistration, ClusterRegistrationToken, ManagerLogin, RegistrationSpec,
};
use tidegate_clients::cluster::Objects;
use tidegate_clients::login;

/// An annotation on a request. Its value is [`of`].
pub(crate) const ANNOTATION: &str = "tidegate.io/token-proof";

/// What only a holder of `bearer` can work out, and only for this agent.
pub(crate) fn of(bearer: &str, request: &RegistrationSpec) -> String {
    hex::encode(Sha256::digest(format!(
        "{}:{bearer}",
        request.answer_name()
    )))
}

/// The labels of the token that the request was made with. `None` if it proves no token, unless no
/// token has labels, so that it makes no difference.
pub(super) async fn token_labels(
    client: &Client,
    request: &ClusterRegistration,
) -> anyhow::Result<Option<BTreeMap<String, String>>> {
    let namespace = request.namespace().unwrap_or_default();
    let tokens = Objects::of::<ClusterRegistrationToken>(client, &namespace);
    let tokens: Vec<ClusterRegistrationToken> =
        tidegate_api::decode(Value::from(tokens.list("").await?))?;
    for token in &tokens {
        let secret = match login::secret(client, &namespace, &token.name_any()).await {
            Err(login::Error::Missing(_)) => continue,
            other => other?,
        };
        let proof = ManagerLogin::read(&secret).map(|login| of(&login.token, &request.spec));
        if proof.is_ok_and(|proof| request.annotations().get(ANNOTATION) == Some(&proof)) {
            return Ok(Some(token.labels().clone()));
        }
    }
    let are_alike = tokens.iter().all(|token| token.labels().is_empty());
    Ok(are_alike.then(BTreeMap::new))
}
