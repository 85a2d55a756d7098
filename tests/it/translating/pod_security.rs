//! The ready-made Pod Security gates against Pod Security admission.

use reqwest::Method;
use serde_json::json;

use super::generate::Generator;
use super::{assert_mixed, dry_run, yaml};
use crate::support::fixtures::With;
use crate::support::{self, eventually};

const GATES: [(&str, &str); 2] = [
    (
        "baseline",
        include_str!("../../../policies/baseline-pod-security.yaml"),
    ),
    (
        "restricted",
        include_str!("../../../policies/restricted-pod-security.yaml"),
    ),
];

#[test]
fn the_gates_agree_with_pod_security_admission() {
    for (level, gate) in GATES {
        let [native, gated] = ["native", "gated"].map(|stem| support::shared().tenant(stem));
        native
            .kubectl(&format!(
                "label namespace {} pod-security.kubernetes.io/enforce={level}",
                native.namespace
            ))
            .ok();
        gated.team_gate("pod-security", yaml(gate)["spec"].clone());
        let mut generator = Generator::new(7);
        let on_host = generator.workload(
            "Pod",
            "cart",
            json!({"hostPID": true, "containers": [{"name": "a", "image": "a"}]}),
        );
        eventually("the level to be enforced", || {
            dry_run(&native, Method::POST, &on_host).ok_or("allowed")
        });
        let mut verdicts = Vec::new();
        for _ in 0..200 {
            let spec = generator.pod_spec(3, &[""]);
            let profile = generator.pick(&json!([
                null,
                null,
                null,
                null,
                null,
                null,
                "unconfined",
                "runtime/default"
            ]));
            let mut pod = generator.workload("Pod", "cart", spec.clone());
            let mut deployment = generator.workload("Deployment", "cart", spec.clone());
            if !profile.is_null() && !spec.to_string().contains("appArmor") {
                let annotations =
                    json!({"container.apparmor.security.beta.kubernetes.io/a": profile});
                pod = pod.with("/metadata/annotations", annotations.clone());
                deployment = deployment.with("/spec/template/metadata/annotations", annotations);
            }
            let ours = dry_run(&gated, Method::POST, &pod);
            if ours
                .as_ref()
                .is_some_and(|refusal| refusal.contains("is invalid"))
            {
                continue;
            }
            let theirs = dry_run(&native, Method::POST, &pod);
            assert!(
                theirs
                    .as_ref()
                    .is_none_or(|refusal| refusal.contains("violates PodSecurity")),
                "{theirs:?}"
            );
            for ours in [ours, dry_run(&gated, Method::POST, &deployment)] {
                assert!(
                    ours.as_ref()
                        .is_none_or(|refusal| refusal.contains("pod-security (team)")
                            && !refusal.contains("error")),
                    "{ours:?}"
                );
                assert_eq!(
                    ours.is_some(),
                    theirs.is_some(),
                    "{level}: {pod}\n{ours:?}\n{theirs:?}"
                );
            }
            verdicts.push(theirs.is_some());
        }
        assert_mixed(&verdicts);
    }
}

#[test]
fn an_exclusion_spares_one_control_for_its_images() {
    let shop = support::shared().tenant("shop");
    let spec = yaml(GATES[0].1)["spec"].clone().with(
        "/params/exclude/hostNamespaces",
        json!(["agents.example/*"]),
    );
    shop.team_gate("pod-security", spec);
    let verdict = |image: &str, add: &str| {
        let container = json!({"name": "a", "image": image, "securityContext": {"capabilities": {"add": [add]}}});
        let agent = Generator::new(1).workload(
            "DaemonSet",
            "agent",
            json!({"hostPID": true, "containers": [container]}),
        );
        dry_run(&shop, Method::POST, &agent).unwrap_or_default()
    };
    assert_eq!(verdict("agents.example/node:1", "CHOWN"), "");
    assert!(verdict("cart:1", "CHOWN").contains("remove hostNetwork, hostPID"));
    assert!(verdict("agents.example/node:1", "SYS_ADMIN").contains("(team): add no capability"));
}
