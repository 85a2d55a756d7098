//! The object that `check` judges is the one that the API server makes.

use serde_json::{Value, json};

use super::Folder;
use crate::support::fixtures::{WORKLOAD_KINDS, With, rule, workload};
use crate::support::{self, Run};

/// A pod spec that leaves out, zeroes or respells all that it can.
const POD: &str = r#"
automountServiceAccountToken: false
hostNetwork: true
hostPID: false
serviceAccount: default
nodeSelector: {}
priorityClassName: ""
affinity:
imagePullSecrets: []
tolerations: [{key: node.kubernetes.io/not-ready, operator: Exists, value: ""}]
initContainers:
  - {name: init, image: "registry.test:5000/init", resources: {limits: {cpu: 0.0001}}}
  - {name: pinned, image: "init@sha256:9f86d0819f86d0819f86d0819f86d0819f86d0819f86d0819f86d0819f86d081"}
containers:
  - name: app
    image: app:latest
    args: []
    tty: false
    workingDir: ""
    ports: [{containerPort: 8080, hostPort: 0}]
    env:
      - {name: EMPTY, value: ""}
      - {name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
      - {name: CPU, valueFrom: {resourceFieldRef: {resource: limits.cpu}}}
      - {name: KEY, valueFrom: {secretKeyRef: {name: s, key: k, optional: false}}}
    resources:
      limits: {cpu: 2, memory: 1.5Gi, ephemeral-storage: 2000000000}
      requests: {cpu: 0.5, memory: 1024Mi}
    readinessProbe: {httpGet: {port: 8080}, initialDelaySeconds: 0, periodSeconds: 0}
    livenessProbe: {grpc: {port: 8080}}
    lifecycle: {preStop: {httpGet: {port: http, httpHeaders: [{name: a}]}}, postStart: {sleep: {}}}
    securityContext: {privileged: false, runAsUser: 0, capabilities: {add: []}}
    volumeMounts: [{name: bare, mountPath: /tmp, readOnly: false}]
volumes:
  - {name: bare}
  - {name: sized, emptyDir: {medium: "", sizeLimit: 0.5Gi}}
  - {name: host, hostPath: {path: /var/log}}
  - {name: map, configMap: {name: m}}
  - {name: secret, secret: {secretName: s, defaultMode: 0400}}
  - {name: token, projected: {sources: [{serviceAccountToken: {path: t}}]}}
  - {name: nothing, projected: {}}
  - {name: down, downwardAPI: {items: [{path: p, fieldRef: {fieldPath: metadata.name}}]}}
  - {name: csi, csi: {driver: d, readOnly: false}}
  - name: claim
    ephemeral:
      volumeClaimTemplate:
        spec: {accessModes: [ReadWriteOnce], storageClassName: "", resources: {requests: {storage: 1e9}},
          dataSource: {kind: PersistentVolumeClaim, name: other}}
"#;

/// Objects that leave out fields which Go writes all the same.
const SPARSE: &str = r#"
- {apiVersion: rbac.authorization.k8s.io/v1, kind: Role}
- {apiVersion: rbac.authorization.k8s.io/v1, kind: Role, rules: null}
- {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole}
- apiVersion: rbac.authorization.k8s.io/v1
  kind: RoleBinding
  roleRef: {kind: Role, name: r}
  subjects: [{kind: User, name: u}, {kind: ServiceAccount, name: s, apiGroup: ""}]
- {apiVersion: networking.k8s.io/v1, kind: NetworkPolicy}
- {apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, spec: {ingress: [], egress: [{}]}}
- apiVersion: networking.k8s.io/v1
  kind: Ingress
  spec: {defaultBackend: {resource: {kind: Bucket, name: b}}}
- {apiVersion: policy/v1, kind: PodDisruptionBudget}
- {apiVersion: v1, kind: LimitRange}
- {apiVersion: v1, kind: ResourceQuota}
- {apiVersion: v1, kind: ConfigMap, metadata: {labels: {team: null}}, data: {empty: null}}
- {apiVersion: apps/v1, kind: ControllerRevision, data: {a: b}}
"#;

fn full_pod() -> Value {
    let options = serde_saphyr::options! { legacy_octal_numbers: true };
    serde_saphyr::from_str_with_options(POD, options).unwrap()
}

fn samples() -> Vec<Value> {
    let pod = full_pod();
    let plain = |kind| workload(kind, "plain", "app:1");
    let mut samples = Vec::new();
    for kind in WORKLOAD_KINDS.into_iter().filter(|kind| *kind != "Rollout") {
        let (pointer, restart) = match kind {
            "Pod" => ("/spec", Value::Null),
            "CronJob" => ("/spec/jobTemplate/spec/template/spec", json!("Never")),
            "Job" => ("/spec/template/spec", json!("Never")),
            _ => ("/spec/template/spec", Value::Null),
        };
        samples.push(
            workload(kind, "full", "-").with(pointer, pod.clone().with("/restartPolicy", restart)),
        );
    }
    let claim = json!({"metadata": {"name": "data"}, "spec": {
        "accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1024Mi"}},
    }});
    samples.extend([
        plain("Pod").with("/spec/automountServiceAccountToken", false),
        plain("Deployment")
            .with("/spec/strategy/type", "Recreate")
            .with("/spec/replicas", 0)
            .with("/spec/paused", false),
        plain("Deployment")
            .with("/spec/strategy/rollingUpdate/maxSurge", 0)
            .with("/spec/minReadySeconds", 0),
        plain("DaemonSet").with("/spec/updateStrategy/type", "OnDelete"),
        plain("StatefulSet")
            .with("/spec/updateStrategy/type", "RollingUpdate")
            .with("/spec/volumeClaimTemplates", json!([claim])),
        plain("Job").with("/spec/parallelism", 2),
        plain("CronJob").with("/spec/jobTemplate/spec/template/metadata", Value::Null),
        plain("ReplicationController").with("/spec/selector", Value::Null),
        plain("StatefulSet").with("/spec/ordinals", json!({})),
    ]);
    let sparse: Vec<Value> = serde_saphyr::from_str(SPARSE).unwrap();
    samples.extend(
        sparse
            .into_iter()
            .map(|object| object.with("/metadata/name", "sparse")),
    );
    samples
}

