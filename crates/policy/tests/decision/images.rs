//! Signatures, pins and digests, with what a registry would say stated as facts.

use std::pin::Pin;

use tidegate_cel::ImageReference;
use tidegate_policy::images::{self as rules, Answer, Evidence, ImageFacts, Lookup, Stated, Trust};
use tidegate_policy::release::WorkloadKind;

use super::approvals::{approval, second_person};
use super::deliveries::local;
use super::facts::{HEALTHY, history};
use super::*;

const SIGNED: &str = "release.containers.all(c, image(c.image).isSigned('ci'))";
const V1: &str = "r.example/cart:1";
const V2: &str = "r.example/cart:2";

fn trust(namespace: &str) -> Json {
    object(
        "tidegate.io/v1alpha1",
        "ImageTrust",
        namespace,
        "ci",
        yaml("{images: ['r.example/**'], keys: [key]}"),
    )
}

/// `image` with the digest that repeats `hex`.
fn at(image: &str, hex: &str) -> String {
    format!("{image}@sha256:{}", hex.repeat(64))
}

fn pinned(pin: &str) -> Json {
    let cart = deployment(pin.split('@').next().unwrap());
    with(
        cart,
        &format!(
            "spec: {{template: {{metadata: {{annotations: {{tidegate.io/digests: '{pin}'}}}}}}}}"
        ),
    )
}

/// The history of releases that were pinned so, newest first.
fn pinned_history(namespace: &str, pins: &[&str]) -> Json {
    let mut stored = history(
        namespace,
        &Vec::from_iter(pins.iter().map(|pin| (*pin, HEALTHY))),
    );
    for (index, pin) in pins.iter().enumerate() {
        let hash = inspect(&pinned(pin), &Json::Null, |set| {
            set.first_write().workload.unwrap().template_hash(&[])
        });
        stored["spec"]["releases"][index]["templateHash"] = hash.into();
    }
    stored
}

/// A registry that has yet to answer anything.
struct Silent;

impl ImageFacts for Silent {
    fn digest(&self, _: &ImageReference) -> Option<Answer<Arc<str>>> {
        None
    }

    fn evidence(&self, _: &ImageReference, _: &str, _: &Trust) -> Option<Answer<Arc<Evidence>>> {
        None
    }

    fn look_up(&self, _: &[Lookup]) -> Pin<Box<dyn Future<Output = ()> + Send>> {
        panic!("a decision called a registry")
    }
}

impl World {
    fn silent(facts: impl IntoIterator<Item = Json>) -> Self {
        let mut world = Self::new(facts);
        world.snapshot.set_image_facts(Arc::new(Silent));
        world
    }

    /// States that a tag has the digest in `pin`, and `rest`.
    fn state(&mut self, pin: &str, rest: &str) {
        let (image, digest) = pin.split_once('@').unwrap();
        let facts = yaml(&format!(
            "spec: {{image: '{image}', digest: '{digest}', {rest}}}"
        ));
        self.snapshot.state_image(Stated::new(&facts).unwrap());
    }

    /// The object after the mutator, and how many look-ups that wanted.
    fn mutated(&self, object: &Json, old: &Json) -> (Json, usize) {
        let pins = inspect(object, old, |set| {
            rules::pins(set, &self.snapshot, self.now)
        });
        let mut mutated = object.clone();
        if let Some(change) = pins.change {
            json_patch::patch(
                &mut mutated,
                &patch::pins(WorkloadKind::Deployment, object, &change),
            )
            .unwrap();
        }
        (mutated, pins.lookups.len())
    }

    fn release_image(&self, image: &str) -> Admission {
        self.create(&self.mutated(&deployment(image), &Json::Null).0)
    }
}

#[test]
fn a_denial_says_why_an_image_is_unsigned() {
    for (stated, reason) in [
        ("", "r.example/cart:1 has no signature"),
        ("signedBy: [vendor]", "is signed by another signer"),
        (
            "attestations: [{trust: ci, predicateType: t, predicate: {}}]",
            "has an attestation, but no signature",
        ),
        (
            "unreachable: true",
            "cannot look up r.example/cart:1: cannot reach the registry",
        ),
    ] {
        let mut world = World::silent([trust(ORG), rule("signed", SIGNED)]);
        world.state(&at(V1, "a"), stated);
        world.release_image(V1).denied(reason);
        assert!(world.deliver(&local(&[], &[deployment(V1)])).is_denied());
        world.state(&at(V1, "a"), "signedBy: [ci]");
        world.release_image(V1).allowed();
        assert!(world.deliver(&local(&[], &[deployment(V1)])).allowed());
    }
}

