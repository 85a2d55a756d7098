//! Container image references: `[host[:port]/]path[:tag][@algorithm:hex]`.

const SHORT_DIGEST: usize = 12;

/// What two references share exactly when they name the same image: the digest
/// if there is one, else the whole reference. Only a reference with a digest
/// holds an `@`, so the two forms never meet.
pub fn identity(reference: &str) -> &str {
    reference
        .rfind('@')
        .map_or(reference, |at| &reference[at..])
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
    fn images_match_by_digest_only_when_both_have_one() {
        assert_eq!(identity("a:1@sha256:ff"), identity("mirror/a@sha256:ff"));
        assert_ne!(identity("a:1@sha256:ff"), identity("a:1@sha256:ee"));
        assert_ne!(identity("a:1@sha256:ff"), identity("a:1"));
        assert_ne!(identity("a@sha256:ff"), identity("sha256:ff"));
    }
}
