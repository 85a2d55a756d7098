//! What a write to the cluster means: which workload it touches, and whether it
//! releases anything.

mod deployer;
mod fields;
mod identity;
pub mod image;
mod request;
mod template;
mod workload;

pub use deployer::Deployer;
pub use fields::{annotation, label, name, text};
pub use request::{Request, RequestError};
pub use workload::{Workload, WorkloadKind};

use tidegate_cel::Value;

/// What a write does to its object, as far as the write alone can tell.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    /// Creates a workload or changes its pod template.
    Template,
    /// Resumes a paused workload whose status does not show its template rolled out.
    Resume,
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
    pub change: Change,
}

impl<'a> Release<'a> {
    pub fn new(request: Request<'a>) -> Self {
        let workload = WorkloadKind::of(request.group, request.kind)
            .map(|kind| Workload::new(kind, request.object));
        let change = match (workload, request.old.is_null()) {
            (Some(_), true) => Change::Template,
            (Some(new), false) => workload_change(new, Workload::new(new.kind, request.old)),
            (None, false) if content(request.object).eq(content(request.old)) => Change::Incidental,
            (None, _) => Change::Content,
        };
        Self {
            request,
            workload,
            change,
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

fn workload_change(new: Workload, old: Workload) -> Change {
    let debug_containers = |workload: Workload<'_>| {
        let containers = workload.pod_spec().get("ephemeralContainers");
        containers.items().len()
    };
    if !new.same_template(old) {
        Change::Template
    } else if old.is_paused() && !new.is_paused() && !old.has_rolled_out() {
        Change::Resume
    } else if debug_containers(new) != debug_containers(old) {
        Change::Content
    } else {
        Change::Incidental
    }
}

fn content<'a>(object: Value<'a>) -> impl Iterator<Item = &'a (Value<'a>, Value<'a>)> {
    let fields = object.entries().iter();
    fields.filter(|(key, _)| !matches!(key.as_str(), Some("metadata" | "status")))
}

#[cfg(test)]
mod tests;
