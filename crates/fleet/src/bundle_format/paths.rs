//! Paths within a repository.

/// An annotation on a Bundle: the fleet.yaml, or else the folder, that it was made from.
pub(crate) const SOURCE: &str = "tidegate.io/source";

/// Joins paths of which either may be empty.
pub(super) fn join(folder: &str, name: &str) -> String {
    match (folder, name) {
        ("", only) | (only, "") => only.to_owned(),
        _ => format!("{folder}/{name}"),
    }
}

/// A folder as messages name it.
pub(super) fn shown(folder: &str) -> &str {
    if folder.is_empty() { "." } else { folder }
}
