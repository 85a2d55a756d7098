//! Each way of installing, one after another on one cluster. Its pods are simulated, so
//! nothing answers the API server: this is also a cluster whose every replica is dead.

use serde_json::{Value, json};

use super::{CONFIGURATIONS, NAMESPACE, cert_manager, in_checkout};
use crate::support::fixtures::{self, With};
use crate::support::{self, Kubectl, Output, Run, Sandbox, eventually, need, until};

const NO_ANSWER: &[&str] = &["failed calling webhook"];

#[test]
fn each_way_installs_in_one_pass_and_uninstalls() {
    need(&["helm"]);
    let cluster = support::bare();
    cert_manager::install_crds(&cluster);
    let shop = cluster.tenant("shop");
    shop.deploy("cart", "cart:1");

    let kustomize = |verb| cluster.command(verb).arg(in_checkout("config")).run();
    let crds = cluster
        .command("apply -k")
        .arg(in_checkout("config/crd"))
        .run();
    crds.ok().never_says("Warning");
    kustomize("apply -k").ok().never_says("Warning");
    await_pods(&cluster);
    kustomize("diff -k").ok();
    let deleted = kustomize("delete --dry-run=server -k");
    deleted.ok().prints(&["tidegate-webhook"]);
    assert!(
        !deleted.stdout.contains("customresourcedefinition"),
        "{deleted}"
    );
    uninstall_removes_the_webhooks_first(&cluster);

    // What users wrote outlives an uninstall, and is there for the next install.
    let gate = fixtures::gate("ours", "prod", json!({"expression": "true"}));
    let _stored = eventually("the webhooks to be gone", || {
        shop.apply(
            &gate
                .clone()
                .with("/metadata/finalizers", json!(["example.com/hold"])),
        )
        .check(Output::succeeded)
    });
    shop.apply(
        &fixtures::deployment("held", "held:1")
            .with("/metadata/finalizers", json!(["example.com/hold"])),
    )
    .ok();
    let manifests = cluster.tidegate("manifests").run();
    cluster
        .command("apply -f -")
        .run_with_input(&manifests.ok().stdout)
        .ok()
        .never_says("Warning");
    await_pods(&cluster);
    the_cluster_carries_on_without_us(&cluster, &shop);

    cluster
        .tidegate("uninstall --purge")
        .run()
        .ok()
        .prints(&["deleted CustomResourceDefinition policygates.kardinal.io"]);
    until("the namespace to go", || {
        cluster.find(&format!("namespace/{NAMESPACE}")).is_null()
    });
    until("the CRDs to go", || {
        cluster
            .list("crd -l app.kubernetes.io/name=tidegate")
            .is_empty()
    });

    let ours = cluster.within(NAMESPACE);
    let helm = |line| ours.helm(line).arg(in_checkout("charts/tidegate")).run();
    helm("install tidegate --create-namespace")
        .ok()
        .never_says("Warning");
    await_pods(&cluster);
    let bundle = cert_manager::authority(None).pem();
    cert_manager::inject(&cluster, &bundle);
    let injected = cluster.get(CONFIGURATIONS[1])["webhooks"][0]["clientConfig"].take();
    helm("upgrade tidegate --set image=tidegate:next --set extraExemptUsers={backup}").ok();
    await_pods(&cluster);
    assert_eq!(
        cluster.get(CONFIGURATIONS[1])["webhooks"][0]["clientConfig"],
        injected
    );

    let advice = format!("helm -n {NAMESPACE} uninstall tidegate");
    let outcome = cluster.tidegate("uninstall").run();
    outcome.ok().prints(&[&advice, "kept Namespace"]);
    ours.helm("uninstall tidegate").run().ok();
    assert!(!cluster.find("crd/policygates.kardinal.io").is_null());
    cluster
        .tidegate("uninstall")
        .run()
        .ok()
        .prints(&["nothing to delete"]);
}

/// The pods get this far only if the quota and restricted pod security admit them.
fn await_pods(cluster: &Kubectl) {
    for name in [
        "deployment/tidegate-webhook",
        "deployment/tidegate-controller",
    ] {
        cluster.within(NAMESPACE).await_rollout(name);
    }
}

