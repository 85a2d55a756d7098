use super::*;

const WINDOW: SignedDuration = SignedDuration::from_secs(300);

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
            "healthy" => RunState::Healthy { since },
            "down" => RunState::Unavailable { since },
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
            hash: hash.into(),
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
    for step in steps.split_whitespace() {
        let (second, seen) = step.split_once('=').unwrap();
        let (now, seen) = (at(second.parse().unwrap()), observation(seen, shape));
        plan(&mut history, &seen, now, WINDOW);
        next = due(&history, &seen, WINDOW);
        assert!(
            next.is_none_or(|next| next > now),
            "{steps}: {step} is due again at once"
        );
        let mut again = history.clone();
        plan(
            &mut again,
            &seen,
            next.map_or(at(1 << 30), |due| at(due.as_second() - 1)),
            WINDOW,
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
    format!(
        "{} {released}{}",
        record.template_hash,
        clocks.collect::<String>()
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
                "a 7 healthy 7; b 5 Superseded 7; a 1 healthy 1 Superseded 5",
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
            ("1=a:healthy 10=a:down 900=a:healthy@40", "a 1 healthy 1"),
            ("1=a:healthy 10=a:down 900=a:healthy@800", "a 1 healthy 800"),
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
                "a 1 healthy 1 down 400",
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
                "a 1 healthy 400",
            ),
            (
                "1=a:healthy 10=a:down 400=b:down",
                "b 400; a 1 healthy 1 down 10 Failed 310",
            ),
            ("1=a:down 900=a:down", "a 1"),
            ("1=a:down 600=a:stuck", "a 1 Failed 600"),
            ("1=a:stuck 700=a:healthy", "a 1 healthy 700"),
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
                "a 2 healthy 9 Succeeded 9",
            ),
        ],
    );
    // A CronJob that returns to a template gets no credit for that template's old Jobs.
    check(
        Shape::Single,
        &[(
            "2=a:done@2 5=b:running 9=a:done@2",
            "a 9; b 5 Superseded 9; a 2 healthy 2 Succeeded 2",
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
fn a_history_outlives_its_workload_by_a_week() {
    let (history, next) = replay(Shape::Single, "1=a:healthy 10= 20=");
    assert_eq!(
        (history.app.as_str(), history.deleted_at),
        ("shop", Some(at(10)))
    );
    assert_eq!((next, expiry(&history)), (Some(at(604_810)), next));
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
