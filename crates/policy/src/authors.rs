//! Refuses a write that names someone else as its author. The mutator would have
//! overwritten the name, but the mutator fails open.

use super::decision::one_line;
use super::input::Input;
use crate::release::{self, Request};
use crate::stamps::stamped_generation;
use crate::user::{User, records_author};
use tidegate_api::{fleet, kardinal, keys, tidegate};
use tidegate_cel::Value;

/// What is wrong with the authors that this write names, if anything.
pub(crate) fn forgery(input: &Input) -> Option<String> {
    let request = &input.release.request;
    let (field, author) = if let Some(author) = foreign_last_author(request) {
        (keys::CHANGED_BY, author)
    } else if input.release.workload.is_some() {
        (keys::DEPLOYED_BY, foreign_releaser(input)?)
    } else if input.is_bundle()
        || request.is(fleet::GROUP, "Bundle")
        || request.is(tidegate::GROUP, "GateOverride")
    {
        (keys::CREATED_BY, foreign_stamp(request, keys::CREATED_BY)?)
    } else if request.is(tidegate::GROUP, "GateException") {
        (keys::CREATED_BY, foreign_exception(request)?)
    } else if request.is(kardinal::GROUP, "PolicyGate") {
        ("spec.overrides[].createdBy", foreign_override(request)?)
    } else {
        return None;
    };
    let (author, user) = (one_line(author), request.user);
    Some(format!(
        "{field} names {author:?} as the author, but the request is from {user:?}"
    ))
}

/// Someone else whom the write newly names as a releaser, or moves to another release.
fn foreign_releaser<'a>(input: &Input<'a>) -> Option<&'a str> {
    let request = &input.release.request;
    let stamped_for = |object| release::annotation(object, keys::STAMPED_FOR);
    let is_moved =
        stamped_for(request.object).is_some_and(|new| Some(new) != stamped_for(request.old));
    let author = match is_moved {
        true => release::annotation(request.object, keys::DEPLOYED_BY),
        false => foreign_stamp(request, keys::DEPLOYED_BY),
    };
    // `kubectl rollout undo` brings back the annotations of the old revision.
    let is_stale = |author: &str| {
        let template = input.template_hashes();
        (!is_moved || stamped_generation(request.object, template).is_some())
            && (input.history()).is_some_and(|history| history.explains_stamp(template, author))
    };
    author.filter(|author| *author != request.user && !is_stale(author))
}

/// The stamp must name the writer with the writer's groups, unless it and the spec stay as stored.
fn foreign_last_author<'a>(request: &Request<'a>) -> Option<&'a str> {
    if !records_author(request.group, request.kind) {
        return None;
    }
    let stamp = release::annotation(request.object, keys::CHANGED_BY)?;
    let is_kept = request.object.get("spec") == request.old.get("spec")
        && Some(stamp) == release::annotation(request.old, keys::CHANGED_BY);
    let is_writer = |author: User| {
        let groups = request
            .groups
            .items()
            .iter()
            .filter_map(|group| group.as_str());
        author.name == request.user && groups.eq(&author.groups)
    };
    (!is_kept && !User::from_stamp(stamp).is_some_and(is_writer)).then_some(stamp)
}

fn foreign_stamp<'a>(request: &Request<'a>, key: &str) -> Option<&'a str> {
    release::annotation(request.object, key).filter(|&author| {
        author != request.user && Some(author) != release::annotation(request.old, key)
    })
}

/// An exception's author is whoever wrote its present terms.
fn foreign_exception<'a>(request: &Request<'a>) -> Option<&'a str> {
    match request.object.get("spec") == request.old.get("spec") {
        true => foreign_stamp(request, keys::CREATED_BY),
        false => release::annotation(request.object, keys::CREATED_BY)
            .filter(|author| *author != request.user),
    }
}

fn foreign_override<'a>(request: &Request<'a>) -> Option<&'a str> {
    let entries = |gate: Value<'a>| gate.at(&["spec", "overrides"]).items();
    let stored = entries(request.old);
    entries(request.object).iter().find_map(|entry| {
        release::text(entry.get("createdBy"))
            .filter(|&author| author != request.user && !stored.contains(entry))
    })
}
