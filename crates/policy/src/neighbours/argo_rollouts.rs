//! Argo Rollouts. Its controller's writes are not judged, so what it writes them from is.

use std::collections::HashMap;

use tidegate_cel::{Arena, Value};

use crate::release::{Release, Request, text};

pub const GROUP: &str = "argoproj.io";
/// Where it is installed by default, and the name of its account there.
pub const NAME: &str = "argo-rollouts";

/// What `kubectl argo rollouts abort`, `retry` and `promote` write in a Rollout's status.
pub const COMMAND_FIELDS: [&str; 5] = [
    "abort",
    "controllerPause",
    "currentStepIndex",
    "pauseConditions",
    "promoteFull",
];

/// An image's arguments are filled in only up to this length, which no real reference has.
const MAX_IMAGE_BYTES: usize = 512;

/// Whether the controller makes ReplicaSets or Jobs from this kind, though it is no workload.
pub fn holds_workloads(group: &str, kind: &str) -> bool {
    group == GROUP && matches!(kind, "Experiment" | "AnalysisRun" | "AnalysisTemplate")
}

/// A field of a Rollout's status that the write changes, and that only its controller should.
/// The webhook configuration does not send the writes of the controller or of an administrator.
pub(crate) fn forged_status<'a>(request: &Request<'a>) -> Option<&'a str> {
    if request.subresource != "status" || !request.is(GROUP, "Rollout") {
        return None;
    }
    let [new, old] = [request.object, request.old].map(|rollout| rollout.get("status"));
    (new.entries().iter().chain(old.entries()))
        .filter_map(|(field, _)| field.as_str())
        .find(|field| !COMMAND_FIELDS.contains(field) && new.get(field) != old.get(field))
}

/// The ReplicaSets and Jobs that the write adds to an Experiment or an analysis, or changes in it,
/// as if its sender created them.
pub(crate) fn held_workloads<'a>(request: &Request<'a>, arena: &'a Arena) -> Vec<Release<'a>> {
    if !holds_workloads(request.group, request.kind) {
        return Vec::new();
    }
    let stored: HashMap<_, _> = (entries(request.kind, request.old, arena).into_iter())
        .map(|entry| ((entry.name, entry.is_resolved), entry.spec))
        .collect();
    let (api_version, kind) = match request.kind {
        "Experiment" => ("apps/v1", "ReplicaSet"),
        _ => ("batch/v1", "Job"),
    };
    let creation = |entry: Entry<'a>| {
        let name = arena.alloc_str(&format!("{}-{}", request.name, entry.name));
        let inherited = |map| (map, request.object.at(&["metadata", map]));
        let metadata = [
            ("name", Value::Str(name)),
            ("namespace", Value::Str(request.namespace)),
            inherited("labels"),
            inherited("annotations"),
        ];
        let metadata = metadata.into_iter().filter(|(_, value)| !value.is_null());
        let object = [
            ("apiVersion", Value::Str(api_version)),
            ("kind", Value::Str(kind)),
            ("metadata", Value::object(arena, metadata)),
            ("spec", entry.spec),
        ];
        let groups = request.groups.items().iter();
        let groups = groups.filter_map(|group| group.as_str());
        let object = Value::object(arena, object);
        Request::imagine(arena, object, Value::Null, request.user, groups).ok()
    };
    (entries(request.kind, request.object, arena).into_iter())
        .filter(|entry| stored.get(&(entry.name, entry.is_resolved)) != Some(&entry.spec))
        .filter_map(creation)
        .map(Release::new)
        .collect()
}

/// One of an Experiment's templates, or of an analysis's Job metrics.
struct Entry<'a> {
    name: &'a str,
    /// The spec of its ReplicaSet or Job.
    spec: Value<'a>,
    /// Whether arguments were filled into its images.
    is_resolved: bool,
}

fn entries<'a>(kind: &str, object: Value<'a>, arena: &'a Arena) -> Vec<Entry<'a>> {
    let list = |field| object.at(&["spec", field]).items().iter().copied();
    let entry = |item: Value<'a>, spec, is_resolved| Entry {
        name: text(item.get("name")).unwrap_or_default(),
        spec,
        is_resolved,
    };
    if kind == "Experiment" {
        return Vec::from_iter(list("templates").map(|item| entry(item, item, false)));
    }
    let arguments = list("args")
        .filter_map(|argument| text(argument.get("name")).zip(argument.get("value").as_str()))
        .collect();
    let mut entries = Vec::new();
    for metric in list("metrics") {
        let written = metric.at(&["provider", "job", "spec"]);
        if written.is_null() {
            continue;
        }
        let resolved = with_arguments(written, &arguments, arena);
        // A template's values are only defaults, which a Rollout may replace.
        if resolved == written || kind == "AnalysisTemplate" {
            entries.push(entry(metric, written, false));
        }
        if resolved != written {
            entries.push(entry(metric, resolved, true));
        }
    }
    entries
}

/// `value` with the arguments filled into each `image` below it.
fn with_arguments<'a>(
    value: Value<'a>,
    arguments: &HashMap<&str, &str>,
    arena: &'a Arena,
) -> Value<'a> {
    let field = |&(key, value): &(Value<'a>, Value<'a>)| match (key.as_str()?, value) {
        ("image", Value::Str(image)) => {
            let filled = fill(image, arguments).map(|image| &*arena.alloc_str(&image));
            Some(("image", Value::Str(filled.unwrap_or(image))))
        }
        (key, _) => Some((key, with_arguments(value, arguments, arena))),
    };
    match value {
        Value::Map(fields) => Value::object(arena, Vec::from_iter(fields.iter().filter_map(field))),
        Value::List(items) => {
            let items = items.iter();
            let items = items.map(|item| with_arguments(*item, arguments, arena));
            Value::list(arena, Vec::from_iter(items))
        }
        _ => value,
    }
}

/// Replaces each `{{args.NAME}}`. `None` if one has no value here.
fn fill(image: &str, arguments: &HashMap<&str, &str>) -> Option<String> {
    let mut pieces = image.split("{{");
    let mut filled = pieces.next()?.to_owned();
    for piece in pieces {
        let (placeholder, rest) = piece.split_once("}}")?;
        let value = arguments.get(placeholder.trim().strip_prefix("args.")?)?;
        if filled.len() + value.len() > MAX_IMAGE_BYTES {
            return None;
        }
        filled.extend([*value, rest]);
    }
    Some(filled)
}
