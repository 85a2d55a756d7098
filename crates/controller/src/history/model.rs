//! Drives a Deployment through random events, and compares the verdicts with a small model's.
//!
//! The real side goes from objects through the history and the heartbeat to admission. The model
//! keeps no records: only a list of good templates, and a stopwatch for each.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use proptest::prelude::*;
use serde_json::{Value as Json, json};

use super::heartbeat;
use super::observation::Template;
use super::observe::{self, Member};
use super::plan::{Limits, plan};
use tidegate_api::tidegate::{Heartbeat, ReleaseHistorySpec};
use tidegate_cel::{Arena, Value};
use tidegate_policy::release::{Request, WorkloadKind};
use tidegate_policy::{ChangeSet, Decision, Fact, FactKind, Settings, Snapshot, decide};

const TEMPLATES: usize = 6;
const TICK: i64 = 10;
const WINDOW: i64 = 300;

#[derive(Clone, Copy, Debug)]
enum Step {
    Release(usize),
    Heal,
    Crash,
    TogglePause,
    Restart,
    ToggleController,
    Wait(i64),
    MoveClock(i64),
}

fn step() -> impl Strategy<Value = Step> {
    prop_oneof![
        6 => (0..TEMPLATES).prop_map(Step::Release),
        7 => Just(Step::Heal),
        2 => Just(Step::Crash),
        2 => Just(Step::TogglePause),
        1 => Just(Step::Restart),
        2 => Just(Step::ToggleController),
        6 => (1..40_i64).prop_map(Step::Wait),
        1 => prop_oneof![-3600..-60_i64, 60..3600_i64].prop_map(Step::MoveClock),
    ]
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Pods {
    #[default]
    Starting,
    Healthy,
    Crashing,
}

/// The Deployment.
#[derive(Clone, Copy, Default)]
struct Cluster {
    template: usize,
    /// The template that its newest pods have.
    running: usize,
    pods: Pods,
    is_paused: bool,
    restarts: u32,
}

impl Cluster {
    fn take(&mut self, step: Step) {
        match step {
            Step::Release(template) => self.template = template,
            Step::Heal => self.pods = Pods::Healthy,
            Step::Crash => self.pods = Pods::Crashing,
            Step::TogglePause => self.is_paused ^= true,
            Step::Restart if self.pods == Pods::Healthy && !self.is_paused => {
                (self.restarts, self.pods) = (self.restarts + 1, Pods::Starting);
            }
            _ => {}
        }
        if !self.is_paused && self.running != self.template {
            (self.running, self.pods) = (self.template, Pods::Starting);
        }
    }

    fn object(self, namespace: &str) -> Json {
        let (replicas, updated, available) = match self.pods {
            _ if self.running != self.template => (1, 0, 1),
            Pods::Starting => (2, 1, 1),
            Pods::Healthy => (1, 1, 1),
            Pods::Crashing => (1, 1, 0),
        };
        // Each restart also spells the image another way.
        let hub = ["", "docker.io/library/"][self.restarts as usize % 2];
        let template = json!({
            "metadata": {"annotations": {"vso.secrets.hashicorp.com/restartedAt": self.restarts.to_string()}},
            "spec": {"containers": [{"name": "main", "image": format!("{hub}cart:{}", self.template)}]},
        });
        json!({"apiVersion": "apps/v1", "kind": "Deployment",
            "metadata": {"name": "cart", "namespace": namespace, "generation": 2, "creationTimestamp": Timestamp::UNIX_EPOCH},
            "spec": {"replicas": 1, "paused": self.is_paused, "template": template},
            "status": {"observedGeneration": 2, "replicas": replicas, "updatedReplicas": updated, "availableReplicas": available}})
    }
}

/// What the design says, from what a controller could see.
#[derive(Default)]
struct Model {
    /// The templates that ran healthy and have neither failed nor been left since, latest first.
    good: Vec<usize>,
    /// The template in the spec, and the last that reached pods.
    current: Option<usize>,
    begun: Option<usize>,
    was_healthy: bool,
    down_since: Option<i64>,
    /// For how long each template was seen serving.
    seen: [i64; TEMPLATES],
    /// For how long the current one has been seen healthy with nothing in between.
    streak: i64,
}

impl Model {
    fn see(&mut self, cluster: Cluster, now: i64) {
        let template = cluster.template;
        if self.current.replace(template) != Some(template) {
            (self.was_healthy, self.down_since, self.streak) = (false, None, 0);
        }
        if cluster.running != template {
            return;
        }
        let left = self
            .begun
            .replace(template)
            .filter(|left| *left != template);
        if self.good.contains(&template) {
            self.good.retain(|good| Some(*good) != left);
        }
        let is_back = self.was_healthy && self.down_since.is_some_and(|since| now < since + WINDOW);
        if cluster.pods == Pods::Crashing {
            self.good.retain(|good| *good != template);
            self.streak = 0;
            self.was_healthy &= now < *self.down_since.get_or_insert(now) + WINDOW;
        } else if cluster.pods == Pods::Healthy || is_back {
            self.good.retain(|good| *good != template);
            self.good.insert(0, template);
            (self.was_healthy, self.down_since) = (true, None);
        }
    }

    fn tick(&mut self) {
        if let Some(template) = self
            .current
            .filter(|_| self.was_healthy && self.down_since.is_none())
        {
            self.seen[template] += TICK;
            self.streak += TICK;
        }
    }

    fn is_target(&self, template: usize) -> bool {
        self.good.iter().take(3).any(|good| *good == template)
    }
}

/// The controller's side.
#[derive(Default)]
struct Stored {
    history: ReleaseHistorySpec,
    heartbeat: Option<Heartbeat>,
}

impl Stored {
    fn reconcile(&mut self, cluster: Cluster, now: Timestamp, is_new_leader: bool) {
        let (key, owner) =
            observe::member(WorkloadKind::Deployment, &cluster.object("stage"), &[]).unwrap();
        let crash = (cluster.pods == Pods::Crashing).then(|| {
            let template = cluster.running;
            let made_from = Cluster {
                template,
                ..cluster
            }
            .object("stage");
            let (_, pod) = observe::member(WorkloadKind::Deployment, &made_from, &[]).unwrap();
            Member::trouble(Template {
                crash: Some("CrashLoopBackOff".into()),
                ..observe::observe(&key, [&pod]).templates.remove(0)
            })
        });
        let seen = observe::observe(&key, crash.iter().chain([&owner]));
        (self.history.workload, self.history.environment) = (key, "staging".into());
        let limits = Limits {
            failure_window: SignedDuration::from_secs(WINDOW),
            soak_retention: Settings::default().soak_retention,
        };
        plan(&mut self.history, &seen, now, limits);
        self.heartbeat = Some(heartbeat::beat(self.heartbeat.take(), is_new_leader, now));
    }

    fn add_to(&self, snapshot: &mut Snapshot) {
        let heartbeat = ReleaseHistorySpec {
            heartbeat: self.heartbeat.clone(),
            ..ReleaseHistorySpec::default()
        };
        for (namespace, spec) in [("stage", &self.history), ("system", &heartbeat)] {
            let object = json!({"metadata": {"namespace": namespace, "name": "a"}, "spec": spec});
            snapshot.insert(Fact::new(FactKind::History, &object, snapshot.settings()).unwrap());
        }
    }
}

/// Staging is frozen twice, and prod has a gate whose message is the soak.
fn gates() -> Snapshot {
    let mut snapshot = Snapshot::new(Arc::new(Settings::default()));
    let namespace = |name, environment| {
        let labels = json!({"tidegate.io/environment": environment});
        (
            FactKind::Namespace,
            json!({"metadata": {"name": name, "labels": labels}}),
        )
    };
    let gate = |name, environment, spec: Json| {
        let labels = json!({"kardinal.io/applies-to": environment});
        let metadata = json!({"name": name, "namespace": "platform-policies", "labels": labels});
        (FactKind::Gate, json!({"metadata": metadata, "spec": spec}))
    };
    let soak =
        json!({"expression": "false", "messageExpression": "string(upstream.staging.soakMinutes)"});
    for (kind, object) in [
        namespace("stage", "staging"),
        namespace("shop", "prod"),
        gate("freeze", "staging", json!({"expression": "false"})),
        gate(
            "strict",
            "staging",
            json!({"expression": "false", "rollbacks": "judge"}),
        ),
        gate("soak", "prod", soak),
    ] {
        snapshot.insert(Fact::new(kind, &object, snapshot.settings()).unwrap());
    }
    snapshot
}

fn ask(snapshot: &Snapshot, object: &Json, old: &Json, now: Timestamp) -> Decision {
    let arena = Arena::new();
    let [object, old] = [object, old].map(|json| Value::from_json(json, &arena));
    let request = Request::imagine(&arena, object, old, "dev", []).unwrap();
    decide(&ChangeSet::admission(request), snapshot, now)
}

fn run(steps: &[Step]) -> Result<(), TestCaseError> {
    let (mut cluster, mut model, mut stored) =
        (Cluster::default(), Model::default(), Stored::default());
    let (mut snapshot, mut second, mut is_up, mut has_stepped) =
        (gates(), 1_800_000_000, true, false);
    let at = |second| Timestamp::from_second(second).unwrap();
    for step in [Step::Heal].iter().chain(steps) {
        cluster.take(*step);
        let (mut ticks, mut is_new_leader) = (0, false);
        match *step {
            Step::Wait(count) => ticks = count,
            Step::MoveClock(by) => (second, has_stepped) = (second + by, true),
            Step::ToggleController => (is_up, is_new_leader, model.streak) = (!is_up, true, 0),
            _ => {}
        }
        for tick in 0..=ticks {
            second += TICK * tick.min(1);
            if is_up {
                (0..tick.min(1)).for_each(|_| model.tick());
                model.see(cluster, second);
                stored.reconcile(cluster, at(second), is_new_leader);
            }
        }
        stored.add_to(&mut snapshot);
        for template in 0..TEMPLATES {
            let wanted = Cluster {
                template,
                ..cluster
            };
            let promotion = ask(&snapshot, &wanted.object("shop"), &Json::Null, at(second));
            let soak = 60 * promotion.results[0].message.parse::<i64>().unwrap();
            // A heartbeat vouches for the half minute after it.
            let grace = if is_up { 0 } else { 30 };
            prop_assert!(
                soak <= model.seen[template] + grace,
                "{template} has {soak} s after {step:?}"
            );
            if is_up && !has_stepped && template == cluster.template {
                prop_assert!(
                    soak > model.streak - 60,
                    "{template} has only {soak} s after {step:?}"
                );
            }
            if template == cluster.template {
                continue;
            }
            let change = ask(
                &snapshot,
                &wanted.object("stage"),
                &cluster.object("stage"),
                at(second),
            );
            let denies = |name| {
                (change.results.iter()).any(|result| result.gate.name == name && result.denies())
            };
            prop_assert!(denies("strict"));
            // A rollback that no controller has seen already rules out what it left.
            let was_just_left = model.begun == Some(template)
                && cluster.running == cluster.template
                && model.is_target(cluster.template);
            let is_target = model.is_target(template) && !was_just_left;
            prop_assert_eq!(
                !denies("freeze"),
                is_target,
                "{} after {:?}",
                template,
                step
            );
        }
    }
    Ok(())
}

proptest! {
    #![proptest_config(tidegate_seeded::seeded(64))]

    #[test]
    fn soak_is_what_was_seen_and_only_targets_pass_a_freeze(steps in prop::collection::vec(step(), 1..90)) {
        run(&steps)?;
    }
}
