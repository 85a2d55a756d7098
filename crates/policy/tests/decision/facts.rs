use super::*;

pub(super) fn metric(namespace: &str, status: &str) -> Json {
    let spec = "{prometheusURL: 'http://prometheus.test', query: up, threshold: 1, operator: lt, interval: 10s}";
    with(
        kardinal("MetricCheck", namespace, "errors", spec),
        &format!("status: {status}"),
    )
}

/// Each release is an image and the rest of its record, newest first.
pub(super) fn history(namespace: &str, releases: &[(&str, &str)]) -> Json {
    let record = |(image, rest): &(&str, &str)| {
        let hash = inspect(&deployment(image), &Json::Null, |set| {
            set.first_write().workload.unwrap().template_hash(&[])
        });
        let record = json!({"images": [image], "templateHash": hash, "releasedBy": "ci", "releasedAt": "2027-01-09T08:00:00Z"});
        with(record, &format!("{{{}}}", rest.replace('@', "2027-01-09T")))
    };
    let spec = json!({"workload": {"kind": "Deployment", "name": "cart"}, "app": "cart",
        "environment": if namespace == "shop" { "prod" } else { "staging" },
        "releases": releases.iter().map(record).collect::<Vec<_>>()});
    object(
        "tidegate.io/v1alpha1",
        "ReleaseHistory",
        namespace,
        "deployment-cart",
        spec,
    )
}

pub(super) const HEALTHY: &str = "healthySince: '@09:00:00Z'";
pub(super) const FAILED: &str =
    "healthySince: '@09:00:00Z', endedAt: '@11:00:00Z', outcome: Failed";

#[test]
fn a_metric_counts_for_three_intervals() {
    let fresh = metric(
        ORG,
        "{result: Pass, lastValue: '0.1', lastEvaluatedAt: '2027-01-09T11:59:30Z'}",
    );
    for expression in [
        "metrics.errors.result != 'Fail'",
        "double(metrics.errors.value) < 1.0",
    ] {
        let gate = gate(ORG, "g", expression);
        let world = World::new([gate.clone(), fresh.clone()]);
        world.deploy().allowed();
        world
            .at(time("2027-01-09T12:00:01Z"))
            .deploy()
            .denied("stale")
            .opens_at(None);
        World::new([gate.clone(), metric(ORG, "null")])
            .deploy()
            .denied("not been queried yet");
        let edited = with(
            fresh.clone(),
            "{metadata: {generation: 2}, status: {observedGeneration: 1}}",
        );
        World::new([gate, edited])
            .deploy()
            .denied("since it was changed");
    }
}

#[test]
fn a_team_cannot_shadow_an_org_metric() {
    let gate = gate(ORG, "g", "metrics.errors.result == 'Pass'");
    let mut world = World::new([gate, metric("shop", "{result: Pass}")]);
    world.deploy().allowed();
    world.add(metric(ORG, "{result: Fail, reason: too high}"));
    world.deploy().denied("metric errors: too high");
}

#[test]
fn an_override_opens_only_what_it_names_until_it_ends() {
    let spec = yaml("{reason: incident, expiresAt: '2027-01-09T13:00:00Z'}");
    let glass = object(
        "tidegate.io/v1alpha1",
        "GateOverride",
        "shop",
        "glass",
        spec,
    );
    let glass = with(
        glass,
        "metadata: {annotations: {tidegate.io/created-by: dev}}",
    );
    let world = |patch| World::new([freeze(), with(glass.clone(), patch)]);
    let used = world("spec: {app: cart, gates: [freeze]}").deploy();
    used.allowed()
        .warns("overridden by dev until 2027-01-09T13:00:00Z (GateOverride glass): incident");
    assert_eq!(used.decision.audit_annotations()[0].0, "overrides");
    for patch in [
        "spec: {app: till}",
        "spec: {gates: [soak]}",
        "metadata: {namespace: other}",
        "metadata: {creationTimestamp: '2027-01-08T12:00:00Z'}",
    ] {
        world(patch).deploy().denied("freeze (org)");
    }
    world("{}")
        .at(time("2027-01-09T13:00:00Z"))
        .deploy()
        .denied("freeze (org)");
    World::new([with(freeze(), "spec: {overridable: false}"), glass.clone()])
        .deploy()
        .denied("freeze (org): freeze\n    this gate cannot be overridden");
    let plain = World::new([freeze()]).deploy().decision.denial().unwrap();
    assert!(
        plain.contains("freeze (org): freeze\nan override can open it"),
        "{plain}"
    );

    let inline = |stage| {
        with(
            freeze(),
            &format!(
                "spec: {{overrides: [{{reason: r, stage: {stage}, expiresAt: '2027-01-10T00:00:00Z'}}]}}"
            ),
        )
    };
    World::new([inline("prod")])
        .deploy()
        .allowed()
        .warns("spec.overrides");
    World::new([inline("staging")]).deploy().denied("freeze");

    let long = with(glass, "spec: {expiresAt: '2027-01-11T00:00:00Z'}");
    World::new([]).create(&long).denied("lasts at most 24h");
}

#[test]
fn explain_shows_what_a_gate_reads() {
    let expression = "schedule.isWeekend || metrics['error-rate'].result == 'Pass'";
    let world = World::new([gate(ORG, "g", expression)]);
    let gate = world.snapshot.gate(ORG, "g").unwrap();
    let read = inspect(&deployment("cart:2"), &Json::Null, |set| {
        readings(gate, set, &world.snapshot, world.now)
    });
    let value = |path| {
        &read
            .iter()
            .find(|reading| reading.path == path)
            .unwrap()
            .value
    };
    assert_eq!(value("schedule.isWeekend"), &Ok(json!(true)));
    assert!(
        value(r#"metrics["error-rate"].result"#)
            .as_ref()
            .unwrap_err()
            .to_string()
            .contains("unknown metric")
    );
}

#[test]
fn an_evaluation_runs_its_objectives_on_fresh_metrics() {
    let objectives =
        yaml("objectives: [{keptnMetricRef: {name: latency}, evaluationTarget: '<200'}]");
    let definition = object(
        "lifecycle.keptn.sh/v1",
        "KeptnEvaluationDefinition",
        ORG,
        "slo",
        objectives,
    );
    let deploy = |namespace, status: &str| {
        let spec = yaml("{provider: {name: p}, query: q, fetchIntervalSeconds: 10}");
        let metric = object(
            "metrics.keptn.sh/v1",
            "KeptnMetric",
            namespace,
            "latency",
            spec,
        );
        let gate = gate(ORG, "g", "evaluations['slo'].passed");
        World::new([
            gate,
            definition.clone(),
            with(metric, &format!("status: {status}")),
        ])
        .deploy()
    };
    deploy(ORG, "{value: '120'}").allowed();
    deploy(ORG, "{value: '250'}").denied("latency: value '250' did not meet objective '<200'");
    deploy(ORG, "{value: '120', lastUpdated: '2027-01-09T11:00:00Z'}").denied("stale");
    deploy("shop", "{value: '120'}").denied("KeptnMetric latency does not exist");
}
