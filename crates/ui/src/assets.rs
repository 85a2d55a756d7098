//! The page's files, embedded.

pub(crate) const PAGE: &str = include_str!("web/index.html");

macro_rules! embedded {
    ($($name:literal),* $(,)?) => {
        &[$(($name, include_str!(concat!("web/", $name)))),*]
    };
}

const FILES: &[(&str, &str)] = embedded![
    "activity.js",
    "app.js",
    "approvals.js",
    "base.css",
    "calendar.js",
    "cell.js",
    "dom.js",
    "gates.js",
    "graph.js",
    "icon.svg",
    "main.js",
    "overview.js",
    "pages.css",
    "parts.js",
    "playground.js",
    "plots.js",
    "status.js",
    "time.js",
    "timeline.js",
    "verdict.js",
];

/// A file's media type and text.
pub(crate) fn find(name: &str) -> Option<(&'static str, &'static str)> {
    let (_, text) = FILES.iter().find(|(known, _)| *known == name)?;
    let media_type = match name.rsplit_once('.')?.1 {
        "js" => "text/javascript; charset=utf-8",
        "css" => "text/css; charset=utf-8",
        _ => "image/svg+xml",
    };
    Some((media_type, text))
}
