//! A workload's template, seen as the Pod that Kubernetes would make of it.

use tidegate_cel::{Arena, Value};

use crate::release::{self, Request, Workload, WorkloadKind, defaults};

type Field<'a> = (&'a str, Value<'a>);

/// The taints that Kubernetes lets every Pod tolerate for a while.
const TOLERATED_TAINTS: [&str; 2] = [
    "node.kubernetes.io/not-ready",
    "node.kubernetes.io/unreachable",
];
const TOLERATION_SECONDS: i64 = 300;

/// The Pod of one write, for every rule on Pods that judges it.
#[derive(Clone, Copy)]
pub(crate) struct SharedPod<'a> {
    pub pod: Value<'a>,
    /// What it took from the arena. Each gate that reads it pays as if it had made it.
    pub bytes: usize,
}

impl<'a> SharedPod<'a> {
    pub(crate) fn of(workload: Workload<'a>, arena: &'a Arena) -> Self {
        let before = used_bytes(arena);
        let pod = pod(workload.kind, workload.object, arena);
        Self {
            pod,
            bytes: used_bytes(arena).saturating_sub(before),
        }
    }
}

pub(crate) fn used_bytes(arena: &Arena) -> usize {
    arena
        .allocated_bytes()
        .saturating_sub(arena.chunk_capacity())
}

/// The Pod of `object`, a workload of `kind`. Null if that has no template, or is itself null.
pub(crate) fn pod<'a>(kind: WorkloadKind, object: Value<'a>, arena: &'a Arena) -> Value<'a> {
    let workload = Workload::new(kind, object);
    if workload.pod_spec().is_null() {
        return Value::Null;
    }
    let fields = [
        ("apiVersion", Value::Str("v1")),
        ("kind", Value::Str("Pod")),
        ("metadata", metadata(workload, arena)),
        ("spec", spec(workload.pod_spec(), arena)),
        ("status", Value::Map(&[])),
    ];
    Value::object(arena, fields)
}

/// The AdmissionRequest, as if it wrote the Pod of its workload, or made that anew.
pub(crate) fn request<'a>(
    kind: WorkloadKind,
    request: &Request<'a>,
    is_new: bool,
    arena: &'a Arena,
) -> Value<'a> {
    let core_v1 = |key, name| {
        let fields = [("group", ""), ("version", "v1"), (key, name)];
        Value::object(arena, fields.map(|(key, text)| (key, Value::Str(text))))
    };
    let (pod_kind, resource) = (core_v1("kind", "Pod"), core_v1("resource", "pods"));
    let replaced = [
        ("kind", pod_kind),
        ("requestKind", pod_kind),
        ("resource", resource),
        ("requestResource", resource),
        ("object", pod(kind, request.object, arena)),
        (
            "oldObject",
            if is_new {
                Value::Null
            } else {
                pod(kind, request.old, arena)
            },
        ),
        (
            "operation",
            Value::Str(if is_new { "CREATE" } else { request.operation }),
        ),
    ];
    Value::object(arena, fields(request.raw).chain(replaced))
}

/// The template's labels and annotations, under the workload's name. The Pod has a controller, so a
/// rule against bare Pods passes it.
fn metadata<'a>(workload: Workload<'a>, arena: &'a Arena) -> Value<'a> {
    let own = workload.object.get("metadata");
    let name = Value::Str(release::name(workload.object));
    let (api_version, kind) = match workload.kind {
        WorkloadKind::Deployment | WorkloadKind::Rollout => (Value::Str("apps/v1"), "ReplicaSet"),
        WorkloadKind::CronJob => (Value::Str("batch/v1"), "Job"),
        kind => (workload.object.get("apiVersion"), kind.name()),
    };
    let owner = [
        ("apiVersion", api_version),
        ("controller", Value::Bool(true)),
        ("kind", Value::Str(kind)),
        ("name", name),
    ];
    let owners = Value::list(arena, [Value::object(arena, owner)]);
    let prefix = arena.alloc_str(&format!("{}-", release::name(workload.object)));
    let inherited = ["creationTimestamp", "namespace", "uid"].map(|key| (key, own.get(key)));
    let set = (inherited.into_iter()).chain([
        ("generateName", Value::Str(prefix)),
        ("name", name),
        ("ownerReferences", owners),
    ]);
    merge([], workload.template.get("metadata"), set, arena)
}

