//! What each page shows, as JSON. `web/types.d.ts` describes the same shapes.
//! Nothing here does I/O or reads a clock.

mod app;
mod calendar;
mod cell;
mod deployments;
mod forecast;
mod gates;
mod grouping;
mod overview;
pub mod playground;

use serde::Deserialize;
use serde_json::{Value as Json, json};

use super::cache::Estate;
pub use app::app;
pub use gates::gates;
pub use overview::overview;

const PAGE_SIZE: usize = 50;

/// A page's query string.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Filter {
    /// Words that must all occur.
    q: String,
    environment: String,
    /// One of the page's tabs.
    show: String,
    /// One app, or one gate as `namespace/name`.
    name: String,
    /// From 1. It is text so that a mistyped link still shows the first.
    page: String,
}

impl Filter {
    /// Whether each word of the search is part of one of `texts`.
    fn finds<'a>(&self, texts: impl Iterator<Item = &'a str>) -> bool {
        if self.q.trim().is_empty() {
            return true;
        }
        let text = Vec::from_iter(texts).join(" ").to_lowercase();
        let mut words = self.q.split_whitespace();
        words.all(|word| text.contains(&word.to_lowercase()))
    }

    /// The wanted page of `items`, or the last if it is past the end, and where that is.
    fn page_of<'a, T>(&self, items: &'a [T]) -> (&'a [T], Json) {
        let pages = items.len().div_ceil(PAGE_SIZE).max(1);
        let page = self.page.parse().unwrap_or(1_usize).clamp(1, pages);
        let shown = items.chunks(PAGE_SIZE).nth(page - 1).unwrap_or_default();
        (
            shown,
            json!({"page": page, "pages": pages, "total": items.len()}),
        )
    }
}

/// The first `limit` of `items`, and how many there are.
fn capped<T>(items: &[T], limit: usize, show: impl FnMut(&T) -> Json) -> Json {
    let shown = Vec::from_iter(items.iter().take(limit).map(show));
    json!({"items": shown, "total": items.len()})
}

/// Who is reading, and how each watch fares.
pub fn status(estate: &Estate, user: &str) -> Json {
    let sources = estate.sources().map(|(source, access)| {
        let resource = estate.kinds.resource(source.kind);
        let name = format!("{}.{}", resource.plural, resource.group);
        let mut entry = json!({
            "kind": resource.kind,
            "resource": name.trim_end_matches('.'),
            "module": estate.kinds.module(source.kind),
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
