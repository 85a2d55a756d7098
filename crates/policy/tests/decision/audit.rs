use super::*;
use tidegate_policy::audit::{Audit, Auditor};
use tidegate_policy::release::WorkloadKind;

impl World {
    fn auditor(&self) -> Auditor {
        Auditor::new(&self.snapshot)
    }

    pub(super) fn audit(&self, object: &Json) -> Option<Audit> {
        let mut kinds = WorkloadKind::ALL.into_iter();
        let kind = kinds.find(|kind| object["kind"] == kind.name()).unwrap();
        self.auditor().judge(kind, object.clone(), self.now)
    }
}

fn said(results: &[GateResult]) -> Vec<String> {
    let line = |result: &GateResult| {
        format!(
            "{} {} {:?} {}",
            result.gate.name, result.mode, result.outcome, result.message
        )
    };
    results.iter().map(line).collect()
}

#[test]
fn it_says_what_admission_says_of_a_creation() {
    let broken = |name, patch| with(rule(name, "false"), patch);
    let world = World::new([
        rule("tag", "release.images.all(it, !it.endsWith(':latest'))"),
        rule("faulty", "object.spec.missing > 1"),
        rule("invalid", "1 +"),
        rule("new", "oldObject == null && request.operation == 'CREATE'"),
        broken(
            "warned",
            "spec: {mode: warn, messageExpression: release.app}",
        ),
        broken("team", "metadata: {namespace: shop}"),
        broken("other-team", "metadata: {namespace: bank}"),
        broken("dev", "metadata: {labels: {kardinal.io/applies-to: dev}}"),
        broken("jobs", "spec: {match: {kinds: [Job]}}"),
        broken(
            "web",
            "spec: {match: {objectSelector: {matchLabels: {tier: web}}}}",
        ),
        broken(
            "pci",
            "spec: {match: {namespaceSelector: {matchLabels: {pci: x}}}}",
        ),
    ]);
    let web = with(deployment("cart:latest"), "metadata: {labels: {tier: web}}");
    for (object, violations) in [(deployment("cart:1"), 4), (web, 6)] {
        let audit = world.audit(&object).unwrap();
        assert_eq!(
            said(&audit.results),
            said(&world.create(&object).decision.results)
        );
        assert_eq!(audit.violations().count(), violations);
    }
}

#[test]
fn release_gates_and_rules_about_the_moment_of_a_change_are_left_out() {
    for (expression, read) in [
        ("release.user == 'ci'", "release.user"),
        ("'ops' in request.userInfo.groups", "request.userInfo"),
        ("!schedule.isWeekend", "schedule.isWeekend"),
        ("metrics['errors'].result == 'Pass'", "metrics.errors"),
        ("changewindow.isAllowed('winter')", "changewindow.winter"),
        ("upstream.staging.soakMinutes > 5", "upstream.staging"),
        ("size(release.newImages) == 0", "release.newImages"),
        ("object.status.replicas > 0", "object.status"),
    ] {
        let world = World::new([freeze(), rule("moment", expression)]);
        let gate = world.snapshot.gate(ORG, "moment").unwrap();
        assert_eq!(gate.unauditable().as_deref(), Some(read));
        assert!(
            world
                .audit(&deployment("cart:1"))
                .unwrap()
                .results
                .is_empty()
        );
    }
}

#[test]
fn a_rule_on_the_clock_says_when_to_look_again() {
    let expiry = "2027-01-10T00:00:00Z";
    let world = World::new([rule("grace", &format!("now < timestamp('{expiry}')"))]);
    let audit = world.audit(&deployment("cart:1")).unwrap();
    assert_eq!(audit.violations().count(), 0);
    assert_eq!(audit.next_change, Some(time(expiry)));
    let later = world.at(time(expiry)).audit(&deployment("cart:1")).unwrap();
    assert_eq!(later.violations().count(), 1);
}

#[test]
fn an_override_mends_nothing() {
    let opened = "spec: {overrides: [{reason: outage, expiresAt: '2027-01-10T00:00:00Z'}]}";
    let world = World::new([with(rule("closed", "false"), opened)]);
    world.deploy().allowed();
    assert_eq!(
        world
            .audit(&deployment("cart:2"))
            .unwrap()
            .violations()
            .count(),
        1
    );
}

#[test]
fn only_what_cannot_run_or_is_exempt_is_not_audited() {
    let exempt = with(shop(), "metadata: {name: kube-system}");
    let world = World::new([rule("closed", "false"), exempt]);
    let deleted = "metadata: {deletionTimestamp: '2027-01-01T00:00:00Z'}";
    for (kind, patch, is_audited) in [
        ("Deployment", "metadata: {namespace: kube-system}", false),
        ("Deployment", deleted, true),
        ("Pod", deleted, false),
        (
            "Pod",
            "metadata: {annotations: {kubernetes.io/config.mirror: a}}",
            false,
        ),
        ("Pod", "metadata: {labels: {pod-template-hash: a}}", true),
    ] {
        let object = with(with(deployment("cart:1"), patch), &format!("kind: {kind}"));
        assert_eq!(
            world.audit(&object).is_some(),
            is_audited,
            "{kind}: {patch}"
        );
    }
}

