//! Verdicts and patches, which must not depend on where the evaluator runs.

use serde_json::{Value, json};

use super::rig::{FREEZE, FROZEN, OPEN, Rig, creation, deploy, policies, update};
use crate::support::fixtures::{self, With, deployment};

#[test]
fn a_release_is_judged_by_its_environment() {
    for rig in Rig::both() {
        let heading = "tidegate denied Deployment shop/cart 1.4.2 in prod:";
        let denial = rig.validate(&deploy(FROZEN));
        let audit = &denial.denied(&[heading, FREEZE]).0["auditAnnotations"];
        assert!(audit.to_string().contains("freeze"), "{audit}");
        let dry_run = deploy(FROZEN).with("/request/dryRun", true);
        rig.validate(&dry_run).denied(&[FREEZE]);

        let cart = deployment("cart", "cart:1");
        let scaled = cart.clone().with("/spec/replicas", 5);
        rig.validate(&update(FROZEN, &cart, &scaled)).unpatched();
        let unpinned = creation(OPEN, &deployment("cart", "cart:latest"));
        rig.validate(&unpinned).warned("Pin the image");
    }
}

#[test]
fn a_namespace_that_no_file_names_is_its_own_environment() {
    let rig = Rig::embedded(&policies());
    rig.validate(&deploy("prod")).denied(&[FREEZE]);
    rig.validate(&deploy("elsewhere")).allowed();
}

#[test]
fn every_workload_is_stamped_once_and_only_on_top() {
    for rig in Rig::both() {
        for kind in fixtures::WORKLOAD_KINDS {
            let workload = fixtures::workload(kind, "cart", "cart:1.4.2");
            let review = creation(OPEN, &workload.annotated("tidegate.io/deployed-by", "boss"));
            let stamped = rig.mutate(&review).patched(&review);
            let write =
                &stamped["request"]["object"]["metadata"]["annotations"]["tidegate.io/stamped-for"];
            assert!(write.as_str().unwrap().starts_with("1/"), "{write}");
            let stamps = json!({
                "tidegate.io/stamped-for": write,
                "tidegate.io/app": "cart",
                "tidegate.io/workload": "cart",
                "tidegate.io/version": "1.4.2",
                "tidegate.io/environment": "dev",
                "tidegate.io/deployer": "other",
                "tidegate.io/deployed-by": "dev",
            });
            rig.validate(&review).denied(&["tidegate.io/deployed-by"]);
            let expected = review.with("/request/object/metadata/annotations", stamps);
            assert_eq!(stamped, expected, "{kind}");
            rig.mutate(&stamped).unpatched();
            rig.validate(&stamped).allowed();
        }
    }
}

#[test]
fn deletions_subresources_and_other_kinds_are_not_patched() {
    let rig = Rig::with_sidecar(&policies());
    let deletion = update(FROZEN, &deployment("a", "a:1"), &deployment("a", "a:1"))
        .with("/request/operation", "DELETE")
        .with("/request/object", Value::Null);
    let status = deploy(OPEN).with("/request/subResource", "status");
    let service = creation(FROZEN, &fixtures::object("v1", "Service", "a", json!({})));
    for review in [deletion, status, service] {
        rig.mutate(&review).unpatched();
        rig.validate(&review).allowed();
    }
}

#[test]
fn our_own_kinds_are_stamped_and_checked() {
    for rig in Rig::both() {
        let bundle = fixtures::bundle("cart-1", "cart", "cart", "1");
        let forged = creation(OPEN, &bundle.annotated("tidegate.io/created-by", "boss"));
        rig.validate(&forged).denied(&["tidegate.io/created-by"]);
        let stamped = rig.mutate(&forged).patched(&forged);
        rig.validate(&stamped).allowed();

        let stored = &stamped["request"]["object"];
        assert_eq!(stored["metadata"]["labels"]["kardinal.io/pipeline"], "cart");
        let retagged = stored.clone().with("/spec/images/0/tag", "2");
        let reason = "tidegate denied Bundle lab/cart-1: spec: immutable";
        rig.validate(&update(OPEN, stored, &retagged))
            .denied(&[reason]);

        let broken = fixtures::gate("typo", "dev", json!({"expression": "1 +"}));
        rig.validate(&creation(OPEN, &broken))
            .denied(&["line 1, column"]);
        let entry = json!({"reason": "hotfix", "expiresAt": jiff::Timestamp::now()});
        let spec = json!({"expression": "true", "overrides": [entry]});
        let listed = creation(OPEN, &fixtures::gate("both", "dev,prod", spec));
        let moved = rig.mutate(&listed).warned("GitOps").patched(&listed);
        let signed = &moved["request"]["object"]["spec"]["overrides"][0];
        assert_eq!(signed["createdBy"], "dev");
        rig.validate(&moved).allowed();
    }
}

#[test]
fn once_its_gates_are_compiled_a_usual_review_stays_on_the_io_thread() {
    let rig = Rig::embedded(&policies());
    let inline = || {
        rig.webhook
            .metric(r#"tidegate_evaluations_total{lane="inline"}"#)
    };
    rig.is_well();
    let before = inline();
    rig.is_well();
    assert_eq!(inline() - before, 2.0);
}

#[test]
fn a_six_megabyte_review_is_answered() {
    let padded = |image| {
        let env = json!([{"name": "PADDING", "value": "x".repeat(3_000_000)}]);
        deployment("cart", image).with("/spec/template/spec/containers/0/env", env)
    };
    let (old, new) = (padded("cart:1"), padded("cart:2"));
    for rig in Rig::both() {
        rig.validate(&update(FROZEN, &old, &new)).denied(&[FREEZE]);
        let review = update(OPEN, &old, &new);
        rig.validate(&review).allowed();
        let pooled = r#"tidegate_evaluations_total{lane="pool"}"#;
        assert_eq!(rig.evaluator().metric(pooled), 2.0);
    }
}
