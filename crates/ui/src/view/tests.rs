//! Table tests of the views, from stored objects to what the page is given.

mod releases;
mod states;

use jiff::Timestamp;
use serde_json::{Value as Json, json};

use super::playground::{self, Input};
use super::*;
use crate::cache::{Source, Update, WatchState};
use crate::kind::{Kind, Kinds};
use tidegate_api::fleet::{Bundle, BundleDeployment, Cluster};
use tidegate_module::dashboard::{
    self, Dashboard, Destination, Flow, HoldMessage, Summary, Tone, Watch,
};
use tidegate_policy::Settings;
use tidegate_policy::User;

const FRIDAY: &str = "2027-01-08T12:00:00Z";
const SATURDAY: &str = "2027-01-09T12:00:00Z";

const NAMESPACES: &str = "
{apiVersion: v1, kind: Namespace, metadata: {name: dry, labels: {tidegate.io/environment: test}}}
---
apiVersion: v1
kind: Namespace
metadata: {name: shop, labels: {tidegate.io/environment: live}, annotations: {tidegate.io/upstream: test}}
";

fn time(text: &str) -> Timestamp {
    text.parse().unwrap()
}

/// A module that holds every delivery, each of which goes to the Cluster `edge`.
fn holding_module() -> (&'static str, Dashboard) {
    let deployment = Watch::of::<BundleDeployment>(|object| {
        Ok(Summary::from(Flow {
            tone: Tone::Held,
            cluster: "edge".into(),
            destination: Destination::Cluster {
                namespace: "dry".into(),
            },
            is_local: object["status"]["isLocal"] == true,
            workloads: dashboard::workloads(&object["status"]["resources"]),
            ..Flow::new("Delivery", object)
        }))
    });
    let bundle = Watch::of::<Bundle>(|_| {
        let hold = |environment: &str| HoldMessage {
            environment: environment.into(),
            message: format!("{environment} is frozen"),
        };
        Ok(Summary::Holds(vec![hold("test"), hold("live")]))
    });
    let cluster =
        Watch::of::<Cluster>(|object| serde_json::from_value(object.clone()).map(Summary::Cluster));
    let dashboard = Dashboard {
        watches: vec![deployment, bundle, cluster],
        ..Dashboard::default()
    };
    ("holding", dashboard)
}

fn cache(parts: &[&str]) -> ClusterCache {
    let kinds = std::sync::Arc::new(Kinds::new([holding_module()]));
    let settings = Settings {
        modules: vec!["lifecycle".to_owned()],
        ..Settings::default()
    };
    let mut cache = ClusterCache::new(kinds.clone(), settings.into());
    let text = parts.join("\n---\n");
    for document in tidegate_api::documents::parse_documents("test", text.as_bytes()).unwrap() {
        let object = document.object;
        let is_its = |kind: &Kind| {
            let resource = kinds.resource(*kind);
            object["kind"] == resource.kind && object["apiVersion"] == resource.api_version
        };
        let kind = kinds.all().find(is_its).unwrap();
        let entry = kinds.decode(kind, &object, &Settings::default());
        cache.apply(&Source::of(kind), Update::Changed(entry));
    }
    cache
}

fn gate(name: &str, expression: &str) -> String {
    let metadata = json!({"name": name, "namespace": "platform-policies", "labels": {"kardinal.io/applies-to": "live"}});
    let spec = json!({"expression": expression, "message": name});
    json!({"apiVersion": "kardinal.io/v1alpha1", "kind": "PolicyGate", "metadata": metadata, "spec": spec}).to_string()
}

fn healthy(version: &str, since: &str) -> Json {
    json!({"images": [format!("cart:{version}")], "version": version, "releasedAt": since, "healthySince": since})
}

fn history(namespace: &str, app: &str, releases: &[Json]) -> String {
    let environment = if namespace == "shop" { "live" } else { "test" };
    json!({"apiVersion": "tidegate.io/v1alpha1", "kind": "ReleaseHistory",
        "metadata": {"name": app, "namespace": namespace},
        "spec": {"workload": {"kind": "Deployment", "name": app}, "app": app, "environment": environment, "releases": releases}})
    .to_string()
}

