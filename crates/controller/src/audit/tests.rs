use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::report::{Findings, ReportPlan, Violation, findings};
use super::state::{
    NamespaceState, RecentCopies, Reconciled, ResultDigest, ResultDigests, Seen, Work,
};
use tidegate_api::openreports::{OMITTED, Report};
use tidegate_policy::audit::{Audit, Auditor};
use tidegate_policy::release::WorkloadKind::{self, Deployment};
use tidegate_policy::{Fact, FactKind, Snapshot};

const NOW: Timestamp = Timestamp::constant(1_800_000_000, 0);

/// Team rules on the Deployments of `shop`, each a name, an expression and a message.
fn auditor(rules: &[(&str, &str, &str)]) -> Auditor {
    let mut snapshot = Snapshot::new(Arc::default());
    let gates = rules.iter().map(|(name, expression, message)| {
        let spec = json!({"expression": expression, "message": message, "match": {"kinds": ["Deployment", "Pod"], "templates": false}});
        (FactKind::Gate, json!({"metadata": {"namespace": "shop", "name": name}, "spec": spec}))
    });
    for (kind, object) in
        gates.chain([(FactKind::Namespace, json!({"metadata": {"name": "shop"}}))])
    {
        snapshot.insert(Fact::new(kind, &object, snapshot.settings()).unwrap());
    }
    Auditor::new(&snapshot)
}

fn metadata(name: &str, generation: i64, version: &str) -> Value {
    json!({"namespace": "shop", "name": name, "uid": name, "generation": generation, "resourceVersion": version})
}

fn audit(auditor: &Auditor, name: &str) -> Audit {
    let object = json!({"metadata": metadata(name, 1, "1")});
    auditor.judge(Deployment, object, NOW).unwrap()
}

fn report(auditor: &Auditor, workloads: usize, stored: &Report, now: Timestamp) -> Report {
    let (mut results, mut all) = (ResultDigests::new(), Findings::new());
    for name in (0..workloads).map(|number| format!("w{number:03}")) {
        let found = findings(&audit(auditor, &name));
        results.insert(
            (Deployment, name.into()),
            ResultDigest::new(&found, None, now),
        );
        all.extend((found.into_iter()).map(|finding| (Violation::of(&finding).digest, finding)));
    }
    ReportPlan::new(&results).report(all, stored, now)
}

#[test]
fn a_result_keeps_the_time_when_it_was_found() {
    let auditor = auditor(&[("closed", "false", "no")]);
    let later = NOW + SignedDuration::from_secs(5);
    let first = report(&auditor, 1, &Report::default(), NOW);
    assert!(report(&auditor, 1, &first, later) == first);
    let second = report(&auditor, 2, &first, later);
    let times = Vec::from_iter(
        second
            .results
            .iter()
            .map(|finding| finding.timestamp.seconds),
    );
    assert_eq!(times, [NOW.as_second(), later.as_second()]);
}

#[test]
fn a_cut_report_says_so_and_shows_every_rule() {
    for (message, is_cut_by_size) in [("no".to_owned(), false), ("語".repeat(1000), true)] {
        let auditor = auditor(&[
            ("all", "false", &message),
            (
                "last",
                "object.metadata.name != 'w599' || object.missing",
                "no",
            ),
        ]);
        let cut = report(&auditor, 600, &Report::default(), NOW);
        assert_eq!((cut.summary.fail, cut.summary.error), (600, 1));
        assert!(cut.results.len() <= 500);
        assert_eq!(cut.results.len() < 500, is_cut_by_size);
        assert!(serde_json::to_vec(&cut.results).unwrap().len() <= (512 << 10) + 1);
        assert_eq!(cut.results.last().unwrap().policy, "last");
        let omitted = &cut.metadata.annotations.as_ref().unwrap()[OMITTED];
        assert_eq!(*omitted, (601 - cut.results.len()).to_string());
        assert_eq!(report(&auditor, 3, &cut, NOW).metadata.annotations, None);
    }
}

fn observe(state: &mut NamespaceState, kind: WorkloadKind, metadata: Value, exists: bool) {
    let seen = if exists { Seen::Written } else { Seen::Deleted };
    let metadata = serde_json::from_value(metadata).unwrap();
    state.observe(kind, &metadata, seen, &mut RecentCopies::default());
}

/// Does the work as a reconcile would, leaving the Report at version 7.
fn reconciled(auditor: &Auditor, work: Work) -> Reconciled {
    let results = work.stale.into_keys().map(|key| {
        let audit = audit(auditor, &key.1);
        let result = ResultDigest::new(&findings(&audit), audit.next_change, NOW);
        (key, result)
    });
    Reconciled {
        results: results.collect(),
        written: Some(Some("7".into())),
        is_partial: false,
    }
}

