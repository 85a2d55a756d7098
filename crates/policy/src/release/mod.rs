//! What a write to the cluster means: which workload it touches, and whether it
//! releases anything.

mod canonical;
pub mod defaults;
mod deployer;
mod digest;
mod fields;
mod identity;
pub mod image;
pub mod quantity;
mod request;
mod staging;
mod template;
mod workload;

pub use deployer::Deployer;
pub use fields::{annotation, label, name, number, text};
pub(crate) use identity::APP_KEYS;
pub use request::{Request, RequestError};
pub use staging::{Progress, Stop};
pub use template::{RESTART_MARKS, TemplateHashes};
pub use workload::{Workload, WorkloadKind};

use tidegate_cel::Value;

use crate::neighbours::tool::Tool;
use crate::settings::Settings;

/// What a write does to its object, as far as the write alone can tell.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    /// Creates a workload or changes its pod template.
    Template,
    /// Lets the template reach pods that the spec kept it from, as resuming or scaling from zero
    /// does. That is a release if it has reached none before.
    Start,
    /// Releases nothing, but changes what rules are there to judge.
    Content,
    /// Changes only metadata, or a workload outside its template.
    Incidental,
}

/// A write, ready to be judged.
#[derive(Clone, Copy)]
pub struct Release<'a> {
    pub request: Request<'a>,
    /// `None` when the object is no workload.
    pub workload: Option<Workload<'a>>,
}

impl<'a> Release<'a> {
    pub fn new(request: Request<'a>) -> Self {
        let workload = WorkloadKind::of(request.group, request.kind)
            .map(|kind| Workload::new(kind, request.object));
        Self { request, workload }
    }

    pub fn change(&self, settings: &Settings) -> Change {
        let Request { object, old, .. } = self.request;
        match (self.workload, self.old_workload()) {
            (Some(new), Some(old)) => workload_change(new, old, self.request.user, settings),
            (Some(_), None) => Change::Template,
            (None, _) if !old.is_null() && content(object).eq(content(old)) => Change::Incidental,
            (None, _) => Change::Content,
        }
    }

    /// The workload as it was before an update.
    pub fn old_workload(&self) -> Option<Workload<'a>> {
        let kind = self.workload?.kind;
        (!self.request.old.is_null()).then(|| Workload::new(kind, self.request.old))
    }

    pub fn deployer(&self) -> Deployer {
        Deployer::tracking(&self.request).unwrap_or_else(|| Deployer::client(&self.request))
    }
}

fn workload_change<'a>(
    new: Workload<'a>,
    old: Workload<'a>,
    user: &str,
    settings: &Settings,
) -> Change {
    let debug_containers = |workload: Workload<'_>| {
        let containers = workload.pod_spec().get("ephemeralContainers");
        containers.items().len()
    };
    // A variable can change behaviour, so it is a restart only from Reloader's account.
    let is_restart_at_most = || {
        new.reloader_variables().eq(old.reloader_variables())
            || settings.is_tool(Tool::Reloader, user)
    };
    if !new.same_template(old, &settings.restart_annotations) || !is_restart_at_most() {
        Change::Template
    } else if new.lifts_stop(old) {
        Change::Start
    } else if debug_containers(new) != debug_containers(old) {
        Change::Content
    } else {
        Change::Incidental
    }
}

/// A digest of all of an object but its metadata and status.
pub(crate) fn content_hash(object: Value) -> String {
    let mut digest = digest::Digest::default();
    digest.fields(content(object));
    digest.finish()
}

/// A digest of several maps.
pub(crate) fn fields_hash(maps: &[&[(Value, Value)]]) -> String {
    let mut digest = digest::Digest::default();
    maps.iter().for_each(|map| digest.fields(map.iter()));
    digest.finish()
}

fn content<'a>(object: Value<'a>) -> impl Iterator<Item = &'a (Value<'a>, Value<'a>)> {
    let fields = object.entries().iter();
    fields.filter(|(key, _)| !matches!(key.as_str(), Some("metadata" | "status")))
}

#[cfg(test)]
mod tests;
