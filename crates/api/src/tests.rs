use jiff::civil::{Time, Weekday, time};
use serde_json::{Value, json};

use super::kardinal::*;
use super::*;

/// A sound object of `kind`, with `changes` merged into its spec.
fn object(kind: &str, changes: &str) -> Value {
    let mut spec = match kind {
        "PolicyGate" => json!({"expression": "true"}),
        "ChangeWindow" => json!({"type": "recurring", "schedule": {"allowedDays": ["Mon"]}}),
        "MetricCheck" => {
            json!({"prometheusURL": "http://prometheus.invalid", "query": "up", "threshold": 1, "operator": "lt"})
        }
        "Bundle" => {
            json!({"type": "image", "pipeline": "shop", "images": [{"repository": "cart", "tag": "1"}]})
        }
        "Pipeline" => {
            json!({"git": {"url": "https://git.invalid/shop"}, "environments": [{"name": "prod"}]})
        }
        _ => json!({"reason": "outage", "expiresAt": "2027-01-01T00:00:00Z"}),
    };
    json_patch::merge(
        &mut spec,
        &serde_saphyr::from_str(&format!("{{{changes}}}")).unwrap(),
    );
    let metadata = json!({"name": "it", "namespace": "shop", "labels": {keys::APPLIES_TO: "prod"}});
    json!({"apiVersion": "any/v1alpha1", "kind": kind, "metadata": metadata, "spec": spec})
}

fn verdict(object: &Value, old: Option<&Value>) -> Result<Vec<String>, String> {
    let kind = object["kind"].as_str().unwrap();
    let verdict =
        check(kardinal::GROUP, kind, object, old).or(check(tidegate::GROUP, kind, object, old));
    verdict.unwrap().map_err(|invalid| invalid.to_string())
}

/// Each line is a change to the spec, `=>`, and the start of the error or `ok`.
#[track_caller]
fn expect(kind: &str, table: &str) {
    for line in table.trim().lines() {
        let (changes, wanted) = line.split_once("=>").unwrap();
        let found = match verdict(&object(kind, changes), None) {
            Ok(warnings) if warnings.is_empty() => "ok".into(),
            Ok(warnings) => format!("warning: {}", warnings.join("; ")),
            Err(error) => error,
        };
        assert!(found.starts_with(wanted.trim()), "{line}\n gave {found}");
    }
}

#[test]
fn other_kinds_are_not_ours() {
    assert!(check("example.com", "Bundle", &json!({}), None).is_none());
    assert!(check("apps", "Deployment", &json!({}), None).is_none());
}

#[test]
fn gates() {
    expect(
        "PolicyGate",
        r#"
        timezone: Europe/Berlin, recheckInterval: 1h30m => ok
        match: {kinds: [Deployment, Bundle.kardinal.io], objectSelector: {}} => ok
        expression: null => spec.expression: must not be empty
        expression: null, expresion: x => spec.expresion: unknown field
        expression: " " => spec.expression: must not be empty
        expression: true => spec.expression: invalid type: boolean
        mode: block => spec.mode: unknown variant `block`
        timezone: Mars/Olympus => spec.timezone: unknown time zone
        timezone: Etc/Unknown => spec.timezone: unknown time zone
        recheckInterval: 1d => spec.recheckInterval: "1d" is not a positive duration
        recheckInterval: -5m => spec.recheckInterval: "-5m" is not
        recheckInterval: 99999999999h => spec.recheckInterval: "99999999999h" is not
        recheckInterval: 1ms => spec.recheckInterval: must be at least 1s
        variables: [{name: a-b, expression: "1"}] => spec.variables[0].name: "a-b" is not a CEL identifier
        variables: [{name: a, expression: "1"}, {name: a, expression: "2"}] => spec.variables[1].name: "a" is defined twice
        match: {kinds: [deployments]} => spec.match.kinds[0]: "deployments" is not a kind
        match: {kinds: [apps/v1]} => spec.match.kinds[0]
        match: {objectSelector: {app: cart}} => spec.match.objectSelector.app: unknown field
        selector: {matchExpressions: [{key: a, operator: In}]} => spec.selector.matchExpressions[0].values: must not be empty
        selector: {matchExpressions: [{key: a, operator: Is}]} => spec.selector.matchExpressions[0].operator
        overrides: [{reason: x, expiresAt: tomorrow}] => spec.overrides[0].expiresAt
        match: {templates: false} => warning: spec.match.templates has no effect
        when: pre-deploy => warning: spec.when has no effect
        skipPermission: true => warning: spec.skipPermission has no effect
    "#,
    );
}