#[test]
fn only_a_kind_that_makes_such_copies_can_be_their_owner() {
    let world = World::new([rule("closed", "false")]);
    for (kind, api, owner, is_copy) in [
        ("ReplicaSet", "apps/v1", "Deployment", true),
        ("ReplicaSet", "argoproj.io/v1alpha1", "Rollout", true),
        ("Job", "batch/v1", "CronJob", true),
        ("Pod", "batch/v1", "Job", true),
        ("Pod", "v1", "Node", false),
        ("Pod", "v1", "Pod", false),
        ("Pod", "example.com/v1", "Job", false),
        ("StatefulSet", "example.com/v1", "Database", false),
    ] {
        let patch = format!(
            "{{kind: {kind}, metadata: {{ownerReferences: \
             [{{apiVersion: {api}, kind: {owner}, name: a, uid: b, controller: true}}]}}}}"
        );
        let audit = world.audit(&with(deployment("cart:1"), &patch)).unwrap();
        assert_eq!(audit.owner.is_some(), is_copy, "{kind} of {owner}");
    }
}

#[test]
fn an_owner_accounts_only_for_its_own_pods_and_its_own_template() {
    let world = World::new([
        rule(
            "pinned",
            "release.images.all(image, image != 'cart:latest')",
        ),
        rule("labelled", "'team' in object.metadata.labels"),
        rule("unplaced", "!has(release.podSpec.nodeName)"),
        rule("no-volumes", "!has(release.podSpec.volumes)"),
    ]);
    let owner = with(
        deployment("cart:1"),
        "{kind: ReplicaSet, metadata: {uid: u}, spec: {selector: {matchLabels: {app: cart}}}}",
    );
    let pod = yaml(
        "{apiVersion: v1, kind: Pod,
          metadata: {namespace: shop, name: cart-x, labels: {app: cart}, ownerReferences:
            [{apiVersion: apps/v1, kind: ReplicaSet, name: cart, uid: u, controller: true}]},
          spec: {nodeName: node, containers: [{name: main, image: 'cart:1'}],
            volumes: [{name: kube-api-access-x, projected: {}}]}}",
    );
    let all = ["labelled", "no-volumes", "unplaced"];
    let changed = "spec: {containers: [{name: main, image: 'cart:latest'}]}";
    let finished = format!("{{{changed}, status: {{phase: Succeeded}}}}");
    for (pod_patch, owner, reported) in [
        ("{}", owner.clone(), &[][..]),
        (changed, owner.clone(), &["pinned"]),
        (&finished, owner.clone(), &[]),
        (
            "spec: {volumes: [{name: kube-api-access-x, hostPath: {}}]}",
            owner.clone(),
            &["no-volumes"],
        ),
        ("metadata: {labels: {app: other}}", owner.clone(), &all),
        ("{}", with(owner.clone(), "metadata: {uid: other}"), &all),
        ("{}", Json::Null, &all),
    ] {
        let pod = with(pod.clone(), pod_patch);
        let (auditor, mut audit) = (world.auditor(), world.audit(&pod).unwrap());
        auditor.leave_to_owner(&mut audit, &pod, &owner, world.now);
        let names = Vec::from_iter(audit.violations().map(|result| result.gate.name.as_str()));
        assert_eq!(names, reported, "{pod_patch} under {owner}");
    }
}

#[test]
fn a_scope_changes_only_with_its_own_rules_and_namespace() {
    let world = World::new([rule("tag", "true")]);
    let before = world.auditor();
    let elsewhere = with(rule("own", "true"), "metadata: {namespace: bank}");
    for (fact, is_current, is_same) in [
        (kardinal("MetricCheck", ORG, "errors", "{}"), true, true),
        (freeze(), false, true),
        (elsewhere, false, true),
        (
            with(rule("tag", "true"), "status: {valid: true}"),
            false,
            true,
        ),
        (with(shop(), "metadata: {name: bank}"), false, true),
        (
            with(rule("tag", "true"), "spec: {mode: warn}"),
            false,
            false,
        ),
        (rule("more", "true"), false, false),
        (with(shop(), "metadata: {labels: {pci: x}}"), false, false),
    ] {
        let mut after = world.clone();
        after.add(fact.clone());
        assert_eq!(before.is_current(&after.snapshot), is_current, "{fact}");
        assert_eq!(
            before.scope("shop") == after.auditor().scope("shop"),
            is_same,
            "{fact}"
        );
    }
}
