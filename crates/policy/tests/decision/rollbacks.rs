use super::facts::{FAILED, HEALTHY, history};
use super::*;

#[test]
fn a_rollback_reaches_the_last_three_healthy_templates() {
    let releases = [
        ("v6", ""),
        ("v5", FAILED),
        ("v4", HEALTHY),
        ("v4", HEALTHY),
        ("v3", "seeded: true"),
        ("v2", HEALTHY),
        ("v1", HEALTHY),
    ];
    let mut world = World::new([freeze(), history("shop", &releases)]);
    let undo = |world: &World, image| {
        let stale = "metadata: {annotations: {tidegate.io/deployed-by: ci}}";
        world.update(&with(deployment(image), stale), &deployment("v6"))
    };
    for image in ["v4", "v3", "v2"] {
        undo(&world, image).allowed().warns("a rollback passes");
    }
    for image in ["v5", "v1"] {
        undo(&world, image).denied("freeze (org)");
    }
    undo(&world, "v7").denied("as the author");
    world.add(with(freeze(), "spec: {rollbacks: judge}"));
    undo(&world, "v4").denied("freeze (org)");
}

#[test]
fn a_pod_of_images_that_ran_here_is_no_release() {
    let world = World::new([freeze(), history("shop", &[("cart:1", HEALTHY)])]);
    let pod = |image| {
        object(
            "v1",
            "Pod",
            "shop",
            "p",
            deployment(image)["spec"]["template"]["spec"].take(),
        )
    };
    world.create(&pod("cart:1")).allowed();
    world.create(&pod("cart:2")).denied("freeze");
    world
        .create(&with(deployment("cart:1"), "metadata: {name: copy}"))
        .denied("freeze");
}

fn of_kind(api: &str, kind: &str, object: Json) -> Json {
    with(object, &format!("{{apiVersion: {api}, kind: {kind}}}"))
}

fn sent_by(world: &World, account: &str, object: &Json, old: &Json) -> Admission {
    let (arena, user) = (Arena::new(), format!("system:serviceaccount:{account}"));
    let [object, old] = [object, old].map(|json| Value::from_json(json, &arena));
    let request = Request::imagine(&arena, object, old, &user, []).unwrap();
    admit(
        &ChangeSet::admission(request),
        &world.snapshot,
        world.now,
        Effort::Full,
    )
    .unwrap()
}

#[test]
fn what_was_rolled_back_from_is_neither_a_target_nor_a_known_image() {
    let left = "healthySince: '@09:00:00Z', endedAt: '@10:00:00Z', outcome: Superseded";
    let undone = [("v1", HEALTHY), ("v2", left), ("v1", left)];
    let hook = with(
        history("shop", &[("v2", "outcome: Succeeded")]),
        "{metadata: {name: job-hook}, spec: {workload: {kind: Job, name: hook}}}",
    );
    let job = |image| of_kind("batch/v1", "Job", deployment(image));
    let mut world = World::new([freeze(), history("shop", &undone), hook]);
    world
        .update(&deployment("v2"), &deployment("v1"))
        .denied("freeze");
    world.create(&job("v2")).denied("freeze");
    world.create(&job("v1")).allowed();

    // Nor before the history shows the rollback.
    world.add(history("shop", &undone[1..]));
    world
        .update(&deployment("v2"), &deployment("v1"))
        .denied("freeze");

    let again = [
        &[("v3", ""), ("v2", "healthySince: '@11:00:00Z'")],
        &undone[..],
    ]
    .concat();
    world.add(history("shop", &again));
    world.update(&deployment("v2"), &deployment("v3")).allowed();
    world.create(&job("v2")).allowed();
}

#[test]
fn a_cron_job_may_go_back_to_what_never_fired_but_not_to_what_was_staged() {
    let cron_job = |image| {
        let spec = json!({"jobTemplate": {"spec": deployment(image)["spec"]}});
        object("batch/v1", "CronJob", "shop", "cart", spec)
    };
    let releases = [
        ("v3", ""),
        ("v2", "outcome: Superseded, staged: true"),
        ("v1", "outcome: Superseded"),
    ];
    let world = World::new([
        freeze(),
        with(
            history("shop", &releases),
            "spec: {workload: {kind: CronJob}}",
        ),
    ]);
    world
        .update(&cron_job("v1"), &cron_job("v3"))
        .allowed()
        .warns("a rollback passes");
    world
        .update(&cron_job("v2"), &cron_job("v3"))
        .denied("freeze");
}

