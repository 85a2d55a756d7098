//! An environment's own Deployment, Service and Ingress.

use kube::ResourceExt;
use serde_json::{Map, Value, json};

use super::instance::Instance;
use super::{
    ENVIRONMENT_MANAGER, INSTANCE, MANAGED_BY, NAME, ObjectBuilder, PodSettings, digest, resources,
    security, unless_empty, variables,
};
use tidegate_api::kindling::{
    DeploymentSpec, DevStagingEnvironment, HealthCheckType, IngressSpec, Route,
};

/// A dependency as one app sees it.
pub(crate) struct Binding {
    pub instance: Instance,
    pub variable: String,
    pub database: u8,
    /// Set if another environment had that database before. It is emptied once for each value.
    pub reset: Option<String>,
}

/// Everything that belongs to the environment alone, its dedicated dependencies included.
/// `live` is its Deployment as it is, or null.
pub(crate) fn objects(
    environment: &DevStagingEnvironment,
    bindings: &[Binding],
    pods: PodSettings,
    live: &Value,
) -> Vec<Value> {
    let (spec, name, app) = (&environment.spec, environment.name_any(), environment.app());
    let builder = ObjectBuilder {
        name: &app,
        labels: json!({NAME: name, INSTANCE: name, MANAGED_BY: ENVIRONMENT_MANAGER}),
    };
    let instances = || bindings.iter().map(|binding| &binding.instance);
    let dedicated = instances().filter(|instance| !instance.is_shared());
    let mut objects = Vec::from_iter(dedicated.flat_map(|instance| instance.objects(&name, pods)));

    let checksums = instances()
        .filter_map(|instance| Some((instance.name.clone(), instance.checksum()?.into())));
    let checksum = Some(Map::from_iter(checksums)).filter(|checksums| !checksums.is_empty());
    let waits = instances().map(|instance| instance.wait_container(pods.wait_image));
    let resets = bindings.iter().filter_map(|binding| {
        let mark = binding.reset.as_ref()?;
        Some(binding.instance.reset_container(binding.database, mark))
    });
    let mut pod = json!({
        "initContainers": Vec::from_iter(waits.chain(resets)),
        "containers": [container(&app, &spec.deployment, bindings)],
    });
    if security::applies(pods.security, live) {
        security::restrict(&mut pod, pods.security, None, pods.wait_image);
    }
    let replicas = spec.deployment.replicas.unwrap_or(1);
    objects.push(builder.deployment(replicas, checksum.map(digest), pod));

    let target = spec.service.target_port.unwrap_or(spec.deployment.port);
    objects.push(builder.service(json!({
        "type": spec.service.type_.unwrap_or_default(),
        "ports": [{"name": "http", "port": spec.service.port, "targetPort": target}],
    })));
    let routed = spec.ingress.as_ref().zip(environment.routes());
    objects.extend(routed.map(|(spec, routes)| ingress(&builder, spec, &routes)));
    objects
}

fn container(name: &str, spec: &DeploymentSpec, bindings: &[Binding]) -> Value {
    let injected = (bindings.iter()).flat_map(|binding| {
        binding
            .instance
            .app_variables(&binding.variable, binding.database)
    });
    let probe = probe(spec);
    json!({
        "name": name,
        "image": spec.image,
        "command": spec.command,
        "args": spec.args,
        "ports": [{"name": "http", "containerPort": spec.port}],
        "env": variables(injected.collect(), spec.env.iter().map(|variable| json!(variable)).collect()),
        "resources": resources(spec.resources.as_ref()),
        "livenessProbe": probe,
        "readinessProbe": probe,
    })
}

fn probe(spec: &DeploymentSpec) -> Option<Value> {
    let check = spec.health_check.as_ref()?;
    let port = check.port.unwrap_or(spec.port);
    let path = unless_empty(&check.path).unwrap_or("/healthz");
    let mut probe = match check.type_.unwrap_or_default() {
        HealthCheckType::Http => json!({"httpGet": {"path": path, "port": port}}),
        HealthCheckType::Grpc => json!({"grpc": {"port": port}}),
        HealthCheckType::None => return None,
    };
    probe["initialDelaySeconds"] = check.initial_delay_seconds.unwrap_or(5).into();
    probe["periodSeconds"] = check.period_seconds.unwrap_or(10).into();
    Some(probe)
}

fn ingress(builder: &ObjectBuilder, spec: &IngressSpec, routes: &[Route]) -> Value {
    let paths = routes.iter().map(|route| {
        json!({
            "path": route.path,
            "pathType": route.path_type.unwrap_or_default(),
            "backend": {"service": {"name": route.service, "port": {"number": route.port}}},
        })
    });
    let host = unless_empty(&spec.host);
    let tls = spec.tls.as_ref().map(|tls| {
        let hosts = if tls.hosts.is_empty() {
            json!(host.as_slice())
        } else {
            json!(tls.hosts)
        };
        json!([{"secretName": unless_empty(&tls.secret_name), "hosts": hosts}])
    });
    let body = json!({"spec": {
        "ingressClassName": unless_empty(&spec.ingress_class_name),
        "tls": tls,
        "rules": [{"host": host, "http": {"paths": Vec::from_iter(paths)}}],
    }});
    let mut ingress = builder.object("networking.k8s.io/v1", "Ingress", body);
    if !spec.annotations.is_empty() {
        ingress["metadata"]["annotations"] = json!(spec.annotations);
    }
    ingress
}
