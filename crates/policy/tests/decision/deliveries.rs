//! A set of objects is one release.

use tidegate_api::ObjectKey;

use super::facts::{HEALTHY, history};
use super::*;

const NONE: [&str; 0] = [];

pub(super) fn settings_map(value: &str) -> Json {
    with(
        object("v1", "ConfigMap", "shop", "settings", Json::Null),
        &format!("data: {{key: {value}}}"),
    )
}

fn till() -> Json {
    with(
        deployment("till:1"),
        "metadata: {name: till, labels: {tier: payments}}",
    )
}

/// A delivery to this cluster that turns the set `old` into `new`.
pub(super) fn local(old: &[Json], new: &[Json]) -> Delivery {
    let owner = object("cd.wardn.space/v1alpha1", "App", "team", "cart", json!({}));
    Delivery {
        owner: ObjectKey::of(&owner),
        namespace: "shop".into(),
        user: Some(User::new(
            "system:serviceaccount:team:tidegate-deployer".into(),
            Vec::new(),
        )),
        objects: Some(ObjectChanges::between(old, new)),
        ..Delivery::default()
    }
}

pub(super) fn remote(old: &[Json], new: &[Json]) -> Delivery {
    Delivery {
        environment: Some("prod".into()),
        is_remote: true,
        ..local(old, new)
    }
}

pub(super) fn unrendered() -> Delivery {
    Delivery {
        objects: None,
        ..remote(&[], &[])
    }
}

impl World {
    pub(super) fn deliver(&self, delivery: &Delivery) -> Decision {
        decide(
            &delivery.change_set(&Arena::new()).unwrap(),
            &self.snapshot,
            self.now,
        )
    }

    /// The names of the gates that hold `delivery`.
    fn holding(&self, delivery: &Delivery) -> Vec<String> {
        let results = self.deliver(delivery).results.into_iter();
        results
            .filter(GateResult::denies)
            .map(|result| result.gate.name.clone())
            .collect()
    }

    fn hold_text(&self, delivery: &Delivery) -> String {
        self.deliver(delivery)
            .hold()
            .expect("it was allowed")
            .to_string()
    }
}

#[test]
fn a_freeze_holds_every_kind_of_change() {
    let world = World::new([freeze()]);
    let cart = deployment("cart:1");
    let role = object(
        "rbac.authorization.k8s.io/v1",
        "ClusterRole",
        "",
        "r",
        Json::Null,
    );
    for (old, new) in [
        (vec![cart.clone()], vec![deployment("cart:2")]),
        (
            vec![cart.clone()],
            vec![with(cart.clone(), "spec: {replicas: 2}")],
        ),
        (vec![settings_map("a")], vec![settings_map("b")]),
        (vec![], vec![role]),
        (vec![settings_map("a")], vec![]),
        (vec![cart.clone()], vec![]),
        (vec![cart.clone()], vec![cart]),
    ] {
        assert_eq!(world.holding(&local(&old, &new)), ["freeze"], "{new:?}");
        assert_eq!(world.holding(&remote(&old, &new)), ["freeze"], "{new:?}");
    }
}

#[test]
fn a_change_beside_a_workload_is_judged_as_that_workload() {
    let world = World::new([
        gate(
            ORG,
            "not-cart",
            "release.app != 'cart' || object.kind != 'Deployment'",
        ),
        gate(ORG, "moves", "object.spec != oldObject.spec"),
    ]);
    let alone = world.deliver(&local(&[settings_map("a")], &[settings_map("b")]));
    let outcomes = Vec::from_iter(alone.results.iter().map(|result| result.outcome));
    assert_eq!(outcomes, [Outcome::NotApplicable; 2]);
    assert_eq!(
        alone.results[1].message,
        "it reads object.kind, which this change does not have"
    );
    let [old, new] = ["a", "b"].map(|value| [settings_map(value), deployment("cart:1")]);
    assert_eq!(world.holding(&local(&old, &new)), ["not-cart"]);
}

