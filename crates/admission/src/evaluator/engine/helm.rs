//! The look-ups that a Helm release needs before it can be judged.

use std::collections::HashMap;
use std::ops::ControlFlow::{self, Break, Continue};
use std::sync::Arc;
use std::time::Duration;

use futures::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use k8s_openapi::api::authentication::v1::UserInfo;
use k8s_openapi::api::authorization::v1::ResourceAttributes;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::ApiResource;
use serde_json::Value as Json;
use tokio::time::Instant;

use super::images::Wanted;
use super::{Engine, STAMP_WAIT, is_stale};
use crate::evaluator::error::{Cause, Error};
use crate::evaluator::lookup::Cluster;
use crate::evaluator::query::{Query, Verdict};
use tidegate_api::ObjectKey;
use tidegate_api::json::text;
use tidegate_offline::helm::{self, Object, Part, PendingRelease, ReleaseError};
use tidegate_offline::{DryRun, Manifest};
use tidegate_policy::release::WorkloadKind;
use tidegate_policy::{Exemption, Settings, Snapshot, User};
use tidegate_runtime::facts::LOOKUP_ROUNDS;

/// Each may hold tens of megabytes.
pub(super) const MAX_AT_ONCE: usize = 3;
/// Together they leave some of the look-ups to other reviews.
const LOOKUPS_AT_ONCE: usize = 4;
/// This webhook fails open after four seconds, and the release must be judged once more before then.
const REGISTRY_WAIT: Duration = Duration::from_millis(2500);

/// What is read from the review of a release's Secret.
struct Sent {
    name: String,
    sender: UserInfo,
    is_dry_run: bool,
    release: Result<Option<PendingRelease>, ReleaseError>,
}

impl Engine {
    pub(super) async fn judge_helm_release(
        self: &Arc<Self>,
        query: Query,
        arrived: Instant,
    ) -> Result<Verdict, Error> {
        // While it waits for a registry, it holds neither a turn nor the release.
        let mut rounds = LOOKUP_ROUNDS;
        loop {
            let wanted = match self.judge_helm_once(&query, arrived, rounds > 0).await? {
                Break(verdict) => return Ok(verdict),
                Continue(wanted) => wanted,
            };
            let snapshot = self.snapshot()?;
            let has_ended = wanted.wait(&snapshot, arrived, REGISTRY_WAIT).await;
            rounds = if has_ended { rounds - 1 } else { 0 };
        }
    }

    /// The verdict, or if it `may_look_up`, what registries should be asked first.
    async fn judge_helm_once(
        self: &Arc<Self>,
        query: &Query,
        arrived: Instant,
        may_look_up: bool,
    ) -> Result<ControlFlow<Verdict, Wanted>, Error> {
        let Some(cluster) = self.cluster() else {
            return Ok(Break(Verdict::default()));
        };
        let _turn = self.helm_releases.acquire().await;
        let snapshot = self.with_namespace(self.snapshot()?, query).await?;
        let (namespace, review, facts) = (&query.namespace, query.review.clone(), snapshot.clone());
        let unpack = move || Sent::read(&review, facts.settings());
        let sent = self.pool.run(namespace, unpack).await??;
        let user = User {
            name: sent.sender.username.clone().unwrap_or_default(),
            groups: sent.sender.groups.clone().unwrap_or_default(),
        };
        if Exemption::of_sender(namespace, &user.name, snapshot.settings()).is_some() {
            return Ok(Break(Verdict::default()));
        }
        let mut release = match sent.release {
            Ok(Some(release)) => release,
            Ok(None) => return Ok(Break(Verdict::default())),
            Err(error) => {
                let subject = format!("Secret {namespace}/{}", sent.name);
                return Ok(Break(Verdict {
                    denial: Some(format!(
                        "tidegate denied {subject}: its Helm release {error}"
                    )),
                    ..Verdict::default()
                }));
            }
        };
        let objects = look_up(&cluster, &mut release, &sent.sender, &snapshot).await?;

        // This webhook fails open, so the last snapshot is better than no answer.
        if is_stale(&self.snapshots.as_of(arrived)) {
            (self
                .snapshots
                .wait_for_confirmation(arrived, arrived + STAMP_WAIT))
            .await;
        }
        let snapshot = self.with_namespace(self.snapshot()?, query).await?;
        let dry_run = DryRun {
            snapshot: Snapshot::clone(&snapshot),
            now: Timestamp::now(),
            user,
            environment: None,
            allow_unknown_fields: true,
        };
        let warnings = Vec::from_iter(release.unread.iter().map(|template| {
            format!("tidegate cannot read {template}, so it is judged only when it is applied")
        }));
        let judge = move || release.judge(objects, &dry_run);
        let helm::Judgement { mut decision, note } = self.pool.run(namespace, judge).await?;
        if let Some(staleness) = decision.stale {
            return Err(Error::new(Cause::Stale, staleness));
        }
        if let Some(wanted) = Wanted::of(&mut decision).filter(|_| may_look_up) {
            return Ok(Continue(wanted));
        }
        if let Some((record, note)) = self.record.as_ref().zip(note).filter(|_| !sent.is_dry_run) {
            record.report(note);
        }
        if let Some(record) = self.record.as_ref().filter(|_| !sent.is_dry_run) {
            record.report_requests(std::mem::take(&mut decision.requests));
        }
        let mut verdict = Verdict {
            warnings,
            ..Verdict::default()
        };
        // What is allowed is counted, and warned of, when each object is applied.
        if let Some(hold) = decision.hold() {
            self.metrics.record(&decision);
            let audit = decision.audit_annotations().into_iter();
            verdict.audit = audit.map(|(key, value)| (key.into(), value)).collect();
            (verdict.denial, verdict.causes) = (decision.denial(), hold.causes());
        }
        Ok(Break(verdict))
    }
}

