//! Evaluates the examples in the CEL reference.

use serde_json::Value;

use super::eval;

const REFERENCE: &str = include_str!("../../../docs/reference/cel.md");

/// Each line of a `cel` block is an expression, then `//` and its JSON value or `error:` and a part of its message.
#[test]
fn every_example_gives_what_it_says() {
    let blocks = REFERENCE.split("```cel\n").skip(1);
    let examples: Vec<_> = blocks
        .flat_map(|block| block.lines().take_while(|line| *line != "```"))
        .collect();
    assert!(
        examples.len() > 50,
        "found only {} examples",
        examples.len()
    );
    for example in examples {
        let (expression, outcome) = example.rsplit_once(" // ").expect(example);
        let output = eval(expression);
        match outcome.strip_prefix("error: ") {
            Some(message) => {
                output.exits(1).says(&[message]);
            }
            None => assert_eq!(
                output.ok().json(),
                outcome.parse::<Value>().expect(example),
                "{example}"
            ),
        }
    }
}
