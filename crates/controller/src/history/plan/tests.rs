use tidegate_policy::release::{Progress, TemplateHashes};

use super::*;

const LIMITS: Limits = Limits {
    failure_window: SignedDuration::from_secs(300),
    soak_retention: SignedDuration::from_hours(30 * 24),
};

fn at(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap()
}

/// Reads `a:healthy@5,b:idle`: each template's hash, health, and the time that its status proves.
fn observation(text: &str, shape: Shape) -> Observation {
    let template = |text: &str| {
        let (hash, state) = text.split_once(':').unwrap();
        let (state, since) = match state.split_once('@') {
            Some((state, second)) => (state, Some(at(second.parse().unwrap()))),
            None => (state, None),
        };
        let health = match state {
            "healthy" | "rejected" => RunState::Healthy { since },
            "down" | "crash" => RunState::Unavailable { since },
            "idle" => RunState::Idle,
            "done" => RunState::Succeeded { at: since },
            "failed" => RunState::Failed {
                at: since,
                cause: "exit 1".into(),
            },
            _ => RunState::Progressing,
        };
        let stalled = (state == "stuck").then(|| "no progress".into());
        Template {
            hashes: TemplateHashes {
                canonical: hash.into(),
                written: None,
            },
            images: vec![format!("{hash}:1")],
            crash: (state == "crash").then(|| "CrashLoopBackOff".into()),
            failed_check: (state == "rejected").then(|| "its checks failed".into()),
            stopped: match state {
                "staged" => Some(Progress::Unknown),
                "held" => Some(Progress::NotBegun),
                _ => None,
            },
            has_pod: state == "begun",
            health,
            stalled,
            ..Template::default()
        }
    };
    let templates = text.split_terminator(',').map(template).collect();
    Observation {
        app: "shop".into(),
        templates,
        shape,
    }
}

/// Plans each `SECOND=OBSERVATION` in turn, and checks that a second look changes nothing.
fn replay(shape: Shape, steps: &str) -> (ReleaseHistorySpec, Option<Timestamp>) {
    let (mut history, mut next) = (ReleaseHistorySpec::default(), None);
    history.workload.kind = if shape == Shape::Single {
        "Deployment"
    } else {
        "Job"
    }
    .into();
    for step in steps.split_whitespace() {
        let (second, seen) = step.split_once('=').unwrap();
        let (now, seen) = (at(second.parse().unwrap()), observation(seen, shape));
        plan(&mut history, &seen, now, LIMITS);
        next = due(&history, &seen, LIMITS);
        assert!(
            next.is_none_or(|next| next > now),
            "{steps}: {step} is due again at once"
        );
        let mut again = history.clone();
        plan(
            &mut again,
            &seen,
            next.map_or(at(1 << 30), |due| at(due.as_second() - 1)),
            LIMITS,
        );
        assert_eq!(again, history, "{steps}: {step} is not settled");
    }
    (history, next)
}

fn describe(record: &ReleaseRecord) -> String {
    let ended = record.outcome.map(|outcome| format!("{outcome:?}"));
    let clocks = [
        ("healthy", record.healthy_since.map(Timestamp::as_second)),
        ("rested", record.idle_seconds),
        ("lost", record.unavailable_seconds),
        (
            "healed",
            record
                .failures
                .last()
                .map(|failure| failure.recovered_at.as_second()),
        ),
        ("idle", record.idle_since.map(Timestamp::as_second)),
        ("down", record.unavailable_since.map(Timestamp::as_second)),
        (
            ended.as_deref().unwrap_or("?"),
            record.ended_at.map(Timestamp::as_second),
        ),
    ];
    let clocks = clocks
        .iter()
        .filter_map(|(name, value)| Some(format!(" {name} {}", (*value)?)));
    let released = record.released_at.as_second();
    let flags = [
        (record.staged, " staged"),
        (record.rolled_back, " undone"),
        (!record.failing.is_empty(), " failing"),
    ];
    let flags = flags
        .iter()
        .filter(|(is_set, _)| *is_set)
        .map(|(_, word)| word.to_string());
    format!(
        "{} {released}{}",
        record.template_hash,
        String::from_iter(clocks.chain(flags))
    )
}

