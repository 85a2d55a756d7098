//! Whether a write is a release, and whether it is a rollback.

use jiff::{SignedDuration, Timestamp};
use tidegate_api::keptn;

use crate::change_set::ChangeSet;
use crate::history::{History, PastRelease, is_known_good};
use crate::input::{Input, Rollback};
use crate::neighbours::cert_manager;
use crate::neighbours::tool::Tool;
use crate::release::{Change, Progress, Stop, Workload, WorkloadKind, image};
use crate::snapshot::Snapshot;
use crate::task;

/// How long after its deletion a workload can be put back. A GitOps tool may take a while to retry.
const PUT_BACK_WINDOW: SignedDuration = SignedDuration::from_hours(1);

/// Whether release gates have a say on the one write of `set`.
pub fn is_release(set: &ChangeSet, snapshot: &Snapshot, now: Timestamp) -> bool {
    Input::new(set.first_write(), set.target, snapshot, now).is_release()
}

impl<'a> Input<'a> {
    /// Whether release gates have a say.
    pub(crate) fn is_release(&self) -> bool {
        let brings_template = match self.change {
            Change::Template => !self.is_task() && !self.puts_back() && !self.runs_cron_job(),
            Change::Start => self.starts_staged_template(),
            Change::Content | Change::Incidental => false,
        };
        let is_routine =
            || self.reruns_known_images() || self.is_routine_of_tool() || self.runs_stored_hook();
        brings_template && !is_routine() || self.releases_configuration()
    }

    pub(crate) fn is_rollback(&self) -> bool {
        match self.rollback {
            Rollback::ByHistory if self.release.workload.is_none() => self.restores_configuration(),
            Rollback::ByHistory => {
                matches!(self.change, Change::Template | Change::Start)
                    && self
                        .history()
                        .is_some_and(|history| self.returns_to_target(history))
            }
            Rollback::Yes => true,
            Rollback::No => false,
        }
    }

    /// Whether this creates the very object that was just deleted, and not only its template.
    pub(crate) fn puts_back_whole(&self) -> bool {
        self.puts_back()
            && self
                .history()
                .is_some_and(|history| self.is_same_object(history))
    }

