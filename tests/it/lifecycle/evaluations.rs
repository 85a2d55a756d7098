//! Objectives on a real Prometheus, in a phase and at admission.

use serde_json::{Value, json};

use super::team::*;
use crate::support::fixtures::{self, With};
use crate::support::prometheus::{PASSWORD, Prometheus};
use crate::support::{self, Authority, Run, Signal};

fn provider(server: &Prometheus) -> Value {
    keptn(
        "KeptnMetricsProvider",
        "main",
        json!({"type": "thanos", "targetServer": server.url}),
    )
}

fn metric(name: &str, query: &str) -> Value {
    keptn(
        "KeptnMetric",
        name,
        json!({"provider": {"name": "main"}, "query": query, "fetchIntervalSeconds": 600}),
    )
}

fn objective(name: &str, metric: &str, target: &str) -> Value {
    let objectives = json!([{"keptnMetricRef": {"name": metric}, "evaluationTarget": target}]);
    keptn(
        "KeptnEvaluationDefinition",
        name,
        json!({"objectives": objectives, "retries": 2, "retryInterval": "1s"}),
    )
}

#[test]
fn an_evaluation_passes_and_fails_on_a_real_prometheus() {
    let authority = Authority::new();
    let (sandbox, server) = (support::shared(), Prometheus::guarded(&authority));
    let team = Team::new(sandbox, "evaluate");
    let login = json!({"user": "reader", "password": PASSWORD, "ca.crt": authority.pem()});
    team.put(&json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "login"}, "stringData": login}));
    team.put(&provider(&server).with("/spec/secretKeyRef/name", "login"));
    team.put(&metric("errors", "vector(0.25)"));
    // Any ten seconds in a row hold each of 0 to 9 once.
    for (aggregation, value) in [("max", "9"), ("median", "4.5"), ("p90", "8")] {
        let range = json!({"interval": "9s", "step": "1s", "aggregation": aggregation});
        team.put(&metric(aggregation, "vector(time() % 10)").with("/spec/range", range));
        team.shows(
            "KeptnMetric",
            aggregation,
            &[&format!(r#""value":"{value}""#)],
        );
    }
    team.shows("KeptnMetric", "errors", &[r#""value":"0.25""#]);
    let is_recent = format!(
        "vector(time() > bool {})",
        jiff::Timestamp::now().as_second() - 60
    );
    team.put(&metric("stepless", &is_recent).with("/spec/range/interval", "5m"));
    team.shows("KeptnMetric", "stepless", &[r#""value":"1""#]);

    team.put(&objective("loose", "errors", "<0.5"));
    team.put(&objective("strict", "errors", "<0.1"));
    let checks = [
        ("pre-deployment-evaluations", "loose"),
        ("post-deployment-evaluations", "strict"),
    ];
    team.put(&workload("Deployment", "cart", "1.0", &checks));
    let status = team.shows(
        VERSIONS,
        "cart-cart-1.0",
        &[
            "PostDeployEvaluationsFailed",
            "value '0.25' did not meet objective '<0.1'",
        ],
    );
    assert_eq!(
        states(&status),
        "Succeeded Succeeded Succeeded Succeeded Failed"
    );
    let of = |list: &str| {
        team.one("KeptnEvaluation", status[list][0]["name"].as_str().unwrap())["status"].take()
    };
    assert_eq!(
        of("preDeploymentEvaluationTaskStatus")["evaluationStatus"]["errors"]["message"],
        "value '0.25' met objective '<0.5'"
    );
    assert_eq!(of("postDeploymentEvaluationTaskStatus")["retryCount"], 2);

    team.merge(
        "KeptnMetric",
        "errors/status",
        &json!({"status": {"lastUpdated": "2020-01-01T00:00:00Z"}}),
    );
    team.merge(
        "KeptnEvaluationDefinition",
        "loose",
        &json!({"spec": {"retries": 1}}),
    );
    team.put(&workload("Deployment", "cart", "2.0", &checks));
    team.shows(
        VERSIONS,
        "cart-cart-2.0",
        &["PreDeployEvaluationsFailed", "has been stale since"],
    );
}

#[test]
fn a_failing_objective_refuses_the_deploy_itself() {
    let (sandbox, mut server) = (support::shared(), Prometheus::scraping(&[]));
    let team = Team::new(sandbox, "objectives");
    let shipped = include_str!("../../../policies/objectives-met.yaml")
        .rsplit("---\n")
        .next();
    let shipped: Value = serde_saphyr::from_str(shipped.unwrap()).unwrap();
    let gate = team.org_gate("objectives", shipped["spec"].clone());
    team.put(&provider(&server));
    team.put(&objective("release-readiness", "errors", "<0.1"));
    let deployment = fixtures::deployment("cart", "cart:1");
    team.await_denied(&deployment, &[&gate, "KeptnMetric errors does not exist"]);

    team.put(&metric("errors", "vector(0.25)"));
    team.await_denied(
        &deployment,
        &[&gate, "errors: value '0.25' did not meet objective '<0.1'"],
    );
    // The command is not told that the module is on, and still reads its facts.
    let check = || {
        let line = format!("check --cluster -f - -n {}", team.namespace);
        team.tidegate(&line).run_with_input(deployment.to_string())
    };
    check()
        .exits(1)
        .prints(&[&gate, "errors: value '0.25' did not meet objective '<0.1'"]);
    team.put(&metric("errors", "vector(0.05)"));
    team.await_allowed(&deployment);
    check().ok();

    server.process.stop(Signal::KILL);
    team.merge(
        "KeptnMetric",
        "errors",
        &json!({"spec": {"fetchIntervalSeconds": 599}}),
    );
    team.await_denied(
        &deployment,
        &[&gate, "has no current value: cannot reach Prometheus"],
    );
}
