//! Imports and exports against the API server's ValidatingAdmissionPolicies.

use reqwest::Method;
use serde_json::{Value, json};

use super::generate::Generator;
use super::{Applied, assert_mixed, collection, dry_run, printed, yaml};
use crate::support::fixtures::{self, With};
use crate::support::{self, Run, Tenant, eventually, tidegate, unique};

const FIELDS: &[&str] = &["image", "resources", "hostPID", "ports"];

const POLICIES: &str = r#"
- matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]
    objectSelector: {matchExpressions: [{key: tier, operator: NotIn, values: [db]}]}
  paramKind: {apiVersion: v1, kind: ConfigMap}
  variables: [{name: all, expression: "object.spec.containers + object.spec.?initContainers.orValue([])"}]
  validations:
    - {expression: "variables.all.all(c, c.image.startsWith(params.data.registry))", message: registry}
    - {expression: "variables.all.all(c, quantity(c.resources.requests.memory).isLessThan(quantity('2Gi')))"}
- failurePolicy: Ignore
  matchConstraints:
    resourceRules:
      - {apiGroups: [apps], apiVersions: ["*"], operations: [CREATE], resources: [deployments, daemonsets]}
      - {apiGroups: [batch], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [jobs], resourceNames: [a]}
    excludeResourceRules: [{apiGroups: [apps], apiVersions: [v1], operations: ["*"], resources: [daemonsets], resourceNames: [b]}]
  matchConditions: [{name: tiered, expression: "object.metadata.labels.tier != ''"}]
  validations:
    - {expression: "object.spec.template.spec.containers[0].ports[0].containerPort > 1000"}
    - {expression: "!has(object.spec.template.spec.hostPID) && namespaceObject.metadata.name != ''"}
"#;

const RULES: &str = r#"
- match: {kinds: [Pod], objectSelector: {matchExpressions: [{key: tier, operator: NotIn, values: [db]}]}}
  params: {registries: [r.example/], most: 2}
  validations:
    - {expression: "release.images.all(i, params.registries.exists(r, i.startsWith(r)))", message: registry}
    - {expression: "object.spec.containers.all(c, c.?resources.?requests.?memory.hasValue())", message: requests}
- match:
    kinds: [Deployment, CronJob]
    conditions: [{name: tiered, expression: "variables.tier != ''"}]
  variables: [{name: tier, expression: "object.metadata.labels[?'tier'].orValue('')"}]
  validations:
    - {expression: "cel.bind(n, object.spec.?replicas.orValue(1), [n, 'a'][0] != 3 && n < 5)"}
    - {expression: "!release.podSpec.?hostPID.orValue(false) || environment.name == 'dev'"}
"#;

fn tenants() -> [Tenant<'static>; 2] {
    ["native", "gated"].map(|stem| support::shared().tenant(stem))
}

