//! Settings for property tests.

use proptest::test_runner::{Config, RngSeed};

/// The same `cases` inputs on every run.
pub fn seeded(cases: u32) -> Config {
    Config {
        cases,
        rng_seed: RngSeed::Fixed(20_270_101),
        failure_persistence: None,
        ..Config::default()
    }
}
