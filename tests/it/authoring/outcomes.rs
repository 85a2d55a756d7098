//! A gate that gives no answer is named in every format, and denies nothing.

use serde_json::json;

use super::Folder;
use crate::support::fixtures::{bundle, gate, pipeline};

#[test]
fn a_gate_that_a_bundle_cannot_answer_is_deferred_and_says_why() {
    let folder = Folder::new();
    let only_ci = gate(
        "only-ci",
        "prod",
        json!({"expression": "release.user == 'ci'"}),
    );
    folder.write_all("gates.yaml", &[only_ci, pipeline("cart", &["prod"])]);
    folder.write("next.yaml", bundle("next", "cart", "example.com/cart", "2"));
    let run = |command: &str| folder.run(&format!("{command} -f next.yaml -p gates.yaml"));
    let line = "only-ci (org) was not judged: it reads release.user";

    run("check").ok().prints(&["allowed", line]);
    run("check -o junit").ok().prints(&["failures=\"0\"", line]);
    run("explain")
        .ok()
        .prints(&["only-ci (org, enforce) is not judged yet"]);
    assert_eq!(
        run("check -o json").ok().json()[0]["results"][0]["result"],
        "deferred"
    );
    let sarif = run("check -o sarif").ok().json();
    let result = &sarif["runs"][0]["results"][0];
    assert_eq!([&result["kind"], &result["level"]], ["open", "none"]);

    let test = |expect| {
        let case = json!({"name": "next", "object": "next.yaml", "expect": expect});
        folder.write(
            "suite.yaml",
            json!({"policies": ["gates.yaml"], "cases": [case]}),
        );
        folder.run("test suite.yaml")
    };
    test(json!({"allowed": true, "gate": "only-ci", "result": "deferred"})).ok();
    test(json!({"allowed": true, "gate": "only-ci", "result": "pass"}))
        .exits(1)
        .prints(&["the result of only-ci is not pass"]);
    test(json!({"allowed": true, "gate": "only-ci"}))
        .exits(1)
        .prints(&["the gate only-ci was not judged: it reads release.user"]);
}
