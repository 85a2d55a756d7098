//! Compares the CEL with a direct interpreter of patterns, on generated patterns and objects.

use proptest::prelude::*;
use proptest::sample::select;
use serde_json::{Value as Json, json};
use tidegate_cel::{
    Arena, Budget, Compiler, EvalError, Expect, Host, Quantity, Value, parse_duration,
};
use tidegate_policy::declarations;

use super::*;
use crate::import::Kinds;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Verdict {
    Pass,
    Fail,
    Skip,
}
use Verdict::*;

fn passes(holds: bool) -> Verdict {
    if holds { Pass } else { Fail }
}

fn interpret(pattern: &Json, value: &Json, path: &str) -> Verdict {
    match (pattern, value) {
        (Json::Object(wanted), Json::Object(_)) => {
            let mut keys = Vec::from_iter(wanted.keys());
            let is_own = |key: &str| {
                ["(", "=(", "X(", "^("]
                    .iter()
                    .any(|mark| key.starts_with(mark))
            };
            let is_early =
                |key: &str| key.starts_with("<(") || wanted[key].to_string().contains(")\":");
            let (own, rest): (Vec<_>, Vec<_>) = keys.drain(..).partition(|key| is_own(key));
            let (early, late): (Vec<_>, Vec<_>) = rest.into_iter().partition(|key| is_early(key));
            let ordered = own.into_iter().chain(early.into_iter().rev()).chain(late);
            let mut verdicts = ordered.map(|key| entry(key, &wanted[key], value, path));
            verdicts.find(|verdict| *verdict != Pass).unwrap_or(Pass)
        }
        (Json::Array(wanted), Json::Array(items)) if wanted[0].is_object() => {
            let verdicts = Vec::from_iter(items.iter().map(|item| interpret(&wanted[0], item, "")));
            match verdicts.contains(&Fail) {
                false if !items.is_empty() && !verdicts.contains(&Pass) => Skip,
                failed => passes(!failed),
            }
        }
        (Json::Array(wanted), Json::Array(items)) => {
            passes(items.iter().all(|item| scalar(&wanted[0], item)))
        }
        (Json::Object(_) | Json::Array(_), _) => Fail,
        (_, Json::Array(items)) => passes(items.iter().all(|item| scalar(pattern, item))),
        _ => passes(scalar(pattern, value)),
    }
}

fn entry(key: &str, pattern: &Json, map: &Json, path: &str) -> Verdict {
    let (mark, name) = key
        .trim_end_matches(')')
        .split_once('(')
        .unwrap_or(("plain", key));
    let mut names = map.as_object().unwrap().keys();
    let wild = names.find(|own| path.ends_with("metadata.labels") && glob(name, own));
    let found = map.get(wild.map_or(name, String::as_str));
    let inner = |value| interpret(pattern, value, &format!("{path}.{name}"));
    match (mark, found) {
        ("X", _) => passes(found.is_none()),
        ("=" | "^" | "<", None) => Pass,
        ("", None) => Skip,
        ("" | "<", Some(value)) if inner(value) != Pass => Skip,
        ("" | "<", _) => Pass,
        ("^", Some(value)) => passes(value.as_array().is_some_and(|items| {
            (pattern.as_array().unwrap().iter())
                .all(|wanted| items.iter().any(|item| interpret(wanted, item, "") == Pass))
        })),
        ("plain", _) if pattern == "*" => passes(found.is_some_and(|value| !value.is_null())),
        _ => inner(found.unwrap_or(&Json::Null)),
    }
}

fn scalar(pattern: &Json, value: &Json) -> bool {
    match pattern {
        Json::Null => [json!(null), json!(0), json!(""), json!(false)].contains(value),
        Json::Number(wanted) => {
            value
                .as_f64()
                .or(value.as_str().and_then(|text| text.parse().ok()))
                == wanted.as_f64()
        }
        Json::String(text) => text
            .split('|')
            .any(|all| all.split('&').all(|one| term(one.trim(), value))),
        _ => pattern == value,
    }
}

