use serde_json::{Value, json};

use super::GROUP;

/// Each line is a change to `sound`, `=>`, and the start of the error or `ok`.
#[track_caller]
fn expect(kind: &str, name: &str, sound: &Value, table: &str) {
    for line in table.trim().lines() {
        let (changes, wanted) = line.split_once("=>").unwrap();
        let mut spec = sound.clone();
        let changes = serde_saphyr::from_str(&format!("{{{changes}}}")).unwrap();
        json_patch::merge(&mut spec, &changes);
        let object = json!({"metadata": {"name": name}, "spec": spec});
        let found = match crate::check(GROUP, kind, &object, None).unwrap() {
            Ok(warnings) if warnings.is_empty() => "ok".into(),
            Ok(warnings) => format!("warning: {}", warnings.join("; ")),
            Err(error) => error.to_string(),
        };
        assert!(found.starts_with(wanted.trim()), "{line}\n gave {found}");
    }
}

#[track_caller]
fn environment(name: &str, table: &str) {
    let sound = json!({"deployment": {"image": "cart:1", "port": 80}, "service": {"port": 80}});
    expect("DevStagingEnvironment", name, &sound, table);
}

#[test]
fn apps() {
    environment(
        "cart.v2",
        r#"
        deployment: {replicas: 0, resources: {cpuLimit: 1, memoryLimit: 1.5Gi}} => ok
        deployment: {image: " "} => spec.deployment.image: must not be empty
        deployment: {port: 65536} => spec.deployment.port: must be between
        deployment: {resources: {memoryLimit: 1GB}} => spec.deployment.resources.memoryLimit: "1GB" is not a quantity
        deployment: {env: [{name: A}, {name: A}]} => spec.deployment.env[1].name: A is set twice
        deployment: {env: [{name: A, valueFrom: {secretRef: {}}}]} => spec.deployment.env[0].valueFrom.secretRef: unknown field
        deployment: {healthCheck: {periodSeconds: 0}} => spec.deployment.healthCheck.periodSeconds
        service: {type: ExternalName} => spec.service.type: unknown variant
        ingress: {host: "*.shop.test", routes: [{path: /, pathType: Exact, service: a, port: 1}]} => ok
        ingress: {host: "http://shop.test"} => spec.ingress.host
        ingress: {routes: [{path: /, service: a, port: 1}]} => spec.ingress.routes[0].path: / has a route already
        ingress: {routes: [{path: a, service: a, port: 1}]} => spec.ingress.routes[0].path: must start with /
        ingress: {routes: [{path: /a, service: a.b, port: 1}]} => spec.ingress.routes[0].service
    "#,
    );
    environment("1st", "=> metadata.name: the Service's name 1st must start");
    environment(
        &"a".repeat(58),
        "dependencies: [{type: nats}] => ok
         dependencies: [{type: redis}] => metadata.name",
    );
}

#[test]
fn dependencies() {
    environment(
        "cart",
        r#"
        dependencies: [{type: oracle}] => spec.dependencies[0].type: unknown variant
        dependencies: [{type: redis}, {type: redis, envVarName: B}] => spec.dependencies[1]: cart-redis is listed twice
        dependencies: [{type: redis}, {type: redis, shared: true, envVarName: B}] => ok
        dependencies: [{type: postgres}, {type: mysql}] => spec.dependencies[1]: another dependency sets DATABASE_URL
        dependencies: [{type: jaeger, port: 4317}] => spec.dependencies[0].port: is taken by its otlp-grpc port
        dependencies: [{type: redis, shared: true, sharedKey: A}] => spec.dependencies[0].sharedKey
        dependencies: [{type: postgres, env: [{name: POSTGRES_DB}]}] => spec.dependencies[0].env[0]: POSTGRES_DB needs a value
        dependencies: [{type: postgres, env: [{name: POSTGRES_DB, valueFrom: {secretKeyRef: {name: ../a, key: b}}}]}] => spec.dependencies[0].env[0]
        dependencies: [{type: redis, storageSize: 1Gi}] => spec.dependencies[0].storageSize: has no effect
        deployment: {healthCheck: {type: grpc, path: /up}} => spec.deployment.healthCheck.path: has no effect
        dependencies: [{type: redis, sharedKey: a}] => spec.dependencies[0].sharedKey: has no effect
        dependencies: [{type: redis, image: a, version: b}] => spec.dependencies[0].version: has no effect
    "#,
    );
}

#[test]
fn pools() {
    let token = json!({"name": "token"});
    expect(
        "CIRunnerPool",
        "pool",
        &json!({"githubUsername": "Dev.One", "repository": "shop/cart", "tokenSecretRef": token}),
        r#"
        ciProvider: "" => ok
        ciProvider: gitlab, repository: a/b/c => ok
        ciProvider: jenkins => spec.ciProvider: unknown variant
        repository: a/b/c => spec.repository
        repository: ../b => spec.repository
        githubUsername: "a,b" => spec.githubUsername
        labels: ['a"b'] => spec.labels[0]
        githubURL: "https://git.invalid/?a" => spec.githubURL: must hold only
        githubURL: "http://git.invalid" => warning: spec.githubURL is not https
        ciProvider: gitlab, githubURL: "https://github.com/" => spec.githubURL: is GitHub's
    "#,
    );
}
