//! The registries' answers, and how long each counts. The caller gives the time.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tidegate_cel::ImageReference;
use tidegate_policy::images::{Answer, Evidence};

/// Long enough for one deploy's requests, and too short to miss a tag that CI has just pushed.
pub(crate) const TAG_LIFE: Duration = Duration::from_secs(3);
const FAILURE_LIFE: Duration = Duration::from_secs(3);
const EVIDENCE_LIFE: Duration = Duration::from_secs(60 * 60);
/// After this, a gate that fails on the evidence has it fetched again.
const RECENT_FOR: Duration = Duration::from_secs(5);
const MAX_BYTES: usize = 32 << 20;
/// About what an entry takes beside its texts.
const ENTRY_BYTES: usize = 400;

/// A question for a registry.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Key {
    reference: String,
    /// Whose signatures are wanted. Without it, the question is for a tag's digest.
    signers: Option<u64>,
}

#[derive(Clone)]
pub(crate) enum Found {
    Digest(Arc<str>),
    Evidence(Arc<Evidence>),
    Failure(Arc<str>),
}

struct Entry {
    found: Found,
    asked_at: Instant,
    expires_at: Instant,
    bytes: usize,
}

#[derive(Default)]
pub(crate) struct Cache {
    entries: HashMap<Key, Entry>,
    bytes: usize,
    /// Every answer counts, and is recent, for at least this long.
    shortest_life: Duration,
}

impl Key {
    pub(crate) fn tag(image: &ImageReference) -> Self {
        let reference = [image.registry, "/", &image.repository, ":", image.tag].concat();
        Self {
            reference,
            signers: None,
        }
    }

    pub(crate) fn evidence(image: &ImageReference, digest: &str, signers: u64) -> Self {
        let reference = [image.registry, "/", &image.repository, "@", digest].concat();
        Self {
            reference,
            signers: Some(signers),
        }
    }

    pub(crate) fn reference(&self) -> &str {
        &self.reference
    }
}

impl Cache {
    pub(crate) fn new(shortest_life: Duration) -> Self {
        Self {
            shortest_life,
            ..Self::default()
        }
    }

    pub(crate) fn get(&self, key: &Key, now: Instant) -> Option<Answer<Found>> {
        let entry = self.entries.get(key)?;
        let age = now.saturating_duration_since(entry.asked_at);
        let is_held = age < self.shortest_life;
        (is_held || now < entry.expires_at).then(|| Answer {
            is_recent: is_held || age < RECENT_FOR || !matches!(entry.found, Found::Evidence(_)),
            result: match &entry.found {
                Found::Failure(cause) => Err(cause.clone()),
                found => Ok(found.clone()),
            },
        })
    }

    /// Stores the answer to a look-up that took `took`.
    pub(crate) fn put(&mut self, key: Key, mut found: Found, took: Duration, now: Instant) {
        let mut expires_at = now
            + match found {
                Found::Digest(_) => TAG_LIFE,
                Found::Evidence(_) => EVIDENCE_LIFE,
                // Whoever was told to retry must get to hear of it.
                Found::Failure(_) => FAILURE_LIFE.max(took),
            };
        if let Some(old) = self.entries.remove(&key) {
            self.bytes -= old.bytes;
            // A signature that was verified outlives an outage. That there was none does not.
            if let (Found::Failure(cause), Found::Evidence(known)) = (&found, &old.found)
                && known.unsigned.is_none()
                && now < old.expires_at
            {
                let known = Evidence {
                    unsigned: None,
                    attestations: known.attestations.clone(),
                    omitted: Some(format!("it could not be looked up again: {cause}")),
                };
                (found, expires_at) = (Found::Evidence(Arc::new(known)), old.expires_at);
            }
        }
        let bytes = ENTRY_BYTES + key.reference.len() + found.bytes();
        if self.bytes + bytes > MAX_BYTES {
            self.shrink(MAX_BYTES.saturating_sub(bytes).min(MAX_BYTES / 4 * 3), now);
        }
        self.bytes += bytes;
        self.entries.insert(
            key,
            Entry {
                found,
                asked_at: now,
                expires_at,
                bytes,
            },
        );
    }

