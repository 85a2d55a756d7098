//! Release gates for some namespaces or apps, on each path.

use super::bundles::{LOCAL, bundle, pipeline, step};
use super::deliveries::{local, remote, settings_map};
use super::*;

fn narrowed(spec: &str) -> Json {
    with(freeze(), &format!("spec: {spec}"))
}

fn only_in(name: &str) -> Json {
    narrowed(&format!(
        "{{namespaceSelector: {{matchLabels: {{kubernetes.io/metadata.name: {name}}}}}}}"
    ))
}

fn applied(value: &str, app: &str) -> Json {
    let labels = format!("{{argocd.argoproj.io/instance: shop, app.kubernetes.io/name: {app}}}");
    with(
        settings_map(value),
        &format!("metadata: {{labels: {labels}}}"),
    )
}

#[test]
fn a_narrowed_gate_holds_its_own_on_every_path_and_stays_a_release_gate() {
    let (old, new) = (deployment("cart:1"), deployment("cart:2"));
    let to_shop = Target {
        namespace: "shop",
        ..LOCAL
    };
    for (gate, holds) in [
        (only_in("shop"), true),
        (only_in("bank"), false),
        (narrowed("{apps: [till, cart]}"), true),
        (narrowed("{apps: [till]}"), false),
        (with(only_in("shop"), "spec: {apps: [till]}"), false),
    ] {
        let world = World::new([pipeline(), gate.clone()]);
        let sets = ([old.clone()], [new.clone()]);
        let held = [
            world.update(&new, &old).decision,
            world
                .update(&applied("b", "cart"), &applied("a", "cart"))
                .decision,
            world.deliver(&local(&sets.0, &sets.1)),
            world.deliver(&remote(&sets.0, &sets.1)),
            step(&world, &bundle("{}"), to_shop),
        ];
        assert_eq!(held.map(|it| it.is_denied()), [holds; 5], "{gate}");
        world
            .update(&with(old.clone(), "spec: {replicas: 3}"), &old)
            .allowed();
    }
}

#[test]
fn renaming_the_app_with_the_release_does_not_escape() {
    let world = World::new([narrowed("{apps: [cart]}")]);
    let renamed = with(
        deployment("cart:2"),
        "metadata: {labels: {app.kubernetes.io/name: other}}",
    );
    world
        .update(&renamed, &deployment("cart:1"))
        .denied("freeze");
    world
        .update(&applied("b", "other"), &applied("a", "cart"))
        .denied("freeze");
}

#[test]
fn a_namespace_that_cannot_be_seen_counts_as_selected() {
    let risky = narrowed("{namespaceSelector: {matchLabels: {risk: high}}}");
    let world = World::new([pipeline(), risky]);
    world.deploy().allowed();
    assert!(
        world
            .deliver(&remote(&[], &[deployment("cart:2")]))
            .is_denied()
    );
    assert!(step(&world, &bundle("{}"), LOCAL).is_denied());
    // Where the Bundle is stored says nothing of where it goes.
    let world = World::new([pipeline(), only_in("shop")]);
    assert_eq!(world.create(&bundle("{}")).allowed().warnings, [""; 0]);
}

#[test]
fn narrowing_that_could_not_work_is_refused_by_name() {
    let world = World::new([]);
    for (gate, cause) in [
        (only_in("kube-system"), "only exempt namespaces"),
        (
            only_in("'shop-*'"),
            "spec.namespaceSelector: it matches nothing",
        ),
        (
            with(only_in("shop"), "spec: {match: {}}"),
            "a rule takes spec.match.namespaceSelector",
        ),
        (narrowed("{apps: ['cart,till']}"), "spec.apps[0]"),
        (
            narrowed("{apps: [cart], match: {}}"),
            "spec.apps: is for release gates",
        ),
    ] {
        let invalid = tidegate_api::check("kardinal.io", "PolicyGate", &gate, None)
            .unwrap()
            .err();
        let said = invalid.map_or_else(
            || {
                review_gate(&gate, world.snapshot.settings())
                    .unwrap()
                    .join("\n")
            },
            |invalid| invalid.to_string(),
        );
        assert!(said.contains(cause), "{cause:?} is not in {said:?}");
    }
}

#[test]
fn a_config_map_that_declares_no_app_belongs_to_its_helm_release() {
    let of_release = |value| {
        with(
            settings_map(value),
            "metadata: {annotations: {meta.helm.sh/release-name: cart}}",
        )
    };
    let denial =
        World::new([narrowed("{apps: [cart]}")]).update(&of_release("b"), &of_release("a"));
    denial.denied("tidegate override -n shop --app cart ");
}
