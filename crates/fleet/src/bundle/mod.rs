//! Rolls a Bundle out: one pass looks at all its clusters, and writes only what must change.

mod author;
mod gates;
mod removal;
mod renders;
mod report;
mod rollback;
mod sweep;
mod targets;
mod verdict;
mod wake;
mod write;

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use kube::ResourceExt;
use kube::core::PartialObjectMeta;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::task::JoinSet;

use super::Manager;
use super::cache::{Cache, Key, key_of};
use super::rollout::{Live, Member, Plan, Step};
use gates::{Change, Evaluator};
use renders::Renders;
pub use targets::Aim;
use targets::Destination;
use tidegate_api::fleet::{
    Bundle, BundleDeployment, BundleNamespaceMapping, BundleStatus, Content,
};
use tidegate_controller::{self as controller, Action, status, watch};
use tidegate_policy::Snapshot;
use verdict::{Hold, Verdict};

/// After a pass a Bundle rests, longer for more clusters, while its agents' reports gather. So a
/// thousand reports cost a few passes, and not a thousand.
const REST: Duration = Duration::from_millis(100);
const REST_PER_CLUSTER: Duration = Duration::from_micros(500);
/// How often a cluster is tried again when another Bundle has the name there.
const NAME_RECHECK: Duration = Duration::from_secs(15);

struct Rollouts {
    manager: Arc<Manager>,
    mappings: Arc<Cache<BundleNamespaceMapping>>,
    contents: Arc<Cache<PartialObjectMeta<Content>>>,
    /// Counts the changes to Clusters and ClusterGroups that can change an [`Aim`].
    topology: AtomicU64,
    memories: Mutex<HashMap<Key, Memory>>,
    /// The Content that each Bundle needs, entered before it is created.
    wanted: Mutex<HashMap<Key, String>>,
    /// For each Bundle, the objects of the deployments whose removal waits.
    removals: Mutex<HashMap<Key, Renders>>,
    sweep_due: Arc<Notify>,
}

/// What one pass over a Bundle leaves for the next.
#[derive(Default)]
struct Memory {
    targets: Option<(Basis, Result<Arc<Aim>, String>)>,
    renders: Renders,
    unseen: write::Unseen,
    rests_until: Option<Instant>,
    /// Whether the pass before only rendered.
    has_rendered: bool,
}

/// All that an [`Aim`] depends on.
#[derive(PartialEq)]
struct Basis {
    uid: Option<String>,
    generation: Option<i64>,
    namespaces: Vec<String>,
    topology: u64,
}

/// One targeted cluster, as a pass finds it.
struct Seat<'a> {
    destination: &'a Destination,
    environment: &'a str,
    deployment: Option<Arc<BundleDeployment>>,
    /// Why it cannot have a BundleDeployment.
    obstacle: Option<String>,
    /// `None` if the gates were not asked in this pass.
    verdict: Option<Verdict>,
}

pub async fn run(manager: Arc<Manager>) {
    let (context, mut tasks) = (manager.context.clone(), JoinSet::new());
    let rollouts = Arc::new(Rollouts {
        mappings: Cache::start(&context.client, &mut tasks, |_| None).await,
        contents: Cache::start(&context.client, &mut tasks, |_| None).await,
        manager: manager.clone(),
        topology: AtomicU64::new(0),
        memories: Mutex::default(),
        wanted: Mutex::default(),
        removals: Mutex::default(),
        sweep_due: Arc::default(),
    });
    let controller = (manager.bundles.controller(is_news))
        .reconcile_on(
            manager
                .deployments
                .wake(watch::any_change, super::bundle_of),
        )
        .reconcile_on(wake::start(&rollouts, &mut tasks));
    tasks.spawn(sweep::run(rollouts.clone()));
    tasks.spawn(controller::drive(
        "fleet-bundle",
        controller,
        context,
        move |bundle, _| Box::pin(rollouts.clone().reconcile(bundle)),
    ));
    tasks.join_next().await;
}

/// A Bundle's own status wakes it, since the pass before may have compared with an older one. But
/// a gate's message can differ at every look, and must not keep the passes going.
fn is_news(old: &Bundle, new: &Bundle) -> bool {
    let mut holds = old
        .status
        .iter()
        .zip(&new.status)
        .flat_map(|(old, new)| old.held.iter().zip(&new.held));
    watch::spec_change(old, new)
        || old.labels() != new.labels()
        || holds.all(|(old, new)| old.message == new.message)
}

