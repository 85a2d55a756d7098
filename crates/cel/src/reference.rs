//! Container image references: `[host[:port]/]path[:tag][@algorithm:hex]`.

use std::borrow::Cow;

const DOCKER_HUB: &str = "docker.io";
const MAX_NAME_BYTES: usize = 255;
const MAX_TAG_BYTES: usize = 128;

/// A reference in parts, with what a runtime would fill in.
#[derive(Clone, Debug, PartialEq)]
pub struct ImageReference<'a> {
    /// `docker.io` for Docker Hub, however that is spelt.
    pub registry: &'a str,
    /// With `library/` for an official image.
    pub repository: Cow<'a, str>,
    /// `latest` if there is neither a tag nor a digest.
    pub tag: &'a str,
    pub digest: &'a str,
}

impl<'a> ImageReference<'a> {
    pub fn parse(text: &'a str) -> Option<Self> {
        let (named, digest) = match text.split_once('@') {
            Some((named, digest)) => is_digest(digest).then_some((named, digest))?,
            None => (text, ""),
        };
        let (name, tag) = match named.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')) {
            Some((name, tag)) => is_tag(tag).then_some((name, tag))?,
            None => (named, if digest.is_empty() { "latest" } else { "" }),
        };
        let (registry, path) = match name.split_once('/') {
            Some(("index.docker.io" | "registry-1.docker.io", path)) => (DOCKER_HUB, path),
            Some((host, path)) if host == "localhost" || host.contains(['.', ':']) => (host, path),
            _ => (DOCKER_HUB, name),
        };
        let is_host =
            (registry.bytes()).all(|byte| byte.is_ascii_alphanumeric() || b".-:[]".contains(&byte));
        let is_valid = is_host && name.len() <= MAX_NAME_BYTES && path.split('/').all(is_word);
        is_valid.then(|| Self {
            registry,
            repository: match registry == DOCKER_HUB && !path.contains('/') {
                true => format!("library/{path}").into(),
                false => path.into(),
            },
            tag,
            digest,
        })
    }

    /// The registry and the repository.
    pub fn name(&self) -> String {
        format!("{}/{}", self.registry.to_ascii_lowercase(), self.repository)
    }
}

/// Whether `text` is `algorithm:hex`.
pub fn is_digest(text: &str) -> bool {
    text.split_once(':').is_some_and(|(algorithm, hex)| {
        matches!(
            (algorithm, hex.len()),
            ("sha256", 64) | ("sha384", 96) | ("sha512", 128)
        ) && hex
            .bytes()
            .all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
    })
}

fn is_tag(text: &str) -> bool {
    (1..=MAX_TAG_BYTES).contains(&text.len())
        && !text.starts_with(['.', '-'])
        && (text.bytes()).all(|byte| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte))
}

fn is_word(text: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    text.starts_with(is_plain)
        && text.ends_with(is_plain)
        && text.chars().all(|c| is_plain(c) || "._-".contains(c))
}
