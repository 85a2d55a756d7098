//! Approvals in a decision: which change an input belongs to, and who has approved it.

mod content;
mod digests;
mod outcome;
mod review;

pub(crate) use outcome::conclude;
pub(crate) use review::review_approval;

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::sync::Arc;

use jiff::Timestamp;
use tidegate_api::keys;
use tidegate_api::tidegate::WorkloadRef;
use tidegate_api::tidegate::approval::change_hash;
use tidegate_approval::{Aspect, Part, Standing, standing};

use self::digests::Digests;
use crate::bundle::Bundle;
use crate::change_set::{Caller, ChangeSet};
use crate::evaluator::Evaluator;
use crate::images::{Lookup, Unanswered};
use crate::input::Input;
use crate::input_set::InputSet;
use crate::release::Request;
use crate::snapshot::Snapshot;
use crate::subject::Subject;

const HELM_RELEASE: &str = "HelmRelease";
const UNSTABLE_CHART: &str = "if the chart and its values are the same, the chart never renders the \
    same twice, as with randAlphaNum or now, and no approval can match it";

/// What the approvers of one namespace approve as one.
pub(crate) struct Change {
    pub subject: WorkloadRef,
    pub releaser: String,
    pub hash: String,
    pub parts: Arc<[Part]>,
    pub standing: Standing,
    /// Why some of its digests are not known. Nobody can approve it until they are.
    pub unanswered: Vec<Unanswered>,
}

/// Why a change cannot be approved yet.
#[derive(Debug, thiserror::Error)]
#[error("{cause}")]
pub struct Unresolved {
    cause: Unanswered,
    /// What could resolve it.
    pub lookups: Vec<Lookup>,
}

/// What approving the one write of `set` covers.
pub fn approved_part(
    set: &ChangeSet,
    snapshot: &Snapshot,
    now: Timestamp,
) -> Result<Part, Unresolved> {
    let input = Input::new(set.first_write(), set.target, snapshot, now);
    let mut digests = Digests::new(&input);
    let part = content::of_write(&input, &mut digests);
    let lookups = digests.unanswered.iter().filter_map(|cause| match cause {
        Unanswered::Pending(lookup) => Some(lookup.clone()),
        Unanswered::Failed(..) => None,
    });
    let lookups = lookups.collect();
    let unresolved = |cause| Err(Unresolved { cause, lookups });
    digests.unanswered.pop().map_or(Ok(part), unresolved)
}

impl Snapshot {
    /// Who has approved the change in `namespace` whose parts have these `hashes`.
    pub fn standing(
        &self,
        namespace: &str,
        hashes: &BTreeSet<String>,
        releasers: &[&str],
        now: Timestamp,
    ) -> Standing {
        let votes = self.approvals.within(namespace).map(|(_, vote)| vote);
        standing(votes, hashes, releasers, now)
    }
}

impl Input<'_> {
    pub(crate) fn approvals(&self) -> &Rc<Change> {
        self.cache.approvals.get_or_init(|| {
            let mut digests = Digests::new(self);
            let part = content::of_write(self, &mut digests);
            let subject = name(&part.kind, &part.name);
            Rc::new(Change::new(self, subject, vec![part], digests, None))
        })
    }
}

fn name(kind: &str, name: &str) -> WorkloadRef {
    WorkloadRef {
        kind: kind.to_owned(),
        name: name.to_owned(),
    }
}

/// Makes the subjects of a set share one change for each namespace, so that it is approved whole.
pub(crate) fn group(evaluator: &mut Evaluator, set: &ChangeSet, subjects: &[Subject]) {
    let is_set = matches!(set.caller, Caller::Delivery { .. } | Caller::Helm { .. });
    if !is_set && (subjects.len() < 2 || subjects[0].input.is_bundle()) {
        return;
    }
    let mut homes = BTreeMap::<_, Vec<_>>::new();
    for subject in subjects {
        let mut gates = subject.gates.iter();
        if gates
            .any(|gate| evaluator.may_compile(gate) && gate.inputs().contains(InputSet::APPROVALS))
        {
            let input = &subject.input;
            let members = homes.entry((input.home(), input.environment));
            members.or_default().push(input);
        }
    }
    for ((home, environment), inputs) in homes {
        let first = inputs[0];
        let is_here = |request: &Request| {
            let own = Some(request.namespace).filter(|name| !name.is_empty());
            first.is_remote() || own.unwrap_or(set.target.namespace) == home
        };
        let mut digests = Digests::new(first);
        let mut own_parts = || {
            Vec::from_iter(
                inputs
                    .iter()
                    .map(|input| content::of_write(input, &mut digests)),
            )
        };
        let (subject, mut parts) = match set.caller {
            // With no owner, it asks about a Helm release's later hook.
            Caller::Delivery { owner, .. } if !owner.kind.is_empty() => {
                let mut parts = content::of_delivery(set, is_here, &mut digests);
                parts.extend(parts.is_empty().then(|| content::unseen(owner)));
                (name(&owner.kind, &owner.name), parts)
            }
            Caller::Helm { release } => {
                let mut parts = own_parts();
                parts.extend(content::of_helm(set, is_here, &mut digests));
                (name(HELM_RELEASE, release), parts)
            }
            _ => {
                let parts = own_parts();
                (name(&parts[0].kind, &parts[0].name), parts)
            }
        };
        let mut seen = BTreeSet::new();
        parts.retain(|part| seen.insert(part.hash()));
        for part in parts.iter_mut().filter(|_| first.is_remote()) {
            environment.clone_into(&mut part.environment);
        }
        let change = Rc::new(Change::new(first, subject, parts, digests, set.author));
        (inputs.iter()).for_each(|input| _ = input.cache.approvals.set(change.clone()));
    }
}

