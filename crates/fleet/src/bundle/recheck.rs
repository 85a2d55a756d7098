//! Judges a release again when its agent is about to apply it, which may be days after it was given.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures::{FutureExt, StreamExt, stream};
use kube::ResourceExt;
use serde_json::json;
use tidegate_api::fleet::{
    Bundle, BundleDeployment, BundleDeploymentStatus, Preview, RollbackTarget, labels,
};
use tidegate_api::keys;
use tidegate_clients::cluster::Objects;
use tidegate_policy::User;

use super::change::Change;
use super::gates::{self, Evaluator, UNSEEN};
use super::record;
use super::renders::{RETRY, Renders};
use super::rollback;
use super::verdict::Verdict;
use super::write::WRITES_AT_ONCE;
use crate::answer::Answer;
use crate::cache::key_of;
use crate::manager::Manager;

/// The verdicts on one Bundle's deployments whose agents wait, by their namespace.
#[derive(Default)]
pub(super) struct Rechecks(BTreeMap<String, (Arc<BundleDeployment>, Verdict)>);

/// The agent's question about the present release, unless it has been told to go on.
fn open_request(deployment: &BundleDeployment) -> Option<&str> {
    let request = deployment.status.as_ref()?.request.as_str();
    let is_current = request.split_once(' ')?.0 == deployment.spec.deployment_id;
    (is_current && Answer::of(deployment, request) != Some(Answer::Allowed)).then_some(request)
}

/// Whether the agent has asked, or has rendered other objects than were approved.
fn is_waiting(deployment: &BundleDeployment) -> bool {
    let spec = &deployment.spec;
    open_request(deployment).is_some()
        || !spec.approved_digest.is_empty()
            && (deployment.preview_of(&spec.deployment_id))
                .is_some_and(|preview| preview.digest != spec.approved_digest)
}

/// The deployment as if it had not been given its release, and still named what the cluster runs.
/// If that is not known it keeps its ID, and the gates need the agent's preview.
fn before_release(deployment: &BundleDeployment) -> BundleDeployment {
    let (spec, status) = (&deployment.spec, deployment.status.as_ref());
    let mut before = BundleDeployment::new("", spec.clone());
    let applied = status.map_or("", |status| &status.applied_deployment_id);
    let previous = rollback::previous(deployment).cloned().unwrap_or_default();
    if previous.deployment_id == applied {
        before.spec.deployment_id = previous.deployment_id;
        before.spec.options = previous.options;
    }
    let restored = spec
        .restored_revision
        .clone()
        .map(|revision| RollbackTarget {
            deployment_id: spec.deployment_id.clone(),
            options: spec.options.clone(),
            revision,
        });
    let others =
        rollback::valid_targets(deployment).filter(|target| target.deployment_id != applied);
    before.spec.rollback_targets = others.cloned().chain(restored).collect();
    let preview = deployment.preview_of(&spec.deployment_id);
    before.status = Some(BundleDeploymentStatus {
        preview: preview.map(|preview| Preview {
            base_id: before.spec.deployment_id.clone(),
            ..preview.clone()
        }),
        ..BundleDeploymentStatus::default()
    });
    before
}

