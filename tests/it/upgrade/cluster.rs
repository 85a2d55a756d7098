//! Starts today's code on a cluster that a release has left.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::compare::Differences;
use super::etcd;
use super::objects::{self, CRD, text};
use super::release::{self, Release};
use super::samples::Shell;
use super::servers::Servers;
use crate::support::fixtures::{self, With};
use crate::support::meters::{Series, total};
use crate::support::{self, Run, Sandbox, Signal, eventually, eventually_eq, http};

/// The Secrets of this name are stored without their token, which each run has anew.
pub const GIT_SECRET: &str = "git";
/// The scenario leaves a workload of each kind here, in a freeze.
const FROZEN_NAMESPACE: &str = "shop";
/// The test's own namespace.
const WITNESS: &str = "witness";
/// The controller's record of when it was watching, which repeats no work.
const HEARTBEAT: &str = "ReleaseHistory.tidegate.io tidegate-system/heartbeat";

/// Each kind whose reconciles are counted: the process, the label in its metrics, and the kind.
const RECONCILERS: [(&str, &str, &str); 17] = [
    ("controller", "app", "App.cd.wardn.space"),
    (
        "controller",
        "environment",
        "DevStagingEnvironment.apps.example.com",
    ),
    ("controller", "fleet-bundle", "Bundle.fleet.cattle.io"),
    ("controller", "fleet-cluster", "Cluster.fleet.cattle.io"),
    (
        "controller",
        "fleet-registration",
        "ClusterRegistration.fleet.cattle.io",
    ),
    ("controller", "gate", "PolicyGate.kardinal.io"),
    ("controller", "gitrepo", "GitRepo.fleet.cattle.io"),
    ("controller", "helmapp", "HelmApp.fleet.cattle.io"),
    ("controller", "helmop", "HelmOp.fleet.cattle.io"),
    ("controller", "imagescan", "ImageScan.fleet.cattle.io"),
    ("controller", "keptn-metric", "KeptnMetric.metrics.keptn.sh"),
    ("controller", "metric", "MetricCheck.kardinal.io"),
    ("controller", "pipeline", "Pipeline.kardinal.io"),
    ("controller", "promotion-step", "PromotionStep.kardinal.io"),
    ("controller", "runner-pool", "CIRunnerPool.apps.example.com"),
    ("controller", "subscription", "Subscription.kardinal.io"),
    ("agent", "fleet-agent", "BundleDeployment.fleet.cattle.io"),
];

#[test]
fn an_upgrade_loses_nothing_and_repeats_nothing() {
    Release::all().iter().for_each(upgrade_from);
}

fn upgrade_from(release: &Release) {
    let cluster = support::bare();
    let servers = Servers::reset(release);
    let repositories = servers.empty_repositories();
    repositories.restore(release);
    let shift = release.age();
    let mut stored: Vec<Value> = release.read_shifted(release::OBJECTS, shift);
    for object in &mut stored {
        if object["kind"] == "Secret" && object["metadata"]["name"] == GIT_SECRET {
            object["data"]["token"] = BASE64_STANDARD.encode(&servers.gitea.token).into();
        }
    }

    // The garbage collector must not see an object before its owner.
    cluster.stop("kube-controller-manager", Signal::KILL);
    restore(&cluster, &stored);
    compare(&cluster, &stored).assert_none(release, "what reads back through today's CRDs");
    cluster.restart("kube-controller-manager", &[]);

    let tidegate = support::attach(&cluster);
    await_reconciles(&tidegate, &stored);
    let shell = Shell::on(&cluster, servers, &release.files());
    let samples = release.read_shifted(release::CLUSTER_SAMPLES, shift);
    shell
        .replay(&samples)
        .assert_none(release, "verdicts and commands");

    reapply_workloads(&cluster, &stored);
    await_a_new_release(&cluster);
    let mut differences = compare(&cluster, &stored);
    repositories.compare(release, &mut differences);
    differences.compare("notifications", &json!(0), &json!(servers.notifications()));
    differences.compare(
        "objects applied again",
        &json!(0),
        &json!(applies(&cluster)),
    );
    differences.assert_none(release, "what today's controller and agent leave");

    shell.run("./afterwards.sh").ok();
}

/// Installs today's CRDs, and puts the objects under them.
fn restore(cluster: &Sandbox, stored: &[Value]) {
    let mut crds = objects::own_crds();
    let list = json!({"apiVersion": "v1", "kind": "List", "items": crds});
    cluster.send("create", &list).ok();
    crds.extend(
        stored
            .iter()
            .filter(|object| object["kind"] == CRD)
            .cloned(),
    );
    etcd::put(cluster, stored, &crds);
    let served = "wait customresourcedefinitions --all --for=condition=Established --timeout=120s";
    cluster.kubectl(served).ok();
}