fn filter(fields: Json) -> Filter {
    serde_json::from_value(fields).unwrap()
}

#[test]
fn a_gated_environment_keeps_its_heading_among_many() {
    let releases = [healthy("1", FRIDAY)];
    let mut parts = Vec::from_iter((0..20).map(|index| {
        let name = format!("branch-{index}");
        history(&name, "cart", &releases).replace("\"test\"", &format!("{name:?}"))
    }));
    parts.extend([history("shop", "cart", &releases), gate("freeze", "false")]);
    let cache = cache(&Vec::from_iter(parts.iter().map(String::as_str)));
    let columns = &overview(&cache, &filter(json!({})), time(FRIDAY))["columns"];
    assert_eq!(columns["total"], 21);
    assert_eq!(columns["items"][0]["environment"], "live");
}

#[test]
fn a_version_that_is_ahead_upstream_shows_what_holds_it() {
    let cache = cache(&[
        NAMESPACES,
        &gate("soak", "bundle.upstreamSoakMinutes >= 30"),
        &gate("by-ci", "release.user == 'ci'"),
        &history("shop", "cart", &[healthy("1", "2027-01-01T00:00:00Z")]),
        &history("dry", "cart", &[healthy("2", "2027-01-08T11:50:00Z")]),
    ]);
    let page = overview(&cache, &Filter::default(), time(FRIDAY));
    assert_eq!(page["environments"], json!(["test", "live"]));
    assert_eq!(page["counts"]["waiting"], 1);
    let [test, live] =
        [0, 1].map(|column| &page["apps"][0]["cells"]["items"][column]["workloads"]["items"][0]);
    assert_eq!(test["soakMinutes"], 10);
    assert_eq!(
        live["ahead"],
        json!({"from": "test", "version": "2", "step": "upgrade"})
    );
    assert_eq!(live["next"]["opensAt"], "2027-01-08T12:20:00Z");
    let closed = live["next"]["closed"].as_array().unwrap();
    assert_eq!(
        Vec::from_iter(closed.iter().map(|gate| &gate["name"])),
        ["soak"]
    );
}

#[test]
fn a_version_that_was_rolled_back_or_overtaken_is_not_ahead() {
    let (old, new) = (
        healthy("1", "2027-01-01T00:00:00Z"),
        healthy("2", "2027-01-02T00:00:00Z"),
    );
    for live in [
        vec![old, new.clone()],
        vec![healthy("3", "2027-01-03T00:00:00Z")],
    ] {
        let upstream = history("dry", "cart", std::slice::from_ref(&new));
        let cache = cache(&[NAMESPACES, &history("shop", "cart", &live), &upstream]);
        let page = overview(&cache, &Filter::default(), time(FRIDAY));
        assert_eq!(page["counts"]["waiting"], 0);
    }
}

#[test]
fn a_version_stays_ahead_when_an_older_one_is_promoted() {
    let upstream = [
        healthy("3", "2027-01-02T00:00:00Z"),
        healthy("2", "2027-01-01T00:00:00Z"),
    ];
    let live = history("shop", "cart", &[healthy("2", "2027-01-03T00:00:00Z")]);
    let cache = cache(&[NAMESPACES, &live, &history("dry", "cart", &upstream)]);
    assert_eq!(
        overview(&cache, &Filter::default(), time(FRIDAY))["counts"]["waiting"],
        1
    );
}

#[test]
fn a_gate_that_only_the_running_version_fails_closes_nothing() {
    let live = history("shop", "cart", &[healthy("latest", FRIDAY)]);
    let cache = cache(&[
        NAMESPACES,
        &gate("pinned", "release.version != 'latest'"),
        &live,
    ]);
    let page = overview(&cache, &Filter::default(), time(FRIDAY));
    let next = &page["apps"][0]["cells"]["items"][0]["workloads"]["items"][0]["next"];
    assert_eq!(next["closed"], json!([]));
}

