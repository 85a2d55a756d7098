//! What a task's Job holds, and what a tenant cannot get from one.

use std::fs;
use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::team::*;
use crate::support::fixtures::With;
use crate::support::{self, Run, eventually_eq, need, scratch, unique};

const SCRIPT: &str = r#"
const read = (name: string) => Deno.env.get(name) ?? "";
const context = JSON.parse(read("KEPTN_CONTEXT"));
console.log(JSON.stringify({ data: JSON.parse(read("DATA")), secret: read("SECURE_DATA"), context }));
"#;

fn task(definition: &str) -> Value {
    keptn(
        "KeptnTask",
        "by-hand",
        json!({"taskDefinition": definition}),
    )
}

/// No image can run here, so this does the kubelet's part: it lays out the Job's variables and file.
#[test]
fn an_inline_script_runs_in_deno_with_what_its_job_specifies() {
    need(&["deno"]);
    let sandbox = support::shared();
    let team = Team::new(sandbox, "deno");
    team.put(&json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "key"}, "stringData": {"SECURE_DATA": "s3"}}));
    let script = json!({
        "inline": {"code": SCRIPT},
        "parameters": {"map": {"text": "say \"$(HOME)\""}},
        "secureParameters": {"secret": "key"},
    });
    team.put(&keptn(
        "KeptnTaskDefinition",
        "notify",
        json!({"deno": script}),
    ));
    team.put(&keptn(
        "KeptnAppContext",
        "cart",
        json!({"metadata": {"commit": "abc", "stage": "app"}}),
    ));
    team.put(&workload(
        "Deployment",
        "cart",
        "1.0",
        &[
            ("pre-deployment-tasks", "notify"),
            ("metadata", "stage=dev"),
        ],
    ));
    team.completes(VERSIONS, "cart-cart-1.0");
    team.shows("KeptnTaskDefinition", "notify", &["keptnfn-notify"]);
    eventually_eq("the Job's time to live", json!(300), || {
        team.all("Job")[0]["spec"]["ttlSecondsAfterFinished"].clone()
    });

    let job = team.all("Job").remove(0);
    let (pod, root) = (&job["spec"]["template"]["spec"], scratch());
    let (container, text) = (&pod["containers"][0], |value: &Value| {
        value.as_str().unwrap_or_default().to_owned()
    });
    assert_eq!(container["image"], "ghcr.io/keptn/deno-runtime:v3.0.1");
    let (mount, volume) = (&container["volumeMounts"][0], &pod["volumes"][0]);
    assert_eq!(mount["name"], volume["name"]);
    let in_root = |path: &Value| root.path().join(text(path).trim_start_matches('/'));
    let map = team.one("ConfigMap", &text(&volume["configMap"]["name"]));
    fs::create_dir_all(in_root(&mount["mountPath"]).parent().unwrap()).unwrap();
    fs::write(
        in_root(&mount["mountPath"]),
        text(&map["data"][text(&mount["subPath"])]),
    )
    .unwrap();

    let mut deno = Command::new("deno");
    deno.args(["run", "--allow-env=DATA,SECURE_DATA,KEPTN_CONTEXT"]);
    deno.env("DENO_DIR", root.path())
        .env("DENO_NO_UPDATE_CHECK", "1");
    for variable in container["env"].as_array().unwrap() {
        let value = match &variable["valueFrom"]["secretKeyRef"] {
            Value::Null => text(&variable["value"]).replace("$$", "$"),
            key => {
                let encoded =
                    text(&team.one("Secret", &text(&key["name"]))["data"][text(&key["key"])]);
                String::from_utf8(BASE64_STANDARD.decode(encoded).unwrap()).unwrap()
            }
        };
        deno.env(text(&variable["name"]), value);
        if variable["name"] == "SCRIPT" {
            deno.arg(in_root(&variable["value"]));
        }
    }
    let context = json!({
        "workloadName": "cart-cart", "appName": "cart", "appVersion": "", "workloadVersion": "1.0",
        "taskType": "pre", "objectType": "Workload", "metadata": {"commit": "abc", "stage": "dev"},
    });
    assert_eq!(
        deno.run().ok().json(),
        json!({"data": {"text": "say \"$(HOME)\""}, "secret": "s3", "context": context})
    );
}

