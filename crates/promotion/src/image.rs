//! Compares image names. Each function takes a name or a whole reference, however it is spelt.

use tidegate_api::kardinal::ImageRef;
use tidegate_policy::release::image::repository;

pub(crate) fn same_repository(one: &str, other: &str) -> bool {
    repository(one) == repository(other)
}

pub(crate) fn same_version(one: &ImageRef, other: &ImageRef) -> bool {
    same_repository(&one.repository, &other.repository)
        && (&one.tag, &one.digest) == (&other.tag, &other.digest)
}

pub(crate) fn last_segment(name: &str) -> &str {
    repository(name).rsplit('/').next().unwrap_or_default()
}

/// Whether it is on Docker Hub, where one name has several spellings.
pub(crate) fn is_on_docker_hub(name: &str) -> bool {
    path_in_registry(name).is_none()
}

/// Whether `candidate` is in a registry of its own, and its path ends in the whole path of `original`.
pub(crate) fn is_mirror(candidate: &str, original: &str) -> bool {
    let original = path_in_registry(original).unwrap_or(repository(original));
    let prefix = path_in_registry(candidate).and_then(|path| path.strip_suffix(original));
    prefix.is_some_and(|prefix| prefix.is_empty() || prefix.ends_with('/'))
}

/// Whether a container's `reference` pulls this version. A digest decides where the version has one.
pub(crate) fn has_version(reference: &str, wanted: &ImageRef) -> bool {
    let used = ImageRef::split(reference);
    match (wanted.digest.as_str(), used.tag.as_str()) {
        ("", "") => wanted.tag == "latest" && used.digest.is_empty(),
        ("", tag) => tag == wanted.tag,
        (digest, _) => digest == used.digest,
    }
}

/// The name without its registry's host. `None` on Docker Hub.
fn path_in_registry(name: &str) -> Option<&str> {
    let (host, path) = repository(name).split_once('/')?;
    (host == "localhost" || host.contains(['.', ':'])).then_some(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mirror_keeps_the_whole_path() {
        for (candidate, original, expected) in [
            ("mirror.test/shop/cart", "r.test/shop/cart", true),
            ("mirror.test/r/shop/cart:1", "r.test/shop/cart", true),
            ("mirror.test/library/nginx", "docker.io/library/nginx", true),
            ("mirror.test/workshop/cart", "r.test/shop/cart", false),
            ("r.test/other/cart", "r.test/shop/cart", false),
            ("docker.io/bitnami/redis", "r.test/redis", false),
        ] {
            assert_eq!(is_mirror(candidate, original), expected, "{candidate}");
        }
    }
}
