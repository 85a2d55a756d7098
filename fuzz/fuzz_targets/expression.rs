//! Compiles and evaluates any text. The static checks must never change a result.
#![no_main]

use tidegate_cel::{Arena, Compiler, Expect, Value};
use tidegate_fuzz::run;
use tidegate_policy::declarations;

const OBJECT: &str = r#"{"a": {"b": [1, 2.5, "é"], "c": null}, "b": "10Mi", "c": true}"#;

libfuzzer_sys::fuzz_target!(|source: &str| {
    let compiler = || Compiler::new(declarations::gate());
    let Ok(lenient) = compiler().lenient().compile(source, Expect::Any) else {
        return;
    };
    let arena = Arena::new();
    let object = Value::parse_json(OBJECT, &arena).unwrap();
    let result = run(&lenient, object);
    if let Ok(strict) = compiler().compile(source, Expect::Any) {
        assert_eq!(run(&strict, object), result);
    }
});