#[test]
fn a_gates_environments_come_from_its_label_or_else_its_annotation() {
    let with = |label: Value, annotation: Value| {
        let mut gate = object("PolicyGate", "");
        gate["metadata"]["labels"][keys::APPLIES_TO] = label;
        gate["metadata"]["annotations"][keys::APPLIES_TO] = annotation;
        gate
    };
    let listed = |gate: Value| parse::<PolicyGate>(&gate).unwrap().applies_to().join("|");
    assert_eq!(listed(with(json!("prod"), json!("*"))), "prod");
    assert_eq!(
        listed(with(json!(null), json!("prod, staging,"))),
        "prod|staging"
    );
    let error = verdict(&with(json!(null), json!("prod-*")), None).unwrap_err();
    assert!(
        error.starts_with("metadata.annotations[kardinal.io/applies-to]: \"prod-*\""),
        "{error}"
    );
}

#[test]
fn windows() {
    expect(
        "ChangeWindow",
        r#"
        schedule: {allowedHours: "22:00-02:00", timezone: Asia/Tokyo} => ok
        schedule: {allowedDays: []} => warning: spec.schedule lists no days and no hours
        schedule: null => spec.schedule: is required
        schedule: {allowedDays: [Mon, Funday]} => spec.schedule.allowedDays[1]
        schedule: {allowedHours: "9-17"} => spec.schedule.allowedHours: "9-17" is not
        schedule: {allowedHours: "09:00-25:00"} => spec.schedule.allowedHours
        schedule: {allowedHours: "09:00-09:00"} => spec.schedule.allowedHours: starts when it ends
        start: "2027-01-01T00:00:00Z" => spec.start: is only for a blackout
        type: blackout => spec.schedule: is only for a recurring window
        type: blackout, schedule: null, start: "2027-01-01T00:00:00Z" => spec.end: is required
        type: blackout, schedule: null, start: "2027-01-01T00:00:00Z", end: "2027-01-01T01:00:00+01:00" => spec.end: must be after
    "#,
    );
    let window = object(
        "ChangeWindow",
        r#"schedule: {allowedDays: [fri, Friday], allowedHours: "18:30-24:00"}"#,
    );
    let expected = Window::Recurring {
        zone: jiff::tz::TimeZone::UTC,
        days: vec![Weekday::Friday],
        opens: time(18, 30, 0, 0),
        closes: Time::MIN,
    };
    assert_eq!(
        parse::<ChangeWindow>(&window).unwrap().spec.window(),
        Ok(expected)
    );
}

#[test]
fn metric_checks() {
    expect(
        "MetricCheck",
        r#"
        threshold: {value: 1, operator: lt} => ok
        threshold: {value: 1, operator: gt} => spec.operator: disagrees
        operator: null => spec.operator: is required
        threshold: "1" => spec.threshold: must be a number
        threshold: {operator: lt} => spec.threshold: missing field `value`
        threshold: {value: 1, op: lt} => spec.threshold.op: unknown field
        threshold: {value: 1, operator: below} => spec.threshold.operator: unknown variant
        provider: datadog => spec.provider: unknown variant `datadog`
        prometheusURL: "prometheus:9090" => spec.prometheusURL: must be an http or https URL
        prometheusURL: "http://me:pw@prometheus.invalid" => spec.prometheusURL: must not hold credentials
        interval: 0s => spec.interval
        secretRef: {name: a, namespace: b} => spec.secretRef.namespace: unknown field
        secretRef: {name: ../a} => spec.secretRef.name
    "#,
    );
    for spelling in [
        "threshold: 0.5, operator: gte",
        "threshold: {value: 0.5, operator: gte}, operator: null",
    ] {
        let check: MetricCheck = parse(&object("MetricCheck", spelling)).unwrap();
        let threshold = check.spec.threshold().unwrap();
        assert_eq!(threshold.to_string(), ">= 0.5");
        assert_eq!(
            [0.4, 0.5, f64::NAN].map(|value| threshold.is_met_by(value)),
            [false, true, false]
        );
    }
}

