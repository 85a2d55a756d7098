//! Brings a cluster to a set of objects, if the gates allow.
//!
//! A front end renders the set, then calls [`Engine::diff`], which delivers nothing, and
//! [`Engine::sync`]. The front end keeps the inventory: the list of what may have been written, and
//! so of what may be pruned.

mod apply;
mod cluster_client;
mod compare;
mod diff;
mod duplicates;
mod error;
mod handover;
mod hold;
pub mod hooks;
mod inspect;
mod jobs;
mod offer;
mod owned;
mod plan;
mod ports;
mod prepare;
mod record;
mod refusal;
mod request;
mod rollback;
mod shared;
mod sync;
mod transition;
mod watch;

pub use compare::{conceal, is_claimed_beyond};
pub use diff::{Diff, Item, State};
pub use error::Error;
pub use plan::Scope;
pub use refusal::Refusal;
pub use request::{Adopt, Cluster, HasLeft, Ignore, IgnoredFields, Options, Owner, SyncRequest};
pub use shared::Engine;
pub use sync::{DryRun, SyncOutcome};