fn policy(spec: &Value, name: &str, tenant: &Tenant) -> Vec<Value> {
    let api = "admissionregistration.k8s.io/v1";
    let mut binding = json!({"policyName": name, "validationActions": ["Deny"],
        "matchResources": {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": tenant.namespace}}}});
    if !spec["paramKind"].is_null() {
        binding["paramRef"] = json!({"name": "limits", "namespace": tenant.namespace, "parameterNotFoundAction": "Deny"});
    }
    vec![
        fixtures::object(api, "ValidatingAdmissionPolicy", name, spec.clone()),
        fixtures::object(api, "ValidatingAdmissionPolicyBinding", name, binding),
    ]
}

/// Whether `object` is denied, which both must agree on.
#[track_caller]
fn agreed([native, gated]: &[Tenant; 2], method: &Method, object: &Value) -> bool {
    let [theirs, ours] = [native, gated].map(|tenant| dry_run(tenant, method.clone(), object));
    assert!(
        theirs
            .as_ref()
            .is_none_or(|refusal| refusal.contains("ValidatingAdmissionPolicy")),
        "{theirs:?}"
    );
    assert!(
        ours.as_ref()
            .is_none_or(|refusal| refusal.contains("tidegate denied")),
        "{ours:?}"
    );
    assert_eq!(
        theirs.is_some(),
        ours.is_some(),
        "{object}\n{theirs:?}\n{ours:?}"
    );
    ours.is_some()
}

/// Waits until the API server has loaded every policy so far. It loads them all at once.
fn await_policies(native: &Tenant) {
    let (name, object) = (unique("marker"), fixtures::config_map("marker", "a"));
    let rules = json!([{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["configmaps"], "resourceNames": ["marker"]}]);
    let _marker = Applied::new(policy(
        &json!({"matchConstraints": {"resourceRules": rules}, "validations": [{"expression": "false"}]}),
        &name,
        native,
    ));
    eventually("the policies to be in force", || {
        dry_run(native, Method::POST, &object)
            .filter(|it| it.contains(&name))
            .ok_or("allowed")
    });
}

#[test]
fn an_import_agrees_with_its_native_policy() {
    let (tenants, mut applied) = (tenants(), Vec::new());
    let [native, gated] = &tenants;
    let params = |tenant: &Tenant| {
        fixtures::config_map("limits", "")
            .with("/data/registry", "r.example/")
            .with("/metadata/namespace", tenant.namespace.as_str())
    };
    native.apply(&params(native)).ok();
    for spec in yaml(POLICIES).as_array().unwrap() {
        let name = unique("native");
        applied.push(Applied::new(policy(spec, &name, native)));
        for gate in printed(
            "import -f",
            &[policy(spec, &name, gated), vec![params(gated)]].concat(),
        ) {
            gated.org(gate);
        }
    }
    await_policies(native);
    let (mut generator, mut verdicts) = (Generator::new(11), Vec::new());
    for _ in 0..150 {
        let (kind, name) = (
            generator.pick(&json!(["Pod", "Deployment", "DaemonSet", "Job"])),
            generator.pick(&json!(["a", "b"])),
        );
        let spec = generator.pod_spec(3, FIELDS);
        let object =
            generator.workload(kind.as_str().unwrap(), name.as_str().unwrap(), spec.clone());
        // The API server would refuse the Pods of a workload, and a gate refuses the workload.
        let pod = generator
            .workload("Pod", "a", spec)
            .with("/metadata/labels", object["metadata"]["labels"].clone());
        match kind != "Pod" && dry_run(native, Method::POST, &pod).is_some() {
            true => assert!(
                dry_run(gated, Method::POST, &object)
                    .unwrap()
                    .contains("pod template")
            ),
            false => verdicts.push(agreed(&tenants, &Method::POST, &object)),
        }
    }
    assert_mixed(&verdicts);
}

#[test]
fn an_export_agrees_with_its_gate() {
    let (tenants, mut generator) = (tenants(), Generator::new(13));
    let [native, gated] = &tenants;
    let stored = Vec::from_iter((0..12).map(|index| {
        let spec = generator.pod_spec(4, FIELDS);
        let object = generator
            .workload("Deployment", &format!("stored-{index}"), spec)
            .with("/spec/paused", true);
        object.with("/spec/replicas", generator.pick(&json!([1, 3])))
    }));
    for (tenant, object) in tenants
        .iter()
        .flat_map(|tenant| stored.iter().map(move |object| (tenant, object)))
    {
        support::shared()
            .post(&collection(object, &tenant.namespace), object)
            .unwrap();
    }
    let exception = |tenant: &Tenant| {
        let spec = json!({"gates": ["rule-0"], "workloads": ["spared"], "reason": "Legacy"});
        fixtures::object("tidegate.io/v1alpha1", "GateException", "legacy", spec)
            .with("/metadata/namespace", tenant.namespace.as_str())
    };
    gated.apply(&exception(gated)).ok();
    let mut gates = vec![exception(native)];
    for (index, spec) in yaml(RULES).as_array().unwrap().iter().enumerate() {
        let name = format!("rule-{index}");
        gated.team_gate(&name, spec.clone());
        gates.push(
            fixtures::gate(&name, &native.environment, spec.clone())
                .with("/metadata/namespace", native.namespace.as_str()),
        );
    }
    let _applied = Applied::new(printed("export -p", &gates));
    await_policies(native);
    let (mut creations, mut updates) = (Vec::new(), Vec::new());
    for index in 0..120 {
        let (kind, name) = (
            generator.pick(&json!(["Pod", "Deployment", "CronJob", "Job"])),
            generator.pick(&json!(["a", "a", "spared"])),
        );
        let spec = generator.pod_spec(3, FIELDS);
        let object =
            generator.workload(kind.as_str().unwrap(), name.as_str().unwrap(), spec.clone());
        creations.push(agreed(&tenants, &Method::POST, &object));
        let changes = json!([["/spec/replicas", 2], ["/spec/replicas", 3], ["/spec/replicas", 6], ["/metadata/labels/tier", "web"],
            ["/spec/template/metadata/annotations", {"kubectl.kubernetes.io/restartedAt": "now"}], ["/spec/template/spec", spec]]);
        let change = generator.pick(&changes);
        let changed = stored[index % stored.len()]
            .clone()
            .with(change[0].as_str().unwrap(), change[1].clone());
        updates.push(agreed(&tenants, &Method::PUT, &changed));
    }
    assert_mixed(&creations);
    assert_mixed(&updates);
}

#[test]
fn the_api_server_takes_the_export_of_the_ready_made_rules() {
    let output = tidegate()
        .args([
            "export",
            "-p",
            concat!(env!("CARGO_MANIFEST_DIR"), "/policies"),
        ])
        .run();
    output.ok().says(&[
        "exported restricted-pod-security",
        "left out no-weekend",
        "Overrides will not open them",
    ]);
    for object in serde_saphyr::from_multiple::<Value>(&output.stdout).unwrap() {
        support::shared()
            .post(
                &format!(
                    "{}?dryRun=All&fieldValidation=Strict",
                    collection(&object, "")
                ),
                &object,
            )
            .unwrap();
    }
}

#[test]
fn a_custom_kinds_fields_are_checked_by_the_clusters_schema() {
    let shop = support::shared().tenant("shop");
    let schema = json!({"type": "object", "properties": {"spec": {"type": "object", "properties": {"colour": {"type": "string"}}}}});
    let definition = fixtures::crd("typos.example.com", "v1", "Widget")
        .with("/spec/versions/0/schema/openAPIV3Schema", schema);
    let _applied = Applied::new(vec![definition.clone()]);
    let gate = |field: &str| {
        let spec = json!({"expression": format!("!has(object.spec.{field})"), "match": {"kinds": ["Widget.typos.example.com", "Pod"]}});
        fixtures::rule("widgets", spec)
    };
    eventually("the schema to be served", || {
        dry_run(&shop, Method::POST, &gate("color"))
            .filter(|it| it.contains("did you mean colour?"))
            .ok_or("no suggestion")
    });
    assert_eq!(dry_run(&shop, Method::POST, &gate("colour")), None);
    let mut offline = tidegate();
    offline.args(["eval", "true", "-p"]);
    super::with_file(offline, &[gate("color"), definition])
        .exits(2)
        .says(&["did you mean colour?"]);
}

#[test]
fn offline_a_namespace_has_its_name_as_a_label() {
    let mut eval = tidegate();
    eval.args([
        "eval",
        "object.metadata.labels['kubernetes.io/metadata.name']",
        "-f",
    ]);
    let output = super::with_file(eval, &[fixtures::namespace("legacy", "prod")]);
    output.ok().prints(&["legacy"]);
}
