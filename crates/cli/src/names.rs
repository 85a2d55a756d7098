//! What users type to name an object, a namespace or an instant.

use jiff::Timestamp;
use kube::core::{ApiResource, GroupVersionKind};

use tidegate_api::{kardinal, names};
use tidegate_policy::release::WorkloadKind;

/// A flag's value that cannot be parsed. It holds advice on what to write.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct InvalidValue(pub &'static str);

/// kubectl's short names.
const SHORT_NAMES: [(&str, &str); 12] = [
    ("bnd", "bundle"),
    ("cj", "cronjob"),
    ("cm", "configmap"),
    ("deploy", "deployment"),
    ("ds", "daemonset"),
    ("helm", "helmrelease"),
    ("release", "helmrelease"),
    ("po", "pod"),
    ("rc", "replicationcontroller"),
    ("ro", "rollout"),
    ("rs", "replicaset"),
    ("sts", "statefulset"),
];

/// `KIND/NAME` as kubectl takes it, or a name alone.
#[derive(Clone)]
pub struct ObjectName {
    /// In lower case, without a group. Empty for any kind.
    kind: String,
    pub name: String,
}

impl ObjectName {
    pub fn parse(text: &str) -> Result<Self, InvalidValue> {
        let (kind, name) = text.split_once('/').unwrap_or(("", text));
        if name.is_empty() || name.contains(['/', '?', '#', '%']) {
            return Err(InvalidValue("write KIND/NAME, such as deployment/cart"));
        }
        let kind = kind.split('.').next().unwrap_or(kind).to_lowercase();
        let long = SHORT_NAMES.iter().find(|(short, _)| *short == kind);
        Ok(Self {
            kind: long.map_or(kind, |(_, long)| (*long).to_owned()),
            name: name.to_owned(),
        })
    }

    pub fn matches(&self, kind: &str, name: &str) -> bool {
        self.name == name && (self.kind.is_empty() || self.is_a(kind))
    }

    /// The workload kind or Bundle that it names.
    pub fn resource(&self) -> Option<ApiResource> {
        let workloads = WorkloadKind::ALL.map(|kind| (kind.group(), kind.name()));
        let mut kinds = workloads.into_iter().chain([(kardinal::GROUP, "Bundle")]);
        let (group, kind) = kinds.find(|(_, kind)| self.is_a(kind))?;
        let version = if group.contains('.') {
            "v1alpha1"
        } else {
            "v1"
        };
        Some(ApiResource::from_gvk(&GroupVersionKind::gvk(
            group, version, kind,
        )))
    }

    fn is_a(&self, kind: &str) -> bool {
        let plural = || ApiResource::from_gvk(&GroupVersionKind::gvk("", "", kind)).plural;
        self.kind.eq_ignore_ascii_case(kind) || self.kind == plural()
    }
}

pub fn dns_label(text: &str) -> Result<String, InvalidValue> {
    let advice = "use at most 63 lower-case letters, digits and inner hyphens";
    names::is_dns_label(text)
        .then(|| text.to_owned())
        .ok_or(InvalidValue(advice))
}

pub fn environment(text: &str) -> Result<String, InvalidValue> {
    let advice = "an environment's name is a label value, such as prod";
    names::is_label_value(text)
        .then(|| text.to_owned())
        .ok_or(InvalidValue(advice))
}

pub fn instant(text: &str) -> Result<Timestamp, InvalidValue> {
    text.parse().map_err(|_| {
        InvalidValue("write a date, a time and an offset, such as 2027-01-09T12:00:00Z")
    })
}