    /// How to recover without the release that a gate denies, where that is not plain to see.
    pub(crate) fn way_back(&self) -> Option<&'static str> {
        let workload = self.release.workload?;
        let may_be_replaced = || {
            let runs_on = !matches!(workload.kind, WorkloadKind::Job | WorkloadKind::Pod);
            runs_on
                && self
                    .history()
                    .is_some_and(|history| self.was_just_there(history))
        };
        if self.change == Change::Start {
            Some(
                "this starts a template that has reached no pod; to scale or resume without it, roll it back first",
            )
        } else {
            (self.release.request.operation == "CREATE" && !self.is_delivered && may_be_replaced())
                .then_some("if a forced replace has deleted this workload, create it again as it was: that is no release")
        }
    }

    /// Whether this is a Job with the template that its CronJob would run by itself. The owner is the
    /// author's word, but the template is not.
    pub(crate) fn runs_cron_job(&self) -> bool {
        let is_job = self.release.request.is("batch", "Job");
        is_job
            && self.history().is_some_and(|history| {
                history.workload.kind == WorkloadKind::CronJob.name()
                    && history.deleted_at.is_none()
                    && (history.releases.first())
                        .is_some_and(|last| !last.staged && last.has(self.template_hashes()))
                    && self.brings_no_variable(history)
            })
    }

    /// A forced replace is too quick for the history to show the deletion.
    fn was_just_there(&self, history: &History) -> bool {
        (history.deleted_at).is_none_or(|at| self.now.duration_since(at) <= PUT_BACK_WINDOW)
    }

    /// The Job of a lifecycle task whose release has been admitted.
    pub(crate) fn is_task(&self) -> bool {
        let origin = task::origin(&self.release.request, self.snapshot.settings());
        !self.is_delivered && origin == Some(keptn::OF_RELEASE)
    }

    fn returns_to_target(&self, history: &History) -> bool {
        history.can_roll_back_to(self.template_hashes())
            && self.brings_no_variable(history)
            && !self.undoes_unrecorded_rollback(history)
    }

    /// A history knows a template whatever Reloader's variables say. So that no new one rides along,
    /// each must be in the running object, or have been in that template.
    fn brings_no_variable(&self, history: &History) -> bool {
        let running = self.release.old_workload().into_iter();
        let running = Vec::from_iter(running.flat_map(Workload::reloader_variables));
        let mut written =
            (self.release.workload.into_iter()).flat_map(Workload::reloader_variables);
        // Both lists are in the order in which Reloader added to them.
        let mut running = running.iter();
        written.all(|variable| running.any(|known| *known == variable))
            || history.has_as_written(self.template_hashes())
    }

    /// Whether the workload has gone back from this template, and its history does not show it yet.
    fn undoes_unrecorded_rollback(&self, history: &History) -> bool {
        let latest = history.releases.iter().find(|past| !past.staged);
        let running = self
            .release
            .old_workload()
            .filter(|old| old.stop().is_none() || old.progress() == Progress::Begun);
        latest.zip(running).is_some_and(|(latest, running)| {
            latest.has(self.template_hashes()) && {
                let marks = &self.snapshot.settings().restart_annotations;
                let running = running.template_hashes(marks);
                !latest.has(&running) && history.can_roll_back_to(&running)
            }
        })
    }

    /// The release of this template, if it is the one that the history shows last.
    fn current_release(&self) -> Option<&'a PastRelease> {
        let (history, template) = (self.history()?, self.template_hashes());
        match self.release.workload?.kind {
            // Jobs share a history, so another's release may be newer.
            WorkloadKind::Job => history.releases_of(template).next(),
            _ => history.releases.first().filter(|last| last.has(template)),
        }
    }

    /// Whether the template that this write lets go has reached no pod before.
    fn starts_staged_template(&self) -> bool {
        let (Some(new), Some(old)) = (self.release.workload, self.release.old_workload()) else {
            return false;
        };
        match (old.progress(), self.current_release()) {
            (Progress::Begun, _) => false,
            (_, Some(current)) if current.reached_pod => false,
            (Progress::NotBegun, _) => true,
            (Progress::Unknown, Some(current)) => current.staged,
            (Progress::Unknown, None) if self.history().is_some() => true,
            // With nothing to go by, asking for pods is recovery, and letting an update go is not.
            (Progress::Unknown, None) => match old.stop() {
                Some(Stop::Paused | Stop::Partition) => true,
                Some(Stop::OnDelete) => new.stop().is_none(),
                _ => false,
            },
        }
    }

    /// Whether this creates a workload with the template that it had when it was just deleted.
    pub(crate) fn puts_back(&self) -> bool {
        let created = (self.release.workload).filter(|_| self.release.request.old.is_null());
        let (Some(workload), Some(history)) = (created, created.and_then(|_| self.history()))
        else {
            return false;
        };
        // These share a history with others, which may still be there.
        let is_the_one = || match workload.kind {
            WorkloadKind::Job => self.is_same_object(history),
            WorkloadKind::Pod => history.workload.name == self.release.request.name,
            _ => true,
        };
        self.was_just_there(history)
            && history.releases.first().is_some_and(|last| {
                last.has(self.template_hashes()) && (!last.staged || workload.is_created_stopped())
            })
            && self.brings_no_variable(history)
            && is_the_one()
    }

    fn is_same_object(&self, history: &History) -> bool {
        let hash = self.release.workload.and_then(Workload::object_hash);
        hash.is_some_and(|hash| hash == *history.object_hash)
    }

    /// A failover, a manual backup or a rollback hook brings no new code.
    fn reruns_known_images(&self) -> bool {
        let request = &self.release.request;
        let Some(workload) = self.release.workload.filter(|_| !self.is_remote()) else {
            return false;
        };
        let is_known = |image: &String| {
            let histories = self.snapshot.histories_in(request.namespace);
            is_known_good(histories.flat_map(|history| history.runs_of(image)))
        };
        let is_run = match workload.kind {
            WorkloadKind::Job => true,
            WorkloadKind::Pod => request.old.is_null(),
            _ => false,
        };
        is_run && {
            let images = workload.pinned_images();
            !images.is_empty() && images.iter().all(is_known)
        }
    }

    /// Whether another controller only carries out what was admitted before.
    fn is_routine_of_tool(&self) -> bool {
        let is = |tool| {
            self.snapshot
                .settings()
                .is_tool(tool, self.release.request.user)
        };
        let Some(new) = self.release.workload else {
            return false;
        };
        let old = self.release.old_workload();
        let scales = |old| self.change == Change::Start && new.differs_only_in_replicas(old);
        let starts_job =
            |old: Workload| new.kind == WorkloadKind::Job && new.containers().eq(old.containers());
        is(Tool::Autoscaler) && old.is_some_and(scales)
            || is(Tool::Kueue) && old.is_some_and(starts_job)
            // It also copies a queued Job's template, to ask for a node that fits.
            || is(Tool::Kueue) && new.kind == WorkloadKind::PodTemplate && old.is_none()
            || cert_manager::creates_solver(&self.release.request)
            || is(Tool::Flagger) && self.copies_canary(new)
    }

    /// Whether `primary` gets the images of its canary, whose rollout has begun.
    fn copies_canary(&self, primary: Workload) -> bool {
        let namespace = self.release.request.namespace;
        let canary =
            (primary.flagger_original()).and_then(|key| self.snapshot.history(namespace, key));
        canary.is_some_and(|canary| {
            let released = canary
                .images
                .iter()
                .map(|reference| image::identity(reference));
            canary.releases.first().is_some_and(|last| !last.staged)
                && released.eq(primary
                    .pinned_images()
                    .iter()
                    .map(|reference| image::identity(reference)))
        })
    }
}