#[test]
fn a_team_cannot_supply_the_trust_of_an_org_gate() {
    let mut world = World::silent([trust("shop"), rule("signed", SIGNED)]);
    world.state(&at(V1, "a"), "signedBy: [ci]");
    world.release_image(V1).denied("unknown trust");
}

#[test]
fn only_a_covered_image_is_looked_up() {
    for (facts, image, reason, wanted) in [
        (vec![], V1, "", 0),
        (vec![trust("blog")], V1, "", 0),
        (vec![trust(ORG)], &*at(V1, "a"), "", 0),
        (vec![trust(ORG)], V1, "has not finished; retry shortly", 1),
        (
            vec![trust(ORG), rule("signed", SIGNED)],
            &at(V1, "a"),
            "has not finished; retry shortly",
            1,
        ),
        (
            vec![trust(ORG), rule("signed", SIGNED)],
            "r.example.org/cart:1",
            "outside the images of the ImageTrust ci",
            0,
        ),
    ] {
        let admission = World::silent(facts).release_image(image);
        match reason {
            "" => admission.allowed(),
            reason => admission.denied(reason),
        };
        assert_eq!(admission.decision.lookups.len(), wanted, "{image}");
    }
}

#[test]
fn a_release_that_the_mutator_missed_is_told_to_retry() {
    let mut world = World::silent([trust(ORG)]);
    world.state(&at(V1, "a"), "");
    world
        .create(&deployment(V1))
        .denied("was not pinned to its digest in time; retry shortly");
}

#[test]
fn only_a_new_template_takes_up_a_moved_tag() {
    let (running, moved) = (pinned(&at(V1, "a")), at(V1, "b"));
    let mut world = World::silent([trust(ORG), pinned_history("shop", &[&at(V1, "a")])]);
    world.state(&moved, "");
    for (change, pin) in [
        ("{}", at(V1, "a")),
        ("spec: {replicas: 5}", at(V1, "a")),
        (
            "spec: {template: {metadata: {annotations: {kubectl.kubernetes.io/restartedAt: now}}}}",
            at(V1, "a"),
        ),
        (
            "spec: {template: {spec: {serviceAccountName: other}}}",
            moved.clone(),
        ),
    ] {
        // As `kubectl replace` sends it, and as a patch does.
        for sent in [deployment(V1), running.clone()] {
            let (mutated, _) = world.mutated(&with(sent, change), &running);
            assert_eq!(mutated, with(pinned(&pin), change), "{change}");
        }
    }
}

#[test]
fn scaling_and_rolling_back_ask_no_registry() {
    let (first, second) = (at(V1, "a"), at(V2, "b"));
    for gate in [rule("signed", SIGNED), gate(ORG, "signed", SIGNED)] {
        let world = World::silent([trust(ORG), gate, pinned_history("shop", &[&second, &first])]);
        let running = pinned(&second);
        for (sent, stored) in [
            (
                with(running.clone(), "spec: {replicas: 5}"),
                with(running.clone(), "spec: {replicas: 5}"),
            ),
            (pinned(&first), pinned(&first)),
            (deployment(V1), pinned(&first)),
        ] {
            assert_eq!(world.mutated(&sent, &running), (stored.clone(), 0));
            assert!(
                world
                    .update(&stored, &running)
                    .allowed()
                    .decision
                    .lookups
                    .is_empty()
            );
        }
        world
            .update(&pinned(&at(V1, "c")), &running)
            .denied("retry shortly");
    }
}

#[test]
fn soak_follows_the_digest() {
    let soak = gate(ORG, "soak", "upstream.staging.soakMinutes >= 30");
    let mut world = World::silent([trust(ORG), soak, pinned_history("stage", &[&at(V1, "a")])]);
    for (image, hex, has_soak) in [
        (V1, "a", true),
        ("r.example/copy:9", "a", true),
        (V1, "b", false),
    ] {
        world.state(&at(image, hex), "");
        let admission = world.release_image(image);
        match has_soak {
            true => admission.allowed(),
            false => admission.denied("soak (org)"),
        };
        assert_eq!(
            world.deliver(&local(&[], &[deployment(image)])).allowed(),
            has_soak
        );
    }
}

