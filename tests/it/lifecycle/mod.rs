//! The `lifecycle` module, on the real API server, controllers and scheduler.

mod evaluations;
mod freezes;
mod install_wide;
mod phases;
mod scale;
mod tasks;
pub mod team;
mod templates;