fn check(shape: Shape, table: &[(&str, &str)]) {
    for (steps, expected) in table {
        let records: Vec<_> = replay(shape, steps)
            .0
            .releases
            .iter()
            .map(describe)
            .collect();
        assert_eq!(records.join("; "), *expected, "{steps}");
    }
}

#[test]
fn releases_follow_one_another() {
    check(
        Shape::Single,
        &[
            ("1=a:down 5=a:rolling 9=a:healthy", "a 1 healthy 9"),
            (
                "1=a:healthy 5=b:rolling 5=c:rolling",
                "c 5; b 5 Superseded 5; a 1 healthy 1 Superseded 5",
            ),
            (
                "1=a:healthy 5=b:rolling 7=a:healthy",
                "a 7 healthy 7; b 5 Superseded 7 undone; a 1 healthy 1 Superseded 5",
            ),
            (
                "1=a:healthy 5= 7=a:healthy",
                "a 7 healthy 7; a 1 healthy 1 Deleted 5",
            ),
            ("1=a:stuck 5= 7=a:rolling", "a 7; a 1 Failed 1"),
            (
                "1=a:stuck 5=b:rolling 7=a:rolling",
                "a 7; b 5 Superseded 7; a 1 Failed 1",
            ),
        ],
    );
}

#[test]
fn a_status_dates_only_what_it_can_prove() {
    check(
        Shape::Single,
        &[
            ("900=a:healthy@20", "a 20 healthy 20"),
            (
                "1=a:healthy 900=b:healthy@50",
                "b 50 healthy 50; a 1 healthy 1 Superseded 50",
            ),
            ("9=a:rolling 20=a:healthy@3", "a 9 healthy 9"),
            ("9=a:healthy@50", "a 9 healthy 9"),
            (
                "1=a:healthy 900=a:down@50",
                "a 1 healthy 1 down 50 Failed 350",
            ),
            (
                "1=a:healthy 10=a:down 900=a:healthy@40",
                "a 1 healthy 1 lost 30",
            ),
            (
                "1=a:healthy 10=a:down 900=a:healthy@800",
                "a 1 healthy 800 healed 800",
            ),
        ],
    );
}

#[test]
fn only_a_whole_window_of_unavailability_fails_a_run() {
    check(
        Shape::Single,
        &[
            ("1=a:healthy 10=a:rolling 900=a:stuck", "a 1 healthy 1"),
            ("1=a:healthy 10=a:down 309=a:down", "a 1 healthy 1 down 10"),
            (
                "1=a:healthy 10=a:down 309=a:rolling 400=a:down",
                "a 1 healthy 1 lost 299 down 400",
            ),
            (
                "1=a:healthy 10=a:down 310=a:down",
                "a 1 healthy 1 down 10 Failed 310",
            ),
            (
                "1=a:healthy 10=a:down 310=a:down 400=a:idle 500=",
                "a 1 healthy 1 down 10 Failed 310",
            ),
            (
                "1=a:healthy 10=a:down 310=a:down 400=a:healthy",
                "a 1 healthy 400 healed 400",
            ),
            (
                "1=a:healthy 10=a:down 400=b:down",
                "b 400; a 1 healthy 1 down 10 Failed 310",
            ),
            ("1=a:down 900=a:down", "a 1"),
            ("1=a:down 600=a:stuck", "a 1 Failed 600"),
            ("1=a:stuck 700=a:healthy", "a 1 healthy 700 healed 700"),
        ],
    );
}