#[test]
fn an_approval_of_a_manifest_fits_its_pinned_release() {
    let mut world = World::silent([trust(ORG)]);
    world.state(&at(V1, "a"), "");
    let hash = |object: &Json| {
        let part = inspect(object, &Json::Null, |set| {
            approved_part(set, &world.snapshot, world.now)
        });
        part.map(|part| part.hash())
    };
    let approved = hash(&deployment(V1)).unwrap();
    assert_eq!(approved, hash(&pinned(&at(V1, "a"))).unwrap());
    assert_ne!(approved, hash(&pinned(&at(V1, "b"))).unwrap());
    assert_eq!(hash(&deployment(V2)).unwrap_err().lookups[0].image, V2);
}

#[test]
fn an_approval_follows_the_digest() {
    let mut world = World::silent([trust(ORG), second_person()]);
    let deliver = |world: &World| world.deliver(&local(&[], &[deployment(V1)]));
    let waiting = deliver(&world);
    assert!(waiting.is_denied() && waiting.requests.is_empty());
    assert_eq!(waiting.lookups[0].image, V1);

    world.state(&at(V1, "a"), "");
    world.add(approval("ann", &deliver(&world)));
    assert!(deliver(&world).allowed());
    world.release_image(V1).allowed();

    world.state(&at(V1, "b"), "");
    assert!(deliver(&world).is_denied());
    world
        .release_image(V1)
        .denied("approval alone would open it");
    // Once it runs, the tag no longer matters.
    let again = world.deliver(&local(&[pinned(&at(V1, "a"))], &[deployment(V1)]));
    assert!(again.allowed());
}

#[test]
fn the_approval_of_a_bundle_follows_the_digest() {
    let spec = "{type: image, pipeline: cart, images: [{repository: r.example/cart, tag: '2'}]}";
    let creator = "metadata: {annotations: {tidegate.io/created-by: ci}}";
    let bundle = with(kardinal("Bundle", ORG, "cart-2", spec), creator);
    let pipeline = "{git: {url: 'https://example.com/cart'}, environments: [{name: prod}]}";
    let pipeline = kardinal("Pipeline", ORG, "cart", pipeline);
    let mut world = World::silent([trust(ORG), second_person(), pipeline, bundle.clone()]);
    let promote = |world: &World| {
        let arena = Arena::new();
        let target = Target {
            environment: Some("prod"),
            ..Target::default()
        };
        let set = ChangeSet::promotion(Value::from_json(&bundle, &arena), target);
        decide(&set, &world.snapshot, world.now)
    };
    let running = pinned(&at(V1, "a"));
    let deploy =
        |world: &World| world.update(&world.mutated(&deployment(V2), &running).0, &running);
    world.state(&at(V2, "b"), "");
    world.add(approval("ann", &promote(&world)));
    assert!(promote(&world).allowed());
    deploy(&world).allowed();

    world.state(&at(V2, "c"), "");
    assert!(promote(&world).is_denied());
    deploy(&world).denied("approval alone would open it");
}

#[test]
fn an_unpinned_pod_is_astray_only_on_another_digest() {
    for (image, running, is_astray) in [
        (V1, "a", false),
        (V1, "b", true),
        (&*at(V1, "a"), "b", false),
    ] {
        let pod = json!({
            "metadata": {"annotations": {"tidegate.io/digests": at(V1, "a")}},
            "spec": {"containers": [{"name": "app", "image": image}]},
            "status": {"containerStatuses": [{"name": "app", "imageID": at("r.example/cart", running)}]},
        });
        assert_eq!(
            rules::stray_digest(Value::from_json(&pod, &Arena::new())).is_some(),
            is_astray
        );
    }
}

#[test]
fn an_author_cannot_choose_a_pin() {
    let (running, chosen) = (pinned(&at(V1, "a")), pinned(&at(V1, "c")));
    let mut world = World::silent([trust(ORG), pinned_history("shop", &[&at(V1, "a")])]);
    world.state(&at(V1, "a"), "");
    assert_eq!(world.mutated(&chosen, &running).0, running);
    assert_eq!(world.mutated(&chosen, &Json::Null).0, running);
    world.update(&chosen, &running).denied("was not pinned");
}

#[test]
fn a_bare_pod_waits_for_the_registry_even_if_its_image_runs() {
    let image = at(V1, "a");
    let facts = [
        trust(ORG),
        rule("signed", SIGNED),
        pinned_history("shop", &[&image]),
    ];
    let spec = json!({"containers": [{"name": "cart", "image": image}]});
    let pod = object("v1", "Pod", "shop", "cart", spec);
    World::silent(facts).create(&pod).denied("retry shortly");
}
