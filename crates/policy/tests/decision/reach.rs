//! Gates that can have no effect.

use super::*;
use tidegate_api::kardinal::Checkpoint::{
    self, Deliveries, NamingPipelines, Promotions, RemoteDeliveries,
};

const SKIP: &str = "kardinal.io/type: skip-permission";

fn install(modules: &[&str]) -> World {
    let settings = Settings {
        modules: Vec::from_iter(modules.iter().map(|name| name.to_string())),
        extra_kinds: vec!["Namespace".into(), "CloneSet.apps.kruise.io".into()],
        ..Settings::default()
    };
    World::with_settings(settings, [])
}

fn matching(text: &str) -> Json {
    with(rule("g", "false"), &format!("spec: {{match: {{{text}}}}}"))
}

fn in_namespace(gate: Json, namespace: &str) -> Json {
    with(gate, &format!("metadata: {{namespace: {namespace}}}"))
}

fn checkpoints(world: &World, gate: &Json) -> Vec<Checkpoint> {
    let mut world = world.clone();
    world.add(gate.clone());
    let stored = world.snapshot.gates().next().unwrap();
    gate_state(stored, &world.snapshot, world.now).checkpoints
}

#[test]
fn what_no_install_could_enforce_is_refused() {
    let world = install(&["apps", "fleet", "promotion", "staging"]);
    let reading = |expression, kinds| {
        with(
            rule("g", expression),
            &format!("spec: {{match: {{kinds: [{kinds}]}}}}"),
        )
    };
    let terms = |text| matching(&format!("objectSelector: {{matchExpressions: [{text}]}}"));
    let skip = with(freeze(), &format!("metadata: {{labels: {{{SKIP}}}}}"));
    for (gate, cause) in [
        (
            matching("kinds: [Job, Deploymnet]"),
            "did you mean Deployment?",
        ),
        (matching("kinds: [Configmap]"), "did you mean ConfigMap?"),
        (
            matching("kinds: [NetworkPolicies]"),
            "did you mean NetworkPolicy?",
        ),
        (
            matching("kinds: [Ingress.networking]"),
            "did you mean Ingress?",
        ),
        (matching("kinds: [Role.rbac.k8s.io]"), "did you mean Role?"),
        (matching("kinds: [Pod.v1]"), "did you mean Pod?"),
        (
            matching("kinds: [Bundle.kardinal.oi]"),
            "did you mean Bundle?",
        ),
        (
            matching("kinds: [PolicyGate, GateOverride]"),
            "no gate can block",
        ),
        (matching("kinds: [PodExecOptions]"), "no gate can block"),
        (
            terms("{key: a, operator: Exists}, {key: a, operator: DoesNotExist}"),
            "objectSelector: it matches nothing",
        ),
        (
            terms("{key: a, operator: In, values: [b]}, {key: a, operator: NotIn, values: [b]}"),
            "no legal value of the label a",
        ),
        (
            with(freeze(), "spec: {selector: {matchLabels: {app: 'cart-*'}}}"),
            "spec.selector: it matches nothing",
        ),
        (
            matching("namespaceSelector: {matchLabels: {'a=b': c}}"),
            "cannot be the key of a label",
        ),
        (
            gate(ORG, "g", "delegation.status != 'Rejected'"),
            "delegation.status is always empty",
        ),
        (
            reading("release.containers.all(c, has(c.resources))", "CloneSet"),
            "release.containers is always empty",
        ),
        (
            reading("release.images.all(i, i != 'x')", "ConfigMap"),
            "release.images is always empty",
        ),
        (in_namespace(skip.clone(), "shop"), "only an org gate can"),
        (
            with(skip, "metadata: {labels: {kardinal.io/applies-to: null}}"),
            "applies to no environment",
        ),
        (
            matching(
                "namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: kube-system}}",
            ),
            "only exempt namespaces",
        ),
    ] {
        world.create(&gate).denied(cause);
        assert_eq!(checkpoints(&world, &gate), [], "{cause}");
    }
}

#[test]
fn what_only_a_module_can_ask_needs_that_module() {
    let in_prod = "metadata: {labels: {kardinal.io/applies-to: prod}}";
    let selecting = |label| matching(&format!("namespaceSelector: {{matchLabels: {{{label}}}}}"));
    let namespaces = || matching("kinds: [Namespace]");
    for (gate, cause, module, checkpoint) in [
        (
            with(freeze(), "metadata: {labels: null}"),
            "applies to no environment",
            "promotion",
            NamingPipelines,
        ),
        (
            matching("kinds: [Service]"),
            "not registered",
            "staging",
            Deliveries,
        ),
        (
            in_namespace(freeze(), "kube-system"),
            "is exempt",
            "promotion",
            Promotions,
        ),
        (
            in_namespace(matching(""), "kube-system"),
            "is exempt",
            "fleet",
            RemoteDeliveries,
        ),
        (
            in_namespace(namespaces(), "shop"),
            "in no namespace",
            "apps",
            RemoteDeliveries,
        ),
        (
            with(namespaces(), in_prod),
            "in no environment",
            "fleet",
            RemoteDeliveries,
        ),
        (
            in_namespace(selecting("kubernetes.io/metadata.name: bank"), "shop"),
            "leaves out shop",
            "apps",
            RemoteDeliveries,
        ),
        (
            with(selecting("tidegate.io/environment: dev"), in_prod),
            "selects no environment",
            "fleet",
            RemoteDeliveries,
        ),
    ] {
        install(&["lifecycle"]).create(&gate).denied(cause);
        let world = install(&[module]);
        let only = format!("holds only {checkpoint}");
        world.create(&gate).allowed().warns(cause).warns(&only);
        assert_eq!(checkpoints(&world, &gate), [checkpoint]);
    }
}

#[test]
fn a_gate_may_come_before_its_namespaces_and_name_any_real_kind() {
    let world = install(&[]);
    for gate in [
        with(
            freeze(),
            "metadata: {labels: {kardinal.io/applies-to: yet-to-come}}",
        ),
        in_namespace(freeze(), "unlabelled"),
        matching("namespaceSelector: {matchLabels: {pci: 'yes', empty: ''}}"),
        matching("objectSelector: {matchExpressions: [{key: a, operator: NotIn, values: [b]}]}"),
        matching("kinds: [Namespace]"),
        matching("kinds: [CloneSet]"),
        matching("kinds: [Pod, Service.serving.knative.dev, Job.batch.volcano.sh]"),
        in_namespace(matching("kinds: [Bundle]"), "kube-system"),
    ] {
        world.create(&gate).allowed();
        assert_eq!(
            checkpoints(&world, &gate),
            [Checkpoint::Admission],
            "{gate}"
        );
    }
}

#[test]
fn a_rule_that_holds_for_some_of_its_kinds_warns_of_the_others() {
    let kinds = "spec: {match: {kinds: [Deployment, Service, CloneSet]}}";
    install(&[])
        .create(&with(rule("g", "size(release.containers) < 3"), kinds))
        .allowed()
        .warns("Service is not registered")
        .warns("always empty for a CloneSet");
}

#[test]
fn a_stored_one_can_be_applied_again_but_no_gate_becomes_one() {
    let (world, stored) = (install(&[]), with(freeze(), "metadata: {labels: null}"));
    let relabelled = with(stored.clone(), "metadata: {labels: {team: a}}");
    let admission = world.update(&relabelled, &stored);
    admission.allowed().warns("it has no effect");
    world.update(&freeze(), &stored).allowed();
    world.update(&stored, &freeze()).denied("no environment");
}