impl Rollouts {
    async fn reconcile(self: Arc<Self>, bundle: Arc<Bundle>) -> anyhow::Result<Action> {
        let key = key_of(&*bundle);
        let mut memory = self.memories.lock().remove(&key).unwrap_or_default();
        let rest = (memory.rests_until).and_then(|it| it.checked_duration_since(Instant::now()));
        let wait = match rest {
            Some(rest) => Ok(Some(rest)),
            None => self.pass(&bundle, &mut memory).await,
        };
        self.memories.lock().insert(key, memory);
        Ok(wait?.map_or_else(Action::await_change, controller::requeue))
    }

    /// Gives the time after which to look again, even if nothing changes.
    async fn pass(
        &self,
        bundle: &Arc<Bundle>,
        memory: &mut Memory,
    ) -> anyhow::Result<Option<Duration>> {
        let (manager, key) = (&self.manager, key_of(&**bundle));
        // The caps hold only if every release so far is counted.
        if !memory.unseen.have_arrived(manager, &key.1).await? {
            return Ok(Some(write::PATIENCE));
        }
        let snapshot = manager.context.snapshots.ready().await;
        let targets = match self.targets(bundle, memory, &snapshot).await? {
            Ok(targets) => targets,
            Err(fault) => {
                self.want(&key, "");
                write::protect(manager, bundle).await?;
                self.publish(bundle, report::invalid(bundle, &fault))
                    .await?;
                return Ok(None);
            }
        };
        let seats = targets
            .destinations
            .iter()
            .map(|it| self.seat(&key, it, &snapshot));
        let mut seats = Vec::from_iter(seats);
        if !memory.has_rendered {
            memory.renders.forget_old_failures();
        }
        let known = memory.renders.len();
        let evaluator = Evaluator::new(
            &manager.context.client,
            &snapshot,
            &key,
            Some(bundle),
            &mut memory.renders,
        );
        let plan = decide(
            &targets,
            &mut seats,
            evaluator.with_content(&targets.content),
        )
        .await?;
        // Rendering can take minutes, in which a gate may close. The next pass has the renders.
        memory.has_rendered = memory.renders.len() > known;
        if memory.has_rendered {
            return Ok(Some(Duration::ZERO));
        }

        self.want(
            &key,
            if seats.is_empty() {
                ""
            } else {
                &targets.content
            },
        );
        if !seats.is_empty() && self.contents.get("", &targets.content).is_none() {
            write::content(manager, bundle).await?;
        }
        let written =
            write::deployments(manager, bundle, &mut seats, &plan, &mut memory.unseen).await;
        let waiting = seats.iter().filter(|it| it.member().live != Live::Wanted);
        (memory.renders).keep_only(waiting.flat_map(|seat| seat.change().deployment_ids()));
        let removed = sweep::untargeted(self, bundle, &targets).await;
        let rest = REST + REST_PER_CLUSTER * u32::try_from(seats.len()).unwrap_or(u32::MAX);
        memory.rests_until = (!plan.has_more).then(|| Instant::now() + rest);
        self.publish(bundle, report::status(bundle, &targets, &seats, &plan))
            .await?;
        let lingers = written.and(removed)?;

        let holds =
            (seats.iter()).filter_map(|seat| seat.verdict.as_ref()?.wait(jiff::Timestamp::now()));
        let is_blocked =
            (seats.iter()).any(|it| it.destination.has_namespace && it.obstacle.is_some());
        let rechecks = [
            is_blocked.then_some(NAME_RECHECK),
            lingers.then_some(sweep::RECHECK),
        ];
        Ok(holds.chain(rechecks.into_iter().flatten()).min())
    }

    /// Templates run again only when the Bundle or a cluster has changed.
    async fn targets(
        &self,
        bundle: &Arc<Bundle>,
        memory: &mut Memory,
        snapshot: &Snapshot,
    ) -> anyhow::Result<Result<Arc<Aim>, String>> {
        let mappings = (self.mappings).in_namespace(&bundle.namespace().unwrap_or_default());
        let basis = Basis {
            uid: bundle.uid(),
            generation: bundle.metadata.generation,
            namespaces: targets::reach(bundle, &mappings, snapshot),
            // Read before the caches, so that a change in between is looked at again.
            topology: self.topology.load(Ordering::SeqCst),
        };
        if let Some((_, targets)) = memory.targets.as_ref().filter(|(known, _)| *known == basis) {
            return Ok(targets.clone());
        }
        let (mut clusters, mut groups) = (Vec::new(), Vec::new());
        for namespace in &basis.namespaces {
            clusters.extend(self.manager.clusters.in_namespace(namespace));
            groups.extend(self.manager.groups.in_namespace(namespace));
        }
        let bundle = bundle.clone();
        let targets =
            tokio::task::spawn_blocking(move || Aim::new(&bundle, clusters, &groups)).await?;
        let targets = targets.map(Arc::new).map_err(|error| format!("{error:#}"));
        memory.targets = Some((basis, targets.clone()));
        Ok(targets)
    }

