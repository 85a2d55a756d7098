//! Dependencies that several environments use.

use serde_json::{Value, json};

use super::{READY, assert_says, await_reason, environment, names, pod, tidegate, variables_of};
use crate::support::{self, eventually_eq};

#[test]
fn users_converge_on_one_instance_which_outlives_them() {
    let sandbox = support::shared();
    let shop = sandbox.tenant("shared");
    let wanted = json!([
        {"type": "postgres", "shared": true, "sharedKey": "billing"},
        {"type": "redis", "shared": true},
    ]);
    let users = ["cart", "till"].map(|name| environment(name, wanted.clone()));
    shop.apply(&json!({"apiVersion": "v1", "kind": "List", "items": users}))
        .ok();
    let [cart, till] = ["cart", "till"].map(|name| {
        await_reason(&shop, &format!("dse/{name}"), READY);
        variables_of(&shop, name)
    });
    assert_eq!(cart["DATABASE_URL"], till["DATABASE_URL"]);
    assert!(cart["DATABASE_URL"].contains("@shared-billing:5432/"));
    assert!(cart["REDIS_URL"].starts_with("redis://shared-redis:6379/"));
    assert_ne!(cart["REDIS_URL"], till["REDIS_URL"]);
    // A second password would have meant a second pod template.
    let server = "replicasets -l app.kubernetes.io/name=shared-billing";
    assert_eq!(shop.list(server).len(), 1);

    shop.kubectl("delete dse/cart").ok();
    let listed = tidegate(&shop, "deps list-shared -o json").ok().json();
    assert_eq!(
        listed[0],
        json!({"name": "shared-billing", "type": "postgres", "hasData": true, "usedBy": ["till"]})
    );
    tidegate(&shop, "deps prune-shared")
        .ok()
        .prints(&["no shared instance is unused"]);
    assert_eq!(variables_of(&shop, "till"), till);

    shop.apply(&environment("till", json!([]))).ok();
    await_reason(&shop, "dse/till", READY);
    tidegate(&shop, "deps prune-shared --dry-run --delete-data")
        .ok()
        .prints(&["would delete PersistentVolumeClaim shared-billing-data"]);
    assert_ne!(shop.find("deployment/shared-billing"), Value::Null);
    tidegate(&shop, "deps prune-shared").ok().prints(&[
        "deleted Deployment shared-redis",
        "kept the data in shared-billing-data",
    ]);
    let data = "PersistentVolumeClaim/shared-billing-data Secret/shared-billing-credentials";
    let left = format!("Deployment/till {data} Service/till");
    eventually_eq("the data to be left", left, || names(&shop));
    tidegate(&shop, "deps prune-shared --delete-data").ok();
    eventually_eq("the data to go", "Deployment/till Service/till", || {
        names(&shop)
    });
}

#[test]
fn a_conflict_is_reported_and_changes_nothing_until_all_agree() {
    let sandbox = support::shared();
    let shop = sandbox.tenant("conflict");
    let ask = |name, type_, version| {
        let wanted = json!({"type": type_, "version": version, "shared": true, "sharedKey": "bus"});
        shop.apply(&environment(name, json!([wanted]))).ok();
    };
    let image = || pod(&shop, "shared-bus")["containers"][0]["image"].take();
    ask("cart", "nats", "2.10");
    await_reason(&shop, "dse/cart", READY);
    ask("till", "nats", "2.11");
    ask("mail", "redis", "8");
    let status = await_reason(&shop, "dse/till", "SharedConflict");
    assert_says(
        &status,
        "environment cart, which differs in image or version",
    );
    let status = await_reason(&shop, "dse/mail", "SharedConflict");
    assert_says(&status, "shared-bus is not of the type redis");
    assert_eq!(image(), "nats:2.10");
    assert_eq!(shop.find("deployment/till"), Value::Null);

    ask("cart", "nats", "2.11");
    await_reason(&shop, "dse/till", READY);
    assert_eq!(image(), "nats:2.11");
}