    /// Lets a tag's digest count until `until`, if the registry gave it at `since` or later.
    pub(crate) fn prolong(&mut self, key: &Key, since: Instant, until: Instant) {
        if let Some(entry) = self.entries.get_mut(key)
            && entry.asked_at >= since
            && matches!(entry.found, Found::Digest(_))
        {
            entry.expires_at = entry.expires_at.max(until);
        }
    }

    /// Drops what has expired, and then the oldest, until at most `bytes` are left.
    fn shrink(&mut self, bytes: usize, now: Instant) {
        let mut entries = Vec::from_iter(self.entries.drain());
        entries.sort_by_key(|(_, entry)| (now < entry.expires_at, entry.asked_at));
        for (key, entry) in entries {
            match self.bytes > bytes {
                true => self.bytes -= entry.bytes,
                false => _ = self.entries.insert(key, entry),
            }
        }
    }
}

impl Found {
    fn bytes(&self) -> usize {
        match self {
            Self::Digest(text) | Self::Failure(text) => text.len(),
            Self::Evidence(evidence) => (evidence.attestations.iter())
                .map(|(kind, predicate)| kind.len() + predicate.len())
                .sum(),
        }
    }
}

#[cfg(test)]
mod tests {
    use tidegate_policy::images::Unsigned;

    use super::*;

    const QUICK: Duration = Duration::ZERO;

    fn key(number: u64) -> Key {
        Key::evidence(
            &ImageReference::parse("a.example/cart").unwrap(),
            "sha256:0",
            number,
        )
    }

    fn evidence(unsigned: Option<Unsigned>, bytes: usize) -> Found {
        let attestations = vec![(String::new(), "x".repeat(bytes))];
        Found::Evidence(Arc::new(Evidence {
            unsigned,
            attestations,
            omitted: None,
        }))
    }

    /// What the cache says of a key, `seconds` after `start`.
    fn state(cache: &Cache, number: u64, start: Instant, seconds: u64) -> &'static str {
        match cache.get(&key(number), start + Duration::from_secs(seconds)) {
            None => "gone",
            Some(Answer { result: Err(_), .. }) => "failed",
            Some(Answer {
                is_recent: true, ..
            }) => "recent",
            Some(_) => "old",
        }
    }

    #[test]
    fn each_kind_of_answer_has_its_own_life() {
        let failure = || Found::Failure("down".into());
        for (found, took, expected) in [
            (
                Found::Digest("d".into()),
                0,
                ["recent", "gone", "gone", "gone"],
            ),
            (evidence(None, 0), 0, ["recent", "recent", "old", "gone"]),
            (failure(), 0, ["failed", "gone", "gone", "gone"]),
            (failure(), 30, ["failed", "failed", "failed", "gone"]),
        ] {
            let (mut cache, start) = (Cache::default(), Instant::now());
            cache.put(key(0), found, Duration::from_secs(took), start);
            assert_eq!(
                [2, 4, 20, 3600].map(|at| state(&cache, 0, start, at)),
                expected
            );
            cache.shortest_life = Duration::MAX;
            assert_eq!(state(&cache, 0, start, 9999), expected[0]);
        }
    }

    #[test]
    fn a_failed_refresh_keeps_a_signature_for_its_hour_and_never_says_unsigned() {
        for (unsigned, expected) in [(None, "recent"), (Some(Unsigned::NoSignature), "failed")] {
            let (mut cache, start) = (Cache::default(), Instant::now());
            cache.put(key(0), evidence(unsigned, 0), QUICK, start);
            cache.put(
                key(0),
                Found::Failure("down".into()),
                QUICK,
                start + Duration::from_secs(60),
            );
            assert_eq!(
                [61, 3600].map(|at| state(&cache, 0, start, at)),
                [expected, "gone"]
            );
        }
    }

    #[test]
    fn a_full_cache_drops_its_oldest_answers() {
        let (mut cache, start) = (Cache::default(), Instant::now());
        for number in 0..100 {
            cache.put(
                key(number),
                evidence(None, 1 << 20),
                QUICK,
                start + Duration::from_millis(number),
            );
            assert!(cache.bytes <= MAX_BYTES);
        }
        assert_eq!(
            cache.bytes,
            cache
                .entries
                .values()
                .map(|entry| entry.bytes)
                .sum::<usize>()
        );
        assert_eq!(
            [0, 80, 99].map(|number| state(&cache, number, start, 1)),
            ["gone", "recent", "recent"]
        );
    }
}
