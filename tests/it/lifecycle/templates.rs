//! Each changed template is checked, and one that fails or escapes its checks does no lasting harm.

use serde_json::{Value, json};

use super::team::*;
use crate::support::fixtures::{self, With};
use crate::support::{self, eventually_eq};

const PRE: &str = "pre-deployment-tasks";
const CONTAINER: &str = "/spec/template/spec/containers/0";

fn fixed_version(name: &str, tag: &str) -> Value {
    workload(
        "Deployment",
        name,
        "1.0",
        &[("workload", "cart"), (PRE, "check")],
    )
    .with(&format!("{CONTAINER}/image"), format!("cart:{tag}"))
}

#[test]
fn a_new_image_or_command_under_the_same_version_is_checked_and_a_rollback_is_not_held() {
    let team = Team::new(support::shared(), "fixed");
    let run = || team.one(VERSIONS, "cart-cart-1.0")["metadata"]["uid"].take();
    team.put(&passing("check"));
    team.put(&fixed_version("cart", "a"));
    team.completes(VERSIONS, "cart-cart-1.0");
    let first = run();
    team.kubectl("rollout restart deployment/cart").ok();
    team.await_rollout("deployment/cart");
    assert_eq!(run(), first);

    let commanded =
        fixed_version("cart", "a").with(&format!("{CONTAINER}/command"), json!(["other"]));
    team.put(&commanded);
    team.await_rollout("deployment/cart");
    assert_ne!(run(), first);

    team.put(&failing("check"));
    team.put(&fixed_version("cart", "b"));
    team.shows(VERSIONS, "cart-cart-1.0", &["WorkloadPreDeployTasksFailed"]);
    team.pods("b", 1, is_held);

    team.put(&fixed_version("cart", "a"));
    team.await_rollout("deployment/cart");
    let pod = team.pods("a", 1, is_running).remove(0);
    assert_eq!(pod["spec"]["containers"][0]["command"], Value::Null);
}

#[test]
fn two_templates_of_one_version_each_get_their_turn() {
    let team = Team::new(support::shared(), "twins");
    team.put(&passing("check"));
    team.put(&fixed_version("web", "web"));
    team.put(&fixed_version("worker", "worker"));
    team.pods("web", 1, is_running);
    team.pods("worker", 1, is_running);
}

#[test]
fn a_statefulset_recovers_from_a_failed_check_when_it_is_reverted() {
    let team = Team::new(support::shared(), "reverted");
    let good = workload("StatefulSet", "db", "1.0", &[]).with("/spec/replicas", 2);
    team.put(&good);
    team.completes(VERSIONS, "db-db-1.0");
    team.put(&failing("broken"));
    team.put(&workload("StatefulSet", "db", "2.0", &[(PRE, "broken")]).with("/spec/replicas", 2));
    team.shows(VERSIONS, "db-db-2.0", &["WorkloadPreDeployTasksFailed"]);
    team.pods("2.0", 1, is_held);
    team.put(&good);
    team.pods("1.0", 2, is_running);
}

/// The mutator leaves alone a pod that names its node, just as it does any pod while it is down.
#[test]
fn a_pod_that_the_mutator_missed_is_flagged_and_fails_its_version() {
    let sandbox = support::shared();
    let team = Team::new(sandbox, "missed");
    team.put(&slow("check"));
    team.put(&fixed_version("cart", "a"));
    team.job_of("check");
    let held = team.pods("a", 1, is_held).remove(0);
    let node = name(&sandbox.list("nodes")[0]).to_owned();
    let missed = fixtures::workload("Pod", "missed", "cart:a")
        .annotated("keptn.sh/workload", "cart")
        .annotated("keptn.sh/version", "1.0")
        .with("/spec/nodeName", node)
        .with("/metadata/labels", held["metadata"]["labels"].clone())
        .with(
            "/metadata/ownerReferences",
            held["metadata"]["ownerReferences"].clone(),
        );
    team.put(&missed);
    eventually_eq("the flag", "true", || {
        team.one("Pod", "missed")["metadata"]["annotations"]["tidegate.io/checks-skipped"].take()
    });
    assert!(
        team.event("ReconcilePodFailed")
            .contains("without its pre-deployment checks")
    );
    team.let_run("check");
    team.shows(
        VERSIONS,
        "cart-cart-1.0",
        &[
            "WorkloadDeployFailed",
            "started before the checks had passed",
        ],
    );
}

#[test]
fn tasks_run_where_pod_security_is_restricted() {
    let team = Team::new(support::shared(), "restricted");
    let label = json!({}).labelled("pod-security.kubernetes.io/enforce", "restricted");
    team.patch(&format!("namespace/{}", team.namespace), &label)
        .ok();
    team.put(&keptn(
        "KeptnTaskDefinition",
        "script",
        json!({"deno": {"inline": {"code": "1"}}}),
    ));
    team.put(&passing("container"));
    for name in ["script", "container"] {
        team.put(&keptn("KeptnTask", name, json!({"taskDefinition": name})));
        team.shows("KeptnTask", name, &["Succeeded"]);
    }
}
