use serde_json::{Value, json};

use super::*;

const NOW: Timestamp = Timestamp::UNIX_EPOCH;

fn spec(changes: Value) -> AppSpec {
    let mut spec = json!({"source": {"type": "Git"}, "destination": {"namespace": "shop"}});
    json_patch::merge(&mut spec, &changes);
    serde_json::from_value(spec).unwrap()
}

fn asking(kind: &str, id: &str) -> AppSpec {
    spec(json!({"operation": {"kind": kind, "id": id, "initiatedAt": NOW}}))
}

/// The cluster last got the content `old`. Each word turns something on.
fn decide(words: &str, hash: &str, state: &State) -> Step {
    let has = |word| words.split(' ').any(|given| given == word);
    let policy = json!({
        "automated": has("automated"), "prune": has("prune"),
        "selfHeal": has("selfHeal"), "requiresApproval": has("approval"),
    });
    let image =
        has("follow").then(|| json!({"repository": "a", "tag": "1", "tagPolicy": "Follow"}));
    let spec =
        spec(json!({"freeze": has("freeze"), "syncPolicy": policy, "source": {"image": image}}));
    let status = AppStatus {
        revision: "old".into(),
        synced_hash: "old".into(),
        approved_hash: "approved".into(),
        ..AppStatus::default()
    };
    let request = |kind, hash: &str| OperationState {
        kind,
        object_hash: hash.into(),
        ..OperationState::default()
    };
    let request = (has("Sync").then(|| request(OperationKind::Sync, "")))
        .or(has("Approve").then(|| request(OperationKind::Approve, "seen")));
    let desired = Desired {
        revision: hash,
        hash,
        states: vec![&State::Synced, state],
        has_hooks_due: false,
    };
    step(&spec, &status, request.as_ref(), &desired)
}

#[test]
fn freeze_approval_and_automation_apply_in_order() {
    use State::{Changed, Deleted, Extra, Kept};
    use Step::*;
    for (words, hash, state, wanted) in [
        ("", "new", Changed, Idle),
        ("Sync", "new", Changed, Deliver),
        ("automated", "new", Changed, Deliver),
        ("follow", "new", Changed, Deliver),
        ("follow", "old", Changed, Idle),
        ("automated approval freeze", "new", Changed, Freeze),
        ("automated approval", "new", Changed, AwaitApproval),
        ("approval Sync", "new", Changed, AwaitApproval),
        ("approval follow", "new", Changed, AwaitApproval),
        ("approval Approve", "seen", Changed, Deliver),
        ("approval Approve", "new", Changed, Outdated),
        ("automated approval", "approved", Changed, Deliver),
        ("automated approval", "new", Extra, AwaitApproval),
        ("automated", "new", Extra, MarkSynced),
        ("automated prune", "old", Extra, Deliver),
        ("automated prune", "old", Kept, MarkSynced),
        ("automated", "old", Deleted, MarkSynced),
        ("automated", "new", Deleted, Deliver),
        ("selfHeal", "old", Deleted, MarkSynced),
        ("Sync", "old", Deleted, Deliver),
        ("automated selfHeal approval", "old", Deleted, Deliver),
        ("automated selfHeal freeze", "old", Deleted, Freeze),
    ] {
        assert_eq!(decide(words, hash, &state), wanted, "{words}, {hash}");
    }
}

#[test]
fn an_operation_is_due_until_it_ends_and_never_again() {
    let mut status = AppStatus::default();
    let first = request(&asking("Sync", "a"), &mut status, NOW).unwrap();
    record(&mut status, first, awaiting_approval("x"), NOW);
    let held = request(&asking("Sync", "a"), &mut status, NOW).unwrap();
    assert_eq!(held.phase, Phase::Held);
    record(&mut status, held, delivered("1"), NOW);
    record(&mut status, OperationState::default(), delivered("2"), NOW);
    assert_eq!(request(&asking("Sync", "a"), &mut status, NOW), None);

    let second = request(&asking("Restart", ""), &mut status, NOW).unwrap();
    record(&mut status, second, awaiting_approval("x"), NOW);
    assert_eq!(request(&asking("Sync", "a"), &mut status, NOW), None);
    assert_eq!(status.last_request.as_ref().unwrap().reason, "Withdrawn");
    assert_eq!(request(&asking("Restart", ""), &mut status, NOW), None);
}

#[test]
fn an_approval_without_a_hash_needs_something_held() {
    let (spec, mut status) = (asking("Approve", "a"), AppStatus::default());
    status.object_hash = "shown".into();
    let approval = request(&spec, &mut status, NOW).unwrap();
    assert_eq!(refusal(&spec, &approval).unwrap().reason, "NothingHeld");
}

#[test]
fn a_failure_that_repeats_is_no_change() {
    let mut status = AppStatus::default();
    let mut fail = |now| {
        let failure = Outcome::new(Phase::Failed, "SyncFailed", "no");
        record(&mut status, OperationState::default(), failure, now);
        status.clone()
    };
    assert_eq!(fail(NOW), fail(Timestamp::MAX));
}

#[test]
fn repairs_keep_their_distance() {
    let repair = OperationState {
        triggered_by: SELF_HEAL.into(),
        ..OperationState::default()
    };
    let mut status = AppStatus::default();
    record(&mut status, repair.clone(), delivered("1"), NOW);
    assert_eq!(
        healing_pause(&status, &repair, NOW),
        Some(HEALING_PAUSE.unsigned_abs())
    );
    assert_eq!(healing_pause(&status, &repair, NOW + HEALING_PAUSE), None);
    assert_eq!(
        healing_pause(&status, &OperationState::default(), NOW),
        None
    );
}

#[test]
fn only_revisions_that_changed_something_are_remembered() {
    let mut status = AppStatus::default();
    for (revision, hash) in [("1", "a"), ("2", "a"), ("3", "b"), ("3", "c"), ("4", "d")] {
        mark_synced(&mut status, revision, hash);
    }
    assert_eq!(status.previous_revisions, ["2", "3"]);
    mark_synced(&mut status, "3", "c");
    assert_eq!(status.previous_revisions, ["2", "4"]);
    (10..30).for_each(|number| mark_synced(&mut status, &number.to_string(), &number.to_string()));
    assert_eq!(status.previous_revisions.len(), MAX_PREVIOUS_REVISIONS);
    assert_eq!(status.previous_revisions[0], "19");
}
