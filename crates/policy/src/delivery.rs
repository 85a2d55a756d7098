//! A set of objects on its way into a cluster, judged as one release.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde_json::{Value as Json, json};

use super::case::{Case, Remote};
use super::decide::{Effort, TooCostly, decide_case, excuse, hear, subject};
use super::gate::Role;
use super::judge::Judge;
use super::namespace::Namespace;
use super::{Decision, Fact, FactKind, Gate, GateResult, Outcome, Snapshot, forecast, overrides};
use crate::release::{Release, Request, WorkloadKind};
use tidegate_api::kardinal::Mode;
use tidegate_api::{ObjectKey, keys};
use tidegate_cel::{Arena, Value};

/// Each denial costs a forecast, and a status has room for few.
const MAX_DENIED_OBJECTS: usize = 5;

/// What a delivery would do.
#[derive(Default)]
pub struct Shipment {
    /// The object that orders it. Its namespace holds the team gates and overrides of a remote
    /// delivery.
    pub owner: ObjectKey,
    pub user: String,
    /// Where a cluster-scoped object counts as going.
    pub namespace: String,
    /// Each object as it would be stored, and as it is now or else null.
    pub writes: Vec<(Json, Json)>,
    /// The namespaces in which something would be deleted.
    pub prunes: BTreeSet<String>,
    /// The workloads among those.
    pub pruned: Vec<Json>,
    /// The workloads of the set that stay as they are.
    pub standing: Vec<Json>,
    /// The Namespaces that the snapshot cannot know: another cluster's, or those yet to be created.
    pub namespaces: BTreeMap<String, Json>,
    pub is_remote: bool,
}

/// The gates that deny `shipment`. Rules judge each write. Release gates judge each workload that
/// is released, and in a namespace where none is, they judge the change all the same.
pub fn decide_delivery(shipment: &Shipment, snapshot: &Snapshot, now: Timestamp) -> Decision {
    let mut snapshot = snapshot.clone();
    for (name, object) in shipment.namespaces.iter().filter(|_| !shipment.is_remote) {
        if !snapshot.has_namespace(name)
            && let Ok(fact) = Fact::new(FactKind::Namespace, object, snapshot.settings())
        {
            snapshot.insert(fact);
        }
    }
    let hearing = Hearing {
        shipment,
        snapshot: &snapshot,
        now,
    };
    let mut unjudged: BTreeSet<&str> = (shipment.prunes.iter().map(String::as_str))
        .chain(shipment.writes.iter().map(|(new, _)| namespace_of(new)))
        .map(|it| {
            if it.is_empty() {
                &shipment.namespace
            } else {
                it
            }
        })
        .collect();
    let (mut denials, mut unreleased) = (Vec::new(), Vec::from_iter(&shipment.pruned));
    for (new, old) in &shipment.writes {
        if denials.len() < MAX_DENIED_OBJECTS {
            denials.extend(hearing.denial(new, old, |case| {
                if case.is_release() {
                    unjudged.remove(namespace_of(new));
                } else if is_workload(new) {
                    unreleased.push(new);
                }
                decide_case(case, Effort::Full)
            }));
        }
    }
    // A gate that selects workloads must be asked about each, whatever is released beside it.
    for object in unreleased {
        if denials.len() < MAX_DENIED_OBJECTS {
            let selects = |gate: &Gate| gate.spec.selector.is_some();
            denials.extend(hearing.denial(object, object, |case| decide_stand_in(case, selects)));
        }
    }
    let set = (shipment.writes.iter().map(|(new, _)| new)).chain(&shipment.standing);
    let workloads: Vec<_> = set.filter(|it| is_workload(it)).collect();
    for namespace in unjudged {
        let owner = &shipment.owner;
        let owner = json!({"apiVersion": owner.api_version, "kind": owner.kind,
            "metadata": {"namespace": namespace, "name": owner.name}});
        let mut stand_ins = workloads.clone();
        stand_ins.retain(|it| namespace_of(it) == namespace);
        if stand_ins.is_empty() {
            stand_ins.push(&owner);
        }
        for object in stand_ins {
            if denials.len() < MAX_DENIED_OBJECTS {
                denials
                    .extend(hearing.denial(object, object, |case| decide_stand_in(case, |_| true)));
            }
        }
    }
    combine(denials)
}

