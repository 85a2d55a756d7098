//! Argo Rollouts: its controller, its kubectl plugin, and the kinds that it makes pods from.

use serde_json::{Value, json};

use super::{account, cluster_wide, install_argo_kinds, only_our_registry, pod_template, role};
use crate::support::fixtures::{With, deployment, object, workload};
use crate::support::{Kubectl, Output, Run, Sandbox, Tenant, shared, unique, until};

const API: &str = "argoproj.io/v1alpha1";
pub const CONTROLLER: &str = "system:serviceaccount:argo-rollouts:argo-rollouts";
const GROUPS: &[&str] = &["apps", "batch", "", "argoproj.io"];

/// What `edit` has once Argo Rollouts is installed, and PodTemplates.
pub fn editor_role(sandbox: &Sandbox) -> String {
    let resources = [
        "replicasets",
        "deployments",
        "jobs",
        "pods",
        "podtemplates",
        "rollouts",
        "rollouts/status",
        "experiments",
        "analysisruns",
        "analysistemplates",
    ];
    role(sandbox, GROUPS, &resources)
}

pub fn experiment(image: &str) -> Value {
    let template = json!({
        "name": "canary",
        "selector": {"matchLabels": {"app": "trial"}},
        "template": pod_template("trial", image),
    });
    object(API, "Experiment", "trial", json!({"templates": [template]}))
}

fn analysis(kind: &str, image: &str) -> Value {
    let job = json!({"spec": {"template": pod_template("smoke", image)}});
    let metrics = json!([{"name": "test", "provider": {"job": job}}]);
    object(API, kind, "smoke", json!({"metrics": metrics}))
}

pub fn write_status(sender: &Kubectl, status: Value) -> Output {
    let target = "rollouts.argoproj.io/cart --subresource=status";
    sender.patch(target, &json!({"status": status}))
}

fn tenant(sandbox: &Sandbox) -> (Tenant<'_>, String) {
    install_argo_kinds(sandbox);
    (sandbox.tenant("shop"), editor_role(sandbox))
}

#[test]
fn experiments_and_analysis_jobs_meet_the_gates_and_rules() {
    let sandbox = shared();
    let (shop, editor) = tenant(sandbox);
    let developer = shop.user("developer", &editor);
    let kinds = |image| {
        let [run, template] = ["AnalysisRun", "AnalysisTemplate"].map(|kind| analysis(kind, image));
        [experiment(image), run, template]
    };
    let registry = only_our_registry(&shop);
    for (ours, foreign) in kinds("r.test/cart:1")
        .iter()
        .zip(kinds("other.test/cart:1"))
    {
        developer.dry_run(&foreign).denied(&[&registry]);
        developer.apply(ours).ok();
    }
    let by_argument = |image| {
        analysis("AnalysisRun", "{{args.image}}")
            .with("/spec/args", json!([{"name": "image", "value": image}]))
    };
    developer.dry_run(&by_argument("r.test/cart:2")).ok();
    (developer.dry_run(&by_argument("other.test/cart:2"))).denied(&[&registry]);

    let freeze = shop.freeze();
    for changed in kinds("r.test/cart:2") {
        developer.dry_run(&changed).denied(&[&freeze]);
    }
    let folder = crate::support::scratch();
    let file = folder.path().join("trial.json");
    std::fs::write(&file, experiment("r.test/cart:2").to_string()).unwrap();
    let check = format!("check --cluster -n {} -f", shop.namespace);
    let checked = shop.tidegate(&check).arg(file).run();
    checked.exits(1).prints(&[&freeze]);

    // Stopping one, or an analysis that starts no pod, brings nothing new.
    for running in [
        "experiments.argoproj.io/trial",
        "analysisruns.argoproj.io/smoke",
    ] {
        (developer.patch(running, &json!({"spec": {"terminate": true}}))).ok();
    }
    let query = json!({"prometheus": {"query": "0"}});
    let queries = analysis("AnalysisRun", "").with("/spec/metrics/0/provider", query);
    developer.dry_run(&queries).ok();
}

