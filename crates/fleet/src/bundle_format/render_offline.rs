//! What an agent would apply, worked out without its cluster.

use serde_json::Value;
use tidegate_api::ObjectKey;
use tidegate_api::fleet::Options;
use tidegate_offline::Scopes;

use super::error::Error;
use super::render::{Input, namespace, render};

/// Every object of a Bundle, hooks too, each in its namespace, and whether its cluster may get others.
pub(crate) async fn render_offline(input: Input<'_>) -> Result<(Vec<Value>, bool), Error> {
    let options = input.options;
    let rendered = render(input).await?;
    let mut objects = [rendered.objects, rendered.hooks].concat();
    let cluster_scoped = set_namespaces(&mut objects, options);
    match cluster_scoped.first() {
        Some(key) if !options.namespace.is_empty() => Err(Error::Invalid(format!(
            "{key} has no namespace, so it cannot be forced into {}",
            options.namespace
        ))),
        _ => Ok((objects, rendered.depends_on_cluster)),
    }
}

/// Writes the namespace that each object would be applied to, and returns the objects that have
/// none. Their kinds are known from a table and from the Bundle's own CRDs, not from a cluster.
pub(crate) fn set_namespaces(objects: &mut [Value], options: &Options) -> Vec<ObjectKey> {
    let scopes = Scopes::defined_by(&*objects);
    let is_forced = !options.namespace.is_empty();
    let mut cluster_scoped = Vec::new();
    for object in objects {
        let key = ObjectKey::of(object);
        if scopes.is_cluster_scoped(key.group(), &key.kind) {
            cluster_scoped.push(key);
        } else if is_forced || key.namespace.is_empty() {
            object["metadata"]["namespace"] = namespace(options).into();
        }
    }
    cluster_scoped
}
