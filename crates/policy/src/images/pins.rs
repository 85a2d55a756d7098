//! Pins: the digests that a workload's tags had when it was released.
//!
//! They are an annotation of the pod template, so every Pod and every old revision carries its own,
//! and a change of one is a change of template. A Pod that a user writes has them in its images.

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::Timestamp;
use tidegate_api::keys;
use tidegate_cel::{ImageReference, Value};

use super::{Lookup, Unanswered};
use crate::change_set::ChangeSet;
use crate::decision::{GateResult, Outcome, Waiver, one_line};
use crate::exemption::Exemption;
use crate::gate::Gate;
use crate::input::Input;
use crate::overrides;
use crate::release::{self, Change, Release, Workload, WorkloadKind, image};
use crate::snapshot::Snapshot;

/// The name under which a missing pin is reported, as if it were a gate.
const PINNING: &str = "tidegate-pinning";

#[derive(Default)]
pub struct Pins {
    /// What the annotation must be, if it is not that already. Empty removes it.
    pub change: Option<String>,
    /// What it takes to pin the rest.
    pub lookups: Vec<Lookup>,
}

/// The pins that the mutator gives the one write of `set`.
pub fn pins(set: &ChangeSet, snapshot: &Snapshot, now: Timestamp) -> Pins {
    let release = set.first_write();
    let (request, old) = (&release.request, release.old_workload());
    let Some(workload) = release.workload else {
        return Pins::default();
    };
    let given = release::annotation(workload.template, keys::DIGESTS);
    let has_none = given.is_none()
        && old.is_none_or(|old| old.pins.is_empty() && old.kind != WorkloadKind::Pod);
    if has_none && !snapshot.has_trusts()
        || !request.subresource.is_empty()
        || Exemption::of(request, snapshot.settings()).is_some()
    {
        return Pins::default();
    }
    let running = old
        .map(|old| old.pinned_images().join(","))
        .unwrap_or_default();
    let pinning = |pins| {
        let workload = Some(Workload { pins, ..workload });
        Input::new(
            Release {
                workload,
                ..release
            },
            set.target,
            snapshot,
            now,
        )
    };
    let kept = pinning(&running);
    // A write may bring back pins, as `kubectl rollout undo` does. It may not choose them, since an
    // approval of a tag would then cover any content.
    let own = given.filter(|given| old.is_none_or(|old| old.pins != *given));
    let own = own.filter(|own| {
        let mut each = own.split(',').map(|pin| pin.split_once('@'));
        pinning(own).restores_pins()
            || each.all(|pin| pin.is_some_and(|(tag, digest)| kept.has_released(tag, digest)))
    });
    let is_unchanged = old.is_some() && kept.change != Change::Template;
    let restored = || {
        let past = kept.history()?.pinned.iter().map(|pins| &**pins);
        // A release from before the trust has no pins.
        past.chain([""]).find(|pins| pinning(pins).restores_pins())
    };
    let (known, resolves) = match own {
        Some(own) => (own, !pinning(own).restores_pins()),
        None if workload.kind == WorkloadKind::Pod && old.is_some() => (&*running, true),
        None if is_unchanged => (&*running, false),
        None => restored().map_or(("", true), |pins| (pins, false)),
    };
    let (mut entries, mut lookups) = (BTreeSet::new(), Vec::new());
    for text in workload.images() {
        let Some(image) = ImageReference::parse(text).filter(|image| image.digest.is_empty())
        else {
            continue;
        };
        let digest = match image::pin_in(known, text) {
            Some(digest) => Ok(digest.into()),
            // A running Pod is left as it is, since a new reference would restart its container.
            None if workload.kind == WorkloadKind::Pod
                && old.is_some_and(|old| old.images().contains(&text)) =>
            {
                continue;
            }
            None if resolves && kept.is_covered_tag(&image) => snapshot.digest_of(text, &image),
            None => continue,
        };
        match digest {
            Ok(digest) => _ = entries.insert(format!("{text}@{digest}")),
            Err(Unanswered::Pending(lookup)) => lookups.push(lookup),
            Err(Unanswered::Failed(..)) => {}
        }
    }
    let wanted = Vec::from_iter(entries).join(",");
    let is_written = match workload.kind {
        WorkloadKind::Pod => wanted.is_empty(),
        _ => given == Some(&*wanted) || given.is_none() && wanted.is_empty(),
    };
    Pins {
        change: (!is_written).then_some(wanted),
        lookups,
    }
}