#[test]
fn bundles() {
    expect(
        "Bundle",
        r#"
        images: [{repository: "registry.invalid:5000/shop/cart", digest: "sha256:ab12"}] => ok
        type: mixed, configRef: {commitSHA: abc123} => ok
        images: [] => spec.images: is required when spec.type is image
        type: config, images: null => spec.configRef.commitSHA: is required
        type: mixed, configRef: {commitSHA: --force} => spec.configRef.commitSHA: "--force" is not
        configRef: {commitSHA: abc123} => spec.configRef: has no effect
        pipeline: "" => spec.pipeline
        images: [{repository: cart}] => spec.images[0]: needs a tag or a digest
        images: [{repository: "cart:1", tag: "1"}] => spec.images[0].repository
        images: [{repository: cart, tag: "1\nevil: true"}] => spec.images[0].tag
        images: [{repository: cart, tag: 1.10}] => spec.images[0].tag: invalid type
        images: [{repository: cart, digest: ab12}] => spec.images[0].digest
        intent: {targetEnvironment: prod, skipEnvironments: [prod]} => spec.intent.skipEnvironments[0]
    "#,
    );
}

#[test]
fn pipelines() {
    expect(
        "Pipeline",
        r#"
        git: {secretRef: {name: git, namespace: shop}} => ok
        environments: [{name: a, path: x/../y, update: {strategy: helm, helm: {valuesFile: ../values.yaml}}}] => ok
        git: {secretRef: {name: git, namespace: kube-system}} => spec.git.secretRef.namespace: the Secret must be in
        git: {branch: --upload-pack=x} => spec.git.branch
        git: {url: "https://me:pw@git.invalid/x"} => spec.git.url: must not hold a password
        environments: [] => spec.environments: must list 1 to
        environments: [{name: a}, {name: a}] => spec.environments[1].name: duplicate environment "a"
        environments: [{name: a, dependsOn: [b]}] => spec.environments[0].dependsOn[0]: unknown environment "b"
        environments: [{name: a, dependsOn: [a]}] => spec.environments: cycle: a waits for a
        environments: [{name: a, dependsOn: [b]}, {name: b}] => spec.environments: cycle: a waits for b waits for a
        environments: [{name: ../a}] => spec.environments[0].name
        environments: [{name: a, path: x/../../y}] => spec.environments[0].path: "x/../../y" leaves the checkout
        environments: [{name: a, path: /etc}] => spec.environments[0].path
        environments: [{name: a, path: .git/hooks}] => spec.environments[0].path
        environments: [{name: a, update: {helm: {valuesFile: ../../../x}}}] => spec.environments[0].update.helm.valuesFile
        environments: [{name: a, update: {strategy: argocd}}] => spec.environments[0].update.argocd.application
        environments: [{name: a, wave: 0}] => spec.environments[0].wave: must be at least 1
        environments: [{name: a, health: {timeout: soon}}] => spec.environments[0].health.timeout
        environments: [{name: a, helth: {}}] => spec.environments[0].helth: unknown field
        environments: [{name: a, steps: [{uses: x}]}] => spec.environments[0].steps: custom steps are not supported
        environments: [{name: a, promotionTemplate: {name: t}}] => spec.environments[0].promotionTemplate: custom steps
        environments: [{name: a, regions: [x, z]}] => warning: the regions of a all write
    "#,
    );
}

#[test]
fn environments_follow_lists_waves_and_dependencies() {
    let environments = "environments: [{name: test}, {name: staging}, {name: eu, wave: 1}, \
        {name: us, wave: 1}, {name: perf, dependsOn: [test]}, {name: asia, wave: 3, dependsOn: [perf]}]";
    let pipeline: Pipeline = parse(&object("Pipeline", environments)).unwrap();
    let graph = EnvironmentGraph::new(&pipeline.spec.environments).unwrap();
    assert!(graph.upstreams("test").is_empty());
    assert_eq!(graph.upstreams("staging"), ["test"]);
    assert_eq!(graph.upstreams("us"), ["staging"]);
    assert_eq!(graph.upstreams("asia"), ["eu", "us", "perf"]);
    assert_eq!(graph.ancestors("us"), ["test", "staging"]);
    assert_eq!(graph.ancestors("perf"), ["test"]);
    assert!(!graph.contains("moon") && graph.ancestors("moon").is_empty());
}

#[test]
fn overrides() {
    expect(
        "GateOverride",
        r#"
        app: cart, gates: [freeze] => ok
        reason: "" => spec.reason: must not be empty
        app: "" => spec.app: must not be empty
        gate: freeze => spec.gate: unknown field
        expiresAt: null => spec: missing field `expiresAt`
    "#,
    );
}