#[test]
fn a_rule_names_the_object_and_a_new_namespace_counts() {
    let world = World::new([rule("pinned", "false"), freeze()]);
    let mut first = local(
        &[],
        &[with(deployment("cart:2"), "metadata: {namespace: fresh}")],
    );
    assert_eq!(
        world.hold_text(&first),
        "held by pinned: pinned (Deployment fresh/cart 2 in fresh); \
         an override can open it: tidegate override -n fresh --app cart --gate pinned --reason TEXT"
    );
    first
        .namespaces
        .push(Namespace::new(&with(shop(), "metadata: {name: fresh}")));
    assert_eq!(world.holding(&first), ["freeze", "pinned"]);
}

#[test]
fn a_remote_delivery_answers_to_its_own_environment_and_its_owners_team() {
    let world = World::new([
        freeze(),
        gate("team", "ours", "false"),
        gate("shop", "theirs", "false"),
    ]);
    for mut delivery in [unrendered(), remote(&[], &[deployment("cart:2")])] {
        assert_eq!(world.holding(&delivery), ["freeze", "ours"]);
        delivery.environment = Some("dev".into());
        assert_eq!(world.holding(&delivery), NONE);
    }
}

#[test]
fn a_gate_never_passes_for_want_of_objects() {
    let selecting = with(
        gate(ORG, "g", "true"),
        "spec: {selector: {matchLabels: {a: b}}}",
    );
    for (gate, input) in [
        (
            gate(ORG, "g", "upstream.staging.soakMinutes >= 1"),
            "upstream.staging",
        ),
        (gate(ORG, "g", "release.app != 'till'"), "release.app"),
        (selecting, "the object's labels"),
        (rule("g", "true"), "the object's kind"),
    ] {
        let world = World::new([gate.clone()]);
        let expected = format!(
            "held by g: error: the gate reads {input}, which is unknown while the objects are not rendered; \
             an override can open it: tidegate override -n team --app cart --gate g --reason TEXT"
        );
        assert_eq!(world.hold_text(&unrendered()), expected);
        let trial = World::new([with(gate, "spec: {mode: audit}")]);
        assert_eq!(trial.holding(&unrendered()), NONE);
    }
}

#[test]
fn a_gate_on_the_user_fails_without_an_author() {
    let world = World::new([gate(ORG, "g", "release.user != 'intern'")]);
    let mut delivery = local(&[], &[deployment("cart:1")]);
    assert_eq!(world.holding(&delivery), NONE);
    delivery.user = None;
    assert!(
        world
            .hold_text(&delivery)
            .contains("release.user, which is unknown")
    );
}

#[test]
fn a_gate_that_selects_a_workload_holds_its_removal_and_its_scaling() {
    let world = World::new([with(
        freeze(),
        "spec: {selector: {matchLabels: {tier: payments}}}",
    )]);
    let old = [deployment("cart:1"), till()];
    let scaled = with(till(), "spec: {replicas: 0}");
    for path in [local, remote] {
        assert_eq!(
            world.holding(&path(&old, &[deployment("cart:2"), till()])),
            NONE
        );
        assert_eq!(
            world.holding(&path(&old, &[deployment("cart:2")])),
            ["freeze"]
        );
        assert_eq!(
            world.holding(&path(&old, &[deployment("cart:2"), scaled.clone()])),
            ["freeze"]
        );
    }
}

#[test]
fn a_new_rule_strands_nothing_that_is_deployed() {
    let world = World::new([rule("pinned", "release.version != '1'")]);
    let old = [deployment("cart:1"), settings_map("a")];
    let scaled = with(deployment("cart:1"), "spec: {replicas: 2}");
    for path in [local, remote] {
        assert_eq!(
            world.holding(&path(&old, &[scaled.clone(), settings_map("b")])),
            NONE
        );
        assert_eq!(world.holding(&path(&old, &[])), NONE);
        assert_eq!(world.holding(&path(&[], &old)), ["pinned"]);
    }
}

