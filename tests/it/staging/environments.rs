//! An environment from its creation to its deletion.

use serde_json::{Value, json};

use super::{
    READY, assert_says, await_reason, delivered, environment, names, pod, poke, variables_of,
};
use crate::support::fixtures::{self, With};
use crate::support::{self, Run, eventually_eq, until};

const EXAMPLE: &str = include_str!("../../../examples/staging/environment.yaml");

#[test]
fn the_example_runs_and_its_drift_is_undone() {
    let sandbox = support::shared();
    let shop = sandbox.tenant("example");
    let developer = shop.user(&support::unique("developer"), "edit");
    developer.command("apply -f -").run_with_input(EXAMPLE).ok();
    let status = await_reason(&shop, "dse/cart", READY);
    for field in ["deployment", "service", "ingress", "dependencies"] {
        assert_eq!(status[format!("{field}Ready")], true, "{field}");
    }
    assert_eq!(status["availableReplicas"], 1);
    assert_eq!(status["url"], "http://cart.staging.example.com/");
    let claim = shop.get("pvc/cart-postgres-data");
    assert_eq!(claim["status"]["capacity"]["storage"], "2Gi");
    let app = pod(&shop, "cart");
    assert_eq!(app["initContainers"][0]["name"], "wait-for-postgres");
    assert_eq!(
        app["containers"][0]["livenessProbe"]["httpGet"],
        json!({"path": "/healthz", "port": 8080, "scheme": "HTTP"})
    );
    let before = variables_of(&shop, "cart");
    assert_eq!(before["SESSION_STORE"], before["REDIS_URL"]);
    let password = &variables_of(&shop, "cart-postgres")["POSTGRES_PASSWORD"];
    assert_eq!(password.len(), 32);
    assert!(before["DATABASE_URL"].contains(password));
    let visible = shop.kubectl("get dse,deployments,events -o json");
    assert!(!visible.ok().stdout.contains(password));
    let log = sandbox.log("controller");
    assert!(!log.contains(password));
    let is_refusal = |line: &&str| line.contains(&shop.namespace) && line.contains("forbidden");
    assert_eq!(log.lines().find(is_refusal), None);

    let spoilt = json!({"stringData": {"CONNECTION_URL": "spoilt"}});
    shop.patch("secret/cart-postgres-credentials", &spoilt).ok();
    shop.kubectl("set image deployment/cart cart=cart:other")
        .ok();
    shop.kubectl("scale deployment/shared-redis --replicas=0")
        .ok();
    shop.kubectl("delete service/cart-postgres ingress/cart")
        .ok();
    until("the drift to be undone", || {
        pod(&shop, "cart")["containers"][0]["image"] == app["containers"][0]["image"]
            && shop.get("deployment/shared-redis")["spec"]["replicas"] == 1
            && !shop.find("service/cart-postgres").is_null()
            && !shop.find("ingress/cart").is_null()
            && variables_of(&shop, "cart") == before
    });

    let smaller = json!({"spec": {"ingress": {"enabled": false}, "dependencies": null}});
    shop.patch("dse/cart", &smaller).ok();
    let status = await_reason(&shop, "dse/cart", READY);
    assert_eq!(status["url"], Value::Null);
    assert_eq!(shop.find("ingress/cart"), Value::Null);
}

#[test]
fn every_type_and_field_is_accepted_and_then_left_alone() {
    let sandbox = support::shared();
    let shop = sandbox.tenant("types");
    let types = "postgres redis mysql mongodb rabbitmq minio elasticsearch kafka nats memcached \
                 cassandra consul vault influxdb jaeger";
    let dependencies = json!(Vec::from_iter(
        types.split(' ').map(|name| json!({"type": name}))
    ));
    let ingress = json!({
        "enabled": true, "host": "all.test", "path": "/app", "pathType": "Exact",
        "ingressClassName": "edge", "annotations": {"edge.test/mode": "a"}, "tls": {"secretName": "tls"},
    });
    let all = environment("all.v2", dependencies)
        .with("/spec/dependencies/2/envVarName", "MYSQL_URL")
        .with("/spec/dependencies/2/storageSize", "1024Mi")
        .with(
            "/spec/deployment/env",
            json!([{"name": "NATS_URL", "value": "own"}]),
        )
        .with(
            "/spec/deployment/resources",
            json!({"cpuRequest": "0.5", "cpuLimit": 1}),
        )
        .with(
            "/spec/deployment/healthCheck",
            json!({"type": "grpc", "initialDelaySeconds": 0}),
        )
        .with("/spec/service/type", "NodePort")
        .with("/spec/ingress", ingress);
    shop.apply(&all).ok();
    let status = await_reason(&shop, "dse/all.v2", READY);
    assert_eq!(status["url"], "https://all.test/app");
    assert_eq!(shop.list("deployments").len(), 16);
    assert_eq!(shop.list("pvc").len(), 8);
    let variables = variables_of(&shop, "all-v2");
    assert!(variables["MYSQL_URL"].starts_with("mysql://"));
    assert_eq!(variables["NATS_URL"], "own");
    let tls = &shop.get("ingress/all-v2")["spec"]["tls"];
    assert_eq!(*tls, json!([{"hosts": ["all.test"], "secretName": "tls"}]));
    let ports = &shop.get("service/all-v2-jaeger")["spec"]["ports"];
    assert_eq!(ports[1]["port"], 4317);

    // A freeze would hold any write, so staying ready through a pass shows that none was wanted.
    shop.freeze();
    let idle = json!({"spec": {"service": {"targetPort": 8080}}});
    shop.patch("dse/all.v2", &idle).ok();
    await_reason(&shop, "dse/all.v2", READY);
}

