//! Whose approvals of a change count.

use std::collections::BTreeSet;

use jiff::Timestamp;

use tidegate_api::tidegate::approval::{Approval, ApprovalSpec, LONGEST_APPROVAL};

/// An Approval, as decisions need it.
#[derive(Clone, Debug)]
pub struct Vote {
    /// Without its `parts`.
    pub spec: ApprovalSpec,
    pub parts: BTreeSet<String>,
    /// The start of time for one that is only in a file.
    pub created: Timestamp,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Approver {
    pub user: String,
    pub groups: Vec<String>,
    pub reason: String,
    pub until: Timestamp,
}

#[derive(Default)]
pub struct Standing {
    /// Each person once, by name.
    pub approvers: Vec<Approver>,
    /// Why other approvals do not count.
    pub notes: Vec<String>,
    /// Whether a rejection of this very change is in force.
    pub is_rejected: bool,
}

impl Vote {
    /// The cap holds here too, for an object that admission never saw.
    pub fn new(Approval { metadata, mut spec }: Approval) -> Self {
        let created = metadata.creation_timestamp.map(|at| at.0);
        if let Some(cap) = created.and_then(|at| at.checked_add(LONGEST_APPROVAL).ok()) {
            spec.expires_at = spec.expires_at.min(cap);
        }
        // A finalizer keeps the object, but it has been deleted.
        if metadata.deletion_timestamp.is_some() {
            spec.expires_at = Timestamp::UNIX_EPOCH;
        }
        let mut parts = BTreeSet::from_iter(std::mem::take(&mut spec.parts));
        parts.extend(parts.is_empty().then(|| spec.change.clone()));
        Self {
            spec,
            parts,
            created: created.unwrap_or_default(),
        }
    }

    /// Whether one's parts are all among the other's.
    fn is_about(&self, parts: &BTreeSet<String>) -> bool {
        self.parts.is_subset(parts) || parts.is_subset(&self.parts)
    }

    /// Whether this is a rejection that came after `approval`, or in the same second. That holds
    /// for good, so that no approval comes back when a rejection expires.
    pub(crate) fn withdraws(&self, approval: &Self) -> bool {
        self.spec.rejected && approval.created <= self.created && self.is_about(&approval.parts)
    }
}

/// How a change with these `parts` stands at `now`, given the `votes` of its namespace.
///
/// A person has approved it if each part is in an approval of theirs. So the approval of a set also
/// opens its objects when they reach admission one by one.
pub fn standing<'v>(
    votes: impl Iterator<Item = &'v Vote>,
    parts: &BTreeSet<String>,
    releasers: &[&str],
    now: Timestamp,
) -> Standing {
    let votes = votes.filter(|vote| !vote.parts.is_disjoint(parts));
    let (rejections, mut approvals): (Vec<_>, Vec<_>) = votes.partition(|vote| vote.spec.rejected);
    // The longest-lasting speaks for a person, and notes come in one order.
    approvals.sort_by_key(|vote| std::cmp::Reverse((vote.spec.expires_at, &vote.spec.user)));
    let is_taken_back = |rejection: &Vote| {
        approvals.iter().any(|approval| {
            approval.spec.user == rejection.spec.user
                && approval.created > rejection.created
                && approval.is_about(&rejection.parts)
        })
    };
    let mut in_force = rejections.clone();
    in_force.retain(|rejection| now < rejection.spec.expires_at && !is_taken_back(rejection));
    let mut standing = Standing::default();
    for Vote { spec, .. } in in_force
        .iter()
        .filter(|rejection| rejection.is_about(parts))
    {
        standing.is_rejected = true;
        let (user, reason) = (&spec.user, &spec.reason);
        let until = spec.expires_at;
        standing.notes.push(format!(
            "{user} rejected this change: {reason} (that stands until {until:.0}, or until they approve it)"
        ));
    }
    standing.notes.sort_unstable();
    let mut counted = Vec::new();
    for &approval in &approvals {
        let (user, until) = (&approval.spec.user, approval.spec.expires_at);
        let cause = if user.is_empty() {
            "an approval names no user, so it does not count".to_owned()
        } else if releasers.contains(&user.as_str()) {
            format!("{user} is the releaser, so that approval does not count")
        } else if until <= now {
            format!("the approval by {user} expired at {until:.0}")
        } else if rejections.iter().any(|vote| vote.withdraws(approval))
            || in_force.iter().any(|vote| vote.is_about(&approval.parts))
        {
            format!("the approval by {user} was withdrawn by a rejection")
        } else {
            counted.push(approval);
            continue;
        };
        (standing.notes).extend(parts.is_subset(&approval.parts).then_some(cause));
    }
    let users = BTreeSet::from_iter(counted.iter().map(|vote| &vote.spec.user));
    let approvers = users
        .into_iter()
        .filter_map(|user| approver(user, &counted, parts));
    standing.approvers = approvers.collect();
    // A rejected part may belong to a set that was approved since, and then it passes with that.
    standing.is_rejected &= standing.approvers.is_empty()
        || in_force
            .iter()
            .any(|rejection| rejection.parts.is_subset(parts));
    if standing.is_rejected {
        standing.approvers.clear();
    }
    standing
}

