use super::facts::{FAILED, HEALTHY, history};
use super::*;

fn soak() -> Json {
    gate(ORG, "soak", "bundle.upstreamSoakMinutes >= 30")
}

#[test]
fn soak_is_the_latest_healthy_run_of_the_exact_image() {
    let deploy = |releases: &[(&str, &str)]| World::new([soak(), history("qa", releases)]).deploy();
    deploy(&[("cart:2", HEALTHY)]).allowed();
    deploy(&[("cart:2", "healthySince: '@11:45:10Z'")])
        .denied("for 14 min")
        .opens_at(Some("2027-01-09T12:15:10Z"));
    deploy(&[("cart:1", HEALTHY)])
        .denied("cart:2 has not run healthy in staging")
        .opens_at(None);
    deploy(&[("cart:2", "")]).denied("has not run healthy");
    deploy(&[("cart:2", "seeded: true")]).denied("has not run healthy");
    deploy(&[("cart:2", FAILED)])
        .denied("cart:2 failed in staging")
        .opens_at(None);
    deploy(&[("cart:2", "outcome: Failed"), ("cart:2", HEALTHY)]).denied("failed in staging");
    deploy(&[("cart:2", "outcome: Succeeded")]).denied("only as a Job");
    deploy(&[(
        "cart:2",
        "healthySince: '@09:00:00Z', idleSince: '@09:10:00Z'",
    )])
    .denied("for 10 min")
    .opens_at(None);
    deploy(&[("cart:2", "healthySince: '@11:00:00Z', idleSeconds: 2400")])
        .opens_at(Some("2027-01-09T12:10:00Z"));
    let earlier = "healthySince: '@11:20:00Z', endedAt: '@11:45:00Z', outcome: Superseded";
    deploy(&[("cart:3", HEALTHY), ("cart:2", earlier)]).denied("for 25 min, and has stopped");
    deploy(&[
        ("cart:2", "healthySince: '@11:50:00Z'"),
        ("cart:2", earlier),
    ])
    .allowed();
}

#[test]
fn soak_is_asked_only_of_new_images_and_trusted_namespaces() {
    let mut world = World::new([soak(), history("qa", &[("cart:2", HEALTHY)])]);
    world.add(with(
        shop(),
        "metadata: {annotations: {tidegate.io/upstream-namespaces: 'a, b'}}",
    ));
    world
        .deploy()
        .denied("none of the namespaces in this Namespace's annotation");
    world.add(history("shop", &[("cart:2", FAILED)]));
    world.deploy().allowed();
}

#[test]
fn a_linked_environment_counts_only_while_its_link_is_fresh() {
    let soaked = history("qa", &[("cart:2", HEALTHY)]);
    let mut world = World::new([soak(), soaked.clone()]);
    let mut remote = World::new([soaked]).snapshot;
    world.snapshot.link("staging", &remote);
    world
        .deploy()
        .denied("the link to the staging cluster is stale");
    remote.confirm(FactKind::History, world.now);
    world.snapshot.link("staging", &remote);
    world.deploy().allowed();
    world
        .at(time("2027-01-09T12:05:01Z"))
        .deploy()
        .denied("it last answered at 2027-01-09T12:00:00Z");
}

pub(super) fn heartbeat(beat: &str) -> Json {
    let spec = json!({"workload": {"kind": "", "name": ""}, "app": "", "environment": "",
        "heartbeat": yaml(&beat.replace('@', "2027-01-09T"))});
    object(
        "tidegate.io/v1alpha1",
        "ReleaseHistory",
        "tidegate-system",
        "heartbeat",
        spec,
    )
}

#[test]
fn only_time_that_was_watched_is_soak() {
    let run = history("qa", &[("cart:2", "healthySince: '@11:20:00Z'")]);
    let world = |beat| World::new([soak(), run.clone(), heartbeat(beat)]);
    world("{at: '@11:59:31Z'}").deploy().allowed();
    (world("{at: '@11:45:00Z'}").deploy())
        .denied("for 25 min, and no controller has watched it since 2027-01-09T11:45:00Z")
        .opens_at(None);
    let gaps = "{at: '@12:00:00Z', gaps: [{from: '@10:00:00Z', to: '@11:25:00Z'}, {from: '@11:40:00Z', to: '@11:50:00Z'}]}";
    (world(gaps).deploy())
        .denied("for 25 min")
        .opens_at(Some("2027-01-09T12:05:00Z"));

    // Facts that were read once can be judged at a later time.
    let mut read = world(gaps);
    read.snapshot.mark_taken(read.now);
    read.at(time("2027-01-09T12:05:00Z")).deploy().allowed();

    // A link brings the other cluster's heartbeat, and this one's says nothing of it.
    let mut remote = world("{at: '@11:45:00Z'}").snapshot;
    let mut local = world("{at: '@12:00:00Z'}");
    remote.confirm(FactKind::History, local.now);
    local.snapshot.link("staging", &remote);
    local.deploy().denied("no controller has watched it");
}

