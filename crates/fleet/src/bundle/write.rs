//! Writes the Content and the BundleDeployments that a plan calls for.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Context;
use futures::{FutureExt, StreamExt, stream};
use kube::ResourceExt;
use serde_json::json;
use tidegate_api::fleet::{
    Bundle, BundleDeployment, BundleDeploymentSpec, Content, PreviewRequest, content_name, labels,
};
use tidegate_api::keys;
use tidegate_clients::cluster::Objects;
use tidegate_policy::User;

use super::rollback;
use super::target_state::TargetState;
use super::verdict::Verdict;
use crate::cache::key_of;
use crate::manager::Manager;
use crate::rollout::{Plan, Step};

pub(super) const WRITES_AT_ONCE: usize = 16;
/// How long the cache gets to show a write, before the API server is asked if it still stands.
pub(super) const CACHE_TIMEOUT: Duration = Duration::from_secs(2);

/// The BundleDeployments that were written, and that the cache may not show yet.
#[derive(Default)]
pub(super) struct PendingWrites(Vec<Written>);

struct Written {
    namespace: String,
    uid: Option<String>,
    generation: Option<i64>,
    at: Instant,
}

impl PendingWrites {
    /// Whether the cache shows every write. `name` is the Bundle's, and so each BundleDeployment's.
    pub(super) async fn have_arrived(
        &mut self,
        manager: &Manager,
        name: &str,
    ) -> anyhow::Result<bool> {
        self.0.retain(|written| {
            let cached = manager.deployments.get(&written.namespace, name);
            !cached.is_some_and(|cached| {
                cached.metadata.uid == written.uid
                    && cached.metadata.generation >= written.generation
            })
        });
        // One that was deleted in the meantime will never arrive.
        while let Some(written) = self
            .0
            .last()
            .filter(|written| written.at.elapsed() >= CACHE_TIMEOUT)
        {
            let api = Objects::of::<BundleDeployment>(&manager.context.client, &written.namespace);
            let stored = api.get(name).await?;
            if stored
                .is_some_and(|stored| stored["metadata"]["uid"].as_str() == written.uid.as_deref())
            {
                break;
            }
            self.0.pop();
        }
        Ok(self.0.is_empty())
    }
}

pub(super) async fn content(manager: &Manager, bundle: &Arc<Bundle>) -> anyhow::Result<()> {
    let bundle = bundle.clone();
    let pack = move || json!(Content::pack(&bundle.spec.resources));
    let content = tokio::task::spawn_blocking(pack).await?;
    let created = Objects::of::<Content>(&manager.context.client, "")
        .create(&content)
        .await;
    created.map(drop).context("cannot store the Bundle's files")
}

/// Passes `paused` and `keepResources` on from an invalid Bundle, since they are set in emergencies.
pub(super) async fn protect(manager: &Manager, bundle: &Bundle) -> anyhow::Result<()> {
    let (bundle_namespace, name) = key_of(bundle);
    for old in manager.deployments.indexed(&bundle_namespace, &name) {
        let mut new = BundleDeployment::clone(&old);
        new.spec.paused |= bundle.spec.paused;
        new.spec.staged_options.keep_resources |= bundle.spec.options.keep_resources;
        if new.spec != old.spec {
            let api = Objects::of::<BundleDeployment>(&manager.context.client, &key_of(&*old).0);
            api.replace(&name, &json!(new)).await?;
        }
    }
    Ok(())
}