fn approver(user: &str, counted: &[&Vote], parts: &BTreeSet<String>) -> Option<Approver> {
    let mut found: Option<Approver> = None;
    for part in parts {
        let covers = |vote: &&&Vote| vote.spec.user == user && vote.parts.contains(part);
        let spec = &counted.iter().find(covers)?.spec;
        let approver = found.get_or_insert_with(|| Approver {
            user: spec.user.clone(),
            groups: spec.groups.clone(),
            reason: spec.reason.clone(),
            until: spec.expires_at,
        });
        approver.until = approver.until.min(spec.expires_at);
        approver.groups.retain(|group| spec.groups.contains(group));
    }
    found
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;

    pub(crate) fn at(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    /// Each letter of `parts` is a part. A `user` that starts with `!` rejects.
    pub(crate) fn vote(user: &str, parts: &str, [created, expires]: [i64; 2]) -> Vote {
        Vote {
            spec: ApprovalSpec {
                user: user.trim_start_matches('!').into(),
                rejected: user.starts_with('!'),
                expires_at: at(expires),
                ..ApprovalSpec::default()
            },
            parts: parts.chars().map(String::from).collect(),
            created: at(created),
        }
    }

    fn approvers(votes: &[Vote], parts: &str, now: i64) -> String {
        let parts = parts.chars().map(String::from).collect();
        let approvers = standing(votes.iter(), &parts, &["dev"], at(now)).approvers;
        Vec::from_iter(approvers.into_iter().map(|approver| approver.user)).join(",")
    }

    #[test]
    fn distinct_people_count_until_expiry_for_that_content_but_never_the_releaser() {
        let votes = [
            vote("ann", "ab", [1, 10]),
            vote("ann", "ab", [2, 20]),
            vote("bob", "a", [1, 30]),
            vote("dev", "abc", [1, 30]),
            vote("", "abc", [1, 30]),
        ];
        assert_eq!(approvers(&votes, "a", 5), "ann,bob");
        assert_eq!(approvers(&votes, "ab", 19), "ann");
        assert_eq!(approvers(&votes, "ab", 20), "");
        assert_eq!(approvers(&votes, "abc", 5), "");
        assert_eq!(approvers(&votes, "", 5), "");
    }

    #[test]
    fn a_rejection_withdraws_for_good_and_blocks_until_its_author_approves() {
        let mut votes = vec![
            vote("ann", "a", [5, 99]),
            vote("!bob", "a", [5, 50]),
            vote("cyd", "a", [6, 99]),
        ];
        assert_eq!(approvers(&votes, "a", 10), "");
        assert_eq!(approvers(&votes, "a", 50), "cyd");
        votes.push(vote("bob", "a", [7, 99]));
        assert_eq!(approvers(&votes, "a", 10), "bob,cyd");
    }

    #[test]
    fn a_rejected_set_does_not_block_its_correction() {
        let votes = [vote("!bob", "ab", [1, 99]), vote("ann", "ac", [2, 99])];
        for (parts, wanted) in [
            ("ac", "ann"),
            ("a", "ann"),
            ("c", "ann"),
            ("ab", ""),
            ("b", ""),
        ] {
            assert_eq!(approvers(&votes, parts, 5), wanted, "{parts}");
        }
        let votes = [vote("!bob", "a", [1, 99]), vote("ann", "ac", [2, 99])];
        assert_eq!(approvers(&votes, "ac", 5), "");
    }
}
