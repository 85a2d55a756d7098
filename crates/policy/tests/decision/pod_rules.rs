//! A rule on Pods, and the templates of other workloads.

use super::*;
use tidegate_policy::release::WorkloadKind;

const NO_HOST_NETWORK: &str = "!object.spec.?hostNetwork.orValue(false)";

fn pod_rule(expression: &str, matches: &str) -> Json {
    let rule = with(rule("pods", expression), "spec: {match: {kinds: [Pod]}}");
    with(rule, &format!("spec: {{match: {{{matches}}}}}"))
}

fn templated(template: &str) -> Json {
    with(
        deployment("cart:1"),
        &format!("spec: {{template: {template}}}"),
    )
}

fn on_host() -> Json {
    templated("{spec: {hostNetwork: true}}")
}

#[test]
fn it_judges_the_template_of_every_kind_that_it_does_not_list() {
    let world = World::new([pod_rule(NO_HOST_NETWORK, "")]);
    let off = World::new([pod_rule(NO_HOST_NETWORK, "templates: false")]);
    for kind in WorkloadKind::ALL {
        let of_kind = |source: Json| {
            let steps = kind.template_path().iter();
            let mut object = steps.rfold(
                source["spec"]["template"].clone(),
                |inner, key| json!({*key: inner}),
            );
            object["apiVersion"] = kind.resource().api_version.into();
            object["kind"] = kind.name().into();
            object["metadata"] = source["metadata"].clone();
            object
        };
        let (good, bad) = (of_kind(deployment("cart:1")), of_kind(on_host()));
        assert_eq!(world.create(&good).allowed().decision.results.len(), 1);
        world.create(&bad).denied("pods (org)");
        assert_eq!(world.audit(&bad).unwrap().violations().count(), 1);
        assert_eq!(
            off.create(&bad).refusal.is_some(),
            kind == WorkloadKind::Pod
        );
    }
    let listed = pod_rule("object.kind == 'Deployment'", "kinds: [Pod, Deployment]");
    World::new([listed]).deploy().allowed();
    let custom = pod_rule("false", "kinds: [Pod.example.com]");
    World::new([custom]).deploy().allowed();
    let borrowing = "{apiVersion: argoproj.io/v1alpha1, kind: Rollout, \
                     spec: {template: null, workloadRef: {kind: Deployment, name: cart}}}";
    let world = World::new([pod_rule("false", "")]);
    world.create(&with(on_host(), borrowing)).allowed();
}

#[test]
fn every_variable_shows_the_pod() {
    let old = templated("{metadata: {labels: {tier: old}}}");
    let new = templated("{metadata: {labels: {tier: new}}}");
    for expression in [
        "[object.kind, request.kind.kind, release.kind] == ['Pod', 'Pod', 'Pod']",
        "request.resource.resource == 'pods' && request.userInfo.username == 'dev'",
        "request.object == object && request.oldObject == oldObject",
        "[oldObject, object].map(pod, pod.metadata.labels.tier) == ['old', 'new']",
        "object.metadata.name == 'cart' && object.metadata.namespace == 'shop'",
        "object.metadata.ownerReferences[0].kind == 'ReplicaSet'",
        "release.podSpec == object.spec && release.containers == object.spec.containers",
        "object.spec.serviceAccountName == 'default'",
    ] {
        let admission = World::new([pod_rule(expression, "")]).update(&new, &old);
        assert_eq!(
            admission.allowed().decision.results.len(),
            1,
            "{expression}"
        );
    }
    let told = "spec: {messageExpression: \"'no ' + object.spec.containers[0].image\"}";
    World::new([with(pod_rule("oldObject != null", ""), told)])
        .deploy()
        .denied("pods (org): no cart:2\n    this rule is on Pods");
}

#[test]
fn selectors_read_the_labels_of_the_template() {
    let world = World::new([pod_rule(
        "false",
        "objectSelector: {matchLabels: {tier: web}}",
    )]);
    let (plain, labels) = (deployment("cart:1"), "{metadata: {labels: {tier: web}}}");
    world.create(&with(plain.clone(), labels)).allowed();
    world.create(&templated(labels)).denied("pods");
    world.update(&plain, &templated(labels)).denied("pods");
}

#[test]
fn what_broke_it_before_can_be_scaled_but_not_released() {
    let world = World::new([pod_rule(NO_HOST_NETWORK, "")]);
    let scaled = with(on_host(), "spec: {replicas: 5}");
    let admission = world.update(&scaled, &on_host());
    admission.allowed().warns("already failed");
    let released = with(on_host(), "spec: {template: {spec: {hostname: new}}}");
    world.update(&released, &on_host()).denied("pods");
    world
        .update(&on_host(), &deployment("cart:1"))
        .denied("pods");
    world.update(&deployment("cart:1"), &on_host()).allowed();
}
