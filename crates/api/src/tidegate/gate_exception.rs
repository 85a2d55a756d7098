//! GateException: workloads that a gate leaves alone.

use jiff::Timestamp;
use kube::CustomResource;
use serde::{Deserialize, Serialize};

use crate::names;
use crate::shape::{Invalid, Shape, Warnings, not_blank, require};

const MAX_ENTRIES: usize = 500;

#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[cfg_attr(not(test), kube(schema = "disabled"))]
#[kube(
    group = "tidegate.io",
    version = "v1alpha1",
    kind = "GateException",
    shortname = "gex",
    category = "tidegate",
    namespaced,
    derive = "PartialEq",
    doc = "Spares workloads from gates. In a policy namespace it is for org gates, and elsewhere for that namespace's own.",
    printcolumn = r#"{"name":"Gates","type":"string","jsonPath":".spec.gates"}"#,
    printcolumn = r#"{"name":"Namespaces","type":"string","jsonPath":".spec.namespaces"}"#,
    printcolumn = r#"{"name":"Workloads","type":"string","jsonPath":".spec.workloads"}"#,
    printcolumn = r#"{"name":"Expires","type":"string","jsonPath":".spec.expiresAt"}"#,
    printcolumn = r#"{"name":"By","type":"string","jsonPath":".metadata.annotations.tidegate\\.io/created-by"}"#,
    printcolumn = r#"{"name":"Reason","type":"string","jsonPath":".spec.reason"}"#
)]
#[serde(rename_all = "camelCase")]
pub struct GateExceptionSpec {
    /// The names of the gates.
    pub gates: Vec<String>,
    /// The namespaces that it spares. An entry may end in *. Every one that the gates cover when absent.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub namespaces: Vec<String>,
    /// The names of the objects that it spares, of any kind. An entry may end in *. All when absent.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub workloads: Vec<String>,
    /// Why they are spared. It is shown with each use.
    pub reason: String,
    /// The first instant at which it no longer counts. Never when absent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expires_at: Option<Timestamp>,
}

/// Whether `entry` is a name that `is_name` takes, or the start of one followed by `*`.
fn is_entry(entry: &str, is_name: fn(&str) -> bool) -> bool {
    match entry.strip_suffix('*') {
        Some(start) => is_name(&format!("{start}x")),
        None => is_name(entry),
    }
}

impl Shape for GateException {
    fn check(&self) -> Result<Warnings, Invalid> {
        let spec = &self.spec;
        not_blank(&spec.reason, "spec.reason")?;
        require(!spec.gates.is_empty(), "spec.gates", "must name a gate")?;
        let is_object = |name: &str| !name.is_empty() && !name.contains(['/', '*', '?', ',', ' ']);
        check_list(
            "gates",
            &spec.gates,
            "the name of a gate",
            names::is_dns_subdomain,
        )?;
        let what = "a namespace, or the start of one followed by *";
        check_list("namespaces", &spec.namespaces, what, |entry| {
            is_entry(entry, names::is_dns_label)
        })?;
        let what = "a bare name such as cart, or the start of one followed by *";
        check_list("workloads", &spec.workloads, what, |entry| {
            is_entry(entry, is_object)
        })?;
        Ok(Warnings::new())
    }
}

fn check_list(
    field: &str,
    entries: &[String],
    what: &str,
    is_valid: impl Fn(&str) -> bool,
) -> Result<(), Invalid> {
    let reason = format_args!("is over the limit of {MAX_ENTRIES} entries");
    require(
        entries.len() <= MAX_ENTRIES,
        &format!("spec.{field}"),
        reason,
    )?;
    entries.iter().enumerate().try_for_each(|(index, entry)| {
        let reason = format_args!("{entry:?} is not {what}");
        require(is_valid(entry), &format!("spec.{field}[{index}]"), reason)
    })
}
