//! Promotion, on the real API server and a real Gitea. The tests play the GitOps tool themselves.

pub mod app;
mod editing;
mod faults;
mod flow;
mod health;
mod hosts;
mod pull_requests;
mod running;
pub mod stand_in;
mod targets;
mod ways_in;
