//! The webhooks for Helm releases and ConfigMaps. Both fail open, and the API server keeps every
//! other Secret and ConfigMap from them.

use serde_json::{Value, json};

use tidegate_module::install::{Hook, condition, writes};
use tidegate_policy::configuration::{ANNOTATIONS, DATA, LABELS, MANAGERS};

/// Helm creates this Secret before it applies anything, and stops if that is refused.
pub(crate) fn helm_releases() -> Hook {
    let is_pending = "object.?type.orValue('') == 'helm.sh/release.v1' \
        && object.metadata.?labels.?status.orValue('').startsWith('pending-')";
    // Its objects are then judged one by one, as they always are afterwards.
    let is_whole = "object.metadata.?labels[?'tidegate.io/judge-whole'].orValue('') != 'false'";
    let conditions = vec![
        condition("a-pending-release", is_pending),
        condition("not-opted-out", is_whole),
    ];
    hook(
        "helm.tidegate.io",
        "/validate-helm",
        ("CREATE", "secrets"),
        conditions,
    )
}

pub(crate) fn config_maps() -> Hook {
    let [new, old] = ["object", "oldObject"].map(is_marked);
    let changes = DATA.map(|field| format!("object.?{field} != oldObject.?{field}"));
    let changes = changes.join(" || ");
    let is_released = format!("({new}) ? ({changes}) : ({old})");
    let conditions = vec![condition("deployed-data-or-marks-changed", &is_released)];
    hook(
        "configuration.tidegate.io",
        "/validate-config",
        ("UPDATE", "configmaps"),
        conditions,
    )
}

/// CEL that is true if a deploy tool has left its marks on `side`.
fn is_marked(side: &str) -> String {
    let (annotations, labels, managers) = (json!(ANNOTATIONS), json!(LABELS), json!(MANAGERS));
    format!(
        "{annotations}.exists(key, {side}.metadata.?annotations[?key].hasValue()) \
         || {labels}.exists(key, {side}.metadata.?labels[?key].hasValue()) \
         || {side}.metadata.?managedFields.orValue([]).exists(entry, \
         entry.?operation.orValue('') == 'Apply' && entry.?manager.orValue('') in {managers})"
    )
}

fn hook(
    name: &'static str,
    path: &'static str,
    (operation, resource): (&str, &str),
    match_conditions: Vec<Value>,
) -> Hook {
    let mut rule = writes("", &[resource]);
    rule["operations"] = json!([operation]);
    Hook {
        name,
        path,
        rules: vec![rule],
        match_conditions,
        skips_exempt_users: true,
        skips_exempt_namespaces: true,
        fails_open: true,
        ..Hook::default()
    }
}
