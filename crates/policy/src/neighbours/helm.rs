//! The hooks that Helm runs from a release that it has stored.

use crate::input::Input;
use crate::release::{Release, WorkloadKind, annotation};
use crate::settings::Settings;

/// The annotation in which Helm names the release of each object that it applies.
pub const RELEASE_NAME: &str = "meta.helm.sh/release-name";

/// The digest by which a Job or Pod is recognised as a hook, if it is marked as one.
pub fn hook_digest(release: &Release, settings: &Settings) -> Option<String> {
    let workload = release.workload?;
    let is_hook = matches!(workload.kind, WorkloadKind::Job | WorkloadKind::Pod)
        && annotation(workload.object, "helm.sh/hook").is_some();
    is_hook.then(|| workload.template_hash(&settings.restart_annotations))
}

impl Input<'_> {
    /// Whether this creates a rollback or delete hook of a release that is stored in its namespace.
    pub(crate) fn runs_stored_hook(&self) -> bool {
        let request = &self.release.request;
        let mut kept = self.snapshot.kept_digests(request.namespace, "Secret");
        request.old.is_null()
            && !self.is_delivered
            && hook_digest(&self.release, self.snapshot.settings())
                .is_some_and(|digest| kept.any(|(_, digests)| digests.contains(&digest)))
    }
}
