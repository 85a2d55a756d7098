//! `tidegate test`.

use serde_json::{Value, json};

use super::{Folder, MONDAY, SATURDAY};
use crate::support::Output;
use crate::support::fixtures::{With, deployment};

/// Runs one case, which passes until `pointer` is set to `value`.
fn run_with(pointer: &str, value: impl Into<Value>, flags: &str) -> Output {
    let case = json!({
        "name": "Saturday is closed", "object": "../cart.yaml", "environment": "prod", "at": SATURDAY,
        "expect": {"allowed": false, "gate": "no-weekend", "message": "weekends", "opensAt": MONDAY},
    });
    let suite = json!({"policies": ["../weekend.yaml"], "cases": [case]});
    let folder = Folder::with_samples();
    folder.write("tests/saturday.yaml", suite.with(pointer, value));
    folder.run(&format!("test . {flags}"))
}

#[test]
fn a_case_takes_its_object_from_a_file_or_inline() {
    for object in [json!("../cart.yaml"), deployment("cart", "cart:1")] {
        run_with("/cases/0/object", object, "")
            .ok()
            .prints(&["1 case: 1 passed, 0 failed"]);
    }
}

#[test]
fn each_part_of_an_expectation_can_fail() {
    for (key, value, reason) in [
        (
            "allowed",
            json!(true),
            "expected allowed, but it was denied",
        ),
        (
            "gate",
            json!("no-weeknd"),
            "the gate no-weeknd did not apply",
        ),
        ("result", json!("error"), "is not error"),
        (
            "message",
            json!("holidays"),
            "no message contains \"holidays\"",
        ),
        (
            "opensAt",
            json!(SATURDAY),
            "but it was 2027-01-11T00:00:00Z",
        ),
        ("opensAt", Value::Null, "expected opensAt null"),
    ] {
        let output = run_with(&format!("/cases/0/expect/{key}"), value, "");
        output
            .exits(1)
            .prints(&["FAIL", "Saturday is closed", reason]);
    }
    let junit = run_with("/cases/0/expect/allowed", true, "-o junit");
    junit
        .exits(1)
        .prints(&[r#"failures="1""#, "expected allowed"]);
}

#[test]
fn a_case_in_which_no_gate_applies_fails_unless_that_is_its_point() {
    let case = |environment: &str, allowed: bool| {
        json!({"name": environment, "object": "../cart.yaml", "environment": environment,
            "at": SATURDAY, "expect": {"allowed": allowed}})
    };
    let (denied, elsewhere) = (case("prod", false), case("staging", true));
    let unapplied = |case: Value| case.with("/expect/applies", false);
    for (cases, failure) in [
        (json!([elsewhere]), "no gate applies to this object"),
        (
            json!([case("prod", true).with("/environment", Value::Null)]),
            "no gate applies",
        ),
        (
            json!([denied, elsewhere.clone().with("/at", MONDAY)]),
            "no gate applies",
        ),
        (json!([denied, case("prdo", true)]), "did you mean prod?"),
        (
            json!([denied, case("production", true)]),
            "did you mean prod?",
        ),
        (
            json!([unapplied(case("prod", true).with("/at", MONDAY))]),
            "no-weekend applied",
        ),
    ] {
        run_with("/cases", cases, "").exits(1).prints(&[failure]);
    }
    for cases in [
        json!([denied, elsewhere]),
        json!([unapplied(elsewhere.clone())]),
    ] {
        run_with("/cases", cases, "").ok();
    }
}

#[test]
fn a_broken_test_file_is_bad_input() {
    for (pointer, value, reason) in [
        (
            "/cases/0/enviroment",
            json!("prod"),
            "cases[0].enviroment: unknown field",
        ),
        (
            "/cases/0/expect/alowed",
            json!(true),
            "cases[0].expect.alowed: unknown field",
        ),
        ("/polices", json!([]), "polices: unknown field"),
        ("/cases/0/at", json!("Saturday"), "cases[0].at"),
        ("/cases", json!([]), "cases: must not be empty"),
        ("/policies", json!([]), "found no PolicyGate"),
        ("/cases/0/object", json!("gone.yaml"), "gone.yaml"),
        (
            "/cases/0/old",
            deployment("other", "cart:1"),
            "old: is Deployment default/other",
        ),
    ] {
        run_with(pointer, value, "")
            .exits(2)
            .says(&["saturday.yaml", reason]);
    }
    Folder::with_samples()
        .run("test .")
        .exits(2)
        .says(&["found no test case"]);
}