/// Whether `objects` may go to a cluster in `environment` that we cannot see. Without them,
/// each gate that would read them fails, unless it is overridden.
pub fn decide_remote(
    owner: &Json,
    environment: &str,
    user: &str,
    objects: Option<&[Json]>,
    snapshot: &Snapshot,
    now: Timestamp,
) -> Decision {
    let (stand_in, owner, is_blind) = (owner, ObjectKey::of(owner), objects.is_none());
    let objects = objects.unwrap_or_default();
    let places = objects.iter().map(namespace_of).chain([&*owner.namespace]);
    let labelled = |name: &str| {
        let metadata = json!({"name": name, "labels": {keys::ENVIRONMENT: environment}});
        (name.to_owned(), json!({"metadata": metadata}))
    };
    let shipment = Shipment {
        user: user.to_owned(),
        namespace: owner.namespace.clone(),
        writes: objects.iter().map(|it| (it.clone(), Json::Null)).collect(),
        // With nothing to show, the delivery is still a change.
        prunes: BTreeSet::from_iter(objects.is_empty().then(String::new)),
        namespaces: places.map(labelled).collect(),
        is_remote: true,
        owner: owner.clone(),
        ..Shipment::default()
    };
    if is_blind {
        let hearing = Hearing {
            shipment: &shipment,
            snapshot,
            now,
        };
        let denial = hearing.denial(stand_in, stand_in, |case| {
            let mut decision = Decision::default();
            let gates = snapshot
                .gate_sets(&owner.namespace)
                .flat_map(|set| set.iter());
            for gate in gates.filter(|it| reads_objects(it, environment)) {
                if overrides::opening(case, gate, now).is_none() {
                    decision.results.push(GateResult {
                        outcome: Outcome::Error,
                        message: "error: the gate reads the objects, which are not rendered".into(),
                        ..GateResult::pass(gate)
                    });
                }
            }
            Ok(decision)
        });
        if let Some(denial) = denial {
            return denial;
        }
    }
    decide_delivery(&shipment, snapshot, now)
}

/// Whether the verdict on a remote delivery to `environment` can depend on what is delivered.
pub fn needs_objects(owner: &Json, environment: &str, snapshot: &Snapshot) -> bool {
    let home = namespace_of(owner);
    let mut gates = snapshot.gate_sets(home).flat_map(|set| set.iter());
    let mut overrides = snapshot.overrides.within(home);
    gates.any(|it| reads_objects(it, environment)) || overrides.any(|(_, it)| it.names_an_app())
}

fn reads_objects(gate: &Gate, environment: &str) -> bool {
    let reads_release = || {
        gate.reads_workload()
            || gate.reads(|root, _| {
                matches!(root, "release" | "bundle" | "upstream" | "previousBundle")
            })
    };
    gate.mode == Mode::Enforce
        && gate.environments.includes(environment)
        && match gate.role {
            Role::Rule(_) => true,
            Role::Release => gate.spec.selector.is_some() || reads_release(),
            Role::SkipPermission => false,
        }
}

struct Hearing<'a> {
    shipment: &'a Shipment,
    snapshot: &'a Snapshot,
    now: Timestamp,
}

