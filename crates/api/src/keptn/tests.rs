use jiff::Timestamp;
use proptest::prelude::*;
use serde_json::{Value, json};

use super::pod::Member;
use super::*;
use crate as api;
use crate::names::{is_dns_label, is_dns_subdomain};

fn verdict(kind: &str, spec: Value) -> String {
    let object = json!({"metadata": {"name": "x"}, "spec": spec});
    let groups = [GROUP, METRICS_GROUP, OPTIONS_GROUP];
    match groups
        .iter()
        .find_map(|group| api::check(group, kind, &object, None))
        .unwrap()
    {
        Ok(warnings) => format!("ok {}", warnings.join("; ")),
        Err(invalid) => invalid.to_string(),
    }
}

#[test]
fn a_bad_shape_is_refused_and_an_obsolete_field_warned_about_by_name() {
    let script = json!({"inline": {"code": "1"}});
    let target =
        |text| json!({"objectives": [{"keptnMetricRef": {"name": "m"}, "evaluationTarget": text}]});
    let range = |range| json!({"provider": {"name": "p"}, "query": "up", "fetchIntervalSeconds": 5, "range": range});
    let (task, evaluation) = ("KeptnTaskDefinition", "KeptnEvaluationDefinition");
    let bad_target = "spec.objectives[0].evaluationTarget: ";
    for (kind, spec, start) in [
        (task, json!({}), "spec: needs one of deno"),
        (
            task,
            json!({"deno": script, "python": script}),
            "spec.python: cannot be set beside spec.deno",
        ),
        (
            task,
            json!({"deno": {"inline": {}}}),
            "spec.deno: needs one of functionRef",
        ),
        (
            task,
            json!({"deno": {"httpRef": {"url": "--allow-all"}}}),
            "spec.deno.httpRef.url: must be an http",
        ),
        (
            task,
            json!({"deno": script, "timeout": "soon"}),
            "spec.timeout: ",
        ),
        (
            task,
            json!({"deno": {"inline": {"code": "1"}, "secureParameters": {"secret": "other/key"}}}),
            "spec.deno.secureParameters.secret: ",
        ),
        (
            task,
            json!({"container": {"name": "a"}}),
            "spec.container.image: must not be empty",
        ),
        (
            task,
            json!({"container": {"name": "a", "image": "b", "comand": []}}),
            "spec.container.comand: unknown field",
        ),
        (
            task,
            json!({"container": {"name": "a", "image": "b", "resources": {"limits": {"cpu": 1}}}}),
            "ok ",
        ),
        (
            task,
            json!({"function": script}),
            "ok spec.function is obsolete",
        ),
        (
            task,
            json!({"deno": {"inline": {"code": "1"}, "httpRef": {"url": "x"}}}),
            "spec.deno.httpRef: has no effect beside inline",
        ),
        (evaluation, target(">=1"), bad_target),
        (evaluation, target("< 1"), bad_target),
        (evaluation, target("<NaN"), bad_target),
        (evaluation, target("1"), bad_target),
        (evaluation, target(">-1e3"), "ok "),
        (
            "KeptnEvaluation",
            json!({"evaluationDefinition": "e", "failAction": "x"}),
            "spec.failAction: has no effect",
        ),
        (
            "KeptnConfig",
            json!({"restApiEnabled": true}),
            "spec.restApiEnabled: has no effect",
        ),
        (
            "KeptnMetricsProvider",
            json!({"type": "thanos", "targetServer": "http://a.test", "insecureSkipTlsVerify": true}),
            "spec.insecureSkipTlsVerify: has no effect",
        ),
        (
            "KeptnMetric",
            range(json!({"step": "1m"})),
            "spec.range.aggregation: is required",
        ),
        (
            "KeptnMetric",
            range(json!({"aggregation": "max"})),
            "spec.range.step: is required",
        ),
        (
            "KeptnMetric",
            range(json!({"step": "1m", "aggregation": "p50"})),
            "spec.range.aggregation: unknown variant",
        ),
        (
            "KeptnMetric",
            range(json!({"step": "1ms", "aggregation": "max"})),
            "spec.range.step: gives more",
        ),
        (
            "KeptnMetric",
            range(json!({"storedResults": 256})),
            "spec.range.storedResults: ",
        ),
        (
            "KeptnMetricsProvider",
            json!({"type": "datadog", "targetServer": "http://a.test"}),
            "spec.type: \"datadog\" is not supported",
        ),
        (
            "KeptnMetricsProvider",
            json!({"type": "thanos", "targetServer": "http://a:b@a.test"}),
            "spec.targetServer: must not hold",
        ),
        (
            "KeptnApp",
            json!({"version": "1", "preDeploymentTasks": ["a"]}),
            "ok spec.{pre,post}",
        ),
        (
            "KeptnAppContext",
            json!({"promotionTasks": ["a, b"]}),
            "spec.promotionTasks[0]: ",
        ),
        (
            "KeptnAppContext",
            json!({"spanLinks": ["abc"]}),
            "spec.spanLinks[0]: ",
        ),
        (
            "KeptnConfig",
            json!({"OTelCollectorUrl": "otel.test:4317"}),
            "ok spec.OTelCollectorUrl names the gRPC port",
        ),
    ] {
        let verdict = verdict(kind, spec.clone());
        assert!(verdict.starts_with(start), "{spec}: {verdict}");
    }
}