/// Notes what has been lost or changed, and any new object that shows work done again.
fn compare(cluster: &Sandbox, stored: &[Value]) -> Differences {
    let (mut today, mut differences) = (objects::list(cluster), Differences::default());
    for object in stored {
        let (name, mut object) = (objects::name(object), object.clone());
        object["metadata"]
            .as_object_mut()
            .unwrap()
            .remove("managedFields");
        match today.remove(&name) {
            Some(found) => {
                allow_migration(&mut object, &found);
                differences.compare(&format!("{name} "), &object, &found);
            }
            None => differences.note(&name, "is gone"),
        }
    }
    today.remove(HEARTBEAT);
    for (name, object) in today {
        let is_rollout =
            ["Job", "Pod", "ReplicaSet", "ControllerRevision"].contains(&text(&object["kind"]));
        let is_released_kind = || stored.iter().any(|old| old["kind"] == object["kind"]);
        let is_custom = !objects::is_built_in(&object) && object["kind"] != CRD;
        if (is_rollout || is_custom && is_released_kind())
            && object["metadata"]["namespace"] != WITNESS
        {
            differences.note(&name, "is new");
        }
    }
    differences
}

/// A history may be written once, to gain today's fields. All that it held must stay.
fn allow_migration(stored: &mut Value, found: &Value) {
    let generation = |object: &Value| object["metadata"]["generation"].as_u64();
    let next = generation(stored).map(|generation| generation + 1);
    if stored["kind"] == "ReleaseHistory" && generation(found) == next {
        stored["metadata"]["generation"] = json!(next);
    }
}

/// Waits until each reconciler has succeeded as often as it has objects.
fn await_reconciles(tidegate: &Sandbox, stored: &[Value]) {
    // A step that has ended is not reconciled again.
    let active = stored
        .iter()
        .filter(|object| object["status"]["state"] != "Verified");
    let names = Vec::from_iter(active.map(objects::name));
    for (process, label, kind) in RECONCILERS {
        let url = format!("http://{}/metrics", tidegate.record(process).admin.unwrap());
        let of_kind = names
            .iter()
            .filter(|name| name.starts_with(&format!("{kind} ")));
        let wanted = of_kind.count() as u64;
        eventually(&format!("{wanted} reconciles of {kind}"), || {
            let metrics = http().get(&url).send().unwrap().text().unwrap();
            let done = total(
                &Series::named(&metrics, "tidegate_reconciles_total"),
                |series| series.label("controller") == label && series.label("result") == "ok",
            );
            if done >= wanted { Ok(()) } else { Err(done) }
        });
    }
}

/// The history and the lifecycle count no reconcile that writes nothing. They work in order,
/// so once a new release has passed through both, they have seen every earlier write.
fn await_a_new_release(cluster: &Sandbox) {
    let namespace = fixtures::namespace(WITNESS, WITNESS);
    cluster
        .send(
            "create",
            &namespace.annotated("keptn.sh/lifecycle-toolkit", "enabled"),
        )
        .ok();
    let witness = cluster.within(WITNESS);
    let deployment = fixtures::deployment(WITNESS, "witness:1").with(
        "/spec/template/metadata/annotations",
        json!({"keptn.sh/workload": WITNESS}),
    );
    witness.send("create", &deployment).ok();
    eventually_eq("the lifecycle", json!("Succeeded"), || {
        witness.get("keptnworkloadversions")["items"][0]["status"]["status"].clone()
    });
    support::until("the history", || {
        witness.get("releasehistories")["items"][0]["spec"]["releases"][0]["healthySince"]
            .is_string()
    });
}

/// The server-side applies of the kinds that the scenario delivers. One that changes nothing
/// leaves no trace in the object, so only the API server's count shows it.
fn applies(cluster: &Sandbox) -> u64 {
    let delivered = ["configmaps", "deployments", "ingresses", "jobs", "services"];
    cluster.requests(|series| {
        series.label("verb") == "APPLY"
            && series.label("dry_run").is_empty()
            && delivered.contains(&series.label("resource"))
    })
}

/// Sends each frozen workload's manifest again, as another user. None may count as a release.
fn reapply_workloads(cluster: &Sandbox, stored: &[Value]) {
    let (frozen, mut kinds) = (cluster.within(FROZEN_NAMESPACE), Vec::new());
    for object in stored {
        let (kind, metadata) = (text(&object["kind"]), &object["metadata"]);
        let manifest = &metadata["annotations"]["kubectl.kubernetes.io/last-applied-configuration"];
        let is_applied = fixtures::WORKLOAD_KINDS.contains(&kind) && manifest.is_string();
        if metadata["namespace"] != FROZEN_NAMESPACE || !is_applied {
            continue;
        }
        // This is the request of `kubectl apply`, which itself sends none when nothing differs.
        let style = if objects::is_built_in(object) {
            "strategic"
        } else {
            "merge"
        };
        let name = text(&metadata["name"]);
        let mut patch = frozen.command(&format!(
            "patch {kind}/{name} --as=someone-else --as-group=system:masters --type={style} --patch"
        ));
        // A release is either denied or, with an override or as a rollback, warned of.
        patch.arg(text(manifest)).run().ok().never_says("(org)");
        kinds.push(kind);
    }
    for kind in fixtures::WORKLOAD_KINDS {
        assert!(kinds.contains(&kind), "no {kind} is stored");
    }
}
