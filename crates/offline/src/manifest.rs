//! An object from a file, and the write that the API server would make of it.

use std::fmt;
use std::sync::Arc;

use jiff::Timestamp;
use serde_json::{Value as Json, json};

use super::decode::decode;
use super::kinds::group_of;
use super::scope::Scopes;
use super::zero_values;
use tidegate_api::documents::Document;
use tidegate_api::{Invalid, require};
use tidegate_policy::release::WorkloadKind;

/// Stand-ins for what the API server makes up.
const UID: &str = "00000000-0000-0000-0000-000000000000";
const GENERATED_SUFFIX: &str = "xxxxx";

/// Which object a manifest is for.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Identity {
    pub group: String,
    pub kind: String,
    /// Empty for a cluster-scoped object.
    pub namespace: String,
    pub name: String,
}

impl Identity {
    pub fn workload_kind(&self) -> Option<WorkloadKind> {
        WorkloadKind::of(&self.group, &self.kind)
    }

    pub fn is(&self, group: &str, kind: &str) -> bool {
        self.group == group && self.kind == kind
    }
}

impl fmt::Display for Identity {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.namespace.as_str() {
            "" => write!(out, "{} {}", self.kind, self.name),
            namespace => write!(out, "{} {namespace}/{}", self.kind, self.name),
        }
    }
}

/// Where a manifest was found.
#[derive(Clone, Debug)]
pub struct Origin {
    pub source: Arc<str>,
    /// From 1, or 0 when the source is no file.
    pub line: u64,
}

impl fmt::Display for Origin {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            0 => out.write_str(&self.source),
            line => write!(out, "{}:{line}", self.source),
        }
    }
}

/// An object that the cluster would reject whatever its gates say.
#[derive(Debug, thiserror::Error)]
#[error("{location}: {reason}")]
pub struct ObjectError {
    location: String,
    reason: String,
}

#[derive(Clone)]
pub struct Manifest {
    pub identity: Identity,
    pub origin: Origin,
    pub object: Json,
}

impl Manifest {
    /// Identifies a document. A namespaced object that names no namespace gets `namespace`.
    pub fn new(document: Document, namespace: &str, scopes: &Scopes) -> Result<Self, ObjectError> {
        let Document {
            source,
            line,
            mut object,
        } = document;
        let origin = Origin { source, line };
        let identity = identify(&object, namespace, scopes).map_err(|invalid| ObjectError {
            location: origin.to_string(),
            reason: invalid.to_string(),
        })?;
        let namespace = Some(&identity.namespace).filter(|namespace| !namespace.is_empty());
        let placed = json!({"metadata": {"name": identity.name, "namespace": namespace}});
        json_patch::merge(&mut object, &placed);
        Ok(Self {
            identity,
            origin,
            object,
        })
    }

    /// Its file, line and identity, for the start of a message.
    pub fn location(&self) -> String {
        format!("{}: {}", self.origin, self.identity)
    }

    pub fn error(&self, reason: impl ToString) -> ObjectError {
        ObjectError {
            location: self.location(),
            reason: reason.to_string(),
        }
    }

    /// Makes this the old object of an update. It may come from a newer cluster,
    /// so its unknown fields pass.
    pub(super) fn into_stored(mut self, now: Timestamp) -> Result<Json, ObjectError> {
        let mut fresh = json!({"metadata": created(now)});
        self.object["metadata"]
            .as_object_mut()
            .into_iter()
            .for_each(|metadata| metadata.retain(|_, value| !value.is_null()));
        json_patch::merge(&mut fresh, &self.object);
        self.object = fresh;
        decode(&mut self.object).map_err(|invalid| self.error(invalid))?;
        Ok(self.object)
    }

