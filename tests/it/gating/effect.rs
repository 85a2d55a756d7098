//! Gates that would enforce nothing.

use serde_json::json;

use crate::support::fixtures::{With, gate, pipeline, rule};
use crate::support::{self, POLICY_NAMESPACE, Run, Signal, eventually, eventually_eq};

#[test]
fn one_is_refused_unless_a_module_can_ask_it_and_a_stored_one_says_so() {
    let sandbox = support::private(&[]);
    let org = sandbox.within(POLICY_NAMESPACE);
    let closed = json!({"expression": "false"});
    let on_kind = |kind| rule("kind", closed.clone().with("/match/kinds", json!([kind])));
    let unlisted = rule("unlisted", closed.clone());
    let doctor_says = |code, text: &str| {
        let _output = eventually(text, || {
            let output = sandbox.tidegate("doctor").run();
            output.check(|output| output.code == Some(code) && output.stdout.contains(text))
        });
    };
    org.apply(&on_kind("Deploymnet"))
        .denied(&["did you mean Deployment?"]);

    // Every module is on.
    org.apply(&unlisted)
        .warned(&["holds only at the steps of Pipelines"]);
    doctor_says(1, "FAIL  gates: platform-policies/unlisted holds nowhere");
    let named = json!([{"name": "unlisted", "namespace": POLICY_NAMESPACE}]);
    sandbox
        .apply(&pipeline("cart", &["test"]).with("/spec/policyGates", named))
        .ok();
    doctor_says(0, "in no environment, so under no gate that lists some: ");
    org.apply(&gate("early", "prod", closed.clone())).ok();
    doctor_says(1, "platform-policies/early holds nowhere");
    sandbox
        .kubectl("label namespace default tidegate.io/environment=prod")
        .ok();
    doctor_says(0, "2 stored, and none is invalid");
    let misspelt = json!({"matchLabels": {"kubernetes.io/metadata.name": "defualt"}});
    org.apply(&on_kind("Job").with("/spec/match/namespaceSelector", misspelt))
        .ok();
    doctor_says(
        0,
        "kind selects the Namespace defualt, which does not exist",
    );
    org.kubectl("delete policygate/kind").ok();

    for process in ["evaluator", "controller"] {
        sandbox.stop(process, Signal::TERM);
        sandbox.restart(process, &["--enable="]);
    }
    for (place, gate, cause) in [
        (
            POLICY_NAMESPACE,
            rule("new", closed.clone()),
            "applies to no environment",
        ),
        (
            POLICY_NAMESPACE,
            on_kind("ConfigMap"),
            "ConfigMap is not registered",
        ),
        (
            "kube-system",
            gate("new", "prod", closed.clone()),
            "kube-system is exempt",
        ),
    ] {
        sandbox.within(place).await_denied(&gate, &[cause]);
    }
    eventually_eq(
        "the stored gate's status",
        json!([false, null, "NoEffect"]),
        || {
            let status = &org.get("policygate/unlisted")["status"];
            json!([
                status["valid"],
                status["holdsAt"],
                status["conditions"][0]["reason"]
            ])
        },
    );
    doctor_says(1, "unlisted holds nowhere: it has no effect");
    org.apply(&unlisted.labelled("team", "platform"))
        .warned(&["it has no effect"]);
    org.kubectl("delete policygate/unlisted").ok();
}
