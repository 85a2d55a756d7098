//! The same changes, sent by every path, meet the same gates. The differences here are the ones in
//! the table of docs/how-it-works/decision.md.

mod direct;
mod modules;
mod path;

use serde_json::json;

use crate::support::fixtures::{self, With};
use crate::support::{self, POLICY_NAMESPACE, Run, Sandbox, eventually, eventually_eq};
use path::{Path, State, Verdict};

const SALE_ENDS: &str = "2099-01-01T00:00:00Z";
const EXEMPT: &str = "kube-public";

/// Each gate's name and expression.
const SALE: (&str, &str) = ("sale", "changewindow.isAllowed('sale')");
const NO_DOWNGRADE: (&str, &str) = ("no-downgrade", "release.version >= previousBundle.version");
const ERROR_RATE: (&str, &str) = ("error-rate", "metrics['errors'].result == 'Pass'");
const GATES: [(&str, &str); 3] = [ERROR_RATE, NO_DOWNGRADE, SALE];

fn running(version: &'static str) -> State {
    State {
        version,
        setting: 80,
        has_extra: true,
    }
}

/// `differences` gives the paths whose verdict is another, or `None` if they cannot send the change.
struct Row<'a> {
    name: &'a str,
    gates: &'a [(&'a str, &'a str)],
    change: State,
    verdict: Verdict,
    differences: Vec<(&'a str, Option<Verdict>)>,
}

#[test]
fn every_path_gives_the_same_verdict() {
    let sandbox = support::private(&[]);
    let blackout = json!({"type": "blackout", "start": "2020-01-01T00:00:00Z", "end": SALE_ENDS});
    sandbox.apply(&fixtures::window("sale", blackout)).ok();
    let label = format!("label namespace {EXEMPT} tidegate.io/environment=prod");
    sandbox.kubectl(&label).ok();
    let label = "label clusters.fleet.cattle.io local tidegate.io/environment=prod";
    let _labelled = eventually("Fleet's local cluster", || {
        let output = sandbox.within("fleet-local").kubectl(label);
        output.check(support::Output::succeeded)
    });

    let until_sale_ends = || Verdict::held(&["sale"], Some(SALE_ENDS));
    // The playground has no old side, and creating a ConfigMap is no release.
    let created_in_playground = || vec![("dashboard", Some(Verdict::Allowed))];
    let row = |name, gates, change, verdict| Row {
        name,
        gates,
        change,
        verdict,
        differences: Vec::new(),
    };
    let rows = [
        row(
            "first release",
            &[SALE, NO_DOWNGRADE],
            running("2"),
            until_sale_ends(),
        ),
        row(
            "first release, gates open",
            &[NO_DOWNGRADE],
            running("2"),
            Verdict::Allowed,
        ),
        row(
            "upgrade, gates open",
            &[NO_DOWNGRADE],
            running("3"),
            Verdict::Allowed,
        ),
        row(
            "upgrade",
            &[SALE, NO_DOWNGRADE],
            running("4"),
            until_sale_ends(),
        ),
        row(
            "downgrade",
            &[SALE, NO_DOWNGRADE],
            running("1"),
            Verdict::held(&["no-downgrade", "sale"], None),
        ),
        Row {
            differences: created_in_playground(),
            ..row(
                "rollback with another change",
                &[SALE],
                State {
                    setting: 81,
                    ..running("2")
                },
                until_sale_ends(),
            )
        },
        Row {
            differences: created_in_playground(),
            ..row(
                "configuration only",
                &[SALE],
                State {
                    setting: 81,
                    ..running("3")
                },
                until_sale_ends(),
            )
        },
        Row {
            differences: vec![
                ("check", None),
                ("dashboard", None),
                ("kubectl", Some(Verdict::Allowed)),
                ("promotion", None),
            ],
            ..row(
                "removal",
                &[SALE],
                State {
                    has_extra: false,
                    ..running("3")
                },
                until_sale_ends(),
            )
        },
        row(
            "rollback",
            &[SALE, NO_DOWNGRADE],
            running("2"),
            Verdict::Allowed,
        ),
        row(
            "a missing fact",
            &[ERROR_RATE],
            running("5"),
            Verdict::held(&["error-rate"], None),
        ),
    ];

    let mut paths = every_path(&sandbox, None);
    for row in rows {
        send(&sandbox, &mut paths, row);
    }
    let mut exempt = every_path(&sandbox, Some(EXEMPT));
    let exempt_row = Row {
        differences: vec![("promotion", Some(until_sale_ends()))],
        ..row("exempt namespace", &[SALE], running("2"), Verdict::Allowed)
    };
    send(&sandbox, &mut exempt, exempt_row);

    for namespace in paths.iter().flat_map(|path| path.override_namespaces()) {
        let line = format!("override -n {namespace} --gate sale --for 30m --reason INC-1");
        sandbox.tidegate(&line).run().ok();
    }
    send(
        &sandbox,
        &mut paths,
        row("override", &[SALE], running("6"), Verdict::Allowed),
    );
}

/// Each delivers to `namespace`, or else to one of its own.
fn every_path<'a>(sandbox: &'a Sandbox, namespace: Option<&str>) -> Vec<Box<dyn Path + 'a>> {
    let mut paths = direct::paths(sandbox, namespace);
    paths.extend(modules::paths(sandbox, namespace));
    paths
}

fn send(sandbox: &Sandbox, paths: &mut [Box<dyn Path + '_>], row: Row) {
    enforce(sandbox, row.gates);
    std::thread::scope(|scope| {
        for path in paths {
            let difference = row
                .differences
                .iter()
                .find(|(name, _)| *name == path.name());
            let expected = difference.map_or(Some(&row.verdict), |(_, verdict)| verdict.as_ref());
            let Some(expected) = expected else { continue };
            let goal = format!("{} by {}", row.name, path.name());
            let row = &row;
            scope.spawn(move || {
                path.send(row.change);
                eventually_eq(&goal, Some(expected.clone()), || path.verdict());
                // What the table holds must not linger, nor what only a difference let through.
                path.finish(row.verdict == Verdict::Allowed);
            });
        }
    });
}

/// Makes `wanted` the only gates on prod, for admission and for the controller.
fn enforce(sandbox: &Sandbox, wanted: &[(&str, &str)]) {
    let policies = sandbox.within(POLICY_NAMESPACE);
    for gate @ (name, expression) in GATES {
        let environment = if wanted.contains(&gate) {
            "prod"
        } else {
            "nowhere"
        };
        let spec = json!({"expression": expression, "message": format!("closed in {environment}")});
        let gate = fixtures::gate(name, environment, spec).labelled("kardinal.io/scope", "org");
        policies.apply(&gate).ok();
    }
    sandbox.settle();
    eventually_eq("the controller to see the gates", true, || {
        let gates = policies.list("policygates");
        let is_seen = |gate: &serde_json::Value| {
            gate["status"]["conditions"][0]["observedGeneration"] == gate["metadata"]["generation"]
        };
        gates.iter().all(is_seen)
    });
}
