//! Which release waits for a workload, and how its releases have fared.

use super::*;

const SOAK: &str = "upstream.test.soakMinutes >= 30";

/// Releases from a line such as `1.1@0 1.2@5!`, oldest first. Each has its minute after 11:00 on
/// Friday. `!` marks one that failed, and what follows a `~` tells templates of one image apart.
fn releases(line: &str) -> Vec<Json> {
    let release = |word: &str| {
        let (template, minute) = word.trim_end_matches('!').split_once('@').unwrap();
        let at = format!("2027-01-08T11:{minute:0>2}:00Z");
        let mut record = healthy(template.split('~').next().unwrap(), &at);
        record["templateHash"] = template.into();
        if word.ends_with('!') {
            (record["outcome"], record["healthySince"]) = ("Failed".into(), Json::Null);
        }
        record
    };
    Vec::from_iter(line.split_whitespace().rev().map(release))
}

fn live_cell(parts: &[&str], name: &str) -> Json {
    let query = filter(json!({"name": name, "environment": "live"}));
    app(&cache(parts), &query, time(FRIDAY))["cells"]["items"][0].take()
}

#[test]
fn what_waits_follows_from_both_histories() {
    for (upstream, here, step) in [
        ("1.1@0 1.2@5", "1.1@1", Some("upgrade")),
        ("1.1@0 1.3@5", "1.1@1 1.1.1@9", Some("upgrade")),
        ("one@0 two@5", "one@1 hotfix@9", Some("upgrade")),
        ("1.1@0", "1.1@1 1.1.1@9", None),
        ("1.1@0 1.2@5", "1.1@1 1.2@6! 1.1@8", Some("retry")),
        ("1.1@0 1.2@5", "1.1@1 1.2@6! 1.3@8", None),
        ("1.1@0 1.2@5", "1.1@1 1.2@6!", None),
        ("1.1@0 1.1~env@5", "1.1@1", Some("change")),
        ("1.1@0 1.1~env@5", "1.1@1 1.1~env@6", None),
        ("1.1@0 1.2@5 1.1@7", "1.1@1", None),
        ("1.1@0 1.2@5 1.1@7", "1.2@6", None),
        ("one@0 two@5 one@7", "two@6", None),
        ("one@0 two@5 one@9", "two@6 hotfix@7", None),
        ("1.2@5 1.1@7", "1.2@6", None),
        ("1.1@0 1.2@5!", "1.1@1", None),
    ] {
        let histories = [("dry", upstream), ("shop", here)];
        let [dry, shop] = histories.map(|(place, line)| history(place, "cart", &releases(line)));
        let cell = live_cell(&[NAMESPACES, &dry, &shop], "cart");
        let found = &cell["workloads"]["items"][0]["ahead"]["step"];
        assert_eq!(found.as_str(), step, "{upstream} over {here}");
    }
}

#[test]
fn a_gate_names_the_upstream_where_no_annotation_does() {
    let namespaces = NAMESPACES.replace("tidegate.io/upstream:", "unrelated:");
    let (soak, dry) = (
        gate("soak", SOAK),
        history("dry", "cart", &releases("2@50")),
    );
    let shop = history("shop", "cart", &releases("1@0"));
    let cell = live_cell(&[&namespaces, &soak, &dry, &shop], "cart");
    assert_eq!(
        cell["workloads"]["items"][0]["next"]["opensAt"],
        "2027-01-08T12:20:00Z"
    );

    let first = &live_cell(&[&namespaces, &soak, &dry], "cart")["firstReleases"]["items"][0];
    assert_eq!(first["namespace"], "shop");
    assert_eq!(first["next"]["opensAt"], "2027-01-08T12:20:00Z");
}

#[test]
fn a_first_release_is_judged_only_in_a_namespace_that_is_plainly_its_own() {
    let dry = history("dry", "cart", &releases("2@50"));
    let other = |annotations: &str| {
        format!("{{apiVersion: v1, kind: Namespace, metadata: {{name: other, labels: {{tidegate.io/environment: live}},
            annotations: {{tidegate.io/upstream: test, {annotations}}}}}}}")
    };
    for (annotations, namespace) in [
        ("", None),
        ("tidegate.io/upstream-namespaces: dry", Some("other")),
        ("tidegate.io/upstream-namespaces: elsewhere", Some("shop")),
    ] {
        let cell = live_cell(&[NAMESPACES, &other(annotations), &dry], "cart");
        let first = &cell["firstReleases"]["items"][0];
        assert_eq!(first["namespace"].as_str(), namespace);
        assert_eq!(first["next"].is_null(), namespace.is_none());
    }
}

