use super::*;

fn refusal(source: &str) -> String {
    compiler()
        .compile(source, Expect::Bool)
        .expect_err(source)
        .to_string()
}

#[test]
fn findings_say_what_to_write() {
    for (source, message) in [
        (
            "objcet.ready",
            "unknown variable objcet; did you mean object?",
        ),
        ("[1].all(item, itme > 0)", "did you mean item?"),
        ("params.limit > 1", "params is not available: use variables"),
        ("clock.huor > 9", "unknown field huor; did you mean hour?"),
        (
            "has(clock.zone)",
            "unknown field zone; the choices are hour, day",
        ),
        (
            "metrics.exists(name, metric, metric.valeu == '')",
            "did you mean value?",
        ),
        ("clock.hour() > 9", "hour is a field, not a function"),
        ("clock.hour.utc > 9", "a value of type int has no field utc"),
        (
            "object.name.startswith('a')",
            "unknown function startswith; did you mean startsWith?",
        ),
        ("math.greatst(1, 2) > 1", "did you mean math.greatest?"),
        ("windows.isShot('winter')", "did you mean isShut?"),
        (
            "labels.team.startsWith(1)",
            "there is no string.startsWith(int); write string.startsWith(string)",
        ),
        (
            "object.tags.all(true)",
            "all is written as list.all(x, condition)",
        ),
        ("has(labels['team'])", "write 'b' in a"),
        ("clock.hour", "the result must be a bool, not int"),
        (
            "object.a + object.b",
            "the result must be a bool, not arithmetic",
        ),
        (
            "object.?ready",
            "not optional: unwrap it with .orValue(...)",
        ),
        (
            "labels.team && true",
            "a condition must be a bool, not string",
        ),
        (
            "object.name.orValue('') == '' && labels.team.orValue('') == ''",
            "expected an optional, not string",
        ),
        (
            "labels.hotfix == true",
            "cannot compare string with bool: compare the string with another",
        ),
        (
            "metrics.errors.value < 0.5",
            "convert the string with double(...)",
        ),
        (
            "0.5 > metrics.errors",
            "add .value, and convert that with double(...)",
        ),
        (
            "now > '2027-01-01T00:00:00Z'",
            "convert the string with timestamp(...)",
        ),
        (
            "labels.?team == 'shop'",
            "cannot compare optional with string",
        ),
        ("clock.hour in ['9']", "cannot compare int with string"),
        ("'a' in labels.team", "use contains()"),
        (
            "clock.day == 'monday'",
            r#"never "monday"; did you mean "Monday"?"#,
        ),
        (
            "clock.day in ['Monday', 'Sun']",
            r#"did you mean "Sunday"?"#,
        ),
        (
            "'Friday' != clock.day",
            r#"it is one of ["Monday", "Sunday"]"#,
        ),
        (
            "quantity(object.size) < quantity('1Gi')",
            "use isLessThan()",
        ),
        (
            "clock.hour * 1.5 > 9.0",
            "convert one with int(...) or double(...)",
        ),
        ("quantity('4GB').isInteger()", r#""4GB" is not a quantity"#),
        ("now - duration('1d') < now", r#""1d" is not a duration"#),
        ("now.getHours('Europe/Berlim') > 9", "is not a time zone"),
        (
            "object.name.matches('(')",
            "is not a regular expression: unclosed group",
        ),
        ("Pod{name: 'a'} == object", "there are no message types"),
        (" ", "the expression is empty"),
        ("true and false", "syntax error: unexpected 'and'"),
        ("1 <", "syntax error: unexpected end of expression"),
    ] {
        let found = refusal(source);
        assert!(found.contains(message), "{source}: {found}");
    }
}

#[test]
fn positions_count_lines_and_characters() {
    for (source, position) in [
        ("nope", "line 1, column 1:"),
        ("true &&\n  clock.huor > 1", "line 2, column 9:"),
        ("true &&\r\n  clock.?huor.hasValue()", "line 2, column 10:"),
        ("'ééé' == object.nmae()", "line 1, column 17:"),
        ("'ééé' == 1", "line 1, column 7:"),
        ("// note\n'ééé' == )", "line 2, column 10:"),
    ] {
        let found = refusal(source);
        assert!(found.starts_with(position), "{source}: {found}");
    }
}

#[test]
fn what_kubernetes_accepts_is_not_refused() {
    let lines = include_str!("../../../../tests/it/language/kubernetes.txt").lines();
    for line in lines
        .filter(|line| !line.is_empty() && !line.starts_with('#') && !line.starts_with("error: "))
    {
        assert_eq!(eval(line).as_deref(), Ok("true"), "{line}");
    }
}

#[test]
fn a_lenient_compiler_leaves_findings_to_run_time() {
    let lenient = |source| {
        run(
            &compiler().lenient(),
            source,
            &mut Budget::new(EXPRESSION_BUDGET),
        )
    };
    assert_eq!(lenient("nope || true").as_deref(), Ok("true"));
    assert_eq!(lenient("1 == 'a'").as_deref(), Ok("false"));
    assert!(
        lenient("objcet.name.size()")
            .unwrap_err()
            .contains("did you mean object?")
    );
}

#[test]
fn variables_are_typed_and_see_only_earlier_ones() {
    let mut compiler = compiler();
    compiler.define("limit", "5").unwrap();
    for (name, source, message) in [
        (
            "next",
            "variables.next",
            "no variable next is defined before this point",
        ),
        ("next", "variables.limt", "did you mean limit?"),
        ("next", "limit", "did you mean variables.limit?"),
        (
            "next",
            "variables.limit == 'five'",
            "cannot compare int with string",
        ),
        ("next", "size(variables)", "read one variable at a time"),
        ("limit", "6", "defined twice"),
        ("my-name", "6", "cannot name a variable"),
        ("", "6", "cannot name a variable"),
    ] {
        let found = compiler.define(name, source).unwrap_err().to_string();
        assert!(found.contains(message), "{source}: {found}");
    }
}

#[test]
fn variables_are_limited_in_number_and_in_depth() {
    let mut wide = compiler();
    let refused = (0..=100).find_map(|n| wide.define(&format!("v{n}"), "1").err());
    assert!(refused.unwrap().message.contains("limit of 100 names"));

    let mut deep = compiler();
    deep.define("v0", "object.count").unwrap();
    let nested = |n: usize| format!("[1].map(x, int(variables.v{}))[0]", n - 1);
    let (last, refused) = (1..)
        .find_map(|n| Some((n - 1, deep.define(&format!("v{n}"), &nested(n)).err()?)))
        .unwrap();
    assert!(refused.message.contains("limit of 128 levels"));
    assert_eq!(
        run(
            &deep,
            &format!("variables.v{last}"),
            &mut Budget::new(EXPRESSION_BUDGET)
        )
        .as_deref(),
        Ok("3")
    );
}

#[test]
fn paths_are_the_constant_part_of_each_read() {
    let mut compiler = compiler();
    compiler.define("late", "clock.hour > 17").unwrap();
    compiler.define("unused", "now").unwrap();
    let source = "variables.late || metrics['error-rate'].value == labels[object.?spec.key.orValue('')] \
                  || windows.isShut('winter') || [1].all(now, now > 0)";
    let program = compiler.compile(source, Expect::Bool).unwrap();
    let paths: Vec<_> = program.paths().iter().map(|path| path.join("/")).collect();
    assert_eq!(
        paths,
        [
            "clock/hour",
            "labels",
            "metrics/error-rate/value",
            "object/spec/key",
            "windows/winter"
        ]
    );
}
