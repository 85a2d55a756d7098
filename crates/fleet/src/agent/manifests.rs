//! What a downstream cluster needs in order to run an agent.

use serde_json::{Value, json};
use tidegate_api::fleet::ManagerLogin;

/// The name of the agent's Deployment and ServiceAccount, and of the Secret with its credentials.
pub const NAME: &str = tidegate_api::fleet::AGENT_NAME;
/// The Secret with a registration token. The agent deletes it once it has registered.
pub const BOOTSTRAP: &str = "tidegate-agent-bootstrap";
/// Fleet's, so that the ServiceAccounts which Bundles name are found where they are.
pub const DEFAULT_NAMESPACE: &str = "cattle-fleet-system";
pub const DEFAULT_IMAGE: &str = concat!("tidegate:", env!("CARGO_PKG_VERSION"));

const ADMIN_PORT: u16 = 9090;

/// A Bundle may hold anything, roles included, so the agent is an administrator of its cluster.
pub fn rights(namespace: &str) -> [Value; 2] {
    let labels = json!({"app.kubernetes.io/name": "tidegate"});
    let group = "rbac.authorization.k8s.io";
    [
        json!({
            "apiVersion": "v1",
            "kind": "ServiceAccount",
            "metadata": {"name": NAME, "namespace": namespace, "labels": labels},
        }),
        json!({
            "apiVersion": format!("{group}/v1"),
            "kind": "ClusterRoleBinding",
            "metadata": {"name": format!("{NAME}-{namespace}"), "labels": labels},
            "roleRef": {"apiGroup": group, "kind": "ClusterRole", "name": "cluster-admin"},
            "subjects": [{"kind": "ServiceAccount", "name": NAME, "namespace": namespace}],
        }),
    ]
}

/// Everything, in the order in which to apply it. A new `generation` restarts the agent.
pub fn downstream(
    namespace: &str,
    image: &str,
    manager_login: &ManagerLogin,
    generation: i64,
) -> Vec<Value> {
    let is_registered = !manager_login.cluster_name.is_empty();
    let mut objects =
        vec![json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}})];
    objects.extend(rights(namespace));
    objects.push(manager_login.secret(namespace, if is_registered { NAME } else { BOOTSTRAP }));
    objects.push(deployment(namespace, image, generation));
    objects
}

fn deployment(namespace: &str, image: &str, generation: i64) -> Value {
    let labels =
        json!({"app.kubernetes.io/name": "tidegate", "app.kubernetes.io/component": "agent"});
    let probe = |path| json!({"httpGet": {"path": path, "port": ADMIN_PORT}, "timeoutSeconds": 3});
    let container = json!({
        "name": "agent",
        "image": image,
        "args": ["agent", format!("--admin-listen=0.0.0.0:{ADMIN_PORT}")],
        "ports": [{"name": "admin", "containerPort": ADMIN_PORT}],
        "readinessProbe": probe("/readyz"),
        "livenessProbe": probe("/healthz"),
        "resources": {"requests": {"cpu": "50m", "memory": "128Mi"}, "limits": {"memory": "512Mi"}},
        "volumeMounts": [{"name": "scratch", "mountPath": "/tmp"}],
        "securityContext": {
            "allowPrivilegeEscalation": false,
            "readOnlyRootFilesystem": true,
            "capabilities": {"drop": ["ALL"]},
        },
    });
    let pod = json!({
        "serviceAccountName": NAME,
        "enableServiceLinks": false,
        "nodeSelector": {"kubernetes.io/os": "linux"},
        "securityContext": {"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}},
        "containers": [container],
        "volumes": [{"name": "scratch", "emptyDir": {}}],
    });
    let annotations = json!({"tidegate.io/agent-generation": generation.to_string()});
    json!({
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": NAME, "namespace": namespace, "labels": labels},
        "spec": {
            // Agents elect no leader, so two must not overlap.
            "replicas": 1,
            "strategy": {"type": "Recreate"},
            "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels, "annotations": annotations}, "spec": pod},
        },
    })
}