#[test]
fn a_run_that_is_down_or_failing_has_no_soak() {
    for trouble in [
        "unavailableSince: '@11:59:00Z'",
        "failing: its checks failed",
    ] {
        let run = history("qa", &[("cart:2", &format!("{HEALTHY}, {trouble}"))]);
        let worker = with(
            history("qa", &[("cart:2", "healthySince: '@10:00:00Z'")]),
            "{metadata: {name: worker}, spec: {workload: {name: worker}}}",
        );
        (World::new([soak(), run, worker]).deploy())
            .denied("cart:2 was last seen unavailable or failing in staging")
            .opens_at(None);
    }
}

#[test]
fn soak_is_kept_by_age() {
    let earlier = "spec: {earlierRuns: [{image: 'docker.io/library/cart:2', result: Healthy, since: '2027-01-01T00:00:00Z',
        until: '2027-01-01T01:00:00Z', endedAt: '2027-01-01T01:00:00Z'}]}";
    let world = World::new([soak(), with(history("qa", &[("cart:9", HEALTHY)]), earlier)]);
    world.at(time("2027-01-31T01:00:00Z")).deploy().allowed();
    (world.at(time("2027-01-31T01:00:01Z")).deploy())
        .denied("cart:2 last ran in staging too long ago");
}

#[test]
fn a_job_soaks_from_its_success_until_another_version_runs() {
    let as_job = |object| with(object, "{apiVersion: batch/v1, kind: Job}");
    let jobs = |releases: &[(&str, &str)]| {
        with(
            history("qa", releases),
            "{metadata: {name: job-cart}, spec: {workload: {kind: Job}}}",
        )
    };
    let migrate = |releases: &[(&str, &str)]| {
        World::new([soak(), jobs(releases)]).create(&as_job(deployment("cart:2")))
    };
    let done = |at| format!("outcome: Succeeded, releasedAt: '@{at}:00Z', endedAt: '@{at}:00Z'");
    (migrate(&[("cart:2", &done("11:50"))]))
        .denied("for 10 min")
        .opens_at(Some("2027-01-09T12:20:00Z"));
    migrate(&[("seed:1", &done("11:05")), ("cart:2", &done("11:00"))]).allowed();
    migrate(&[("cart:3", &done("11:05")), ("cart:2", &done("11:00"))])
        .denied("for 5 min, and has stopped");
    // A later Job of the same image takes nothing from the Deployment's run.
    let both = [
        soak(),
        history("qa", &[("cart:2", HEALTHY)]),
        jobs(&[("cart:2", &done("11:50"))]),
    ];
    World::new(both).deploy().allowed();
}

#[test]
fn a_run_counts_only_from_the_right_team_and_environment() {
    let ours = history("qa", &[("cart:1", HEALTHY)]);
    let theirs = history("blog", &[("cart:2", HEALTHY)]);
    let no_failures = gate(ORG, "sound", "upstream.staging.recentFailureCount == 0");
    for gate in [soak(), no_failures] {
        let denial = World::new([gate, ours.clone(), theirs.clone()]).deploy();
        denial.denied("name yours in this Namespace's annotation tidegate.io/upstream-namespaces");
        assert!(!denial.decision.denial().unwrap().contains("blog"));
    }
    let left = with(theirs.clone(), "spec: {deletedAt: '2027-01-09T11:00:00Z'}");
    (World::new([soak(), ours, left]).deploy()).denied("cart:2 has not run healthy");

    let in_dev = history("qa", &[("cart:2", &format!("{HEALTHY}, environment: dev"))]);
    (World::new([soak(), in_dev]).deploy()).denied("cart:2 has not run healthy in staging");
    let moved_on = history(
        "qa",
        &[("cart:2", &format!("{HEALTHY}, environment: staging"))],
    );
    (World::new([soak(), with(moved_on, "spec: {environment: dev}")]).deploy()).allowed();
}

#[test]
fn a_failure_that_healed_still_counts() {
    let healed = format!("{HEALTHY}, failures: [{{at: '@08:10:00Z', recoveredAt: '@09:00:00Z'}}]");
    let gate = gate(ORG, "sound", "upstream.staging.recentFailureCount == 0");
    (World::new([gate.clone(), history("qa", &[("cart:2", HEALTHY)])]).deploy()).allowed();
    (World::new([gate, history("qa", &[("cart:2", &healed)])]).deploy()).denied("sound (org)");
}

#[test]
fn an_upstream_environment_that_does_not_exist_closes_the_gate() {
    let cause = "no environment \"staging\" is known: no Namespace is in it";
    let staging = with(
        shop(),
        "metadata: {name: trial, labels: {tidegate.io/environment: staging}}",
    );
    for expression in [
        "upstream.staging.soakMinutes < 30",
        "upstream['stag' + 'ing'].recentFailureCount == 0",
        "upstream.staging.lastPromotedAt == ''",
        "bundle.upstreamSoakMinutes < 30",
    ] {
        let mut world = World::new([gate(ORG, "g", expression)]);
        world.deploy().denied(cause).opens_at(None);
        world.add(staging.clone());
        world.deploy().allowed();
    }
}

#[test]
fn an_input_that_is_always_empty_closes_the_gate() {
    for (expression, input) in [
        ("delegation.status != 'Rejected'", "delegation"),
        ("!('rejected' in externalApproval)", "externalApproval"),
    ] {
        let world = World::new([gate(ORG, "g", expression)]);
        world.deploy().denied(&format!("{input} is always empty"));
    }
}
