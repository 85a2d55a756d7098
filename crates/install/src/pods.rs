//! The Deployments, and what keeps the webhook reachable.

use serde_json::{Map, Value, json};

use crate::names::{CONTROLLER, NAME, NAME_LABEL, WEBHOOK};
use crate::values::{Values, flags};
use crate::webhook_access::CLIENT_CA_FOLDER;
use tidegate_module::Modules;

const SOCKET_FOLDER: &str = "/run/tidegate";
const TLS_FOLDER: &str = "/etc/tidegate/tls";
const UPSTREAM_FOLDER: &str = "/etc/tidegate/upstreams";
const TOKEN_FOLDER: &str = "/var/run/secrets/kubernetes.io/serviceaccount";
const HTTPS_PORT: u16 = 8443;
const HTTP_PORT: u16 = 8083;

pub(crate) fn objects(values: &Values, modules: Modules) -> Vec<Value> {
    let enabled = tidegate_module::select(modules, &values.modules);
    let serves_http = enabled.iter().any(|module| module.serves_http());
    let service = json!({"spec": {
        "selector": labels("webhook"),
        "ports": [{"name": "https", "port": 443, "targetPort": "https"}],
    }});
    let budget = json!({"spec": {
        "selector": {"matchLabels": labels("webhook")},
        "maxUnavailable": 1,
        "unhealthyPodEvictionPolicy": "AlwaysAllow",
    }});
    let mut objects = Vec::from_iter(quota(values));
    objects.extend([
        values.object("v1", "Service", WEBHOOK, service),
        webhook(values),
        values.object("policy/v1", "PodDisruptionBudget", WEBHOOK, budget),
        controller(values, serves_http),
    ]);
    let policy = (values.webhook_access).network_policy(&labels("webhook"), HTTPS_PORT);
    objects.extend(
        policy.map(|body| values.object("networking.k8s.io/v1", "NetworkPolicy", WEBHOOK, body)),
    );
    let agents = values.local_agents(modules);
    objects.extend(agents.iter().map(|local| agent(values, local.name)));
    if serves_http {
        let service = json!({"spec": {
            "selector": labels("controller"),
            "ports": [{"name": "http", "port": HTTP_PORT, "targetPort": HTTP_PORT}],
        }});
        objects.push(values.object("v1", "Service", CONTROLLER, service));
    }
    objects
}

/// The listener's address and secrets. Each route stays off until the Secret has its key.
fn listener_variables() -> Vec<Value> {
    let secret = |name: &str, key: &str| json!({"name": name, "valueFrom": {"secretKeyRef": {"name": CONTROLLER, "key": key, "optional": true}}});
    vec![
        json!({"name": "TIDEGATE_HTTP_LISTEN", "value": format!("0.0.0.0:{HTTP_PORT}")}),
        secret("TIDEGATE_BUNDLE_API_TOKEN", "bundle-api-token"),
        secret("TIDEGATE_SCM_WEBHOOK_SECRET", "scm-webhook-secret"),
    ]
}

/// A quota for a system priority class, which some hosted clusters admit only under one.
fn quota(values: &Values) -> Option<Value> {
    let class = &values.priority_class_name;
    let body = json!({"spec": {
        "hard": {"pods": "100"},
        "scopeSelector": {
            "matchExpressions": [{"scopeName": "PriorityClass", "operator": "In", "values": [class]}],
        },
    }});
    class
        .starts_with("system-")
        .then(|| values.object("v1", "ResourceQuota", NAME, body))
}

