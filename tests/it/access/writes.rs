//! A write of one of our kinds needs the rights that the controller will use for it.

use serde_json::{Value, json};

use super::{FLEET, URL, grant, metric_check};
use crate::lifecycle::team::{keptn, passing};
use crate::support::fixtures::{self, With, object};
use crate::support::{self, unique};

const SECRET: &str = "get secrets/payments";
const KINDS: &str = "metricchecks,pipelines,subscriptions.kardinal.io,notificationhooks,\
    keptnmetricsproviders,keptntasks,keptntaskdefinitions,keptnappcontexts,apps.cd.wardn.space,\
    devstagingenvironments,cirunnerpools,gitrepos,helmops,imagescans,clusters.fleet.cattle.io,\
    gitreporestrictions";

fn staging_environment() -> Value {
    let spec = json!({"deployment": {"image": "cart:1", "port": 8080}, "service": {"port": 80}});
    object(
        "apps.example.com/v1alpha1",
        "DevStagingEnvironment",
        "it",
        spec,
    )
}

fn runner_pool() -> Value {
    let spec = json!({"githubUsername": "dev", "repository": "shop/cart", "tokenSecretRef": {"name": "payments"}});
    object("apps.example.com/v1alpha1", "CIRunnerPool", "it", spec)
}

/// Each way to have the controller use a right, with that right.
fn borrowers(namespace: &str) -> Vec<(Value, &'static str)> {
    let kardinal = |kind, spec| object("kardinal.io/v1alpha1", kind, "it", spec);
    let fleet = |kind, spec| object(FLEET, kind, "it", spec);
    let named = json!({"name": "payments"});
    let pipeline = || fixtures::pipeline("it", &[namespace]);
    let environment =
        |field: &str, value| pipeline().with(&format!("/spec/environments/0/{field}"), value);
    let app = |field: &str, value: Value| {
        let spec = json!({"source": {"type": "Git", "git": {"repoURL": URL}}, "destination": {"namespace": namespace}});
        object("cd.wardn.space/v1alpha1", "App", "it", spec).with(field, value)
    };
    let image = |field: &str| json!({"type": "Image", "image": {"repository": "elsewhere.invalid/cart", "tag": "1", "tagPolicy": "Follow", field: "payments"}});
    let task = keptn("KeptnTask", "it", json!({"taskDefinition": "any"}));
    let owner =
        json!([{"apiVersion": "v1", "kind": "KeptnWorkloadVersion", "name": "any", "uid": "0"}]);
    let scan = json!({"image": "elsewhere.invalid/cart", "tagName": "cart", "secretRef": named});
    let chart = json!({"helm": {"repo": URL, "chart": "cart"}, "helmSecretName": "payments"});
    let restriction = json!({"apiVersion": FLEET, "kind": "GitRepoRestriction", "metadata": {"name": "it"}, "defaultClientSecretName": "payments"});
    let deployer = "impersonate serviceaccounts/tidegate-deployer";
    vec![
        (metric_check("it"), SECRET),
        (
            pipeline().with("/spec/git/secretRef", named.clone()),
            SECRET,
        ),
        (
            environment("health", json!({"cluster": "payments"})),
            SECRET,
        ),
        (
            environment("health", json!({"resource": {"name": "till"}})),
            "get deployments/till",
        ),
        (
            environment(
                "update",
                json!({"strategy": "argocd", "argocd": {"application": "cart"}}),
            ),
            deployer,
        ),
        (
            kardinal(
                "Subscription",
                json!({"pipeline": "it", "type": "git", "git": {"repoURL": URL}, "secretRef": named}),
            ),
            SECRET,
        ),
        (
            kardinal(
                "NotificationHook",
                json!({"events": ["Bundle.Failed"], "webhook": {"url": URL, "secretRef": named}}),
            ),
            SECRET,
        ),
        (
            keptn(
                "KeptnMetricsProvider",
                "it",
                json!({"type": "prometheus", "targetServer": URL, "secretKeyRef": named}),
            ),
            SECRET,
        ),
        (passing("it"), "create jobs"),
        (
            task.clone().with("/metadata/ownerReferences", owner),
            "create jobs",
        ),
        (task, "create jobs"),
        (
            keptn(
                "KeptnAppContext",
                "it",
                json!({"postDeploymentTasks": ["any"]}),
            ),
            "create jobs",
        ),
        (app("/spec/freeze", json!(true)), deployer),
        (
            app("/spec/source/git/credentialRef", json!("payments")),
            SECRET,
        ),
        (app("/spec/source", image("registryRef")), SECRET),
        (app("/spec/source", image("pullSecretRef")), SECRET),
        (app("/spec/destination/cluster", json!("payments")), SECRET),
        (
            app(
                "/spec/notifications",
                json!({"slack": {"secretRef": "payments"}, "onSyncFailure": true}),
            ),
            SECRET,
        ),
        (
            app(
                "/spec/webhook",
                json!({"enabled": true, "secretRef": "payments"}),
            ),
            SECRET,
        ),
        (staging_environment(), "create deployments"),
        (runner_pool(), SECRET),
        (
            fleet(
                "GitRepo",
                json!({"repo": URL, "clientSecretName": "payments"}),
            ),
            SECRET,
        ),
        (
            fleet(
                "GitRepo",
                json!({"repo": URL, "helmSecretName": "payments"}),
            ),
            SECRET,
        ),
        (fleet("HelmOp", chart), SECRET),
        (fleet("ImageScan", scan), SECRET),
        (
            fleet("Cluster", json!({"kubeConfigSecret": "payments"})),
            SECRET,
        ),
        (restriction, SECRET),
    ]
}

