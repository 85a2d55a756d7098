//! Searching, paging and truncating what a page lists.

use serde::Deserialize;
use serde_json::{Value as Json, json};

const PAGE_SIZE: usize = 50;

/// A page's query string.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Filter {
    /// Words that must all occur.
    pub q: String,
    pub environment: String,
    /// One of the page's tabs.
    pub show: String,
    /// One app, or one gate as `namespace/name`.
    pub name: String,
    /// From 1. It is text so that a mistyped link still shows the first.
    pub page: String,
}

impl Filter {
    pub(crate) fn has_environment(&self, environment: &str) -> bool {
        self.environment.is_empty() || self.environment == environment
    }

    /// Whether each word of the search is part of one of `texts`.
    pub(crate) fn matches<'a>(&self, texts: impl Iterator<Item = &'a str>) -> bool {
        if self.q.trim().is_empty() {
            return true;
        }
        let text = Vec::from_iter(texts).join(" ").to_lowercase();
        let mut words = self.q.split_whitespace();
        words.all(|word| text.contains(&word.to_lowercase()))
    }

    /// The wanted page of `items`, or the last if it is past the end, and where that is.
    pub(crate) fn page_of<'a, T>(&self, items: &'a [T]) -> (&'a [T], Json) {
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
pub(super) fn truncated<T>(items: &[T], limit: usize, show: impl FnMut(&T) -> Json) -> Json {
    let shown = Vec::from_iter(items.iter().take(limit).map(show));
    json!({"items": shown, "total": items.len()})
}
