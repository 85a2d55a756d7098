//! What a Deployment that already exists keeps, so that a new default rolls nothing out.

use serde_json::Value;

use tidegate_api::json::{items, text};
use tidegate_api::kindling::{Dependency, DependencyType};

/// The container of the Deployment `live` that has the image that it is for.
pub(crate) fn main_container(live: &Value) -> &Value {
    &live["spec"]["template"]["spec"]["containers"][0]
}

/// The image of a server whose Deployment is `live`. One that began on an earlier default keeps it.
pub(crate) fn server_image(dependency: &Dependency, live: &Value) -> String {
    use DependencyType::*;
    let earlier = match dependency.type_ {
        Redis | Nats | Memcached | Consul | Vault | Jaeger => {
            format!("{}:latest", dependency.type_.recipe().repository)
        }
        Minio => format!(
            "quay.io/minio/minio:{}",
            match dependency.version.as_str() {
                "" => "RELEASE.2025-09-07T16-13-09Z",
                version => version,
            }
        ),
        _ => return dependency.image(),
    };
    let is_default =
        dependency.image.is_empty() && (dependency.version.is_empty() || dependency.type_ == Minio);
    match is_default && main_container(live)["image"] == earlier {
        true => earlier,
        false => dependency.image(),
    }
}

/// The runner's container of `live`, if that holds the repository's token itself, as
/// runners did before they had a registrar.
pub(crate) fn self_registering(live: &Value) -> Option<&Value> {
    let containers = items(&live["spec"]["template"]["spec"]["containers"]);
    let runner = main_container(live);
    let has_token = (items(&runner["env"]).iter())
        .any(|entry| matches!(text(&entry["name"]), "GITHUB_PAT" | "GITLAB_PAT"));
    let has_registrar = (containers.iter()).any(|container| container["name"] == super::REGISTRAR);
    (has_token && !has_registrar).then_some(runner)
}

/// Whether the Deployment `live` has rolled out pods that emptied their database for `mark`.
pub(crate) fn has_emptied(live: &Value, mark: &str) -> bool {
    let containers = items(&live["spec"]["template"]["spec"]["initContainers"]).iter();
    let mut variables = containers.flat_map(|container| items(&container["env"]));
    variables.any(|variable| variable["value"] == mark)
        && tidegate_health::of(live) == tidegate_health::Health::Healthy
        && crate::deliver::available(live) > 0
}
