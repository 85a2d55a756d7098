//! What an agent would apply, worked out without its cluster.

use anyhow::ensure;
use serde_json::Value;

use super::{Input, namespace, render};
use tidegate_api::ObjectKey;
use tidegate_api::fleet::Options;
use tidegate_offline::Scopes;

/// Every object of a Bundle, hooks too, each in its namespace.
pub async fn render_offline(input: Input<'_>) -> anyhow::Result<Vec<Value>> {
    let options = input.options;
    let rendered = render(input).await?;
    let mut objects = [rendered.objects, rendered.hooks].concat();
    place(&mut objects, options)?;
    Ok(objects)
}

/// Writes the namespace that an agent would. It asks its cluster which kinds have none, where this
/// goes by the well-known kinds and the Bundle's own definitions.
fn place(objects: &mut [Value], options: &Options) -> anyhow::Result<()> {
    let scopes = Scopes::defined_by(&*objects);
    let is_forced = !options.namespace.is_empty();
    for object in objects {
        let key = ObjectKey::of(object);
        if scopes.is_cluster_scoped(key.group(), &key.kind) {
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
