//! The `fleet` tests.

pub mod estate;
mod gates;
mod late;
mod rollout;
mod scale;
mod updates;
mod values_from;

mod git_repo;
mod render;

mod charts;
mod image_scan;

mod agent;
mod agent_rig;
mod agents;
mod registration;
