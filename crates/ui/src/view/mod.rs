//! What each page shows, as JSON. `web/types.d.ts` describes the same shapes.
//! Nothing here does I/O or reads a clock.

mod app;
mod calendar;
mod cell;
mod environments;
mod filter;
mod forecast;
mod gates;
mod grouping;
mod overrides;
mod overview;
mod pending;
pub(crate) mod playground;
mod succession;

use serde_json::{Value as Json, json};

use super::cache::ClusterCache;
pub(crate) use app::app;
pub(crate) use filter::Filter;
pub(crate) use gates::gates;
pub(crate) use overview::overview;

/// The user, and the state of each watch.
pub(crate) fn status(cache: &ClusterCache, user: &str) -> Json {
    // A verdict that lacks one of the controller's copies says so itself.
    let sources = cache
        .sources()
        .filter(|(source, _)| !source.kind.is_published());
    let sources = sources.map(|(source, access)| {
        let resource = cache.kinds.resource(source.kind);
        let name = format!("{}.{}", resource.plural, resource.group);
        let mut entry = json!({
            "kind": resource.kind,
            "resource": name.trim_end_matches('.'),
            "module": cache.kinds.module(source.kind),
            "namespace": source.namespace,
            "upstream": source.upstream,
        });
        json_patch::merge(&mut entry, &json!(access));
        entry
    });
    json!({"user": user, "sources": Vec::from_iter(sources)})
}

#[cfg(test)]
mod tests;
