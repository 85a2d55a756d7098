//! Remembers the sets of objects that ran healthy, and tells whether a change returns to one. No I/O.

use std::collections::{BTreeMap, HashSet};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};

use tidegate_api::ObjectKey;

/// How many healthy sets are remembered.
const MAX_REVISIONS: usize = 3;

/// Two identities with one digest only make an absent object look present, which refuses a rollback.
const IDENTITY_BYTES: usize = 4;
/// Manifest digests are salted with the hash of their set. No pair that collides can be prepared
/// before the set is fixed, so this many bytes are enough.
const MANIFEST_BYTES: usize = 8;
const ENTRY_BYTES: usize = IDENTITY_BYTES + MANIFEST_BYTES;

/// Group, kind, namespace and name.
type Identity = [String; 4];
type ManifestDigest = [u8; 32];

/// The full digest of each manifest in a set. It is never stored: a [`Revision`] is.
#[derive(Clone, Debug, PartialEq)]
pub struct Digests {
    hash: String,
    manifests: BTreeMap<Identity, ManifestDigest>,
}

impl Digests {
    /// The order of the objects, and of their keys, does not matter.
    pub fn of<'a>(objects: impl IntoIterator<Item = &'a Value>) -> Self {
        let digest = |object: &Value| {
            let mut sorted = object.clone();
            sorted.sort_all_objects();
            let digest = Sha256::digest(sorted.to_string());
            (identity(&ObjectKey::of(object)), digest.into())
        };
        let manifests: BTreeMap<_, ManifestDigest> = objects.into_iter().map(digest).collect();
        let mut whole = Sha256::new();
        manifests.values().for_each(|digest| whole.update(digest));
        Self {
            hash: format!("sha256:{}", hex::encode(whole.finalize())),
            manifests,
        }
    }

    /// The hash of the whole set, as `sha256:…`.
    pub fn hash(&self) -> &str {
        &self.hash
    }

    /// The hash of one manifest, in hex.
    pub fn manifest_hash(&self, key: &ObjectKey) -> Option<String> {
        self.manifests.get(&identity(key)).map(hex::encode)
    }

    pub fn revision(&self) -> Revision {
        let entries = (self.manifests.keys()).filter_map(|object| self.entry(object, &self.hash));
        let entries = BASE64_STANDARD.encode(Vec::from_iter(entries.flatten()));
        Revision(format!("{} {entries}", self.hash))
    }

    /// The entry that this manifest has in the revision whose hash is `salt`, if it is the same
    /// there.
    ///
    /// A Secret's own digest would let a reader of the status test guesses at its values. It gets
    /// the whole set's instead, so a Secret counts as restored only when the whole set is.
    fn entry(&self, identity: &Identity, salt: &str) -> Option<Vec<u8>> {
        let manifest = self.manifests.get(identity)?;
        let content = match identity {
            [group, kind, ..] if group.is_empty() && kind == "Secret" => self.hash.as_bytes(),
            _ => manifest,
        };
        let salted = Sha256::new().chain_update(salt).chain_update(content);
        let mut entry = identity_digest(identity);
        entry.extend(salted.finalize().into_iter().take(MANIFEST_BYTES));
        Some(entry)
    }
}

fn identity(key: &ObjectKey) -> Identity {
    <[&str; 4]>::from(key.identity()).map(str::to_owned)
}

fn identity_digest(identity: &Identity) -> Vec<u8> {
    let digest = Sha256::digest(identity.join("/"));
    digest.into_iter().take(IDENTITY_BYTES).collect()
}

/// A set of objects as it is stored: its hash, a space, and 16 characters for each object.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Revision(String);

impl Revision {
    /// The [`Digests::hash`] of its set.
    pub fn hash(&self) -> &str {
        self.0.split_once(' ').map_or("", |(hash, _)| hash)
    }

