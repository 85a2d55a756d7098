//! Container image references: `[host[:port]/]path[:tag][@algorithm:hex]`.

const SHORT_DIGEST: usize = 12;

/// The names under which Docker Hub's registry goes.
const DOCKER_HUB: [&str; 3] = ["docker.io/", "index.docker.io/", "registry-1.docker.io/"];

/// What two references share exactly when they name the same image: the digest if there is one,
/// else the shortest spelling of the reference. Only a reference with a digest holds an `@`, so the
/// two forms never meet.
pub fn identity(reference: &str) -> &str {
    match reference.rfind('@') {
        Some(at) => &reference[at..],
        None => spelling(reference),
    }
}

/// The shortest reference that pulls the same image from the same place.
pub(super) fn spelling(reference: &str) -> &str {
    shortest(reference.strip_suffix(":latest").unwrap_or(reference))
}

/// The shortest spelling of the reference, less its tag and digest.
pub fn repository(reference: &str) -> &str {
    let name = reference.split('@').next().unwrap_or(reference);
    match name.rsplit_once(':') {
        Some((repository, tag)) if !tag.contains('/') => shortest(repository),
        _ => shortest(name),
    }
}

/// Leaves out Docker Hub's host and its `library/`, where a runtime would put them back.
pub(crate) fn shortest(reference: &str) -> &str {
    let on_hub = DOCKER_HUB
        .iter()
        .find_map(|hub| reference.strip_prefix(hub));
    let path = match on_hub {
        // Without the host, `docker.io/a.b/c` would name an image in the registry `a.b`.
        Some(path) if has_host(path) => return reference,
        Some(path) => path,
        None => reference,
    };
    let official = path.strip_prefix("library/");
    official.filter(|name| !name.contains('/')).unwrap_or(path)
}

pub(crate) fn has_host(reference: &str) -> bool {
    reference
        .split_once('/')
        .is_some_and(|(first, _)| first == "localhost" || first.contains(['.', ':']))
}

/// The digest that a comma list of `tag@digest` gives a reference which has none of its own.
pub fn pin_in<'p>(pins: &'p str, reference: &str) -> Option<&'p str> {
    let mut pins = pins.split(',').filter_map(|pin| pin.split_once('@'));
    let is_its = |(tag, digest): &(&str, &str)| {
        spelling(tag) == spelling(reference) && tidegate_cel::is_digest(digest)
    };
    pins.find(is_its).map(|(_, digest)| digest)
}

/// The tag, else the start of the digest, else the tag that is implied.
pub fn version(reference: &str) -> &str {
    let (name, digest) = reference.split_once('@').unwrap_or((reference, ""));
    let last_segment = name.rsplit('/').next().unwrap_or(name);
    match (last_segment.split_once(':'), digest.split_once(':')) {
        (Some((_, tag)), _) => tag,
        (None, Some((_, hex))) => hex.get(..SHORT_DIGEST).unwrap_or(hex),
        (None, None) => "latest",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions() {
        for (reference, expected) in [
            ("cart:1.4.2", "1.4.2"),
            ("registry.test:5000/shop/cart", "latest"),
            ("registry.test:5000/cart:2.10", "2.10"),
            ("cart@sha256:0123456789abcdef0123", "0123456789ab"),
            ("cart:1.0@sha256:0123456789abcdef0123", "1.0"),
        ] {
            assert_eq!(version(reference), expected, "{reference}");
        }
    }

    #[test]
    fn an_image_is_the_same_however_it_is_spelt() {
        for (long, short) in [
            ("docker.io/library/nginx:1", "nginx:1"),
            ("docker.io/nginx:1", "nginx:1"),
            ("library/nginx:1", "nginx:1"),
            ("index.docker.io/library/nginx:latest", "nginx"),
            ("registry-1.docker.io/shop/cart:1", "shop/cart:1"),
            ("registry.test:5000/cart:latest", "registry.test:5000/cart"),
        ] {
            assert_eq!(identity(long), identity(short), "{long}");
            assert_eq!(repository(long), repository(short), "{long}");
        }
        for (one, other) in [
            ("docker.io/registry.test/cart:1", "registry.test/cart:1"),
            ("docker.io/localhost/cart:1", "localhost/cart:1"),
            ("library/shop/cart:1", "shop/cart:1"),
            ("registry.test/library/nginx:1", "registry.test/nginx:1"),
            ("registry.test:5000/cart", "registry.test/cart"),
        ] {
            assert_ne!(identity(one), identity(other), "{one}");
            assert_ne!(repository(one), repository(other), "{one}");
        }
        assert_eq!(repository("docker.io/library/nginx:1@sha256:ff"), "nginx");
    }

    #[test]
    fn images_match_by_digest_only_when_both_have_one() {
        assert_eq!(identity("a:1@sha256:ff"), identity("mirror/a@sha256:ff"));
        assert_ne!(identity("a:1@sha256:ff"), identity("a:1@sha256:ee"));
        assert_ne!(identity("a:1@sha256:ff"), identity("a:1"));
        assert_ne!(identity("a@sha256:ff"), identity("sha256:ff"));
    }
}
