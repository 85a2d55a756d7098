//! What the shipped roles allow, as the API server sees it.

use super::NAMESPACE;
use crate::support::{self, Run, Sandbox};

/// Each line is `yes` or `no`, a verb, and `RESOURCE[/SUBRESOURCE][.GROUP]`.
#[track_caller]
fn expect(sandbox: &Sandbox, user: &str, namespace: &str, table: &str) {
    for line in table.trim().lines() {
        let [answer, verb, target] = line.split_whitespace().collect::<Vec<_>>()[..] else {
            panic!("{line}")
        };
        let (path, group) = target.split_once('.').unwrap_or((target, ""));
        let allowed = sandbox.may(user, namespace, verb, path, group);
        assert_eq!(allowed, answer == "yes", "{user}: {line}");
    }
}

#[test]
fn our_accounts_have_no_more_than_they_need() {
    let sandbox = support::shared();
    let account = |name| format!("system:serviceaccount:{NAMESPACE}:tidegate-{name}");
    for name in ["webhook", "controller"] {
        expect(
            sandbox,
            &account(name),
            "default",
            "
            yes watch policygates.kardinal.io
            yes get namespaces
            no list secrets
            no watch secrets
            no list configmaps
            no patch namespaces
            no create pods
            no update policygates.kardinal.io
            no create gateoverrides.tidegate.io
            no create leases.coordination.k8s.io
            no patch validatingwebhookconfigurations.admissionregistration.k8s.io
            no impersonate users
            no bind clusterroles.rbac.authorization.k8s.io
        ",
        );
    }
    expect(
        sandbox,
        &account("webhook"),
        NAMESPACE,
        "
        yes create subjectaccessreviews.authorization.k8s.io
        no get secrets
        yes get configmaps
        yes list pods
        no get pods/log
        no patch deployments.apps
        no list namespacefacts.tidegate.io
        no create releasehistories.tidegate.io
        no patch policygates/status.kardinal.io
    ",
    );
    expect(
        sandbox,
        &account("controller"),
        NAMESPACE,
        "
        yes get secrets
        yes create releasehistories.tidegate.io
        yes patch metricchecks/status.kardinal.io
        yes create leases.coordination.k8s.io
    ",
    );
}

#[test]
fn tenants_can_add_restrictions_but_not_lift_them() {
    let sandbox = support::shared();
    let shop = sandbox.tenant("rights");
    let holder = |role: &str, table| {
        let user = support::unique(role);
        shop.user(&user, role);
        expect(sandbox, &user, &shop.namespace, table);
    };
    for role in ["edit", "admin"] {
        holder(
            role,
            "
            yes create policygates.kardinal.io
            yes delete metricchecks.kardinal.io
            yes patch pipelines.kardinal.io
            yes create bundles.kardinal.io
            yes list releasehistories.tidegate.io
            no create gateoverrides.tidegate.io
            no create releasehistories.tidegate.io
            no delete releasehistories.tidegate.io
            no create changewindows.kardinal.io
            no patch metricchecks/status.kardinal.io
            no patch policygates/status.kardinal.io
            no update bundles/status.kardinal.io
            no assign namespaces
        ",
        );
    }
    holder(
        "view",
        "
        yes list policygates.kardinal.io
        yes list gateoverrides.tidegate.io
        no create policygates.kardinal.io
    ",
    );
    holder(
        "tidegate-break-glass",
        "
        yes create gateoverrides.tidegate.io
        no patch gateoverrides.tidegate.io
        no delete policygates.kardinal.io
    ",
    );
    holder(
        "tidegate-assign",
        "
        yes assign namespaces
        no patch namespaces
    ",
    );
}

#[test]
fn doctor_counts_a_gates_denial_as_health() {
    let sandbox = support::shared();
    let shop = sandbox.tenant("doctor");
    shop.freeze();
    let outcome = sandbox
        .tidegate(&format!("doctor -n {}", shop.namespace))
        .run();
    outcome.prints(&[
        "ok    rbac: ",
        "ok    validator: ",
        "was judged, and a gate denied it",
    ]);
}
