//! What an agent would apply, worked out without its cluster.

use anyhow::ensure;
use serde_json::{Value, json};

use super::{Input, namespace, render};
use tidegate_api::ObjectKey;
use tidegate_api::fleet::Options;
use tidegate_offline::is_cluster_scoped;

/// Every object of a Bundle, hooks too, each in its namespace.
pub async fn foresee(input: Input<'_>) -> anyhow::Result<Vec<Value>> {
    let options = input.options;
    let rendered = render(input).await?;
    let mut objects = [rendered.objects, rendered.hooks].concat();
    place(&mut objects, options)?;
    Ok(objects)
}

/// Writes the namespace that an agent would. It asks its cluster which kinds have none, where this
/// goes by the well-known kinds and the Bundle's own definitions.
fn place(objects: &mut [Value], options: &Options) -> anyhow::Result<()> {
    let definitions = objects
        .iter()
        .filter(|it| it["kind"] == "CustomResourceDefinition");
    let scopes = Vec::from_iter(definitions.map(|it| &it["spec"]).map(|spec| {
        (
            json!([spec["group"], spec["names"]["kind"]]),
            spec["scope"] == "Cluster",
        )
    }));
    let is_forced = !options.namespace.is_empty();
    for object in objects {
        let key = ObjectKey::of(object);
        let defined = scopes
            .iter()
            .find(|it| it.0 == json!([key.group(), key.kind]));
        if defined.map_or(is_cluster_scoped(&key.kind), |it| it.1) {
            ensure!(
                !is_forced,
                "{key} has no namespace, so it cannot be forced into {}",
                options.namespace
            );
        } else if is_forced || key.namespace.is_empty() {
            object["metadata"]["namespace"] = namespace(options).into();
        }
    }
    Ok(())
}
