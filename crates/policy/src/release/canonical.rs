//! One spelling of a pod spec: the API server's, less Reloader's variables, with short image names.
//!
//! A custom resource, or a manifest for another cluster, has not been through the API server's
//! defaults. Taking the server's spelling keeps the digests that histories already hold.

use tidegate_cel::{Arena, Value};

use super::{defaults, image, quantity, text};

pub(super) fn pod_spec<'a>(spec: Value<'a>, arena: &'a Arena) -> Value<'a> {
    canonical(spec, "PodSpec", arena)
}

/// Whether this item of a container's `env` is one that Reloader sets to restart pods.
pub(super) fn is_reloader_variable(variable: Value) -> bool {
    let name = variable.get("name").as_str().unwrap_or_default();
    name.starts_with("STAKATER_") && variable.get("valueFrom").is_null()
}

/// `owner` is the Go type of `value` or of its items, and empty for one that has no defaults.
fn canonical<'a>(value: Value<'a>, owner: &str, arena: &'a Arena) -> Value<'a> {
    match value {
        Value::List(items) => {
            let kept =
                (items.iter()).filter(|item| owner != "EnvVar" || !is_reloader_variable(**item));
            Value::list(arena, kept.map(|item| canonical(*item, owner, arena)))
        }
        Value::Map(fields) => {
            let given = fields.iter().filter_map(|&(key, value)| {
                let key = key.as_str()?;
                Some((key, field(owner, key, value, arena)?))
            });
            // Of a repeated key the last value stays, so a given one beats its default.
            let defaults = defaults::of(owner).iter().copied();
            let derived = derived_defaults(owner, value).into_iter().flatten();
            Value::object(arena, defaults.chain(derived).chain(given))
        }
        scalar => scalar,
    }
}

/// The defaults that depend on other fields.
fn derived_defaults<'a>(owner: &str, object: Value<'a>) -> [Option<(&'static str, Value<'a>)>; 2] {
    match owner {
        "PodSpec" => {
            let keys = ["serviceAccountName", "serviceAccount"];
            let account = keys.into_iter().find_map(|key| text(object.get(key)));
            keys.map(|key| Some((key, Value::Str(account?))))
        }
        "Container" => {
            let policy = defaults::pull_policy(text(object.get("image")).unwrap_or_default());
            [Some(("imagePullPolicy", Value::Str(policy))), None]
        }
        "Volume" if object.entries().len() == 1 => [Some(("emptyDir", Value::Map(&[]))), None],
        _ => [None, None],
    }
}

/// A field's value, unless the API server would leave it out.
fn field<'a>(owner: &str, key: &str, value: Value<'a>, arena: &'a Arena) -> Option<Value<'a>> {
    match (key, value) {
        (_, Value::Null) => None,
        (_, Value::Str("")) if !defaults::keeps_empty_text(owner, key) => None,
        (_, Value::Bool(false) | Value::Int(0)) if defaults::drops_zero(owner, key) => None,
        ("image", Value::Str(reference)) => Some(Value::Str(image::spelling(reference))),
        ("divisor" | "sizeLimit", _) => Some(amount(value, quantity::NANO, arena)),
        ("limits" | "overhead" | "requests", Value::Map(amounts)) => {
            let respelt = amounts.iter().filter_map(|&(resource, value)| {
                Some((resource.as_str()?, amount(value, quantity::MILLI, arena)))
            });
            (!amounts.is_empty()).then(|| Value::object(arena, respelt))
        }
        // The keys of these are the author's, and an empty value means something.
        (
            "annotations" | "labels" | "matchLabels" | "nodeSelector" | "options"
            | "volumeAttributes",
            Value::Map(entries),
        ) => (!entries.is_empty()).then_some(value),
        _ => Some(canonical(value, type_of(owner, key), arena))
            .filter(|value| !matches!(value, Value::List([]))),
    }
}

fn amount<'a>(value: Value<'a>, finest: i32, arena: &'a Arena) -> Value<'a> {
    let respelt = match value {
        Value::Str(text) => quantity::canonical(text, finest),
        Value::Int(number) => quantity::canonical(&number.to_string(), finest),
        Value::Double(number) => quantity::canonical(&number.to_string(), finest),
        _ => None,
    };
    respelt.map_or(value, |text| Value::Str(arena.alloc_str(&text)))
}

fn type_of(owner: &str, key: &str) -> &'static str {
    match (owner, key) {
        ("PodSpec", "containers" | "initContainers") => "Container",
        ("PodSpec", "volumes") => "Volume",
        ("Container", "env") => "EnvVar",
        ("Container", "ports") => "ContainerPort",
        ("Container", "livenessProbe" | "readinessProbe" | "startupProbe") => "Probe",
        ("Volume", "azureDisk") => "AzureDiskVolumeSource",
        ("Volume", "configMap") => "ConfigMapVolumeSource",
        ("Volume", "csi") => "CSIVolumeSource",
        ("Volume", "downwardAPI") => "DownwardAPIVolumeSource",
        ("Volume", "hostPath") => "HostPathVolumeSource",
        ("Volume", "projected") => "ProjectedVolumeSource",
        ("Volume", "secret") => "SecretVolumeSource",
        ("PersistentVolumeClaimTemplate", "spec") => "PersistentVolumeClaimSpec",
        (_, "fieldRef") => "ObjectFieldSelector",
        (_, "grpc") => "GRPCAction",
        (_, "httpGet") => "HTTPGetAction",
        (_, "resourceFieldRef") => "ResourceFieldSelector",
        (_, "serviceAccountToken") => "ServiceAccountTokenProjection",
        (_, "volumeClaimTemplate") => "PersistentVolumeClaimTemplate",
        _ => "",
    }
}
