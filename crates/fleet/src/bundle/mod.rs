//! Rolls a Bundle out: one pass looks at all its clusters, and writes only what must change.

mod author;
mod change;
mod gates;
mod handover;
mod recheck;
mod record;
mod removal;
mod renders;
mod report;
mod rollback;
mod state;
mod sweep;
mod target_state;
mod targets;
mod verdict;
mod wake;
mod write;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use kube::ResourceExt;
use parking_lot::Mutex;
use tidegate_api::fleet::{Bundle, BundleStatus};
use tidegate_controller::{self as controller, Action, status, watch};
use tidegate_policy::Snapshot;
use tokio::task::JoinSet;

use crate::cache::{Cache, Key, key_of};
use crate::manager::{Manager, bundle_of};
use crate::rollout::{Live, Plan, Step};
use gates::Evaluator;
use recheck::Rechecks;
use state::{BundleState, Rollouts, TargetInputs};
use target_state::TargetState;
use targets::Destination;
use verdict::Verdict;

pub(crate) use handover::may_prune;
pub(crate) use targets::Targets;

/// After a pass a Bundle waits, longer for more clusters, while its agents' reports gather. So a
/// thousand reports cost a few passes, and not a thousand.
const COOLDOWN: Duration = Duration::from_millis(100);
const COOLDOWN_PER_CLUSTER: Duration = Duration::from_micros(500);
/// How often a cluster is tried again when another Bundle has the name there.
const NAME_RECHECK: Duration = Duration::from_secs(15);