#[test]
fn bundles_and_overrides_are_immutable() {
    for (kind, change) in [
        ("Bundle", "pipeline: other"),
        ("GateOverride", "reason: other"),
    ] {
        let old = object(kind, "");
        let error = verdict(&object(kind, change), Some(&old)).unwrap_err();
        assert!(error.starts_with("spec: immutable"), "{error}");
        let mut labelled = old.clone();
        labelled["metadata"]["labels"]["team"] = "shop".into();
        assert_eq!(verdict(&labelled, Some(&old)), Ok(vec![]));
    }
}

#[test]
fn a_bad_stored_object_can_lose_its_finalizer() {
    for kind in [
        "PolicyGate",
        "ChangeWindow",
        "MetricCheck",
        "Bundle",
        "Pipeline",
        "GateOverride",
    ] {
        let new = object(kind, "nonsense: 1");
        let mut old = new.clone();
        old["metadata"]["finalizers"] = json!(["example.com/hold"]);
        assert_eq!(
            verdict(&new, None).unwrap_err(),
            "spec.nonsense: unknown field"
        );
        assert_eq!(verdict(&new, Some(&old)), Ok(vec![]), "{kind}");
    }
}

#[test]
fn changing_only_a_gates_labels_is_checked() {
    let old = object("PolicyGate", "");
    let mut new = old.clone();
    new["metadata"]["labels"][keys::SCOPE] = "galaxy".into();
    let error = verdict(&new, Some(&old)).unwrap_err();
    assert_eq!(
        error,
        "metadata.labels[kardinal.io/scope]: \"galaxy\" is neither org nor team"
    );
}

#[test]
fn null_fields_and_foreign_status_fields_are_passed_over() {
    let mut gate = object("PolicyGate", "");
    gate["spec"]["message"] = Value::Null;
    gate["status"] = json!({"ready": true, "writtenByAnother": 1});
    assert_eq!(verdict(&gate, None), Ok(vec![]));
    gate["message"] = "indented too little".into();
    assert_eq!(verdict(&gate, None).unwrap_err(), "message: unknown field");
}

#[test]
fn a_field_without_effect_is_refused_unless_it_is_stored_as_it_is() {
    let pipeline = |list: &str| object("Pipeline", &format!("environments: [{list}]"));
    let stored = pipeline("{name: a, waitForMergeTimeout: 1h}");
    let refusal = "waitForMergeTimeout: has no effect unless approval is pr-review";
    assert!(verdict(&stored, None).unwrap_err().ends_with(refusal));
    assert_eq!(
        check_stored(kardinal::GROUP, "Pipeline", &stored)
            .unwrap()
            .unwrap()
            .len(),
        1
    );
    let moved = pipeline("{name: first}, {name: a, waitForMergeTimeout: 1h}");
    let warning =
        "spec.environments[1].waitForMergeTimeout: has no effect unless approval is pr-review";
    assert_eq!(verdict(&moved, Some(&stored)).unwrap(), [warning]);
    let changed = pipeline("{name: a, waitForMergeTimeout: 2h}");
    assert!(
        verdict(&changed, Some(&stored))
            .unwrap_err()
            .ends_with(refusal)
    );
    let broken = pipeline("{name: a, waitForMergeTimeout: soon}");
    assert!(
        check_stored(kardinal::GROUP, "Pipeline", &broken)
            .unwrap()
            .is_err()
    );
    expect(
        "Pipeline",
        r#"
        environments: [{name: a, health: {type: flux, resource: {kind: Kustomization}}}] => ok
        environments: [{name: a, health: {type: flux, resource: {kind: HelmRelease}}}] => spec.environments[0].health.resource.kind: has no
        git: {configRepositories: ["https://other.invalid/a"]} => spec.git.configRepositories[0]: must be on the host
    "#,
    );
}

#[test]
fn a_pipelines_token_is_for_the_repositories_that_it_lists() {
    let listed = r#"git: {configRepositories: ["https://git.invalid/config.git"]}"#;
    let git = parse::<Pipeline>(&object("Pipeline", listed))
        .unwrap()
        .spec
        .git;
    for (url, expected) in [
        ("https://GIT.invalid:443/shop.git/", true),
        ("https://git.invalid/config", true),
        ("https://git.invalid/bank", false),
        ("https://git.invalid/shop/../bank", false),
        ("https://git.invalid/shop/inner", false),
        ("http://git.invalid/shop", false),
    ] {
        assert_eq!(git.has_login_for(url), expected, "{url}");
    }
}
