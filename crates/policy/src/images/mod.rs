//! What a decision knows of images: which a trust covers, and what their registries have said.
//!
//! A decision never waits for a registry. Where it lacks an answer it fails and names a [`Lookup`],
//! which its caller makes before it asks again.

mod pins;
mod stated;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::pin::Pin;
use std::sync::Arc;

use tidegate_api::Invalid;
use tidegate_api::tidegate::{ImageTrust, ImageTrustSpec};
use tidegate_cel::ImageReference;

pub(crate) use pins::unpinned;
pub use pins::{Pins, pins, stray_digest};
pub(crate) use stated::unstated;
pub use stated::{STATED_KIND, Stated};

use crate::input::Input;
use crate::release::image;
use crate::snapshot::Snapshot;

/// An ImageTrust.
#[derive(Debug)]
pub struct Trust {
    pub name: String,
    pub spec: ImageTrustSpec,
    /// Differs when the signers do.
    pub signers: u64,
    /// Why it cannot be read. It then covers nothing, and fails the gates that name it.
    pub(crate) invalid: Option<Invalid>,
}

/// A question for a registry.
#[derive(Clone, Debug)]
pub struct Lookup {
    /// A valid reference.
    pub image: String,
    /// Whose signatures to look for. Without it, only the digest is wanted.
    pub trust: Option<Arc<Trust>>,
}

/// Why an image has no signature that counts. A later one says more, and wins.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub enum Unsigned {
    #[default]
    #[error("has no signature")]
    NoSignature,
    #[error("has an attestation, but no signature")]
    OnlyAttested,
    #[error("has a signature that cannot be read: {0}")]
    Malformed(String),
    #[error("is signed by another signer{0}")]
    OtherSigner(String),
    #[error(
        "has a keyless signature in cosign's legacy format, which is not supported; sign it with cosign 3"
    )]
    LegacyKeyless,
    #[error("has a signature that was made for another digest")]
    OtherDigest,
    #[error("has a bad signature: {0}")]
    Bad(String),
}

/// What a trust's signers have said of one digest.
#[derive(Debug, Default)]
pub struct Evidence {
    pub unsigned: Option<Unsigned>,
    /// Each verified predicate as JSON, after its type.
    pub attestations: Vec<(String, String)>,
    /// What was left out for a limit, if anything was.
    pub omitted: Option<String>,
}

/// What a registry said, or why it said nothing.
pub struct Answer<T> {
    pub result: Result<T, Arc<str>>,
    /// Whether asking again now could tell no more. A gate fails for good only on such an answer.
    pub is_recent: bool,
}

/// The answers that are at hand.
pub trait ImageFacts: Send + Sync {
    fn digest(&self, tagged: &ImageReference) -> Option<Answer<Arc<str>>>;

    fn evidence(
        &self,
        image: &ImageReference,
        digest: &str,
        trust: &Trust,
    ) -> Option<Answer<Arc<Evidence>>>;

    /// Starts the look-ups, which go on whether or not the result is awaited. No decision calls it.
    fn look_up(&self, lookups: &[Lookup]) -> Pin<Box<dyn Future<Output = ()> + Send>>;
}

/// Why there is no answer about an image.
#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum Unanswered {
    #[error("the look-up of {} has not finished; retry shortly", .0.image)]
    Pending(Lookup),
    #[error("cannot look up {0}: {1}")]
    Failed(String, Arc<str>),
}

impl Trust {
    pub fn new(name: &str, object: Result<ImageTrust, Invalid>) -> Self {
        let (spec, invalid) = match object {
            Ok(object) => (object.spec, None),
            Err(invalid) => (ImageTrustSpec::default(), Some(invalid)),
        };
        let mut signers = DefaultHasher::new();
        (&spec.keys, &spec.keyless, &spec.trusted_root).hash(&mut signers);
        Self {
            name: name.to_owned(),
            signers: signers.finish(),
            spec,
            invalid,
        }
    }

    pub(crate) fn covers(&self, image: &ImageReference) -> bool {
        let name = image.name();
        // A pattern may leave out Docker Hub's host, as an image's name may.
        let matches = |pattern: &String| match pattern.starts_with('*') || image::has_host(pattern)
        {
            true => glob(
                pattern
                    .strip_prefix("index.")
                    .filter(|rest| rest.starts_with("docker.io/"))
                    .unwrap_or(pattern),
                &name,
            ),
            false => {
                name.starts_with("docker.io/")
                    && glob(image::shortest(pattern), image::shortest(&name))
            }
        };
        self.spec.images.iter().any(matches)
    }
}