#[test]
fn time_at_zero_replicas_is_set_aside() {
    check(
        Shape::Single,
        &[
            ("1=a:idle 900=a:idle", "a 1"),
            ("1=a:healthy 10=a:idle 900=a:idle", "a 1 healthy 1 idle 10"),
            (
                "1=a:healthy 10=a:idle 900=a:down 910=a:healthy",
                "a 1 healthy 1 rested 900",
            ),
            (
                "1=a:healthy 10=a:idle 20=a:healthy 30=a:idle 35=",
                "a 1 healthy 1 rested 15 Deleted 35",
            ),
            ("1=a:healthy 10=a:down 200=a:idle", "a 1 healthy 1 idle 10"),
        ],
    );
}

#[test]
fn jobs_keep_their_latest_verdict() {
    check(
        Shape::Jobs,
        &[
            ("1=a:running 9=a:done@8 20=", "a 1 healthy 8 Succeeded 8"),
            ("1=a:running 5=", "a 1 Deleted 5"),
            (
                "1=a:running 2=a:running,b:running 9=a:done@8,b:running",
                "b 2; a 1 healthy 8 Succeeded 8",
            ),
            (
                "2=a:done@2 9=a:failed@9 10=a:done@2",
                "a 2 healthy 2 Failed 9",
            ),
            (
                "2=a:failed@2 3= 5=a:running 9=a:done@9",
                "a 2 healthy 9 healed 9 Succeeded 9",
            ),
        ],
    );
    // A CronJob that returns to a template gets no credit for that template's old Jobs.
    check(
        Shape::Single,
        &[(
            "2=a:done@2 5=b:running 9=a:done@2",
            "a 9; b 5 Superseded 9 undone; a 2 healthy 2 Succeeded 2",
        )],
    );
}

#[test]
fn an_operator_may_replace_its_only_pod() {
    check(
        Shape::Pods,
        &[
            (
                "1=a:healthy 10= 12=a:down 20=a:healthy",
                "a 1 healthy 1 rested 10",
            ),
            ("1=a:healthy 10= 310=", "a 1 healthy 1 Deleted 10"),
            (
                "1=a:healthy 9=a:healthy,b:down 10=b:healthy 310=b:healthy",
                "b 9 healthy 10; a 1 healthy 1 Superseded 10",
            ),
        ],
    );
}

#[test]
fn a_history_outlives_its_workload_by_a_week_or_until_its_soak_expires() {
    let (history, next) = replay(Shape::Single, "1=a:healthy 10= 20=");
    assert_eq!(
        (history.app.as_str(), history.deleted_at),
        ("shop", Some(at(10)))
    );
    assert_eq!(
        (next, expiry(&history, LIMITS)),
        (Some(at(2_592_010)), next)
    );
    assert_eq!(replay(Shape::Single, "1=a:down 10=").1, Some(at(604_810)));
    assert_eq!(replay(Shape::Single, "1=a:healthy 10= 20=a:down").1, None);
}

#[test]
fn broken_releases_never_push_out_the_last_good_one() {
    let broken: String = (2..40).map(|n| format!(" {n}=t{n}:stuck")).collect();
    let releases = replay(Shape::Single, &format!("1=good:healthy{broken}"))
        .0
        .releases;
    let hashes: Vec<_> = releases
        .iter()
        .map(|record| record.template_hash.as_str())
        .collect();
    assert_eq!(
        (hashes.len(), hashes[0], hashes[18], hashes[19]),
        (20, "t39", "t21", "good")
    );
}

#[test]
fn a_release_that_is_replaced_while_it_fails_has_failed() {
    check(
        Shape::Single,
        &[
            ("1=a:crash 5=a:down", "a 1 failing"),
            ("1=a:crash 5=a:down 9=b:rolling", "b 9; a 1 Failed 9"),
            (
                "1=a:crash 5=a:healthy 9=b:rolling",
                "b 9; a 1 healthy 5 healed 5 Superseded 9",
            ),
            (
                "1=a:healthy 5=a:crash 7=a:healthy",
                "a 1 healthy 1 lost 2 healed 7",
            ),
            ("1=a:healthy 5=a:crash 9=", "a 1 healthy 1 down 5 Failed 9"),
            (
                "1=a:healthy 5=a:crash 7=a:idle 9=",
                "a 1 healthy 1 rested 4 Failed 9",
            ),
            ("1=a:rejected 9=b:rolling", "b 9; a 1 healthy 1 Failed 9"),
            ("1=a:rejected 5=a:healthy", "a 1 healthy 1 healed 5"),
        ],
    );
}

