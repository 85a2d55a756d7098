//! The Reports of openreports.io, a format that several policy tools share.
//!
//! The types hold the fields that we write. The definitions allow every field, since other
//! tools may store their own Reports under them.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kube::core::{ApiResource, GroupVersionKind};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub const GROUP: &str = "openreports.io";
const VERSION: &str = "v1alpha1";

/// The name of our Report in each namespace, and the source of its results.
pub const NAME: &str = "tidegate";
/// The label that tells our Reports from other tools', and a selector of it.
pub const MANAGED_BY: &str = "app.kubernetes.io/managed-by";
pub const SELECTOR: &str = "app.kubernetes.io/managed-by=tidegate";
/// The annotation of a Report that was cut: how many results it leaves out.
pub const OMITTED: &str = "tidegate.io/omitted";

pub const DEFINITIONS: [&str; 2] = ["reports.openreports.io", "clusterreports.openreports.io"];

pub fn resource() -> ApiResource {
    ApiResource::from_gvk(&GroupVersionKind::gvk(GROUP, VERSION, "Report"))
}

#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Report {
    pub api_version: String,
    pub kind: String,
    pub metadata: ObjectMeta,
    pub source: String,
    pub configuration: Value,
    pub summary: Summary,
    pub results: Vec<Finding>,
}

fn is_zero(count: &usize) -> bool {
    *count == 0
}

/// Counts the results that were left out too.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Summary {
    pub fail: usize,
    pub error: usize,
    /// Those that a GateException spares.
    #[serde(skip_serializing_if = "is_zero")]
    pub skip: usize,
}

/// One rule that one workload breaks.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Finding {
    pub source: String,
    /// The gate's name.
    pub policy: String,
    /// The gate's scope.
    pub category: String,
    pub severity: String,
    pub result: String,
    pub scored: bool,
    pub message: String,
    /// When it was first found.
    pub timestamp: Instant,
    pub resources: Vec<Subject>,
    pub properties: Properties,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Instant {
    pub seconds: i64,
    pub nanos: i32,
}

#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Subject {
    pub namespace: String,
    pub kind: String,
    pub name: String,
    pub api_version: String,
    pub uid: String,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Properties {
    pub gate_namespace: String,
    pub mode: String,
    pub environment: String,
    pub app: String,
}

/// The CRDs named in [`DEFINITIONS`]. We write no ClusterReport, but Policy Reporter does not
/// start until it can watch both kinds.
pub fn definitions() -> [Value; 2] {
    [
        definition(DEFINITIONS[0], "Report", "reps", "Namespaced"),
        definition(DEFINITIONS[1], "ClusterReport", "creps", "Cluster"),
    ]
}

fn definition(name: &str, kind: &str, short_name: &str, scope: &str) -> Value {
    let column = |name: &str, type_: &str, path: &str, priority: u8| json!({"name": name, "type": type_, "jsonPath": path, "priority": priority});
    let mut columns = vec![
        column("Kind", "string", ".scope.kind", 1),
        column("Name", "string", ".scope.name", 1),
    ];
    columns.extend(["Pass", "Fail", "Warn", "Error", "Skip"].map(|name| {
        column(
            name,
            "integer",
            &format!(".summary.{}", name.to_lowercase()),
            0,
        )
    }));
    columns.push(column("Age", "date", ".metadata.creationTimestamp", 0));
    let plural = format!("{}s", kind.to_lowercase());
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": name},
        "spec": {
            "group": GROUP,
            "scope": scope,
            "names": {"kind": kind, "plural": plural, "shortNames": [short_name]},
            "versions": [{
                "name": VERSION,
                "served": true,
                "storage": true,
                "additionalPrinterColumns": columns,
                "schema": {"openAPIV3Schema": schema()},
            }],
        },
    })
}

fn schema() -> Value {
    let count = |about| field("integer", about);
    let limits = json!({
        "maxResults": count("The most results that the report lists."),
        "statusFilter": list("The outcomes that the report lists.", outcome()),
    });
    let mut configuration = object(
        "What the writer leaves out.",
        json!({"limits": object("The bounds on the list of results.", limits)}),
    );
    configuration["required"] = json!(["limits"]);
    let summary = json!({
        "pass": count("Checks that were met."),
        "fail": count("Checks that were broken."),
        "warn": count("Checks that were broken, but do not count against the subject."),
        "error": count("Checks that gave no answer."),
        "skip": count("Checks that were not made."),
    });
    object(
        "What a policy tool found when it checked some objects.",
        json!({
            "apiVersion": {"type": "string"},
            "kind": {"type": "string"},
            "metadata": {"type": "object"},
            "source": field("string", "The tool that wrote the report."),
            "scope": reference("The object that every result is about, if there is just one."),
            "scopeSelector": selector("The objects that the results are about, in place of scope."),
            "configuration": configuration,
            "summary": object("How many checks had each outcome.", summary),
            "results": list("One entry for each check.", result()),
        }),
    )
}

fn result() -> Value {
    let text = |about| field("string", about);
    let mut timestamp = object(
        "When the outcome was found, counted from the Unix epoch.",
        json!({
            "seconds": {"type": "integer", "format": "int64"},
            "nanos": {"type": "integer", "format": "int32"},
        }),
    );
    timestamp["required"] = json!(["nanos", "seconds"]);
    let mut severity = text("How much a breach matters.");
    severity["enum"] = json!(["critical", "high", "low", "medium", "info"]);
    let mut properties = field("object", "Whatever else the tool has to say.");
    properties["additionalProperties"] = json!({"type": "string"});
    let mut result = object(
        "The outcome of one check.",
        json!({
            "source": text("The tool that made the check, where it is not the report's."),
            "policy": text("The policy that was checked."),
            "rule": text("The part of the policy that was checked."),
            "category": text("A heading to group policies under."),
            "severity": severity,
            "timestamp": timestamp,
            "result": outcome(),
            "scored": field("boolean", "Whether the outcome counts against the subject."),
            "resources": list("What was checked.", reference("A checked object.")),
            "resourceSelector": selector("What was checked, in place of resources."),
            "message": text("The outcome in words."),
            "properties": properties,
        }),
    );
    result["required"] = json!(["policy"]);
    result
}

fn outcome() -> Value {
    let mut outcome = field("string", "How a check ended.");
    outcome["enum"] = json!(["pass", "fail", "warn", "error", "skip"]);
    outcome
}

fn reference(about: &str) -> Value {
    let names = "apiVersion fieldPath kind name namespace resourceVersion uid".split(' ');
    let fields = names.map(|name| (name, json!({"type": "string"})));
    let mut reference = object(about, fields.collect());
    reference["x-kubernetes-map-type"] = "atomic".into();
    reference
}

fn selector(about: &str) -> Value {
    let mut selector = crate::selector::schema();
    selector["description"] = about.into();
    selector
}

fn field(type_: &str, about: &str) -> Value {
    json!({"type": type_, "description": about})
}

fn object(about: &str, fields: Value) -> Value {
    json!({"type": "object", "description": about, "properties": fields})
}

fn list(about: &str, items: Value) -> Value {
    json!({"type": "array", "description": about, "items": items})
}
