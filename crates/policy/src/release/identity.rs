//! A workload's app, name and version, by Keptn's keys and precedence.

use tidegate_cel::Value;

use super::{Workload, annotation, image, label, text};

impl<'a> Workload<'a> {
    pub fn app(self) -> &'a str {
        self.declared("keptn.sh/app", "app.kubernetes.io/part-of")
            .unwrap_or_else(|| self.name())
    }

    /// The declared workload name, else the object's.
    pub fn name(self) -> &'a str {
        self.declared("keptn.sh/workload", "app.kubernetes.io/name")
            .unwrap_or_else(|| super::name(self.object))
    }

    /// The declared version, else the first container's tag or short digest.
    pub fn version(self) -> &'a str {
        self.declared("keptn.sh/version", "app.kubernetes.io/version")
            .or_else(|| text(self.containers().next()?.get("image")).map(image::version))
            .unwrap_or_default()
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
