//! What `kubectl apply` takes is delivered, and drift is what it seems.

use serde_json::{Value, json};

use super::source::{Front, Source, for_both};
use crate::apps::team::{cart, config};
use crate::support::fixtures::{With, object, workload};
use crate::support::{eventually_eq, shared, until};

const CONTAINERS: &str = "/spec/template/spec/containers";

#[test]
fn repeats_strategies_versions_and_autoscaling_are_delivered() {
    for_both(|front| {
        let source = Source::new(shared(), front);
        let env = json!([{"name": "LEVEL", "value": "info"}, {"name": "LEVEL", "value": "debug"}]);
        let web = cart("1").with(&format!("{CONTAINERS}/0/env"), env);
        let db = workload("StatefulSet", "db", "db:1");
        let scaler = |version: &str| {
            let spec = json!({"maxReplicas": 5, "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "absent"}});
            object(version, "HorizontalPodAutoscaler", "cart", spec)
        };
        let first = [
            web.clone().with("/spec/replicas", 3),
            db.clone(),
            scaler("autoscaling/v1"),
            config("a", "1"),
            config("a", "1"),
        ];
        source.deliver(&first, json!({}));
        let (before, scaler_uid) = (
            source.get("deployment/cart"),
            source.get("hpa/cart")["metadata"]["uid"].take(),
        );
        assert_eq!(
            before.pointer(CONTAINERS).unwrap()[0]["env"],
            json!([{"name": "LEVEL", "value": "debug"}])
        );

        let second = [
            web.clone().with("/spec/strategy/type", "Recreate"),
            db.with("/spec/updateStrategy/type", "OnDelete"),
            scaler("autoscaling/v2"),
        ];
        source.deliver(&second, json!({}));
        let after = source.get("deployment/cart");
        assert_eq!(
            [&after["spec"]["strategy"], &after["spec"]["replicas"]],
            [&json!({"type": "Recreate"}), &json!(3)]
        );
        // One write of the spec, so the count never dipped.
        assert_eq!(
            [
                &before["metadata"]["generation"],
                &after["metadata"]["generation"]
            ],
            [1, 2]
        );
        assert_eq!(
            source.get("statefulset/db")["spec"]["updateStrategy"],
            json!({"type": "OnDelete"})
        );
        assert_eq!(source.get("hpa/cart")["metadata"]["uid"], scaler_uid);

        source.deliver(&[web], json!({}));
        assert_eq!(
            source.get("deployment/cart")["spec"]["strategy"]["type"],
            "RollingUpdate"
        );
    });
}

#[test]
fn a_job_that_cleans_itself_up_runs_once() {
    for_both(|front| {
        let source = Source::new(shared(), front);
        let job = workload("Job", "seed", "seed:1").with("/spec/ttlSecondsAfterFinished", 0);
        source.deliver(
            &[config("a", "1"), job],
            json!({"correctDrift": {"enabled": true}}),
        );
        until("the Job to go", || source.list("jobs").is_empty());
        // Healing the ConfigMap would bring the Job back too.
        source.kubectl("delete configmap a").ok();
        eventually_eq("the healing", "1", || source.value("a"));
        source.await_ready(source.repository.git(&["rev-parse", "HEAD"]).trim());
        assert_eq!(source.list("jobs"), [] as [Value; 0]);
        assert_eq!(
            source
                .list("events --field-selector=reason=SuccessfulCreate")
                .len(),
            1
        );
    });
}

#[test]
fn a_job_that_would_clean_itself_up_stays_when_it_fails() {
    for_both(|front| {
        let source = Source::new(shared(), front);
        let job = workload("Job", "seed", "seed:1")
            .with("/spec/ttlSecondsAfterFinished", 0)
            .with("/spec/backoffLimit", 0);
        let failing = (job.clone()).with(
            "/spec/template/metadata/annotations/tidegate.io~1simulate",
            "fail",
        );
        source.release(&source.plain("cart", &[failing], json!({})));
        eventually_eq("the Job to be kept", i32::MAX, || {
            source.find("job/seed")["spec"]["ttlSecondsAfterFinished"].take()
        });
        source.await_message(match front {
            Front::App => r#""healthStatus":"Degraded""#,
            Front::Fleet => r#""error":true"#,
        });
        source.deliver(&[job], json!({}));
        until("its successor to go", || source.list("jobs").is_empty());
    });
}

#[test]
fn one_port_under_two_names_is_delivered_in_one_write() {
    for_both(|front| {
        let source = Source::new(shared(), front);
        let port = |name: &str, number: u16| json!({"name": name, "containerPort": number, "protocol": "TCP"});
        let twice = json!([port("http", 80), port("admin", 90), port("metrics", 80)]);
        let steps = [
            ("1", twice.clone(), json!([{"name": "OLD", "value": "1"}])),
            ("2", twice.clone(), json!([{"name": "NEW", "value": "1"}])),
            ("3", json!([port("http", 80)]), Value::Null),
            ("4", twice, Value::Null),
            ("5", json!([port("other", 70)]), Value::Null),
        ];
        for (index, (tag, ports, env)) in steps.into_iter().enumerate() {
            let mut web = cart(tag).with(&format!("{CONTAINERS}/0/ports"), ports.clone());
            if !env.is_null() {
                web = web.with(&format!("{CONTAINERS}/0/env"), env.clone());
            }
            source.deliver(&[web], json!({}));
            let live = source.get("deployment/cart");
            let container = &live.pointer(CONTAINERS).unwrap()[0];
            assert_eq!(
                [&container["ports"], &container["env"]],
                [&ports, &env],
                "{tag}"
            );
            assert_eq!(source.list("replicasets").len(), index + 1, "{tag}");
        }
    });
}

#[test]
fn an_ignored_field_is_left_alone_and_an_added_container_is_drift() {
    let source = Source::new(shared(), Front::Fleet);
    let pointers = json!(["/spec/replicas", "/data", format!("{CONTAINERS}/0/image")]);
    let settings = json!({"diff": {"comparePatches": [{"jsonPointers": pointers}]}});
    let release = |version: &str| {
        let web = cart("1")
            .with("/spec/replicas", 1)
            .annotated("version", version);
        [web, config("a", version).with("/data/other", version)]
    };
    source.deliver(&release("1"), settings.clone());
    source.kubectl("scale deployment/cart --replicas=2").ok();
    source
        .kubectl("set image deployment/cart app=cart:theirs")
        .ok();
    source.merge("configmaps/a", &json!({"data": {"key": "theirs"}}));
    source.deliver(&release("2"), settings.clone());
    let web = source.get("deployment/cart");
    assert_eq!(web["metadata"]["annotations"]["version"], "2");
    assert_eq!(
        (&web["spec"]["replicas"], source.image()),
        (&json!(2), json!("cart:theirs"))
    );
    assert_eq!(
        source.read("configmaps/a")["data"],
        json!({"key": "theirs", "other": "2"})
    );

    let addition = json!([{"op": "add", "path": format!("{CONTAINERS}/-"), "value": {"name": "debug", "image": "debug:1"}}]);
    source
        .kubectl(&format!(
            "patch deployment/cart --type=json --patch={addition}"
        ))
        .ok();
    source.await_message("is modified");
    source.deliver(&release("2"), settings.with("/correctDrift/enabled", true));
    let containers = source
        .get("deployment/cart")
        .pointer(CONTAINERS)
        .cloned()
        .unwrap();
    assert_eq!(
        (containers.as_array().unwrap().len(), source.image()),
        (1, json!("cart:theirs"))
    );
}