/// The webhook's Deployment. Its container has the TLS key and no token, and the evaluator's has
/// the reverse.
fn webhook(values: &Values) -> Value {
    let socket = format!("unix:{SOCKET_FOLDER}/evaluator.sock");
    let socket_mount = json!({"name": "socket", "mountPath": SOCKET_FOLDER});

    let mut webhook = Container::new("webhook", 9090, &values.webhook.resources);
    webhook.args = flags([
        ("listen", format!("0.0.0.0:{HTTPS_PORT}")),
        ("tls-dir", TLS_FOLDER.into()),
        ("evaluator", socket.clone()),
    ]);
    webhook
        .ports
        .push(json!({"name": "https", "containerPort": HTTPS_PORT}));
    webhook.mounts = vec![socket_mount.clone(), read_only("tls", TLS_FOLDER)];

    let mut evaluator = Container::new("evaluator", 9091, &values.evaluator.resources);
    evaluator.args = flags([
        ("listen", socket),
        ("allowed-hosts", values.allowed_hosts.join(",")),
    ]);
    evaluator.mounts = vec![socket_mount, read_only("token", TOKEN_FOLDER)];

    let mut volumes = vec![
        json!({"name": "socket", "emptyDir": {"medium": "Memory", "sizeLimit": "1Mi"}}),
        secret_volume("tls", &values.certificate.secret_name),
        token_volume(),
    ];
    let client_ca = &values.webhook_access.client_ca_config_map;
    if !client_ca.is_empty() {
        (webhook.args).push(format!("--client-ca={CLIENT_CA_FOLDER}/ca.crt"));
        (webhook.mounts).push(read_only("client-ca", CLIENT_CA_FOLDER));
        volumes.push(json!({"name": "client-ca", "configMap": {"name": client_ca}}));
    }
    volumes.extend(evaluator.add_settings(values));
    let pod = json!({
        "automountServiceAccountToken": false,
        "containers": [webhook.build(values), evaluator.build(values)],
        "volumes": volumes,
    });
    deployment(values, WEBHOOK, "webhook", values.webhook.replicas, pod)
}

fn controller(values: &Values, serves_http: bool) -> Value {
    let mut controller = Container::new("controller", 9090, &values.controller.resources);
    controller.args = flags([("allowed-hosts", values.allowed_hosts.join(","))]);
    controller.args.extend(values.record.controller_flags());
    controller.args.extend(values.module_flags());
    controller.mounts = vec![json!({"name": "scratch", "mountPath": "/tmp"})];
    let mut volumes = vec![json!({"name": "scratch", "emptyDir": {}})];
    volumes.extend(controller.add_settings(values));
    if serves_http {
        controller.variables = listener_variables();
    }
    let pod = json!({"containers": [controller.build(values)], "volumes": volumes});
    deployment(
        values,
        CONTROLLER,
        "controller",
        values.controller.replicas,
        pod,
    )
}

/// A module's local agent. Agents elect no leader, so two must not overlap.
fn agent(values: &Values, name: &str) -> Value {
    let mut agent = Container::new("agent", 9090, &values.agent.resources);
    agent.args = vec!["--local".into()];
    agent.mounts = vec![json!({"name": "scratch", "mountPath": "/tmp"})];
    let volumes = json!([{"name": "scratch", "emptyDir": {}}]);
    let pod = json!({"containers": [agent.build(values)], "volumes": volumes});
    let mut deployment = deployment(values, name, "agent", 1, pod);
    deployment["spec"]["strategy"] = json!({"type": "Recreate"});
    deployment
}

fn deployment(
    values: &Values,
    name: &str,
    component: &str,
    replicas: u16,
    mut pod: Value,
) -> Value {
    let selector = json!({"matchLabels": labels(component)});
    // Spreading is only preferred: a cluster with one node left must still run us.
    let spread = ["kubernetes.io/hostname", "topology.kubernetes.io/zone"].map(|key| {
        json!({
            "topologyKey": key,
            "maxSkew": 1,
            "whenUnsatisfiable": "ScheduleAnyway",
            "labelSelector": selector,
            "matchLabelKeys": ["pod-template-hash"],
        })
    });
    let pull_secrets: Vec<_> = values
        .image_pull_secrets
        .iter()
        .map(|name| json!({"name": name}))
        .collect();
    let shared = without_empty(json!({
        "serviceAccountName": name,
        "priorityClassName": values.priority_class_name,
        "nodeSelector": values.node_selector,
        "tolerations": values.tolerations,
        "imagePullSecrets": pull_secrets,
        "topologySpreadConstraints": spread,
        // A Service's variables would start with TIDEGATE_, as those of our flags do.
        "enableServiceLinks": false,
        "terminationGracePeriodSeconds": 30,
        // The user is the image's, since OpenShift refuses a pod that names a user or a group.
        "securityContext": {"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}},
    }));
    json_patch::merge(&mut pod, &shared);
    let metadata = json!({"labels": labels(component), "annotations": values.pod_annotations});
    let spec = json!({
        "replicas": replicas,
        "selector": selector,
        "strategy": {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}},
        "template": {"metadata": without_empty(metadata), "spec": pod},
    });
    values.object("apps/v1", "Deployment", name, json!({"spec": spec}))
}