#[test]
fn only_a_fresh_value_of_the_current_query_meets_an_objective() {
    let objective = Objective {
        keptn_metric_ref: MetricRef {
            name: "m".into(),
            ..MetricRef::default()
        },
        evaluation_target: "<5".into(),
    };
    let at = "1970-01-01T00:00:00Z";
    for (status, second, met, message) in [
        (
            json!({"value": "4", "lastUpdated": at}),
            30,
            true,
            "value '4' met objective '<5'",
        ),
        (
            json!({"value": "5", "lastUpdated": at}),
            0,
            false,
            "value '5' did not meet objective '<5'",
        ),
        (
            json!({"value": "NaN", "lastUpdated": at}),
            0,
            false,
            "did not meet",
        ),
        (
            json!({"value": "4", "lastUpdated": at}),
            31,
            false,
            "m has been stale since",
        ),
        (
            json!({"value": "4", "lastUpdated": at, "errMsg": "down"}),
            0,
            false,
            "no current value: down",
        ),
        (
            json!({"value": "4", "lastUpdated": at, "observedGeneration": 1}),
            0,
            false,
            "since it was changed",
        ),
        (json!({"value": "4"}), 0, false, "not been queried yet"),
    ] {
        let metric: KeptnMetric = serde_json::from_value(json!({
            "metadata": {"generation": 2, "resourceVersion": "1"},
            "spec": {"provider": {"name": "p"}, "query": "up", "fetchIntervalSeconds": 10},
            "status": status,
        }))
        .unwrap();
        let outcome = objective.judge(
            Some(&metric.reading()),
            Timestamp::from_second(second).unwrap(),
        );
        assert!(
            outcome.met == met && outcome.message.contains(message),
            "{status}: {outcome:?}"
        );
    }
    assert_eq!(
        objective.judge(None, Timestamp::UNIX_EPOCH).message,
        "KeptnMetric m does not exist"
    );
}

#[test]
fn samples_are_sorted_before_they_are_ranked() {
    use Aggregation::*;
    let samples = vec![7.0, 10.0, 1.0, 9.0, 2.0, 8.0, 3.0, 6.0, 4.0, 5.0];
    let cases = [
        (Min, 1.0),
        (Max, 10.0),
        (Avg, 5.5),
        (Median, 5.5),
        (P90, 9.0),
        (P95, 10.0),
        (P99, 10.0),
    ];
    for (aggregation, value) in cases {
        let range = Range {
            aggregation: Some(aggregation),
            ..Range::default()
        };
        assert_eq!(
            range.reduce(samples.clone()),
            Some(value),
            "{aggregation:?}"
        );
        assert_eq!(range.reduce(Vec::new()), None);
    }
    assert_eq!(Range::default().reduce(vec![7.0, 9.0, 8.0]), Some(8.0));
}