    /// Whether each of `changed` is here as it is in `target`: the same manifest, or absent from
    /// both. Text that is not a revision agrees with nothing.
    fn agrees(&self, target: &Digests, changed: &[Identity]) -> bool {
        let entries = self.0.split_once(' ').map(|(_, entries)| entries);
        let bytes = entries.and_then(|entries| BASE64_STANDARD.decode(entries).ok());
        let Some(bytes) = bytes.filter(|bytes| bytes.len() % ENTRY_BYTES == 0) else {
            return false;
        };
        let entries: HashSet<_> = bytes.chunks(ENTRY_BYTES).collect();
        let present: HashSet<_> = (entries.iter())
            .filter_map(|entry| entry.get(..IDENTITY_BYTES))
            .collect();
        changed
            .iter()
            .all(|identity| match target.entry(identity, self.hash()) {
                Some(entry) => entries.contains(entry.as_slice()),
                None => !present.contains(identity_digest(identity).as_slice()),
            })
    }
}

/// The last three sets that ran healthy at one target, oldest first. Keep it where tenants cannot
/// write, such as a status, which holds it as a list of strings.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct HealthyRevisions(Vec<Revision>);

impl HealthyRevisions {
    /// Notes that a set runs healthy. Noting the newest again changes nothing.
    pub fn record_healthy(&mut self, revision: Revision) {
        self.0.retain(|known| known.hash() != revision.hash());
        self.0.push(revision);
        self.0.drain(..self.0.len().saturating_sub(MAX_REVISIONS));
    }

    /// Notes that the cluster holds the set with this hash. If that is an earlier one, the newest has
    /// been rolled back from, and is forgotten until it runs healthy again.
    pub fn record_applied(&mut self, hash: &str) {
        let earlier = &self.0[..self.0.len().saturating_sub(1)];
        if let Some(index) = earlier.iter().position(|known| known.hash() == hash) {
            self.0.pop();
            self.0[index..].rotate_left(1);
        }
    }

    /// Notes a rollback from the set `left` to the set `target`. [`Self::record_applied`] sees a return
    /// to a whole earlier set by itself, but not one that reverts only some objects.
    pub fn record_rollback(&mut self, left: &str, target: &str) {
        if self.0.iter().all(|known| known.hash() != target) {
            self.record_failed(left);
        }
    }

    /// Forgets the set with this hash, whose latest run has failed.
    pub fn record_failed(&mut self, hash: &str) {
        self.0.retain(|known| known.hash() != hash);
    }

    /// Whether going to `target` is a rollback: one remembered set, other than the applied one, has
    /// every object of `changed` as `target` has it.
    ///
    /// `changed` is all that would be written or removed. `applied` is the hash of the set that the
    /// cluster holds, and is empty while it holds none whole. Applying that set again only heals
    /// drift, which is no rollback.
    pub fn restores<'a>(
        &self,
        applied: &str,
        target: &Digests,
        changed: impl IntoIterator<Item = &'a ObjectKey>,
    ) -> bool {
        let changed = Vec::from_iter(changed.into_iter().map(identity));
        let mut earlier = self.0.iter().filter(|known| known.hash() != applied);
        target.hash != applied
            && !changed.is_empty()
            && earlier.any(|known| known.agrees(target, &changed))
    }
}

impl From<Vec<String>> for HealthyRevisions {
    fn from(stored: Vec<String>) -> Self {
        Self(stored.into_iter().map(Revision).collect())
    }
}

