//! Freezes of a namespace or an app, and those with no end.

use serde_json::json;

use super::freeze_role::commander;
use crate::support::fixtures::deployment;
use crate::support::{self, Run, unique, until};

#[test]
fn a_freeze_of_one_namespace_lasts_until_lifted_and_leaves_its_neighbour_alone() {
    let sandbox = support::shared();
    let shop = sandbox.tenant("shop");
    let bank = sandbox.tenant_in("bank", &shop.environment);
    let (name, cart) = (unique("freeze"), deployment("cart", "cart:1"));
    let kubeconfig = commander(sandbox).own_kubeconfig();
    let run = |line: &str| sandbox.tidegate(line).env("KUBECONFIG", &kubeconfig).run();
    let (namespace, environment) = (&shop.namespace, &shop.environment);

    let line = format!(
        "freeze -e {environment} -n {namespace} --until-lifted --reason stocktake --name {name}"
    );
    for _repeated in 0..2 {
        let frozen = run(&line);
        frozen
            .ok()
            .prints(&["until it is lifted", "covers 1 namespace\n"])
            .never_says("warning");
    }
    let wider = run(&line.replace(&format!("-n {namespace}"), ""));
    wider.exits(2).says(&["already exists"]);
    shop.dry_run(&cart)
        .denied(&[&name, "stocktake"])
        .never_says("opens at");
    bank.dry_run(&cart).ok();
    let mistaken = format!("override -n {} --gate {name} --reason test", bank.namespace);
    (sandbox.tidegate(&mistaken).run()).says(&["does not apply to this namespace"]);
    let listed = run("freeze list -o json").entry_named(&name);
    assert_eq!(
        json!([listed["namespaces"], listed["state"], listed["end"]]),
        json!([[namespace], "active", null])
    );
    let log = |team: &str| {
        sandbox
            .tidegate(&format!("log -n {team} --type freeze"))
            .run()
    };
    until("the record", || {
        log(namespace)
            .stdout
            .contains(&format!("only in {namespace}: stocktake"))
    });
    log(&bank.namespace).ok().never_says(&name);

    run(&format!("freeze lift {name}")).ok();
    shop.dry_run(&cart).ok();
}

#[test]
fn a_freeze_of_one_app_is_refused_for_a_name_that_covers_nothing() {
    let sandbox = support::shared();
    let (shop, name) = (sandbox.tenant("shop"), unique("freeze"));
    let (namespace, environment) = (&shop.namespace, &shop.environment);
    shop.deploy("cart", "cart:1");
    until("its history", || !shop.list("releasehistories").is_empty());
    let freeze = |scope: &str| {
        sandbox.tidegate(&format!(
            "freeze --for 1h --reason test --name {name} {scope}"
        ))
    };
    let other = sandbox.tenant("other");
    for (scope, cause) in [
        (
            format!("-n {namespace} --app crat"),
            "Its apps include [cart]",
        ),
        ("-n nowhere".into(), "there is no namespace nowhere"),
        ("-n kube-system --allow-empty".into(), "is exempt"),
        (
            format!("-e {} -n {namespace}", other.environment),
            "which -e does not list",
        ),
        (String::new(), "--environment"),
    ] {
        freeze(&scope).run().exits(2).says(&[cause]);
    }
    let mut whole = freeze(&format!("-e {environment} --dry-run"));
    whole
        .env("TIDEGATE_NAMESPACE", "nowhere")
        .env("TIDEGATE_APP", "cart");
    whole
        .run()
        .ok()
        .prints(&[&format!("would freeze {environment} until")]);

    let frozen = freeze(&format!("-e {environment} --app cart")).run();
    frozen
        .ok()
        .prints(&[&format!("freezes cart in {environment} until")]);
    shop.dry_run(&deployment("cart", "cart:2"))
        .denied(&[&name, "opens at"]);
    shop.dry_run(&deployment("till", "till:1")).ok();
    sandbox.tidegate(&format!("freeze lift {name}")).run().ok();
}