impl Change {
    fn new(
        input: &Input,
        subject: WorkloadRef,
        parts: Vec<Part>,
        mut digests: Digests,
        author: Option<&str>,
    ) -> Self {
        let hashes = BTreeSet::from_iter(parts.iter().map(Part::hash));
        let (user, votes) = (input.release.request.user, &input.snapshot.approvals);
        let author = author.unwrap_or(user);
        let own_bundle = input.is_bundle().then(|| input.bundle()).flatten();
        let mut standing = match own_bundle {
            Some(bundle) => of_bundle(input, bundle, &hashes),
            None => input
                .snapshot
                .standing(input.home(), &hashes, &[user, author], input.now),
        };
        // A promotion reaches the cluster as a workload, which needs no second approval.
        if let [template] = parts.as_slice()
            && template.aspect == Aspect::Template
            && !standing.is_rejected
            && let Some(bundle) = input.bundle()
            && let resolved = digests.of_bundle(bundle)
            && content::only_brings(template, bundle, &resolved)
        {
            let promoted = [content::of_bundle(bundle, input.environment, &resolved).hash()].into();
            let approvers = &mut standing.approvers;
            approvers.extend(of_bundle(input, bundle, &promoted).approvers);
            approvers.sort_by(|a, b| a.user.cmp(&b.user));
            approvers.dedup_by(|a, b| a.user == b.user);
        }
        if !digests.unanswered.is_empty() {
            standing = Standing::default();
        }
        let hash = change_hash(&hashes);
        let others = votes
            .within(input.home())
            .map(|(_, vote)| vote)
            .filter(|vote| {
                vote.spec.subject.as_ref() == Some(&subject)
                    && !vote.spec.rejected
                    && input.now < vote.spec.expires_at
                    && !hashes.is_subset(&vote.parts)
            });
        let others = Vec::from_iter(others);
        if !others.is_empty() && standing.approvers.is_empty() && own_bundle.is_none() {
            (standing.notes).push("what was approved is other content than this".to_owned());
            let may_be_unstable = subject.kind == HELM_RELEASE && is_any_unused(&others, &parts);
            (standing.notes).extend(may_be_unstable.then(|| UNSTABLE_CHART.to_owned()));
        }
        Self {
            subject,
            releaser: own_bundle.and_then(creator).unwrap_or(author).to_owned(),
            hash,
            parts: parts.into(),
            standing,
            unanswered: digests.unanswered,
        }
    }
}

/// An approval of what runs now has been used, so its chart did render the same twice.
fn is_any_unused(votes: &[&tidegate_approval::Vote], parts: &[Part]) -> bool {
    let as_it_runs = |part: &Part| Part {
        new: part.old.clone(),
        ..part.clone()
    };
    let running = BTreeSet::from_iter(parts.iter().map(|part| as_it_runs(part).hash()));
    votes.iter().any(|vote| vote.parts.is_disjoint(&running))
}

fn creator(bundle: &Bundle) -> Option<&str> {
    bundle.metadata["annotations"][keys::CREATED_BY].as_str()
}

/// A Bundle's releaser is whoever created it.
fn of_bundle(input: &Input, bundle: &Bundle, hashes: &BTreeSet<String>) -> Standing {
    let Some(creator) = creator(bundle) else {
        let note =
            "no approval counts, since the Bundle's creator is not on record; create it again";
        return Standing {
            notes: vec![note.to_owned()],
            ..Standing::default()
        };
    };
    let votes = input.snapshot.approvals.within(&bundle.namespace);
    let releasers = [creator, input.release.request.user];
    standing(votes.map(|(_, vote)| vote), hashes, &releasers, input.now)
}
