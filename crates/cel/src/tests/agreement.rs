//! Our evaluator against the `cel` crate's interpreter, on generated expressions.
//!
//! The expressions are well typed but often fail: they overflow, divide by zero
//! and read what is missing. They keep clear of the crate's known departures
//! from Kubernetes: map order, `\d`, `has()` under a null, time zones, and
//! evaluating the argument of `or` and `orValue` when it is not needed.

use std::sync::{Arc, LazyLock};

use cel::{Context, Env, extensions};
use proptest::prelude::*;
use serde_json::json;

use super::*;
use tidegate_seeded::seeded;

/// For each sort, its leaves and then its forms. A capital letter after `@` is
/// a hole for that sort: Bool, Int, Double, String, List of ints, Map, Optional int.
const GRAMMAR: [(char, &[&str], &[&str]); 7] = [
    (
        'B',
        &[
            "true",
            "false",
            "has(object.name)",
            "has(object.nested.gone)",
        ],
        &[
            "@B && @B",
            "@B || @B",
            "!@B",
            "@B ? @B : @B",
            "@B == @B",
            "@I < @I",
            "@I == @I",
            "@I >= @D",
            "@D <= @D",
            "@S != @S",
            "@S > @S",
            "@L == @L",
            "@M == @M",
            "@O == @O",
            "@I in @L",
            "@I in [1, 2, 3]",
            "@S in @M",
            "has(@M.a)",
            "@O.hasValue()",
            "@S.contains(@S)",
            "@S.startsWith(@S)",
            "@S.endsWith(@S)",
            "@S.matches('^[a-c]+t?$')",
            "@L.all(x, @B)",
            "@L.exists(x, @B)",
            "@L.exists_one(x, @B)",
            "@L.all(x, 6 / x > @I)",
            "@L.exists(x, 6 / x == @I)",
        ],
    ),
    (
        'I',
        &[
            "0",
            "1",
            "2",
            "-3",
            "x",
            "x",
            "object.count",
            "object.nested.depth",
            "9223372036854775807",
        ],
        &[
            "@I + @I",
            "@I - @I",
            "@I * @I",
            "@I / @I",
            "@I % @I",
            "-@I",
            "@B ? @I : @I",
            "size(@S)",
            "@L.size()",
            "size(@M)",
            "@L[@I]",
            "@M[@S]",
            "@M.a",
            "@O.orValue(x)",
            "@O.value()",
            "int(@D)",
            "int(string(@I))",
            "math.greatest(@I, @I)",
            "math.abs(@I)",
        ],
    ),
    (
        'D',
        &["0.5", "-2.0", "3.0", "1e10"],
        &[
            "@D + @D",
            "@D - @D",
            "@D * @D",
            "@D / 4.0",
            "double(@I)",
            "math.floor(@D)",
        ],
    ),
    (
        'S',
        &["''", "'a'", "'b'", "'Añb'", "object.name", "object.tags[1]"],
        &[
            "@S + @S",
            "@B ? @S : @S",
            "string(@I)",
            "@S.lowerAscii()",
            "@S.substring(@I)",
            "@S.replace(@S, @S)",
            "@S.split('a').join(@S)",
        ],
    ),
    (
        'L',
        &["[]", "[0, 1, 2]", "[3, 3]"],
        &[
            "[@I, @I]",
            "[?@O, @I]",
            "@L + @L",
            "@L.map(x, @I)",
            "@L.filter(x, @B)",
            "@L.map(x, @B, @I)",
            "@L.distinct()",
            "@L.sort()",
        ],
    ),
    (
        'M',
        &["{}", "{'a': 1}", "object.nested"],
        &[
            "{'a': @I, 'b': @I}",
            "{@S: @I, 'b': 0}",
            "{?'a': @O}",
            "@B ? @M : @M",
        ],
    ),
    (
        'O',
        &["optional.none()", "object.?count", "object.?gone.?depth"],
        &[
            "optional.of(@I)",
            "@M.?a",
            "@M[?@S]",
            "@L[?@I]",
            "@O.or(object.?count)",
        ],
    ),
];

/// Spells one expression of a sort, as the dice decide. With no dice left, it picks leaves.
fn spell(sort: char, depth: usize, dice: &mut impl Iterator<Item = usize>) -> String {
    let (_, leaves, forms) = GRAMMAR.iter().find(|(name, ..)| *name == sort).unwrap();
    let roll = dice.next().unwrap_or(0);
    let choices = if depth == 0 || roll.is_multiple_of(5) {
        leaves
    } else {
        forms
    };
    let mut pieces = choices[roll / 5 % choices.len()].split('@');
    let mut text = format!("({}", pieces.next().unwrap());
    for piece in pieces {
        text += &spell(piece.chars().next().unwrap(), depth - 1, dice);
        text += &piece[1..];
    }
    text + ")"
}

fn expression() -> impl Strategy<Value = String> {
    let sorts = proptest::sample::select(vec!['B', 'B', 'B', 'I', 'D', 'S', 'L']);
    (sorts, proptest::collection::vec(0..10_000_usize, 1..40)).prop_map(|(sort, dice)| {
        format!("[2].map(x, {})[0]", spell(sort, 4, &mut dice.into_iter()))
    })
}

fn theirs(source: &str) -> Option<serde_json::Value> {
    static ENV: LazyLock<Arc<Env>> = LazyLock::new(|| {
        let mut env = Env::stdlib();
        env.add_extension(extensions::strings).unwrap();
        env.add_extension(extensions::lists).unwrap();
        env.add_extension(extensions::math).unwrap();
        Arc::new(env)
    });
    let mut context = Context::with_env(Arc::clone(&ENV));
    // JSON is also a CEL literal, and read that way its integers are signed.
    let object = ENV.compile(OBJECT).unwrap().execute(&context).unwrap();
    context.add_variable_from_value("object", object);
    ENV.compile(source)
        .unwrap()
        .execute(&context)
        .ok()
        .map(|value| as_json(&value))
}

fn as_json(value: &cel::Value) -> serde_json::Value {
    match value {
        cel::Value::Bool(flag) => json!(flag),
        cel::Value::Int(number) => json!(number),
        cel::Value::Float(number) => json!(number),
        cel::Value::String(text) => json!(**text),
        cel::Value::List(items) => items.iter().map(as_json).collect(),
        other => panic!("the grammar gives no {other:?}"),
    }
}

proptest! {
    #![proptest_config(seeded(1500))]

    #[test]
    fn both_give_the_same_value_or_both_fail(source in expression()) {
        let ours = run(&compiler().lenient(), &source, &mut Budget::new(EXPRESSION_BUDGET));
        let value = ours.as_ref().ok().map(|json| json.parse::<serde_json::Value>().unwrap());
        prop_assert_eq!(value, theirs(&source), "{:?}", ours);
    }
}
