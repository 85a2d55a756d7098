//! The states of environments, gates and overrides, with all facts and with some.

use super::*;
use tidegate_policy::FactKind;

const SALE: &str = "{apiVersion: kardinal.io/v1alpha1, kind: ChangeWindow, metadata: {name: sale},
    spec: {type: blackout, start: '2027-01-08T00:00:00Z', end: '2027-01-08T18:00:00Z', reason: stocktaking}}";
const SECOND: &str = "{apiVersion: v1, kind: Namespace, metadata: {name: blog, labels: {tidegate.io/environment: live}}}";

fn edited(text: &str, patch: Json) -> String {
    let mut object: Json = serde_json::from_str(text).unwrap();
    json_patch::merge(&mut object, &patch);
    object.to_string()
}

fn rule(name: &str, expression: &str) -> String {
    edited(&gate(name, expression), json!({"spec": {"match": {}}}))
}

fn gates_page(cache: &ClusterCache, query: Json) -> Json {
    gates(cache, &filter(query), time(FRIDAY))
}

fn live_verdict(cache: &ClusterCache) -> Json {
    gates_page(cache, json!({"environment": "live"}))["calendars"]["items"][0]["verdict"].take()
}

#[test]
fn whatever_denies_every_release_closes_its_environment() {
    for (gate, cause, opens_at) in [
        (
            gate("g", "evaluations.slo.passed"),
            "unknown evaluation",
            None,
        ),
        (
            gate("g", "metrics.erors.result == 'Pass'"),
            "unknown metric",
            None,
        ),
        (gate("g", "schedule.isWeeknd"), "the gate is invalid", None),
        (
            rule("g", "schedule.isWeekend"),
            "g",
            Some("2027-01-09T00:00:00Z"),
        ),
        (gate("g", "environment.name != 'live'"), "g", None),
    ] {
        for namespaces in [NAMESPACES, &format!("{NAMESPACES}\n---\n{SECOND}")] {
            let verdict = live_verdict(&cache(&[namespaces, &gate]));
            let message = verdict["closed"][0]["message"].as_str();
            assert!(
                message.is_some_and(|text| text.contains(cause)),
                "{gate}: {verdict}"
            );
            assert_eq!(verdict["opensAt"].as_str(), opens_at);
        }
    }
}

#[test]
fn what_spares_some_releases_closes_no_environment() {
    let own_metric = "{apiVersion: kardinal.io/v1alpha1, kind: MetricCheck, metadata: {name: errors, namespace: blog}, spec: {}}";
    let until = "2027-01-09T00:00:00Z";
    for gate in [
        gate("g", "metrics.errors.result == 'Pass'"),
        edited(
            &gate("g", "false"),
            json!({"spec": {"selector": {"matchLabels": {"a": "b"}}}}),
        ),
        edited(
            &rule("g", "schedule.isWeekend"),
            json!({"spec": {"match": {"kinds": ["CronJob"]}}}),
        ),
        edited(
            &gate("g", "false"),
            json!({"spec": {"overrides": [{"stage": "live", "reason": "fire", "expiresAt": until}]}}),
        ),
    ] {
        let verdict = live_verdict(&cache(&[NAMESPACES, SECOND, own_metric, &gate]));
        assert_eq!(verdict["closed"], json!([]), "{gate}");
    }
}

#[test]
fn what_cannot_be_read_is_unknown_on_every_page() {
    for (kind, expression) in [
        (FactKind::Window, "!changewindow.isBlocked('sale')"),
        (FactKind::Metric, "metrics.errors.result == 'Pass'"),
        (FactKind::Evaluation, "evaluations.slo.passed"),
    ] {
        for access in [WatchState::Loading, WatchState::Refused] {
            let shop = history("shop", "cart", &[healthy("1", FRIDAY)]);
            let mut cache = cache(&[NAMESPACES, &gate("g", expression), &shop]);
            cache.apply(&Source::of(Kind::Fact(kind)), Update::WatchState(access));
            let page = overview(&cache, &Filter::default(), time(FRIDAY));
            let next = &page["apps"][0]["cells"]["items"][0]["workloads"]["items"][0]["next"];
            for verdict in [next, &page["columns"]["items"][0]["verdict"]] {
                assert_eq!(
                    (&verdict["closed"], &verdict["unread"][0]["name"]),
                    (&json!([]), &json!("g"))
                );
            }
            let listed = &gates_page(&cache, json!({}))["gates"][0];
            assert!(
                listed["open"].is_null() && listed["unknown"].is_string(),
                "{listed}"
            );

            let input = Input {
                manifest: "{apiVersion: v1, kind: Pod, metadata: {name: p, namespace: shop}, spec: {containers: [{name: c, image: i}]}}".into(),
                cluster: true,
                ..Input::default()
            };
            let answer = playground::explain(
                input,
                &cache.at(time(FRIDAY)).snapshot,
                &User::default(),
                time(FRIDAY),
            );
            let verdict = &answer.unwrap()["verdicts"][0];
            assert_eq!(
                (&verdict["isWhole"], &verdict["gates"][0]["result"]),
                (&json!(false), &json!("unknown"))
            );
        }
    }
}

