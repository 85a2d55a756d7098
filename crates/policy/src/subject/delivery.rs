//! What gates are asked about a delivery.
//!
//! Rules judge each write, and release gates each workload that is released, as at admission. But a
//! delivery is a release whatever it changes, so release gates also judge a stand-in for each of
//! its other changes.

use std::collections::BTreeSet;

use jiff::Timestamp;
use tidegate_api::ObjectKey;
use tidegate_cel::{Arena, Value};

use super::gates::Subject;
use crate::change_set::ChangeSet;
use crate::exemption::{Exemption, finishes_deletion, is_beyond_gates};
use crate::gate::Role;
use crate::input::{Input, Rollback};
use crate::input_set::InputSet;
use crate::neighbours::argo_rollouts::held_workloads;
use crate::release::{Release, Request};
use crate::snapshot::Snapshot;
use crate::user::User;

pub(super) fn subjects<'a>(
    set: &ChangeSet<'a>,
    (owner, user): (&'a ObjectKey, &'a User),
    snapshot: &'a Snapshot,
    now: Timestamp,
    arena: &'a Arena,
) -> Result<Vec<Subject<'a>>, Exemption> {
    let settings = snapshot.settings();
    let input = |release: Release<'a>| Input {
        is_delivered: true,
        ..Input::new(release, set.target, snapshot, now)
    };
    let owner_in = |namespace| input(owner_stand_in(owner, namespace, user, arena));
    if !set.known.contains(InputSet::OBJECT) {
        return Ok(vec![unrendered(set, owner_in(set.target.namespace))]);
    }
    let namespace_of = |release: &Release<'a>| match release.request.namespace {
        "" => set.target.namespace,
        namespace => namespace,
    };
    let mut exemption = None;
    let mut is_judged = |release: &&Release<'a>| {
        let request = &release.request;
        // A Namespace or a ClusterRole is exempt with the namespace that it counts as going to.
        let found = Exemption::of_sender(namespace_of(release), request.user, settings)
            .or(finishes_deletion(request).then_some(Exemption::Operation));
        exemption = exemption.or(found);
        found.is_none()
    };
    let writes = (set.writes.iter().filter(&mut is_judged))
        .flat_map(|write| std::iter::once(*write).chain(held_workloads(&write.request, arena)));
    let writes = Vec::from_iter(writes.map(input));
    let removals = Vec::from_iter(
        set.removals
            .iter()
            .filter(&mut is_judged)
            .copied()
            .map(input),
    );
    // The namespaces in which something changes. A set that shows no difference may still bring
    // one that cannot be seen from here, such as a Secret's value.
    let mut changed: BTreeSet<_> = (writes.iter().chain(&removals))
        .map(|input| namespace_of(&input.release))
        .collect();
    if set.writes.is_empty() && set.removals.is_empty() {
        changed.extend(set.unchanged.iter().map(namespace_of));
        changed.extend(changed.is_empty().then_some(set.target.namespace));
        exemption =
            (changed.iter()).find_map(|name| Exemption::of_sender(name, &user.name, settings));
        changed.retain(|name| Exemption::of_sender(name, &user.name, settings).is_none());
    }
    if let Some(exemption) = exemption.filter(|_| changed.is_empty()) {
        return Err(exemption);
    }

    let is_rollback = set.restores_earlier_set
        || removals.is_empty() && !writes.is_empty() && writes.iter().all(only_rolls_back_template);
    let rollback = if is_rollback {
        Rollback::Yes
    } else {
        Rollback::No
    };
    let rider = (!is_rollback && writes.iter().any(Input::is_rollback)).then(|| {
        let mut others = writes
            .iter()
            .filter(|write| !only_rolls_back_template(write))
            .chain(&removals);
        others.next().map(Input::title)
    });
    let rollback_note = rider
        .flatten()
        .map(|title| format!("not a rollback, since {title} gets a new change"));
    let stand_in = |input: Input<'a>| stand_in(Input { rollback, ..input }, set.known);
    let mut subjects = Vec::new();
    // The namespaces whose changes have a workload to answer for them.
    let mut represented = BTreeSet::new();
    for mut write in writes {
        let (release, is_release) = (write.release, write.is_release());
        if is_beyond_gates(release.request.group, release.request.kind) {
            continue;
        }
        // In this cluster admission will judge a release by its history, so this does too.
        if !is_rollback || !is_release || set.target.remote_home.is_some() {
            write.rollback = rollback;
        }
        subjects.push(Subject::of_write(write, set.known, is_release));
        if release.workload.is_some() {
            represented.insert(namespace_of(&release));
            subjects.extend((!is_release).then(|| stand_in(input(release))));
        }
    }
    let removed_workloads = removals
        .into_iter()
        .filter(|removal| removal.release.workload.is_some());
    for removal in removed_workloads {
        represented.insert(namespace_of(&removal.release));
        subjects.push(stand_in(removal));
    }
    for namespace in changed.difference(&represented) {
        let unchanged = set.unchanged.iter();
        let workloads = unchanged.filter(|release| release.request.namespace == *namespace);
        let mut inputs = Vec::from_iter(workloads.copied().map(input));
        inputs.extend(inputs.is_empty().then(|| owner_in(namespace)));
        subjects.extend(inputs.into_iter().map(stand_in));
    }
    for subject in &mut subjects {
        subject.rollback_note.clone_from(&rollback_note);
    }
    Ok(subjects)
}

