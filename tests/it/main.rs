//! Integration tests: one binary, because linking dominates the build.
#![allow(
    unreachable_pub,
    clippy::expect_used,
    clippy::panic,
    clippy::unwrap_used
)]

mod access;
mod approvals;
mod apps;
mod audit;
mod authoring;
mod delivery;
mod fleet;
mod gating;
mod images;
mod installing;
mod language;
mod lifecycle;
mod live;
mod neighbours;
mod one_decision;
mod promotion;
mod record;
mod serving;
mod staging;
mod support;
mod translating;
mod ui;
mod upgrade;
