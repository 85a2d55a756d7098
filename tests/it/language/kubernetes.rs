//! The same expressions, judged by the API server and by us.

use serde_json::json;

use super::eval;
use crate::support::{self, eventually};

const GROUP: &str = "/apis/admissionregistration.k8s.io/v1";

#[derive(Clone, Copy, Debug, PartialEq)]
enum Verdict {
    Holds,
    False,
    Error,
}

fn cases() -> Vec<(&'static str, Verdict)> {
    let lines = include_str!("kubernetes.txt").lines();
    lines
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
        .map(|line| {
            line.strip_prefix("error: ")
                .map_or((line, Verdict::Holds), |rest| (rest, Verdict::Error))
        })
        .collect()
}

/// Fails with every case that `judge` sees otherwise.
fn assert_verdicts(judge: impl Fn(usize, &str) -> Verdict) {
    let wrong: Vec<_> = (cases().into_iter().enumerate())
        .map(|(index, (expression, wanted))| (expression, wanted, judge(index, expression)))
        .filter(|(_, wanted, found)| wanted != found)
        .collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn we_give_the_listed_verdicts() {
    assert_verdicts(|_, expression| {
        let output = eval(expression);
        match (output.code, output.stdout.trim()) {
            (Some(0), "true") => Verdict::Holds,
            (Some(1), "") => Verdict::Error,
            _ => Verdict::False,
        }
    });
}

#[test]
fn the_api_server_gives_the_listed_verdicts() {
    let cluster = support::bare();
    // Each validation judges only the ConfigMap that bears its number.
    let validations: Vec<_> = (cases().into_iter().map(|(expression, _)| expression).chain(["false"]).enumerate())
        .map(|(index, expression)| json!({"expression": format!("object.metadata.name != 'case-{index}' || ({expression})")}))
        .collect();
    let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["configmaps"]});
    let policy = json!({"matchConstraints": {"resourceRules": [rule]}, "validations": validations});
    let binding = json!({"policyName": "cases", "validationActions": ["Deny"]});
    for (collection, spec) in [
        ("validatingadmissionpolicies", policy),
        ("validatingadmissionpolicybindings", binding),
    ] {
        let object = json!({"metadata": {"name": "cases"}, "spec": spec});
        cluster
            .post(&format!("{GROUP}/{collection}"), &object)
            .unwrap();
    }

    let judge = |index: usize| {
        let object = json!({"metadata": {"name": format!("case-{index}")}});
        match cluster.post("/api/v1/namespaces/default/configmaps?dryRun=All", &object) {
            Ok(_) => Verdict::Holds,
            Err(message) if message.contains("resulted in error") => Verdict::Error,
            Err(_) => Verdict::False,
        }
    };
    eventually("the policy to deny", || {
        match judge(validations.len() - 1) {
            Verdict::False => Ok(()),
            other => Err(format!("{other:?}")),
        }
    });
    assert_verdicts(|index, _| judge(index));
}
