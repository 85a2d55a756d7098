use jiff::Timestamp;
use serde_json::{Value as Json, json};
use tidegate_api::tidegate::HttpCheckSpec;

use crate::{Answer, Check, Expressions};

fn time(clock: &str) -> Timestamp {
    format!("2027-01-09T{clock}Z").parse().unwrap()
}

fn judge(expression: &str, value: &str, reply: &[u8]) -> Result<Answer, String> {
    let spec = HttpCheckSpec {
        expression: expression.into(),
        value_expression: value.into(),
        ..HttpCheckSpec::default()
    };
    let expressions = Expressions::compile(&spec).map_err(|error| error.to_string())?;
    (expressions.judge(reply, time("12:00:00"))).map_err(|error| error.to_string())
}

#[test]
fn a_reply_gives_a_verdict_and_a_value() {
    let reply = "\u{feff}{\"open\": [{\"id\": 7}], \"until\": \"2027-01-09T13:00:00Z\"}".as_bytes();
    let answer = judge("size(body.open) == 0", "body.open.map(i, i.id)", reply).unwrap();
    assert_eq!(
        answer.reason(),
        "its expression is false, with the value [7]"
    );
    let answer = judge("now < timestamp(body.until)", "", reply).unwrap();
    assert_eq!((answer.passed, answer.value), (true, Json::Null));
}

#[test]
fn what_cannot_be_judged_is_refused_by_name() {
    let (deep, long) = ("[".repeat(100_000), json!("x".repeat(5_000)).to_string());
    let many = json!(vec![0; 5_000]).to_string();
    for (expression, value, reply, cause) in [
        ("bdy.ok", "", "{}", "spec.expression: line 1, column 1"),
        ("true", "body.", "{}", "spec.valueExpression: line 1"),
        ("1", "", "{}", "spec.expression: line 1"),
        ("true", "", "<html>", "the reply is not JSON"),
        ("true", "", "", "the reply is not JSON"),
        ("true", "", "{} {}", "the reply is not JSON"),
        ("true", "", &deep, "the reply is not JSON: recursion limit"),
        (
            "body.ok",
            "",
            "{}",
            "spec.expression failed on the reply: no such key",
        ),
        (
            "body.ok",
            "",
            r#"{"ok": "true"}"#,
            "spec.expression failed on the reply",
        ),
        (
            "true",
            "body.count",
            "{}",
            "spec.valueExpression failed on the reply",
        ),
        (
            "true",
            "body",
            &long,
            "spec.valueExpression gave more than 4 KiB",
        ),
        (
            "body.all(a, body.all(b, a == b))",
            "",
            &many,
            "spec.expression failed on the reply",
        ),
    ] {
        let error = judge(expression, value, reply.as_bytes()).unwrap_err();
        assert!(error.starts_with(cause), "{expression}: {error}");
    }
}

fn stored(status: Json) -> Check {
    Check::new(tidegate_api::parse(&json!({
        "metadata": {"name": "incidents", "generation": 2},
        "spec": {"url": "https://status.example.com", "expression": "true", "interval": "1m"},
        "status": status,
    })))
}

#[test]
fn a_result_counts_for_three_intervals_here_and_in_its_copy() {
    let check =
        stored(json!({"passed": true, "value": "a: b", "lastEvaluatedAt": time("12:00:00")}));
    for check in [&check, &Check::from_published(&check.published())] {
        assert_eq!(check.answer(time("12:03:00")).unwrap().value, "a: b");
        assert_eq!(check.answer(time("12:03:01")), None);
        let reason = check.reason(time("12:03:01"), false);
        assert!(
            reason.contains("stale since 2027-01-09T12:03:00Z"),
            "{reason}"
        );
        assert!(!check.is_abridged());
    }
}

#[test]
fn a_check_without_a_result_says_why_and_its_copy_names_no_server() {
    let down = json!({"reason": "no answer: pager.internal is down"});
    let outdated = json!({"passed": true, "observedGeneration": 1});
    for (status, public) in [
        (Json::Null, "it has not been polled yet"),
        (outdated, "it has not been polled since it was changed"),
        (down, "no answer"),
    ] {
        let copy = Check::from_published(&stored(status).published());
        assert_eq!(copy.answer(time("12:00:00")), None);
        assert_eq!(copy.reason(time("12:00:00"), false), public);
    }
}
