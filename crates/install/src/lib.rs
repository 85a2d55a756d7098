//! The objects that make up an install.
//!
//! This is their one source. `config/`, `certs/` and the chart's data files are written
//! from it, and a test holds the chart's templates to the same output.

pub mod base;
mod broken_gate;
pub mod certificates;
mod check_values;
mod configuration;
pub mod doctor;
mod empty_values;
mod freeze_role;
mod live;
mod manifests;
mod names;
mod neighbours;
mod pods;
mod proxy;
mod rbac;
mod readers;
mod record;
mod registries;
pub mod sandbox;
pub mod uninstall;
mod values;
mod webhook_access;
mod webhooks;

pub use manifests::manifests;
pub use names::{CONTROLLER, NAME, WEBHOOK};
pub use proxy::Proxy;
pub use values::*;
pub use webhooks::exempt_prefixes;
