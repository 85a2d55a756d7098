//! Which pending changes and Approvals are kept.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};

use crate::standing::Vote;
use tidegate_api::tidegate::approval::PendingChangeSpec;

/// The most that the packed parts of one change may take.
pub const MAX_PACKED_BYTES: usize = 256 << 10;
const PER_SUBJECT: usize = 5;
const PER_NAMESPACE: usize = 50;
const NAMESPACE_BYTES: usize = 2 << 20;
const IN_ALL: usize = 1_000;
const BYTES_IN_ALL: usize = 32 << 20;
const PENDING_FOR: SignedDuration = SignedDuration::from_hours(7 * 24);
/// An expired approval stays a while, so that a denial can say that it has expired.
const EXPIRED_FOR: SignedDuration = SignedDuration::from_hours(1);

/// A stored PendingChange.
pub struct Kept {
    /// Without its `parts`.
    pub spec: PendingChangeSpec,
    pub bytes: usize,
}

/// By namespace and hash.
pub type Index = BTreeMap<(String, String), Kept>;

/// The next change to drop, if a cap is passed or one has waited too long. At the overall cap the
/// namespace that has the most loses its oldest, so a noisy team pushes out no quiet one.
pub fn surplus(index: &Index, now: Timestamp) -> Option<(String, String)> {
    let mut all = Vec::from_iter(index);
    all.sort_by_key(|(_, kept)| std::cmp::Reverse(kept.spec.at));
    let (mut subjects, mut namespaces) = (BTreeMap::new(), BTreeMap::new());
    for (key, Kept { spec, bytes }) in all {
        let subject = (&key.0, &spec.subject, &spec.environment);
        let tries: &mut usize = subjects.entry(subject).or_default();
        let (count, size, oldest) = namespaces.entry(&key.0).or_insert((0, 0, key));
        (*tries, *count, *size, *oldest) = (*tries + 1, *count + 1, *size + bytes, key);
        if *tries > PER_SUBJECT
            || *count > PER_NAMESPACE
            || *size > NAMESPACE_BYTES
            || now.duration_since(spec.at) > PENDING_FOR
        {
            return Some(key.clone());
        }
    }
    let is_heavy = index.values().map(|kept| kept.bytes).sum::<usize>() > BYTES_IN_ALL;
    let largest = (namespaces.into_values())
        .max_by_key(|&(count, size, _)| if is_heavy { size } else { count });
    let largest = largest.filter(|_| is_heavy || index.len() > IN_ALL);
    largest.map(|(_, _, oldest)| oldest.clone())
}

/// Whether deleting `vote` would change no verdict, given `all` of its namespace.
pub fn is_spent<'v>(vote: &Vote, mut all: impl Iterator<Item = &'v Vote>, now: Timestamp) -> bool {
    let still_counts = |other: &&Vote| !other.spec.rejected && now < other.spec.expires_at;
    now.duration_since(vote.spec.expires_at) > EXPIRED_FOR
        && !all.any(|other| still_counts(&other) && vote.withdraws(other))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::standing::tests::{at, vote};

    fn add(index: &mut Index, namespace: &str, name: &str, second: i64, bytes: usize) {
        let mut spec = PendingChangeSpec {
            at: at(second),
            ..PendingChangeSpec::default()
        };
        spec.subject.name = name.into();
        index.insert((namespace.into(), second.to_string()), Kept { spec, bytes });
        while let Some(key) = surplus(index, at(second)) {
            index.remove(&key);
        }
    }

    #[test]
    fn a_storm_keeps_its_latest_and_pushes_out_no_other_team() {
        let mut index = Index::new();
        add(&mut index, "quiet", "cart", 0, 100);
        (1..100).for_each(|second| add(&mut index, "retries", "cart", second, 100));
        assert_eq!(index.len(), 1 + PER_SUBJECT);
        assert!(index.contains_key(&("retries".into(), "99".into())));
        (100..200).for_each(|second| add(&mut index, "names", &second.to_string(), second, 100));
        assert_eq!(index.len(), 1 + PER_SUBJECT + PER_NAMESPACE);
        for second in 200..600 {
            let namespace = format!("large-{}", second % 40);
            add(
                &mut index,
                &namespace,
                &second.to_string(),
                second,
                MAX_PACKED_BYTES,
            );
        }
        assert!(index.values().map(|kept| kept.bytes).sum::<usize>() <= BYTES_IN_ALL);
        assert!(index.contains_key(&("quiet".into(), "0".into())));
        add(&mut index, "late", "cart", 8 * 24 * 3600, 100);
        assert_eq!(index.len(), 1);
    }

    #[test]
    fn a_rejection_outlasts_the_approvals_that_it_withdrew() {
        let votes = [vote("ann", "a", [1, 90_000]), vote("!bob", "a", [2, 10])];
        assert!(!is_spent(&votes[1], votes.iter(), at(80_000)));
        assert!(
            votes
                .iter()
                .all(|vote| is_spent(vote, votes.iter(), at(99_000)))
        );
    }
}
