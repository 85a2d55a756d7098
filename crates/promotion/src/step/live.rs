//! Whether what runs is what was promoted. It does no I/O.

use serde_json::Value;

use crate::image::{has_version, is_mirror, last_segment, same_repository};
use tidegate_api::json::{items, text};
use tidegate_api::kardinal::ImageRef;

/// The fields that tell the items of a list apart, the most telling first.
const ITEM_KEYS: [&str; 3] = ["mountPath", "containerPort", "name"];

/// The images of the workloads' pod templates.
pub(super) fn images(workloads: &[Value]) -> Vec<&str> {
    let pods = workloads.iter().flat_map(|workload| {
        let spec = &workload["spec"];
        let of_cron_job = &spec["jobTemplate"]["spec"]["template"]["spec"];
        [spec, &spec["template"]["spec"], of_cron_job]
    });
    let containers = pods.flat_map(|pod| {
        items(&pod["containers"])
            .iter()
            .chain(items(&pod["initContainers"]))
    });
    containers
        .map(|container| text(&container["image"]))
        .collect()
}

/// The workload as it will be once its template has the wanted versions.
pub(super) fn with_images(workload: &Value, wanted: &[ImageRef]) -> Value {
    let (running, mut updated) = (images(std::slice::from_ref(workload)), workload.clone());
    for list in ["containers", "initContainers"] {
        let path = match workload["kind"] == "CronJob" {
            true => format!("/spec/jobTemplate/spec/template/spec/{list}"),
            false => format!("/spec/template/spec/{list}"),
        };
        let containers = updated.pointer_mut(&path).and_then(Value::as_array_mut);
        for container in containers.into_iter().flatten() {
            let used = text(&container["image"]);
            let is_behind = |image: &&ImageRef| {
                uses(image, wanted, &running).contains(&used) && !has_version(used, image)
            };
            if let Some(image) = wanted.iter().find(is_behind) {
                let repository = ImageRef::split(used).repository;
                container["image"] = ImageRef {
                    repository,
                    ..image.clone()
                }
                .reference()
                .into();
            }
        }
    }
    updated
}

/// Whether every wanted image is in use, and only at its version.
pub(super) fn runs_images(wanted: &[ImageRef], running: &[&str]) -> bool {
    unused(wanted, running).is_empty() && !has_other_version(wanted, running)
}

/// Whether some wanted image is in use at another version.
pub(super) fn has_other_version(wanted: &[ImageRef], running: &[&str]) -> bool {
    wanted.iter().any(|image| {
        let mut uses = uses(image, wanted, running).into_iter();
        uses.any(|used| !has_version(used, image))
    })
}

/// Whether some wanted image is in use, but only at other versions.
pub(super) fn has_only_other_version(wanted: &[ImageRef], running: &[&str]) -> bool {
    wanted.iter().any(|image| {
        let uses = uses(image, wanted, running);
        !uses.is_empty() && !uses.iter().any(|used| has_version(used, image))
    })
}

/// The wanted images that are in use at no version.
pub(super) fn unused(wanted: &[ImageRef], running: &[&str]) -> Vec<ImageRef> {
    let images = wanted.iter();
    let unused = images.filter(|image| uses(image, wanted, running).is_empty());
    unused.cloned().collect()
}

/// The workloads that use a wanted image. A Job is the record of one run, so only one of the
/// wanted version counts, and a CronJob speaks for its own.
pub(super) fn users(wanted: &[ImageRef], workloads: &[Value]) -> Vec<Value> {
    let running = images(workloads);
    let references = Vec::from_iter(
        wanted
            .iter()
            .flat_map(|image| uses(image, wanted, &running)),
    );
    let users = workloads.iter().filter(|workload| {
        let own = images(std::slice::from_ref(*workload));
        let is_scheduled = workload["metadata"]["ownerReferences"][0]["kind"] == "CronJob";
        own.iter().any(|used| references.contains(used))
            && (workload["kind"] != "Job" || !is_scheduled && !has_other_version(wanted, &own))
    });
    users.cloned().collect()
}

/// The references to the image's repository. Where there are none, a mirror counts, and failing
/// that any name with the same last segment.
fn uses<'a>(image: &ImageRef, wanted: &[ImageRef], running: &[&'a str]) -> Vec<&'a str> {
    let name = &image.repository;
    let is_unclaimed =
        |used: &str| !(wanted.iter()).any(|other| same_repository(used, &other.repository));
    let tests: [&dyn Fn(&str) -> bool; 3] = [
        &|used| same_repository(used, name),
        &|used| is_unclaimed(used) && is_mirror(used, name),
        &|used| is_unclaimed(used) && last_segment(used) == last_segment(name),
    ];
    let mut tiers = (tests.iter())
        .map(|test| Vec::from_iter(running.iter().copied().filter(|used| test(used))));
    tiers.find(|uses| !uses.is_empty()).unwrap_or_default()
}