#[test]
fn a_freeze_holds_everything_until_it_lifts() {
    let sandbox = support::shared();
    let shop = sandbox.tenant("frozen");
    let gate = shop.freeze();
    let dependencies = json!([{"type": "postgres"}, {"type": "rabbitmq", "shared": true}]);
    shop.apply(&environment("cart", dependencies)).ok();
    assert_says(&await_reason(&shop, "dse/cart", "HeldByGate"), &gate);
    assert_eq!(names(&shop), "");
    shop.lift(&gate);
    await_reason(&shop, "dse/cart", READY);

    let (before, gate) = (delivered(&shop), shop.freeze());
    let next = environment("cart", json!([{"type": "vault"}]));
    shop.apply(&next.with("/spec/deployment/image", "cart:2"))
        .ok();
    let status = await_reason(&shop, "dse/cart", "HeldByGate");
    assert_eq!(status["deploymentReady"], true);
    assert_eq!(status["keptClaims"], Value::Null);
    assert_eq!(delivered(&shop), before);
    shop.lift(&gate);
    await_reason(&shop, "dse/cart", READY);
    assert_eq!(pod(&shop, "cart")["containers"][0]["image"], "cart:2");
    assert_eq!(shop.find("deployment/cart-postgres"), Value::Null);
}

#[test]
fn a_gate_on_any_workload_holds_the_others_too() {
    let sandbox = support::shared();
    for banned in ["cart:1", "redis:7"] {
        let shop = sandbox.tenant("partial");
        let expression = format!("!('{banned}' in release.images)");
        let gate = shop.org_gate("banned", json!({"expression": expression}));
        let redis = json!([{"type": "redis", "version": "7", "shared": true}]);
        shop.apply(&environment("cart", redis)).ok();
        assert_says(&await_reason(&shop, "dse/cart", "HeldByGate"), &gate);
        assert_eq!(names(&shop), "");
    }
}

#[test]
fn data_and_its_password_outlive_the_dependency_and_the_environment() {
    let sandbox = support::shared();
    let shop = sandbox.tenant("data");
    let whole = environment("cart", json!([{"type": "postgres"}, {"type": "vault"}]));
    shop.apply(&whole).ok();
    await_reason(&shop, "dse/cart", READY);
    let identity = || {
        let claim = shop.get("pvc/cart-postgres-data")["metadata"]["uid"].take();
        (claim, variables_of(&shop, "cart").remove("DATABASE_URL"))
    };
    let first = identity();
    let data = "PersistentVolumeClaim/cart-postgres-data Secret/cart-postgres-credentials";

    shop.apply(&environment("cart", json!([]))).ok();
    let status = await_reason(&shop, "dse/cart", READY);
    assert_eq!(status["keptClaims"], json!(["cart-postgres-data"]));
    assert_eq!(names(&shop), format!("Deployment/cart {data} Service/cart"));
    until("the Event", || {
        !shop
            .list("events --field-selector=reason=DataKept")
            .is_empty()
    });

    shop.kubectl("delete dse/cart").ok();
    eventually_eq("only the data to be left", data, || names(&shop));
    shop.apply(&whole).ok();
    await_reason(&shop, "dse/cart", READY);
    assert_eq!(identity(), first);

    let password = variables_of(&shop, "cart-postgres")["POSTGRES_PASSWORD"].clone();
    shop.kubectl("delete secret/cart-postgres-credentials").ok();
    poke(&shop, "cart");
    let status = await_reason(&shop, "dse/cart", "CredentialsLost");
    assert_says(&status, "has lost its POSTGRES_PASSWORD");
    let env = json!([{"name": "POSTGRES_PASSWORD", "value": password}]);
    shop.apply(&whole.with("/spec/dependencies/0/env", env))
        .ok();
    await_reason(&shop, "dse/cart", READY);
    assert_eq!(identity(), first);

    // With no data to open, new credentials will do, and both sides restart to take them.
    let templates = || {
        ["cart", "cart-vault"]
            .map(|it| shop.get(&format!("deployment/{it}"))["spec"]["template"].take())
    };
    let before = templates();
    shop.kubectl("delete secret/cart-vault-credentials").ok();
    poke(&shop, "cart");
    until("a restart of both", || {
        templates().iter().zip(&before).all(|(new, old)| new != old)
    });
}

