//! What every reconciler shares, and the reconcilers that always run.
//!
//! A module builds a [`Controller`] for each of its kinds, usually with [`watch::controller`], and
//! hands it to [`drive`]. Each reconciler has a pure plan step and a thin apply step.

mod action;
mod clock;
mod context;
mod controller;
mod events;
mod feed;
mod kind;
pub mod listener;
mod metrics;
mod queue;
mod retry;
pub mod status;
pub mod watch;

pub mod audit;
pub mod gate;
pub mod history;
pub mod http_check;
pub mod metric;
pub mod publish;
pub mod record;
pub mod window;

pub use action::{Action, requeue};
pub use clock::{now, until};
pub use context::Context;
pub use controller::{Controller, drive};
pub use events::Events;
pub use kind::Kind;
pub use metrics::Metrics;
pub use retry::Backoff;
pub use tidegate_clients::cluster::FIELD_MANAGER;
