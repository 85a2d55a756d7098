use serde_json::{Value as Json, json};
use tidegate_cel::{Arena, Value};

use super::argo_rollouts::held_workloads;
use crate::release::Request;

fn analysis(kind: &str, image: &str, tag: Option<&str>) -> Json {
    let pod = json!({"spec": {"containers": [{"name": "test", "image": image}]}});
    json!({
        "apiVersion": "argoproj.io/v1alpha1",
        "kind": kind,
        "metadata": {"name": "smoke", "namespace": "shop"},
        "spec": {
            "args": [{"name": "tag", "value": tag}],
            "metrics": [
                {"name": "errors", "provider": {"prometheus": {"query": "0"}}},
                {"name": "test", "provider": {"job": {"spec": {"template": pod}}}},
            ],
        },
    })
}

fn judged_images(object: &Json, old: &Json) -> Vec<String> {
    let arena = Arena::new();
    let [object, old] = [object, old].map(|json| Value::from_json(json, &arena));
    let request = Request::imagine(&arena, object, old, "dev", []).unwrap();
    let held = held_workloads(&request, &arena).into_iter();
    let images = held.flat_map(|release| release.workload.unwrap().images());
    images.map(str::to_owned).collect()
}

#[test]
fn an_image_is_judged_with_its_arguments() {
    const WRITTEN: &str = "test:{{ args.tag }}-slim";
    let long = "1".repeat(600);
    for (kind, tag, expected) in [
        ("AnalysisRun", Some("2"), &["test:2-slim"][..]),
        ("AnalysisRun", None, &[WRITTEN]),
        ("AnalysisRun", Some(&long), &[WRITTEN]),
        ("AnalysisTemplate", Some("2"), &[WRITTEN, "test:2-slim"]),
    ] {
        let object = analysis(kind, WRITTEN, tag);
        assert_eq!(judged_images(&object, &Json::Null), expected, "{kind}");
    }
}

#[test]
fn only_the_jobs_that_change_are_judged() {
    let template = |tag| analysis("AnalysisTemplate", "test:{{args.tag}}", Some(tag));
    let mut edited = template("1");
    edited["spec"]["metrics"][0]["provider"]["prometheus"]["query"] = "1".into();
    assert_eq!(judged_images(&edited, &template("1")), [""; 0]);
    assert_eq!(judged_images(&template("2"), &template("1")), ["test:2"]);
}
