//! `tidegate check --cluster --wait`.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::json;

use super::Folder;
use crate::support::fixtures::{deployment, object};
use crate::support::prometheus::serve;
use crate::support::{self, POLICY_NAMESPACE, Process, Run, unique};

#[test]
fn closing_an_incident_lets_a_teams_waiting_check_return() {
    let sandbox = support::shared();
    let (shop, name, folder) = (
        sandbox.tenant("shop"),
        unique("pager"),
        Folder::with_samples(),
    );
    let is_calm = Arc::new(AtomicBool::new(false));
    let served = is_calm.clone();
    let pager = serve(move |_| Some(json!({"calm": served.load(Ordering::SeqCst)}).to_string()));
    let spec =
        json!({"url": format!("http://{pager}"), "expression": "body.calm", "interval": "2s"});
    let org = sandbox.within(POLICY_NAMESPACE);
    org.apply(&object("tidegate.io/v1alpha1", "HttpCheck", &name, spec))
        .ok();
    let expression = format!("checks['{name}'].passed");
    shop.org_gate(
        "calm",
        json!({"expression": expression, "message": "An incident is open"}),
    );
    let cart = deployment("cart", "cart:1");
    shop.await_denied(&cart, &["An incident is open"]);

    let kubeconfig = shop.user(&unique("ci"), "view").own_kubeconfig();
    let check = |limit: &str| {
        let line = format!(
            "check -f cart.yaml -n {} --cluster --wait {limit}",
            shop.namespace
        );
        let mut command = folder.command(&line);
        command.env("KUBECONFIG", &kubeconfig);
        command
    };
    let _gave_up = support::eventually("the published result", || {
        check("1s")
            .run()
            .check(|output| output.stderr.contains("gave up after 1s"))
    })
    .exits(1)
    .prints(&["An incident is open"]);

    let mut waiting = Process::spawn(&mut check("30m"));
    waiting.await_line("An incident is open");
    is_calm.store(true, Ordering::SeqCst);
    assert!(waiting.wait().success(), "{}", waiting.log());
    assert!(waiting.log().contains("1 allowed"), "{}", waiting.log());
    shop.await_allowed(&cart);
    org.kubectl(&format!("delete httpcheck/{name}")).ok();
}

#[test]
fn a_check_does_not_wait_for_what_time_cannot_mend() {
    let sandbox = support::shared();
    let (shop, folder) = (sandbox.tenant("shop"), Folder::with_samples());
    let line = format!(
        "check -f cart.yaml -n {} --cluster --wait 30m",
        shop.namespace
    );
    let check = || folder.inside(sandbox.tidegate(&line)).run();
    check().ok().never_says("waiting");
    shop.team_gate(
        "later",
        json!({"expression": "now > timestamp('2100-01-01T00:00:00Z')"}),
    );
    check().exits(1).says(&["it cannot pass before 2100-01-01"]);
    shop.team_gate("version", json!({"expression": "release.version == '2'"}));
    check().exits(1).says(&["waiting cannot help"]);
    let offline = folder.run("check -f cart.yaml -p weekend.yaml --wait 1m");
    offline.exits(2).says(&["--cluster"]);
}
