//! Updates that come by another way: a Pod's resize, and edits to what is being deleted.

use serde_json::{Value, json};

use super::{only_our_registry, rule};
use crate::support::fixtures::{With, deployment, workload};
use crate::support::{Kubectl, Output, Run, shared};

fn memory(limit: &str) -> Value {
    json!({"requests": {"memory": "64Mi"}, "limits": {"memory": limit}})
}

/// It stays Pending, since the simulated node does not say that it can resize.
pub fn resizable_pod() -> Value {
    workload("Pod", "cart", "cart:1")
        .with("/spec/nodeSelector", json!({"pool": "none"}))
        .with("/spec/containers/0/resources", memory("1Gi"))
}

pub fn resize(sender: &Kubectl, limit: &str) -> Output {
    let patch = json!({"spec": {"containers": [{"name": "app", "resources": memory(limit)}]}});
    let mut command = sender.command("patch pod/cart --subresource=resize --patch");
    command.arg(patch.to_string()).run()
}

#[test]
fn a_resize_meets_the_rules_and_is_no_release() {
    let sandbox = shared();
    let shop = sandbox.tenant("shop");
    shop.apply(&resizable_pod()).ok();
    shop.freeze();
    // The Pod breaks this one already, whatever its size.
    only_our_registry(&shop);
    let small = "!quantity(c.resources.limits.memory).isGreaterThan(quantity('8Gi'))";
    let size = rule(&shop, &format!("release.containers.all(c, {small})"));
    resize(&shop, "2Gi").ok();
    resize(&shop, "64Gi").denied(&[&size]);
}

#[test]
fn a_finalizer_does_not_make_a_workload_editable() {
    let sandbox = shared();
    let shop = sandbox.tenant("shop");
    let finalizers = |names: &[&str]| json!({"metadata": {"finalizers": names}});
    let held = |image| {
        deployment("cart", image).with("/metadata/finalizers", json!(["a.test/x", "b.test/x"]))
    };
    shop.apply(&held("r.test/cart:1")).ok();
    shop.kubectl("delete deployment/cart --wait=false").ok();
    let (freeze, registry) = (shop.freeze(), only_our_registry(&shop));
    (shop.apply(&held("other.test/cart:2"))).denied(&[&freeze, &registry]);
    for left in [&["a.test/x"][..], &[]] {
        shop.patch("deployment/cart", &finalizers(left)).ok();
    }
    assert!(shop.find("deployment/cart").is_null());
}
