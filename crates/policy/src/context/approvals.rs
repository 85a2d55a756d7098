//! `release.approvals`.

use tidegate_cel::{Arena, Value};

use super::{Context, Read, list};
use crate::evaluator::Purpose;
use crate::fact::FactKind;
use crate::remedy::Need;

/// How many people are imagined, to learn whether approval would open a gate.
const IMAGINED: usize = 10;

impl<'a> Context<'a> {
    pub(super) fn approvals(&self, arena: &'a Arena) -> Read<'a> {
        let (input, snapshot) = (self.input, self.input.snapshot);
        if snapshot.partial.is_some() {
            let homes = [input.home()].into_iter();
            let mut homes = homes.chain(input.bundle().map(|bundle| bundle.namespace.as_str()));
            (homes.try_for_each(|home| snapshot.require(FactKind::Approval, home)))
                .and_then(|()| input.require_bundle())
                .map_err(|cause| self.unknown(cause))?;
        }
        let approval = |user: &str, groups: Value<'a>, reason: &str| {
            let [user, reason] = [user, reason].map(|text| Value::Str(arena.alloc_str(text)));
            Value::object(
                arena,
                [("groups", groups), ("reason", reason), ("user", user)],
            )
        };
        if self.purpose == Purpose::WithApprovals {
            let names = self.quoted_names();
            let groups = list(arena, names.clone());
            let users = (0..IMAGINED).map(|number| format!("approver-{number}"));
            let users = users
                .chain(names)
                .filter(|name| name != input.release.request.user);
            let imagined = Vec::from_iter(users.map(|user| approval(&user, groups, "approved")));
            return Ok(Some(Value::list(arena, imagined)));
        }
        let change = input.approvals();
        let errors = change.unanswered.iter().cloned();
        // Each of them notes its look-up, so that all are made at once.
        if let Some(error) = Vec::from_iter(errors.map(|cause| self.unanswered(cause))).pop() {
            return Err(error);
        }
        let standing = &change.standing;
        self.need(|| Need::Approval);
        let mut found = Vec::new();
        for approver in standing
            .approvers
            .iter()
            .filter(|approver| self.at < approver.until)
        {
            self.changes_at(Some(approver.until));
            self.note(|| format!("approved by {}", approver.user));
            let groups = list(arena, approver.groups.clone());
            found.push(approval(&approver.user, groups, &approver.reason));
        }
        (standing.notes.iter()).for_each(|note| self.note(|| note.clone()));
        Ok(Some(Value::list(arena, found)))
    }

    /// The gate's string literals, among which are the users and groups that it asks for.
    fn quoted_names(&self) -> Vec<String> {
        let sources = self.gate.into_iter().flat_map(|gate| gate.spec.sources());
        let literals = sources.flat_map(|source| source.split(['\'', '"']).skip(1).step_by(2));
        let params = self
            .gate
            .and_then(|gate| gate.spec.params.as_ref())
            .into_iter()
            .flatten();
        let params =
            params.flat_map(|(_, value)| tidegate_api::json::items(value).iter().chain([value]));
        literals
            .chain(params.filter_map(|value| value.as_str()))
            .map(str::to_owned)
            .collect()
    }
}