impl Hearing<'_> {
    /// What `decide` makes of writing `new` over `old`, unless it allows that.
    fn denial(
        &self,
        new: &Json,
        old: &Json,
        decide: impl FnOnce(&Case) -> Result<Decision, TooCostly>,
    ) -> Option<Decision> {
        let (shipment, arena) = (self.shipment, Arena::new());
        let [object, old] = [new, old].map(|it| Value::from_json(it, &arena));
        let account = shipment.user.strip_prefix("system:serviceaccount:");
        let peers = (account.and_then(|it| it.split_once(':')))
            .map(|(namespace, _)| format!("system:serviceaccounts:{namespace}"));
        let groups = peers.iter().flat_map(|it| ["system:serviceaccounts", it]);
        let groups = groups.chain(["system:authenticated"]);
        // The engine has refused an object without a kind, and full effort is never too costly.
        let request = Request::imagine(&arena, object, old, &shipment.user, groups).ok()?;
        let request = request.managed_by(&arena, "tidegate");
        let namespace = shipment.is_remote.then(|| {
            let name = match request.namespace {
                "" => &shipment.namespace,
                name => name,
            };
            let known = shipment.namespaces.get(name);
            (
                name,
                known.map_or_else(|| Namespace::named(name), Namespace::new),
            )
        });
        let mut release = Release::new(request);
        let mut remote = None;
        if let Some((name, namespace)) = &namespace {
            let label = namespace
                .label(keys::ENVIRONMENT)
                .filter(|it| !it.is_empty());
            let default = self.snapshot.settings().default_environment.as_deref();
            release.environment = Some(label.or(default).unwrap_or(name));
            let home = &shipment.owner.namespace;
            remote = Some(Remote { home, namespace });
        }
        let mut case = Case::new(release, self.snapshot, self.now);
        case.remote = remote;
        decide(&case).ok().filter(|it| !it.allowed())
    }
}

/// Asks the release gates about a change that releases no workload. Those that compare with the
/// last release have nothing to compare, and without a workload, those that need one have no say.
fn decide_stand_in(case: &Case, is_asked: impl Fn(&Gate) -> bool) -> Result<Decision, TooCostly> {
    let mut judge = Judge::new(Effort::Full);
    let mut decision = Decision::default();
    let compares = |root: &str, _: &str| matches!(root, "oldObject" | "previousBundle");
    for gate in case.gates() {
        if gate.role != Role::Release || gate.reads(compares) || !is_asked(gate) {
            continue;
        }
        let result = hear(&mut judge, case, gate)?;
        let is_idle = case.release.workload.is_none()
            && gate.reads(|root, field| {
                root == "object" || root == "release" && matches!(field, "podSpec" | "version")
            });
        if !is_idle {
            decision.results.push(excuse(&mut judge, case, result)?);
        }
    }
    if !decision.allowed() {
        decision.subject = subject(case);
        decision.opens_at = forecast::opens_at(&mut judge, case, &decision.results)?;
    }
    Ok(decision)
}

/// Each gate once, for the first object that it denies. It opens when every object may go.
fn combine(denials: Vec<Decision>) -> Decision {
    let openings: Option<Vec<_>> = denials.iter().map(|it| it.opens_at).collect();
    let mut all = Decision {
        opens_at: openings.and_then(|it| it.into_iter().max()),
        ..Decision::default()
    };
    for Decision {
        subject, results, ..
    } in denials
    {
        for mut result in results.into_iter().filter(GateResult::denies) {
            let gate = &result.gate;
            if all
                .results
                .iter()
                .any(|it| std::sync::Arc::ptr_eq(&it.gate, gate))
            {
                continue;
            }
            let mut details = std::mem::take(&mut result.notes);
            if gate.is_rule() {
                details.insert(0, subject.clone());
            }
            if !details.is_empty() {
                result.message = format!("{} ({})", result.message, details.join(", "));
            }
            all.results.push(result);
        }
    }
    all
}

fn namespace_of(object: &Json) -> &str {
    object["metadata"]["namespace"].as_str().unwrap_or_default()
}

pub fn is_workload(object: &Json) -> bool {
    let key = ObjectKey::of(object);
    WorkloadKind::of(key.group(), &key.kind).is_some()
}