/// Whether `text` matches, where `**` is any text and `*` any without a slash.
fn glob(pattern: &str, text: &str) -> bool {
    let Some((start, mut rest)) = pattern.find('*').map(|at| pattern.split_at(at)) else {
        return pattern == text;
    };
    let Some(text) = text.strip_prefix(start).map(str::as_bytes) else {
        return false;
    };
    if rest == "**" {
        return true;
    }
    // Which lengths of the text the pattern so far can match.
    let mut reached = vec![false; text.len() + 1];
    reached[0] = true;
    while let Some(next) = rest.bytes().next() {
        let is_deep = rest.starts_with("**");
        rest = rest.get(1 + usize::from(is_deep)..).unwrap_or_default();
        if next == b'*' {
            for (at, byte) in text.iter().enumerate() {
                reached[at + 1] |= reached[at] && (is_deep || *byte != b'/');
            }
        } else {
            for (at, byte) in text.iter().enumerate().rev() {
                reached[at + 1] = reached[at] && *byte == next;
            }
            reached[0] = false;
        }
    }
    reached[text.len()]
}

impl Snapshot {
    pub fn set_image_facts(&mut self, facts: Arc<dyn ImageFacts>) {
        self.image_facts = Some(facts);
    }

    /// Leaves only the facts that files state.
    pub fn forget_image_facts(&mut self) {
        self.image_facts = None;
    }

    pub fn image_facts(&self) -> Option<&Arc<dyn ImageFacts>> {
        self.image_facts.as_ref()
    }

    pub fn has_trusts(&self) -> bool {
        !self.trusts.is_empty()
    }

    /// Whether a trust of the org, or of `home`, covers an image that names no digest.
    pub(crate) fn covers_tag(&self, home: &str, image: &ImageReference) -> bool {
        let org = self.settings().policy_namespaces.iter();
        let mut homes = org.map(String::as_str).chain([home]);
        image.digest.is_empty()
            && homes.any(|home| (self.trusts.within(home)).any(|(_, trust)| trust.covers(image)))
    }

    pub(crate) fn digest_of(
        &self,
        text: &str,
        image: &ImageReference,
    ) -> Result<Arc<str>, Unanswered> {
        let stated = self.stated(text).map(Stated::digest);
        let answer = match (stated, &self.image_facts) {
            (Some(result), _) => Some(result),
            (None, Some(facts)) => facts.digest(image).map(|answer| answer.result),
            (None, None) => Some(unstated()),
        };
        let pending = || {
            Unanswered::Pending(Lookup {
                image: text.to_owned(),
                trust: None,
            })
        };
        (answer.ok_or_else(pending)?).map_err(|cause| Unanswered::Failed(text.to_owned(), cause))
    }
}

impl Input<'_> {
    pub(crate) fn is_covered_tag(&self, image: &ImageReference) -> bool {
        self.snapshot.covers_tag(self.home(), image)
    }

    /// The digest that `text` names, or is pinned to in this workload, or else has now.
    pub(crate) fn digest_of(
        &self,
        text: &str,
        image: &ImageReference,
    ) -> Result<Arc<str>, Unanswered> {
        let pinned = || self.release.workload?.pin_of(text);
        match Some(image.digest)
            .filter(|digest| !digest.is_empty())
            .or_else(pinned)
        {
            Some(digest) => Ok(digest.into()),
            None => self.snapshot.digest_of(text, image),
        }
    }

    /// The new images, each covered one with its digest, which is what soaks.
    pub(crate) fn new_digests(&self) -> Result<Vec<String>, Unanswered> {
        let resolve = |text: String| match ImageReference::parse(&text) {
            Some(image) if self.snapshot.has_trusts() && self.is_covered_tag(&image) => {
                Ok(format!("{text}@{}", self.digest_of(&text, &image)?))
            }
            _ => Ok(self.pinned(&text)),
        };
        self.new_images().into_iter().map(resolve).collect()
    }

    /// An image of this workload with the digest that it is pinned to, if it is.
    pub(crate) fn pinned(&self, image: &str) -> String {
        (self.release.workload).map_or_else(|| image.to_owned(), |workload| workload.pinned(image))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_covers_names_however_they_are_spelt() {
        for (pattern, image, covers) in [
            ("r.example/**", "r.example/a/b:1", true),
            ("r.example/**", "R.example/a:1", true),
            ("r.example/**", "r.example.evil/a", false),
            ("r.example/*", "r.example/a/b", false),
            ("r.example/*/b", "r.example/a/b", true),
            ("r.example/**/c", "r.example/a/b/c", true),
            ("r.example/shop-*", "r.example/shop-cart", true),
            ("*.example/**", "eu.example/a", true),
            ("*.example/**", "evil.test/x.example/a", false),
            ("**", "nginx", true),
            ("nginx", "docker.io/library/nginx:1", true),
            ("library/nginx", "nginx", true),
            ("docker.io/library/*", "nginx", true),
            ("shop/**", "index.docker.io/shop/cart", true),
            ("shop/**", "r.example/shop/cart", false),
        ] {
            let spec = ImageTrustSpec {
                images: vec![pattern.into()],
                ..Default::default()
            };
            let trust = Trust::new("ci", Ok(ImageTrust::new("ci", spec)));
            assert_eq!(
                trust.covers(&ImageReference::parse(image).unwrap()),
                covers,
                "{pattern} {image}"
            );
        }
    }
}
