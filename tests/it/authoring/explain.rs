//! `tidegate explain` and `tidegate eval`, offline.

use serde_json::json;

use super::{Folder, MONDAY, SATURDAY};
use crate::support::Run;
use crate::support::fixtures::{With, bundle, deployment, gate, object, window};

#[test]
fn each_gate_shows_what_it_read_and_when_it_changes() {
    let folder = Folder::with_samples();
    folder.write_all(
        "more.yaml",
        &[
            gate(
                "daytime",
                "prod",
                json!({"expression": "schedule.hour in [12, 13]"}),
            ),
            gate(
                "version",
                "prod",
                json!({"expression": "release.version == '2'"}),
            ),
        ],
    );
    let line = format!("explain -f cart.yaml -p weekend.yaml -p more.yaml -e prod --at {SATURDAY}");
    let entry = &folder.run(&format!("{line} -o json")).exits(1).json()[0];
    let [daytime, weekend, version] = [0, 1, 2].map(|index| &entry["results"][index]);
    assert_eq!(daytime["closesAt"], "2027-01-09T14:00:00Z");
    assert_eq!(weekend["opensAt"], MONDAY);
    assert_eq!(
        version["readings"],
        json!([{"path": "release.version", "value": "1"}])
    );
    assert!(
        version["opensAt"].is_null() && entry["opensAt"].is_null(),
        "{entry}"
    );

    let fixed = folder.run(&format!("{line} deploy/cart --image app=cart:2"));
    fixed.exits(1).prints(&[
        "schedule.isWeekend = true",
        "version (org, enforce) is open",
        "\nopens at 2027-01-11T12:00:00Z",
    ]);
    folder
        .run(&format!("{line} sts/cart"))
        .exits(2)
        .says(&["no such object"]);
    folder
        .run(&format!("{line} --image db=cart:2"))
        .exits(2)
        .says(&["no such container"]);
}

#[test]
fn eval_tells_a_failure_from_bad_syntax() {
    let eval = |expression| Folder::new().command("eval --").arg(expression).run();
    assert_eq!(eval("-1 + size({'a': [2]})").ok().stdout, "0\n");
    eval("1 / 0").exits(1).says(&["zero"]);
    eval("1 +").exits(2).says(&["line 1, column"]);
}

#[test]
fn eval_sees_the_context_of_a_gate() {
    let folder = Folder::with_samples();
    let eval = |flags: &str, expression| {
        folder
            .command(&format!("eval {flags}"))
            .arg(expression)
            .run()
            .ok()
            .json()
    };
    let in_tokyo = format!("--at {SATURDAY} --timezone Asia/Tokyo -e prod");
    let context =
        "[schedule.hour, environment.name, environment.labels['tidegate.io/environment']]";
    assert_eq!(eval(&in_tokyo, context), json!([21, "prod", "prod"]));

    folder.write(
        "forged.yaml",
        deployment("cart", "cart:1").annotated("tidegate.io/deployed-by", "boss"),
    );
    let stamps = eval(
        "-f forged.yaml --as dev -e prod",
        "object.metadata.annotations",
    );
    assert_eq!(stamps["tidegate.io/deployed-by"], "dev");
    assert_eq!(
        (
            &stamps["tidegate.io/environment"],
            &stamps["tidegate.io/deployer"]
        ),
        (&json!("prod"), &json!("kubectl"))
    );

    folder.write("bundle.yaml", bundle("b", "cart", "cart", "1"));
    assert_eq!(
        eval("-f bundle.yaml", "bundle.labels"),
        json!({"kardinal.io/pipeline": "cart"})
    );
}

#[test]
fn variables_windows_and_a_soak_that_is_not_needed_read_plainly() {
    let folder = Folder::with_samples();
    let hours = json!({"type": "blackout", "start": "2027-01-01T00:00:00Z", "end": MONDAY});
    let spec = json!({
        "variables": [
            {"name": "tag", "expression": "release.version"},
            {"name": "isNext", "expression": "variables.tag == '2'"},
        ],
        "expression": "variables.isNext || changewindow.isAllowed('sale') && upstream.qa.soakMinutes > 5",
    });
    let run = json!({"images": ["cart:1"], "releasedAt": SATURDAY, "healthySince": SATURDAY});
    let history = json!({"workload": {"kind": "Deployment", "name": "cart"}, "app": "cart",
        "environment": "prod", "releases": [run]});
    let history = object(
        "tidegate.io/v1alpha1",
        "ReleaseHistory",
        "deployment-cart",
        history,
    );
    let history = history.with("/metadata/namespace", "default");
    folder.write_all(
        "more.yaml",
        &[window("sale", hours), gate("g", "prod", spec), history],
    );
    let line = format!("explain -f cart.yaml -p more.yaml -e prod --at {SATURDAY}");
    let shown = folder.run(&line);
    shown.exits(1).prints(&[
        r#"variables.tag = "1""#,
        "variables.isNext = false",
        r#"changewindow.isAllowed("sale") = false (the window blocks changes now)"#,
        "upstream.qa.soakMinutes: no soak is needed",
        "an override can open it: tidegate override -n default --app cart --gate g",
    ]);
    assert!(!shown.stdout.contains("2147483647"), "{shown}");
}

#[test]
fn a_restart_is_said_to_be_no_release() {
    let folder = Folder::with_samples();
    let mark = "/spec/template/metadata/annotations/kubectl.kubernetes.io~1restartedAt";
    folder.write(
        "new.yaml",
        deployment("cart", "cart:1").with(mark, SATURDAY),
    );
    let line = format!("check -f new.yaml --old cart.yaml -p weekend.yaml -e prod --at {SATURDAY}");
    folder.run(&line).ok().prints(&["it is no release"]);
}