    /// Makes this, which has what it keeps of `old`, the object that admission is shown. Gives the
    /// old one and the unknown fields.
    pub(super) fn prepare_for_admission(
        &mut self,
        old: Option<Self>,
        now: Timestamp,
    ) -> Result<(Option<Json>, Vec<Invalid>), ObjectError> {
        let old = old.map(|old| old.into_stored(now)).transpose()?;
        let system = match &old {
            Some(old) => &old["metadata"],
            None => &created(now),
        };
        for field in [
            "uid",
            "creationTimestamp",
            "generation",
            "resourceVersion",
            "deletionTimestamp",
        ] {
            self.object["metadata"][field] = system[field].clone();
        }
        let unknown = decode(&mut self.object).map_err(|invalid| self.error(invalid))?;
        let Identity { group, kind, .. } = &self.identity;
        if self.identity.is("", "Namespace") {
            let metadata = &mut self.object["metadata"];
            metadata["labels"][tidegate_api::selector::NAMESPACE_NAME] = metadata["name"].clone();
        }
        let blank = zero_values::new_status(group, kind);
        if let Some(blank) = blank.or(self.identity.workload_kind().map(|_| json!({}))) {
            let status = old.as_ref().and_then(|old| old.get("status"));
            self.object["status"] = status.cloned().unwrap_or(blank);
        }
        if let Some(kind) = self.identity.workload_kind() {
            // A misspelt field explains a missing one.
            let likely_cause = |invalid| unknown.first().cloned().unwrap_or(invalid);
            has_containers(kind, &self.object)
                .map_err(|invalid| self.error(likely_cause(invalid)))?;
        }
        Ok((old, unknown))
    }
}

fn created(now: Timestamp) -> Json {
    json!({"uid": UID, "creationTimestamp": format!("{now:.0}"), "generation": 1})
}

fn identify(object: &Json, namespace: &str, scopes: &Scopes) -> Result<Identity, Invalid> {
    require(object.is_object(), "document", "is not a Kubernetes object")?;
    let text = |value: &'_ Json, field: &str| match value {
        Json::Null => Ok(None),
        Json::String(text) => Ok(Some(text.clone()).filter(|text| !text.is_empty())),
        _ => Err(Invalid::new(field, "must be text; put it in quotes")),
    };
    let missing = |field| Invalid::new(field, "is required");
    let kind = text(&object["kind"], "kind")?.ok_or_else(|| missing("kind"))?;
    let api_version =
        text(&object["apiVersion"], "apiVersion")?.ok_or_else(|| missing("apiVersion"))?;
    let group = group_of(&api_version);
    let advice = "this is Kustomize's input; run kustomize build, and check its output with -f -";
    require(group != "kustomize.config.k8s.io", "kind", advice)?;
    let metadata = &object["metadata"];
    let prefix = text(&metadata["generateName"], "metadata.generateName")?;
    let name = text(&metadata["name"], "metadata.name")?
        .or(prefix.map(|prefix| prefix + GENERATED_SUFFIX));
    Ok(Identity {
        group: group.to_owned(),
        name: name.ok_or_else(|| missing("metadata.name"))?,
        namespace: match text(&metadata["namespace"], "metadata.namespace")? {
            _ if scopes.is_cluster_scoped(group, &kind) => String::new(),
            own => own.unwrap_or_else(|| namespace.to_owned()),
        },
        kind,
    })
}

/// Requires containers with a name and an image. Every rule about containers would otherwise pass
/// a truncated file.
fn has_containers(kind: WorkloadKind, object: &Json) -> Result<(), Invalid> {
    if kind == WorkloadKind::Rollout && object["spec"]["workloadRef"].is_object() {
        return Ok(());
    }
    let path = [kind.template_path(), &["spec", "containers"]].concat();
    let containers = path
        .iter()
        .fold(object, |parent, step| &parent[step])
        .as_array();
    let field = path.join(".");
    require(
        containers.is_some_and(|containers| !containers.is_empty()),
        &field,
        "is required",
    )?;
    for (index, container) in containers.into_iter().flatten().enumerate() {
        for key in ["name", "image"] {
            if container[key].as_str().is_none_or(str::is_empty) {
                return Err(Invalid::new(
                    format!("{field}[{index}].{key}"),
                    "is required",
                ));
            }
        }
    }
    Ok(())
}
