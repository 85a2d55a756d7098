//! How a Bundle's files are rendered and applied, and how a target changes that.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};

use crate::defaults::is_default;
use crate::shape::{Invalid, ignored, require};
use crate::{names, selector};

pub const MAX_RELEASE_NAME: usize = 53;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Options {
    /// The namespace of objects that name none.
    #[serde(default, skip_serializing_if = "is_default")]
    pub default_namespace: String,
    /// The namespace of every object, whichever it names. A cluster-scoped object is then an error.
    #[serde(default, skip_serializing_if = "is_default")]
    pub namespace: String,
    /// The ServiceAccount on the target cluster whose rights are used.
    #[serde(default, skip_serializing_if = "is_default")]
    pub service_account: String,
    /// Settings for Helm.
    #[serde(default, skip_serializing_if = "is_default")]
    pub helm: HelmOptions,
    /// Settings for Kustomize.
    #[serde(default, skip_serializing_if = "is_default")]
    pub kustomize: KustomizeOptions,
    /// Settings for plain manifests.
    #[serde(default, skip_serializing_if = "is_default")]
    pub yaml: YamlOptions,
    /// What does not count as drift.
    #[serde(default, skip_serializing_if = "is_default")]
    pub diff: DiffOptions,
    /// What does not count against readiness.
    #[serde(default, skip_serializing_if = "is_default")]
    pub ignore: IgnoreOptions,
    /// Whether drift is undone, and how.
    #[serde(default, skip_serializing_if = "is_default")]
    pub correct_drift: Option<CorrectDrift>,
    /// Leave the objects in place when the deployment is removed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub keep_resources: bool,
    /// Delete the namespace too when the deployment is removed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub delete_namespace: bool,
    /// Delete CustomResourceDefinitions like any other object, and with them all of their kind.
    #[serde(
        rename = "deleteCRDResources",
        default,
        skip_serializing_if = "is_default"
    )]
    pub delete_crd_resources: bool,
    /// Labels to put on the deployment's namespace.
    #[serde(default, skip_serializing_if = "is_default")]
    pub namespace_labels: BTreeMap<String, String>,
    /// Annotations to put on the deployment's namespace.
    #[serde(default, skip_serializing_if = "is_default")]
    pub namespace_annotations: BTreeMap<String, String>,
    /// Deploy only if the namespace exists on the cluster, with these labels.
    #[serde(default, skip_serializing_if = "is_default")]
    #[cfg_attr(test, schemars(schema_with = "crate::schema::label_selector"))]
    pub allowed_target_namespace_selector: Option<LabelSelector>,
    /// Raise it to deploy again without any other change.
    #[serde(default, skip_serializing_if = "is_default")]
    pub force_sync_generation: i64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct HelmOptions {
    /// A folder, a name in repo, or the URL of an archive.
    #[serde(default, skip_serializing_if = "is_default")]
    pub chart: String,
    /// A chart repository, or an oci:// reference.
    #[serde(default, skip_serializing_if = "is_default")]
    pub repo: String,
    /// The chart's version, or a range of versions.
    #[serde(default, skip_serializing_if = "is_default")]
    pub version: String,
    /// The release's name. The Bundle's when absent.
    #[serde(default, skip_serializing_if = "is_default")]
    pub release_name: String,
    /// How long each hook may take, and the wait of atomic or waitForJobs.
    #[serde(default, skip_serializing_if = "is_default")]
    pub timeout_seconds: i64,
    /// The chart's values. Text in them may hold ${ } templates.
    #[serde(default, skip_serializing_if = "is_default")]
    #[cfg_attr(test, schemars(schema_with = "crate::schema::free_map"))]
    pub values: Map<String, Value>,
    /// Files of values, which win over values.
    #[serde(default, skip_serializing_if = "is_default")]
    pub values_files: Vec<String>,
    /// Templates whose results are read as YAML. They win over values and valuesFiles.
    #[serde(default, skip_serializing_if = "is_default")]
    pub template_values: BTreeMap<String, String>,
    /// Values kept on the target cluster. They win over all others.
    #[serde(default, skip_serializing_if = "is_default")]
    pub values_from: Vec<ValuesFrom>,
    /// Replace an object that cannot be updated.
    #[serde(default, skip_serializing_if = "is_default")]
    pub force: bool,
    /// Wait until the objects are ready, and undo a release that fails.
    #[serde(default, skip_serializing_if = "is_default")]
    pub atomic: bool,
    /// Take over objects that exist already.
    #[serde(default, skip_serializing_if = "is_default")]
    pub take_ownership: bool,
    /// Wait for the chart's Jobs before its post hooks, and with atomic.
    #[serde(default, skip_serializing_if = "is_default")]
    pub wait_for_jobs: bool,
    /// The most earlier deployments that are kept as rollback targets. There are never more than 3.
    #[serde(default, skip_serializing_if = "is_default")]
    pub max_history: i64,
    /// Leave ${ } in values as it is.
    #[serde(default, skip_serializing_if = "is_default")]
    pub disable_pre_process: bool,
    /// Keep templates from looking up host names, which they never may.
    #[serde(rename = "disableDNS", default, skip_serializing_if = "is_default")]
    pub disable_dns: bool,
    /// Do not check values against the chart's schema.
    #[serde(default, skip_serializing_if = "is_default")]
    pub skip_schema_validation: bool,
    /// Do not fetch the chart's dependencies.
    #[serde(default, skip_serializing_if = "is_default")]
    pub disable_dependency_update: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct ValuesFrom {
    /// A key of a ConfigMap.
    #[serde(default, skip_serializing_if = "is_default")]
    pub config_map_key_ref: Option<KeyRef>,
    /// A key of a Secret.
    #[serde(default, skip_serializing_if = "is_default")]
    pub secret_key_ref: Option<KeyRef>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct KeyRef {
    /// The object's name.
    pub name: String,
    /// Its namespace. The deployment's when absent.
    #[serde(default, skip_serializing_if = "is_default")]
    pub namespace: String,
    /// The key. values.yaml when absent.
    #[serde(default, skip_serializing_if = "is_default")]
    pub key: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct KustomizeOptions {
    /// The folder with the kustomization, within the Bundle.
    #[serde(default, skip_serializing_if = "is_default")]
    pub dir: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct YamlOptions {
    /// Folders under overlays/ to lay over the manifests, in order.
    #[serde(default, skip_serializing_if = "is_default")]
    pub overlays: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct DiffOptions {
    /// Edits made to objects before they are compared.
    #[serde(default, skip_serializing_if = "is_default")]
    pub compare_patches: Vec<ComparePatch>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct ComparePatch {
    /// The objects' API version.
    #[serde(default, skip_serializing_if = "is_default")]
    pub api_version: String,
    /// Their kind.
    #[serde(default, skip_serializing_if = "is_default")]
    pub kind: String,
    /// Their namespace.
    #[serde(default, skip_serializing_if = "is_default")]
    pub namespace: String,
    /// Their name, or a regular expression for it. All names when absent.
    #[serde(default, skip_serializing_if = "is_default")]
    pub name: String,
    /// Fields to leave out of the comparison.
    #[serde(default, skip_serializing_if = "is_default")]
    pub json_pointers: Vec<String>,
    /// JSON Patch operations. The operation ignore leaves out the whole object.
    #[serde(default, skip_serializing_if = "is_default")]
    pub operations: Vec<Operation>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Operation {
    /// What to do, such as remove or ignore.
    #[serde(default, skip_serializing_if = "is_default")]
    pub op: String,
    /// A JSON pointer to the field.
    #[serde(default, skip_serializing_if = "is_default")]
    pub path: String,
    /// The value, for an operation that takes one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub value: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct IgnoreOptions {
    /// A condition that has every field of one entry is passed over.
    #[serde(default, skip_serializing_if = "is_default")]
    pub conditions: Vec<BTreeMap<String, String>>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct CorrectDrift {
    /// Undo changes made on the cluster.
    #[serde(default, skip_serializing_if = "is_default")]
    pub enabled: bool,
    /// Replace an object when an update cannot undo the change.
    #[serde(default, skip_serializing_if = "is_default")]
    pub force: bool,
    /// Not supported: no Helm release is recorded.
    #[serde(default, skip_serializing_if = "is_default")]
    pub keep_fail_history: bool,
}

impl Options {
    /// Lays a target's options over these. Its `ignore`, `deleteNamespace`, `deleteCRDResources`
    /// and `allowedTargetNamespaceSelector` do not count.
    pub fn merge(&mut self, target: &Self) {
        override_if_set(&mut self.default_namespace, &target.default_namespace);
        override_if_set(&mut self.namespace, &target.namespace);
        override_if_set(&mut self.service_account, &target.service_account);
        override_if_set(&mut self.kustomize.dir, &target.kustomize.dir);
        override_if_set(&mut self.correct_drift, &target.correct_drift);
        override_if_set(&mut self.keep_resources, &target.keep_resources);
        override_if_set(
            &mut self.force_sync_generation,
            &target.force_sync_generation,
        );
        self.helm.merge(&target.helm);
        self.yaml.overlays.extend_from_slice(&target.yaml.overlays);
        (self.namespace_labels).extend(target.namespace_labels.clone());
        (self.namespace_annotations).extend(target.namespace_annotations.clone());
        for patch in &target.diff.compare_patches {
            upsert(&mut self.diff.compare_patches, patch, |existing| {
                existing.subject() == patch.subject()
            });
        }
    }

    /// Whether rendering takes values that only the cluster's agent can read.
    pub fn has_cluster_values(&self) -> bool {
        !self.helm.values_from.is_empty()
    }

    /// Whether any of those values are in a Secret.
    pub fn has_secret_values(&self) -> bool {
        (self.helm.values_from.iter()).any(|source| source.secret_key_ref.is_some())
    }

    /// The ID of a Content deployed with these options. Options that only concern drift are left out.
    pub fn deployment_id(&self, content_name: &str) -> String {
        let deployed = json!(Self {
            diff: DiffOptions::default(),
            correct_drift: None,
            ..self.clone()
        });
        let sum = hex::encode(Sha256::digest(deployed.to_string()));
        format!("{content_name}:{sum}")
    }

    /// `at` is the path of the object that holds the options, such as `spec`.
    pub fn check(&self, at: &str) -> Result<(), Invalid> {
        let named = |field: &str, name: &str, is_valid: fn(&str) -> bool| {
            let reason = format_args!("{name:?} is not a valid name");
            require(
                name.is_empty() || is_valid(name),
                &format!("{at}.{field}"),
                reason,
            )
        };
        named(
            "defaultNamespace",
            &self.default_namespace,
            names::is_dns_label,
        )?;
        named("namespace", &self.namespace, names::is_dns_label)?;
        named(
            "serviceAccount",
            &self.service_account,
            names::is_dns_subdomain,
        )?;
        named("helm.releaseName", &self.helm.release_name, |name| {
            name.len() <= MAX_RELEASE_NAME && names::is_dns_subdomain(name)
        })?;
        let allowed = self.allowed_target_namespace_selector.as_ref();
        selector::check(allowed, &format!("{at}.allowedTargetNamespaceSelector"))?;
        for (index, source) in self.helm.values_from.iter().enumerate() {
            require(
                source.config_map_key_ref.is_some() || source.secret_key_ref.is_some(),
                &format!("{at}.helm.valuesFrom[{index}]"),
                "needs configMapKeyRef or secretKeyRef",
            )?;
        }
        Ok(())
    }

    pub(super) fn ignored_fields(&self, at: &str) -> Vec<Invalid> {
        let why = " outside a fleet.yaml; use helm.values";
        let table = [(!self.helm.values_files.is_empty(), "helm.valuesFiles", why)];
        let mut fields = ignored(at, &table);
        fields.extend((self.correct_drift.iter()).flat_map(|drift| drift.ignored_fields(at)));
        for (index, patch) in self.diff.compare_patches.iter().enumerate() {
            for (number, operation) in patch.operations.iter().enumerate() {
                let is_known = ["add", "remove", "replace", "ignore"].contains(&&*operation.op);
                let field = format!("diff.comparePatches[{index}].operations[{number}].op");
                let why = " unless it is add, remove, replace or ignore";
                fields.extend(ignored(at, &[(!is_known, &field, why)]));
            }
        }
        fields
    }
}

impl CorrectDrift {
    pub(super) fn ignored_fields(&self, at: &str) -> Vec<Invalid> {
        let (field, why) = (
            "correctDrift.keepFailHistory",
            ": no Helm release is recorded",
        );
        ignored(at, &[(self.keep_fail_history, field, why)])
    }
}

impl HelmOptions {
    fn merge(&mut self, target: &Self) {
        override_if_set(&mut self.chart, &target.chart);
        override_if_set(&mut self.repo, &target.repo);
        override_if_set(&mut self.version, &target.version);
        override_if_set(&mut self.release_name, &target.release_name);
        override_if_set(&mut self.timeout_seconds, &target.timeout_seconds);
        override_if_set(&mut self.max_history, &target.max_history);
        self.force |= target.force;
        self.atomic |= target.atomic;
        self.take_ownership |= target.take_ownership;
        self.wait_for_jobs |= target.wait_for_jobs;
        self.disable_pre_process |= target.disable_pre_process;
        self.disable_dns |= target.disable_dns;
        self.skip_schema_validation |= target.skip_schema_validation;
        self.disable_dependency_update |= target.disable_dependency_update;
        merge_values(&mut self.values, &target.values);
        self.template_values.extend(target.template_values.clone());
        for source in &target.values_from {
            upsert(&mut self.values_from, source, |existing| existing == source);
        }
    }
}

impl ComparePatch {
    fn subject(&self) -> [&str; 4] {
        [&self.api_version, &self.kind, &self.namespace, &self.name].map(String::as_str)
    }
}

/// Merges maps at every depth. Anything else replaces what it meets, a null included, since Helm
/// reads a null as "drop the chart's default".
pub fn merge_values(base: &mut Map<String, Value>, over: &Map<String, Value>) {
    for (key, value) in over {
        match (base.get_mut(key), value) {
            (Some(Value::Object(base)), Value::Object(over)) => merge_values(base, over),
            _ => drop(base.insert(key.clone(), value.clone())),
        }
    }
}

fn override_if_set<T: Clone + Default + PartialEq>(base: &mut T, over: &T) {
    if !is_default(over) {
        base.clone_from(over);
    }
}

/// Replaces the entry that `is_same` picks with `item`, or appends `item`.
fn upsert<T: Clone>(list: &mut Vec<T>, item: &T, is_same: impl Fn(&T) -> bool) {
    match list.iter().position(is_same) {
        Some(index) => list[index] = item.clone(),
        None => list.push(item.clone()),
    }
}