fn term(text: &str, value: &Json) -> bool {
    let is_range = text.starts_with(|first: char| first.is_ascii_digit());
    if let Some((low, high)) = text.split_once("!-").filter(|_| is_range) {
        return term(&format!("<{low}"), value) || term(&format!(">{high}"), value);
    } else if let Some((low, high)) = text.split_once('-').filter(|_| is_range) {
        return term(&format!(">={low}"), value) && term(&format!("<={high}"), value);
    }
    let operand = text.trim_start_matches(['!', '<', '>', '=', ' ']);
    let operator = text[..text.len() - operand.len()].trim();
    let written = match value {
        Json::String(text) => text.clone(),
        Json::Null => "0".to_owned(),
        Json::Array(_) | Json::Object(_) => return false,
        other => other.to_string(),
    };
    let lengths = parse_duration(&written)
        .zip(parse_duration(operand))
        .map(|(a, b)| a.cmp(&b));
    let amounts = Quantity::parse(&written)
        .zip(Quantity::parse(operand))
        .map(|(a, b)| a.cmp(&b));
    match (lengths.or(amounts), operator) {
        (Some(order), "") => order.is_eq(),
        (Some(order), "!") => order.is_ne(),
        (Some(order), _) => {
            order.is_eq() && operator.ends_with('=')
                || order as i8 == if operator.starts_with('<') { -1 } else { 1 }
        }
        (None, "" | "!") => !value.is_null() && glob(operand, &written) == operator.is_empty(),
        (None, _) => false,
    }
}

fn glob(pattern: &str, text: &str) -> bool {
    match pattern.chars().next() {
        None => text.is_empty(),
        Some('*') => (0..=text.len()).any(|at| glob(&pattern[1..], &text[at..])),
        Some(first) => {
            (first == '?' && !text.is_empty() || text.starts_with(first))
                && glob(&pattern[1..], &text[1..])
        }
    }
}

struct Root<'j>(&'j Json);

impl Host for Root<'_> {
    fn field<'a>(&'a self, _: &str, arena: &'a Arena) -> Result<Option<Value<'a>>, EvalError> {
        Ok(Some(Value::from_json(self.0, arena)))
    }

    fn keys(&self) -> Vec<&str> {
        Vec::new()
    }
}

fn cel_of(validate: &Json, kind: &str) -> String {
    let kinds = Some([Kinds::new([].into_iter()).named(None, kind)].into());
    translate(
        &Field::root(validate),
        &Filter {
            kinds,
            ..Filter::default()
        },
    )
    .unwrap()
    .print()
}

fn compare(patterns: &[Json], kind: &str, objects: &[Json]) -> Result<(), TestCaseError> {
    let validate = match patterns {
        [only] => json!({"pattern": only}),
        _ => json!({"anyPattern": patterns}),
    };
    let source = cel_of(&validate, kind);
    prop_assume!(source.len() < 4000);
    let program = Compiler::new(declarations::gate()).compile(&source, Expect::Bool);
    let program = program.map_err(|error| TestCaseError::fail(format!("{error}\n{source}")))?;
    for object in objects {
        let verdicts = Vec::from_iter(
            patterns
                .iter()
                .map(|pattern| interpret(pattern, object, "")),
        );
        let wanted = verdicts.contains(&Pass) || !verdicts.contains(&Fail);
        let (root, arena) = (Root(object), Arena::new());
        let found = program
            .eval(&root, &arena, &mut Budget::new(1 << 30))
            .map(Value::as_bool);
        prop_assert_eq!(
            found,
            Ok(Some(wanted)),
            "{}\n{}\n{}",
            validate,
            source,
            object
        );
    }
    Ok(())
}