/// A container that runs the subcommand of its own name.
struct Container<'a> {
    name: &'static str,
    admin_port: u16,
    resources: &'a Map<String, Value>,
    args: Vec<String>,
    variables: Vec<Value>,
    ports: Vec<Value>,
    mounts: Vec<Value>,
}

impl<'a> Container<'a> {
    fn new(name: &'static str, admin_port: u16, resources: &'a Map<String, Value>) -> Self {
        Self {
            name,
            admin_port,
            resources,
            args: Vec::new(),
            variables: Vec::new(),
            ports: Vec::new(),
            mounts: Vec::new(),
        }
    }

    /// Adds the flags and mounts that decisions depend on, and returns the volumes that this needs.
    fn add_settings(&mut self, values: &Values) -> Vec<Value> {
        self.args.extend(values.settings());
        let mut volumes = Vec::new();
        for (index, upstream) in values.upstreams.iter().enumerate() {
            let (volume, folder) = (
                format!("upstream-{index}"),
                format!("{UPSTREAM_FOLDER}/{index}"),
            );
            self.args.push(format!(
                "--upstream={}={folder}/kubeconfig",
                upstream.environment
            ));
            self.mounts.push(read_only(&volume, &folder));
            volumes.push(secret_volume(&volume, &upstream.secret_name));
        }
        for mounted in values.registries.mounted() {
            self.args.push(mounted.flag);
            self.mounts.push(read_only(mounted.name, &mounted.folder));
            volumes.push(mounted.volume);
        }
        volumes
    }

    fn build(mut self, values: &Values) -> Value {
        let port = self.admin_port;
        self.ports.insert(
            0,
            json!({"name": format!("admin-{port}"), "containerPort": port}),
        );
        let shared = flags([
            ("admin-listen", format!("0.0.0.0:{port}")),
            (
                "log-level",
                json!(values.log_level).as_str().unwrap_or_default().into(),
            ),
            ("otlp-endpoint", values.otlp_endpoint.clone()),
        ]);
        let args = [vec![self.name.into()], shared, self.args].concat();
        self.variables.extend(values.proxy.variables());
        let probe = |path, period, failures| {
            json!({
                "httpGet": {"path": path, "port": port},
                "periodSeconds": period,
                "timeoutSeconds": 3,
                "failureThreshold": failures,
            })
        };
        without_empty(json!({
            "name": self.name,
            "image": values.image,
            "args": args,
            "env": self.variables,
            "ports": self.ports,
            "volumeMounts": self.mounts,
            "resources": self.resources,
            "readinessProbe": probe("/readyz", 3, 2),
            "livenessProbe": probe("/healthz", 10, 6),
            "securityContext": {
                "allowPrivilegeEscalation": false,
                "readOnlyRootFilesystem": true,
                "capabilities": {"drop": ["ALL"]},
            },
        }))
    }
}

fn labels(component: &str) -> Value {
    json!({NAME_LABEL: NAME, "app.kubernetes.io/component": component})
}

fn read_only(volume: &str, path: &str) -> Value {
    json!({"name": volume, "mountPath": path, "readOnly": true})
}

/// The files belong to root, and the pod has no fsGroup. Only the container that mounts them sees them.
fn secret_volume(volume: &str, secret: &str) -> Value {
    json!({"name": volume, "secret": {"secretName": secret, "defaultMode": 0o444}})
}

/// What Kubernetes would otherwise mount into every container of the pod.
fn token_volume() -> Value {
    let namespace = json!({"path": "namespace", "fieldRef": {"fieldPath": "metadata.namespace"}});
    json!({"name": "token", "projected": {"sources": [
        {"serviceAccountToken": {"path": "token", "expirationSeconds": 3607}},
        {"configMap": {"name": "kube-root-ca.crt", "items": [{"key": "ca.crt", "path": "ca.crt"}]}},
        {"downwardAPI": {"items": [namespace]}},
    ]}})
}

fn without_empty(mut object: Value) -> Value {
    if let Some(fields) = object.as_object_mut() {
        fields.retain(|_, value| ![json!(""), json!([]), json!({})].contains(value));
    }
    object
}
