//! Merges the repeated entries that a pod may have, and that a server-side apply refuses. No I/O.

use serde_json::Value;

use tidegate_api::ObjectKey;
use tidegate_api::json::{items, text};

/// Where a built-in workload has its pod spec.
pub(super) fn pod_pointer(object: &Value) -> Option<&'static str> {
    let key = ObjectKey::of(object);
    Some(match (key.group(), key.kind.as_str()) {
        ("", "Pod") => "/spec",
        ("", "PodTemplate") => "/template/spec",
        ("batch", "CronJob") => "/spec/jobTemplate/spec/template/spec",
        ("" | "apps" | "batch", _) => "/spec/template/spec",
        _ => return None,
    })
}

/// Rewrites a built-in workload so that its pods run as they would with the repeats.
pub(super) fn merge(object: &mut Value) {
    let Some(pod) = pod_pointer(object).and_then(|pointer| object.pointer_mut(pointer)) else {
        return;
    };
    merge_by(pod, "imagePullSecrets", |a, b| a == b, |_, _| {});
    merge_by(
        pod,
        "hostAliases",
        |a, b| a["ip"] == b["ip"],
        |kept, repeat| {
            kept["hostnames"] = [items(&kept["hostnames"]), items(&repeat["hostnames"])]
                .concat()
                .into();
        },
    );
    for field in ["containers", "initContainers"] {
        for container in list(pod, field).into_iter().flatten() {
            merge_by(container, "ports", is_same_port, |kept, repeat| {
                json_patch::merge(kept, &repeat)
            });
            if let Some(variables) = list(container, "env") {
                merge_variables(variables);
            }
        }
    }
}

fn list<'a>(parent: &'a mut Value, field: &str) -> Option<&'a mut Vec<Value>> {
    parent.get_mut(field)?.as_array_mut()
}

fn merge_by(
    parent: &mut Value,
    field: &str,
    is_same: fn(&Value, &Value) -> bool,
    join: fn(&mut Value, Value),
) {
    let Some(entries) = list(parent, field) else {
        return;
    };
    for entry in std::mem::take(entries) {
        match entries
            .iter_mut()
            .find(|kept| kept.is_object() && is_same(kept, &entry))
        {
            Some(kept) => join(kept, entry),
            None => entries.push(entry),
        }
    }
}

/// Two names for one port cannot be merged, since a Service may use either. See [`super::ports`].
fn is_same_port(a: &Value, b: &Value) -> bool {
    let protocol = |port: &Value| port["protocol"].as_str().unwrap_or("TCP").to_owned();
    let agree = |field: &&str| a[field].is_null() || b[field].is_null() || a[field] == b[field];
    a["containerPort"] == b["containerPort"]
        && protocol(a) == protocol(b)
        && ["name", "hostPort", "hostIP"].iter().all(agree)
}

/// The last value of a name wins. An earlier one that `$(NAME)` reads stays under another name.
fn merge_variables(variables: &mut Vec<Value>) {
    let mut index = 0;
    while let Some(name) = variables
        .get(index)
        .map(|variable| text(&variable["name"]).to_owned())
    {
        let later = &mut variables[index + 1..];
        let repeat = later.iter().position(|variable| variable["name"] == name);
        let Some(repeat) = repeat else {
            index += 1;
            continue;
        };
        let (alias, mut is_read) = (format!("{name}__{index}"), false);
        for reader in &mut later[..=repeat] {
            // `$$` is an escaped dollar sign.
            let parts = text(&reader["value"]).split("$$");
            let parts =
                parts.map(|part| part.replace(&format!("$({name})"), &format!("$({alias})")));
            let value = Vec::from_iter(parts).join("$$");
            if value != text(&reader["value"]) {
                reader["value"] = value.into();
                is_read = true;
            }
        }
        if is_read && variables[index].is_object() {
            variables[index]["name"] = alias.into();
            index += 1;
        } else {
            variables.remove(index);
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn merged(spec: Value) -> Value {
        let mut pod = json!({"apiVersion": "v1", "kind": "Pod", "spec": spec});
        merge(&mut pod);
        pod["spec"].take()
    }

    #[test]
    fn each_variable_keeps_the_value_that_it_would_have_had() {
        let pod = |pairs: &[(&str, &str)]| {
            let env = pairs
                .iter()
                .map(|(name, value)| json!({"name": name, "value": value}));
            json!({"containers": [{"env": Value::from_iter(env)}]})
        };
        assert_eq!(
            merged(pod(&[("A", "1"), ("B", "$$(A)"), ("A", "2")])),
            pod(&[("B", "$$(A)"), ("A", "2")])
        );
        assert_eq!(
            merged(pod(&[("A", "1"), ("A", "$(A):2"), ("B", "$(A)")])),
            pod(&[("A__0", "1"), ("A", "$(A__0):2"), ("B", "$(A)")])
        );
    }

    #[test]
    fn other_lists_lose_only_their_repeats() {
        let spec = json!({
            "imagePullSecrets": [{"name": "a"}, {"name": "b"}, {"name": "a"}],
            "hostAliases": [{"ip": "1", "hostnames": ["a"]}, {"ip": "1", "hostnames": ["b"]}],
            "containers": [{"ports": [{"containerPort": 53}, {"containerPort": 53, "name": "dns"}, {"containerPort": 53, "protocol": "UDP"}]}],
        });
        let wanted = json!({
            "imagePullSecrets": [{"name": "a"}, {"name": "b"}],
            "hostAliases": [{"ip": "1", "hostnames": ["a", "b"]}],
            "containers": [{"ports": [{"containerPort": 53, "name": "dns"}, {"containerPort": 53, "protocol": "UDP"}]}],
        });
        assert_eq!(merged(spec), wanted);
    }
}
