//! Tidegate, OPA, regorus and ValidatingAdmissionPolicy on the same 20 rules, in one run.
//!
//! `scripts/bench.sh [PART...]` runs the named parts, or all.
//! It reads `/proc`, so it needs Linux.
#![allow(
    unreachable_pub,
    clippy::expect_used,
    clippy::panic,
    clippy::unwrap_used
)]

mod check;
mod cluster;
mod direct;
mod measure;
mod reviews;
mod rules;
mod scale;
mod servers;
mod stand_in;
mod summary;
#[allow(dead_code, unused_imports, reason = "the tests use the rest")]
#[path = "../../tests/it/support/mod.rs"]
mod support;
mod through;

use summary::Summary;

type Part = (&'static str, fn(&mut Summary));

/// Each part that compares engines first checks that their verdicts agree.
const PARTS: [Part; 4] = [
    ("cpu", direct::run),
    ("api", through::run),
    ("scale", scale::run),
    ("check", check::run),
];

fn main() {
    let mut chosen = Vec::from_iter(
        std::env::args()
            .skip(1)
            .filter(|word| !word.starts_with('-')),
    );
    if chosen.is_empty() {
        chosen = PARTS.map(|(name, _)| name.to_owned()).into();
    }
    let parts = Vec::from_iter(chosen.iter().map(|name| {
        let part = PARTS.iter().find(|(known, _)| known == name);
        part.unwrap_or_else(|| panic!("{name} is not one of cpu, api, scale and check"))
    }));
    support::need(&["opa"]);
    let mut summary = Summary::default();
    parts.iter().for_each(|(_, run)| run(&mut summary));
    summary.print();
}