impl From<HealthyRevisions> for Vec<String> {
    fn from(revisions: HealthyRevisions) -> Self {
        revisions.0.into_iter().map(|revision| revision.0).collect()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// `web=1 config=2` is two objects with those contents. The one named `secret` is a Secret.
    fn objects(set: &str) -> Vec<Value> {
        let object = |entry: &str| {
            let (name, content) = entry.split_once('=').unwrap();
            let kind = if name == "secret" { "Secret" } else { "Thing" };
            json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": name}, "data": content})
        };
        set.split_whitespace().map(object).collect()
    }

    fn digests(set: &str) -> Digests {
        Digests::of(&objects(set))
    }

    fn healthy(sets: &[&str]) -> HealthyRevisions {
        let mut revisions = HealthyRevisions::default();
        for set in sets {
            revisions.record_healthy(digests(set).revision());
        }
        revisions
    }

    fn restores(revisions: &HealthyRevisions, from: &str, to: &str) -> bool {
        let (old, new) = (objects(from), objects(to));
        let changed = (old.iter().chain(&new))
            .filter(|object| !old.contains(object) || !new.contains(object));
        let changed = Vec::from_iter(changed.map(ObjectKey::of));
        revisions.restores(digests(from).hash(), &digests(to), &changed)
    }

    #[test]
    fn a_rollback_returns_all_that_it_changes_to_one_earlier_set() {
        let applied = "web=3 config=3 extra=1";
        let revisions = healthy(&["web=1 config=1 old=1", "web=2 config=2", applied]);
        for (target, is_rollback) in [
            ("web=2 config=2", true),
            ("web=1 config=1 old=1", true),
            // What stays as it is need not go back.
            ("web=2 config=3 extra=1", true),
            ("web=3 config=3", true),
            ("web=1 config=2", false),
            ("web=2 config=4", false),
            ("web=2 config=2 new=1", false),
            ("web=2", false),
        ] {
            let verdict = restores(&revisions, applied, target);
            assert_eq!(verdict, is_rollback, "{target}");
        }
    }

    #[test]
    fn healing_drift_is_no_rollback() {
        let revisions = healthy(&["web=1 config=1", "web=2 config=1"]);
        let applied = digests("web=2 config=1");
        let drifted = [ObjectKey::of(&objects("config=1")[0])];
        assert!(!revisions.restores(applied.hash(), &applied, &drifted));
        // After a later set was applied in part, the same write does go back.
        assert!(revisions.restores("", &applied, &drifted));
        assert!(!revisions.restores("", &applied, &[]));
    }

    #[test]
    fn only_the_last_three_count_and_not_one_that_failed() {
        let mut revisions = healthy(&["web=1", "web=2", "web=3", "web=4"]);
        assert_eq!(revisions, healthy(&["web=2", "web=3", "web=4", "web=4"]));
        assert!(!restores(&revisions, "web=4", "web=1"));
        assert!(restores(&revisions, "web=4", "web=2"));
        revisions.record_failed(digests("web=2").hash());
        assert!(!restores(&revisions, "web=4", "web=2"));
    }

    #[test]
    fn what_was_rolled_back_from_is_no_target() {
        let mut revisions = healthy(&["web=1", "web=2", "web=3"]);
        for _ in 0..2 {
            revisions.record_applied(digests("web=1").hash());
            assert_eq!(revisions, healthy(&["web=2", "web=1"]));
        }
        assert!(!restores(&revisions, "web=1", "web=3"));

        let mut revisions = healthy(&["web=1 config=1", "web=2 config=2"]);
        let [left, partial] = ["web=2 config=2", "web=1 config=2"].map(digests);
        revisions.record_rollback(left.hash(), partial.hash());
        assert_eq!(revisions, healthy(&["web=1 config=1"]));
    }

    #[test]
    fn a_secret_goes_back_only_with_its_whole_set() {
        let (revisions, applied) = (healthy(&["web=1 secret=1"]), "web=2 secret=2");
        assert!(restores(&revisions, applied, "web=1 secret=1"));
        assert!(restores(&revisions, applied, "web=1 secret=2"));
        assert!(!restores(&revisions, applied, "web=1 secret=3"));
        // Even the right guess at the Secret alone matches nothing that is stored.
        assert!(!restores(&revisions, applied, "web=2 secret=1"));
    }

    #[test]
    fn the_record_is_small_and_survives_storage() {
        let set = |content| String::from_iter((0..5000).map(|n| format!("o{n}={content} ")));
        let revisions = healthy(&[&set(1), &set(2), &set(3)]);
        let stored = serde_json::to_string(&revisions).unwrap();
        assert!(stored.len() < 250_000, "{}", stored.len());
        let strings: Vec<String> = serde_json::from_str(&stored).unwrap();
        assert_eq!(HealthyRevisions::from(strings), revisions);

        for damaged in ["", "sha256:0", "sha256:0 !", "sha256:0 AAAA"] {
            let revisions = HealthyRevisions::from(vec![damaged.to_owned()]);
            assert!(!restores(&revisions, "a=1 b=1", "a=1"), "{damaged}");
        }
    }
}