#[test]
fn a_freeze_has_its_reason_and_end_and_a_calendar_only_for_real_environments() {
    let freeze = edited(
        &gate("sale", "!changewindow.isBlocked('sale')"),
        json!({"metadata": {"labels": null, "annotations": {"kardinal.io/applies-to": "*"}}}),
    );
    let plain = ["default", "kube-system", "kube-public", "platform-policies"]
        .map(|name| format!("{{apiVersion: v1, kind: Namespace, metadata: {{name: {name}}}}}"));
    let system = history("kube-system", "dns", &[healthy("1", FRIDAY)])
        .replace("\"test\"", "\"kube-system\"");
    let cache = cache(&[NAMESPACES, &plain.join("\n---\n"), &system, SALE, &freeze]);
    let page = gates_page(&cache, json!({}));
    let calendars = page["calendars"]["items"].as_array().unwrap().iter();
    assert_eq!(
        Vec::from_iter(calendars.map(|calendar| &calendar["environment"])),
        ["live", "test"]
    );
    assert_eq!(page["gates"][0]["reason"], "sale; window sale: stocktaking");
    assert_eq!(
        page["gates"][0]["blackouts"][0]["end"],
        "2027-01-08T18:00:00Z"
    );
    let column = &overview(&cache, &Filter::default(), time(FRIDAY))["columns"]["items"][0];
    assert_eq!(
        (&column["isExempt"], &column["verdict"]["closed"]),
        (&json!(true), &json!([]))
    );
}

#[test]
fn an_override_says_which_of_its_gates_it_does_not_open() {
    let mut cache = cache(&[
        NAMESPACES,
        &gate("soak", "false"),
        &edited(&gate("legal", "false"), json!({"spec": {"overridable": false}})),
        &edited(&gate("trial", "false"), json!({"spec": {"mode": "warn"}})),
        "{apiVersion: tidegate.io/v1alpha1, kind: GateOverride, metadata: {name: o, namespace: shop},
          spec: {reason: fire, expiresAt: '2027-01-09T00:00:00Z', gates: [soak, legal, trial, typo]}}",
    ]);
    let effects = |cache: &ClusterCache| {
        gates_page(cache, json!({}))["overrides"]["items"][0]["effects"].take()
    };
    assert_eq!(effects(&cache)["opens"], json!(["soak"]));
    let remarks = [
        "legal is not overridable",
        "trial is in warn mode, so it denies nothing",
        "no gate named typo applies to this namespace",
    ];
    assert_eq!(effects(&cache)["remarks"], json!(remarks));

    cache.apply(
        &Source::of(Kind::Fact(FactKind::Gate)),
        Update::WatchState(WatchState::Refused),
    );
    assert_eq!(
        effects(&cache)["unknown"],
        json!(["soak", "legal", "trial", "typo"])
    );
}

#[test]
fn a_search_finds_one_violator_among_many_and_a_cut_count_says_so() {
    let results = (0..40).rev().map(|index| {
        json!({"policy": "pinned", "properties": {"gateNamespace": "platform-policies", "environment": "live"},
            "resources": [{"kind": "Deployment", "namespace": "shop", "name": format!("web-{index}")}]})
    });
    let report = json!({"apiVersion": "openreports.io/v1alpha1", "kind": "Report", "results": Vec::from_iter(results),
        "metadata": {"name": "tidegate", "namespace": "shop", "labels": {"app.kubernetes.io/managed-by": "tidegate"},
            "annotations": {"tidegate.io/omitted": "3"}}});
    let cache = cache(&[&rule("pinned", "has(object.spec)"), &report.to_string()]);
    for (query, first, listed) in [
        ("web-7", "web-7", 1),
        ("shop/web-1", "web-1", 11),
        ("pinned web-5", "web-5", 1),
        ("pinned", "web-39", 40),
    ] {
        let gate = &gates_page(&cache, json!({"q": query}))["gates"][0];
        assert_eq!(gate["violations"]["items"][0]["name"], first);
        assert_eq!(gate["violations"]["total"], listed);
        assert_eq!(gate["violationCount"], json!({"total": 40, "isCut": true}));
    }
}

#[test]
fn a_rule_is_not_audited_until_a_controller_has_seen_it_nor_after_the_last_heartbeat() {
    let beat = "{apiVersion: tidegate.io/v1alpha1, kind: ReleaseHistory, metadata: {name: heartbeat, namespace: own},
        spec: {workload: {kind: '', name: ''}, app: '', environment: '', heartbeat: {at: '2027-01-08T11:00:00Z'}}}";
    for (observed, is_new) in [(1, true), (2, false)] {
        let seen =
            json!({"metadata": {"generation": 2}, "status": {"observedGeneration": observed}});
        let page = gates_page(
            &cache(&[beat, &edited(&rule("g", "has(object.spec)"), seen)]),
            json!({}),
        );
        assert_eq!(page["gates"][0]["isNew"], is_new);
        assert_eq!(page["unwatchedSince"], "2027-01-08T11:00:00Z");
    }
}
