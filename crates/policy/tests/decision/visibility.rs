use super::evidence::heartbeat;
use super::facts::{FAILED, HEALTHY, history, metric};
use super::*;
use tidegate_policy::publish::{Publisher, cluster_facts, shares_sources};

const LISTED: &str = "metadata: {annotations: {tidegate.io/upstream-namespaces: qa}}";

/// What the controller would publish of `world`, with the ClusterFacts first.
fn published(world: &World) -> Vec<Json> {
    let mut cluster = cluster_facts(&world.snapshot, world.now);
    (cluster.published_at, cluster.namespaces_published_at) = (Some(world.now), Some(world.now));
    let copies = Publisher::new(&world.snapshot).sources("shop").objects();
    let copies = (copies.iter()).map(|(name, spec)| object("", "", "shop", name, json!(spec)));
    let cluster = object("", "", "", "tidegate", json!(cluster));
    [cluster].into_iter().chain(copies).collect()
}

/// What someone with `view` in `shop` sees of `facts`, given these published objects.
fn team(admin: &World, facts: &[Json], published: &[Json]) -> World {
    let readable = facts.iter().filter(|fact| {
        let metadata = &fact["metadata"];
        metadata["namespace"] == "shop"
            || metadata["name"] == "shop"
            || fact["kind"] == "PolicyGate"
    });
    let mut world = World::with_settings(admin.snapshot.settings().clone(), readable.cloned());
    let mut visibility = Visibility::default();
    for kind in FactKind::ALL {
        visibility.limit(kind, ["shop".to_owned()]);
    }
    visibility.limit(FactKind::Gate, ["shop", ORG].map(str::to_owned));
    for object in published {
        visibility.add_published(object).unwrap();
    }
    world.snapshot = visibility.apply(&world.snapshot, world.now);
    world
}

pub(super) fn seen(facts: &[Json]) -> (World, World) {
    let admin = World::new(facts.to_vec());
    let team = team(&admin, facts, &published(&admin));
    (admin, team)
}

fn soak() -> Json {
    gate(ORG, "soak", "bundle.upstreamSoakMinutes >= 30")
}

fn own() -> Json {
    history("shop", &[("cart:1", HEALTHY)])
}

#[track_caller]
fn assert_unknown(world: &World, cause: &str) {
    let decision = world.deploy().decision;
    assert!(!decision.allowed() && !decision.is_denied());
    let unknown = decision.unknown.join("; ");
    assert!(unknown.contains(cause), "{cause:?} is not in {unknown:?}");
}

#[test]
fn a_team_gets_the_administrators_verdict() {
    let recent = "healthySince: '@11:45:10Z'";
    let run = |namespace, record| history(namespace, &[("cart:2", record), ("cart:0", FAILED)]);
    let situations = [
        vec![],
        vec![run("qa", HEALTHY)],
        vec![
            run("qa", recent),
            metric(ORG, "{result: Fail, lastValue: '7', reason: 7 is not < 1}"),
        ],
        vec![
            run("qa", FAILED),
            metric(ORG, "{result: Pass}"),
            metric("shop", "{result: Fail}"),
        ],
        vec![run("qa", ""), metric(ORG, "null")],
        vec![run("qa", HEALTHY), run("other", FAILED)],
        vec![run("other", HEALTHY), metric("shop", "{result: Pass}")],
        vec![run("qa", recent), heartbeat("{at: '@11:50:00Z'}")],
        vec![
            run("qa", HEALTHY),
            heartbeat("{at: '@12:00:00Z', gaps: [{from: '@09:10:00Z', to: '@11:55:00Z'}]}"),
        ],
        vec![metric(
            ORG,
            "{result: Pass, lastEvaluatedAt: '2027-01-09T11:00:00Z'}",
        )],
    ];
    let expressions = [
        "bundle.upstreamSoakMinutes >= 30",
        "upstream.stagign.soakMinutes >= 30",
        "upstream.staging.recentFailureCount < 2 && upstream.staging.recentSuccessCount > 0",
        "upstream.staging.lastPromotedAt > '2027-01-09T10'",
        "metrics.errors.result == 'Pass'",
        "metrics.all(name, metrics[name].result == 'Pass')",
    ];
    let mut verdicts = std::collections::BTreeSet::new();
    for situation in &situations {
        for (expression, namespace) in expressions
            .iter()
            .flat_map(|expression| [(expression, shop()), (expression, with(shop(), LISTED))])
        {
            let facts = [
                situation.clone(),
                vec![gate(ORG, "g", expression), namespace, own()],
            ];
            let (admin, team) = seen(&facts.concat());
            let expected = admin.deploy().decision.denial();
            assert_eq!(team.deploy().decision.denial(), expected, "{facts:?}");
            verdicts.insert(expected);
        }
    }
    assert!(verdicts.len() > 12, "{verdicts:#?}");
}

