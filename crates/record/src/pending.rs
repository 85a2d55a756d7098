//! Changes that wait for approval: on their way to the controller, and read back.

use std::collections::{BTreeSet, VecDeque};

use flate2::Compression;
use kube::Client;

use crate::packing::{pack_json, unpack};
use tidegate_api::decode;
use tidegate_api::tidegate::approval::{PendingChange, PendingChangeSpec, change_hash};
use tidegate_approval::Part;
use tidegate_approval::retention::MAX_PACKED_BYTES;
use tidegate_clients::cluster::Objects;

/// More than this cannot pack small enough, or would take its reader too much memory.
const MAX_JSON_BYTES: usize = 4 << 20;
const MAX_QUEUED: usize = 256;
const MAX_QUEUED_BYTES: usize = 8 << 20;

/// Empty if the parts are too large to keep.
pub(crate) fn pack_parts(parts: &[Part]) -> String {
    let json = serde_json::to_vec(parts).ok();
    let json = json.filter(|json| json.len() <= MAX_JSON_BYTES);
    let packed = json.and_then(|json| pack_json(&json, Compression::default()).ok());
    (packed.filter(|packed| packed.len() <= MAX_PACKED_BYTES)).unwrap_or_default()
}

/// Changes by namespace, which take turns. When it is full, the longest line loses its oldest.
#[derive(Default)]
pub struct Backlog(VecDeque<(String, VecDeque<PendingChangeSpec>)>);

impl Backlog {
    pub fn push(&mut self, namespace: String, change: PendingChangeSpec) {
        match self.0.iter_mut().find(|(name, _)| *name == namespace) {
            Some((_, line)) => {
                line.retain(|queued| queued.change != change.change);
                line.push_back(change);
            }
            None => self.0.push_back((namespace, [change].into())),
        }
        while self.is_full() {
            let lines = self.0.iter_mut().map(|(_, line)| line);
            if let Some(longest) = lines.max_by_key(|line| line.len()) {
                longest.pop_front();
            }
            self.0.retain(|(_, line)| !line.is_empty());
        }
    }

    fn is_full(&self) -> bool {
        let all = || self.0.iter().flat_map(|(_, line)| line);
        all().count() > MAX_QUEUED
            || all().map(|change| change.parts.len()).sum::<usize>() > MAX_QUEUED_BYTES
    }

    pub fn pop(&mut self) -> Option<(String, PendingChangeSpec)> {
        let (namespace, mut line) = self.0.pop_front()?;
        let change = line.pop_front()?;
        if !line.is_empty() {
            self.0.push_back((namespace.clone(), line));
        }
        Some((namespace, change))
    }
}

/// A stored PendingChange, unpacked.
pub struct Waiting {
    pub namespace: String,
    /// Without its `parts`.
    pub spec: PendingChangeSpec,
    /// Empty if they were too large to keep, or are not those of `spec.change`.
    pub parts: Vec<Part>,
    /// The hash of each part, computed here.
    pub hashes: BTreeSet<String>,
}

impl Waiting {
    /// Whether it is only a piece of one of `all`, which is the one to approve.
    pub fn is_piece_of(&self, all: &[Self]) -> bool {
        let holds = |whole: &Self| {
            !whole.spec.delivered
                && whole.namespace == self.namespace
                && self.hashes.is_subset(&whole.hashes)
        };
        self.spec.delivered && all.iter().any(holds)
    }
}

/// The newest `limit` changes that wait in `namespace`, or in all if that is empty, newest first,
/// and how many there are.
pub async fn list(
    client: &Client,
    namespace: &str,
    limit: usize,
) -> kube::Result<(Vec<Waiting>, usize)> {
    let listed = Objects::of::<PendingChange>(client, namespace)
        .list("")
        .await?;
    let stored = listed.into_iter().map(decode::<PendingChange>);
    let mut stored = Vec::from_iter(stored.flatten());
    stored.sort_by_key(|change| std::cmp::Reverse(change.spec.at));
    let total = stored.len();
    let unpacked = stored.into_iter().take(limit).map(|stored| {
        let mut spec = stored.spec;
        let mut parts: Vec<Part> = unpack(&std::mem::take(&mut spec.parts)).unwrap_or_default();
        let mut hashes = BTreeSet::from_iter(parts.iter().map(Part::hash));
        if change_hash(&hashes) != spec.change {
            (parts, hashes) = Default::default();
        }
        Waiting {
            namespace: stored.metadata.namespace.unwrap_or_default(),
            spec,
            parts,
            hashes,
        }
    });
    Ok((unpacked.collect(), total))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_storm_is_bounded_and_another_team_gets_the_next_turn() {
        let change = |number: usize| PendingChangeSpec {
            change: number.to_string(),
            ..PendingChangeSpec::default()
        };
        let mut backlog = Backlog::default();
        (0..1_000).for_each(|number| backlog.push("noisy".into(), change(number)));
        (0..1_000).for_each(|_| backlog.push("quiet".into(), change(7)));
        let all = Vec::from_iter(std::iter::from_fn(|| backlog.pop()));
        assert_eq!(all.len(), MAX_QUEUED);
        assert_eq!(all[1], ("quiet".to_owned(), change(7)));
        assert_eq!(all[MAX_QUEUED - 1].1, change(999));
    }
}
