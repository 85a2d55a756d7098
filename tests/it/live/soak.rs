//! Only an image that really ran upstream may go on, from this cluster or from another.

use jiff::SignedDuration;
use serde_json::json;

use super::{await_event, await_healthy, await_releases, backdate, release};
use crate::support::fixtures::{With, deployment};
use crate::support::{self, Signal, Tenant};

const SINCE: &str = "releases/0/healthySince";

#[test]
fn soak_counts_on_this_api_server_and_on_a_second() {
    let first = support::private(&[("TIDEGATE_FAILURE_WINDOW", "2s")]);
    let link = format!("staging={}", first.kubeconfig.display());
    let settings = [
        ("TIDEGATE_UPSTREAM", link.as_str()),
        ("TIDEGATE_MAX_STALENESS", "9s"),
    ];
    let second = support::private(&settings);
    let staging = first.tenant_in("staging", "staging");
    let prods = [first.tenant("prod"), second.tenant("prod")];
    for prod in &prods {
        prod.org_gate(
            "soak",
            json!({"expression": "upstream.staging.soakMinutes >= 30"}),
        );
    }
    let denied = |name, image, reason: &str| {
        for prod in &prods {
            prod.await_denied(&deployment(name, image), &["soak-", reason]);
        }
    };
    let allowed = |image| {
        prods
            .iter()
            .for_each(|it| it.await_allowed(&deployment("cart", image)))
    };

    // The second cluster's own "staging" counts for nothing, since it is linked to the first's.
    let decoy = second.tenant_in("decoy", "staging");
    release(&decoy, "cart", "cart:9");
    backdate(
        &decoy,
        "deployment-cart",
        SINCE,
        SignedDuration::from_hours(1),
    );

    staging
        .apply(&deployment("cart", "cart:0").with("/spec/replicas", 0))
        .ok();
    await_releases(&staging, "deployment-cart", |it| it["version"] == "0");
    staging.await_rollout("deployment/cart");
    release(&staging, "cart", "cart:1");
    let since = backdate(
        &staging,
        "deployment-cart",
        SINCE,
        SignedDuration::from_mins(10),
    );
    denied(
        "cart",
        "cart:1",
        &format!("opens at {}", since + SignedDuration::from_mins(30)),
    );
    backdate(
        &staging,
        "deployment-cart",
        SINCE,
        SignedDuration::from_mins(31),
    );
    allowed("cart:1");
    denied("cart", "cart:0", "cart:0 has not run healthy in staging");
    denied("cart", "cart:9", "cart:9 has not run healthy in staging");
    denied(
        "cart",
        "mirror.test/cart:1",
        "has not run healthy in staging",
    );
    denied("search", "cart:1", "has not run healthy in staging");

    fail_and_recover(&staging, || {
        denied("cart", "cart:1", "cart:1 failed in staging")
    });
    denied("cart", "cart:1", "has been healthy in staging for");
    backdate(
        &staging,
        "deployment-cart",
        SINCE,
        SignedDuration::from_mins(31),
    );
    allowed("cart:1");

    first.stop("kube-apiserver", Signal::KILL);
    let reason = "the link to the staging cluster is stale";
    prods[1].await_denied(&deployment("cart", "cart:1"), &[reason]);
    // Cut off from its API server, the first cluster's leader cannot renew, and gives up.
    support::until("the leader to exit", || {
        first.log("controller").contains("could not renew")
    });
}

fn fail_and_recover(staging: &Tenant, while_failed: impl FnOnce()) {
    staging
        .kubectl("annotate pods --all tidegate.io/simulate=fail")
        .ok();
    await_releases(staging, "deployment-cart", |it| it["outcome"] == "Failed");
    let note = await_event(staging, "deployment-cart", "ReleaseFailed");
    assert_eq!(note, "1 failed: below minimum availability for 2s");
    while_failed();
    staging.kubectl("delete pods --all").ok();
    let healed = await_healthy(staging, "deployment-cart", "cart:1");
    assert_eq!(
        healed[0]["failures"][0]["message"],
        "below minimum availability for 2s"
    );
}
