//! Tidegate, OPA and ValidatingAdmissionPolicy on the same 20 rules, in one run.
//!
//! `cargo bench --bench peers -- [PART...]` runs the named parts, or all of them.
//! It reads `/proc`, so it needs Linux.
#![allow(
    unreachable_pub,
    clippy::expect_used,
    clippy::panic,
    clippy::unwrap_used
)]

mod direct;
mod measure;
mod rules;
mod scale;
mod servers;
#[allow(dead_code, unused_imports, reason = "the tests use the rest")]
#[path = "../../tests/it/support/mod.rs"]
mod support;
mod through;

/// The comparison of verdicts comes first, in the part `api`.
const PARTS: [(&str, fn()); 3] = [
    ("api", through::run),
    ("cpu", direct::run),
    ("scale", scale::run),
];

fn main() {
    let chosen: Vec<_> = std::env::args()
        .skip(1)
        .filter(|it| !it.starts_with('-'))
        .collect();
    for name in &chosen {
        let known = PARTS.iter().any(|(part, _)| part == name);
        assert!(known, "{name} is not one of api, cpu and scale");
    }
    support::need(&["opa"]);
    for (name, run) in PARTS {
        if chosen.is_empty() || chosen.iter().any(|it| it == name) {
            run();
        }
    }
}
