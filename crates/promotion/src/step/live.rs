//! Whether what runs is what was promoted. It does no I/O.

use serde_json::Value;

use tidegate_api::json::{items, text};
use tidegate_api::kardinal::ImageRef;
use tidegate_health::{self as health, Health};

/// The images of the workloads' pod templates.
pub(super) fn images(workloads: &[Value]) -> Vec<&str> {
    let pods = workloads
        .iter()
        .map(|workload| &workload["spec"]["template"]["spec"]);
    let containers = pods.flat_map(|pod| {
        items(&pod["containers"])
            .iter()
            .chain(items(&pod["initContainers"]))
    });
    containers
        .map(|container| text(&container["image"]))
        .collect()
}

/// Whether some wanted image is in use, and every use of one is at the wanted version.
pub(super) fn runs_images(wanted: &[ImageRef], running: &[&str]) -> bool {
    let matches = Vec::from_iter(wanted.iter().flat_map(|image| uses(image, running)));
    wanted.is_empty() || (!matches.is_empty() && !matches.contains(&false))
}

/// Whether some wanted image is in use, but only at other versions.
pub(super) fn runs_other_version(wanted: &[ImageRef], running: &[&str]) -> bool {
    wanted
        .iter()
        .map(|image| uses(image, running))
        .any(|uses| !uses.is_empty() && !uses.contains(&true))
}

/// For each use of the image's repository, whether it is at the image's version. A mirror counts
/// by its last segment, where the repository itself is not in use.
fn uses(image: &ImageRef, running: &[&str]) -> Vec<bool> {
    let running = Vec::from_iter(running.iter().map(|reference| ImageRef::split(reference)));
    let last = |image: &ImageRef| image.repository.rsplit('/').next().map(String::from);
    let is_direct = running
        .iter()
        .any(|used| used.repository == image.repository);
    let same = running.iter().filter(|used| {
        if is_direct {
            used.repository == image.repository
        } else {
            last(used) == last(image)
        }
    });
    same.map(|used| {
        if image.digest.is_empty() {
            used.tag == image.tag
        } else {
            used.digest == image.digest
        }
    })
    .collect()
}

/// The commits that an Argo CD Application or a Flux Kustomization reports on.
pub(super) fn revisions(object: &Value) -> Vec<&str> {
    let status = &object["status"];
    let flux = if health::of(object) == Health::Healthy {
        "lastAppliedRevision"
    } else {
        "lastAttemptedRevision"
    };
    let all = [&status["sync"]["revision"], &status[flux]]
        .into_iter()
        .chain(items(&status["sync"]["revisions"]));
    all.filter_map(|revision| revision.as_str()?.rsplit([':', '/']).next())
        .collect()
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
                    ("sizeLimit", _) => is_same_amount(&live[key], value),
                    _ => contains_spec(&live[key], value),
                })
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
        ] {
            assert_eq!(
                runs_images(&[ImageRef::split(wanted)], running),
                expected,
                "{wanted} {running:?}"
            );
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