#[test]
fn what_is_someone_elses_is_never_taken_over() {
    let sandbox = support::shared();
    let shop = sandbox.tenant("taken");
    shop.apply(&fixtures::deployment("cart", "theirs:1")).ok();
    shop.kubectl("create secret generic till-vault-credentials --from-literal=a=b")
        .ok();
    shop.apply(&environment("cart", json!([{"type": "nats"}])))
        .ok();
    shop.apply(&environment("till", json!([{"type": "vault"}])))
        .ok();
    let status = await_reason(&shop, "dse/cart", "NameTaken");
    assert_says(&status, "/cart belongs to someone else");
    assert_eq!(status["availableReplicas"], 0);
    let status = await_reason(&shop, "dse/till", "NameTaken");
    assert_says(&status, "/till-vault-credentials belongs to someone else");
    assert_eq!(names(&shop), "");
    assert_eq!(pod(&shop, "cart")["containers"][0]["image"], "theirs:1");

    shop.apply(&environment("a", json!([{"type": "nats"}])))
        .ok();
    await_reason(&shop, "dse/a", READY);
    shop.apply(&environment("a-nats", json!([]))).ok();
    let status = await_reason(&shop, "dse/a-nats", "NameTaken");
    assert_says(&status, "belongs to DevStagingEnvironment/");
}

#[test]
fn mistakes_are_refused_by_name() {
    let sandbox = support::shared();
    let shop = sandbox.tenant("mistakes");
    let both = json!([{"type": "postgres"}, {"type": "mysql"}]);
    shop.apply(&environment("cart", both))
        .denied(&["spec.dependencies[1]", "DATABASE_URL"]);
    let sized = json!([{"type": "redis", "storageSize": "1Gi"}]);
    shop.dry_run(&environment("cart", sized))
        .denied(&["storageSize: has no effect"]);
    let inverted = json!({"cpuRequest": "2", "cpuLimit": "1"});
    let bad = environment("cart", json!([{"type": "vault"}]));
    shop.apply(&bad.with("/spec/deployment/resources", inverted))
        .ok();
    let status = await_reason(&shop, "dse/cart", "DeliveryFailed");
    assert_says(&status, "resources.requests");
    assert_eq!(names(&shop), "");
}

#[test]
fn a_password_that_the_database_would_not_take_is_refused() {
    let sandbox = support::shared();
    let shop = sandbox.tenant("password");
    let with_password = |password: &str| {
        let env = json!([{"name": "POSTGRES_PASSWORD", "value": password}]);
        environment("cart", json!([{"type": "postgres", "env": env}]))
    };
    shop.apply(&with_password("first")).ok();
    await_reason(&shop, "dse/cart", READY);
    shop.apply(&with_password("second")).ok();
    let status = await_reason(&shop, "dse/cart", "CredentialsChanged");
    assert_says(&status, "POSTGRES_PASSWORD differs");
    assert!(variables_of(&shop, "cart")["DATABASE_URL"].contains(":first@"));

    let changed = json!({"stringData": {"POSTGRES_PASSWORD": "second"}});
    shop.patch("secret/cart-postgres-credentials", &changed)
        .ok();
    poke(&shop, "cart");
    await_reason(&shop, "dse/cart", READY);
    assert!(variables_of(&shop, "cart")["DATABASE_URL"].contains(":second@"));
}

#[test]
fn an_environment_runs_where_pod_security_is_restricted() {
    let sandbox = support::shared();
    let shop = sandbox.tenant("restricted");
    let label = json!({}).labelled("pod-security.kubernetes.io/enforce", "restricted");
    shop.patch(&format!("namespace/{}", shop.namespace), &label)
        .ok();
    let dependencies = json!([{"type": "postgres"}, {"type": "redis", "shared": true}]);
    shop.apply(&environment("cart", dependencies)).ok();
    await_reason(&shop, "dse/cart", READY);
    assert_eq!(
        pod(&shop, "cart-postgres")["securityContext"]["fsGroup"],
        999
    );
}