fn uninstall_removes_the_webhooks_first(cluster: &Kubectl) {
    cert_manager::issue(cluster, &cert_manager::authority(None));
    cluster
        .tidegate("uninstall --dry-run")
        .run()
        .ok()
        .prints(&["would delete Deployment"]);
    assert!(!cluster.find(CONFIGURATIONS[1]).is_null());

    let outcome = cluster.tidegate("uninstall").run();
    let first: Vec<_> = outcome.ok().stdout.lines().take(2).collect();
    assert_eq!(
        first,
        [
            "deleted ValidatingWebhookConfiguration tidegate",
            "deleted MutatingWebhookConfiguration tidegate"
        ]
    );
    outcome.prints(&["kept CustomResourceDefinition policygates.kardinal.io"]);
    let kinds = "deployments,services,serviceaccounts,pdb,quota,roles,rolebindings,clusterroles,\
        clusterrolebindings,issuers,certificates,validatingwebhookconfigurations,mutatingwebhookconfigurations";
    let ours = cluster.within(NAMESPACE);
    assert_eq!(
        ours.list(&format!("{kinds} -l app.kubernetes.io/name=tidegate")),
        [] as [Value; 0]
    );
    assert_eq!(ours.list("secrets"), [] as [Value; 0]);
}

fn the_cluster_carries_on_without_us(cluster: &Sandbox, shop: &support::Tenant<'_>) {
    let deployment = fixtures::deployment("new", "new:1");
    eventually("the validator", || {
        shop.dry_run(&deployment).check(|it| !it.succeeded())
    })
    .fails(NO_ANSWER);

    // Pods are replaced, relabelled and scaled, but no image changes.
    shop.kubectl("delete pods -l app=cart").ok();
    shop.kubectl("scale deployment/cart --replicas=2").ok();
    shop.await_rollout("deployment/cart");
    shop.kubectl("label pods -l app=cart role=primary").ok();
    shop.kubectl("set image pods -l app=cart app=cart:2")
        .fails(NO_ANSWER);
    for exempt in [NAMESPACE, "kube-system"] {
        cluster.within(exempt).dry_run(&deployment).ok();
    }

    // An account is not exempt for being in kube-system, and our own kinds exempt nobody.
    let account = |name| {
        shop.user(
            &format!("system:serviceaccount:kube-system:{name}"),
            "tidegate-test-writer",
        )
    };
    cluster.kubectl("create clusterrole tidegate-test-writer --verb=create,get --resource=deployments,policygates").ok();
    account("chart-installer")
        .dry_run(&deployment)
        .fails(NO_ANSWER);
    let controller = account("deployment-controller");
    controller.dry_run(&deployment).ok();
    let gate = fixtures::gate("new", "prod", json!({"expression": "true"}));
    controller.dry_run(&gate).fails(NO_ANSWER);
    cluster
        .within("kube-system")
        .dry_run(&gate)
        .fails(NO_ANSWER);

    // Deletions finish, but being deleted does not make a gate editable.
    shop.kubectl("delete deployment/held policygate/ours --wait=false")
        .ok();
    shop.patch("policygate/ours", &json!({"spec": {"expression": "false"}}))
        .fails(NO_ANSWER);
    for held in ["deployment/held", "policygate/ours"] {
        shop.patch(held, &json!({"metadata": {"finalizers": null}}))
            .ok();
    }
    shop.kubectl("delete deployment/cart --cascade=foreground")
        .ok();

    namespaces_wait_only_for_our_keys(cluster, &shop.namespace);
    cluster
        .kubectl(&format!("delete namespace {}", shop.namespace))
        .ok();
}

fn namespaces_wait_only_for_our_keys(cluster: &Sandbox, name: &str) {
    let target = format!("namespace/{name}");
    cluster
        .kubectl("create namespace plain --dry-run=server")
        .ok();
    cluster.kubectl(&format!("label {target} team=shop")).ok();
    cluster
        .dry_run(&fixtures::namespace("labelled", "prod"))
        .fails(NO_ANSWER);
    for change in [
        "label --overwrite NS tidegate.io/environment=x",
        "label NS tidegate.io/environment-",
        "annotate NS tidegate.io/upstream=x",
    ] {
        cluster
            .kubectl(&change.replace("NS", &target))
            .fails(NO_ANSWER);
    }
    let relabelled = cluster
        .get(&target)
        .labelled("tidegate.io/environment", "x");
    for subresource in ["status", "finalize"] {
        let replace = format!("replace --raw /api/v1/namespaces/{name}/{subresource}");
        cluster.send(&replace, &relabelled).fails(NO_ANSWER);
    }
}
