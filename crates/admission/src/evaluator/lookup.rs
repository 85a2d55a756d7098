//! The requests that admission may have to make to the API server.

use std::collections::BTreeSet;
use std::time::Duration;

use k8s_openapi::api::authentication::v1::UserInfo;
use k8s_openapi::api::authorization::v1::{
    ResourceAttributes, SubjectAccessReview, SubjectAccessReviewSpec,
};
use k8s_openapi::api::core::v1::Namespace;
use kube::api::{ApiResource, DynamicObject, ListParams, PostParams};
use kube::core::GroupVersion;
use kube::discovery::{self, Scope};
use kube::{Api, Client};
use tokio::sync::Semaphore;

use super::error::{Cause, Error};
use tidegate_api::failure::api_message;
use tidegate_api::kindling::{CIRunnerPool, PoolSpec};
use tidegate_api::{Invalid, names};
use tidegate_policy::release::Request;
use tidegate_policy::{AccessCheck, Fact, FactKind, Permission, Snapshot};
use tidegate_runtime::facts::{FetchError, SnapshotStore};

const TIME_LIMIT: Duration = Duration::from_secs(5);
/// A flood of reviews must not become a flood of requests.
const MAX_AT_ONCE: usize = 16;

#[derive(Debug, thiserror::Error)]
enum LookupError {
    #[error("{}", api_message(.0))]
    Api(#[from] kube::Error),
    #[error("the API server did not answer within {TIME_LIMIT:?}")]
    Timeout,
    #[error(transparent)]
    Json(#[from] serde_json::Error),
    #[error(transparent)]
    Invalid(#[from] Invalid),
    #[error(transparent)]
    Fetch(#[from] FetchError),
}

pub(super) struct Cluster<'a> {
    client: Client,
    permits: &'a Permits,
}

/// Shared by all look-ups.
pub(super) struct Permits(Semaphore);

impl Default for Permits {
    fn default() -> Self {
        Self(Semaphore::new(MAX_AT_ONCE))
    }
}

/// A write that stands only if its sender passes access checks.
pub(super) struct AccessReview {
    sender: UserInfo,
    pub checks: Vec<AccessCheck>,
}

impl AccessReview {
    /// `request` is as the API server sent it. A delivery has the rights of the account that
    /// applies it, whoever gates see as its author.
    pub(super) fn new(request: &Request, checks: Vec<AccessCheck>) -> serde_json::Result<Self> {
        Ok(Self {
            sender: serde_json::from_value(serde_json::to_value(request.raw.get("userInfo"))?)?,
            checks,
        })
    }
}

impl<'a> Cluster<'a> {
    /// `None` when the facts come from files.
    pub(super) fn of(snapshots: &SnapshotStore, permits: &'a Permits) -> Option<Self> {
        let client = snapshots.client()?;
        Some(Self { client, permits })
    }

    /// A copy of `snapshot` with any gate so new that the watch has not shown it.
    pub(super) async fn with_all_gates(
        &self,
        snapshots: &SnapshotStore,
        snapshot: &Snapshot,
    ) -> Result<Snapshot, Error> {
        let list = async { Ok(snapshots.relisted(snapshot, FactKind::Gate).await?) };
        self.send("look for new gates", list).await
    }

    /// A copy of `snapshot` with the cluster's schemas of these groups and kinds.
    pub(super) async fn with_schemas(
        &self,
        snapshot: &Snapshot,
        wanted: &BTreeSet<(String, String)>,
    ) -> Result<Snapshot, Error> {
        let fetch = async { Ok(super::schemas::fetch(&self.client, wanted).await?) };
        let mut snapshot = snapshot.clone();
        for schemas in self.send("read the schemas of its kinds", fetch).await? {
            snapshot.add_schemas(schemas);
        }
        Ok(snapshot)
    }

    /// Reads a Namespace so new that the watch has not shown it.
    pub(super) async fn namespace(&self, name: &str, snapshot: &Snapshot) -> Result<Fact, Error> {
        if !names::is_dns_label(name) {
            return Err(Error::new(
                Cause::Malformed,
                format_args!("{name:?} cannot name a Namespace"),
            ));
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
        self.send(&format!("read the Namespace {name}"), read).await
    }

    /// Reads an object. Null if it does not exist.
    pub(super) async fn object(
        &self,
        kind: &ApiResource,
        namespace: &str,
        name: &str,
    ) -> Result<serde_json::Value, Error> {
        if !names::is_dns_label(namespace) {
            return Ok(serde_json::Value::Null);
        }
        Ok(self
            .stored(kind, namespace, name)
            .await?
            .unwrap_or_default())
    }

    /// Reads an object, which with no `namespace` is cluster-scoped.
    pub(super) async fn stored(
        &self,
        kind: &ApiResource,
        namespace: &str,
        name: &str,
    ) -> Result<Option<serde_json::Value>, Error> {
        // A role's name may have colons.
        if !names::is_dns_subdomain(&name.replace(':', "-")) {
            return Ok(None);
        }
        let read = async {
            let api: Api<DynamicObject> = match namespace {
                "" => Api::all_with(self.client.clone(), kind),
                _ => Api::namespaced_with(self.client.clone(), namespace, kind),
            };
            let found = unless_absent(api.get(name).await)?;
            Ok(found.map(serde_json::to_value).transpose()?)
        };
        self.send(&format!("read the {} {name}", kind.kind), read)
            .await
    }

    /// A kind's resource, and whether it is cluster-scoped. `None` if it is not served.
    pub(super) async fn discover(
        &self,
        api_version: &str,
        kind: &str,
    ) -> Result<Option<(ApiResource, bool)>, Error> {
        let version = api_version.parse::<GroupVersion>().ok();
        let Some(version) = version.filter(|version| names::is_dns_label(&version.version)) else {
            return Ok(None);
        };
        let discover = async {
            let group = unless_absent(discovery::pinned_group(&self.client, &version).await)?;
            let served = group.map(|group| group.versioned_resources(&version.version));
            let mut served = served.into_iter().flatten();
            let found = served.find(|(resource, _)| resource.kind == kind);
            Ok(found.map(|(resource, traits)| (resource, traits.scope == Scope::Cluster)))
        };
        self.send(&format!("discover {api_version}"), discover)
            .await
    }

    /// The denial of the first check that the sender fails. They are asked one at a time, so that
    /// no write takes more than its share of the requests.
    pub(super) async fn check_access(&self, review: AccessReview) -> Result<Option<String>, Error> {
        let mut pools = None;
        'checks: for check in review.checks {
            if let Some(condition) = &check.only_for_runner {
                if pools.is_none() {
                    pools = Some(self.runner_pools(&condition.namespace).await?);
                }
                if !condition.holds(pools.as_deref().unwrap_or_default()) {
                    continue;
                }
            }
            for permission in check.any_of {
                if self.is_allowed(review.sender.clone(), permission).await? {
                    continue 'checks;
                }
            }
            return Ok(Some(check.denial));
        }
        Ok(None)
    }

    async fn runner_pools(&self, namespace: &str) -> Result<Vec<PoolSpec>, Error> {
        let list = async {
            let kind = ApiResource::erase::<CIRunnerPool>(&());
            let api = Api::<DynamicObject>::namespaced_with(self.client.clone(), namespace, &kind);
            let pools = api.list(&ListParams::default()).await?.into_iter();
            Ok(Vec::from_iter(pools.filter_map(|pool| {
                tidegate_api::decode(&pool.data["spec"]).ok()
            })))
        };
        self.send("list the runner pools", list).await
    }

    async fn is_allowed(&self, user: UserInfo, permission: Permission) -> Result<bool, Error> {
        let (resource, subresource) =
            (permission.resource.split_once('/')).unwrap_or((permission.resource, ""));
        let access = ResourceAttributes {
            verb: Some(permission.verb.to_owned()),
            group: Some(permission.group.to_owned()),
            resource: Some(resource.to_owned()),
            subresource: Some(subresource.to_owned()),
            namespace: Some(permission.namespace),
            name: Some(permission.name),
            ..ResourceAttributes::default()
        };
        self.may(user, access).await
    }

    /// Runs a SubjectAccessReview.
    pub(super) async fn may(
        &self,
        user: UserInfo,
        access: ResourceAttributes,
    ) -> Result<bool, Error> {
        let review = SubjectAccessReview {
            spec: SubjectAccessReviewSpec {
                user: user.username,
                uid: user.uid,
                groups: user.groups,
                extra: user.extra,
                resource_attributes: Some(access),
                non_resource_attributes: None,
            },
            ..SubjectAccessReview::default()
        };
        let create = async {
            let reviews = Api::all(self.client.clone());
            let reviewed = reviews.create(&PostParams::default(), &review).await?;
            Ok(reviewed.status.is_some_and(|status| status.allowed))
        };
        self.send("check the user's access", create).await
    }

    /// Runs `request` within the limits of time and concurrency. `what` completes "cannot ...".
    async fn send<T>(
        &self,
        what: &str,
        request: impl Future<Output = Result<T, LookupError>>,
    ) -> Result<T, Error> {
        let limited = async {
            let _permit = self.permits.0.acquire().await;
            request.await
        };
        let result = tokio::time::timeout(TIME_LIMIT, limited).await;
        (result.unwrap_or(Err(LookupError::Timeout)))
            .map_err(|error| Error::new(Cause::Lookup, format_args!("cannot {what}: {error}")))
    }
}

pub(super) fn unless_absent<T>(result: kube::Result<T>) -> kube::Result<Option<T>> {
    match result {
        Err(kube::Error::Api(status)) if status.code == 404 => Ok(None),
        result => result.map(Some),
    }
}