impl Sent {
    /// No error quotes the review, which holds a Secret.
    fn read(review: &[u8], settings: &Settings) -> Result<Self, Error> {
        let malformed = |_| Error::new(Cause::Malformed, "the review cannot be read");
        let mut review: Json = serde_json::from_slice(review).map_err(malformed)?;
        let request = review
            .get_mut("request")
            .map(Json::take)
            .unwrap_or_default();
        Ok(Self {
            name: text(&request["name"]).to_owned(),
            sender: tidegate_api::decode(&request["userInfo"]).map_err(malformed)?,
            is_dry_run: request["dryRun"] == true,
            release: PendingRelease::read(&request["object"], settings),
        })
    }
}

/// The release's objects with their live forms. The sender wrote the release, so one that they may
/// not write is left out: a verdict on it would tell them what it holds.
async fn look_up(
    cluster: &Cluster<'_>,
    release: &mut PendingRelease,
    sender: &UserInfo,
    snapshot: &Snapshot,
) -> Result<Vec<Object>, Error> {
    let (mut kinds, mut rights) = (HashMap::new(), HashMap::new());
    let mut lookups = Vec::new();
    for (part, document) in std::mem::take(&mut release.documents) {
        let key = ObjectKey::of(&document.object);
        let kind = (key.api_version.clone(), key.kind.clone());
        if !kinds.contains_key(&kind) {
            kinds.insert(kind.clone(), find_kind(cluster, &key).await?);
        }
        let Some((resource, is_cluster_scoped)) = kinds[&kind].clone() else {
            continue;
        };
        let Some(manifest) = release.manifest(document, is_cluster_scoped) else {
            continue;
        };
        // A Namespace that the release is yet to create has no environment so far.
        let namespace = manifest.identity.namespace.clone();
        if !is_cluster_scoped && !snapshot.has_namespace(&namespace) {
            continue;
        }
        let place = (kind, namespace);
        if !rights.contains_key(&place) {
            let may = |verb| cluster.may(sender.clone(), access(verb, &resource, &place.1, ""));
            let found = tokio::try_join!(may("create"), may("patch"))?;
            rights.insert(place.clone(), found);
        }
        let rights = rights[&place];
        lookups.push(look_up_one(
            cluster, sender, resource, part, manifest, rights,
        ));
    }
    let mut found = stream::iter(lookups).buffered(LOOKUPS_AT_ONCE);
    let (mut objects, mut weight) = (Vec::new(), 0);
    while let Some(object) = found.try_next().await? {
        let live = object.as_ref().and_then(|object| object.live.as_ref());
        weight += live.map_or(0, helm::weight);
        if weight > helm::MAX_WEIGHT {
            let cause = "the live objects of the release are too large to compare";
            return Err(Error::new(Cause::Overloaded, cause));
        }
        objects.extend(object);
    }
    Ok(objects)
}

async fn look_up_one(
    cluster: &Cluster<'_>,
    sender: &UserInfo,
    resource: ApiResource,
    part: Part,
    manifest: Manifest,
    (may_create, may_patch_all): (bool, bool),
) -> Result<Option<Object>, Error> {
    let (namespace, name) = (&manifest.identity.namespace, &manifest.identity.name);
    let live = match part {
        Part::Manifest => cluster.stored(&resource, namespace, name).await?,
        Part::Hook | Part::LaterHook => None,
    };
    let may_write = match live {
        None => may_create,
        Some(_) if may_patch_all => true,
        Some(_) => {
            (cluster.may(sender.clone(), access("patch", &resource, namespace, name))).await?
        }
    };
    Ok(may_write.then_some(Object {
        part,
        manifest,
        live,
    }))
}

/// The resource of an object's kind, and whether it is cluster-scoped. `None` if it is not served.
async fn find_kind(
    cluster: &Cluster<'_>,
    key: &ObjectKey,
) -> Result<Option<(ApiResource, bool)>, Error> {
    let built_in = match WorkloadKind::of(key.group(), &key.kind) {
        Some(kind) => kind.resource(),
        None if key.group().is_empty() && key.kind == "ConfigMap" => {
            ApiResource::erase::<ConfigMap>(&())
        }
        None => return cluster.discover(&key.api_version, &key.kind).await,
    };
    Ok((built_in.api_version == key.api_version).then_some((built_in, false)))
}

fn access(verb: &str, resource: &ApiResource, namespace: &str, name: &str) -> ResourceAttributes {
    ResourceAttributes {
        verb: Some(verb.to_owned()),
        group: Some(resource.group.clone()),
        resource: Some(resource.plural.clone()),
        namespace: Some(namespace.to_owned()),
        name: Some(name.to_owned()),
        ..ResourceAttributes::default()
    }
}