pub(crate) async fn run(manager: Arc<Manager>) {
    let (context, mut tasks) = (manager.context.clone(), JoinSet::new());
    let rollouts = Arc::new(Rollouts {
        mappings: Cache::start(&context.client, &mut tasks, |_| None).await,
        contents: Cache::start(&context.client, &mut tasks, |_| None).await,
        manager: manager.clone(),
        topology: AtomicU64::new(0),
        bundle_states: Mutex::default(),
        wanted: Mutex::default(),
        removals: Mutex::default(),
        keeping: Arc::default(),
        sweep_due: Arc::default(),
    });
    let controller = (manager.bundles.controller(needs_reconcile))
        .reconcile_on(manager.deployments.wake(watch::any_change, bundle_of))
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
fn needs_reconcile(old: &Bundle, new: &Bundle) -> bool {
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
        let mut state = self.bundle_states.lock().remove(&key).unwrap_or_default();
        let cooldown =
            (state.cooldown_until).and_then(|until| until.checked_duration_since(Instant::now()));
        let wait = match cooldown {
            Some(cooldown) => Ok(Some(cooldown)),
            None => self.roll_out(&bundle, &mut state).await,
        };
        self.bundle_states.lock().insert(key, state);
        Ok(wait?.map_or_else(Action::await_change, controller::requeue))
    }

    /// Gives the time after which to look again, even if nothing changes.
    async fn roll_out(
        &self,
        bundle: &Arc<Bundle>,
        state: &mut BundleState,
    ) -> anyhow::Result<Option<Duration>> {
        let (manager, key) = (&self.manager, key_of(&**bundle));
        // The caps hold only if every release so far is counted.
        if !state.pending_writes.have_arrived(manager, &key.1).await? {
            return Ok(Some(write::CACHE_TIMEOUT));
        }
        if !state.has_rendered {
            state.renders.forget_old_failures();
        }
        let rechecks = Box::pin(Rechecks::judge(manager, bundle, &mut state.renders)).await?;
        let snapshot = manager.context.snapshots.confirmed().await;
        let targets = match self.targets(bundle, state, &snapshot).await? {
            Ok(targets) => targets,
            Err(error) => {
                self.want(&key, "");
                write::protect(manager, bundle).await?;
                self.publish(bundle, report::invalid(bundle, &error.to_string()))
                    .await?;
                rechecks.answer(manager).await?;
                return Ok(rechecks.wait());
            }
        };
        let target_states = targets
            .destinations
            .iter()
            .map(|destination| self.target_state(&key, destination, &snapshot));
        let mut target_states = Vec::from_iter(target_states);
        let known = state.renders.len();
        let evaluator = Evaluator::new(
            &manager.context.client,
            &snapshot,
            &key,
            Some(bundle),
            &mut state.renders,
        )
        .reporting_requests(&manager.context.record);
        let mut evaluator = evaluator.with_content(&targets.content);
        let plan = decide(&targets, &mut target_states, &mut evaluator).await?;
        let author = evaluator.author().cloned();
        let judged = std::mem::take(evaluator.judged.get_mut());
        // Rendering can take minutes, in which a gate may close. The next pass has the renders.
        state.has_rendered = state.renders.len() > known;
        if state.has_rendered {
            return Ok(Some(Duration::ZERO));
        }
        for target in target_states
            .iter_mut()
            .filter(|target| target.verdict.is_none())
        {
            let destination = target.destination;
            target.verdict = rechecks
                .hold(&destination.namespace, &destination.id)
                .cloned();
        }

        self.want(
            &key,
            if target_states.is_empty() {
                ""
            } else {
                &targets.content
            },
        );
        if !target_states.is_empty() && self.contents.get("", &targets.content).is_none() {
            write::content(manager, bundle).await?;
        }
        let written = write::deployments(
            manager,
            bundle,
            &mut target_states,
            &plan,
            author.as_ref(),
            &mut state.pending_writes,
        )
        .await;
        record::report(&manager.context, bundle, &target_states, &plan, &judged);
        let answered = rechecks.answer(manager).await;
        let waiting = target_states.iter().filter(|target| {
            target.member().live != Live::Wanted
                || !target
                    .deployment
                    .as_deref()
                    .is_some_and(rollback::is_applied)
        });
        (state.renders).keep_only(waiting.flat_map(|target| target.change().deployment_ids()));
        let removed = sweep::untargeted(self, bundle, &targets).await;
        let cooldown = COOLDOWN
            + COOLDOWN_PER_CLUSTER * u32::try_from(target_states.len()).unwrap_or(u32::MAX);
        state.cooldown_until = (!plan.has_more).then(|| Instant::now() + cooldown);
        self.publish(
            bundle,
            report::status(bundle, &targets, &target_states, &plan),
        )
        .await?;
        let is_waiting = written.and(answered).and(removed)?;

        let holds = (target_states.iter())
            .filter_map(|target| target.verdict.as_ref()?.wait(jiff::Timestamp::now()));
        let is_blocked = (target_states.iter())
            .any(|target| target.destination.has_namespace && target.blocker.is_some());
        let waits = [
            rechecks.wait(),
            is_blocked.then_some(NAME_RECHECK),
            is_waiting.then_some(sweep::RECHECK),
        ];
        Ok(holds.chain(waits.into_iter().flatten()).min())
    }

    /// Templates run again only when the Bundle or a cluster has changed.
    async fn targets(
        &self,
        bundle: &Arc<Bundle>,
        state: &mut BundleState,
        snapshot: &Snapshot,
    ) -> anyhow::Result<Result<Arc<Targets>, Arc<targets::Error>>> {
        let mappings = (self.mappings).in_namespace(&bundle.namespace().unwrap_or_default());
        let inputs = TargetInputs {
            uid: bundle.uid(),
            generation: bundle.metadata.generation,
            namespaces: targets::visible_namespaces(bundle, &mappings, snapshot),
            // Read before the caches, so that a change in between is looked at again.
            topology: self.topology.load(Ordering::SeqCst),
        };
        if let Some((_, targets)) = state.targets.as_ref().filter(|(known, _)| *known == inputs) {
            return Ok(targets.clone());
        }
        let (mut clusters, mut groups) = (Vec::new(), Vec::new());
        for namespace in &inputs.namespaces {
            clusters.extend(self.manager.clusters.in_namespace(namespace));
            groups.extend(self.manager.groups.in_namespace(namespace));
        }
        let bundle = bundle.clone();
        let targets =
            tokio::task::spawn_blocking(move || Targets::new(&bundle, clusters, &groups)).await?;
        let targets = targets.map(Arc::new).map_err(Arc::new);
        state.targets = Some((inputs, targets.clone()));
        Ok(targets)
    }

    fn target_state<'a>(
        &self,
        bundle: &Key,
        destination: &'a Destination,
        snapshot: &'a Snapshot,
    ) -> TargetState<'a> {
        let mut deployment = (self.manager.deployments).get(&destination.namespace, &bundle.1);
        let conflicting =
            deployment.take_if(|found| found.bundle() != (bundle.0.as_str(), bundle.1.as_str()));
        let blocker = match conflicting {
            Some(conflicting) => {
                let (namespace, name) = conflicting.bundle();
                Some(format!(
                    "Bundle {namespace}/{name} has this name on the cluster"
                ))
            }
            None => (deployment.is_none() && !destination.has_namespace)
                .then(|| "the cluster has no namespace for its deployments yet".to_owned()),
        };
        // The cluster stays a target, so that it keeps what it has.
        let blocker =
            targets::missing_consent(&bundle.0, &destination.cluster.0, snapshot).or(blocker);
        TargetState {
            destination,
            environment: destination.environment(snapshot),
            deployment,
            blocker,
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
    targets: &Targets,
    target_states: &mut [TargetState<'_>],
    evaluator: &mut Evaluator<'_>,
) -> Result<Plan, gates::Error> {
    for &index in targets
        .layout
        .partitions
        .iter()
        .flat_map(|partition| &partition.members)
    {
        let target = &mut target_states[index];
        if target.waits_for_gates() {
            target.verdict = Some(evaluator.verdict(target.change()).await?);
        }
    }
    let mut members = Vec::from_iter(target_states.iter().map(TargetState::member));
    let mut plan = loop {
        let plan = targets.layout.plan(&members);
        let mut is_final = true;
        for (index, target) in target_states.iter_mut().enumerate() {
            if plan.steps[index] == Step::Release && target.verdict.is_none() {
                target.verdict = Some(evaluator.verdict(target.change()).await?);
                members[index].is_held = target.hold().is_some();
                is_final &= target.hold().is_none();
            }
        }
        if is_final {
            break plan;
        }
    };
    // A cluster whose agent has yet to answer keeps its turn, so that no later one overtakes a canary.
    for (index, target) in target_states.iter().enumerate() {
        if plan.steps[index] == Step::Release
            && matches!(target.verdict, Some(Verdict::AwaitsPreview))
        {
            plan.steps[index] = Step::Stage;
            plan.unavailable = plan
                .unavailable
                .saturating_sub((!members[index].is_down).into());
        }
    }
    Ok(plan)
}
