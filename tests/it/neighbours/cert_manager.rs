//! cert-manager's HTTP-01 solver.

use serde_json::{Value, json};

use super::{account, cluster_wide, only_our_registry, role, rule};
use crate::support::fixtures::{With, deployment, object};
use crate::support::{shared, unique};

pub const CERT_MANAGER: &str = "system:serviceaccount:cert-manager:cert-manager";

/// The Pod that cert-manager makes for an Issuer with no `podTemplate`.
pub fn solver() -> Value {
    let size = |cpu| json!({"cpu": cpu, "memory": "64Mi"});
    let spec = json!({
        "automountServiceAccountToken": false,
        "enableServiceLinks": false,
        "nodeSelector": {"kubernetes.io/os": "linux"},
        "restartPolicy": "OnFailure",
        "securityContext": {"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}},
        "containers": [{
            "name": "acmesolver",
            "image": "quay.io/jetstack/cert-manager-acmesolver:v1.19.1",
            "args": ["--listen-port=8089", "--domain=shop.test", "--token=t", "--key=k"],
            "ports": [{"name": "http", "containerPort": 8089}],
            "resources": {"requests": size("10m"), "limits": size("100m")},
            "securityContext": {"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}},
        }],
    });
    object("v1", "Pod", "cm-acme-http-solver-x7k2p", spec)
        .labelled("acme.cert-manager.io/http01-solver", "true")
}

#[test]
fn only_the_solver_from_cert_manager_passes_a_freeze_and_rules() {
    let sandbox = shared();
    let shop = sandbox.tenant("shop");
    let cert_manager = shop.user(CERT_MANAGER, "edit");
    let rights = role(
        sandbox,
        &["", "acme.cert-manager.io"],
        &["pods", "challenges"],
    );
    let elsewhere = account(&unique("security"), "certs-cert-manager");
    let elsewhere = cluster_wide(sandbox, &shop, &elsewhere, &rights);
    let namesake = shop.user(&account(&shop.namespace, "cert-manager"), &rights);
    let (freeze, registry) = (shop.freeze(), only_our_registry(&shop));

    cert_manager.dry_run(&solver()).ok();
    elsewhere.dry_run(&solver()).ok();
    namesake.dry_run(&solver()).denied(&[&freeze, &registry]);

    let own = solver()["spec"]["containers"][0].take();
    let injected = json!({"name": "proxy", "image": "other.test/proxy:1"});
    for other in [
        solver().with("/spec/containers", json!([own, injected])),
        solver().with("/spec/initContainers", json!([injected])),
        solver().with("/spec/containers/0/image", "other.test/shell:1"),
        solver().with("/spec/containers/0/command", json!(["sh"])),
        deployment("cart", "cart:1"),
    ] {
        cert_manager.dry_run(&other).denied(&[&freeze, &registry]);
    }
}

#[test]
fn a_solver_that_an_issuer_shaped_passes_a_freeze_but_meets_the_rules() {
    let sandbox = shared();
    let shop = sandbox.tenant("shop");
    let cert_manager = shop.user(CERT_MANAGER, "edit");
    shop.kubectl("create serviceaccount other").ok();
    let shaped = [
        ("/spec/tolerations", json!([{"operator": "Exists"}])),
        ("/spec/nodeSelector/pool", json!("system")),
        ("/spec/priorityClassName", json!("system-node-critical")),
        ("/spec/serviceAccountName", json!("other")),
        ("/spec/securityContext", json!({"runAsUser": 0})),
        (
            "/spec/securityContext/seccompProfile/type",
            json!("Unconfined"),
        ),
        ("/spec/containers/0/resources/limits/memory", json!("64Gi")),
    ]
    .map(|(field, value)| solver().with(field, value));

    shop.freeze();
    for pod in &shaped {
        cert_manager.dry_run(pod).ok();
    }
    let closed = rule(&shop, "false");
    for pod in &shaped {
        cert_manager.dry_run(pod).denied(&[&closed]);
    }
}