#[test]
fn a_rollback_passes_a_rule_that_the_running_object_fails_too() {
    let releases = history("shop", &[("v2", HEALTHY), ("v1", HEALTHY)]);
    let world = |expression| World::new([rule("r", expression), releases.clone()]);
    world("false")
        .update(&deployment("v1"), &deployment("v2"))
        .allowed();
    world("false")
        .update(&deployment("v3"), &deployment("v2"))
        .denied("r (org)");
    (world("release.images != ['v1']").update(&deployment("v1"), &deployment("v2")))
        .denied("r (org)");
}

#[test]
fn only_what_was_just_deleted_can_be_put_back() {
    let strict = with(freeze(), "spec: {rollbacks: judge}");
    let hash = inspect(&deployment("v2"), &Json::Null, |set| {
        set.first_write().workload.unwrap().object_hash()
    });
    let last = format!("outcome: Failed, objectHash: '{}'", hash.unwrap());
    let deleted = with(
        history("shop", &[("v2", &last), ("v1", HEALTHY)]),
        "spec: {deletedAt: '2027-01-09T11:00:00Z'}",
    );
    let mut world = World::new([strict.clone(), deleted]);
    world.create(&deployment("v2")).allowed();
    world
        .create(&deployment("v1"))
        .denied("create it again as it was");
    (world
        .at(time("2027-01-09T12:00:01Z"))
        .create(&deployment("v2")))
    .denied("freeze");
    world.add(rule("r", "false"));
    world.create(&deployment("v2")).allowed();
    world
        .create(&with(deployment("v2"), "spec: {replicas: 9}"))
        .denied("r (org)");

    let world = World::new([strict, history("shop", &[("v2", "staged: true")])]);
    world
        .create(&with(deployment("v2"), "spec: {replicas: 0}"))
        .allowed();
    world.create(&deployment("v2")).denied("freeze");
}

#[test]
fn starting_a_template_is_a_release_unless_it_has_begun() {
    let at_zero = with(deployment("v2"), "spec: {replicas: 0}");
    let paused = |status| {
        with(
            deployment("v2"),
            &format!("{{metadata: {{generation: 3}}, spec: {{paused: true}}, status: {status}}}"),
        )
    };
    let (begun, behind) = (
        "{observedGeneration: 3, replicas: 2, updatedReplicas: 1}",
        "{observedGeneration: 3, replicas: 1}",
    );
    let unobserved = "{observedGeneration: 2, replicas: 1, updatedReplicas: 1}";
    let draining = with(paused(behind), "spec: {paused: false, replicas: 0}");
    for (old, releases, is_release) in [
        (at_zero.clone(), &[("v2", "staged: true")][..], true),
        (draining.clone(), &[("v2", "")], false),
        (draining.clone(), &[("v2", "staged: true")], true),
        (draining, &[("v1", HEALTHY)], true),
        (paused(behind), &[("v2", "reachedPod: true")], false),
        (at_zero.clone(), &[("v1", HEALTHY)], true),
        (at_zero.clone(), &[("v2", FAILED)], false),
        (at_zero.clone(), &[("v2", "")], false),
        (paused(begun), &[("v1", HEALTHY)], false),
        (paused(behind), &[("v2", "")], true),
        (paused(unobserved), &[("v2", "staged: true")], true),
        (paused(unobserved), &[("v2", "")], false),
    ] {
        let admission =
            World::new([freeze(), history("shop", releases)]).update(&deployment("v2"), &old);
        assert_eq!(
            admission.refusal.is_some(),
            is_release,
            "{old} with {releases:?}"
        );
    }
    World::new([freeze()])
        .update(&deployment("v2"), &at_zero)
        .allowed();
    World::new([freeze()])
        .update(&deployment("v2"), &paused(unobserved))
        .denied("freeze");

    let world = World::new([freeze(), history("shop", &[("v2", "staged: true")])]);
    sent_by(
        &world,
        "knative-serving:controller",
        &deployment("v2"),
        &at_zero,
    )
    .allowed();
    sent_by(
        &world,
        "knative-serving:controller",
        &deployment("v3"),
        &at_zero,
    )
    .denied("freeze");
}