/// A namespace that has audited `bad` and `good`.
fn settled(auditor: &Auditor) -> NamespaceState {
    let mut state = NamespaceState::new(auditor.scope("shop"));
    for name in ["bad", "good"] {
        observe(&mut state, Deployment, metadata(name, 1, "1"), true);
    }
    let work = state.take(NOW);
    state.record(reconciled(auditor, work));
    assert!(!state.has_work(NOW));
    state
}

const NAMED: (&str, &str, &str) = ("named", "object.metadata.name == 'good'", "no");

#[test]
fn only_what_can_change_a_report_is_work() {
    let auditor = auditor(&[NAMED]);
    let causes_work = |change: &dyn Fn(&mut NamespaceState)| {
        let mut state = settled(&auditor);
        change(&mut state);
        state.has_work(NOW)
    };
    let written = |kind, name: &str, generation, exists| {
        causes_work(&|state| observe(state, kind, metadata(name, generation, "2"), exists))
    };
    assert!(!written(Deployment, "bad", 1, true), "a new status");
    assert!(
        !written(WorkloadKind::Job, "new", 1, true),
        "a kind with no rule"
    );
    assert!(!written(Deployment, "good", 1, false));
    assert!(written(Deployment, "good", 2, true));
    assert!(written(Deployment, "bad", 1, false));
    assert!(!causes_work(&|state| state.set_scope(auditor.scope("shop"))));
    assert!(causes_work(&|state| state.set_scope(Default::default())));
    assert!(
        !causes_work(&|state| state.observe_report(Some("7".into()))),
        "our own write"
    );
    assert!(causes_work(&|state| state.observe_report(Some("8".into()))));
    assert!(causes_work(&|state| state.observe_report(None)));
    for (survivor, is_work) in [("bad", false), ("good", true)] {
        let relist = |state: &mut NamespaceState| {
            state.begin_list(Deployment);
            observe(state, Deployment, metadata(survivor, 1, "2"), true);
            state.end_list(Deployment);
        };
        assert_eq!(causes_work(&relist), is_work);
    }
}

#[test]
fn a_change_during_a_reconcile_is_not_lost() {
    let auditor = auditor(&[NAMED]);
    for exists in [true, false] {
        let mut state = settled(&auditor);
        observe(&mut state, Deployment, metadata("new", 1, "2"), true);
        let work = state.take(NOW);
        assert_eq!((work.stale.len(), work.violators.len()), (1, 1));
        observe(&mut state, Deployment, metadata("new", 2, "3"), exists);
        state.record(reconciled(&auditor, work));
        assert!(state.has_work(NOW));
    }
}

#[test]
fn the_clock_makes_work_only_when_a_result_may_change() {
    let expiry = NOW + SignedDuration::from_hours(1);
    let expression = format!("object.metadata.name == 'good' || now < timestamp('{expiry}')");
    let mut state = settled(&auditor(&[("grace", &expression, "no")]));
    assert!(!state.has_work(expiry - SignedDuration::from_secs(1)));
    assert!(state.has_work(expiry));
    assert_eq!(state.take(expiry).stale.len(), 1);
}

#[test]
fn nothing_is_kept_for_the_pods_that_their_owners_account_for() {
    let auditor = auditor(&[NAMED]);
    let (mut state, mut recent) = (settled(&auditor), RecentCopies::default());
    let mut show = |state: &mut NamespaceState, name: &str, version: &str, seen| {
        let mut pod = metadata(name, 1, version);
        pod["ownerReferences"] = json!([{"apiVersion": "apps/v1", "kind": "ReplicaSet",
            "name": "good", "uid": "good", "controller": true}]);
        let pod = serde_json::from_value(pod).unwrap();
        state.observe(WorkloadKind::Pod, &pod, seen, &mut recent);
    };
    // How many Pods the next reconcile reads by name, and whether it reads all. None is reported.
    let reconcile = |state: &mut NamespaceState| {
        let work = state.take(NOW);
        let is_pod = |key: &&(WorkloadKind, _)| key.0 == WorkloadKind::Pod;
        let named = work.stale.keys().filter(is_pod).count();
        let clean = |key| (key, ResultDigest::default());
        state.record(Reconciled {
            results: work.stale.into_keys().map(clean).collect(),
            written: None,
            is_partial: false,
        });
        (named, work.scans.contains(&WorkloadKind::Pod))
    };
    for number in 0..10_000 {
        show(&mut state, &format!("p{number}"), "1", Seen::Listed);
    }
    assert_eq!(reconcile(&mut state), (0, true));
    show(&mut state, "new", "2", Seen::Written);
    assert_eq!(reconcile(&mut state), (1, false));
    show(&mut state, "new", "3", Seen::Written);
    assert!(!state.has_work(NOW), "a new status");
    state.invalidate();
    assert_eq!(reconcile(&mut state), (0, true));
}
