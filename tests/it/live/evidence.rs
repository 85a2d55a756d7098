//! A gate opens only on what a controller saw, in the right team's namespace.

use jiff::SignedDuration;
use reqwest::Method;
use serde_json::{Value, json};

use super::{
    await_healthy, await_object, await_releases, backdate, column, in_seconds, release, time,
};
use crate::support::fixtures::{With, deployment, workload};
use crate::support::{self, Signal, Tenant, eventually, unique};

const SINCE: &str = "releases/0/healthySince";
const HOUR: SignedDuration = SignedDuration::from_hours(1);

fn soak_gate(prod: &Tenant, staging: &Tenant) {
    let expression = format!("upstream['{}'].soakMinutes >= 30", staging.environment);
    prod.org_gate("soak", json!({"expression": expression}));
}

fn crashing(object: Value) -> Value {
    object.with(
        "/spec/template/metadata/annotations",
        json!({"tidegate.io/simulate": "fail"}),
    )
}

#[test]
fn soak_stops_with_the_controller_and_the_next_leader_records_the_gap() {
    let sandbox = support::private(&[]);
    let (staging, prod) = (sandbox.tenant("staging"), sandbox.tenant("prod"));
    let (system, cart) = (
        sandbox.within("tidegate-system"),
        deployment("cart", "cart:1"),
    );
    soak_gate(&prod, &staging);
    release(&staging, "cart", "cart:1");
    backdate(&staging, "deployment-cart", SINCE, HOUR);
    await_object(&system, "releasehistory/heartbeat", Value::is_object);
    prod.await_allowed(&cart);

    sandbox.stop("controller", Signal::TERM);
    let last = backdate(
        &system,
        "heartbeat",
        "heartbeat/at",
        SignedDuration::from_mins(50),
    );
    prod.await_denied(
        &cart,
        &["for 10 min, and no controller has watched it since"],
    );
    sandbox.restart("controller", &[]);
    let heartbeat = await_object(&system, "releasehistory/heartbeat", |stored| {
        stored["spec"]["heartbeat"]["gaps"].is_array()
    });
    let gap = &heartbeat["spec"]["heartbeat"]["gaps"][0];
    assert_eq!(time(&gap["from"]), last);
    prod.await_denied(&cart, &["has been healthy in", "for 10 min", "opens at"]);

    // With the mutator away, a release keeps the stamps of the one before. They are not its own.
    sandbox
        .kubectl("delete mutatingwebhookconfiguration tidegate")
        .ok();
    let bob = staging.user("bob", "edit");
    let _stale = eventually("the mutator to go", || {
        let sent =
            bob.kubectl("set image deployment/cart app=cart:2 --dry-run=server --output=json");
        sent.check(|sent| {
            sent.json()["metadata"]["annotations"]["tidegate.io/deployed-by"] == "admin"
        })
    });
    bob.kubectl("set image deployment/cart app=cart:2").ok();
    await_healthy(&staging, "deployment-cart", "cart:2");
    bob.kubectl("rollout undo deployment/cart").ok();
    let releases = await_healthy(&staging, "deployment-cart", "cart:1");
    assert_eq!(column(&releases, "releasedBy"), ["", "", "admin"]);
}

#[test]
fn soak_outlasts_twenty_releases_and_stays_with_its_team_and_environment() {
    let sandbox = support::shared();
    let (staging, prod) = (sandbox.tenant("staging"), sandbox.tenant("prod"));
    let cart = deployment("cart", "docker.io/library/cart:1");
    soak_gate(&prod, &staging);
    release(&staging, "cart", "cart:1");
    backdate(&staging, "deployment-cart", SINCE, HOUR);
    prod.await_allowed(&cart);

    // While it is down it has none.
    staging
        .kubectl("annotate pods --all tidegate.io/simulate=fail")
        .ok();
    prod.await_denied(&cart, &["was last seen unavailable or failing"]);
    staging.kubectl("delete pods --all").ok();
    prod.await_allowed(&cart);

    // The history keeps three healthy templates whatever follows, so more than that must come.
    for version in 2..=4 {
        release(&staging, "cart", &format!("cart:{version}"));
    }
    let path = format!(
        "/apis/apps/v1/namespaces/{}/deployments/cart",
        staging.namespace
    );
    for version in 5..=24 {
        let next = deployment("cart", &format!("cart:{version}")).with("/spec/replicas", 0);
        let sent = sandbox.request(Method::PUT, &path).json(&next).send();
        sent.unwrap().error_for_status().unwrap();
    }
    let releases = await_releases(&staging, "deployment-cart", |newest| {
        newest["version"] == "24"
    });
    assert!(!column(&releases, "version").contains(&"1"), "{releases:?}");
    prod.dry_run(&cart).ok();

    let other = sandbox.tenant_in("blog", &staging.environment);
    release(&other, "cart", "cart:99");
    backdate(&other, "deployment-cart", SINCE, HOUR);
    let theirs = deployment("cart", "cart:99");
    prod.await_denied(
        &theirs,
        &["several namespaces", "tidegate.io/upstream-namespaces"],
    );
    let narrow = |names: &str| {
        let annotation = json!({}).annotated("tidegate.io/upstream-namespaces", names);
        sandbox
            .patch(&format!("namespace/{}", prod.namespace), &annotation)
            .ok();
    };
    narrow(&staging.namespace);
    prod.await_allowed(&cart);
    prod.dry_run(&theirs)
        .denied(&["cart:99 has not run healthy"]);

    // A namespace that joins the environment brings no soak from where it was.
    let dev = sandbox.tenant("dev");
    release(&dev, "cart", "cart:50");
    backdate(&dev, "deployment-cart", SINCE, HOUR);
    narrow(&dev.namespace);
    let moved = deployment("cart", "cart:50");
    prod.await_denied(&moved, &["none of the namespaces"]);
    let label = json!({}).labelled("tidegate.io/environment", &staging.environment);
    sandbox
        .patch(&format!("namespace/{}", dev.namespace), &label)
        .ok();
    prod.await_denied(&moved, &["cart:50 has been healthy", "for 0 min"]);
}

