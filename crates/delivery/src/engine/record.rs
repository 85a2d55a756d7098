//! What a delivery adds to the record. In this cluster, admission and the histories tell of its
//! workloads' releases.

use jiff::Timestamp;

use super::compare::annotation;
use super::diff::Diff;
use super::shared::Engine;
use tidegate_api::keys;
use tidegate_api::tidegate::record::{Entry, entry_id};
use tidegate_policy::{Hold, record};

impl Diff {
    /// Says that a person only wants to know what a sync would do, so a hold is no denial.
    pub fn mark_as_trial(&mut self) {
        self.options.is_trial = true;
    }
}

impl Engine {
    pub(super) fn record_hold(&self, diff: &Diff, about: Entry, hold: &Hold) {
        let denial = record::denied(about, &diff.hash, hold, Timestamp::now());
        if let Some((reporter, denial)) = self.reporter().zip(denial)
            && !diff.options.is_trial
        {
            reporter.report_held(denial);
        }
    }

    /// Call it once `diff` is applied.
    pub(super) fn record_release(&self, diff: &Diff, about: Entry) {
        let mut desired = diff.items.iter().filter_map(|item| item.desired.as_ref());
        let is_hook = desired.any(|object| !annotation(object, keys::HOOK_RUN).is_empty());
        let is_new = diff.hash != diff.options.applied && !diff.options.is_applied;
        if let Some(reporter) = self.reporter()
            && diff.cluster.is_remote
            && is_new
            && !is_hook
        {
            let id = entry_id([&*diff.owner.to_string(), &about.at.to_string()]);
            reporter.report_done(Entry { id, ..about });
        }
    }
}