#[test]
fn the_code_of_a_shared_definition_is_copied_beside_the_job() {
    let sandbox = support::shared();
    let (team, shared) = (Team::new(sandbox, "shared"), unique("shared"));
    let home = sandbox.within("tidegate-system");
    home.kubectl(&format!(
        "create configmap {shared} --from-literal=code=pass"
    ))
    .ok();
    home.apply(&keptn(
        "KeptnTaskDefinition",
        &shared,
        json!({"python": {"configMapRef": {"name": shared}}}),
    ))
    .ok();
    team.put(&task(&shared));
    team.shows("KeptnTask", "by-hand", &["Succeeded"]);
    let mounted =
        &team.all("Job")[0]["spec"]["template"]["spec"]["volumes"][0]["configMap"]["name"];
    assert_eq!(
        team.one("ConfigMap", mounted.as_str().unwrap())["data"],
        json!({"code": "pass"})
    );
}

#[test]
fn bad_definitions_are_refused_by_field() {
    let sandbox = support::shared();
    let team = sandbox.tenant("bad");
    let script = json!({"inline": {"code": "1"}});
    let objective = json!({"keptnMetricRef": {"name": "m"}, "evaluationTarget": ">= 5"});
    let metric = json!({"provider": {"name": "p"}, "query": "up", "fetchIntervalSeconds": 5, "range": {"step": "1m"}});
    for (kind, spec, field) in [
        (
            "KeptnTaskDefinition",
            json!({}),
            "spec: needs one of deno, python and container",
        ),
        (
            "KeptnTaskDefinition",
            json!({"deno": script, "python": script}),
            "spec.python: cannot be set beside spec.deno",
        ),
        (
            "KeptnEvaluationDefinition",
            json!({"objectives": [objective]}),
            "spec.objectives[0].evaluationTarget",
        ),
        ("KeptnMetric", metric, "spec.range.aggregation: is required"),
        (
            "KeptnMetricsProvider",
            json!({"type": "dynatrace", "targetServer": "http://a.invalid"}),
            "\"dynatrace\" is not supported",
        ),
    ] {
        team.dry_run(&keptn(kind, "bad", spec)).denied(&[field]);
    }
    let old = keptn(
        "KeptnEvaluation",
        "old",
        json!({"evaluationDefinition": "e", "failAction": "stop"}),
    );
    team.dry_run(&old.with("/apiVersion", "lifecycle.keptn.sh/v1beta1"))
        .denied(&["spec.failAction: has no effect"]);
}

#[test]
fn a_task_gets_no_more_than_its_author_could_have() {
    let sandbox = support::shared();
    let team = Team::new(sandbox, "rights");
    team.kubectl(&format!(
        "label namespace {} pod-security.kubernetes.io/enforce=baseline",
        team.namespace
    ))
    .ok();
    let dev = team.user("dev", "edit");
    dev.apply(&passing("root").with("/spec/container/securityContext/privileged", true))
        .ok();
    dev.apply(&task("root").with("/spec/timeout", "5s")).ok();
    assert!(team.event("FailedCreate").contains("violates PodSecurity"));
    dev.patch(
        "keptntask/by-hand --subresource=status",
        &json!({"status": {"status": "Succeeded"}}),
    )
    .fails(&["forbidden"]);
    dev.apply(&keptn("KeptnConfig", "mine", json!({})))
        .fails(&["forbidden"]);
    team.shows("KeptnTask", "by-hand", &["Failed", "DeadlineExceeded"]);

    team.kubectl("create configmap keptnfn-settings --from-literal=code=theirs")
        .ok();
    team.put(&keptn(
        "KeptnTaskDefinition",
        "settings",
        json!({"deno": {"inline": {"code": "mine"}}}),
    ));
    team.put(&task("settings").with("/metadata/name", "second"));
    team.shows(
        "KeptnTask",
        "second",
        &[
            "JobRefused",
            "keptnfn-settings exists, and belongs to something else",
        ],
    );
    assert_eq!(
        team.one("ConfigMap", "keptnfn-settings")["data"]["code"],
        "theirs"
    );
}

#[test]
fn a_rule_still_judges_the_job_of_a_task() {
    let sandbox = support::shared();
    let team = Team::new(sandbox, "ruled");
    let rule = json!({"match": {}, "expression": "release.images.all(it, it.startsWith('ours/'))", "message": "only our images"});
    team.org_gate("images", rule);
    team.put(&passing("foreign"));
    team.put(&task("foreign"));
    team.shows("KeptnTask", "by-hand", &["JobRefused", "only our images"]);
    assert_eq!(team.all("Job"), [] as [Value; 0]);
}
