//! The objects that run an Image source.

use serde_json::{Value, json};

use tidegate_api::json::drop_nulls;
use tidegate_api::wardn::{Autoscaling, ImageSource, Ingress, Workload};
use tidegate_clients::registry::without_scheme;

const PORT_NAME: &str = "http";
const DEFAULT_CPU_PERCENT: i32 = 80;

/// All are named `name`. `revision` is a tag, perhaps with a digest.
pub(crate) fn objects(name: &str, source: &ImageSource, revision: &str) -> Vec<Value> {
    let labels = json!({"app.kubernetes.io/name": name});
    let object = |api_version: &str, kind: &str, spec: Value| json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "labels": labels}, "spec": spec});
    let workload = source.workload.clone().unwrap_or_default();
    let image = format!("{}:{revision}", without_scheme(&source.repository));
    let pod = json!({
        "containers": [container(name, &image, &workload)],
        "imagePullSecrets": given(&source.pull_secret_ref).map(|name| [json!({"name": name})]),
    });
    let deployment = json!({
        "replicas": workload.replicas.filter(|_| source.autoscaling().is_none()),
        "selector": {"matchLabels": labels},
        "template": {"metadata": {"labels": labels}, "spec": pod},
    });
    let mut objects = vec![object("apps/v1", "Deployment", deployment)];
    if let Some(port) = workload.port {
        let ports = [json!({"name": PORT_NAME, "port": port, "targetPort": PORT_NAME})];
        let service = json!({"selector": labels, "ports": ports});
        objects.push(object("v1", "Service", service));
    }
    if let Some(wanted) = source.ingress() {
        let mut made = object("networking.k8s.io/v1", "Ingress", ingress(name, wanted));
        if !wanted.annotations.is_empty() {
            made["metadata"]["annotations"] = json!(wanted.annotations);
        }
        objects.push(made);
    }
    if let Some(wanted) = source.autoscaling() {
        let spec = autoscaler(name, wanted);
        objects.push(object("autoscaling/v2", "HorizontalPodAutoscaler", spec));
    }
    objects.iter_mut().for_each(drop_nulls);
    objects
}

fn container(name: &str, image: &str, workload: &Workload) -> Value {
    let env = Vec::from_iter(workload.env.iter().map(|variable| {
        let from = (variable.secret_ref.as_ref()).map(|key| json!({"secretKeyRef": key}));
        json!({"name": variable.name, "value": given(&variable.value), "valueFrom": from})
    }));
    let probe = workload.probe.clone().unwrap_or_default();
    let readiness = json!({
        "httpGet": given(&probe.path).map(|path| json!({"path": path, "port": PORT_NAME})),
        "tcpSocket": probe.path.is_empty().then(|| json!({"port": PORT_NAME})),
        "initialDelaySeconds": probe.initial_delay_seconds.filter(|&seconds| seconds > 0),
        "periodSeconds": probe.period_seconds,
        "failureThreshold": probe.failure_threshold,
    });
    json!({
        "name": name,
        "image": image,
        "ports": workload.port.map(|port| [json!({"name": PORT_NAME, "containerPort": port})]),
        "env": (!env.is_empty()).then_some(env),
        "resources": workload.resources,
        "readinessProbe": (workload.port.is_some() && !probe.disabled).then_some(readiness),
    })
}

fn ingress(name: &str, wanted: &Ingress) -> Value {
    let path = json!({
        "path": given(&wanted.path).unwrap_or("/"),
        "pathType": "Prefix",
        "backend": {"service": {"name": name, "port": {"name": PORT_NAME}}},
    });
    let tls = wanted.tls.as_ref().map(|tls| {
        let hosts = if tls.hosts.is_empty() {
            json!(given(&wanted.host).map(|host| [host]))
        } else {
            json!(tls.hosts)
        };
        [json!({"secretName": given(&tls.secret_name), "hosts": hosts})]
    });
    json!({
        "ingressClassName": given(&wanted.class_name),
        "rules": [{"host": given(&wanted.host), "http": {"paths": [path]}}],
        "tls": tls,
    })
}

fn autoscaler(name: &str, wanted: &Autoscaling) -> Value {
    let targets = match (
        wanted.target_cpu_utilization,
        wanted.target_memory_utilization,
    ) {
        (None, None) => [("cpu", Some(DEFAULT_CPU_PERCENT)), ("memory", None)],
        (cpu, cache) => [("cpu", cpu), ("memory", cache)],
    };
    let metrics = Vec::from_iter(targets.into_iter().filter_map(|(resource, percent)| {
        let target = json!({"type": "Utilization", "averageUtilization": percent?});
        Some(json!({"type": "Resource", "resource": {"name": resource, "target": target}}))
    }));
    json!({
        "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": name},
        "minReplicas": wanted.min_replicas,
        "maxReplicas": wanted.max_replicas,
        "metrics": metrics,
    })
}

fn given(text: &str) -> Option<&str> {
    Some(text).filter(|text| !text.is_empty())
}