#[test]
fn the_overview_is_searched_and_paged() {
    let apps =
        (0..120).map(|index| history("dry", &format!("app-{index:03}"), &[healthy("1", FRIDAY)]));
    let cache = cache(&[&Vec::from_iter(apps).join("\n---\n")]);
    for (query, first, shown, total) in [
        (json!({}), "app-000", 50, 120),
        (json!({"page": "x"}), "app-000", 50, 120),
        (json!({"page": "9"}), "app-100", 20, 120),
        (json!({"q": "APP-11 cart:1"}), "app-110", 10, 10),
    ] {
        let page = overview(&cache, &filter(query), time(FRIDAY));
        assert_eq!(page["apps"][0]["name"], first);
        assert_eq!(page["apps"].as_array().unwrap().len(), shown);
        assert_eq!(page["paging"]["total"], total);
    }
}

#[test]
fn the_calendar_has_weekends_and_blackouts_to_the_second() {
    let cache = cache(&[
        NAMESPACES,
        &gate("weekend", "!schedule.isWeekend"),
        &gate("freeze", "!changewindow.isBlocked('sale')"),
        &gate("soak", "bundle.upstreamSoakMinutes >= 30"),
        "{apiVersion: kardinal.io/v1alpha1, kind: ChangeWindow, metadata: {name: sale},
          spec: {type: blackout, start: '2027-01-12T09:30:00Z', end: '2027-01-13T10:00:00Z'}}",
    ]);
    let page = gates(&cache, &Filter::default(), time(SATURDAY));
    assert_eq!(page["calendars"]["total"], 1);
    let calendar = &page["calendars"]["items"][0];
    assert_eq!(
        calendar["timed"][0]["closed"],
        json!([["2027-01-12T09:30:00Z", "2027-01-13T10:00:00Z"]])
    );
    assert_eq!(
        calendar["timed"][1]["closed"][0],
        json!([SATURDAY, "2027-01-11T00:00:00Z"])
    );
    assert_eq!(
        calendar["timed"][1]["closed"][1],
        json!(["2027-01-16T00:00:00Z", "2027-01-18T00:00:00Z"])
    );
    assert_eq!(calendar["others"][0]["name"], "soak");
}

#[test]
fn the_calendar_has_a_feeds_events_and_is_closed_once_they_run_out() {
    let cache = cache(&[
        NAMESPACES,
        &gate("freeze", "!changewindow.isBlocked('feed')"),
        &format!(
            "{{apiVersion: kardinal.io/v1alpha1, kind: ChangeWindow, metadata: {{name: feed}},
              spec: {{type: calendar, calendar: {{url: 'https://example.com/freezes.ics'}}}},
              status: {{feed: {{fetchedAt: '{SATURDAY}', events: [
                {{start: '2027-01-12T09:30:00Z', end: '2027-01-13T10:00:00Z'}},
                {{start: '2027-01-15T00:00:00Z', end: '2027-01-16T00:00:00Z'}}]}}}}}}"
        ),
    ]);
    let page = gates(&cache, &Filter::default(), time(SATURDAY));
    assert_eq!(
        page["calendars"]["items"][0]["timed"][0]["closed"],
        json!([
            ["2027-01-12T09:30:00Z", "2027-01-13T10:00:00Z"],
            ["2027-01-15T00:00:00Z", null]
        ])
    );
}