/// Whether the write returns a workload to a healthy template, and leaves the rest of its spec.
fn only_rolls_back_template(write: &Input) -> bool {
    let release = write.release;
    let rest_is_same = match (release.workload, release.old_workload()) {
        (Some(new), Some(old)) => new.same_spec_outside_template(old),
        _ => true,
    };
    write.is_rollback() && rest_is_same
}

/// Release gates judge a change that releases nothing as this workload, or as the delivery's owner.
/// There is no new version to compare with the last, and an owner has no pods.
fn stand_in(mut input: Input, known: InputSet) -> Subject {
    input.is_stand_in = true;
    let mut absent = InputSet::OLD_OBJECT | InputSet::PREVIOUS_VERSION;
    if input.release.workload.is_none() {
        absent |= InputSet::OBJECT | InputSet::VERSION;
    }
    let gates = input.gates(known).filter(|gate| gate.role == Role::Release);
    let gates = gates.cloned().collect();
    Subject {
        absent,
        ..Subject::new(input, gates, known)
    }
}

/// Any gate of the environment may apply to objects that nobody has seen.
fn unrendered<'a>(set: &ChangeSet<'a>, mut owner: Input<'a>) -> Subject<'a> {
    if set.restores_earlier_set {
        owner.rollback = Rollback::Yes;
    }
    let gates = (owner.snapshot.gate_sets(owner.home())).flat_map(|gates| gates.iter());
    let gates = gates
        .filter(|gate| gate.role != Role::SkipPermission && gate.covers(owner.environment))
        .cloned()
        .collect();
    Subject::new(owner, gates, set.known)
}

/// The delivery's owner, as if it were written to `namespace`.
fn owner_stand_in<'a>(
    owner: &'a ObjectKey,
    namespace: &'a str,
    user: &'a User,
    arena: &'a Arena,
) -> Release<'a> {
    let metadata = [("namespace", namespace), ("name", owner.name.as_str())];
    let metadata = Value::object(arena, metadata.map(|(key, text)| (key, Value::Str(text))));
    let object = Value::object(
        arena,
        [
            ("apiVersion", Value::Str(&owner.api_version)),
            ("kind", Value::Str(&owner.kind)),
            ("metadata", metadata),
        ],
    );
    crate::delivery::delivered(arena, object, object, user).unwrap_or_else(|_| {
        Release::new(Request {
            namespace,
            name: &owner.name,
            ..Request::default()
        })
    })
}