/// Whether `live` still has something that `before` set and `now` does not. `now` must have the
/// API server's defaults, since those come back.
pub(super) fn keeps_removed(live: &Value, before: &Value, now: &Value) -> bool {
    match before {
        Value::Object(fields) => fields.iter().any(|(key, old)| {
            let (live, now) = (&live[key], &now[key]);
            match (key.as_str(), old.as_object()) {
                ("limits" | "requests", Some(amounts)) => amounts.iter().any(|(name, amount)| {
                    now[name].is_null() && is_same_amount(&live[name], amount)
                }),
                _ => keeps_removed(live, old, now),
            }
        }),
        Value::Array(all) => all.iter().any(|old| {
            let key = ITEM_KEYS.into_iter().find(|key| !old[key].is_null());
            let is_same = |item: &&Value| match key {
                Some(key) => item[key] == old[key],
                None => contains_spec(item, old),
            };
            match (
                items(live).iter().find(is_same),
                items(now).iter().find(is_same),
            ) {
                (Some(live), Some(now)) => keeps_removed(live, old, now),
                (live, _) => live.is_some(),
            }
        }),
        Value::Null => false,
        _ => now.is_null() && live == before,
    }
}

/// Whether `live` has all that `wanted` sets. The API server adds defaults, drops zero values and
/// respells quantities, and admission may add to a list.
pub(super) fn contains_spec(live: &Value, wanted: &Value) -> bool {
    match wanted {
        Value::Object(fields) => {
            fields
                .iter()
                .all(|(key, value)| match (key.as_str(), value.as_object()) {
                    ("limits" | "requests", Some(amounts)) => amounts
                        .iter()
                        .all(|(name, amount)| is_same_amount(&live[key][name], amount)),
                    ("sizeLimit" | "averageValue", _) => is_same_amount(&live[key], value),
                    _ => contains_spec(&live[key], value),
                })
        }
        // The order of arguments matters.
        Value::Array(all) if all.iter().all(Value::is_string) => {
            let mut rest = items(live).iter();
            all.iter().all(|wanted| rest.any(|item| item == wanted))
        }
        Value::Array(all) => all
            .iter()
            .all(|wanted| items(live).iter().any(|item| contains_spec(item, wanted))),
        Value::Null => true,
        _ => {
            live == wanted || live.is_null() && (*wanted == false || *wanted == 0 || *wanted == "")
        }
    }
}

fn is_same_amount(one: &Value, other: &Value) -> bool {
    let amount = |value: &Value| {
        tidegate_cel::Quantity::parse(
            &value
                .as_str()
                .map_or_else(|| value.to_string(), String::from),
        )
    };
    amount(one) == amount(other)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_the_promoted_version_counts() {
        for (wanted, running, expected) in [
            (
                "r.test:5000/cart:2",
                &["r.test:5000/cart:2", "proxy:1"][..],
                true,
            ),
            ("r.test/cart:2", &["r.test/cart:2", "r.test/cart:1"], false),
            ("r.test/cart:2", &["mirror.test/r/cart:2"], true),
            (
                "r.test/cart:2",
                &["r.test/cart:2", "other.test/cart:9"],
                true,
            ),
            ("r.test/cart:2", &["proxy:2"], false),
            ("cart:2@sha256:b", &["cart:2@sha256:a"], false),
            ("cart:2@sha256:b", &["cart@sha256:b"], true),
            ("cart:2@sha256:b", &["cart:2"], false),
            ("nginx:latest", &["docker.io/library/nginx"], true),
            (
                "nginx:2",
                &["index.docker.io/nginx:2", "r.test/nginx:1"],
                true,
            ),
            ("nginx:2", &["nginx:2", "docker.io/library/nginx:1"], false),
            ("cart:2 worker:2", &["cart:2"], false),
            ("a/api:2 b/api:2", &["a/api:2"], false),
        ] {
            let images = Vec::from_iter(wanted.split(' ').map(ImageRef::split));
            assert_eq!(
                runs_images(&images, running),
                expected,
                "{wanted} {running:?}"
            );
        }
    }

    #[test]
    fn a_removed_field_must_be_gone_unless_it_is_a_default() {
        let pod = |container: &Value| json!({"containers": [container]});
        let now = pod(&json!({"name": "app", "args": ["a"], "imagePullPolicy": "Always"}));
        for (key, old, is_kept) in [
            ("env", json!([{"name": "DEBUG", "value": "1"}]), true),
            ("args", json!(["a", "b"]), true),
            ("resources", json!({"limits": {"cpu": "1"}}), true),
            ("workingDir", json!("/old"), true),
            ("imagePullPolicy", json!("Always"), false),
        ] {
            let before = pod(&json!({"name": "app", key: old}));
            assert_eq!(keeps_removed(&before, &before, &now), is_kept, "{key}");
            assert!(!keeps_removed(&now, &before, &now), "{key}");
        }
    }

    #[test]
    fn a_template_matches_through_the_api_servers_changes() {
        let live = json!({"containers": [{"name": "proxy"}, {"name": "app", "tty": true, "requests": {"cpu": "500m"}}]});
        let wanted = |cpu| json!({"hostPID": false, "containers": [{"name": "app", "requests": {"cpu": cpu}}]});
        assert!(contains_spec(&live, &wanted(0.5)));
        assert!(!contains_spec(&live, &wanted(0.6)));
    }
}
