//! A workload's app, name and version, by Keptn's keys and precedence, and the history that it is in.

use tidegate_api::tidegate::WorkloadRef;
use tidegate_cel::Value;

use super::workload::{Workload, WorkloadKind};
use super::{annotation, image, label, text};

/// What Flagger adds to the name of its copy of a workload, and to the copy's selector label.
const PRIMARY: &str = "-primary";

/// The keys that name an app, and then those that name a workload, which is else the app.
pub(crate) const APP_KEYS: [&str; 4] = [
    "keptn.sh/app",
    "app.kubernetes.io/part-of",
    "keptn.sh/workload",
    "app.kubernetes.io/name",
];

impl<'a> Workload<'a> {
    pub fn app(self) -> &'a str {
        self.declared_app().unwrap_or_else(|| self.name())
    }

    /// The declared workload name, else the object's. Flagger's copy has the original's.
    pub fn name(self) -> &'a str {
        let name = (self.declared_name()).unwrap_or_else(|| super::name(self.object));
        let original = name.strip_suffix(PRIMARY).filter(|_| self.is_flagger_copy);
        original.unwrap_or(name)
    }

    /// The declared version, else the first container's tag or short digest.
    pub fn version(self) -> &'a str {
        self.declared("keptn.sh/version", "app.kubernetes.io/version")
            .or_else(|| text(self.containers().next()?.get("image")).map(image::version))
            .unwrap_or_default()
    }

    /// The history of the workload that this one is a copy of, if Flagger made it.
    pub(crate) fn flagger_original(self) -> Option<WorkloadRef> {
        let name = super::name(self.object).strip_suffix(PRIMARY)?;
        Some(key(self.kind.name(), name))
    }

    /// Whose ReleaseHistory this object's releases go under.
    pub fn history_key(self) -> WorkloadRef {
        match (self.kind, self.controller(), self.one_off_name()) {
            (WorkloadKind::Job, Some(("CronJob", name)), _) => key("CronJob", name),
            (WorkloadKind::Job, ..) => key("Job", self.history_app()),
            (WorkloadKind::Pod, _, Some(shared)) => key("Pod", shared),
            (WorkloadKind::Pod, Some((kind, name)), None) => key(kind, name),
            (kind, ..) => key(kind.name(), super::name(self.object)),
        }
    }

    /// The app that its history is filed under, which is the same for all runs of a one-off.
    pub fn history_app(self) -> &'a str {
        match self.declared_app().or_else(|| self.declared_name()) {
            Some(_) => self.app(),
            None => self.one_off_name().unwrap_or_else(|| self.app()),
        }
    }

    /// The name that a Job or Pod shares with its other runs, if its own is of one run only: it is
    /// generated, has a digit in it, or comes from an owner that makes Pods which run to an end.
    pub fn one_off_name(self) -> Option<&'a str> {
        let metadata = self.object.get("metadata");
        let has_digit = |name: &str| name.contains(|c: char| c.is_ascii_digit());
        let prefix = text(metadata.get("generateName"));
        let is_one_off = match (self.kind, self.controller()) {
            (WorkloadKind::Pod, Some(_)) => {
                text(self.pod_spec().get("restartPolicy")).is_some_and(|policy| policy != "Always")
            }
            (WorkloadKind::Job | WorkloadKind::Pod, _) => {
                prefix.is_some() || has_digit(super::name(self.object))
            }
            _ => false,
        };
        // An owner's prefix is its own name, which is of one run too.
        let prefix = prefix.filter(|prefix| !has_digit(prefix) && self.controller().is_none());
        let of_image = || {
            image::repository(self.each_image().next()?)
                .rsplit('/')
                .next()
        };
        is_one_off.then(|| {
            prefix
                .map(|prefix| prefix.trim_end_matches('-'))
                .or_else(of_image)
        })?
    }

    fn declared_app(self) -> Option<&'a str> {
        self.declared(APP_KEYS[0], APP_KEYS[1])
    }

    fn declared_name(self) -> Option<&'a str> {
        self.declared(APP_KEYS[2], APP_KEYS[3])
    }

    fn declared(self, key: &str, fallback: &str) -> Option<&'a str> {
        let on = |object: Value<'a>| {
            [key, fallback]
                .into_iter()
                .find_map(|key| annotation(object, key).or_else(|| label(object, key)))
        };
        on(self.template).or_else(|| on(self.object))
    }
}

fn key(kind: &str, name: &str) -> WorkloadRef {
    WorkloadRef {
        kind: kind.to_owned(),
        name: name.to_owned(),
    }
}
