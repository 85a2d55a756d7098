//! What each page shows, as JSON. `web/types.d.ts` describes the same shapes.
//! Nothing here does I/O or reads a clock.

mod app;
mod calendar;
mod cell;
mod deployments;
mod filter;
mod forecast;
mod gates;
mod grouping;
mod overview;
pub(crate) mod playground;

use serde_json::{Value as Json, json};

use super::cache::ClusterCache;
pub(crate) use app::app;
pub(crate) use filter::Filter;
pub(crate) use gates::gates;
pub(crate) use overview::overview;

/// The user, and the state of each watch.
pub(crate) fn status(cache: &ClusterCache, user: &str) -> Json {
    let sources = cache.sources().map(|(source, access)| {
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
