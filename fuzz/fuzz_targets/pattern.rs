//! Builds any text as a regular expression, and searches that text with it.
#![no_main]

use std::sync::LazyLock;

use tidegate_cel::{Program, Value};
use tidegate_fuzz::{compile, run};

static FINDS_AGREE: LazyLock<Program> =
    LazyLock::new(|| compile("object.matches(object) == (object.findAll(object) != [])"));

libfuzzer_sys::fuzz_target!(|pattern: &str| {
    let result = run(&FINDS_AGREE, Value::Str(pattern));
    assert_ne!(result.as_deref(), Some("false"));
});