#[test]
fn a_copy_names_nothing_of_another_team() {
    let theirs = history("rivals", &[("secret-project:9", HEALTHY)]);
    let other_app = with(
        theirs.clone(),
        "{metadata: {name: b}, spec: {app: payroll}}",
    );
    let failure = "{result: Fail, reason: 'cannot reach Prometheus: prometheus.test is down'}";
    let (admin, _) = seen(&[soak(), own(), theirs, other_app, metric(ORG, failure)]);
    let text = json!(published(&admin)).to_string();
    assert!(text.contains("Healthy") && text.contains("cannot reach Prometheus"));
    for secret in [
        "rivals",
        "secret-project",
        "payroll",
        "\"ci\"",
        "prometheus.test",
        "\"up\"",
    ] {
        assert!(!text.contains(secret), "{secret} is in {text}");
    }
}

#[test]
fn what_cannot_be_read_is_unknown_and_never_absent() {
    let soaked = history("qa", &[("cart:2", HEALTHY)]);
    assert_unknown(
        &seen(&[soak(), soaked.clone()]).1,
        "how cart has run in staging",
    );
    let facts = [soak(), soaked, with(shop(), LISTED)];
    let (admin, first_release) = seen(&facts);
    first_release.deploy().allowed();

    let old = published(&admin.at(time("2027-01-09T11:59:30Z")));
    assert_unknown(&team(&admin, &facts, &old), "no current copy");
    let mut withdrawn = published(&admin);
    withdrawn.pop();
    assert_unknown(&team(&admin, &facts, &withdrawn), "no current copy");
    let moved = [
        soak(),
        with(
            shop(),
            "metadata: {annotations: {tidegate.io/upstream-namespaces: b}}",
        ),
    ];
    assert_unknown(&team(&admin, &moved, &published(&admin)), "no current copy");

    for (expression, cause) in [
        ("!changewindow.isBlocked('sale')", "ChangeWindows"),
        ("!('sale' in changewindow)", "ChangeWindows"),
        (
            "changewindow.all(name, !changewindow[name])",
            "ChangeWindows",
        ),
        ("!has(metrics.errors)", "metricchecks in platform-policies"),
        (
            "metrics.?errors.result.orValue('Pass') == 'Pass'",
            "metricchecks",
        ),
    ] {
        assert_unknown(&team(&admin, &[gate(ORG, "g", expression)], &[]), cause);
    }
    let reason = gate(ORG, "g", "!metrics.errors.reason.contains('refused')");
    let failed = metric(
        ORG,
        "{result: Fail, reason: 'cannot reach Prometheus: refused'}",
    );
    assert_unknown(&seen(&[reason, failed]).1, "why the metric errors failed");

    for kind in [
        FactKind::Gate,
        FactKind::Namespace,
        FactKind::Override,
        FactKind::History,
    ] {
        let (mut world, mut visibility) = (World::new([]), Visibility::default());
        visibility.limit(kind, []);
        world.snapshot = visibility.apply(&world.snapshot, world.now);
        assert_unknown(&world, "cannot read the");
    }
}

#[test]
fn a_denial_stands_beside_an_unknown_gate_but_has_no_opening_time() {
    let facts = [
        gate(ORG, "weekend", "!schedule.isWeekend"),
        gate(ORG, "sale", "changewindow.isAllowed('sale')"),
    ];
    let world = team(&World::new([]), &facts, &[]);
    world.deploy().denied("weekend (org)").opens_at(None);
    let state = gate_state(
        world.snapshot.gate(ORG, "sale").unwrap(),
        &world.snapshot,
        world.now,
    );
    assert_eq!(state.open, None);
    let spared = [gate(ORG, "g", "changewindow.isAllowed('sale') || true")];
    team(&World::new([]), &spared, &[]).deploy().allowed();
}

#[test]
fn a_bundle_that_cannot_be_read_matters_only_for_its_own_repositories() {
    let settings = Settings {
        modules: vec!["promotion".into()],
        ..Settings::default()
    };
    let with_bundle_of = |repository: &str| {
        let spec = format!(
            "{{type: image, pipeline: p, images: [{{repository: {repository}, tag: '2'}}]}}"
        );
        let facts = [
            gate(ORG, "g", "bundle.type == 'image'"),
            kardinal("Bundle", ORG, "b", &spec),
        ];
        let admin = World::with_settings(settings.clone(), facts.clone());
        team(&admin, &facts, &published(&admin))
    };
    with_bundle_of("till").deploy().allowed();
    assert_unknown(&with_bundle_of("cart"), "bundles in platform-policies");
}

#[test]
fn only_a_change_upstream_of_a_namespace_changes_its_copies() {
    let before = World::new([soak(), own(), history("qa", &[("cart:2", HEALTHY)])]);
    let after = |fact| {
        let mut after = before.clone();
        after.add(fact);
        after.snapshot
    };
    let is_same = |after: &Snapshot| {
        Publisher::new(&before.snapshot).sources("shop") == Publisher::new(after).sources("shop")
    };
    assert!(shares_sources(
        &before.snapshot,
        &after(heartbeat("{at: '@12:00:00Z'}"))
    ));
    assert!(is_same(&after(with(
        history("far", &[]),
        "spec: {app: till}"
    ))));
    assert!(is_same(&after(history("shop", &[("cart:2", HEALTHY)]))));
    let failed = after(history("qa", &[("cart:2", FAILED)]));
    assert!(!shares_sources(&before.snapshot, &failed) && !is_same(&failed));
}
