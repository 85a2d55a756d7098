//! Bundles and Pipelines at admission.

use serde_json::{Value, json};

use crate::support::fixtures::{With, bundle, gate, pipeline};
use crate::support::{Tenant, eventually, shared};

fn cart_bundle() -> Value {
    bundle("cart-1", "cart", "registry.invalid/cart", "1.4.2")
}

fn add_pipeline(shop: &Tenant) {
    shop.apply(&pipeline("cart", &["first", &shop.environment, "last"]))
        .ok();
}

#[test]
fn a_bundle_is_stamped_and_its_spec_is_immutable() {
    let sandbox = shared();
    let shop = sandbox.tenant("shop");
    add_pipeline(&shop);
    let forged = cart_bundle().annotated("tidegate.io/created-by", "bob");
    shop.user("ci", "edit").apply(&forged).ok();

    shop.kubectl(
        "annotate bundle.kardinal.io/cart-1 --overwrite note=ok tidegate.io/created-by=bob",
    )
    .ok();
    let metadata = &shop.get("bundle.kardinal.io/cart-1")["metadata"];
    assert_eq!(metadata["labels"]["kardinal.io/pipeline"], "cart");
    assert_eq!(metadata["annotations"]["tidegate.io/created-by"], "ci");

    shop.apply(&cart_bundle().with("/spec/images/0/tag", "1.4.3"))
        .fails(&["immutable"]);
}

#[test]
fn a_bundle_waits_at_a_closed_gate_but_is_refused_by_a_rule() {
    let sandbox = shared();
    let shop = sandbox.tenant("shop");
    add_pipeline(&shop);
    let freeze = shop.freeze();

    let _seen = eventually("the Pipeline to be seen", || {
        shop.dry_run(&cart_bundle())
            .check(|it| it.stderr.contains(&freeze))
    });
    shop.apply(&cart_bundle()).warned(&[&freeze]);

    let kinds = json!({"kinds": ["Bundle.kardinal.io"]});
    shop.team_gate(
        "signed",
        json!({"match": kinds, "expression": "bundle.provenance.author != ''"}),
    );
    let second = cart_bundle().with("/metadata/name", "cart-2");
    shop.apply(&second).denied(&["signed"]);
    shop.apply(&second.with("/spec/provenance/author", "alice"))
        .ok();
}

#[test]
fn only_an_org_gate_permits_skipping_a_gated_environment() {
    let sandbox = shared();
    let shop = sandbox.tenant("shop");
    add_pipeline(&shop);
    let skipping = |name: &str| cart_bundle().with("/spec/intent/skipEnvironments", json!([name]));
    let skip = skipping(&shop.environment);
    let permit = |expression: &str| {
        let spec = json!({"expression": expression, "skipPermission": true});
        gate("permit", &shop.environment, spec).labelled("kardinal.io/type", "skip-permission")
    };
    shop.await_allowed(&skip);

    shop.org_gate("guard", json!({"expression": "true"}));
    shop.apply(&skip).denied(&["skip", &shop.environment]);
    shop.dry_run(&skipping("first")).ok();

    shop.apply(&permit("true")).says(&["org"]);
    sandbox.settle();
    shop.apply(&skip).denied(&["skip", &shop.environment]);

    shop.org(permit("bundle.version.startsWith('hotfix-')"));
    shop.apply(&skip).denied(&["skip", &shop.environment]);
    shop.apply(&skip.with("/spec/images/0/tag", "hotfix-1"))
        .ok();
}

#[test]
fn a_bad_shape_is_refused_naming_the_field() {
    let sandbox = shared();
    let shop = sandbox.tenant("shop");

    shop.apply(&cart_bundle().with("/spec/images", json!([])))
        .denied(&["spec.images"]);
    let cycle = pipeline("cart", &["a", "b"]).with("/spec/environments/0/dependsOn", json!(["b"]));
    shop.apply(&cycle).denied(&["spec.environments", "cycle"]);
}