#[test]
fn a_reloaders_variable_is_a_restart_only_from_its_account() {
    let reloaded = |image, value: &str| {
        let mut object = deployment(image);
        object["spec"]["template"]["spec"]["containers"][0]["env"] =
            json!([{"name": "STAKATER_DB_SECRET", "value": value}]);
        object
    };
    let world = World::new([
        freeze(),
        history("shop", &[("v2", HEALTHY), ("v1", HEALTHY)]),
    ]);
    let (reloader, running) = ("reloader:reloader-reloader", reloaded("v2", "a"));
    sent_by(&world, reloader, &reloaded("v2", "b"), &running).allowed();
    sent_by(&world, reloader, &reloaded("v3", "b"), &running).denied("freeze");
    world
        .update(&reloaded("v2", "b"), &running)
        .denied("freeze");
    // An old manifest keeps the variable that it does not name, and may bring no other.
    world.update(&reloaded("v1", "a"), &running).allowed();
    world.update(&deployment("v1"), &running).allowed();
    world
        .update(&reloaded("v1", "b"), &running)
        .denied("freeze");
}

#[test]
fn an_install_can_add_restart_marks() {
    let restarted = with(
        deployment("v1"),
        "spec: {template: {metadata: {annotations: {example.com/at: now}}}}",
    );
    World::new([freeze()])
        .update(&restarted, &deployment("v1"))
        .denied("freeze");
    let settings = Settings {
        restart_annotations: vec!["example.com/at".into()],
        ..Settings::default()
    };
    World::with_settings(settings, [freeze()])
        .update(&restarted, &deployment("v1"))
        .allowed();
}

#[test]
fn flagger_finishes_a_canary_that_was_admitted_and_kueue_starts_a_job() {
    let world = World::new([
        freeze(),
        history("shop", &[("v2", HEALTHY), ("v1", HEALTHY)]),
    ]);
    let primary = |image| with(deployment(image), "metadata: {name: cart-primary}");
    let flagger = "flagger-system:flagger";
    sent_by(&world, flagger, &primary("v2"), &primary("v1")).allowed();
    sent_by(&world, flagger, &primary("v3"), &primary("v1")).denied("freeze");
    sent_by(&world, "shop:flagger", &primary("v2"), &primary("v1")).denied("freeze");

    let job = |patch| with(of_kind("batch/v1", "Job", deployment("train:1")), patch);
    let (queued, started) = (
        job("spec: {suspend: true}"),
        job("spec: {template: {spec: {nodeSelector: {pool: gpu}}}}"),
    );
    let kueue = "kueue-system:kueue-controller-manager";
    sent_by(&world, kueue, &started, &queued).allowed();
    sent_by(&world, kueue, &started, &Json::Null).denied("freeze");
    world.update(&started, &queued).denied("freeze");
}

#[test]
fn an_earlier_author_cannot_be_moved_to_a_new_release() {
    let stamped = |image, write: &str| {
        with(
            deployment(image),
            &format!(
                "metadata: {{annotations: {{tidegate.io/deployed-by: ci, tidegate.io/stamped-for: {write}}}}}"
            ),
        )
    };
    let world = World::new([history("shop", &[("v1", HEALTHY)])]);
    world
        .update(&stamped("v2", "1/a"), &stamped("v1", "1/a"))
        .allowed();
    (world.update(&stamped("v2", "2/b"), &stamped("v1", "1/a")))
        .denied("names \"ci\" as the author");
}

#[test]
fn a_rollback_passes_a_rule_on_pods_that_the_running_template_fails_too() {
    let on_pods = with(
        rule("r", "has(object.spec.nodeSelector)"),
        "spec: {match: {kinds: [Pod]}}",
    );
    let world = World::new([
        on_pods,
        history("shop", &[("v2", HEALTHY), ("v1", HEALTHY)]),
    ]);
    world.update(&deployment("v1"), &deployment("v2")).allowed();
    world
        .update(&deployment("v3"), &deployment("v2"))
        .denied("r (org)");
}

#[test]
fn a_cron_job_can_be_run_by_hand_unless_it_is_staged() {
    let by_hand = |image| {
        let owner = "metadata: {name: now, ownerReferences: [{kind: CronJob, name: cart, controller: true}]}";
        with(of_kind("batch/v1", "Job", deployment(image)), owner)
    };
    let world = |state| {
        World::new([
            freeze(),
            with(
                history("shop", &[("v1", state)]),
                "spec: {workload: {kind: CronJob}}",
            ),
        ])
    };
    world("").create(&by_hand("v1")).allowed();
    world("").create(&by_hand("v2")).denied("freeze");
    world("staged: true")
        .create(&by_hand("v1"))
        .denied("freeze");
}
