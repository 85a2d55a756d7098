//! Paths within a checkout.

/// A path from a checkout's root without `.`, `..` or empty parts. `None` if it leaves the
/// checkout or enters `.git`.
pub fn inside(path: &str) -> Option<String> {
    let mut parts = Vec::new();
    for part in path.split('/') {
        match part {
            "" | "." => {}
            ".." => _ = parts.pop()?,
            _ if part.eq_ignore_ascii_case(".git") => return None,
            _ => parts.push(part),
        }
    }
    Some(parts.join("/"))
}
