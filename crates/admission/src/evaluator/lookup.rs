//! The questions that admission may have to put to the API server.

use std::time::Duration;

use k8s_openapi::api::authentication::v1::UserInfo;
use k8s_openapi::api::authorization::v1::{
    ResourceAttributes, SubjectAccessReview, SubjectAccessReviewSpec,
};
use k8s_openapi::api::core::v1::Namespace;
use kube::api::{ApiResource, DynamicObject, PostParams};
use kube::{Api, Client};
use tokio::sync::Semaphore;

use super::{Cause, Failure};
use tidegate_api::{keys, names};
use tidegate_policy::release::Request;
use tidegate_policy::{Fact, FactKind, Snapshot};

const TIME_LIMIT: Duration = Duration::from_secs(5);
/// A flood of reviews must not become a flood of requests.
const MAX_AT_ONCE: usize = 16;

pub struct Cluster {
    client: Client,
    turns: Semaphore,
}

/// A write that stands only if its author may `assign` the Namespace.
pub struct Assignment {
    user: UserInfo,
    namespace: String,
    /// The message if they may not.
    pub denial: String,
}

impl Assignment {
    pub fn new(request: &Request, denial: String) -> serde_json::Result<Self> {
        Ok(Self {
            user: serde_json::from_value(serde_json::to_value(request.raw.get("userInfo"))?)?,
            namespace: request.name.to_owned(),
            denial,
        })
    }
}

impl Cluster {
    pub fn new(client: Client) -> Self {
        Self {
            client,
            turns: Semaphore::new(MAX_AT_ONCE),
        }
    }

    /// Reads a Namespace so new that the watch has not shown it.
    pub async fn namespace(&self, name: &str, snapshot: &Snapshot) -> Result<Fact, Failure> {
        if !names::is_dns_label(name) {
            return Err(Cause::Malformed.because(format_args!("{name:?} cannot name a Namespace")));
        }
        let read = async {
            let namespace = Api::<Namespace>::all(self.client.clone()).get(name).await?;
            let object = serde_json::to_value(namespace)?;
            Ok(Fact::new(
                FactKind::Namespace,
                &object,
                snapshot.settings(),
            )?)
        };
        self.ask(&format!("read the Namespace {name}"), read).await
    }

    /// Null if there is no such object.
    pub async fn object(
        &self,
        kind: &ApiResource,
        namespace: &str,
        name: &str,
    ) -> Result<serde_json::Value, Failure> {
        if !names::is_dns_label(namespace) || !names::is_dns_subdomain(name) {
            return Ok(serde_json::Value::Null);
        }
        let read = async {
            let api = Api::<DynamicObject>::namespaced_with(self.client.clone(), namespace, kind);
            Ok(serde_json::to_value(api.get_opt(name).await?)?)
        };
        self.ask(&format!("read the {} {name}", kind.kind), read)
            .await
    }

    /// The denial, unless the user has the verb. It is asked at cluster scope,
    /// so that a tenant who holds `*` inside the namespace does not.
    pub async fn review(&self, assignment: Assignment) -> Result<Option<String>, Failure> {
        let user = assignment.user;
        let review = SubjectAccessReview {
            spec: SubjectAccessReviewSpec {
                user: user.username,
                uid: user.uid,
                groups: user.groups,
                extra: user.extra,
                resource_attributes: Some(ResourceAttributes {
                    verb: Some(keys::ASSIGN_VERB.to_owned()),
                    resource: Some("namespaces".to_owned()),
                    name: Some(assignment.namespace),
                    ..ResourceAttributes::default()
                }),
                non_resource_attributes: None,
            },
            ..SubjectAccessReview::default()
        };
        let create = async {
            let reviews = Api::all(self.client.clone());
            let reviewed = reviews.create(&PostParams::default(), &review).await?;
            Ok(reviewed.status.is_some_and(|status| status.allowed))
        };
        let allowed = self.ask("check the user's access", create).await?;
        Ok((!allowed).then_some(assignment.denial))
    }

    async fn ask<T>(
        &self,
        what: &str,
        question: impl Future<Output = anyhow::Result<T>>,
    ) -> Result<T, Failure> {
        let in_turn = async {
            let _turn = self.turns.acquire().await?;
            question.await
        };
        let reason = match tokio::time::timeout(TIME_LIMIT, in_turn).await {
            Ok(Ok(answer)) => return Ok(answer),
            Ok(Err(error)) => match error.downcast_ref() {
                Some(kube::Error::Api(status)) => status.message.clone(),
                _ => error.to_string(),
            },
            Err(_) => format!("the API server did not answer within {TIME_LIMIT:?}"),
        };
        Err(Cause::Lookup.because(format_args!("cannot {what}: {reason}")))
    }
}