const TEXTS: &[&str] = &[
    "*",
    "?*",
    "a*",
    "*b",
    "*a*",
    "a?c",
    "a*c",
    "abc",
    "!abc",
    "!a*",
    "abc | b",
    "a* & *c",
    "!b & !abc",
    "true",
    "false",
    "!true",
    "t*",
    "",
    "0",
    "2",
    ">1",
    ">= 2",
    "<2",
    "<=1Gi",
    ">500m",
    "1-3",
    "1!-3",
    "256Mi-1Gi",
    ">1h",
    "90m",
    "!0",
    "1|2",
    "it's",
    "a.c",
];

fn scalar_pattern() -> impl Strategy<Value = Json> {
    prop_oneof![
        8 => select(TEXTS).prop_map(Json::from),
        2 => select(vec![json!(null), json!(true), json!(false), json!(0), json!(2)]),
    ]
}

fn anchored(name: &str, pattern: Json, mark: &str) -> (String, Json) {
    match mark {
        "^" if !pattern[0].is_object() => (name.to_owned(), pattern),
        "plain" => (name.to_owned(), pattern),
        _ => (format!("{mark}({name})"), pattern),
    }
}

/// A map with some of `fields`, each under any anchor.
fn map_pattern(fields: Vec<(&'static str, BoxedStrategy<Json>)>) -> BoxedStrategy<Json> {
    let marks = || select(vec!["plain", "plain", "plain", "=", "=", "X", "", "<", "^"]);
    let entries = fields.into_iter().map(|(name, pattern)| {
        prop::option::weighted(
            0.5,
            (pattern, marks()).prop_map(move |(pattern, mark)| anchored(name, pattern, mark)),
        )
    });
    Vec::from_iter(entries)
        .prop_map(|entries| entries.into_iter().flatten().collect())
        .boxed()
}

fn map_value(fields: Vec<(&'static str, BoxedStrategy<Json>)>) -> BoxedStrategy<Json> {
    let entries = fields.into_iter().map(|(name, value)| {
        prop::option::weighted(0.75, value.prop_map(move |value| (name, value)))
    });
    Vec::from_iter(entries)
        .prop_map(|entries| entries.into_iter().flatten().collect())
        .boxed()
}

fn among(values: Json) -> BoxedStrategy<Json> {
    select(values.as_array().unwrap().clone()).boxed()
}

fn list_of(item: BoxedStrategy<Json>, lengths: std::ops::Range<usize>) -> BoxedStrategy<Json> {
    prop::collection::vec(item, lengths)
        .prop_map(Json::from)
        .boxed()
}

fn free_pattern() -> BoxedStrategy<Json> {
    let inner = scalar_pattern().prop_recursive(2, 6, 2, |inner| {
        let map = map_pattern(vec![("a", inner.clone()), ("x/y", inner)]);
        prop_oneof![
            map.clone(),
            list_of(map, 1..3),
            list_of(scalar_pattern().boxed(), 1..2)
        ]
    });
    map_pattern(vec![("a", inner.boxed())])
}

fn free_value() -> BoxedStrategy<Json> {
    let scalars = among(json!([
        null, true, false, 0, 1, 2, 5, "", "abc", "b", "true", "2", "0", "512Mi", "2h", "100m",
        "it's"
    ]));
    let inner = scalars.prop_recursive(3, 12, 2, |inner| {
        let map = map_value(vec![("a", inner.clone()), ("x/y", inner.clone())]);
        prop_oneof![map.clone(), list_of(map, 0..3), list_of(inner, 0..3)]
    });
    map_value(vec![("a", inner.boxed())])
}

fn pod_pattern() -> impl Strategy<Value = Json> {
    let scalar = || scalar_pattern().boxed();
    let limits = map_pattern(vec![("limits", map_pattern(vec![("memory", scalar())]))]);
    let container = map_pattern(vec![
        ("image", scalar()),
        ("args", scalar()),
        ("stdin", scalar()),
        ("resources", limits),
    ]);
    let spec = map_pattern(vec![
        ("containers", list_of(container, 1..3)),
        ("priority", scalar()),
    ]);
    let labels = map_pattern(vec![(
        "labels",
        map_pattern(vec![("team", scalar()), ("x.io/*", scalar())]),
    )]);
    map_pattern(vec![("spec", spec), ("metadata", labels)])
}

fn pod() -> impl Strategy<Value = Json> {
    let text = || {
        among(json!([
            "", "abc", "b", "true", "2", "0", "512Mi", "2h", "100m"
        ]))
    };
    let limits = map_value(vec![(
        "limits",
        map_value(vec![(
            "memory",
            among(json!(["0", "2", "512Mi", "2Gi", "100m"])),
        )]),
    )]);
    let container = map_value(vec![
        ("image", text()),
        ("args", list_of(text(), 0..3)),
        ("stdin", among(json!([true, false]))),
        ("resources", limits),
    ]);
    let metadata = map_value(vec![(
        "labels",
        map_value(vec![("team", text()), ("x.io/a", text())]),
    )]);
    (
        metadata,
        list_of(container, 1..3),
        map_value(vec![("priority", among(json!([0, 1, 2, 5])))]),
    )
        .prop_map(|(metadata, containers, mut spec)| {
            spec["containers"] = containers;
            json!({"metadata": metadata, "spec": spec})
        })
}

proptest! {
    #![proptest_config(tidegate_seeded::seeded(400))]

    #[test]
    fn without_a_schema_the_cel_agrees_with_an_interpreter(
        patterns in prop::collection::vec(free_pattern(), 1..3),
        objects in prop::collection::vec(free_value(), 30),
    ) {
        compare(&patterns, "Widget", &objects)?;
    }

    #[test]
    fn with_a_schema_the_cel_agrees_with_an_interpreter(
        patterns in prop::collection::vec(pod_pattern(), 1..3),
        objects in prop::collection::vec(pod(), 30),
    ) {
        compare(&patterns, "Pod", &objects)?;
    }
}

#[test]
fn every_scalar_form_agrees_on_every_type() {
    let values = json!([
        null,
        true,
        false,
        0,
        1,
        2,
        3,
        5,
        "",
        "abc",
        "b",
        "a.c",
        "true",
        "2",
        "0",
        "512Mi",
        "2h",
        "90m",
        "it's",
        {},
        [],
        ["abc"]
    ]);
    let objects = Vec::from_iter(
        values
            .as_array()
            .unwrap()
            .iter()
            .map(|value| json!({"a": value}))
            .chain([json!({})]),
    );
    for text in TEXTS {
        compare(&[json!({"a": text})], "Widget", &objects).unwrap();
    }
}

#[test]
fn the_cel_reads_as_a_person_would_write_it() {
    for (pattern, wanted) in [
        (
            json!({"metadata": {"labels": {"team": "?*"}}}),
            "has(object.metadata.labels) &&\nhas(object.metadata.labels.team) &&\nobject.metadata.labels.team != ''",
        ),
        (
            json!({"spec": {"=(hostPID)": "false"}}),
            "!has(object.spec.hostPID) || !object.spec.hostPID",
        ),
        (
            json!({"spec": {"=(volumes)": [{"X(hostPath)": "null"}]}}),
            "!has(object.spec.volumes) || object.spec.volumes.all(v, !has(v.hostPath))",
        ),
    ] {
        assert_eq!(cel_of(&json!({"pattern": pattern}), "Pod"), wanted);
    }
}

#[test]
fn a_pattern_that_is_too_deep_or_too_wide_is_refused() {
    let deep = (0..100).fold(json!("a"), |inner, _| json!({"a": inner}));
    let branching = (0..9).fold(
        json!("a"),
        |inner, _| json!({"(b)": "c", "a": [inner], "<(d)": "e"}),
    );
    let wide = Json::from_iter((0..100_000).map(|index| (format!("k{index}"), "v")));
    for (pattern, reason) in [
        (deep, "nests deeper"),
        (branching, "too large"),
        (wide, "too large"),
    ] {
        let refused = translate(
            &Field::root(&json!({"pattern": pattern})),
            &Filter::default(),
        );
        assert!(
            refused.as_ref().unwrap_err().reason.contains(reason),
            "{refused:?}"
        );
    }
}