#[test]
fn workloads_that_are_named_by_environment_are_paired() {
    let soak = gate("soak", SOAK);
    let dry = history("dry", "cart-test", &releases("2@50"));
    let shop = history("shop", "cart-live", &releases("1@0"));
    // Without a label they are two apps, so the soak of one never counts for the other.
    let cell = live_cell(&[NAMESPACES, &soak, &dry, &shop], "cart-live");
    let next = &cell["workloads"]["items"][0]["next"];
    assert_eq!(
        (&next["closed"][0]["name"], &next["opensAt"]),
        (&json!("soak"), &Json::Null)
    );

    let [dry, shop] = [(dry, "test"), (shop, "live")]
        .map(|(text, place)| text.replace(&format!(r#""app":"cart-{place}""#), r#""app":"cart""#));
    let cell = live_cell(&[NAMESPACES, &soak, &dry, &shop], "cart");
    assert_eq!(
        cell["workloads"]["items"][0]["next"]["opensAt"],
        "2027-01-08T12:20:00Z"
    );
    assert_eq!(cell["firstReleases"]["total"], 0);
}

#[test]
fn an_environment_keeps_its_own_registry_and_sidecars() {
    let with = |line, images: &[&[&str]]| {
        let mut records = releases(line);
        for (record, images) in records.iter_mut().zip(images) {
            record["images"] = json!(images);
        }
        records
    };
    let dry = with(
        "1@0 2@5",
        &[
            &["t.test/cart:2", "debug:1", "cache:1"],
            &["t.test/cart:1", "debug:1"],
        ],
    );
    let shop = with("1@1", &[&["p.test/cart:1", "proxy:1"]]);
    let expected = gate(
        "images",
        "release.images != ['p.test/cart:2', 'cache:1', 'proxy:1']",
    );
    let (dry, shop) = (history("dry", "cart", &dry), history("shop", "cart", &shop));
    let cell = live_cell(&[NAMESPACES, &expected, &dry, &shop], "cart");
    assert_eq!(
        cell["workloads"]["items"][0]["next"]["closed"][0]["name"],
        "images"
    );
}

#[test]
fn any_kind_of_workload_is_closed_by_a_freeze_and_a_label_leaves_its_name_unknown() {
    let gates = [
        gate("freeze", "false"),
        gate("named", "release.workload == 'cart'"),
    ];
    for kind in ["Job", "CronJob", "Pod", "Cluster"] {
        let shop = history("shop", "cart", &releases("1@0")).replace("Deployment", kind);
        let cell = live_cell(&[NAMESPACES, &gates[0], &gates[1], &shop], "cart");
        let next = &cell["workloads"]["items"][0]["next"];
        assert_eq!(next["closed"][0]["name"], "freeze", "{kind}");
        assert_eq!(next["unsent"][0]["name"], "named", "{kind}");
    }
}

#[test]
fn a_local_workload_in_no_environment_is_shown_in_that_of_its_cluster() {
    for (is_local, environments) in [(true, json!(["live"])), (false, json!(["live", "test"]))] {
        let deployment = json!({"apiVersion": "fleet.cattle.io/v1alpha1", "kind": "BundleDeployment",
            "metadata": {"name": "from-git", "namespace": "dry"}, "status": {"isLocal": is_local,
            "resources": [{"apiVersion": "apps/v1", "kind": "Deployment", "namespace": "plain", "name": "cart"}]}});
        let cache = cache(&[
            &history("plain", "cart", &releases("1@0")),
            "{apiVersion: fleet.cattle.io/v1alpha1, kind: Cluster, spec: {},
              metadata: {name: edge, namespace: dry, labels: {tidegate.io/environment: live}}}",
            &deployment.to_string(),
        ]);
        assert_eq!(
            overview(&cache, &Filter::default(), time(FRIDAY))["environments"],
            environments
        );
    }
}
