//! Whether a workload's counterpart upstream runs something that is still to come to it.
//!
//! Environments may pull from registries of their own, and add containers of their own. So releases
//! are compared by the images that both run, each known by the last part of its repository.

use serde::Serialize;

use super::grouping::Workload;
use super::pending::Ahead;
use tidegate_api::tidegate::ReleaseRecord;

/// What a release upstream would be to a workload.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Step {
    Upgrade,
    /// It has been released here before, and undone.
    Retry,
    /// A new template around the same images.
    Change,
}

/// `None` if `here` has had what `source` runs, or has overtaken it.
pub(super) fn step(here: &Workload, source: &Workload) -> Option<Step> {
    let (current, new) = (here.release, source.release);
    if here.history.deleted_at.is_some() || new.failed() {
        return None;
    }
    let (ours, theirs) = (&here.history.releases, &source.history.releases);
    if runs_same(current, new) {
        let earlier = theirs.get(1..)?;
        let at_our_release = earlier
            .iter()
            .find(|past| past.released_at <= current.released_at);
        let before = at_our_release.or(earlier.last())?;
        let has_changed = new.released_at > current.released_at
            && runs_same(before, new)
            && before.template() != new.template();
        return has_changed.then_some(Step::Change);
    }
    let was_undone = |past: &ReleaseRecord| past.failed() || past.rolled_back || past.staged;
    if let Some(index) = ours.iter().position(|past| runs_same(past, new)) {
        let went_back = ours[index..].iter().any(|past| runs_same(past, current));
        return (was_undone(&ours[index]) && went_back).then_some(Step::Retry);
    }
    // Releases are newest first, so what came upstream earlier has the higher index.
    let first_seen =
        |wanted: &ReleaseRecord| theirs.iter().rposition(|past| runs_same(past, wanted));
    let kept = ours.iter().filter(|past| !was_undone(past));
    let came_earlier = kept
        .filter_map(first_seen)
        .next()
        .is_some_and(|index| Some(index) < first_seen(new));
    (!came_earlier && !has_lower_number(new, current)).then_some(Step::Upgrade)
}

/// A number without dots may be a commit's hash, so it counts only for the older release.
fn has_lower_number(new: &ReleaseRecord, current: &ReleaseRecord) -> bool {
    let numbers = |release: &ReleaseRecord| {
        let version = release.version.trim_start_matches('v');
        let parts = version.split(['-', '+']).next()?.split('.');
        parts
            .map(|part| part.parse().ok())
            .collect::<Option<Vec<u64>>>()
    };
    numbers(new)
        .zip(numbers(current))
        .is_some_and(|(theirs, ours)| {
            let is_dotted = theirs.len() > 1 && ours.len() > 1;
            theirs < ours && (is_dotted || new.released_at < current.released_at)
        })
}

/// The images that `current` would have once it has caught up.
pub(super) fn images(current: &ReleaseRecord, ahead: &Ahead) -> Vec<String> {
    let new = ahead.release;
    if !parts(new).any(|theirs| find(current, theirs.name).is_some()) {
        return new.images.clone();
    }
    // What upstream already had beside our release is its own.
    let base = (ahead.history.releases.iter()).rfind(|past| runs_same(past, current));
    let brought = parts(new).filter_map(|theirs| match find(current, theirs.name) {
        Some(ours) => Some(format!("{}{}", ours.repository, theirs.version)),
        None if base.is_some_and(|base| find(base, theirs.name).is_some()) => None,
        None => Some(theirs.reference.to_owned()),
    });
    let kept = parts(current).filter(|ours| find(new, ours.name).is_none());
    brought
        .chain(kept.map(|ours| ours.reference.to_owned()))
        .collect()
}

pub(super) fn share_main_image(a: &ReleaseRecord, b: &ReleaseRecord) -> bool {
    (parts(a).next().zip(parts(b).next())).is_some_and(|(a, b)| a.name == b.name)
}

/// Whether they have an image in common, and each such in the same version.
fn runs_same(a: &ReleaseRecord, b: &ReleaseRecord) -> bool {
    let mut shared = parts(a)
        .filter(|ours| find(b, ours.name).is_some())
        .peekable();
    shared.peek().is_some()
        && shared.all(|ours| {
            parts(b).any(|theirs| ours.name == theirs.name && ours.pin() == theirs.pin())
        })
}

#[derive(Clone, Copy)]
struct Image<'a> {
    reference: &'a str,
    repository: &'a str,
    /// The last part of the repository.
    name: &'a str,
    /// The tag and the digest, with their marks.
    version: &'a str,
}

impl Image<'_> {
    /// The digest, or else the tag.
    fn pin(&self) -> &str {
        match self.version.find('@') {
            Some(at) => &self.version[at..],
            None => self.version.trim_end_matches(":latest"),
        }
    }
}

fn parts(release: &ReleaseRecord) -> impl Iterator<Item = Image<'_>> {
    release.images.iter().map(|reference| {
        let start = reference.rfind('/').map_or(0, |slash| slash + 1);
        let length = reference[start..].find([':', '@']);
        let (repository, version) =
            reference.split_at(length.map_or(reference.len(), |length| start + length));
        Image {
            reference,
            repository,
            name: &repository[start..],
            version,
        }
    })
}

fn find<'a>(release: &'a ReleaseRecord, name: &str) -> Option<Image<'a>> {
    parts(release).find(|image| image.name == name)
}
