//! What gates are asked about a Helm release: all that admission will ask, at once.

use jiff::Timestamp;

use super::configuration;
use super::gates::Subject;
use crate::change_set::ChangeSet;
use crate::exemption::{Exemption, is_beyond_gates};
use crate::input::{Input, Rollback};
use crate::snapshot::Snapshot;

pub(super) fn subjects<'a>(
    set: &ChangeSet<'a>,
    snapshot: &'a Snapshot,
    now: Timestamp,
) -> Vec<Subject<'a>> {
    let judged = set.writes.iter().filter(|write| {
        let request = &write.request;
        Exemption::of(request, snapshot.settings()).is_none()
            && !is_beyond_gates(request.group, request.kind)
    });
    let inputs = Vec::from_iter(judged.map(|write| Input::new(*write, set.target, snapshot, now)));
    let new = (inputs.iter()).find(|input| input.is_release() && !input.is_rollback());
    let new = new.map(Input::title);
    let mut subjects = Vec::new();
    for mut input in inputs {
        let rider = new.as_ref().filter(|_| input.is_rollback());
        if rider.is_some() {
            input.rollback = Rollback::No;
        }
        let is_release = input.is_release();
        let own = match input.release.request.is("", "ConfigMap") {
            true => configuration::subjects(input, set.known),
            false => vec![Subject::of_write(input, set.known, is_release)],
        };
        let note = rider.map(|title| format!("not a rollback, since {title} gets a new change"));
        subjects.extend(own.into_iter().map(|subject| Subject {
            rollback_note: note.clone(),
            ..subject
        }));
    }
    subjects
}