#[test]
fn a_rule_on_pods_judges_a_delivered_template() {
    let pinned = rule("pods", "object.spec.containers[0].image != 'cart:latest'");
    let world = World::new([with(pinned, "spec: {match: {kinds: [Pod]}}")]);
    let (good, bad) = ([deployment("cart:1")], [deployment("cart:latest")]);
    for delivery in [local, remote] {
        assert!(world.deliver(&delivery(&bad, &good)).allowed());
        assert_eq!(world.holding(&delivery(&good, &bad)), ["pods"]);
    }
}

#[test]
fn a_remote_update_has_its_old_side() {
    let world = World::new([
        gate(ORG, "forward", "release.version > previousBundle.version"),
        gate(ORG, "known", "release.newImages != ['cart:3']"),
    ]);
    let from_two = |image| world.holding(&remote(&[deployment("cart:2")], &[deployment(image)]));
    assert_eq!(from_two("cart:1"), ["forward"]);
    assert_eq!(from_two("cart:3"), ["known"]);
}

#[test]
fn a_rollback_carries_nothing_else() {
    let world = World::new([
        freeze(),
        history("shop", &[("cart:2", HEALTHY), ("cart:1", HEALTHY)]),
    ]);
    let old = [deployment("cart:2"), till(), settings_map("a")];
    let back = || deployment("cart:1");
    let elsewhere = with(settings_map("a"), "metadata: {namespace: other}");
    assert_eq!(
        world.holding(&local(&old, &[back(), till(), settings_map("a")])),
        NONE
    );
    assert_eq!(
        world.hold_text(&local(&old, &[back(), till(), settings_map("b")])),
        "held by freeze: freeze (not a rollback, since ConfigMap shop/settings in prod gets a new change); \
         an override can open it: tidegate override -n shop --app cart --gate freeze --reason TEXT"
    );
    for new in [
        vec![back(), till(), settings_map("b")],
        vec![back(), till()],
        vec![back(), settings_map("a")],
        vec![back(), till(), settings_map("a"), elsewhere],
        vec![
            back(),
            with(till(), "spec: {replicas: 9}"),
            settings_map("a"),
        ],
        vec![
            with(back(), "spec: {replicas: 9}"),
            till(),
            settings_map("a"),
        ],
    ] {
        let mut delivery = local(&old, &new);
        assert_eq!(world.holding(&delivery), ["freeze"], "{new:?}");
        // Unless those changes go back too.
        delivery.restores_earlier_set = true;
        assert_eq!(world.holding(&delivery), NONE, "{new:?}");
    }
}

#[test]
fn a_restored_set_passes_only_the_gates_that_let_rollbacks_pass() {
    let strict = with(gate(ORG, "strict", "false"), "spec: {rollbacks: judge}");
    let world = World::new([freeze(), strict, rule("pinned", "release.version == '2'")]);
    let mut delivery = remote(&[deployment("cart:2")], &[deployment("cart:1")]);
    delivery.restores_earlier_set = true;
    assert_eq!(world.holding(&delivery), ["pinned", "strict"]);
    // Here admission will follow, and its history does not show that template.
    delivery.is_remote = false;
    assert_eq!(world.holding(&delivery), ["freeze", "pinned", "strict"]);
}

#[test]
fn only_the_exempt_part_of_a_set_is_exempt() {
    let world = World::new([with(
        freeze(),
        "metadata: {labels: null, annotations: {kardinal.io/applies-to: '*'}}",
    )]);
    let repair = with(deployment("repair:1"), "metadata: {namespace: kube-system}");
    for path in [local, remote] {
        let exempt = world.deliver(&path(&[], std::slice::from_ref(&repair)));
        assert_eq!(
            (exempt.exemption, exempt.hold()),
            (Some(Exemption::Namespace), None)
        );
        assert_eq!(
            world.holding(&path(&[], &[repair.clone(), settings_map("a")])),
            ["freeze"]
        );
    }
}

#[test]
fn the_task_label_spares_no_delivered_job() {
    let world = World::new([gate(ORG, "soak", "upstream.staging.soakMinutes >= 1")]);
    let job = "{apiVersion: batch/v1, kind: Job, metadata: {annotations: {tidegate.io/task-origin: release}}}";
    let mut delivery = remote(&[], &[with(deployment("migrate:2"), job)]);
    delivery.user = Some(User::new(Settings::CONTROLLER_USER.into(), Vec::new()));
    assert!(
        world
            .hold_text(&delivery)
            .contains("migrate:2 has not run healthy in staging")
    );
}