/// Writes each BundleDeployment that must change, and puts the stored one in `target_states`. One
/// cluster's failure keeps no other from being written.
pub(super) async fn deployments(
    manager: &Manager,
    bundle: &Bundle,
    target_states: &mut [TargetState<'_>],
    plan: &Plan,
    author: Option<&User>,
    pending_writes: &mut PendingWrites,
) -> anyhow::Result<()> {
    let mut writes = Vec::new();
    for (target, &step) in target_states.iter_mut().zip(&plan.steps) {
        if !is_settled(bundle, target, step) {
            writes.push(store(manager, bundle, target, step, author).boxed());
        }
    }
    let mut writes = stream::iter(writes).buffer_unordered(WRITES_AT_ONCE);
    let mut outcome = Ok(());
    while let Some(result) = writes.next().await {
        match result {
            Ok(written) => pending_writes.0.push(written),
            Err(error) => outcome = Err(error),
        }
    }
    outcome
}

async fn store(
    manager: &Manager,
    bundle: &Bundle,
    target: &mut TargetState<'_>,
    step: Step,
    author: Option<&User>,
) -> anyhow::Result<Written> {
    let namespace = target.destination.namespace.clone();
    let api = Objects::of::<BundleDeployment>(&manager.context.client, &namespace);
    let object = json!(desired(bundle, target, step, author));
    // An update carries the version that was read, so it fails if the agent has since reported.
    let stored = match target.deployment {
        Some(_) => api.replace(&bundle.name_any(), &object).await.map(Some),
        None => api.create(&object).await,
    };
    let failed = || {
        format!(
            "cannot write the BundleDeployment for {}",
            target.destination.name()
        )
    };
    let stored = stored.with_context(failed)?;
    let stored = stored
        .context("it exists, but has not been read")
        .with_context(failed)?;
    let stored: BundleDeployment = tidegate_api::decode(stored)?;
    let (uid, generation) = (stored.uid(), stored.metadata.generation);
    target.deployment = Some(Arc::new(stored));
    Ok(Written {
        namespace,
        uid,
        generation,
        at: Instant::now(),
    })
}

/// Whether [`desired`] would change nothing. It runs for every cluster in every pass, so it
/// copies no options.
fn is_settled(bundle: &Bundle, target: &TargetState, step: Step) -> bool {
    let Some(old) = &target.deployment else {
        return step == Step::Leave;
    };
    let (spec, wanted) = (&old.spec, target.destination);
    let is_staged = || {
        spec.staged_deployment_id == wanted.id
            && spec.staged_options == *wanted.options
            && spec.depends_on == bundle.spec.depends_on
            && (!goes_live(target, step)
                || spec.deployment_id == wanted.id && spec.options == spec.staged_options)
            && *old.labels() == labels_of(bundle, target, &spec.deployment_id)
    };
    old.held_in() == target.hold().map(|_| target.environment)
        && !old.annotations().contains_key(labels::LEAVING)
        && spec.preview == preview_request(target, spec)
        && new_approval(target, step).is_none_or(|digest| digest == spec.approved_digest)
        && spec.paused == wanted.is_paused
        && (spec.staged_options.keep_resources || !wanted.options.keep_resources)
        && (step == Step::Leave || is_staged())
}

/// Whether the wanted options become the live ones. Those that are no part of the ID reach
/// a cluster that has that ID without a rollout.
fn goes_live(target: &TargetState, step: Step) -> bool {
    let has_id = (target.deployment.as_ref())
        .is_some_and(|deployment| deployment.spec.deployment_id == target.destination.id);
    step == Step::Release || has_id && !target.destination.is_paused
}

fn desired(
    bundle: &Bundle,
    target: &TargetState,
    step: Step,
    author: Option<&User>,
) -> BundleDeployment {
    let wanted = target.destination;
    let mut new = BundleDeployment::new(&bundle.name_any(), BundleDeploymentSpec::default());
    if let Some(old) = &target.deployment {
        (new.metadata, new.spec) = (old.metadata.clone(), old.spec.clone());
    }
    new.annotations_mut().remove(labels::LEAVING);
    new.spec.paused = wanted.is_paused;
    // The agent must hear of this before any removal, however far the rollout has got.
    new.spec.staged_options.keep_resources |= wanted.options.keep_resources;
    match target.hold() {
        Some(_) => new
            .annotations_mut()
            .insert(labels::HELD_IN.into(), target.environment.into()),
        None => new.annotations_mut().remove(labels::HELD_IN),
    };
    if step == Step::Release {
        // The agent passes it on, so that admission on this cluster sees the same user.
        match author {
            Some(author) => new
                .annotations_mut()
                .insert(keys::CHANGED_BY.into(), author.stamp()),
            None => new.annotations_mut().remove(keys::CHANGED_BY),
        };
        match &target.verdict {
            Some(Verdict::Allowed { overrides, .. }) if !overrides.is_empty() => new
                .annotations_mut()
                .insert(keys::OVERRIDES.into(), json!(overrides).to_string()),
            _ => new.annotations_mut().remove(keys::OVERRIDES),
        };
    }
    if step != Step::Leave {
        stage(bundle, target, step, &mut new.spec);
        new.metadata.labels = Some(labels_of(bundle, target, &new.spec.deployment_id));
    }
    new.spec.preview = preview_request(target, &new.spec);
    new
}

fn stage(bundle: &Bundle, target: &TargetState, step: Step, spec: &mut BundleDeploymentSpec) {
    let wanted = target.destination;
    if let Some(old) = target.deployment.as_ref().filter(|_| step == Step::Release) {
        rollback::record_release(old, &wanted.id, &wanted.options, spec);
    }
    if let Some(digest) = new_approval(target, step) {
        digest.clone_into(&mut spec.approved_digest);
    }
    spec.staged_deployment_id.clone_from(&wanted.id);
    spec.staged_options.clone_from(&wanted.options);
    spec.depends_on.clone_from(&bundle.spec.depends_on);
    if goes_live(target, step) {
        spec.deployment_id.clone_from(&wanted.id);
        spec.options.clone_from(&wanted.options);
    }
}

/// The digest that the gates have approved for the deployment that is live after this step.
fn new_approval<'a>(target: &'a TargetState, step: Step) -> Option<&'a str> {
    match &target.verdict {
        Some(Verdict::Allowed { digest, .. }) if goes_live(target, step) => {
            Some(digest.as_deref().unwrap_or_default())
        }
        _ => None,
    }
}

/// The agent keeps its preview current for as long as the staged update depends on it.
fn preview_request(target: &TargetState, spec: &BundleDeploymentSpec) -> Option<PreviewRequest> {
    let wanted = &target.destination.id;
    let is_staged = spec.staged_deployment_id == *wanted && spec.deployment_id != *wanted;
    (is_staged && target.verdict.as_ref()?.needs_preview()).then_some(PreviewRequest::Staged)
}

fn labels_of(
    bundle: &Bundle,
    target: &TargetState,
    deployment_id: &str,
) -> BTreeMap<String, String> {
    let (cluster_namespace, cluster) = target.destination.cluster.clone();
    let own = [
        (labels::BUNDLE_NAME, bundle.name_any()),
        (
            labels::BUNDLE_NAMESPACE,
            bundle.namespace().unwrap_or_default(),
        ),
        (labels::CLUSTER, cluster),
        (labels::CLUSTER_NAMESPACE, cluster_namespace),
        (labels::CONTENT_NAME, content_name(deployment_id).to_owned()),
        (labels::MANAGED, "true".to_owned()),
    ];
    let mut all = bundle.labels().clone();
    all.extend(own.map(|(key, value)| (key.to_owned(), value)));
    all
}