impl Input<'_> {
    /// Whether this workload runs `tag` as `digest`, or could roll back to that.
    fn has_released(&self, tag: &str, digest: &str) -> bool {
        let running = self.release.old_workload().map(|old| old.pins);
        let past = self.history().into_iter().flat_map(|past| &past.pinned);
        let mut all = running.into_iter().chain(past.map(|pins| &**pins));
        all.any(|pins| image::pin_in(pins, tag) == Some(digest))
    }

    /// Whether these pins bring back what ran before, so that no tag is resolved. A Job or a bare
    /// Pod that is run again gets what its tag has now.
    fn restores_pins(&self) -> bool {
        let Some(workload) = self.release.workload else {
            return false;
        };
        match (workload.kind, self.release.request.old.is_null()) {
            (WorkloadKind::Pod, _) => {
                let is_pinned = |text: &&str| text.contains('@') || workload.pin_of(text).is_some();
                let is_covered = |text: &&str| {
                    ImageReference::parse(text).is_some_and(|image| self.is_covered_tag(&image))
                };
                workload.controller().is_some()
                    && workload
                        .images()
                        .iter()
                        .filter(|text| is_covered(text))
                        .all(is_pinned)
            }
            (WorkloadKind::Job, _) => self.runs_cron_job(),
            (_, true) => self.puts_back(),
            (_, false) => self.is_rollback(),
        }
    }
}

/// The result that holds a release which has a covered tag and no pin for it, or a pin that the tag
/// does not have. The mutator fails open, so it may have missed the write.
pub(crate) fn unpinned(input: &Input) -> Option<GateResult> {
    let workload = input
        .release
        .workload
        .filter(|_| input.change == Change::Template && input.snapshot.has_trusts())?;
    let mut missing = workload.images().into_iter().filter_map(|text| {
        let image = ImageReference::parse(text).filter(|image| input.is_covered_tag(image))?;
        let pin = workload.pin_of(text);
        if pin.is_some_and(|pin| input.has_released(text, pin)) {
            return None;
        }
        let digest = input.snapshot.digest_of(text, &image);
        (pin.is_none() || digest.as_deref().ok() != pin).then_some((text, digest))
    });
    let (text, digest) = missing
        .next()
        .filter(|_| input.is_release() && !input.is_rollback())?;
    let message = match &digest {
        Ok(_) => format!("{text} was not pinned to its digest in time; retry shortly"),
        Err(cause) => cause.to_string(),
    };
    let settings = input.snapshot.settings();
    let home = settings
        .policy_namespaces
        .first()
        .map_or(input.home(), String::as_str);
    let gate = Gate::closed(
        home,
        PINNING,
        "each tag that an ImageTrust covers must be pinned",
        settings,
    )?;
    let mut result = GateResult::new(&Arc::new(gate), Outcome::Error, one_line(&message));
    (result.subject, result.failure.lacks_answer) = (input.title(), true);
    if let Err(Unanswered::Pending(lookup)) = digest {
        result.lookups.push(lookup);
    }
    if let Some(opening) = overrides::opening(input, &result.gate, input.now) {
        (result.outcome, result.waiver) = (
            Outcome::Overridden,
            Some(Waiver::Override(opening.record.into(), opening.until)),
        );
    }
    result.notes.push("an image that names its digest needs no pin, and an override without --gate lets this pass".to_owned());
    Some(result)
}

/// What is wrong with a stored Pod that was made unpinned, and runs another digest than its pin.
pub fn stray_digest(pod: Value) -> Option<String> {
    let pins = release::annotation(pod, keys::DIGESTS)?;
    let lists = [
        ("containers", "containerStatuses"),
        ("initContainers", "initContainerStatuses"),
    ];
    lists.into_iter().find_map(|(containers, statuses)| {
        pod.at(&["spec", containers])
            .items()
            .iter()
            .find_map(|container| {
                let text = container.get("image").as_str()?;
                let mut statuses = pod.at(&["status", statuses]).items().iter();
                let status = statuses.find(|status| status.get("name") == container.get("name"))?;
                let (_, running) = status.get("imageID").as_str()?.rsplit_once('@')?;
                let pinned = image::pin_in(pins, text).filter(|pinned| *pinned != running)?;
                Some(format!(
                    "a Pod runs {text} as {running}, and not as {pinned}, which was released"
                ))
            })
    })
}