#[test]
fn an_override_shows_until_the_installs_cap() {
    let cache = cache(&["{apiVersion: tidegate.io/v1alpha1, kind: GateOverride,
        metadata: {name: o, namespace: shop, creationTimestamp: '2027-01-08T00:00:00Z'},
        spec: {reason: fire, expiresAt: '2028-01-01T00:00:00Z'}}"]);
    let at = |now| gates(&cache, &Filter::default(), time(now))["overrides"].take();
    assert_eq!(at(FRIDAY)["items"][0]["until"], "2027-01-09T00:00:00Z");
    assert_eq!(at(SATURDAY)["total"], 0);
}

#[test]
fn a_delivery_joins_the_app_of_its_workloads_in_the_environment_of_its_cluster() {
    for (label, environment) in [("live", "live"), ("", "test")] {
        let cluster = json!({"apiVersion": "fleet.cattle.io/v1alpha1", "kind": "Cluster", "spec": {},
            "metadata": {"name": "edge", "namespace": "dry", "labels": {"tidegate.io/environment": label}}});
        let cache = cache(&[
            NAMESPACES,
            &history("shop", "cart", &[healthy("1", FRIDAY)]),
            &cluster.to_string(),
            "{apiVersion: fleet.cattle.io/v1alpha1, kind: Bundle, metadata: {name: from-git, namespace: dry}}",
            "{apiVersion: fleet.cattle.io/v1alpha1, kind: BundleDeployment, metadata: {name: from-git, namespace: dry},
              status: {resources: [{apiVersion: apps/v1, kind: Deployment, namespace: shop, name: cart}]}}",
        ]);
        let page = app(&cache, &filter(json!({"name": "cart"})), time(FRIDAY));
        let delivery = &page["deliveries"]["items"][0];
        assert_eq!(delivery["environment"], environment);
        assert_eq!(delivery["flow"]["tone"], "held");
        assert_eq!(
            delivery["flow"]["message"],
            format!("{environment} is frozen")
        );
    }
}

#[test]
fn a_lost_watch_keeps_what_it_saw_and_a_refused_one_does_not() {
    let mut cache = cache(&[&history("shop", "cart", &[healthy("1", FRIDAY)])]);
    for (access, total) in [
        (WatchState::Lost("down".into()), 1),
        (WatchState::Refused, 0),
    ] {
        cache.apply(&Source::of(Kind::HISTORY), Update::WatchState(access));
        let page = overview(&cache, &Filter::default(), time(FRIDAY));
        assert_eq!(page["paging"]["total"], total);
    }
    assert_eq!(status(&cache, "")["sources"][0]["access"], "refused");
}

#[test]
fn the_playground_names_what_is_wrong_with_its_input() {
    const POD: &str = "{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{name: c, image: i}]}}";
    let swollen = format!("a: &a {}\nb: [{}]", "x".repeat(100_000), "*a,".repeat(11));
    let many = [POD; 11].join("\n---\n");
    let (good, bad) = (gate("g", "true"), gate("g", "schedule.isWeeknd"));
    for (manifest, gates, reason) in [
        ("", &*good, "manifest: paste an object"),
        (POD, "", "gates: paste a PolicyGate"),
        (POD, &*bad, "isWeeknd"),
        ("kind: [", &*good, "manifest: "),
        (&*many, &*good, "limit of 10 objects"),
        (&*swollen, &*good, "aliases expand"),
    ] {
        let input = Input {
            manifest: manifest.into(),
            gates: gates.into(),
            ..Input::default()
        };
        let caller = &User::default();
        let error = playground::explain(input, &cache(&[]).snapshot, caller, time(FRIDAY));
        let error = tidegate_api::failure::chain(&error.unwrap_err().into());
        assert!(error.contains(reason), "{error}");
    }
}

#[test]
fn in_the_playground_a_second_config_map_updates_the_first() {
    let config_map = |value| {
        format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: a}}, data: {{a: {value}}}}}")
    };
    let input = Input {
        manifest: ["old", "new"].map(config_map).join("\n---\n"),
        gates: gate("freeze", "false"),
        environment: "live".into(),
        ..Input::default()
    };
    let (snapshot, caller) = (&cache(&[]).snapshot, &User::default());
    let answer = playground::explain(input, snapshot, caller, time(FRIDAY)).unwrap();
    let verdicts = &answer["verdicts"];
    assert_eq!(verdicts[0]["allowed"], true);
    assert_eq!(verdicts[1]["allowed"], false);
    assert_eq!(verdicts[1]["gates"][0]["name"], "freeze");
}