#[test]
fn a_release_that_is_undone_while_it_crashes_has_failed() {
    let sandbox = support::shared();
    let (staging, prod) = (sandbox.tenant("staging"), sandbox.tenant("prod"));
    let expression = format!(
        "upstream['{}'].recentFailureCount == 0",
        staging.environment
    );
    let gate = prod.org_gate("sound", json!({"expression": expression}));
    for kind in ["Deployment", "StatefulSet", "DaemonSet"] {
        let name = kind.to_lowercase();
        let (history, good) = (format!("{name}-{name}"), workload(kind, &name, "cart:1"));
        staging.apply(&good).ok();
        await_healthy(&staging, &history, "cart:1");
        prod.await_allowed(&good);
        // The image is the same, so only the pod's revision tells which template crashes.
        staging.apply(&crashing(good.clone())).ok();
        await_releases(&staging, &history, |newest| {
            newest["failing"] == "CrashLoopBackOff"
        });
        staging.apply(&good).ok();
        let releases = await_releases(&staging, &history, |newest| newest["failing"].is_null());
        assert_eq!(
            column(&releases, "outcome"),
            ["", "Failed", "Superseded"],
            "{kind}"
        );
        prod.await_denied(&good, &[&gate]);
    }

    let misspelt = format!("upstream['{}'].recentFailureCount == 0", unique("stagign"));
    prod.org_gate("misspelt", json!({"expression": misspelt}));
    (prod.dry_run(&deployment("search", "search:1"))).denied(&["no environment \"stagign-"]);
}

#[test]
fn a_hook_soaks_from_its_success_after_it_is_gone() {
    let sandbox = support::shared();
    let (staging, prod) = (sandbox.tenant("staging"), sandbox.tenant("prod"));
    soak_gate(&prod, &staging);
    staging
        .apply(&workload("Job", "migrate-41", "shop/migrations:2"))
        .ok();
    await_releases(&staging, "job-migrations", |newest| {
        newest["outcome"] == "Succeeded"
    });
    staging.kubectl("delete job/migrate-41").ok();
    await_object(&staging, "releasehistory/job-migrations", |stored| {
        stored["spec"]["deletedAt"].is_string()
    });
    let migrate = workload("Job", "migrate-7", "shop/migrations:2");
    prod.await_denied(&migrate, &["for 0 min", "opens at"]);
    backdate(&staging, "job-migrations", SINCE, HOUR);
    prod.await_allowed(&migrate);
}

#[test]
fn fifty_one_off_jobs_leave_one_history() {
    let sandbox = support::private(&[]);
    // Pods would only make this slow. The test finishes each Job as its controller would.
    let ci = sandbox.tenant("ci");
    let jobs = format!("/apis/batch/v1/namespaces/{}/jobs", ci.namespace);
    for run in 0..50 {
        let name = format!("build-{run}");
        let job = workload("Job", &name, "ci/runner:1").with("/spec/managedBy", "example.com/test");
        sandbox.post(&jobs, &job).unwrap();
        let now = in_seconds(0);
        let condition = |name| json!({"type": name, "status": "True", "lastTransitionTime": now});
        let status = json!({"status": {"succeeded": 1, "startTime": now, "completionTime": now,
            "conditions": [condition("SuccessCriteriaMet"), condition("Complete")]}});
        let finish = (sandbox.request(Method::PATCH, &format!("{jobs}/{name}/status")))
            .header("content-type", "application/merge-patch+json")
            .body(status.to_string());
        let delete = sandbox.request(
            Method::DELETE,
            &format!("{jobs}/{name}?propagationPolicy=Background"),
        );
        for request in [finish, delete] {
            request.send().unwrap().error_for_status().unwrap();
        }
    }
    let history = await_object(&ci, "releasehistory/job-runner", |stored| {
        stored["spec"]["deletedAt"].is_string()
    });
    let count = |list: &str| history["spec"][list].as_array().unwrap().len();
    assert_eq!((count("releases"), count("earlierRuns")), (20, 1));
    assert_eq!(ci.list("releasehistories").len(), 1);
    assert!(ci.list("events").len() <= 20 && ci.list("reports").len() <= 1);
}