    fn seat<'a>(
        &self,
        bundle: &Key,
        destination: &'a Destination,
        snapshot: &'a Snapshot,
    ) -> Seat<'a> {
        let mut deployment = (self.manager.deployments).get(&destination.namespace, &bundle.1);
        let rival = deployment.take_if(|it| it.bundle() != (bundle.0.as_str(), bundle.1.as_str()));
        let obstacle = match rival {
            Some(rival) => {
                let (namespace, name) = rival.bundle();
                Some(format!(
                    "Bundle {namespace}/{name} has this name on the cluster"
                ))
            }
            None => (deployment.is_none() && !destination.has_namespace)
                .then(|| "the cluster has no namespace for its deployments yet".to_owned()),
        };
        Seat {
            destination,
            environment: destination.environment(snapshot),
            deployment,
            obstacle,
            verdict: None,
        }
    }

    fn want(&self, bundle: &Key, content: &str) {
        let before = self
            .wanted
            .lock()
            .insert(bundle.clone(), content.to_owned());
        if before.as_deref() != Some(content) {
            self.sweep_due.notify_one();
        }
    }

    async fn publish(
        &self,
        bundle: &Bundle,
        report: (BundleStatus, Vec<report::Warning>),
    ) -> anyhow::Result<()> {
        let context = &self.manager.context;
        status::write(&context.client, bundle, &report.0).await?;
        let about = kube::Resource::object_ref(bundle, &());
        for (reason, note) in report.1 {
            context.events.warning(&about, reason, &note).await;
        }
        Ok(())
    }
}

/// Plans the pass, so that no cluster is released without a verdict. A verdict can take a render,
/// so the gates are asked only about the clusters that are next, or that wait for them already.
async fn decide(
    targets: &Aim,
    seats: &mut [Seat<'_>],
    mut evaluator: Evaluator<'_>,
) -> Result<Plan, gates::Error> {
    for &index in targets
        .layout
        .partitions
        .iter()
        .flat_map(|partition| &partition.members)
    {
        let seat = &mut seats[index];
        if seat.waits_for_gates() {
            seat.verdict = Some(evaluator.verdict(seat.change()).await?);
        }
    }
    let mut members = Vec::from_iter(seats.iter().map(Seat::member));
    let mut plan = loop {
        let plan = targets.layout.plan(&members);
        let mut is_final = true;
        for (index, seat) in seats.iter_mut().enumerate() {
            if plan.steps[index] == Step::Release && seat.verdict.is_none() {
                seat.verdict = Some(evaluator.verdict(seat.change()).await?);
                members[index].is_held = seat.hold().is_some();
                is_final &= seat.hold().is_none();
            }
        }
        if is_final {
            break plan;
        }
    };
    // A cluster whose agent has yet to answer keeps its turn, so that no later one overtakes a canary.
    for (index, seat) in seats.iter().enumerate() {
        if plan.steps[index] == Step::Release
            && matches!(seat.verdict, Some(Verdict::AwaitsPreview))
        {
            plan.steps[index] = Step::Stage;
            plan.unavailable = plan
                .unavailable
                .saturating_sub((!members[index].is_down).into());
        }
    }
    Ok(plan)
}

impl Seat<'_> {
    fn hold(&self) -> Option<&Hold> {
        self.verdict.as_ref()?.hold()
    }

    fn change(&self) -> Change<'_> {
        Change {
            environment: self.environment,
            deployment: self.deployment.as_deref(),
            wanted: Some((&self.destination.id, &self.destination.options)),
        }
    }

    /// Whether the gates are asked even if the rollout would not release this cluster now.
    fn waits_for_gates(&self) -> bool {
        let Some(deployment) = &self.deployment else {
            return false;
        };
        let spec = &deployment.spec;
        if spec.deployment_id != self.destination.id {
            return deployment.held_in().is_some() || spec.preview.is_some();
        }
        // The values changed after the release, and the agent has applied nothing.
        !spec.approved_digest.is_empty()
            && (deployment.preview_of(&spec.deployment_id))
                .is_some_and(|preview| preview.digest != spec.approved_digest)
    }

    fn member(&self) -> Member {
        let live = match self.deployment.as_ref().map(|it| &it.spec.deployment_id) {
            None if self.obstacle.is_some() => Live::Unreachable,
            None => Live::Missing,
            Some(id) if id.is_empty() => Live::Nothing,
            Some(id) if *id == self.destination.id => Live::Wanted,
            Some(_) => Live::Older,
        };
        Member {
            live,
            is_down: live != Live::Nothing
                && (self.deployment.as_ref()).is_some_and(|it| !it.is_available()),
            is_paused: self.destination.is_paused,
            is_held: self.hold().is_some(),
        }
    }
}
