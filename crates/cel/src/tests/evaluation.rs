use super::*;

#[test]
fn hosts_behave_as_maps() {
    for (source, json) in [
        ("windows.winter && !windows['summer']", "true"),
        (
            "[has(windows.winter), 'spring' in windows, windows.?spring.hasValue()]",
            "[true,false,false]",
        ),
        (
            "[size(windows), windows.filter(name, windows[name])]",
            r#"[2,["winter"]]"#,
        ),
        (
            "windows.transformList(name, shut, name)",
            r#"["summer","winter"]"#,
        ),
        ("windows == {'summer': false, 'winter': true}", "true"),
        ("windows.isShut('win' + 'ter')", "true"),
        ("windows", r#"{"summer":false,"winter":true}"#),
    ] {
        assert_eq!(eval(source).as_deref(), Ok(json), "{source}");
    }
    assert_eq!(eval("windows.spring").unwrap_err(), "no window spring");
}

#[test]
fn errors_name_their_cause() {
    for (source, message) in [
        ("object.missing", "no such key: missing"),
        (
            "object.none.inner",
            "no such key: inner (in a value of type null)",
        ),
        ("object.tags[2]", "index 2 is outside a list of size 2"),
        ("object.name + 1", "cannot apply + to string and int"),
        (
            "object.count.startsWith('3')",
            "there is no int.startsWith(string)",
        ),
        ("object.count ? 1 : 2", "expected bool, found int"),
        (
            "[1, 2.0, 'a'].sort()",
            "keys must be ordered and of one type",
        ),
        (
            "[1.0, 0.0 / 0.0].sort()",
            "keys must be ordered and of one type",
        ),
    ] {
        let found = eval(source).unwrap_err();
        assert!(found.contains(message), "{source}: {found}");
    }
}

#[test]
fn a_result_of_the_wrong_type_is_an_error() {
    let program = compiler().compile("object.name", Expect::Bool).unwrap();
    let error = program
        .eval(&World::default(), &Arena::new(), &mut Budget::new(1000))
        .unwrap_err();
    assert_eq!(error.to_string(), "the result must be a bool, not string");
    assert!(!error.is_limit());
}

#[test]
fn bound_names_are_lazy_and_keep_their_own_scope() {
    for (source, json) in [
        ("cel.bind(broken, object.missing, 1)", "1"),
        (
            "[1, 2].map(n, cel.bind(twice, n * 2, [10].map(n, twice + n)))",
            "[[12],[14]]",
        ),
        (
            "cel.bind(sum, [1, 2].map(n, n).sum(), [5, 6].map(m, sum + m))",
            "[8,9]",
        ),
        ("[7].map(object, [object, .object.count])", "[[7,3]]"),
        (
            "['::1'].all(ip, ip.isCanonical(ip) && ip.size() == 3)",
            "true",
        ),
    ] {
        assert_eq!(eval(source).as_deref(), Ok(json), "{source}");
    }
}

#[test]
fn a_variable_is_computed_once_and_only_when_read() {
    let mut compiler = compiler();
    compiler.define("time", "now").unwrap();
    compiler.define("v0", "object.count").unwrap();
    for n in 1..=40 {
        compiler
            .define(
                &format!("v{n}"),
                &format!("variables.v{0} + variables.v{0}", n - 1),
            )
            .unwrap();
    }
    let program = compiler
        .compile("variables.v40 + object.count", Expect::Any)
        .unwrap();
    let (world, arena) = (World::default(), Arena::new());
    assert_eq!(
        program.eval(&world, &arena, &mut Budget::new(1000)),
        Ok(Value::Int((3 << 40) + 3))
    );
    assert_eq!(*world.asked.borrow(), ["object"]);
}

#[test]
fn a_spent_budget_stays_spent_and_is_named() {
    let mut budget = Budget::with_name(500, "request's budget");
    for source in ["lists.range(1000).size() > 0 || true", "true"] {
        assert_eq!(
            run(&compiler(), source, &mut budget).unwrap_err(),
            "the request's budget of 500 units is spent"
        );
        assert_eq!(budget.spent(), 500);
    }
}

/// `now` is 22:40:10 UTC, and Berlin's clocks go forward at 01:00 UTC.
#[test]
fn the_budget_knows_when_the_clock_next_matters() {
    for (source, seconds) in [
        ("object.count > 1", None),
        ("now >= timestamp('2027-03-27T22:50:10Z')", Some(600)),
        ("now > timestamp('2027-03-27T22:40:10Z')", Some(1)),
        (
            "now - timestamp('2027-03-27T22:40:00Z') > duration('30.5s')",
            Some(21),
        ),
        ("now in [timestamp('2027-03-27T22:40:15Z')]", Some(5)),
        ("now.getSeconds()", Some(1)),
        ("now.getMinutes()", Some(50)),
        ("now.getHours()", Some(19 * 60 + 50)),
        ("now.getHours('+05:30')", Some(49 * 60 + 50)),
        ("now.getDayOfWeek()", Some(79 * 60 + 50)),
        ("now.getDayOfWeek('Europe/Berlin')", Some(19 * 60 + 50)),
        ("now.getMonth()", Some(4 * 86_400 + 79 * 60 + 50)),
        ("now.getFullYear('Europe/Berlin')", Some(139 * 60 + 50)),
        (
            "(now - timestamp('2027-03-27T22:39:20Z')).getMinutes()",
            Some(10),
        ),
        (
            "(timestamp('2027-03-27T22:41:20Z') - now).getMinutes()",
            Some(11),
        ),
        ("int(now) % 2", Some(1)),
        ("string(now).size()", Some(1)),
    ] {
        let mut budget = Budget::new(EXPRESSION_BUDGET);
        budget.watch_clock();
        run(&compiler(), source, &mut budget).unwrap();
        assert_eq!(
            budget.next_change().map(|wait| wait.as_secs()),
            seconds,
            "{source}"
        );
    }
}