#[test]
fn a_set_opens_when_all_of_it_may_go_at_once() {
    let expression = "release.app == 'cart' ? schedule.hour in [13, 16] : schedule.hour >= 14";
    let world = World::new([gate(ORG, "hours", expression)]);
    let decision = world.deliver(&local(&[], &[deployment("cart:1"), till()]));
    assert_eq!(decision.opens_at, Some(time("2027-01-09T16:00:00Z")));
}

#[test]
fn stale_facts_hold_a_delivery() {
    let mut world = World::new([]);
    world
        .snapshot
        .confirm(FactKind::Gate, time("2027-01-09T11:00:00Z"));
    let decision = world.deliver(&local(&[], &[settings_map("a")]));
    assert!(!decision.allowed() && matches!(decision.hold(), Some(Hold::Stale(_))));
}

#[test]
fn an_object_without_a_kind_is_an_error_and_no_verdict() {
    let delivery = local(&[], &[with(deployment("cart:1"), "kind: null")]);
    let error = delivery.change_set(&Arena::new()).err().unwrap();
    assert_eq!(error.to_string(), "kind is missing");
}

#[test]
fn a_denial_reaches_a_delivery_as_data() {
    let world = World::new([gate(ORG, "weekend", "!schedule.isWeekend")]);
    let hold = world.deploy().decision.hold().unwrap();
    let status =
        json!({"code": 403, "message": "in any words", "details": {"causes": hold.causes()}});
    let read = Hold::from_status(&serde_json::from_value(status).unwrap()).unwrap();
    assert_eq!(
        read.to_string(),
        "held by weekend: weekend; opens at 2027-01-11T00:00:00Z; \
         an override can open it: tidegate override -n shop --app cart --gate weekend --reason TEXT"
    );
}

#[test]
fn nobody_passes_a_spec_off_as_anothers() {
    let environment = |image: &str, name: &str, group: &str| {
        let mut object = object(
            &format!("{}/v1alpha1", tidegate_api::kindling::GROUP),
            "DevStagingEnvironment",
            "shop",
            "cart",
            json!({"image": image}),
        );
        let author = User {
            name: name.into(),
            groups: vec![group.into()],
        };
        object["metadata"]["annotations"] = json!({"tidegate.io/changed-by": author.stamp()});
        object
    };
    let (world, stored) = (World::new([]), environment("cart:1", "lead", "leads"));
    world.update(&stored, &stored).allowed();
    world
        .update(&environment("cart:2", "dev", "staff"), &stored)
        .allowed();
    for forged in [
        environment("cart:2", "lead", "leads"),
        environment("cart:2", "dev", "leads"),
    ] {
        world
            .update(&forged, &stored)
            .denied("tidegate.io/changed-by names");
    }
}

#[test]
fn only_the_controller_and_its_agent_speak_for_an_author() {
    const AGENT: &str = "system:serviceaccount:tidegate-system:tidegate-agent";
    const NAMESAKE: &str = "system:serviceaccount:shop:tidegate-agent";
    let settings = Settings {
        modules: vec!["fleet".into()],
        ..Settings::default()
    };
    let marks = r#"metadata: {annotations: {delivery.tidegate.io/owner: a, tidegate.io/changed-by: '{"username": "lead"}'}}"#;
    let (arena, object) = (Arena::new(), with(deployment("cart:1"), marks));
    for (sender, seen) in [
        (Settings::CONTROLLER_USER, "lead"),
        (AGENT, "lead"),
        (NAMESAKE, NAMESAKE),
        ("dev", "dev"),
    ] {
        let request = Request::imagine(
            &arena,
            Value::from_json(&object, &arena),
            Value::Null,
            sender,
            [],
        )
        .unwrap();
        let request = attribute(request, &settings, &arena);
        assert_eq!(
            (
                request.user,
                request.raw.at(&["userInfo", "username"]).as_str()
            ),
            (seen, Some(seen))
        );
    }
}
