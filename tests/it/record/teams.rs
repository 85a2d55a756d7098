//! What a team can read of the record, and what it cannot do to it.

use serde_json::json;

use super::{await_entries, columns, log, no_gap, release};
use crate::support::fixtures;
use crate::support::{self, Run, eventually, tidegate, unique};

#[test]
fn a_team_reads_its_own_entries_and_its_freezes_and_writes_none() {
    let sandbox = support::shared();
    let (shop, bank) = (sandbox.tenant("shop"), sandbox.tenant("bank"));
    let (viewer, owner) = (shop.user("vic", "view"), shop.user("ada", "admin"));
    release(sandbox, &bank.namespace, "teller", "vault", "vault:1").unwrap();
    release(sandbox, &shop.namespace, "ci", "cart", "cart:1").unwrap();
    for tenant in [&bank, &shop] {
        let (name, environment) = (unique("freeze"), &tenant.environment);
        let freeze = format!("freeze -e {environment} --for 1h --name {name} --reason sale");
        let longer = json!({"spec": {"end": "2099-01-01T00:00:00Z"}});
        for line in [freeze, format!("freeze lift {name}")] {
            if line.contains("lift") {
                sandbox.patch(&format!("changewindow/{name}"), &longer).ok();
            }
            eventually(&line, || {
                sandbox
                    .tidegate(&line)
                    .run()
                    .check(|output| output.succeeded())
                    .map(drop)
            });
        }
    }
    let entries = await_entries(&viewer, "", 4, no_gap);
    let wanted =
        ["release", "freeze", "gate", "lift"].map(|type_| json!([type_, shop.environment]));
    assert_eq!(columns(&entries, &["type", "environment"]), json!(wanted));
    assert_eq!(await_entries(&shop, "", 4, no_gap), entries);

    let refused = |flags: &str, reason: &str| {
        let mut command = tidegate();
        command.env("KUBECONFIG", owner.own_kubeconfig()).arg("log");
        let output = command.args(flags.split(' ')).run();
        output.exits(2).says(&[reason]).never_says("vault");
    };
    refused("-A", "you may not read the whole record");
    refused(
        &format!("-n {}", bank.namespace),
        "that takes the role view",
    );
    let copy = &shop.list("recordpages")[0];
    let name = copy["metadata"]["name"].as_str().unwrap();
    let batch = json!({"reporter": "x", "sequence": 1, "completeUntil": "2027-01-01T00:00:00Z"});
    let batch = fixtures::object("tidegate.io/v1alpha1", "RecordBatch", "forged", batch);
    let home = owner.within("tidegate-system");
    for refusal in [
        owner.replace(copy),
        owner.kubectl(&format!("delete recordpage/{name}")),
        owner.send("create", &batch),
        home.send("create", &batch),
        home.kubectl(&format!("get recordpage/{name}")),
        home.kubectl("get recordpage/inventory"),
        home.kubectl("get recordbatches"),
    ] {
        refusal.fails(&["forbidden"]);
    }

    // Whoever has every right in the namespace can alter the copy, but not what an auditor reads.
    shop.kubectl("delete recordpages --all").ok();
    assert_eq!(await_entries(&shop, "", 4, no_gap), entries);
}

#[test]
fn a_namespace_that_is_made_again_shows_nothing_of_the_earlier_one() {
    let sandbox = support::shared();
    let first = sandbox.tenant("reused");
    let (namespace, environment) = (&first.namespace, &first.environment);
    release(sandbox, namespace, "first", "vault", "vault:1").unwrap();
    await_entries(&first, "", 1, no_gap);
    sandbox
        .kubectl(&format!("delete namespace {namespace}"))
        .ok();
    sandbox
        .apply(&fixtures::namespace(namespace, environment))
        .ok();
    release(sandbox, namespace, "second", "cart", "cart:1").unwrap();
    let viewer = first.user("vic", "view");
    await_entries(&viewer, "--app cart", 1, no_gap);
    let seen = Vec::from_iter(log(&viewer, "").into_iter().filter(no_gap));
    assert_eq!(columns(&seen, &["user"]), json!([["second"]]));
    await_entries(&first, "", 2, no_gap);
}