fn member(labels: Value, annotations: Value, image: &str) -> Option<Member> {
    let owner = json!({"kind": "ReplicaSet", "name": "r", "uid": "1", "controller": true});
    Member::of(&json!({
        "metadata": {"labels": labels, "annotations": annotations, "ownerReferences": [owner]},
        "spec": {"containers": [{"name": "foo", "image": image, "env": [{"name": "a", "value": "r"}]}]},
    }))
}

#[test]
fn a_pod_is_read_with_keptns_precedence() {
    let labels = json!({"keptn.sh/workload": "My_Cart", "app.kubernetes.io/part-of": "no", "keptn.sh/version": "no"});
    let annotations = json!({
        "app.kubernetes.io/name": "no",
        "keptn.sh/app": "",
        "app.kubernetes.io/part-of": "Shop",
        "keptn.sh/version": "V1",
        "keptn.sh/pre-deployment-tasks": "a, b,,a",
        "keptn.sh/metadata": "a=1,b,c=1=2",
    });
    let found = member(labels, annotations, "x").unwrap();
    assert_eq!(found.version_name(), "shop-my-cart-v1");
    assert_eq!(found.spec.checks.pre_deployment_tasks, ["a", "b"]);
    assert_eq!(json!(found.spec.metadata), json!({"a": "1"}));
    assert!(!found.single_service);
    assert_eq!(
        member(json!({}), json!({"keptn.sh/app": "shop"}), "x"),
        None
    );
}

#[test]
fn a_version_is_the_chosen_tag_or_else_a_hash() {
    let version = |container: &str, image| {
        let annotations = json!({"keptn.sh/workload": "w", "keptn.sh/container": container});
        member(json!({}), annotations, image).unwrap().spec.version
    };
    // FNV-1a's published value for "foobar".
    assert_eq!(version("", "b"), 0xbf9c_f968_u32.to_string());
    assert_eq!(version("foo", "host:5000/img:RC1"), "rc1");
    for (container, image) in [
        ("foo", "host:5000/img"),
        ("foo", "img:latest"),
        ("other", "img:1"),
    ] {
        assert_eq!(version(container, image), version("", image), "{image}");
    }
}

#[test]
fn names_are_those_that_keptn_gives() {
    assert_eq!(names::app_version("shop", "1.0", 1), "shop-1.0-6b86b273");
    assert_eq!(names::app_version("shop", "1.0", 2), "shop-1.0-d4735e3a");
    let [a, b, c] = ["a", "b", "c"].map(|letter| letter.repeat(100));
    assert_eq!(
        names::join(&[&a, &b, &c[..80]]),
        format!("{}-{}-{}", &a[..80], &b[..91], &c[..80])
    );
    assert_ne!(
        names::workload_version("w", "1+a"),
        names::workload_version("w", "1-a")
    );
}

proptest! {
    #![proptest_config(tidegate_seeded::seeded(256))]

    #[test]
    fn any_text_gives_valid_names(name in "[a-cA0._+ é/-]{1,300}|[a-c][a.]{200,250}a", version in "[0-9.+_é-]{1,300}") {
        let workload = names::workload(&name, &name);
        let task = names::check("pre", &name, &version, 0);
        for name in [&names::workload_version(&workload, &version), &names::app_version(&name, &version, 3), &names::code(&workload), &task] {
            prop_assert!(is_dns_subdomain(name), "{name}");
        }
        prop_assert!(is_dns_label(&names::job(&task, "uid", 0)));
    }
}