#[test]
fn its_controller_goes_on_in_a_freeze_wherever_it_is_installed() {
    let sandbox = shared();
    let (shop, editor) = tenant(sandbox);
    let elsewhere = account(&unique("delivery"), "platform-argo-rollouts");
    let controllers = [
        shop.user(CONTROLLER, &editor),
        cluster_wide(sandbox, &shop, &elsewhere, &editor),
    ];
    let impostors = [
        shop.user(&account(&shop.namespace, "argo-rollouts"), &editor),
        cluster_wide(sandbox, &shop, &account(&unique("ci"), "deployer"), &editor),
    ];
    let borrowed = deployment("borrowed", "cart:1").with("/spec/replicas", 0);
    shop.apply(&borrowed).ok();
    let freeze = shop.freeze();

    let its_own = [
        workload("ReplicaSet", "cart-1", "cart:2"),
        workload("Job", "smoke-1", "smoke:2"),
        experiment("cart:2"),
        analysis("AnalysisRun", "smoke:2"),
    ];
    let not_its_own = [
        deployment("borrowed", "cart:2"),
        workload("Pod", "cart", "cart:2"),
        workload("Rollout", "cart", "cart:2"),
        analysis("AnalysisTemplate", "smoke:2"),
    ];
    for (controller, impostor) in controllers.iter().zip(&impostors) {
        for made in &its_own {
            controller.dry_run(made).ok();
            impostor.dry_run(made).denied(&[&freeze]);
        }
        for other in &not_its_own {
            controller.dry_run(other).denied(&[&freeze]);
        }
    }
}

#[test]
fn a_tenant_steers_a_rollout_but_cannot_make_it_healthy() {
    let sandbox = shared();
    let (shop, editor) = tenant(sandbox);
    let developer = shop.user("developer", &editor);
    developer.apply(&workload("Rollout", "cart", "cart:1")).ok();
    let paused = json!({"phase": "Paused", "pauseConditions": [{"reason": "CanaryPauseStep"}]});
    write_status(&shop.user(CONTROLLER, &editor), paused).ok();

    for command in [
        json!({"abort": true}),
        json!({"abort": false}),
        json!({"pauseConditions": null, "controllerPause": false, "currentStepIndex": 2}),
        json!({"promoteFull": true}),
    ] {
        write_status(&developer, command).ok();
    }
    let namesake = shop.user(&account(&shop.namespace, "argo-rollouts"), &editor);
    let everywhere = cluster_wide(sandbox, &shop, &unique("developer"), &editor);
    for sender in [&developer, &namesake, &everywhere] {
        for (forged, field) in [
            (json!({"phase": "Healthy", "abort": true}), "status.phase"),
            (json!({"phase": null}), "status.phase"),
            (json!({"availableReplicas": 1}), "status.availableReplicas"),
        ] {
            write_status(sender, forged).denied(&["only the controller", field]);
        }
    }

    // A controller that serves one namespace, under any name.
    let rights = role(
        sandbox,
        &["argoproj.io"],
        &["rollouts", "rollouts/status", "rollouts/finalizers"],
    );
    let local = shop.user(&account(&shop.namespace, "canaries"), &rights);
    write_status(&local, json!({"phase": "Progressing"})).ok();
    write_status(&shop, json!({"phase": "Healthy"})).ok();
}

#[test]
fn a_pod_template_behind_a_rollout_is_released_and_rolled_back() {
    let sandbox = shared();
    let (shop, _) = tenant(sandbox);
    let template = |image| {
        json!({
            "apiVersion": "v1", "kind": "PodTemplate", "metadata": {"name": "cart"},
            "template": pod_template("cart", image),
        })
    };
    let reference =
        json!({"workloadRef": {"apiVersion": "v1", "kind": "PodTemplate", "name": "cart"}});
    shop.apply(&object(API, "Rollout", "cart", reference)).ok();
    for image in ["r.test/cart:1", "r.test/cart:2"] {
        shop.apply(&template(image)).ok();
        let generation = shop.get("podtemplate/cart")["metadata"]["generation"].to_string();
        let healthy = json!({
            "observedGeneration": "1", "workloadObservedGeneration": generation,
            "phase": "Healthy", "availableReplicas": 1,
        });
        write_status(&shop, healthy).ok();
        until("the release to be healthy", || {
            let newest = &shop.find("releasehistory/podtemplate-cart")["spec"]["releases"][0];
            newest["images"][0] == image && newest["healthySince"].is_string()
        });
    }
    let (freeze, registry) = (shop.freeze(), only_our_registry(&shop));
    (shop.dry_run(&template("other.test/cart:3"))).denied(&[&freeze, &registry]);
    shop.await_allowed(&template("r.test/cart:1"));
}
