//! Deploys gated by the real API server, with the shipped webhook configurations and RBAC.

mod bad_input;
mod bundles;
mod configuration;
mod effect;
mod freeze;
mod gates;
pub mod helm;
mod rules;
mod sandbox;
mod scope;
mod stamps;
mod time;
mod tools;
