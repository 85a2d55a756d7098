//! What a decision says of approvals: who gave them, or how to get them.

use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::Arc;

use tidegate_api::keys;
use tidegate_api::tidegate::approval::PendingChangeSpec;
use tidegate_approval::{Request, command};

use crate::decision::{Decision, one_line};
use crate::evaluator::{Evaluator, Purpose};
use crate::gate::Gate;
use crate::input::Input;
use crate::release;
use crate::subject::Subject;

/// How many commands a denial lists, and how many images and gates a request.
const MAX_LISTED: usize = 8;

/// `denials` has each gate that denies, with its input and whether it read approvals.
pub(crate) fn conclude(
    evaluator: &mut Evaluator,
    subjects: &[Subject],
    denials: &[(&Input, &Arc<Gate>, bool)],
    decision: &mut Decision,
) {
    let mut is_enough = decision.unknown.is_empty() && decision.remedies.is_empty();
    let mut wanted = Vec::new();
    for &(input, gate, has_read) in denials {
        let mut approved = || evaluator.evaluate(input, gate, input.now, Purpose::WithApprovals);
        let would_pass = has_read && approved().passed == Ok(true);
        is_enough &= would_pass;
        // Only the expression knows whose approval it wants, so one that has none may want any.
        if would_pass || has_read && input.approvals().standing.approvers.is_empty() {
            wanted.push((input.approvals(), &gate.name));
        }
    }
    let inputs = subjects.iter().filter(|subject| !subject.is_preview);
    let read =
        inputs.filter_map(|subject| Some((&subject.input, subject.input.cache.approvals.get()?)));
    let read = Vec::from_iter(read);
    let mut seen = BTreeSet::new();
    for &(input, change) in &read {
        if !seen.insert(Rc::as_ptr(change)) {
            continue;
        }
        let approvers = change.standing.approvers.iter();
        (decision.approvers).extend(approvers.map(|approver| approver.user.clone()));
        let gates = wanted.iter().filter(|(other, _)| Rc::ptr_eq(other, change));
        let gates = BTreeSet::from_iter(gates.map(|(_, gate)| (*gate).clone()));
        let has_passed = decision.allowed() && !change.standing.approvers.is_empty();
        if gates.is_empty() && !has_passed || input.home().is_empty() {
            continue;
        }
        let members = read.iter().filter(|(_, other)| Rc::ptr_eq(other, change));
        let images = BTreeSet::from_iter(members.flat_map(|(input, _)| input.images()));
        let is_delivered = release::annotation(input.release.request.object, keys::OWNER).is_some();
        let spec = PendingChangeSpec {
            change: change.hash.clone(),
            subject: change.subject.clone(),
            environment: input.environment.to_owned(),
            user: one_line(&change.releaser),
            at: input.now,
            gates: gates.into_iter().take(MAX_LISTED).collect(),
            images: (images.iter().take(MAX_LISTED).map(|image| one_line(image))).collect(),
            delivered: is_delivered && !input.is_delivered && input.release.request.is_dry_run(),
            parts: String::new(),
        };
        if !has_passed && !change.standing.is_rejected && decision.requests.len() < MAX_LISTED {
            let command = command(input.home(), &spec);
            decision.remedies.push(match is_enough {
                true => format!("approval alone would open it: {command}"),
                false => format!("it also needs approval: {command}"),
            });
        }
        decision.requests.push(Request {
            namespace: input.home().to_owned(),
            spec,
            parts: change.parts.clone(),
        });
    }
    decision.approvers.sort_unstable();
    decision.approvers.dedup();
}