/// All but what the server makes up: a Pod's status, identifiers, and metadata other than labels.
fn comparable(object: &Value) -> Value {
    let mut kept = object
        .clone()
        .with("/metadata", object["metadata"]["labels"].clone());
    if kept["kind"] == "Pod" {
        kept["status"].take();
    }
    let text = kept.to_string();
    serde_json::from_str(&text.replace(object["metadata"]["uid"].as_str().unwrap(), "UID")).unwrap()
}

#[test]
fn defaults_are_the_api_servers() {
    let sandbox = support::shared();
    let (tenant, folder, samples) = (sandbox.tenant("defaults"), Folder::new(), samples());
    folder.write_all("all.yaml", &samples);
    let create = tenant.command("create --dry-run=server -o json -f all.yaml");
    let [served, ours] = [
        folder.inside(create).run(),
        folder.run("eval -f all.yaml object"),
    ]
    .map(|output| {
        let objects = serde_json::Deserializer::from_str(&output.ok().stdout).into_iter::<Value>();
        objects
            .map(|it| comparable(&it.unwrap()))
            .collect::<Vec<_>>()
    });
    assert_eq!((served.len(), ours.len()), (samples.len(), samples.len()));
    let differences = (samples.iter().zip(ours.iter().zip(&served)))
        .filter(|(_, (ours, served))| ours != served)
        .map(|(sample, (ours, served))| {
            format!("{}: {}\n", sample["kind"], json_patch::diff(ours, served))
        });
    let differences: String = differences.collect();
    assert!(
        differences.is_empty(),
        "the server's objects need these patches:\n{differences}"
    );
}

#[test]
fn a_template_seen_as_a_pod_has_the_spec_that_the_api_server_gives_that_pod() {
    let sandbox = support::shared();
    let (tenant, folder) = (sandbox.tenant("defaults"), Folder::new());
    let plain = workload("Pod", "cart", "cart:1").with("/spec/automountServiceAccountToken", false);
    let gate = json!({"match": {"kinds": ["Pod"]}, "expression": "object.spec == {}"});
    folder.write("rule.yaml", rule("pods", gate));
    for (kind, spec) in [
        ("Deployment", full_pod()),
        ("Rollout", plain["spec"].clone()),
    ] {
        let pod = plain.clone().with("/spec", spec.clone());
        let served = tenant
            .send("create --dry-run=server -o json", &pod)
            .ok()
            .json();
        folder.write(
            "cart.yaml",
            workload(kind, "cart", "-").with("/spec/template/spec", spec),
        );
        let explained = folder
            .run("explain -f cart.yaml -p rule.yaml -o json")
            .exits(1)
            .json();
        let seen = &explained[0]["results"][0]["readings"][0]["value"];
        assert_eq!(
            json_patch::diff(seen, &served["spec"]).to_string(),
            "[]",
            "{kind}"
        );
    }
}

/// A dry run's answer has passed through storage, which makes null of it. Admission comes earlier.
#[test]
fn an_empty_list_that_is_always_sent_stays_a_list() {
    let folder = Folder::new();
    let role =
        "{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: r}, rules: []}";
    folder.write("role.yaml", role);
    assert_eq!(
        folder.run("eval -f role.yaml object.rules").ok().json(),
        json!([])
    );
}