impl Rechecks {
    pub(super) async fn judge(
        manager: &Manager,
        bundle: &Bundle,
        renders: &mut Renders,
    ) -> Result<Self, gates::Error> {
        let (context, key) = (&manager.context, key_of(bundle));
        let mut waiting = manager.deployments.indexed(&key.0, &key.1);
        waiting.retain(|deployment| is_waiting(deployment));
        // Each is judged as the release of its own author, who need not be the Bundle's latest.
        let stamp =
            |deployment: &BundleDeployment| deployment.annotations().get(keys::CHANGED_BY).cloned();
        waiting.sort_by_cached_key(|deployment| stamp(deployment));
        let groups = Vec::from_iter(waiting.chunk_by(|one, other| stamp(one) == stamp(other)));
        let mut verdicts = BTreeMap::new();
        // Rendering can take minutes, in which a gate may close, so the last round renders nothing.
        while !groups.is_empty() {
            let (snapshot, known) = (context.snapshots.confirmed().await, renders.len());
            for group in &groups {
                let author = group
                    .first()
                    .and_then(|first| User::author_of(first.annotations()));
                let mut evaluator =
                    Evaluator::new(&context.client, &snapshot, &key, Some(bundle), renders)
                        .with_author(author)
                        .reporting_requests(&context.record);
                for deployment in *group {
                    let (namespace, name) = deployment.cluster();
                    let Some(cluster) = manager.clusters.get(namespace, name) else {
                        continue;
                    };
                    let (spec, before) = (&deployment.spec, before_release(deployment));
                    let change = Change {
                        environment: snapshot.cluster_environment(&cluster),
                        deployment: Some(&before),
                        wanted: Some((&spec.deployment_id, &spec.options)),
                    };
                    let verdict = evaluator.verdict(change).await?;
                    let judged = evaluator.judged.get_mut().get(change.environment);
                    if let Some((hold, entry)) = verdict.hold().zip(judged) {
                        record::report_hold(context, bundle, entry.clone(), hold);
                    }
                    verdicts.insert(key_of(&**deployment).0, (deployment.clone(), verdict));
                }
            }
            if renders.len() == known {
                break;
            }
        }
        Ok(Self(verdicts))
    }

    /// The verdict on the release `id` in a cluster's namespace, if it is a hold.
    pub(super) fn hold(&self, namespace: &str, id: &str) -> Option<&Verdict> {
        let (deployment, verdict) = self.0.get(namespace)?;
        (deployment.spec.deployment_id == id && verdict.hold().is_some()).then_some(verdict)
    }

    /// How long until the gates are asked again.
    pub(super) fn wait(&self) -> Option<Duration> {
        let now = jiff::Timestamp::now();
        let waits = self.0.values().filter_map(|(_, verdict)| verdict.wait(now));
        waits.min().map(|wait| wait.min(RETRY))
    }

    /// Tells the agents. One failure keeps no other from being told.
    pub(super) async fn answer(&self, manager: &Manager) -> anyhow::Result<()> {
        let writes = (self.0.values())
            .map(|(deployment, verdict)| answer(manager, deployment, verdict).boxed());
        let mut writes = stream::iter(Vec::from_iter(writes)).buffer_unordered(WRITES_AT_ONCE);
        let mut outcome = Ok(());
        while let Some(result) = writes.next().await {
            outcome = outcome.and(result);
        }
        Ok(outcome?)
    }
}

async fn answer(
    manager: &Manager,
    deployment: &BundleDeployment,
    verdict: &Verdict,
) -> kube::Result<()> {
    let approved = deployment.spec.approved_digest.as_str();
    let (answer, digest) = match verdict {
        Verdict::Allowed { digest, .. } => {
            (Some(Answer::Allowed), digest.as_deref().unwrap_or_default())
        }
        Verdict::Held(_) => (Some(Answer::Held), approved),
        // This has the agent show its objects.
        Verdict::AwaitsPreview if approved.is_empty() => (None, UNSEEN),
        Verdict::AwaitsPreview => (None, approved),
    };
    let mut patch = json!({});
    if let Some((answer, request)) = answer.zip(open_request(deployment))
        && Answer::of(deployment, request) != Some(answer)
    {
        patch["metadata"]["annotations"][labels::ANSWER] = answer.to(request).into();
    }
    if digest != approved {
        patch["spec"]["approvedDigest"] = json!(Some(digest).filter(|digest| !digest.is_empty()));
    }
    if patch != json!({}) {
        let (namespace, name) = key_of(deployment);
        let deployments = Objects::of::<BundleDeployment>(&manager.context.client, &namespace);
        deployments.merge(&name, &patch).await?;
    }
    Ok(())
}