#[test]
fn the_right_to_write_our_kinds_lends_no_other() {
    let sandbox = support::shared();
    let bank = sandbox.tenant("borrow");
    let name = unique("writer");
    let flags = format!("--verb=create --resource={KINDS}");
    let writer = grant(&bank, &name, &flags, "create metricchecks");
    let create = |object: &Value| writer.send("create --dry-run=server --validate=false", object);
    let borrowers = borrowers(&bank.namespace);
    for (object, right) in &borrowers {
        create(object).denied(&[&format!("needs the right to {right} in {}", bank.namespace)]);
    }
    bank.user(&name, "edit");
    for (object, _) in &borrowers {
        create(object).ok();
    }
    let peeking =
        fixtures::pipeline("it", &["prod"]).with("/spec/policyNamespaces", json!(["default"]));
    create(&peeking).denied(&["list policygates in default"]);
}

#[test]
fn a_stored_login_cannot_be_sent_elsewhere_by_someone_who_cannot_read_it() {
    let sandbox = support::shared();
    let bank = sandbox.tenant("redirect");
    bank.apply(&metric_check("errors")).ok();
    let name = unique("policy-admin");
    let admin = bank.user(&name, "tidegate-policy-admin");
    let patch = |spec: Value| {
        admin.patch(
            "metriccheck/errors --dry-run=server",
            &json!({"spec": spec}),
        )
    };
    patch(json!({"prometheusURL": URL})).denied(&["spec.secretRef.name", SECRET]);
    patch(json!({"query": "secret_revenue"})).denied(&[SECRET]);
    patch(json!({"threshold": {"value": 2}})).ok();
    patch(json!({"prometheusURL": URL, "secretRef": null})).ok();

    let flags = "--verb=get --resource=secrets --resource-name=payments";
    grant(&bank, &name, flags, "get secret/payments");
    patch(json!({"prometheusURL": URL})).ok();
    patch(json!({"secretRef": {"name": "other"}})).denied(&["get secrets/other"]);
}

#[test]
fn an_environment_or_a_pool_gives_no_more_than_its_writer_holds() {
    let sandbox = support::shared();
    let shop = sandbox.tenant("exposed");
    let name = unique("writer");
    let writer = shop.user(&name, "tidegate-staging-edit");
    let create = |object: &Value| writer.send("create --dry-run=server --validate=false", object);
    grant(
        &shop,
        &name,
        "--verb=create,get --resource=pods,secrets",
        "create pods",
    );
    create(&staging_environment()).ok();
    let routed = staging_environment().with("/spec/ingress/enabled", true);
    create(&routed).denied(&["spec.ingress", "create ingresses"]);
    let balanced = staging_environment().with("/spec/service/type", "LoadBalancer");
    create(&balanced).denied(&["spec.service.type", "create services"]);
    create(&runner_pool()).denied(&["the runner's role needs the right to"]);

    let runner = shop.user(&unique("runner"), "tidegate-staging-runner");
    runner.dry_run(&routed).ok();
}

#[test]
fn an_objective_names_no_other_teams_metric() {
    let sandbox = support::shared();
    let shop = sandbox.tenant("objective");
    let reading = |namespace: &str| {
        let objective = json!({"keptnMetricRef": {"name": "m", "namespace": namespace}, "evaluationTarget": "<1"});
        shop.dry_run(&keptn(
            "KeptnEvaluationDefinition",
            "it",
            json!({"objectives": [objective]}),
        ))
    };
    reading("default").denied(&["keptnMetricRef.namespace: default is out of reach"]);
    for namespace in [&shop.namespace, "platform-policies", "tidegate-system"] {
        reading(namespace).ok();
    }
}

#[test]
fn a_stored_bundle_cannot_be_given_another_source() {
    let sandbox = support::shared();
    let shop = sandbox.tenant("source");
    let files =
        json!([{"name": "a.yaml", "content": fixtures::deployment("a", "a:1").to_string()}]);
    shop.apply(&object(FLEET, "Bundle", "it", json!({"resources": files})))
        .ok();
    let owner = json!([{"apiVersion": FLEET, "kind": "GitRepo", "name": "trusted", "uid": "0"}]);
    let patch = json!({}).with("/metadata/ownerReferences", owner);
    shop.patch("bundles.fleet.cattle.io/it", &patch)
        .denied(&["only the controller may give a stored Bundle another source"]);
}