#[test]
fn a_staged_template_leaves_nothing_until_it_starts() {
    let start = "1=a:healthy 2=b:healthy 3=a:staged";
    let older = "a 1 healthy 1 Superseded 2";
    check(
        Shape::Single,
        &[
            (
                start,
                &format!("a 3 staged; b 2 healthy 2 Superseded 3; {older}"),
            ),
            (
                &format!("{start} 4=a:rolling"),
                &format!("a 3; b 2 healthy 2 Superseded 3 undone; {older}"),
            ),
            // What is found stopped at install may have run.
            ("1=a:staged", "a 1"),
            ("1=a:rolling 2=a:held", "a 1 staged"),
            ("1=a:begun 2=a:held 3=a:staged", "a 1"),
        ],
    );
}

#[test]
fn an_images_run_outlasts_its_record_until_it_expires() {
    let releases: String = (1..=30)
        .map(|n| format!(" {}=t{n}:healthy", n * 100))
        .collect();
    let history = replay(Shape::Single, &releases).0;
    let oldest = history.earlier_runs.last().unwrap();
    assert_eq!(
        (
            history.earlier_runs.len(),
            oldest.image.as_str(),
            oldest.since,
            oldest.until
        ),
        (10, "t1:1", at(100), Some(at(200)))
    );
    let later = replay(Shape::Single, &format!("{releases} 2593050=new:healthy")).0;
    let images = Vec::from_iter(later.earlier_runs.iter().map(|run| run.image.as_str()));
    assert_eq!(images, ["t11:1", "t10:1"]);
}

#[test]
fn an_old_job_that_comes_into_view_is_no_new_release() {
    let job = |n: i64| Template {
        released_at: Some(at(n)),
        ..observation(&format!("j{n}:done@{n}"), Shape::Jobs)
            .templates
            .remove(0)
    };
    let mut history = replay(Shape::Jobs, "1=").0;
    let mut see = |jobs: std::ops::RangeInclusive<i64>| {
        let seen = Observation {
            templates: jobs.map(job).collect(),
            ..observation("", Shape::Jobs)
        };
        plan(&mut history, &seen, at(100), LIMITS);
        history.clone()
    };
    see(1..=20);
    let before = see(6..=25);
    assert_eq!(see(4..=23), before);
}

#[test]
fn a_run_keeps_the_environment_in_which_it_happened() {
    let mut history = replay(Shape::Single, "1=a:healthy").0;
    for (environment, second) in [("dev", 1), ("staging", 600)] {
        move_to(&mut history, environment, Shape::Single, at(second));
        plan(
            &mut history,
            &observation("a:healthy@1", Shape::Single),
            at(second),
            LIMITS,
        );
    }
    let described =
        |record: &ReleaseRecord| format!("{} in {:?}", describe(record), record.environment);
    assert_eq!(
        Vec::from_iter(history.releases.iter().map(described)),
        [
            r#"a 600 healthy 600 in """#,
            r#"a 1 healthy 1 Superseded 600 in "dev""#
        ]
    );
}

#[test]
fn a_stored_digest_of_one_spelling_stays_and_gains_the_canonical_one() {
    let mut history = replay(Shape::Single, "1=written:healthy").0;
    for (second, written) in [(2, "written"), (3, "restarted")] {
        let mut seen = observation("canonical:healthy", Shape::Single);
        seen.templates[0].hashes.written = Some(written.into());
        plan(&mut history, &seen, at(second), LIMITS);
    }
    assert_eq!(
        Vec::from_iter(history.releases.iter().map(describe)),
        ["written 1 healthy 1"]
    );
    assert_eq!(history.releases[0].template(), "canonical");
}