/// Adds the defaults that a Pod gets and a template does not. A Rollout's template has none at all,
/// so those of the pod and its containers are added too.
pub(crate) fn spec<'a>(template: Value<'a>, arena: &'a Arena) -> Value<'a> {
    let named = |key| release::text(template.get(key));
    let account = named("serviceAccountName").or(named("serviceAccount"));
    let account = Value::Str(account.unwrap_or("default"));
    // The value of a priority class is the cluster's to know.
    let without_class = |value| named("priorityClassName").map_or(value, |_| Value::Null);
    let preemption = without_class(Value::Str("PreemptLowerPriority"));
    let defaults = defaults::of("PodSpec").iter().copied().chain([
        ("enableServiceLinks", Value::Bool(true)),
        ("preemptionPolicy", preemption),
        ("priority", without_class(Value::Int(0))),
    ]);
    let on_host = template.get("hostNetwork").as_bool() == Some(true);
    let complete = |item| container(item, on_host, arena);
    let containers = |key| (key, map_list(template.get(key), complete, arena));
    let set = [
        containers("containers"),
        containers("initContainers"),
        ("serviceAccount", account),
        ("serviceAccountName", account),
        ("tolerations", tolerations(template, arena)),
    ];
    merge(defaults, template, set, arena)
}

fn container<'a>(given: Value<'a>, on_host: bool, arena: &'a Arena) -> Value<'a> {
    let pull_policy = defaults::pull_policy(given.get("image").as_str().unwrap_or_default());
    let defaults = (defaults::of("Container").iter().copied())
        .chain([("imagePullPolicy", Value::Str(pull_policy))]);
    let resources = given.get("resources");
    let requests = match resources.get("limits") {
        Value::Null => Value::Null,
        limits => merge(fields(limits), resources.get("requests"), [], arena),
    };
    let resources = merge([], resources, [("requests", requests)], arena);
    let port = |port: Value<'a>| {
        let host_port = on_host.then(|| ("hostPort", port.get("containerPort")));
        let defaults = host_port
            .into_iter()
            .chain(defaults::of("ContainerPort").iter().copied());
        merge(defaults, port, [], arena)
    };
    let ports = map_list(given.get("ports"), port, arena);
    let set = [("ports", ports), ("resources", resources)];
    merge(defaults, given, set, arena)
}

fn tolerations<'a>(template: Value<'a>, arena: &'a Arena) -> Value<'a> {
    let given = template.get("tolerations").items();
    let covers = |toleration: &Value, key, wanted| {
        release::text(toleration.get(key)).is_none_or(|text| text == wanted)
    };
    let added = TOLERATED_TAINTS.into_iter().filter(|taint| {
        !given.iter().any(|toleration| {
            covers(toleration, "key", *taint) && covers(toleration, "effect", "NoExecute")
        })
    });
    let added = added.map(|taint| {
        let fields = [
            ("effect", Value::Str("NoExecute")),
            ("key", Value::Str(taint)),
            ("operator", Value::Str("Exists")),
            ("tolerationSeconds", Value::Int(TOLERATION_SECONDS)),
        ];
        Value::object(arena, fields)
    });
    Value::list(arena, given.iter().copied().chain(added))
}

/// `given`, over `defaults` and under `set`. A null counts as absent in each.
fn merge<'a>(
    defaults: impl IntoIterator<Item = Field<'a>>,
    given: Value<'a>,
    set: impl IntoIterator<Item = Field<'a>>,
    arena: &'a Arena,
) -> Value<'a> {
    let all = defaults.into_iter().chain(fields(given)).chain(set);
    Value::object(arena, all.filter(|(_, value)| !value.is_null()))
}

fn fields<'a>(map: Value<'a>) -> impl Iterator<Item = Field<'a>> {
    (map.entries().iter()).filter_map(|&(key, value)| Some((key.as_str()?, value)))
}

/// Maps the items of a list. An absent list stays absent.
fn map_list<'a>(
    list: Value<'a>,
    change: impl Fn(Value<'a>) -> Value<'a>,
    arena: &'a Arena,
) -> Value<'a> {
    match list {
        Value::List(items) => Value::list(arena, items.iter().copied().map(change)),
        other => other,
    }
}
