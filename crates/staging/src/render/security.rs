//! Makes an environment's pods meet the `restricted` Pod Security Standard, where that is enforced.
//!
//! Elsewhere each image starts as it was built to, since some need root to take over their volume.

use serde_json::{Value, json};

use super::{helper_resources, running};
use tidegate_api::kindling::DependencyType;
use tidegate_api::pod_security::PodSecurity;
use tidegate_health::{self as health, Health};

const NOBODY: i64 = 65534;

/// Whether the Deployment that is now `live` gets restricted pods. One that runs well stays as it
/// is, and so does one that has them.
pub(crate) fn applies(namespace: PodSecurity, live: &Value) -> bool {
    running::main_container(live)["securityContext"]["runAsNonRoot"] == true
        || (namespace.is_restricted && (live.is_null() || health::of(live) != Health::Healthy))
}

/// The account that a type's usual image has for its server.
pub(crate) fn user_of(type_: DependencyType) -> i64 {
    use DependencyType::*;
    match type_ {
        Postgres | Redis | Mysql | Mongodb | Rabbitmq | Cassandra => 999,
        Minio | Elasticsearch | Kafka | Nats | Influxdb => 1000,
        Consul | Vault => 100,
        Memcached => 11211,
        Jaeger => 10001,
    }
}

/// Restricts a server's pod, which runs as `user`, or with `None` an app's, whose image names its own.
pub(crate) fn restrict(
    pod: &mut Value,
    namespace: PodSecurity,
    user: Option<i64>,
    shell_image: &str,
) {
    if !pod["volumes"].is_null() {
        pod["securityContext"] =
            json!((!namespace.assigns_users).then(|| json!({"fsGroup": user})));
        // The kubelet would make the folder as root, and a server must own its data.
        pod["initContainers"] = json!([{
            "name": "make-data-folder",
            "image": shell_image,
            "command": ["mkdir", "-p", "/volume/data"],
            "resources": helper_resources("100m", "32Mi"),
            "volumeMounts": [{"name": "data", "mountPath": "/volume"}],
        }]);
    }
    for (list, user) in [
        ("initContainers", user.or(Some(NOBODY))),
        ("containers", user),
    ] {
        for container in pod[list].as_array_mut().into_iter().flatten() {
            container["securityContext"] = namespace.restricted_context(user);
        }
    }
}
